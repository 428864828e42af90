"""Brings NumPy arguments to where, and into the form in which, a kernel can use them.

Arrays that share memory on the host share it in their copies too.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from lanewise.errors import LaunchError
from lanewise.runtime import layout
from lanewise.runtime.array import Array, allocate, copy_of, wrap
from lanewise.runtime.backend import Device
from lanewise.runtime.interop.exchange import is_usable_in_place
from lanewise.runtime.memory.copying import assign, without_repeats
from lanewise.runtime.memory.dtypes import alignment, element_dtype
from lanewise.runtime.memory.strided import lender_of, numpy_view, touch_of
from lanewise.runtime.streams import dispatch
from lanewise.runtime.tasks import Command, Task, Touch

_WIDEST = 16  # bytes in the largest scalar
#: A clone keeps its strides unless its gaps are this many times its elements, and over 1 MiB.
_MOST_GAPS = 8
_NARROW_GAP = 64  # what is left of a wide one: a cache line


class Staging:
    """The Arrays that stand in for the NumPy arguments of one launch."""

    def __init__(self, arrays: Sequence[Array | np.ndarray], device: Device) -> None:
        self.device = device
        self._stand_ins: dict[int, Array] = {}
        #: Each copy and its original, by the copy's id.
        self.copies: dict[int, tuple[Array, np.ndarray]] = {}
        #: The ids of arrays that should share memory with others, and cannot once copied.
        self.unshared: set[int] = set()
        distinct = list({id(a): a for a in arrays if isinstance(a, np.ndarray)}.values())
        for group in _sharing_groups(distinct):
            if device.is_host and all(map(is_usable_in_place, group)):
                self._stand_ins |= {id(array): wrap(array, device) for array in group}
            else:
                self._copy(group)
        for stand_in in self._stand_ins.values():
            stand_in._memory.stands_in = True
        for copy, original in self.copies.values() if device.is_host else ():
            for array in arrays:
                if isinstance(array, Array) and _shares_memory(original, array._numpy()):
                    self.unshared |= {id(copy), id(array)}

    def stand_in(self, array: Array | np.ndarray) -> Array:
        return array if isinstance(array, Array) else self._stand_ins[id(array)]

    def around(self, launch: Task, written: Sequence[tuple[str, Array]]) -> Task:
        """The task that runs a launch, and then updates the originals of the copies it wrote."""
        pairs, loans = {}, []
        for name, array in written:
            if id(array) in self.unshared:
                raise LaunchError(
                    f"argument `{name}` is written, and overlaps itself or another argument in a "
                    "way that is lost when they are copied for the device",
                    help="pass arrays that are aligned and in the machine's byte order",
                )
            if pair := self.copies.get(id(array)):
                pairs[id(array)] = pair
                loans.append((lender_of(pair[1]), f"argument `{name}`"))
        task = Task(_CopyingBack(launch, list(pairs.values())), b"", launch)
        task.loans = loans
        return task

    def _copy(self, group: Sequence[np.ndarray]) -> None:
        if dispatch.recorder.get() is not None or self.device.is_captured():
            raise LaunchError(
                f"an argument would have to be copied from the host for {self.device}, and a graph "
                "cannot do that",
                help=f'copy it first, with lanewise.asarray(x, device="{self.device}")',
            )
        first, shared = group[0], True
        distinct = without_repeats(first)
        if all(_place(array) == _place(first) for array in group) and not layout.may_self_overlap(
            distinct.shape, distinct.strides, distinct.itemsize
        ):
            copies = [_copy_alone(first, self.device)] * len(group)
        elif together := _copy_lattice(group, self.device) or _copy_bytes(group, self.device):
            copies = together
        else:
            copies, shared = [_copy_alone(array, self.device) for array in group], False
        for array, copy in zip(group, copies, strict=True):
            view = copy._address, copy.dtype, copy.shape, copy.strides
            own = self._stand_ins[id(array)] = Array(copy._memory, *view, array.flags.writeable)
            self.copies[id(own)] = own, array
            if not shared:
                self.unshared.add(id(own))


class _CopyingBack(Command):
    is_async = False

    def __init__(self, launch: Task, pairs: Sequence[tuple[Array, np.ndarray]]) -> None:
        self.device, self._launch, self._pairs = launch.command.device, launch, pairs

    def _find_touches(self) -> Sequence[Touch]:
        originals = [touch_of(original, writes=True) for _, original in self._pairs]
        return [*self._launch.command.touches, *originals]

    def run(self, task: Task) -> None:
        """Only the numbers that changed go back, since another thread may be writing the rest."""
        before = [
            np.array(copy._to_host(), copy=copy.device.is_host or None) for copy, _ in self._pairs
        ]
        try:
            dispatch.run_through_hooks(self._launch)
        finally:  # after an error too: the other work-items ran on, as they do in place
            for (copy, original), old in zip(self._pairs, before, strict=True):
                for part, was, now in _numbers(original, old, copy._to_host()):
                    bits = f"u{now.itemsize}"
                    changed = now.view(bits) != was.view(bits)
                    np.copyto(part, now, where=True if changed.all() else changed)


def _numbers(*arrays: np.ndarray) -> Iterator[Sequence[np.ndarray]]:
    """Arrays of one structure, side by side, for each field and each part of a complex number."""
    if names := arrays[0].dtype.names:
        for name in names:
            yield from _numbers(*(array[name] for array in arrays))
    elif arrays[0].dtype.kind == "c":
        yield from ([array.real for array in arrays], [array.imag for array in arrays])
    else:
        yield arrays


def clone_arrays(arrays: Sequence[Array], device: Device) -> dict[int, Array]:
    """A copy on `device` of each array, by its id, with the same order of axes and overlaps."""
    clones = {}
    # These only stand for the addresses, which need not be the host's.
    outlines = [numpy_view(None, a._address, a._dtype, a._shape, a._strides, False) for a in arrays]
    originals = {id(outline): array for outline, array in zip(outlines, arrays, strict=True)}
    for group in _sharing_groups(outlines):
        places = _narrowed(group)
        extents = [
            layout.extent(at, a.shape, steps, a.itemsize)
            for a, (at, steps) in zip(group, places, strict=True)
        ]
        low, high = min(low for low, _ in extents), max(high for _, high in extents)
        span = allocate((high - low + _WIDEST,), np.dtype(np.uint8), device)
        for outline, (address, strides) in zip(group, places, strict=True):
            array = originals[id(outline)]
            view = (
                span._address + low % _WIDEST + address - low,
                array._dtype,
                array._shape,
                strides,
            )
            assign(Array(span._memory, *view), array)
            clones[id(array)] = Array(span._memory, *view, array._writable)
    return clones


def _narrowed(group: Sequence[np.ndarray]) -> list[tuple[int, layout.Ints]]:
    """An address and strides for each array. They overlap as before, with narrower wide gaps."""
    places = [(array.ctypes.data, array.strides) for array in group]
    (low, high), first = _bounds(group), group[0]
    if high - low <= max(_MOST_GAPS * sum(array.nbytes for array in group), 1 << 20):
        return places
    widest = math.lcm(*(array.itemsize for array in group))
    narrow = widest + widest * (_NARROW_GAP // widest)
    if all(_place(array) == _place(first) for array in group):
        distinct = without_repeats(first)
        if not layout.may_self_overlap(distinct.shape, distinct.strides, distinct.itemsize):
            strides, reach = list(_steps(first)), 0
            for axis in layout.axes_by_stride(tuple(strides))[::-1]:
                step = min(abs(strides[axis]), reach + narrow)
                strides[axis] = step if strides[axis] > 0 else -step
                reach += step * (first.shape[axis] - 1)
            return [(0, tuple(strides))] * len(group)
    gap = math.gcd(*(at - low for at, _ in places), *(n for a in group for n in _steps(a)))
    if gap <= narrow:
        return places
    return [
        ((at - low) // gap * narrow, tuple(step // gap * narrow for step in _steps(array)))
        for array, (at, _) in zip(group, places, strict=True)
    ]


def _place(array: np.ndarray) -> tuple[object, ...]:
    return array.ctypes.data, array.dtype, array.shape, array.strides


def _sharing_groups(arrays: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
    groups: list[list[np.ndarray]] = []
    for array in arrays:
        joined, apart = [array], []
        for group in groups:
            if any(_shares_memory(array, other) for other in group):
                joined += group
            else:
                apart.append(group)
        groups = [*apart, joined]
    return groups


def _shares_memory(one: np.ndarray, other: np.ndarray) -> bool:
    return np.may_share_memory(one, other, max_work=10_000)  # type: ignore[arg-type]


def _bounds(group: Sequence[np.ndarray]) -> tuple[int, int]:
    lows, highs = zip(*map(np.lib.array_utils.byte_bounds, group), strict=True)
    return min(lows), max(highs)


def _steps(array: np.ndarray) -> layout.Ints:
    return tuple(stride * (n > 1) for n, stride in zip(array.shape, array.strides, strict=True))


def _copy_alone(array: np.ndarray, device: Device) -> Array:
    copy = copy_of(without_repeats(array), element_dtype(array.dtype), device, "K")
    if copy.shape == array.shape:
        return copy
    return copy._view(0, array.shape, layout.broadcast(copy.shape, copy.strides, array.shape))


def _copy_lattice(group: Sequence[np.ndarray], device: Device) -> list[Array] | None:
    """Copies arrays that are all views of one evenly spaced row of elements, if they are."""
    (low, high), dtype = _bounds(group), group[0].dtype
    offsets = [array.ctypes.data - low for array in group]
    gap = math.gcd(*offsets, *(step for array in group for step in _steps(array))) or dtype.itemsize
    if gap < dtype.itemsize or any(array.dtype != dtype for array in group):
        return None
    length = (high - low - dtype.itemsize) // gap + 1
    row = _copy_alone(numpy_view(group, low, dtype, (length,), (gap,), False), device)
    size = row.itemsize
    return [
        row._view(offset // gap * size, array.shape, tuple(n // gap * size for n in _steps(array)))
        for array, offset in zip(group, offsets, strict=True)
    ]


def _copy_bytes(group: Sequence[np.ndarray], device: Device) -> list[Array] | None:
    """Copies the bytes under arrays of different types, if some shift aligns them all."""
    low, high = _bounds(group)
    if any(
        array.dtype != element_dtype(array.dtype) or math.gcd(*_steps(array)) % array.itemsize
        for array in group
    ):
        return None
    for shift in range(_WIDEST):
        offsets = [shift + array.ctypes.data - low for array in group]
        if not any(at % alignment(array.dtype) for array, at in zip(group, offsets, strict=True)):
            span = allocate((shift + high - low,), np.dtype(np.uint8), device)
            assign(span[shift:], numpy_view(group, low, span.dtype, (high - low,), (1,), False))
            return [
                span._view(at, array.shape, _steps(array), element_dtype(array.dtype))
                for array, at in zip(group, offsets, strict=True)
            ]
    return None
