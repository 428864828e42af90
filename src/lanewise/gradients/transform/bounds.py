"""What the host can tell of a launch from its words, before it runs.

That is: which elements it may read and write, so that a tape saves no others; how many trips its
loops make at most, which sizes their stacks; and at which accesses work-items never meet.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from lanewise.analysis.formulas import Number
from lanewise.analysis.guards import RangeAnalysis
from lanewise.analysis.overlap import Overlaps
from lanewise.analysis.polynomials import Condition, all_of
from lanewise.analysis.queries import reachable
from lanewise.analysis.ranges import SIZE_LIMIT, Interval
from lanewise.gradients.transform.structure import may_break
from lanewise.gradients.transform.sweeps import with_loops
from lanewise.ir import nodes as ir
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Block, Buffer, Op

#: Past so many accesses of one kind to a buffer, comparing all pairs takes too long.
_MOST_COMPARED = 32
#: A bound that may be far too high is still worth having if it is at most this.
_FEW_TRIPS = 64

Offsets = dict[Buffer, tuple[int, int]]  # the least and the greatest


class Measures(NamedTuple):
    reads: Offsets  # a buffer is missing if it is not read, or if nothing is known
    writes: Offsets
    trips: dict[Op, int]  # a loop is missing if it must be counted
    #: The loads that meet no other item's load of their buffer, and likewise the stores.
    alone: frozenset[Op]
    #: The stores that are their buffer's only access, and that write no element twice. Also
    #: those of `_last_loads` that read none twice.
    once: frozenset[Op]
    #: How often each work-item makes each of `_last_loads`, at least.
    repeats: dict[Op, int]


class Bounds:
    """For a kernel in reversible form."""

    def __init__(self, kernel: ir.Kernel) -> None:
        build = Builder()
        self._last = _last_loads(kernel)
        self._alone, self._once = _conditions(kernel, self._last, build)
        ranges = _Ranges(kernel)
        ranges.visit_block(Block([*build.ops, *kernel.body.ops]))
        self._read, self._written = list(ranges.reads), list(ranges.writes)
        self._loops = {loop: _is_tight(loop, kernel) for loop in ranges.trips}
        hulls = [ranges.hull(each) for each in (*ranges.reads.values(), *ranges.writes.values())]
        numbers: list[Number] = [end for hull in hulls for end in hull]
        numbers += ranges.trips.values()
        for guard in (*self._alone.values(), *self._once.values()):
            numbers.append(ranges.guards.get((guard.op, True), 0))
        numbers += (ranges.least_trips[x] for loops in self._last.values() for x in loops)
        limited = " or ".join(f"abs(w[{word}]) > {SIZE_LIMIT}" for word in ranges.size_words)
        lines = [
            "def evaluate(w):",
            f"if {limited or False}: return None",
            *ranges.statements(numbers).values(),
            f"return [{', '.join(map(str, numbers))}]",
        ]
        names: dict[str, Any] = {}
        exec("\n  ".join(lines), names)
        self._evaluate = names["evaluate"]

    def measure(self, words: Sequence[int]) -> Measures:
        if (found := self._evaluate(words)) is None:
            return Measures({}, {}, {}, frozenset(), frozenset(), {})
        take = iter(found).__next__
        reads = {buffer: (take(), take()) for buffer in self._read}
        writes = {buffer: (take(), take()) for buffer in self._written}
        trips = {
            loop: most
            for loop, is_tight in self._loops.items()
            if (most := take()) <= (SIZE_LIMIT if is_tight else _FEW_TRIPS)
        }
        alone = frozenset([op for op in self._alone if take()])
        once = frozenset([op for op in self._once if take()])
        repeats = {op: math.prod([max(take(), 0) for _ in x]) for op, x in self._last.items()}
        return Measures(reads, writes, trips, alone, once, repeats)


class _Ranges(RangeAnalysis):
    def __init__(self, kernel: ir.Kernel) -> None:
        super().__init__(kernel)
        self.reads: dict[Buffer, list[Interval]] = defaultdict(list)
        self.writes: dict[Buffer, list[Interval]] = defaultdict(list)
        self.least_trips: dict[Op, Number] = {}  # unless the loop breaks

    def visit_block(self, block: Block) -> None:
        for op in block.ops:
            if isinstance(op, ir.For):
                self.least_trips[op] = self.range(op.args[1]).low
            super().visit_block(Block([op]))
            if isinstance(op, ir.Access) and op.buffer.space is ir.Space.GLOBAL:
                for table in [self.reads] * bool(op.reads) + [self.writes] * bool(op.writes):
                    table[op.buffer].append(self.range(op.args[0]))


def _is_tight(loop: Op, kernel: ir.Kernel) -> bool:
    """Whether a loop's length is arithmetic on ids, arguments and the counters of other loops."""
    lengths = {x.blocks[0].params[0]: x.args[1:2] for x in kernel.body.find(ir.For)}
    parts = reachable(loop.args[1:2], lambda x: x.op.args if x.op else lengths.get(x, ()))
    return not may_break(loop) and all(
        isinstance(x, ir.Leaf) or x in lengths or isinstance(x.op, ir.Apply) for x in parts
    )


def _last_loads(kernel: ir.Kernel) -> dict[Op, tuple[Op, ...]]:
    """Each comes after all other loads of its read-only array, and nothing can skip it.

    Its adjoint is therefore the first to reach the shadow. Each has the loops around it.
    """
    loads: dict[Buffer, list[tuple[Op, tuple[Op, ...]]]] = defaultdict(list)
    for op, loops in with_loops(kernel.body):
        if isinstance(op, ir.Load) and op.buffer.space is ir.Space.GLOBAL:
            loads[op.buffer].append((op, loops))
    skippable = {op for each in kernel.body.find(ir.If) for op in Block([each]).walk()}
    written = kernel.written()
    return {
        op: loops
        for buffer, (*others, (op, loops)) in loads.items()
        if buffer.type.is_float and buffer not in written
        if not (op in skippable or any(map(may_break, loops)))
        if not (loops and any(loops[0] in theirs for _, theirs in others))
    }


def _conditions(
    kernel: ir.Kernel, last_loads: Collection[Op], build: Builder
) -> tuple[dict[Op, ir.Value], ...]:
    """Emits the guards under which accesses are in `Measures.alone`, and in `Measures.once`."""
    kinds = (ir.IdKind.LOCAL, ir.IdKind.GROUP) if kernel.local_size else (ir.IdKind.GLOBAL,)
    ids = [ir.Id(kind, dim) for kind in kinds for dim in range(kernel.ndim)]
    overlaps = Overlaps(kernel.body, ids, kernel.local_size)
    peers: dict[tuple[Buffer, bool], list[ir.Access]] = defaultdict(list)
    for op in kernel.body.find(ir.Access):
        if op.buffer.type.is_float and op.buffer.space in (ir.Space.GLOBAL, ir.Space.LOCAL):
            peers[op.buffer, isinstance(op, ir.Load)].append(op)

    alone: dict[Op, ir.Value] = {}
    once: dict[Op, ir.Value] = {}

    def note(table: dict[Op, ir.Value], op: Op, by: Overlaps, condition: Condition) -> None:
        if condition is not False:
            table[op] = by.emit(build, condition)

    for ops in peers.values():
        for op in ops if len(ops) <= _MOST_COMPARED else ():
            note(alone, op, overlaps, all_of(*(overlaps.apart(op, other) for other in ops)))
    accesses = ((x, loops) for x, loops in with_loops(kernel.body) if isinstance(x, ir.Access))
    for op, loops in accesses:
        if op not in alone or op.buffer.space is not ir.Space.GLOBAL:
            continue
        is_only = peers[op.buffer, False] + peers[op.buffer, True] == [op]
        if op in last_loads or (is_only and isinstance(op, ir.Store)):
            counters = [*ids, *(loop.blocks[0].params[0] for loop in loops)]
            by_trips = Overlaps(kernel.body, counters, kernel.local_size) if loops else overlaps
            note(once, op, by_trips, by_trips.apart(op, op))
    return alone, once
