"""Arithmetic on adjoints, in which what is not used gives no NaN.

`np.where(x > 0, np.sqrt(x), 0)` must not give `0 * NaN`, even if the root went through memory. But
a zero that arithmetic made must still give NaN with an infinite slope, or it would hide a wrong
answer. So the two zeros differ: an adjoint of -0.0 means "not used", and stays so under any slope.
It is also the identity of addition, so sums need no test.
"""

from __future__ import annotations

from typing import NamedTuple

from lanewise.analysis.queries import operands
from lanewise.gradients.transform.sweeps import shadow_type
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Const, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import Type


def unused(type: Type) -> Const:
    """The adjoint of a value of this type that nothing has used."""
    return Const(shadow_type(type), -0.0)


def fused_sum(build: Builder, a: Value, b: Value) -> Value:
    """`a + b` in one step with a product, if either is one."""
    if a is b:
        return build.apply(Prim.MUL, a, 2.0)
    for product, other in (b, a), (a, b):
        if factors := operands(product, Prim.MUL):
            return build.apply(Prim.FMA, *factors, other)
    return build.apply(Prim.ADD, a, b)


class Adjoint(NamedTuple):
    """Between memory and memory the test for -0.0 is kept apart, so that a chain needs just one."""

    number: Value
    #: Where this is false the number means nothing. If it is None, the number itself tells.
    is_used: Value | None = None
    #: Whether the number is also still -0.0 exactly where it is not used.
    is_marked: bool = False

    def tested(self, build: Builder) -> Adjoint:
        if self.is_used is not None:
            return self
        bits = build.bitcast(self.number, self.number.type.unsigned)
        return Adjoint(self.number, build.apply(Prim.NE, bits, 1 << (bits.type.bits - 1)), True)

    def stored(self, build: Builder) -> Value:
        """As one number."""
        if self.is_used is None or self.is_marked:
            return self.number
        used = build.apply(Prim.ADD, self.number, 0.0)  # which is never -0.0
        return build.apply(Prim.SELECT, self.is_used, used, unused(used.type))

    def added_to(self, build: Builder, zero: Value) -> Value:
        """As `stored`, for a shadow that starts as `zero`. If that is 0.0, it needs no marks."""
        if self.is_used is None or self.is_marked:
            return self.number
        used = build.apply(Prim.ADD, self.number, build.apply(Prim.NEG, zero))
        return build.apply(Prim.SELECT, self.is_used, used, zero)

    def only_if(self, build: Builder, condition: Value) -> Adjoint:
        number, is_used, _ = self.tested(build)
        return Adjoint(number, build.apply(Prim.AND, is_used or condition, condition))

    def times(self, build: Builder, slope: Value) -> Adjoint:
        if slope == Const(slope.type, 1):
            return self
        number, is_used, _ = self.tested(build)
        return Adjoint(build.apply(Prim.MUL, number, slope), is_used)

    def plus(self, build: Builder, other: Adjoint) -> Adjoint:
        if self.is_used is other.is_used and self.is_used is not None:
            return Adjoint(fused_sum(build, self.number, other.number), self.is_used)
        return Adjoint(build.apply(Prim.ADD, self.stored(build), other.stored(build)))


#: The adjoint of each varied value that has one so far.
Adjoints = dict[Value, Adjoint]
