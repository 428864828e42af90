"""Guesses whether the `prange` loops inside a host loop are large enough to be launches.

A launch costs tens of microseconds, but can tile its loops and share a reduction into an array.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from types import CodeType
from typing import Any

from lanewise.frontend import flow
from lanewise.parallel.loops import MOST_TOTALS, is_size
from lanewise.parallel.reductions import LANES
from lanewise.parallel.scope import Scope
from lanewise.parallel.syntax import expression

_MANY_TRIPS = 1 << 21  # of the innermost loop, in all
_MANY_REDUCED = 1 << 19  # elements in an array whose rows a loop may total


class LoopSize:
    """A loop over a range, and the loops inside it."""

    def __init__(self, loop: ast.For, scope: Scope) -> None:
        self._globals = scope.function.python_function.__globals__
        self._bounds: CodeType | None = None
        if isinstance(loop.iter, ast.Call) and all(map(is_size, loop.iter.args)):
            ends = (expression(ast.unparse(x), x, **scope.literals) for x in loop.iter.args)
            self._bounds = compile(
                f"range({', '.join(map(ast.unparse, ends))})", "<bounds>", "eval"
            )
        self._reduces = scope.is_prange(loop.iter) and bool(scope.prange_loop(loop).reductions)
        self._is_nest = self._reduces and len(scope.prange_loop(loop).nest) > 1
        self._inner = [LoopSize(x, scope) for x in loop.body if isinstance(x, ast.For)]

    def length(self, variables: Mapping[str, Any]) -> int:
        """Its number of trips, if the variables tell that before the host loop starts. Else 1."""
        try:
            return len(eval(self._bounds, self._globals, variables)) if self._bounds else 1
        except Exception:
            return 1

    def trips(self, variables: Mapping[str, Any]) -> int:
        return self.length(variables) * max((x.trips(variables) for x in self._inner), default=1)

    def is_large(self, variables: Mapping[str, Any], arrays: Sequence[Any]) -> bool:
        if self._reduces:
            length = self.length(variables)
            has_rows = any(x.size >= _MANY_REDUCED and len(x) == length for x in arrays)
            width = -(-self._inner[0].length(variables) // LANES) * LANES if self._is_nest else 1
            if has_rows or length * width >= MOST_TOTALS:
                return True
        return self.trips(variables) >= _MANY_TRIPS


def of_pranges(loop: ast.stmt, scope: Scope) -> list[LoopSize]:
    found = (x for x in flow.walk(loop) if isinstance(x, ast.For) and scope.is_prange(x.iter))
    return [LoopSize(x, scope) for x in found]
