"""The memory in which a compiled host loop keeps its lists, as Python fills it and reads it back.

The *heap* is that memory, as in "heap allocation"; it has nothing to do with `heapq`. It is a
matrix of int64, with a row for each list. A row has a header, and then the items.
An item is a number or a tuple of numbers. Each number takes a word for its bits. Before that is
one for its class if the numbers in that column have several, and after it one for the imaginary
part if any of them may be complex.

A dict or a set is several such lists: see `dicts`. A loop that calls `np.random` or `random` has a
row for the state of that global generator, and a recursive function has one for its stack.
"""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from lanewise.frontend.calls import CALL_DEPTH_LIMIT
from lanewise.frontend.values import Kind, kind
from lanewise.parallel.hostloops.notes import Note
from lanewise.parallel.hostloops.numbers import SLOT

#: The header. The list is the items from FIRST to END, and GENERATION tells it from the lists that
#: had the row before. If Python has left its own items out, FIRST is minus their number.
END, FIRST, GENERATION, HEADER = 0, 1, 2, 3
#: A generator's row has two blocks of its words, the place of the first unused word, a normal
#: number that may be left over, and how many blocks have been used up.
NUMPY_GENERATOR, PYTHON_GENERATOR, BLOCK = "#np.random", "#random", 624
PLACE, HAS_SPARE, SPARE, USED = range(2 * BLOCK, 2 * BLOCK + 4)
#: The hash table of a dict or a set has its number of slots minus one, its number of entries, a
#: count of insertions and removals, some flags, and then the slots. REMOVED is their tombstone.
MASK, COUNT, CHANGES, FLAGS, SLOTS = range(HEADER, HEADER + 5)
REMOVED = -1
#: The END of this row says how many calls deep a recursive function may go.
DEPTH = "#depth"
#: A class is stored as its place here.
CLASSES = [*SLOT]


def any_complex(classes: Collection[type]) -> bool:
    return any(kind(cls).is_complex for cls in classes)


@dataclass(unsafe_hash=True)  # a launch would compare the fields of a frozen one, which is slow
class Layout:
    """What the items of a list may be. It has no columns until something is known of them."""

    columns: tuple[frozenset[type], ...] = ()
    is_tuple: bool = False

    @cached_property
    def width(self) -> int:
        return sum(1 + (len(classes) > 1) + any_complex(classes) for classes in self.columns)

    def places(self) -> Iterator[tuple[list[type], int]]:
        """Each column's classes, in the order of their codes, and the word that has its bits."""
        at = -1
        for classes in self.columns:
            at += 1 + (len(classes) > 1)
            yield sorted(classes, key=CLASSES.index), at
            at += any_complex(classes)

    def union(self, other: Layout) -> Layout | None:
        if not (self.columns and other.columns):
            return self if self.columns else other
        if (self.is_tuple, len(self.columns)) != (other.is_tuple, len(other.columns)):
            return None
        return Layout(tuple(map(frozenset.union, self.columns, other.columns)), self.is_tuple)


def layout_of(items: list[Any]) -> Layout | None:
    """None unless the items are numbers, or tuples of one length that hold numbers."""
    if not (classes := frozenset(map(type, items))):
        return Layout()
    layout = Layout((classes,))
    if classes == {tuple} and items[0] and len(set(map(len, items))) == 1:
        layout = Layout(tuple(frozenset(map(type, x)) for x in zip(*items, strict=True)), True)
    return layout if all(x.issubset(CLASSES) for x in layout.columns) else None


@dataclass(frozen=True)
class Records:
    """The items of a list, as a matrix with the words of each. It may be an Array on a GPU."""

    layout: Layout
    words: Any

    @classmethod
    def of(cls, items: Sequence[Any], layout: Layout) -> Records:
        words = np.empty((len(items), layout.width), np.int64)
        columns = zip(*items, strict=True) if layout.is_tuple else [items]
        for column, (classes, at) in zip(columns, layout.places(), strict=True):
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

    def __len__(self) -> int:
        return len(self.words)

    def items(self) -> Any:
        if not self:
            return ()
        words = np.asarray(self.words)
        columns = [_decode(words, classes, at) for classes, at in self.layout.places()]
        return zip(*columns, strict=True) if self.layout.is_tuple else columns[0]


@dataclass
class ListSource:
    """An input variable, or an expression that makes lists, with the rows that its lists use."""

    rows: range
    layout: Layout
    is_changed: bool = False
    has_gaps: bool = False  # whether it is the keys of a dict or a set that may lose some


class HeapDirectory(Note):
    """The list sources of one kernel, by name."""

    def __init__(self) -> None:
        self.sources: dict[str, ListSource] = {}
        self.rows = 0
        #: The lists and arrays that the kernel has made constants of, by their ids.
        self.captured: dict[int, Any] = {}
        #: The ids of all the objects that it has read something from.
        self.read: Collection[int] = ()


class Heap:
    """The lists of one run. `appended` names the inputs that the loop only appends to.

    `words` may be an Array on a GPU, to and from which only the items in use are copied.
    """

    def __init__(self, words: Any, directory: HeapDirectory, appended: Collection[str]) -> None:
        self.words, self.sources, self.appended = words, directory.sources, appended
        #: By its first row, what gives the list, dict or set that a loop has left there.
        self.makers: dict[int, Callable[[], Any]] = {}
        self.words[:, :HEADER] = 0
        names = self.sources.keys() & (NUMPY_GENERATOR, PYTHON_GENERATOR)
        #: The state that each generator has as the loop starts.
        self.states = {name: _generator_state(name) for name in names}
        for name, (block, place, spare) in self.states.items():
            row = self.words[self.sources[name].rows[0]]
            row[BLOCK:PLACE] = block
            bits = np.float64(0 if spare is None else spare).view(np.int64)
            row[PLACE : USED + 1] = BLOCK + place, spare is not None, bits, 0
        if depth := self.sources.get(DEPTH):
            self.words[depth.rows[0], END] = _calls_left()

    def put(self, name: str, *segments: list[Any] | Records) -> bool:
        """Fills the row of one input. False if that is too short.

        Raises:
            OverflowError: If a Python integer does not fit in a word.
        """
        row, layout = self.words[self.sources[name].rows[0]], self.sources[name].layout
        count, width, end = sum(map(len, segments)), layout.width, HEADER
        if HEADER + count * width > len(row):
            return False
        for items in filter(None, segments):
            own = items if isinstance(items, Records) else Records.of(items, layout)
            start, end = end, end + len(own) * width
            own.write(row[start:end].reshape(len(own), width), layout)
        if count:
            row[END] = count
        return True

    def has_lost_its_stream(self) -> bool:
        """Whether another thread has drawn from Python's generator, which has no lock."""
        name = PYTHON_GENERATOR
        return name in self.states and self.states[name] != _generator_state(name)

    def update_generators(self) -> None:
        for name, (first_block, _, _) in self.states.items():
            row = self.sources[name].rows[0]
            numbers = self.on_host(row, PLACE, USED + 1)
            place, has_spare, _, used = numbers.tolist()
            # Whether the last word drawn is in the second block, which is where a loop starts.
            second = int(place > BLOCK or not used)
            if type(self.words) is np.ndarray:
                block = self.words[row, second * BLOCK :][:BLOCK].astype(np.uint32)
            else:
                block = _later_block(first_block, used + second - 1)
            spare = float(numbers.view(np.float64)[SPARE - PLACE]) if has_spare else None
            _set_generator_state(name, block, place - second * BLOCK, spare)

    def __getitem__(self, row: int) -> list[Any]:
        """The list in a row. It is the same object each time."""
        if row not in self.makers:
            items = list(self.records(row).items())
            self.makers[row] = lambda: items
        return self.makers[row]()

    def records(self, row: int) -> Records:
        layout = next(x.layout for x in self.sources.values() if row in x.rows)
        header, width = self.on_host(row, 0, HEADER).tolist(), layout.width
        first, end = max(header[FIRST], 0), header[END]
        words = self.words[row, HEADER + first * width : HEADER + end * width]
        return Records(layout, words.reshape(end - first, width))

    def on_host(self, row: int, start: int, stop: int) -> np.ndarray:
        return np.asarray(self.words[row, start:stop])


def _generator_state(name: str) -> tuple[Any, int, float | None]:
    """A global generator's block of words, the place of the next, and its spare normal number."""
    if name == PYTHON_GENERATOR:
        _, words, spare = random.getstate()
        return words[:BLOCK], words[BLOCK], spare
    _, block, place, has_spare, spare = cast(Any, np.random.get_state())
    return block, place, spare if has_spare else None


def _set_generator_state(name: str, block: np.ndarray, place: int, spare: float | None) -> None:
    if name == PYTHON_GENERATOR:
        random.setstate((random.Random.VERSION, (*block.tolist(), place), spare))
    else:
        np.random.set_state(("MT19937", block, place, spare is not None, spare if spare else 0.0))


def _later_block(words: Any, count: int) -> np.ndarray:
    """A generator's words, so many blocks on. The host makes them far quicker than the one thread
    of a GPU did, so they need no copy."""
    twister: Any = np.random.MT19937(0)
    twister.state = {"bit_generator": "MT19937", "state": {"key": words, "pos": BLOCK}}
    twister.random_raw(count * BLOCK, output=False)
    return twister.state["state"]["key"]


def _calls_left() -> int:
    """How many more nested calls Python allows from here, minus a margin for inlined helpers."""
    frame, depth = sys._getframe(), 1
    while frame := frame.f_back:  # type: ignore[assignment]
        depth += 1
    return sys.getrecursionlimit() - depth - CALL_DEPTH_LIMIT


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
