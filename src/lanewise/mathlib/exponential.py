"""exp, and the functions that are built on it."""

from __future__ import annotations

import math

import numpy as np

from lanewise.language import bitcast, fma
from lanewise.mathlib.floats import Format, Real, at_most, clamp, polynomial, unfused

LN2 = math.log(2)
LOG2_E = 1 / LN2


@unfused
def split_exponent(x: Real, bias: int, form: Format) -> tuple[Real, Real, Real]:
    """`n` and `r` such that `x = n * ln2[0] + r` exactly, and bits that end in `n + bias`."""
    shifted = fma(x, LOG2_E, form.rounder + bias)
    n = shifted - (form.rounder + bias)
    return n, fma(n, -form.fits.ln2[0], x), bitcast(shifted, form.unsigned)


@unfused
def power_of_two(biased: Real, form: Format) -> Real:
    return bitcast(biased << form.fraction_bits, form.real)


@unfused
def scale(x: Real, twice_biased: Real, form: Format) -> Real:
    """`x` times a power of two, in two halves so that it can overflow and underflow."""
    half = twice_biased >> 1
    return x * power_of_two(half, form) * power_of_two(twice_biased - half, form)


@unfused
def _exp_near_zero(r: Real, form: Format) -> Real:
    return fma(fma(polynomial(r, form.fits.exp), r, 1.0), r, 1.0)


@unfused
def exp(x: Real, form: Format) -> Real:
    x = clamp(x, form.real(-form.exp_range), form.real(form.exp_range))
    n, r, exponent = split_exponent(x, 2 * form.bias, form)
    return scale(_exp_near_zero(fma(n, -form.fits.ln2[1], r), form), exponent, form)


@unfused
def exp2(x: Real, form: Format) -> Real:
    x = clamp(x, form.real(-form.exp_range * LOG2_E), form.real(form.exp_range * LOG2_E))
    shifted = x + (form.rounder + 2 * form.bias)
    r = (x - (shifted - (form.rounder + 2 * form.bias))) * LN2
    return scale(_exp_near_zero(r, form), bitcast(shifted, form.unsigned), form)


@unfused
def _expm1_in_range(x: Real, form: Format) -> Real:
    """For `x` whose exponential is far from overflow and underflow."""
    n, r, exponent = split_exponent(x, form.bias, form)
    r = fma(n, -form.fits.ln2[1], r)
    factor = power_of_two(exponent, form)
    return fma(fma(r * r, polynomial(r, form.fits.exp), r), factor, factor - 1.0)


@unfused
def expm1(x: Real, form: Format) -> Real:
    low = form.real(-form.saturation)
    moderate = np.copysign(_expm1_in_range(low if x < low else x, form), x)
    large = exp(x, form)
    return moderate if x < form.saturation else large


@unfused
def tanh(x: Real, form: Format) -> Real:
    grown = _expm1_in_range(at_most(2.0 * abs(x), form.real(form.saturation)), form)
    return np.copysign(grown / (grown + 2.0), x)


@unfused
def erf(x: Real, form: Format) -> Real:
    """log(1 - erf) is nearly a parabola, so one polynomial serves the whole range."""
    a = at_most(abs(x), form.real(form.erf_range))
    return np.copysign(_expm1_in_range(a * polynomial(a, form.fits.erf), form), x)
