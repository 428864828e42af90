"""What the host can tell of a launch from its words, before it runs.

That is: which elements it may read and write, so that a tape saves no others; how many trips its
loops make at most, which sizes their stacks; at which accesses work-items never meet; and what
`fitting` and `covers` need to know.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from lanewise.analysis.formulas import Number
from lanewise.analysis.guards import RangeAnalysis
from lanewise.analysis.overlap import Overlaps
from lanewise.analysis.polynomials import all_of
from lanewise.analysis.queries import operands, reachable
from lanewise.analysis.ranges import SIZE_LIMIT, Interval
from lanewise.gradients.transform.covers import Cover, find_covers
from lanewise.gradients.transform.fitting import MOST_COMPARED, MOST_TRIPS
from lanewise.gradients.transform.structure import may_break
from lanewise.gradients.transform.sweeps import with_loops
from lanewise.ir import nodes as ir
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Block, Buffer, Op
from lanewise.ir.prims import Prim

#: A bound that may be far too high is still worth having if it is at most this.
_FEW_TRIPS = 64

Offsets = dict[Buffer, tuple[int, int]]  # the least and the greatest


class Measures(NamedTuple):
    reads: Offsets  # a buffer is missing if it is not read, or if nothing is known
    writes: Offsets
    trips: dict[Op, int]  # a loop is missing if it must be counted
    #: The loads that meet no other item's load of their buffer, and likewise the stores.
    alone: frozenset[Op]
    #: The stores to a buffer that is never read, if together they write no element twice.
    once: frozenset[Op]
    #: For each cover that reads no element twice, how many each work-item reads at least.
    loads_per_item: dict[Buffer, int]
    #: The short loops that always make the same number of trips, and the guards that always hold.
    fixed_trips: tuple[tuple[Op, int], ...] = ()
    taken: tuple[Op, ...] = ()


class Bounds:
    """For a kernel in reversible form."""

    def __init__(self, kernel: ir.Kernel) -> None:
        build = Builder()
        self.covers = find_covers(kernel)
        self._alone, self._once, self._distinct = tables = _conditions(kernel, self.covers, build)
        ranges = _Ranges(kernel)
        ranges.visit_block(Block([*build.ops, *kernel.body.ops]))
        self._read, self._written = list(ranges.reads), list(ranges.writes)
        self._loops = {loop: _is_tight(loop, kernel) for loop in ranges.trips}
        self._guards = list(ranges.always_taken)
        hulls = [ranges.hull(each) for each in (*ranges.reads.values(), *ranges.writes.values())]
        numbers: list[Number] = [end for hull in hulls for end in hull]
        numbers += (
            x for loop in self._loops for x in (ranges.least_trips[loop], ranges.trips[loop])
        )
        numbers += (ranges.guards.get((x.op, True), 0) for each in tables for x in each.values())
        numbers += ranges.always_taken.values()
        self._evaluate = ranges.evaluator(numbers)

    def measure(self, words: Sequence[int]) -> Measures:
        if (found := self._evaluate(words)) is None:
            return Measures({}, {}, {}, frozenset(), frozenset(), {})
        take = iter(found).__next__
        reads = {buffer: (take(), take()) for buffer in self._read}
        writes = {buffer: (take(), take()) for buffer in self._written}
        least, trips, fixed = {}, {}, []
        for loop, is_tight in self._loops.items():
            least[loop], most = max(take(), 0), take()
            if most <= (SIZE_LIMIT if is_tight else _FEW_TRIPS):
                trips[loop] = most
            if 0 < least[loop] == most <= MOST_TRIPS and not may_break(loop):
                fixed.append((loop, most))
        alone = frozenset([op for op in self._alone if take()])
        once = frozenset([op for op in self._once if take()])
        covers = [(buffer, self.covers[buffer]) for buffer in self._distinct if take()]
        loads = {
            x: len(its.loads) * math.prod(map(least.__getitem__, its.loops)) for x, its in covers
        }
        taken = tuple([op for op in self._guards if take()])
        return Measures(reads, writes, trips, alone, once, loads, tuple(fixed), taken)


class BandReads:
    """What the work-items read whose ids along `dim`, or whose groups' ids, lie in a range."""

    def __init__(self, kernel: ir.Kernel, dim: int) -> None:
        ranges = _Ranges(kernel)
        ends = (ranges.term(f"w[{at}]", (), 0, SIZE_LIMIT) for at in (-2, -1))
        kind = ir.IdKind.GROUP if kernel.local_size else ir.IdKind.GLOBAL
        ranges.define(ir.Id(kind, dim), Interval(*ends))
        ranges.visit_block(kernel.body)
        self._read = list(ranges.reads)
        self._evaluate = ranges.evaluator(
            [x for y in ranges.reads.values() for x in ranges.hull(y)]
        )

    def measure(self, words: Sequence[int], first: int, last: int) -> Offsets:
        found = self._evaluate([*words, first, last]) or ()
        return dict(zip(self._read, zip(found[::2], found[1::2], strict=True), strict=False))


class _Ranges(RangeAnalysis):
    def __init__(self, kernel: ir.Kernel) -> None:
        super().__init__(kernel)
        self.reads: dict[Buffer, list[Interval]] = defaultdict(list)
        self.writes: dict[Buffer, list[Interval]] = defaultdict(list)
        self.least_trips: dict[Op, Number] = {}  # unless the loop breaks
        #: For each `If` with one arm and no results, whether every work-item takes that arm.
        self.always_taken: dict[Op, Number] = {}

    def evaluator(self, numbers: Sequence[Number]) -> Callable[[Sequence[int]], list[int] | None]:
        """A function from a launch's words to these numbers, or to None if its sizes are huge."""
        limited = " or ".join(f"abs(w[{word}]) > {SIZE_LIMIT}" for word in self.size_words)
        lines = [
            "def evaluate(w):",
            f"if {limited or False}: return None",
            *self.statements(numbers).values(),
            f"return [{', '.join(map(str, numbers))}]",
        ]
        names: dict[str, Any] = {}
        exec("\n  ".join(lines), names)
        return names["evaluate"]

    def visit_block(self, block: Block) -> None:
        for op in block.ops:
            if isinstance(op, ir.For):
                self.least_trips[op] = self.range(op.args[1]).low
            elif isinstance(op, ir.If) and not (op.results or op.blocks[1].ops):
                parts = [self.impossible(each, False) for each in _conjuncts(op.args[0])]
                self.always_taken[op] = self.both(*parts)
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


def _conjuncts(condition: ir.Value) -> list[ir.Value]:
    parts = reachable([condition], lambda value: operands(value, Prim.AND))
    return [value for value in parts if not operands(value, Prim.AND)]


def _conditions(
    kernel: ir.Kernel, covers: Mapping[Buffer, Cover], build: Builder
) -> tuple[dict[Any, ir.Value], ...]:
    """Emits the guards for the members of `alone`, `once` and `loads_per_item` in `Measures`."""
    kinds = (ir.IdKind.LOCAL, ir.IdKind.GROUP) if kernel.local_size else (ir.IdKind.GLOBAL,)
    ids = [ir.Id(kind, dim) for kind in kinds for dim in range(kernel.ndim)]
    overlaps = Overlaps(kernel.body, ids, kernel.local_size)
    peers: dict[tuple[Buffer, bool], list[ir.Access]] = defaultdict(list)
    for op in kernel.body.find(ir.Access):
        if op.buffer.type.is_float and op.buffer.space in (ir.Space.GLOBAL, ir.Space.LOCAL):
            peers[op.buffer, isinstance(op, ir.Load)].append(op)

    alone: dict[Any, ir.Value] = {}
    for ops in peers.values():
        for op in ops if len(ops) <= MOST_COMPARED else ():
            if (condition := all_of(*(overlaps.apart(op, other) for other in ops))) is not False:
                alone[op] = overlaps.emit(build, condition)

    loops_around = dict(with_loops(kernel.body))

    def no_element_twice(ops: Sequence[ir.Access]) -> ir.Value | None:
        loops = loops_around[ops[0]]
        if any(op not in alone or loops_around[op] != loops for op in ops):
            return None
        counters = [*ids, *(loop.blocks[0].params[0] for loop in loops)]
        by_trips = Overlaps(kernel.body, counters, kernel.local_size) if loops else overlaps
        condition = all_of(
            *(by_trips.apart(a, b) for a in ops for b in ops),
            *(by_trips.distinct(a, b) for a, b in combinations(ops, 2)),
        )
        return None if condition is False else by_trips.emit(build, condition)

    once: dict[Any, ir.Value] = {}
    for (buffer, _), ops in peers.items():
        is_output = (buffer, True) not in peers and all(isinstance(op, ir.Store) for op in ops)
        if is_output and buffer.space is ir.Space.GLOBAL and (guard := no_element_twice(ops)):
            once |= dict.fromkeys(ops, guard)
    distinct = {x: guard for x, cover in covers.items() if (guard := no_element_twice(cover.loads))}
    return alone, once, distinct
