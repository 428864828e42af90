"""Histograms."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.algorithms import reductions
from lanewise.algorithms.operands import Operands, require_real, working_type
from lanewise.algorithms.work import (
    GROUP,
    SHORT_RUN,
    Grid,
    ceil_div,
    converted,
    groups_fit,
    is_debugging,
    is_gpu_like,
    launcher,
    place,
    thread_run,
    unchecked_func,
    unchecked_kernel,
)
from lanewise.runtime.streams.chaining import chained
from lanewise.support.frames import public

# A rule gives a value's bin, or -1 if it has none.


@unchecked_func
def _own_bin(value: Any, _: None) -> Any:
    return np.int64(value)


@unchecked_func
def _searched_bin(value: Any, edges: Any) -> Any:
    value, bins = edges.dtype.type(value), len(edges) - 1
    low, count = 0, bins
    while count > 1:
        half = count >> 1
        low += half if edges[low + half] <= value else 0
        count -= half
    return low if (edges[0] <= value) & (value <= edges[bins]) else -1


@unchecked_func
def _even_bin(value: Any, bins: Any) -> Any:
    """Guesses by arithmetic, and searches only if the edges show that rounding spoilt the guess."""
    edges, low, high, scale = bins
    value, last = edges.dtype.type(value), len(edges) - 2
    if not low <= value <= high:
        return -1
    guess: Any = min(max(np.int32((value - low) * scale), 0), last)
    if (value < edges[guess]) | (value >= edges[guess + 1]):
        return _searched_bin(value, edges)
    return guess


@unchecked_kernel
def _count_apart(
    item: Any, grid: Grid, x: Any, weights: Any, rule: Any, bins: Any, length: int, out: Any
) -> None:
    """Each work-item adds up one run in a row of its own, so weights repeat to the bit."""
    run, _, _ = place(item, grid)
    for at in range(run * length, min((run + 1) * length, len(x))):
        k = rule(x[at], bins)
        if k >= 0:
            out[run, k] += 1 if weights is None else out.dtype.type(weights[at])


@cache
def _count_together(room: int) -> lw.Kernel:
    """A kernel whose groups count in `room` bins of local memory, or with no room in the result."""

    @unchecked_kernel
    def count(item: lw.NdItem, x: Any, rule: Any, bins: Any, length: int, out: Any) -> None:
        lane, first = item.get_local_id(0), item.get_group().get_group_id(0) * length
        tally = lw.local_array(room, np.uint32) if room else out
        if room:
            for k in range(lane, len(out), GROUP):
                tally[k] = 0
            lw.barrier()
        stop = min(first + length, len(x))
        for at in range(first + lane, stop, 4 * GROUP):
            last = stop - 1
            a, b = x[at], x[min(at + GROUP, last)]  # four loads in flight
            c, d = x[min(at + 2 * GROUP, last)], x[min(at + 3 * GROUP, last)]
            for turn, value in enumerate((a, b, c, d)):
                k = rule(value, bins)
                if (k >= 0) & (at + turn * GROUP < stop):
                    lw.atomic_add(tally, k, 1)
        if room:
            lw.barrier()
            for k in range(lane, len(out), GROUP):
                if tally[k]:
                    lw.atomic_add(out, k, tally[k])

    return count


def _counts(
    x: lw.Array, weights: lw.Array | None, rule: Callable[..., Any], bins: Any, count: int
) -> lw.Array:
    device, gpu = x.device, is_gpu_like(x.device)
    dtype = np.dtype(np.int64) if weights is None else weights.dtype
    if not x.size:
        return lw.zeros(count, dtype, device=device)
    if weights is None and device.limits.atomic64 and groups_fit(device):
        room = next((n for n in (1024, 8192) if count <= n and groups_fit(device, 4 * n)), 0)
        length = 4 * GROUP * ceil_div(max(x.size // 2048, 4 * min(count, room), 1), 4 * GROUP)
        out = lw.zeros(count, dtype, device=device)
        _count_together(room)[ceil_div(x.size, length) * GROUP, GROUP](x, rule, bins, length, out)
        return out
    if is_debugging():
        length = max(SHORT_RUN, min(2 * count, x.size * count >> 21))  # the rows must stay few
    else:
        length = max(2 * count, max(256, x.size >> 16) if gpu else thread_run(x.size, 64))
    rows = lw.zeros((ceil_div(x.size, length), count), working_type(dtype), device=device)
    launcher(_count_apart, (len(rows), 1, 1), length, device)(x, weights, rule, bins, length, rows)
    return converted(reductions.sum(rows, 0, dtype=rows.dtype), dtype)


def _flattened(x: Any, weights: Any) -> tuple[Operands, lw.Array, lw.Array | None]:
    operands = Operands.of(x) if weights is None else Operands.of(x, weights)
    values, *rest = operands.arrays
    require_real(values, "count")
    if rest and rest[0].shape != values.shape:
        raise ValueError(f"the weights have shape {rest[0].shape}, and the values {values.shape}")
    return operands, values.reshape(-1), rest[0].reshape(-1) if rest else None


def _extremes(x: lw.Array) -> np.ndarray:
    """The least and the greatest element, if there are any."""
    ends = (reductions.min, reductions.max) if x.size else ()
    return np.array([lw.asnumpy(end(x)) for end in ends], x.dtype)


def _without_float64(edges: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Narrower edges that put every value of type `dtype` in the same bin, if there are any.

    A bin includes its lower edge, which is therefore rounded up. The last edge is rounded down.
    """
    if working_type(dtype) == np.float32:
        with np.errstate(over="ignore"):
            near = edges.astype(np.float32)
        above = np.where(near < edges, np.nextafter(near, np.float32(np.inf)), near)
        below = np.where(near > edges, np.nextafter(near, np.float32(-np.inf)), near)
        return np.append(above[:-1], below[-1])
    if np.can_cast(dtype, np.int64) and abs(edges).max() < 2**53:
        return np.append(np.ceil(edges[:-1]), np.floor(edges[-1])).astype(np.int64)
    return edges


@public
@chained
def histogram(
    x: Any, bins: Any = 10, range: tuple[float, float] | None = None, *, weights: Any = None
) -> tuple[Any, Any]:
    """As `numpy.histogram`: the count in each bin, and the bins' edges.

    Args:
        x: The values. Those outside the edges, and NaN, are not counted.
        bins: A number of equal bins, or a rising sequence of edges. The last bin includes its end.
        range: Where equal bins start and end. The default is the least and the greatest value.
        weights: What each value adds to its bin, in place of one.
    """
    operands, values, weights = _flattened(x, weights)
    if isinstance(bins, str):
        raise TypeError("`bins` must be a number or a sequence of edges, not the name of a rule")
    bins = lw.asnumpy(bins)[()]
    even = not bins.ndim
    sample = _extremes(values) if even and range is None else np.zeros(0, values.dtype)
    sample = sample.astype(np.uint8) if sample.dtype == bool else sample
    edges = np.histogram_bin_edges(sample, bins, range)
    if len(edges) < 2 or np.isnan(edges).any():
        raise ValueError("`bins` must hold at least two edges, and no NaN")
    compared = edges.astype(working_type(np.result_type(edges, values.dtype)))
    if compared.dtype == np.float64 and not values.device.limits.float64:
        compared, even = _without_float64(compared, values.dtype), False
    table = lw.asarray(compared, device=values.device)
    rule: Any = _searched_bin
    given: Any = table
    if even:
        with np.errstate(all="ignore"):
            scale = compared.dtype.type(int(bins) / (float(edges[-1]) - float(edges[0])))
        rule, given = _even_bin, (table, compared[0], compared[-1], scale)
    if weights is not None and weights.dtype == bool:
        weights = converted(weights, np.dtype(np.int64))
    counts = operands.result(_counts(values, weights, rule, given, len(edges) - 1))
    if operands.from_numpy:
        return counts, edges
    return counts, table if table.dtype == edges.dtype else lw.asarray(edges, device=values.device)


@public
@chained
def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    """As `numpy.bincount`: how often each integer from zero up occurs, or its weights' sum."""
    operands, values, weights = _flattened(x, weights)
    minlength = operator.index(minlength)
    if operands.arrays[0].ndim != 1 or minlength < 0:
        raise ValueError("bincount needs an array with one axis, and a minlength of 0 or more")
    if values.size and values.dtype.kind not in "biu":
        raise TypeError(f"bincount needs integers, not {values.dtype}")
    ends = _extremes(values)
    if (ends < 0).any():
        raise ValueError(f"bincount cannot count the negative number {ends[0]}")
    if weights is not None:
        require_real(weights, "weigh by")
        wide = np.float64 if values.device.limits.float64 else np.float32
        weights = converted(weights, np.dtype(wide))
    count = max(int(ends[1]) + 1 if values.size else 0, minlength)
    return operands.result(_counts(values, weights, _own_bin, None, count))
