"""Plain functions of its own module that a parallel function calls outside any loop.

Such a helper runs as a parallel function too if it has loops to compile, or gets an Array on a GPU.
A call from a compiled loop is another matter: see `hostloops/calls.py`.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cached_property, wraps
from types import FunctionType
from typing import Any

from lanewise.errors import CompileError
from lanewise.frontend import flow
from lanewise.frontend.function import UserFunction
from lanewise.parallel.callees import has_loops, leads_to_recursion
from lanewise.parallel.resident import is_plain_on_gpu
from lanewise.parallel.rules import Rules
from lanewise.parallel.scope import Scope


def is_helper(callee: Any, caller: FunctionType) -> bool:
    is_near = type(callee) is FunctionType and callee.__globals__ is caller.__globals__
    return is_near and not leads_to_recursion(callee)


class Helper:
    def __init__(
        self, function: FunctionType, rules: Rules, rewrite: Callable[[UserFunction, Rules], Any]
    ) -> None:
        self._function, self._code = function, function.__code__
        self._rules, self._rewrite = rules, rewrite
        is_looping = has_loops(function)

        @wraps(function)  # the host must take it for the user's code, which may see any array
        def call(*args: Any, **kwargs: Any) -> Any:
            if (is_looping or any(map(is_plain_on_gpu, args))) and (host := self._host):
                host.__defaults__ = function.__defaults__
                host.__kwdefaults__ = function.__kwdefaults__
                return host(*args, **kwargs)
            return function(*args, **kwargs)

        self._call = call

    def instead_of(self, callee: Any) -> Any:
        """What to call, given what the helper's name now stands for."""
        return self._call if callee is self._function and callee.__code__ is self._code else callee

    @cached_property
    def _host(self) -> Any:
        """None if it has no source, is a generator, or has a `prange`, which it runs in order."""
        try:
            function, rules = UserFunction(self._function), self._rules
            definition: Any = function.source.definition
            if not isinstance(definition, ast.FunctionDef):
                return None
            scope, nodes = Scope(function, definition, rules), flow.walk(*definition.body)
            if any(isinstance(x, ast.For) and scope.is_prange(x.iter) for x in nodes):
                return None
            return self._rewrite(function, rules)
        except CompileError:
            return None
