"""In a loop that stays in Python, lets a GPU do the arithmetic on single elements of its arrays.

`a[i, j] += b[k]` would fetch two numbers, and wait for all the launches before it. As
`a[i, j, None] += b[k, None]` it is an array expression. For floats and the four basic operators,
that has the same types and bits.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Any

from lanewise.frontend import flow
from lanewise.parallel.syntax import Copier, placed, statements, tuple_of, tuple_text

_EXACT = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.USub)
_OF_NUMBERS = (*_EXACT, ast.FloorDiv, ast.Mod)


def has_launches(block: Sequence[ast.stmt]) -> bool:
    """Whether it has a loop or a slice. Otherwise the arrays had better move to the host."""
    return any(isinstance(x, ast.For | ast.While | ast.Slice) for x in flow.walk(*block))


def or_on_gpu(node: ast.stmt, rewrite: Callable[[ast.stmt], list[ast.stmt]]) -> list[ast.stmt]:
    """`rewrite(node)`, with a version for a GPU if it computes an element from elements."""
    elements: list[Any] = [x for x in flow.walk(node) if isinstance(x, ast.Subscript)]
    match node:
        case ast.Assign([ast.Subscript() as target], value) if elements[1:]:
            is_exact = True
        case ast.AugAssign(ast.Subscript() as target, op, value):
            is_exact = isinstance(op, _EXACT)
        case _:
            return rewrite(node)
    if not (is_exact and _is_arithmetic(target) and _is_arithmetic(value)):
        return rewrite(node)
    arrays = tuple_text(f"({x.value.id}, {len(_indices(x))})" for x in elements)
    numbers = tuple_text(x.id for x in flow.uses(node) if all(x is not y.value for y in elements))
    template = f"if _lw_host.are_floats_on_gpu({arrays}, {numbers}): VIEWS\nelse: ELEMENTS"
    return statements(template, node, VIEWS=rewrite(_AsViews().visit(node)), ELEMENTS=rewrite(node))


def _indices(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def _is_arithmetic(node: ast.expr, takes_elements: bool = True) -> bool:
    """Whether it has only variables, numbers, operators, and elements under exact operators."""
    match node:
        case ast.Subscript(ast.Name()) if takes_elements:
            return all(_is_arithmetic(x, takes_elements=False) for x in _indices(node))
        case ast.BinOp(op=op) | ast.UnaryOp(op=op) if isinstance(op, _OF_NUMBERS):
            operands = (x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr))
            takes_elements &= isinstance(op, _EXACT)
            return all(_is_arithmetic(x, takes_elements) for x in operands)
        case ast.Constant(value):
            return type(value) in (int, float)
    return isinstance(node, ast.Name)


class _AsViews(Copier):
    def visit_Subscript(self, node: ast.Subscript) -> ast.Subscript:
        index = tuple_of([*_indices(node), None], node)
        return placed(ast.Subscript(node.value, index, node.ctx), node)
