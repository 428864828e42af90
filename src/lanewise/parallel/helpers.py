"""Plain functions of its own module that a parallel function calls outside any loop.

Such a helper's loops are compiled too. The rest of it runs as it is written.
A function that a compiled loop calls is inlined instead, by `hostloops/calls.py`.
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
from lanewise.parallel.callees import has_loops, leads_to_recursion, reaches_itself
from lanewise.parallel.rules import Rules
from lanewise.parallel.scope import Scope


def is_helper(callee: Any, caller: FunctionType) -> bool:
    """Whether `callee` is a plain function of the caller's module that has loops to compile.

    Recursive functions are left out: each level would be rewritten anew, and use more frames.
    """
    is_in_module = type(callee) is FunctionType and callee.__globals__ is caller.__globals__
    return (
        is_in_module
        and has_loops(callee)
        and not (leads_to_recursion(callee) or reaches_itself(callee))
    )


class Helper:
    """Stands for a helper, and calls its rewritten version if it can have one."""

    def __init__(
        self, function: FunctionType, rules: Rules, rewrite: Callable[[UserFunction, Rules], Any]
    ) -> None:
        self._function, self._code = function, function.__code__
        self._rules, self._rewrite = rules, rewrite

        # `wraps` gives it the user's module, so `Host` finishes pending work before calling it.
        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if host := self._host:
                host.__defaults__ = function.__defaults__
                host.__kwdefaults__ = function.__kwdefaults__
                return host(*args, **kwargs)
            return function(*args, **kwargs)

        self._call = call

    def instead_of(self, callee: Any) -> Any:
        """What to call for `callee`, which is another function if the name has been rebound."""
        return self._call if callee is self._function and callee.__code__ is self._code else callee

    @cached_property
    def _host(self) -> Any:
        """The rewritten function, or None if the helper must run as it is written.

        That is so if it has no source, is a generator, has a `prange` (which a plain function runs
        in order), or could see the variables that rewriting adds, as `locals()` does. It is also so
        if it is nested too deeply to rewrite, or if Python refuses the rewritten form, which has
        more blocks, may return from an `except*`, and reads a loop's variables before the loop.
        """
        try:
            function, rules = UserFunction(self._function), self._rules
            definition: Any = function.source.definition
            if not isinstance(definition, ast.FunctionDef):
                return None
            scope, nodes = Scope(function, definition, rules), flow.walk(*definition.body)
            has_prange = any(isinstance(x, ast.For) and scope.is_prange(x.iter) for x in nodes)
            if has_prange or scope.reachable_by_name:
                return None
            return self._rewrite(function, rules)
        except (CompileError, RecursionError, SyntaxError):
            return None
