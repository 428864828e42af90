"""The two float formats, and the tools that the polynomial functions share.

Those functions take the format of their operands as a last, constant argument. They spell out
every `fma`, so they give the same bits on every device and in plain Python.

A note on rounding to an integer. Adding `Format.rounder` to a small float leaves no bits for its
fraction. Subtracting it again gives the nearest whole number, and the sum's low bits hold that
number as an integer. This is much cheaper than a cast, which must saturate, and which AVX2 lacks
for 64 bits.

A note on branches. A vector skips an arm that none of its lanes takes, so rare operands are handled
under an `if`. Both arms of a conditional expression on values at hand cost a single select.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from lanewise.frontend.function import device_func
from lanewise.language import bitcast, fma
from lanewise.mathlib import coefficients

#: A float32 or float64 scalar. Which one is settled where a function is inlined.
Real = Any

unfused = device_func(fma=False)


class Format(NamedTuple):
    real: Any
    unsigned: Any  # the integer types of the same size
    signed: Any
    fraction_bits: int
    bias: int
    rounder: float
    exp_range: float  # beyond this, exp is zero or infinite
    saturation: float  # beyond this, exp(-x) vanishes beside 1
    erf_range: float  # beyond this, erf is 1
    erfc_range: float  # beyond this, erfc is 0
    angle_range: float  # beyond this, three floats hold too little of pi
    fits: Any


SINGLE = Format(
    real=np.float32,
    unsigned=np.uint32,
    signed=np.int32,
    fraction_bits=23,
    bias=127,
    rounder=1.5 * 2**23,
    exp_range=105.0,
    saturation=20.0,
    erf_range=4.0,
    erfc_range=10.1,
    angle_range=2.0**20,
    fits=coefficients.Single,
)
DOUBLE = Format(
    real=np.float64,
    unsigned=np.uint64,
    signed=np.int64,
    fraction_bits=52,
    bias=1023,
    rounder=1.5 * 2**52,
    exp_range=746.0,
    saturation=40.0,
    erf_range=6.0,
    erfc_range=27.3,
    angle_range=2.0**40,
    fits=coefficients.Double,
)


@unfused
def polynomial(x: Real, terms: tuple[Real, ...]) -> Real:
    """Horner's rule. A long one first pairs its terms as a tree (Estrin), so that steps overlap.

    The constant term is always added last, which keeps the error of a single rounding.
    """
    total = terms[0]
    if len(terms) < 6:
        for term in terms[1:-1]:
            total = fma(total, x, term)
    else:
        parts, power = terms[:-1], x
        for _ in (1, 2, 4, 8, 16):
            if len(parts) > 1:
                odd = len(parts) % 2
                pairs = zip(parts[odd::2], parts[odd + 1 :: 2], strict=True)
                parts = parts[:odd] + tuple(fma(high, power, low) for high, low in pairs)
                power = power * power
        (total,) = parts
    return fma(total, x, terms[-1])


@unfused
def at_most(x: Real, limit: Real) -> Real:
    """Keeps a NaN."""
    return limit if limit < x else x


@unfused
def clamp(x: Real, low: Real, high: Real) -> Real:
    """Keeps a NaN."""
    return at_most(low if x < low else x, high)


@unfused
def has_sign_bit(x: Real, form: Format) -> Real:
    """Of a float or an unsigned integer. A select on it needs no comparison on x86."""
    return bitcast(x, form.signed) < 0


@unfused
def times_sign(x: Real, source: Real, form: Format) -> Real:
    """`x`, negated if `source` has its sign bit set."""
    sign = bitcast(source, form.unsigned) & bitcast(form.real(-0.0), form.unsigned)
    return bitcast(bitcast(x, form.unsigned) ^ sign, form.real)


@unfused
def two_sum(large: Real, small: Real) -> tuple[Real, Real]:
    """The rounded sum, and what rounding took from it."""
    total = large + small
    return total, (large - total) + small


@unfused
def two_product(a: Real, b: Real) -> tuple[Real, Real]:
    product = a * b
    return product, fma(a, b, -product)
