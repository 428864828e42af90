"""Python's functions of sequences, written as host code. Each gives what the built-in one does."""

from __future__ import annotations

import heapq
from typing import Any


def total(items: Any, result: Any = 0) -> Any:
    for item in items:
        result = result + item
    return result


def least(items: Any) -> Any:
    assert items
    result = items[0]
    for item in items:
        result = item if item < result else result
    return result


def greatest(items: Any) -> Any:
    assert items
    result = items[0]
    for item in items:
        result = item if item > result else result
    return result


def contains(items: Any, wanted: Any) -> bool:
    for item in items:  # noqa: SIM110
        if (item,) == (wanted,):
            return True
    return False


def _raise(heap: Any, at: int, item: Any) -> int:
    """Puts `item` at a vacant place, or as far above it as its ancestors are greater."""
    while at > 0 and item < heap[(at - 1) >> 1]:
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = item
    return at


def _push(heap: Any, item: Any) -> None:
    heap.append(item)
    _raise(heap, len(heap) - 1, item)


def _pop(heap: Any) -> Any:
    """The vacancy at the root sinks to a leaf. Of equal children it takes the right one."""
    assert heap
    top = heap[0]
    last = heap.pop()
    size, vacant = len(heap), 0
    while vacant < size >> 1:
        child = 2 * vacant + 1
        if child + 1 < size and not heap[child] < heap[child + 1]:
            child += 1
        heap[vacant] = heap[child]
        vacant = child
    if size:
        _raise(heap, vacant, last)
    return top


#: By the function that each stands for, when its first argument is a list.
OF_LISTS: dict[Any, Any] = {sum: total, min: least, max: greatest}
OF_LISTS |= {heapq.heappush: _push, heapq.heappop: _pop}
