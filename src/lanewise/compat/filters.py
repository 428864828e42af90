"""SYCL's device filters, `backend:type:index`, as our devices."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from lanewise.errors import DeviceError
from lanewise.runtime.backend import Device
from lanewise.runtime.devices import BACKENDS, probe

_TYPES = ("cpu", "gpu", "accelerator", "custom")
#: Our back ends for each of SYCL's. Our `cpu` takes the place of Intel's OpenCL runtime.
_BACKENDS = {
    **{name: (name,) for name in BACKENDS if name != "cpu"},
    "*": ("cpu", "cuda", "opencl"),
    "opencl": ("cpu", "opencl"),
    "level_zero": ("cuda", "opencl"),
}


class SyclDeviceCreationError(DeviceError, ValueError):
    """No device matches a filter."""


def matching(backend: str = "*", kind: str = "*") -> Iterator[Device]:
    """The devices, best first. A driver is loaded only once the iteration gets to it."""
    kind = "gpu" if (backend, kind) == ("level_zero", "*") else kind
    if (backend, kind) == ("level_zero", "cpu"):
        return
    for name in _BACKENDS.get(backend, ()):
        if (name, kind) in (("cuda", "cpu"), ("cpu", "gpu")):
            continue
        found = probe(name)
        if not isinstance(found, DeviceError):
            yield from (device for device in found if kind in ("*", device.kind))


def select(filters: str) -> Device:
    """The device that the first satisfiable of some comma-separated filters names."""
    for text in filters.split(","):
        parts = [part for part in text.strip().lower().split(":") if part]
        index = int(parts.pop()) if parts and parts[-1].isdecimal() else 0
        backend = parts.pop(0) if parts and parts[0] in _BACKENDS else "*"
        kind = parts.pop(0) if parts and parts[0] in ("*", *_TYPES) else "*"
        if not parts and (device := next(islice(matching(backend, kind), index, None), None)):
            return device
    raise SyclDeviceCreationError(
        f"no device matches the filter {filters!r}",
        help='write `backend:type:index`, any part optional, as in "cpu" or "opencl:gpu:0"; '
        "`lanewise devices` lists what is here",
    )


def filter_string(device: Device) -> str:
    """The filter that selects exactly this device."""
    backend = "opencl" if device.backend == "cpu" else device.backend
    index = next(at for at, found in enumerate(matching(backend, device.kind)) if found is device)
    return f"{backend}:{device.kind}:{index}"
