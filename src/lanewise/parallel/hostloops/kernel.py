"""The kernel of a host loop, whose one work-item runs all of it."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lanewise.errors import CompileError
from lanewise.frontend import flow
from lanewise.frontend.arrayvalues import shapes
from lanewise.frontend.context import Context
from lanewise.frontend.values import View
from lanewise.ir import nodes as ir
from lanewise.ir.signature import SIZE_WORDS
from lanewise.jit.kernel import Kernel
from lanewise.parallel.hostloops import arithmetic, operations, pacing, pranges, replaced, results
from lanewise.parallel.hostloops.ahead import compute_ahead
from lanewise.parallel.hostloops.counters import drop_counter_checks
from lanewise.parallel.hostloops.failures import (
    PythonRaises,
    give_up_if,
    not_compiled,
    python_exception,
)
from lanewise.parallel.hostloops.numbers import number
from lanewise.parallel.hostloops.peeling import peel_wrapping_trips
from lanewise.parallel.hostloops.recurrences import shorten_recurrences
from lanewise.parallel.hostloops.respell import Respeller, nested, respelled
from lanewise.parallel.hostloops.rotation import moves
from lanewise.parallel.hostloops.visibility import unseen_after_failure
from lanewise.parallel.scope import Scope
from lanewise.parallel.syntax import (
    expression,
    placed,
    rule_call,
    rule_statement,
    sibling,
    statements,
)

if TYPE_CHECKING:
    from lanewise.frontend.translate import Translation
    from lanewise.ir.signature import Signature

#: Past so many, some value that the loop captures keeps changing, and Python is the quicker way.
_MOST_TRANSLATIONS = 24
#: The exceptions at which compiled code stops wherever Python would raise them.
_DETECTED = (ArithmeticError, AssertionError, LookupError, ValueError)


class _LoopRespeller(Respeller):
    def __init__(
        self, scope: Scope, loop: ast.stmt, inputs: Sequence[str], adopted: Sequence[str]
    ) -> None:
        super().__init__(scope)
        self._loop, self._inputs, self._adopted = loop, inputs, adopted
        self._checks: list[ast.stmt] = []
        loops = [x for x in flow.walk(loop) if isinstance(x, ast.For | ast.While)]
        is_innermost = loops == [loop]
        self._may_omit = is_innermost and not scope.is_for_one_prange
        self.omits_code = False

    def whole(self) -> list[ast.stmt]:
        body = self.block([self._loop])
        return self._checks + body

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        """An `if verbose:` may hold anything, since the loop gives up at once if that is true.

        An innermost loop also leaves out its handlers and the branches that cannot be compiled,
        and gives up if it reaches one.
        """
        if isinstance(node, ast.Try) and self._may_omit and self._catches_only_detected(node):
            self.omits_code = True
            return self.block([*node.body, *node.orelse])
        try:
            return super()._statement(node)
        except CompileError as refusal:
            flag = _flag_of(node)
            if flag and flag.id not in flow.writes(self._loop) | self.scope.rebound_elsewhere:
                reason = f"`{flag.id}` is true, and {refusal.message}"
                self._checks.append(rule_statement(_require_false, flag, self._boxed(flag), reason))
                return self.block(node.orelse) or statements("pass", node)  # type: ignore[attr-defined]
            if not (isinstance(node, ast.If) and self._may_omit):
                raise
        arms = map(self._unless_refused, (node.body, node.orelse))
        return [placed(ast.If(self._test(node.test), *arms), node)]

    def _catches_only_detected(self, node: ast.Try) -> bool:
        types = [handler.type for handler in node.handlers]
        names = [x for each in types for x in getattr(each, "elts", [each])]
        classes = [name and self.scope.resolve(name) for name in names]
        are_detected = (isinstance(x, type) and issubclass(x, _DETECTED) for x in classes)
        return not node.finalbody and all(are_detected)

    def _unless_refused(self, arm: list[ast.stmt]) -> list[ast.stmt]:
        try:
            return self.block(arm)
        except CompileError as refusal:
            self.omits_code = True
            return [rule_statement(operations.give_up, arm[0], refusal.message)]

    def _assign(self, target: ast.expr, value: ast.expr) -> list[ast.stmt]:
        if isinstance(target, ast.Name) and target.id in self._adopted:
            value = rule_call(replaced.assigned, target, target.id, value, tuple(self._inputs))
        return super()._assign(target, value)

    def returning(self, value: ast.expr, at: ast.stmt) -> list[ast.stmt]:
        finish = rule_statement(results.finish, at, expression("_lw_results", at), None, value)
        return [finish, *statements("return", at)]


def _flag_of(node: ast.stmt) -> ast.Name | None:
    match node:
        case ast.If(ast.Name() as flag) | ast.If(ast.BoolOp(ast.And(), [ast.Name() as flag, *_])):
            return flag
    return None


@operations.rule
def _require_false(context: Context, flag: Any, reason: str) -> None:
    """It takes only a number or None, since the truth of a list could change as the loop runs."""
    if flag is not None:
        give_up_if(context, arithmetic.truth(context, number(context, flag)), reason)


def _replaced_by_new(loop: ast.stmt) -> flow.Names:
    """The variables to which the loop assigns something other than a variable."""
    assignments = (x for x in flow.walk(loop) if isinstance(x, ast.Assign))
    return flow.writes(*(x for x in assignments if not moves(x)))


@operations.rule
def _share_lengths(context: Context, replaced: flow.Names) -> None:
    """Uses one value for the lengths that equal those of the arrays in `replaced`.

    Their shapes then stay the same where paths meet, and so have a limit.
    """
    variables = context.frame.variables
    views = {
        name: x
        for name, x in variables.items()
        if isinstance(x, View) and x.first.word > SIZE_WORDS and name != "_lw_heap"
    }
    if not (lengths := [n for name in sorted(replaced & views.keys()) for n in views[name].shape]):
        return
    facts = context.array_values.facts

    def shared(length: ir.Value) -> ir.Value:
        size = facts.peek(facts.of_leaf(length).low)
        same = (n for n in lengths if facts.peek(facts.of_leaf(n).low) == size)
        first = next(same, None)
        return (
            shapes.extent(context, first)
            if first and shapes.are_equal(context, first, length)
            else length
        )

    for name, view in views.items():
        variables[name] = view.part(view.offset, map(shared, view.shape), view.strides)


class HostLoopKernel(Kernel):
    """It takes the array for its results, the heap or None, and then `inputs`.

    An array whose size depends on the data may have `room` elements.
    """

    def __init__(
        self,
        scope: Scope,
        loop: ast.stmt,
        inputs: Sequence[str],
        outputs: Sequence[str],
        helpers: Sequence[ast.FunctionDef],
        room: int,
    ) -> None:
        assert scope.rules
        parameters = ", ".join(["_lw_item: 'Item'", "_lw_results", "_lw_heap", *inputs])
        header = f"def {scope.kernel_name}({parameters}):"
        left = expression(f"({''.join(name + ', ' for name in outputs)})", loop)
        adopted = [x for x in replaced.candidates(loop, inputs) if x not in flow.reads(*helpers)]
        respeller = _LoopRespeller(scope, loop, inputs, adopted)
        body = [
            rule_statement(operations.box_parameters, loop),
            rule_statement(operations.take_lists, loop, expression("_lw_heap", loop)),
            rule_statement(operations.take_dicts, loop),
            rule_statement(_share_lengths, loop, _replaced_by_new(loop) & set(inputs)),
            *(rule_statement(replaced.adopt, loop, name) for name in adopted),
            *(nested(scope, helper) for helper in helpers),
            *respeller.whole(),
            rule_statement(
                results.finish, loop, expression("_lw_results", loop), tuple(outputs), left
            ),
        ]
        definition = statements(f"{header} LOOP", loop, LOOP=[loop])[0]
        function = sibling(scope.function, definition, {})  # it has the loop's globals and cells
        dialect = operations.HostDialect(scope.rules, respelled)
        opt = scope.rules.options.get("opt")
        super().__init__(function, boundscheck=True, fma=False, opt=opt, dialect=dialect)
        definition.body = body
        self._function.source.definition, self._function.room = definition, room
        #: Whether a branch or handler was left out. Python may then run the loop again, so every
        #: array that it writes must be restored.
        self.omits_code = respeller.omits_code
        self._translations, self._unseen = 0, unseen_after_failure(loop, scope)

    def _translate(self, signature: Signature) -> Translation:
        self._translations += 1
        if self._translations > _MOST_TRANSLATIONS:
            raise not_compiled("a loop whose types or captured values keep changing")
        translation = super()._translate(signature)
        kernel = drop_counter_checks(translation.kernel)
        kernel = shorten_recurrences(pranges.protect_updates(kernel))
        if signature.is_cpu:
            written = (x for x in kernel.written() if x.space is ir.Space.GLOBAL)
            unseen = sorted({x.word for x in written if x.name in self._unseen})
            kernel = compute_ahead(peel_wrapping_trips(kernel._replace(unseen=tuple(unseen))))
        else:
            kernel = pacing.pace(kernel)._replace(most_items=1)
        return translation._replace(kernel=kernel)


def may_give_up(kernel: ir.Kernel) -> bool:
    """Whether the kernel has a failure after which Python must run the loop."""

    def gives_up(op: Any) -> bool:
        site: Any = kernel.sites[op.site]
        if isinstance(site.render, PythonRaises) or pranges.is_in_prange(site.span):
            return False
        return isinstance(op, ir.Exit) or python_exception(site.render(0, 0)) is None

    checks: Any = kernel.body.find(ir.Exit, ir.Index)
    return any(gives_up(op) for op in checks if op.site is not None)
