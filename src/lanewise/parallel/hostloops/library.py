"""Python's own functions of collections, written as host code. Each gives what Python's does.

A `raise` makes Python run the loop again. An `assert` would not do, since `python -O` drops it.
"""

from __future__ import annotations

import heapq
import math
import operator
import sys
from typing import Any

from lanewise.parallel.hostloops.scalars import is_one_of

_CORRECTS_INTEGERS = sys.version_info >= (3, 14)


def total(items: Any, result: Any = 0) -> Any:
    for item in items:
        result = result + item
    return result


def corrected_total(items: Any, result: Any = 0) -> Any:
    """`sum` from Python 3.12 on, which keeps the rounding errors of floats and adds them last.

    Python corrects nothing after a bool as the start, or once an integer outgrows a C long, which
    has 32 bits on Windows. Such sums are left to it.
    """
    if is_one_of(result, bool):
        raise ValueError
    lost = 0.0
    for item in items:
        if not is_one_of(item, bool, int, float):
            result, lost = _corrected(result, lost), 0.0
        before, result = result, result + item
        if _outgrows_a_long(result) or (is_one_of(before, float) and _outgrows_a_long(item)):
            raise OverflowError
        if is_one_of(before, float) and _is_corrected(item):
            a, b, rounded = float(before), float(item), float(result)
            lost += (a - rounded) + b if abs(a) >= abs(b) else (b - rounded) + a
    return _corrected(result, lost)


def _is_corrected(item: Any) -> bool:
    return is_one_of(item, bool, int, float) if _CORRECTS_INTEGERS else is_one_of(item, float)


def _outgrows_a_long(number: Any) -> bool:
    return is_one_of(number, int) and abs(number) >= 2**31


def _corrected(result: Any, lost: float) -> Any:
    return result + lost if is_one_of(result, float) and lost and math.isfinite(lost) else result


def least(items: Any) -> Any:
    if not items:
        raise ValueError
    result = items[0]
    for item in items:
        result = item if item < result else result
    return result


def greatest(items: Any) -> Any:
    if not items:
        raise ValueError
    result = items[0]
    for item in items:
        result = item if item > result else result
    return result


def product(items: Any) -> Any:
    result = 1
    for item in items:
        result = result * item
    return result


def has_any(items: Any) -> bool:
    return any(item for item in items)


def has_all(items: Any) -> bool:
    return all(item for item in items)


def are_equal(left: Any, right: Any) -> bool:
    return len(left) == len(right) and all((left[k],) == (right[k],) for k in range(len(left)))


def contains(items: Any, wanted: Any) -> bool:
    for item in items:  # noqa: SIM110
        if (item,) == (wanted,):
            return True
    return False


def is_in_array(array: Any, wanted: Any) -> bool:
    return bool((array == wanted).any())


def as_list(items: Any) -> list[Any]:
    return [item for item in items]


def as_set(items: Any) -> set[Any]:
    return {item for item in items}


def as_dict(others: Any) -> dict[Any, Any]:
    return {key: value for key, value in others.items()}


def store_all(own: Any, others: Any) -> None:
    for key, value in others.items():
        own[key] = value


def add_all(own: Any, items: Any) -> None:
    for item in items:
        own.add(item)


def union(left: Any, right: Any) -> set[Any]:
    result = as_set(left)
    add_all(result, right)
    return result


def intersection(left: Any, right: Any) -> set[Any]:
    """Of equal items, such as 1 and 1.0, Python keeps those of the smaller set."""
    result: set[Any] = set()
    if len(right) > len(left):
        add_all(result, [item for item in left if item in right])
    else:
        add_all(result, [item for item in right if item in left])
    return result


def difference(left: Any, right: Any) -> set[Any]:
    return {item for item in left if item not in right}


def as_sorted(items: Any, /, *, reverse: Any = False) -> list[Any]:
    result = list(items)
    result.sort(reverse=reverse)
    return result


def sorted_by(pairs: Any, /, *, reverse: Any = False) -> list[Any]:
    """The items of pairs of a key and an item. Those with equal keys keep their order."""
    sign = -1 if reverse else 1
    order = [(pair[0], sign * at) for at, pair in enumerate(pairs)]
    order.sort(reverse=reverse)
    return [pairs[sign * at][1] for _, at in order]


def least_by(pairs: Any) -> Any:
    if not pairs:
        raise ValueError
    best = pairs[0]
    for pair in pairs:
        best = pair if pair[0] < best[0] else best
    return best[1]


def greatest_by(pairs: Any) -> Any:
    if not pairs:
        raise ValueError
    best = pairs[0]
    for pair in pairs:
        best = pair if pair[0] > best[0] else best
    return best[1]


def sliced(items: Any, start: Any, stop: Any, step: Any) -> list[Any]:
    size, stride = len(items), 1 if step is None else step
    if stride == 0:
        raise ValueError
    first = (size - 1 if stride < 0 else 0) if start is None else _clamped(start, size, stride)
    end = (-1 if stride < 0 else size) if stop is None else _clamped(stop, size, stride)
    return [items[at] for at in range(first, end, stride)]


def _clamped(index: Any, size: int, stride: Any) -> int:
    """One end of a slice, as a place that is at most one step outside the list."""
    at = operator.index(index) + (size if index < 0 else 0)
    return min(max(at, -1), size - 1) if stride < 0 else min(max(at, 0), size)


def joined(left: Any, right: Any) -> list[Any]:
    result = list(left)
    result.extend(right)
    return result


def repeated(items: Any, times: Any) -> list[Any]:
    return [item for _ in range(times) for item in items]


def extend(items: Any, others: Any) -> None:
    for item in others:
        items.append(item)


def replace_slice(items: Any, start: Any, stop: Any, others: Any) -> None:
    size, new = len(items), list(others)
    first = 0 if start is None else _clamped(start, size, 1)
    end = size if stop is None else max(first, _clamped(stop, size, 1))
    new.extend(items[end:])
    for _ in range(first, size):
        items.pop()
    items.extend(new)


def delete_slice(items: Any, start: Any, stop: Any) -> None:
    replace_slice(items, start, stop, items[:0])


def shift(items: Any, start: int, stop: int, by: int) -> None:
    """Copies some items one place up or down. Compiled code moves their words, with no checks."""
    items[start + by : stop + by] = items[start:stop]


def insert(items: Any, index: Any, item: Any) -> None:
    place = _clamped(index, len(items), 1)
    items.append(item)
    last = items[-1]  # if `item` is a list, it has moved there
    shift(items, place, len(items) - 1, 1)
    items[place] = last


def pop_at(items: Any, index: Any) -> Any:
    if not -len(items) <= index < len(items):
        raise IndexError
    item = items[index]
    shift(items, operator.index(index) % len(items) + 1, len(items), -1)
    items.pop()
    return item


def index_of(items: Any, wanted: Any) -> int:
    for at, item in enumerate(items):
        if (item,) == (wanted,):
            return at
    raise ValueError


def count(items: Any, wanted: Any, /) -> int:
    found = 0
    for item in items:
        found += bool((item,) == (wanted,))
    return found


def remove(items: Any, wanted: Any) -> None:
    del items[items.index(wanted)]


def reverse(items: Any) -> None:
    for at in range(len(items) // 2):
        items[at], items[-1 - at] = items[-1 - at], items[at]


def sort(items: Any, /, *, reverse: Any = False) -> None:
    for item in items:
        if (item,) != (item,):
            raise ValueError  # with a NaN, the result depends on the method
    if reverse:  # so that equal items end in their first order
        items.reverse()
    _merge_sort(items, list(items))
    if reverse:
        items.reverse()


def _merge_sort(items: Any, spare: Any) -> None:
    size, width = len(items), 1
    while width < size:
        for at in range(size):
            spare[at] = items[at]
        for left in range(0, size - width, 2 * width):
            middle = right = left + width
            end = min(middle + width, size)
            while left < middle and right < end:
                a, b = spare[left], spare[right]
                takes_right = int(b < a)
                items[left + (right - middle)] = b if takes_right else a
                left, right = left + (1 - takes_right), right + takes_right
            for at in range(left, middle):  # what remains of the right run is already in place
                items[at + end - middle] = spare[at]
        width *= 2


def _sift_up(queue: Any, at: int, item: Any, root: int = 0) -> int:
    """As in `heapq`: moves `item` from the vacant place `at` up past its greater ancestors."""
    while at > root and item < queue[(at - 1) >> 1]:
        queue[at] = queue[(at - 1) >> 1]
        at = (at - 1) >> 1
    queue[at] = item
    return at


def _sift_down(queue: Any, root: int, item: Any) -> int:
    """The vacancy at `root` sinks to a leaf. Of equal children it takes the right one."""
    size, vacant = len(queue), root
    while vacant < size >> 1:
        child = 2 * vacant + 1
        if child + 1 < size and not queue[child] < queue[child + 1]:
            child += 1
        queue[vacant] = queue[child]
        vacant = child
    return _sift_up(queue, vacant, item, root)


def _push(queue: Any, item: Any) -> None:
    queue.append(item)
    _sift_up(queue, len(queue) - 1, item)


def _pop(queue: Any) -> Any:
    if not queue:
        raise IndexError
    top = queue[0]
    last = queue.pop()
    if queue:
        _sift_down(queue, 0, last)
    return top


def _heapify(queue: Any) -> None:
    for root in range(len(queue) // 2 - 1, -1, -1):
        _sift_down(queue, root, queue[root])


def _replace(queue: Any, item: Any) -> Any:
    if not queue:
        raise IndexError
    top = queue[0]
    _sift_down(queue, 0, item)
    return top


def _push_and_pop(queue: Any, item: Any) -> Any:
    return _replace(queue, item) if queue and queue[0] < item else item


MAKERS: dict[Any, Any] = {list: as_list, set: as_set, sorted: as_sorted}
METHODS: dict[str, Any] = {"copy": as_list, "extend": extend, "insert": insert, "index": index_of}
METHODS |= {"remove": remove, "reverse": reverse, "sort": sort, "count": count}
#: By the node of the operator that each stands for.
OF_SETS: dict[str, Any] = {"BitOr": union, "BitAnd": intersection, "Sub": difference}
#: By the function that each stands for, when its first argument is a list.
OF_LISTS: dict[Any, Any] = {min: least, max: greatest}
OF_LISTS |= {heapq.heappush: _push, heapq.heappop: _pop, heapq.heapify: _heapify}
OF_LISTS |= {heapq.heapreplace: _replace, heapq.heappushpop: _push_and_pop}
#: Those of them that take a tuple too.
OF_SEQUENCES: dict[Any, Any] = {sum: total, any: has_any, all: has_all, math.prod: product}
OF_LISTS |= OF_SEQUENCES
