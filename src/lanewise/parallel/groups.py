"""Saves the tests by which each of the `steps` of a loop in Python chooses its version.

A *group* of steps, such as a loop's body, has a second copy with no tests, which runs while all of
them are plain. A step's `if` has the attribute `step_number`, and a group's has `members`.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from copy import copy
from typing import Any

from lanewise.parallel.syntax import Copier, expression, placed, statements

_LEAVING = (ast.Break, ast.Return)


class Groups(list[list[int]]):
    """The steps of each group in one function."""

    def grouped(self, block: list[ast.stmt]) -> list[ast.stmt]:
        """Statements that hold steps and no loop, with a copy for when all the steps are plain."""
        untested = _Untested()
        plain = untested.block(block)
        if len(untested.steps) < 2 or (len(block) == 1 and hasattr(block[0], "members")):
            return block
        template = f"if _lw_plain[{len(self)}]: PLAIN\nelse: TESTED"
        self.append(untested.steps)
        (group,) = statements(template, block[0], PLAIN=plain, TESTED=block)
        group.members = untested.steps
        return [group]

    def innermost(self, loop: ast.For | ast.While) -> list[ast.stmt]:
        """Groups a loop's body, which stays plain once it is. Returns what must come first."""
        loop.body = self.grouped(loop.body)
        group: Any = loop.body[0]
        if loop.body[1:] or not hasattr(group, "members"):
            return []
        flag = f"_lw_plain{len(self) - 1}"
        group.test = expression(f"{flag} or ({flag} := TEST)", group, TEST=group.test)
        return statements(f"{flag} = False", loop)


class _Untested(Copier):
    """Copies code with the plain version of each step, and collects those `steps`.

    It leaves a branch that ends the loop as it is, since that may never have run.
    """

    def __init__(self) -> None:
        self.steps: list[int] = []

    def visit(self, node: Any) -> Any:
        if (members := getattr(node, "members", None)) is not None:
            self.steps += members
            return node.body
        if (step := getattr(node, "step_number", None)) is None:
            return super().visit(node)
        self.steps.append(step)
        is_statement, new = isinstance(node, ast.If), copy(node)
        versions = node.orelse[0] if is_statement else node.orelse
        plain = versions.body if getattr(versions.test, "value", None) is True else versions.orelse
        new.orelse = self.block(plain) if is_statement else self.visit(plain)
        if not isinstance(node.test, ast.BoolOp):
            return new.orelse
        new.test = node.test.values[-1]  # a queue may have work at any time
        return new

    def block(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        made = map(self.visit, block)
        return [x for new in made for x in (new if type(new) is list else [new])]

    def visit_If(self, node: ast.If) -> ast.If:
        arms = (
            arm if arm and isinstance(arm[-1], _LEAVING) else self.block(arm)
            for arm in (node.body, node.orelse)
        )
        return placed(ast.If(self.visit(node.test), *arms), node)

    def visit_FunctionDef(self, node: ast.AST) -> ast.AST:
        return node

    visit_Lambda = visit_ClassDef = visit_FunctionDef
