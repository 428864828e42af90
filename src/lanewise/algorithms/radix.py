"""One pass of a radix sort: a kernel that counts digits, and one that moves the elements.

Each row is cut into runs. `counts[row]` holds every run's count of one digit after another, and
`ends` is its inclusive scan. Both `old` and `new` are values and their indices, or None for those.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

import lanewise as lw
from lanewise.algorithms.keys import key_of
from lanewise.algorithms.work import (
    GROUP,
    SHORT_RUN,
    Grid,
    ceil_div,
    group_per_block,
    groups_fit,
    is_debugging,
    launcher,
    local_room,
    place,
    unchecked_func,
    unchecked_kernel,
)
from lanewise.ir.nodes import SUB_GROUP_SIZE

#: The bits in a digit where a group takes a run, and where a work-item does.
_TILE_BITS, _RUN_BITS = GROUP.bit_length() - 1, 4
#: The most elements of a tile that a work-item has, and the most bytes of them in a group.
_MOST_EACH, _MOST_TILE_BYTES = 24, 32 << 10
#: The bytes of local memory that a group needs beside its tile.
_TABLE_BYTES = 14 << 10


class Pass(NamedTuple):
    bits: int  # in a digit
    runs: int  # in a row
    length: int  # of a run
    tally: Callable[..., None]  # of (x, flip, shift, length, counts)
    move: Callable[..., None]  # of (old, flip, shift, length, ends, new)

    @classmethod
    def of(cls, x: lw.Array, index_bytes: int) -> Pass:
        (rows, size), device = x.shape, x.device
        room = min(_MOST_TILE_BYTES, local_room(device) - _TABLE_BYTES)
        each = min(_MOST_EACH, room // (GROUP * (x.itemsize + index_bytes)))
        if size >= 4 * GROUP and each > 0 and groups_fit(device):
            runs = ceil_div(size, GROUP * each)
            count, move = (k[group_per_block(rows, runs, GROUP)] for k in _kernels_for_tiles(each))
            return cls(_TILE_BITS, runs, GROUP * each, count, move)
        # A work-item takes a run, and its digits are found beforehand.
        length = SHORT_RUN if is_debugging() else 32
        shape = len(x), ceil_div(x.shape[1], length), 1
        count, move = (launcher(k, shape, length, x.device) for k in kernels_for_runs(_RUN_BITS))
        digits = lw.empty(x.shape, np.uint8, device=x.device)

        def tally(x: lw.Array, flip: Any, shift: Any, length: int, counts: lw.Array) -> None:
            _find_digits[lw.Range(x.shape)](x, flip, shift, digits)
            count(digits, length, counts)

        return cls(
            _RUN_BITS, shape[1], length, tally, lambda old, _, __, *rest: move(old, digits, *rest)
        )


@unchecked_func
def _digit(value: Any, flip: Any, shift: Any, bits: int = _TILE_BITS) -> Any:
    shift &= 8 * flip.dtype.itemsize - 1  # spares a test for long shifts
    return np.int32(key_of(value, flip) >> shift) & (1 << bits) - 1


@unchecked_kernel
def _find_digits(item: lw.Item, x: Any, flip: Any, shift: Any, digits: Any) -> None:
    row, at = item.get_id(0), item.get_id(1)
    digits[row, at] = _digit(x[row, at], flip, shift, _RUN_BITS)


@cache
def kernels_for_runs(bits: int) -> tuple[lw.Kernel, lw.Kernel]:
    """Kernels that count and move, in which a work-item takes a run and its digits."""
    radix = 1 << bits

    @unchecked_kernel
    def count(item: Any, grid: Grid, digits: Any, length: int, counts: Any) -> None:
        runs = counts.shape[1] // radix
        row, run, _ = place(item, grid)
        tally = lw.private_array(radix, counts.dtype, fill_zeros=True)
        for digit in digits[row, run * length : (run + 1) * length]:
            tally[digit] += 1
        for digit in range(radix):
            counts[row, digit * runs + run, 0] = tally[digit]

    @unchecked_kernel
    def move(
        item: Any, grid: Grid, old: Any, digits: Any, length: int, ends: Any, new: Any
    ) -> None:
        (x, indices), (values, new_indices) = old, new
        runs = ends.shape[1] // radix
        row, run, _ = place(item, grid)
        free = lw.private_array(radix, np.uint32 if ends.itemsize == 4 else np.uint64)
        for digit in range(radix):
            free[digit] = ends[row, digit * runs + run - 1, 0] if digit or run else 0
        for at in range(run * length, min((run + 1) * length, x.shape[1])):
            digit = digits[row, at]
            to = free[digit]
            free[digit] = to + 1
            values[row, to] = x[row, at]
            if new_indices is not None:
                new_indices[row, to] = at if indices is None else indices[row, at]

    return count, move


@unchecked_func
def _spaced(x: Any, first: int, step: int, count: int) -> tuple[Any, ...]:
    """`count` elements, which are all loaded at once. The last stands in for those past the end."""
    if first + step * (count - 1) < len(x):
        return tuple(x[first + step * k] for k in range(count))
    return tuple(x[min(first + step * k, len(x) - 1)] for k in range(count))


@unchecked_func
def _rank(lane: Any, digit: Any, tally: Any, holders: Any) -> Any:
    """How often a digit has come before in this sub-group: in earlier calls, or in lower lanes.

    Both tables are the sub-group's own. `holders` is all zeros between calls.
    """
    bit = np.uint32(1) << lane
    lw.atomic_or(holders, digit, bit)
    lw.sub_group_barrier()
    lanes = holders[digit]
    rank = np.uint32(tally[digit]) + np.uint32(lw.popcount(lanes & bit - np.uint32(1)))
    lw.sub_group_barrier()
    if lanes >> lane == 1:
        tally[digit], holders[digit] = rank + 1, 0
    lw.sub_group_barrier()
    return rank


@unchecked_func
def _tallies_to_starts(group: lw.Group, tallies: Any) -> Any:
    """Turns each sub-group's counts into places in the sorted tile. A work-item takes a digit.

    Returns the first place of that digit.
    """
    digit = group.get_local_linear_id()
    counts = tuple(np.int32(tallies[team, digit]) for team in range(len(tallies)))
    first = start = lw.exclusive_scan_over_group(group, np.int32(sum(counts)))
    for team, count in enumerate(counts):
        tallies[team, digit] = start
        start += count
    return first


@cache
def _kernels_for_tiles(each: int) -> tuple[lw.Kernel, lw.Kernel]:
    """Kernels that count and move, in which a group takes a run: a *tile*."""
    size, teams = GROUP * each, GROUP // SUB_GROUP_SIZE

    @unchecked_kernel
    def count_tile(item: lw.NdItem, x: Any, flip: Any, shift: Any, _: int, counts: Any) -> None:
        group, own = item.get_group(), item.get_local_id(1)
        row, run = group.get_group_id(0), group.get_group_id(1)
        values = _spaced(x[row], run * size + own, GROUP, each)
        tally, count = lw.local_array(GROUP, np.uint32), min(size, x.shape[1] - run * size)
        tally[own] = 0
        lw.barrier()
        for k, value in enumerate(values):
            if count == size or own + k * GROUP < count:
                lw.atomic_add(tally, _digit(value, flip, shift), 1)
        lw.barrier()
        counts[row, own * group.get_group_range(1) + run, 0] = tally[own]

    @unchecked_kernel
    def move_tile(
        item: lw.NdItem, old: Any, flip: Any, shift: Any, _: int, ends: Any, new: Any
    ) -> None:
        """A group sorts its tile in local memory, so that it writes stretches of neighbours."""
        (x, indices), (values, new_indices) = old, new
        group, own = item.get_group(), item.get_local_id(1)
        row, run = group.get_group_id(0), group.get_group_id(1)
        team, lane = divmod(own, SUB_GROUP_SIZE)
        mine, count = team * SUB_GROUP_SIZE * each + lane, min(size, x.shape[1] - run * size)
        # What is loaded goes to local memory, or each load would be put off until its first use.
        tile = lw.local_array(size, x.dtype)
        for k, value in enumerate(_spaced(x[row], run * size + mine, SUB_GROUP_SIZE, each)):
            tile[mine + k * SUB_GROUP_SIZE] = value
        before = own * group.get_group_range(1) + run - 1
        offsets = lw.local_array(GROUP, ends.dtype)  # from a place in the tile to one in the row
        offsets[own] = ends[row, max(before, 0), 0] * (before >= 0)

        tallies = lw.local_array((teams, GROUP), np.uint16)
        holders = lw.local_array((teams, GROUP), np.uint32)
        for digit in range(0, GROUP, SUB_GROUP_SIZE):
            tallies[team, digit + lane], holders[team, digit + lane] = 0, 0
        lw.sub_group_barrier()
        marks = lw.private_array(each, np.uint32)  # a digit, and above it a rank
        for k in range(each):
            at = mine + k * SUB_GROUP_SIZE  # what is past the end must stay there
            digit = _digit(tile[at], flip, shift) | np.int32(at >= count) * (GROUP - 1)
            rank = _rank(np.uint32(lane), digit, tallies[team], holders[team])
            marks[k] = np.uint32(digit) | rank << _TILE_BITS
        lw.barrier()
        offsets[own] -= _tallies_to_starts(group, tallies)
        found = tuple(tile[mine + k * SUB_GROUP_SIZE] for k in range(each))
        lw.barrier()

        if new_indices is not None:
            if indices is None:
                first = ends.dtype.type(run * size + mine)
                labels = tuple(first + k * SUB_GROUP_SIZE for k in range(each))
            else:
                labels = _spaced(indices[row], run * size + mine, SUB_GROUP_SIZE, each)
            tile_labels = lw.local_array(size, type(labels[0]))
        for k, value in enumerate(found):
            to = tallies[team, marks[k] & GROUP - 1] + (marks[k] >> _TILE_BITS)
            tile[to] = value
            if new_indices is not None:
                tile_labels[to] = labels[k]
        lw.barrier()

        def write(at: int) -> None:
            to = max(offsets[_digit(tile[at], flip, shift)] + at, 0)  # spares a test of the sign
            values[row, to] = tile[at]
            if new_indices is not None:
                new_indices[row, to] = tile_labels[at]

        if count == size:
            for k in range(each):
                write(k * GROUP + own)
        else:
            for at in range(own, count, GROUP):
                write(at)

    return count_tile, move_tile
