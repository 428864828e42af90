"""Numba reads the values that a function captures once, when it compiles the function."""

from __future__ import annotations

import builtins
import dis
from types import CellType, FunctionType
from typing import Any, TypeVar

import numpy as np

from lanewise.frontend.arrays import TABLE_LIMIT
from lanewise.frontend.bytecode import all_code
from lanewise.frontend.function import UserFunction

Function = TypeVar("Function", bound=UserFunction)


def frozen(function: Function) -> Function:
    """A copy that keeps the present values of its globals and of its closure.

    If one of them is not defined yet, it is the function itself.
    """
    plain = function.python_function
    steps = (step for code in all_code(plain.__code__) for step in dis.get_instructions(code))
    names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    cells = plain.__closure__ or ()
    if names - plain.__globals__.keys() - vars(builtins).keys() or any(map(_is_empty, cells)):
        return function
    namespace = {name: _kept(x) for name, x in plain.__globals__.items() if name in names}
    namespace["__name__"] = plain.__globals__.get("__name__")
    closure = tuple(CellType(_kept(cell.cell_contents)) for cell in cells)
    body = FunctionType(plain.__code__, namespace, plain.__name__, plain.__defaults__, closure)
    body.__kwdefaults__, body.__qualname__ = plain.__kwdefaults__, plain.__qualname__
    copy = copied(function)
    copy.python_function = body
    return copy


def copied(function: UserFunction, cls: type[UserFunction] | None = None) -> Any:
    """A function that shares the other's source, and may be of another class."""
    copy = object.__new__(cls or type(function))
    vars(copy).update(vars(function))
    return copy


def _kept(value: Any) -> Any:
    return value.copy("K") if type(value) is np.ndarray and value.nbytes <= TABLE_LIMIT else value


def _is_empty(cell: CellType) -> bool:
    return cell == CellType()  # against an empty cell, the contents are not compared
