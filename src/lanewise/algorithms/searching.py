"""Algorithms on sorted vectors: binary search, interpolation, and the distinct elements."""

from __future__ import annotations

from typing import Any

import numpy as np

import lanewise as lw
from lanewise.algorithms.keys import flip_for, key_of
from lanewise.algorithms.operands import Operands, require_real, working_type
from lanewise.algorithms.selection import compacted, running_counts
from lanewise.algorithms.sorting import sorted_rows
from lanewise.algorithms.work import converted, unchecked_func, unchecked_kernel
from lanewise.runtime.streams.chaining import chained
from lanewise.support.frames import public


@unchecked_func
def count_leading(size: int, holds: Any) -> int:
    """How many indices `holds` is true of, if they all come first. `size` must not be zero.

    Every work-item makes the same number of trips, so that those of a vector stay together.
    """
    low = 0
    while size > 1:
        half = size >> 1
        low += half if holds(low + half - 1) else 0
        size -= half
    return low + 1 if holds(low) else low


@unchecked_kernel
def _search(item: lw.Item, table: Any, values: Any, flip: Any, side: str, out: Any) -> None:
    k = item.get_id(0)
    key = key_of(values[k], flip)

    def goes_before(at: int) -> bool:
        other = key_of(values.dtype.type(table[at]), flip)
        return other < key if side == "left" else other <= key

    out[k] = count_leading(len(table), goes_before)


@public
@chained
def searchsorted(table: Any, values: Any, side: str = "left") -> Any:
    """As `numpy.searchsorted`: where each value would go in a sorted vector. NaN is greatest.

    Args:
        table: The sorted vector.
        values: An array of any shape, or a number.
        side: Whether a value goes to the "left" or the "right" of the elements that equal it.
    """
    operands = Operands.of(table, values)
    table, values = operands.arrays
    if side not in ("left", "right"):
        raise ValueError(f'side must be "left" or "right", not {side!r}')
    if table.ndim != 1:
        raise ValueError(f"the sorted array must have one axis, and its shape is {table.shape}")
    for array in table, values:
        require_real(array, "search")
    if not len(table):
        return operands.result(lw.zeros(values.shape, np.int64, device=table.device))
    dtype = working_type(np.result_type(table.dtype, values.dtype))
    out = lw.empty(values.size, np.int64, device=table.device)
    _search[out.size](
        table, converted(values, dtype).reshape(-1), flip_for(dtype, False), side, out
    )
    return operands.result(out.reshape(values.shape))


@lw.kernel(boundscheck=False, fma=False)
def _interpolate(item: lw.Item, x: Any, points: Any, values: Any, out: Any) -> None:
    at = item.get_id(0)
    out[at] = np.interp(x[at], points, values)
    # A zero at one of the points keeps its sign. `np.interp` in a kernel does not look for that
    # case, since its gradient needs the slope there.
    if out[at] == 0:
        k = max(np.searchsorted(points, x[at], "right") - 1, 0)
        out[at] = values[k] if points[k] == x[at] else out[at]


def interpolated(x: lw.Array, points: lw.Array, values: lw.Array) -> lw.Array:
    """As `numpy.interp` of float64 arrays. The points must be in order."""
    out = lw.empty(x.size, x.dtype, device=x.device)
    _interpolate[x.size](x.reshape(-1), points, values, out)
    return out.reshape(x.shape)


@unchecked_kernel
def _mark_firsts(item: lw.Item, x: Any, flip: Any, is_first: Any) -> None:
    at = item.get_id(0)
    is_first[at] = at == 0 or key_of(x[at], flip) != key_of(x[at - 1], flip)


@unchecked_kernel
def _number_elements(item: lw.Item, order: Any, firsts_so_far: Any, inverse: Any) -> None:
    at = item.get_id(0)
    inverse[order[at]] = firsts_so_far[at] - 1


@unchecked_kernel
def _measure_runs(item: lw.Item, starts: Any, size: int, counts: Any) -> None:
    k = item.get_id(0)
    counts[k] = (starts[k + 1] if k + 1 < len(starts) else size) - starts[k]


@public
@chained
def unique(
    x: Any, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    """As `numpy.unique` of the flattened array: its distinct values, in order. NaN counts once.

    Args:
        x: The array.
        return_index: Whether to give the index at which each value first occurs too.
        return_inverse: Whether to give each element's index among the values too.
        return_counts: Whether to give how often each value occurs too.

    Returns:
        The values, or a tuple of them and what else was asked for.
    """
    operands = Operands.of(x)
    (array,) = operands.arrays
    require_real(array, "sort")
    size, device = array.size, array.device
    row = converted(array, working_type(array.dtype)).reshape(1, size)
    flip = flip_for(row.dtype, descending=False)
    values, order = sorted_rows(row, flip, with_indices=return_index or return_inverse)
    is_first = lw.empty(size, bool, device=device)
    _mark_firsts[size](values[0], flip, is_first)
    results = [converted(compacted(is_first, values[0]), array.dtype)]
    if return_index:
        results.append(compacted(is_first, order[0]))
    if return_inverse:
        inverse = lw.empty(size, np.int64, device=device)
        _number_elements[size](order[0], running_counts(is_first, size), inverse)
        results.append(inverse.reshape(array.shape))
    if return_counts:
        starts = compacted(is_first)
        results.append(lw.empty_like(starts))
        _measure_runs[len(starts)](starts, size, results[-1])
    return tuple(map(operands.result, results)) if results[1:] else operands.result(results[0])
