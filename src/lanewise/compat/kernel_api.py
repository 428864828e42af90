"""`numba_dpex.kernel_api`: our kernel language, and a launch in plain Python."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lanewise.compat.kernels import DpexKernel
from lanewise.jit.launch import Launch
from lanewise.language import (
    AddressSpace,
    AtomicRef,
    Group,
    Item,
    LocalAccessor,
    MemoryOrder,
    MemoryScope,
    NdItem,
    NdRange,
    PrivateArray,
    Range,
    atomic_fence,
    group_barrier,
)
from lanewise.runtime.array import Array
from lanewise.runtime.creation import asnumpy
from lanewise.runtime.devices import get_device
from lanewise.runtime.frames import public

__all__ = [
    "AddressSpace",
    "AtomicRef",
    "Group",
    "Item",
    "LocalAccessor",
    "MemoryOrder",
    "MemoryScope",
    "NdItem",
    "NdRange",
    "PrivateArray",
    "Range",
    "atomic_fence",
    "call_kernel",
    "group_barrier",
]


@public
def call_kernel(function: Callable[..., None], space: Range | NdRange, /, *args: Any) -> None:
    """Runs an undecorated function in plain Python, once for each work-item."""
    kernel = DpexKernel(getattr(function, "py_func", function))
    hosts = {id(arg): _on_host(arg) for arg in args if isinstance(arg, Array)}
    values = kernel._bind(tuple(hosts.get(id(arg), arg) for arg in args), {})
    launch = Launch.of(kernel, space, values, get_device("python"))
    with launch.copying_back():
        launch.run()
    for arg in args:
        if isinstance(arg, Array) and arg._writable and not arg._memory.device.is_host:
            arg[...] = hosts[id(arg)]


def _on_host(array: Array) -> Any:
    return array.__array__() if array._memory.device.is_host else asnumpy(array)
