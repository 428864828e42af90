"""Operations on numbers that Python and NumPy lack. They also work outside a kernel."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.ir.prims import Prim
from lanewise.ir.types import Type

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def cast(value: Any, dtype: np.dtype[Any]) -> Any:
    """`value` as a device converts it: integers wrap, and floats saturate."""
    return Prim.CAST.evaluate(Type(dtype.name), value)[()]


def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` for floats, rounded once."""
    floats = [x for x in (a, b, c) if isinstance(x, np.floating)]
    dtype = np.result_type(np.float32, *floats) if floats else np.dtype(np.float64)
    return Prim.FMA.evaluate(Type(dtype.name), *(cast(x, dtype) for x in (a, b, c)))[()]


def bitcast(x: Any, dtype: DTypeLike) -> Any:
    """The number of type `dtype` that has the bits of `x`. The two types must have one size."""
    value, target = np.asarray(x), np.dtype(dtype)
    if value.itemsize != target.itemsize:
        raise CompileError(
            f"`bitcast` needs types of one size, and got {value.dtype} and {target}",
            help="cast the value to a type of that size first",
        )
    return value.view(target)[()]


def _count(prim: Prim, x: Any) -> Any:
    value = np.asarray(x)
    if value.dtype.kind not in "iu":
        raise CompileError(
            f"`{prim.label}` needs an integer, and got {value.dtype}",
            help="use `bitcast` to get at the bits of a float",
        )
    return prim.evaluate(Type(value.dtype.name), value)[()]


def popcount(x: Any) -> Any:
    """The number of one bits in an integer's two's complement form, in the type of `x`."""
    return _count(Prim.POPCOUNT, x)


def clz(x: Any) -> Any:
    """The number of leading zero bits of an integer, in the type of `x`. Zero gives the width."""
    return _count(Prim.CLZ, x)


def ctz(x: Any) -> Any:
    """The number of trailing zero bits of an integer, in the type of `x`. Zero gives the width."""
    return _count(Prim.CTZ, x)
