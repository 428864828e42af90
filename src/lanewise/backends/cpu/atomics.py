"""Atomic updates. The lanes of a vector take their turns in order."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence

from lanewise.backends.cpu.arithmetic import stored
from lanewise.backends.cpu.code import Operand, suffix, zero
from lanewise.backends.cpu.memory import Memory
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import AtomicKind as Kind
from lanewise.ir.nodes import Order
from lanewise.ir.prims import Prim
from lanewise.ir.types import Type
from lanewise.passes.lanes import UNIFORM


def ordering(order: Order) -> str:
    return "monotonic" if order is Order.RELAXED else order.value


class Atomics:
    def __init__(self, memory: Memory, used: Container[ir.Value]) -> None:
        self.memory, self.used = memory, used
        self.code, self.values, self.masks = memory.code, memory.values, memory.masks

    def emit(self, op: ir.Atomic) -> Operand | None:
        code, values, memory, type = self.code, self.values, self.memory, op.buffer.type
        result = type if op.results and op.result in self.used else None
        # One thread runs a whole group, so local memory needs no lock.
        update = self.plain if op.buffer.space is ir.Space.LOCAL else self.locked
        if memory.width == 1:
            offset, *operands = map(values.scalar, op.args)
            return update(op, memory.element(op.buffer, offset), operands)
        if memory.lanes[op.args[0]] == UNIFORM and op.kind not in (
            Kind.LOAD,
            Kind.STORE,
            Kind.COMPARE_EXCHANGE,
        ):
            pointer = memory.element(op.buffer, values.scalar(op.args[0]))
            if op.kind in (Kind.ADD, Kind.SUB) and type.is_int and not result:
                x = values.vector(op.args[1])
                x = code.select(self.masks.test(), x, zero(x.type))
                return update(
                    op,
                    pointer,
                    [code.call(stored(type), f"llvm.vector.reduce.add.{suffix(x.type)}", x)],
                )
            if op.buffer.space is ir.Space.GLOBAL:
                return self.combined(op, pointer, result)
        return self.masks.each_lane(
            op.args,
            result,
            lambda _, at, *operands: update(op, memory.element(op.buffer, at), operands),
        )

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
        elif op.kind in (Kind.MIN, Kind.MAX):
            replaces = one.apply(Prim.LT, type, type, [x, old] if op.kind is Kind.MIN else [old, x])
        else:
            return one.apply(Prim[op.kind.name], type, type, [old, x])
        return self.code.select(replaces, x, old)

    def plain(self, op: ir.Atomic, pointer: Operand, operands: Sequence[Operand]) -> Operand:
        old = self.code.load(stored(op.buffer.type), pointer)
        if operands:
            self.code.store(self.updated(op, old, operands), pointer)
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
        if type.is_float and op.kind in (Kind.MIN, Kind.MAX):
            return self.retry(op, pointer, lambda old: self.updated(op, old, operands))
        name = "xchg" if op.kind is Kind.EXCHANGE else "f" * type.is_float + op.kind.value
        name = "u" * (op.kind in (Kind.MIN, Kind.MAX) and not type.is_signed) + name
        return code.make(element, f"atomicrmw {name} {pointer}, {operands[0]} {order}, {aligned}")

    def as_bits(self, op: ir.Atomic, x: Operand) -> Operand:
        return self.code.convert("bitcast", x, f"i{op.buffer.type.bits}")

    def swap(
        self, op: ir.Atomic, pointer: Operand, expected: Operand, desired: Operand
    ) -> tuple[Operand, Operand]:
        """Compares and exchanges. Returns the old value, and whether it was replaced."""
        code, bits = self.code, [self.as_bits(op, x) for x in (expected, desired)]
        failing = {Order.RELEASE: Order.RELAXED, Order.ACQ_REL: Order.ACQUIRE}.get(
            op.order, op.order
        )
        orders = f"{ordering(op.order)} {ordering(failing)}"
        pair = code.make(
            f"{{ {bits[0].type}, i1 }}", f"cmpxchg {pointer}, {bits[0]}, {bits[1]} {orders}"
        )
        old = code.convert(
            "bitcast", code.make(bits[0].type, f"extractvalue {pair}, 0"), expected.type
        )
        return old, code.make("i1", f"extractvalue {pair}, 1")

    def retry(
        self, op: ir.Atomic, pointer: Operand, change: Callable[[Operand], Operand]
    ) -> Operand:
        code, type = self.code, op.buffer.type
        seen = code.variable(
            code.make(
                stored(type), f"load atomic {stored(type)}, {pointer} monotonic, align {type.size}"
            )
        )
        with code.loop() as done:
            old = code.get(seen)
            old, replaced = self.swap(op, pointer, old, change(old))
            code.set(seen, old)
            code.jump_if(replaced, done, likely=True)
        return code.get(seen)
