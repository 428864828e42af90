"""Matrix products.

The kernels take stacks of matrices. `pairs[n]` names the two that make up product `n`.
"""

from __future__ import annotations

import math
from functools import cache, lru_cache
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.algorithms import taping, tile_products
from lanewise.algorithms.folding import Lines, fold
from lanewise.algorithms.operands import Operands, Operation, working_type
from lanewise.algorithms.work import (
    GROUP,
    SHORT_RUN,
    ceil_div,
    converted,
    groups_fit,
    is_debugging,
    is_gpu_like,
    unchecked_func,
    unchecked_kernel,
)
from lanewise.runtime.layout import Ints
from lanewise.runtime.streams.chaining import chained
from lanewise.support.frames import public

# On the CPU, a group keeps a block of the result in vector registers.
_ROWS, _PANEL_BYTES, _WIDEST_PANEL = 6, 128, 64
#: The panels of the left matrix that take turns with one of the right.
_BAND = 24
# On a GPU, a group of 16 x 16 work-items makes a square tile, from slabs of the operands.
_SIDE, _EACH, _SLAB = 16, 8, 8
_TILE = _SIDE * _EACH


@unchecked_func
def _term(data: Any, n: int, row: int, k: int, column: int) -> Any:
    a, b, pairs = data
    return a[pairs[n, 0], row, k] * b[pairs[n, 1], k, column]


@unchecked_func
def _term_of_dot(data: Any, line: int, k: int, inner: int) -> Any:
    """Each element of the result is a line of its own."""
    rows, columns = data[0].shape[1], data[1].shape[2]
    return _term(data, line // (rows * columns), line // columns % rows, k, line % columns)


@unchecked_func
def _term_of_row(data: Any, line: int, k: int, inner: int) -> Any:
    """The columns of the result are the inner axis."""
    rows = data[0].shape[1]
    return _term(data, line // rows, line % rows, k, inner)


def _by_folding(a: lw.Array, b: lw.Array, pairs: lw.Array) -> lw.Array:
    """Sums each element's terms by itself: for thin matrices, or where tiles do not fit."""
    (_, rows, depth), columns = a.shape, b.shape[2]
    if columns >= 16 and abs(b.strides[2]) <= abs(b.strides[1]):
        read, shape = _term_of_row, (len(pairs) * rows, depth, columns)
    else:
        read, shape = _term_of_dot, (len(pairs) * rows * columns, depth, 1)
    return fold(Lines(read, (a, b, pairs), shape, a.device), Operation(np.add, a.dtype, True))


@unchecked_kernel
def _pack_rows(item: lw.NdItem, b: Any, panels: Any) -> None:
    """A group copies one row of one panel."""
    group, lane = item.get_group(), item.get_local_id(2)
    n, k, panel = group.get_group_id(0), group.get_group_id(1), group.get_group_id(2)
    column = item.get_global_id(2)
    panels[n, panel, k, lane] = b[n, k, column] if column < b.shape[2] else b.dtype.type(0)


@cache
def _pack_columns(width: int) -> lw.Kernel:
    """For a matrix whose columns are contiguous, along which the work-items then run."""

    @unchecked_kernel
    def pack(item: lw.Item, b: Any, panels: Any) -> None:
        n, panel, k = item.get_id(0), item.get_id(1), item.get_id(2)
        columns = tuple(min(panel * width + lane, b.shape[2] - 1) for lane in range(width))
        for lane, column in enumerate(columns):
            panels[n, panel, k * width + lane] = b[n, k, column]

    return pack


def _panels(b: lw.Array, width: int) -> lw.Array:
    """Each matrix as contiguous panels of `width` columns. The last one is padded."""
    stack, depth, columns = b.shape
    count = ceil_div(columns, width)
    panels = lw.empty((stack, count, depth, width), b.dtype, device=b.device)
    if abs(b.strides[1]) < abs(b.strides[2]):
        _pack_columns(width)[stack, count, depth](b, panels.reshape(stack, count, -1))
    else:
        _pack_rows[(stack, depth, count * width), (1, 1, width)](b, panels)
    return panels


@unchecked_kernel
def _multiply_panels(item: lw.NdItem, a: Any, b: Any, pairs: Any, bands: int, out: Any) -> None:
    """The panels of `a` are taken in bands, each of which stays in the cache while `b` passes."""
    group, lane = item.get_group(), item.get_local_id(2)
    (n, band), across = divmod(group.get_group_id(0), bands), group.get_group_id(1)
    down = band * group.get_group_range(2) + group.get_group_id(2)
    if down >= a.shape[1]:
        return
    left, right = a[pairs[n, 0], down], b[pairs[n, 1], across]
    sums = (out.dtype.type(0),) * _ROWS
    for k in range(len(left)):
        factor = right[k, lane]
        sums = tuple(total + left[k, r] * factor for r, total in enumerate(sums))
    top, column = down * _ROWS, across * item.get_local_range(2) + lane
    for r, total in enumerate(sums):
        if top + r < out.shape[1] and column < out.shape[2]:
            out[n, top + r, column] = total


def _by_panels(a: lw.Array, b: lw.Array, pairs: lw.Array) -> lw.Array:
    # The last panel is padded. If there are only a few, narrower ones waste less work on that.
    is_narrow = b.shape[2] * b.itemsize < 4 * _PANEL_BYTES
    panel_bytes = _PANEL_BYTES // 2 if is_narrow else _PANEL_BYTES
    width = min(panel_bytes // a.itemsize, _WIDEST_PANEL)
    left, right = _panels(a.transpose(0, 2, 1), _ROWS), _panels(b, width)
    out = lw.empty((len(pairs), a.shape[1], b.shape[2]), a.dtype, device=a.device)
    bands = ceil_div(left.shape[1], _BAND)
    size = len(pairs) * bands, right.shape[1], ceil_div(left.shape[1], bands) * width
    _multiply_panels[size, (1, 1, width)](left, right, pairs, bands, out)
    return out


@unchecked_kernel
def _multiply_tiles(item: lw.NdItem, a: Any, b: Any, pairs: Any, out: Any) -> None:
    group, lid, zero = item.get_group(), item.get_local_linear_id(), out.dtype.type(0)
    n, top, start = (
        group.get_group_id(0),
        group.get_group_id(1) * _TILE,
        group.get_group_id(2) * _TILE,
    )
    left, right, depth = a[pairs[n, 0]], b[pairs[n, 1]], a.shape[2]
    y, x = item.get_local_id(1), item.get_local_id(2)
    left_slab = lw.local_array((_SLAB, _TILE + 4), out.dtype)  # padded against bank conflicts
    right_slab = lw.local_array((_SLAB, _TILE), out.dtype)
    sums = lw.private_array((_EACH, _EACH), out.dtype, fill_zeros=True)
    for first in range(0, depth, _SLAB):
        for turn in range(_SLAB * _TILE // GROUP):
            slot = turn * GROUP + lid
            k, row = slot % _SLAB, slot // _SLAB
            inside = top + row < out.shape[1] and first + k < depth
            left_slab[k, row] = left[top + row, first + k] if inside else zero
            k, column = slot // _TILE, slot % _TILE
            inside = start + column < out.shape[2] and first + k < depth
            right_slab[k, column] = right[first + k, start + column] if inside else zero
        lw.barrier()
        for k in range(_SLAB):
            for r in range(_EACH):
                for c in range(_EACH):
                    sums[r, c] += left_slab[k, y * _EACH + r] * right_slab[k, c * _SIDE + x]
        lw.barrier()
    for r in range(_EACH):
        for c in range(_EACH):
            row, column = top + y * _EACH + r, start + c * _SIDE + x
            if row < out.shape[1] and column < out.shape[2]:
                out[n, row, column] = sums[r, c]


def _by_tiles(a: lw.Array, b: lw.Array, pairs: lw.Array) -> lw.Array:
    out = lw.empty((len(pairs), a.shape[1], b.shape[2]), a.dtype, device=a.device)
    size = len(pairs), *(ceil_div(n, _TILE) * _SIDE for n in out.shape[1:])
    _multiply_tiles[size, (1, _SIDE, _SIDE)](a, b, pairs, out)
    return out


def _stacked(x: lw.Array, dtype: np.dtype) -> tuple[lw.Array, np.ndarray]:
    """`x` with one leading axis, and the number in that stack of each of its matrices."""
    numbers = np.arange(math.prod(x.shape[:-2])).reshape(x.shape[:-2])
    return converted(x, dtype).reshape(numbers.size, *x.shape[-2:]), numbers


@lru_cache(256)
def _result_of(left: Ints, right: Ints, *dtypes: np.dtype) -> tuple[Ints, np.dtype]:
    if not (left and right) or left[-1] != right[-min(len(right), 2)]:
        raise ValueError(f"cannot multiply matrices of shapes {left} and {right}")
    shape = np.broadcast_shapes(left[:-2], right[:-2]) + left[-2:-1]
    return shape + (right[-1:] if len(right) > 1 else ()), np.result_type(*dtypes)


@public
@taping.under_tape(taping.product)
@chained
def matmul(a: Any, b: Any) -> Any:
    """As `numpy.matmul`: the product of matrices or vectors, or of stacks that broadcast."""
    operands = Operands.of(a, b)
    a, b = operands.arrays
    shape, dtype = _result_of(a.shape, b.shape, a.dtype, b.dtype)
    if 0 in a.shape or 0 in b.shape:
        return operands.result(lw.zeros(shape, dtype, device=a.device))
    a, b = a if a.ndim > 1 else a[None], b if b.ndim > 1 else b[:, None]
    if tile_products.suits(a, b, dtype):
        product = tile_products.multiply(converted(a, dtype), converted(b, dtype))
        return operands.result(product.reshape(shape))
    a, left = _stacked(a, working_type(dtype))
    b, right = _stacked(b, working_type(dtype))
    numbers = np.stack(np.broadcast_arrays(left, right), axis=-1).reshape(-1, 2)
    gpu, rows, columns = is_gpu_like(a.device), a.shape[1], b.shape[2]
    thin = min(rows, columns) < 4 or rows * columns < (1024 if gpu else 64)
    slab_bytes = _SLAB * (2 * _TILE + 4) * a.itemsize
    is_too_deep = is_debugging() and a.shape[2] > SHORT_RUN * (2 if gpu else 16)
    if thin or is_too_deep or (gpu and not groups_fit(a.device, slab_bytes)):
        multiply = _by_folding
    else:
        multiply = _by_tiles if gpu else _by_panels
    out = multiply(a, b, lw.asarray(numbers, device=a.device))
    return operands.result(converted(out, dtype).reshape(shape))


@public
@chained
def dot(a: Any, b: Any) -> Any:
    """As `numpy.dot`: sums products over the last axis of `a` and the second to last of `b`."""
    operands = Operands.of(a, b)
    a, b = operands.arrays
    if not (a.ndim and b.ndim):  # a plain product is a sum of one term
        a, b = a[..., None], b.reshape(*b.shape[:-1], 1, *b.shape[-1:])
    summed = max(b.ndim - 2, 0)
    if a.shape[-1] != b.shape[summed]:
        raise ValueError(f"cannot multiply arrays of shapes {a.shape} and {b.shape}")
    b = b.transpose(summed, *(axis for axis in range(b.ndim) if axis != summed))
    left = a.reshape(math.prod(a.shape[:-1]), len(b))
    right = b.reshape(len(b), math.prod(b.shape[1:]))
    return operands.result(matmul(left, right).reshape(a.shape[:-1] + b.shape[1:]))
