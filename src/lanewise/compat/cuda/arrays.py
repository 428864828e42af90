"""Device arrays, and the host arrays that a device reaches quickly."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np

from lanewise.compat.cuda.devices import current_device, synchronize
from lanewise.compat.cuda.refusals import UnsupportedError, refused
from lanewise.compat.cuda.signatures import as_dtype
from lanewise.compat.cuda.streams import as_stream
from lanewise.runtime import creation, layout
from lanewise.runtime.array import Array, as_known_array, on_empty
from lanewise.runtime.interop.exchange import MockAddress
from lanewise.runtime.memory import copying
from lanewise.runtime.memory.strided import numpy_view
from lanewise.support.frames import public

__all__ = [
    "as_cuda_array",
    "device_array",
    "device_array_like",
    "from_cuda_array_interface",
    "is_cuda_array",
    "managed_array",
    "mapped",
    "mapped_array",
    "mapped_array_like",
    "pinned",
    "pinned_array",
    "pinned_array_like",
    "to_device",
]

#: The owners of pinned memory, by id. As in CUDA, only a copy of such memory is queued.
_pinned: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()


class DeviceNDArray(Array):
    """An `Array` with Numba's methods. NumPy gets copies of it, even of one in host memory."""

    __slots__ = ("stream",)
    _casts_scalars = True
    __cuda_ndarray__ = True
    stream: Any

    def __init__(
        self, shape: Any, strides: Any, dtype: Any, stream: Any = 0, gpu_data: Any = None
    ) -> None:
        if gpu_data is not None:
            raise UnsupportedError(
                "lanewise does not support `gpu_data`",
                help="use `cuda.as_cuda_array` or `cuda.from_cuda_array_interface`",
            )
        new = device_array(shape, dtype, strides, stream=stream)
        super().__init__(new._memory, new._address, new._dtype, new._shape, new._strides)
        self.stream = stream

    def _derived(self, array: Any) -> Any:
        return _wrapped(array, getattr(self, "stream", 0))

    def _plain(self) -> Array:
        return self._as(Array)

    def bind(self, stream: Any = 0) -> DeviceNDArray:
        return _wrapped(self, stream)

    @property
    def alloc_size(self) -> int:
        low, high = self._extent()
        return high - low

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """On other devices it serves the classes that wrap a device array for a kernel."""
        if self.device.backend == "cuda":
            return super().__cuda_array_interface__
        return self._cuda_interface(MockAddress.of(self._plain()))

    @property
    def device_ctypes_pointer(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.__cuda_array_interface__["data"][0])

    @property
    def flags(self) -> dict[str, bool]:
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    def is_c_contiguous(self) -> bool:
        return self.is_contiguous

    def is_f_contiguous(self) -> bool:
        return layout.is_dense(self._shape[::-1], self._strides[::-1], self.itemsize)

    @public
    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        source = as_known_array(ary)
        source = np.asarray(ary) if source is None else source
        _check_compatible(self, source)
        _copy(self._plain(), source.reshape(self._shape), stream or self.stream)

    @public
    def copy_to_host(self, ary: Any = None, stream: Any = 0) -> Any:
        stream = stream or self.stream
        if not stream:
            synchronize()
        if ary is None:
            return creation.asnumpy(self._plain())
        _check_compatible(self, ary)
        _copy(np.asarray(ary), self._plain().reshape(ary.shape), stream)
        return ary

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("`copy=False` is not supported: NumPy gets a copy of a device array")
        return np.asarray(creation.asnumpy(self._plain()), dtype)

    def __buffer__(self, flags: int) -> memoryview:
        raise BufferError("a device array has no buffer; use `copy_to_host()`")

    @public
    def __getitem__(self, key: Any) -> Any:
        view = self._index(key)
        return view if view._shape or view._dtype.names else view._to_host().copy()[()]

    def getitem(self, item: Any, stream: Any = 0) -> Any:
        return self.bind(stream or self.stream)[item]

    def setitem(self, key: Any, value: Any, stream: Any = 0) -> None:
        self[key] = value

    def transpose(self, *order: Any, axes: Any = None) -> Any:
        """A copy, as in Numba."""
        given = [each for each in (*order, axes) if each is not None]
        return self._derived(self._plain().transpose(*given).copy())

    def reshape(self, *shape: Any, order: str = "C") -> Any:
        if order not in ("C", "F", "A"):
            raise ValueError(f'the order must be "C", "F" or "A", not {order!r}')
        if order == "F" or (order == "A" and self.is_f_contiguous() and not self.is_contiguous):
            return self._derived(self._plain().T.reshape(layout.spread(shape)[::-1]).T)
        return super().reshape(*shape)

    def ravel(self, order: str = "C", stream: Any = 0) -> DeviceNDArray:
        return self.reshape(self.size, order=order).bind(stream or self.stream)

    def squeeze(self, axis: Any = None, stream: Any = 0) -> DeviceNDArray:
        shape = np.broadcast_to(0, self._shape).squeeze(axis).shape
        return self.reshape(shape).bind(stream or self.stream)

    def split(self, section: int, stream: Any = 0) -> Iterator[DeviceNDArray]:
        """Views of `section` elements each."""
        if self.ndim != 1:
            raise ValueError("only an array with one dimension can be split")
        whole = self.bind(stream or self.stream)
        return (whole[start : start + section] for start in range(0, self.size, section))

    get_ipc_handle = refused("get_ipc_handle", "pass the values through the host")

    def __reduce__(self) -> tuple[Any, ...]:
        return to_device, (self.copy_to_host(),)


class DeviceRecord(DeviceNDArray):
    """One record on a device."""

    __slots__ = ()

    def copy_to_host(self, ary: Any = None, stream: Any = 0) -> Any:
        into = record_view(ary) if isinstance(ary, np.void) else ary
        values = super().copy_to_host(into, stream)
        return values if ary is None else ary


def record_view(record: np.void) -> np.ndarray:
    """An array with no dimensions over the memory of a record."""
    address = np.frombuffer(record.data, np.uint8).ctypes.data
    return numpy_view(record, address, record.dtype, (), (), record.flags.writeable)


def _wrapped(array: Array, stream: Any) -> DeviceNDArray:
    new = array._as(DeviceRecord if array._dtype.names and not array._shape else DeviceNDArray)
    new.stream = stream
    return new


def _check_compatible(ours: Array, other: Any) -> None:
    if ours.dtype != other.dtype and not (
        ours.dtype.names and ours.dtype.names == other.dtype.names
    ):
        raise TypeError(f"cannot copy between the dtypes {ours.dtype} and {other.dtype}")
    if [n for n in ours.shape if n != 1] != [n for n in other.shape if n != 1]:
        raise ValueError(f"cannot copy between the shapes {ours.shape} and {other.shape}")


def _copy(target: Array | np.ndarray, source: Array | np.ndarray, stream: Any) -> None:
    queue = as_stream(stream).queue if stream else None
    if queue and all(isinstance(x, Array) or id(_owner(x)) in _pinned for x in (target, source)):
        queue.copy(target, source)
    else:
        copying.assign(target, source)


def _owner(array: np.ndarray) -> np.ndarray:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _order(shape: Any, strides: Any, order: str) -> str:
    """Strides only choose between C and Fortran order."""
    if strides is None or len(layout.as_ints(shape)) < 2:
        return order
    return "F" if strides[0] < strides[-1] else "C"


def _form(like: Any) -> tuple[Any, ...]:
    array = as_known_array(like)
    array = np.asarray(like) if array is None else array
    return array.shape, array.dtype, array.strides


@public
def device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C", stream: Any = 0
) -> DeviceNDArray:
    """It holds zeros, as new memory of a GPU mostly does, but `check` takes it as unwritten."""
    device, order = as_stream(stream).device, _order(shape, strides, order)
    array = creation.zeros(shape, as_dtype(dtype), order=order, device=device)
    for listener in on_empty:
        listener(array._memory)
    return _wrapped(array, stream)


def device_array_like(ary: Any, stream: Any = 0) -> DeviceNDArray:
    shape, dtype, strides = _form(ary)
    return device_array(shape, dtype, strides, stream=stream)


@public
def to_device(obj: Any, stream: Any = 0, copy: bool = True, to: Any = None) -> DeviceNDArray:
    if to is not None:
        if copy:
            to.copy_to_device(obj, stream)
        return to
    if is_cuda_array(obj):
        return obj if isinstance(obj, DeviceNDArray) else as_cuda_array(obj)
    values = np.asarray(obj)
    if not copy:
        return device_array_like(values, stream)
    array = creation.empty_like(values, device=as_stream(stream).device)
    _copy(array, values, stream)
    return _wrapped(array, stream)


def is_cuda_array(obj: Any) -> bool:
    return isinstance(obj, Array) or hasattr(obj, "__cuda_array_interface__")


@public
def as_cuda_array(obj: Any, sync: bool = True) -> DeviceNDArray:
    """A view of another library's array. On `cpu`, that may be a tensor in host memory."""
    if isinstance(obj, np.ndarray) or not (is_cuda_array(obj) or hasattr(obj, "__dlpack__")):
        raise TypeError(
            f"a {type(obj).__name__} is not on the device; copy it with `cuda.to_device`"
        )
    device = None if is_cuda_array(obj) else current_device()
    stream = obj.stream if isinstance(obj, DeviceNDArray) else 0
    return _wrapped(creation.asarray(obj, device=device, copy=False), stream)


def from_cuda_array_interface(desc: Any, owner: Any = None, sync: bool = True) -> DeviceNDArray:
    return as_cuda_array(SimpleNamespace(__cuda_array_interface__=desc, owner=owner))


@public
def pinned_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C"
) -> np.ndarray:
    sizes, is_c = layout.as_ints(shape), _order(shape, strides, order) == "C"
    array = creation.empty_pinned(
        sizes[:: 1 if is_c else -1], as_dtype(dtype), device=current_device()
    )
    array.reshape(-1).view(np.uint8).fill(0)
    _pinned[id(_owner(array))] = _owner(array)
    return array if is_c else array.T


def pinned_array_like(ary: Any) -> np.ndarray:
    return pinned_array(*_form(ary))


class MappedNDArray(np.ndarray):
    """A host array that kernels take. A GPU gets a copy for each launch, which then waits."""

    def copy_to_host(self, ary: Any = None, stream: Any = 0) -> np.ndarray:
        if ary is None:
            return np.array(self)
        ary[...] = self
        return ary

    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        self[...] = ary


def mapped_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: str = "C",
    *hints: Any,
    **more_hints: Any,
) -> MappedNDArray:
    return pinned_array(shape, dtype, strides, order).view(MappedNDArray)


managed_array = mapped_array


def mapped_array_like(ary: Any, *hints: Any, **more_hints: Any) -> MappedNDArray:
    return mapped_array(*_form(ary))


@contextmanager
def pinned(*arylist: np.ndarray) -> Iterator[None]:
    """Copies of these arrays are made at once, as of any pageable memory."""
    yield


@contextmanager
def mapped(*arylist: np.ndarray, stream: Any = 0) -> Iterator[Any]:
    views = [array.view(MappedNDArray) for array in arylist]
    yield views[0] if len(views) == 1 else views


#: `numba.cuda.cudadrv.devicearray`.
devicearray = SimpleNamespace(
    DeviceNDArray=DeviceNDArray,
    DeviceNDArrayBase=DeviceNDArray,
    DeviceRecord=DeviceRecord,
    MappedNDArray=MappedNDArray,
    ManagedNDArray=MappedNDArray,
    from_array_like=device_array_like,
    is_cuda_ndarray=lambda obj: isinstance(obj, DeviceNDArray),
)
