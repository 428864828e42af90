"""Reads and writes elements by a mask or by their indices."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

import lanewise as lw
from lanewise.algorithms.folding import Lines, fold
from lanewise.algorithms.operands import Operands, Operation, as_lines
from lanewise.algorithms.scans import scanned
from lanewise.algorithms.work import (
    Grid,
    ceil_div,
    converted,
    is_debugging,
    is_gpu_like,
    launcher,
    place,
    unchecked_func,
    unchecked_kernel,
)
from lanewise.runtime.streams.chaining import chained
from lanewise.support.frames import public

#: The elements of a mask that a work-item takes on the CPU. Elsewhere it takes one.
_HOST_RUN = 4096
#: Flags are loaded this many at a time, so that no load waits for the store before it.
_BATCH = 8


@unchecked_func
def _flag_in_run(data: Any, run: int, at: int, _: int) -> Any:
    mask, length = data
    at += run * length
    return at < len(mask) and mask[at]


@unchecked_kernel
def _compact_runs(
    item: Any, grid: Grid, mask: Any, x: Any, length: int, ends: Any, out: Any
) -> None:
    """Writes every element, but moves on only after one that is kept, so it needs no branch."""
    run, _, _ = place(item, grid)
    unsigned = np.uint64  # such an index needs no test of its sign
    at, to, end = unsigned(run * length), unsigned(ends[run - 1] if run else 0), unsigned(ends[run])
    while to + _BATCH <= end:
        places = tuple(at + unsigned(k) for k in range(_BATCH))
        flags = tuple(unsigned(mask[each]) for each in places)
        for each, flag in zip(places, flags, strict=True):
            out[to] = each if x is None else x[each]
            to += flag
        at += _BATCH
    while to < end:
        out[to] = at if x is None else x[at]
        to += unsigned(mask[at])
        at += 1


@unchecked_kernel
def _compact_each(item: lw.Item, mask: Any, x: Any, ends: Any, out: Any) -> None:
    at = item.get_id(0)
    if mask[at]:
        out[ends[at] - 1] = at if x is None else x[at]


def running_counts(flags: lw.Array, most: int) -> lw.Array:
    """The inclusive sums of a vector, whose total is at most `most`."""
    dtype = np.dtype(np.int32 if most < 2**31 else np.int64)
    return scanned(flags.reshape(1, -1, 1), np.add, dtype).reshape(-1)


def compacted(mask: lw.Array, x: lw.Array | None = None) -> lw.Array:
    """The elements of the vector `x` where `mask` is true, or without `x` their indices."""
    size, device, dtype = mask.size, mask.device, np.int64 if x is None else x.dtype
    if not size:
        return lw.empty(0, dtype, device=device)
    counts, by_runs = mask, not (is_gpu_like(device) or is_debugging())
    if by_runs:
        length = min(size, _HOST_RUN)
        flags = Lines(_flag_in_run, (mask, length), (ceil_div(size, length), length, 1), device)
        counts = fold(flags, Operation(np.add, np.dtype(np.int16), True))
    ends = running_counts(counts, size)
    out = lw.empty(int(ends[-1]), dtype, device=device)
    if by_runs:
        launcher(_compact_runs, (len(ends), 1, 1), length, device)(mask, x, length, ends, out)
    else:
        _compact_each[size](mask, x, ends, out)
    return out


@lw.kernel
def _gather(item: Any, grid: Grid, x: Any, indices: Any, out: Any) -> None:
    outer, k, inner = place(item, grid)
    out[outer, k, inner] = x[outer, indices[k], inner]


def gathered(x: lw.Array, indices: lw.Array, axis: int = 0) -> lw.Array:
    lines = as_lines(x, axis, axis)
    outer, size, inner = lines.shape
    out = lw.empty((outer, indices.size, inner), x.dtype, device=x.device)
    try:
        if out.size:
            launcher(_gather, out.shape, 1, x.device)(lines, indices.reshape(-1), out)
    except lw.BoundsError as error:
        facts = {"axis": axis, "index": vars(error)["index"], "size": size}
        message = "index {index} is out of bounds for axis {axis} with size {size}".format(**facts)
        raise lw.BoundsError(message, **facts) from None
    return out.reshape(*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])


@lw.kernel
def _find_last_writers(item: lw.Item, indices: Any, last: Any) -> None:
    k = item.get_id(0)
    lw.atomic_max(last, indices[k], np.int32(k))


@unchecked_kernel
def _scatter(item: Any, grid: Grid, x: Any, indices: Any, last: Any, rows: Any) -> None:
    _, k, inner = place(item, grid)
    if last[indices[k]] == k:
        x[0, indices[k], inner] = rows[0, k, inner]


def put_rows(x: lw.Array, indices: lw.Array, rows: lw.Array) -> None:
    """`x[indices] = rows`, for under 2**31 indices. Of those that repeat, the last one wins.

    `x` must be contiguous or have at most two axes. A `BoundsError` comes before any change.
    """
    if rows.size:
        last, rows = lw.zeros(len(x), np.int32, device=x.device), as_lines(rows, 0, 0)
        _find_last_writers[len(indices)](indices, last)
        launcher(_scatter, rows.shape, 1, x.device)(as_lines(x, 0, 0), indices, last, rows)


@unchecked_kernel
def _unravel(item: lw.Item, flat: Any, sizes: Any, out: Any) -> None:
    """`sizes` are those of all axes but the first, from the last one back."""
    k = item.get_id(0)
    rest = flat[k]
    for back, size in enumerate(sizes):
        rest, out[len(sizes) - back, k] = divmod(rest, size)
    out[0, k] = rest


def _with_axis(x: lw.Array, axis: int | None) -> tuple[lw.Array, int]:
    if axis is None or not x.ndim:
        x = x.reshape(-1)
    return x, normalize_axis_index(axis or 0, x.ndim)


@public
@chained
def nonzero(x: Any) -> tuple[Any, ...]:
    """As `numpy.nonzero`: for each axis, the indices of the elements that are not zero."""
    operands = Operands.of(x)
    (array,) = operands.arrays
    if not array.ndim:
        raise ValueError("nonzero needs an array with at least one axis")
    flat = compacted(converted(array, np.dtype(bool)).reshape(-1))
    if array.ndim == 1:
        return (operands.result(flat),)
    indices = lw.empty((array.ndim, len(flat)), np.int64, device=array.device)
    _unravel[len(flat)](flat, array.shape[:0:-1], indices)
    return tuple(operands.result(indices[axis]) for axis in range(array.ndim))


@public
@chained
def compress(condition: Any, x: Any, axis: int | None = None) -> Any:
    """As `numpy.compress`: the slices of `x` along an axis for which `condition` is true.

    The default is to flatten `x` first. A condition that is too short is false for the rest.
    """
    operands = Operands.of(condition, x)
    mask, (array, axis) = operands.arrays[0], _with_axis(operands.arrays[1], axis)
    if mask.ndim != 1:
        raise ValueError(f"the condition must have one axis, and its shape is {mask.shape}")
    mask = converted(mask, np.dtype(bool))
    if array.ndim == 1 and len(mask) <= len(array):
        return operands.result(compacted(mask, array))
    return operands.result(gathered(array, compacted(mask), axis))


@public
@chained
def take(x: Any, indices: Any, axis: int | None = None) -> Any:
    """As `numpy.take`: the slices of `x` at `indices` along an axis, by default of the flat array.

    Raises:
        BoundsError: An index is out of range. A negative one counts from the end.
    """
    operands = Operands.of(x, indices)
    (array, axis), chosen = _with_axis(operands.arrays[0], axis), operands.arrays[1]
    if chosen.dtype.kind not in "iu":
        if chosen.size and chosen.dtype != bool:
            raise TypeError(f"the indices must be integers, not {chosen.dtype}")
        chosen = converted(chosen, np.dtype(np.int64))
    return operands.result(gathered(array, chosen, axis))
