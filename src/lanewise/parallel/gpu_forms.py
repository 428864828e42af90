"""NumPy's functions, written with `algorithms` and array expressions for a GPU's arrays.

Each takes those of NumPy's arguments that it can handle. The first is a plain Array that is not
empty. The result is NotImplemented where NumPy must do the work, or raise its own error.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from lanewise import algorithms
from lanewise.algorithms.searching import interpolated
from lanewise.algorithms.selection import compacted, put_rows
from lanewise.algorithms.work import converted
from lanewise.jit.kernel import Kernel
from lanewise.language import Item
from lanewise.parallel import expressions
from lanewise.parallel.expressions import is_usable_on, value_of
from lanewise.parallel.rules import Rules
from lanewise.runtime.array import Array, allocate
from lanewise.runtime.creation import asarray, zeros

#: The values of `kind` for which NumPy's result may be that of a stable sort.
_SORT_KINDS = (None, "stable", "mergesort", "quicksort")


def _elementwise(function: Any, *operands: Any) -> Any:
    return value_of(expressions.apply(function, operands, Rules()))


def _can_combine(a: Array, other: Any) -> bool:
    """Whether `other` is an array with elements, on the device of `a` or on the host."""
    return is_usable_on(other, a.device) and other.size > 0


def _are_real_vectors(a: Array, other: Any) -> bool:
    return _can_combine(a, other) and all(x.ndim == 1 and x.dtype.kind != "c" for x in (a, other))


def without_negative_zero(total: Any) -> Any:
    """NumPy starts a sum at 0.0, so it never gives -0.0."""
    if total.dtype.kind not in "fc":
        return total
    return _elementwise(np.add, total, 0.0) if total.shape else value_of(total) + 0.0


def reduction(name: str, a: Array, /, axis: Any = None) -> Any:
    is_axis = axis is None or (type(axis) is int and -a.ndim <= axis < a.ndim)
    if a.dtype.kind == "c" or not is_axis:
        return NotImplemented
    result = getattr(algorithms, name)(a, axis)
    return without_negative_zero(result) if name in ("sum", "mean") else result


def ptp(a: Array, /) -> Any:
    if a.dtype.kind not in "iuf":
        return NotImplemented
    return np.subtract(value_of(algorithms.max(a)), value_of(algorithms.min(a)))


def count_nonzero(a: Array, /) -> Any:
    count = value_of(algorithms.sum(_elementwise(np.not_equal, a, 0)))
    return type(np.count_nonzero([]))(count)  # the class differs between NumPy's versions


def dot(a: Array, b: Any, /) -> Any:
    is_on_gpu = type(b) is Array and _can_combine(a, b)
    return without_negative_zero(algorithms.dot(a, b)) if is_on_gpu else NotImplemented


def norm(a: Array, /) -> Any:
    if a.dtype.kind != "f":
        return NotImplemented
    return np.sqrt(value_of(algorithms.sum(_elementwise(np.square, a))))


def var(a: Array, /) -> Any:
    if a.dtype.kind == "c":
        return NotImplemented
    a = a if a.dtype.kind == "f" else converted(a, np.dtype(float))
    return algorithms.mean(
        _elementwise(np.square, _elementwise(np.subtract, a, algorithms.mean(a)))
    )


def std(a: Array, /) -> Any:
    return np.sqrt(value_of(var(a))) if a.dtype.kind != "c" else NotImplemented


def average(a: Array, /, *, weights: Any = None) -> Any:
    if weights is None:
        return reduction("mean", a)
    if not (_can_combine(a, weights) and weights.shape == a.shape and a.dtype == weights.dtype):
        return NotImplemented
    if a.dtype not in (np.float32, np.float64):
        return NotImplemented
    scale = reduction("sum", asarray(weights, device=a.device))
    return (
        reduction("sum", _elementwise(np.multiply, a, weights)) / scale if scale else NotImplemented
    )


def clip(a: Array, low: Any, high: Any, /) -> Any:
    """Of floats, by Python's own numbers. With two limits, a zero at either keeps its sign."""
    limits = [x for x in (low, high) if x is not None]
    if not (
        a.dtype.kind == "f" and limits and all(type(x) in (int, float) and x == x for x in limits)
    ):
        return NotImplemented
    if len(limits) == 1:
        return _elementwise(np.minimum if low is None else np.maximum, a, *limits)
    for is_beyond, limit in (np.less, low), (np.greater, high):
        a = _elementwise(np.where, _elementwise(is_beyond, a, limit), limit, a)
    return a


def median(a: Array, /) -> Any:
    if a.dtype.kind == "c":
        return NotImplemented
    ordered = algorithms.sort(a.reshape(-1))
    if np.isnan(last := ordered[-1]):
        return last
    return np.mean(np.asarray(ordered[(a.size - 1) // 2 : a.size // 2 + 1]))


def quantile(a: Array, q: Any, /) -> Any:
    """NumPy interpolates between the two nearest elements, so that the bits are its own."""
    if not (a.dtype == np.float64 and type(q) in (int, float) and 0 <= q <= 1):
        return NotImplemented
    ordered = algorithms.sort(a.reshape(-1))
    if np.isnan(last := ordered[-1]):
        return last
    below, share = divmod((a.size - 1) * float(q), 1)
    nearest = np.asarray(ordered[int(below) : int(below) + 2])
    return np.quantile(nearest, share) if np.isfinite(nearest).all() else NotImplemented


def percentile(a: Array, q: Any, /) -> Any:
    return quantile(a, q / 100) if type(q) in (int, float) else NotImplemented


def diff(a: Array, /) -> Any:
    subtract = np.not_equal if a.dtype == bool else np.subtract
    return _elementwise(subtract, a[..., 1:], a[..., :-1]) if a.shape[-1] > 1 else NotImplemented


def angle(z: Array, /, deg: Any = False) -> Any:
    if z.dtype.kind not in "fc":
        return NotImplemented
    real = np.finfo(z.dtype).dtype
    x, y = (z._view(at, z.shape, z.strides, real) for at in (0, z.itemsize - real.itemsize))
    radians = expressions.apply(np.arctan2, (y if z.dtype.kind == "c" else 0, x), Rules())
    return _elementwise(np.multiply, radians, 180 / np.pi) if deg else value_of(radians)


def vander(x: Array, /, N: Any = None, increasing: Any = False) -> Any:
    count = len(x) if N is None else N
    if not (x.ndim == 1 and isinstance(count, int | np.integer) and count > 0):
        return NotImplemented
    result = allocate((len(x), int(count)), np.promote_types(x.dtype, int), x.device)
    _powers[len(x)](converted(x, result.dtype), result if increasing else result[:, ::-1])
    return result


@Kernel
def _powers(item: Item, x: Any, out: Any) -> None:
    i = item.get_id(0)
    out[i, 0] = 1
    for k in range(1, out.shape[1]):
        out[i, k] = out[i, k - 1] * x[i] if k > 1 else x[i]


def bincount(a: Array, /, weights: Any = None, minlength: Any = 0) -> Any:
    if a.dtype.kind != "i" or not (weights is None or _are_real_vectors(a, weights)):
        return NotImplemented
    try:
        return algorithms.bincount(a, weights, minlength)
    except (TypeError, ValueError):
        return NotImplemented


def nonzero(a: Array, /) -> Any:
    return NotImplemented if a.dtype.kind == "c" else algorithms.nonzero(a)


def flatnonzero(a: Array, /) -> Any:
    return NotImplemented if a.dtype.kind == "c" else algorithms.nonzero(a.reshape(-1))[0]


def argwhere(a: Array, /) -> Any:
    """NumPy's result is in Fortran order."""
    if (columns := nonzero(a)) is NotImplemented:
        return NotImplemented
    result = allocate((len(columns[0]), a.ndim), np.dtype(np.intp), a.device, (1, 0))
    for axis, column in enumerate(columns):
        result[:, axis] = column
    return result


def histogram(a: Array, /, bins: Any = 10, range: Any = None) -> Any:
    """Only equal bins, since NumPy gives back the very array of edges that it was given."""
    if a.dtype.kind not in "iuf" or not isinstance(bins, int | np.integer):
        return NotImplemented
    try:
        if a.dtype.kind != "f" and range is not None and max(map(abs, range)) >= 2**53:
            return NotImplemented  # NumPy compares with such ends exactly
        return algorithms.histogram(a, bins, range)
    except (TypeError, ValueError):
        return NotImplemented


def interp(a: Array, /, xp: Any, fp: Any) -> Any:
    """If the points are out of order, NumPy's result depends on how it searches."""
    are_vectors = all(_can_combine(a, x) and x.ndim == 1 and len(x) > 1 for x in (xp, fp))
    if not are_vectors or len(xp) != len(fp) or "c" in (x.dtype.kind for x in (a, xp, fp)):
        return NotImplemented
    a, xp, fp = (converted(asarray(x, device=a.device), np.dtype(float)) for x in (a, xp, fp))
    is_rising = algorithms.all(_elementwise(np.less_equal, xp[:-1], xp[1:]))
    return interpolated(a, xp, fp) if is_rising else NotImplemented


def scatter(a: Array, index: Any, value: Any, /) -> bool:
    """`a[index] = value` for a vector `index`. False, with nothing done, if NumPy must do it."""
    index = asarray(index, device=a.device)
    if index.dtype == bool and not value.shape:
        mask = index.reshape(-1, *[1] * (a.ndim - 1))
        chosen: Any = expressions.apply(np.where, (mask, value, a), Rules())
        return expressions.assign(a, chosen, "no")
    if value.ndim > a.ndim or len(index) >= 2**31:
        return False
    index = compacted(index) if index.dtype == bool else index
    rows = allocate((len(index), *a.shape[1:]), a.dtype, a.device)
    try:
        rows[...] = value
        put_rows(a, index, rows)
    except (IndexError, ValueError):
        return False
    return True


def sorted(a: Array, /, *, kind: Any = None) -> Any:
    is_plain = _are_real_vectors(a, a) and kind in _SORT_KINDS
    return algorithms.sort(a) if is_plain else NotImplemented


def argsort(a: Array, /, *, kind: Any = None) -> Any:
    is_plain = _are_real_vectors(a, a) and kind in _SORT_KINDS
    return algorithms.argsort(a) if is_plain else NotImplemented


def unique(a: Array, /) -> Any:
    """Floats are left out, since NumPy may keep either of 0.0 and -0.0."""
    return algorithms.unique(a) if a.dtype.kind in "iu" else NotImplemented


def searchsorted(a: Array, v: Any, /, side: Any = "left") -> Any:
    if isinstance(v, int | float | np.number) and np.can_cast(np.array(v).dtype, a.dtype):
        found = searchsorted(a, np.array([v], a.dtype), side)
        return found if found is NotImplemented else found[0]
    is_plain = _are_real_vectors(a, v) and a.dtype == v.dtype and side in ("left", "right")
    return algorithms.searchsorted(a, v, side) if is_plain else NotImplemented


def convolve(a: Array, v: Any, /, mode: Any = "full") -> Any:
    if not _are_real_vectors(a, v):
        return NotImplemented
    v = asarray(v, device=a.device)
    longer, shorter = (a, v) if len(v) <= len(a) else (v, a)
    return correlate(longer, shorter[::-1], mode)


def correlate(a: Array, v: Any, /, mode: Any = "valid") -> Any:
    if not (_are_real_vectors(a, v) and len(v) <= len(a) and mode in ("full", "same", "valid")):
        return NotImplemented
    v, dtype, width = asarray(v, device=a.device), np.result_type(a.dtype, v.dtype), len(v)
    if not algorithms.all(_elementwise(np.isfinite, v)):
        return NotImplemented  # an infinity times the padding would be NaN
    margins = {"full": (width - 1,) * 2, "same": (width // 2, (width - 1) // 2), "valid": (0, 0)}
    before, after = margins[mode]
    padded = zeros(before + len(a) + after, dtype, device=a.device)
    padded[before : before + len(a)] = a
    windows = padded._view(0, (len(padded) - width + 1, width), padded.strides * 2)
    return without_negative_zero(algorithms.matmul(windows, v))
