"""Running totals along an axis. Operands never change sides, so `op` need only be associative."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

import lanewise as lw
from lanewise.algorithms.operands import Operands, Operation, as_lines, working_type
from lanewise.algorithms.work import (
    GPU_ITEMS,
    GROUP,
    SHORT_RUN,
    Grid,
    ceil_div,
    converted,
    get,
    group_per_block,
    groups_fit,
    is_debugging,
    is_gpu_like,
    launcher,
    place,
    put,
    thread_run,
)
from lanewise.runtime.streams.chaining import chained
from lanewise.support.frames import public

#: The elements of a tile that each work-item has. An odd number spreads them over memory banks.
_EACH = 11
_TILE = GROUP * _EACH
#: Enough to fill a GPU, and few enough that their totals fit in one tile.
_MOST_BLOCKS = _TILE


@lw.kernel
def _scan_runs(item: Any, grid: Grid, x: Any, length: int, op: Any, initial: Any, out: Any) -> None:
    outer, run, inner = place(item, grid)
    kind, first = out.dtype.type, run * length
    total = kind(get(x, outer, first, inner))
    if initial is not None and run == 0:
        total = kind(op(initial, total))
    put(out, outer, first, inner, total)
    for at in range(first + 1, min(first + length, x.shape[1])):
        total = kind(op(total, kind(get(x, outer, at, inner))))
        put(out, outer, at, inner, total)


@lw.kernel
def _carry_along(item: lw.Item, carries: Any, length: int, op: Any, out: Any) -> None:
    """For lines with no inner axis: a work-item for each element past the first run."""
    outer, run, at = item.get_id(0), item.get_id(1), item.get_id(2)
    at += (run + 1) * length
    if at < out.shape[1]:
        put(out, outer, at, 0, op(get(carries, outer, run, 0), get(out, outer, at, 0)))


@lw.kernel
def _carry_across(item: Any, grid: Grid, carries: Any, length: int, op: Any, out: Any) -> None:
    outer, run, inner = place(item, grid)
    carry, first = get(carries, outer, run, inner), (run + 1) * length
    for at in range(first, min(first + length, out.shape[1])):
        put(out, outer, at, inner, op(carry, get(out, outer, at, inner)))


def _scan_by_runs(x: lw.Array, op: Any, initial: Any, out: lw.Array) -> None:
    """Scans each run alone, and then puts the total of the runs before it in front."""
    outer, size, inner = x.shape
    if is_debugging():
        length = SHORT_RUN
    elif is_gpu_like(x.device):
        length = max(64, ceil_div(size, ceil_div(GPU_ITEMS, outer * inner)))
    elif outer * ceil_div(inner, 64) >= 16:
        length = size
    else:
        length = thread_run(size, 256)
    shape = outer, ceil_div(size, length), inner
    launcher(_scan_runs, shape, min(length, size), x.device)(x, length, op, initial, out)
    if size > length:
        carries = scanned(out[:, length - 1 : size - 1 : length], op, out.dtype)
        if inner == 1:
            _carry_along[outer, carries.shape[1], length](carries, length, op, out)
        else:
            launcher(_carry_across, carries.shape, length, x.device)(carries, length, op, out)


@lw.device_func
def _scan_tile(group: lw.Group, tile: Any, op: Any, wholly: bool) -> None:
    """Scans `tile` in place, or only far enough to leave its total in the last element."""
    kind, first = tile.dtype.type, group.get_local_linear_id() * _EACH
    total = tile[first]
    for k in range(1, _EACH):
        total = kind(op(total, tile[first + k]))
    tile[first + _EACH - 1] = lw.inclusive_scan_over_group(group, total, op)
    lw.barrier()
    if wholly:
        total = kind(op(tile[max(first - 1, 0)], tile[first])) if first else tile[first]
        tile[first] = total
        for k in range(1, _EACH - 1):
            total = kind(op(total, tile[first + k]))
            tile[first + k] = total
        lw.barrier()


@lw.kernel
def _scan_blocks(
    item: lw.NdItem, x: Any, length: int, op: Any, initial: Any, carries: Any, out: Any, stage: str
) -> None:
    """A group walks a block of a line, tile by tile. The stage "totals" keeps only each total."""
    group, kind, size = item.get_group(), out.dtype.type, x.shape[1]
    outer, block, lane = group.get_group_id(0), group.get_group_id(1), item.get_local_id(1)
    tile = lw.local_array(_TILE, out.dtype)
    carry, carried = kind(0), False
    if initial is not None and block == 0:
        carry, carried = initial, True
    if carries is not None and block > 0:
        carry, carried = get(carries, outer, block - 1, 0), True
    for first in range(block * length, min((block + 1) * length, size), _TILE):
        for k in range(_EACH):  # past the end, the last element stands in; nothing depends on it
            tile[k * GROUP + lane] = kind(get(x, outer, min(first + k * GROUP + lane, size - 1), 0))
        lw.barrier()
        _scan_tile(group, tile, op, stage != "totals")
        if stage != "totals":
            for k in range(_EACH):
                at, value = first + k * GROUP + lane, tile[k * GROUP + lane]
                if at < size:
                    put(out, outer, at, 0, kind(op(carry, value)) if carried else value)
        carry, carried = kind(op(carry, tile[_TILE - 1])) if carried else tile[_TILE - 1], True
        lw.barrier()
    if stage == "totals" and lane == 0:
        put(out, outer, block, 0, carry)


def _scan_by_blocks(x: lw.Array, op: Any, initial: Any, out: lw.Array) -> None:
    """Finds the total of each block first, so that the result is written only once."""
    outer, size, _ = x.shape
    length = _TILE * ceil_div(size, _TILE * ceil_div(_MOST_BLOCKS, outer))
    blocks, carries = ceil_div(size, length), None
    if blocks > 1:
        totals = lw.empty((outer, blocks - 1, 1), out.dtype, device=x.device)
        launch = _scan_blocks[group_per_block(outer, blocks - 1, GROUP)]
        launch(x, length, op, initial, None, totals, "totals")
        carries = scanned(totals, op, out.dtype)
    launch = _scan_blocks[group_per_block(outer, blocks, GROUP)]
    launch(x, length, op, initial, carries, out, "all")


def _scan_into(x: lw.Array, op: Any, initial: Any, out: lw.Array) -> None:
    if x.size:
        is_long = x.shape[2] == 1 and x.shape[1] > GROUP
        by_blocks = is_long and groups_fit(x.device, _TILE * out.itemsize)
        (_scan_by_blocks if by_blocks else _scan_by_runs)(x, op, initial, out)


def scanned(lines: lw.Array, op: Any, dtype: np.dtype) -> lw.Array:
    """The inclusive scan of each line."""
    out = lw.empty(lines.shape, dtype, device=lines.device)
    _scan_into(lines, op, None, out)
    return out


@public
@chained
def scan(
    x: Any,
    op: Callable[[Any, Any], Any] = np.add,
    axis: int | None = None,
    *,
    dtype: Any = None,
    exclusive: bool = False,
    initial: Any = None,
) -> Any:
    """For each element, the elements up to it along an axis, combined by an associative operator.

    Args:
        x: The array.
        op: As for `reduce`. It gets the elements in order.
        axis: The default is to flatten `x` first, as `numpy.cumsum` does.
        dtype: As for `reduce`.
        exclusive: Whether each element is left out of its own result. The first result is then
            `initial`, or else the identity of `op`.
        initial: A value that is combined once, before the others.
    """
    operands = Operands.of(x)
    (array,) = operands.arrays
    operation = Operation.of(op, array, dtype)
    if axis is None or not array.ndim:
        array = array.reshape(-1)
    axis = normalize_axis_index(axis or 0, array.ndim)
    lines = as_lines(array, axis, axis)
    out = lw.empty(lines.shape, working_type(operation.dtype), device=array.device)
    start = operation.start(initial)
    if exclusive:
        out[:, :1] = operation.identity() if initial is None else start
        _scan_into(lines[:, :-1], operation.function, start, out[:, 1:])
    else:
        _scan_into(lines, operation.function, start, out)
    return operands.result(converted(out, operation.dtype).reshape(array.shape))


def cumsum(x: Any, axis: int | None = None, *, dtype: Any = None) -> Any:
    """As `numpy.cumsum`."""
    return scan(x, np.add, axis, dtype=dtype)


def cumprod(x: Any, axis: int | None = None, *, dtype: Any = None) -> Any:
    """As `numpy.cumprod`."""
    return scan(x, np.multiply, axis, dtype=dtype)
