"""Medians and quantiles."""

import operator

import numpy as np

from lanewise.arraylib.axes import along, floating
from lanewise.arraylib.ordering import precedes, sort, sort_line
from lanewise.arraylib.selecting import tabulated
from lanewise.errors import CompileError
from lanewise.language import bitcast, detach
from lanewise.language.arrays import has_at_most

_MOST_SORTED = 64  # elements; in a longer array, a search is quicker than a sort


def _key(x):
    """An integer whose order is that of the floats, with NaN last."""
    is_wide = isinstance(x, np.float64)
    bits = bitcast(detach(x), np.int64) if is_wide else bitcast(detach(np.float32(x)), np.int32)
    most = type(bits)(np.iinfo(type(bits)).max)
    return most if x != x else bits ^ most if bits < 0 else bits


def _search(line, rank):
    """The elements that a sort would put at `rank` and after it.

    Each pass halves a range that holds both their keys. It reads in order and stores nothing, so it
    suits vector code, along the array or across work-items.
    """
    keys = tabulated(_key, line)
    low, high = keys.min(), keys.max()
    while low < high:
        pivot = (low & high) + ((low ^ high) >> 1)  # their mean, with no overflow
        count, below, above = np.int32(0), low, high
        for key in keys:
            count += np.int32(key <= pivot)
            below = max(below, key if key <= pivot else low)
            above = min(above, high if key <= pivot else key)
        if count == rank + 1:
            low, high = below, above
            break
        low, high = (above, high) if count <= rank else (low, below)
    first = second = np.int32(0)
    for at in range(len(keys)):
        first = max(first, np.int32(at if keys[at] == low else 0))
        second = max(second, np.int32(at if keys[at] == high else 0))
    return line[first], line[second]


def _pair_at(ordered, rank):
    return ordered[rank], ordered[min(rank + 1, len(ordered) - 1)]


def _ranked(a, rank, skips_nans):
    """As `_search`, for any array. Without `skips_nans`, one NaN makes both NaN."""
    line = floating(a).flatten()
    has_nan = not skips_nans and np.any(line != line)
    if has_at_most(line, _MOST_SORTED):
        sort_line(line, precedes if skips_nans else operator.lt)  # a plain `<` is much quicker
        low, high = _pair_at(line, rank)
    else:
        low, high = _search(line, rank)
    nan = line.dtype.type(np.nan)
    return (nan, nan) if has_nan else (low, high)


def _count(a, skips_nans):
    """The elements that take part. If all are NaN, one does."""
    return max(np.sum(a == a), 1) if skips_nans else a.size


def _quantile(a, q, skips_nans, ranked):
    """`ranked(rank)` gives the elements of that rank and of the next."""
    assert 0 <= q <= 1, f"a quantile must be from 0 to 1, and this is {q}"
    assert a.size, f"an array of shape {a.shape} has no quantiles"
    if isinstance(q, int | np.integer):  # NumPy then gives an element, in its own type
        if skips_nans:
            return np.nanmax(a) if q else np.nanmin(a)
        return a.max() if q else a.min()
    last = _count(a, skips_nans) - 1
    rank = int(q * last)
    low, high = ranked(rank)
    high = high if rank < last else low
    fraction = type(low + q)(q * last - rank)
    between = low + (high - low) * fraction
    return high - (high - low) * (1 - fraction) if fraction >= 0.5 else between


def _quantiles(a, q, axis, keepdims, skips_nans):
    def of_part(part):
        return _quantile(part, q, skips_nans, lambda rank: _ranked(part, rank, skips_nans))

    if not np.ndim(q):
        return along(of_part, np.asarray(a), axis, keepdims)
    if axis is not None or keepdims:
        raise CompileError(
            "in a kernel, several quantiles must be of the whole array", help="loop over them"
        )
    ordered = sort(a, None)

    def ranked(rank):
        has_nan = not skips_nans and ordered[-1] != ordered[-1]
        return _pair_at(floating(ordered), len(ordered) - 1 if has_nan else rank)

    return tabulated(lambda each: _quantile(ordered, each, skips_nans, ranked), np.asarray(q))


def quantile(a, q, axis=None, *, keepdims=False):
    return _quantiles(a, q, axis, keepdims, skips_nans=False)


def nanquantile(a, q, axis=None, *, keepdims=False):
    return _quantiles(a, q, axis, keepdims, skips_nans=True)


def _as_fraction(percent):
    return (np.asarray(percent) if np.ndim(percent) else percent) / 100


def percentile(a, q, axis=None, *, keepdims=False):
    return quantile(a, _as_fraction(q), axis, keepdims=keepdims)


def nanpercentile(a, q, axis=None, *, keepdims=False):
    return nanquantile(a, _as_fraction(q), axis, keepdims=keepdims)


def _median(a, skips_nans):
    if not a.size:
        return a.dtype.type(np.nan)
    count = _count(a, skips_nans)
    low, high = _ranked(a, (count - 1) // 2, skips_nans)
    return (low if count % 2 else (low + high) / 2) + 0  # NumPy's is never -0.0


def median(a, axis=None, *, keepdims=False):
    a = floating(np.asarray(a))
    return along(lambda part: _median(part, skips_nans=False), a, axis, keepdims)


def nanmedian(a, axis=None, *, keepdims=False):
    a = floating(np.asarray(a))
    return along(lambda part: _median(part, skips_nans=True), a, axis, keepdims)
