"""Gives a loop that swaps its arrays, as in `a, b = b, a`, a copy of its body for each order.

In each copy a variable is one known array. Otherwise every access would have to choose among them.
"""

from __future__ import annotations

import ast
from copy import copy
from typing import Any

from lanewise.frontend import flow
from lanewise.parallel.syntax import statements

_MOST_ORDERS = 3


def unrotated(loop: ast.For | ast.While, prefix: str) -> list[ast.stmt] | None:
    """Equal statements, whose new names start with `prefix`. None if the loop has no swap."""
    swaps = {at: found for at, node in enumerate(loop.body) if (found := moves(node))}
    others = [node for at, node in enumerate(loop.body) if at not in swaps]
    head = loop.target if isinstance(loop, ast.For) else loop.test
    source: dict[str, str] = {}  # for each variable, the one whose value it has after a trip
    for pairs in swaps.values():
        source |= {to: source.get(origin, origin) for to, origin in pairs}
    names = sorted(name for name in source if source[name] != name and name in source.values())
    moved = {name for pairs in swaps.values() for name, _ in pairs}
    if not names or loop.orelse or flow.writes(head, *others) & moved:
        return None
    orders = [names]
    while (order := [source.get(name, name) for name in orders[-1]]) != names:
        if len(orders) == _MOST_ORDERS or sorted(order) != names:
            return None
        orders.append(order)
    first, last = min(swaps), max(swaps) + 1
    if any(isinstance(x, ast.Break | ast.Continue) for x in flow.walk(*loop.body[first:last])):
        return None

    def restore(phase: int) -> str:
        return f"{', '.join(names)} = {', '.join(f'{prefix}_{name}' for name in orders[phase])}"

    def by_phase(arm: Any) -> str:
        tests = [f"if {prefix} == 0", *(f"elif {prefix} == {n}" for n in range(1, len(orders) - 1))]
        return "\n".join(f"{test}: {arm(phase)}" for phase, test in enumerate([*tests, "else"]))

    new = copy(loop)
    template = by_phase(
        lambda n: f"{restore(n)}; BEFORE; {prefix} = {(n + 1) % len(orders)}; AFTER"
    )
    new.body = statements(template, loop, BEFORE=loop.body[:last], AFTER=loop.body[last:])
    saves = "; ".join(f"{prefix}_{name} = {name}" for name in names)
    return statements(f"{saves}; {prefix} = 0\nLOOP\n{by_phase(restore)}", loop, LOOP=[new])


def moves(node: ast.stmt) -> list[tuple[str, str]]:
    """Each target and its value, if the statement only assigns variables to variables."""
    if not isinstance(node, ast.Assign) or len(node.targets) > 1:
        return []
    sides = [getattr(side, "elts", [side]) for side in (node.targets[0], node.value)]
    is_alike = type(node.targets[0]) is type(node.value) and len(sides[0]) == len(sides[1])
    if not is_alike or not all(isinstance(x, ast.Name) for side in sides for x in side):
        return []
    return [(to.id, origin.id) for to, origin in zip(*sides, strict=True)]
