"""Binary operators that NumPy does after converting the operands as some rules say."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache, partial
from operator import index
from typing import Any

import numpy as np

from lanewise.parallel.expressions import ufunc_types
from lanewise.parallel.operators import OPERATORS
from lanewise.parallel.resident import TYPES
from lanewise.parallel.rules import Rules

Binary = Callable[[Any, Any], Any]


class ByClasses(dict[tuple[type, type], Binary]):
    """One operator, by its operands' classes. `otherwise` does it for what are not numbers."""

    def __init__(self, rules: Rules, name: str, otherwise: Binary) -> None:
        self._rules, self._name, self._otherwise = rules, name, otherwise

    def apply(self, left: Any, right: Any) -> Any:
        return self[type(left), type(right)](left, right)

    def __missing__(self, classes: tuple[type, type]) -> Binary:
        are_numbers = all(x in Rules.plain_numbers and np.dtype(x).kind in "biufc" for x in classes)
        rules: Any = type(self._rules)
        self[classes] = _on_numbers(rules, self._name, *classes) if are_numbers else self._otherwise
        return self[classes]


@cache
def _on_numbers(rules: type[Rules], name: str, left: type, right: type) -> Binary:
    found, convert = OPERATORS[name], rules().scalars
    function, (a, b) = found.function, map(type, convert(found, [left(1), right(1)]))
    divides = name in ("FloorDiv", "Mod")  # the rules say what a divisor of zero does
    if a is left and b is right and not divides:
        return function
    is_wide = a is b and a in (np.int64, np.uint64) and np.bool_ not in (left, right)
    zero = a(0)  # adding to it is several times quicker than a call of an integer class

    def converting(x: Any, y: Any) -> Any:
        try:
            if not divides or y:
                return function(zero + index(x), index(y)) if is_wide else function(a(x), b(y))
        except OverflowError:
            pass  # a Python integer does not fit
        return function(*convert(found, [x, y]))

    if divides and rules.plain_numbers.issuperset((left, right)):  # as `Host.operate` does
        return lambda x, y: function(x, y) if y else converting(x, y)
    return converting


@lru_cache(1024, typed=True)
def on_arrays(rules: type[Rules], name: str, in_place: bool, *types: Any) -> Binary | None:
    """The operator if an operand is an array. `types` has an array's dtype, or a number's class."""
    ufunc = OPERATORS[name].ufunc
    given = [x if any(x is cls for cls in (int, float, complex)) else np.dtype(x) for x in types]
    has_array = any(isinstance(x, np.dtype) for x in types)
    if not has_array or name in ("Pow", "MatMult") or not TYPES.issuperset(map(np.dtype, given)):
        return None
    try:
        *wanted, result = ufunc_types(ufunc, *rules().operand_types(given))
    except TypeError:
        return None
    if in_place and not (
        isinstance(types[0], np.dtype) and np.can_cast(result, types[0], "same_kind")
    ):
        return None
    a, b = (
        partial(np.asarray, dtype=to) if isinstance(own, np.dtype) else to.type
        for own, to in zip(types, wanted, strict=True)
    )
    if in_place:
        return lambda x, y: ufunc(a(x), b(y), x)
    return lambda x, y: ufunc(a(x), b(y))
