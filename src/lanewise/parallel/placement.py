"""Where work on some values runs, and in what precision."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from lanewise.runtime.array import Array
from lanewise.runtime.backend import Device
from lanewise.runtime.devices import get_device

_NARROWER = {np.dtype("f8"): np.dtype("f4"), np.dtype("c16"): np.dtype("c8")}


def narrowed(dtype: np.dtype, device: Device) -> np.dtype:
    """What stands for `dtype` on `device`, where the program did not ask for it by name."""
    return dtype if device.limits.float64 else _NARROWER.get(dtype, dtype)


def device_of(values: Iterable[object]) -> Device:
    """The device of the first Array, or else the default one."""
    for value in values:
        if isinstance(value, Array):
            return value._memory.device
        if isinstance(value, tuple) and any(isinstance(item, Array) for item in value):
            return device_of(value)
    return get_device()
