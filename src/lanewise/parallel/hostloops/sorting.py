"""NumPy's sorts of a long array in host code.

A kernel sorts with a network, which keeps the lanes of a vector together but takes n log² n steps.
Host code has one lane, so it uses quicksort. These functions are in the kernel language.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from lanewise.arraylib import ordering, statistics
from lanewise.frontend.arrayvalues.ops import is_small
from lanewise.frontend.dialect import NATIVE
from lanewise.frontend.values import Compound, View
from lanewise.parallel.hostloops.helpers import helper

_native_helper = partial(helper, dialect=NATIVE)
_ordering: Any = ordering
_statistics: Any = statistics
_SHORT = 8  # items in a part that is not split again
_DEEPEST = 64  # parts that wait for their turn
_MOST_PASSES = 100  # over all the items, after which the pivots are taken to be bad


@_native_helper
def _quicksort(size: int, get: Any, put: Any, precedes: Any) -> None:
    def order(i: int, j: int) -> None:
        a, b = get(i), get(j)
        is_wrong = precedes(b, a)
        put(i, b if is_wrong else a)
        put(j, a if is_wrong else b)

    def sort_by_network(low: int, high: int) -> None:
        _ordering.merge_exchange(high - low, lambda i, j: order(low + i, low + j))

    def to_front(low: int, high: int, pivot: Any, with_equals: bool) -> int:
        """Moves the items before `pivot`, and returns their end. No branch can be mispredicted."""
        for at in range(low, high):
            item = get(at)
            put(at, get(low))
            put(low, item)
            low += int(~precedes(pivot, item) if with_equals else precedes(item, pivot))
        return low

    ends, depth = np.empty(_DEEPEST, np.int64), 0
    low, high, budget = 0, size, _MOST_PASSES * size
    while low < size:
        if high - low > _SHORT and budget > 0 and depth < _DEEPEST:
            middle, quarter = (low + high) >> 1, (high - low) >> 2
            order(middle - quarter, middle)
            order(middle, middle + quarter)
            order(middle - quarter, middle)
            pivot, budget = get(middle), budget - (high - low)
            split = to_front(low, high, pivot, False)
            if split > low:
                ends[depth], depth, high = high, depth + 1, split
            else:  # the pivot is the least, and its equals need no more sorting
                low = to_front(low, high, pivot, True)
        else:
            sort_by_network(low, high)
            depth = max(depth - 1, 0)
            low, high = high, ends[depth] if high < size else size


@_native_helper
def _sort_in_place(a: Any) -> None:
    def put(at: int, item: Any) -> None:
        a[np.uint64(at)] = item  # which never wraps

    _quicksort(len(a), lambda at: a[np.uint64(at)], put, _ordering.precedes)


@_native_helper
def _sort(a: Any) -> Any:
    result = a.flatten()
    _sort_in_place(result)
    return result


@_native_helper
def _argsort(a: Any) -> Any:
    keys, places = a.flatten(), np.arange(len(a))

    def get(at: int) -> Any:
        return keys[np.uint64(at)], places[np.uint64(at)]

    def put(at: int, item: Any) -> None:
        keys[np.uint64(at)], places[np.uint64(at)] = item

    _quicksort(len(a), get, put, _ordering.precedes_stably)
    return places


@_native_helper
def _sort_stably(a: Any) -> Any:
    return a[_argsort(a)]


@_native_helper
def _sort_stably_in_place(a: Any) -> None:
    a[:] = _sort_stably(a)


@_native_helper
def _unique(a: Any) -> Any:
    return _statistics.distinct(_sort(a), False)


def quicksort_call(
    name: str, callee: Any, args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple | None:
    """The function and arguments that replace this call of NumPy's, if it sorts a long array."""
    is_method = isinstance(callee, Compound)
    array, *rest = (*callee.items[1:], *args) if is_method else args or [None]
    if not (is_method or callee is vars(np).get(name)):  # `np.ma` has the same names
        return None
    if not isinstance(array, View) or is_small(array.shape):
        return None
    if kwargs and kwargs not in ({"kind": "stable"}, {"kind": "mergesort"}):
        return None
    match name, len(array.shape), rest:
        case "sort", 1, [] if kwargs:
            return _sort_stably_in_place if is_method else _sort_stably, array
        case "sort", 1, []:
            return _sort_in_place if is_method else _sort, array
        case "argsort", 1, []:
            return _argsort, array
        case "unique", _, [] if not kwargs:
            return _unique, array
    return None
