"""DLPack capsules, made and taken with ctypes."""

from __future__ import annotations

import ctypes
from ctypes import (
    POINTER,
    c_char_p,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
    py_object,
)
from typing import Any, TypeVar

import numpy as np

from lanewise.errors import LaunchError
from lanewise.runtime import layout
from lanewise.runtime.backend import Device
from lanewise.runtime.devices import get_device
from lanewise.runtime.interop import tensors
from lanewise.runtime.memory import copying
from lanewise.runtime.memory.dtypes import as_dtype, element_dtype
from lanewise.runtime.memory.strided import Strided, is_addressable, numpy_view
from lanewise.runtime.streams import dispatch

S = TypeVar("S", bound=Strided)

CPU, CUDA, CUDA_HOST, OPENCL, ROCM_HOST, CUDA_MANAGED = 1, 2, 3, 4, 11, 13
_TYPE_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6}
_READ_ONLY, _NO_STREAM = 1, -1
_NUMPY_HAS_VERSIONS = np.lib.NumpyVersion(np.__version__) >= "2.1.0"
_LEGACY, _VERSIONED = b"dltensor", b"dltensor_versioned"


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Legacy(ctypes.Structure):
    _fields_ = (("tensor", DLTensor), ("context", c_void_p), ("deleter", c_void_p))


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", DLTensor),
    )


is_capsule_named = ctypes.PYFUNCTYPE(ctypes.c_int, py_object, c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _open(capsule: Any) -> _Legacy | _Versioned:
    if is_capsule_named(capsule, _VERSIONED):
        managed = _Versioned.from_address(capsule_pointer(capsule, _VERSIONED))
        if managed.major != 1:
            raise BufferError(f"DLPack {managed.major}.{managed.minor} is not supported")
        return managed
    if is_capsule_named(capsule, _LEGACY):
        return _Legacy.from_address(capsule_pointer(capsule, _LEGACY))
    raise BufferError("__dlpack__ did not return an unused DLPack capsule")


def device_code(device: Device) -> tuple[int, int]:
    if device.is_host:
        return CPU, 0
    return CUDA if device.backend == "cuda" else OPENCL, device.index


def exported(array: S) -> S:
    """An array, once it is ready for another library to read and write."""
    dispatch.before_host_access(array._touch(writes=True))
    if dispatch.watchers:
        dispatch.tell_of_host_access(array._touch(writes=True), leaves=True)
    array._memory.is_exported = True
    array._memory.device.finish()
    return array


def export(
    array: Strided,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    """The capsule for `Array.__dlpack__`. No work on the array is left, so any stream may use it.

    NumPy makes the capsule, for a stand-in that it never reads, and we correct the type and the
    device. Its deleter is C, and so is safe on any thread and at exit, as a callback would not be.
    """
    array = array._as(Strided)
    device = array.device
    if dl_device is not None and tuple(dl_device) != device_code(device):
        if tuple(dl_device) != (CPU, 0) or copy is False:
            raise BufferError(f"cannot export an array on {device} to DLPack device {dl_device}")
        array = _copy(array, get_device("cpu"))
    elif copy:
        array = _copy(array, device)
    place, dtype = device_code(array.device), array.dtype
    if place[0] == OPENCL:
        raise BufferError("OpenCL memory has no address that another library could use")
    if dtype.names:
        raise BufferError("DLPack has no structured types; export one field at a time")
    is_bfloat = dtype.name == "bfloat16"
    view = array._address, np.dtype(np.uint16) if is_bfloat else dtype, array.shape, array.strides
    stand_in = numpy_view(exported(array), *view, array.writable)
    versioned = max_version is not None and _NUMPY_HAS_VERSIONS
    capsule = stand_in.__dlpack__(max_version=max_version) if versioned else stand_in.__dlpack__()
    tensor = _open(capsule).tensor
    tensor.device_type, tensor.device_id = place
    if is_bfloat:
        tensor.code = _TYPE_CODES["bfloat"]
    if not array.size and place[0] != CPU:
        tensor.data = None
    return capsule


def _copy(array: Strided, device: Device) -> Strided:
    axes = copying.axes_for("K", array.ndim, array)
    copying.assign(copy := Strided._allocate(array.shape, array.dtype, device, axes), array)
    return copy


def consume(producer: Any) -> Strided | np.ndarray:
    """The memory of another library's array: on the host, as a NumPy array."""
    tensors.require_values(producer)
    kind, index = producer.__dlpack_device__()
    device, ordering = None, {}
    if kind in (CUDA, CUDA_MANAGED):
        device = get_device(f"cuda:{index}")
        ordering = {"stream": device.stream_handle}
        if tensors.has_current_stream(producer):  # asking it to wait would spoil a capture
            ordering = {"stream": _NO_STREAM}
            device.follow()
    elif kind not in (CPU, CUDA_HOST, ROCM_HOST):
        raise LaunchError(
            f"this {type(producer).__name__} is on DLPack device type {int(kind)}, whose memory "
            "lanewise cannot use",
            help="copy it to the host, or to a CUDA device",
        )
    with tensors.exportable(producer) as plain:
        try:
            capsule = plain.__dlpack__(max_version=(1, 0), **ordering)
        except TypeError:  # from before DLPack 1.0
            capsule = plain.__dlpack__(**ordering)

    # The capsule is kept as it is, unused: its own destructor then gives the tensor back.
    managed = _open(capsule)
    tensor, writable = managed.tensor, not getattr(managed, "flags", 0) & _READ_ONLY
    writable = writable and not tensors.is_immutable(producer)
    dtype, shape = _dtype(tensor), tuple(tensor.shape[: tensor.ndim]) if tensor.ndim else ()
    strides = layout.dense_strides(shape, dtype.itemsize)
    if tensor.strides:
        strides = tuple(step * dtype.itemsize for step in tensor.strides[: tensor.ndim])
    view = (tensor.data or 0) + tensor.byte_offset, dtype, shape, strides, writable
    if device is None:
        return numpy_view(capsule, *view, lender=producer if tensors.is_tensor(producer) else None)
    return adopt(capsule, producer, device, *view)


def adopt(
    owner: Any,
    lender: Any,
    device: Device,
    address: int,
    dtype: np.dtype,
    shape: layout.Ints,
    strides: layout.Ints | None,
    writable: bool,
) -> Strided:
    """Another library's device memory, which `owner` keeps alive. It is in C order by default."""
    strides = strides or layout.dense_strides(shape, dtype.itemsize)
    if dtype != element_dtype(dtype) or not is_addressable(address, shape, strides, dtype):
        raise LaunchError(
            f"this {type(lender).__name__} on {device} is unaligned, packed or byte-swapped",
            help="pass an aligned copy of it",
        )
    form = element_dtype(dtype), shape, strides, writable
    return Strided._borrow(owner, lender, device, address, *form)


def _dtype(tensor: DLTensor) -> np.dtype:
    kind = next((name for name, code in _TYPE_CODES.items() if code == tensor.code), None)
    if kind is not None and tensor.lanes == 1:
        try:
            return as_dtype(
                "bool" if (kind, tensor.bits) == ("bool", 8) else f"{kind}{tensor.bits}"
            )
        except TypeError:
            pass
    raise LaunchError(
        f"kernels cannot use the DLPack type {tensor.code, tensor.bits, tensor.lanes}",
        help="convert the array to bool, an integer, a float or a complex type",
    )
