"""Spells out the comprehensions outside any loop as `for` loops, which can be compiled."""

from __future__ import annotations

import ast
import heapq
from collections import Counter
from copy import copy
from itertools import count
from typing import Any

from lanewise.frontend import flow
from lanewise.parallel.scope import Scope
from lanewise.parallel.syntax import Copier, loops_of, placed, statements, variable

#: These may capture a comprehension's variables or assign the function's, so it stays as it is.
_OBSTACLES = (ast.Lambda, ast.GeneratorExp, ast.NamedExpr)
#: For each kind: how to start its collection, and how to add to it. A key comes before its value.
_STEPS = {
    ast.ListComp: ("[]", "{0}.append(ITEM)"),
    ast.SetComp: ("{*()}", "{0}.add(ITEM)"),
    ast.DictComp: ("{}", "_lw_key = KEY; {0}[_lw_key] = ITEM"),
}


def as_loops(scope: Scope) -> ast.FunctionDef:
    """The function's definition, or a new one if it has such comprehensions."""
    if scope.reachable_by_name or _STEPS.keys().isdisjoint(map(type, flow.walk(*scope.body))):
        return scope.definition
    new = copy(scope.definition)
    new.body = _Speller(scope).block(scope.body)
    return new


class _Speller:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._numbers = scope, count()
        self._mentions = _mentions(scope.definition)

    def block(self, block: list[ast.stmt]) -> list[ast.stmt]:
        result: list[Any] = []
        for node in block:
            if (
                result
                and hasattr(result[-1], "builds")
                and self._heapifies(node, result[-1].builds)
            ):
                result[-1].orelse.append(node)  # the loop's `else` is compiled with it
            else:
                result += self._statement(node)
        return result

    def _heapifies(self, node: ast.stmt, name: str) -> bool:
        match node:
            case ast.Expr(ast.Call(_, [ast.Name(given)], []) as call):
                return given == name and self._scope.callee(call) is heapq.heapify
        return False

    def _statement(self, node: Any) -> list[ast.stmt]:
        if isinstance(node, ast.If):
            return [placed(ast.If(node.test, self.block(node.body), self.block(node.orelse)), node)]
        found: Any = (
            self._first_part(node.value) if isinstance(node, ast.Assign | ast.Return) else None
        )
        if type(found) not in _STEPS or any(
            isinstance(x, _OBSTACLES) or (isinstance(x, ast.Call) and self._scope.is_prange(x))
            for x in ast.walk(found)
        ):
            return [node]
        match node:
            case ast.Assign([ast.Name(name)], value) if value is found and self._is_unseen(
                name, found
            ):
                return self._building(name, found)
        name = f"_lw_list{next(self._numbers)}"
        return [*self._building(name, found), _Replacer({found: name}).visit(node)]

    def _is_unseen(self, name: str, comprehension: ast.expr) -> bool:
        """Whether nothing reads the variable while the comprehension is being built in it."""
        scope, mentioned = self._scope, _mentions(comprehension)
        calls_none = scope.shares_only_by_calls and scope.nested_functions.isdisjoint(mentioned)
        return name not in mentioned and name not in (scope.outer if calls_none else scope.shared)

    def _first_part(self, node: ast.expr | None) -> ast.expr | None:
        """The part of an expression that Python evaluates first, but for names of functions."""
        match node:
            case ast.Call(_, [first, *_]) if self._scope.callee(node) is not None:
                return self._first_part(first)
            case ast.Call(first) | ast.Attribute(first) | ast.BinOp(first) | ast.Tuple([first, *_]):
                return self._first_part(first)
        return node

    def _building(self, name: str, node: Any) -> list[ast.stmt]:
        """The statements that leave the collection in a variable.

        The comprehension's own variables get other names if the function has the same ones.
        """
        clauses, number = node.generators, next(self._numbers)
        inside = _mentions(node) - _mentions(clauses[0].iter)
        own = flow.writes(*(x.target for x in clauses))
        clashing = {x for x in own if self._mentions[x] > inside[x]}
        uses = set(ast.walk(node)).difference(ast.walk(clauses[0].iter))
        names = (x for x in uses if isinstance(x, ast.Name) and x.id in clashing)
        node = _Replacer({x: f"_lw_each{number}_{x.id}" for x in names}).visit(node)
        empty, step = _STEPS[type(node)]
        parts = {"KEY": node.key, "ITEM": node.value} if "KEY" in step else {"ITEM": node.elt}
        body = loops_of(node, statements(step.format(name), node, **parts))
        body[0].builds = name  # for `block`, which may append a `heapify` of the list
        return statements(f"{name} = {empty}", node) + body


class _Replacer(Copier):
    """Puts variables in the place of some nodes."""

    def __init__(self, names: dict[ast.expr, str]) -> None:
        self._names = names

    def visit(self, node: Any) -> Any:
        if node in self._names:
            return variable(self._names[node], node, type(getattr(node, "ctx", ast.Load())))
        return super().visit(node)


def _mentions(node: ast.AST) -> Counter[str]:
    """How often each identifier occurs, in any scope and any role."""
    fields = (value for part in ast.walk(node) for _, value in ast.iter_fields(part))
    values = (x for value in fields for x in (value if type(value) is list else [value]))
    return Counter(x.partition(".")[0] for x in values if type(x) is str)
