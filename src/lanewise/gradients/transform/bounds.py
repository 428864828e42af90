"""What the host can tell of a launch from its words, before it runs.

That is: which elements it may read and write, so that a tape saves no others; how many trips its
loops make at most, which sizes their stacks; and at which accesses work-items never meet.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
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
    #: The stores that are their buffer's only access, and that write no element twice.
    once: frozenset[Op]


class Bounds:
    """For a kernel in reversible form."""

    def __init__(self, kernel: ir.Kernel) -> None:
        build = Builder()
        self._alone, self._once = _conditions(kernel, build)
        ranges = _Ranges(kernel)
        ranges.visit_block(Block([*build.ops, *kernel.body.ops]))
        self._read, self._written = list(ranges.reads), list(ranges.writes)
        self._loops = {loop: _is_tight(loop, kernel) for loop in ranges.trips}
        hulls = [ranges.hull(each) for each in (*ranges.reads.values(), *ranges.writes.values())]
        numbers: list[Number] = [end for hull in hulls for end in hull]
        numbers += ranges.trips.values()
        for guard in (*self._alone.values(), *self._once.values()):
            numbers.append(ranges.guards.get((guard.op, True), 0))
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
            return Measures({}, {}, {}, frozenset(), frozenset())
        take = iter(found).__next__
        reads = {buffer: (take(), take()) for buffer in self._read}
        writes = {buffer: (take(), take()) for buffer in self._written}
        trips = {
            loop: most
            for loop, is_tight in self._loops.items()
            if (most := take()) <= (SIZE_LIMIT if is_tight else _FEW_TRIPS)
        }
        alone = frozenset([op for op in self._alone if take()])
        return Measures(reads, writes, trips, alone, frozenset([op for op in self._once if take()]))


class _Ranges(RangeAnalysis):
    def __init__(self, kernel: ir.Kernel) -> None:
        super().__init__(kernel)
        self.reads: dict[Buffer, list[Interval]] = defaultdict(list)
        self.writes: dict[Buffer, list[Interval]] = defaultdict(list)

    def visit_block(self, block: Block) -> None:
        for op in block.ops:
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


def _conditions(kernel: ir.Kernel, build: Builder) -> tuple[dict[Op, ir.Value], ...]:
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
    for store, loops in with_loops(kernel.body):
        if not (isinstance(store, ir.Store) and store.buffer.space is ir.Space.GLOBAL):
            continue
        if store in alone and peers[store.buffer, False] + peers[store.buffer, True] == [store]:
            counters = [*ids, *(loop.blocks[0].params[0] for loop in loops)]
            by_trips = Overlaps(kernel.body, counters, kernel.local_size) if loops else overlaps
            note(once, store, by_trips, by_trips.apart(store, store))
    return alone, once
