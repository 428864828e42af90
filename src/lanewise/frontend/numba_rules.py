"""Numba's typing rules, and what its objects mean in a kernel. Numba is never imported here."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from lanewise.frontend.dialect import Dialect, is_numbas
from lanewise.frontend.function import DeviceFunction
from lanewise.frontend.values import FLOAT32, FLOAT64, INT64, STRONG, UINT64, Kind, kind
from lanewise.ir.signature import Arg, ScalarArg


class NumbaDialect(Dialect):
    """Python numbers are 64 bits wide, and so is all integer arithmetic."""

    weak_literals = False
    rounds_to_float = True
    strict_atomics = True

    def common(self, left: Kind, right: Kind) -> Kind:
        if left.dtype == right.dtype:
            return left.at(STRONG)
        return kind(np.result_type(left.computed.dtype, right.computed.dtype))

    def ufunc(self, left: Kind, right: Kind) -> Kind:
        if left.is_exact == right.is_exact:
            return self.common(left, right)
        return (right if left.is_exact else left).at(STRONG)

    def binary(self, symbol: str, left: Kind, right: Kind) -> Kind:
        if symbol == "**" and left.is_float and right.is_exact:
            return left.computed.at(STRONG)
        if not (left.is_exact and right.is_exact):
            return self.common(left, right).computed
        if symbol == "/":
            return FLOAT64
        if symbol in ("<<", ">>"):
            return self.unary(left)
        if symbol in ("&", "|", "^") and left.is_bool and right.is_bool:
            return self.common(left, right)
        return UINT64 if left.is_unsigned and right.is_unsigned else INT64

    def unary(self, operand: Kind) -> Kind:
        if operand.is_exact:
            return UINT64 if operand.is_unsigned else INT64
        return operand.computed.at(STRONG)

    def math(self, *operands: Kind) -> Kind:
        single = reduce(self.common, operands).computed.dtype == FLOAT32.dtype
        return FLOAT32 if single else FLOAT64

    def to_int(self, operand: Kind) -> Kind:
        return operand.at(STRONG) if operand.is_int else INT64

    def to_float(self, operand: Kind) -> Kind:
        return self.math(operand)

    def __reduce__(self) -> str:
        return "NUMBA"


class NjitDialect(NumbaDialect):
    """Numba's rules on the host, which numba-dpex departs from in two ways."""

    rounds_to_float = strict_atomics = False

    def __reduce__(self) -> str:
        return "NJIT"


NUMBA, NJIT = NumbaDialect(), NjitDialect()


def resolve(dialect: Dialect, captured: Any) -> Any:
    """What a captured object stands for. Numba's number types are casts."""
    own = dialect.resolve(captured)
    if own is not captured or isinstance(captured, type) or not is_numbas(captured):
        return own
    if (dtype := _dtype(captured)) is not None:
        return dtype.type
    if not hasattr(captured, "py_func"):
        return captured
    return captured.py_func if dialect is NUMBA else _jitted(captured)


def _dtype(type_: Any) -> np.dtype | None:
    is_number = type(type_).__name__ in ("Boolean", "Integer", "Float", "Complex")
    return np.dtype(type_.name) if is_number else None


class JittedFunction(DeviceFunction):
    """A function under `numba.njit`, with the signatures that it was declared with."""

    def __init__(self, dispatcher: Any) -> None:
        super().__init__(dispatcher.py_func, fma=False, dialect=NJIT)
        is_declared = not getattr(dispatcher, "_can_compile", True)
        self.declared = [
            ([*map(_dtype, signature.args)], _dtype(signature.return_type))
            for signature in (dispatcher.nopython_signatures if is_declared else ())
        ]

    def convert(self, args: Sequence[Arg]) -> tuple[Sequence[Any] | None, Any] | None:
        """As in Numba, the best signature has the fewest unsafe casts, then the fewest casts."""
        given = [arg.dtype if isinstance(arg, ScalarArg) else None for arg in args]

        def casts(signature: tuple[list[Any], Any]) -> tuple[int, int]:
            every = zip(given, signature[0], strict=False)
            pairs = [(a, b) for a, b in every if a is not None and b is not None]
            return sum(not np.can_cast(*pair) for pair in pairs), sum(a != b for a, b in pairs)

        return min(self.declared, key=casts, default=None)


_jitted = lru_cache(256)(JittedFunction)
