"""Arithmetic on shapes and strides. Strides and offsets are in bytes."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

Ints = tuple[int, ...]


def as_ints(numbers: int | Iterable[int]) -> Ints:
    """An int or a sequence of ints, as a tuple."""
    if type(numbers) is tuple:  # the usual case, which the exception below would slow
        return tuple(map(operator.index, numbers))
    try:
        return (operator.index(numbers),)  # type: ignore[arg-type]
    except TypeError:
        if not isinstance(numbers, Iterable):
            raise TypeError(f"expected an int or a sequence of ints, not {numbers!r}") from None
        return tuple(map(operator.index, numbers))


def spread(arguments: tuple[Any, ...]) -> Ints:
    """Reads `f(2, 3)` and `f((2, 3))` alike."""
    return as_ints(arguments[0] if len(arguments) == 1 else arguments)


def dense_strides(shape: Ints, itemsize: int, axes: Iterable[int] | None = None) -> Ints:
    """The strides of a gapless array. `axes` goes from slowest to fastest; C order by default."""
    strides = [0] * len(shape)
    for axis in reversed(range(len(shape)) if axes is None else list(axes)):
        strides[axis] = itemsize
        itemsize *= shape[axis] or 1
    return tuple(strides)


@lru_cache(256)
def axes_by_stride(strides: Ints) -> Ints:
    """The axes from slowest to fastest."""
    return tuple(sorted(range(len(strides)), key=lambda axis: -abs(strides[axis])))


@lru_cache(256)
def is_dense(shape: Ints, strides: Ints, itemsize: int) -> bool:
    """Whether the elements are gapless and in C order."""
    dense = dense_strides(shape, itemsize)
    return 0 in shape or all(
        n == 1 or a == b for n, a, b in zip(shape, strides, dense, strict=True)
    )


def extent(address: int, shape: Ints, strides: Ints, itemsize: int) -> tuple[int, int]:
    """The lowest address of an array, and the one just past its highest."""
    low, high = _reach(shape, strides, itemsize)
    return address + low, address + high


@lru_cache(1024)
def _reach(shape: Ints, strides: Ints, itemsize: int) -> tuple[int, int]:
    if 0 in shape:
        return 0, 0
    reaches = [(n - 1) * stride for n, stride in zip(shape, strides, strict=True)]
    low = sum(reach for reach in reaches if reach < 0)
    return low, low + sum(map(abs, reaches)) + itemsize


def may_self_overlap(shape: Ints, strides: Ints, itemsize: int) -> bool:
    """False if no two indices can name the same bytes."""
    reach = itemsize
    for stride, n in sorted(zip(map(abs, strides), shape, strict=True)):
        if n > 1 and stride < reach:
            return 0 not in shape
        reach += (n - 1) * stride
    return False


def overlapping_runs(extents: Sequence[tuple[int, int]]) -> list[list[int]]:
    """The positions of `extents`, grouped so that no two groups overlap."""
    runs: list[list[int]] = []
    end = -1
    for at in sorted(range(len(extents)), key=extents.__getitem__):
        low, high = extents[at]
        if low >= end:
            runs.append([])
        runs[-1].append(at)
        end = max(end, high)
    return runs


def index(shape: Ints, strides: Ints, key: Any) -> tuple[int, Ints, Ints]:
    """The offset, shape and strides that NumPy's basic indexing gives."""
    keys = key if isinstance(key, tuple) else (key,)
    ellipses = sum(item is ... for item in keys)
    spare = len(shape) - sum(item is not None and item is not ... for item in keys)
    if ellipses > 1:
        raise IndexError("an index can have only one ellipsis")
    if spare < 0:
        raise IndexError(f"{len(shape) - spare} indices for an array of shape {shape}")
    offset, axis = 0, 0
    axes: list[tuple[int, int]] = []
    for item in keys if ellipses else (*keys, ...):
        if item is None:
            axes.append((1, 0))
        elif item is ...:
            axes += zip(shape[axis : axis + spare], strides[axis : axis + spare], strict=True)
            axis += spare
        elif isinstance(item, slice):
            chosen = range(shape[axis])[item]
            offset += chosen.start * strides[axis] if chosen else 0
            axes.append((len(chosen), strides[axis] * (chosen.step if len(chosen) > 1 else 1)))
            axis += 1
        else:
            offset += _position(item, axis, shape[axis]) * strides[axis]
            axis += 1
    return offset, tuple(n for n, _ in axes), tuple(stride for _, stride in axes)


def _position(item: Any, axis: int, size: int) -> int:
    try:
        if isinstance(item, bool):
            raise TypeError
        position = operator.index(item)
    except TypeError:
        raise IndexError(
            f"an Array is indexed by integers, slices, None and ..., not by {type(item).__name__};"
            " for masks and lists of indices use asnumpy() or a kernel"
        ) from None
    if not -size <= position < size:
        raise IndexError(f"index {position} is out of range for axis {axis} with size {size}")
    return position % size


def broadcast(shape: Ints, strides: Ints, target: Ints) -> Ints:
    """The strides that repeat an array to the shape `target`."""
    missing = len(target) - len(shape)
    axes = ([(1, 0)] * missing + list(zip(shape, strides, strict=True)))[max(0, -missing) :]
    if math.prod(shape[: max(0, -missing)]) != 1 or any(
        n not in (1, wanted) for (n, _), wanted in zip(axes, target, strict=True)
    ):
        raise ValueError(f"cannot broadcast shape {shape} to shape {target}")
    return tuple(0 if n == 1 else stride for n, stride in axes)


def merged(shape: Ints, *layouts: Ints) -> tuple[Ints, ...]:
    """The shape and each of the strides, with as few axes as walk the same addresses in order."""
    axes: list[list[int]] = []
    for n, *strides in zip(shape, *layouts, strict=True):
        if axes and axes[-1][1:] == [n * stride for stride in strides]:
            axes[-1] = [axes[-1][0] * n, *strides]
        elif n != 1:
            axes.append([n, *strides])
    return tuple(tuple(axis[at] for axis in axes) for at in range(len(layouts) + 1))


@lru_cache(256)
def resolve_shape(shape: Ints, size: int) -> Ints:
    """`shape` with its -1 worked out, checked to hold `size` elements."""
    known = math.prod(n for n in shape if n != -1)
    resolved = shape
    if shape.count(-1) == 1 and known:
        resolved = tuple(size // known if n == -1 else n for n in shape)
    if math.prod(resolved) != size or any(n < 0 for n in resolved):
        raise ValueError(f"cannot reshape {size} elements into shape {shape}")
    return resolved


@lru_cache(256)
def reshaped(shape: Ints, strides: Ints, itemsize: int, target: Ints) -> Ints | None:
    """The strides of a view with the shape `target`, or None if that takes a copy."""
    if is_dense(shape, strides, itemsize):
        return dense_strides(target, itemsize)
    runs = list(zip(*merged(shape, strides), strict=True))
    result, left, stride = [], 1, itemsize
    for n in reversed(target):
        if left == 1 and runs:
            left, stride = runs.pop()
        if left % n:
            return None
        result.append(stride)
        left, stride = left // n, stride * n
    return tuple(reversed(result))
