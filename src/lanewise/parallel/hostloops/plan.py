"""What a compiled host loop needs around its launch: room for results, and copies to go back to."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import reduce
from operator import attrgetter, getitem
from typing import Any

import numpy as np

from lanewise.frontend.flattened import Flat, Ragged
from lanewise.ir import nodes as ir
from lanewise.jit.launch import Launch
from lanewise.parallel import flattening
from lanewise.parallel.flattening import ArrayCopies
from lanewise.parallel.hostloops import pranges, results
from lanewise.parallel.hostloops.heap import Heap, HeapDirectory
from lanewise.parallel.hostloops.kernel import may_give_up
from lanewise.parallel.hostloops.notes import notes_in
from lanewise.parallel.hostloops.pacing import LongStatements
from lanewise.runtime.memory.strided import may_overlap

#: Arrays of up to so many bytes are saved without asking whether that is needed.
_CHEAP_COPY = 1 << 18

_size_of = attrgetter("nbytes")


class LoopPlan:
    """What a run needs to know of one variant."""

    def __init__(self, launch: Launch) -> None:
        kernel = launch.ir
        ops = list(kernel.body.walk())
        arrays = launch._arguments.arrays()
        #: The path to each array among the loop's inputs, by its launch word.
        self.paths = {word: path for word, (path, _) in arrays.items() if path[0] > 1}
        self.written = [
            x for word, x in self.paths.items() if word in launch.variant.program.written
        ]
        #: The places of the lists among the arguments whose arrays the kernel gets copies of.
        self.copied_lists = [at for at, x in enumerate(launch.args) if type(x) is ArrayCopies]
        self.has_flattened = any(isinstance(x, Flat | Ragged) for x in launch.args)
        self.read = {x.word for op in ops for x in op.reads if x.space is ir.Space.GLOBAL}
        readers = self.readers = notes_in(kernel, results.Reader)
        self._sites = kernel.sites
        self.leaves = max((reader.leaves for reader in readers), default=1)
        self.words = max((reader.words for reader in readers), default=1)
        #: The variables that may be left an array that the kernel made.
        self.makes = frozenset().union(*(reader.makes for reader in readers))
        self.lists = notes_in(kernel, HeapDirectory)[0]
        captured = self.lists.captured.values()
        #: Whether it has made a constant of a captured array or list.
        self.has_captured_data = bool(captured)
        self._captured_arrays = [np.asarray(x) for x in captured if not isinstance(x, list)]
        self._captured_lists = _lists_in([x for x in captured if isinstance(x, list)])
        #: Whether its floats have the bits that Python's have.
        self.is_exact = not any(
            (isinstance(op, ir.Apply) and op.prim.approximate) or pranges.is_prange(op)
            for op in ops
        )
        self.may_give_up = may_give_up(kernel)
        self.long_statements = next(iter(notes_in(kernel, LongStatements)), None)
        #: `may_give_up`, once the checks are gone that these assumptions make needless.
        self._by_assumptions: dict[Hashable, bool] = {}

    def _may_give_up_in(self, launch: Launch) -> bool:
        program: Any = launch.variant.program
        assumptions = program.assumptions(launch.words)
        if assumptions not in self._by_assumptions:
            self._by_assumptions[assumptions] = may_give_up(program.stages(launch.words)[-1][1])
        return self._by_assumptions[assumptions]

    def arrays(self, args: Sequence[Any]) -> dict[int, Any]:
        """Each array among the arguments, by its launch word."""
        return dict(zip(self.paths, _items_at(self.paths.values(), args), strict=True))

    def why_not_copies(self, args: Sequence[Any]) -> str:
        arrays = [*self.arrays(args).values(), *self._captured_arrays]
        lists = [args[at] for at in self.copied_lists]
        return flattening.why_not_copies(lists, arrays, _items_at(self.written, args))

    def why_not_vectors(self, args: Sequence[Any], in_heap: Mapping[str, Any]) -> str:
        """Why the lists of vectors that Python gives or gets cannot be in the heap, if so."""
        if any(type(x) is not np.ndarray for x in self.arrays(args).values()):
            return "only Python can tell which of a list's new arrays are `Array`s"
        lists = (x.real for name, x in in_heap.items() if name in self.lists.given_vectors)
        written = flattening.with_originals(args, _items_at(self.written, args))
        if any(may_overlap(x, other) for items in lists for x in items for other in written):
            return "it writes an array that shares memory with one in a list"
        return ""

    def write_backs(self, args: Sequence[Any]) -> list[flattening.WriteBack]:
        lists = [args[at] for at in self.copied_lists]
        return flattening.write_backs(lists, _items_at(self.written, args))

    def changes_a_capture(self, args: Sequence[Any], in_heap: Iterable[Any]) -> bool:
        """Whether one of `in_heap`, or an array that the loop writes, is also a constant in it."""
        if any(
            id(x) in (self._captured_lists if type(x) is list else self.lists.read) for x in in_heap
        ):
            return True
        if not (self._captured_arrays and self.written):
            return False
        written = _items_at(self.written, args)
        return any(may_overlap(x, y) for x in written for y in self._captured_arrays)

    def at_risk(self, launch: Launch, args: Sequence[Any], is_watched: bool) -> list[Any]:
        """The arrays that must be restored if Python is to run the loop after all."""
        if not (self.written and (self.may_give_up or self.has_captured_data or is_watched)):
            return []
        written = _items_at(self.written, args)
        if is_watched or self.has_captured_data or sum(map(_size_of, written)) <= _CHEAP_COPY:
            return written
        # Python will store again all that was stored, so only what the loop also reads matters.
        read = [array for word, array in self.arrays(args).items() if word in self.read]
        found = [x for x in written if any(may_overlap(x, other) for other in read)]
        is_large = sum(map(_size_of, found)) > 16 * _CHEAP_COPY
        return [] if is_large and not self._may_give_up_in(launch) else found

    def outcome(
        self, args: Sequence[Any], heap: Heap | None, as_arrays: Collection[str]
    ) -> tuple[bool, Any]:
        """As `HostLoop.run`, once the launch has ended."""
        reader: Any = self.readers[0]
        if self.words == len(self.readers) == 1:  # then a GPU need send nothing back
            return reader.returns, reader.read((), (), {})
        leaves = args[0] if type(args[0]) is np.ndarray else args[0][: self.leaves]._to_host()
        ints, arguments = leaves.data, {}
        reader = self._sites[ints[0]].render
        if reader.needs_arguments:
            own = {results.HEAP: heap, results.WORDS: args[0], results.AS_ARRAYS: as_arrays}
            arguments = self.arrays(args) | own
        return reader.returns, reader.read(ints, ints.cast("B").cast("d"), arguments)


def _items_at(paths: Iterable[Sequence[int]], args: Sequence[Any]) -> list[Any]:
    return [reduce(getitem, path, args) if path[1:] else args[path[0]] for path in paths]


def _lists_in(containers: list[Any]) -> dict[int, Any]:
    """These lists and all the lists and tuples nested in them, by their ids."""
    found: dict[int, Any] = {}
    while containers:
        if id(items := containers.pop()) not in found:
            found[id(items)] = items
            containers += (x for x in items if isinstance(x, list | tuple))
    return found
