"""Takes out of a loop the loads and checks that are the same on every trip.

An element that each trip of a `For` updates, as in `c[i, j] += ...`, is loaded before the loop and
stored after it. Both happen only if the loop makes a trip, and no op moves past one that may fail.
Other work-items cannot tell, since a loop with an atomic, a fence or a barrier is left alone.

In scalar code, an index that cannot move leaves just its check behind. The arithmetic on it moves,
which is harmless even if the check then fails.

To learn whether a `While` makes a trip, its head runs once more before it. All that the head must
do to go on has then succeeded once, so that may move past anything.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from lanewise.analysis.queries import (
    arm_yielding,
    constant,
    is_bare_check,
    most_trips,
    split_offset,
    trip_range,
)
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL
from lanewise.passes.rewrite import Rewriter, new_values
from lanewise.passes.simplify import is_cheap

Element = tuple[ir.Buffer, Value]

_LARGEST_HEAD = 40  # ops


def hoist_invariants(kernel: ir.Kernel, few_trips: int = 0) -> ir.Kernel:
    """Needs the loops that `assume` leaves. It skips those known to make only `few_trips`."""
    loops: list[Op] = [loop for loop in kernel.body.find(ir.For) if most_trips(loop) > few_trips]
    loops += [loop for loop in kernel.body.find(ir.While) if _suits(loop)]
    plans = {loop: _Invariants(loop, kernel) for loop in loops}
    plans = {loop: plan for loop, plan in plans.items() if plan.pays_off}
    if not plans:
        return kernel
    hoister = _Hoister(kernel, plans)
    return hoister.run()._replace(small=hoister.kept_small())


def _suits(loop: ir.While) -> bool:
    """Whether the loop's head may run once more, and the loop is not one that waits.

    A loop that carries only flags may be waiting for another work-item's store.
    """
    head = loop.blocks[0]
    is_plain = not head.effects & ~(ir.READS | ir.EXITS) and not head.find(ir.For, ir.Declare)
    may_run_again = is_plain and head.size <= _LARGEST_HEAD and not head.always_exits
    return may_run_again and any(param.type is not BOOL for param in head.params)


def _needed_for(condition: Value, block: Block) -> Iterator[Op]:
    """The ops of a block that have all run if it yields this condition as true."""
    arm = arm_yielding(condition, True)
    for op in block.ops:
        if arm and op is condition.op:
            yield from _needed_for(arm.results[op.results.index(condition)], arm)
        yield op


class _Invariants:
    """`ops` can run before the loop, and `elements` can be carried round it."""

    def __init__(self, loop: Op, kernel: ir.Kernel) -> None:
        first, body, whole = loop.blocks[0], loop.blocks[-1], Block([loop])
        self.ops: dict[Op, None] = {}
        self.elements: list[Element] = []
        #: Those of `ops` that are an `Index` whose check stays in the loop.
        self.checks: set[Op] = set()
        has_one_lane = bool(kernel.tiling.items) and kernel.tiling.width == 1  # once that is chosen
        self.is_scalar_nest = has_one_lane and bool(body.find(ir.For, ir.While))
        is_scalar = has_one_lane and not (isinstance(loop, ir.For) and loop.lanes)
        is_ordered = loop.effects & ir.SYNCS or whole.find(ir.Atomic, ir.Fence, ir.Print)
        if is_ordered or body.always_exits:
            return
        written, changing = body.written(), set(first.params)
        may_alias = not kernel.disjoint and any(x.space is ir.Space.GLOBAL for x in written)

        def moves(op: Op, effects: int) -> bool:
            """`effects` are those of the ops that it would move past."""
            if isinstance(op, ir.Load):
                is_changed = op.buffer in written or may_alias
                may_move = not is_changed and not effects & (ir.EXITS | ir.SPINS)
            elif isinstance(op, ir.Index):
                may_move = not effects & ~ir.READS
                if is_scalar and not may_move and changing.isdisjoint(op.args):
                    self.checks.add(op)
                    may_move = True
            elif is_bare_check(op):
                (failure,) = op.blocks[0].ops
                may_move = not effects & ~ir.READS and changing.isdisjoint(failure.args)
            else:
                is_free = is_scalar and is_cheap(op)
                may_move = isinstance(op, ir.Apply) and (is_free or not effects & ir.EXITS)
            if may_move and changing.isdisjoint(op.args):
                self.ops[op] = None
            else:
                changing.update(op.results)
            return op in self.ops and op not in self.checks

        if isinstance(loop, ir.While):
            for op in _needed_for(first.results[0], first):
                moves(op, 0)
        effects = 0
        for op in body.ops:
            effects |= 0 if moves(op, effects) else op.effects
        if isinstance(loop, ir.For) and not (effects & ir.EXITS or may_alias or loop.independent):
            # Without barriers, LLVM keeps a private array in registers by itself.
            has_barriers = kernel.body.effects & ir.SYNCS
            shared = {x for x in written if has_barriers or x.space is not ir.Space.PRIVATE}
            self._find_elements(body, shared, changing)

    def _find_elements(self, body: Block, written: set[ir.Buffer], changing: set[Value]) -> None:
        users, direct = defaultdict[ir.Buffer, list[Op]](list), set(body.ops)
        for op in body.walk():
            for buffer in written.intersection(op.reads + op.writes):
                users[buffer].append(op)
        for buffer, ops in users.items():
            if all(isinstance(op, ir.Access) and op in direct for op in ops):
                offsets = dict.fromkeys(op.args[0] for op in ops)
                stored = {op.args[0] for op in ops if op.writes}
                bases, distances = map(set, zip(*map(split_offset, offsets), strict=True))
                are_distinct = len(bases) == 1 and len(distances) == len(offsets)
                if are_distinct and changing.isdisjoint(offsets):
                    self.elements += ((buffer, offset) for offset in offsets if offset in stored)

    @property
    def pays_off(self) -> bool:
        return bool(self.elements) or any(map(self._is_worth_moving, self.ops))

    def _is_worth_moving(self, op: Op) -> bool:
        """LLVM hoists plain arithmetic by itself, unless it is short of registers.

        It then leaves the start of a work-item's row to be multiplied out after each inner loop.
        """
        if not isinstance(op, ir.Apply) or op.prim.approximate:
            return op not in self.checks
        is_items_row = self.is_scalar_nest and isinstance(op.args[0], ir.Id)
        return op.prim is Prim.MUL and (is_items_row or op.args[0].op in self.checks)


class _Hoister(Rewriter):
    def __init__(self, kernel: ir.Kernel, plans: dict[Op, _Invariants]) -> None:
        super().__init__(kernel)
        self.plans = plans
        self.current: dict[Element, Value] = {}  # what each carried element holds here
        self.moved: set[Op] = set()
        self.checks: set[Op] = set()

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if op in self.checks:
            self.add(op.rebuilt(args))
        if op in self.moved:
            return [self.value(result) for result in op.results]
        if isinstance(op, ir.Access) and (element := (op.buffer, op.args[0])) in self.current:
            if isinstance(op, ir.Store):
                self.current[element] = args[1]
                return ()
            return [self.current[element]]
        if op not in self.plans:
            return super().visit(op, args)
        if isinstance(op, ir.While):
            has_trips, *outcome = self.inline(op.blocks[0], args)
            return self.branch(has_trips, lambda: self.hoisted(op, args), lambda: outcome)
        if trip_range(args):
            return self.hoisted(op, args)
        ends = args[1::-1] if (constant(args[2]) or 0) < 0 else args[:2]
        has_trips = self.apply(Prim.LT, *ends)
        return self.branch(has_trips, lambda: self.hoisted(op, args), lambda: args[3:])

    def wrapped(self, index: Value, size: Value) -> Value:
        is_negative = self.apply(Prim.LT, index, 0)
        return self.apply(Prim.SELECT, is_negative, self.apply(Prim.ADD, index, size), index)

    def hoisted(self, loop: Op, args: list[Value]) -> Sequence[Value]:
        plan, body, count = self.plans[loop], loop.blocks[-1], len(loop.results)
        for op in plan.ops:
            if op in plan.checks:
                self.map[op.result] = self.wrapped(*map(self.value, op.args))
            else:
                self.inline(Block([op]))
        self.checks.update(plan.checks)
        self.moved.update(plan.ops)
        if not plan.elements:
            return super().visit(loop, args)
        firsts = [self.load(buffer, self.value(offset)) for buffer, offset in plan.elements]

        def trip(*params: Value) -> list[Value]:
            self.current.update(zip(plan.elements, params[1 + count :], strict=True))
            return [*self.inline(body, params[: 1 + count]), *map(self.current.pop, plan.elements)]

        block = self.block(trip, new_values([*body.params, *firsts]))
        results = self.add(loop.rebuilt(args + firsts, [block], new_values(block.params[1:])))
        for (buffer, offset), last in zip(plan.elements, results[count:], strict=True):
            self.store(buffer, self.value(offset), last)
        return results[:count]
