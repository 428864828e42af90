"""Choosing elements, by a mask, by their places or by their size."""

import math

import numpy as np

from lanewise.arraylib.axes import axis_number
from lanewise.errors import CompileError
from lanewise.language import ctz, popcount
from lanewise.language.arrays import streamed, tabulate


def _flat_pair(a, mask):
    assert a.shape[: mask.ndim] == mask.shape, (
        f"a mask of shape {mask.shape} cannot index an array of shape {a.shape}"
    )
    return mask if mask.ndim == 1 else mask.flatten()


def _item(a, mask, k):
    """The part of `a` at the place `k` of the flattened mask."""
    return a[unravelled(k, mask.shape)]


def masked(a, mask):
    flags = streamed(_flat_pair(a, mask))
    result, count = np.empty((len(flags), *a.shape[mask.ndim :]), a.dtype), 0
    for first in range(0, len(flags), 64):
        # Vector code packs 64 flags into a word. A loop over its set bits then needs no branch.
        bits = np.uint64(0)
        for j in range(min(len(flags) - first, 64)):
            bits |= np.uint64(flags[first + j]) << np.uint64(j)
        chosen = np.int64(popcount(bits))
        for j in range(chosen):
            result[count + j] = _item(a, mask, first + np.int64(ctz(bits)))
            bits &= bits - np.uint64(1)
        count += chosen
    return result[:count]


def store_masked(a, mask, value):
    _store_flagged(a, mask, np.array(value) if np.ndim(value) else value)


def _store_flagged(a, mask, value):
    flags, has_one_for_each = _flat_pair(a, mask).copy(), np.ndim(value) > a.ndim - mask.ndim
    if has_one_for_each:
        chosen = flags.sum()
        assert len(value) in (1, chosen), f"cannot store {len(value)} values in {chosen} places"
    count = 0
    for k in range(len(flags)):
        if flags[k]:
            place = unravelled(k, mask.shape)
            a[place] = value[min(count, len(value) - 1)] if has_one_for_each else value
            count += 1


def unravel_index(indices, shape):
    size = math.prod(shape)
    assert np.all((indices >= 0) & (indices < size)), f"an index is out of range for {size} places"
    return unravelled(indices, shape)


def unravelled(indices, shape):
    """`unravel_index`, for indices that are known to be in range."""
    if len(shape) == 1:
        return (indices,)
    return (*unravelled(indices // shape[-1], shape[:-1]), indices % shape[-1])


def flatnonzero(a):
    flags = np.asarray(a).flatten() != 0
    return masked(np.arange(len(flags)), flags)


def nonzero(a):
    return unravelled(flatnonzero(a), np.shape(a))


def take(a, indices, axis=None):
    a, indices = np.asarray(a), np.asarray(indices)
    indices = np.int64(indices) if indices.dtype == bool else indices
    k = 0 if axis is None else axis_number(axis, a.ndim)
    source = a.flatten() if axis is None and a.ndim > 1 else a
    n = source.shape[k]
    assert np.all((-n <= indices) & (indices < n)), f"an index is out of range for the size {n}"
    return source[(*(slice(None),) * k, indices)]


def take_along_axis(arr, indices, axis=-1):
    a, k = np.asarray(arr), axis_number(axis, np.ndim(arr))
    assert indices.ndim == a.ndim and all(
        n == m for at, (n, m) in enumerate(zip(a.shape, indices.shape, strict=True)) if at != k
    ), f"in a kernel, the shapes {a.shape} and {indices.shape} may differ only along axis {k}"
    n = a.shape[k]
    assert np.all((-n <= indices) & (indices < n)), f"an index is out of range for the size {n}"
    return tabulate(indices.shape, lambda *at: a[(*at[:k], indices[at], *at[k + 1 :])])


def extract(condition, arr):
    return take(np.ravel(arr), flatnonzero(condition))


def select(condlist, choicelist, default=0):
    conditions, choices = tuple(condlist), tuple(choicelist)
    if not len(conditions) == len(choices) > 0:
        raise CompileError(
            "`select` needs a choice for each condition", help="pass as many of each"
        )
    if len(conditions) == 1:
        return np.where(conditions[0], choices[0], default)
    return np.where(conditions[0], choices[0], select(conditions[1:], choices[1:], default))


def isposinf(x):
    return np.equal(x, np.inf)


def isneginf(x):
    return np.equal(x, -np.inf)


def iscomplex(x):
    return tabulated(lambda z: np.not_equal(z.imag, 0), x)


def isreal(x):
    return tabulated(lambda z: np.equal(z.imag, 0), x)


def iscomplexobj(x):
    return np.asarray(x).dtype.kind == "c"


def isrealobj(x):
    return not iscomplexobj(x)


def isscalar(element):
    return isinstance(element, (np.generic, int, float, complex, str, bytes))


def clip(a, a_min=None, a_max=None, *, min=None, max=None):
    if min is not None or max is not None:
        return clip(a, a_min if min is None else min, a_max if max is None else max)
    raised = np.array(a) if a_min is None else np.maximum(a, a_min)
    return raised if a_max is None else np.minimum(raised, a_max)


def argwhere(a):
    return np.array(nonzero(a)).T


def isin(element, test_elements):
    options = np.asarray(test_elements)
    return tabulated(lambda x: np.any(options == x), element)


def tabulated(function, values):
    """`function` of a number, or of each element of an array."""
    values = np.asarray(values)
    if not isinstance(values, np.ndarray):
        return function(values)
    return tabulate(values.shape, lambda *at: function(values[at]))
