"""The circular functions, their inverses, and hypot."""

from __future__ import annotations

import math

import numpy as np

from lanewise.language import bitcast, fma
from lanewise.mathlib.floats import Format, Real, polynomial, unfused


@unfused
def _odd_series(t: Real, square: Real, terms: tuple[float, ...]) -> Real:
    return fma(t * square, polynomial(square, terms), t)


@unfused
def _quadrant(x: Real, form: Format) -> tuple[Real, Real]:
    """Bits that end in `n`, and `r`, such that `abs(x) = n * pi / 2 + r`."""
    r = abs(x)
    shifted = fma(r, 2 / math.pi, form.rounder)
    n = shifted - form.rounder
    for part in form.fits.half_pi:
        r = fma(n, -part, r)
    return bitcast(shifted, form.unsigned), r


@unfused
def _sin_cos(r: Real, form: Format) -> tuple[Real, Real]:
    square = r * r
    return _odd_series(r, square, form.fits.sin), fma(
        square, polynomial(square, form.fits.cos), 1.0
    )


@unfused
def sin_by_quadrant(quadrant: Real, r: Real, form: Format) -> Real:
    """sin(quadrant * pi / 2 + r), for `r` within about pi / 4 of zero."""
    sine, cosine = _sin_cos(r, form)
    result = sine if quadrant & 1 == 0 else cosine
    return result if quadrant & 2 == 0 else -result


@unfused
def _times_sign(result: Real, x: Real, form: Format) -> Real:
    sign = bitcast(x, form.unsigned) & bitcast(form.real(-0.0), form.unsigned)
    return bitcast(bitcast(result, form.unsigned) ^ sign, form.real)


@unfused
def sin(x: Real, form: Format) -> Real:
    quadrant, r = _quadrant(x, form)
    result = _times_sign(sin_by_quadrant(quadrant, r, form), x, form)
    if abs(x) > form.angle_range:
        result = np.sin(x)
    return result


@unfused
def cos(x: Real, form: Format) -> Real:
    quadrant, r = _quadrant(x, form)
    result = sin_by_quadrant(quadrant + 1, r, form)
    if abs(x) > form.angle_range:
        result = np.cos(x)
    return result


@unfused
def tan(x: Real, form: Format) -> Real:
    quadrant, r = _quadrant(x, form)
    sine, cosine = _sin_cos(r, form)
    even = quadrant & 1 == 0
    result = _times_sign((sine if even else -cosine) / (cosine if even else sine), x, form)
    if abs(x) > form.angle_range:
        result = np.tan(x)
    return result


@unfused
def _turned(quarters: Real, angle: Real, form: Format) -> Real:
    """quarters * pi / 2 + angle"""
    return fma(quarters, form.fits.half_pi[0], fma(quarters, form.fits.half_pi[1], angle))


@unfused
def atan2(y: Real, x: Real, form: Format) -> Real:
    rise, run = abs(y), abs(x)
    steep, backward = rise > run, np.copysign(form.real(1), x) < 0
    t = (run if steep else rise) / (rise if steep else run)
    diagonal = rise if rise == 0 else form.real(1)
    t = diagonal if rise == run else t  # both may be zero, or infinite
    angle = _odd_series(t, t * t, form.fits.atan)
    quarters = form.real(1) if steep else form.real(2) if backward else form.real(0)
    return np.copysign(_turned(quarters, -angle if steep ^ backward else angle, form), y)


@unfused
def atan(x: Real, form: Format) -> Real:
    return atan2(x, form.real(1), form)


@unfused
def _arc(x: Real, form: Format) -> Real:
    """asin(abs(x)) up to a half, and acos(abs(x)) beyond."""
    a = abs(x)
    square = fma(a, -0.5, 0.5) if a > 0.5 else a * a
    angle = _odd_series(np.sqrt(square) if a > 0.5 else a, square, form.fits.asin)
    return 2.0 * angle if a > 0.5 else angle


@unfused
def asin(x: Real, form: Format) -> Real:
    arc = _arc(x, form)
    return np.copysign(_turned(form.real(1), -arc, form) if abs(x) > 0.5 else arc, x)


@unfused
def acos(x: Real, form: Format) -> Real:
    arc = np.copysign(_arc(x, form), x)
    quarters = form.real(0) if x > 0.5 else form.real(2) if x < -0.5 else form.real(1)
    return _turned(quarters, arc if abs(x) > 0.5 else -arc, form)


@unfused
def hypot(x: Real, y: Real, form: Format) -> Real:
    """Scales by a power of two where a square would overflow or underflow."""
    size, far = abs(x) + abs(y), 2.0 ** (form.bias * 3 // 4)
    huge, tiny = size > 2.0 ** (form.bias // 3), size < 2.0 ** -(form.bias // 3)
    factor = form.real(1 / far) if huge else form.real(far) if tiny else form.real(1)
    undo = form.real(far) if huge else form.real(1 / far) if tiny else form.real(1)
    a, b = x * factor, y * factor
    infinite = (abs(x) == math.inf) | (abs(y) == math.inf)  # even beside a NaN
    return form.real(math.inf) if infinite else np.sqrt(fma(a, a, b * b)) * undo
