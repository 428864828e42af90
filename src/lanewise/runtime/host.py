"""What the devices that work in the host's own memory share."""

from __future__ import annotations

import ctypes
import math
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from lanewise._version import __version__
from lanewise.config import settings
from lanewise.errors import OutOfMemoryError
from lanewise.runtime.backend import Device, Limits, Memory, format_bytes
from lanewise.runtime.memory.spares import SpareBlocks, once_gone
from lanewise.runtime.streams.events import Stream
from lanewise.runtime.streams.host import HostStream

ALIGNMENT = 64
#: Programs that need the checks off write a little past their arrays, and must not hit the heap.
_ROOM_FOR_OVERRUNS = 1 << 16
#: The system maps a block of this size anew each time, and each page faults when it is first used.
_LARGE_BLOCK = 128 << 10
_MOST_SPARE_BYTES = 256 << 20
MAX_GROUP_SIZE = 8192
LOCAL_MEMORY = 4 << 20


def _read(path: str) -> str:
    try:
        with open(path) as file:
            return file.read(4096)
    except OSError:
        return ""


def usable_cores() -> int:
    """The cores that this process may use, by its affinity and its cgroups' quotas."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return max(1, math.ceil(min([cores, *cgroup_quotas()])))


def cgroup_quotas(root: str = "") -> Iterator[float]:
    """The cores that each cgroup allows, from this process's own up to the top."""
    for line in _read(f"{root}/proc/self/cgroup").splitlines() or ["0::/", "1:cpu:/"]:
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        parts = [part for part in path.split("/") if part]
        for depth in range(len(parts) + 1):
            folder = "/".join([f"{root}/sys/fs/cgroup", "cpu" * bool(controllers), *parts[:depth]])
            quota = _read(f"{folder}/cpu.max").split() or [
                _read(f"{folder}/cpu.cfs_{name}_us").strip() for name in ("quota", "period")
            ]
            if all(number.isdecimal() for number in quota):
                yield int(quota[0]) / int(quota[1])


def processor(field: str) -> str:
    for line in _read("/proc/cpuinfo").splitlines():
        label, _, value = line.partition(":")
        if label.strip() == field:
            return value.strip()
    return ""


def _physical_memory() -> int:
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX: its own size, then the total memory
        known = ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return status[1] if known else sys.maxsize
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _second_level_cache() -> int:
    kibibytes = _read("/sys/devices/system/cpu/cpu0/cache/index2/size").strip().removesuffix("K")
    return (int(kibibytes) if kibibytes.isdecimal() else 256) << 10


_spare = SpareBlocks[np.ndarray](min(_MOST_SPARE_BYTES, _physical_memory() // 64), lambda _: None)


class _LargeMemory(Memory):
    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():
            once_gone(self, partial(_spare.put, self.owner, len(self.owner)))


class HostDevice(Device):
    """A device whose memory is the host's. A subclass sets `backend` and fills in `compile`."""

    index = 0
    kind = "cpu"
    is_host = True
    driver = f"lanewise {__version__}"

    def __init__(self) -> None:
        self.name = getattr(self, "name", "") or processor("model name") or "host processor"
        self.vendor = processor("vendor_id") or "unknown"
        self.limits = Limits(
            max_group_size=MAX_GROUP_SIZE,
            max_group_shape=(MAX_GROUP_SIZE,) * 3,
            local_memory=LOCAL_MEMORY,
            global_memory=_physical_memory(),
            cache=_second_level_cache(),
            compute_units=usable_cores(),
        )

    def allocate(self, nbytes: int) -> Memory:
        size = nbytes + (ALIGNMENT if settings.boundscheck else _ROOM_FOR_OVERRUNS)
        if (storage := _spare.take(size)) is None:
            storage = self._new_block(size, nbytes)
        address, kind = storage.ctypes.data, _LargeMemory if size >= _LARGE_BLOCK else Memory
        return kind(self, address + -address % ALIGNMENT, nbytes, storage)

    def _new_block(self, size: int, nbytes: int) -> np.ndarray:
        try:
            return np.empty(size, np.uint8)  # NumPy asks for huge pages
        except (MemoryError, ValueError):
            limit = self.limits.global_memory
            raise OutOfMemoryError(
                f"cannot allocate {nbytes:,} bytes ({format_bytes(nbytes)}) on {self}, "
                f"which has {format_bytes(limit)} in all",
                help="free other arrays, or work on the data in pieces",
                requested=nbytes,
                limit=limit,
            ) from None

    def allocate_pinned(self, nbytes: int) -> np.ndarray:
        block = self._new_block(nbytes + ALIGNMENT, nbytes)
        return block[-block.ctypes.data % ALIGNMENT :][:nbytes]

    def new_stream(self) -> Stream:
        return HostStream(self)

    def write(self, memory: Memory, offset: int, data: np.ndarray) -> None:
        ctypes.memmove(memory.address + offset, data.ctypes.data, data.nbytes)

    def read(self, memory: Memory, offset: int, out: np.ndarray) -> None:
        ctypes.memmove(out.ctypes.data, memory.address + offset, out.nbytes)
