"""Repeats an op's backward pass on other memory, without a tape.

A tape costs more on the host than most kernels take on a GPU. What it launches depends only on
what the op's function launches and on the layout of the arrays, unless the host looks at their
values. So a *trace* of the function, with each address made relative, finds the trace of the pass.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from lanewise.gradients.blocks import ALIGNMENT
from lanewise.runtime.array import Array
from lanewise.runtime.backend import Memory, memory_numbers
from lanewise.runtime.memory.strided import Strided
from lanewise.runtime.program import KernelCommand, Program
from lanewise.runtime.streams import dispatch
from lanewise.runtime.tasks import Task, Touch


class Untraceable(BaseException):
    """Stops a function that is being traced. No handler of the user's is to catch it."""


class _Launch(NamedTuple):
    program: Program
    words: bytes  # with zeros for the addresses
    addresses: tuple[tuple[int, int, int], ...]  # the word, the block and the offset of each
    is_detached: bool


class Trace:
    """Launches that use only the given arrays' memory, and memory that is allocated after that.

    Those *blocks* are numbered in the order in which they turn up. As a hook, a trace watches one
    thread's work. As a recorder, it takes that work in place of the device.
    """

    def __init__(self, given: Sequence[Array]) -> None:
        self._thread, self._start = threading.get_ident(), next(memory_numbers)
        self._device = given[0]._memory.device
        self._blocks = WeakKeyDictionary({array._memory: at for at, array in enumerate(given)})
        self._sizes = [array._memory.nbytes for array in given]
        self._launches: list[_Launch] = []
        self._results: tuple[Any, ...] = ()
        spans = sorted([(x._memory.address, x._memory.nbytes) for x in given])
        #: False once there is work that a replay would not do alike.
        self.is_complete = all(low + size <= other for (low, size), (other, _) in pairwise(spans))
        self._inputs = [(x._memory.address % ALIGNMENT, self._outline(x)) for x in given]

    def key(self) -> Hashable:
        return self._device, *self._inputs, *self._sizes, *self._launches, self._results

    def _block(self, memory: Memory) -> int:
        if (block := self._blocks.get(memory)) is None:
            block = self._blocks[memory] = len(self._sizes)
            self._sizes.append(memory.nbytes)
            self.is_complete &= memory.number > self._start and not memory.is_foreign
        self.is_complete &= memory.device is self._device
        return block

    def _outline(self, array: Array) -> tuple[Any, ...]:
        form = array._dtype, array._shape, array._strides
        return self._block(array._memory), array._address - array._memory.address, form

    def _note(self, task: Task) -> None:
        command = task.command
        if not isinstance(command, KernelCommand) or not command.program.device.takes_ir:
            self.is_complete = False
            return
        words, memories = bytearray(task.words), [*_memories(task.keep)]
        self.is_complete &= None not in memories
        numbers, addresses = memoryview(words).cast("Q"), []
        for word in command.program.address_words:
            address, numbers[word] = numbers[word], 0
            home = next((x for x in memories if x and 0 <= address - x.address < x.nbytes), None)
            if home is not None:
                addresses.append((word, self._block(home), address - home.address))
            elif address:
                self.is_complete = False
        launch = _Launch(command.program, bytes(words), (*addresses,), dispatch.unwatched.get())
        self._launches.append(launch)

    def add(self, task: Task) -> None:
        self._note(task)
        if not self.is_complete:
            raise Untraceable

    def will_write(self, touch: Touch) -> bool:
        raise Untraceable

    def __call__(self, task: Task, proceed: Callable[[Task], None]) -> None:
        if threading.get_ident() == self._thread:
            self._note(task)
        proceed(task)

    def before_host_access(self) -> None:
        self.is_complete = False

    def finish(self, results: Sequence[Array]) -> None:
        self._results = tuple(map(self._outline, results))

    @cached_property
    def _last_uses(self) -> dict[int, _Launch | None]:
        uses = {block: each for each in self._launches for _, block, _ in each.addresses}
        return {**uses, **dict.fromkeys(block for block, _, _ in self._results)}

    def replay(self, given: Sequence[Array]) -> tuple[Array, ...]:
        """Does the work again. Each new block lasts from its first use to its last."""
        device, blocks = self._device, {at: array._memory for at, array in enumerate(given)}

        def memory(block: int) -> Memory:
            if block not in blocks:
                blocks[block] = device.allocate(self._sizes[block])
            return blocks[block]

        for launch in self._launches:
            words = bytearray(launch.words)
            numbers = memoryview(words).cast("Q")
            for word, block, offset in launch.addresses:
                numbers[word] = memory(block).address + offset
            kept = tuple([blocks[block] for _, block, _ in launch.addresses])
            dispatch.run(launch.program.task(bytes(words), kept))
            for _, block, _ in launch.addresses:
                if self._last_uses[block] is launch:
                    blocks.pop(block, None)
        return tuple(
            [Array(memory(x), memory(x).address + at, *form) for x, at, form in self._results]
        )


def _memories(kept: Any) -> Iterator[Memory | None]:
    """What a task keeps alive. NumPy's arrays give None."""
    if isinstance(kept, Strided):
        yield kept._memory
    elif isinstance(kept, Memory | np.ndarray):
        yield kept if isinstance(kept, Memory) else None
    elif isinstance(kept, tuple | list):
        for each in kept:
            yield from _memories(each)
