"""What the index in `kernel[index]` means."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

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
    """Whether a kernel, or a device function that it names, looks past dimension 0 of its item.

    Python cannot tell `k[(a, b)]` from `k[a, b]`, so this settles which of them was meant.
    """
    functions = [kernel]
    for function in functions:  # grows as helpers are found
        if _looks_past_dimension_0(function):
            return True
        functions += {helper for helper in _helpers(function) if helper not in functions}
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
            case ast.Call(ast.Attribute(ast.Name(item), "get_global_id"), [ast.Constant(1)]):
                if item in function.parameters:  # and so not numba-dpex's module, which allows it
                    return True
    return False


def _helpers(function: UserFunction) -> Iterator[UserFunction]:
    python = function.python_function
    captured = [python.__globals__.get(name) for name in python.__code__.co_names]
    for cell in python.__closure__ or ():
        with suppress(ValueError):  # not bound yet
            captured.append(cell.cell_contents)
    return (value for value in captured if isinstance(value, UserFunction))
