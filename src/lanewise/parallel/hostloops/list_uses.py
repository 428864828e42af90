"""What a loop's source says of the variables that may hold lists or sets."""

from __future__ import annotations

import ast

from lanewise.frontend import flow
from lanewise.parallel.scope import Scope

_ORDER_INDEPENDENT = (len, sorted, min, max)  # these give the same for any order of a set


class ListUses:
    """A list that is none of these is copied to the kernel, and back if that changes it.

    Attributes:
        read: The variables of which the loop only reads items. A short list is passed as a tuple.
        changed: Those whose items it may replace, add or remove, by their own names.
        appended: Those that it only appends to and takes the length of. Their items stay behind.
        iterated: Those that the loop may go through, for which a set must come in Python's order.
        ordered: Those that later code may go through, which would show the order of a set.
    """

    def __init__(self, loop: ast.stmt, scope: Scope) -> None:
        appends, lengths, reads = set(), set(), set()
        self.changed = flow.Names(filter(None, map(_changed_by, flow.walk(loop))))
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
        self.iterated = _order_dependent([loop, *scope.helpers_of(loop)], scope)
        later = scope.body[scope.body.index(loop) + 1 :] if loop in scope.body else scope.body
        self.ordered = _order_dependent(later, scope) | scope.shared


def _changed_by(node: ast.AST) -> str | None:
    match node:
        case ast.Call(ast.Attribute(ast.Name(name), "append" | "pop" | "extend" | "clear")):
            return name
        case ast.Assign([ast.Subscript(ast.Name(name))]) | ast.Delete(
            [ast.Subscript(ast.Name(name))]
        ):
            return name
    return None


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
