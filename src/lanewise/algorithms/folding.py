"""Folds each line of an array into one value, in passes that shorten it.

If the operator is commutative, a *team* of neighbouring work-items reads along each line.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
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
    groups_fit,
    is_gpu_like,
    launcher,
    place,
    put,
    unchecked_func,
)
from lanewise.ir.nodes import SUB_GROUP_SIZE
from lanewise.runtime.array import allocate

_HOST_LANES = 32
#: The elements in a block on the CPU. A line's last block has up to twice as many.
HOST_BLOCK = _HOST_LANES * 512
#: The elements that a work-item takes of a short line; twice as many once teams cannot grow.
_EACH = 4


class Lines(NamedTuple):
    """Lines that need not be in memory: an element is `read(data, outer, at, inner)`."""

    read: Callable[..., Any]
    data: Any
    shape: tuple[int, ...]
    device: lw.Device

    @classmethod
    def of(cls, x: lw.Array) -> Lines:
        return cls(get, x, x._shape, x._memory.device)


@lw.device_func
def fold_elements(element: Any, op: Any, kind: Any, first: int, count: int, step: int) -> Any:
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
    total = fold_elements(lambda at: kind(read(data, outer, at, inner)), op, kind, first, count, 1)
    put(out, outer, run, inner, total if initial is None else op(initial, total))


@lw.device_func
def _over_team(item: lw.NdItem, total: Any, op: Any) -> Any:
    """Combines the totals of a team: one row of a group, and all of it or part of a sub-group."""
    lanes = item.get_local_range(1)
    if lanes > SUB_GROUP_SIZE:
        return lw.reduce_over_group(item.get_group(), total, op)
    for distance in (16, 8, 4, 2, 1):
        if distance < lanes:
            other = lw.permute_group_by_xor(item.get_sub_group(), total, distance)
            total = type(total)(op(total, other))
    return total


@unchecked_func
def _place_of_team(item: lw.NdItem, blocks: int | None) -> tuple[int, int]:
    team = item.get_group().get_group_id(1) * item.get_local_range(0) + item.get_local_id(0)
    return (team, 0) if blocks is None else divmod(team, blocks)


@lw.kernel
def _fold_blocks(
    item: lw.NdItem,
    size: int,
    length: int,
    blocks: int | None,
    together: Any,
    read: Any,
    data: Any,
    op: Any,
    out: Any,
) -> None:
    """A team takes a block of a line, and its work-items take turns along it.

    The last block also takes what is left over, so that every work-item has an element.
    """
    kind, lane, lanes = out.dtype.type, item.get_local_id(1), item.get_local_range(1)
    own, block = _place_of_team(item, blocks)
    outer, first = min(own, len(out) - 1), block * length  # spare teams repeat the last line
    stop = size if blocks is None or block == blocks - 1 else first + length
    count = (stop - first) // lanes
    total = fold_elements(
        lambda at: kind(read(data, outer, at, 0)), op, kind, first + lane, count, lanes
    )
    last = first + count * lanes + lane
    if last < stop:
        total = kind(op(total, kind(read(data, outer, last, 0))))
    if together is None:
        put(out, outer, block * lanes + lane, 0, total)
    else:
        total = together(item, total, op)
        if lane == 0 and own == outer:
            put(out, outer, block, 0, total)


@lw.kernel
def _fold_short_lines(item: lw.NdItem, size: int, read: Any, data: Any, op: Any, out: Any) -> None:
    """A team takes two whole lines. There is no loop, so all its loads are under way at once."""
    kind, lane, lanes = out.dtype.type, item.get_local_id(1), item.get_local_range(1)
    teams, each = item.get_local_range(0), _EACH if lanes < SUB_GROUP_SIZE else 2 * _EACH
    first = 2 * teams * item.get_group().get_group_id(1) + item.get_local_id(0)

    def element(outer: int, k: int) -> Any:
        return kind(read(data, min(outer, len(out) - 1), min(lane + k * lanes, size - 1), 0))

    own = first, first + teams  # so neighbouring teams read neighbouring lines
    lines = tuple(tuple(element(outer, k) for k in range(each)) for outer in own)
    for outer, values in zip(own, lines, strict=True):
        total = values[0]
        for k, value in enumerate(values):
            if k > 0 and lane + k * lanes < size:
                total = kind(op(total, value))
        total = _over_team(item, total, op)
        if lane == 0 and outer < len(out):
            put(out, outer, 0, 0, total)


def fold_runs(
    source: Lines, length: int, op: Any, dtype: np.dtype, initial: Any = None
) -> lw.Array:
    """The total of each run of `length` elements, taken in order."""
    outer, size, inner = source.shape
    out = lw.empty((outer, ceil_div(size, length), inner), dtype, device=source.device)
    launch = launcher(_fold_runs, out.shape, min(length, size), source.device)
    launch(source.read, source.data, size, length, op, initial, out)
    return out


def _space_of_teams(count: int, teams: int, lanes: int) -> lw.NdRange:
    return lw.NdRange((teams, ceil_div(count, teams) * lanes), (teams, lanes))


@lru_cache(256)
def _plan(outer: int, size: int, gpu: bool) -> tuple[Callable[..., None], int]:
    """How teams share lines: a function of (read, data, op, out), and the totals for each line."""
    if gpu and size <= 2 * _EACH * SUB_GROUP_SIZE:
        lanes = min(SUB_GROUP_SIZE, 1 << (ceil_div(size, _EACH) - 1).bit_length())
        space = _space_of_teams(ceil_div(outer, 2), GROUP // lanes, lanes)
        return partial(lw.call_kernel, _fold_short_lines, space, size), 1
    if gpu:
        is_long = size >= GROUP * (32 if outer >= 1024 else 4)
        lanes, together = GROUP if is_long else SUB_GROUP_SIZE, _over_team
        teams, length = GROUP // lanes, lanes * max(16, ceil_div(size * outer, 4 * GPU_ITEMS))
        # One pass will do if there are lines enough, or so little that a launch costs more.
        if 2 * outer * lanes >= GPU_ITEMS or size <= 4 * length:
            length = size
    else:
        lanes, together, teams, length = _HOST_LANES, None, 1, HOST_BLOCK
    blocks = max(1, size // length)
    space = _space_of_teams(outer * blocks, teams, lanes)
    cut = size, length, blocks if blocks > 1 else None
    launch = partial(lw.call_kernel, _fold_blocks, space, *cut, together)
    return launch, blocks * (1 if together else lanes)


def fold_host_blocks(source: Lines, op: Any, dtype: np.dtype) -> lw.Array:
    """Partial totals of each block, with shape (outer, block, total). The inner size is one."""
    launch, totals = _plan(*source.shape[:2], False)
    out = allocate((source.shape[0], totals, 1), dtype, source.device)
    launch(source.read, source.data, op, out)
    return out.reshape(len(out), -1, _HOST_LANES)


def fold(source: Lines, operation: Operation, initial: Any = None) -> lw.Array:
    """Each line's total, in the working type, with shape (outer, 1, inner). None may be empty."""
    op, dtype = operation.function, working_type(operation.dtype)
    gpu = is_gpu_like(source.device)
    by_teams = operation.commutative and (not gpu or groups_fit(source.device))
    while True:
        outer, size, inner = source.shape
        if by_teams and inner == 1 and size > (_EACH if gpu else 255):
            launch, totals = _plan(outer, size, gpu)
            out = allocate((outer, totals, 1), dtype, source.device)
            launch(source.read, source.data, op, out)
            finished = totals == 1 and initial is None
        else:
            length = 64 if gpu else 1024
            if not gpu and inner >= 256 and size > 16:
                length = 8  # rows that are far apart, of which the prefetcher can follow few
            finished = size <= length
            out = fold_runs(source, length, op, dtype, initial if finished else None)
        if finished:
            return out
        source = Lines.of(out)
