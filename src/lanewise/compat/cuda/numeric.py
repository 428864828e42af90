"""The intrinsics on bits and on floats, and the vector types."""

from __future__ import annotations

import math
import operator
from collections import namedtuple
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from lanewise import language
from lanewise.compat.cuda.dialect import cuda_func
from lanewise.compat.cuda.threads import in_numbas_type
from lanewise.errors import CompileError
from lanewise.frontend.function import device_func
from lanewise.mathlib.bits import bit_reverse

__all__ = ["brev", "cbrt", "clz", "ffs", "fma", "fp16", "literal_unroll", "popc", "selp"]

popc, fma = language.popcount, language.fma


@cuda_func
def clz(x: Any) -> Any:
    return language.clz(in_numbas_type(x))


@cuda_func
def brev(x: Any) -> Any:
    number = in_numbas_type(x)
    return bit_reverse(np.uint32(number) if number.dtype.itemsize <= 4 else np.uint64(number))


@cuda_func
def ffs(x: Any) -> Any:
    """The position of the lowest one bit, from 1. It is 0 if there is none."""
    return np.uint32(language.ctz(x) + 1 if x else 0)


@cuda_func
def cbrt(x: Any) -> Any:
    return np.cbrt(float(x))


@cuda_func
def selp(test: Any, a: Any, b: Any) -> Any:
    return a if test else b


@cuda_func
def literal_unroll(items: Any) -> Any:
    """Every loop over a tuple is unrolled."""
    return items


def in_half(compute: Callable[..., Any], half: Any = np.float16, result: Any = None) -> Any:
    """`compute` on operands of a 16-bit type, which is also that of the result by default."""
    result = result or half

    @device_func
    def on_halves(*operands: Any) -> Any:
        return result(compute(*tuple(np.float32(half(x)) for x in operands)))

    return on_halves


@device_func(fma=False)
def to_odd(rounded: Any, error: Any) -> Any:
    """`rounded + error` as a float32 whose last bit is 1 if it is inexact.

    Rounding that to a narrower float gives the same result as rounding the exact sum once.
    """
    bits = language.bitcast(rounded, np.uint32)
    if abs(error) > 0 and 0 < abs(rounded) < math.inf:
        bits = bits - np.uint32((error > 0) != (rounded > 0)) | 1
    return language.bitcast(bits, np.float32)


@device_func(fma=False)
def _fma_to_odd(a: Any, b: Any, c: Any) -> Any:
    """The product of two 16-bit floats is exact, so only the sum has an error."""
    total = language.fma(a, b, c)
    part = total - a * b
    return to_odd(total, (a * b - (total - part)) + (c - part))


ON_HALVES: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs")},
    **{name: getattr(np, name) for name in ("sin", "cos", "log", "log2", "log10", "exp", "exp2")},
    **{name: getattr(np, name) for name in ("sqrt", "floor", "ceil", "rint", "trunc", "tanh")},
    "div": operator.truediv,
    "fma": _fma_to_odd,
    "exp10": lambda x: math.pow(10, x),
    "rcp": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / math.sqrt(x),
    "max": lambda a, b: a if a > b else b,
    "min": lambda a, b: a if a < b else b,
}
COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
fp16 = SimpleNamespace(
    **{f"h{name}": in_half(compute) for name, compute in ON_HALVES.items()},
    **{f"h{name}": in_half(compute, result=bool) for name, compute in COMPARISONS.items()},
)

#: CUDA's names for the elements of vectors, as in `float4`.
_ELEMENTS = {
    **{"char": "int8", "short": "int16", "int": "int32", "long": "int64", "longlong": "int64"},
    **{"uchar": "uint8", "ushort": "uint16", "uint": "uint32", "ulong": "uint64"},
    **{"ulonglong": "uint64", "float": "float32", "double": "float64"},
}
_VECTORS = {
    name: (element, length)
    for alias, element in _ELEMENTS.items()
    for length in (1, 2, 3, 4)
    for name in (f"{alias}{length}", f"{element}x{length}")
}


@cache
def _vector_type(element: str, length: int) -> Any:
    """The function that makes a vector, which is a named tuple, of numbers and shorter vectors."""
    name, number = f"{element}x{length}", np.dtype(element).type
    vector = namedtuple(name, "xyzw"[:length].replace("", " "))  # type: ignore[misc]
    problem = f"`{name}` needs {length} numbers"

    @device_func
    def make(*parts: Any) -> Any:
        items: tuple[Any, ...] = ()
        for part in parts:
            items += tuple(part) if isinstance(part, tuple) else (part,)
        if len(items) != length:
            raise CompileError(problem, help="pass numbers, or vectors that have so many in all")
        return vector(*tuple(number(item) for item in items))

    return make


def find(name: str) -> Any:
    return _vector_type(*_VECTORS[name]) if name in _VECTORS else NotImplemented
