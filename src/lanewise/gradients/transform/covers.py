"""Finds the loads whose adjoints can set a new gradient, so that it needs no zeroing.

A *cover* of a read-only array is a set of its loads that nothing can skip. If they read no element
twice, and as many elements as there are, their adjoints reach each element exactly once. The
adjoints of its other loads must come after those.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from lanewise.analysis.queries import reachable
from lanewise.gradients.transform.structure import may_break
from lanewise.gradients.transform.sweeps import with_loops
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Buffer, Op


class Cover(NamedTuple):
    loads: tuple[ir.Load, ...]
    loops: tuple[Op, ...]  # around all of them
    #: The array's other loads that come later. Their adjoints must wait until the kernel's end.
    later: tuple[ir.Load, ...]


def find_covers(kernel: ir.Kernel) -> dict[Buffer, Cover]:
    loads: dict[Buffer, dict[ir.Load, tuple[Op, ...]]] = defaultdict(dict)
    for op, loops in with_loops(kernel.body):
        if isinstance(op, ir.Load) and op.buffer.space is ir.Space.GLOBAL:
            loads[op.buffer][op] = loops
    skippable = {op for each in kernel.body.find(ir.If) for op in Block([each]).walk()}
    written = kernel.written()
    found = {x: _cover(loads[x], skippable) for x in loads if x.type.is_float and x not in written}
    return {buffer: cover for buffer, cover in found.items() if cover}


def _cover(loads: dict[ir.Load, tuple[Op, ...]], skippable: set[Op]) -> Cover | None:
    """`loads` has those of one array in order, each with the loops around it."""
    unconditional = [
        op
        for op, loops in loads.items()
        if not (op in skippable or any(map(may_break, loops)) or _follows_data(op))
    ]
    if not unconditional:
        return None
    loops, order = loads[unconditional[-1]], [*loads]
    chosen = tuple({op.args[0]: op for op in unconditional if loads[op] == loops}.values())
    later = tuple(op for op in order[min(map(order.index, chosen)) :] if op not in chosen)
    shares_loop = loops and any(loops[0] in loads[op] for op in order if op not in chosen)
    if shares_loop or any(loads[op] or op in skippable for op in later):
        return None
    return Cover(chosen, loops, later)


def _follows_data(load: ir.Load) -> bool:
    sources = reachable(load.args[:1], lambda value: value.op.args if value.op else ())
    return any(isinstance(value.op, ir.Load) for value in sources)
