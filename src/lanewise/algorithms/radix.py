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
    place,
    unchecked_func,
    unchecked_kernel,
)

#: The bits in a digit.
BITS = 4
#: The elements of a tile that each work-item has. It is odd, which spreads them over memory banks,
#: and fits in four bits.
_EACH = 15
_TILE = GROUP * _EACH
#: The bytes of local memory that `_move_tile` needs beside the tile's values.
_EXTRA = 16 << 10


class Pass(NamedTuple):
    runs: int  # in a row
    length: int  # of a run
    tally: Callable[..., None]  # of (x, flip, shift, length, counts)
    move: Callable[..., None]  # of (old, flip, shift, length, ends, new)

    @classmethod
    def of(cls, x: lw.Array) -> Pass:
        (rows, size), device = x.shape, x.device
        if size >= _TILE // 4 and groups_fit(device, _TILE * x.itemsize + _EXTRA):
            runs = ceil_div(size, _TILE)
            space = group_per_block(rows, runs, GROUP)
            return cls(runs, _TILE, _count_tile[space], _move_tile[space])
        # A work-item takes a run, and its digits are found beforehand.
        length = SHORT_RUN if is_debugging() else 32
        shape = len(x), ceil_div(x.shape[1], length), 1
        count, move = (launcher(k, shape, length, x.device) for k in kernels_for_runs(BITS))
        digits = lw.empty(x.shape, np.uint8, device=x.device)

        def tally(x: lw.Array, flip: Any, shift: Any, length: int, counts: lw.Array) -> None:
            _find_digits[lw.Range(x.shape)](x, flip, shift, digits)
            count(digits, length, counts)

        return cls(shape[1], length, tally, lambda old, _, __, *rest: move(old, digits, *rest))


@unchecked_func
def _digit(value: Any, flip: Any, shift: Any) -> Any:
    return np.int32(key_of(value, flip) >> shift) & (1 << BITS) - 1


@unchecked_kernel
def _find_digits(item: lw.Item, x: Any, flip: Any, shift: Any, digits: Any) -> None:
    row, at = item.get_id(0), item.get_id(1)
    digits[row, at] = _digit(x[row, at], flip, shift)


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


@unchecked_kernel
def _count_tile(item: lw.NdItem, x: Any, flip: Any, shift: Any, length: int, counts: Any) -> None:
    group, lane, size = item.get_group(), item.get_local_id(1), x.shape[1]
    row, run = group.get_group_id(0), group.get_group_id(1)
    first = run * length + lane
    values = tuple(x[row, min(first + k * GROUP, size - 1)] for k in range(_EACH))
    tally = lw.local_array(16, np.uint32)
    if lane < 16:
        tally[lane] = 0
    lw.barrier()
    for k, value in enumerate(values):
        if first + k * GROUP < size:
            lw.atomic_add(tally, _digit(value, flip, shift), 1)
    lw.barrier()
    if lane < 16:
        counts[row, lane * group.get_group_range(1) + run, 0] = tally[lane]


@unchecked_func
def _padded(at: int) -> int:
    """Work-items that are eight words apart then use different memory banks."""
    return at + (at >> 5)


@unchecked_func
def _scan_tallies(group: lw.Group, tally: Any, starts: Any) -> None:
    """Finds where each work-item's elements with each digit start in the sorted tile.

    `tally` has four bits for each digit's count. A word of `starts` holds two digits, eight apart.
    """
    lane, low, high = group.get_local_linear_id(), np.uint32(tally), np.uint32(tally >> 32)
    for digit in range(8):
        pair = low >> 4 * digit & 15 | (high >> 4 * digit & 15) << 16
        starts[_padded(digit * GROUP + lane)] = pair
    lw.barrier()
    words = tuple(starts[_padded(8 * lane) + k] for k in range(8))
    mine = np.uint32(sum(words))
    before = lw.exclusive_scan_over_group(group, mine)
    if lane == GROUP - 1:
        starts[len(starts) - 1] = before + mine
    lw.barrier()
    before += starts[len(starts) - 1] << 16  # the high digits come after all the low ones
    for k, word in enumerate(words):
        starts[_padded(8 * lane) + k] = before
        before += word
    lw.barrier()


@unchecked_func
def _start(starts: Any, digit: Any, lane: int) -> Any:
    return np.int32(starts[_padded((digit & 7) * GROUP + lane)] >> 2 * (digit & 8) & 0xFFFF)


@unchecked_kernel
def _move_tile(
    item: lw.NdItem, old: Any, flip: Any, shift: Any, length: int, ends: Any, new: Any
) -> None:
    """A group sorts its tile in local memory, so that it writes long stretches of neighbours."""
    (x, indices), (values, new_indices) = old, new
    group, lane = item.get_group(), item.get_local_id(1)
    row, run = group.get_group_id(0), group.get_group_id(1)
    first = run * length
    count = min(_TILE, x.shape[1] - first)
    tile, starts = lw.local_array(_TILE, x.dtype), lw.local_array(8 * GROUP + 64, np.uint32)
    origins = None if new_indices is None else lw.local_array(_TILE, np.uint16)
    offsets = lw.local_array(16, ends.dtype)  # from a place in the tile to one in the row
    for k in range(_EACH):
        tile[k * GROUP + lane] = x[row, first + min(k * GROUP + lane, count - 1)]
    lw.barrier()

    own = tuple(tile[lane * _EACH + k] for k in range(_EACH))
    digits = tuple(  # what is past the end stays there
        _digit(value, flip, shift) if lane * _EACH + k < count else np.int32(15)
        for k, value in enumerate(own)
    )
    tally = np.uint64(0)
    for digit in digits:
        tally += np.uint64(1) << np.uint64(4 * digit)
    _scan_tallies(group, tally, starts)

    if lane < 16:
        before = lane * group.get_group_range(1) + run - 1
        offsets[lane] = (ends[row, before, 0] if before >= 0 else 0) - _start(starts, lane, 0)
    tally = np.uint64(0)
    for k, digit in enumerate(digits):
        to = _start(starts, digit, lane) + (np.int32(tally >> np.uint64(4 * digit)) & 15)
        tally += np.uint64(1) << np.uint64(4 * digit)
        tile[to] = own[k]
        if origins is not None:
            origins[to] = lane * _EACH + k
    lw.barrier()

    for k in range(_EACH):
        at = k * GROUP + lane
        if at < count:
            to = offsets[_digit(tile[at], flip, shift)] + at
            values[row, to] = tile[at]
            if origins is not None:
                origin = first + origins[at]
                new_indices[row, to] = origin if indices is None else indices[row, origin]
