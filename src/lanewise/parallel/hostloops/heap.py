"""The memory in which a compiled host loop keeps its lists, as Python fills it and reads it back.

The *heap* is that memory, as in "heap allocation"; it has nothing to do with `heapq`. It is a
matrix of int64, with a row for each list. A row has a header, and then the items (see
`records`). If those are lists, each has a header and items of its own at the end of the same row.

A dict or a set is several such lists: see `dicts`. A loop that calls `np.random` or `random` has a
row for the state of that global generator, and a recursive function has one for its stack.
"""

from __future__ import annotations

import random
import sys
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from lanewise.frontend.calls import CALL_DEPTH_LIMIT
from lanewise.parallel.hostloops import vectors
from lanewise.parallel.hostloops.notes import Note
from lanewise.parallel.hostloops.records import (
    END,
    FIRST,
    HEADER,
    TAKEN,
    InnerLists,
    InnerListsOnGpu,
    Layout,
    Records,
)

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


@dataclass
class ListSource:
    """An input variable, or an expression that makes lists, with the rows that its lists use."""

    rows: range
    layout: Layout
    is_changed: bool = False
    has_gaps: bool = False  # whether it is the keys of a dict or a set that may lose some
    is_moved: bool = False  # whether it is an input that may become an inner list
    shares_vectors: bool = False  # whether it may get a view, or a vector that some list has

    @property
    def is_input(self) -> bool:
        return len(self.rows) == 1  # an expression has two


class HeapDirectory(Note):
    """The list sources of one kernel, by name."""

    def __init__(self) -> None:
        self.sources: dict[str, ListSource] = {}
        self.rows = 0
        #: The lists and arrays that the kernel has made constants of, by their ids.
        self.captured: dict[int, Any] = {}
        #: The ids of all the objects that it has read something from.
        self.read: Collection[int] = ()
        #: Whether Python gives or gets a list that holds vectors.
        self.passes_vectors = False
        #: The inputs whose vectors the kernel gets copies of.
        self.given_vectors: set[str] = set()


class Heap:
    """The lists of one run. `appended` names the inputs that the loop only appends to.

    `words` may be an Array on a GPU, to and from which only the items in use are copied.
    """

    def __init__(self, words: Any, directory: HeapDirectory, appended: Collection[str]) -> None:
        self.words, self.sources, self.appended = words, directory.sources, appended
        #: By its first row, the `Packed` for the list, dict or set that a loop has left there.
        self.packed_by_row: dict[int, Any] = {}
        #: For each row, the inner lists that Python has given, by their places.
        self._given: dict[int, dict[int, list[Any]]] = {}
        self._vectors: dict[int, vectors.Given] = {}  # likewise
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
        kind, top = InnerLists if layout.inner else Records, len(row)
        if layout.has_vectors and count:
            arrays: Any = segments[0]  # such a list never stays packed
            if (top := top - sum(map(len, arrays))) < HEADER + count * width:
                return False
            stored = self._vectors[self.sources[name].rows[0]] = vectors.store(arrays, row, top)
            segments, row[TAKEN] = ([*stored],), len(row) - top
        for items in filter(None, segments):
            own = items if isinstance(items, Records) else kind.of(items, layout)
            if isinstance(own, InnerListsOnGpu) and not own.suits(row, layout):
                own = own.on_host()
            if isinstance(own, InnerListsOnGpu):
                if (top := top - len(own.block)) < HEADER + count:
                    return False
                own, row[TAKEN] = Records(layout, own.copied_to(row, top)), len(row) - top
            elif isinstance(own, InnerLists):
                block, places = own.block(layout, top)
                if (top := top - len(block)) < HEADER + count:
                    return False
                row[top : top + len(block)], row[TAKEN] = block, len(row) - top
                if isinstance(items, list):
                    given = self._given.setdefault(self.sources[name].rows[0], {})
                    given.update(zip(places.tolist(), items, strict=True))
                own = Records(layout, places[np.asarray(own.words)])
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

    def items(self, row: int) -> Records | list[Any]:
        """Those of a list. They are Python's objects already if they hold vectors."""
        if not (records := self.records(row)).layout.has_vectors:
            return records
        return [
            *records.items_with(
                partial(vectors.restored, self.words[row], self._vectors.get(row, {}))
            )
        ]

    def records(self, row: int) -> Records:
        layout = next(x.layout for x in self.sources.values() if row in x.rows)
        header, width = self.on_host(row, 0, HEADER).tolist(), layout.width
        first, end = max(header[FIRST], 0), header[END]
        words = self.words[row, HEADER + first * width : HEADER + end * width]
        records, size = Records(layout, words.reshape(end - first, width)), self.words.shape[1]
        if not layout.inner:
            return records
        start, given = size - header[TAKEN], self._given.get(row, {})
        if type(self.words) is np.ndarray or given:
            return InnerLists.in_block(records, self.on_host(row, start, size), size, given)
        return InnerListsOnGpu(layout, records.words, self.words[row, start:], start)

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
