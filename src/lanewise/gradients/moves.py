"""The kernels with which a tape copies and adds whole arrays."""

from __future__ import annotations

from typing import Any

from lanewise.jit.kernel import Kernel, call_kernel
from lanewise.jit.launch import Launch
from lanewise.language import Item, Range, atomic_add
from lanewise.runtime import layout
from lanewise.runtime.array import Array
from lanewise.runtime.memory import kernels

_copy = Kernel(kernels.copy, boundscheck=False)


def _add(item: Item, target: Any, source: Any, meets: Any) -> None:
    at: tuple[Any, ...] = ()
    rest = item.get_id(0)
    for size in target.shape[:0:-1]:
        rest, at = rest // size, (rest % size, *at)
    at = (rest, *at)
    if meets is None:
        target[at] += source[at]
    else:
        atomic_add(target, at, source[at])


_add_kernel = Kernel(_add, boundscheck=False)


def _side_by_side(target: Array, source: Array) -> tuple[Array, Array]:
    """Views of both with one shape, and as few axes as will do."""
    axes = layout.axes_by_stride(target.strides)
    both = target.strides, layout.broadcast(source.shape, source.strides, target.shape)
    shape, *strides = layout.merged(*(tuple(of[x] for x in axes) for of in (target.shape, *both)))
    first, second = (
        array._as(Array)._view(0, shape or (1,), steps or (0,))
        for array, steps in zip((target, source), strides, strict=True)
    )
    return first, second


def copy_launch(target: Array, source: Any) -> Launch:
    """What does `target[...] = source`, for a NumPy scalar or another array on the device."""
    if isinstance(source, Array):
        target, source = _side_by_side(target, source)
    else:
        target = _side_by_side(target, target)[0]
    return Launch.of(_copy, Range(target.size), (target, source))


def add_to(target: Array, source: Array) -> None:
    """`target += source`, with broadcasting. An element that `target` repeats gets every share."""
    if target.size:
        target, source = _side_by_side(target, source)
        meets = layout.may_self_overlap(target.shape, target.strides, target.itemsize)
        if meets and target.dtype.kind == "c":
            parts = target.dtype.type(0).real.dtype
            return add_to(target[..., None].view(parts), source[..., None].view(parts))
        _add_kernel[target.size](target, source, meets or None)


@Kernel
def _add_rows(item: Item, target: Any, rows: Any, step: Any) -> None:
    first, at, total = item.get_id(0), item.get_id(1), target.dtype.type(-0.0)
    for row in range(first, len(rows), 1 if step is None else step):
        if rows.ndim == 2:
            total += rows[row, at]
        else:
            for lane in range(rows.shape[2]):
                total += rows[row, at, lane]
    if step is None:
        target[at] += total
    else:
        atomic_add(target, at, total)


def add_rows(target: Array, rows: Array) -> None:
    """Adds the sums over all axes of `rows` but the second. On a GPU, work-items share a column."""
    step = None if target.device.kind == "cpu" or len(rows) == 1 else 16
    call_kernel(_add_rows, Range(step or 1, len(target)), target, rows, step)


@Kernel
def _set_all(item: Item, target: Any, value: Any) -> None:
    target[item.get_id(0)] = value


def filled(array: Array, value: float) -> Array:
    """Sets a contiguous array. Unlike `Array.fill`, it uses all of a CPU's cores."""
    size = array.size
    flat = array if array.ndim == 1 else array._view(0, (size,), (array.itemsize,))
    call_kernel(_set_all, Range(size), flat, array.dtype.type(value))
    return array
