"""Functions that `numba.extending.overload` gave another body for compiled code."""

from __future__ import annotations

import sys
from functools import partial
from importlib import import_module
from types import FunctionType
from typing import Any

from lanewise.errors import CompileError
from lanewise.frontend.context import Context
from lanewise.frontend.intrinsics import is_host_only
from lanewise.frontend.intrinsics.table import function
from lanewise.frontend.values import View, describe, is_number, kind_of

_TARGETS = ("cuda", "gpu", "generic")  # those that apply here, the most specific first


class _Overloads:
    """Numba's templates for a function. Each takes a call's types, and may give a body."""

    def __init__(self, name: str, templates: list[Any]) -> None:
        self.name, self.templates = name, templates


def overloaded(plain: Any) -> Any:
    """What a kernel calls in place of a function: the function itself, unless it has overloads."""
    typing = sys.modules.get("numba.core.typing.templates")
    if not (typing and isinstance(plain, FunctionType)) or is_host_only(plain):
        return plain
    found = [
        template
        for key, declared in typing.builtin_registry.globals
        if key is plain
        for template in getattr(declared, "templates", ())
        if _target(template) in _TARGETS
    ]
    found.sort(key=lambda template: _TARGETS.index(_target(template)))
    return partial(_call, _Overloads(plain.__name__, found)) if found else plain


def _target(template: Any) -> str:
    return getattr(template, "metadata", {}).get("target", "generic")


def _call(overloads: _Overloads, *args: Any, **kwargs: Any) -> Any:
    """Only the front end meets this."""


@function(_call)
def _call_overload(context: Context, overloads: _Overloads, /, *args: Any, **kwargs: Any) -> Any:
    for template in overloads.templates:
        if not hasattr(template, "_overload_func"):
            raise CompileError(
                f"lanewise does not support `{overloads.name}`, which Numba lowers to LLVM itself",
                help="write it as a device function",
            )
        for literally in (True, False) if template.prefer_literal else (False, True):
            typed = partial(_numba_type, literally=literally)
            try:
                body = template._overload_func(
                    *map(typed, args), **{name: typed(value) for name, value in kwargs.items()}
                )
            except import_module("numba.core.errors").NumbaError:
                continue  # it refuses these types
            if body is not None:
                return context.call(body, *args, **kwargs)
    raise CompileError(
        f"no overload of `{overloads.name}` takes ({', '.join(map(describe, args))})",
        help="its choice must depend only on dtypes, ranks and constants, not on layouts",
    )


def _numba_type(value: Any, literally: bool = False) -> Any:
    numba = import_module("numba")
    if literally and type(value) in (bool, int, str):
        return numba.types.literal(value)
    if is_number(value):
        return numba.from_dtype(kind_of(value).dtype)
    if isinstance(value, View):
        element = numba.from_dtype(value.dtype)
        return element if value.is_record else numba.types.Array(element, len(value.shape), "A")
    if isinstance(value, tuple):
        return numba.types.BaseTuple.from_types([*map(_numba_type, value)], type(value))
    return numba.typeof(value) if value is None or isinstance(value, str) else numba.types.pyobject
