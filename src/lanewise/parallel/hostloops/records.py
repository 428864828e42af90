"""The items of a compiled host loop's lists as words, and Python's objects for them.

An item is a number, a tuple of numbers and such tuples, or an inner list of either. Each number has
a *column*, and takes a word for its bits. Before that is one for its class if the numbers in that
column have several, and after it one for the imaginary part if any of them may be complex. An inner
list takes one word. A vector counts as a tuple of two numbers: see `vector_class`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from lanewise.frontend.values import Kind, kind, overloads
from lanewise.jit.kernel import Kernel
from lanewise.language import Item
from lanewise.parallel.hostloops.numbers import SLOT

#: The words of a row's header. The list is the items from FIRST to END. If the loop only appends,
#: Python keeps its own items, and FIRST is minus their number. GENERATION tells the list from those
#: that had the row before. TAKEN counts the words of its inner lists, at the end of the row.
END, FIRST, GENERATION, TAKEN = range(4)
HEADER = 4  # words
#: In an inner list's header, the last two say where its items START, and the words of ROOM there.
START, ROOM = GENERATION, TAKEN
#: A class is stored as its place here.
CLASSES = [*SLOT]

#: How an item holds its numbers: () for a number, or else a tuple's class and its items' nestings.
Nesting = tuple[Any, ...]


def any_complex(classes: Collection[type]) -> bool:
    return any(kind(cls).is_complex for cls in classes)


@cache
def vector_class(dtype: np.dtype) -> Any:
    """The named tuple that stands for a vector, whose elements are at the end of its list's row."""

    class Vector(NamedTuple):
        start: Any
        length: Any

    Vector._element = dtype.type  # type: ignore[attr-defined]
    return Vector


def _has_vectors(nesting: Nesting) -> bool:
    return any(hasattr(x, "_element") for x in nesting[:1]) or any(map(_has_vectors, nesting[1:]))


@dataclass(unsafe_hash=True)  # a launch would compare the fields of a frozen one, which is slow
class Layout:
    """What the items of a list may be. It has no columns until something is known of them."""

    columns: tuple[frozenset[type], ...] = ()
    nesting: Nesting = ()
    inner: Layout | None = None  # that of the lists that are its items, if they are

    @cached_property
    def width(self) -> int:
        return sum(1 + (len(classes) > 1) + any_complex(classes) for classes in self.columns)

    @property
    def has_vectors(self) -> bool:
        return _has_vectors(self.nesting)

    @property
    def is_flat(self) -> bool:
        """Whether the items are numbers, or tuples of numbers alone."""
        return not (self.inner or self.has_vectors or any(self.nesting[1:]))

    def places(self) -> Iterator[tuple[list[type], int]]:
        """Each column's classes, in the order of their codes, and the word that has its bits."""
        at = -1
        for classes in self.columns:
            at += 1 + (len(classes) > 1)
            yield sorted(classes, key=CLASSES.index), at
            at += any_complex(classes)

    def union(self, other: Layout | None) -> Layout | None:
        """The layout for the items of both, if there is one. An empty list has no columns."""
        if other is None or not self.columns:
            return other
        if not other.columns:
            return self
        if self.inner or other.inner:
            return of_lists(self.inner and self.inner.union(other.inner))
        if self.nesting != other.nesting:
            return None
        return Layout(tuple(map(frozenset.union, self.columns, other.columns)), self.nesting)


def of_lists(inner: Layout | None) -> Layout | None:
    """The layout of a list of such lists, which may hold no lists or vectors themselves."""
    is_plain = inner and not (inner.inner or inner.has_vectors)
    return Layout((frozenset([int]),), (), inner) if is_plain else None


def layout_of(items: list[Any], is_inner: bool = False) -> Layout | None:
    """None unless the items are numbers, tuples that are all nested alike, or lists of those."""
    if not (classes := frozenset(map(type, items))):
        return Layout()
    if classes == {list} and not is_inner:
        return of_lists(layout_of([*chain.from_iterable(items)], is_inner=True))
    if classes.issubset(CLASSES):
        return Layout((classes,))
    if len(classes) > 1 or not is_storable_tuple(*classes) or len({*map(len, items)}) > 1:
        return None
    parts: list[Any] = [layout_of([*x], is_inner=True) for x in zip(*items, strict=True)]
    if not parts or None in parts:
        return None
    return Layout(sum((x.columns for x in parts), ()), (*classes, *(x.nesting for x in parts)))


def is_storable_tuple(cls: type) -> bool:
    """Whether this is `tuple`, or a named tuple with no special methods of its own."""
    is_named = issubclass(cls, tuple) and "_make" in vars(cls) and cls.__hash__ is tuple.__hash__
    return cls is tuple or (is_named and not overloads(tuple.__new__(cls)))


def _columns(items: Sequence[Any], nesting: Nesting) -> list[Sequence[Any]]:
    if not nesting:
        return [items]
    parts = map(_columns, zip(*items, strict=True), nesting[1:])
    return [*chain.from_iterable(parts)]


def _from_columns(columns: Iterator[Any], nesting: Nesting, make_vectors: Any) -> Any:
    if not nesting:
        return next(columns)
    items = zip(*[_from_columns(columns, x, make_vectors) for x in nesting[1:]], strict=True)
    if hasattr(nesting[0], "_element"):
        return make_vectors(nesting[0]._element, items)
    return items if nesting[0] is tuple else map(nesting[0]._make, items)


@dataclass(frozen=True)
class Records:
    """The items of a list, as a matrix with the words of each. It may be an Array on a GPU."""

    layout: Layout
    words: Any

    @classmethod
    def of(cls, items: Sequence[Any], layout: Layout) -> Records:
        words = np.empty((len(items), layout.width), np.int64)
        columns = _columns(items, layout.nesting)
        for column, (classes, at) in zip(columns, layout.places(), strict=True) if items else ():
            _encode(column, classes, words, at)
        return cls(layout, words)

    def write(self, words: Any, layout: Layout) -> None:
        """Stores them in a matrix of a layout that may be wider."""
        if layout == self.layout:
            words[...] = self.words
            return
        for (own, old), (classes, at) in zip(self.layout.places(), layout.places(), strict=True):
            words[:, at] = self.words[:, old]
            if any_complex(own):
                words[:, at + 1] = self.words[:, old + 1]
            if classes[1:]:
                words[:, at - 1] = self.words[:, old - 1] if own[1:] else CLASSES.index(own[0])

    def tightened(self) -> Records:
        """The same items, in a layout with only the classes that they have. There must be some."""
        columns, kept = [], list[int]()
        for classes, at in self.layout.places():
            if classes[1:]:
                codes = self.words[:, at - 1]
                classes = [cls for cls in classes if CLASSES.index(cls) in codes]
            columns.append(frozenset(classes))
            kept += range(at - (len(classes) > 1), at + 1 + any_complex(classes))
        layout = Layout(tuple(columns), self.layout.nesting)
        return self if layout == self.layout else Records(layout, self.words[:, kept])

    def __len__(self) -> int:
        return len(self.words)

    def items(self) -> Any:
        return self.items_with(None)

    def items_with(self, make_vectors: Any) -> Any:
        """`make_vectors` takes the type of some vectors, and the place and length of each."""
        if not self:
            return ()
        words = np.asarray(self.words)
        columns = [_decode(words, classes, at) for classes, at in self.layout.places()]
        return _from_columns(iter(columns), self.layout.nesting, make_vectors)


@dataclass(frozen=True)
class InnerLists(Records):
    """The items of a list of lists. `words` has the number of the inner list that each one is.

    Attributes:
        contents: The items of all the inner lists, one list after another.
        objects: By their numbers, the inner lists that Python already has.
    """

    contents: Records
    lengths: np.ndarray
    objects: Mapping[int, list[Any]]

    @classmethod
    def of(cls, items: Sequence[Any], layout: Layout) -> InnerLists:
        assert layout.inner
        contents = Records.of([*chain.from_iterable(items)], layout.inner)
        lengths = np.fromiter(map(len, items), np.int64, len(items))
        return cls(layout, np.arange(len(items))[:, None], contents, lengths, {})

    def block(self, layout: Layout, end: int) -> tuple[np.ndarray, np.ndarray]:
        """The inner lists' words, for a row in which they stop at `end`, and each one's place."""
        assert layout.inner
        count, width = len(self.lengths), layout.inner.width
        block = np.zeros(HEADER * count + len(self.contents) * width, np.int64)
        headers, rest = block[: HEADER * count].reshape(count, HEADER), block[HEADER * count :]
        headers[:, END], headers[:, ROOM] = self.lengths, self.lengths * width
        headers[:, START] = end - len(rest) + width * (np.cumsum(self.lengths) - self.lengths)
        if self.contents:
            self.contents.write(rest.reshape(-1, width), layout.inner)
        return block, end - len(block) + HEADER * np.arange(count)

    @classmethod
    def in_block(
        cls, outer: Records, block: np.ndarray, end: int, given: Mapping[int, list[Any]]
    ) -> InnerLists:
        """The reverse of `block`. `given` has the lists that Python has, by their places."""
        inner = outer.layout.inner
        assert inner
        wanted = np.append(np.asarray(outer.words), np.fromiter(given, np.int64, len(given)))
        places, numbers = np.unique(wanted, return_inverse=True)
        headers = block[(places - end)[:, None] + np.arange(HEADER)]
        lengths = headers[:, END] - headers[:, FIRST]
        skips = headers[:, FIRST] - (np.cumsum(lengths) - lengths)
        firsts = np.repeat(headers[:, START] - end + skips * inner.width, lengths * inner.width)
        words = block[firsts + np.arange(len(firsts))].reshape(lengths.sum(), inner.width)
        objects = dict(zip(numbers[len(outer) :].tolist(), given.values(), strict=True))
        contents = Records(inner, words)
        return cls(outer.layout, numbers[: len(outer), None], contents, lengths, objects)

    def __bool__(self) -> bool:
        return len(self.lengths) > 0

    def contents_of(self, at: int) -> Records:
        """The items of one inner list."""
        number = int(self.words[at, 0])
        start = self.lengths[:number].sum()
        return Records(self.contents.layout, self.contents.words[start:][: self.lengths[number]])

    def items(self) -> Any:
        """It also brings `objects` up to date."""
        contents = iter(self.contents.items())
        lists = [[*islice(contents, length)] for length in self.lengths.tolist()]
        for number, real in self.objects.items():
            real[:], lists[number] = lists[number], real
        return [lists[number] for number in np.asarray(self.words)[:, 0].tolist()]


@dataclass(frozen=True)
class InnerListsOnGpu(Records):
    """The items of a list of lists, as a loop has left them on a GPU. `words` has their places.

    Attributes:
        block: The words of the inner lists, with those of any that were dropped.
        start: The place at which that was in its row.
    """

    block: Any
    start: int

    def on_host(self) -> InnerLists:
        return InnerLists.in_block(self, np.asarray(self.block), self.start + len(self.block), {})

    def items(self) -> Any:
        return self.on_host().items()

    def suits(self, row: Any, layout: Layout) -> bool:
        """Whether the block means the same in this row, and is on its device."""
        is_there = type(row) is not np.ndarray and row.device is self.block.device
        return is_there and self.layout.inner in (layout.inner, Layout())

    def copied_to(self, row: Any, start: int) -> Any:
        """Puts the block in a row, and returns the places that the items have there."""
        row[start : start + len(self.block)] = self.block
        places = self.words.copy()
        _shift_places[len(self)](places, self.block, row, self.start, start)
        return places


@Kernel
def _shift_places(item: Item, places: Any, block: Any, row: Any, old: Any, new: Any) -> None:
    """A list that is an item twice gets the same word twice."""
    at = places[item.get_id(0), 0] - old
    places[item.get_id(0), 0] = new + at
    row[new + at + START] = new + block[at + START] - old


def _encode(numbers: Sequence[Any], classes: list[type], records: np.ndarray, at: int) -> None:
    for cls in classes:
        chosen: Any = slice(None)
        own = numbers
        if classes[1:]:
            chosen = [place for place, x in enumerate(numbers) if type(x) is cls]
            own, records[chosen, at - 1] = [numbers[place] for place in chosen], CLASSES.index(cls)
        stored_numbers(records, at, kind(cls))[chosen] = np.array(own, kind(cls).dtype)


def _decode(records: np.ndarray, classes: list[type], at: int) -> Any:
    if not classes[1:]:
        number = kind(classes[0])
        values = stored_numbers(records, at, number).astype(number.dtype, copy=False)
        return values if issubclass(classes[0], np.generic) else values.tolist()
    mixed = np.empty(len(records), object)
    for cls in classes:
        chosen = records[:, at - 1] == CLASSES.index(cls)
        mixed[chosen] = np.fromiter(_decode(records[chosen], [cls], at), object)
    return mixed


def stored_numbers(records: Any, at: int, number: Kind) -> Any:
    """A view of one column, as int64, float64 or complex128."""
    held = "c16" if number.is_complex else "f8" if number.is_float else "i8"
    return records[:, at : at + number.width].view(held)[:, 0]
