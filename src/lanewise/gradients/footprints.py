"""Sums up a call of an op's function in a few numbers, to tell whether another does the same.

Each launch or copy is a *node*. Its *digest* is a hash of its code, its numbers, and what each of
its arrays holds: an argument, the result of an earlier node, or values from outside, for which a
checksum stands. So addresses do not count, nor does work that the results do not depend on.

A table that the function makes and keeps is a node's result in one call, and comes from outside in
the next. So a call has two digests: one by what made such tables, and one by their checksums.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lanewise.errors import Span
from lanewise.gradients.checksums import Checksum
from lanewise.ir.printer import format_kernel
from lanewise.jit.launch import Launch
from lanewise.jit.variants import Variant
from lanewise.runtime.array import Array
from lanewise.runtime.backend import Memory, memory_numbers
from lanewise.runtime.memory.copying import AnyArray
from lanewise.runtime.memory.strided import Strided
from lanewise.runtime.streams import dispatch
from lanewise.runtime.tasks import Task
from lanewise.support.frames import users_line

_codes: weakref.WeakKeyDictionary[Variant, int] = weakref.WeakKeyDictionary()


class _Origin(NamedTuple):
    """What last wrote some memory."""

    node: int
    place: int  # among that node's arrays
    is_of_arguments: bool  # whether it depends on them


@dataclass(slots=True)
class Use:
    """What one array of a node holds. With no origin and no checksum, that does not count."""

    origin: _Origin | None = None
    offset: int = 0
    checksum: Checksum | None = None


class _Node(NamedTuple):
    work: Hashable
    uses: Sequence[Use]
    line: Span | None = None


class Footprint:
    """A hook that notes this thread's work in one call. It holds none of the call's arrays after.

    Iterating gives the call's two digests, and then those of its nodes, which place a difference.
    """

    is_outermost = True  # of the hooks: a tape or a dry run may put a task off

    def __init__(self, arguments: Sequence[Array], has_lines: bool = False) -> None:
        self._thread, self._start = threading.get_ident(), next(memory_numbers)
        self._has_lines = has_lines
        self._nodes = [_Node(at, ()) for at in range(len(arguments))]
        #: By the memory's number, as are the checksums of our own older memory, for each view.
        self._origins = {x._memory.number: _Origin(at, 0, True) for at, x in enumerate(arguments)}
        self._checksums: dict[int, dict[Hashable, Checksum]] = {}
        self._arguments = {*self._origins}
        #: Other libraries' memory that it has written. Each launch has a new `Memory` for that.
        self._borrowed: list[Array | Strided] = []
        #: The reads of new memory that does not depend on the arguments, and their views.
        self._tables: list[tuple[Use, weakref.ref[Memory], tuple[Any, ...]]] = []

    def follow(self, call: Callable[[], list[Array]]) -> list[Array]:
        """Makes the call, and gives its results."""
        with dispatch.intercept(self):
            results = call()
        self._thread = 0  # a task that another hook has put off may still come this way
        uses = [self._use(result, is_written=True) for result in results]
        self._nodes.append(_Node(tuple(map(_form, results)), uses))
        self._borrowed.clear()
        for result in results:
            self._origins.pop(result._memory.number, None)
        return results

    def note_kept_tables(self) -> None:
        """Call this after `follow`, when only the function can still hold what it has made."""
        for use, reference, view in self._tables:
            if (memory := reference()) and self._origins.get(memory.number) is use.origin:
                use.checksum = self._checksum(Array(memory, *view))

    def __call__(self, task: Task, proceed: Callable[[Task], None]) -> None:
        if threading.get_ident() == self._thread:
            if isinstance(task, Launch):
                self._add_launch(task)
            elif task.copies and isinstance(task.copies[0], Strided):
                target, source = task.copies
                self._add((_form(target), _form(source)), [(target, True), (source, False)])
        proceed(task)

    def _add_launch(self, launch: Launch) -> None:
        program, words = launch.variant.program, bytearray(launch.words)
        numbers, arrays = memoryview(words).cast("Q"), []
        for word, array in launch.arrays.items():
            numbers[word] = 0
            if word in program.used:
                arrays.append((array, word in program.written))
        self._add((_code(launch.variant), bytes(words)), arrays)

    def _add(self, work: Hashable, arrays: Sequence[tuple[Any, bool]]) -> None:
        """With each array comes whether it is written."""
        uses = [self._use(array, is_written) for array, is_written in arrays]
        is_of_arguments = any([use.origin.is_of_arguments for use in uses if use.origin])
        for place, (array, is_written) in enumerate(arrays):
            if is_written:
                number = self._number(array)
                self._origins[number] = _Origin(len(self._nodes), place, is_of_arguments)
                self._checksums.pop(number, None)
                if array._memory.is_borrowed and number == array._memory.number:
                    self._borrowed.append(array)
        self._nodes.append(_Node(work, uses, users_line() if self._has_lines else None))

    def _number(self, array: Strided) -> int:
        memory = array._memory
        if self._borrowed and memory.is_borrowed and memory.number not in self._arguments:
            touch = array._touch(writes=True)
            memory = next(
                (x._memory for x in self._borrowed if touch.conflicts(x._touch(True))), memory
            )
        return memory.number

    def _use(self, array: AnyArray, is_written: bool) -> Use:
        """What an array from outside holds does not count if it is written: it may be scratch."""
        if isinstance(array, np.ndarray):
            return Use(checksum=Checksum(array))
        memory, origin = array._memory, self._origins.get(self._number(array))
        is_constant = not (is_written or (origin and origin.is_of_arguments))
        if is_constant and self.is_from_outside(array):
            return Use(checksum=self._checksum(array))
        is_captured = memory.number < self._start and memory.number not in self._arguments
        use = Use(origin, 0 if is_captured else array._address - memory.address)
        if is_constant and origin:
            self._tables.append((use, weakref.ref(memory), (array._address, *_form(array))))
        return use

    def is_from_outside(self, array: AnyArray) -> bool:
        """Whether it is older than this call, or another library can write it."""
        if isinstance(array, np.ndarray):
            return True
        memory = array._memory
        is_outside = memory.is_borrowed or memory.is_exported or memory.number < self._start
        return is_outside and memory.number not in self._arguments

    def _checksum(self, array: Strided) -> Checksum:
        if array._memory.is_foreign:  # it may have been written since the last one, unseen
            return Checksum(array)
        known = self._checksums.setdefault(array._memory.number, {})
        if (view := (array._address, *_form(array))) not in known:
            known[view] = Checksum(array)
        return known[view]

    def __iter__(self) -> Iterator[int]:
        yield self._digests(by_checksums=False)[-1][0]
        *nodes, whole = self._digests(by_checksums=True)
        yield from (digest for digest, _ in (whole, *nodes))

    def first_difference(self, digests: Sequence[int]) -> Span | None:
        """The line of the first node that another call lacks, or else that of the last node."""
        nodes = [node for node in self._digests(by_checksums=True) if node[1]]
        lines = (line for digest, line in nodes if digest not in digests)
        return next(lines, nodes[-1][1] if nodes else None)

    def _digests(self, by_checksums: bool) -> list[tuple[int, Span | None]]:
        """Each node that the results depend on, with its line. The last stands for the results."""

        def origin(use: Use) -> _Origin | None:
            return None if by_checksums and use.checksum else use.origin

        def held(use: Use) -> Hashable:
            if source := origin(use):
                return digests[source.node], source.place, use.offset
            return use.checksum.read() if use.checksum else (use.offset,)

        needed = {len(self._nodes) - 1}
        for at in reversed(range(len(self._nodes))):
            if at in needed:
                needed.update([x.node for x in map(origin, self._nodes[at].uses) if x])
        digests: dict[int, int] = {}
        for at in sorted(needed):
            digests[at] = hash((self._nodes[at].work, *map(held, self._nodes[at].uses)))
        return [(digest, self._nodes[at].line) for at, digest in digests.items()]


def _form(array: AnyArray) -> tuple[Any, ...]:
    return array.dtype, array.shape, array.strides


def _code(variant: Variant) -> int:
    """It goes by the IR, since a kernel is translated anew when a captured value is set back."""
    if (code := _codes.get(variant)) is None:
        text = format_kernel(variant.ir) if variant.translation else id(variant.kernel)
        code = _codes[variant] = hash(text)
    return code
