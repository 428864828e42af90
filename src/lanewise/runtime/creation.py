"""The functions that make arrays."""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.errors import DeviceError
from lanewise.runtime import layout
from lanewise.runtime.array import Array, allocate, as_known_array, assign, copy_of, on_empty, wrap
from lanewise.runtime.devices import get_device
from lanewise.runtime.interop.exchange import is_usable_in_place
from lanewise.runtime.memory.copying import axes_for
from lanewise.runtime.memory.dtypes import as_dtype
from lanewise.support import trace
from lanewise.support.frames import public

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from lanewise.runtime.devices import DeviceLike

Shape = int | Iterable[int]


@public
def empty(
    shape: Shape, dtype: DTypeLike | None = None, *, order: str = "C", device: DeviceLike = None
) -> Array:
    """A new array whose elements are not set. The dtype is float64 by default."""
    return _unset(_new(shape, dtype, order, device))


@public
def empty_pinned(
    shape: Shape, dtype: DTypeLike | None = None, *, device: DeviceLike = None
) -> np.ndarray:
    """A NumPy array in pinned memory, which a GPU copies at full speed, and while kernels run.

    It is for `device`: by default the default one if that is a GPU, and else CUDA if it is there.
    """
    place, element = get_device(device), as_dtype(dtype)
    if device is None and place.is_host:
        with suppress(DeviceError):
            place = get_device("cuda")
    sizes = layout.as_ints(shape)
    return np.ndarray(
        sizes, element, place.allocate_pinned(max(1, math.prod(sizes) * element.itemsize))
    )


@public
def full(
    shape: Shape,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    *,
    order: str = "C",
    device: DeviceLike = None,
) -> Array:
    """A new array filled with one value, whose type is the default dtype."""
    dtype = _as_array(fill_value).dtype if dtype is None else dtype
    return _filled(_new(shape, dtype, order, device), fill_value)


@public
def zeros(
    shape: Shape, dtype: DTypeLike | None = None, *, order: str = "C", device: DeviceLike = None
) -> Array:
    """A new array of zeros. The dtype is float64 by default."""
    return _filled(_new(shape, dtype, order, device), 0)


@public
def ones(
    shape: Shape, dtype: DTypeLike | None = None, *, order: str = "C", device: DeviceLike = None
) -> Array:
    """A new array of ones. The dtype is float64 by default."""
    return _filled(_new(shape, dtype, order, device), 1)


@public
def empty_like(
    array: Any, dtype: DTypeLike | None = None, *, order: str = "K", device: DeviceLike = None
) -> Array:
    """As `empty`, with the shape and by default the dtype, order and device of `array`."""
    return _unset(_new_like(array, dtype, order, device))


@public
def full_like(
    array: Any,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    *,
    order: str = "K",
    device: DeviceLike = None,
) -> Array:
    """As `full`, with the shape and by default the dtype, order and device of `array`."""
    return _filled(_new_like(array, dtype, order, device), fill_value)


@public
def zeros_like(
    array: Any, dtype: DTypeLike | None = None, *, order: str = "K", device: DeviceLike = None
) -> Array:
    """As `zeros`, with the shape and by default the dtype, order and device of `array`."""
    return full_like(array, 0, dtype, order=order, device=device)


@public
def ones_like(
    array: Any, dtype: DTypeLike | None = None, *, order: str = "K", device: DeviceLike = None
) -> Array:
    """As `ones`, with the shape and by default the dtype, order and device of `array`."""
    return full_like(array, 1, dtype, order=order, device=device)


@public
def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """Evenly spaced values, as `numpy.arange` gives them."""
    values = np.arange(start, stop, step, dtype=None if dtype is None else as_dtype(dtype))
    return copy_of(values, as_dtype(values.dtype), get_device(device), "C")


@public
def asarray(
    data: Any,
    dtype: DTypeLike | None = None,
    *,
    order: str = "K",
    device: DeviceLike = None,
    copy: bool | None = None,
) -> Array:
    """`data` as an Array, sharing its memory where that is possible.

    Args:
        data: An Array; a NumPy, PyTorch or CuPy array; a buffer; a number or nested sequences.
        dtype: By default that of the data, in the machine's byte order and with fields aligned.
        order: "C", "F", or "K" to keep the layout.
        device: By default that of an array on a device, and otherwise the default device.
        copy: True always copies. False raises ValueError if a copy is needed.
    """
    element = None if dtype is None else as_dtype(dtype)
    known = as_known_array(data)
    source = np.array(data, element) if known is None else known
    element = as_dtype(source.dtype) if element is None else element
    target = get_device(_home(source, device))
    shared = None
    if not copy and known is not None and source.dtype == element:
        if isinstance(source, Array) and source._memory.device is target:
            shared = source
        elif isinstance(source, np.ndarray) and target.is_host and is_usable_in_place(source):
            shared = wrap(source, target)
    if shared is not None and (
        order == "K" or shared._as(Array).transpose(axes_for(order, shared.ndim)).is_contiguous
    ):
        return shared
    if copy is False:
        raise ValueError(f"the data cannot become an array of {element} on {target} without a copy")
    return copy_of(source, element, target, order)


@public
def asnumpy(array: Any) -> np.ndarray:
    """A new NumPy array with the values of an array on any device."""
    source = _as_array(array)
    if isinstance(source, Array) and not source._memory.device.is_host:
        return source._to_host(leaves=True)
    values = source._to_host(leaves=True) if isinstance(source, Array) else source
    with trace.record("copy", "host to host", bytes=values.nbytes, device="host"):
        return np.array(values)


@public
def from_dlpack(array: Any, *, device: DeviceLike = None, copy: bool | None = None) -> Array:
    """An Array over the memory of any array that has `__dlpack__`.

    Host memory goes to the default device if that uses host memory, and otherwise to `cpu`.
    """
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"{type(array).__name__} has no __dlpack__ method; use asarray()")
    source = _as_array(array)
    if device is None and isinstance(source, np.ndarray) and not get_device().is_host:
        device = "cpu"
    return asarray(source, device=device, copy=copy)


def _new(shape: Shape, dtype: DTypeLike | None, order: str, device: DeviceLike) -> Array:
    element = as_dtype(dtype)
    sizes = layout.as_ints(shape) + element.shape
    return allocate(sizes, element.base, get_device(device), axes_for(order, len(sizes)))


def _new_like(array: Any, dtype: DTypeLike | None, order: str, device: DeviceLike) -> Array:
    like = _as_array(array)
    element = as_dtype(like.dtype if dtype is None else dtype)
    axes = axes_for(order, like.ndim, like)
    return allocate(like.shape, element, get_device(_home(like, device)), axes)


def _unset(array: Array) -> Array:
    for listener in on_empty:
        listener(array._memory)
    return array


def _as_array(data: Any) -> Array | np.ndarray:
    known = as_known_array(data)
    return np.asarray(data) if known is None else known


def _home(array: Array | np.ndarray, device: DeviceLike) -> DeviceLike:
    return array._memory.device if device is None and isinstance(array, Array) else device


def _filled(array: Array, value: Any) -> Array:
    assign(array, value)
    return array
