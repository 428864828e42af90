"""Tests on scalars, in the few instructions that suit a check which hardly ever fails."""

from __future__ import annotations

import sys
from typing import NamedTuple

from lanewise.analysis.queries import constant, operands
from lanewise.ir.nodes import Const, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import F64

_WIDE = 255  # the range of a byte
_HUGE = (1 << 30) - 1  # the lowest limit that a host loop's overflow checks compare with


class RangeTest(NamedTuple):
    """`low <= value <= high`, or its opposite."""

    value: Value
    low: int
    high: int
    is_inside: bool


def range_test(condition: Value) -> RangeTest | None:
    """If a bool compares one integer with two constants, which takes one unsigned comparison."""
    is_inside = bool(operands(condition, Prim.AND))
    lows, highs = [], []
    for part in operands(condition, Prim.AND if is_inside else Prim.OR):
        is_strict = bool(operands(part, Prim.LT))
        if pair := operands(part, Prim.LT if is_strict else Prim.LE):
            below, above = pair if is_inside else pair[::-1]
            gap = int(is_strict == is_inside)
            if (number := constant(below)) is not None:
                lows.append((above, number + gap))
            elif (number := constant(above)) is not None:
                highs.append((below, number - gap))
    if not (lows and highs):
        return None
    (value, low), (other, high) = lows[0], highs[0]
    is_one_range = value == other and value.type.is_int and low <= high
    return RangeTest(value, low, high, is_inside) if is_one_range else None


def is_rare(condition: Value, depth: int = 3) -> bool:
    """Whether a bool says that a number is huge, outside a wide range, or not finite."""
    if (negated := operands(condition, Prim.NOT)) and (pair := operands(negated[0], Prim.LE)):
        limit = pair[1]
        return isinstance(limit, Const) and limit.type is F64 and limit.value == sys.float_info.max
    if pair := operands(condition, Prim.LT):
        return (constant(pair[0]) or 0) >= _HUGE or (constant(pair[1]) or 0) <= -_HUGE
    if test := range_test(condition):
        return not test.is_inside and test.high - test.low >= _WIDE
    parts = operands(condition, Prim.OR) if depth else ()
    return bool(parts) and all(is_rare(part, depth - 1) for part in parts)
