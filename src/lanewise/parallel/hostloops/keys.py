"""Respells `sorted`, `sort`, `min` and `max` with a `key` as calls on pairs of keys and items."""

from __future__ import annotations

import ast

from lanewise.frontend import flow
from lanewise.parallel.hostloops import library
from lanewise.parallel.scope import Scope
from lanewise.parallel.syntax import expression, rule_call

_ON_PAIRS = (sorted, library.sorted_by), (min, library.least_by), (max, library.greatest_by)


def without_key(scope: Scope, call: ast.Call) -> ast.expr | None:
    """A call that gives the same, or None if this is none of those."""
    key = next((x.value for x in call.keywords if x.arg == "key"), None)
    rest = [x for x in call.keywords if x.arg != "key"]
    if key is None or scope.may_have_effects(*rest) or any(x.arg != "reverse" for x in rest):
        return None
    function = next((new for old, new in _ON_PAIRS if scope.callee(call) is old), None)
    match call:
        case ast.Call(ast.Attribute(ast.Name(name) as items, "sort"), []) if name not in flow.reads(
            key
        ):
            function = library.sorted_by  # Python's key would find the list empty
        case ast.Call(_, [items]) if not isinstance(items, ast.Starred | ast.GeneratorExp):
            pass
        case _:
            return None
    if not (function and (pairs := _pairs(key, items))):
        return None
    new = rule_call(function, call, pairs)
    new.keywords = rest
    return new if call.args else rule_call(library.replace_slice, call, items, None, None, new)


def _pairs(key: ast.expr, items: ast.expr) -> ast.expr | None:
    match key:
        case ast.Lambda(ast.arguments([], [ast.arg(name)], None, [], _, None, []), body):
            return expression(f"[(KEY, {name}) for {name} in ITEMS]", key, KEY=body, ITEMS=items)
        case ast.Name():
            return expression("[(KEY(_lw_x), _lw_x) for _lw_x in ITEMS]", key, KEY=key, ITEMS=items)
    return None
