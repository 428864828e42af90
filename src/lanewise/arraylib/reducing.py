"""Sums, extremes and statistics."""

import builtins
import math

import numpy as np

from lanewise.arraylib.axes import along, each_line, floating, to_end, widened
from lanewise.errors import CompileError
from lanewise.language.arrays import is_constant, streamed
from lanewise.language.ranges import independent_range

#: A long row is totalled in so many parts, which are then joined in pairs.
PARTS = 8


def fold(combine, a, start):
    """Combines all the elements. The order depends on the shape alone, and suits vector code."""
    return _fold_rows(combine, streamed(a), start)


def _fold_rows(combine, a, start):
    total = start
    if a.ndim > 1:
        for row in a:
            total = combine(total, _fold_rows(combine, row, start))
        return total
    if a.dtype.kind in "biu":  # any order gives the same, so a back end may choose one
        for k in range(len(a)):
            total = combine(total, a[k])
        return total
    whole = len(a) // PARTS * PARTS
    if whole:
        p = np.full(PARTS, start)
        is_small = is_constant(len(a)) and len(a) <= 2 * PARTS  # a plain loop is then unrolled
        for first in range(0, whole, PARTS):
            for k in range(PARTS) if is_small else independent_range(PARTS):
                p[k] = combine(p[k], a[first + k])
        left = combine(combine(p[0], p[1]), combine(p[2], p[3]))
        total = combine(left, combine(combine(p[4], p[5]), combine(p[6], p[7])))
    for k in range(builtins.min(len(a) - whole, PARTS - 1)):  # the limit is for the cost model
        total = combine(total, a[whole + k])
    return total


def total(a):
    return fold(np.add, a, a.dtype.type(0))


def _array(a):
    a = np.asarray(a)
    return a if isinstance(a, np.ndarray) else np.array([a])


def sum(a, axis=None, dtype=None, *, keepdims=False):
    return along(total, widened(_array(a), dtype), axis, keepdims)


def prod(a, axis=None, dtype=None, *, keepdims=False):
    a = widened(_array(a), dtype)
    return along(lambda part: fold(np.multiply, part, a.dtype.type(1)), a, axis, keepdims)


def _limit(dtype, is_highest):
    """The highest or the lowest number of a type."""
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).max if is_highest else np.iinfo(dtype).min)
    if dtype.kind == "b":
        return np.bool_(is_highest)
    return np.result_type(dtype, np.float32).type(math.inf if is_highest else -math.inf)


def _extreme(combine, start, a, axis, keepdims):
    def of_part(part):
        assert part.size, f"an array of shape {part.shape} has no minimum or maximum"
        return fold(combine, part, start)

    return along(of_part, a, axis, keepdims)


def min(a, axis=None, *, keepdims=False):
    a = _array(a)
    return _extreme(np.minimum, _limit(a.dtype, True), a, axis, keepdims)


def max(a, axis=None, *, keepdims=False):
    a = _array(a)
    return _extreme(np.maximum, _limit(a.dtype, False), a, axis, keepdims)


def nanmin(a, axis=None, *, keepdims=False):
    a = _array(a)
    start = a.dtype.type(math.nan) if a.dtype.kind == "f" else _limit(a.dtype, True)
    return _extreme(np.fmin, start, a, axis, keepdims)


def nanmax(a, axis=None, *, keepdims=False):
    a = _array(a)
    start = a.dtype.type(math.nan) if a.dtype.kind == "f" else _limit(a.dtype, False)
    return _extreme(np.fmax, start, a, axis, keepdims)


def ptp(a, axis=None, *, keepdims=False):
    return max(a, axis, keepdims=keepdims) - min(a, axis, keepdims=keepdims)


def _place_of_extreme(a, is_least):
    """The first place of the extreme, or of a NaN."""
    assert a.size, f"an array of shape {a.shape} has no minimum or maximum"
    start = _limit(a.dtype, is_least), np.int64(0), np.int64(a.size)
    _, place, first_nan = _search_rows(streamed(a), is_least, 0, *start)
    return first_nan if first_nan < a.size else place


def _search_rows(a, is_least, before, best, place, first_nan):
    """Updates the extreme, its place and the first NaN's. `before` elements precede `a`."""
    for k in range(len(a)):
        x = a[k]
        if a.ndim > 1:
            found = _search_rows(x, is_least, before + k * x.size, best, place, first_nan)
            best, place, first_nan = found
        else:
            if x < best if is_least else x > best:
                best, place = x, before + k
            if x != x:
                first_nan = builtins.min(first_nan, before + k)
    return best, place, first_nan


def argmin(a, axis=None, *, keepdims=False):
    return along(lambda part: _place_of_extreme(part, True), _array(a), axis, keepdims)


def argmax(a, axis=None, *, keepdims=False):
    return along(lambda part: _place_of_extreme(part, False), _array(a), axis, keepdims)


def any(a, axis=None, *, keepdims=False):
    return along(lambda part: fold(np.logical_or, part, np.False_), _array(a) != 0, axis, keepdims)


def all(a, axis=None, *, keepdims=False):
    return along(lambda part: fold(np.logical_and, part, np.True_), _array(a) != 0, axis, keepdims)


def count_nonzero(a, axis=None, *, keepdims=False):
    return sum(_array(a) != 0, axis, keepdims=keepdims)


def _mean(a):
    return total(a) / a.size


def _for_mean(a, dtype):
    if dtype is not None and np.dtype(dtype).kind in "biu":
        raise CompileError("a mean needs a floating-point `dtype`", help="cast the result instead")
    return widened(floating(_array(a)), dtype)


def mean(a, axis=None, dtype=None, *, keepdims=False):
    return along(_mean, _for_mean(a, dtype), axis, keepdims)


def squares(a):
    """The square of each element's magnitude."""
    return a.real * a.real + a.imag * a.imag if a.dtype.kind == "c" else a * a


def var(a, axis=None, dtype=None, *, ddof=0, keepdims=False):
    a = _for_mean(a, dtype)
    deviations = squares(a - mean(a, axis, keepdims=axis is not None))
    return along(
        lambda part: total(part) / builtins.max(part.size - ddof, 0), deviations, axis, keepdims
    )


def std(a, axis=None, dtype=None, *, ddof=0, keepdims=False):
    return np.sqrt(var(a, axis, dtype, ddof=ddof, keepdims=keepdims))


def average(a, axis=None, weights=None, *, keepdims=False):
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    a, weights = _array(a), _array(weights)
    axes = tuple(range(a.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    a, last = to_end(a, axes), tuple(range(-len(axes), 0))
    weights = to_end(weights, axes) if weights.ndim == a.ndim else weights
    assert weights.shape == a.shape or weights.shape == a.shape[-len(axes) :], (
        "the weights must have the shape of the array, or of the axes that are averaged"
    )
    if a.dtype.kind in "biu":
        weights = weights.astype(np.result_type(weights.dtype, np.float64))
    scale = sum(weights, last)
    if np.any(scale == 0):
        raise ZeroDivisionError("the weights add up to zero")
    result = sum(a * weights, last) / scale
    return np.expand_dims(result, axes) if keepdims else result


def nansum(a, axis=None, dtype=None, *, keepdims=False):
    a = _array(a)
    return sum(np.where(a == a, a, a.dtype.type(0)), axis, dtype, keepdims=keepdims)


def nanprod(a, axis=None, dtype=None, *, keepdims=False):
    a = _array(a)
    return prod(np.where(a == a, a, a.dtype.type(1)), axis, dtype, keepdims=keepdims)


def _place_past_nans(a, is_least):
    assert not all(a != a), "all the numbers are NaN"
    return _place_of_extreme(np.where(a == a, a, a.dtype.type(_limit(a.dtype, is_least))), is_least)


def nanargmin(a, axis=None, *, keepdims=False):
    return along(lambda part: _place_past_nans(part, True), _array(a), axis, keepdims)


def nanargmax(a, axis=None, *, keepdims=False):
    return along(lambda part: _place_past_nans(part, False), _array(a), axis, keepdims)


def nanmean(a, axis=None, dtype=None, *, keepdims=False):
    a = _for_mean(a, dtype)
    return nansum(a, axis, keepdims=keepdims) / sum(a == a, axis, keepdims=keepdims)


def allclose(a, b, rtol=1e-5, atol=1e-8):
    return all(np.isclose(a, b, rtol, atol))


def array_equal(a1, a2):
    a1, a2 = _array(a1), _array(a2)
    return a1.ndim == a2.ndim and a1.shape == a2.shape and all(a1 == a2)


def _accumulated(combine, start, a, axis, dtype):
    def scan(source, target):
        so_far = source.dtype.type(start)
        for k in range(len(source)):
            so_far = target[k] = combine(so_far, source[k])

    a = widened(_array(a), dtype)
    if axis is None and a.ndim > 1:
        return _accumulated(combine, start, a.flatten(), 0, dtype)
    result, along_axis = np.empty(a.shape, a.dtype), 0 if axis is None else axis
    each_line(scan, to_end(streamed(a), along_axis), to_end(result, along_axis))
    return result


def cumsum(a, axis=None, dtype=None):
    return _accumulated(np.add, -0.0, a, axis, dtype)


def cumprod(a, axis=None, dtype=None):
    return _accumulated(np.multiply, 1, a, axis, dtype)


def nancumsum(a, axis=None, dtype=None):
    a = _array(a)
    return cumsum(np.where(a == a, a, a.dtype.type(0)), axis, dtype)


def nancumprod(a, axis=None, dtype=None):
    a = _array(a)
    return cumprod(np.where(a == a, a, a.dtype.type(1)), axis, dtype)
