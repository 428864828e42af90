"""Reduces segments of unequal length.

A work-item folds one segment. If any is long, all are first cut into short pieces, and each
segment's pieces' totals then form a shorter segment.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.algorithms import reductions
from lanewise.algorithms.folding import fold_elements
from lanewise.algorithms.operands import Operands, Operation, working_type
from lanewise.algorithms.scans import scanned
from lanewise.algorithms.searching import count_leading
from lanewise.algorithms.work import (
    Grid,
    ceil_div,
    converted,
    get,
    is_debugging,
    is_gpu_like,
    launcher,
    place,
    put,
    unchecked_kernel,
)
from lanewise.runtime.streams.chaining import chained
from lanewise.support.frames import public


@lw.kernel
def _fold_segments(
    item: Any, grid: Grid, x: Any, offsets: Any, op: Any, initial: Any, if_empty: Any, out: Any
) -> None:
    _, segment, inner = place(item, grid)
    kind, first, total = out.dtype.type, offsets[segment], if_empty
    if count := offsets[segment + 1] - first:
        total = fold_elements(lambda at: kind(get(x, 0, at, inner)), op, kind, first, count, 1)
        total = total if initial is None else kind(op(initial, total))
    put(out, 0, segment, inner, total)


@unchecked_kernel
def _count_pieces(item: lw.Item, offsets: Any, length: int, counts: Any) -> None:
    """`counts[0]` is zero, so that their running sums are the offsets of each segment's pieces."""
    k = item.get_id(0)
    counts[k] = (offsets[k] - offsets[max(k - 1, 0)] + length - 1) // length


@unchecked_kernel
def _place_pieces(item: lw.Item, offsets: Any, firsts: Any, length: int, out: Any) -> None:
    piece = item.get_id(0)
    segment = count_leading(len(firsts), lambda k: firsts[k] <= piece) - 1
    out[piece] = offsets[segment] + (piece - firsts[segment]) * length


def _piece_counts(offsets: lw.Array, length: int) -> lw.Array:
    counts = lw.empty_like(offsets)
    _count_pieces[len(offsets)](offsets, length, counts)
    return counts


def _folded(x: lw.Array, offsets: lw.Array, op: Any, initial: Any, if_empty: Any) -> lw.Array:
    """The segments' totals along the middle axis of `x`, in the type of `if_empty`."""
    out = lw.empty((1, len(offsets) - 1, x.shape[2]), if_empty.dtype, device=x.device)
    if out.size:
        length = x.shape[1] // out.shape[1]
        launcher(_fold_segments, out.shape, length, x.device)(
            x, offsets, op, initial, if_empty, out
        )
    return out


def _checked_lengths(offsets: lw.Array, size: int) -> tuple[int, int]:
    """The shortest and the longest segment's length."""
    first, last = int(offsets[0]), int(offsets[-1])
    lengths = _piece_counts(offsets, 1)[1:]
    shortest, longest = (
        (int(reductions.min(lengths)[()]), int(reductions.max(lengths)[()]))
        if len(lengths)
        else (1, 1)
    )
    if first < 0 or last > size or shortest < 0 or longest > size:
        raise ValueError(f"the offsets must lie from 0 to {size}, and never fall")
    return shortest, longest


@public
@chained
def reduce_segments(
    x: Any,
    offsets: Any,
    op: Callable[[Any, Any], Any] = np.add,
    *,
    dtype: Any = None,
    initial: Any = None,
) -> Any:
    """Reduces each `x[offsets[k] : offsets[k + 1]]` along the first axis.

    Args:
        x: The array.
        offsets: Where each segment starts, and then where the last one ends, as in the `indptr`
            of a sparse matrix.
        op: As for `reduce`. It gets the elements in order.
        dtype: As for `reduce`.
        initial: A value that is combined once with each segment, before the others. An empty
            segment gives it, or else the identity of `op`.
    """
    operands = Operands.of(x, offsets)
    array, offsets = operands.arrays
    if not array.ndim or offsets.ndim != 1 or not offsets.size:
        raise ValueError("the array needs an axis, and the offsets one axis that is not empty")
    if offsets.dtype.kind not in "iu":
        raise TypeError(f"the offsets must be integers, not {offsets.dtype}")
    operation, offsets = Operation.of(op, array, dtype), converted(offsets, np.dtype(np.int64))
    shortest, longest = _checked_lengths(offsets, len(array))
    shape, op = (len(offsets) - 1, *array.shape[1:]), operation.function
    start, zero = operation.start(initial), working_type(operation.dtype).type(0)
    if_empty = zero if start is None else start
    if start is None and not shortest:
        if_empty = operation.start(operation.identity())

    lines = array.reshape(1, len(array), math.prod(array.shape[1:]))
    length = 64 if is_gpu_like(array.device) or is_debugging() else 4096
    while longest > length:
        counts = _piece_counts(offsets, length)
        firsts = scanned(counts.reshape(1, -1, 1), np.add, counts.dtype).reshape(-1)
        pieces = lw.empty(int(firsts[-1]) + 1, np.int64, device=array.device)
        _place_pieces[len(pieces)](offsets, firsts, length, pieces)
        lines, offsets = _folded(lines, pieces, op, None, zero), firsts
        longest = ceil_div(longest, length)
    totals = _folded(lines, offsets, op, start, if_empty)
    return operands.result(converted(totals, operation.dtype).reshape(shape))
