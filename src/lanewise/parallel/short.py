"""In a loop that stays in Python, lets NumPy do the arithmetic on short Arrays in host memory."""

from __future__ import annotations

import ast
from typing import Any

from lanewise.frontend import flow
from lanewise.parallel.rules import Rules
from lanewise.parallel.steps import Steps, is_sliced
from lanewise.parallel.syntax import Copier, placed, statements

_ARITHMETIC: tuple[type, ...] = (ast.BinOp, ast.UnaryOp, ast.Subscript, ast.Slice, ast.Tuple)
_ARITHMETIC += (ast.Name, ast.Constant, ast.operator, ast.unaryop, ast.expr_context)


class _Renamer(Copier):
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def visit_Name(self, node: ast.Name) -> ast.Name:
        return placed(ast.Name(self._prefix + node.id, node.ctx), node)


def or_in_numpy(
    steps: Steps, rules: Rules, node: ast.stmt, rewritten: list[ast.stmt]
) -> list[ast.stmt]:
    """`rewritten`, unless `node` is arithmetic on short `Array`s that NumPy can do in place."""
    match node:
        case ast.Assign([ast.Name() | ast.Subscript() as target], value) | ast.AugAssign(
            ast.Name() | ast.Subscript() as target, _, value
        ):
            is_new = isinstance(node, ast.Assign) and isinstance(target, ast.Name)
        case _:
            return rewritten
    parts = list(flow.walk(node))[1:]
    if not all(isinstance(x, _ARITHMETIC) for x in parts) or (
        is_new and not isinstance(value, ast.BinOp)
    ):
        return rewritten
    if any(
        steps.divides(x.op, getattr(x, "right", value)) for x in (node, *parts) if hasattr(x, "op")
    ):
        return rewritten
    first = getattr(getattr(target, "value", target), "id", None)
    indices = [x.slice for x in parts if isinstance(x, ast.Subscript)]
    holders = [x.value for x in parts if isinstance(x, ast.Subscript) and not is_sliced(x)]
    whole = {use.id for use in set(flow.uses(node)).difference(flow.uses(*indices), holders)}
    whole &= whole if is_new else {first}
    if not whole or not first:
        return rewritten
    # The names that may stand for whole arrays come first. One of them must be an Array.
    names = sorted(flow.reads(node), key=lambda name: (name not in whole, name))
    own = f"_lw_short{next(steps.numbers)}_"
    plain: Any = _Renamer(own + "_").visit(node)
    if is_new:
        given = f"_lw_host.as_array_like(VALUE, {', '.join(names)})"
        plain = statements(f"{first} = {given}", node, VALUE=plain.value)[0]
    # The views last while each variable holds the same array, or a number of the same class.
    given = "".join(f"{x}, " for x in names)
    guards = "".join(f"{own}class_{x}, {own}array_{x}, " for x in names)
    own_names = "".join(f"{own}_{x}, " for x in names)
    is_same = (
        f"({x} is {own}array_{x} or _lw_type({own}_{x} := {x}) is {own}class_{x})" for x in names
    )
    steps.variables[own] = "None"
    template = (
        f"if not ({own} and {' and '.join(is_same)} and _lw_host.is_unwatched()):\n"
        f" if {own} := _lw_host.short_views({len(whole)}, {given}):\n"
        f"  {guards} = _lw_host.guards({given}); {own_names} {own}checks = {own}\n"
        f"if not {own}: HOST\n"
    )
    if rules.has_own_types:  # a run with no conversion shows that these types need no checks
        template += f"elif {own}checks:\n _lw_events = _lw_host.events(); CHECKED\n"
        template += f" {own}checks = _lw_host.events() != _lw_events\n"
    checked = steps.counted(plain) if rules.has_own_types else []
    return statements(
        template + "else: PLAIN", node, HOST=rewritten, PLAIN=[plain], CHECKED=checked
    )
