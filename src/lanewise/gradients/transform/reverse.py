"""The backward kernel: it takes the gradient of what a launch wrote to that of what it read.

To reverse a block, its values are computed again (see `sweeps` for those that cannot be), and then
each op, from last to first, hands the *adjoint* of its result to its operands. A loop keeps what it
carries on stacks while it is computed again, and then runs its trips backwards. Whatever turns out
not to be needed is dead code.

Memory has its adjoint in a *shadow*. A load adds to the shadow, and a store takes from it and
clears it, atomically unless work-items are known not to meet. Barriers stay where they are.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import chain

from lanewise.gradients.transform import rules
from lanewise.gradients.transform.activity import LINEAR_ATOMICS, Activity, inputs
from lanewise.gradients.transform.adjoints import Adjoint, Adjoints, fused_sum, unused
from lanewise.gradients.transform.covers import Cover
from lanewise.gradients.transform.structure import ZERO, may_break
from lanewise.gradients.transform.sweeps import Role, Stack, Storage, counted_loop, shadow_type
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.nodes import SUB_GROUP_SIZE, AtomicKind, Block, Buffer, Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64, U64, Type
from lanewise.passes.rewrite import Rewriter, new_values
from lanewise.passes.shuffles import linear_local_id

_CONSTANT_SLOPES = {Prim.ADD: (1, 1), Prim.SUB: (1, -1), Prim.NEG: (-1,), Prim.NEXTAFTER: (1,)}


class _Recompute(Rewriter):
    """Emits the values of the kernel's ops, and none of their effects."""

    def __init__(self, kernel: ir.Kernel, storage: Storage, swept: Mapping[Op, Stack]) -> None:
        super().__init__(kernel)
        self.storage, self._swept = storage, swept
        #: From the latest copy of each loop: how many trips it made, and what it carried into them.
        self.trails: dict[Op, tuple[Value, list[Stack]]] = {}

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if op in self._swept:
            return [self.pop(self._swept[op])]
        if isinstance(op, ir.For):
            return self._loop(op, args)
        return super().visit(op, args) if op.results else ()

    def pop(self, stack: Stack) -> Value:
        return self.load(stack.buffer, self.storage.place(self, stack))

    def _loop(self, op: ir.For, args: list[Value]) -> Sequence[Value]:
        (body,) = op.blocks
        stacks = [self.storage.stack(param, [op]) for param in body.params[1:]]

        def trip(*params: Value) -> list[Value]:
            self.map[body.params[0]] = params[0]
            for stack, value in zip(stacks, params[1:], strict=True):
                self.store(stack.buffer, self.storage.place(self, stack), value)
            return self.inline(body, params)

        *results, trips = counted_loop(self, op, args, trip)
        self.trails[op] = trips if may_break(op) else self.apply(Prim.MAX, args[1], 0), stacks
        return results


class Reverse(_Recompute):
    """The accesses in `alone` meet no other work-item's. Stores in `once` need not clear."""

    def __init__(
        self,
        kernel: ir.Kernel,
        storage: Storage,
        swept: Mapping[Op, Stack],
        activity: Activity,
        alone: Collection[Op],
        once: Collection[Op],
        covers: Collection[Cover],
    ) -> None:
        super().__init__(kernel, storage, swept)
        self._is_varied, self._alone, self._once = activity.is_varied, alone, once
        self._exchanges: dict[Type, Buffer] = {}
        self._covering = {op for cover in covers for op in cover.loads}
        self._after_cover = {op for cover in covers for op in cover.later}
        #: The loads whose adjoints have been added to a shadow.
        self.reversed_loads: set[Op] = set()
        #: Additions that wait for the end of the kernel, and for the end of some straight code.
        self._last_additions: list[Callable[[], None]] = []
        self._sums: dict[Buffer, list[Callable[[], None]]] = defaultdict(list)
        written = set(map(activity.memory, kernel.written()))
        self._read_only = {x for x in storage.starts if activity.memory(x) not in written}

    def run(self) -> ir.Kernel:
        self._clear_shadows()
        self._reverse_block(self.kernel.body, {}, ())
        for addition in self._last_additions:
            addition()
        return self.kernel._replace(body=Block(self.ops), sites=tuple(self.sites))

    def _clear_shadows(self) -> None:
        """Those of private and local arrays. Afterwards, each store leaves its element clear."""
        own = [x for x in self.kernel.buffers() if x.space is not ir.Space.GLOBAL]
        shadows = [self.storage.buffer(Role.SHADOW, x) for x in own if self._is_varied(x)]
        for shadow in shadows:
            first, step = self._share_of_group() if shadow.space is ir.Space.LOCAL else (ZERO, 1)
            clear = partial(self.store, shadow, value=unused(shadow.type))
            self.for_range(first, Const(I64, shadow.length), step, clear)
        if any(shadow.space is ir.Space.LOCAL for shadow in shadows):
            self.barrier(ir.Scope.GROUP)

    def _share_of_group(self) -> tuple[Value, int]:
        """A work-item's place in its group, and the group's size."""
        assert self.kernel.local_size
        return linear_local_id(self, self.kernel.local_size), math.prod(self.kernel.local_size)

    def _give(self, adjoints: Adjoints, value: Value, part: Adjoint) -> None:
        if self._is_varied(value) and part.number != unused(value.type):
            adjoints[value] = adjoints[value].plus(self, part) if value in adjoints else part

    def _stored(self, adjoints: Adjoints, value: Value) -> Value:
        return adjoints[value].stored(self) if value in adjoints else unused(value.type)

    def _numbers(self, adjoints: Adjoints, values: Sequence[Value]) -> list[Value]:
        return [self._stored(adjoints, value) for value in values]

    def _reverse_block(
        self, block: Block, adjoints: Adjoints, given: Sequence[tuple[Value, Adjoint]]
    ) -> None:
        """`given` holds results of the block, each with its adjoint. Its params must be mapped."""
        self.inline(Block(block.ops))
        for result, adjoint in given:
            self._give(adjoints, result, adjoint)
        for op in reversed(block.ops):
            if op.blocks or op.effects & ir.SYNCS:
                self._make_sums()
            self.span = op.span
            if isinstance(op, ir.Barrier):
                self.add(op.rebuilt(()))
            elif isinstance(op, ir.Access) and self._is_varied(op.buffer):
                self._reverse_access(op, adjoints)
            elif isinstance(op, ir.If) and self._matters(op, adjoints):
                self._reverse_if(op, adjoints)
            elif isinstance(op, ir.For) and self._matters(op, adjoints):
                self._reverse_loop(op, adjoints)
            elif isinstance(op, ir.Shuffle) and op.result in adjoints:
                returned = self._unshuffle(op, adjoints[op.result].stored(self))
                self._give(adjoints, op.args[0], Adjoint(returned))
            elif isinstance(op, ir.Apply) and op.result in adjoints:
                parts = self._parts(op, adjoints[op.result])
                for at in inputs(op):
                    self._give(adjoints, op.args[at], parts[at])
        self._make_sums()

    def _make_sums(self) -> None:
        """Emits the atomic additions so far.

        They come late, since a compiler moves no load past one, and together, so that a back end
        can combine them.
        """
        sums, self._sums = self._sums, defaultdict(list)
        for addition in chain(*sums.values()):
            addition()

    def _matters(self, op: Op, adjoints: Adjoints) -> bool:
        return (
            bool(op.effects & ir.SYNCS)
            or any(result in adjoints for result in op.results)
            or any(map(self._is_varied, Block([op]).written()))
        )

    def _parts(self, op: ir.Apply, adjoint: Adjoint) -> Sequence[Adjoint]:
        """What each operand gets of the adjoint of a primitive's result."""
        args, type = [*map(self.value, op.args)], adjoint.number.type
        if op.prim is Prim.CAST:
            return [Adjoint(self.cast(adjoint.number, shadow_type(args[0].type)), adjoint.is_used)]
        if op.prim is Prim.SELECT:
            conditions = args[0], self.apply(Prim.NOT, args[0])
            return [adjoint, *(adjoint.only_if(self, condition) for condition in conditions)]
        if op.prim is Prim.SLOPE:
            return [adjoint, adjoint.times(self, args[2])]
        slopes: Sequence[Value]
        if op.prim in _CONSTANT_SLOPES:
            slopes = [Const(type, slope) for slope in _CONSTANT_SLOPES[op.prim]]
        else:
            rule, plain = rules.slopes(op.prim, type), Rewriter(self.kernel)
            with plain.into(self.ops):
                slopes = plain.inline(rule, [*args, self.value(op.result)])
        adjoint = adjoint if op.prim is Prim.ADD else adjoint.tested(self)
        return [adjoint.times(self, slope) for slope in slopes]

    def _reverse_access(self, op: ir.Access, adjoints: Adjoints) -> None:
        shadow, offset = self.storage.buffer(Role.SHADOW, op.buffer), self.value(op.args[0])
        kind = op.kind if isinstance(op, ir.Atomic) else None
        if isinstance(op, ir.Load) and op.result in adjoints:
            _, zero = self.storage.starts.get(op.buffer, (None, unused(shadow.type)))
            addition = partial(self._add_to, op, offset, adjoints[op.result].added_to(self, zero))
            if op in self._after_cover:
                self._last_additions.append(addition)
            elif op.buffer in self._read_only and not self._is_alone(op):
                self._sums[op.buffer].append(addition)
            else:
                addition()
        elif isinstance(op, ir.Store) or kind in LINEAR_ATOMICS:
            if op in self._once or kind in (AtomicKind.ADD, AtomicKind.SUB):
                taken = self.load(shadow, offset)
            elif self._is_alone(op):
                taken = self.load(shadow, offset)
                self.store(shadow, offset, unused(shadow.type))
            else:  # several items may store one value, and only one of them must get its adjoint
                (taken,) = self.atomic(AtomicKind.EXCHANGE, shadow, [offset, unused(shadow.type)])
            sign = Const(shadow.type, -1 if kind is AtomicKind.SUB else 1)
            self._give(adjoints, op.args[1], Adjoint(taken).times(self, sign))

    def _is_alone(self, op: ir.Access) -> bool:
        return op in self._alone or op.buffer.space is ir.Space.PRIVATE

    def _add_to(self, op: ir.Load, offset: Value, part: Value) -> None:
        """Adds to the shadow of the element that a load read."""
        shadow, self.span = self.storage.buffer(Role.SHADOW, op.buffer), op.span
        self.reversed_loads.add(op)
        if not self._is_alone(op):
            self.atomic(AtomicKind.ADD, shadow, [offset, part])
            return
        if op in self._covering:
            is_unset, zero = self.storage.starts[op.buffer]
            (old,) = self.branch(is_unset, lambda: [zero], lambda: [self.load(shadow, offset)])
        else:
            old = self.load(shadow, offset)
        self.store(shadow, offset, self.apply(Prim.ADD, old, part))

    def _unshuffle(self, op: ir.Shuffle, adjoint: Value) -> Value:
        """Several items may have read one lane, so their adjoints are added in local memory."""
        apply, lane, (place, size) = self.apply, self.value(op.args[1]), self._share_of_group()
        new = Buffer.dense("exchange", adjoint.type, ir.Space.LOCAL, [size])
        own = self._exchanges.setdefault(adjoint.type, new)
        slots = self.storage.buffer(Role.SHADOW, own)
        source = apply(Prim.ADD, apply(Prim.AND, place, -SUB_GROUP_SIZE), lane)
        is_lane = apply(Prim.LT, self.cast(lane, U64), SUB_GROUP_SIZE)
        self.store(slots, place, unused(adjoint.type))
        self.barrier(ir.Scope.SUB_GROUP)
        self.branch(
            apply(Prim.AND, is_lane, apply(Prim.LT, source, size)),
            lambda: self.atomic(AtomicKind.ADD, slots, [source, adjoint])[:0],
        )
        self.barrier(ir.Scope.SUB_GROUP)
        return self.load(slots, place)

    def _from_outside(self, op: Op) -> list[Value]:
        """The varied values that the blocks of an op use and do not define, in a fixed order."""
        ops = [op, *(inner for block in op.blocks for inner in block.walk())]
        blocks = [block for each in ops for block in each.blocks]
        inside = {x for each in ops for x in each.results}.union(*(x.params for x in blocks))
        used = [x for each in ops[1:] for x in each.args] + [x for b in blocks for x in b.results]
        return [x for x in dict.fromkeys(used) if self._is_varied(x) and x not in inside]

    def _reverse_if(self, op: ir.If, adjoints: Adjoints) -> None:
        outer = self._from_outside(op)

        def arm(block: Block) -> list[Value]:
            own = {value: adjoints[value] for value in outer if value in adjoints}
            pairs = zip(block.results, op.results, strict=True)
            self._reverse_block(block, own, [(x, adjoints[y]) for x, y in pairs if y in adjoints])
            return self._numbers(own, outer)

        arms = (partial(arm, block) for block in op.blocks)
        numbers = self.branch(self.value(op.args[0]), *arms)
        adjoints.update(zip(outer, map(Adjoint, numbers), strict=True))

    def _reverse_loop(self, op: ir.For, adjoints: Adjoints) -> None:
        """It carries the adjoints of what the loop carried, and then of what that used.

        Often one test, made before the loop, says whether all of them are used on every trip.
        """
        (body,), (trips, stacks), outer = op.blocks, self.trails[op], self._from_outside(op)
        varied = [at for at, param in enumerate(body.params[1:]) if self._is_varied(param)]
        results, params, passed_on, firsts = (
            [values[at] for at in varied]
            for values in (op.results, body.params[1:], body.results[1:], op.args[3:])
        )
        given = [adjoints[x].tested(self) for x in results if x in adjoints]
        tests = {adjoint.is_used for adjoint in given}
        is_used = tests.pop() if len(tests) == 1 and len(given) == len(results) else None
        #: The values whose adjoints go by that test, and not by their own sign.
        covered: set[Value] = set()

        def trip(done: Value, *numbers: Value) -> list[Value]:
            self.map[body.params[0]] = self.apply(Prim.SUB, last, done)
            self.map.update(zip(body.params[1:], map(self.pop, stacks), strict=True))
            own, carried = Adjoints(), [Adjoint(number, is_used) for number in numbers]
            self._reverse_block(body, own, [*zip(passed_on, carried, strict=False)])
            covered.clear()
            covered.update(x for x, its in own.items() if is_used and its.is_used is is_used)
            new = [own[x].number if x in covered else self._stored(own, x) for x in params + outer]
            sums = zip(numbers[len(params) :], new[len(params) :], strict=True)
            return [TRUE, *new[: len(params)], *(fused_sum(self, *pair) for pair in sums)]

        last, starts = self.apply(Prim.SUB, trips, 1), [unused(x.type) for x in params + outer]
        block = self.block(trip, [Value(I64, "trip"), *new_values(starts)])
        if is_used and not covered.issuperset(params):  # it does not last, so start again
            is_used = None
            block = self.block(trip, [Value(I64, "trip"), *new_values(starts)])
        numbers = [x.number for x in given] if is_used else self._numbers(adjoints, results)
        args = [ZERO, trips, Const(I64, 1), *numbers, *starts[len(params) :]]
        ends = self.emit(ir.For, args, [x.type for x in starts], [block])
        for value, number in zip(firsts, ends, strict=False):
            self._give(adjoints, value, Adjoint(number, is_used))
        has_run = is_used and self.apply(Prim.AND, is_used, self.apply(Prim.LT, ZERO, trips))
        for value, number in zip(outer, ends[len(params) :], strict=True):
            self._give(adjoints, value, Adjoint(number, has_run if value in covered else None))
