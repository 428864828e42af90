"""Spells each primitive in LLVM, on scalars or on vectors. No result is ever poison."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from lanewise.backends.cpu.code import (
    NO,
    LlvmFunction,
    Operand,
    element_of,
    i64,
    like,
    literal,
    suffix,
    zero,
)
from lanewise.backends.cpu.division import Division
from lanewise.backends.native.loader import LIBM
from lanewise.backends.native.machine import Processor
from lanewise.ir.prims import COMPARISONS, Prim
from lanewise.ir.types import BOOL, F32, F64, I32, I64, U32, Type

_INSTRUCTIONS = {Prim.ADD, Prim.SUB, Prim.MUL, Prim.DIV, Prim.AND, Prim.OR, Prim.XOR}
_INTRINSICS = {
    Prim.FMA: "fma",
    Prim.SQRT: "sqrt",
    Prim.FLOOR: "floor",
    Prim.CEIL: "ceil",
    Prim.TRUNC: "trunc",
    Prim.RINT: "rint",
    Prim.COPYSIGN: "copysign",
    Prim.POPCOUNT: "ctpop",
}
_FAST = "arcp afn "  # nnan and ninf would make poison, and reassoc would break the math library


def needs_libm(prim: Prim) -> bool:
    return prim.approximate or prim in (Prim.FMOD, Prim.NEXTAFTER)


def libm_name(prim: Prim, type: Type) -> str:
    return f"{LIBM}{prim.label}{'f' * (type is F32)}"


def stored(type: Type) -> str:
    """The LLVM type of an element in memory."""
    return {F32: "float", F64: "double"}.get(type) or f"i{type.bits}"


class Arithmetic:
    """Works on `width` lanes; with one, on scalars.

    A vector of bools has elements of type `truth`. Without mask registers that is a full-width
    integer, all ones or zero, as the hardware has it: LLVM would repack `i1` lanes at each branch.
    """

    def __init__(
        self, code: LlvmFunction, processor: Processor, width: int, truth: str, fastmath: bool
    ) -> None:
        self.code, self.processor, self.width, self.truth = code, processor, width, truth
        self.flags = _FAST * fastmath
        self.lacks_long_casts = processor.is_x86 and not processor.has("avx512dq")
        self.extended: dict[Operand, Operand] = {}  # int64s, with the int32s that they came from
        self.as_floats: dict[Operand, Operand] = {}  # int64s, with the float64s that equal them
        self.splats: set[Operand] = set()  # vectors whose lanes are known to be equal

    def shaped(self, element: str) -> str:
        return element if self.width == 1 else f"<{self.width} x {element}>"

    def type(self, type: Type) -> str:
        return self.shaped(self.truth if type is BOOL else stored(type))

    def constant(self, type: Type, number: float) -> Operand:
        if type.is_float:
            text = "0x" + struct.pack(">d", number).hex()
        else:
            text = str(-int(number) if type is BOOL else int(number))
        name = self.type(type)
        return Operand(name, text if self.width == 1 else f"splat ({element_of(name)} {text})")

    def test(self, x: Operand) -> Operand:
        """A bool as `i1`."""
        return x if self.truth == "i1" else self.code.compare("slt", x, 0)

    def from_test(self, test: Operand) -> Operand:
        return self.code.convert("sext", test, self.truth)

    def to_memory(self, x: Operand, type: Type) -> Operand:
        return self.code.convert("zext", self.test(x), "i8") if type is BOOL else x

    def from_memory(self, x: Operand, type: Type) -> Operand:
        return self.from_test(self.code.compare("ne", x, 0)) if type is BOOL else x

    def bits(self, test: Operand) -> Operand:
        """One bit for each lane of an `i1` vector."""
        return self.code.pure(f"i{self.width}", f"bitcast {test} to i{self.width}")

    def apply(self, prim: Prim, type: Type, result: Type, args: Sequence[Operand]) -> Operand:
        """`type` is that of the last operand."""
        code, x = self.code, args[0]
        sign = "s" if type.is_signed else "u"
        if prim in _INSTRUCTIONS:
            name = f"f{prim.label} {self.flags}" if type.is_float else prim.label
            return code.binary(name, *args)
        if prim in _INTRINSICS:
            return code.intrinsic(_INTRINSICS[prim], *args, flags=self.flags * type.is_float)
        if prim in COMPARISONS:
            if type.is_float:
                order = "u" if prim is Prim.NE else "o"
            else:
                order = sign if prim in (Prim.LT, Prim.LE) else ""
            return self.from_test(code.compare(order + prim.label, *args))
        match prim:
            case Prim.NEG if type.is_float:
                return code.pure(x.type, f"fneg {x}")
            case Prim.NEG:
                return code.binary("sub", zero(x.type), x)
            case Prim.ABS if type.is_float:
                return code.intrinsic("fabs", x)
            case Prim.ABS:
                return code.intrinsic("abs", x, NO) if type.is_signed else x
            case Prim.MIN | Prim.MAX:
                return code.intrinsic(sign + prim.label, *args)
            case Prim.NOT:
                return code.binary("xor", x, -1)
            case Prim.CLZ | Prim.CTZ:
                return code.intrinsic("ctlz" if prim is Prim.CLZ else "cttz", x, NO)
            case Prim.SELECT:
                return code.select(x if x.type == "i1" else self.test(x), *args[1:])
            case Prim.SHL | Prim.SHR:
                return self.shift(prim, type, *args)
            case Prim.QUOT | Prim.REM | Prim.FLOOR_DIV | Prim.MOD:
                return Division(self, type).apply(prim, *args)
            case Prim.CAST:
                return self.cast(x, type, result)
            case Prim.BITCAST:
                return code.convert("bitcast", x, stored(result))
        return code.call(x.type, libm_name(prim, type), *args)

    def shift(self, prim: Prim, type: Type, x: Operand, count: Operand) -> Operand:
        code, op = self.code, "shl" if prim is Prim.SHL else "ashr" if type.is_signed else "lshr"
        if literal(count) in range(type.bits):
            return code.binary(op, x, count)
        if op == "ashr":
            clamped = code.intrinsic("umin", count, self.constant(type, type.bits - 1))
            return code.binary(op, x, clamped)
        if self.processor.has("avx2") and type.size >= 4 and self.width * type.size >= 16:
            return self._shift_on_x86("psllv" if op == "shl" else "psrlv", type, x, count)
        in_range = code.compare("ult", count, type.bits)
        return code.select(in_range, code.binary(op, x, count), zero(x.type))

    def _shift_on_x86(self, name: str, type: Type, x: Operand, count: Operand) -> Operand:
        """These instructions give zero for a count that is too large, so they need no select."""
        lanes = min(self.width, 4 * self.processor.lanes // type.size)
        pattern = {16: "avx2.{}", 32: "avx2.{}.256", 64: "avx512.{}.512"}[lanes * type.size]
        function = "llvm.x86." + pattern.format(name + (".d" if type.size == 4 else ".q"))
        return self._by_register(function, lanes, [x, count])

    def has_ternary_logic(self, type: Type) -> bool:
        return self.processor.has("avx512f") and type.size >= 4 and self.width * type.size >= 64

    def or_and(self, type: Type, a: Operand, b: Operand, c: Operand) -> Operand:
        """`a | (b & c)` as one instruction. In a chain of these, LLVM would factor out `b`."""
        function = f"llvm.x86.avx512.pternlog.{'d' if type.size == 4 else 'q'}.512"
        # The formula, applied to the truth tables of `a`, `b` and `c` alone.
        truth_table = Operand("i32", str(0b11110000 | (0b11001100 & 0b10101010)))
        return self._by_register(function, 64 // type.size, [a, b, c], truth_table)

    def _by_register(
        self, function: str, lanes: int, vectors: Sequence[Operand], *constants: Operand
    ) -> Operand:
        """Calls an intrinsic that takes so many lanes on each part of the vectors."""
        code = self.code
        picks = (range(first, first + lanes) for first in range(0, self.width, lanes))
        parts = [[code.shuffle(x, pick) for x in vectors] for pick in picks]
        return code.concatenate([code.call(x[0].type, function, *x, *constants) for x in parts])

    def cast(self, x: Operand, source: Type, result: Type) -> Operand:
        code, element = self.code, stored(result)
        if source is result:
            return x
        if result is BOOL:
            return self.from_test(code.compare("une" if source.is_float else "ne", x, zero(x.type)))
        if source is BOOL:
            return code.select(self.test(x), self.constant(result, 1), self.constant(result, 0))
        if source.is_float and result.is_float:
            return code.convert("fpext" if result is F64 else "fptrunc", x, element)
        if source.is_float:
            return self.truncate(x, source, result)
        if x in self.as_floats and source is I64 and result.is_float:
            return self.cast(self.as_floats[x], F64, result)
        if x in self.extended and (source is I64 if result.is_float else result.size <= 4):
            return self.cast(self.extended[x], I32, result)
        if result is F64 and source is I64 and self.width > 1 and self.lacks_long_casts:
            return self._to_double(x)
        if result.is_float:
            return code.convert("sitofp" if source.is_signed else "uitofp", x, element)
        extend = "sext" if source.is_signed else "zext"
        return code.convert("trunc" if result.size < source.size else extend, x, element)

    def _to_double(self, x: Operand) -> Operand:
        """Makes a float of each half of an int64 by giving it an exponent. The sum rounds once."""
        code = self.code
        low = code.binary("or", code.binary("and", x, 2**32 - 1), 0x433 << 52)
        high = code.binary("xor", code.binary("lshr", x, 32), 0x453 << 52 | 1 << 31)
        low, high = (code.convert("bitcast", half, "double") for half in (low, high))
        excess = self.constant(F64, 2.0**84 + 2.0**63 + 2.0**52)
        return code.binary("fadd", code.binary("fsub", high, excess), low)

    def _to_long(self, x: Operand) -> Operand:
        """Without the instruction, adds a number that leaves the integer in the sum's low bits."""
        code = self.code
        if not self.lacks_long_casts:
            return code.convert("fptosi", x, "i64")
        rounder = self.constant(F64, 1.5 * 2**52)
        total = code.binary("fadd", code.intrinsic("trunc", x), rounder)
        whole = code.binary("sub", *(code.convert("bitcast", y, "i64") for y in (total, rounder)))
        self.as_floats[whole] = code.binary("fsub", total, rounder)
        return whole

    def truncate(self, x: Operand, source: Type, result: Type) -> Operand:
        code, type = self.code, self.type(result)

        def saturated(x: Operand) -> Operand:
            to = like(x.type, stored(result))
            sign = "s" if result.is_signed else "u"
            return code.call(to, f"llvm.fpto{sign}i.sat.{suffix(to)}.{suffix(x.type)}", x)

        def lane_by_lane() -> Operand:
            numbers, results = code.variable(x), code.slot(type)
            with code.count(i64(0), i64(self.width)) as lane:
                one = code.load(stored(source), code.offset(numbers.pointer, stored(source), lane))
                code.store(saturated(one), code.offset(results.pointer, stored(result), lane))
            return code.get(results)

        if self.width == 1 or not self.processor.is_x86:
            return saturated(x)
        # x86 saturates one lane at a time, but converts whole vectors of numbers that are not huge.
        is_long = result.max > I32.max and (source is F64 or result is U32)
        limit = 2**31 if not is_long else 2**51 if self.lacks_long_casts else 2**63
        low, high = max(result.min, -limit) - 1, min(result.max + 1, limit)
        inside = code.binary(
            "and",
            code.compare("ogt", x, self.constant(source, float(source.dtype.type(low)))),
            code.compare("olt", x, self.constant(source, high)),
        )
        all_inside = code.compare("eq", self.bits(inside), -1)

        def quickly() -> Operand:
            if is_long:
                return self.cast(self._to_long(self.cast(x, source, F64)), I64, result)
            x32 = code.convert("fptosi", x, "i32")
            wide = self.cast(x32, I32, result)
            if result is I64:
                self.extended[wide] = x32
            return wide

        return code.choose(code.expect(all_inside), type, quickly, lane_by_lane)
