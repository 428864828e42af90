"""The queue and the kind of memory that dpctl gives each array."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeVar

from lanewise.compat.exceptions import typing_error
from lanewise.compat.sycl import SyclDevice, SyclQueue, default_queue, our_device
from lanewise.errors import CompileError
from lanewise.runtime.array import Array

Self = TypeVar("Self", bound="PlacedArray")


class Device:
    """`dpctl.tensor.Device`: the class of an array's `device`. It stands for a queue."""

    def __init__(self, queue: SyclQueue) -> None:
        self.sycl_queue, self.sycl_device = queue, queue.sycl_device
        self.wait, self.print_device_info = queue.wait, queue.print_device_info

    @classmethod
    def create_device(cls, device: Any = None) -> Device:
        return cls(Placement.of(None, device).queue)

    def __eq__(self, other: object) -> bool:
        return self.sycl_queue is getattr(other, "sycl_queue", other)

    def __hash__(self) -> int:
        return hash(self.sycl_queue)

    def __repr__(self) -> str:
        return f"Device({self.sycl_device.filter_string})"


class Placement(NamedTuple):
    """Where an array is. The `usm_type` is only a label: all three are the device's memory."""

    queue: SyclQueue
    usm_type: str = "device"

    @classmethod
    def of(
        cls, like: Any, device: Any = None, usm_type: str | None = None, sycl_queue: Any = None
    ) -> Placement:
        """The placement that a constructor's keywords ask for. `like` supplies the defaults."""
        queue = sycl_queue
        if device is not None:
            queue = getattr(device, "sycl_queue", device)
            if not isinstance(queue, SyclQueue):
                queue = default_queue(our_device(device))
            if sycl_queue not in (None, queue):
                message = "`device` and `sycl_queue` are exclusive keywords"
                raise typing_error(CompileError(message, help="pass one of them"))
        if queue is None:
            if isinstance(like, PlacedArray):
                queue = like.sycl_queue
            else:
                queue = default_queue(like.device if isinstance(like, Array) else our_device(None))
        if not isinstance(queue, SyclQueue):
            raise TypeError(f"sycl_queue must be a SyclQueue, not {type(queue).__name__}")
        if usm_type not in (None, "device", "shared", "host"):
            raise ValueError(f"usm_type must be 'device', 'shared' or 'host', not {usm_type!r}")
        return cls(queue, usm_type or getattr(like, "usm_type", "device"))

    @property
    def device(self) -> Any:
        return self.queue.sycl_device._device

    def wrap(self, array: Array, cls: type[Self]) -> Self:
        """`array`, which is on this placement's device, as an instance of `cls`."""
        result = array._as(cls)
        result._given_placement = self
        return result


class PlacedArray(Array):
    """An Array that has a placement, and passes it on to its views and copies."""

    __slots__ = ("_given_placement",)
    _casts_scalars = True
    _given_placement: Placement

    def _derived(self: Self, array: Array) -> Self:
        place = self._placement
        if array._memory.device is not self._memory.device:
            place = place._replace(queue=default_queue(array._memory.device))
        return place.wrap(array, type(self))

    @property
    def _placement(self) -> Placement:
        return getattr(self, "_given_placement", None) or Placement(
            default_queue(self._memory.device)
        )

    @property
    def sycl_queue(self) -> SyclQueue:
        return self._placement.queue

    @property
    def sycl_device(self) -> SyclDevice:
        return self.sycl_queue.sycl_device

    @property
    def device(self) -> Device:  # type: ignore[override]
        return Device(self.sycl_queue)

    @property
    def usm_type(self) -> str:
        return self._placement.usm_type
