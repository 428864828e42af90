"""Builds syntax trees that point at the user's source, and functions from them.

Every name that generated code adds to the user's starts with `_lw_`.
"""

from __future__ import annotations
import __future__

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from types import CellType, FunctionType
from typing import Any

from lanewise.frontend.function import UserFunction
from lanewise.frontend.source import compile_alone
from lanewise.support import locks


class Copier(ast.NodeTransformer):
    """A transformer that leaves the tree that it is given as it is."""

    def generic_visit(self, node: ast.AST) -> ast.AST:
        new = copy(node)
        vars(new).update({name: [*x] for name, x in ast.iter_fields(node) if isinstance(x, list)})
        return super().generic_visit(new)

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node


class BlockCopier(Copier):
    """It gives each block of one function's statements to `block`."""

    def block(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        raise NotImplementedError

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.pattern):
            return node  # a nested function is plain Python, or the source of a kernel
        blocks = {
            field: self.block(value)
            for field, value in ast.iter_fields(node)
            if value and isinstance(value, list) and isinstance(value[0], ast.stmt)
        }
        new = copy(node)
        vars(new).update({field: [] for field in blocks})
        new = super().generic_visit(new)
        vars(new).update(blocks)
        return new

    def visit_Global(self, node: ast.stmt) -> ast.stmt:
        """Declarations move to the start, since a loop's variables are read before it."""
        return placed(ast.Pass(), node)

    visit_Nonlocal = visit_Global

    def visit_Lambda(self, node: ast.Lambda) -> ast.Lambda:
        return node


def statements(template: str, at: ast.AST, **parts: Any) -> list[Any]:
    """Parses `template` as if it stood at `at`. A name in `parts` stands for a tree or a block."""
    place = {name: getattr(at, name) for name in at._attributes}

    def spliced(node: Any) -> Any:
        if type(node) is ast.Name and node.id in parts:
            return parts[node.id]
        fields = vars(node)
        for name, value in fields.items():
            if type(value) is list:
                new = [spliced(x) if isinstance(x, ast.AST) else x for x in value]
                fields[name] = [x for item in new for x in (item if type(item) is list else [item])]
            elif isinstance(value, ast.AST) and value._fields:
                fields[name] = spliced(value)
        if "lineno" in fields:
            fields.update(place)
        return node.value if type(node) is ast.Expr and type(fields["value"]) is list else node

    return spliced(locks.parse(template)).body


def expression(template: str, at: ast.AST, **parts: Any) -> ast.expr:
    return statements(template, at, **parts)[0].value


def placed(new: Any, at: ast.AST) -> Any:
    return ast.copy_location(new, at)


def loops_of(comprehension: Any, body: list[Any]) -> list[Any]:
    """`body` inside a `for` or an `if` statement for each of a comprehension's clauses."""
    for clause in reversed(comprehension.generators):
        for test in reversed(clause.ifs):
            body = [placed(ast.If(test, body, []), comprehension)]
        body = [placed(ast.For(clause.target, clause.iter, body, []), comprehension)]
    return body


def tree(value: Any, at: ast.AST) -> Any:
    """`value` if it is a tree, and otherwise a constant, which may be any object."""
    return value if isinstance(value, ast.AST) else placed(ast.Constant(value), at)


def variable(name: str, at: ast.AST, context: type = ast.Load) -> ast.Name:
    return placed(ast.Name(name, context()), at)


def tuple_of(items: Iterable[Any], at: ast.AST, context: type = ast.Load) -> ast.Tuple:
    return placed(ast.Tuple([tree(item, at) for item in items], context()), at)


def tuple_text(items: Iterable[str]) -> str:
    """The source of a tuple of these expressions."""
    return f"({''.join(f'{item}, ' for item in items)})"


def rule_call(function: Callable[..., Any] | ast.expr, at: ast.AST, *args: Any) -> ast.Call:
    """A call of `function`. Arguments that are no trees are constants."""
    return placed(ast.Call(tree(function, at), [tree(arg, at) for arg in args], []), at)


def rule_statement(function: Callable[..., Any], at: ast.AST, *args: Any) -> ast.stmt:
    return placed(ast.Expr(rule_call(function, at, *args)), at)


def cells_of(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def sibling(parent: UserFunction, definition: Any, extra: Mapping[str, Any]) -> FunctionType:
    """The function that `definition` would be in the place of `parent`, seeing `extra` too."""
    function = parent.python_function
    cells = cells_of(function) | {name: CellType(value) for name, value in extra.items()}
    future = function.__code__.co_flags & __future__.annotations.compiler_flag
    code = compile_alone(definition, parent.source.file, list(cells), flags=future)
    closure = tuple(cells[name] for name in code.co_freevars)
    made = FunctionType(code, function.__globals__, function.__name__, None, closure)
    made.__dict__["_lanewise_lines"] = parent.source.lines
    return made
