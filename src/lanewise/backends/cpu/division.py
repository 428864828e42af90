"""Integer division, which vector units lack. It never traps: a divisor of zero gives zero."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from lanewise.backends.cpu.code import NO, Operand, element_of, i64, literal, zero
from lanewise.ir.prims import Prim
from lanewise.ir.types import F64, Type

if TYPE_CHECKING:
    from lanewise.backends.cpu.arithmetic import Arithmetic


class Division:
    def __init__(self, arithmetic: Arithmetic, type: Type) -> None:
        self.arithmetic, self.type = arithmetic, type
        self.code, self.width = arithmetic.code, arithmetic.width

    def apply(self, prim: Prim, a: Operand, b: Operand) -> Operand:
        code, is_signed = self.code, self.type.is_signed and prim in (Prim.FLOOR_DIV, Prim.MOD)
        if self.width == 1 and code.is_fixed(b) and not code.is_fixed(a) and self.type.size == 8:
            return self._by_fixed(prim, a, b)
        if self.width == 1 and is_signed and not literal(b):
            return self._scalar_floor(prim, a, b)
        key = "quotient", is_signed, a, b  # `a % b` and `a // b` often come together
        if key not in code.available:
            code.available[key] = self._quotient(a, b, is_signed)
        result = code.available[key]
        if prim in (Prim.REM, Prim.MOD):
            result = code.binary("sub", a, code.binary("mul", result, b))
        if literal(b) or prim in (Prim.QUOT, Prim.REM):
            return result
        return code.select(code.compare("eq", b, 0), zero(a.type), result)

    def _quotient(self, a: Operand, b: Operand, is_signed: bool) -> Operand:
        """It is rounded down, and means nothing where `b` is zero."""
        code, positive, is_uniform = self.code, bool(literal(b)), b in self.arithmetic.splats
        if not is_signed:
            return self._unsigned(a, b, positive, is_uniform)
        if positive:  # a // b is ~(~a // b) for a negative `a`
            flip = code.binary("ashr", a, self.type.bits - 1)
            flipped = self._unsigned(code.binary("xor", a, flip), b, True, True)
            return code.binary("xor", flipped, flip)
        # Divide the magnitudes, and correct the sign.
        top, bottom = (code.intrinsic("abs", x, NO) for x in (a, b))
        whole = self._unsigned(top, bottom, False, is_uniform)
        exact = code.compare("eq", code.binary("mul", whole, bottom), top)
        negated = code.binary("sub", zero(a.type), whole)
        below = code.select(exact, negated, code.binary("xor", whole, -1))
        return code.select(code.compare("slt", code.binary("xor", a, b), 0), below, whole)

    def _by_fixed(self, prim: Prim, a: Operand, b: Operand) -> Operand:
        """Barrett's method, for 64-bit scalars and a divisor that is fixed for the launch.

        The high half of `a * ((2**64 - 1) // b)` is the quotient, or one less.
        """
        code, binary = self.code, self.code.binary
        is_signed = self.type.is_signed and prim in (Prim.FLOOR_DIV, Prim.MOD)

        def by_product() -> Operand:
            factor = code.once("i64", f"udiv i64 -1, {code.intrinsic('umax', b, i64(1)).text}")
            flip = binary("ashr", a, 63) if is_signed else i64(0)
            top = binary("xor", a, flip)
            # LLVM finds the one instruction for this only if both are widened beside it.
            wide = (code.make("i128", f"zext {x} to i128") for x in (top, factor))
            guess = code.convert("trunc", binary("lshr", binary("mul", *wide), 64), "i64")
            rest = binary("sub", top, binary("mul", guess, b))
            if prim in (Prim.QUOT, Prim.FLOOR_DIV):
                step = code.convert("zext", code.compare("uge", rest, b), "i64")
                return binary("xor", binary("add", guess, step), flip)
            rest = code.intrinsic("umin", rest, binary("sub", rest, b))
            return binary("add", binary("xor", rest, flip), binary("and", b, flip))

        if prim in (Prim.QUOT, Prim.REM):
            return by_product()
        if not is_signed:
            return code.select(code.compare("eq", b, 0), i64(0), by_product())
        is_positive = code.compare("sgt", b, 0)
        return code.choose(is_positive, "i64", by_product, lambda: self._scalar_floor(prim, a, b))

    def _scalar_floor(self, prim: Prim, a: Operand, b: Operand) -> Operand:
        """The instruction rounds towards zero. It traps on 0, and on -1 with the least `a`."""
        code = self.code
        may_trap = code.compare("ult", code.binary("add", b, 1), 2)
        divisor = code.select(may_trap, self.arithmetic.constant(self.type, 1), b)
        rest = code.binary("srem", a, divisor)
        signs_differ = code.compare("slt", code.binary("xor", rest, b), 0)
        is_above = code.both(code.compare("ne", rest, 0), signs_differ)
        if prim is Prim.MOD:
            return code.select(is_above, code.binary("add", rest, b), rest)
        step = code.convert("zext", is_above, a.type)
        quotient = code.binary("sub", code.binary("sdiv", a, divisor), step)
        return code.select(may_trap, code.binary("mul", a, b), quotient)

    def _unsigned(self, a: Operand, b: Operand, is_constant: bool, is_uniform: bool) -> Operand:
        code, type = self.code, self.type
        if is_constant and (type.bits <= 32 or (literal(b) or 0).bit_count() == 1):
            return code.binary("udiv", a, b)
        if not is_constant:  # a lane that is off may hold zero
            b = code.intrinsic("umax", b, self.arithmetic.constant(type, 1))
        if self.width == 1:
            return code.binary("udiv", a, b)
        if type.bits <= 32:
            if is_uniform and code.is_fixed(b):
                return self._by_product(a, b, type.bits)
            return self._in_floats(a, b, is_uniform)
        high_bits = code.binary("lshr", code.binary("or", a, b), 50)
        are_short = code.compare("eq", self.arithmetic.bits(code.compare("ne", high_bits, 0)), 0)
        in_floats = partial(self._in_floats, a, b, is_uniform or is_constant)
        return code.choose(are_short, a.type, in_floats, lambda: self._lane_by_lane(a, b))

    def _lane_by_lane(self, a: Operand, b: Operand) -> Operand:
        """A loop of 64-bit divisions. LLVM would spell them all out, which is slow to compile."""
        code, tops, bottoms = self.code, self.code.variable(a), self.code.variable(b)
        with code.count(i64(0), i64(self.width)) as lane:
            top, bottom = (code.offset(x.pointer, "i64", lane) for x in (tops, bottoms))
            divisor = i64(number) if (number := literal(b)) else code.load("i64", bottom)
            code.store(code.binary("udiv", code.load("i64", top), divisor), top)
        return code.get(tops)

    def _by_product(self, a: Operand, b: Operand, bits: int) -> Operand:
        """Granlund and Montgomery's method. Its factor and shifts are found once for a launch."""
        code, single, double = self.code, f"i{bits}", self.arithmetic.shaped(f"i{2 * bits}")
        binary, divisor = code.binary, code.convert("zext", code.extract(b, i64(0)), "i64")
        log = binary("sub", i64(64), code.intrinsic("ctlz", binary("sub", divisor, 1), NO))
        excess = binary("shl", binary("sub", binary("shl", i64(1), log), divisor), bits)
        ratio = code.once("i64", f"udiv {excess}, {divisor.text}")
        step = code.intrinsic("umin", log, i64(1))
        factor, first_shift, last_shift = (
            code.splat(code.convert("trunc", x, single), self.width)
            for x in (binary("add", ratio, 1), step, binary("sub", log, step))
        )
        # LLVM finds the instruction for a product's high half only if both are widened beside it.
        product = binary("mul", *(code.make(double, f"zext {x} to {double}") for x in (a, factor)))
        high = code.convert("trunc", binary("lshr", product, bits), single)
        rest = binary("lshr", binary("sub", a, high), first_shift)
        return binary("lshr", binary("add", high, rest), last_shift)

    def _in_floats(self, a: Operand, b: Operand, is_uniform: bool) -> Operand:
        """CPUs have no vector integer division, but float64 is exact enough for 50 bits.

        So is `(a + 0.5) * (1 / b)`, whose division leaves the loop if `b` is uniform.
        """
        code, constant = self.code, self.arithmetic.constant
        shift = constant(F64, 2.0**52)  # adding it leaves a whole number
        converts = not self.arithmetic.lacks_long_casts

        def real(x: Operand) -> Operand:
            if converts:
                return code.convert("uitofp", x, "double")
            bits = code.binary("or", code.convert("zext", x, "i64"), 0x433 << 52)
            return code.binary("fsub", code.convert("bitcast", bits, "double"), shift)

        if is_uniform:
            divisor = code.convert("uitofp", code.shuffle(b, [0]), "double")
            inverse = code.binary("fdiv", Operand(divisor.type, "splat (double 1.0)"), divisor)
            middle = code.binary("fadd", real(a), constant(F64, 0.5))
            ratio = code.binary("fmul", middle, code.shuffle(inverse, [0] * self.width))
        else:
            ratio = code.binary("fdiv", real(a), real(b))
        if converts:
            return code.convert("fptoui", ratio, element_of(a.type))
        whole = code.binary("fadd", code.intrinsic("floor", ratio), shift)
        bits = code.binary("and", code.convert("bitcast", whole, "i64"), 2**52 - 1)
        return code.convert("trunc", bits, element_of(a.type))
