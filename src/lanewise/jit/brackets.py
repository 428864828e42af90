"""What the index in `kernel[index]` means."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend.function import UserFunction
from lanewise.language import NdRange, Range

_range, _nd_range = functools.lru_cache(256)(Range), functools.lru_cache(256)(NdRange)


def index_space(index: Any, is_planar: bool) -> Range | NdRange:
    """Two ints are a Range if `is_planar`, and otherwise a global and a local size."""
    if type(index) is int:
        return _range(index)
    if isinstance(index, Range | NdRange):
        return index
    if not isinstance(index, tuple | list):
        return Range(index)
    if isinstance(index, tuple) and len(index) == 2:
        first, second = index
        if type(first) is type(second) is int:
            return (_range if is_planar else _nd_range)(first, second)
        if is_planar and isinstance(first, int | np.integer):
            return Range(first, second)
        return NdRange(first, second)
    if len(index) == 1 and isinstance(index[0], tuple | list):
        return Range(*index[0])
    return Range(*index)


def is_planar(kernel: UserFunction) -> bool:
    """Whether a kernel, or a function that it names, looks past dimension 0 of its item.

    Python cannot tell `k[(a, b)]` from `k[a, b]`, so this settles which of them was meant.
    """
    todo, seen = [kernel], {kernel.python_function}
    while todo:
        function = todo.pop()
        with suppress(CompileError):  # its source is lost, which translating it will report
            if _looks_past_dimension_0(function):
                return True
        for helper in _helpers(function.python_function):
            if helper.python_function not in seen:
                seen.add(helper.python_function)
                todo.append(helper)
    return False


def _looks_past_dimension_0(function: UserFunction) -> bool:
    for node in ast.walk(function.source.definition):
        match node:
            case ast.Call(ast.Attribute(_, "get_id" | "get_range"), [ast.Constant(0)]):
                pass
            case ast.Call(
                ast.Attribute(_, "get_id" | "get_range" | "get_linear_id" | "get_linear_range")
            ):
                return True
    return False


def _helpers(function: FunctionType) -> Iterator[UserFunction]:
    """The user's own functions that `function` captures."""
    captured = [function.__globals__.get(name) for name in function.__code__.co_names]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not bound yet
            captured.append(cell.cell_contents)
    for value in captured:
        if isinstance(value, UserFunction | FunctionType) and not _is_ours(value):
            yield value if isinstance(value, UserFunction) else UserFunction(value)


def _is_ours(function: UserFunction | FunctionType) -> bool:
    return (function.__module__ or "").startswith("lanewise.")
