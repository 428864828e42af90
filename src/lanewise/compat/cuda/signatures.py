"""Declared signatures, from Numba's types, our stand-ins for them, or strings."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from lanewise.compat import types
from lanewise.errors import CompileError
from lanewise.ir.signature import Arg, ArrayArg, ScalarArg, TupleArg

_NUMBERS = (int, float, complex, np.number, np.bool)


class DeclaredArray(NamedTuple):
    dtype: np.dtype
    ndim: int

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(':' * self.ndim)}]"


class DeclaredSignature(NamedTuple):
    """Each type is a number's dtype, a `DeclaredArray`, a tuple of types, or None for any other."""

    result: Any
    parameters: tuple[Any, ...]


def is_type(value: Any) -> bool:
    return isinstance(value, types.NumbaType) or types.is_numba_type(value)


def as_dtype(dtype: Any) -> np.dtype:
    """`np.dtype`, which here takes Numba's number and record types too."""
    return np.dtype(getattr(dtype, "dtype", dtype.name) if is_type(dtype) else dtype)


def parse(given: Any) -> list[DeclaredSignature]:
    """One signature, a list of them, or None."""
    listed = [] if given is None else given if isinstance(given, list) else [given]
    return [*map(_signature, listed)]


def _signature(given: Any) -> DeclaredSignature:
    if isinstance(given, str):
        given = eval(given, {}, vars(import_module("numba.core.types")))  # as Numba reads them
    if hasattr(given, "return_type"):
        return DeclaredSignature(_declared(given.return_type), tuple(map(_declared, given.args)))
    if isinstance(given, tuple) or is_type(given):
        return DeclaredSignature(
            None, tuple(map(_declared, given if type(given) is tuple else [given]))
        )
    raise CompileError(
        f"{given!r} is not a function, a signature or a list of signatures",
        help='write a signature such as "void(float32[:], int32)"',
    )


def _declared(entry: Any) -> Any:
    name = type(entry).__name__
    if name in ("Boolean", "Integer", "Float", "Complex", "ScalarType"):
        return as_dtype(entry)
    if hasattr(entry, "layout"):
        return DeclaredArray(as_dtype(entry.dtype), entry.ndim)
    if name in ("Tuple", "UniTuple"):
        return tuple(map(_declared, entry))
    if name == "CPointer":
        raise CompileError(
            "lanewise does not support pointers (`CPointer`) in a signature",
            help="pass an array; `cuda.from_cuda_array_interface` makes one from an address",
        )
    return None


def closest(
    name: str, signatures: Sequence[DeclaredSignature], args: Sequence[Arg]
) -> DeclaredSignature:
    """The signature that fits the arrays, and changes the numbers least."""
    fitting = [each for each in signatures if _fits(each.parameters, TupleArg(tuple(args)))]
    if not fitting:
        given = ", ".join(map(_spelled, args))
        declared = (", ".join(str(x or "...") for x in each.parameters) for each in signatures)
        raise CompileError(
            f"`{name}` got ({given}), and its signatures are only"
            + "".join(f"\n  ({text})" for text in declared),
            help="add a signature for these types, or give none",
        )
    return min(fitting, key=lambda each: _conversions(each.parameters, args))


def _fits(entry: Any, arg: Arg) -> bool:
    if isinstance(entry, DeclaredArray):
        if not isinstance(arg, ArrayArg) or entry.ndim != arg.ndim:
            return False
        return entry.dtype == arg.dtype or bool(entry.dtype.names and arg.dtype.names)
    if isinstance(entry, tuple) and isinstance(arg, TupleArg):
        return len(entry) == len(arg.items) and all(map(_fits, entry, arg.items))
    if isinstance(entry, np.dtype):
        return isinstance(arg, ScalarArg) and (entry.kind == "c" or arg.dtype.kind != "c")
    return not isinstance(arg, ScalarArg) or entry is None


def _conversions(declared: Sequence[Any], args: Sequence[Arg]) -> tuple[int, int, int]:
    """How many numbers would lose values, change kind, and change type at all."""
    pairs = [
        (arg.dtype, entry)
        for entry, arg in zip(declared, args, strict=True)
        if isinstance(arg, ScalarArg) and entry is not None
    ]
    return (
        sum(not np.can_cast(given, wanted) for given, wanted in pairs),
        sum(given.kind != wanted.kind for given, wanted in pairs),
        sum(given != wanted for given, wanted in pairs),
    )


def _spelled(arg: Arg) -> str:
    if isinstance(arg, ArrayArg):
        return str(DeclaredArray(arg.dtype, arg.ndim))
    return str(getattr(arg, "dtype", "..."))


def numbers_only(entry: Any) -> Any:
    """The casts that a declared type asks for: a dtype, a tuple of casts, or None."""
    if type(entry) is tuple:
        return tuple(map(numbers_only, entry))
    return entry if isinstance(entry, np.dtype) else None


def cast(value: Any, to: Any) -> Any:
    """An argument of a launch after one of those casts. Integers wrap."""
    if isinstance(to, np.dtype) and isinstance(value, _NUMBERS):
        try:
            return to.type(value)
        except OverflowError:
            return np.array(value).astype(to)[()]
        except TypeError:
            return value  # it is complex, which the kernel will refuse
    if type(to) is tuple and type(value) is tuple and len(to) == len(value):
        return tuple(map(cast, value, to))
    return value
