"""`dpjit`: `lanewise.parallel`, with Numba's types."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from lanewise.compat.dialect import NUMBA
from lanewise.compat.exceptions import typing_error
from lanewise.errors import CompileError
from lanewise.frontend.values import kind
from lanewise.parallel.function import ParallelFunction
from lanewise.parallel.operators import Operator
from lanewise.parallel.placement import narrowed
from lanewise.parallel.rules import OperandType, Rules
from lanewise.runtime.backend import Device
from lanewise.support.frames import public


class NumbaRules(Rules):
    dialect = NUMBA
    plain_numbers = frozenset({bool, int, float, complex, np.int64, np.float64, np.complex128})
    plainly_compared = plain_numbers | {np.dtype(code).type for code in "?bhiBHIL"}
    has_own_types = returns_python_numbers = True

    def operand_types(self, types: Sequence[OperandType]) -> Sequence[OperandType]:
        kinds = [*map(kind, types)]
        if all(each.is_exact for each in kinds):  # NumPy compares any two integer types exactly
            return [each.dtype for each in kinds]
        return [reduce(NUMBA.ufunc, kinds).dtype] * len(kinds)

    def computed_in(self, dtype: np.dtype, device: Device) -> np.dtype:
        return narrowed(dtype, device)

    def scalars(self, operator: Operator, operands: list[Any]) -> list[Any]:
        """Converts numbers as a kernel would, unless all are Python's own."""
        if not any(isinstance(x, np.generic) for x in operands):
            return operands
        values = [np.array(x)[()] if isinstance(x, int | float | complex) else x for x in operands]
        if not all(isinstance(x, np.generic) and x.dtype.kind in "biufc" for x in values):
            return operands
        kinds = [kind(x.dtype) for x in values]
        if operator.compares or (operator.symbol == "~" and kinds[0].is_bool):
            return values
        to = NUMBA.binary(operator.symbol, *kinds) if len(kinds) == 2 else NUMBA.unary(*kinds)
        if to.is_int and operator.symbol in ("//", "%") and not values[1]:
            raise ZeroDivisionError("integer division by zero")
        return [x.astype(to.dtype) for x in values]


class DpjitFunction(ParallelFunction):
    """Like Numba, it returns Python's numbers."""

    def __init__(self, function: Any, source: str | None = None, **options: Any) -> None:
        super().__init__(function, NumbaRules(**options), source)

    @property
    def py_func(self) -> Callable[..., Any]:
        return self._in_kernel.python_function

    @public
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return _as_python(super().__call__(*args, **kwargs))
        except CompileError as error:
            typing_error(error)
            raise


def _as_python(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_as_python, value))
    return value.item() if isinstance(value, np.generic) else value
