"""Tracks which bytes of `empty` arrays, and of copies of them, nothing has written yet.

Other libraries write where we cannot watch. So unwritten bytes are filled with a pattern, and a
4-byte word in which the pattern has changed counts as written. A smaller element may well be set to
its own part of the pattern, so in memory that another library has, those always count as written.
"""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from lanewise.backends.interp.invocation import Invocation, host_bytes
from lanewise.ir import nodes as ir
from lanewise.runtime.backend import Device, Memory
from lanewise.runtime.memory.strided import Strided, touch_of

#: A NaN as a float, and negative as an integer, so that a loop up to it ends.
_POISON = np.uint32(0xFFF5A5C3)


class EmptyMemory:
    def __init__(self) -> None:
        #: For each byte, 0xFF if it is unwritten and else 0.
        self._flags: WeakKeyDictionary[Memory, np.ndarray] = WeakKeyDictionary()

    def add(self, memory: Memory) -> None:
        """Marks all of a new allocation as unwritten."""
        self._flags[memory] = np.full(memory.nbytes, 0xFF, np.uint8)
        self._poison(memory)

    def flags(self, device: Device, launch: Invocation) -> dict[ir.Buffer, np.ndarray]:
        """For the launch's buffers that may have unwritten elements, a view of their flags."""
        found = {}
        for buffer in launch.kernel.buffers(ir.Space.GLOBAL):
            (address, _, length), size = launch.extent(buffer), buffer.type.size
            memory = self._find(None if device.is_host else device, address, length * size)
            if memory and self._can_tell(memory, size):
                region = self._flags[memory][address - memory.address :][: length * size]
                found[buffer] = region.view(f"u{size}")
        return found

    def before_copy(self, source: Strided | np.ndarray) -> np.ndarray | None:
        """The flags of each element's bytes, along a last axis. None if all are written."""
        space, low, high, _ = touch_of(source, writes=False)
        memory = self._find(space, low, high - low)
        if not (memory and self._can_tell(memory, 1 if source.dtype.names else source.itemsize)):
            return None
        return self._view(memory, source).copy()

    def after_copy(self, target: Strided, source_type: np.dtype, flags: np.ndarray | None) -> None:
        """Gives the target's elements the flags that `before_copy` found in the source."""
        if flags is not None and source_type != target.dtype:
            flags = flags.min(axis=-1, keepdims=True)
        space, low, high, _ = target._touch(writes=True)
        memory = self._find(space, low, high - low)
        if flags is None or not flags.any():
            if memory:
                self._view(memory, target)[...] = 0
            return
        if not (memory and self._refresh(memory)):
            memory = memory or target._memory
            self._flags[memory] = np.zeros(memory.nbytes, np.uint8)
        self._view(memory, target)[...] = flags
        self._poison(memory)

    def _find(self, space: object, address: int, size: int) -> Memory | None:
        """The memory that holds these bytes, if it has flags. See `Touch.space`."""
        for memory in list(self._flags):
            is_inside = 0 <= address - memory.address <= memory.nbytes - size
            if size and is_inside and space is (None if memory.device.is_host else memory.device):
                return memory
        return None

    def _can_tell(self, memory: Memory, size: int) -> bool:
        """Whether some bytes are unwritten, and the flags are right for elements of this size."""
        return (size >= 4 or not memory.is_foreign) and self._refresh(memory)

    def _view(self, memory: Memory, array: Strided | np.ndarray) -> np.ndarray:
        address = array._address if isinstance(array, Strided) else array.ctypes.data
        shape, strides = (*array.shape, array.itemsize), (*array.strides, 1)
        return np.ndarray(shape, np.uint8, self._flags[memory], address - memory.address, strides)

    def _words(self, memory: Memory) -> tuple[np.ndarray, np.ndarray]:
        """The flags and the contents of whole words. On the host, the contents are in place."""
        flags = self._flags[memory][: memory.nbytes // 4 * 4]
        if memory.device.is_host:
            contents = host_bytes(memory.address, len(flags))
        else:
            memory.device.read(memory, 0, contents := np.empty_like(flags))
        return flags.view(np.uint32), contents.view(np.uint32)

    def _poison(self, memory: Memory) -> None:
        self._flags[memory][memory.nbytes // 4 * 4 :] = 0  # so few bytes might match by chance
        flags, contents = self._words(memory)
        np.copyto(contents, contents & ~flags | _POISON & flags, where=flags != 0)
        if not memory.device.is_host:
            memory.device.write(memory, 0, contents)

    def _refresh(self, memory: Memory) -> bool:
        """Clears the flags of words whose pattern has changed. True if any byte is unwritten."""
        flags, contents = self._words(memory)
        flags[(contents ^ _POISON) & flags != 0] = 0
        if not flags.any():
            self._flags.pop(memory, None)
        return memory in self._flags
