"""Typed elements at strides in a device's memory: what copies and other libraries work with."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, ClassVar, TypeVar

import numpy as np

from lanewise.runtime import layout
from lanewise.runtime.backend import Device, Memory
from lanewise.runtime.layout import Ints
from lanewise.runtime.memory.dtypes import alignment
from lanewise.runtime.memory.packing import pack_address, pack_layout
from lanewise.runtime.tasks import Touch

Self = TypeVar("Self", bound="Strided")
_MOST_OVERLAP_WORK = 100  # solutions that NumPy tries


class Strided:
    """The base of `Array`, which adds all that reads or writes elements."""

    __slots__ = (
        "__weakref__",
        "_address",
        "_dtype",
        "_key",
        "_memory",
        "_shape",
        "_strides",
        "_words",
        "_writable",
    )
    #: The class of a new view, before `_derived` gives it that of a subclass.
    _plain_class: ClassVar[Any]

    def __init__(
        self,
        memory: Memory,
        address: int,
        dtype: np.dtype,
        shape: Ints,
        strides: Ints,
        writable: bool = True,
    ) -> None:
        self._memory, self._address, self._writable = memory, address, writable
        self._dtype, self._shape, self._strides = dtype, shape, strides
        is_lent = memory.lender is not None
        self._key, words = pack_layout(dtype, shape, strides, writable, memory.device, is_lent)
        self._words = pack_address(address) + words

    @classmethod
    def _allocate(
        cls: type[Self],
        shape: Ints,
        dtype: np.dtype,
        device: Device,
        axes: Iterable[int] | None = None,
    ) -> Self:
        """A new gapless array, with `axes` from slowest to fastest."""
        nbytes, strides = _dense(shape, dtype.itemsize, None if axes is None else tuple(axes))
        memory = device.allocate(nbytes)
        return cls(memory, memory.address, dtype, shape, strides)

    @classmethod
    def _borrow(
        cls: type[Self],
        owner: Any,
        lender: Any,
        device: Device,
        address: int,
        dtype: np.dtype,
        shape: Ints,
        strides: Ints,
        writable: bool,
    ) -> Self:
        """An array over memory that `owner` keeps alive."""
        low, high = layout.extent(address, shape, strides, dtype.itemsize)
        memory = Memory(device, low, high - low, owner)
        memory.lender, memory.is_borrowed = lender, True
        return cls(memory, address, dtype, shape, strides, writable)

    @property
    def device(self) -> Device:
        return self._memory.device

    @property
    def dtype(self) -> np.dtype:
        return self._dtype

    @property
    def shape(self) -> Ints:
        return self._shape

    @property
    def strides(self) -> Ints:
        """The step along each axis, in bytes."""
        return self._strides

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def itemsize(self) -> int:
        return self._dtype.itemsize

    @property
    def nbytes(self) -> int:
        return math.prod(self._shape) * self._dtype.itemsize

    @property
    def writable(self) -> bool:
        return self._writable

    @property
    def is_contiguous(self) -> bool:
        """Whether the elements are gapless and in C order."""
        return layout.is_dense(self._shape, self._strides, self._dtype.itemsize)

    def transpose(self: Self, *axes: int | Iterable[int]) -> Self:
        """A view with the axes in this order, or reversed."""
        order = layout.spread(axes) if axes else range(self.ndim)[::-1]
        if sorted(axis + self.ndim * (axis < 0) for axis in order) != list(range(self.ndim)):
            raise ValueError(f"{order} is not an order of the {self.ndim} axes")
        shape, strides = (tuple(of[axis] for axis in order) for of in (self._shape, self._strides))
        return self._view(0, shape, strides)

    def _as(self, cls: type[Self]) -> Self:
        """The same view as an instance of `cls`, whose own `__init__` is not called."""
        other = object.__new__(cls)
        form = self._dtype, self._shape, self._strides
        Strided.__init__(other, self._memory, self._address, *form, self._writable)
        return other

    def _derived(self: Self, array: Any) -> Self:
        """Gives a view or a copy of this array its class. A subclass passes on its state here."""
        return array if type(self) is type(array) else array._as(type(self))

    def _view(
        self: Self, offset: int, shape: Ints, strides: Ints, dtype: np.dtype | None = None
    ) -> Self:
        form = self._dtype if dtype is None else dtype, shape, strides, self._writable
        return self._derived(self._plain_class(self._memory, self._address + offset, *form))

    def _extent(self) -> tuple[int, int]:
        return layout.extent(self._address, self._shape, self._strides, self._dtype.itemsize)

    def _touch(self, writes: bool) -> Touch:
        device = self._memory.device
        return Touch(None if device.is_host else device, *self._extent(), writes)

    def _numpy(self) -> np.ndarray:
        """A NumPy view of an array in host memory, with no wait for queued work."""
        form = self._dtype, self._shape, self._strides, self._writable
        return numpy_view(self._memory, self._address, *form, lender=self._memory.lender)


Strided._plain_class = Strided


@lru_cache(256)
def _dense(shape: Ints, itemsize: int, axes: Ints | None) -> tuple[int, Ints]:
    if any(n < 0 for n in shape):
        raise ValueError(f"the shape {shape} has a negative size")
    return math.prod(shape) * itemsize, layout.dense_strides(shape, itemsize, axes)


def touch_of(array: Strided | np.ndarray, writes: bool) -> Touch:
    if isinstance(array, Strided):
        return array._touch(writes)
    return Touch(None, *np.lib.array_utils.byte_bounds(array), writes)


def may_overlap(one: Strided | np.ndarray, other: Strided | np.ndarray) -> bool:
    """Whether two arrays share memory, or are so interleaved that it takes long to tell."""
    if type(one) is type(other) is np.ndarray:
        return np.may_share_memory(one, other, _MOST_OVERLAP_WORK)  # type: ignore[arg-type]
    if not touch_of(one, writes=True).conflicts(touch_of(other, writes=False)):
        return False
    # NumPy looks only at the addresses, so they may be a GPU's.
    return may_overlap(
        *(x._numpy() if isinstance(x, Strided) else np.asarray(x) for x in (one, other))
    )


def numpy_view(
    owner: Any,
    address: int,
    dtype: np.dtype,
    shape: Ints,
    strides: Ints,
    writable: bool,
    lender: Any = None,
) -> np.ndarray:
    """A NumPy array over host memory that `owner` keeps alive."""
    interface = {
        "version": 3,
        "data": (address or 64, not writable),  # some libraries give empty arrays a null address
        "shape": shape,
        "strides": strides,
        "typestr": f"|V{dtype.itemsize}",
    }
    base = SimpleNamespace(__array_interface__=interface, owner=owner, lender=lender)
    return np.asarray(base).view(dtype)


def lender_of(array: Strided | np.ndarray) -> Any:
    """The other library's array whose memory this is (see `Memory.lender`), or None."""
    if isinstance(array, Strided):
        return array._memory.lender
    base: Any = array
    while isinstance(base, np.ndarray):
        base = base.base
    return getattr(base, "lender", None) if type(base) is SimpleNamespace else None


def is_addressable(address: int, shape: Ints, strides: Ints, dtype: np.dtype) -> bool:
    """Whether a kernel can reach the elements: they are aligned, and whole elements apart."""
    steps = [stride for n, stride in zip(shape, strides, strict=True) if n > 1]
    return 0 in shape or not (address % alignment(dtype) or math.gcd(*steps) % dtype.itemsize)
