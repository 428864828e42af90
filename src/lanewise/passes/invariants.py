"""Takes out of a `For` the loads and checks that are the same on every trip.

An element that each trip updates, as in `c[i, j] += ...`, is loaded before the loop and stored
after it. Both happen only if the loop makes a trip, and no op moves past one that may fail. Other
work-items cannot tell, since a loop with an atomic, a fence or a barrier is left alone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from lanewise.analysis.queries import constant, most_trips, split_offset, trip_range
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Op, Value
from lanewise.ir.prims import Prim
from lanewise.passes.rewrite import Rewriter, new_values

Element = tuple[ir.Buffer, Value]


def hoist_invariants(kernel: ir.Kernel, few_trips: int = 0) -> ir.Kernel:
    """Needs the loops that `assume` leaves. It skips those known to make only `few_trips`."""
    loops = (loop for loop in kernel.body.find(ir.For) if most_trips(loop) > few_trips)
    plans = {loop: _Invariants(loop, kernel) for loop in loops}
    plans = {loop: plan for loop, plan in plans.items() if plan.pays_off}
    if not plans:
        return kernel
    hoister = _Hoister(kernel, plans)
    return hoister.run()._replace(small=hoister.kept_small())


class _Invariants:
    """`ops` can run before the loop, and `elements` can be carried round it."""

    def __init__(self, loop: ir.For, kernel: ir.Kernel) -> None:
        (body,) = loop.blocks
        self.ops: dict[Op, None] = {}
        self.elements: list[Element] = []
        is_ordered = body.effects & ir.SYNCS or body.find(ir.Atomic, ir.Fence, ir.Print)
        if is_ordered or body.always_exits:
            return
        written, changing = body.written(), set(body.params)
        may_alias = not kernel.disjoint and any(x.space is ir.Space.GLOBAL for x in written)
        effects = 0  # of the ops so far that stay
        for op in body.ops:
            if isinstance(op, ir.Load):
                is_changed = op.buffer in written or may_alias
                may_move = not is_changed and not effects & (ir.EXITS | ir.SPINS)
            elif isinstance(op, ir.Index):
                may_move = not effects & ~ir.READS
            else:
                may_move = isinstance(op, ir.Apply) and not effects & ir.EXITS
            if may_move and changing.isdisjoint(op.args):
                self.ops[op] = None
            else:
                changing.update(op.results)
                effects |= op.effects
        if not (effects & ir.EXITS or may_alias or loop.independent):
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
        """LLVM hoists plain arithmetic by itself."""
        return bool(self.elements) or any(
            not isinstance(op, ir.Apply) or op.prim.approximate for op in self.ops
        )


class _Hoister(Rewriter):
    def __init__(self, kernel: ir.Kernel, plans: dict[ir.For, _Invariants]) -> None:
        super().__init__(kernel)
        self.plans = plans
        self.current: dict[Element, Value] = {}  # what each carried element holds here

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if isinstance(op, ir.Access) and (element := (op.buffer, op.args[0])) in self.current:
            if isinstance(op, ir.Store):
                self.current[element] = args[1]
                return ()
            return [self.current[element]]
        if not (isinstance(op, ir.For) and op in self.plans):
            return super().visit(op, args)
        if trip_range(args):
            return self.hoisted(op, args)
        ends = args[1::-1] if (constant(args[2]) or 0) < 0 else args[:2]
        has_trips = self.apply(Prim.LT, *ends)
        return self.branch(has_trips, lambda: self.hoisted(op, args), lambda: args[3:])

    def hoisted(self, loop: ir.For, args: list[Value]) -> Sequence[Value]:
        plan, (body,), count = self.plans[loop], loop.blocks, len(loop.results)
        self.inline(Block(list(plan.ops)))
        rest = Block([op for op in body.ops if op not in plan.ops], body.results, body.params)
        firsts = [self.load(buffer, self.value(offset)) for buffer, offset in plan.elements]

        def trip(*params: Value) -> list[Value]:
            self.current.update(zip(plan.elements, params[1 + count :], strict=True))
            return [*self.inline(rest, params[: 1 + count]), *map(self.current.pop, plan.elements)]

        block = self.block(trip, new_values([*body.params, *firsts]))
        results = self.add(loop.rebuilt(args + firsts, [block], new_values(block.params[1:])))
        for (buffer, offset), last in zip(plan.elements, results[count:], strict=True):
            self.store(buffer, self.value(offset), last)
        return results[:count]
