"""Atomic updates. The lanes of a vector are applied one after another."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce

from lanewise.analysis.lanes import CONSECUTIVE, UNIFORM
from lanewise.analysis.neighbours import Neighbours, find_neighbours
from lanewise.analysis.queries import identity, uses
from lanewise.backends.cpu.arithmetic import stored
from lanewise.backends.cpu.code import NO, YES, Operand, i64, zero
from lanewise.backends.cpu.memory import Buffers
from lanewise.backends.cpu.stores import Stores
from lanewise.backends.cpu.traffic import ACCUMULATING, accumulators
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import AtomicKind as Kind
from lanewise.ir.nodes import Order
from lanewise.ir.prims import Prim
from lanewise.ir.types import Type

_LONGEST_COPY = 1 << 16  # elements
_EXTREMES = (Kind.MIN, Kind.MAX, Kind.MINIMUM, Kind.MAXIMUM)
#: A compare-and-exchange that fails stores nothing, so it releases nothing.
_ON_FAILURE = {Order.RELEASE: Order.RELAXED, Order.ACQ_REL: Order.ACQUIRE}


def ordering(order: Order) -> str:
    return "monotonic" if order is Order.RELAXED else order.value


class Atomics:
    def __init__(self, memory: Buffers) -> None:
        self.memory, self.used = memory, uses(memory.plan.kernel.body)
        self.code, self.values, self.masks = memory.code, memory.values, memory.masks
        self.copies = memory.routine.totals
        kernel, lanes = memory.plan.kernel, memory.lanes
        own = [op for op in kernel.body.find(ir.Atomic) if op.buffer.spare_word is not None]
        buffers = {op.buffer for op in own if lanes[op.args[0]] == CONSECUTIVE}
        self.neighbours = find_neighbours(kernel, buffers, memory.width - 1)

    @contextmanager
    def accumulating(self, items: Operand) -> Iterator[None]:
        """Totals the updates of `items` work-items in a private copy, and then applies that."""
        code, values, flushes = self.code, self.values, []
        plan = self.memory.plan
        for buffer, op in accumulators(plan.kernel).items() if plan.options.opt >= 2 else ():
            length, forwards = i64(1), YES
            for extent, stride in zip(buffer.shape, buffer.strides, strict=True):
                n, step = values.scalar(extent), values.scalar(stride)
                reach = code.binary("mul", code.binary("sub", n, 1), step)
                length = code.binary("add", length, reach)
                tests = code.compare("sge", step, 0), code.compare("sgt", n, 0)
                forwards = code.both(forwards, *tests)
            length = code.binary("mul", length, buffer.width)
            # A copy longer than the items that update it would cost more than it saves.
            room = code.intrinsic("umin", items, i64(_LONGEST_COPY))
            private = code.both(forwards, code.compare("ule", length, room))
            copy = self.memory.routine.scratch(_LONGEST_COPY * buffer.type.size)
            neutral = values.one.constant(buffer.type, identity(op.kind, buffer.type).value)
            with code.when(private), code.count(i64(0), length) as at:
                code.store(neutral, code.offset(copy, neutral.type, at))
            self.copies[buffer] = copy, private
            flushes.append((op, length, neutral))
        yield
        for op, length, neutral in flushes:
            copy, private = self.copies[op.buffer]
            with code.when(private), code.count(i64(0), length) as at:
                total = code.load(neutral.type, code.offset(copy, neutral.type, at))
                is_touched = code.compare("ne", self.as_bits(op, total), self.as_bits(op, neutral))
                with code.when(is_touched):
                    self.locked(op, self.memory.element(op.buffer, at), [total])

    def emit(self, op: ir.Atomic) -> Operand | None:
        start = self.memory.start(op.buffer)
        if op.buffer in self.copies:
            copy, private = self.copies[op.buffer]
            self.code.either(
                private, lambda: self.update(op, copy, False), lambda: self.update(op, start, True)
            )
            return None
        if op.buffer.spare_word is None:
            # One thread runs a whole group, so local memory needs no lock.
            return self.update(op, start, op.buffer.space is ir.Space.GLOBAL)
        if op not in self.neighbours:
            self.add_to_own_copy(op)
        elif sums := self.neighbours[op]:
            offset = sums[0][0].args[0]
            is_linear = self.memory.is_linear(offset) if self.is_adjacent(offset) else NO
            self.code.either(
                self.code.both(is_linear, self.masks.all_on()),
                lambda: self.add_shifted(sums),
                lambda: [*map(self.add_to_own_copy, dict(sums))],
                likely=True,
            )
        return None

    def is_adjacent(self, offset: ir.Value) -> bool:
        form = self.values.lanes[offset]
        return self.values.width > 1 and form is not None and form.stride == 1

    def add_to_own_copy(self, op: ir.Atomic) -> None:
        start = self.memory.start(op.buffer)

        def lane_by_lane() -> None:
            with self.masks.rarely():
                self.update(op, start, False)

        if self.is_adjacent(op.args[0]):
            Stores(self.memory).add_adjacent(op, lane_by_lane)
        else:
            self.update(op, start, False)

    def add_shifted(self, sums: Neighbours) -> None:
        """Sums in registers first, since a load that overlaps a recent store has to wait for it."""
        code, values, first, width = self.code, self.values, sums[0][0], self.values.width
        neutral = values.many.constant(first.buffer.type, -0.0)
        start = values.wide(values.scalar(first.args[0]))
        for skipped, count in (0, width), (width, sums[-1][1]):
            shifted = [
                code.shuffle(
                    code.concatenate([neutral, values.vector(op.args[1]), neutral]),
                    range(width + skipped - by, width + skipped - by + count),
                )
                for op, by in sums
            ]
            total = reduce(partial(code.binary, "fadd"), shifted)
            place = self.memory.element(first.buffer, code.binary("add", start, skipped))
            code.store(code.binary("fadd", code.load(total.type, place), total), place)

    def update(self, op: ir.Atomic, start: Operand, shared: bool) -> Operand:
        code, values, type = self.code, self.values, op.buffer.type
        result = type if op.results and op.result in self.used else None

        def at(offset: Operand, *operands: Operand) -> Operand:
            apply = self.locked if shared else self.plain
            return apply(op, code.offset(start, stored(type), offset), operands)

        if values.width == 1 or (op.kind is Kind.STORE and values.lanes.is_uniform(op.args)):
            return at(*map(values.scalar, op.args))
        if values.lanes[op.args[0]] == UNIFORM and op.kind in ACCUMULATING:
            offset = values.scalar(op.args[0])
            may_regroup = type.is_int or op.buffer in self.copies or op.buffer.spare_word
            if op.kind in (Kind.ADD, Kind.SUB) and may_regroup and not result:
                return at(offset, self.total(op.args[1]))
            if shared:
                return self.combined(op, code.offset(start, stored(type), offset), result)
        if not (shared or result):
            self.masks.each_lane_quickly(op.args, lambda _, *scalars: at(*scalars))
            return YES
        return self.masks.each_lane(op.args, result, lambda _, *scalars: at(*scalars))

    def total(self, value: ir.Value) -> Operand:
        """The sum of the lanes that are on."""
        neutral = self.values.many.constant(value.type, identity(Kind.ADD, value.type).value)
        x = self.code.select(self.masks.test(), self.values.vector(value), neutral)
        return self.values.reduce(Prim.ADD, value.type, x)

    def combined(self, op: ir.Atomic, pointer: Operand, result: Type | None) -> Operand:
        """Applies every lane to a copy of the element, and swaps that in once."""
        code, type = self.code, op.buffer.type
        olds = code.slot(self.values.many.type(type))

        def all_lanes(old: Operand) -> Operand:
            copy = code.variable(old)
            outcome = self.masks.each_lane(
                op.args[1:], result, lambda _, x: self.plain(op, copy.pointer, [x])
            )
            code.set(olds, outcome if result else zero(olds.type))
            return code.get(copy)

        self.retry(op, pointer, all_lanes)
        return code.get(olds)

    def updated(self, op: ir.Atomic, old: Operand, operands: Sequence[Operand]) -> Operand:
        one, type, x = self.values.one, op.buffer.type, operands[-1]
        if op.kind in (Kind.EXCHANGE, Kind.STORE):
            return x
        if op.kind is Kind.COMPARE_EXCHANGE:
            replaces = self.code.compare("eq", self.as_bits(op, old), self.as_bits(op, operands[0]))
        elif op.kind in _EXTREMES:
            replaces = self.wins(op, x, old)
        else:
            return one.apply(Prim[op.kind.name], type, type, [old, x])
        return self.code.select(replaces, x, old)

    def wins(self, op: ir.Atomic, x: Operand, old: Operand) -> Operand:
        """Whether `x` replaces `old`, in a minimum or a maximum."""
        code, type = self.code, op.buffer.type
        if op.kind in (Kind.MIN, Kind.MAX):
            pair = [x, old] if op.kind is Kind.MIN else [old, x]
            return self.values.one.apply(Prim.LT, type, type, pair)
        is_beyond = code.compare("ule" if op.kind is Kind.MINIMUM else "uge", x, old)
        return code.both(is_beyond, code.compare("ord", old, old))

    def plain(self, op: ir.Atomic, pointer: Operand, operands: Sequence[Operand]) -> Operand:
        code = self.code
        old = code.load(stored(op.buffer.type), pointer)
        if not operands:
            return old
        if op.kind in _EXTREMES:  # they seldom change it, and the next load would wait for a store
            with code.when(self.wins(op, operands[0], old), likely=False):
                code.store(operands[0], pointer)
        else:
            code.store(self.updated(op, old, operands), pointer)
        return old

    def locked(self, op: ir.Atomic, pointer: Operand, operands: Sequence[Operand]) -> Operand:
        code, type, order = self.code, op.buffer.type, ordering(op.order)
        element, aligned = stored(type), f"align {type.size}"
        if op.kind is Kind.LOAD:
            order = "acquire" if op.order in (Order.RELEASE, Order.ACQ_REL) else order
            return code.make(element, f"load atomic {element}, {pointer} {order}, {aligned}")
        if op.kind is Kind.STORE:
            order = "release" if op.order in (Order.ACQUIRE, Order.ACQ_REL) else order
            code.do(f"store atomic {operands[0]}, {pointer} {order}, {aligned}")
            return operands[0]
        if op.kind is Kind.COMPARE_EXCHANGE:
            return self.swap(op, pointer, *operands)[0]
        if op.kind in (Kind.MUL, Kind.DIV) or (type.is_float and op.kind in _EXTREMES):
            return self.retry(op, pointer, lambda old: self.updated(op, old, operands))
        name = op.kind.value
        if op.kind is Kind.EXCHANGE:
            name = "xchg"
        elif type.is_float:
            name = f"f{name}"
        elif op.kind in (Kind.MIN, Kind.MAX) and not type.is_signed:
            name = f"u{name}"
        return code.make(element, f"atomicrmw {name} {pointer}, {operands[0]} {order}, {aligned}")

    def as_bits(self, op: ir.Atomic, x: Operand) -> Operand:
        return self.code.convert("bitcast", x, f"i{op.buffer.type.bits}")

    def swap(
        self, op: ir.Atomic, pointer: Operand, expected: Operand, desired: Operand
    ) -> tuple[Operand, Operand]:
        """Compares and exchanges. Returns the old value, and whether it was replaced."""
        code, bits = self.code, [self.as_bits(op, x) for x in (expected, desired)]
        orders = f"{ordering(op.order)} {ordering(_ON_FAILURE.get(op.order, op.order))}"
        word = bits[0].type
        pair = code.make(f"{{ {word}, i1 }}", f"cmpxchg {pointer}, {bits[0]}, {bits[1]} {orders}")
        old = code.convert("bitcast", code.make(word, f"extractvalue {pair}, 0"), expected.type)
        return old, code.make("i1", f"extractvalue {pair}, 1")

    def retry(
        self, op: ir.Atomic, pointer: Operand, change: Callable[[Operand], Operand]
    ) -> Operand:
        code, type = self.code, op.buffer.type
        load = f"load atomic {stored(type)}, {pointer} monotonic, align {type.size}"
        seen = code.variable(code.make(stored(type), load))
        with code.loop() as done:
            old = code.get(seen)
            old, replaced = self.swap(op, pointer, old, change(old))
            code.set(seen, old)
            code.jump_if(replaced, done, likely=True)
        return code.get(seen)
