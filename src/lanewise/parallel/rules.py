"""The rules for a parallel function's loops and types, which `dpjit` overrides."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from lanewise.config import settings
from lanewise.frontend.dialect import NATIVE
from lanewise.frontend.function import DeviceFunction
from lanewise.language import prange
from lanewise.parallel.operators import Operator
from lanewise.runtime.backend import Device

#: A dtype, or `int`, `float` or `complex` for a Python number, which adapts to the other operand.
OperandType = Any

#: Whether a parallel function is running. An element of a dpnp array is then a number, not a view.
in_host_code = ContextVar("in_host_code", default=False)


class Rules:
    """The native rules: loops are kernels, and all else is as in plain Python with NumPy."""

    dialect: Any = None  # of the kernels that loops become
    #: The classes of numbers on which operators do what they do in plain Python.
    plain_numbers = frozenset({bool, int, float, complex, *np.sctypeDict.values()})
    plainly_compared = plain_numbers
    #: Whether `scalars` changes any operands. A NumPy integer that is divided by zero then raises.
    has_own_types = False
    #: Whether the function's result has Python's numbers in place of NumPy's.
    returns_python_numbers = False

    def __init__(self, **options: Any) -> None:
        self.options = options

    def device_function(self, function: Any) -> DeviceFunction:
        """Code that has the meaning of a `prange` loop's body, wherever it is called."""
        checks, fma = self.options.get("boundscheck"), self.options.get("fma") is not False
        checks = settings.boundscheck if checks is None else checks
        return DeviceFunction(function, boundscheck=checks, fma=fma, dialect=self.dialect)

    def is_prange(self, callee: Any) -> bool:
        return NATIVE.resolve(callee) is prange

    def operand_types(self, types: Sequence[OperandType]) -> Sequence[OperandType]:
        """The operand types from which NumPy picks an elementwise function's own."""
        return types

    def computed_in(self, dtype: np.dtype, device: Device) -> np.dtype:
        """The type to compute in on `device`, where NumPy picked `dtype`."""
        return dtype

    def scalars(self, operator: Operator, operands: list[Any]) -> list[Any]:
        """The operands of an operator in host code, converted as it needs them."""
        return operands
