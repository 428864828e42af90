"""The stages that every compiled back end starts with, in order. Its target lists the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from lanewise.config import Options
from lanewise.ir.nodes import Kernel
from lanewise.ir.verifier import verify
from lanewise.passes.bit_counts import count_bits
from lanewise.passes.counted_loops import while_to_for
from lanewise.passes.definitions import inline_definitions
from lanewise.passes.loops import unroll_bit_loops
from lanewise.passes.marks import drop_marks
from lanewise.passes.simplify import simplify
from lanewise.passes.storage_types import lower_storage_types
from lanewise.passes.zero_init import zero_initialize

#: The optional passes, with the level at which each starts. `Options.passes` keeps the first few.
OPTIONAL = {"simplify": 1, "assume": 1, "narrow": 2, "unroll": 2, "vectorize": 1, "coarsen": 3}

#: Each stage's name, with its output.
StageLog = list[tuple[str, Kernel]]


class Stage(NamedTuple):
    """One step from IR to IR. The interpreter can run what comes out of any stage."""

    name: str
    run: Callable[[Kernel], Kernel]


def stage(function: Callable[..., Kernel], *args: Any, when: object = True) -> list[Stage]:
    """The stage `function(kernel, *args)`, in a list that is empty unless `when` is true."""
    return [Stage(function.__name__, lambda kernel: function(kernel, *args))] * bool(when)


def enabled(name: str, options: Options) -> bool:
    return options.opt >= OPTIONAL[name] and name in list(OPTIONAL)[: options.passes]


def first_stages(
    options: Options, converts_float16: bool = False, has_matrix_units: bool = False
) -> list[Stage]:
    """The stages that are the same for every launch. The guards are found in their output."""
    return [
        Stage("the front end", lambda kernel: kernel),
        *stage(inline_definitions, when=not has_matrix_units),
        *stage(drop_marks),
        *stage(lower_storage_types, converts_float16),
        *stage(zero_initialize),
        # This makes one value of an index and the one that an `if` compares with the size.
        *stage(simplify, when=enabled("simplify", options)),
        *stage(count_bits, when=enabled("unroll", options)),
        *stage(while_to_for, when=enabled("unroll", options)),
        *stage(unroll_bit_loops, when=enabled("unroll", options)),
    ]


def run_stages(kernel: Kernel, stages: Iterable[Stage], check: bool) -> StageLog:
    """With `check`, invalid IR is an error that names the stage that made it."""
    log = []
    for name, run in stages:
        log.append((name, kernel := run(kernel)))
        if check:
            verify(kernel, name)
    return log
