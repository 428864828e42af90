"""The two float formats, and the tools that the polynomial functions share.

Those functions take the format of their operands as a last, constant argument. They spell out
every `fma`, so they give the same bits on every device and in plain Python.

A note on rounding to an integer. Adding `Format.rounder` to a small float leaves no bits for its
fraction. Subtracting it again gives the nearest whole number, and the sum's low bits hold that
number as an integer. This is much cheaper than a cast, which must saturate, and which AVX2 lacks
for 64 bits.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from lanewise.frontend.function import device_func
from lanewise.language import fma
from lanewise.mathlib import coefficients

#: A float32 or float64 scalar. Which one is settled where a function is inlined.
Real = Any

unfused = device_func(fma=False)


class Format(NamedTuple):
    real: Any
    unsigned: Any  # the integer type of the same size
    fraction_bits: int
    bias: int
    rounder: float
    exp_range: float  # beyond this, exp is zero or infinite
    saturation: float  # beyond this, exp(-x) vanishes beside 1
    erf_range: float  # beyond this, erf is 1
    angle_range: float  # beyond this, three floats hold too little of pi
    fits: Any


SINGLE = Format(
    np.float32, np.uint32, 23, 127, 1.5 * 2**23, 105.0, 20.0, 4.0, 2.0**20, coefficients.Single
)
DOUBLE = Format(
    np.float64, np.uint64, 52, 1023, 1.5 * 2**52, 746.0, 40.0, 6.0, 2.0**40, coefficients.Double
)


@unfused
def polynomial(x: Real, terms: tuple[float, ...]) -> Real:
    total = fma(x, terms[0], terms[1])
    for term in terms[2:]:
        total = fma(total, x, term)
    return total


@unfused
def at_most(x: Real, limit: Real) -> Real:
    """Keeps a NaN."""
    return limit if limit < x else x


@unfused
def clamp(x: Real, low: Real, high: Real) -> Real:
    """Keeps a NaN."""
    return at_most(low if x < low else x, high)
