"""Makes the Python function that runs for a call of a parallel function, or of a plain helper."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from copy import copy
from functools import partial
from operator import length_hint
from types import FunctionType
from typing import Any

from lanewise.errors import CompileError
from lanewise.frontend import flow
from lanewise.frontend.function import UserFunction
from lanewise.frontend.values import UNASSIGNED
from lanewise.parallel import comprehensions
from lanewise.parallel.callees import reaches_itself
from lanewise.parallel.helpers import Helpers
from lanewise.parallel.offers import Offers, hoist_bounds
from lanewise.parallel.rewrite import Rewriter
from lanewise.parallel.rules import Rules
from lanewise.parallel.scope import Scope
from lanewise.parallel.syntax import BlockCopier, placed, sibling, statements


def host_function(function: UserFunction, rules: Rules) -> FunctionType:
    scope = _scope_of(function, rules, is_helper=False)
    helpers = Helpers(partial(_helper_function, rules))
    return _rewritten(Rewriter(scope, helpers), helpers)


def _helper_function(
    rules: Rules, helpers: Helpers, function: FunctionType, has_arrays: bool
) -> FunctionType | None:
    """A version of a `Helper`. None if it could see the variables that rewriting adds."""
    scope = _scope_of(UserFunction(function), rules, is_helper=True)
    if scope.reachable_by_name:
        return None
    rewriter = _ArrayHelperRewriter(scope, helpers) if has_arrays else _LoopRewriter(scope, helpers)
    return _rewritten(rewriter, helpers)


def _scope_of(function: UserFunction, rules: Rules, is_helper: bool) -> Scope:
    definition: Any = function.source.definition
    if isinstance(definition, ast.Lambda):
        template = statements("def _(): return VALUE", definition, VALUE=definition.body)[0]
        template.args, definition = definition.args, template
    parts = flow.walk(*definition.body)
    pause = next((x for x in parts if isinstance(x, ast.Yield | ast.YieldFrom | ast.Await)), None)
    if pause:
        raise CompileError(
            "a parallel function cannot be a generator or a coroutine",
            function.source.span(pause),
            "move its loops and array expressions into a function of their own",
        )
    scope = Scope(function, definition, rules, is_helper)
    for transform in comprehensions.as_loops, hoist_bounds:
        if (definition := transform(scope)) is not scope.definition:
            scope = Scope(function, definition, rules, is_helper)
    return scope


def _rewritten(rewriter: Rewriter | _LoopRewriter, helpers: Helpers) -> FunctionType:
    scope = rewriter.scope
    function, definition = scope.function, copy(scope.definition)
    body = rewriter.block(scope.body)
    declarations = (x for x in flow.walk(*scope.body) if isinstance(x, ast.Global | ast.Nonlocal))
    setup = statements("\n".join(rewriter.setup()), scope.body[0])
    definition.body = [*declarations, *setup, *body]
    variables = {
        "_lw_loops": rewriter.offers.loops,
        "_lw_helpers": helpers,
        "_lw_unassigned": UNASSIGNED,
        "_lw_length_hint": length_hint,
        "_lw_NameError": NameError,
        "_lw_CompileError": CompileError,
    }
    host = sibling(function, definition, variables | rewriter.variables())
    host.__defaults__ = function.python_function.__defaults__
    host.__kwdefaults__ = function.python_function.__kwdefaults__
    return host


class _ArrayHelperRewriter(Rewriter):
    """For a plain helper that gets Arrays. Stand-ins may come in, and be returned."""

    def setup(self) -> list[str]:
        given = self.scope.definition.args
        names = sorted({x.arg for x in given.posonlyargs + given.args} - self.resident_names)
        lines = [f"{name} = _lw_host.moved_to_host({name})" for name in names]
        rest = "{0} = (*[_lw_host.moved_to_host(_lw_x) for _lw_x in {0}],)"
        lines += [rest.format(x.arg) for x in [given.vararg] if x]
        return super().setup() + lines

    def visit_Return(self, node: ast.Return) -> ast.Return:
        return placed(ast.Return(node.value and self._maybe_bundle(node.value)), node)


class _LoopRewriter(BlockCopier):
    """For any other call of a helper. It offers the loops to be compiled, and changes no more."""

    def __init__(self, scope: Scope, helpers: Helpers) -> None:
        self.scope, self._helpers = scope, helpers
        self.offers = Offers(scope, settle=lambda names, loop: [])
        self._is_recursive = reaches_itself(scope.function.python_function)

    def setup(self) -> list[str]:
        return self.offers.setup()

    def variables(self) -> dict[str, Any]:
        return {}

    def block(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        return [new for statement in block for new in self._statement(statement)]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        offers, was_in_loop = self.offers, self.offers.is_in_loop
        if self.scope.is_serial(node):
            offers.is_in_loop = True
            new, offers.is_in_loop = self.visit(node), was_in_loop
            return offers.loop_of_helper(node, new)
        if self.scope.recurses(node) and not (was_in_loop or self._is_recursive):
            return offers.recursion(node, [self.visit(node)])
        return [self.visit(node)]

    def visit_Call(self, node: ast.Call) -> ast.Call:
        new: Any = self.generic_visit(node)
        new.func = self._helpers.plain_callee(self.scope, node, new.func)
        return new
