"""The complex functions where a part is infinite or NaN, for which their formulas do not hold.

There the result depends only on the sign of each part and on whether it is zero, finite, infinite
or NaN. So it is looked up in a table of what Python's `cmath` gives.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

#: A number of each class, in the order of `_class_of`.
_SAMPLES = 0.0, 1.0, math.inf, -0.0, -1.0, -math.inf, math.nan
_INVERSE = "asin", "acos", "atan", "asinh", "acosh", "atanh"
#: These turn with a finite part, and their formulas hold if that is not zero.
_PERIODIC = "exp", "sin", "cos", "tan", "sinh", "cosh", "tanh"


def _class_of(x: Any) -> Any:
    return 6 if x != x else int(x != 0) + int(math.isinf(x)) + 3 * int(np.signbit(x))


def _value(name: str, z: complex) -> complex:
    try:
        return getattr(cmath, name)(z)
    except ValueError:  # Python refuses where C gives a NaN
        with np.errstate(all="ignore"):
            return getattr(np, name.replace("a", "arc", name in _INVERSE))(z)


@cache
def with_limits(name: str, formula: Callable[..., Any]) -> Callable[..., Any]:
    """The complex function of this name in `cmath`, given its formula for finite numbers."""
    if name not in (*_INVERSE, *_PERIODIC):
        return formula
    double = np.array([[_value(name, complex(x, y)) for y in _SAMPLES] for x in _SAMPLES])
    single, is_periodic = double.astype(np.complex64), name in _PERIODIC

    def function(z: Any) -> Any:
        x, y = z.real, z.imag
        if is_periodic:
            is_plain = math.isfinite(x) & (x != 0) | math.isfinite(y) & (y != 0) | (z == 0)
        else:
            is_plain = math.isfinite(x) & math.isfinite(y)
        table = single if isinstance(z, np.complex64) else double
        return formula(z) if is_plain else table[_class_of(x), _class_of(y)]

    return function
