"""From a kernel's typed IR to an artifact. Passes are imported only if the cache misses."""

from __future__ import annotations

import gc
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lanewise.config import Options, settings
from lanewise.driver import cache
from lanewise.driver.sizes import SearchedSizes
from lanewise.driver.target import VECTOR_BYTES, Artifact, Assumptions, Target
from lanewise.ir.nodes import Buffer, Const, For, Param, Space, While
from lanewise.ir.printer import format_kernel
from lanewise.support import locks, trace

if TYPE_CHECKING:
    from lanewise.analysis.guards import GuardSet
    from lanewise.ir.nodes import Kernel
    from lanewise.passes.pipeline import StageLog

#: Takes a launch's words, as int64, and gives the results of some guards.
GuardTest = Callable[[Sequence[int]], tuple[int, ...]]

_SHORT = 8  # items, below which a dimension does not fill a vector
_SHORT_ROW = 256  # items, up to which starting on a row is a fair share of its cost


def short_dims(kernel: Kernel, words: Sequence[int]) -> tuple[int, ...]:
    """See `Kernel.short_dims`."""
    dims = range(kernel.ndim if kernel.ndim > 1 else 0)
    return tuple([dim for dim in dims if words[dim] < _SHORT])


def columns(kernel: Kernel, words: Sequence[int]) -> int:
    """See `Kernel.columns`."""
    *rows, last = words[: kernel.ndim]
    return last if last < _SHORT <= max(rows, default=0) else 0


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The passes make many objects and free few, so searching them for garbage is a waste."""
    was_on = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_on:
            gc.enable()


class Compiler:
    """Compiles one kernel for one target. What it makes depends only on what it is given."""

    def __init__(self, kernel: Kernel, target: Target, options: Options) -> None:
        self.kernel, self.target, self.options = kernel, target, options
        text = f"{format_kernel(kernel)} {options} {target.name}".encode(errors="backslashreplace")
        self._key = cache.digest(text).hex()
        #: What finding the guards left, for the compile that usually follows.
        self._started: tuple[StageLog, GuardSet] | None = None
        #: The stores at which work-items may meet, by their places among the ops.
        self._suspects: Sequence[int] = ()
        self._searched = SearchedSizes()

    def assumptions(self, words: Sequence[int]) -> tuple[Assumptions, GuardTest | None]:
        """What holds for a launch, given its words as int64.

        Guards that read scalar arguments are left out, so that a launch whose scalars change need
        test only those. The second result does that, and its results go after the others.
        """
        kernel = self.kernel
        results, test_scalars = self._guards(words)
        if self._suspects:
            self._warn_of_races(words)
        if kernel.local_size is not None:
            return Assumptions(results), test_scalars
        is_large = self.target.is_large(words[: kernel.ndim])
        aligned = self._aligned(words) if is_large or self.options.lanes else ()
        assumptions = Assumptions(results, short_dims(kernel, words), is_large, aligned)
        if self.target.has_vectors:
            *rows, last = words[: kernel.ndim]
            has_short_rows = last <= _SHORT_ROW <= math.prod(rows) and self._is_brief
            assumptions = assumptions._replace(
                columns=columns(kernel, words), has_short_rows=has_short_rows
            )
        return assumptions, test_scalars

    def compile(self, assumptions: Assumptions) -> Artifact:
        """The code for launches of which `assumptions` hold, from the cache if it is there."""
        results, *shape = assumptions
        key = f"{self._key} {None if results is None else bytes(results).hex()} {shape}"
        facts = {"target": self.target.name.split()[0], "opt": self.options.opt}
        with locks.compiler, _collector_paused():
            code = cache.load(key)
            event = "compile" if code is None else "cache hit"
            with trace.record(event, self.kernel.name, **facts):
                if code is None:
                    code = self.target.generate(self._lowered(assumptions), self.options)
                    cache.store(key, code)
        return Artifact(code, assumptions, self.kernel.sites)

    def describe(self, assumptions: Assumptions) -> Mapping[str, Any]:
        """The `optimized` IR, the advice of `explain`, and what the target tells of its code."""
        from lanewise.analysis.explain import explain

        with locks.compiler:
            kernel = self._lowered(assumptions)
            facts = {"optimized": format_kernel(kernel, lines=True), "explain": explain(kernel)}
            return {**facts, **self.target.describe(kernel, self.options)}

    def stages(self, assumptions: Assumptions) -> StageLog:
        """Each stage that the kernel goes through, with its verified output."""
        with locks.compiler:
            log, guards = self._first_stages(check=True)
            return log + self._later_stages(log[-1][1], guards, assumptions, check=True)

    @cached_property
    def _guards(self) -> Callable[[Sequence[int]], tuple[Any, GuardTest | None]]:
        with locks.compiler, _collector_paused():
            entry = cache.load(self._key)
            if entry is None:
                from lanewise.analysis.overlap import contested_stores

                self._started = self._first_stages(settings.verify_ir)
                code = compile(self._started[1].source, "<guards>", "exec")
                cache.store(self._key, entry := (code, contested_stores(self.kernel)))
        code, self._suspects = entry
        names: dict[str, Any] = {}
        exec(code, names)
        return names.pop("guards")

    @cached_property
    def _is_brief(self) -> bool:
        """Whether all loops have constant ends. If not, a row's own cost hardly matters."""
        loops = self.kernel.body.find(For, While)
        return all(type(x) is For and all(type(end) is Const for end in x.args[:3]) for x in loops)

    @cached_property
    def _worth_aligning(self) -> list[Buffer]:
        """Alignment pays only in a kernel that has elements of one or two bytes."""
        buffers = self.kernel.buffers(Space.GLOBAL) if self.target.uses_alignment else []
        return buffers if any(buffer.type.size <= 2 for buffer in buffers) else []

    def _aligned(self, words: Sequence[int]) -> tuple[int, ...]:
        def is_aligned(buffer: Buffer) -> bool:
            steps = [words[x.word] for x in buffer.strides if isinstance(x, Param)]
            places = words[buffer.word], *(step * buffer.type.size for step in steps)
            return not any(place % VECTOR_BYTES for place in places)

        misaligned = {each.word for each in self._worth_aligning if not is_aligned(each)}
        return tuple(sorted({each.word for each in self._worth_aligning} - misaligned))

    def _warn_of_races(self, words: Sequence[int]) -> None:
        if self._searched.covers(words[:3]):
            return
        from lanewise.analysis.races import find_races

        ops = list(self.kernel.body.walk())
        races = find_races(self.kernel, [ops[at] for at in self._suspects], words)
        by_line = {race.span[:2]: race for race in races if race.is_harmful and race.span}
        for (file, line), race in by_line.items():
            one, other = race.work_items
            message = (
                f"kernel `{self.kernel.name}` has a race: work-items {one} and {other} both write "
                f"one element of `{race.store.buffer.name}`, so one of the writes can be lost. Use "
                "an atomic, such as lanewise.atomic_add, or let a single work-item write it"
            )
            warnings.warn_explicit(message, RuntimeWarning, file, line)
        spans = {at: ops[at].span for at in self._suspects}
        self._suspects = [at for at, x in spans.items() if x and x.chain()[0][:2] not in by_line]
        self._searched.add(words[:3])

    def _lowered(self, assumptions: Assumptions) -> Kernel:
        log, guards = self._started or self._first_stages(settings.verify_ir)
        self._started = None  # it is large, and most kernels are compiled once
        return self._later_stages(log[-1][1], guards, assumptions, settings.verify_ir)[-1][1]

    def _first_stages(self, check: bool) -> tuple[StageLog, GuardSet]:
        from lanewise.analysis.guards import NO_GUARDS, find_guards
        from lanewise.passes.pipeline import enabled, first_stages, run_stages

        stages = first_stages(
            self.options, self.target.converts_float16, self.target.has_matrix_units
        )
        log = run_stages(self.kernel, stages, check)
        if not enabled("assume", self.options):
            return log, NO_GUARDS
        return log, find_guards(log[-1][1], self.target.has_vectors)

    def _later_stages(
        self, kernel: Kernel, guards: GuardSet, assumptions: Assumptions, check: bool
    ) -> StageLog:
        from lanewise.passes.assume import assume
        from lanewise.passes.pipeline import run_stages, stage

        shape = assumptions._asdict()
        results = shape.pop("results")
        kernel = kernel._replace(**shape)
        stages = stage(assume, guards, results) + self.target.stages(self.options)
        return run_stages(kernel, stages, check)
