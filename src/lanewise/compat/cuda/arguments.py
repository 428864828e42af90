"""Turns what Numba's launches take into what ours do."""

from __future__ import annotations

from typing import Any

import numpy as np

from lanewise.compat.cuda.arrays import DeviceNDArray, DeviceRecord, MappedNDArray, record_view
from lanewise.runtime.array import Array

__all__ = ["In", "InOut", "Out", "wrap_arg"]

#: Arguments of these types need nothing done.
PLAIN_TYPES = frozenset(
    {DeviceNDArray, DeviceRecord, Array, bool, int, float, complex, type(None)}
    | {np.dtype(code).type for code in "?bhilqBHILQefdFD"}
)


class InOut:
    """A host array that is copied to the device and back, as any other is."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Out(InOut):
    """A host array whose old values the kernel does not need."""


class In(InOut):
    """A host array that keeps its values, whatever the kernel writes."""


def wrap_arg(value: Any, default: type[InOut] = InOut) -> InOut:
    return value if isinstance(value, InOut) else default(value)


def adapted(args: tuple[Any, ...]) -> tuple[tuple[Any, ...], bool]:
    """The arguments, and whether the host may read one of them as soon as the launch returns."""
    on_host = False

    def adapt(value: Any) -> Any:
        nonlocal on_host
        if type(value) in PLAIN_TYPES:
            return value
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(adapt, value))
        if isinstance(value, InOut):
            inner = adapt(value.value)
            return inner.copy() if type(value) is In and isinstance(inner, np.ndarray) else inner
        if isinstance(value, np.void):  # a kernel can write to a record's fields
            value = record_view(value)
        if isinstance(value, np.ndarray):
            on_host = True
            return np.asarray(value) if isinstance(value, MappedNDArray) else value
        on_host |= not (getattr(value, "is_cuda", False) or type(value).__module__ == "cupy")
        return value

    return tuple(map(adapt, args)), on_host


def any_exported(args: tuple[Any, ...]) -> bool:
    """Whether another library has a view of one of these device arrays."""
    for arg in args:
        if isinstance(arg, Array) and arg._memory.is_exported:
            return True
        if isinstance(arg, tuple) and any_exported(arg):
            return True
    return False
