"""Helpers for the functions that work along an axis."""

import numpy as np

from lanewise.errors import CompileError
from lanewise.language.arrays import is_constant, streamed, tabulate


def axis_number(axis, ndim):
    if not (is_constant(axis) and isinstance(axis, int | np.integer)):
        raise CompileError(
            "this axis must be one constant integer", help="use a literal or a captured number"
        )
    if not -ndim <= axis < ndim:
        raise CompileError(
            f"there is no axis {axis} in an array with {ndim}", help="count the axes from 0"
        )
    return axis % ndim


def to_end(a, axis):
    """The view of `a` in which one axis, or a tuple of them, comes last."""
    last = tuple(axis_number(k, a.ndim) for k in (axis if isinstance(axis, tuple) else (axis,)))
    return a.transpose((*tuple(k for k in range(a.ndim) if k not in last), *last))


def along(reduce, a, axis, keepdims=False):
    """The array of `reduce(part)`, for each part of `a` that spans the axis or the axes."""
    if axis is None:
        return np.full((1,) * a.ndim, reduce(a)) if keepdims else reduce(a)
    axes = axis if isinstance(axis, tuple) else (axis,)
    if not axes:
        return along(reduce, a[..., None], -1)
    moved = streamed(to_end(a, axes))
    result = tabulate(moved.shape[: a.ndim - len(axes)], lambda *at: reduce(moved[at]))
    return np.expand_dims(result, axes) if keepdims else result


def each_line(use, *arrays):
    """Calls `use` with each line along the last axis, of arrays that have one shape."""
    if arrays[0].ndim == 1:
        use(*arrays)
    else:
        for k in range(len(arrays[0])):
            each_line(use, *tuple(a[k] for a in arrays))


def floating(a):
    """An array of floats or complex numbers as it is, and any other as floats."""
    return a if np.issubdtype(a.dtype, np.inexact) else a.astype(float)


def widened(a, dtype=None):
    """The array in the type that its sums and products have."""
    if dtype is not None:
        return a.astype(dtype)
    if a.dtype.kind in "bi" and a.dtype != np.int64:
        return a.astype(np.int64)
    if a.dtype.kind == "u" and a.dtype != np.uint64:
        return a.astype(np.uint64)
    return a.astype(np.float32) if a.dtype.itemsize == 2 else a
