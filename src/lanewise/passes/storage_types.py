"""Replaces 16-bit floats, and the bools that atomics work on, by their bits.

A 16-bit float becomes a uint16, in buffers, parameters and values. Each cast becomes integer
arithmetic that rounds as `Prim.CAST` says, and each atomic that computes becomes a retry loop.
A buffer of bools with atomics becomes one of bytes, in which anything but zero is true.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from lanewise.analysis.queries import operands
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import AtomicKind, Block, Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import BF16, BOOL, F16, F32, F64, U8, U16, U32, Type
from lanewise.passes.atomics import retry_loop, updated
from lanewise.passes.rewrite import Rewriter

#: The atomics that only move bits.
_MOVES = (AtomicKind.LOAD, AtomicKind.STORE, AtomicKind.EXCHANGE, AtomicKind.COMPARE_EXCHANGE)


def lower_storage_types(kernel: ir.Kernel, converts_float16: bool = False) -> ir.Kernel:
    """With `converts_float16`, casts between float16 and float32 are left to the hardware."""
    types = {value.type for op in kernel.body.walk() for value in op.args + op.results}
    types.update(buffer.type for buffer in kernel.buffers())
    flags = {op.buffer for op in kernel.body.find(ir.Atomic) if op.buffer.type is BOOL}
    if not (flags or types & {F16, BF16}):
        return kernel
    return (_HardwareLowering if converts_float16 else _Lowering)(kernel, flags).run()


def _lowered(type: Type) -> Type:
    return U16 if type.is_half else type


def _lowered_values(values: Sequence[Value]) -> list[Value]:
    return [Value(_lowered(value.type), value.name) for value in values]


def _lowered_site(site: ir.Site) -> ir.Site:
    def render(*values: Any) -> Any:
        return site.render(*(x.view(t.dtype) for x, t in zip(values, site.types, strict=True)))

    return ir.Site(site.span, tuple(map(_lowered, site.types)), render)


class _Lowering(Rewriter):
    def __init__(self, kernel: ir.Kernel, flags: set[ir.Buffer]) -> None:
        super().__init__(kernel._replace(sites=tuple(map(_lowered_site, kernel.sites))))
        self.buffers = {old: old.copy(U16) for old in kernel.buffers() if old.type.is_half}
        self.buffers |= {old: old.copy(U8) for old in flags}

    def value(self, old: Value) -> Value:
        if isinstance(old, Const) and old.type.is_half:
            return Const(U16, old.value.view(U16.dtype))
        if isinstance(old, ir.Param) and old.type.is_half:
            return ir.Param(U16, old.word, old.name)
        return super().value(old)

    def copy_block(self, block: Block) -> Block:
        return self.block(lambda *params: self.inline(block, params), _lowered_values(block.params))

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if isinstance(op, ir.Apply) and (op.args[0].type.is_half or op.result.type.is_half):
            source, target = op.args[0].type, op.result.type
            if op.prim is Prim.CAST:
                return [self.convert(args[0], source, target)]
            if op.prim is Prim.BITCAST:
                return [self.bitcast(args[0], _lowered(target))]
        if isinstance(op, ir.Access) and op.buffer.type is BOOL and op.buffer in self.buffers:
            return [self.apply(Prim.NE, byte, 0) for byte in self.access_byte(op, *args)]
        if isinstance(op, ir.Atomic) and op.buffer.type.is_half and op.kind not in _MOVES:
            return [self.update_half(op, *args)]
        blocks = [self.copy_block(block) for block in op.blocks]
        return self.add(op.rebuilt(args, blocks, _lowered_values(op.results), self.buffers))

    def access_byte(self, op: ir.Access, offset: Value, *flags: Value) -> Sequence[Value]:
        apply, values = self.apply, [self.cast(flag, U8) for flag in flags]
        if isinstance(op, ir.Atomic) and op.kind in (AtomicKind.XOR, AtomicKind.COMPARE_EXCHANGE):

            def change(old: Value) -> Value:
                differs = apply(Prim.XOR, apply(Prim.NE, old, 0), flags[0])
                if op.kind is AtomicKind.XOR:
                    return self.cast(differs, U8)
                return apply(Prim.SELECT, differs, old, values[1])

            return [retry_loop(self, self.buffers[op.buffer], offset, change, op.order, op.scope)]
        if isinstance(op, ir.Atomic) and op.kind is AtomicKind.AND:
            values = [apply(Prim.NEG, values[0])]  # true keeps all the bits
        results = [Value(U8) for _ in op.results]
        return self.add(op.rebuilt([offset, *values], (), results, self.buffers))

    def update_half(self, op: ir.Atomic, offset: Value, operand: Value) -> Value:
        half = op.buffer.type
        wide_operand = self.convert(operand, half, F32)

        def change(old: Value) -> Value:
            wide = self.convert(old, half, F32)
            new = updated(self, op.kind, wide, wide_operand)
            if chosen := operands(new, Prim.SELECT):  # one of the two stays as it is, NaNs too
                narrow = {wide: old, wide_operand: operand}
                return self.apply(Prim.SELECT, chosen[0], narrow[chosen[1]], narrow[chosen[2]])
            return self.convert(new, F32, half)

        return retry_loop(self, self.buffers[op.buffer], offset, change, op.order, op.scope)

    def convert(self, x: Value, source: Type, target: Type) -> Value:
        """Casts `x`, which is the lowered form of a value of type `source`."""
        if source is target:
            return x
        if source.is_half:
            x = self.from_float16(x) if source is F16 else self.from_bfloat16(x)
        if not target.is_half:
            return self.cast(x, target)
        # An integer that float32 cannot hold is infinite as a float16, however it is rounded.
        if x.type is F64 or (target is BF16 and x.type.is_int and x.type.size >= 4):
            x = self.round_to_odd(x)
        return (self.to_float16 if target is F16 else self.to_bfloat16)(self.cast(x, F32))

    def from_float16(self, half: Value) -> Value:
        apply, bits = self.apply, self.cast(half, U32)
        magnitude = apply(Prim.AND, bits, 0x7FFF)
        normal = apply(Prim.ADD, apply(Prim.SHL, magnitude, 13), 0x38000000)
        subnormal = self.bitcast(apply(Prim.MUL, self.cast(magnitude, F32), 2.0**-24), U32)
        special = apply(Prim.OR, normal, 0x7F800000)
        is_special = apply(Prim.LE, 0x7C00, magnitude)
        finite = apply(Prim.SELECT, apply(Prim.LT, magnitude, 0x400), subnormal, normal)
        magnitude = apply(Prim.SELECT, is_special, special, finite)
        sign = apply(Prim.SHL, apply(Prim.AND, bits, 0x8000), 16)
        return self.bitcast(apply(Prim.OR, sign, magnitude), F32)

    def to_float16(self, x: Value) -> Value:
        apply, bits = self.apply, self.bitcast(x, U32)
        magnitude = apply(Prim.AND, bits, 0x7FFFFFFF)
        normal = self.break_tie(apply(Prim.ADD, magnitude, 0xFFF - 0x38000000), magnitude, 13)
        normal = apply(Prim.SHR, normal, 13)
        # Adding 0.5 leaves as many fraction bits as a subnormal has, and so does the rounding.
        subnormal = self.bitcast(apply(Prim.ADD, apply(Prim.ABS, x), 0.5), U32)
        subnormal = apply(Prim.SUB, subnormal, 0x3F000000)
        overflows = apply(Prim.LE, 0x47800000, magnitude)
        finite = apply(Prim.SELECT, apply(Prim.LT, magnitude, 0x38800000), subnormal, normal)
        magnitude = apply(Prim.SELECT, overflows, 0x7C00, finite)
        sign = apply(Prim.AND, apply(Prim.SHR, bits, 16), 0x8000)
        magnitude = apply(Prim.SELECT, apply(Prim.NE, x, x), 0x7E00, magnitude)
        return self.cast(apply(Prim.OR, sign, magnitude), U16)

    def from_bfloat16(self, half: Value) -> Value:
        return self.bitcast(self.apply(Prim.SHL, self.cast(half, U32), 16), F32)

    def to_bfloat16(self, x: Value) -> Value:
        apply, bits = self.apply, self.bitcast(x, U32)
        rounded = self.break_tie(apply(Prim.ADD, bits, 0x7FFF), bits, 16)
        quiet_nan = apply(Prim.OR, bits, 0x400000)
        chosen = apply(Prim.SELECT, apply(Prim.NE, x, x), quiet_nan, rounded)
        return self.cast(apply(Prim.SHR, chosen, 16), U16)

    def break_tie(self, biased: Value, bits: Value, last_kept: int) -> Value:
        """Adds the last bit that is kept, so that a tie rounds to the even side."""
        odd = self.apply(Prim.AND, self.apply(Prim.SHR, bits, last_kept), 1)
        return self.apply(Prim.ADD, biased, odd)

    def round_to_odd(self, x: Value) -> Value:
        """A float32 that rounds to the same 16-bit float as `x` does."""
        apply, near = self.apply, self.cast(x, F32)
        back = self.cast(near, x.type)
        grew = self.cast(apply(Prim.LT, apply(Prim.ABS, x), apply(Prim.ABS, back)), U32)
        towards_zero = apply(Prim.SUB, self.bitcast(near, U32), grew)
        inexact = self.cast(apply(Prim.NE, back, x), U32)
        return self.bitcast(apply(Prim.OR, towards_zero, inexact), F32)


class _HardwareLowering(_Lowering):
    def from_float16(self, half: Value) -> Value:
        return self.cast(self.bitcast(half, F16), F32)

    def to_float16(self, x: Value) -> Value:
        return self.bitcast(self.cast(x, F16), U16)
