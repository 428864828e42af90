"""Array: a typed, strided buffer on a device."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from lanewise.errors import LaunchError
from lanewise.runtime import layout
from lanewise.runtime.backend import Device, Memory
from lanewise.runtime.devices import get_device
from lanewise.runtime.interop import dlpack, exchange
from lanewise.runtime.interop.buffers import Exporter
from lanewise.runtime.interop.dlpack import exported
from lanewise.runtime.layout import Ints
from lanewise.runtime.memory import copying
from lanewise.runtime.memory.dtypes import as_dtype, element_dtype
from lanewise.runtime.memory.strided import Strided, is_addressable, lender_of
from lanewise.runtime.streams import dispatch, events
from lanewise.support.frames import public

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from lanewise.runtime.devices import DeviceLike

Self = TypeVar("Self", bound="Array")

_INDICES, _NUMBERS = {int, np.int64, np.int32}, (int, float, np.integer, np.floating)


class Array(Strided, Exporter):
    """A typed, strided buffer on a device. Make one with `empty`, `zeros`, `asarray` and so on.

    Indexing gives views, as in NumPy, and assignment copies from any device. Arithmetic is left to
    kernels. Whatever reads or writes an array first waits for the queued launches that use it.
    """

    __slots__ = ("_in_numpy",)
    _in_numpy: np.ndarray
    #: Whether a NumPy scalar that is assigned is cast, even if NumPy would find that it cannot fit.
    _casts_scalars = False

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("an array with no dimensions has no length")
        return self._shape[0]

    def __repr__(self) -> str:
        values = np.array2string(copying.to_host(self), separator=", ", prefix="Array(")
        shape = "" if self.size else f" shape={self._shape},"
        return f"Array({values},{shape} dtype={self._dtype}, device='{self._memory.device}')"

    def __str__(self) -> str:
        return str(copying.to_host(self))

    # Views

    @public
    def __getitem__(self, key: Any) -> Any:
        """A view; or the element as a NumPy scalar, if there is an integer for every axis."""
        if (elements := self._elements(key)) is not None:
            return elements[key]
        view = self._index(key)
        keys = key if isinstance(key, tuple) else (key,)
        if view._shape or any(item is ... or isinstance(item, str) for item in keys):
            return view
        return view._to_host().copy()[()]

    def __iter__(self) -> Iterator[Any]:
        if (elements := self._elements(0)) is None:
            return map(self.__getitem__, range(len(self)))
        return (self[at] if events.active else x for at, x in enumerate(elements))

    @property
    def T(self: Self) -> Self:
        return self.transpose()

    def reshape(self: Self, *shape: int | Iterable[int]) -> Self:
        """The elements in C order, in a new shape: a view if the strides allow it, else a copy."""
        target = layout.resolve_shape(layout.spread(shape), math.prod(self._shape))
        strides = layout.reshaped(self._shape, self._strides, self._dtype.itemsize, target)
        return self.copy().reshape(target) if strides is None else self._view(0, target, strides)

    def ravel(self: Self) -> Self:
        """The elements in one row: a view if they have no gaps, else a copy."""
        return self.reshape(-1) if self.is_contiguous else self.flatten()

    def flatten(self: Self) -> Self:
        return self.copy().reshape(-1)

    def view(self: Self, dtype: DTypeLike) -> Self:
        """The same bytes as another type. If its size differs, so does the last axis's length."""
        element, shape, strides = as_dtype(dtype), self._shape, self._strides
        if element.itemsize != self.itemsize:
            if not shape or not layout.is_dense(shape[-1:], strides[-1:], self.itemsize):
                raise ValueError("the last axis must be contiguous to change the size of elements")
            length, rest = divmod(shape[-1] * self.itemsize, element.itemsize)
            if rest:
                raise ValueError(f"the last axis does not hold a whole number of {element}")
            shape, strides = (*shape[:-1], length), (*strides[:-1], element.itemsize)
        return self._retyped(0, shape, strides, element)

    # Copies

    @public
    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(value, _NUMBERS) and self._writable:
            number = np.array(value, self._dtype) if self._casts_scalars else value
            if (elements := self._elements(key)) is not None:
                elements[key] = number
                return
            value = np.empty((), self._dtype)
            value[...] = number
        assign(self._index(key), value)

    def fill(self, value: Any) -> None:
        """Sets every element."""
        self[...] = value

    def copy(self: Self, order: str = "C") -> Self:
        """A new array on the same device."""
        return self._copied(self._dtype, self._memory.device, order)

    def astype(self: Self, dtype: DTypeLike) -> Self:
        """A new array on the same device, converted as NumPy does."""
        return self._copied(as_dtype(dtype), self._memory.device, "K")

    def to_device(self: Self, device: DeviceLike) -> Self:
        """This array if it is on that device, and otherwise a copy there."""
        target = get_device(device)
        return self if target is self._memory.device else self._copied(self._dtype, target, "K")

    @public
    def item(self) -> Any:
        """The only element, as a Python value."""
        return self._to_host().item()

    @public
    def tolist(self) -> Any:
        return self._to_host().tolist()

    def __eq__(self, other: object) -> bool:
        """Refuses, where comparing identities would quietly give a wrong answer."""
        if isinstance(other, Array | int | float | complex | list | tuple | range):
            raise TypeError("an Array has no operators; compare asnumpy(array), or use a kernel")
        return NotImplemented

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(copying.to_host(self))

    def __int__(self) -> int:
        return int(copying.to_host(self).item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self._shape:
            raise TypeError("only an array with no dimensions can be an index")
        return operator.index(self._to_host())

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (type(self), self._to_host(), self._memory.device)

    def __copy__(self: Self) -> Self:
        return self.copy("K")

    # Other libraries

    @public
    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy or (dtype is not None and dtype != self._dtype):
            if copy is False:
                raise ValueError(f"converting {self._dtype} to {dtype} takes a copy")
            values = self._to_host(leaves=True)
            return np.array(values, dtype, copy=self._memory.device.is_host or None)
        if self._memory.device.is_host:
            return exported(self)._numpy()
        if copy is False:
            raise ValueError(f"NumPy cannot see an array on {self._memory.device} without a copy")
        snapshot = self._to_host(leaves=True)
        snapshot.flags.writeable = False  # a write would never reach the device
        return snapshot

    def __buffer__(self, flags: int) -> memoryview:
        if not self._memory.device.is_host or self._dtype.kind == "V":
            raise BufferError(f"an array of {self._dtype} on {self._memory.device} has no buffer")
        # NumPy asks for a buffer first and drops any error, so leave errors to `__array__`.
        if not dispatch.may_access(self._touch(writes=True)):
            raise BufferError("a queued launch that uses this array failed; wait for it to see why")
        if dispatch.watchers:
            dispatch.tell_of_host_access(self._touch(writes=True), leaves=True)
        self._memory.is_exported = True
        return self._numpy().data

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return dlpack.export(self, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.device_code(self._memory.device)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._memory.device.backend != "cuda":
            raise AttributeError(f"an array on {self._memory.device} is not in CUDA memory")
        return self._cuda_interface(exported(self)._address if self.size else 0)

    def _cuda_interface(self, address: int) -> dict[str, Any]:
        return {
            "version": 3,
            "data": (address, not self._writable),
            "shape": self._shape,
            "strides": None if self.is_contiguous else self._strides,
            "typestr": self._dtype.str,
            "descr": self._dtype.descr,
            "stream": None,  # no work on it is left
        }

    # For the rest of lanewise

    def _elements(self, key: Any) -> np.ndarray | None:
        """A NumPy view, if `key` picks one number and the host may simply use it."""
        keys, shape = key if type(key) is tuple else (key,), self._shape
        if len(keys) != len(shape) or not dispatch.is_unwatched():
            return None
        for at, size in zip(keys, shape, strict=False):
            if type(at) not in _INDICES or not -size <= at < size:
                return None
        memory = self._memory
        is_plain = memory.device.is_host and memory.lender is None and self._dtype.kind != "V"
        return self._shared_with_numpy() if is_plain else None

    def _shared_with_numpy(self) -> np.ndarray:
        """`_numpy`, made only once."""
        try:
            return self._in_numpy
        except AttributeError:
            self._in_numpy = self._numpy()
            return self._in_numpy

    def _retyped(self: Self, offset: int, shape: Ints, strides: Ints, dtype: np.dtype) -> Self:
        if not is_addressable(self._address + offset, shape, strides, dtype):
            raise ValueError(f"a view of this array as {dtype} would not be aligned")
        return self._view(offset, shape, strides, dtype)

    def _index(self: Self, key: Any) -> Self:
        if not isinstance(key, str):
            return self._view(*layout.index(self._shape, self._strides, key))
        if not self._dtype.fields or key not in self._dtype.fields:
            raise IndexError(f"the dtype {self._dtype} has no field {key!r}")
        field, offset = self._dtype.fields[key][:2]
        strides = self._strides + layout.dense_strides(field.shape, field.base.itemsize)
        return self._retyped(offset, self._shape + field.shape, strides, field.base)

    def _detached(self: Self) -> Self:
        if hasattr(dispatch.recorder.get(), "tasks"):  # a graph would run it as a plain copy
            raise LaunchError("a graph cannot record `detach`", help="call it outside the graph")
        with dispatch.without_watchers():
            return self.copy("K")

    def _to_host(self, leaves: bool = False) -> np.ndarray:
        """The finished values, to read: a view of host memory, or a copy from a device.

        For `leaves`, see `dispatch.Watcher`.
        """
        if dispatch.watchers:
            dispatch.tell_of_host_access(self._touch(writes=False), leaves)
        return copying.to_host(self)

    @public
    def _copied(self: Self, dtype: np.dtype, device: Device, order: str) -> Self:
        return self._derived(copy_of(self, dtype, device, order))


#: Each is called with the memory of a new array that may stay unwritten. The sanitizer listens.
on_empty: list[Callable[[Memory], None]] = []

Array._plain_class = Array
allocate = Array._allocate


def copy_of(source: Strided | np.ndarray, dtype: np.dtype, device: Device, order: str) -> Array:
    """A new array with the values of `source`."""
    shape = source.shape
    target = allocate(shape, dtype, device, copying.axes_for(order, len(shape), source))
    if on_empty and isinstance(source, Strided) and source._dtype == dtype:
        for listener in on_empty:
            listener(target._memory)  # what nothing wrote in `source` stays unwritten in the copy
    copying.assign(target, source)
    return target


def assign(target: Array, value: Any) -> None:
    """`target[...] = value`, with NumPy's broadcasting and conversions."""
    source = exchange.memory_of(value)
    copying.assign(target, np.array(value, target._dtype) if source is None else source)


def as_known_array(data: Any) -> Array | np.ndarray | None:
    """The memory of `data`: a NumPy array on the host, an Array elsewhere, or else None."""
    if type(data) is Array:
        return data
    found = exchange.memory_of(data)
    return found if found is None or isinstance(found, Array | np.ndarray) else found._as(Array)


def wrap(array: np.ndarray, device: Device) -> Array:
    """An Array on a host device, over the memory of a NumPy array that is usable in place."""
    place = array.ctypes.data, element_dtype(array.dtype), array.shape, array.strides
    return Array._borrow(array, lender_of(array), device, *place, array.flags.writeable)


def _unpickle(cls: type[Self], values: np.ndarray, device: Device) -> Self:
    return copy_of(values, values.dtype, device, "K")._as(cls)
