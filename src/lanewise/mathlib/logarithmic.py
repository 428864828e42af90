"""Logarithms, and the functions that are built on them."""

from __future__ import annotations

import math

import numpy as np

from lanewise.language import bitcast, fma
from lanewise.mathlib.coefficients import LOG10_E, TWO_THIRDS
from lanewise.mathlib.exponential import (
    LN2,
    LOG2_E,
    exp_near_zero,
    long_exp,
    power_of_two,
    scale,
)
from lanewise.mathlib.floats import (
    DOUBLE,
    SINGLE,
    Format,
    Real,
    clamp,
    polynomial,
    times_sign,
    two_product,
    two_sum,
    unfused,
)

SQRT_HALF = math.sqrt(0.5)


@unfused
def _octave(x: Real, form: Format) -> tuple[Real, Real]:
    """For the nearest `n` to log2(x): `rounder + bias + n`, and bits with the exponent `n`."""
    offset = bitcast(form.real(1), form.unsigned) - bitcast(form.real(SQRT_HALF), form.unsigned)
    bits = bitcast(x, form.unsigned) + offset
    shifted = (bits >> form.fraction_bits) | bitcast(form.real(form.rounder), form.unsigned)
    return bitcast(shifted, form.real), bits


@unfused
def _split_normal(x: Real, form: Format) -> tuple[Real, Real]:
    """`n` and `f` such that `x = 2**n * (1 + f)`, where `1 + f` is within a factor sqrt(2) of 1."""
    shifted, bits = _octave(x, form)
    least = bitcast(form.real(SQRT_HALF), form.unsigned)
    mantissa = bitcast((bits & ((1 << form.fraction_bits) - 1)) + least, form.real)
    return shifted - (form.rounder + form.bias), mantissa - 1


@unfused
def _split(x: Real, form: Format) -> tuple[Real, Real]:
    tiny = x < 2.0 ** (1 - form.bias)
    n, f = _split_normal(x * 2.0**form.fraction_bits if tiny else x, form)
    return n - form.fraction_bits if tiny else n, f


@unfused
def _with_specials(result: Real, x: Real, form: Format) -> Real:
    """`result` if `x` is positive and finite, and else what any logarithm gives."""
    at_edge = form.real(-math.inf) if x == 0 else form.real(math.nan)
    return x if x == math.inf else result if x > 0 else at_edge


@unfused
def _log_near_one(f: Real, form: Format) -> Real:
    """log(1 + f). Writing `2 s` as `f - s f` keeps the error of `s` out of the leading term."""
    s = f / (f + 2.0)
    z = s * s
    return fma(s, fma(z, polynomial(z, form.fits.log), -f), f)


@unfused
def _log_of_parts(n: Real, f: Real, form: Format) -> Real:
    return fma(n, form.fits.ln2[0], fma(n, form.fits.ln2[1], _log_near_one(f, form)))


@unfused
def log_of_normal(x: Real, form: Format) -> Real:
    """For `x` that is positive, finite and not subnormal."""
    return _log_of_parts(*_split_normal(x, form), form)


@unfused
def log(x: Real, form: Format) -> Real:
    return _with_specials(_log_of_parts(*_split(x, form), form), x, form)


@unfused
def log2(x: Real, form: Format) -> Real:
    n, f = _split(x, form)
    return _with_specials(fma(_log_near_one(f, form), LOG2_E, n), x, form)


@unfused
def log1p(x: Real, form: Format) -> Real:
    """Takes only the octave from `x + 1`, which has lost the low bits of `x`."""
    shifted, bits = _octave(x + 1.0, form)
    # 2**-n may be subnormal, so it is made from 2**(2 - n).
    top = form.unsigned((2 * form.bias + 2) << form.fraction_bits)
    shrink = 0.25 * bitcast(top - (bits & bitcast(form.real(math.inf), form.unsigned)), form.real)
    # Negating these differences makes their zeros negative, which keeps the sign of a zero `x`.
    n, f = -((form.rounder + form.bias) - shifted), fma(x, shrink, -(1.0 - shrink))
    return _with_specials(_log_of_parts(n, f, form), x + 1.0, form)


@unfused
def _log_of_sum(excess: Real, a: Real, form: Format) -> Real:
    """log(1 + excess), which tends to log(2 a). That serves where `excess` may have overflowed."""
    huge = a > 2.0 ** (form.fraction_bits + 1)
    return log1p(a if huge else excess, form) + (form.real(LN2) if huge else form.real(0))


@unfused
def asinh(x: Real, form: Format) -> Real:
    a = abs(x)
    excess = fma(a, a / (1.0 + np.sqrt(fma(a, a, 1.0))), a)
    return times_sign(_log_of_sum(excess, a, form), x, form)


@unfused
def acosh(x: Real, form: Format) -> Real:
    t = form.real(math.nan) if x < 1 else x - 1.0
    return _log_of_sum(t + np.sqrt(fma(t, t, t + t)), x, form)


@unfused
def atanh(x: Real, form: Format) -> Real:
    a = abs(x)
    return times_sign(0.5 * log1p((a + a) / (1.0 - a), form), x, form)


@unfused
def _long_log_single(x: Real) -> Real:
    """The logarithm of a float32, as a float64 with 36 good bits."""
    n, f = _split(x, SINGLE)
    s = np.float64(f) / (np.float64(f) + 2.0)
    z = s * s
    series = fma(fma(polynomial(z, SINGLE.fits.long_log), z, TWO_THIRDS[0]), z, 2.0)
    return fma(np.float64(_with_specials(n, x, SINGLE)), LN2, s * series)


@unfused
def long_log(x: Real) -> tuple[Real, Real]:
    """The logarithm of a float64, as a sum of two with 64 good bits if it is finite."""
    n, f = _split(x, DOUBLE)
    s = f / (f + 2.0)
    missed = fma(-s, f, fma(s, -2.0, f)) / (1.0 + s)  # what rounding `s` took from the logarithm
    z, z_low = two_product(s, s)
    cube, cube_low = two_product(s, z)
    factor, factor_low = two_sum(TWO_THIRDS[0], z * polynomial(z, DOUBLE.fits.long_log))
    tail, tail_low = two_product(cube, factor)
    tail_low = fma(cube, factor_low + TWO_THIRDS[1], fma(fma(s, z_low, cube_low), factor, tail_low))
    near, near_low = two_sum(s + s, tail)
    high, low = two_sum(_with_specials(n, x, DOUBLE) * DOUBLE.fits.ln2[0], near)
    return high, fma(n, DOUBLE.fits.ln2[1], low + (near_low + (tail_low + missed)))


@unfused
def log10(x: Real, form: Format) -> Real:
    """Uses the long logarithms, so that powers of ten give whole numbers."""
    if form.real is np.float32:
        return np.float32(_long_log_single(x) * LOG10_E[0])
    high, low = long_log(x)
    result = fma(high, LOG10_E[0], fma(high, LOG10_E[1], low * LOG10_E[0]))
    return high if abs(high) == math.inf else result


@unfused
def _positive_power_single(a: Real, y: Real) -> Real:
    limit = np.float64(SINGLE.exp_range)
    product = clamp(_long_log_single(a) * np.float64(y), -limit, limit)
    shifted = fma(product, LOG2_E, DOUBLE.rounder + DOUBLE.bias)
    r = fma(shifted - (DOUBLE.rounder + DOUBLE.bias), -LN2, product)
    return np.float32(exp_near_zero(r, SINGLE) * power_of_two(bitcast(shifted, np.uint64), DOUBLE))


@unfused
def _positive_power_double(a: Real, y: Real) -> Real:
    high, low = long_log(a)
    product, product_low = two_product(high, y)
    limit = np.float64(DOUBLE.exp_range)
    product_low = fma(low, y, product_low) if abs(product) < limit else np.float64(0)
    return scale(*long_exp(clamp(product, -limit, limit), product_low), DOUBLE)


@unfused
def _three_halves(a: Real, is_inverse: Real, form: Format) -> Real:
    """`a**1.5`, or its inverse, from a square root. Inverse-square laws need these."""
    if form.real is np.float32:
        wide = np.float64(a) * math.sqrt(np.float64(a))
        return np.float32(np.divide(1.0, wide) if is_inverse else wide)
    # With `a` scaled towards 1, no step overflows or underflows unless the result does.
    is_large = a > 1
    a *= 2.0**-200 if is_large else 2.0**200
    root = math.sqrt(a)
    high, low = two_product(a, root)
    low = fma(0.5 * root, fma(-root, root, a), low)
    if is_inverse:
        inverse = np.divide(1.0, high)
        high, low = inverse, inverse * fma(-inverse, low, fma(-inverse, high, 1.0))
    result = high + low if abs(low) < math.inf else high
    return result * (2.0**300 if is_large != is_inverse else 2.0**-300)


@unfused
def power(x: Real, y: Real, form: Format) -> Real:
    """Errs by less than half an ulp before the last rounding, so exact powers come out exact."""
    a = abs(x)
    if form.real is np.float32:
        result = _positive_power_single(a, y)
    else:
        result = _positive_power_double(a, y)
    if abs(y) == 1.5:  # for a constant `y`, the unused computation is folded away
        result = _three_halves(a, y < 0, form)
    if not (x > 0) & (result == result):
        whole = np.rint(y) == y
        odd = whole & (np.rint(0.5 * y) != 0.5 * y)
        is_one = (y == 0) | (x == 1) | ((a == 1) & (abs(y) == math.inf))
        result = np.copysign(result, x) if odd else result
        result = form.real(math.nan) if (x < 0) & (a < math.inf) & (not whole) else result
        result = form.real(1) if is_one else result
    return result


@unfused
def cbrt(x: Real, form: Format) -> Real:
    """Halley's method, which triples the good bits, from a guess with ten. Exact for a cube."""
    n, f = _split(abs(x), form)
    shifted = fma(n, 1 / 3, form.rounder + form.bias)
    left = fma(shifted - (form.rounder + form.bias), -3.0, n)  # -1, 0 or 1 octaves
    rest = (1.0 + f) * _raised(2.0, left)
    root = polynomial(f, (5 / 81, -1 / 9, 1 / 3, 1.0)) * _raised(2 ** (1 / 3), left)
    for _ in (1,) if form.real is np.float32 else (1, 2):
        error = fma(root * root, root, -rest)
        root = fma(-root, error / fma(rest, 3.0, error + error), root)
    root *= power_of_two(bitcast(shifted, form.unsigned), form)
    return times_sign(root, x, form) if (x != 0) & (abs(x) < math.inf) else x


@unfused
def _raised(base: float, n: Real) -> Real:
    """`base**n` for `n` of -1, 0 or 1, by the parabola through those points."""
    return polynomial(n, ((base + 1 / base) / 2 - 1, (base - 1 / base) / 2, 1.0))
