"""Takes in the arrays of other libraries, without a copy."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from lanewise.errors import DeviceError, LaunchError
from lanewise.runtime import layout
from lanewise.runtime.backend import Device
from lanewise.runtime.devices import get_device, probe
from lanewise.runtime.interop.dlpack import adopt, consume
from lanewise.runtime.interop.tensors import TRACED_HELP, is_traced
from lanewise.runtime.layout import Ints
from lanewise.runtime.memory.dtypes import element_dtype
from lanewise.runtime.memory.strided import Strided, is_addressable

_NOT_ARRAYS = (int, float, complex, str, list, tuple, type, np.generic)


class MockAddress(int):
    """Stands in `__cuda_array_interface__` for the address of an array on another device.

    Its number is in no memory, so another library that uses it fails, and never misreads.
    """

    array: Strided

    @classmethod
    def of(cls, array: Strided) -> MockAddress:
        address = cls(0 if 0 in array._shape else 1 << 62 | array._address)
        address.array = array
        return address

    def __deepcopy__(self, memo: Any) -> MockAddress:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


def memory_of(data: Any) -> Strided | np.ndarray | None:
    """The memory of `data`: a NumPy array on the host, or None if it has none.

    Our work on a device is ordered after what the other library has queued there.
    """
    if isinstance(data, Strided) or type(data) is np.ndarray:
        return data
    if isinstance(data, _NOT_ARRAYS):
        return None
    if isinstance(data, np.ndarray):
        if "numpy.ma" in sys.modules and isinstance(data, np.ma.MaskedArray):
            raise LaunchError(
                "the mask of a masked array would be ignored",
                help="pass `.filled(value)`, or `.data` and `.mask` as two arrays",
            )
        return np.asarray(data)
    if is_traced(data):
        raise LaunchError(
            f"this {type(data).__name__} is being traced, and has no memory yet", help=TRACED_HELP
        )
    if hasattr(data, "__dlpack__"):
        try:
            return consume(data)
        except BufferError:  # DLPack has no records, for one
            if not (hasattr(data, "__cuda_array_interface__") or _is_host_array(data)):
                raise
    if interface := getattr(data, "__cuda_array_interface__", None):
        return _from_cuda_interface(data, interface)
    if _is_host_array(data):
        return np.asarray(data)
    try:
        return np.asarray(memoryview(data))
    except TypeError:
        return None


def is_usable_in_place(array: np.ndarray) -> bool:
    """Whether a kernel on the host can work on this very memory."""
    return array.dtype == element_dtype(array.dtype) and is_addressable(
        array.ctypes.data, array.shape, array.strides, array.dtype
    )


def _is_host_array(data: Any) -> bool:
    return hasattr(data, "__array_interface__") or hasattr(data, "__array_struct__")


def _from_cuda_interface(owner: Any, interface: dict[str, Any]) -> Strided:
    if interface.get("mask") is not None:
        raise LaunchError("the mask of a CUDA array would be ignored", help="pass it separately")
    address, read_only = interface["data"]
    shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    if dtype.kind == "V" and "descr" in interface:
        dtype = np.lib.format.descr_to_dtype(interface["descr"])
    strides = tuple(interface.get("strides") or ())
    if isinstance(address, MockAddress):
        return _within(address.array, dtype, shape, strides, not read_only)
    device = get_device("cuda") if 0 in shape else _owner_of(address)
    if interface.get("stream"):
        device.follow(interface["stream"])
    return adopt(owner, owner, device, address, dtype, shape, strides, not read_only)


def _within(array: Strided, dtype: np.dtype, shape: Ints, strides: Ints, writes: bool) -> Strided:
    """Another view that starts where an array does."""
    dtype = element_dtype(dtype)
    memory, strides = array._memory, strides or layout.dense_strides(shape, dtype.itemsize)
    view = Strided(memory, array._address, dtype, shape, strides, writes and array._writable)
    low, high = view._extent()
    is_inside = memory.address <= low and high <= memory.address + memory.nbytes
    if not (is_inside and is_addressable(array._address, shape, strides, dtype)):
        raise LaunchError(
            f"a CUDA array of {dtype} with shape {shape} and strides {strides} does not fit the "
            "memory at its address",
            help="correct the entries of its `__cuda_array_interface__`",
        )
    return view


def _owner_of(address: int) -> Device:
    found = probe("cuda")
    if isinstance(found, DeviceError):
        raise DeviceError(f"cannot use an array in CUDA memory: {found.message}", help=found.help)
    for device in found:
        if device.owns(address):
            return device
    raise DeviceError(f"the address {address:#x} is in the memory of no CUDA device")
