"""How a tape names memory without keeping it alive, and the gradients that it holds for it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from lanewise.gradients.moves import filled
from lanewise.gradients.transform.activity import Status
from lanewise.gradients.transform.sweeps import shadow_type
from lanewise.ir.types import Type
from lanewise.runtime import layout
from lanewise.runtime.array import Array
from lanewise.runtime.backend import Device, Memory
from lanewise.runtime.layout import Ints
from lanewise.runtime.memory.copying import assign
from lanewise.runtime.tasks import Touch

#: Offsets count from a multiple of this, so that a copy of any part can be aligned as it was.
ALIGNMENT = 16


class Allocation:
    """A `Memory` as a tape knows it. A step that is run again finds it somewhere else."""

    def __init__(self, memory: Memory) -> None:
        self.device, skipped = memory.device, memory.address % ALIGNMENT
        #: The offsets of its first byte, and of the one after its last.
        self.low, self.high = skipped, skipped + memory.nbytes
        self.nbytes = memory.nbytes
        #: Of the numbers of each type in it, unless they are constant.
        self.statuses: dict[Type, Status] = {}
        #: The views through which they got that status.
        self.views: dict[Type, set[View]] = {}
        self.is_written = False  # while the tape recorded

    @property
    def whole(self) -> Extent:
        return Extent(self, self.low, self.high)


class Extent(NamedTuple):
    """A range of bytes in an allocation."""

    allocation: Allocation
    low: int
    high: int

    def contains(self, other: Extent) -> bool:
        return self[0] == other[0] and self.low <= other.low and other.high <= self.high

    def meets(self, other: Extent) -> bool:
        return self[0] == other[0] and max(self.low, other.low) < min(self.high, other.high)

    def hull(self, other: Extent) -> Extent:
        return Extent(self.allocation, min(self.low, other.low), max(self.high, other.high))


class Place(NamedTuple):
    """Where some or all of an allocation's bytes are. Offset zero is, or would be, at `origin`."""

    memory: Memory
    origin: int

    @classmethod
    def new(cls, device: Device, low: int, high: int) -> Place:
        """Room for the bytes at these offsets."""
        low -= low % ALIGNMENT
        memory = device.allocate(high - low)
        return cls(memory, memory.address - low)

    def touch(self, extent: Extent, writes: bool) -> Touch:
        device = self.memory.device
        space = None if device.is_host else device
        return Touch(space, self.origin + extent.low, self.origin + extent.high, writes)

    def words(self, extent: Extent) -> Array:
        """The bytes of an extent, in the widest pieces that fit."""
        size = math.gcd(8, extent.low, extent.high)
        shape, address = ((extent.high - extent.low) // size,), self.origin + extent.low
        return Array(self.memory, address, np.dtype(f"u{size}"), shape, (size,))

    def fill(self, extent: Extent, source: Place) -> Place:
        assign(self.words(extent), source.words(extent))
        return self


class View(NamedTuple):
    """An array, by its offset in an allocation."""

    allocation: Allocation
    offset: int
    dtype: np.dtype
    shape: Ints
    strides: Ints

    @property
    def extent(self) -> Extent:
        return Extent(self[0], *layout.extent(self[1], self.shape, self.strides, self[2].itemsize))

    @property
    def is_gapless(self) -> bool:
        """Whether every byte of its extent is in just one element."""
        return _is_gapless(self.shape, self.strides, self.dtype.itemsize)

    @property
    def is_whole(self) -> bool:
        """Whether that holds for every byte of its allocation."""
        allocation, _, dtype, shape, _ = self
        return math.prod(shape) * dtype.itemsize == allocation.nbytes and self.is_gapless

    def array(self, place: Place) -> Array:
        return Array(place.memory, place.origin + self.offset, *self[2:])

    def numbers(self) -> Iterator[tuple[Type, View]]:
        """A view of each field, or of the whole if it has none, with the type of its parts."""
        if self.dtype.fields is None:
            yield _part_type(self.dtype), self
            return
        for field, offset, *_ in self.dtype.fields.values():
            inner = layout.dense_strides(field.shape, field.base.itemsize)
            form = field.base, self.shape + field.shape, self.strides + inner
            yield from View(self.allocation, self.offset + offset, *form).numbers()


@lru_cache(256)
def _is_gapless(shape: Ints, strides: Ints, itemsize: int) -> bool:
    axes = layout.axes_by_stride(strides)
    sizes, steps = (tuple(abs(of[axis]) for axis in axes) for of in (shape, strides))
    return layout.is_dense(sizes, steps, itemsize)


@cache
def _part_type(dtype: np.dtype) -> Type:
    return Type((np.finfo(dtype).dtype if dtype.kind == "c" else dtype).name)


class Shadows:
    """The gradient of the numbers of each type in each allocation, laid out as they are.

    16-bit floats have float32 gradients, so their offsets are doubled. See `transform.adjoints` for
    the meaning of -0.0.
    """

    def __init__(self) -> None:
        self._places: dict[tuple[Allocation, Type], Place] = {}
        self._borrowed: set[tuple[Allocation, Type]] = set()

    def __contains__(self, key: tuple[Allocation, Type]) -> bool:
        return key in self._places

    @staticmethod
    def scale(type: Type) -> int:
        return 2 if type.is_half else 1

    def borrow(self, allocation: Allocation, type: Type, place: Place) -> None:
        """Takes memory of the user's as a shadow, until that has to change."""
        self._places[allocation, type] = place
        self._borrowed.add((allocation, type))

    def drop(self, key: tuple[Allocation, Type]) -> None:
        self._places.pop(key, None)
        self._borrowed.discard(key)

    @staticmethod
    def first_value(allocation: Allocation) -> float:
        """No step takes from the shadow of what none wrote, so that can start as plain zeros."""
        return -0.0 if allocation.is_written else 0.0

    def place(self, allocation: Allocation, type: Type, writes: bool, fills: bool = True) -> Place:
        """The caller must set all of a new shadow, if this does not."""
        key = allocation, type
        old = self._places.get(key)
        if old is not None and not (writes and key in self._borrowed):
            return old
        scale, low, high = self.scale(type), allocation.low, allocation.high
        low, high = scale * (low - low % type.size), scale * (high - high % type.size)
        self._borrowed.discard(key)
        new = self._places[key] = Place.new(allocation.device, low, high)
        if old is not None:
            return new.fill(Extent(allocation, low, high), old)
        if fills:
            element = shadow_type(type)
            form = element.dtype, ((high - low) // element.size,), (element.size,)
            filled(Array(new.memory, new.origin + low, *form), self.first_value(allocation))
        return new

    def array(self, view: View, writes: bool) -> Array:
        """The gradient of a view of real or complex numbers."""
        type = _part_type(view.dtype)
        if type.is_half:
            strides, dtype = tuple(2 * x for x in view.strides), shadow_type(type).dtype
            view = View(view.allocation, 2 * view.offset, dtype, view.shape, strides)
        return view.array(self.place(view.allocation, type, writes))
