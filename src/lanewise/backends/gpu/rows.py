"""Keeps a work-item's share of a row in registers, between the loops that pass over it.

A softmax or a norm goes over one row several times, in loops such as `range(lane, n, 256)`. If
they make few trips, they become straight code here, in which each element is loaded once and only
its last store is made.

Another work-item that used one of these elements would run the same ops on it, so if any of them
is a store, the two would race.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

from lanewise.analysis.guards import SHORT_TRIPS
from lanewise.analysis.lanes import Lanes
from lanewise.analysis.queries import all_blocks, computed_from, constant, reachable
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.nodes import Block, Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.rewrite import Rewriter, placeholders

_MOST_OPS = 64  # in the bodies of a row's loops
_MOST_BYTES = 12  # that are kept for each trip

#: The accesses of one element by the same trip of each loop, in order, each with its loop.
_Element = dict[ir.Access, ir.For]


def keep_rows(kernel: ir.Kernel) -> ir.Kernel:
    if not (kernel.local_size and kernel.disjoint):
        return kernel
    blocks = all_blocks(kernel.body)
    kept = [each for block in blocks for loops in _passes(block) for each in _kept(kernel, loops)]
    return remove_dead_code(_Keeper(kernel, kept).run()) if kept else kernel


def _passes(block: Block) -> Iterator[list[ir.For]]:
    """The sets of small loops that make the same trips, with no way out among them."""
    sets: dict[Hashable, list[ir.For]] = defaultdict(list)
    exits = 0
    for op in block.ops:
        exits += bool(op.effects & ir.EXITS)
        if isinstance(op, ir.For) and op.trips:
            (body,) = op.blocks
            is_plain = not (body.effects & (ir.EXITS | ir.SYNCS) or body.find(ir.For, ir.While))
            if is_plain and body.results[0] == TRUE:
                sets[exits, op.trips, op.args[:3]].append(op)
    for loops in sets.values():
        if len(loops) > 1 and sum(loop.blocks[0].size for loop in loops) <= _MOST_OPS:
            yield loops


def _kept(kernel: ir.Kernel, loops: Sequence[ir.For]) -> list[_Element]:
    """The elements that several of these loops use, and that nothing else can change or see."""
    elements: dict[Hashable, _Element] = defaultdict(dict)
    for loop in loops:
        trips = Lanes.of_trips(kernel, loop, SHORT_TRIPS)
        for op in loop.blocks[0].ops:
            if isinstance(op, ir.Load | ir.Store) and op.buffer.space is ir.Space.GLOBAL:
                form = trips[op.args[0]]
                if form and form.stride and not form.fallback_ops:  # each trip has its own
                    elements[op.buffer, _formula(op.args[0], loop.blocks[0])][op] = loop
    found, room, written = [], _MOST_BYTES, kernel.written()
    for element in elements.values():
        buffer = next(iter(element)).buffer
        users = {op for op in kernel.body.walk() if buffer in op.reads + op.writes}
        is_own = buffer not in written or users == element.keys()
        if is_own and len({*element.values()}) > 1 and (room := room - buffer.type.size) >= 0:
            found.append(element)
    return found


def _formula(value: Value, body: Block) -> Hashable:
    """Equal for values that the same trip of two loops computes alike."""
    if isinstance(value.op, ir.Apply) and value.op in body.ops:
        return value.op.prim, value.type, *(_formula(arg, body) for arg in value.op.args)
    return "counter" if value is body.params[0] else value


class _Keeper(Rewriter):
    def __init__(self, kernel: ir.Kernel, elements: Sequence[_Element]) -> None:
        super().__init__(kernel)
        #: Each access stands for its element by that element's first access.
        self._firsts: dict[Op, Any] = {op: next(iter(each)) for each in elements for op in each}
        self._loops = {loop for each in elements for loop in each.values()}
        stores = ([op for op in each if op.writes] for each in elements)
        self._dropped = {op for each in stores for op in each[:-1]}
        #: By trip, what each element holds; and that for the trip which is being emitted.
        self._held: list[dict[Op, Value]] = [{} for _ in range(SHORT_TRIPS)]
        self._current: dict[Op, Value] | None = None

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if self._current is not None and op in self._firsts:
            if isinstance(op, ir.Load):
                return [self._current[self._firsts[op]]]
            self._current[self._firsts[op]] = args[1]
            if op in self._dropped:
                return ()
        elif isinstance(op, ir.For) and op in self._loops:
            return self._unrolled(op, *args)
        return super().visit(op, args)

    def _unrolled(
        self, loop: ir.For, start: Value, stop: Value, step: Value, *carried: Value
    ) -> Sequence[Value]:
        (body,), by = loop.blocks, constant(step) or 0
        counters = [self.apply(Prim.ADD, start, by * n) for n in range(loop.trips or 0)]
        runs = [*[TRUE] * len(counters[1:]), self.apply(Prim.LT, counters[-1], stop)]
        trips = [*zip(runs, counters, self._held, strict=False)]
        for load in (op for op in body.ops if self._firsts.get(op) is op and op.reads):
            for is_run, counter, held in trips:
                fetch = partial(self._load, load, body, counter)
                (held[load],) = self._if(is_run, fetch, partial(placeholders, load.results))
        stores = [op for op in body.ops if op in self._firsts and op.writes]
        changed = [*dict.fromkeys(self._firsts[op] for op in stores)]
        blanks = [Const(first.buffer.type, 0) for first in changed]
        for is_run, counter, held in trips:
            trip = partial(self._trip, body, [counter, *carried], held, changed)
            results = self._if(is_run, trip, partial(list, [*carried, *blanks]))
            held.update(zip(changed, results[len(carried) :], strict=True))
            carried = results[: len(carried)]
        return carried

    def _if(
        self, condition: Value, then: Callable[[], Sequence[Value]], otherwise: Callable
    ) -> tuple[Value, ...]:
        return tuple(then()) if condition == TRUE else self.branch(condition, then, otherwise)

    def _load(self, load: Op, body: Block, counter: Value) -> Sequence[Value]:
        sources = {value.op for value in reachable(load.args, computed_from)}
        ops = [op for op in body.ops if op in sources or op is load]
        return self.inline(Block(ops, load.results, body.params[:1]), [counter])

    def _trip(
        self, body: Block, args: Sequence[Value], held: dict[Op, Value], changed: Sequence[Op]
    ) -> list[Value]:
        self._current = now = dict(held)
        results = self.inline(body, args)[1:]
        self._current = None
        return [*results, *(now[first] for first in changed)]
