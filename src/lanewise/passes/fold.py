"""Identities of primitives. Each holds for every input, NaN and wrapping included."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise.analysis.queries import OPPOSITE, operands, widens
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Apply, Const, Value
from lanewise.ir.prims import COMPARISONS, Prim
from lanewise.ir.types import BOOL, F32, F64, Type

_IDEMPOTENT = {Prim.AND, Prim.OR, Prim.MIN, Prim.MAX}
_COMMUTATIVE = {Prim.ADD, Prim.MUL, Prim.XOR, Prim.EQ, Prim.NE, *_IDEMPOTENT}
_ROUNDED_ONCE = {Prim.ADD, Prim.SUB, Prim.MUL, Prim.DIV, Prim.SQRT}
#: On float32s that were widened, these give a bool or another such number.
_EXACT = {
    Prim.SELECT,
    Prim.NEG,
    Prim.ABS,
    Prim.FLOOR,
    Prim.CEIL,
    Prim.TRUNC,
    Prim.RINT,
    *COMPARISONS,
}
# Unrolling folds these by the hundred, and NumPy is slow on scalars.
_ON_INTEGERS: dict[Prim, Callable[..., Any]] = {
    Prim.ADD: operator.add,
    Prim.SUB: operator.sub,
    Prim.MUL: operator.mul,
    Prim.LT: operator.lt,
    Prim.EQ: operator.eq,
    Prim.CAST: int,
}


def fold(build: Builder, prim: Prim, args: Sequence[Value], type: Type) -> Value | None:
    """A simpler value equal to `prim(*args)`, if there is one."""
    constants = [arg.value for arg in args if isinstance(arg, Const)]
    if len(constants) == len(args) and not prim.approximate:  # the device's rounding may differ
        if args[0].type.is_int and prim in _ON_INTEGERS and not type.is_float:
            return Const(type, _ON_INTEGERS[prim](*constants))
        scalars = (arg.type.dtype.type(c) for arg, c in zip(args, constants, strict=True))
        result = prim.evaluate(type, *scalars).item()
        has_nan = any(number != number for number in (result, *constants))
        return None if has_nan else Const(type, result)  # a Python float may alter a NaN's bits
    if args[-1].type is F64 and (narrower := _exact_in_single(build, prim, args)):
        return narrower
    if prim is Prim.SELECT:
        return _select(build, *args)
    if len(args) == 1:
        return _unary(build, prim, args[0], type)
    if len(args) == 3:
        return None
    left, right = args
    if prim in _COMMUTATIVE and isinstance(left, Const) and not isinstance(right, Const):
        return build.apply(prim, right, left)
    chosen = operands(left, Prim.SELECT)
    if (
        prim in _COMMUTATIVE
        and chosen
        and operands(right, Prim.SELECT) == (chosen[0], *chosen[:0:-1])
    ):
        return build.apply(prim, *chosen[1:])  # the operands only change places
    sources = [*operands(left, Prim.CAST), *operands(right, Prim.CAST)]
    if prim in (Prim.EQ, Prim.NE) and [x.type for x in sources] == [BOOL, BOOL]:
        differ = build.apply(Prim.XOR, *sources)
        return differ if prim is Prim.NE else build.apply(Prim.NOT, differ)
    if isinstance(right, Const):
        by_constant = _float_by_constant if left.type.is_float else _integer_by_constant
        return by_constant(build, prim, left, right.value)
    if left == right and not left.type.is_float:
        if prim in _IDEMPOTENT:
            return left
        if prim in (Prim.SUB, Prim.XOR, *OPPOSITE):
            return Const(type, prim in (Prim.EQ, Prim.LE))
    return None


def _select(build: Builder, condition: Value, then: Value, otherwise: Value) -> Value | None:
    if isinstance(condition, Const):
        return then if condition.value else otherwise
    if then == otherwise:
        return then
    if negated := operands(condition, Prim.NOT):
        return build.apply(Prim.SELECT, negated[0], otherwise, then)
    compared = operands(condition, Prim.LT) or operands(condition, Prim.LE)
    if then.type.is_int and compared in ((then, otherwise), (otherwise, then)):
        return build.apply(Prim.MIN if compared[0] == then else Prim.MAX, then, otherwise)
    if then.type is BOOL:
        for known, other, when in ((then, otherwise, True), (otherwise, then, False)):
            if isinstance(known, Const):
                test = condition if known.value == when else build.apply(Prim.NOT, condition)
                return build.apply(Prim.OR if known.value else Prim.AND, test, other)
    return None


def _unary(build: Builder, prim: Prim, x: Value, type: Type) -> Value | None:
    if prim in (Prim.CAST, Prim.BITCAST) and x.type is type:
        return x
    if prim in (Prim.NOT, Prim.NEG) and (inner := operands(x, prim)):
        return inner[0]
    if prim is Prim.NOT and isinstance(x.op, Apply) and x.op.prim in OPPOSITE:
        left, right = x.op.args
        if not left.type.is_float:
            return build.apply(OPPOSITE[x.op.prim], right, left)
    if prim is Prim.CAST and (inner := operands(x, Prim.CAST)):
        source = inner[0].type
        truncates = source.is_int and x.type.is_int and type.is_int and type.size <= x.type.size
        float_widens = source.is_float and x.type.is_float and x.type.size > source.size
        if truncates or float_widens or widens(source, x.type):
            return build.cast(inner[0], type)
    if prim is Prim.CAST and type is F32 and x.type is F64:
        return _in_single_precision(build, x)
    return None


def _in_single_precision(build: Builder, x: Value) -> Value | None:
    """One of `+ - * / sqrt` on float32s, done in float64 and rounded, equals the float32 op."""
    op = x.op
    if not (isinstance(op, Apply) and op.prim in _ROUNDED_ONCE):
        return None
    narrow = [single for arg in op.args if (single := _as_single(arg))]
    return build.apply(op.prim, *narrow) if len(narrow) == len(op.args) else None


def _as_single(x: Value) -> Value | None:
    """The float32 that equals a float64, if there plainly is one."""
    if isinstance(x, Const):
        return Const(F32, x.value) if Const(F32, x.value).value == x.value else None
    inner = operands(x, Prim.CAST)
    return inner[0] if inner and inner[0].type is F32 else None


def _exact_in_single(build: Builder, prim: Prim, args: Sequence[Value]) -> Value | None:
    if prim not in _EXACT or all(isinstance(x, Const) for x in args[prim is Prim.SELECT :]):
        return None
    narrow = [x if x.type is BOOL else _as_single(x) for x in args]
    for at, x in enumerate(args if prim in (Prim.LT, Prim.LE) else ()):
        if isinstance(x, Const) and not narrow[at] and 1e-30 < abs(x.value) < 1e30:
            # A float32 is below this limit just if it is below the next float32 up.
            is_up, near = (prim is Prim.LT) == (at == 1), np.float32(x.value)
            if (float(near) > x.value) != is_up:
                near = np.nextafter(near, np.float32(math.inf if is_up else -math.inf))
            narrow[at] = Const(F32, near)
    if not all(narrow):
        return None
    result = build.apply(prim, *filter(None, narrow))
    return result if prim in COMPARISONS else build.cast(result, F64)


def _float_by_constant(build: Builder, prim: Prim, x: Value, constant: float) -> Value | None:
    fraction, exponent = math.frexp(constant)
    if prim is Prim.DIV and abs(fraction) == 0.5 and abs(exponent) < 100:
        return build.apply(Prim.MUL, x, 1 / constant)
    return None


def _integer_by_constant(build: Builder, prim: Prim, x: Value, n: int) -> Value | None:
    type = x.type
    ones = True if type is BOOL else type.wrap(-1)
    if n == 0 and prim in (Prim.ADD, Prim.SUB, Prim.OR, Prim.XOR, Prim.SHL, Prim.SHR):
        return x
    if (n == 1 and prim is Prim.MUL) or (n == ones and prim is Prim.AND):
        return x
    if (n == 0 and prim in (Prim.MUL, Prim.AND)) or (n == ones and prim is Prim.OR):
        return Const(type, n)
    if n == 0 and prim is Prim.NE and (inner := operands(x, Prim.CAST)) and inner[0].type is BOOL:
        return inner[0]
    if prim is Prim.SUB:
        return build.apply(Prim.ADD, x, -n)
    if prim is Prim.ADD and (inner := operands(x, prim)) and isinstance(inner[1], Const):
        return build.apply(prim, inner[0], inner[1].value + n)
    if n > 0 and n & (n - 1) == 0:  # these all round down, so negative numbers are right too
        if prim is Prim.FLOOR_DIV:
            return build.apply(Prim.SHR, x, n.bit_length() - 1)
        if prim in (Prim.MOD, Prim.REM):
            return build.apply(Prim.AND, x, n - 1)
    return None
