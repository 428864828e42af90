"""A GPU's memory, pinned memory on the host, and copies between the two."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from cuda.bindings import driver as api

from lanewise.backends.gpu.cuda.driver import CudaContext, CudaStream, check
from lanewise.runtime.backend import Memory
from lanewise.runtime.host import usable_cores
from lanewise.runtime.memory.spares import SpareBlocks, once_gone

#: The share of a GPU's memory that stays in our pool when it is free, away from other libraries.
_POOL_SHARE = 1 / 8
#: So many bytes, or blocks, that other libraries have let go of are held back before one wait.
_MOST_HELD_BYTES, _MOST_HELD_BLOCKS = 256 << 20, 1024

#: The share that we keep as whole blocks, which spares two driver calls when one is used again.
_SPARE_SHARE = 1 / 128
_GRAIN = 256

_PIECE = 4 << 20  # the bytes of a large copy that a thread moves at a time
_LARGE_COPY, _MOST_COPIERS = 4 * _PIECE, 8


class Allocator:
    """Blocks are ready, and are freed, in the order of one stream."""

    def __init__(
        self, context: CudaContext, stream: CudaStream, total: int, is_captured: Callable[[], bool]
    ) -> None:
        self._context, self._stream, self._is_captured = context, stream, is_captured
        self._held: list[tuple[int, int]] = []
        self._spare = SpareBlocks[int](int(total * _SPARE_SHARE), self._give_back)
        self._pool = None
        if context.attribute("MEMORY_POOLS_SUPPORTED"):
            properties = api.CUmemPoolProps()
            properties.allocType = api.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
            properties.location.type = api.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
            properties.location.id = context.index
            self._pool = context.call(api.cuMemPoolCreate, properties)
            threshold = api.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
            kept = api.cuuint64_t(int(total * _POOL_SHARE))
            context.call(api.cuMemPoolSetAttribute, self._pool, threshold, kept)

    def allocate(self, size: int) -> int | None:
        size += -size % _GRAIN
        if address := self._spare.take(size):
            return address
        attempt = self._context.attempt
        if self._pool is None:
            outcome = attempt(api.cuMemAlloc, size)
        else:
            outcome = attempt(api.cuMemAllocFromPoolAsync, size, self._pool, self._stream.raw)
        if not outcome[0]:
            return int(outcome[1])
        return None if outcome[0] == api.CUresult.CUDA_ERROR_OUT_OF_MEMORY else check(outcome)

    def free(self, address: int, nbytes: int) -> None:
        self._spare.put(address, nbytes + -nbytes % _GRAIN or _GRAIN)

    def _give_back(self, address: int) -> None:
        if self._pool is None:
            self._context.attempt(api.cuMemFree, address)
        else:
            self._context.attempt(api.cuMemFreeAsync, address, self._stream.raw)

    def free_exported(self, address: int, nbytes: int) -> None:
        """Any stream of another library may still use the block, so only a full wait frees it."""
        self._held.append((address, nbytes))
        held = sum(size for _, size in self._held)
        if held > _MOST_HELD_BYTES or len(self._held) > _MOST_HELD_BLOCKS:
            self._free_held()

    def _free_held(self) -> None:
        if self._held and not self._is_captured():
            held, self._held = self._held, []
            if self._context.attempt(api.cuCtxSynchronize)[0]:
                self._held += held
            else:
                for address, nbytes in held:
                    self.free(address, nbytes)

    def trim(self) -> None:
        """Gives all that is free back to the driver."""
        self._free_held()
        self._spare.clear()
        if self._pool is not None:
            self._stream.finish()
            self._context.call(api.cuMemPoolTrimTo, self._pool, 0)


class CudaMemory(Memory):
    """Its `owner` is the allocator."""

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():
            free = self.owner.free_exported if self.is_exported else self.owner.free
            once_gone(self, partial(free, self.address, self.nbytes))


def allocate_pinned(context: CudaContext, nbytes: int) -> np.ndarray:
    """The device can also reach it directly."""
    flags = api.CU_MEMHOSTALLOC_PORTABLE | api.CU_MEMHOSTALLOC_DEVICEMAP
    address = context.call(api.cuMemHostAlloc, nbytes, flags)
    storage = (ctypes.c_char * nbytes).from_address(address)
    context.release_with(storage, api.cuMemFreeHost, address)
    return np.frombuffer(memoryview(storage), np.uint8)


class Copier:
    """Copies between the host and a GPU, and waits.

    The driver moves pageable memory through a pinned buffer at the pace of one core. For a large
    copy, several threads do that here, each with a buffer and a stream of its own.
    """

    def __init__(self, context: CudaContext, stream: CudaStream) -> None:
        self._context, self._stream, self._lock = context, stream, threading.Lock()

    @cached_property
    def _lanes(self) -> list[tuple[np.ndarray, CudaStream]]:
        count = min(_MOST_COPIERS, usable_cores())
        buffers = allocate_pinned(self._context, count * _PIECE).reshape(count, _PIECE)
        return [(buffer, CudaStream.create(self._context, is_blocking=False)) for buffer in buffers]

    def copy(self, address: int, host: np.ndarray, to_device: bool) -> None:
        start, nbytes = host.ctypes.data, host.nbytes
        if nbytes < _LARGE_COPY or self._is_pinned(start) or usable_cores() < 2:
            self._stream.move(address, start, nbytes, to_device)
            self._stream.finish()
            return

        from concurrent.futures import ThreadPoolExecutor

        def move_pieces(number: int) -> None:
            buffer, stream = self._lanes[number][0].ctypes.data, self._lanes[number][1]
            for at in range(number * _PIECE, nbytes, len(self._lanes) * _PIECE):
                size = min(_PIECE, nbytes - at)
                if to_device:
                    ctypes.memmove(buffer, start + at, size)
                stream.move(address + at, buffer, size, to_device)
                stream.finish()
                if not to_device:
                    ctypes.memmove(start + at, buffer, size)

        self._stream.mark().wait()  # this also follows the default stream
        with self._lock, ThreadPoolExecutor(len(self._lanes), "lanewise copy") as threads:
            list(threads.map(move_pieces, range(len(self._lanes))))

    def _is_pinned(self, address: Any) -> bool:
        kind = api.CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMORY_TYPE
        return not self._context.attempt(api.cuPointerGetAttribute, kind, address)[0]
