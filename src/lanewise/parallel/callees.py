"""What host code can tell of the functions that it calls."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any

from lanewise.analysis.queries import reachable
from lanewise.errors import CompileError
from lanewise.frontend.function import UserFunction
from lanewise.frontend.intrinsics import is_host_only
from lanewise.frontend.replay import is_stable_namespace
from lanewise.frontend.source import Source
from lanewise.parallel.rules import Rules
from lanewise.parallel.syntax import cells_of


def own_rules(callee: Any) -> Rules | None:
    """The rules of a parallel function. For anything else, None."""
    rules = vars(callee).get("_rules") if type(callee).__dictoffset__ and callable(callee) else None
    return rules if isinstance(rules, Rules) else None


def function_of(callee: Any) -> Any:
    """The plain function inside a parallel or device function. Anything else stands for itself."""
    inner = callee._in_kernel if own_rules(callee) else callee
    return inner.python_function if isinstance(inner, UserFunction) else inner


def leads_to_recursion(callee: Any) -> bool:
    """Whether this function, or one that it can reach by name, refers to itself."""
    return any(x in _named_by(x) for x in reachable(_user_functions([callee]), _named_by))


def is_helper(callee: Any, caller: FunctionType) -> bool:
    """Whether `callee` is a plain function of the caller's module."""
    return type(callee) is FunctionType and callee.__globals__ is caller.__globals__


def reaches_itself(function: FunctionType) -> bool:
    """Whether this function may call itself by name, directly or through others."""
    return function in reachable(_named_by(function), _named_by)


def has_loops(function: FunctionType) -> bool:
    """Whether this function, or one that it can reach by name, has a loop or starts a recursion."""
    nodes = (x for top in definitions_reached([function]) for x in ast.walk(top))
    return any(isinstance(x, ast.For | ast.While | ast.ListComp) for x in nodes) or (
        leads_to_recursion(function) and not reaches_itself(function)
    )


def definitions_reached(callees: list[Any]) -> Iterator[ast.AST]:
    """The source of these functions, and of those in their modules that they reach by name."""

    def in_module(caller: FunctionType) -> list[FunctionType]:
        return [x for x in _named_by(caller) if x.__globals__ is caller.__globals__]

    for function in reachable(_user_functions(callees), in_module):
        with suppress(CompileError):  # it has no source
            yield Source(function, None).definition


def _user_functions(values: list[Any]) -> list[FunctionType]:
    functions = (x for x in map(function_of, values) if type(x) is FunctionType)
    return [x for x in functions if not (is_host_only(x) or is_stable_namespace(x.__globals__))]


def _named_by(function: FunctionType) -> list[FunctionType]:
    values = [function.__globals__.get(name) for name in function.__code__.co_names]
    for cell in cells_of(function).values():
        with suppress(ValueError):  # it is empty
            values.append(cell.cell_contents)
    return _user_functions(values)
