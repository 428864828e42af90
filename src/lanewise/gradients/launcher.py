"""A derived kernel's launch, with all worked out but where its memory is."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

from lanewise.gradients.bands import Banding
from lanewise.gradients.blocks import Place
from lanewise.gradients.moves import add_rows, filled
from lanewise.ir.types import Type
from lanewise.runtime.array import Array, allocate
from lanewise.runtime.layout import Ints, dense_strides
from lanewise.runtime.program import Program
from lanewise.runtime.streams import dispatch
from lanewise.runtime.tasks import Label

_LINE = 128  # bytes


class Flat(NamedTuple):
    """What a derived kernel is passed for a global buffer: see `transform.passing`."""

    place: int  # which of the launcher's places it is in
    offset: int  # in bytes, from that place's origin
    length: int
    start: int = 0


class _Sum(NamedTuple):
    type: Type
    shadow: Flat
    parts: Flat
    shape: Ints  # of the parts: copies, elements and lanes if there are several
    strides: Ints


class Launcher:
    """Its first places are the caller's. After them come blocks that each run makes for itself."""

    def __init__(self, program: Program, name: str, given: int) -> None:
        self._program, self._given = program, given
        self._label = Label("launch", name, {"device": str(program.device)})
        #: The type and length of each block, and whether it holds parts of sums.
        self._blocks: list[tuple[Type, int, bool]] = []
        self._sums: list[_Sum] = []
        #: The words of the buffers; and for each address among them, its place and its offset.
        self._words: list[int] = []
        self._addresses: list[tuple[int, int, int]] = []
        #: For each launch, the size of dimension 0 and the words of its window.
        self.windows: list[tuple[bytes, bytes]] = []
        self.banding: Banding | None = None

    def stack(self, type: Type, length: int) -> Flat:
        self._blocks.append((type, length, False))
        return Flat(self._given + len(self._blocks) - 1, 0, length)

    def parts(self, type: Type, shadow: Flat, copies: int, lanes: int = 1) -> Flat:
        """Room for totals, which are added to the shadow after the launch. One fill serves all."""
        if not self._blocks or self._blocks[-1][::2] != (type, True):
            self._blocks.append((type, 0, True))
        used, length = self._blocks[-1][1], copies * shadow.length * lanes
        used += -used % (_LINE // type.size)
        self._blocks[-1] = type, used + length, True
        parts = Flat(self._given + len(self._blocks) - 1, used * type.size, length)
        shape = (copies, shadow.length, lanes)[: 2 + (lanes > 1)]
        self._sums.append(_Sum(type, shadow, parts, shape, dense_strides(shape, type.size)))
        return parts._replace(start=shadow.start * lanes)

    def pass_buffer(self, flat: Flat, spare: Flat | None) -> None:
        for at, each in (0, flat), (4, spare):
            if each is not None:
                self._addresses.append((len(self._words) + at, each.place, each.offset))
        self._words += 0, flat.length, 1, flat.start, 0

    def run(self, words: bytes, given: Sequence[Place]) -> None:
        """`words` are those of the user's launch."""
        places, numbers = [*given], self._words.copy()
        for type, length, is_sum in self._blocks:
            block = allocate((length,), type.dtype, self._program.device)
            places.append(Place(block._memory, block._address))
            if is_sum:
                filled(block, -0.0)
        for at, place, offset in self._addresses:
            numbers[at] = places[place].origin + offset
        rest = struct.pack(f"{len(numbers)}q", *numbers)
        for size, window in self.windows:
            task = self._program.task(size + words[8:] + window + rest, places)
            task.label = self._label
            if self.banding:
                task.command = task.command.in_bands(*self.banding[:2])  # type: ignore[attr-defined]
            dispatch.run(task)
        for type, shadow, parts, shape, strides in self._sums:
            target = _array(places, shadow, type, (shadow.length,), (type.size,))
            add_rows(target, _array(places, parts, type, shape, strides))


def _array(places: Sequence[Place], flat: Flat, type: Type, shape: Ints, strides: Ints) -> Array:
    memory, origin = places[flat.place]
    return Array(memory, origin + flat.offset, type.dtype, shape, strides)
