"""Picks the device for some values, and the precision that it computes in."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from lanewise.parallel.resident import arrays_in
from lanewise.runtime.backend import Device
from lanewise.runtime.devices import get_device

_NARROWER = {np.dtype("f8"): np.dtype("f4"), np.dtype("c16"): np.dtype("c8")}


def narrowed(dtype: np.dtype, device: Device) -> np.dtype:
    """`dtype`, or its 32-bit form if `device` has no float64."""
    return dtype if device.limits.float64 else _NARROWER.get(dtype, dtype)


def device_of(values: Iterable[object]) -> Device:
    """The device of the first Array, or else the default one."""
    for array in arrays_in(values):
        return array._memory.device
    return get_device()
