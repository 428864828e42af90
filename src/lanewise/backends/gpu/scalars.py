"""Constants, primitives and casts as C expressions that are defined for every input.

Operands are given as C text that binds at least as tightly as a cast, and each is evaluated once.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from lanewise.backends.gpu.dialects import CDialect
from lanewise.ir.nodes import Const
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL, F16, F32, F64, I8, U16, U32, U64, Type

C_TYPES = {type: f"{type.dtype.kind}{type.bits}" for type in Type if type.is_int}
C_TYPES |= {BOOL: "bool", F16: "u16", F32: "float", F64: "double"}

# {T} is the operands' type, {U} its unsigned twin, and {W} an unsigned type that is at least as
# wide as `int`: C promotes anything narrower to `int`, whose overflow is undefined.
_OPERATORS = {
    Prim.ADD: "{a} + {b}",
    Prim.SUB: "{a} - {b}",
    Prim.MUL: "{a} * {b}",
    Prim.DIV: "{a} / {b}",
    Prim.NEG: "-{a}",
    Prim.AND: "{a} & {b}",
    Prim.OR: "{a} | {b}",
    Prim.XOR: "{a} ^ {b}",
    Prim.EQ: "{a} == {b}",
    Prim.NE: "{a} != {b}",
    Prim.LT: "{a} < {b}",
    Prim.LE: "{a} <= {b}",
    Prim.SELECT: "{a} ? {b} : {c}",
}
# `|` and `&` would take a bool through an integer and back. NVIDIA's assembler (13.0 for sm_90; not
# 13.5) then holds it negated, and can lose the negation when it merges the next logical operation.
_BOOL = {Prim.NOT: "!{a}", Prim.XOR: "{a} != {b}", Prim.AND: "{a} && {b}", Prim.OR: "{a} || {b}"}
_UNSIGNED = {
    Prim.ADD: "({T})(({W}){a} + ({W}){b})",
    Prim.SUB: "({T})(({W}){a} - ({W}){b})",
    Prim.MUL: "({T})(({W}){a} * ({W}){b})",
    Prim.NEG: "({T})(0 - ({W}){a})",
    Prim.NOT: "({T})~{a}",
    Prim.ABS: "{a}",
    Prim.MIN: "{a} < {b} ? {a} : {b}",
    Prim.MAX: "{a} > {b} ? {a} : {b}",
    Prim.FLOOR_DIV: "{b} == 0 ? 0 : {a} / {b}",
    Prim.MOD: "{b} == 0 ? 0 : {a} % {b}",
    Prim.QUOT: "({T})(({U}){a} / ({U}){b})",
    Prim.REM: "({T})(({U}){a} % ({U}){b})",
    Prim.SHL: "({U}){b} < {bits} ? ({T})(({W}){a} << {b}) : 0",
    Prim.SHR: "({U}){b} < {bits} ? {a} >> {b} : 0",
}
_SIGNED = _UNSIGNED | {
    Prim.ABS: "{a} < 0 ? ({T})(0 - ({W}){a}) : {a}",
    Prim.FLOOR_DIV: "{b} == 0 ? 0 : {b} == -1 ? ({T})(0 - ({W}){a})"
    " : {a} / {b} - ({a} % {b} != 0 && ({a} ^ {b}) < 0)",
    Prim.MOD: "{b} == 0 || {b} == -1 ? 0"
    " : {a} % {b} + ({a} % {b} != 0 && ({a} ^ {b}) < 0 ? {b} : 0)",
    Prim.SHR: "{a} >> (({U}){b} < {bits} ? {b} : {bits} - 1)",
}


def stored(type: Type) -> Type:
    """The type that holds `type` in memory."""
    return type.unsigned if type is BOOL else type


class Scalars:
    """Spells expressions in one dialect, and collects the helper functions that they call."""

    def __init__(self, dialect: CDialect) -> None:
        self.dialect = dialect
        self.helpers: dict[str, str] = {}
        self._float_literals: set[str] = set()  # the finite ones that `literal` has spelled

    def helper(self, name: str, result: str, params: Sequence[str], *body: str) -> str:
        """Defines a function, once, and returns its name."""
        lines = [f"{self.dialect.function} {result} lw_{name}({', '.join(params)}) {{", *body]
        self.helpers.setdefault(name, "\n    ".join(lines) + "\n}")
        return f"lw_{name}"

    def aliasing(self, type: str) -> str:
        """The name of a C type like `type`, whose accesses may alias those of any other."""
        self.helpers[f"any_{type}"] = f"typedef {type} __attribute__((may_alias)) any_{type};"
        return f"any_{type}"

    def literal(self, constant: Const) -> str:
        type, value = constant.type, constant.value
        if type is BOOL:
            return "true" if value else "false"
        if type is F16:
            return str(value.view(U16.dtype))
        if type.is_float:
            number = type.dtype.type(value)
            if not math.isfinite(value):
                bits = Const(type.unsigned, number.view(type.unsigned.dtype))
                return self.bitcast(self.literal(bits), bits.type, type)
            text = f"{number!s}{'f' * (type is F32)}"
            self._float_literals.update((text, f"({text})"))
        elif type.is_signed and value == type.min:
            text = f"{self.literal(Const(type, value + 1))} - 1"
        elif type.bits == 64:
            return f"({C_TYPES[type]}){value}{'U' * (type is U64)}"
        else:
            text = f"{value}{'U' * (type is U32)}"
        return f"({text})" if text.startswith("-") or " " in text else text

    def apply(self, prim: Prim, operands: Sequence[str], type: Type, result: Type) -> str:
        """A primitive whose last operand has `type`."""
        if prim is Prim.CAST:
            return self.cast(operands[0], type, result)
        if prim is Prim.BITCAST:
            return self.bitcast(operands[0], type, result)
        return self._fill(prim.label, self._template(prim, type), operands, type, result)

    def compare_chosen(self, prim: Prim, operands: Sequence[str], type: Type) -> str:
        """Compares values of which one may be a minimum or a maximum.

        Compilers built on LLVM forget NaN where they merge two limits that are the same constant.
        """
        return self.apply(prim, self._with_literals_hidden(operands, type), type, BOOL)

    def in_exit_test(self, operand: str, type: Type) -> str:
        """One side of a comparison of integers that may end a loop. See `exit_tests`."""
        return operand

    def _with_literals_hidden(self, operands: Sequence[str], type: Type) -> list[str]:
        return [self.hidden(x, type) if x in self._float_literals else x for x in operands]

    def hidden(self, constant: str, type: Type) -> str:
        """A float whose value the compiler cannot tell. The first block is never negative."""
        return f"(launch.first[0] < 0 ? INFINITY : {constant})"

    def wrap(self, index: str, size: str, type: Type) -> str:
        """An index, plus the size if it is negative. One that is out of range stays so."""
        template = "{a} < 0 ? {a} + {b} : {a}"
        if type.bits == 32:  # one instruction on recent GPUs
            template = "({T})min(({U}){a}, ({U}){a} + ({U}){b})"
        return self._fill("wrap", template, [index, size], type, type)

    def cast(self, operand: str, source: Type, target: Type) -> str:
        if F16 in (source, target):
            return self._cast_float16(operand, source, target)
        if target is BOOL:
            return f"({operand} != 0)"
        if self.dialect.widen_int8 and source is I8 and target.bits > 8:
            operand = self.dialect.widen_int8.format(a=operand)
        if not (source.is_float and target.is_int):
            return f"({C_TYPES[target]}){operand}"
        truncated = self.dialect.truncate.get((source, target))
        if truncated is None:
            low, high = (self.literal(Const(source, n)) for n in (target.min, target.max + 1))
            least, most = (self.literal(Const(target, n)) for n in (target.min, target.max))
            inside = f"({C_TYPES[target]}){{a}}"
            truncated = f"{{a}} <= {low} ? {least} : {{a}} >= {high} ? {most} : {inside}"
        template = "{a} != {a} ? 0 : " + truncated
        return self._fill(f"{C_TYPES[target]}_from", template, [operand], source, target)

    def bitcast(self, operand: str, source: Type, target: Type) -> str:
        if F16 in (source, target):  # which is held as its bits
            return f"({C_TYPES[target]}){operand}"
        if source.is_float:
            operand = self.dialect.to_bits[source].format(a=operand)
        if target.is_float:
            return self.dialect.from_bits[target].format(a=operand)
        return f"({C_TYPES[target]}){operand}"

    def _cast_float16(self, operand: str, source: Type, target: Type) -> str:
        """Any other type here has the same value as a float32: see `passes.storage_types`."""
        assert self.dialect.float16
        widen, narrow = self.dialect.float16
        if target is F16:
            function = self.helper("to_float16", "u16", ["float a"], narrow)
            return f"{function}({self.cast(operand, source, F32)})"
        function = self.helper("from_float16", "float", ["u16 a"], widen)
        return self.cast(f"{function}({bare(operand)})", F32, target)

    def _template(self, prim: Prim, type: Type) -> str:
        if prim in (Prim.POPCOUNT, Prim.CLZ, Prim.CTZ):
            return self._bit_count(prim, type)
        own = {} if type.is_float else _SIGNED if type.is_signed else _UNSIGNED
        template = (
            self.dialect.prims.get((prim, type))
            or (_BOOL if type is BOOL else own).get(prim)
            or _OPERATORS.get(prim)
        )
        if template:
            return template
        name = "fabs" if prim is Prim.ABS else prim.label
        suffix = self.dialect.float32_suffix * (type is F32)
        return f"{name}{suffix}({', '.join(['{a}', '{b}', '{c}'][: prim.arity])})"

    def _bit_count(self, prim: Prim, type: Type) -> str:
        wide = U64 if type.bits == 64 else U32
        bits = "(~{a} & (({W}){a} - 1))" if prim is Prim.CTZ else "{a}"
        count = self.dialect.prims[Prim.POPCOUNT if prim is Prim.CTZ else prim, wide]
        count = count.format(a="({W})({U})" + bits)
        return (
            f"({{T}})({count} - {wide.bits - type.bits})" if prim is Prim.CLZ else f"({{T}}){count}"
        )

    def _fill(
        self, label: str, template: str, operands: Sequence[str], type: Type, result: Type
    ) -> str:
        """A template that uses an operand twice becomes a helper function."""
        names = "abc"[: len(operands)]
        types = {
            "T": C_TYPES[type],
            "U": C_TYPES[type.unsigned],
            "W": "u64" if type.bits == 64 else "u32",
            "bits": type.bits,
        }
        if all(template.count(f"{{{name}}}") == 1 for name in names):
            return "(" + template.format(**dict(zip(names, operands, strict=True)), **types) + ")"
        body = "return " + template.format(a="a", b="b", **types) + ";"
        params = [f"{types['T']} {name}" for name in names]
        function = self.helper(f"{label}_{types['T']}", C_TYPES[result], params, body)
        return f"{function}({', '.join(map(bare, operands))})"


def bare(expression: str) -> str:
    """An expression without the parentheses around the whole of it, if it has them."""
    if not expression.startswith("("):
        return expression
    depth = 0
    for at, character in enumerate(expression):
        depth += (character == "(") - (character == ")")
        if depth == 0:
            return expression[1:-1] if at == len(expression) - 1 else expression
    return expression
