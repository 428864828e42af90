"""A list, a dict or a set as Python hands it to compiled loops, and takes it back.

Making Python's objects of its items takes far longer than a compiled loop does. So one that the
function makes stays *packed* from one loop to the next, on the loops' device, until other code is
to see it.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lanewise.frontend.values import kind
from lanewise.parallel import expressions
from lanewise.parallel.hostloops.heap import COUNT, FLAGS, REMOVED, SLOTS, Heap
from lanewise.parallel.hostloops.records import (
    FIRST,
    HEADER,
    InnerLists,
    Layout,
    Records,
    layout_of,
    stored_numbers,
)
from lanewise.parallel.rules import Rules
from lanewise.runtime.array import Array, allocate
from lanewise.runtime.backend import Device

_MANY_ITEMS = 1 << 10  # unpacking fewer is quicker than a launch
_MOST_REPEATS = 1 << 30  # no loop takes a longer list
#: The suffixes of the names of its list sources. A set has no values.
PARTS = (".table", ".codes", ".keys", ".values")
#: The flags in its table. ORDER_MATTERS: later code may see the order of this set.
#: CLEARED: the loop has called `clear`.
#: ORDER_LOST: the entries no longer record its history. For a dict, a key was removed. For a set,
#: a key was added after a removal, or keys came from a display or from another set.
#: IN_ORDER: Python has given this set in its own order.
#: STARTED_EMPTY: this set was new, or had just been cleared, before its first entry.
ORDER_MATTERS, CLEARED, ORDER_LOST, IN_ORDER, STARTED_EMPTY = 1, 2, 4, 8, 16


@dataclass(unsafe_hash=True)  # as `Layout`
class DictLayout:
    parts: tuple[Layout, ...]  # of the keys, and of a dict's values
    flags: int  # that its table starts with


class Packed:
    """Stands for `real`, which may not yet have the items that loops have left.

    Attributes:
        is_private: Whether no other code holds `real`, so that it may stay out of date.
        parts: The items that `real` lacks.
    """

    def __init__(self, real: Any, is_private: bool = True) -> None:
        self.real, self.is_private = real, is_private
        self.parts: list[Any] = []

    @property
    def gpu(self) -> Device | None:
        """The device of its `parts`, unless they are on the host."""
        words = getattr(self.parts[0], "words", None) if self.parts else None
        return words.device if isinstance(words, Array) else None

    def inner_lists(self) -> list[list[Any]]:
        """Those of its items, or of a dict's values, that Python has as lists."""
        own = self.real.values() if type(self.real) is dict else self.real
        segments = (x for x in (own, *self.parts) if not isinstance(x, Records))
        return [x for items in segments if type(next(iter(items), None)) is list for x in items]

    def fill(self, heap: Heap, name: str) -> bool:
        """As `Heap.put`."""
        raise NotImplementedError

    def update(self, heap: Heap, name: str) -> None:
        """Takes the items that a loop has left."""
        raise NotImplementedError

    def flush(self) -> None:
        """Brings `real` up to date."""
        raise NotImplementedError

    def unpacked(self) -> Any:
        """`real`, for other code to hold."""
        self.flush()
        self.is_private = False
        return self.real

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.unpacked(), dtype)

    def __getitem__(self, index: Any) -> Any:
        return self.unpacked()[index]

    def __setitem__(self, index: Any, item: Any) -> None:
        self.unpacked()[index] = item


class PackedList(Packed):
    """Its items are those of `real`, and then those of each part: `Records`, or a list.

    It may stand for the list in `len`, `append`, `extend`, `np.array` and a subscript.
    """

    @classmethod
    def of(cls, items: Records | list[Any]) -> PackedList:
        if isinstance(items, list):
            return cls(items)
        made = cls([])
        made.parts += filter(None, [items])
        return made

    def sole_part(self) -> Any:
        return self.parts[0] if len(self.parts) == 1 and not self.real else None

    def index_in_part(self, index: Any) -> int | None:
        """The place of an item in `sole_part`. None unless there is that part, and that item."""
        is_integer = type(index) is int or isinstance(index, np.integer)
        size = len(self) if isinstance(self.sole_part(), Records) else 0
        return int(index) % size if is_integer and -size <= int(index) < size else None

    def __getitem__(self, index: Any) -> Any:
        part, at = self.sole_part(), self.index_in_part(index)
        if at is None or type(part) is not Records:
            return super().__getitem__(index)
        (item,) = Records(part.layout, part.words[at : at + 1]).items()
        return item

    def __setitem__(self, index: Any, item: Any) -> None:
        part, at = self.sole_part(), self.index_in_part(index)
        new = _as_records([item]) if at is not None and type(part) is Records else None
        if not (new and (layout := part.layout.union(new.layout))) or self.gpu:
            return super().__setitem__(index, item)
        if layout != part.layout:
            self.parts = [Records(layout, np.empty((len(part), layout.width), np.int64))]
            part.write(self.parts[0].words, layout)
        new.write(self.parts[0].words[at:][:1], layout)

    def __len__(self) -> int:
        return sum(map(len, self.parts), len(self.real))

    def append(self, item: Any) -> None:
        if self.parts and isinstance(self.parts[-1], Records):
            self.parts.append([])
        (self.parts[-1] if self.parts else self.real).append(item)

    def extend(self, items: Any) -> None:
        for item in items:
            self.append(item)

    def layout(self) -> Layout | None:
        joined = layout_of(self.real)
        for part in self.parts:
            own = part.layout if isinstance(part, Records) else layout_of(part)
            joined = joined and own and joined.union(own)
        return joined

    def tighten(self) -> None:
        """Drops from the layout of its items on the host the classes that none of them has."""
        for at, part in enumerate(self.parts):
            if type(part) is Records and type(part.words) is np.ndarray:
                self.parts[at] = part.tightened()

    def fill(self, heap: Heap, name: str) -> bool:
        if name not in heap.appended:
            return heap.put(name, self.real, *self.parts)
        heap.words[heap.sources[name].rows[0], FIRST] = -len(self)
        return True

    def update(self, heap: Heap, name: str) -> None:
        source = heap.sources[name]
        heap.packed_by_row[source.rows[0]] = self
        if source.is_changed:
            if name not in heap.appended:
                self.real.clear()
                self.parts = []
            self.parts += filter(None, [heap.items(source.rows[0])])
        if not self.is_private or source.layout.has_vectors:
            self.flush()

    def flush(self) -> None:
        for part in self.parts:
            self.real.extend(part.items() if isinstance(part, Records) else part)
        self.parts = []

    def _as_array(self) -> Any:
        """`np.array` of it, where its parts are. None unless it has some, of one type of number."""
        layout = self.layout() if self.parts else None
        kinds = {kind(cls) for column in layout.columns for cls in column} if layout else ()
        if not layout or not layout.is_flat or len(kinds) != 1:
            return None
        (number,), gpu, end = kinds, self.gpu, 0
        form = (len(self), *[len(layout.columns)] * bool(layout.nesting)), number.dtype
        array = allocate(*form, gpu) if gpu else np.empty(*form)
        for part in filter(None, (self.real, *self.parts)):
            rows = array[end : (end := end + len(part))].reshape(len(part), -1)
            if isinstance(part, Records):
                for column, (_, at) in enumerate(part.layout.places()):
                    rows[:, column] = stored_numbers(part.words, at, number)
            elif (values := np.array(part)).dtype == number.dtype:
                rows[...] = values.reshape(rows.shape)
            else:
                return None  # a Python integer does not fit
        return array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        array = self._as_array()
        if array is not None and (dtype is None or dtype == array.dtype):
            return array if type(array) is np.ndarray else array._to_host()
        return super().__array__(dtype)


class PackedDict(Packed):
    """A dict or a set. Its parts are all its keys, and all a dict's values."""

    _count, _must_clear = 0, False
    _is_order_lost = False  # whether the last loop has left ORDER_LOST
    _codes: Any = None  # the hash code of each entry in the parts, if some may be `REMOVED`

    def __init__(self, real: Any, is_private: bool = True) -> None:
        super().__init__(real, is_private)
        self._is_new = is_private and not real  # whether `real` has never had an item

    def __len__(self) -> int:
        return self._count if self.parts else len(self.real)

    def order_flags(self, matters: bool, is_iterated: bool) -> int:
        """The flags of a set for the next loop. `real` is brought up to date if they need that."""
        if (matters or is_iterated) and self._codes is not None:  # `fill` drops removed entries
            self.flush()
        has_only_insertions = self._codes is None and not self._must_clear
        if self.is_private and self._is_new and has_only_insertions:
            return ORDER_MATTERS * matters | STARTED_EMPTY
        if is_iterated:
            self.flush()
        return ORDER_MATTERS * matters | IN_ORDER * is_iterated

    def _columns(self) -> list[list[Any]]:
        return [[*self.real], *([[*self.real.values()]] if type(self.real) is dict else [])]

    def layouts(self) -> list[Layout | None]:
        return [x.layout for x in self.parts] or [*map(layout_of, self._columns())]

    def fill(self, heap: Heap, name: str) -> bool:
        self._close_gaps()
        parts: Any = zip(PARTS[2:], self.parts or self._columns(), strict=False)
        return all(heap.put(name + part, items) for part, items in parts)

    def update(self, heap: Heap, name: str) -> None:
        sources = [heap.sources[name + x] for x in PARTS[: 3 + (type(self.real) is dict)]]
        rows = [source.rows[0] for source in sources]
        heap.packed_by_row[rows[0]] = self
        if any(source.is_changed for source in sources):
            self._take(heap, rows)
        if not self.is_private:
            self.flush()

    def _take(self, heap: Heap, rows: list[int]) -> None:
        table = heap.on_host(rows[0], 0, SLOTS).tolist()
        self.parts, self._count = [*map(heap.records, rows[2:])], table[COUNT]
        end = HEADER + len(self.parts[0])
        self._codes = heap.words[rows[1], HEADER:end] if HEADER + self._count < end else None
        self._must_clear |= bool(table[FLAGS] & (CLEARED | ORDER_LOST))
        self._is_order_lost = bool(table[FLAGS] & ORDER_LOST)

    def _close_gaps(self) -> None:
        if self._codes is not None:
            self.parts = [replace(x, words=_kept(x.words, self._codes)) for x in self.parts]
            self._codes, self._must_clear = None, True

    def flush(self) -> None:
        """A set gets its items one by one, and then loses the removed ones, as in Python."""
        removed = []
        if self._codes is not None:
            self._codes = np.asarray(self._codes)
            if self._is_order_lost:
                self._close_gaps()
            else:
                removed = np.flatnonzero(self._codes == REMOVED).tolist()
        if self._must_clear:
            self.real.clear()
        if parts := [[*x.items()] if removed else x.items() for x in self.parts]:
            self.real.update(zip(*parts, strict=True) if parts[1:] else parts[0])
            self._is_new = False
        for entry in removed:
            self.real.remove(parts[0][entry])
        self.parts, self._codes, self._must_clear = [], None, False


def _kept(words: Any, codes: Any) -> Any:
    """The rows whose codes are not `REMOVED`, on the device of the codes."""
    if type(codes) is np.ndarray:
        return np.asarray(words)[codes != REMOVED]
    from lanewise import algorithms

    is_kept = expressions.apply(np.not_equal, (codes, REMOVED), Rules())
    return algorithms.compress(expressions.value_of(is_kept), words, 0)


def packed(value: Any, is_private: bool = True) -> Any:
    if type(value) is list:
        return PackedList(value, is_private)
    return PackedDict(value, is_private) if type(value) in (dict, set) else value


def repeated(items: list[Any], times: Any) -> PackedList | None:
    """`items * times`, if that is worth packing."""
    is_long = isinstance(times, int | np.integer) and len(items) * int(times) > _MANY_ITEMS
    if not (is_long and int(times) < _MOST_REPEATS and (once := _as_records(items))):
        return None
    if list(once.items()) != items:  # a NaN is equal only to the same object
        return None
    words = np.broadcast_to(once.words, (times, *once.words.shape)).copy()
    return PackedList.of(Records(once.layout, words.reshape(-1, once.layout.width)))


def _as_records(items: list[Any]) -> Records | None:
    """None unless they are numbers that fit in words, or tuples of such."""
    layout = layout_of(items)
    with suppress(OverflowError):
        return Records.of(items, layout) if layout and not layout.inner else None
    return None


def indexed_twice(value: Any) -> Any:
    """What `value[i][j]` can be read from. It makes no inner list, so it must not be kept."""
    is_nested = type(value) is PackedList and type(value.sole_part()) is InnerLists
    return _Rows(value) if is_nested else value


class _Rows:
    """A packed list of lists. An index gives a packed view of one inner list, for reading."""

    def __init__(self, whole: PackedList) -> None:
        self._whole = whole

    def __getitem__(self, index: Any) -> Any:
        if (at := self._whole.index_in_part(index)) is None:
            return self._whole[index]
        return PackedList.of(self._whole.parts[0].contents_of(at))


def unpacked(value: Any) -> Any:
    return value.unpacked() if isinstance(value, Packed) else value


def is_slow_to_unpack(value: Any) -> bool:
    """Whether a loop has left its items on a GPU, or has left many."""
    is_packed = isinstance(value, PackedList | PackedDict) and bool(value.parts)
    return is_packed and (value.gpu is not None or len(value) > _MANY_ITEMS)


def left_in(heap: Heap, rows: list[int]) -> Packed:
    """The list in one row, or the dict or set in several. It is the same object each time."""
    if rows[0] in heap.packed_by_row:
        return heap.packed_by_row[rows[0]]
    if rows[1:]:
        heap.packed_by_row[rows[0]] = made = PackedDict({} if rows[3:] else set())
        made._take(heap, rows)
    else:
        heap.packed_by_row[rows[0]] = PackedList.of(heap.items(rows[0]))
    return heap.packed_by_row[rows[0]]
