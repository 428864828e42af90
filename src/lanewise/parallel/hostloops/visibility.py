"""Finds the arrays that no code can see once a loop has raised an exception.

A serial loop's trips may run at once although one can fail, if they only write such arrays. The
function has made them and handed them to nobody, so they go away with its frame.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from lanewise.frontend import flow
from lanewise.parallel.scope import Scope, paired

_HARMLESS_ATTRIBUTES = ("shape", "size", "ndim", "dtype")
_HARMLESS_METHODS = ("copy", "fill", "sum", "mean", "min", "max")


def unseen_after_failure(loop: ast.stmt, scope: Scope) -> flow.Names:
    """The variables that hold such arrays as the loop starts."""
    if scope.reachable_by_name or scope.is_guarded(loop):
        return flow.Names()
    earlier = _earlier_nodes(loop, scope)
    made, harmless = set[ast.AST](), set[ast.AST]()
    for node in earlier:
        if isinstance(node, ast.Assign) and all(_is_new(x, scope) for _, x in paired(node)):
            made.update(flow.walk(*node.targets) if paired(node) else ())
        elif isinstance(node, ast.AugAssign):
            made.add(node.target)
        harmless.update(map(_holder, _only_read_or_changed(node, scope)))
    readers = [x for x in earlier if isinstance(x, flow.SCOPES) or type(x) is ast.Name]
    handed_on = {x.id for x in flow.uses(*readers) if x not in harmless}
    from_outside = flow.writes(scope.definition.args).union(
        scope.rebound_elsewhere,
        (name for name, x in flow.assignments(*scope.body) if x in earlier and x not in made),
    )
    return flow.Names(scope.stores) - handed_on - from_outside - scope.shared


def _earlier_nodes(loop: ast.stmt, scope: Scope) -> set[ast.AST]:
    """Those that Python may have run before the loop starts."""
    found: set[ast.AST] = set()
    for statement in scope.body:
        found.update(flow.walk(statement))
        if loop in found:
            break
    return found if scope.is_nested(loop) else found.difference(flow.walk(loop))


def _is_new(node: ast.expr, scope: Scope) -> bool:
    """Whether an array that this gives shares no memory with any other."""
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.BinOp)
    is_copy = getattr(node.func, "attr", None) in ("copy", "astype") and len(node.args) < 2
    return (is_copy or scope.is_maker(node)) and all(x.arg == "dtype" for x in node.keywords)


def _only_read_or_changed(node: ast.AST, scope: Scope) -> Iterator[ast.expr]:
    """The operands of a node that keeps no reference to them."""
    match node:
        case ast.Subscript(holder, _, ast.Store()):
            yield holder
        case ast.Attribute(holder, name) if name in _HARMLESS_ATTRIBUTES:
            yield holder
        case ast.Call(ast.Attribute(holder, name), [] | [ast.Constant()], []) if (
            name in _HARMLESS_METHODS
        ):
            yield holder
        case ast.Call(_, arguments) if scope.callee(node) is len or _is_new(node, scope):
            yield from arguments
        case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]):
            yield from (left, right)


def _holder(node: ast.expr) -> ast.expr:
    """The `x` of `x[i][j]`."""
    return _holder(node.value) if isinstance(node, ast.Subscript) else node
