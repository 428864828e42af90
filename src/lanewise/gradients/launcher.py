"""A derived kernel's launch, with all worked out but where its memory is."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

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


class _Block(NamedTuple):
    type: Type
    length: int
    holds_sums: bool  # or else a stack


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
        self._blocks: list[_Block] = []
        self._sums: list[_Sum] = []
        #: The words of the buffers; and for each address among them, its place and its offset.
        self._words: list[int] = []
        self._addresses: list[tuple[int, int, int]] = []
        #: For each launch, the size of dimension 0 and the words of its window.
        self.windows: list[tuple[bytes, bytes]] = []
        self.banding: Banding | None = None

    def stack(self, type: Type, length: int) -> Flat:
        self._blocks.append(_Block(type, length, holds_sums=False))
        return Flat(self._given + len(self._blocks) - 1, 0, length)

    def parts(self, type: Type, shadow: Flat, copies: int, lanes: int = 1) -> Flat:
        """Room for parts of a sum, which are added to the shadow after the launch."""
        last = self._blocks[-1] if self._blocks else None
        if not (last and last.holds_sums and last.type is type):  # shared blocks save launches
            self._blocks.append(last := _Block(type, 0, holds_sums=True))
        used = last.length + -last.length % (_LINE // type.size)
        length = copies * shadow.length * lanes
        self._blocks[-1] = last._replace(length=used + length)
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
        for type, length, holds_sums in self._blocks:
            block = allocate((length,), type.dtype, self._program.device)
            places.append(Place(block._memory, block._address))
            if holds_sums:
                filled(block, -0.0)
        for at, place, offset in self._addresses:
            numbers[at] = places[place].origin + offset
        rest = struct.pack(f"{len(numbers)}q", *numbers)
        for size, window in self.windows:
            task = self._program.task(size + words[8:] + window + rest, places)
            task.label = self._label
            if banding := self.banding:
                whole: Any = task.command
                task.command = whole.in_bands(banding.dim, banding.phases)
            dispatch.run(task)
        for type, shadow, parts, shape, strides in self._sums:
            target = _array(places, shadow, type, (shadow.length,), (type.size,))
            add_rows(target, _array(places, parts, type, shape, strides))


def _array(places: Sequence[Place], flat: Flat, type: Type, shape: Ints, strides: Ints) -> Array:
    memory, origin = places[flat.place]
    return Array(memory, origin + flat.offset, type.dtype, shape, strides)
