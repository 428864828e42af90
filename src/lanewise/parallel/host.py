"""What the operators, calls and stores of a rewritten parallel function do."""

from __future__ import annotations

import operator
from collections.abc import Callable
from types import BuiltinFunctionType
from typing import Any
from weakref import ref

import numpy as np

from lanewise.parallel.expressions import Expression, apply, assign, is_array, is_basic, value_of
from lanewise.parallel.operators import OPERATORS, Operator
from lanewise.parallel.rules import Rules
from lanewise.runtime.array import Array


class Host:
    """One call of a parallel function.

    An `Expression` reads its arrays late, so those that are waiting are forced before any call
    that might write to an array.
    """

    __slots__ = ("_rules", "_waiting")
    index = np.s_

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._waiting: list[ref[Expression]] = []

    force = staticmethod(value_of)

    def operate(self, name: str, *operands: Any) -> Any:
        found = OPERATORS[name]
        return self._fuse(found.ufunc, operands) or self._plain(found, operands)

    def call(self, callee: Any, *args: Any) -> Any:
        function = np.absolute if callee is abs else getattr(callee, "_in_kernel", callee)
        if fused := self._fuse(function, args):
            return fused
        values = [*map(value_of, args)]
        return value_of(self.opaque(callee)(*values))

    def opaque(self, callee: Any) -> Any:
        """Gets ready for a call of `callee`, and returns it."""
        if self._waiting and not _leaves_arrays_alone(callee):
            while self._waiting:  # the newest first, since a forced expression drops its operands
                value_of(self._waiting.pop()())
        return callee

    def store(self, value: Any, container: Any, index: Any) -> None:
        if isinstance(value, Expression) and is_array(container) and is_basic(index):
            view = container[index]
            if is_array(view) and assign(view, value, "unsafe"):
                return
        container[index] = value_of(value)

    def update(self, name: str, target: Any, value: Any) -> Any:
        found = OPERATORS[name]
        if is_array(target):
            result = apply(found.ufunc, (target, value), self._rules)
            if result and assign(target, result, "same_kind"):
                return target
        if type(target) is np.ndarray and isinstance(value, Array):  # NumPy may leave it to `value`
            return found.ufunc(target, np.asarray(value), out=target)
        return self._plain(found, (target, value), "i")

    def place(self, container: Any, index: Any) -> tuple[Any, Any, Any]:
        return container, index, value_of(container[index])

    def update_item(self, name: str, place: tuple[Any, Any, Any], value: Any) -> None:
        container, index, old = place
        new = self.update(name, old, value)
        if not (new is old and is_array(container) and is_array(old) and is_basic(index)):
            container[index] = new

    def _fuse(self, function: Any, operands: tuple[Any, ...]) -> Expression | None:
        if fused := apply(function, operands, self._rules):
            self._waiting = [*(alive for alive in self._waiting if alive()), ref(fused)]
        return fused

    def _plain(self, found: Operator, operands: tuple[Any, ...], form: str = "") -> Any:
        function: Callable[..., Any] = getattr(operator, found.special(form))
        return function(*self._rules.scalars(found, [*map(value_of, operands)]))


def _leaves_arrays_alone(callee: Any) -> bool:
    if isinstance(callee, BuiltinFunctionType):
        return callee is len or callee.__module__ == "math"
    return isinstance(callee, type) and issubclass(callee, int | float | complex | np.generic)
