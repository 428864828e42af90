"""The devices that a program sees as its GPUs, and which of them a thread is using."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import cache
from typing import Any, NamedTuple

from lanewise.compat.importer import UNCHOSEN
from lanewise.config import settings
from lanewise.errors import DeviceError
from lanewise.ir.nodes import SUB_GROUP_SIZE
from lanewise.runtime.backend import Device
from lanewise.runtime.devices import get_device, probe
from lanewise.runtime.streams import events
from lanewise.support.frames import public

__all__ = [
    "CudaSupportError",
    "close",
    "cuda_error",
    "current_context",
    "defer_cleanup",
    "detect",
    "get_current_device",
    "gpus",
    "is_available",
    "is_bfloat16_supported",
    "is_float16_supported",
    "is_supported_version",
    "list_devices",
    "profile_start",
    "profile_stop",
    "profiling",
    "require_context",
    "select_device",
    "synchronize",
]

CudaSupportError = DeviceError
#: What a device that is not NVIDIA's reports: the oldest that has all the functions offered here.
_CAPABILITY = 75


class _Selection(threading.local):
    device: Device | None = None


_selected = _Selection()


def current_device() -> Device:
    """The one that this thread selected; else the default device, a GPU if none was set."""
    if _selected.device is not None:
        return _selected.device
    if settings.device is UNCHOSEN:
        settings.device = "cpu"
        with suppress(DeviceError):
            settings.device = str(get_device("gpu"))
    return get_device(settings.device)


class _Name(str):
    """Numba's was once bytes, so programs decode it."""

    def decode(self, *args: Any, **options: Any) -> str:
        return str(self)


class MemoryInfo(NamedTuple):
    free: int
    total: int


class CudaDevice:
    """A device, with CUDA's names for its limits. In a `with` statement it is the current one."""

    supports_float16 = supports_bfloat16 = True

    def __init__(self, device: Device, id: int) -> None:
        self._device, self.id, self.name = device, id, _Name(device.name)
        self.compute_capability = divmod(int(getattr(device, "_architecture", _CAPABILITY)), 10)
        self.COMPUTE_CAPABILITY_MAJOR, self.COMPUTE_CAPABILITY_MINOR = self.compute_capability
        limits = device.limits
        self.WARP_SIZE, self.MULTIPROCESSOR_COUNT = SUB_GROUP_SIZE, limits.compute_units
        self.MAX_THREADS_PER_BLOCK = most = min(limits.max_group_size, 1024)
        self.MAX_BLOCK_DIM_X, self.MAX_BLOCK_DIM_Y, self.MAX_BLOCK_DIM_Z = most, most, 64
        self.MAX_GRID_DIM_X, self.MAX_GRID_DIM_Y, self.MAX_GRID_DIM_Z = 2**31 - 1, 65535, 65535
        self.MAX_SHARED_MEMORY_PER_BLOCK = min(limits.local_memory, 48 * 1024)
        self.TOTAL_CONSTANT_MEMORY, self.L2_CACHE_SIZE = 65536, limits.cache
        self.COOPERATIVE_LAUNCH = 0
        self._outer: dict[int, list[Device | None]] = {}  # by thread

    def reset(self) -> None:
        """Waits for its work. Memory is freed with the arrays that hold it."""
        synchronize()

    def __enter__(self) -> None:
        self._outer.setdefault(threading.get_ident(), []).append(_selected.device)
        _selected.device = self._device

    def __exit__(self, *details: object) -> None:
        _selected.device = self._outer[threading.get_ident()].pop()

    def __repr__(self) -> str:
        return f"<lanewise device {self._device} '{self.name}'>"


@cache
def _wrapped(device: Device) -> CudaDevice:
    return CudaDevice(device, _siblings(device).index(device))


def _siblings(device: Device) -> list[Device]:
    found = probe(device.backend)
    assert isinstance(found, list)
    return [other for other in found if other.kind == device.kind]


class _DeviceList:
    """The devices of the current one's back end and kind."""

    @property
    def lst(self) -> list[CudaDevice]:
        return [*map(_wrapped, _siblings(current_device()))]

    @property
    def current(self) -> CudaDevice:
        return get_current_device()

    def __getitem__(self, index: int) -> CudaDevice:
        return self.lst[index]

    def __iter__(self) -> Iterator[CudaDevice]:
        return iter(self.lst)

    def __len__(self) -> int:
        return len(self.lst)

    def __repr__(self) -> str:
        return ", ".join(map(repr, self))


gpus = _DeviceList()


class CudaContext:
    def __init__(self, device: CudaDevice) -> None:
        self.device, self.reset, self.synchronize = device, device.reset, synchronize
        self.deallocations: list[Any] = []  # programs clear it; ours are never put off

    def get_memory_info(self) -> MemoryInfo:
        """It does not count what is in use."""
        total = self.device._device.limits.global_memory
        return MemoryInfo(total, total)


@public
def get_current_device() -> CudaDevice:
    return _wrapped(current_device())


@public
def select_device(device_id: int) -> CudaDevice:
    if not 0 <= device_id < len(gpus):
        raise DeviceError(f"there is no device {device_id}", help=f"the devices are {gpus}")
    _selected.device = gpus[device_id]._device
    return get_current_device()


def current_context(devnum: int | None = None) -> CudaContext:
    return CudaContext(get_current_device() if devnum is None else select_device(devnum))


def list_devices() -> _DeviceList:
    return gpus


@public
def synchronize() -> None:
    """Waits for every stream, and raises the first error of a kernel that nobody has seen."""
    for stream in tuple(events.active):
        stream.wait()
    current_device().finish()


def close() -> None:
    synchronize()
    _selected.device = None


def detect() -> bool:
    print(f"Found {len(gpus)} devices")
    for device in gpus:
        print(f"id {device.id}    {device.name} ({device._device})    [SUPPORTED]")
    return True


def cuda_error() -> str | None:
    try:
        current_device()
    except DeviceError as error:
        return str(error)
    return None


def is_available() -> bool:
    return cuda_error() is None


def is_supported_version() -> bool:
    return True


is_float16_supported = is_bfloat16_supported = is_supported_version


def require_context(function: Callable[..., Any]) -> Callable[..., Any]:
    return function


def profile_start() -> None:
    """It does nothing; `lanewise.profile` measures launches."""


profile_stop = profile_start
profiling = defer_cleanup = nullcontext
