"""The exact remainder of two floats, without the C library's loop over their bits."""

from __future__ import annotations

import math

import numpy as np

from lanewise.language import fma
from lanewise.mathlib.floats import Format, Real, unfused


@unfused
def fmod(x: Real, y: Real, form: Format) -> Real:
    """If `a - n * b` is smaller than `b` in size, it has no more bits than `b`, and so is exact.

    The quotient may have been rounded up to `n`. One that is too large to be near enough, or is not
    finite, is left to the library.
    """
    a, b = abs(x), abs(y)
    rest = fma(-np.trunc(a / b), b, a)
    result = np.copysign(rest + b if rest < 0 else rest, x)
    if not abs(rest) < b:
        result = math.fmod(x, y)
    return result
