"""Finds the variables that may hold a stand-in for their value: a `Resident` or a `Packed`."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise.frontend import flow
from lanewise.parallel import on_device
from lanewise.parallel.scope import COLLECTIONS, Scope, paired

_NUMBERS = (int, float, complex, np.number, np.bool_)
_GIVE_TUPLES = ("nonzero", "histogram")


class ResidentHolders:
    """`names` may hold a `Resident`: an array that is made on a GPU, or what comes of it."""

    def __init__(self, scope: Scope) -> None:
        self._scope, nodes = scope, list(flow.walk(*scope.body))
        #: The calls whose results are taken apart at once, with the variables that get a part.
        self._unpacked: dict[ast.expr, flow.Names] = {}
        for node in nodes:
            match node:
                case ast.Subscript(ast.Call() as call, ast.Constant(int())):
                    self._unpacked[call] = flow.Names()
                case ast.Assign([ast.Tuple(parts)], ast.Call() as call) if all(
                    isinstance(x, ast.Name) for x in parts
                ):
                    self._unpacked[call] = flow.writes(*parts)
        is_exposed = scope.reachable_by_name or any(isinstance(x, ast.With) for x in nodes)
        self.names = flow.Names(() if is_exposed else self._find(nodes) - scope.shared)

    def may_leak_residents(self, call: ast.Call) -> bool:
        """Whether a call may give a tuple of `Resident`s that other code could see."""
        gives_parts = self._name_of(call) in _GIVE_TUPLES or call in self._scope.helper_calls
        return gives_parts and not (call in self._unpacked and self._unpacked[call] <= self.names)

    def _find(self, nodes: list[ast.AST]) -> set[str]:
        if self._scope.is_helper:  # there, any expression of Arrays gives one
            return set(self._scope.stores)
        pairs = [pair for x in nodes if isinstance(x, ast.Assign) for pair in paired(x)]
        pairs += [(name, call) for call, names in self._unpacked.items() for name in names]
        found = {name for name, value in pairs if any(map(self._gives_array, flow.walk(value)))}
        while more := {name for name, value in pairs if found & flow.reads(value)} - found:
            found |= more
        return found

    def _gives_array(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Call):
            return False
        scope, name = self._scope, self._name_of(node)
        has_axis = name in on_device.REDUCTIONS and any(x.arg == "axis" for x in node.keywords)
        calls_helper = node in scope.helper_calls and not scope.is_nested(node)
        return has_axis or name in on_device.GIVE_ARRAYS or scope.is_maker(node) or calls_helper

    def _name_of(self, call: ast.Call) -> str | None:
        """The name of the function in `on_device`, or else of the method."""
        name = on_device.function_name(self._scope.callee(call), call.args)
        return name or getattr(call.func, "attr", None)


def packable(
    scope: Scope, block: Sequence[ast.stmt], is_in_loop: bool
) -> dict[ast.stmt, list[str]]:
    """The variables that can hold a `Packed`, by the statement of a block that makes each."""
    found: dict[ast.stmt, list[str]] = {}
    for at, node in enumerate(block):
        for name, value in paired(node) if isinstance(node, ast.Assign) else ():
            if _makes_a_collection(scope, value) and _may_pack(
                scope, name, block[at + 1 :], is_in_loop
            ):
                found.setdefault(node, []).append(name)
    return found


def _makes_a_collection(scope: Scope, node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        return any(scope.callee(node) is x for x in (dict, list, set, sorted))
    return isinstance(node, COLLECTIONS)


def _may_pack(scope: Scope, name: str, later: Sequence[ast.stmt], is_in_loop: bool) -> bool:
    """Whether a loop may take the variable, and it can be unpacked before any other use."""
    nodes: list[Any] = [x for x in flow.walk(*later) if isinstance(x, ast.stmt)]
    loops = [x for x in nodes if scope.is_serial(x) or scope.recurses(x)]
    if name not in flow.reads(*loops) or name in scope.shared | scope.reachable_by_name:
        return False
    # A step has several versions, so nothing can be unpacked in the midst of one.
    in_loops = set(flow.walk(*loops))
    steps = [x for x in nodes if is_in_loop and x not in in_loops and not hasattr(x, "body")]
    uses = {x for x in flow.uses(*scope.body) if x.id == name}
    bindings = (x for own, x in flow.assignments(*scope.body) if own == name)
    return (
        name not in unpacked_by(scope, *steps)
        and uses.issubset(flow.uses(*later))
        and all(isinstance(getattr(x, "ctx", None), ast.Store) for x in bindings)
    )


def unpacked_by(scope: Scope, *nodes: ast.AST) -> flow.Names:
    """The variables that this code uses in a way in which a `Packed` cannot stand for them."""
    harmless = set()
    for node in flow.walk(*nodes):
        match node:
            case ast.Call(ast.Attribute(holder, "append" | "extend"), [_], []):
                harmless.add(holder)
            case ast.Call(_, [first], []) if scope.callee(node) is len:
                harmless.add(first)
            case ast.Call(_, [first, *_]) if _makes_numbers(scope, node):
                harmless.add(first)
    return flow.Names(x.id for x in flow.uses(*nodes) if x not in harmless)


def _makes_numbers(scope: Scope, call: ast.Call) -> bool:
    """Whether this is `np.array` with no options but a numeric type."""
    if not any(scope.callee(call) is x for x in (np.array, np.asarray)):
        return False
    dtypes = [*map(scope.resolve, (*call.args[1:], *(x.value for x in call.keywords)))]
    is_plain = len(dtypes) < 2 and all(x.arg == "dtype" for x in call.keywords)
    return is_plain and all(isinstance(x, type) and issubclass(x, _NUMBERS) for x in dtypes)
