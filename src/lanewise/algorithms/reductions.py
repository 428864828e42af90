"""Reductions along axes."""

from __future__ import annotations

import builtins
import inspect
import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

import lanewise as lw
from lanewise.algorithms import taping
from lanewise.algorithms.folding import HOST_BLOCK, Lines, fold, fold_host_blocks
from lanewise.algorithms.keys import flip_for, key_of
from lanewise.algorithms.operands import Operands, Operation, as_lines, require_real, working_type
from lanewise.algorithms.work import converted, is_gpu_like, unchecked_func, unchecked_kernel
from lanewise.runtime.streams.chaining import chained
from lanewise.support.frames import public

Axes = int | Sequence[int] | None
#: The length of a line from which more launches cost less than reading it twice.
_BLOCKS_FROM = 64 * HOST_BLOCK


def _lines_for_lanes(x: lw.Array, first: int, last: int) -> lw.Array:
    """As `as_lines`. If neighbouring lines are adjacent in memory, they become the inner axis."""
    lines = as_lines(x, first, last)
    (outer, _, inner), (apart, along, _) = lines.shape, lines.strides
    return lines.T if inner == 1 < outer and abs(apart) < abs(along) else lines


def _reduced(x: lw.Array, axes: Sequence[int], operation: Operation, initial: Any) -> lw.Array:
    """`x` with each of `axes` folded to length one. Neighbouring axes are folded together."""
    if operation.commutative and not x.is_contiguous:
        order = sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis]))
        if order != sorted(order):
            moved = [order.index(axis) for axis in axes]
            totals = _reduced(x.transpose(order), moved, operation, initial)
            return totals.transpose(np.argsort(order))
    left = sorted(axes)
    while left:
        first = last = left.pop()
        while left and left[-1] == first - 1:
            first = left.pop()
        totals = fold(
            Lines.of(_lines_for_lanes(x, first, last)), operation, None if left else initial
        )
        x = totals.reshape(*x.shape[:first], *[1] * (last + 1 - first), *x.shape[last + 1 :])
    return x


def _axes(axis: Axes, ndim: int) -> Sequence[int]:
    if type(axis) is int:  # the usual case, for which `normalize_axis_tuple` is slow
        return (normalize_axis_index(axis, ndim),)
    return range(ndim) if axis is None else normalize_axis_tuple(axis, ndim)


def _result_shape(shape: Sequence[int], axes: Sequence[int], keepdims: bool) -> tuple[int, ...]:
    return tuple(1 if k in axes else n for k, n in enumerate(shape) if keepdims or k not in axes)


@public
@taping.under_tape(taping.reduction)
@chained
def reduce(
    x: Any,
    op: Callable[[Any, Any], Any] = np.add,
    axis: Axes = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    commutative: bool = False,
) -> Any:
    """Combines the elements along some axes with an associative operator.

    Args:
        x: The array.
        op: `operator.add`, `min`, `np.maximum` and the like, or your own function of two numbers.
        axis: An axis or several. The default is all.
        dtype: What the elements, and each result of `op`, are converted to. The default is NumPy's
            for its operators, and the type of `x` for your own.
        keepdims: Whether the reduced axes stay, with length one.
        initial: A value that is combined once, before the others. An empty reduction gives it.
        commutative: True promises that your own `op` may take elements in any order, which is
            faster. Otherwise it gets them in C order.
    """
    operands = Operands.of(x)
    (array,) = operands.arrays
    operation = Operation.of(op, array, dtype, commutative)
    size, itemsize = math.prod(array._shape), array._dtype.itemsize
    if axis is None and size and array.is_contiguous:  # one line, which needs no rearranging
        line = array._view(0, (1, size, 1), (size * itemsize, itemsize, itemsize))
        totals = fold(Lines.of(line), operation, operation.start(initial))
        total = converted(totals, operation.dtype)._view(0, (), ())
        return operands.result(total.reshape((1,) * array.ndim) if keepdims else total)
    axes = _axes(axis, array.ndim)
    shape = _result_shape(array.shape, axes, keepdims)
    if not size:
        empty = 0 in (array.shape[axis] for axis in axes)
        value = 0 if not empty else operation.identity() if initial is None else initial
        return operands.result(lw.full(shape, value, operation.dtype, device=array.device))
    if not axes:
        array, axes = array[None], (0,)
    start = operation.start(initial)
    totals = _reduced(array, axes, operation, start)
    return operands.result(converted(totals, operation.dtype).reshape(shape))


def sum(x: Any, axis: Axes = None, *, dtype: Any = None, keepdims: bool = False) -> Any:
    """As `numpy.sum`. Floats are added as a tree, and give the same bits on every run."""
    return reduce(x, np.add, axis, dtype=dtype, keepdims=keepdims)


def prod(x: Any, axis: Axes = None, *, dtype: Any = None, keepdims: bool = False) -> Any:
    """As `numpy.prod`."""
    return reduce(x, np.multiply, axis, dtype=dtype, keepdims=keepdims)


@unchecked_kernel
def _divide(item: lw.Item, totals: Any, count: Any, out: Any) -> None:
    out[item.get_id(0)] = out.dtype.type(totals[item.get_id(0)] / count)


#: `reduce`, without the wait at its end.
_reduce_unawaited = taping.under_tape(taping.reduction)(inspect.unwrap(reduce))


@lru_cache(256)
def _types_of_mean(element: np.dtype, wanted: Any, has_float64: bool) -> tuple[np.dtype, Any]:
    """The mean's dtype, and the dtype to sum in, which is None if it is the elements' own."""
    wide = np.float64 if has_float64 else np.float32
    dtype = np.dtype((wide if element.kind in "biu" else element) if wanted is None else wanted)
    if dtype.kind in "biu":
        raise TypeError(f"a mean needs a floating-point `dtype`, not {dtype}")
    return dtype, None if working_type(dtype) == element else working_type(dtype)


@public
@chained
def mean(x: Any, axis: Axes = None, *, dtype: Any = None, keepdims: bool = False) -> Any:
    """As `numpy.mean`. That of integers is a float64, or a float32 on a device that has none."""
    operands = Operands.of(x)
    (array,) = operands.arrays
    dtype, total_type = _types_of_mean(array._dtype, dtype, array._memory.device.limits.float64)
    totals = _reduce_unawaited(array, np.add, axis, dtype=total_type, keepdims=keepdims)
    count = math.prod(array.shape[each] for each in _axes(axis, array.ndim))
    out = lw.empty(totals.size, dtype, device=array.device)
    _divide[out.size](totals.reshape(-1), np.finfo(totals.dtype).dtype.type(count), out)
    return operands.result(out.reshape(totals.shape))


def min(x: Any, axis: Axes = None, *, keepdims: bool = False, initial: Any = None) -> Any:
    """As `numpy.min`: a NaN wins."""
    return reduce(x, np.minimum, axis, keepdims=keepdims, initial=initial)


def max(x: Any, axis: Axes = None, *, keepdims: bool = False, initial: Any = None) -> Any:
    """As `numpy.max`: a NaN wins."""
    return reduce(x, np.maximum, axis, keepdims=keepdims, initial=initial)


def any(x: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    """As `numpy.any`."""
    return reduce(x, np.logical_or, axis, keepdims=keepdims)


def all(x: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    """As `numpy.all`."""
    return reduce(x, np.logical_and, axis, keepdims=keepdims)


@unchecked_func
def _key_and_position(data: Any, outer: int, at: int, inner: int) -> Any:
    x, dtype, flip = data
    value = dtype.type(x[outer, at, inner])
    key = key_of(value, flip) if value == value else type(flip)(0)
    return np.uint64(key) << np.uint64(32) | np.uint64(at)


@unchecked_kernel
def _drop_key(item: lw.Item, found: Any) -> None:
    found[item.get_id(0)] &= 0xFFFF_FFFF


def _find_at_once(lines: lw.Array, op: np.ufunc) -> lw.Array:
    """Packs each key and its position in one word, and takes the least word."""
    dtype = working_type(lines.dtype)
    flip = flip_for(dtype, descending=op is np.maximum)
    source = Lines(_key_and_position, (lines, dtype, flip), lines.shape, lines.device)
    words = fold(source, Operation(np.minimum, np.dtype(np.uint64), True))
    found = words.reshape(-1).view(np.int64)
    _drop_key[found.size](found)
    return found


@unchecked_func
def _position_if_best(data: Any, outer: int, at: int, inner: int) -> Any:
    x, best, nowhere = data
    value = x[outer, at, inner]
    # A line that holds a NaN has that as its best.
    return type(nowhere)(at) if (value == best[outer, 0, inner]) | (value != value) else nowhere


def _find_by_value(lines: lw.Array, op: np.ufunc) -> lw.Array:
    """Reads the lines twice. A CPU still gains, since narrow numbers fill more lanes."""
    best, size = fold(Lines.of(lines), Operation(op, lines.dtype, True)), lines.shape[1]
    nowhere = np.int32(size) if size < 2**31 else np.int64(size)
    source = Lines(_position_if_best, (lines, best, nowhere), lines.shape, lines.device)
    return converted(fold(source, Operation(np.minimum, nowhere.dtype, True)), np.dtype(np.int64))


@unchecked_kernel
def _copy_block(item: lw.Item, lines: Any, chosen: Any, totals: int, out: Any) -> None:
    """Past the end of a line it repeats the last element, which is then never the first best."""
    line, k = item.get_id(0), item.get_id(1)
    at = chosen[line] // totals * HOST_BLOCK + k
    out[line, k, 0] = lines[line, builtins.min(at, lines.shape[1] - 1), 0]


@unchecked_kernel
def _add_block_start(item: lw.Item, chosen: Any, totals: int, found: Any) -> None:
    found[item.get_id(0)] += chosen[item.get_id(0)] // totals * HOST_BLOCK


def _find_by_blocks(lines: lw.Array, op: np.ufunc) -> lw.Array:
    """Finds the first block that holds the best element, and reads only that block again."""
    bests = fold_host_blocks(Lines.of(lines), op, working_type(lines.dtype))
    outer, _, totals = bests.shape
    chosen = _find_by_value(bests.reshape(outer, -1, 1), op).reshape(-1)
    length = HOST_BLOCK + lines.shape[1] % HOST_BLOCK
    blocks = lw.empty((outer, length, 1), lines.dtype, device=lines.device)
    _copy_block[lw.Range(outer, length)](lines, chosen, totals, blocks)
    found = _find_by_value(blocks, op).reshape(-1)
    _add_block_start[outer](chosen, totals, found)
    return found


def _position(x: Any, op: np.ufunc, axis: int | None, keepdims: bool) -> Any:
    operands = Operands.of(x)
    (array,) = operands.arrays
    require_real(array, "compare")
    axes = range(array.ndim) if axis is None else [normalize_axis_index(axis, array.ndim)]
    lines = _lines_for_lanes(array, builtins.min(axes, default=0), builtins.max(axes, default=0))
    size = lines.shape[1]
    if not size:
        raise ValueError(f"an empty sequence has no {op.__name__}")
    find = _find_by_value
    if is_gpu_like(lines.device):
        find = _find_at_once if lines.itemsize <= 4 and size <= 2**32 else find
    elif lines.shape[0] and lines.shape[2] == 1 and size >= _BLOCKS_FROM:
        find = _find_by_blocks
    found = find(lines, op)
    return operands.result(found.reshape(_result_shape(array.shape, axes, keepdims)))


@public
@taping.under_tape(taping.constant)
@chained
def argmin(x: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    """As `numpy.argmin`: the index of the first NaN, or else of the first least element."""
    return _position(x, np.minimum, axis, keepdims)


@public
@taping.under_tape(taping.constant)
@chained
def argmax(x: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    """As `numpy.argmax`: the index of the first NaN, or else of the first greatest element."""
    return _position(x, np.maximum, axis, keepdims)
