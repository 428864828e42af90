"""Spells expressions so that NVIDIA's assembler cannot apply its faulty rules to them.

Each comment names the CUDA releases in which a fault was seen, for sm_90. Most remedies hide a
value in one of two ways. `_low_half` widens it to 64 bits and takes it back, which costs no code:
the assembler merges nothing across that. `_inline_ptx` hides one instruction from the C compiler.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.backends.gpu.scalars import C_TYPES, Scalars, bare
from lanewise.ir.nodes import Const
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL, F32, F64, I64, U32, Type

# 13.0 drops the sign from `max(max(-a, b), c)`, and takes the least int32's magnitude as positive.
_KEPT_APART = (Prim.NEG, Prim.ABS, Prim.MIN, Prim.MAX)
# 13.0 lets the negation of an 8 or 16-bit integer overflow into the rest of its register. The
# compiler makes negations of all these, as when it turns `a + b == 0` into `a == -b`.
_MAY_NEGATE = (Prim.ADD, Prim.SUB, Prim.MUL, Prim.FLOOR_DIV)
_REGISTERS = {U32: "r", I64: "l", F32: "f", F64: "d"}


class PtxScalars(Scalars):
    def apply(self, prim: Prim, operands: Sequence[str], type: Type, result: Type) -> str:
        if type.is_int and self._is_negation(prim, operands, type):
            prim, operands = Prim.NEG, operands[1:] if prim is Prim.SUB else operands[:1]
        if type is I64 and prim in (Prim.NEG, Prim.ABS):
            return self._negated(prim, *operands)
        if type is F32 and prim in (Prim.ABS, Prim.COPYSIGN):
            return self._with_sign(*operands)
        if prim in (Prim.LT, Prim.LE, Prim.SELECT):
            # 13.0 to 13.5 compile `a < 0 ? a : 0` to a minimum, which differs for -0.0.
            operands = self._with_literals_hidden(operands, type)
        text = super().apply(prim, operands, type, result)
        is_risky = prim in _KEPT_APART or (prim in _MAY_NEGATE and type.bits < 32)
        if is_risky and type.is_int and type.bits <= 32:
            return f"({C_TYPES[type]}){self._low_half(f'(u32){text}')}"
        return text

    def cast(self, operand: str, source: Type, target: Type) -> str:
        if source is BOOL and target in (F32, F64):  # 13.0 to 13.5 lose the sign of `-float(False)`
            one, zero = (self.hidden(self.literal(Const(target, x)), target) for x in (1, 0))
            return f"({operand} ? {one} : {zero})"
        if source.is_int and target.is_int and source.bits > target.bits:
            # The compiler would compute the operand in the narrower type, or choose in the wider.
            operand = self._low_half(operand if source.bits == 64 else f"(u32){operand}")
        return super().cast(operand, source, target)

    def compare_chosen(self, prim: Prim, operands: Sequence[str], type: Type) -> str:
        """13.0 merges `max(min(x, n), 0) == n` into one instruction, whose test is wrong."""
        if not (type.is_int and prim in (Prim.EQ, Prim.NE)):
            return super().compare_chosen(prim, operands, type)
        low = self._low_half("(u32)(a ^ b)")
        body = f"return {low} == 0{' && (u64)(a ^ b) >> 32 == 0' * (type.bits == 64)};"
        params = [f"{C_TYPES[type]} {name}" for name in "ab"]
        function = self.helper(f"same_{C_TYPES[type]}", "bool", params, body)
        return f"({'!' * (prim is Prim.NE)}{function}({', '.join(map(bare, operands))}))"

    def in_exit_test(self, operand: str, type: Type) -> str:
        """In 13.0, a loop that ends at `first + k + 1 < first` makes only one trip."""
        word = I64 if type.bits == 64 else U32
        move = self._inline_ptx(f"hidden_{C_TYPES[word]}", word, f"mov.b{word.bits} %0, %0")
        return f"({C_TYPES[type]}){move}({bare(operand)})"

    def hidden(self, constant: str, type: Type) -> str:
        """The assembler still knows it, so this costs no code."""
        move = self._inline_ptx(f"hidden_{C_TYPES[type]}", type, f"mov.f{type.bits} %0, %0")
        return f"{move}({bare(constant)})"

    def _inline_ptx(self, name: str, type: Type, instruction: str) -> str:
        """Defines a function that applies one instruction to its argument, and returns its name."""
        statement = f'asm("{instruction};" : "+{_REGISTERS[type]}"(a));'
        return self.helper(name, C_TYPES[type], [f"{C_TYPES[type]} a"], statement, "return a;")

    def _low_half(self, operand: str) -> str:
        assert self.dialect.low_half
        return self.dialect.low_half.format(a=bare(operand))

    def _is_negation(self, prim: Prim, operands: Sequence[str], type: Type) -> bool:
        """Whether it is `0 - a` or `a * -1`."""
        if prim is Prim.SUB:
            return operands[0] == self.literal(Const(type, 0))
        return prim is Prim.MUL and type.is_signed and operands[1] == self.literal(Const(type, -1))

    def _negated(self, prim: Prim, operand: str) -> str:
        """`-a` or `abs(a)`. For `abs.s64`, 13.0 to 13.5 get the sign wrong near -2**63."""
        name = self._inline_ptx("negated", I64, "neg.s64 %0, %0")
        template = f"{{a}} < 0 ? {name}({{a}}) : {{a}}" if prim is Prim.ABS else f"{name}({{a}})"
        return self._fill("abs", template, [operand], I64, I64)

    def _with_sign(self, operand: str, sign: str | None = None) -> str:
        """`abs` or `copysign`. For a float32, 13.0 to 13.5 take even `abs(nan)` as positive."""
        name = self._inline_ptx("without_sign", U32, "and.b32 %0, %0, 0x7fffffff")
        bits = f"{name}({self.bitcast(operand, F32, U32)})"
        if sign is not None:
            bits = f"({bits} | ({self.bitcast(sign, F32, U32)} & 0x80000000U))"
        return self.bitcast(bits, U32, F32)
