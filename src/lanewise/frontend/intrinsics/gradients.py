"""The marks that steer gradients."""

from __future__ import annotations

from typing import Any

from lanewise import language
from lanewise.errors import CompileError
from lanewise.frontend import library
from lanewise.frontend.context import Context
from lanewise.frontend.intrinsics.table import function
from lanewise.frontend.values import FLOAT32, Scalar, describe, is_number, kind_of
from lanewise.ir.prims import Prim


@function(language.detach)
def _detach(context: Context, x: Any) -> Any:
    if not is_number(x):
        return context.call(library.detach_each, x)
    if not isinstance(x, Scalar) or not x.kind.type.is_float:
        return x
    wide = _widened(context, x)
    parts = (context.apply(Prim.DETACH, part) for part in wide.parts)
    return context.convert(Scalar(wide.kind, *parts), x.kind)


@function(language.with_slope)
def _with_slope(context: Context, value: Any, x: Any, slope: Any) -> Any:
    if is_number(x) and not (isinstance(x, Scalar) and x.kind.type.is_float):
        return value
    for number in (value, x, slope):
        if not is_number(number) or kind_of(number).is_complex:
            raise CompileError(
                f"a derivative of your own is for real numbers, and here is {describe(number)}",
                help="pass each number by itself, and return one float",
            )
    result = context.scalar(value)
    if not result.kind.type.is_float:
        raise CompileError(
            f"this function has a derivative, and returns {describe(value)}, which cannot have one",
            help="return a float, as `np.floor` does in place of `math.floor`",
        )
    wide = _widened(context, result)
    others = (context.convert(number, wide.kind).leaf for number in (x, slope))
    marked = Scalar(wide.kind, context.apply(Prim.SLOPE, wide.leaf, *others))
    return context.convert(marked, result.kind)


def _widened(context: Context, x: Scalar) -> Scalar:
    return context.convert(x, FLOAT32) if x.kind.type.is_half else x
