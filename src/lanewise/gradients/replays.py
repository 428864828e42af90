"""Repeats an op's backward pass on other memory, without a tape.

A tape costs more on the host than most kernels take on a GPU. What it launches depends only on
what the op's function launches and on the layout of the arrays, unless the host looks at their
values. So the function's *script*, a list of its launches with relative addresses, is the key
under which the script of its backward pass is kept.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, partial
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
from lanewise.runtime.tasks import Task


class _Launch(NamedTuple):
    program: Program
    words: bytes  # with zeros for the addresses
    addresses: tuple[tuple[int, int, int], ...]  # the word, the block and the offset of each
    is_detached: bool  # in a script's key, this tells `detach` from a copy


class Script:
    """A hook that notes launches on the given arrays' memory, and on memory allocated since.

    Those *blocks* are numbered in the order in which they turn up. In a *dry run* the launches are
    held back, until there is other work or the host uses an array.
    """

    def __init__(self, given: Sequence[Array], is_dry: bool = False) -> None:
        self._held: list[Callable[[], None]] | None = [] if is_dry else None
        self._lock = threading.RLock()
        self._thread, self._start = threading.get_ident(), next(memory_numbers)
        self._device = given[0]._memory.device
        self._blocks = WeakKeyDictionary({array._memory: at for at, array in enumerate(given)})
        self._sizes = [array._memory.nbytes for array in given]
        self._launches: list[_Launch] = []
        self._results: tuple[Any, ...] = ()
        spans = sorted([(x._memory.address, x._memory.nbytes) for x in given])
        #: False once there is work that a replay would not do alike.
        self.can_replay = all(low + size <= other for (low, size), (other, _) in pairwise(spans))
        self._inputs = [(x._memory.address % ALIGNMENT, self._outline(x)) for x in given]

    def key(self) -> Hashable:
        return self._device, *self._inputs, *self._sizes, *self._launches, self._results

    def _block(self, memory: Memory) -> int:
        if (block := self._blocks.get(memory)) is None:
            block = self._blocks[memory] = len(self._sizes)
            self._sizes.append(memory.nbytes)
            self.can_replay &= memory.number > self._start and not memory.is_foreign
        self.can_replay &= memory.device is self._device
        return block

    def _outline(self, array: Array) -> tuple[Any, ...]:
        form = array._dtype, array._shape, array._strides
        return self._block(array._memory), array._address - array._memory.address, form

    def _note(self, task: Task) -> None:
        command = task.command
        if not isinstance(command, KernelCommand) or not command.program.device.takes_ir:
            self.can_replay = False
            return
        words, memories = bytearray(task.words), [*_memories(task.keep)]
        self.can_replay &= None not in memories
        numbers, addresses = memoryview(words).cast("Q"), []
        for word in command.program.address_words:
            address, numbers[word] = numbers[word], 0
            home = next((x for x in memories if x and 0 <= address - x.address < x.nbytes), None)
            if home is not None:
                addresses.append((word, self._block(home), address - home.address))
            elif address:
                self.can_replay = False
        launch = _Launch(command.program, bytes(words), (*addresses,), dispatch.unwatched.get())
        self._launches.append(launch)

    def __call__(self, task: Task, proceed: Callable[[Task], None]) -> None:
        with self._lock:
            self.can_replay &= threading.get_ident() == self._thread
            if self.can_replay:
                self._note(task)
            if self.can_replay and self._held is not None:
                return self._held.append(partial(proceed, task))
            self.catch_up()
        proceed(task)

    def before_host_access(self) -> None:
        self.can_replay = False
        self.catch_up()

    def catch_up(self) -> None:
        """Ends a dry run by making the launches that it held back."""
        with self._lock:
            held, self._held = self._held, None
            for launch in held or ():
                launch()

    def drop_launches(self, given: Sequence[Array]) -> None:
        """Ends a dry run without them, unless the program has kept an array that they may write."""
        with self._lock:
            held, self._held = bool(self._held), None
        kept = {block: memory for memory, block in self._blocks.items()}
        if held and len(kept) > len(given):
            self.can_replay = False
            self._launch(kept)

    def finish(self, results: Sequence[Array]) -> None:
        self._results = tuple(map(self._outline, results))

    @cached_property
    def _last_uses(self) -> dict[int, _Launch | None]:
        uses = {block: each for each in self._launches for _, block, _ in each.addresses}
        return {**uses, **dict.fromkeys(block for block, _, _ in self._results)}

    def replay(self, given: Sequence[Array]) -> tuple[Array, ...]:
        """Does the work again, with other arrays in place of those that were given."""
        blocks = {at: array._memory for at, array in enumerate(given)}
        self._launch(blocks)
        places = ((self._memory(blocks, block), at, form) for block, at, form in self._results)
        return tuple([Array(memory, memory.address + at, *form) for memory, at, form in places])

    def _launch(self, blocks: dict[int, Memory]) -> None:
        """Each block that is missing is allocated at its first use, and freed after its last."""
        for launch in self._launches:
            words, used = bytearray(launch.words), []
            numbers = memoryview(words).cast("Q")
            for word, block, offset in launch.addresses:
                used.append(memory := self._memory(blocks, block))
                numbers[word] = memory.address + offset
            dispatch.run(launch.program.task(bytes(words), tuple(used)))
            for _, block, _ in launch.addresses:
                if self._last_uses[block] is launch:
                    blocks.pop(block, None)

    def _memory(self, blocks: dict[int, Memory], block: int) -> Memory:
        if block not in blocks:
            blocks[block] = self._device.allocate(self._sizes[block])
        return blocks[block]


def _memories(kept: Any) -> Iterator[Memory | None]:
    """What a task keeps alive. NumPy's arrays give None."""
    if isinstance(kept, Strided):
        yield kept._memory
    elif isinstance(kept, Memory | np.ndarray):
        yield kept if isinstance(kept, Memory) else None
    elif isinstance(kept, tuple | list):
        for each in kept:
            yield from _memories(each)
