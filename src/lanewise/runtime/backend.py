"""The protocol that a back end fills in.

A back end is a module with `find_devices() -> list[Device]`, which raises DeviceError, with the
reason and what to install, if it cannot run here.
"""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from lanewise.runtime.streams.batch import Batch

if TYPE_CHECKING:
    import numpy as np

    from lanewise.config import Options
    from lanewise.runtime.program import KernelSource, Program
    from lanewise.runtime.streams.events import Stream
    from lanewise.runtime.tasks import Command, Task

#: They tell which of two allocations was made first.
memory_numbers = itertools.count()


class Memory:
    """An allocation, which lives as long as this object.

    `address` is a real pointer where the device has them. Elsewhere it is any number such that
    live allocations do not overlap, since launches compare addresses to find aliases.
    `owner` keeps the storage alive: a NumPy array, a driver's buffer, another library's array.
    """

    #: The other library's array that this is the memory of, if that library must hear of its use.
    lender: Any = None
    #: Whether another library has been given it, and so may have work queued on it.
    is_exported = False
    #: Whether it is another library's; and whether it stands in for a launch's NumPy argument.
    is_borrowed = stands_in = False

    def __init__(self, device: Device, address: int, nbytes: int, owner: Any) -> None:
        self.device, self.address, self.nbytes, self.owner = device, address, nbytes, owner
        self.number = next(memory_numbers)

    @property
    def is_foreign(self) -> bool:
        """Whether another library can write it."""
        return self.is_borrowed or self.is_exported or self.stands_in


#: While this is set, it allocates CUDA memory in our place. It takes the device and the bytes.
other_allocator: ContextVar[Callable[[Device, int], Memory] | None] = ContextVar(
    "other_allocator", default=None
)


class Limits(NamedTuple):
    """What a device can do. Sizes are in bytes."""

    max_group_size: int
    max_group_shape: tuple[int, int, int]  # the fastest dimension is last
    local_memory: int
    global_memory: int
    cache: int
    compute_units: int
    float64: bool = True
    atomic64: bool = True


class Device(ABC):
    """Somewhere that arrays live and kernels run. There is one object per device."""

    backend: str  # "cpu", "cuda", "opencl", "interp" or "python"
    index: int  # within the back end
    kind: str  # "cpu" or "gpu"
    name: str
    vendor: str
    driver: str
    limits: Limits
    #: Whether addresses are the host's, so that NumPy arrays are used in place.
    is_host: bool = False
    #: Whether `lanewise.tiles` multiplies on a GPU's matrix units here.
    has_matrix_units: bool = False
    #: False for the device that runs a kernel's Python function.
    takes_ir: bool = True
    #: The driver's handle of the stream of plain launches, where other libraries can use it.
    stream_handle: int | None = None

    @abstractmethod
    def compile(self, source: KernelSource, options: Options) -> Program: ...

    @abstractmethod
    def allocate(self, nbytes: int) -> Memory:
        """Raises OutOfMemoryError if there is no room. `nbytes` may be zero."""

    @abstractmethod
    def allocate_pinned(self, nbytes: int) -> np.ndarray:
        """Bytes on the host that this device copies fastest, and while kernels run."""

    @abstractmethod
    def write(self, memory: Memory, offset: int, data: np.ndarray) -> None:
        """Copies a contiguous host array to `offset` bytes into `memory`, and waits."""

    @abstractmethod
    def read(self, memory: Memory, offset: int, out: np.ndarray) -> None:
        """Fills a contiguous host array from `offset` bytes into `memory`, and waits."""

    @abstractmethod
    def new_stream(self) -> Stream: ...

    def transfer(self, address: int, host: np.ndarray, to_device: bool) -> Command:
        """`write` or `read` as a command, whose task keeps (memory, host). Only GPUs have this."""
        raise NotImplementedError

    def batch(self, tasks: Sequence[Task]) -> Batch:
        return Batch(self, tasks)

    def is_captured(self) -> bool:
        """Whether another library is recording this thread's work into a graph of its own."""
        return False

    def follow(self, handle: int | None = None) -> None:  # noqa: B027
        """Holds later work back until another library's stream has done what it now holds.

        The default is the current streams of the libraries that we know.
        """

    def lead(self) -> None:  # noqa: B027
        """Holds other libraries' current streams back until our plain launches are done."""

    def finish(self) -> None:  # noqa: B027
        """Waits for all that is not in a queue, such as another library's work that we follow."""

    def owns(self, address: int) -> bool:
        """Whether a pointer from another library points into this device's memory."""
        return False

    def __str__(self) -> str:
        return self.backend if self.is_host else f"{self.backend}:{self.index}"

    def __repr__(self) -> str:
        return f"<Device {self}: {self.name}>"

    def describe(self) -> dict[str, str]:
        """The device's driver and limits, in words."""
        limits = self.limits
        return {
            "kind": self.kind,
            "vendor": self.vendor,
            "driver": self.driver,
            "compute units": str(limits.compute_units),
            "memory": format_bytes(limits.global_memory),
            "cache": format_bytes(limits.cache),
            "local memory": f"{format_bytes(limits.local_memory)} per group",
            "largest group": f"{limits.max_group_size} items, within {limits.max_group_shape}",
            "float64": "yes" if limits.float64 else "no",
            "64-bit atomics": "yes" if limits.atomic64 else "no",
        }

    def _repr_html_(self) -> str:
        from html import escape

        rows = "".join(
            f"<tr><th>{label}</th><td>{escape(text)}</td></tr>"
            for label, text in self.describe().items()
        )
        return f"<table><caption><b>{self}</b> {escape(self.name)}</caption>{rows}</table>"


def format_bytes(nbytes: int) -> str:
    """A size such as `1.5 MiB`."""
    power = min(4, max(0, (nbytes.bit_length() - 1) // 10))
    return f"{nbytes / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"
