"""Medians and quantiles."""

import operator

import numpy as np

from lanewise.arraylib.axes import along, floating
from lanewise.arraylib.ordering import sort, sort_line
from lanewise.arraylib.selecting import tabulated
from lanewise.errors import CompileError


def one_quantile(a, q, ranked):
    """`ranked(a, first, last)` is a flat copy, in order at those places, with any NaN last."""
    assert 0 <= q <= 1, f"a quantile must be from 0 to 1, and this is {q}"
    assert a.size, f"an array of shape {a.shape} has no quantiles"
    if isinstance(q, int | np.integer):  # NumPy then gives an element, in its own type
        return a.max() if q else a.min()
    place = q * (a.size - 1)
    ordered = ranked(floating(a), int(place), int(place) + 1)
    low, high = ordered[int(place)], ordered[min(int(place) + 1, len(ordered) - 1)]
    fraction = type(low + q)(place - int(place))
    between = low + (high - low) * fraction
    between = high - (high - low) * (1 - fraction) if fraction >= 0.5 else between
    return between if ordered[-1] == ordered[-1] else ordered[-1]


def _already_sorted(a, first, last):
    return a


def _in_order(a):
    """The elements sorted, unless one is NaN, in which case the last is NaN.

    That is all a quantile needs, and a plain `<` makes the sort much quicker.
    """
    line = a.flatten()
    if line.dtype.kind != "f":
        return sort(line)
    has_nan = np.any(line != line)
    sort_line(line, operator.lt)
    if has_nan:
        line[-1] = np.nan
    return line


def _numbers_in_order(a):
    """The elements that are not NaN, sorted, or one NaN if there are none.

    NaNs are cut off after the sort, so that every lane sorts the same number of elements.
    """
    return sort(a, None)[: max(np.sum(a == a), 1)]


def _quantiles(in_order, a, q, axis, keepdims):
    a = np.asarray(a)
    if not np.ndim(q):
        return along(
            lambda part: one_quantile(in_order(part), q, _already_sorted), a, axis, keepdims
        )
    if axis is not None or keepdims:
        raise CompileError(
            "in a kernel, several quantiles must be of the whole array", help="loop over them"
        )
    ordered = in_order(a)
    return tabulated(lambda each: one_quantile(ordered, each, _already_sorted), np.asarray(q))


def quantile(a, q, axis=None, *, keepdims=False):
    return _quantiles(_in_order, a, q, axis, keepdims)


def nanquantile(a, q, axis=None, *, keepdims=False):
    return _quantiles(_numbers_in_order, a, q, axis, keepdims)


def _as_fraction(percent):
    return (np.asarray(percent) if np.ndim(percent) else percent) / 100


def percentile(a, q, axis=None, *, keepdims=False):
    return quantile(a, _as_fraction(q), axis, keepdims=keepdims)


def nanpercentile(a, q, axis=None, *, keepdims=False):
    return nanquantile(a, _as_fraction(q), axis, keepdims=keepdims)


def one_median(a, ranked):
    if not a.size:
        return a.dtype.type(np.nan)
    half = a.size // 2
    ordered = ranked(a, half - 1, half)
    middle = ordered[half] if a.size % 2 else (ordered[max(half - 1, 0)] + ordered[half]) / 2
    return middle if ordered[-1] == ordered[-1] else ordered[-1]


def median(a, axis=None, *, keepdims=False):
    a = floating(np.asarray(a))
    return along(lambda part: one_median(_in_order(part), _already_sorted), a, axis, keepdims)


def nanmedian(a, axis=None, *, keepdims=False):
    a = floating(np.asarray(a))
    return along(
        lambda part: one_median(_numbers_in_order(part), _already_sorted), a, axis, keepdims
    )
