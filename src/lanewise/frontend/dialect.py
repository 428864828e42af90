"""The rules that give arithmetic its types. Each function has its own dialect."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend.values import FLOAT64, INT64, STRONG, UINT64, WEAK, WIDE, Kind, kind
from lanewise.language import prange


class Dialect:
    """The native rules: NumPy 2's, except that an integer never widens a float.

    A subclass may replace any of them.
    """

    #: Whether a Python number takes the type that it meets, and must fit in it.
    weak_literals = True
    #: Whether `math.floor`, `ceil` and `trunc` give a float rather than an int64.
    rounds_to_float = False
    #: Whether an `AtomicRef` refuses a float for an integer array, and the reverse.
    strict_atomics = False
    #: Whether a variable reads as zero on a path that gave it no number, rather than failing.
    zeroes_unassigned = False
    #: Whether dividing a float or a complex number by zero fails, as in Python.
    checks_float_division = False

    def resolve(self, captured: Any) -> Any:
        """What a captured object stands for inside a kernel."""
        if isinstance(captured, type) and captured.__name__ == "prange" and is_numbas(captured):
            return prange
        if hasattr(type(captured), "_in_kernel"):
            return captured._in_kernel
        own = vars(captured) if type(captured).__dictoffset__ else {}  # not from a `__getattr__`
        return own.get("_in_kernel", captured)

    def common(self, left: Kind, right: Kind) -> Kind:
        """The type where two paths meet, and of `min` and `max`."""
        if left is right:
            return left
        high, low = sorted((left.computed, right.computed), key=_precedence, reverse=True)
        strength = max(high.strength, low.strength)
        if not high.is_exact:
            strength = STRONG if strength is STRONG else WEAK
            if low.is_exact or low.strength < high.strength:
                return high.at(strength)
            if high.strength < low.strength:  # a Python complex with a float
                return low.complex
            return kind(np.result_type(high.dtype, low.dtype), strength)
        if low.is_bool:
            return high.at(strength)
        if high.strength is not STRONG:
            return (UINT64 if high.is_unsigned or low.is_unsigned else INT64).at(strength)
        if low.strength is WEAK:
            return high
        if low.strength is WIDE:
            return UINT64 if high is UINT64 or (high.is_unsigned and low.is_unsigned) else INT64
        both = kind(np.result_type(high.dtype, low.dtype))
        if both.is_float:
            raise CompileError(
                f"no integer type holds both {left} and {right}",
                help="cast one of them, with `np.int64(...)` or `np.uint64(...)`",
            )
        return both

    def ufunc(self, left: Kind, right: Kind) -> Kind:
        """The type to which a NumPy function converts two operands."""
        return self.common(left, right)

    def binary(self, symbol: str, left: Kind, right: Kind) -> Kind:
        """The type in which `left symbol right` is computed."""
        if left.is_exact and right.is_exact:
            if symbol == "/":
                return FLOAT64.at(STRONG if STRONG in (left.strength, right.strength) else WEAK)
            if symbol in ("<<", ">>") and left in (INT64, UINT64):
                return left
        both = self.common(left, right).computed
        if symbol == "-" and both is UINT64.at(WIDE):  # Python integers go below zero
            return INT64.at(WIDE)
        if not both.is_bool or symbol in ("&", "|", "^"):
            return both
        if both.strength is WEAK:
            return INT64.at(WEAK)
        return both if symbol in ("+", "*", "-") else kind("int8")

    def unary(self, operand: Kind) -> Kind:
        """The type of `-x` and `+x`, and of `~x` for an integer."""
        is_signed = operand.is_bool or (operand.is_int and operand.strength is not STRONG)
        return INT64.at(operand.strength) if is_signed else operand.computed

    def math(self, *operands: Kind) -> Kind:
        """The type of a function of the `math` module."""
        floats = [operand for operand in operands if not operand.is_exact]
        return reduce(self.common, floats).computed if floats else FLOAT64.at(WEAK)

    def to_int(self, operand: Kind) -> Kind:
        """The type of `int(x)`."""
        return (UINT64 if operand.dtype == UINT64.dtype else INT64).at(WIDE)

    def to_float(self, operand: Kind) -> Kind:
        """The type of `float(x)`."""
        return FLOAT64.at(WEAK)

    def __reduce__(self) -> str | tuple[Any, ...]:
        return "NATIVE"


def is_numbas(value: Any) -> bool:
    """Whether a class or an instance comes from Numba, which is never imported here."""
    cls = value if isinstance(value, type) else type(value)
    return str(cls.__module__).startswith("numba.")


def _precedence(operand: Kind) -> tuple[int, int]:
    return operand.is_int + 2 * operand.is_float + 3 * operand.is_complex, operand.strength


NATIVE = Dialect()
