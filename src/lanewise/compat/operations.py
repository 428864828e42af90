"""The rest of `dpnp` and `dpctl.tensor`: kernels where we have them, and else NumPy."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from lanewise.compat.constructors import memory_order
from lanewise.compat.placement import PlacedArray, Placement
from lanewise.parallel import expressions
from lanewise.parallel.placement import narrowed
from lanewise.parallel.rules import Rules
from lanewise.runtime import creation, layout
from lanewise.runtime.array import Array
from lanewise.runtime.backend import Device
from lanewise.support.frames import public, warn

#: These only rearrange strides, and never touch an element.
_VIEWS = {
    *("squeeze", "expand_dims", "permute_dims", "transpose", "matrix_transpose", "swapaxes"),
    *("moveaxis", "rollaxis", "flip", "fliplr", "flipud", "broadcast_to", "diagonal"),
}
#: These give views too, but move an argument that is not on the device there first.
_MOVING_VIEWS = {
    *("split", "array_split", "hsplit", "vsplit", "dsplit"),
    *("atleast_1d", "atleast_2d", "atleast_3d"),
}
#: These change their first argument.
_WRITERS = {
    *(np.copyto, np.fill_diagonal, np.place, np.put, np.put_along_axis, np.putmask),
    *(np.ndarray.__setitem__, np.ndarray.partition, np.ndarray.put, np.ndarray.sort),
}
_NOT_IN_NUMPY = {"erf": math.erf, "erfc": math.erfc}
_PLACEMENT_KEYWORDS = ("device", "usm_type", "sycl_queue")


class _DpnpRules(Rules):
    """NumPy's types, with float32 on a device that has no float64."""

    def computed_in(self, dtype: np.dtype, device: Device) -> np.dtype:
        return narrowed(dtype, device)


def lookup(name: str, cls: type[PlacedArray], module: Any = np) -> Any:
    """The stand-in for a name of NumPy's, or NotImplemented."""
    found: Any = getattr(module, name, _NOT_IN_NUMPY.get(name) if module is np else None)
    if found is None and name != "newaxis":
        return NotImplemented
    if isinstance(found, type(np)):
        return NotImplemented
    if isinstance(found, type) or not callable(found):
        return found
    if isinstance(found, np.ufunc) or name in _NOT_IN_NUMPY:
        return _ufunc(found, cls)
    if found is np.where:
        wrapper = functools.partial(elementwise, found, cls)
    elif module is np and name in _VIEWS | _MOVING_VIEWS:
        wrapper = functools.partial(_view, found, cls)
    elif module is np and name == "ravel":
        wrapper = functools.partial(_ravel, cls)
    elif module is np and name == "argsort":
        wrapper = functools.partial(_argsort, cls)
    elif module is np and name in ("sum", "min", "max", "amin", "amax"):
        wrapper = functools.partial(_reduce, name[-3:], cls)
    else:
        wrapper = functools.partial(through_numpy, found, cls)
    wrapper._in_kernel = found  # type: ignore[attr-defined]
    return functools.update_wrapper(wrapper, found, updated=())


def attribute(array: PlacedArray, name: str) -> Any:
    """An attribute of NumPy's arrays, on one of ours."""
    member, cls = getattr(np.ndarray, name), type(array)
    if name in ("real", "imag") and array.dtype.kind == "c":
        part = np.finfo(array.dtype).dtype
        return array._view(part.itemsize * (name == "imag"), array.shape, array._strides, part)
    if name in ("real", "mT"):
        return _view(member.__get__, cls, array)
    if not callable(member):
        return through_numpy(member.__get__, cls, array)
    if name in ("sum", "min", "max", "conj", "conjugate", "ravel", "argsort", *_VIEWS):
        return functools.partial(lookup(name, cls), array)
    return functools.partial(through_numpy, member, cls, array)


def _ufunc(function: Any, cls: type[PlacedArray]) -> Callable[..., Any]:
    def unary(x: Any, /, out: Any = None, **kwargs: Any) -> Any:
        return elementwise(function, cls, x, out=out, **kwargs)

    def binary(x1: Any, x2: Any, /, out: Any = None, **kwargs: Any) -> Any:
        return elementwise(function, cls, x1, x2, out=out, **kwargs)

    made: Any = binary if getattr(function, "nin", 1) == 2 else unary
    made.__name__ = made.__qualname__ = function.__name__
    made._in_kernel = function
    return made


@public
def elementwise(
    function: Any, cls: type[PlacedArray], *operands: Any, out: Any = None, **options: Any
) -> Any:
    """`function(*operands)` as a kernel on the operands' device."""
    placed = not options and any(isinstance(x, Array) and x.shape for x in operands)
    if placed and (fused := expressions.apply(function, operands, _DpnpRules())):
        if out is None:
            result = expressions.value_of(fused)
            return Placement.of(result).wrap(result, cls)
        if expressions.is_array(out) and expressions.assign(out, fused, "same_kind"):
            return out
    if function in _NOT_IN_NUMPY.values():
        function = np.vectorize(function, [np.result_type(np.asarray(operands[0]), 1.0)])
    return through_numpy(function, cls, *operands, **options, **{} if out is None else {"out": out})


def _reduce(
    name: str, cls: type[PlacedArray], x: Any, axis: Any = None, *args: Any, **options: Any
) -> Any:
    from lanewise import algorithms

    options = {key: value for key, value in options.items() if value is not None}
    if args or not expressions.is_array(x) or options.keys() - {"keepdims", "dtype"}:
        return through_numpy(getattr(np, name), cls, x, axis, *args, **options)
    place = Placement.of(x)
    result = getattr(algorithms, name)(creation.asarray(x)._as(Array), axis=axis, **options)
    return place.wrap(creation.asarray(result, device=place.device), cls)


def _ravel(cls: type[PlacedArray], a: Any, order: str | None = "C") -> Any:
    if not isinstance(a, PlacedArray):
        return through_numpy(np.ravel, cls, a, order)
    order = memory_order(order or "C", a)
    if order == "K":
        a, order = a.transpose(_axes_in_memory_order(a)), "C"
    return a.reshape(-1, order=order)


def _axes_in_memory_order(a: Array) -> layout.Ints:
    """The axes in NumPy's order "K", which ignores those of stride 0."""
    dummy = _dummy([min(size, 2) for size in a.shape], a._strides)
    walk = np.nditer([dummy, None], ["zerosize_ok"], op_dtypes=[None, np.uint8], order="K")
    return layout.axes_by_stride(walk.operands[1].strides)


def _dummy(shape: Sequence[int], strides: Sequence[int]) -> np.ndarray:
    """A NumPy array with this layout, whose elements take no bytes."""
    return np.lib.stride_tricks.as_strided(np.empty(0, "V0"), shape, strides)


def _argsort(cls: type[PlacedArray], /, *args: Any, **options: Any) -> Any:
    """Equal elements keep their order, as in dpctl and dpnp, unless the call picks a method."""
    if len(args) < 3 and options.get("kind") is None:
        options.setdefault("stable", True)
    return through_numpy(np.argsort, cls, *args, **options)


def _view(function: Any, cls: type[PlacedArray], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a NumPy function that makes views on a dummy, and makes the same views of the array."""
    if len(args) > 1 and function in (np.atleast_1d, np.atleast_2d, np.atleast_3d):
        return tuple(_view(function, cls, x) for x in args)
    if not args or not isinstance(x := args[0], Array):
        if args and function.__name__ in _VIEWS:
            return function(*args, **kwargs)
        return through_numpy(function, cls, *args, **kwargs)
    dummy = _dummy(x.shape, x._strides)

    def on_device(view: Any) -> Any:
        if isinstance(view, tuple | list):
            return type(view)(map(on_device, view))
        if not isinstance(view, np.ndarray):
            return x
        address = x._address + view.ctypes.data - dummy.ctypes.data
        writable = x._writable and view.flags.writeable
        return x._derived(Array(x._memory, address, x.dtype, view.shape, view.strides, writable))

    return on_device(function(dummy, *args[1:], **kwargs))


def through_numpy(function: Any, cls: type[PlacedArray], /, *args: Any, **kwargs: Any) -> Any:
    """Calls one of NumPy's functions on the host, and puts its arrays where the arguments are."""
    where = {name: kwargs.pop(name) for name in _PLACEMENT_KEYWORDS if name in kwargs}
    arrays = [*_arrays((*args, *kwargs.values()))]
    place = Placement.of(arrays[0] if arrays else None, **where)
    name = getattr(function, "__name__", "")
    writes = args[:1] if function in _WRITERS or name == "shuffle" else ()
    written = [*_arrays((*writes, kwargs.get("out")))]
    # The host copy of a GPU's array is read-only, unless it is copied back afterwards.
    hosts = {id(array): np.asarray(array) for array in arrays}
    written = [array for array in written if not array._memory.device.is_host]
    hosts |= {id(array): creation.asnumpy(array) for array in written}
    if any(array.ndim and not array._memory.device.is_host for array in arrays):
        _warn_of_copies(name)

    def to_host(value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(map(to_host, value))
        return hosts.get(id(value), value)

    def to_device(value: Any) -> Any:
        if isinstance(value, tuple | list):
            return getattr(value, "_make", type(value))(map(to_device, value))
        if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in "biufc":
            return value
        for array in arrays:
            if hosts[id(array)] is value:
                return array
        values = np.asarray(value)
        if values.ndim and not place.device.is_host:
            _warn_of_copies(name)
        dtype = narrowed(values.dtype, place.device)
        return place.wrap(creation.asarray(values, dtype, device=place.device), cls)

    result = function(*map(to_host, args), **{key: to_host(value) for key, value in kwargs.items()})
    for array in written:
        array[...] = hosts[id(array)]
    return to_device(result)


def _arrays(value: Any) -> Iterator[Array]:
    if isinstance(value, Array):
        yield value
    elif type(value) in (tuple, list):
        for item in value:
            yield from _arrays(item)


_warned: list[str] = []


def _warn_of_copies(name: str) -> None:
    if not _warned:
        _warned.append(name)
        warn(
            f"`{name}` runs in NumPy, so its arrays are copied to the host and back, as they are "
            "for everything but elementwise functions, `sum`, `min` and `max`; "
            "lanewise.algorithms sorts, scans and multiplies on the device"
        )
