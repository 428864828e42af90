"""Plain functions of its own module that a parallel function calls from Python.

A helper has two rewritten versions. One only offers its loops to be compiled, and leaves the rest
as it is written. The other is for calls with `Array`s, which have no operators of their own: it is
rewritten as a parallel function is, but its expressions give NumPy arrays, as in plain Python.
A function that a compiled loop calls is inlined instead, by `hostloops/calls.py`.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cached_property, partial
from types import FunctionType
from typing import Any

import numpy as np

from lanewise.errors import CompileError, Span
from lanewise.parallel import resident
from lanewise.parallel.callees import has_loops, reaches_itself
from lanewise.parallel.expressions import Expression, value_of
from lanewise.parallel.host import Host
from lanewise.parallel.operators import Operator
from lanewise.parallel.scope import Scope
from lanewise.parallel.syntax import expression
from lanewise.runtime.array import Array
from lanewise.support import locks

_COMPUTABLE = (Array, Expression, np.ndarray, int, float, complex, np.number, np.bool_)


class Helper:
    """A plain function and its two versions, each of which is made when first needed.

    `rewrite` takes the function and whether it gets Arrays, and may give None.
    """

    def __init__(
        self, function: FunctionType, rewrite: Callable[[FunctionType, bool], Any]
    ) -> None:
        self._function, self._code, self._rewrite = function, function.__code__, rewrite

    def instead_of(self, callee: Any) -> Any:
        """What to call for `callee` if no argument is an Array."""
        return self._brought_up_to_date(callee, self._for_loops) or callee

    def for_arrays(self, callee: Any) -> Any:
        """What to call for `callee` if one is, or None. It takes and may give stand-ins."""
        return self._brought_up_to_date(callee, self._for_arrays)

    def _brought_up_to_date(self, callee: Any, version: Any) -> Any:
        """`version` with the current defaults, or None if the function or its code was replaced."""
        if version is None or callee is not self._function or callee.__code__ is not self._code:
            return None
        if version.__defaults__ is not callee.__defaults__:
            version.__defaults__ = callee.__defaults__
        if version.__kwdefaults__ is not callee.__kwdefaults__:
            version.__kwdefaults__ = callee.__kwdefaults__
        return version

    @cached_property
    def _for_loops(self) -> Any:
        return self._version(has_arrays=False) if has_loops(self._function) else None

    @cached_property
    def _for_arrays(self) -> Any:
        """A call of it takes one more frame, so it is not for a recursive function."""
        return None if reaches_itself(self._function) else self._version(has_arrays=True)

    def _version(self, has_arrays: bool) -> Any:
        """None if the helper has no source, is a generator, or is nested too deeply."""
        try:
            return self._rewrite(self._function, has_arrays)
        except (CompileError, RecursionError, SyntaxError):
            return None


class Helpers(list[Helper]):
    """The helpers that one parallel function reaches. Generated code calls it `_lw_helpers`."""

    def __init__(self, rewrite: Callable[[Helpers, FunctionType, bool], Any]) -> None:
        self._rewrite = partial(rewrite, self)
        self._numbers: dict[FunctionType, int] = {}

    def of(self, scope: Scope, call: ast.Call) -> ast.expr:
        """An expression for the `Helper` of one of the scope's `helper_calls`."""
        with locks.compiler:
            if (function := scope.helper_calls[call]) not in self._numbers:
                self._numbers[function] = len(self)
                self.append(Helper(function, self._rewrite))
        return expression(f"_lw_helpers[{self._numbers[function]}]", call.func)

    def plain_callee(self, scope: Scope, call: ast.Call, callee: ast.expr) -> ast.expr:
        """What code that runs as it is written calls for `callee`."""
        if not (call in scope.helper_calls and has_loops(scope.helper_calls[call])):
            return callee
        return expression("HELPER.instead_of(F)", call.func, HELPER=self.of(scope, call), F=callee)


class HelperHost(Host):
    """One call of a helper with Arrays. NumPy computes its expressions, unless a GPU can."""

    def computed(self, value: Any) -> Any:
        """An Array with no dimensions stays one, since a kernel may be about to write to it."""
        if isinstance(value, Array) and not value.shape:
            self._array_events += 1
            return value
        return super().computed(value)

    def call(self, span: Span | None, callee: Any, *args: Any) -> Any:
        if callee is abs:  # an operator, which an Array lacks
            args = tuple(_as_numpys(value_of(x)) if type(x) is Array else x for x in args)
        return super().call(span, callee, *args)

    def _fuse(
        self, span: Span | None, function: Any, operands: tuple[Any, ...]
    ) -> Expression | None:
        likes = (x.like if isinstance(x, Expression) else x for x in operands)
        if not any(map(_is_on_usable_gpu, likes)):
            self._array_events += any(isinstance(x, Array) for x in operands)
            return None
        return super()._fuse(span, function, tuple(map(_as_numpys, operands)))

    def _in_python(self, found: Operator, operands: tuple[Any, ...], form: str = "") -> Any:
        if all(isinstance(x, _COMPUTABLE) for x in operands):
            kept = form == "i"  # an operator in place changes its target itself
            operands = *operands[:kept], *map(_as_numpys, operands[kept:])
        return super()._in_python(found, operands, form)

    def as_array_like(self, result: Any, *operands: Any) -> Any:
        return result


def _is_on_usable_gpu(value: Any) -> bool:
    value = resident.current(value)
    return resident.is_plain_on_gpu(value) and resident.is_allowed(value.device)


def _as_numpys(value: Any) -> Any:
    """What NumPy would make of an Array. On a GPU a `Resident` stands for that."""
    if type(value) is not Array or not value.shape:
        return value
    return resident.adopt(value) if _is_on_usable_gpu(value) else np.asarray(value)
