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


def as_list(items: Any) -> list[Any]:
    return [item for item in items]


def as_set(items: Any) -> set[Any]:
    return {item for item in items}


def _sift_up(queue: Any, at: int, item: Any) -> int:
    """As in `heapq`: moves `item` from the vacant place `at` up past its greater ancestors."""
    while at > 0 and item < queue[(at - 1) >> 1]:
        queue[at] = queue[(at - 1) >> 1]
        at = (at - 1) >> 1
    queue[at] = item
    return at


def _push(queue: Any, item: Any) -> None:
    queue.append(item)
    _sift_up(queue, len(queue) - 1, item)


def _pop(queue: Any) -> Any:
    """The vacancy at the root sinks to a leaf. Of equal children it takes the right one."""
    assert queue
    top = queue[0]
    last = queue.pop()
    size, vacant = len(queue), 0
    while vacant < size >> 1:
        child = 2 * vacant + 1
        if child + 1 < size and not queue[child] < queue[child + 1]:
            child += 1
        queue[vacant] = queue[child]
        vacant = child
    if size:
        _sift_up(queue, vacant, last)
    return top


#: By the function that each stands for, when its first argument is a list.
OF_LISTS: dict[Any, Any] = {sum: total, min: least, max: greatest}
OF_LISTS |= {heapq.heappush: _push, heapq.heappop: _pop}
