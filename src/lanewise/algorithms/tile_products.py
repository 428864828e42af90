"""Matrix products on a GPU that has matrix units, written with `lanewise.tiles`.

A group makes one tile of the result. If the tiles are too few to fill the GPU, the depth is cut
into parts as well, whose sums a second kernel adds in order.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

import lanewise as lw
from lanewise import tiles
from lanewise.algorithms.work import ceil_div, is_debugging, unchecked_kernel
from lanewise.runtime.array import allocate
from lanewise.runtime.layout import Ints


class GroupShape(NamedTuple):
    rows: int
    columns: int
    items: int
    #: The rough TFLOP/s of a large product on an H200, and how many groups share a unit.
    speed: float = 1
    together: int = 1


_HALF_SHAPES = (128, 256, 256, 650, 1), (128, 128, 128, 640, 2), (64, 64, 128, 330, 3)
_FLOAT_SHAPES = (256, 64, 128, 41, 2), (128, 64, 64, 40, 4), (32, 64, 64, 24, 4)
#: For each dtype, that of its sums and each `GroupShape` to choose from.
_METHODS = {
    "float16": (np.float32, _HALF_SHAPES),
    "bfloat16": (np.float32, _HALF_SHAPES),
    "float32": (np.float32, _FLOAT_SHAPES),
    "float64": (np.float64, ((64, 64, 128, 49, 3), (32, 64, 64, 40, 4))),
    "int8": (np.int32, ((128, 128, 128, 186, 2), (64, 64, 128, 100, 4))),
}
#: Groups that run together take so many rows of tiles, so that their operands stay in the cache.
_BAND = 8
_SHORTEST_PART = 512  # of the depth. A multiple of this keeps each part's operands aligned.
_ALIGNMENT = 16  # bytes
_TILE_OVERHEAD = 1024  # bytes of depth


def suits(a: lw.Array, b: lw.Array, dtype: np.dtype) -> bool:
    """Whether to multiply these here. Tiny results, and vectors, are better off folded."""
    rows, columns = a.shape[-2], b.shape[-1]
    is_wide = min(rows, columns) > 1 and rows * columns >= 64
    return a.device.has_matrix_units and is_wide and _name(dtype) in _METHODS and not is_debugging()


@cache
def _name(dtype: np.dtype) -> str:
    return dtype.name  # NumPy takes microseconds to make it


@cache
def _kernel(shape: GroupShape, sum_type: Any) -> lw.Kernel:
    rows, columns = shape.rows, shape.columns

    @unchecked_kernel
    def multiply_tiles(item: lw.NdItem, a: Any, b: Any, pairs: Any, out: Any, depth: int) -> None:
        group = item.get_group()
        part, n, tile = group.get_group_id(0), group.get_group_id(1), group.get_group_id(2)
        down, across = -(-out.shape[2] // rows), -(-out.shape[3] // columns)
        band, place = divmod(tile, _BAND * across)
        column, row = divmod(place, min(_BAND, down - band * _BAND))
        top, start, first = (band * _BAND + row) * rows, column * columns, part * depth
        if pairs is None:
            left, right = a[min(n, len(a) - 1)], b[min(n, len(b) - 1)]
        else:
            left, right = a[pairs[n, 0]], b[pairs[n, 1]]
        left, right = left[top:, first : first + depth], right[first : first + depth, start:]
        total = tiles.matmul(left, right, tiles.zeros((rows, columns), sum_type))
        tiles.store(out[part, n, top:, start:], total)

    return multiply_tiles


@unchecked_kernel
def _add_parts(item: lw.Item, parts: Any, out: Any) -> None:
    at, total = item.get_id(0), parts.dtype.type(0)
    for part in range(len(parts)):
        total += parts[part, at]
    out[at] = out.dtype.type(total)


def _choose(
    dtype: np.dtype, count: int, rows: int, depth: int, columns: int, units: int
) -> tuple[GroupShape, int, int]:
    """The shape that should be fastest, the tiles of one product, and the depth of a part."""

    def estimate(shape: GroupShape) -> tuple[float, GroupShape, int, int]:
        number = ceil_div(rows, shape.rows) * ceil_div(columns, shape.columns)
        most_parts = max(1, shape.together * units // (count * number))
        length = ceil_div(depth, most_parts * _SHORTEST_PART) * _SHORTEST_PART
        parts = ceil_div(depth, length)
        groups = ceil_div(count * number * parts, units)  # on the busiest compute unit
        speed = shape.speed * min(1, groups / shape.together) ** 0.5
        # Starting and ending a tile costs as much as some depth, unless other groups hide it.
        overhead = (1 + (parts > 1)) * _TILE_OVERHEAD / dtype.itemsize / shape.together
        work = groups * shape.rows * shape.columns * (min(length, depth) + overhead)
        return work / speed, shape, number, length

    return min(estimate(GroupShape(*shape)) for shape in _METHODS[_name(dtype)][1])[1:]


@unchecked_kernel
def _copy(item: lw.Item, x: Any, out: Any) -> None:
    at = item.get_id(0), item.get_id(1), item.get_id(2)
    out[at] = x[at]


def _aligned(x: lw.Array, uses: int) -> lw.Array:
    """`x`, or a copy that can be read 16 bytes at a time, if its many `uses` repay that."""
    (apart, down, across), size = x.strides, x.itemsize
    if across != size and down == size:
        return _aligned(x.transpose(0, 2, 1), uses).transpose(0, 2, 1)
    is_aligned = across == size and not (x._address | down | apart * (len(x) > 1)) % _ALIGNMENT
    if is_aligned or uses < size or x.size < 1 << 14:
        return x
    width = ceil_div(x.shape[2], _ALIGNMENT) * _ALIGNMENT
    copy = lw.empty((*x.shape[:2], width), x.dtype, device=x.device)[:, :, : x.shape[2]]
    _copy[lw.Range(*x.shape)](x, copy)
    return copy


def _pairs(left: tuple[int, ...], right: tuple[int, ...]) -> np.ndarray | None:
    """The numbers of each product's two matrices, unless the stacks are alike or one is single."""
    if left == right or 1 in (math.prod(left), math.prod(right)):
        return None
    numbers = (np.arange(math.prod(shape)).reshape(shape) for shape in (left, right))
    return np.stack(np.broadcast_arrays(*numbers), axis=-1).reshape(-1, 2)


class _Plan(NamedTuple):
    launch: Callable[..., None]
    pairs: np.ndarray | None
    uses: tuple[int, int]  # how many groups read each element of either operand
    length: int  # of a part of the depth
    parts_shape: Ints
    parts_type: np.dtype


@lru_cache(256)
def _plan(dtype: np.dtype, left: Ints, right: Ints, units: int) -> _Plan:
    count = math.prod(np.broadcast_shapes(left[:-2], right[:-2]))
    (rows, depth), columns, sum_type = left[-2:], right[-1], _METHODS[_name(dtype)][0]
    shape, number, length = _choose(dtype, count, rows, depth, columns, units)
    parts = ceil_div(depth, length)
    return _Plan(
        _kernel(shape, sum_type)[(parts, count, number * shape.items), (1, 1, shape.items)],
        _pairs(left[:-2], right[:-2]),
        (ceil_div(columns, shape.columns), ceil_div(rows, shape.rows)),
        length,
        (parts, count, rows, columns),
        np.dtype(sum_type) if parts > 1 else dtype,
    )


def _stack(x: lw.Array) -> lw.Array:
    shape = x.shape
    return (
        x._view(0, (1, *shape), (0, *x.strides)) if len(shape) == 2 else x.reshape(-1, *shape[-2:])
    )


def multiply(a: lw.Array, b: lw.Array) -> lw.Array:
    """The elements of `a @ b`, for matrices or stacks of one dtype."""
    device, dtype = a.device, a.dtype
    plan = _plan(dtype, a.shape, b.shape, device.limits.compute_units)
    a, b = _aligned(_stack(a), plan.uses[0]), _aligned(_stack(b), plan.uses[1])
    pairs = None if plan.pairs is None else lw.asarray(plan.pairs, device=device)
    parts = allocate(plan.parts_shape, plan.parts_type, device)
    plan.launch(a, b, pairs, parts, plan.length)
    if len(parts) == 1:
        return parts
    total = allocate((math.prod(plan.parts_shape[1:]),), dtype, device)
    _add_parts[total.size](parts.reshape(len(parts), -1), total)
    return total
