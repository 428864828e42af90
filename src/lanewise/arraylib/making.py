"""New arrays."""

import math

import numpy as np

from lanewise.arraylib.axes import axis_number, to_end
from lanewise.errors import CompileError
from lanewise.language.arrays import tabulate


def _typed(value, dtype):
    return value if dtype is None else np.array(value, dtype)


def full(shape, fill_value, dtype=None):
    value = _typed(np.asarray(fill_value), dtype)
    if isinstance(value, np.ndarray):
        return np.broadcast_to(value, shape).copy()
    return tabulate(shape, lambda *_: value)


def zeros(shape, dtype=None):
    return full(shape, 0, float if dtype is None else dtype)


def ones(shape, dtype=None):
    return full(shape, 1, float if dtype is None else dtype)


def full_like(a, fill_value, dtype=None, *, shape=None):
    a = np.asarray(a)
    shape = np.shape(a) if shape is None else shape
    return full(shape, fill_value, a.dtype if dtype is None else dtype)


def zeros_like(a, dtype=None, *, shape=None):
    return full_like(a, 0, dtype, shape=shape)


def ones_like(a, dtype=None, *, shape=None):
    return full_like(a, 1, dtype, shape=shape)


def empty_like(prototype, dtype=None, *, shape=None):
    a = np.asarray(prototype)
    return np.empty(a.shape if shape is None else shape, a.dtype if dtype is None else dtype)


def eye(N, M=None, k=0, dtype=float):
    return tabulate((N, N if M is None else M), lambda i, j: _typed(j - i == k, dtype))


def identity(n, dtype=float):
    return eye(n, dtype=dtype)


def arange(start, stop=None, step=1, dtype=None):
    first, end = (0, start) if stop is None else (start, stop)
    if isinstance(first + end + step, int | np.integer):
        return np.array(range(first, end, step), np.int64 if dtype is None else dtype)
    assert step != 0, "the step of `arange` is zero"
    length = max(math.ceil((end - first) / step), 0)
    origin = type(first + end + step)(first)
    origin, second = _typed(origin, dtype), _typed(origin + step, dtype)
    return tabulate(length, lambda k: _typed(origin + k * (second - origin), dtype))


def linspace(start, stop, num=50, endpoint=True, *, dtype=None):
    start, stop = tuple(float(x) if isinstance(x, np.integer) else x for x in (start, stop))
    step = (stop - start) / max(num - 1 if endpoint else num, 1)

    def element(k):
        is_end = endpoint and k == num - 1 and k > 0
        value = type(step)(stop) if is_end else k * step + start
        is_whole = dtype is not None and np.issubdtype(dtype, np.integer)
        return _typed(np.floor(value) if is_whole else value, dtype)

    return tabulate(num, element)


def diag(v, k=0):
    v = np.asarray(v)
    if v.ndim == 2:
        return np.diagonal(v, k)
    if v.ndim != 1:
        raise CompileError("`diag` needs a vector or a matrix", help="index the other axes")
    n, zero = len(v) + abs(k), v.dtype.type(0)
    return tabulate((n, n), lambda i, j: v[min(i, j)] if j - i == k else zero)


def triu(m, k=0):
    m = np.asarray(m)
    return tabulate(m.shape, lambda *at: m[at] if at[-1] - at[-2] >= k else m.dtype.type(0))


def tril(m, k=0):
    m = np.asarray(m)
    return tabulate(m.shape, lambda *at: m[at] if at[-1] - at[-2] <= k else m.dtype.type(0))


def flatten(a):
    a = np.asarray(a)
    return a.copy() if a.ndim == 1 else a.copy().reshape(a.size)


def concatenate(arrays, axis=0):
    parts = tuple(np.asarray(part) for part in arrays)
    first, k = parts[0], axis_number(axis, parts[0].ndim)
    shape = (*first.shape[:k], sum(part.shape[k] for part in parts), *first.shape[k + 1 :])
    result = np.empty(shape, np.result_type(*tuple(part.dtype for part in parts)))
    start, target = 0, to_end(result, k)
    for part in parts:
        source = to_end(part, k)
        assert source.shape[:-1] == target.shape[:-1], (
            f"the shapes {first.shape} and {part.shape} may differ only along axis {k}"
        )
        target[..., start : start + source.shape[-1]] = source
        start += source.shape[-1]
    return result


def stack(arrays, axis=0):
    return np.array(tuple(arrays)) if axis == 0 else np.moveaxis(np.array(tuple(arrays)), 0, axis)


def hstack(tup):
    parts = tuple(np.atleast_1d(part) for part in tup)
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1)


def vstack(tup):
    return concatenate(tuple(np.atleast_2d(part) for part in tup))


def column_stack(tup):
    return concatenate(tuple(np.atleast_2d(np.asarray(part).T).T for part in tup), 1)


def append(arr, values):
    return concatenate((flatten(np.atleast_1d(arr)), flatten(np.atleast_1d(values))))


def atleast_1d(a):
    return np.asarray(a) if np.ndim(a) else np.array([a])


def atleast_2d(a):
    return np.asarray(a) if np.ndim(a) > 1 else atleast_1d(a)[None]


def moveaxis(a, source, destination):
    a = np.asarray(a)
    others = tuple(k for k in range(a.ndim) if k != axis_number(source, a.ndim))
    at = axis_number(destination, a.ndim)
    return a.transpose((*others[:at], source, *others[at:]))


def swapaxes(a, axis1, axis2):
    a = np.asarray(a)
    one, other = axis_number(axis1, a.ndim), axis_number(axis2, a.ndim)
    return a.transpose(
        tuple(other if k == one else one if k == other else k for k in range(a.ndim))
    )


def expand_dims(a, axis):
    axes = axis if isinstance(axis, tuple) else (axis,)
    if not np.ndim(a):
        return full((1,) * len(axes), a)
    ndim = np.ndim(a) + len(axes)
    new = tuple(axis_number(k, ndim) for k in axes)
    return np.asarray(a)[tuple(None if k in new else slice(None) for k in range(ndim))]


def _on_axis(a, axis, part):
    return a[(*(slice(None),) * axis_number(axis, a.ndim), part)]


def flip(m, axis=None):
    m, backwards = np.asarray(m), slice(None, None, -1)
    return m[(backwards,) * m.ndim] if axis is None else _on_axis(m, axis, backwards)


def diff(a, n=1, axis=-1):
    a = np.asarray(a)
    if n == 0:
        return a
    later, earlier = _on_axis(a, axis, slice(1, None)), _on_axis(a, axis, slice(-1))
    return diff(later != earlier if a.dtype == bool else later - earlier, n - 1, axis)


def roll(a, shift, axis=None):
    a = np.asarray(a)
    if axis is None and a.ndim > 1:
        return roll(flatten(a), shift).reshape(a.shape)
    k = axis_number(0 if axis is None else axis, a.ndim)
    back = shift % max(a.shape[k], 1)

    def element(*at):
        source = at[k] - back
        return a[(*at[:k], source + a.shape[k] if source < 0 else source, *at[k + 1 :])]

    return tabulate(a.shape, element)


def repeat(a, repeats):
    if np.ndim(repeats):
        raise CompileError("in a kernel, `repeat` takes one number of repeats", help="use a loop")
    flat = flatten(np.atleast_1d(a))
    return tabulate(len(flat) * repeats, lambda k: flat[k // repeats])


def tile(A, reps):
    a, counts = atleast_1d(A), reps if isinstance(reps, tuple) else (reps,)
    if len(counts) != a.ndim:
        return tile(a[None], counts) if len(counts) > a.ndim else tile(a, (1, *counts))
    shape = tuple(n * count for n, count in zip(a.shape, counts, strict=True))
    return tabulate(shape, lambda *at: a[tuple(k % n for k, n in zip(at, a.shape, strict=True))])
