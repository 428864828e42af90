"""Counts and estimates that are built from the other functions."""

import numpy as np

from lanewise.arraylib.axes import floating
from lanewise.arraylib.reducing import PARTS
from lanewise.errors import CompileError
from lanewise.language.ranges import independent_range

_STRIP = 128  # values whose bins are estimated together


def _bin_numbers(x):
    x = np.asarray(x)
    if x.dtype.kind not in "biu":
        raise CompileError(f"`bincount` needs integers, not {x.dtype}", help="use `astype(int)`")
    return x.astype(np.uint8) if x.dtype == bool else x


def bincount(x, weights=None, minlength=None):
    if minlength is None:
        return bincount_as_numpy(x, weights)
    x = _bin_numbers(x)
    counts = np.zeros(minlength, np.int64 if weights is None else float)
    assert weights is None or len(weights) == len(x), "`weights` must be as long as the array"
    for k in range(len(x)):
        assert 0 <= x[k] < minlength, (
            f"{x[k]} has no bin: in a kernel `bincount` has just `minlength`, which is {minlength}"
        )
        counts[x[k]] += 1 if weights is None else weights[k]
    return counts


def bincount_as_numpy(x, weights=None, minlength=0):
    """With as many bins as the data need, which only a parallel function has room for."""
    x = _bin_numbers(x)
    assert x.ndim == 1 and minlength >= 0
    return bincount(x, weights, max(int(x.max()) + 1 if len(x) else 0, minlength))


def histogram(a, bins=10, range=None):
    values = floating(np.asarray(a)).flatten()
    if np.ndim(bins):
        edges = np.asarray(bins)
        assert np.all(edges[:-1] <= edges[1:]), "the edges of a histogram's bins must rise"
        counts = np.zeros(len(edges) - 1, np.int64)
        for x in values:
            if len(counts) and edges[0] <= x <= edges[-1]:
                counts[min(np.searchsorted(edges, x, "right"), len(counts)) - 1] += 1
        return counts, edges
    assert bins > 0, f"a histogram cannot have {bins} bins"
    low, high = _extremes(values) if range is None else range
    low, high = (low - 0.5, high + 0.5) if low == high else (low, high)
    assert -np.inf < low < high < np.inf, f"the bins cannot go from {low} to {high}"
    edges = np.linspace(low, high, bins + 1, dtype=values.dtype)
    if range is None and not len(values):  # NumPy then computes the edges in float64
        edges[:] = np.linspace(0.0, 1.0, bins + 1)
    assert np.all(edges[:-1] < edges[1:]), f"{bins} bins are too many from {low} to {high}"
    return _count_in_even_bins(values, edges), edges


def _extremes(values):
    """The least and the greatest, in one pass. NumPy gives an empty array the range 0 to 1."""
    if not len(values):
        return values.dtype.type(0), values.dtype.type(1)
    lows, highs = np.full(PARTS, values[0]), np.full(PARTS, values[0])
    whole = len(values) // PARTS * PARTS
    for first in range(0, whole, PARTS):
        for k in independent_range(PARTS):
            x = values[first + k]
            lows[k], highs[k] = np.minimum(x, lows[k]), np.maximum(x, highs[k])
    low, high = lows.min(), highs.max()
    for x in values[whole:]:
        low, high = np.minimum(x, low), np.maximum(x, high)
    return low, high


def _count_in_even_bins(values, edges):
    """Vector code estimates each value's bin. The edges then correct it, by one at most."""
    last, low, high = len(edges) - 2, edges[0], edges[-1]
    width = float(high) - float(low)
    counts, guesses = np.zeros(last + 1, np.int64), np.empty(_STRIP, np.int32)
    for first in range(0, len(values), _STRIP):
        length = min(len(values) - first, _STRIP)
        for j in independent_range(length):
            guess = np.divide(float(values[first + j]) - float(low), width) * (last + 1)
            guesses[j] = np.int32(np.fmin(np.fmax(guess, 0), last))
        for j in range(length):
            x, k = values[first + j], np.uint32(guesses[j])
            if edges[k] <= x < edges[k + 1]:
                counts[k] += 1
            elif low <= x <= high:
                counts[k - 1 if x < edges[k] else min(k + 1, last)] += 1
    return counts


def unique(ar, *, return_counts=False):
    return distinct(np.sort(ar, None), return_counts)


def distinct(values, return_counts):
    """`unique` of a sorted vector, which it overwrites."""
    counts, found = np.zeros(len(values), np.int64), 0
    for x in values:
        last = values[max(found - 1, 0)]
        if not found or (x != last and last == last):  # all NaNs count as one
            values[found] = x
            found += 1
        if return_counts:
            counts[found - 1] += 1
    return (values[:found], counts[:found]) if return_counts else values[:found]


def _is_among(values, others):
    """`np.isin` for a sorted vector of `others`."""
    return np.searchsorted(others, values) < np.searchsorted(others, values, "right")


def union1d(ar1, ar2):
    return unique(np.append(ar1, ar2))


def intersect1d(ar1, ar2):
    values = unique(ar1)
    found = values[_is_among(values, np.sort(ar2, None)) & (values == values)]
    return found.astype(np.result_type(found.dtype, np.asarray(ar2).dtype))


def setdiff1d(ar1, ar2):
    values = unique(ar1)
    return values[~_is_among(values, np.sort(ar2, None)) | (values != values)]


def setxor1d(ar1, ar2):
    values = np.sort(np.append(unique(ar1), unique(ar2)))
    is_new = np.ones(len(values) + 1, bool)
    is_new[1:-1] = values[1:] != values[:-1]
    return values[is_new[1:] & is_new[:-1]]


def nanvar(a, axis=None, *, ddof=0, keepdims=False):
    a = floating(np.asarray(a))
    deviations = a - np.nanmean(a, axis, keepdims=axis is not None)
    count = np.sum(a == a, axis, keepdims=keepdims) - ddof
    squares = np.where(a == a, abs(deviations) ** 2, 0).sum(axis, keepdims=keepdims)
    return np.where(count > 0, squares / count, np.nan)


def nanstd(a, axis=None, *, ddof=0, keepdims=False):
    return np.sqrt(nanvar(a, axis, ddof=ddof, keepdims=keepdims))


def cov(m, y=None, rowvar=True, *, ddof=1):
    def as_rows(x):
        return np.atleast_2d(x if rowvar else np.transpose(x))

    rows = floating(as_rows(m) if y is None else np.concatenate((as_rows(m), as_rows(y))))
    centred = rows - rows.mean(1, keepdims=True)
    result = centred @ centred.T.conj() / max(rows.shape[1] - ddof, 0)
    return result[0, 0] if y is None and np.ndim(m) == 1 else result


def corrcoef(x, y=None, rowvar=True):
    covariance = cov(x, y, rowvar)
    if not np.ndim(covariance):
        return covariance / covariance
    deviations = np.sqrt(np.diagonal(covariance))
    return np.clip(covariance / deviations[:, None] / deviations, -1, 1)


def trapezoid(y, x=None, dx=1.0):
    y = np.asarray(y)
    return ((dx if x is None else np.diff(x)) * (y[..., 1:] + y[..., :-1]) / 2).sum(-1)
