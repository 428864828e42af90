"""Respells `sorted`, `sort`, `min` and `max` with a `key` as calls on pairs of keys and items."""

from __future__ import annotations

import ast
from typing import Any

from lanewise.frontend import flow
from lanewise.frontend.context import Context, Nested
from lanewise.frontend.values import Compound, Maybe
from lanewise.parallel.hostloops import library
from lanewise.parallel.hostloops.failures import not_compiled
from lanewise.parallel.hostloops.rows import Row, is_list, is_within
from lanewise.parallel.scope import Scope
from lanewise.parallel.syntax import expression, rule_call, variable

_ON_PAIRS = (sorted, library.sorted_by), (min, library.least_by), (max, library.greatest_by)


def without_key(scope: Scope, call: ast.Call) -> ast.expr | None:
    """A call that gives the same, or None if this is none of those."""
    key = next((x.value for x in call.keywords if x.arg == "key"), None)
    rest = [x for x in call.keywords if x.arg != "key"]
    if key is None or scope.may_have_effects(*rest) or any(x.arg != "reverse" for x in rest):
        return None
    has_effects = scope.may_have_effects(key)
    if has_effects and not all(isinstance(x.value, ast.Constant) for x in rest):
        return None  # Python evaluates `reverse` before the keys
    function = next((new for old, new in _ON_PAIRS if scope.callee(call) is old), None)
    match call:
        case ast.Call(ast.Attribute(ast.Name() as target, "sort"), []):
            function = library.sorted_by
            seen = flow.reads(key)
            if seen & scope.nested_functions:
                return None
            variables = [variable(x, key) for x in sorted(seen) if scope.is_variable(x)]
            items = rule_call(hidden_from, call, target, *variables)
        case ast.Call(_, [items]) if not isinstance(items, ast.Starred | ast.GeneratorExp):
            if has_effects and function is library.sorted_by:
                items = rule_call(list, call, items)  # Python copies them before the first key
        case _:
            return None
    if not (function and (pairs := _pairs(key, items))):
        return None
    new = rule_call(function, call, pairs)
    new.keywords = rest
    return new if call.args else rule_call(library.replace_slice, call, target, None, None, new)


def hidden_from(context: Context, items: Any, *seen: Any) -> Any:
    """Returns the list to sort, or refuses if the key could reach it through the values `seen`.

    Python empties a list while it sorts it, and compiled code does not.
    """
    own = Row(context, items).names if is_list(items) else []

    def may_reach(value: Any) -> bool:
        if is_list(value):
            return any(is_within(x, outer) for x in own for outer in Row(context, value).names)
        if isinstance(value, Compound):
            return isinstance(value.tag, Nested) or may_reach(value.items)
        return any(map(may_reach, value)) if isinstance(value, tuple) else isinstance(value, Maybe)

    if may_reach(seen):
        raise not_compiled("a `key` that may see the list which it sorts")
    return items


def _pairs(key: ast.expr, items: ast.expr) -> ast.expr | None:
    match key:
        case ast.Lambda(ast.arguments([], [ast.arg(name)], None, [], _, None, []), body):
            return expression(f"[(KEY, {name}) for {name} in ITEMS]", key, KEY=body, ITEMS=items)
        case ast.Name():
            return expression("[(KEY(_lw_x), _lw_x) for _lw_x in ITEMS]", key, KEY=key, ITEMS=items)
    return None
