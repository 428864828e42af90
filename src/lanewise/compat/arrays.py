"""`dpctl.tensor.usm_ndarray` and `dpnp.ndarray`: our Array, with their attributes and operators."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lanewise.compat import operations
from lanewise.compat.constructors import Constructors, memory_order
from lanewise.compat.importer import no_stand_in
from lanewise.compat.memory import HostCopies
from lanewise.compat.placement import PlacedArray, Placement
from lanewise.parallel.operators import OPERATORS
from lanewise.parallel.rules import in_host_code
from lanewise.runtime import creation, layout
from lanewise.runtime.array import Array
from lanewise.support.frames import public

Self = TypeVar("Self", bound="DeviceArray")


class Flags(NamedTuple):
    c_contiguous: bool
    f_contiguous: bool
    writable: bool

    def __getattr__(self, name: str) -> bool:
        c, f, writable = self
        derived = {"contiguous": c or f, "forc": c or f, "fc": c and f, "fnc": f and not c}
        derived |= {"c": c, "f": f, "w": writable, "writeable": writable}
        if name not in derived:
            raise AttributeError(f"there is no flag {name!r}")
        return derived[name]

    def __getitem__(self, name: str) -> bool:  # type: ignore[override]
        return getattr(self, name.lower())


class DeviceArray(PlacedArray):
    """What the two array classes share. A launch reads `Array`'s slots, not these properties."""

    __slots__ = ()
    __array_priority__ = 100  # masked arrays and matrices leave their operators to us
    __hash__ = None  # type: ignore[assignment]

    def __init__(
        self,
        shape: Any,
        dtype: Any = None,
        buffer: Any = None,
        offset: int = 0,
        strides: Any = None,
        order: str = "C",
        **place: Any,
    ) -> None:
        """A new array, or a view of the memory of `buffer`. Offset and strides are in elements."""
        if not isinstance(buffer, Array):
            place = {"usm_type": buffer, **place}
            buffer = Constructors(type(self)).zeros(shape, dtype, order=order, **place)
        dtype = buffer.dtype if dtype is None else np.dtype(dtype)
        shape, memory = layout.as_ints(shape), buffer._memory
        if strides is None:
            axes = range(len(shape))[:: -1 if order == "F" else 1]
            strides = layout.dense_strides(shape, 1, axes)
        strides = tuple(stride * dtype.itemsize for stride in strides)
        address = buffer._address + offset * dtype.itemsize
        low, high = layout.extent(address, shape, strides, dtype.itemsize)
        if low < memory.address or high > memory.address + memory.nbytes or min((0, *shape)) < 0:
            raise ValueError(f"the buffer does not hold an array of {dtype} with shape {shape}")
        view = buffer._retyped(address - buffer._address, shape, strides, dtype)
        super().__init__(memory, view._address, dtype, shape, strides, buffer._writable)
        self._given_placement = Placement.of(buffer)

    @property
    def usm_data(self) -> usm_ndarray:
        """The bytes of the whole allocation."""
        memory = self._memory
        whole = Array(
            memory, memory.address, np.dtype("u1"), (memory.nbytes,), (1,), self._writable
        )
        return self._placement.wrap(whole, UsmData)

    @property
    def strides(self) -> tuple[int, ...]:
        """The step along each axis, in elements."""
        return tuple(stride // self.itemsize for stride in self._strides)

    @property
    def flags(self) -> Flags:
        return Flags(self.is_contiguous, self.T.is_contiguous, self._writable)

    def __getitem__(self, key: Any) -> Any:
        if in_host_code.get() and (elements := self._elements(key)) is not None:
            return elements[key]
        if _is_advanced(key):
            return operations.through_numpy(np.ndarray.__getitem__, type(self), self, key)
        return super().__getitem__(key) if in_host_code.get() else self._index(key)

    def __iter__(self) -> Iterator[Any]:
        return super().__iter__() if in_host_code.get() else map(self._index, range(len(self)))

    def __setitem__(self, key: Any, value: Any) -> None:
        if type(key) is not int and _is_advanced(key):
            operations.through_numpy(np.ndarray.__setitem__, type(self), self, key, value)
        else:
            super().__setitem__(key, value)

    def __format__(self, spec: str) -> str:
        return format(self._to_host(), spec)

    def to_device(self: Self, device: Any, stream: Any = None) -> Self:
        place = Placement.of(self, device)
        return place.wrap(creation.asarray(self, device=place.device), type(self))

    def astype(self: Self, dtype: Any, *args: Any, **options: Any) -> Self:
        return Constructors(type(self)).astype(self, dtype, *args, **options)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy's ufuncs give NumPy arrays, except that `numpy_array + array` gives one of ours.

        NumPy makes that a call of `np.add`, and `numpy_array += array` one with an `out`.
        """
        is_operator = ufunc in _BINARY_UFUNCS and method == "__call__" and not options
        if is_operator and isinstance(inputs[0], np.ndarray | np.generic):
            left = np.asanyarray(inputs[0])[()]  # a scalar, even if NumPy made it an array
            return operations.elementwise(ufunc, type(self), left, inputs[1])
        written = inputs[:1] if method == "at" else options.get("out", ())
        if any(isinstance(x, DeviceArray) for x in written):
            return NotImplemented  # on a GPU, NumPy would write to a copy
        options = {name: _for_numpy(value) for name, value in options.items()}
        return getattr(ufunc, method)(*map(_for_numpy, inputs), **options)

    def reshape(self: Self, *shape: Any, order: str = "C") -> Self:
        if memory_order(order or "C", self, "CFA") == "F":
            sizes = layout.as_ints(shape[0] if len(shape) == 1 else shape)
            return self.T.reshape(sizes[::-1]).T
        return super().reshape(*shape)

    # Unlike those of `Array`, these two take an order.
    def ravel(self: Self, order: str | None = "C") -> Self:
        return operations.attribute(self, "ravel")(order)

    def flatten(self: Self, order: str | None = "C") -> Self:
        return operations.attribute(self, "flatten")(order)

    def __getattr__(self, name: str) -> Any:
        """The rest of NumPy's attributes and methods."""
        if name.startswith("_") or not hasattr(np.ndarray, name):
            package = "dpnp" if isinstance(self, ndarray) else "dpctl.tensor"
            raise AttributeError(no_stand_in(f"{package}.{type(self).__name__}.{name}"))
        return operations.attribute(self, name)


def _for_numpy(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, DeviceArray) else value


def _is_advanced(key: Any) -> bool:
    """Whether this is one of NumPy's advanced indices, which give copies."""
    return any(
        isinstance(part, list | tuple | bool)
        or (isinstance(part, Array | np.ndarray) and (part.ndim or part.dtype.kind == "b"))
        for part in (key if isinstance(key, tuple) else (key,))
    )


def _operator(ufunc: np.ufunc, form: str) -> Callable[..., Any]:
    def operate(self: DeviceArray, *other: Any) -> Any:
        if not all(isinstance(x, _OPERANDS) for x in other):
            return NotImplemented
        operands = (*other, self) if form == "r" else (self, *other)
        out = self if form == "i" else None
        return operations.elementwise(ufunc, type(self), *operands, out=out)

    return public(operate)


_OPERANDS = (Array, np.ndarray, np.generic, int, float, complex, list, tuple)
_BINARY_UFUNCS = {found.ufunc for found in OPERATORS.values() if found.ufunc.nin == 2}

for _found in OPERATORS.values():
    _is_arithmetic = _found.ufunc.nin == 2 and not _found.compares
    for _form in ("", "r", "i") if _is_arithmetic else ("",):
        setattr(DeviceArray, _found.special(_form), _operator(_found.ufunc, _form))
DeviceArray.__abs__ = _operator(np.absolute, "")  # type: ignore[attr-defined]


class usm_ndarray(DeviceArray):
    __slots__ = ()

    def __init__(
        self, shape: Any, dtype: Any = None, strides: Any = None, buffer: Any = None, **rest: Any
    ) -> None:
        rest["sycl_queue"] = rest.pop("buffer_ctor_kwargs", {}).get("queue")
        super().__init__(shape, dtype, buffer, strides=strides, **rest)

    def __repr__(self) -> str:
        indent = " " * len("usm_nd")
        return "usm_nd" + repr(self._to_host()).replace("\n ", f"\n {indent}")


class UsmData(HostCopies, usm_ndarray):
    """The class of an array's `usm_data`."""

    __slots__ = ()


class ndarray(DeviceArray):
    __slots__ = ()

    def __repr__(self) -> str:
        return repr(self._to_host())

    def asnumpy(self) -> np.ndarray:
        return creation.asnumpy(self)

    def get_array(self) -> usm_ndarray:
        """The same view as a `usm_ndarray`."""
        return self._placement.wrap(self, usm_ndarray)

    _array_obj = property(get_array)
