"""The range of every integer, as formulas over the launch's sizes and arguments.

Ranges as formulas
------------------
Whether `x[i]` is in bounds is seldom a fact about a kernel, but usually one about a launch:
`i` is at most `global_size - 1`, or `n - 1` under `if i < n`. So an interval's ends here are
formulas. Each question ("is this index in range?") becomes one too, which the host evaluates before
the launch. The formulas are exact integers: where an op may wrap, they give the type's whole range.

A range holds for each work-item that reaches the value's definition, given that no size or stride
exceeds SIZE_LIMIT. An interval with `low > high` belongs to code that nothing reaches.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from lanewise.analysis.formulas import Formulas, Number, limits
from lanewise.analysis.queries import constant
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Value
from lanewise.ir.prims import Prim
from lanewise.ir.signature import SIZE_WORDS
from lanewise.ir.types import Type

SIZE_LIMIT = 2**31 - 1


class Interval(NamedTuple):
    low: Number
    high: Number


def whole(type: Type) -> Interval:
    return Interval(type.min, type.max)


class Intervals(Formulas):
    """Interval arithmetic. The formulas read the launch's words, as int64, from `w`."""

    def __init__(self, kernel: ir.Kernel) -> None:
        super().__init__()
        self.local_size = kernel.local_size
        self.strides = {stride for buffer in kernel.buffers() for stride in buffer.strides}
        self.addresses = {buffer.word for buffer in kernel.buffers()}
        self.size_words: set[int] = set()  # those taken to be within SIZE_LIMIT
        self.scalars: set[Number] = set()  # the terms that read a scalar argument

    def word(self, param: ir.Param) -> Number:
        type, text = param.type, f"w[{param.word}]"
        if param.is_size or param in self.strides:
            self.size_words.add(param.word)
            least = int(param.word < SIZE_WORDS) if param.is_size else -SIZE_LIMIT
            return self.term(text, (), least, SIZE_LIMIT)
        if param.word in self.addresses:
            return self.term(text, (), type.min, type.max)
        if type is not Type.I64:
            text = f"({text} - {type.min}) % {1 << type.bits} + {type.min}"
        self.scalars.add(term := self.term(text, (), type.min, type.max))
        return term

    def of_leaf(self, leaf: Value) -> Interval:
        if isinstance(leaf, ir.Id):
            count = self.word(ir.global_size(leaf.dim))
            if self.local_size is not None:
                local = self.local_size[leaf.dim]
                count = local if leaf.kind is ir.IdKind.LOCAL else self.floor_div(count, local)
            return Interval(0, self.add(count, -1))
        point = self.word(leaf) if isinstance(leaf, ir.Param) else constant(leaf)
        assert point is not None
        return Interval(point, point)

    def fits(self, x: Interval, type: Type) -> Number:
        return self.both(self.le(type.min, x.low), self.le(x.high, type.max))

    def provided(self, truth: Number, x: Interval, type: Type) -> Interval:
        """`x` where `truth` holds, else anything."""
        return Interval(self.choose(truth, x.low, type.min), self.choose(truth, x.high, type.max))

    def wrapped(self, x: Interval, type: Type) -> Interval:
        """The range in `type` of a result whose exact range is `x`."""
        (low_least, low_most), (high_least, high_most) = map(limits, x)
        if type.min <= min(low_least, high_least) and max(low_most, high_most) <= type.max:
            return x
        if low_most < type.min or high_least > type.max:
            return whole(type)
        fits = self.term(f"{type.min} <= {{}} <= {{}} <= {type.max}", x, 0, 1)
        low, high = (
            self.term("{1} if {0} else {2}", (fits, end, limit), type.min, type.max)
            for end, limit in zip(x, whole(type), strict=True)
        )
        return Interval(low, high)

    def hull(self, intervals: Iterable[Interval]) -> Interval:
        lows, highs = zip(*intervals, strict=True)
        return Interval(reduce(self.min, lows), reduce(self.max, highs))

    def meet(self, a: Interval, b: Interval) -> Interval:
        return Interval(self.max(a.low, b.low), self.min(a.high, b.high))

    def product(self, a: Interval, b: Interval) -> Interval:
        if limits(a.low)[0] >= 0 and limits(b.low)[0] >= 0:
            return Interval(self.mul(a.low, b.low), self.mul(a.high, b.high))
        corners = [self.mul(x, y) for x in a for y in b]
        return Interval(reduce(self.min, corners), reduce(self.max, corners))

    def quotient(self, a: Interval, b: Interval) -> Interval:
        """`a // b`, for a positive `b`."""
        lows, highs = ([self.floor_div(x, y) for y in b] for x in a)
        return Interval(self.min(*lows), self.max(*highs))

    def all_ones(self, x: Number) -> Number:
        """The least `2**k - 1` that is at least `x`."""
        x = self.max(x, 0)
        least, most = ((1 << end.bit_length()) - 1 for end in limits(x))
        return self.term("(1 << {}.bit_length()) - 1", (x,), least, most)

    def of_prim(self, prim: Prim, type: Type, operands: list[Interval]) -> Interval:
        """The range of a primitive whose operands are integers."""
        a, b = operands[0], operands[-1]
        count = b.low if b.low == b.high and isinstance(b.low, int) else -1
        match prim:
            case Prim.ADD | Prim.SUB if whole(type) in operands:
                return whole(type)
            case Prim.ADD:
                exact = Interval(self.add(a.low, b.low), self.add(a.high, b.high))
            case Prim.SUB:
                exact = Interval(self.sub(a.low, b.high), self.sub(a.high, b.low))
            case Prim.NEG:
                exact = self.product(a, Interval(-1, -1))
            case Prim.ABS:
                exact = Interval(0, self.max(a.high, self.mul(a.low, -1)))
            case Prim.MUL:
                exact = self.product(a, b)
            case Prim.CAST:
                exact = a
            case Prim.MIN:
                return Interval(self.min(a.low, b.low), self.min(a.high, b.high))
            case Prim.MAX:
                return Interval(self.max(a.low, b.low), self.max(a.high, b.high))
            case Prim.FLOOR_DIV:
                return self.provided(self.le(1, b.low), self.quotient(a, b), type)
            case Prim.MOD:
                dividend = self.choose(self.le(0, a.low), a.high, type.max)
                top = self.min(self.add(b.high, -1), dividend)
                return self.provided(self.le(1, b.low), Interval(0, top), type)
            case Prim.SHL if 0 <= count < type.bits:
                exact = self.product(a, Interval(1 << count, 1 << count))
            case Prim.SHL if limits(b.low)[0] >= 0 and limits(b.high)[1] < type.bits:
                exact = self.product(a, Interval(1, 1 << max(limits(b.high)[1], 0)))
            case Prim.SHR if 0 <= count < type.bits:
                return self.quotient(a, Interval(1 << count, 1 << count))
            case Prim.SHR:
                return Interval(self.min(a.low, 0), self.max(a.high, 0))
            case Prim.AND:
                tops = [self.choose(self.le(0, x.low), x.high, type.max) for x in (a, b)]
                either = self.le(0, self.max(a.low, b.low))
                return self.provided(either, Interval(0, self.min(*tops)), type)
            case Prim.OR | Prim.XOR:
                low, high = self.hull([a, b])
                ones = self.all_ones(self.max(high, self.sub(-1, low)))
                is_positive, tighter = self.le(0, low), self.min(self.add(a.high, b.high), ones)
                low = self.choose(is_positive, 0, self.sub(-1, ones))
                return Interval(low, self.choose(is_positive, tighter, ones))
            case Prim.POPCOUNT | Prim.CLZ | Prim.CTZ:
                return Interval(0, type.bits)
            case _:
                return whole(type)
        return self.wrapped(exact, type)
