"""Binary operators that NumPy does after converting the operands as some rules say."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from lanewise.parallel.expressions import ufunc_types
from lanewise.parallel.operators import OPERATORS
from lanewise.parallel.resident import TYPES
from lanewise.parallel.rules import Rules

Binary = Callable[[Any, Any], Any]
_WIDEST = (np.int64, np.uint64, np.float64)


class ClassTable(dict[type, Any]):
    """What `find` gives for each class, which is asked only once."""

    def __init__(self, find: Callable[[type], Any]) -> None:
        self._find = find

    def __missing__(self, cls: type) -> Any:
        return self.setdefault(cls, self._find(cls))


def by_classes(rules: Any, name: str, otherwise: Binary) -> ClassTable:
    """An operator, by its left and then its right operand's class. None stands for Python's own.

    `otherwise` does it for what are not numbers.
    """

    def find(left: type, right: type) -> Binary | None:
        are_numbers = _is_number(left) and _is_number(right)
        return on_numbers(rules, name, left, right) if are_numbers else otherwise

    return ClassTable(lambda left: ClassTable(partial(find, left)))


@lru_cache(1024, typed=True)
def constants(rules: type[Rules], name: str, constant: Any, at: int) -> dict[type, Any]:
    """Operand `at` of an operator, which is `constant`, converted for each class of the other one.

    With that number, Python's own operator follows the rules. A class that has none is left out.
    """
    found, order = dict.fromkeys(rules.plain_numbers, constant), -1 if at else 1
    for cls in {dtype.type for dtype in TYPES} - found.keys():
        own, other = rules().scalars(OPERATORS[name], [constant, cls(1)][::order])[::order]
        if type(other) is cls or np.can_cast(cls, type(own)):
            found[cls] = own
    return found


def _is_number(cls: type) -> bool:
    return cls in Rules.plain_numbers and np.dtype(cls).kind in "biufc"


@cache
def on_numbers(rules: type[Rules], name: str, left: type, right: type) -> Binary | None:
    """None if it is Python's own."""
    found, convert = OPERATORS[name], rules().scalars
    function, (a, b) = found.function, map(type, convert(found, [left(1), right(1)]))
    divides = name in ("FloorDiv", "Mod")  # the rules say what a divisor of zero does
    are_plain = rules.plain_numbers.issuperset((left, right))
    if (are_plain or (a is left and b is right)) and not divides:
        return None
    # Multiplying by this converts a number several times quicker than calling its class does.
    one = a(1)
    widens = a is b and a in _WIDEST and all(x is int or np.can_cast(x, a) for x in (left, right))

    def converting(x: Any, y: Any) -> Any:
        try:
            if not divides or y:
                return function(one * x, y) if widens else function(a(x), b(y))
        except OverflowError:
            pass  # a Python integer does not fit
        return function(*convert(found, [x, y]))

    if are_plain:  # as `Host.operate` does
        return lambda x, y: function(x, y) if y else converting(x, y)
    return converting


@lru_cache(1024, typed=True)
def on_arrays(rules: type[Rules], name: str, in_place: bool, *types: Any) -> Binary | None:
    """The operator if an operand is an array. `types` has an array's dtype, or a number's class.

    It is a function of the `operator` module if NumPy's own types are those of the rules.
    """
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
    with suppress(TypeError):
        if ufunc_types(ufunc, *given) == (*wanted, result):
            return getattr(operator, OPERATORS[name].special("i" * in_place))
    a, b = (
        partial(np.asarray, dtype=to) if isinstance(own, np.dtype) else to.type
        for own, to in zip(types, wanted, strict=True)
    )
    if in_place:
        return lambda x, y: ufunc(a(x), b(y), x)
    return lambda x, y: ufunc(a(x), b(y))
