"""Issues the loads of several trips of a loop together.

A C compiler does this for a loop with no way out, unless the loop updates memory. Otherwise each
trip would wait for its loads before the next began. Here the loop is preceded by one that takes
several trips at a time, in two steps:

1. For all the trips, what depends on nothing that the loop changes: indices, checks and loads.
   This step has no effects. It speculates that each check passes and each `if` is taken.
2. For each trip in turn, the rest. Atomic sums come last, side by side, where a warp can join them.

A wrong speculation ends that loop, and the original one goes on from the same trip. So it is always
the original that fails, wraps a negative index or handles the last few trips.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Sequence
from typing import Any

from lanewise.analysis.lanes import Lanes
from lanewise.analysis.queries import uses
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE
from lanewise.ir.prims import Prim
from lanewise.passes.rewrite import Rewriter, new_values

TRIPS = 4
_MAX_OPS = 80


def batch_loads(kernel: ir.Kernel) -> ir.Kernel:
    """For the loops with checks."""
    return _batched(kernel, lambda body: bool(body.effects & ir.EXITS))


def batch_updates(kernel: ir.Kernel) -> ir.Kernel:
    """For the other loops that update global memory. Items in lockstep load together anyway."""

    def updates(body: ir.Block) -> bool:
        read = {x for op in body.walk() for x in op.reads if x.space is ir.Space.GLOBAL}
        return not (body.effects & ir.EXITS or read.isdisjoint(body.written()))

    return kernel if kernel.body.find(ir.Lockstep) else _batched(kernel, updates)


def _batched(kernel: ir.Kernel, is_wanted: Callable[[ir.Block], bool]) -> ir.Kernel:
    loops = {op for op in kernel.body.find(ir.For) if is_wanted(op.blocks[0]) and _is_candidate(op)}
    return _Batcher(kernel, loops).run() if loops else kernel


def _is_candidate(loop: ir.For) -> bool:
    (body,), step = loop.blocks, loop.args[2]
    ops = list(body.walk())
    return (
        len(ops) <= _MAX_OPS
        and body.results[0] == TRUE
        and not body.always_exits
        and not (isinstance(step, ir.Const) and step.value < 0)
        and not any(map(_forbids_batching, ops))
    )


def _forbids_batching(op: ir.Op) -> bool:
    if isinstance(op, ir.Exit):
        return op.site is None  # the user's own exit may be what keeps a later load in range
    if isinstance(op, ir.Atomic):
        return op.order is not ir.Order.RELAXED or op.kind is ir.AtomicKind.LOAD
    return isinstance(op, (ir.For, ir.While, ir.Fence, ir.Barrier, ir.SubGroupOp))


class _Steps:
    """A loop's body, sorted into the two steps. An `If` among the early ops is speculated."""

    def __init__(self, kernel: ir.Kernel, loop: ir.For, used: set[ir.Value]) -> None:
        (body,) = loop.blocks
        self.early: list[ir.Op] = []
        self.late: list[ir.Op] = []
        self.same_as: dict[ir.Value, ir.Value] = {}  # the results of each speculated `If`
        self._changing = set(body.params[1:])
        self._loaded: set[ir.Value] = set()
        self._may_have_left = False
        self._disjoint = kernel.disjoint
        self._ops, self._trips = [*body.walk()], Lanes.of_trips(kernel, loop, TRIPS)
        self._sort(body)
        #: The late additions that can wait until the last trip's other ops are done.
        self.sums = [
            op
            for op in self.late
            if isinstance(op, ir.Atomic) and op.kind is ir.AtomicKind.ADD
            if not (op.result in used or self._may_have_left) and self._sharers(op.buffer) == [op]
        ]
        self.late = [op for op in self.late if op not in self.sums]

    def _sharers(self, buffer: ir.Buffer) -> list[ir.Op]:
        """The ops that may use a buffer's memory."""
        may_overlap = buffer.space is ir.Space.GLOBAL and not self._disjoint
        return [
            op
            for op in self._ops
            if any(
                other is buffer or (may_overlap and other.space is ir.Space.GLOBAL)
                for other in op.reads + op.writes
            )
        ]

    def _sort(self, block: ir.Block) -> None:
        for op in block.ops:
            if self._may_have_left or not self._changing.isdisjoint(op.args) or not self._moves(op):
                self.late.append(op)
                self._changing.update(op.results)
                self._may_have_left |= bool(op.effects & ir.EXITS)
                continue
            self.early.append(op)
            if isinstance(op, ir.If):
                arm = op.blocks[op.blocks[0].always_exits]
                self._sort(arm)
                for result, source in zip(op.results, arm.results, strict=True):
                    self.same_as[result] = self.same_as.get(source, source)
                    for kind in (self._changing, self._loaded):
                        kind.update([result] * (source in kind))
            elif isinstance(op, ir.Load) or not self._loaded.isdisjoint(op.args):
                self._loaded.update(op.results)

    def _moves(self, op: ir.Op) -> bool:
        if isinstance(op, ir.If):  # a check, or a guard that does not depend on the data
            exits = [block.always_exits for block in op.blocks]
            return not all(exits) and (any(exits) or op.args[0] not in self._loaded)
        if isinstance(op, ir.Load):
            writers = [other for other in self._sharers(op.buffer) if other.writes]
            return all(self._updates(other, op) for other in writers)
        return isinstance(op, (ir.Apply, ir.Index))

    def _updates(self, write: ir.Op, load: ir.Load) -> bool:
        """Whether a write comes after a load of the same element, which no other trip touches."""
        offset, form = load.args[0], self._trips[load.args[0]]
        return (
            isinstance(write, ir.Store)
            and (write.buffer, write.args[0]) == (load.buffer, offset)
            and self._ops.index(load) < self._ops.index(write)
            and bool(form and form.stride and not form.fallback_ops)
        )


class _Batcher(Rewriter):
    def __init__(self, kernel: ir.Kernel, loops: set[ir.For]) -> None:
        super().__init__(kernel)
        self._loops, self._used = loops, uses(kernel.body)
        self.same_as: dict[ir.Value, ir.Value] = {}

    def value(self, old: ir.Value) -> ir.Value:
        return super().value(self.same_as.get(old, old))

    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        if isinstance(op, ir.For) and op in self._loops:
            steps = _Steps(self.kernel, op, self._used)
            loads = (early for early in steps.early if isinstance(early, ir.Load))
            if any(load.buffer.space is ir.Space.GLOBAL for load in loads):
                args[0], *args[3:] = self._batches(op.blocks[0], steps, *args)
        return super().visit(op, args)

    def _batches(
        self,
        body: ir.Block,
        steps: _Steps,
        start: ir.Value,
        stop: ir.Value,
        step: ir.Value,
        *initial: ir.Value,
    ) -> Sequence[ir.Value]:
        """Emits the new loop, and returns the counter and the carried values where it ends."""
        going, *state = params = new_values([TRUE, body.params[0], *initial])
        apply, counter, unsigned = self.apply, state[0], start.type.unsigned

        def head(*_: ir.Value) -> list[ir.Value]:
            room = apply(Prim.QUOT, self.cast(apply(Prim.SUB, stop, counter), unsigned), TRIPS)
            fits = apply(Prim.LE, self.cast(step, unsigned), room)
            return [self.reduce(Prim.AND, [going, apply(Prim.LT, counter, stop), fits]), *state]

        def batch() -> Sequence[ir.Value]:
            trips: list[Any] = []
            following = counter
            for _ in range(TRIPS):
                trips.append(ChainMap({body.params[0]: following}, outer))
                following = apply(Prim.ADD, following, step)
            return early(0, trips, following)

        def early(at: int, trips: list[Any], following: ir.Value) -> Sequence[ir.Value]:
            """The ops from `at` on. Speculations are tested together, before an op needs them."""
            assumed: list[ir.Value] = []
            while at < len(steps.early) and not (assumed and _needs_checks(steps.early[at])):
                for self.map in trips:
                    assumed += self._early(steps.early[at])
                at += 1
            if assumed:
                right, wrong = lambda: early(at, trips, following), lambda: [FALSE, *state]
                return self.branch(self.reduce(Prim.AND, assumed), right, wrong)
            carried: Sequence[ir.Value] = state[1:]
            for self.map in trips:
                self.map.update(zip(body.params[1:], carried, strict=True))
                carried = self.inline(ir.Block(steps.late, body.results[1:]))
            for op in steps.sums:
                for self.map in trips:
                    self.inline(ir.Block([op]))
            return [TRUE, following, *carried]

        outer, span, self.same_as = self.map, self.span, steps.same_as
        blocks = [self.block(head, params), self.block(batch)]
        self.map, self.span, self.same_as = outer, span, {}
        return self.emit(ir.While, [TRUE, start, *initial], [x.type for x in state], blocks)

    def _early(self, op: ir.Op) -> list[ir.Value]:
        """Emits an op for the current trip, and returns the condition that it assumes, if any."""
        self.span, args = op.span, [self.value(arg) for arg in op.args]
        if isinstance(op, ir.If):
            return [self.apply(Prim.NOT, args[0]) if op.blocks[0].always_exits else args[0]]
        if isinstance(op, ir.Index):
            self.map[op.result] = args[0]
            return [self.apply(Prim.LT, *(self.cast(arg, arg.type.unsigned) for arg in args))]
        (self.map[op.result],) = self.add(op.rebuilt(args))
        return []


def _needs_checks(op: ir.Op) -> bool:
    """Whether an op is safe only if the checks and guards before it hold."""
    return bool(op.reads) or (isinstance(op, ir.Apply) and op.prim in (Prim.QUOT, Prim.REM))
