"""The protocol that a back end fills in.

A back end is a module with `find_devices() -> list[Device]`, which raises DeviceError, with the
reason and what to install, if it cannot run here.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import numpy as np

    from lanewise.config import Options
    from lanewise.ir.nodes import Kernel


class Memory:
    """An allocation, which lives as long as this object.

    `address` is a real pointer where the device has them. Elsewhere it is any number such that
    live allocations do not overlap, since launches compare addresses to find aliases.
    `owner` keeps the storage alive: a NumPy array, a driver's buffer, another library's array.
    """

    __slots__ = ("__weakref__", "address", "device", "nbytes", "owner")

    def __init__(self, device: Device, address: int, nbytes: int, owner: Any) -> None:
        self.device, self.address, self.nbytes, self.owner = device, address, nbytes, owner


class Marker(ABC):
    """A point in a stream."""

    @abstractmethod
    def wait(self) -> None:
        """Blocks until the stream has got here."""

    @abstractmethod
    def reached(self) -> bool: ...

    @abstractmethod
    def seconds_since(self, earlier: Marker) -> float:
        """The time between two reached markers, by the device's clock."""


class Stream(ABC):
    """An in-order queue of a device that runs apart from the host."""

    #: The driver's handle, where other libraries can use it.
    handle: int | None = None

    @abstractmethod
    def mark(self) -> Marker: ...

    @abstractmethod
    def wait_for(self, marker: Marker) -> None:
        """Holds later work back until `marker` is reached, without blocking the host."""

    def follow(self, handle: int) -> None:
        """Holds later work back until another library's stream has done what it now holds."""
        raise NotImplementedError

    def cancel(self) -> None:  # noqa: B027
        """Stops the work in the stream, if the device can."""


class Pending(ABC):
    """A launch that was put in a stream."""

    @abstractmethod
    def finish(self) -> None:
        """Waits for the launch, prints its output and raises its error. Call it once."""


class Program(ABC):
    """A kernel made ready for one device."""

    @abstractmethod
    def run(self, words: bytes, memories: Sequence[Memory | None]) -> None:
        """Runs the kernel to its end, prints its output and raises its error.

        `words` is laid out as `ir.signature` says, and the index space is not empty. `memories`
        holds the allocation of each array argument in order, or None for a host array.
        """

    def start(self, words: bytes, memories: Sequence[Memory | None], stream: Stream) -> Pending:
        """Puts the launch in a stream. Only for devices that have streams."""
        raise NotImplementedError

    def prepare(self, words: bytes) -> None:  # noqa: B027
        """Compiles all that this launch needs, without running it."""

    def inspect(self, words: bytes) -> Mapping[str, Any]:
        """What such a launch runs: `optimized` IR, `source`, `assembly`, `registers`..."""
        return {}

    def stages(self, words: bytes) -> Sequence[tuple[str, Kernel]]:
        """Each pass that such a launch goes through, with its output."""
        return ()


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
    #: The stream in which `Program.run`, `read` and `write` work, if other libraries can share it.
    stream: Stream | None = None

    @abstractmethod
    def compile(self, kernel: Kernel, options: Options) -> Program: ...

    @abstractmethod
    def allocate(self, nbytes: int) -> Memory:
        """Raises OutOfMemoryError if there is no room. `nbytes` may be zero."""

    @abstractmethod
    def write(self, memory: Memory, offset: int, data: np.ndarray) -> None:
        """Copies a contiguous host array to `offset` bytes into `memory`, and waits."""

    @abstractmethod
    def read(self, memory: Memory, offset: int, out: np.ndarray) -> None:
        """Fills a contiguous host array from `offset` bytes into `memory`, and waits."""

    def new_stream(self) -> Stream | None:
        """None if the device has no streams: a queue then runs its launches on a host thread."""
        return None

    def owns(self, address: int) -> bool:
        """Whether a pointer from another library points into this device's memory."""
        return False

    def __str__(self) -> str:
        return self.backend if self.is_host else f"{self.backend}:{self.index}"

    def __repr__(self) -> str:
        return f"<Device {self}: {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        from lanewise.runtime.devices import get_device

        return get_device, (str(self),)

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
