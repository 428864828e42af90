"""Turns Python values into what a kernel is compiled for and the words that it is passed.

`pack` is the quick way, for every launch: values with equal keys have the same `describe`.
"""

from __future__ import annotations

import ctypes
import dataclasses
import struct
import sys
from collections.abc import Callable, Iterator
from enum import Enum
from functools import lru_cache
from types import MethodType
from typing import Any

import numpy as np

from lanewise.errors import LanewiseError, LaunchError
from lanewise.frontend.function import DeviceFunction, UserFunction
from lanewise.ir.signature import Arg, LocalArg, ScalarArg, StaticArg, TupleArg
from lanewise.language import LocalAccessor
from lanewise.language.ranges import LaunchTypeError
from lanewise.runtime.array import Array, as_known_array
from lanewise.runtime.interop.tensors import Fingerprint, reader_for
from lanewise.runtime.layout import Ints
from lanewise.runtime.memory.dtypes import alignment, element_dtype
from lanewise.runtime.memory.packing import SLOW, Packed, pack_address, pack_layout
from lanewise.runtime.memory.strided import is_addressable

_int64, _float64 = struct.Struct("q").pack, struct.Struct("d").pack
_ALIGNED, _WRITABLE = 0x100, 0x400  # of NumPy's flags
# `array.ctypes.data` takes a microsecond. NumPy's ABI has the pointer first after the header.
_word_at, _DATA_FIELD = (ctypes.c_char * 8).from_address, object.__basicsize__
_PYTHON_SCALARS = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}
_STATIC = (type(None), str, Enum, np.dtype, UserFunction, StaticArg)


def normalize(value: Any, name: str) -> Any:
    """`value` as one of the things that `describe` knows, or an error that names the parameter."""
    if isinstance(value, (Array, LocalAccessor, *_STATIC)):
        return value
    try:
        if isinstance(value, np.generic):
            dtype = element_dtype(value.dtype)
            return np.array(value).astype(dtype)[()]
        for kind in _PYTHON_SCALARS:
            if isinstance(value, kind):
                if isinstance(value, int) and not -(2**63) <= value < 2**64:
                    raise LaunchError(f"{value} does not fit in 64 bits", help="pass a float")
                return kind(value)
        array = None if isinstance(value, tuple) else as_known_array(value)
        if array is not None:
            element_dtype(array.dtype)
            return array
    except LanewiseError as error:
        raise type(error)(f"argument `{name}`: {error.message}", help=error.help) from None
    if isinstance(value, tuple):
        items = [normalize(item, f"{name}[{at}]") for at, item in enumerate(value)]
        return _like(value, items)
    if callable(value):
        return value
    if _is_struct(type(value)):
        return normalize(_as_tuple(value), name)
    convertible = isinstance(value, list | range) or hasattr(value, "__array__")
    raise LaunchTypeError(
        f"argument `{name}` is a {type(value).__name__}, which cannot be passed to a kernel",
        help="make it an array with np.asarray() or lanewise.asarray()"
        if convertible
        else "pass arrays, numbers, tuples, dataclasses, functions, dtypes or a LocalAccessor",
    )


def paths(value: Any, start: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Any]]:
    """The values in nested tuples, in order, each after the indices that lead to it."""
    if _is_tuple(value):
        for at, item in enumerate(value):
            yield from paths(item, (*start, at))
    else:
        yield start, value


def map_arrays(value: Any, replace: Callable[[Any], Any]) -> Any:
    """`value`, with every array in it replaced."""
    if _is_tuple(value):
        return _like(value, [map_arrays(item, replace) for item in value])
    return replace(value) if isinstance(value, Array | np.ndarray) else value


def describe(value: Any) -> Arg:
    """What a kernel is compiled for, given a normalised value whose arrays are Arrays."""
    if isinstance(value, Array):
        return value._key.arg
    if isinstance(value, StaticArg):
        return value
    if isinstance(value, LocalAccessor):
        return LocalArg(element_dtype(value.dtype), tuple(value.shape))
    if isinstance(value, np.void) and value.dtype.names:
        return TupleArg(tuple(map(describe, _fields(value))), value.dtype.names)
    if isinstance(value, np.generic) and not isinstance(value, str):
        return ScalarArg(element_dtype(value.dtype))
    if isinstance(value, tuple):
        fields = getattr(value, "_fields", None)
        cls = getattr(value, "_dataclass", type(value) if fields else None)
        return TupleArg(tuple(map(describe, value)), fields, cls)
    if type(value) in _PYTHON_SCALARS:
        unsigned = type(value) is int and value >= 2**63
        return ScalarArg(np.dtype(np.uint64 if unsigned else _PYTHON_SCALARS[type(value)]), True)
    return StaticArg(value)


def pack(value: Any) -> Packed:
    """The key and the words of a value."""
    return PACKERS[type(value)](value)


def item_of(value: Any, at: int) -> Any:
    """An item of a tuple, or a field of a dataclass."""
    return (value if isinstance(value, tuple) else _as_tuple(value))[at]


def with_dataclasses(value: Any) -> Any:
    """A normalised value, with each dataclass as an instance again, and each list as a list."""
    if not _is_tuple(value):
        return value
    items = [*map(with_dataclasses, value)]
    if hasattr(value, "_in_python"):  # see `frontend.flattened`
        return _like(value, items)._in_python()  # type: ignore[attr-defined]
    if not hasattr(value, "_dataclass"):
        return _like(value, items)
    instance = object.__new__(value._dataclass)
    for name, item in zip(value._fields, items, strict=True):
        object.__setattr__(instance, name, item)
    return instance


def _is_struct(kind: type) -> bool:
    """A dataclass is passed as its fields, unless it can be called: then it is a constant."""
    return dataclasses.is_dataclass(kind) and not any("__call__" in vars(x) for x in kind.__mro__)


@lru_cache(256)
def _tuple_class(cls: type) -> Any:
    fields = tuple(field.name for field in dataclasses.fields(cls))
    members = {"_fields": fields, "_dataclass": cls, "_make": classmethod(tuple.__new__)}
    return type(cls.__name__, (tuple,), members)


def _as_tuple(instance: Any) -> tuple[Any, ...]:
    cls = _tuple_class(instance.__class__)
    return cls([getattr(instance, name) for name in cls._fields])


def _is_tuple(value: Any) -> bool:
    return isinstance(value, tuple) and not isinstance(value, StaticArg)


def _like(original: tuple[Any, ...], items: list[Any]) -> tuple[Any, ...]:
    return original._make(items) if hasattr(original, "_make") else tuple(items)


def _fields(record: np.void) -> list[Any]:
    def nested(field: Any) -> Any:
        return tuple(map(nested, field)) if isinstance(field, np.ndarray) else field

    return [nested(record[name]) for name in record.dtype.names or ()]


def _pack_array(value: Array) -> Packed:
    return value._key, value._words


@lru_cache(1024)
def _numpy_layout(dtype: np.dtype, shape: Ints, strides: Ints, flags: int) -> Packed:
    try:
        usable = dtype == element_dtype(dtype) and is_addressable(0, shape, strides, dtype)
    except LanewiseError:
        return SLOW
    if usable and flags & _ALIGNED and dtype.alignment >= alignment(dtype):
        return pack_layout(dtype, shape, strides, bool(flags & _WRITABLE), None, False)
    return SLOW


def _pack_numpy(value: np.ndarray) -> Packed:
    key, words = _numpy_layout(value.dtype, value.shape, value.strides, value.flags.num)
    if _CAN_PEEK:
        return key, _word_at(id(value) + _DATA_FIELD).raw + words
    return key, pack_address(value.ctypes.data) + words


def _peeking_works() -> bool:
    """Whether a NumPy array's address can be read straight from its object."""
    probes = np.empty(2), np.empty(2)[1:]
    return sys.implementation.name == "cpython" and all(
        _word_at(id(probe) + _DATA_FIELD).raw == pack_address(probe.ctypes.data) for probe in probes
    )


_CAN_PEEK = _peeking_works()


def _pack_int(value: int) -> Packed:
    if -(2**63) <= value < 2**63:
        return int, _int64(value)
    return ("uint64", pack_address(value)) if 0 < value < 2**64 else SLOW


def _pack_tuple(value: tuple[Any, ...]) -> Packed:
    items = [pack(item) for item in value]
    if any(key is SLOW[0] for key, _ in items):
        return SLOW
    key = (tuple, type(value), *[key for key, _ in items])
    return key, b"".join([words for _, words in items])


def _pack_record(value: np.void) -> Packed:
    key, words = _pack_tuple(tuple(_fields(value)))
    return (key, value.dtype.names), words


def _pack_constant(value: Any) -> Packed:
    return (type(value), value), b""  # the type tells apart enums whose members are equal


def _pack_static(value: Any) -> Packed:
    return (StaticArg, _static_key(value)), b""


def _static_key(value: Any) -> object:
    """Equal keys are for values that no kernel can tell apart, which `==` does not promise.

    Most objects go by identity. The variant keeps them alive, and watches what it reads of them.
    """
    if isinstance(value, int | float | complex | str | np.generic | np.dtype):
        return type(value), repr(value)  # 1, 1.0 and True are equal, and so are 0.0 and -0.0
    if isinstance(value, tuple):
        return type(value), *map(_static_key, value)
    if isinstance(value, MethodType):  # a new object each time that it is read
        return id(value.__func__), _static_key(value.__self__)
    if getattr(getattr(type(value), "__dataclass_params__", None), "frozen", False):
        names = {field.name for field in dataclasses.fields(value)} | set(
            getattr(value, "__dict__", ())
        )
        return type(value), *((name, _static_key(getattr(value, name))) for name in sorted(names))
    return id(value)


def _scalar_packer(kind: type[np.generic]) -> Callable[[Any], Packed]:
    try:
        dtype = element_dtype(np.dtype(kind))
    except LanewiseError:
        return lambda value: SLOW
    if dtype.kind == "c":
        part = _scalar_packer(np.finfo(dtype).dtype.type)
        return lambda value: (kind, part(value.real)[1] + part(value.imag)[1])
    padding = bytes(8 - dtype.itemsize)
    if dtype.kind == "V":  # bfloat16 has no buffer
        return lambda value: (kind, value.tobytes() + padding)
    return lambda value: (kind, b"".join((value, padding)))


def _fingerprinter(kind: type) -> Fingerprint | None:
    from lanewise.jit.fingerprint import fingerprinter

    return fingerprinter(kind)


class _Packers(dict[type, Callable[[Any], Packed]]):
    """The way to pack each type. Types that a program can make without end are not kept."""

    def __missing__(self, kind: type) -> Callable[[Any], Packed]:
        if issubclass(kind, LocalAccessor):
            return self[LocalAccessor]
        if issubclass(kind, _STATIC):
            return _pack_constant
        if issubclass(kind, tuple):
            return _pack_tuple
        if issubclass(kind, Array):
            return self.setdefault(kind, _pack_array)
        if issubclass(kind, np.void):
            return _pack_record
        if issubclass(kind, np.generic):
            return self.setdefault(kind, _scalar_packer(kind))
        if _is_struct(kind):
            return lambda value: _pack_tuple(_as_tuple(value))
        if reader := reader_for(kind, _fingerprinter):
            return self.setdefault(kind, reader)
        return lambda value: _pack_static(value) if callable(value) else SLOW


PACKERS = _Packers(
    {
        np.ndarray: _pack_numpy,
        tuple: _pack_tuple,
        **dict.fromkeys((type(None), str, np.ufunc, DeviceFunction), _pack_constant),
        int: _pack_int,
        StaticArg: lambda value: _pack_static(value.value),
        bool: lambda value: (bool, struct.pack("?7x", value)),
        float: lambda value: (float, _float64(value)),
        complex: lambda value: (complex, _float64(value.real) + _float64(value.imag)),
        LocalAccessor: lambda value: ((LocalAccessor, value.dtype, value.shape), b""),
    }
)
