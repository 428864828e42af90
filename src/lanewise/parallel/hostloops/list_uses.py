"""What a loop's source says of the variables that may hold lists or sets."""

from __future__ import annotations

import ast

import numpy as np

from lanewise.frontend import flow
from lanewise.parallel.scope import Scope, paired

_ORDER_INDEPENDENT = (len, sorted, min, max)  # these give the same for any order of a set


class ListUses:
    """A list that is none of these is copied to the kernel, and back if that changes it.

    Attributes:
        read: The variables of which the loop only reads items. A short list is passed as a tuple.
        appended: Those that it only appends to and takes the length of. Their items stay behind.
        packed: Those of `appended` that the function makes, and then only makes an array of.
            Their numbers never become Python's objects.
        ordered: Those that later code may go through, which would show the order of a set.
    """

    def __init__(self, loop: ast.stmt, scope: Scope) -> None:
        appends, lengths, reads = set(), set(), set()
        for node in flow.walk(loop):
            match node:
                case ast.Call(ast.Attribute(ast.Name() as name, "append")):
                    appends.add(name)
                case ast.Call(function, [argument]) if scope.resolve(function) is len:
                    lengths.add(argument)
                case ast.Call(function, arguments) if scope.resolve(function) in (enumerate, zip):
                    reads.update(arguments)
                case ast.Subscript(holder, index, ast.Load()) if not isinstance(index, ast.Slice):
                    reads.add(holder)
                case (
                    ast.For(iter=items)
                    | ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[items])
                ):
                    reads.add(items)
        uses, assigned = list(flow.uses(loop, *scope.helpers_of(loop))), flow.writes(loop)
        self.read = flow.reads(loop) - assigned - {x.id for x in uses if x not in reads | lengths}
        others = assigned.union(x.id for x in uses if x not in appends | lengths)
        self.appended = flow.Names(x.id for x in appends) - others
        self.packed = sorted(x for x in self.appended if _only_becomes_an_array(x, loop, scope))
        later = scope.body[scope.body.index(loop) + 1 :] if loop in scope.body else []
        self.ordered = _order_dependent(later, scope)


def _order_dependent(block: list[ast.stmt], scope: Scope) -> flow.Names:
    harmless: set[ast.expr] = set()
    for node in (x for statement in block for x in ast.walk(statement)):
        match node:
            case ast.Call(ast.Attribute(name, "add" | "remove" | "discard" | "clear")):
                harmless.add(name)
            case ast.Call(_, [name], []) if any(
                scope.callee(node) is x for x in _ORDER_INDEPENDENT
            ):
                harmless.add(name)
            case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[name]):
                harmless.add(name)
    return flow.Names(x.id for x in flow.uses(*block) if x not in harmless)


def _is_numeric(dtype: ast.expr, scope: Scope) -> bool:
    """Whether this names a type of numbers. For others, NumPy looks at the list's own items."""
    cls = scope.resolve(dtype)
    return isinstance(cls, type) and issubclass(cls, int | float | complex | np.number | np.bool_)


def _only_becomes_an_array(name: str, loop: ast.stmt, scope: Scope) -> bool:
    if scope.stores[name] != 1 or name in scope.shared | scope.reachable_by_name:
        return False
    if scope.is_guarded(loop) or scope.is_nested(loop):
        return False
    before = (x for x in scope.body if isinstance(x, ast.Assign) and x.lineno < loop.lineno)
    pairs = (pair for node in before for pair in paired(node))
    is_own = any(target == name and isinstance(value, ast.List) for target, value in pairs)
    allowed = set(flow.uses(loop))
    for node in flow.walk(*scope.body):
        match node:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name() as first, "append"))):
                allowed.update([first] * (node in scope.body))
            case ast.Call(function, [ast.Name() as first, *rest], keywords):
                is_taker = any(scope.resolve(function) is x for x in (np.array, np.asarray, len))
                dtypes = [*rest, *(x.value for x in keywords if x.arg == "dtype")]
                has_others = len(dtypes) > 1 or any(x.arg != "dtype" for x in keywords)
                if is_taker and not has_others and all(_is_numeric(x, scope) for x in dtypes):
                    allowed.add(first)
    return is_own and all(x in allowed for x in flow.uses(*scope.body) if x.id == name)
