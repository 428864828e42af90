"""Logarithms and pow."""

from __future__ import annotations

import math

import numpy as np

from lanewise.language import bitcast, fma
from lanewise.mathlib.coefficients import LOG10_E, TWO_THIRDS
from lanewise.mathlib.exponential import LOG2_E, exp_near_zero, power_of_two, scale, split_exponent
from lanewise.mathlib.floats import DOUBLE, SINGLE, Format, Real, clamp, polynomial, unfused

SQRT_HALF = math.sqrt(0.5)


@unfused
def _split_normal(x: Real, form: Format) -> tuple[Real, Real]:
    """`n` and `f` such that `x = 2**n * (1 + f)`, where `1 + f` is within a factor sqrt(2) of 1."""
    least = bitcast(form.real(SQRT_HALF), form.unsigned)
    bits = bitcast(x, form.unsigned) + (bitcast(form.real(1), form.unsigned) - least)
    shifted = (bits >> form.fraction_bits) | bitcast(form.real(form.rounder), form.unsigned)
    mantissa = (bits & ((1 << form.fraction_bits) - 1)) + least
    return bitcast(shifted, form.real) - (form.rounder + form.bias), bitcast(
        mantissa, form.real
    ) - 1


@unfused
def _split(x: Real, form: Format) -> tuple[Real, Real]:
    tiny = x < 2.0 ** (1 - form.bias)
    n, f = _split_normal(x * 2.0**form.fraction_bits if tiny else x, form)
    return n - form.fraction_bits if tiny else n, f


@unfused
def _log_near_one(f: Real, form: Format) -> Real:
    """log(1 + f). Writing `2 s` as `f - s f` keeps the error of `s` out of the leading term."""
    s = f / (f + 2.0)
    z = s * s
    return fma(s, fma(z, polynomial(z, form.fits.log), -f), f)


@unfused
def _add_octaves(n: Real, rest: Real, form: Format) -> Real:
    return fma(n, form.fits.ln2[0], fma(n, form.fits.ln2[1], rest))


@unfused
def _with_specials(result: Real, x: Real, form: Format) -> Real:
    """`result` if `x` is positive and finite, and else what any logarithm gives."""
    at_edge = form.real(-math.inf) if x == 0 else form.real(math.nan)
    return x if x == math.inf else result if x > 0 else at_edge


@unfused
def log_of_normal(x: Real, form: Format) -> Real:
    """For `x` that is positive, finite and not subnormal."""
    n, f = _split_normal(x, form)
    return _add_octaves(n, _log_near_one(f, form), form)


@unfused
def log(x: Real, form: Format) -> Real:
    n, f = _split(x, form)
    return _with_specials(_add_octaves(n, _log_near_one(f, form), form), x, form)


@unfused
def log2(x: Real, form: Format) -> Real:
    n, f = _split(x, form)
    return _with_specials(fma(_log_near_one(f, form), LOG2_E, n), x, form)


@unfused
def log1p(x: Real, form: Format) -> Real:
    total = x + 1.0
    lost = (x - (total - 1.0)) / total
    return np.copysign(_with_specials(log_of_normal(total, form) + lost, total, form), x)


@unfused
def _two_sum(large: Real, small: Real) -> tuple[Real, Real]:
    """The rounded sum, and what rounding took from it."""
    total = large + small
    return total, (large - total) + small


@unfused
def _two_product(a: Real, b: Real) -> tuple[Real, Real]:
    product = a * b
    return product, fma(a, b, -product)


@unfused
def _long_log_single(x: Real) -> Real:
    """The logarithm of a positive, finite float32, as a float64 with 36 good bits."""
    n, f = _split_normal(np.float64(x), DOUBLE)
    s = f / (f + 2.0)
    z = s * s
    series = fma(fma(polynomial(z, SINGLE.fits.long_log), z, TWO_THIRDS[0]), z, 2.0)
    return fma(n, DOUBLE.fits.ln2[0] + DOUBLE.fits.ln2[1], s * series)


@unfused
def _long_log_double(x: Real) -> tuple[Real, Real]:
    """The logarithm of a positive, finite float64, as a sum of two with 64 good bits."""
    n, f = _split(x, DOUBLE)
    s = f / (f + 2.0)
    missed = fma(-s, f, f - 2.0 * s) / (1.0 + s)  # what rounding `s` took from the logarithm
    z, z_low = _two_product(s, s)
    cube, cube_low = _two_product(s, z)
    factor, factor_low = _two_sum(TWO_THIRDS[0], z * polynomial(z, DOUBLE.fits.long_log))
    tail, tail_low = _two_product(cube, factor)
    tail_low = fma(cube, factor_low + TWO_THIRDS[1], fma(fma(s, z_low, cube_low), factor, tail_low))
    near, near_low = _two_sum(2.0 * s, tail)
    high, low = _two_sum(n * DOUBLE.fits.ln2[0], near)
    return high, fma(n, DOUBLE.fits.ln2[1], low + (near_low + (tail_low + missed)))


@unfused
def log10(x: Real, form: Format) -> Real:
    """Uses the long logarithms, so that powers of ten give whole numbers."""
    if form.real is np.float32:
        result = np.float32(_long_log_single(x) * LOG10_E[0])
    else:
        high, low = _long_log_double(x)
        result = fma(high, LOG10_E[0], fma(high, LOG10_E[1], low * LOG10_E[0]))
    return _with_specials(result, x, form)


@unfused
def _positive_power_single(a: Real, y: Real) -> Real:
    product = _with_specials(_long_log_single(a), np.float64(a), DOUBLE) * np.float64(y)
    product = clamp(product, np.float64(-SINGLE.exp_range), np.float64(SINGLE.exp_range))
    _, r, exponent = split_exponent(product, DOUBLE.bias, DOUBLE)
    return np.float32(exp_near_zero(r, SINGLE) * power_of_two(exponent, DOUBLE))


@unfused
def _positive_power_double(a: Real, y: Real) -> Real:
    high, low = _long_log_double(a)
    product, product_low = _two_product(_with_specials(high, a, DOUBLE), y)
    limit = np.float64(DOUBLE.exp_range)
    product_low = fma(low, y, product_low) if abs(product) < limit else np.float64(0)
    n, r_high, exponent = split_exponent(clamp(product, -limit, limit), 2 * DOUBLE.bias, DOUBLE)
    r_low = fma(n, -DOUBLE.fits.ln2[1], product_low)
    r = r_high + r_low
    near, near_low = _two_sum(1.0, r_high)
    near += fma(r * r, polynomial(r, DOUBLE.fits.exp), near_low + r_low)
    return scale(near, exponent, DOUBLE)


@unfused
def power(x: Real, y: Real, form: Format) -> Real:
    """Errs by less than half an ulp before the last rounding, so exact powers come out exact."""
    a = abs(x)
    if form.real is np.float32:
        result = _positive_power_single(a, y)
    else:
        result = _positive_power_double(a, y)
    whole = np.rint(y) == y
    odd = whole & (np.rint(0.5 * y) != 0.5 * y)
    is_one = (y == 0) | (x == 1) | ((a == 1) & (abs(y) == math.inf))
    result = np.copysign(result, x) if odd else result
    result = form.real(math.nan) if (x < 0) & (a < math.inf) & (not whole) else result
    return form.real(1) if is_one else result
