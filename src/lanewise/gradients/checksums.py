"""Checksums of arrays, which are taken where the array is and read later."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

from lanewise.gradients.moves import copy_launch
from lanewise.jit.kernel import Kernel
from lanewise.jit.launch import Launch
from lanewise.language import Item, Range
from lanewise.runtime import layout
from lanewise.runtime.array import Array, allocate
from lanewise.runtime.backend import other_allocator
from lanewise.runtime.memory.copying import AnyArray, to_host, without_repeats
from lanewise.runtime.memory.dtypes import alignment
from lanewise.runtime.memory.strided import touch_of
from lanewise.runtime.streams import dispatch

_MOST_HOST_BYTES = 1 << 15  # past this, a kernel is quicker than the host's own code
_LANES, _TRIPS = 64, 64  # a block has so many work-items, and each mixes so many words


class Checksum:
    """Of an array's elements as they are now. The host waits for a GPU only when it is read."""

    def __init__(self, array: AnyArray) -> None:
        dispatch.before_host_access(touch_of(array, writes=False))
        token = other_allocator.set(None)  # PyTorch's graphs let no memory of theirs outlive a call
        try:
            self._parts = _parts(array if isinstance(array, np.ndarray) else array._as(Array))
        finally:
            other_allocator.reset(token)

    def read(self) -> int:
        self._parts = [x if isinstance(x, int) else _on_host(to_host(x)) for x in self._parts]
        return hash(tuple(self._parts))


def _parts(array: Array | np.ndarray) -> list[int | Array]:
    """A number, or a short array to make it of, for each field. A record's padding is left out."""
    if array.dtype.names:
        return [part for name in array.dtype.names for part in _parts(array[name])]
    if isinstance(array, np.ndarray):
        return [_on_host(array)]
    if not array.size:
        return []
    if array.device.is_host and array.nbytes <= _MOST_HOST_BYTES:
        return [_on_host(array._numpy())]
    words = _mixed(_words(array))
    while words.nbytes > _MOST_HOST_BYTES:
        words = _mixed(words)
    return [words]


def _on_host(values: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(without_repeats(values)).reshape(-1).view(np.uint8).data)


def _words(array: Array) -> Array:
    """The elements as one row of unsigned integers. Launches here go past the hooks."""
    array = array.transpose(layout.axes_by_stride(array.strides))
    if not array.is_contiguous:
        dense = allocate(array.shape, array.dtype, array.device)
        copy_launch(dense, array).run()
        array = dense
    size = min(alignment(array.dtype), 8)
    return array._view(0, (array.nbytes // size,), (size,), np.dtype(f"u{size}"))


def _mixed(words: Array) -> Array:
    blocks = -(-len(words) // (_LANES * _TRIPS))
    fewer = allocate((blocks * _LANES,), np.dtype(np.uint64), words.device)
    Launch.of(_mix, Range(blocks, _LANES), (words, fewer)).run()
    return fewer


@Kernel
def _mix(item: Item, words: Any, fewer: Any) -> None:
    """Each step is one to one, so a change to a single word always shows."""
    block, lane, state = item.get_id(0), item.get_id(1), np.uint64(1)
    for trip in range(_TRIPS):
        at = (block * _TRIPS + trip) * _LANES + lane
        if at < len(words):
            state = (state ^ np.uint64(words[at])) * np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(32)
    fewer[block * _LANES + lane] = state
