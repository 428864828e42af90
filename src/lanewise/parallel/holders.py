"""Finds the variables that may hold a stand-in: a `Resident`, a `Bundle` or a `Packed`."""

from __future__ import annotations

import ast
import heapq
from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise.frontend import flow
from lanewise.parallel import on_device
from lanewise.parallel.scope import COLLECTIONS, Scope, paired
from lanewise.parallel.steps import is_sliced
from lanewise.parallel.syntax import statements

_NUMBERS = (int, float, complex, np.number, np.bool_)
_GIVE_TUPLES = ("nonzero", "histogram")


class ResidentHolders:
    """The variables for the arrays that are made on a GPU, and for what comes of them.

    Attributes:
        names: Those that may hold a `Resident` or a `Bundle`.
        lists_of_arrays: Those of them whose lists get new arrays appended.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope, nodes = scope, list(flow.walk(*scope.body))
        self._in_loops = set(flow.walk(*(x for x in nodes if isinstance(x, ast.For | ast.While))))
        pairs: list[tuple[str, ast.expr]] = []
        appends: list[tuple[str, ast.expr]] = []
        for node in nodes:
            match node:
                case ast.Assign([target], value):
                    pairs += paired(node) or [(name, value) for name in _unpacked_to(target)]
                case ast.For(ast.Name(name), ast.Name() as value):
                    pairs.append((name, value))
                case ast.Call(ast.Attribute(ast.Name(name), "append"), [value]):
                    appends.append((name, value))
        lists = {name for name, value in pairs if isinstance(value, ast.List)}
        appends = [(name, value) for name, value in appends if name in lists]
        is_exposed = scope.reachable_by_name or any(isinstance(x, ast.With) for x in nodes)
        self.names = flow.Names(() if is_exposed else self._find(pairs + appends) - _shared(scope))
        made = {name for name, value in pairs if scope.is_maker(value)}
        self.lists_of_arrays = self.names.intersection(
            name for name, x in appends if scope.is_maker(x) or getattr(x, "id", None) in made
        )

    def may_give_bundle(self, call: ast.Call) -> bool:
        return self._name_of(call) in _GIVE_TUPLES or call in self._scope.helper_calls

    def _find(self, pairs: list[tuple[str, ast.expr]]) -> set[str]:
        """`pairs` has each variable with each expression from which it gets something."""
        if self._scope.is_helper:  # there, any expression of Arrays gives one
            return set(self._scope.stores)
        found = {name for name, value in pairs if any(map(self._gives_array, flow.walk(value)))}
        while more := {name for name, value in pairs if found & flow.reads(value)} - found:
            found |= more
        return found

    def _gives_array(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Subscript):
            return self._may_select(node)
        if not isinstance(node, ast.Call):
            return False
        scope, name = self._scope, self._name_of(node)
        has_axis = name in on_device.REDUCTIONS and any(x.arg == "axis" for x in node.keywords)
        calls_helper = node in scope.helper_calls and not scope.is_nested(node)
        return has_axis or name in on_device.GIVE_ARRAYS or scope.is_maker(node) or calls_helper

    def _may_select(self, node: ast.Subscript) -> bool:
        """Whether the index may be a vector. In a loop, the source must show that it is."""
        index = node.slice
        if node in self._in_loops:
            is_part = isinstance(index, ast.Subscript) and is_sliced(index)
            return is_part or isinstance(index, ast.Compare)
        return not (isinstance(index, ast.Slice | ast.Tuple) or self._scope.is_pythons(index))

    def _name_of(self, call: ast.Call) -> str | None:
        """The name of the function in `on_device`, or else of the method."""
        name = on_device.function_name(self._scope.callee(call), call.args)
        return name or getattr(call.func, "attr", None)


def _shared(scope: Scope) -> flow.Names:
    """The variables that other code may read at any time, so they must hold ordinary values.

    A plain nested function does not count, since it moves or unpacks what it reads as it starts.
    """
    return scope.outer if scope.shares_only_by_calls else scope.shared


def _unpacked_to(target: ast.expr) -> list[str]:
    """The variables of a target such as `a, b`. Any other kind of target has none."""
    parts = target.elts if isinstance(target, ast.Tuple) else []
    names = [x.id for x in parts if isinstance(x, ast.Name)]
    return names if len(names) == len(parts) else []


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
    return isinstance(node, COLLECTIONS) or is_repetition(node)


def is_repetition(node: ast.expr) -> bool:
    """Whether this is of the form `[0] * n`."""
    return isinstance(node, ast.BinOp) and (type(node.left), type(node.op)) == (ast.List, ast.Mult)


def _may_pack(scope: Scope, name: str, later: Sequence[ast.stmt], is_in_loop: bool) -> bool:
    """Whether a loop may take the variable, and it can be unpacked before any other use."""
    nodes: list[Any] = [x for x in flow.walk(*later) if isinstance(x, ast.stmt)]
    loops = [x for x in nodes if scope.is_serial(x) or scope.recurses(x)]
    taken = flow.reads(*loops, *(x for loop in loops for x in scope.helpers_of(loop)))
    if name not in taken or name in _shared(scope) | scope.reachable_by_name:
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


def as_change(
    scope: Scope, node: ast.stmt, may_pack: bool
) -> tuple[list[ast.stmt], ast.stmt] | None:
    """Respells a statement as one that changes a collection in place, which can be compiled.

    Returns the statements that make the empty collection, if any, and then the change.
    `may_pack` says whether the variable that it assigns can hold a `Packed`.
    """
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name))) as call) if scope.is_variable(name):
            return None if flow.writes(call) else ([], node)
        case ast.Expr(ast.Call() as call) if scope.callee(call) is heapq.heapify:
            return None if flow.writes(call) else ([], node)
        case ast.Assign([ast.Name(name)], ast.Call(_, [items]) as call) if may_pack:
            if scope.callee(call) is set and not call.keywords:
                template = "{0} = _lw_packed({{*()}}); {0}.update(ITEMS)"
            elif scope.callee(call) in (list, sorted):
                template = "{0} = _lw_packed([]); {0}.extend(CALL)"
            else:
                return None
            *setup, change = statements(template.format(name), node, ITEMS=items, CALL=call)
            return None if flow.writes(call) else (setup, change)
    return None


def summarised_by(scope: Scope, call: ast.Call) -> str | None:
    """The variable, if the call is `sum`, `min` or `max` of just that."""
    match call:
        case ast.Call(_, [ast.Name(name)], []):
            return name if any(scope.callee(call) is x for x in (sum, min, max)) else None
    return None


def unpacked_by(scope: Scope, *nodes: ast.AST, is_in_loop: bool = True) -> flow.Names:
    """The variables that this code uses in a way in which a `Packed` cannot stand for them."""
    harmless = set()
    for node in flow.walk(*nodes):
        match node:
            case ast.Call(ast.Attribute(holder, "append" | "extend"), [_], []):
                harmless.add(holder)
            case ast.Call(_, [first], []) if scope.callee(node) is len:
                harmless.add(first)
            case ast.Call(_, [first]) if not is_in_loop and summarised_by(scope, node):
                harmless.add(first)
            case ast.Call(_, [first, *_]) if _makes_numbers(scope, node):
                harmless.add(first)
            case ast.Subscript(holder, _, ast.Load() | ast.Store()) if not is_in_loop:
                harmless.add(holder)
    return flow.Names(x.id for x in flow.uses(*nodes) if x not in harmless)


def _makes_numbers(scope: Scope, call: ast.Call) -> bool:
    """Whether this is `np.array` with no options but a numeric type."""
    if not any(scope.callee(call) is x for x in (np.array, np.asarray)):
        return False
    dtypes = [*map(scope.resolve, (*call.args[1:], *(x.value for x in call.keywords)))]
    is_plain = len(dtypes) < 2 and all(x.arg == "dtype" for x in call.keywords)
    return is_plain and all(isinstance(x, type) and issubclass(x, _NUMBERS) for x in dtypes)
