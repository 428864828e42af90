"""Folds each line of an array into one value, in passes that shorten it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import lanewise as lw
from lanewise.algorithms.operands import Operation, working_type
from lanewise.algorithms.work import (
    GPU_ITEMS,
    GROUP,
    Grid,
    ceil_div,
    get,
    group_per_block,
    is_gpu_like,
    launcher,
    place,
    put,
)

_HOST_LANES = 32


class Source(NamedTuple):
    """Lines that need not be in memory: an element is `read(data, outer, at, inner)`."""

    read: Callable[..., Any]
    data: Any
    shape: tuple[int, ...]
    device: lw.Device

    @classmethod
    def of(cls, x: lw.Array) -> Source:
        return cls(get, x, x.shape, x.device)


@lw.device_func
def _fold(element: Any, op: Any, kind: Any, first: int, count: int, step: int) -> Any:
    """Takes four elements at a time, so that their loads and operations can overlap."""
    total = element(first)
    rest = count - (count - 1) % 4
    for k in range(1, rest, 4):
        at = first + k * step
        a, b, c, d = element(at), element(at + step), element(at + 2 * step), element(at + 3 * step)
        total = kind(op(total, kind(op(kind(op(a, b)), kind(op(c, d))))))
    for k in range(rest, count):
        total = kind(op(total, element(first + k * step)))
    return total


@lw.kernel
def _fold_runs(
    item: Any,
    grid: Grid,
    read: Any,
    data: Any,
    size: int,
    length: int,
    op: Any,
    initial: Any,
    out: Any,
) -> None:
    outer, run, inner = place(item, grid)
    kind, first = out.dtype.type, run * length
    count = min(length, size - first)
    total = _fold(lambda at: kind(read(data, outer, at, inner)), op, kind, first, count, 1)
    put(out, outer, run, inner, total if initial is None else op(initial, total))


@lw.kernel
def _fold_blocks(
    item: Any, read: Any, data: Any, size: int, length: int, op: Any, together: Any, out: Any
) -> None:
    """A group takes a block of a line, and its work-items take turns along it.

    The last block also takes what is left over, so that every work-item has an element.
    """
    group, kind = item.get_group(), out.dtype.type
    outer, block = group.get_group_id(0), group.get_group_id(1)
    lane, lanes = item.get_local_id(1), item.get_local_range(1)
    first = block * length
    stop = size if block == group.get_group_range(1) - 1 else first + length
    count = (stop - first) // lanes
    total = _fold(lambda at: kind(read(data, outer, at, 0)), op, kind, first + lane, count, lanes)
    last = first + count * lanes + lane
    if last < stop:
        total = kind(op(total, kind(read(data, outer, last, 0))))
    if together is None:
        put(out, outer, item.get_global_id(1), 0, total)
    else:
        total = together(group, total, op)
        if lane == 0:
            put(out, outer, block, 0, total)


def fold_runs(
    source: Source, length: int, op: Any, dtype: np.dtype, initial: Any = None
) -> lw.Array:
    """The total of each run of `length` elements, taken in order."""
    outer, size, inner = source.shape
    out = lw.empty((outer, ceil_div(size, length), inner), dtype, device=source.device)
    launch = launcher(_fold_runs, out.shape, min(length, size), source.device)
    launch(source.read, source.data, size, length, op, initial, out)
    return out


def _fold_across_lanes(source: Source, op: Any, dtype: np.dtype) -> lw.Array:
    outer, size, _ = source.shape
    if is_gpu_like(source.device):
        lanes, together = GROUP if size >= 4 * GROUP else 32, lw.reduce_over_group
        length = lanes * max(16, ceil_div(size * min(outer, 64), 4 * GPU_ITEMS))
    else:
        lanes, together, length = _HOST_LANES, None, _HOST_LANES * 512
    blocks = max(1, size // length)
    out = lw.empty((outer, blocks * (1 if together else lanes), 1), dtype, device=source.device)
    space = group_per_block(outer, blocks, lanes)
    lw.call_kernel(_fold_blocks, space, source.read, source.data, size, length, op, together, out)
    return out


def fold(source: Source, operation: Operation, initial: Any = None) -> lw.Array:
    """Each line's total, in the working type, with shape (outer, 1, inner). None may be empty."""
    op, dtype = operation.function, working_type(operation.dtype)
    gpu = is_gpu_like(source.device)
    while True:
        _, size, inner = source.shape
        if operation.commutative and inner == 1 and size >= (64 if gpu else 256):
            out = _fold_across_lanes(source, op, dtype)
            finished = out.shape[1] == 1 and initial is None
        else:
            length = 64 if gpu else 1024
            if not gpu and inner >= 256 and size > 16:
                length = 8  # rows that are far apart, of which the prefetcher can follow few
            finished = size <= length
            out = fold_runs(source, length, op, dtype, initial if finished else None)
        if finished:
            return out
        source = Source.of(out)
