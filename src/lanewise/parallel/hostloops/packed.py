"""A dict or a set as Python hands it to compiled loops, and takes it back.

Making Python's objects of its entries takes far longer than a compiled loop does. So one that the
function makes stays *packed* from one loop to the next, until other code is to see it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from lanewise.parallel.hostloops.heap import (
    FLAGS,
    HEADER,
    REMOVED,
    Heap,
    Layout,
    Records,
    layout_of,
)

#: The suffixes of the names of its list sources. A set has no values.
PARTS = (".table", ".codes", ".keys", ".values")
#: The flags in its table. ORDER_MATTERS: later code may see the order of this set.
#: CLEARED: the loop has called `clear`. ORDER_LOST: it has removed an entry, or this is a display
#: of a set, which Python may order otherwise.
ORDER_MATTERS, CLEARED, ORDER_LOST = 1, 2, 4


@dataclass(frozen=True)
class DictLayout:
    parts: tuple[Layout, ...]  # of the keys, and of a dict's values
    order_matters: bool


class PackedDict:
    """Stands for `real`, a dict or a set that may not yet have the entries that loops have left.

    Attributes:
        is_private: Whether no other code holds `real`, so that it may stay out of date.
    """

    def __init__(self, real: Any, is_private: bool = True) -> None:
        self.real, self.is_private = real, is_private
        self._parts: list[Records] = []  # the entries, while `real` is out of date
        self._must_clear = False

    def __len__(self) -> int:
        return len(self._parts[0].words if self._parts else self.real)

    def _columns(self) -> list[list[Any]]:
        return [[*self.real], *([[*self.real.values()]] if type(self.real) is dict else [])]

    def layouts(self) -> list[Layout | None]:
        return [x.layout for x in self._parts] or [*map(layout_of, self._columns())]

    def fill(self, heap: Heap, name: str) -> bool:
        """As `Heap.put`."""
        parts: Any = zip(PARTS[2:], self._parts or self._columns(), strict=False)
        return all(heap.put(name + part, items) for part, items in parts)

    def update(self, heap: Heap, name: str) -> None:
        """Takes the entries that a loop has left."""
        sources = [heap.sources[name + x] for x in PARTS[: 3 + (type(self.real) is dict)]]
        rows = [source.rows[0] for source in sources]
        heap.makers[rows[0]] = self.unpacked
        if any(source.is_changed for source in sources):
            self._take(heap, rows)
        if not self.is_private:
            self.unpacked()

    def _take(self, heap: Heap, rows: list[int]) -> None:
        flags, parts = int(heap.words[rows[0]][FLAGS]), [*map(heap.records, rows[2:])]
        if flags & ORDER_LOST:
            kept = heap.on_host(rows[1], HEADER, HEADER + len(parts[0].words)) != REMOVED
            parts = [Records(x.layout, np.asarray(x.words)[kept]) for x in parts]
        self._parts = parts
        self._must_clear |= bool(flags & (CLEARED | ORDER_LOST))

    def unpacked(self) -> Any:
        """`real`, brought up to date for good. A set gets its items one by one, as in Python."""
        if self._must_clear:
            self.real.clear()
        if parts := [x.items() for x in self._parts]:
            self.real.update(zip(*parts, strict=True) if parts[1:] else parts[0])
        self._parts, self._must_clear, self.is_private = [], False, False
        return self.real


def unpacked(value: Any) -> Any:
    return value.unpacked() if type(value) is PackedDict else value


def left_in(heap: Heap, rows: list[int]) -> Any:
    """The dict or set that is in these rows. It is the same object each time."""
    if rows[0] not in heap.makers:
        made = PackedDict({} if rows[3:] else set())
        made._take(heap, rows)
        heap.makers[rows[0]] = made.unpacked
    return heap.makers[rows[0]]()
