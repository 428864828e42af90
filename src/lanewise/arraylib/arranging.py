"""The elements of arrays in other places: joined, turned, shifted and repeated."""

import math

import numpy as np

from lanewise.arraylib.axes import axis_number, to_end
from lanewise.errors import CompileError
from lanewise.language.arrays import is_constant, tabulate


def flatten(a):
    a = np.asarray(a)
    return a.copy() if a.ndim == 1 else a.copy().reshape(-1)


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


def dstack(tup):
    return concatenate(tuple(atleast_3d(part) for part in tup), 2)


def array_split(ary, indices_or_sections, axis=0):
    a, cuts = np.asarray(ary), indices_or_sections
    if np.ndim(cuts):
        ends = (0, *cuts, a.shape[axis])
    elif is_constant(cuts) and cuts > 0:
        size, longer = divmod(a.shape[axis], cuts)
        ends = tuple(k * size + min(k, longer) for k in range(cuts + 1))
    else:
        raise CompileError("the number of parts must be a positive constant", help="use slices")
    return [_on_axis(a, axis, slice(ends[k], ends[k + 1])) for k in range(len(ends) - 1)]


def split(ary, indices_or_sections, axis=0):
    parts, length = array_split(ary, indices_or_sections, axis), np.shape(ary)[axis]
    if not np.ndim(indices_or_sections):
        assert length % len(parts) == 0, f"{length} elements make no {len(parts)} equal parts"
    return parts


def hsplit(ary, indices_or_sections):
    return split(ary, indices_or_sections, min(np.ndim(ary) - 1, 1))


def vsplit(ary, indices_or_sections):
    if np.ndim(ary) < 2:
        raise CompileError("`vsplit` needs at least two axes", help="use `split`")
    return split(ary, indices_or_sections)


def dsplit(ary, indices_or_sections):
    return split(ary, indices_or_sections, axis_number(2, np.ndim(ary)))


def trim_zeros(filt, trim="fb"):
    if not (isinstance(filt, np.ndarray) and filt.ndim == 1 and trim in ("f", "b", "fb", "bf")):
        raise CompileError(
            "in a kernel, `trim_zeros` takes a vector, and 'f', 'b' or 'fb'", help="use a slice"
        )
    start, stop = 0, len(filt)
    while "f" in trim and start < stop and filt[start] == 0:
        start += 1
    while "b" in trim and start < stop and filt[stop - 1] == 0:
        stop -= 1
    return filt[start:stop]


def resize(a, new_shape):
    flat = flatten(atleast_1d(a))
    shape = tuple(new_shape) if np.ndim(new_shape) else (new_shape,)

    def element(*at):
        place = sum(k * math.prod(shape[axis + 1 :]) for axis, k in enumerate(at))
        return flat[place % len(flat)] if len(flat) else flat.dtype.type(0)

    return tabulate(shape, element)


def append(arr, values):
    return concatenate((flatten(np.atleast_1d(arr)), flatten(np.atleast_1d(values))))


def delete(arr, obj, axis=None):
    a = flatten(arr) if axis is None else np.asarray(arr)
    k = axis_number(0 if axis is None else axis, a.ndim)
    n, places = a.shape[k], np.asarray(obj)
    if places.dtype != bool:
        assert np.all((-n <= places) & (places < n)), f"an index is out of range for the size {n}"
    if places.dtype != bool and np.ndim(places) == 0:
        gone = np.int64(places) + n * (places < 0)
        shape = (*a.shape[:k], n - 1, *a.shape[k + 1 :])
        return tabulate(shape, lambda *at: a[(*at[:k], at[k] + (at[k] >= gone), *at[k + 1 :])])
    is_kept = np.ones(n, bool)
    is_kept[places] = False
    return _on_axis(a, k, np.flatnonzero(is_kept))


def insert(arr, obj, values):
    if np.ndim(obj):
        raise CompileError("in a kernel, `insert` takes one place", help="use `concatenate`")
    a = flatten(arr)
    assert -len(a) <= obj <= len(a), f"the index {obj} is out of range for the size {len(a)}"
    new = np.empty(atleast_1d(values).shape, a.dtype)
    new[:] = values  # unlike a cast, this checks that a Python integer fits
    result, at = np.empty(len(a) + len(new), a.dtype), obj + len(a) if obj < 0 else obj
    result[:at], result[at : at + len(new)], result[at + len(new) :] = a[:at], new, a[at:]
    return result


def atleast_1d(a):
    return np.asarray(a) if np.ndim(a) else np.array([a])


def atleast_2d(a):
    return np.asarray(a) if np.ndim(a) > 1 else atleast_1d(a)[None]


def atleast_3d(a):
    return np.asarray(a) if np.ndim(a) > 2 else atleast_2d(a)[:, :, None]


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
        return np.full((1,) * len(axes), a)
    ndim = np.ndim(a) + len(axes)
    new = tuple(axis_number(k, ndim) for k in axes)
    return np.asarray(a)[tuple(None if k in new else slice(None) for k in range(ndim))]


def squeeze(a, axis=None):
    a = np.asarray(a)
    if axis is None:
        raise CompileError("in a kernel, `squeeze` needs an `axis`", help="name the one to drop")
    assert a.shape[axis] == 1, f"axis {axis} of an array of shape {a.shape} cannot be squeezed out"
    return a[(*(slice(None),) * axis_number(axis, a.ndim), 0)]


def _on_axis(a, axis, part):
    return a[(*(slice(None),) * axis_number(axis, a.ndim), part)]


def flip(m, axis=None):
    m, backwards = np.asarray(m), slice(None, None, -1)
    return m[(backwards,) * m.ndim] if axis is None else _on_axis(m, axis, backwards)


def fliplr(m):
    return flip(m, 1)


def flipud(m):
    return flip(m, 0)


def rot90(m, k=1):
    if not is_constant(k):
        raise CompileError("in a kernel, `rot90` needs a constant `k`", help="use a literal")
    return np.asarray(m)[:, :] if k % 4 == 0 else rot90(swapaxes(fliplr(m), 0, 1), k % 4 - 1)


def ediff1d(ary):
    flat = flatten(ary)
    return flat[1:] - flat[:-1]


def diff(a, n=1, axis=-1):
    a = np.asarray(a)
    if not (is_constant(n) and n >= 0):
        raise CompileError("the order of `diff` must be a constant from 0 on", help="use a literal")
    if n == 0:
        return a
    later, earlier = _on_axis(a, axis, slice(1, None)), _on_axis(a, axis, slice(-1))
    return diff(later != earlier if a.dtype == bool else later - earlier, n - 1, axis)


def unwrap(p, *, axis=-1, period=2 * np.pi):
    a = np.asarray(p)
    if a.dtype.kind != "f":
        raise CompileError("in a kernel, `unwrap` needs floats", help="convert them with `astype`")
    steps, half = diff(a, axis=axis), period / 2
    wrapped = (steps + half) % period - half
    wrapped = np.where((wrapped == -half) & (steps > 0), -wrapped, wrapped)
    jumps, result = np.where(abs(steps) < half, 0, wrapped - steps), a.copy()
    _on_axis(result, axis, slice(1, None))[...] += np.cumsum(jumps, axis)
    return result


def roll(a, shift, axis=None):
    a = np.asarray(a)
    if np.ndim(shift):
        raise CompileError("in a kernel, `roll` takes one shift", help="call it once for each")
    if axis is None and a.ndim > 1:
        return roll(flatten(a), shift).reshape(a.shape)
    k = axis_number(0 if axis is None else axis, a.ndim)
    back = shift % max(a.shape[k], 1)

    def element(*at):
        source = at[k] - back
        return a[(*at[:k], source + a.shape[k] if source < 0 else source, *at[k + 1 :])]

    return tabulate(a.shape, element)


def repeat(a, repeats):
    flat = flatten(np.atleast_1d(a))
    if not np.ndim(repeats):
        return tabulate(len(flat) * repeats, lambda k: flat[k // repeats])
    counts = np.broadcast_to(np.asarray(repeats), flat.shape)
    if counts.dtype.kind not in "biu":
        raise CompileError(f"`repeat` needs integers as counts, not {counts.dtype}")
    assert np.all((counts >= 0) & (counts < 2**31)), "a count of `repeat` is negative or too large"
    repeated, end = np.empty(int(counts.sum()), flat.dtype), 0
    for k in range(len(flat)):
        start, end = end, end + int(counts[k])
        repeated[start:end] = flat[k]
    return repeated


def tile(A, reps):
    a, counts = atleast_1d(A), tuple(reps) if np.ndim(reps) else (reps,)
    if len(counts) != a.ndim:
        return tile(a[None], counts) if len(counts) > a.ndim else tile(a, (1, *counts))
    shape = tuple(n * count for n, count in zip(a.shape, counts, strict=True))
    return tabulate(shape, lambda *at: a[tuple(k % n for k, n in zip(at, a.shape, strict=True))])
