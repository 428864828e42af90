"""The table of the functions, methods and properties that the front end translates itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from lanewise.errors import CompileError
from lanewise.frontend.values import Dynamic, describe, known

#: A rule takes the context, then the call's arguments. Its parameters are the function's own.
Rule = Callable[..., Any]
R = TypeVar("R", bound=Rule)

FUNCTIONS: dict[Any, Rule] = {}
#: By the class of the value, and the attribute's name.
METHODS: dict[tuple[Any, str], Rule] = {}
PROPERTIES: dict[tuple[Any, str], Rule] = {}


class Method:
    """A rule as a value that can be called."""

    def __init__(self, name: str, rule: Rule) -> None:
        self.__name__, self.rule = name, rule


def _adds(table: dict[Any, Rule], keys: Any) -> Callable[[R], R]:
    def add(rule: R) -> R:
        table.update(dict.fromkeys(keys, rule))
        return rule

    return add


def function(*functions: Any) -> Callable[[R], R]:
    return _adds(FUNCTIONS, functions)


def takes_none(rule: R) -> R:
    """Lets a rule get an `OrNone`. The arguments of other rules are checked not to be None."""
    vars(rule)["takes_none"] = True
    return rule


def method(owner: Any, *names: str) -> Callable[[R], R]:
    return _adds(METHODS, [(owner, name) for name in names])


def getter(owner: Any, *names: str) -> Callable[[R], R]:
    return _adds(PROPERTIES, [(owner, name) for name in names])


def constant(value: Any, role: str) -> Any:
    """The Python object for a value that must be known at compile time."""
    if isinstance(result := known(value), Dynamic):
        raise CompileError(
            f"{role} must be known when the kernel is compiled, and this is {describe(value)} "
            "that is not",
            help="use a literal or a captured constant",
        )
    return result
