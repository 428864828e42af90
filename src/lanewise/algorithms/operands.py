"""The arguments and results of the algorithms: arrays, their types, and operators."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import lru_cache
from types import BuiltinFunctionType
from typing import Any, NamedTuple

import numpy as np

import lanewise as lw
from lanewise.runtime.array import as_known_array

_UFUNCS: dict[Any, np.ufunc] = {
    operator.add: np.add,
    operator.mul: np.multiply,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor,
    min: np.minimum,
    max: np.maximum,
}
_COMPARING = {np.minimum, np.maximum, np.fmin, np.fmax}
_ASSOCIATIVE = {*_UFUNCS.values(), *_COMPARING, np.hypot, np.logaddexp}
_ASSOCIATIVE |= {np.logical_and, np.logical_or, np.logical_xor}
_BUILT_IN = (np.ufunc, BuiltinFunctionType)


class Operands(NamedTuple):
    """An algorithm's arrays, all on one device, and whether they were all given on the host."""

    arrays: list[lw.Array]
    from_numpy: bool

    @classmethod
    def of(cls, *values: Any) -> Operands:
        for value in values:
            is_plain = type(value) is lw.Array and not value._dtype.names
            if not is_plain or value._memory.device is not values[0]._memory.device:
                return cls._from_any(values)
        return cls([*values], False)

    @classmethod
    def _from_any(cls, values: tuple[Any, ...]) -> Operands:
        known = [as_known_array(value) for value in values]
        devices = list({array.device: None for array in known if isinstance(array, lw.Array)})
        if len(devices) > 1:
            raise lw.LaunchError(
                f"the arrays are on {devices[0]} and {devices[1]}, but must be on one device",
                help=f'move one with lanewise.asarray(array, device="{devices[0]}")',
            )
        arrays = []
        for value, array in zip(values, known, strict=True):
            if not isinstance(array, lw.Array):
                array = lw.asarray(value, device=devices[0] if devices else None)
            if array.dtype.names:
                raise TypeError(f"expected an array of numbers, not of {array.dtype}")
            arrays.append(array if type(array) is lw.Array else array._as(lw.Array))
        return cls(arrays, not devices)

    def result(self, array: lw.Array) -> Any:
        """`array` as the kind of array that the caller gave."""
        if not self.from_numpy:
            return array
        return (np.asarray(array) if array.device.is_host else lw.asnumpy(array))[()]


def working_type(dtype: np.dtype) -> np.dtype:
    """The type to compute in. The 16-bit floats are only for storage."""
    return np.dtype(np.float32) if dtype.itemsize == 2 and dtype.kind not in "iu" else dtype


def require_real(x: lw.Array, action: str) -> None:
    if x.dtype.kind == "c":
        raise TypeError(f"cannot {action} complex numbers, which have no order")


def as_lines(x: lw.Array, first: int, last: int) -> lw.Array:
    """`x` with three axes: those before `first`, those from it to `last`, and those after."""
    return x.reshape(_shape_of_lines(x.shape, first, last))


@lru_cache(256)
def _shape_of_lines(shape: tuple[int, ...], first: int, last: int) -> tuple[int, ...]:
    return tuple(map(math.prod, (shape[:first], shape[first : last + 1], shape[last + 1 :])))


@lru_cache(256)
def _ufunc_operation(op: np.ufunc, element: np.dtype, wanted: np.dtype | None) -> Operation:
    return Operation(op, op.reduce(np.zeros(1, element), dtype=wanted).dtype, True)


class Operation(NamedTuple):
    """An associative operator, and the type of its results."""

    function: Callable[[Any, Any], Any]
    dtype: np.dtype
    commutative: bool

    @classmethod
    def of(cls, op: Any, x: lw.Array, dtype: Any, commutative: bool = False) -> Operation:
        op = _UFUNCS.get(op, op) if callable(op) else op
        if not callable(op) or (isinstance(op, _BUILT_IN) and op not in _ASSOCIATIVE):
            raise TypeError(f"`op` must be an associative function of two numbers, not {op!r}")
        if op not in _ASSOCIATIVE:
            return cls(op, x.dtype if dtype is None else np.dtype(dtype), commutative)
        if op in _COMPARING:
            require_real(x, "compare")
        return _ufunc_operation(op, x._dtype, None if dtype is None else np.dtype(dtype))

    def start(self, initial: Any) -> Any:
        """`initial` as a kernel's argument."""
        if initial is None:
            return None
        return working_type(self.dtype).type(self.dtype.type(initial))

    def identity(self) -> Any:
        if getattr(self.function, "identity", None) is None:
            name = getattr(self.function, "__name__", self.function)
            raise ValueError(f"`{name}` has no identity, so this needs `initial`")
        return self.function.reduce(np.zeros(0, self.dtype))  # type: ignore[attr-defined]
