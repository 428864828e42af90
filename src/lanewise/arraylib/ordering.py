"""Sorting and searching. As in NumPy, NaN comes last."""

import numpy as np

from lanewise.arraylib.axes import each_line, floating, to_end
from lanewise.arraylib.selecting import tabulated
from lanewise.errors import CompileError
from lanewise.language import clz

#: An index that is masked with this cannot be negative, so it needs no test for that.
_NO_SIGN = 2**63 - 1


def precedes(a, b):
    return (a < b) | ((b != b) & (a == a))


def precedes_stably(one, other):
    """For two keys, each with its place."""
    (a, p), (b, q) = one, other
    return precedes(a, b) | (~precedes(b, a) & (p < q))


def merge_exchange(n, order):
    """Batcher's sorting network: calls `order(i, j)` on pairs of places with `i < j`.

    The places do not depend on the data, so the lanes of a vector stay together.
    """
    levels = 64 - clz(max(n - 1, 0))
    for level in range(levels - 1, -1, -1):
        run = 1 << level
        for step in range(levels, level, -1):
            is_first = step == levels
            first, distance = (0, run) if is_first else (run, (1 << step) - run)
            # Every other run of places takes part. Most runs are too short for a loop of their own.
            span = max(n - distance - first, 0)
            for pair in range((span >> level + 1 << level) + min(span & 2 * run - 1, run)):
                i = first + pair + (pair & -run)
                order(i & _NO_SIGN, i + distance & _NO_SIGN)


def sort_line(line, precedes=precedes):
    def order(i, j):
        a, b = line[i], line[j]
        is_wrong = precedes(b, a)
        line[i], line[j] = b if is_wrong else a, a if is_wrong else b

    merge_exchange(len(line), order)


def _check_kind(kind):
    if kind not in (None, "quicksort", "mergesort", "heapsort", "stable"):
        raise CompileError(f"there is no sort of the kind {kind}", help="leave `kind` out")


def sort_in_place(a, axis=-1, kind=None, *, stable=None):
    _check_kind(kind)
    each_line(sort_line, to_end(np.asarray(a), axis))


def sort(a, axis=-1, kind=None, *, stable=None):
    result = np.asarray(a).flatten() if axis is None else np.array(a)
    sort_in_place(result, -1 if axis is None else axis, kind)
    return result


def _argsort_line(keys, places):
    def order(i, j):
        a, b, p, q = keys[i], keys[j], places[i], places[j]
        is_wrong = precedes_stably((b, q), (a, p))
        keys[i], keys[j] = b if is_wrong else a, a if is_wrong else b
        places[i], places[j] = q if is_wrong else p, p if is_wrong else q

    for k in range(len(keys)):
        places[k] = k
    merge_exchange(len(keys), order)


def argsort(a, axis=-1, kind=None, *, stable=None):
    """It is always stable."""
    _check_kind(kind)
    keys = np.asarray(a).flatten() if axis is None else np.array(a)
    places, axis = np.empty(keys.shape, np.int64), -1 if axis is None else axis
    each_line(_argsort_line, to_end(keys, axis), to_end(places, axis))
    return places


def partition(a, kth, axis=-1):
    return sort(a, axis)


def argpartition(a, kth, axis=-1):
    return argsort(a, axis)


def searchsorted(a, v, side="left"):
    if side not in ("left", "right"):
        raise CompileError("`side` must be 'left' or 'right'", help="use a literal")
    a = np.asarray(a)
    if a.ndim != 1:
        raise CompileError("`searchsorted` needs an array with one axis", help="pass one row")

    def place(x):
        low, high = np.int64(0), len(a)
        for _ in range(64 - clz(len(a))):
            middle = min((low + high) >> 1, len(a) - 1)
            is_after = precedes(a[middle], x) if side == "left" else ~precedes(x, a[middle])
            low, high = (middle + 1, high) if is_after else (low, middle)
        return low

    return tabulated(place, v)


def digitize(x, bins, right=False):
    bins, side = np.asarray(bins), "left" if right else "right"
    assert np.all(bins[:-1] <= bins[1:]), "in a kernel, the bins of `digitize` must rise"
    return searchsorted(bins, x, side)


def _gap(low, high):
    """`high - low`, which does not wrap for narrow integers."""
    are_integers = isinstance(low, np.integer) and isinstance(high, np.integer)
    return np.uint64(high) - np.uint64(low) if are_integers else high - low


def interp(x, xp, fp, left=None, right=None):
    xp, fp = np.asarray(xp), floating(np.asarray(fp))
    assert len(xp) == len(fp) > 0, f"there are {len(xp)} points and {len(fp)} values"

    def value(at):
        k = searchsorted(xp, at, "right") - 1
        if k < 0:
            return fp[0] if left is None else left
        if k == len(xp) - 1:
            return at if at != at else fp[k] if right is None or at == xp[k] else right
        slope = (fp[k + 1] - fp[k]) / _gap(xp[k], xp[k + 1])
        result = slope * _gap(xp[k], at) + fp[k]
        if result == result:
            return result
        # An infinity gave NaN, and the other end may not.
        is_level = at == xp[k] or fp[k] == fp[k + 1]
        return fp[k] if is_level else fp[k + 1] - slope * _gap(at, xp[k + 1])

    return tabulated(value, x)
