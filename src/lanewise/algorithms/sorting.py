"""Stable sorting, and the k best elements. Both compare elements by their keys."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

import lanewise as lw
from lanewise.algorithms import buckets, taping
from lanewise.algorithms.folding import Lines, fold, fold_runs
from lanewise.algorithms.keys import flip_for, key_of
from lanewise.algorithms.operands import Operands, Operation, require_real, working_type
from lanewise.algorithms.radix import Pass
from lanewise.algorithms.scans import scanned
from lanewise.algorithms.work import (
    converted,
    is_debugging,
    is_gpu_like,
    unchecked_func,
    unchecked_kernel,
)
from lanewise.runtime.streams.chaining import chained
from lanewise.support.frames import public

_SAMPLE = 1024  # elements


@unchecked_func
def _key_at(data: Any, row: int, at: int, _: int) -> Any:
    x, flip = data
    return key_of(x[row, at], flip)


@unchecked_func
def _differing_bits(data: Any, row: int, at: int, _: int) -> Any:
    return _key_at(data, row, at, 0) ^ _key_at(data, row, 0, 0)


@unchecked_kernel
def _sort_by_ranks(item: lw.Item, old: Any, flip: Any, new: Any) -> None:
    """For short rows: each element counts those that go before it."""
    (x, indices), (values, new_indices) = old, new
    row, mine = item.get_id(0), item.get_id(1)
    key, rank = key_of(x[row, mine], flip), np.int32(0)
    for at in range(x.shape[1]):
        other = key_of(x[row, at], flip)
        rank += np.int32((other < key) | ((other == key) & (at < mine)))
    values[row, rank] = x[row, mine]
    if new_indices is not None:
        new_indices[row, rank] = mine if indices is None else indices[row, mine]


def sorted_rows(
    x: lw.Array, flip: Any, with_indices: bool, labels: lw.Array | None = None
) -> tuple[lw.Array, Any]:
    """The sorted rows of a matrix, and their indices or None. `labels` stand in for the indices."""
    (rows, size), device = x.shape, x.device
    index_type = np.int64 if labels is None else labels.dtype

    def allocate(index_type: Any = index_type) -> tuple[lw.Array, Any]:
        indices = lw.empty(x.shape, index_type, device=device) if with_indices else None
        return lw.empty(x.shape, x.dtype, device=device), indices

    if size <= 128 or x.size * size <= (1 << 26 if device.kind == "gpu" else 1 << 18):
        result = allocate()
        _sort_by_ranks[lw.Range(rows, size)]((x, labels), flip, result)
        return result

    if size <= buckets.LONGEST_ROW and not (is_gpu_like(device) or is_debugging()):
        result = allocate()
        buckets.sort_into((x, labels), flip, result)
        return result

    place_type = np.dtype(np.int32 if size < 2**31 else np.int64)
    carried_type = place_type if labels is None else labels.dtype  # until the last pass
    bits, runs, length, tally, move = Pass.of(x, carried_type.itemsize * with_indices)
    counts, old = lw.empty((rows, runs << bits, 1), place_type, device=device), (x, labels)
    shifts = _shifts_that_matter(x, flip, bits) or [0]
    for shift in map(type(flip), shifts):
        new = allocate(index_type if shift == shifts[-1] else carried_type)
        tally(old[0], flip, shift, length, counts)
        move(old, flip, shift, length, scanned(counts, np.add, place_type), new)
        old = new
    return old


def _shifts_that_matter(x: lw.Array, flip: Any, bits: int) -> list[int]:
    """Those of the digits that differ within some row. A sample often shows that all do."""
    every = range(0, 8 * x.itemsize, bits)
    for part in (x[:1, :_SAMPLE], x) if x.size > _SAMPLE**2 else (x,):
        differences = Lines(_differing_bits, (part, flip), (*part.shape, 1), x.device)
        by_row = fold(differences, Operation(np.bitwise_or, flip.dtype, True))
        differing = int(np.bitwise_or.reduce(lw.asnumpy(by_row), axis=None))
        shifts = [shift for shift in every if differing >> shift & (1 << bits) - 1]
        if len(shifts) == len(every):
            break
    return shifts


@unchecked_kernel
def _keys_of_runs(item: lw.Item, data: Any, runs: Any, length: int, out: Any) -> None:
    row, chosen, offset = item.get_id(0), item.get_id(1), item.get_id(2)
    at = runs[row, chosen] * length + offset
    last = ~out.dtype.type(0)
    out[row, chosen * length + offset] = (
        _key_at(data, row, at, 0) if at < data[0].shape[1] else last
    )


@unchecked_kernel
def _look_up(item: lw.Item, x: Any, runs: Any, length: int, indices: Any, values: Any) -> None:
    """Turns positions within the chosen runs into indices of `x`, and fetches their values."""
    row, k = item.get_id(0), item.get_id(1)
    indices[row, k] = at = runs[row, indices[row, k] // length] * length + indices[row, k] % length
    values[row, k] = x[row, at]


def _first_of_rows(x: lw.Array, k: int, flip: Any) -> tuple[lw.Array, lw.Array]:
    """The first `k` values and indices of each sorted row.

    They lie in the `k` runs whose own first elements come first, so only those runs are sorted.
    """
    rows, size = x.shape
    length = min(64, math.isqrt(size // k)) if k else 0
    if length < 3 or size <= 32:
        values, indices = sorted_rows(x, flip, with_indices=True)
        return values[:, :k].copy(), indices[:, :k].copy()
    keys, unflipped = Lines(_key_at, (x, flip), (rows, size, 1), x.device), type(flip)(0)
    firsts = fold_runs(keys, length, np.minimum, flip.dtype)[:, :, 0]
    runs = _first_of_rows(firsts, k, unflipped)[1]
    runs = sorted_rows(runs, np.uint64(0), with_indices=False)[0]  # ties go by position
    candidates = lw.empty((rows, k * length), flip.dtype, device=x.device)
    _keys_of_runs[rows, k, length]((x, flip), runs, length, candidates)
    indices = _first_of_rows(candidates, k, unflipped)[1]
    values = lw.empty((rows, k), x.dtype, device=x.device)
    _look_up[lw.Range(rows, k)](x, runs, length, indices, values)
    return values, indices


def _along(
    operands: Operands, axis: int | None, descending: bool, work: Callable[..., Any]
) -> list[Any]:
    """Calls `work(rows, flip, *others)` for values and indices, with `axis` as the rows."""
    array, *labels = operands.arrays
    require_real(array, "sort")
    if axis is None:
        array = array.reshape(-1)
    axis = normalize_axis_index(axis or 0, array.ndim)
    order = [*range(axis), *range(axis + 1, array.ndim), axis]
    *others, size = (array.shape[axis] for axis in order)
    rows, *labels = (
        each.reshape(array.shape).transpose(order).reshape(math.prod(others), size)
        for each in (array, *labels)
    )
    rows = converted(rows, working_type(array.dtype))
    values, indices = work(rows, flip_for(rows.dtype, descending), *labels)
    results = (None if values is None else converted(values, array.dtype), indices)
    return [
        operands.result(result.reshape(*others, result.shape[1]).transpose(np.argsort(order)))
        for result in results
        if result is not None
    ]


@public
@taping.under_tape(taping.sorted_copy)
@chained
def sort(x: Any, axis: int | None = -1, *, descending: bool = False) -> Any:
    """A sorted copy, as from `numpy.sort`. NaN counts as greatest. `axis=None` flattens first."""
    return _along(Operands.of(x), axis, descending, partial(sorted_rows, with_indices=False))[0]


@public
@taping.under_tape(taping.constant)
@chained
def argsort(x: Any, axis: int | None = -1, *, descending: bool = False) -> Any:
    """The indices that sort `x`. Equal elements keep their order, also when descending."""
    return _along(
        Operands.of(x),
        axis,
        descending,
        lambda rows, flip: (None, sorted_rows(rows, flip, True)[1]),
    )[0]


@public
@taping.under_tape(taping.sorted_pairs)
@chained
def sort_by_key(
    keys: Any, values: Any, axis: int | None = -1, *, descending: bool = False
) -> tuple[Any, Any]:
    """The sorted keys, and the values of the same shape in the keys' new order. It is stable."""
    operands = Operands.of(keys, values)
    keys, values = operands.arrays
    if keys.shape != values.shape:
        raise ValueError(f"the keys have shape {keys.shape}, and the values {values.shape}")
    keys, values = _along(
        operands, axis, descending, lambda rows, flip, labels: sorted_rows(rows, flip, True, labels)
    )
    return keys, values


@public
@taping.under_tape(taping.best)
@chained
def top_k(x: Any, k: int, axis: int | None = -1, *, largest: bool = True) -> tuple[Any, Any]:
    """The `k` largest or smallest elements along an axis, best first, and their indices.

    NaN counts as greatest, and of equal elements the first are taken.
    """

    def select(rows: lw.Array, flip: Any) -> tuple[lw.Array, lw.Array]:
        if not 0 <= operator.index(k) <= rows.shape[1]:
            raise ValueError(f"k is {k}, but the axis has {rows.shape[1]} elements")
        return _first_of_rows(rows, operator.index(k), flip)

    values, indices = _along(Operands.of(x), axis, largest, select)
    return values, indices
