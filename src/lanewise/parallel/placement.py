"""Where work on some values runs."""

from __future__ import annotations

from collections.abc import Iterable

from lanewise.runtime.array import Array
from lanewise.runtime.backend import Device
from lanewise.runtime.devices import get_device


def device_of(values: Iterable[object]) -> Device:
    """The device of the first Array, or else the default one."""
    for value in values:
        if isinstance(value, Array):
            return value._memory.device
        if isinstance(value, tuple) and any(isinstance(item, Array) for item in value):
            return device_of(value)
    return get_device()
