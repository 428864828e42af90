"""Translates statements, and turns their jumps into structured control flow.

`break`, `continue` and a device function's `return` all *jump* to the end of the innermost loop's
current trip, or of the function. The work-items that have jumped keep their own copy of the
variables, apart from those that go on. If one arm of an `if` always jumps, the statements after it
move into the other arm. Otherwise a flag guards them, which keeps the tree flat.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from lanewise.errors import (
    CompileError,
    KernelAssertionError,
    KernelError,
    KernelValueError,
    raised,
)
from lanewise.frontend import arrays, operators, text
from lanewise.frontend.arrayvalues.shapes import is_array
from lanewise.frontend.context import Nested, tested
from lanewise.frontend.expressions import SYMBOLS, ExpressionTranslator, unsupported
from lanewise.frontend.function import device_func
from lanewise.frontend.joins import merge
from lanewise.frontend.outline import always_jumps
from lanewise.frontend.values import UNASSIGNED, UNREACHED, Compound, View, has_tag, retuple
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE

#: The entries in the state of a work-item that has jumped, beside its loop's variables: whether
#: the loop goes on, whether the function has returned, and its result.
AGAIN, RETURNED, RESULT = "#again", "#returned", "#result"

_MOVE_DEPTH_LIMIT = 12  # deeper than this, statements are never moved into an arm


class Jumped(NamedTuple):
    """The work-items that have jumped, for which `flag` holds, and their variables."""

    flag: ir.Value
    state: dict[str, Any]


Outcome = Jumped | None


class StatementTranslator(ExpressionTranslator):
    """The part of the translator that deals with statements other than loops."""

    def loop(self, node: ast.For | ast.While) -> Outcome:
        raise NotImplementedError

    def run(self, body: Sequence[ast.stmt], to_end: bool = False) -> Outcome:
        """Translates a block. With `to_end`, the work-items that finish it count as jumping."""
        at = 0

        def until_jump() -> Outcome:
            """Translates statements until one of them makes some work-items jump."""
            nonlocal at
            while at < len(body) and self.frame.reachable:
                node, at = body[at], at + 1
                self.set_span(node)
                if isinstance(node, ast.If):
                    jumped, at = self._if(node, body, at, to_end)
                else:
                    jumped = self._statement(node)
                if jumped:
                    self.drop_dead_variables(body[at - 1])
                    return jumped
            if body and at == len(body):
                self.drop_dead_variables(body[-1])
            if to_end and self.frame.reachable:
                return self.jump(result=UNASSIGNED if self.frame.carried is None else UNREACHED)
            return None

        jumped = until_jump()
        while jumped and self.frame.reachable and (at < len(body) or to_end):
            jumped = self.branch_and_join(
                jumped.flag, partial(self.already_jumped, jumped.state), until_jump
            )
        return jumped

    def jump(self, again: bool = True, returned: bool = False, result: Any = UNREACHED) -> Jumped:
        """Every work-item that gets here jumps, with the present values of its variables."""
        variables = self.frame.variables
        state = {
            name: UNREACHED if returned else variables.get(name, UNASSIGNED)
            for name in self.frame.carried or ()
        }
        if self.frame.carried is not None:
            state |= {AGAIN: again, RETURNED: returned}
        return self.already_jumped(state | {RESULT: result})

    def already_jumped(self, state: dict[str, Any]) -> Jumped:
        """Every work-item that gets here has jumped, with this state."""
        self.frame.reachable = False
        return Jumped(TRUE, state)

    def drop_dead_variables(self, node: ast.stmt) -> None:
        """Drops the variables that nothing will read, so that they need not be joined."""
        frame = self.frame
        live = frame.outline.live_after[node]
        frame.variables = {name: value for name, value in frame.variables.items() if name in live}

    def branch_and_join(
        self, test: ir.Value, then: Callable[[], Outcome], otherwise: Callable[[], Outcome]
    ) -> Outcome:
        """Emits an `If`. Joins the variables of the items that go on, and of those that jump."""
        if isinstance(test, ir.Const):
            return then() if test.value else otherwise()
        frame, before = self.frame, self.frame.variables
        arms, running, left, flags = [], [], [], []
        for fill, truth in (then, True), (otherwise, False):
            frame.variables, frame.reachable = dict(before), True
            ops, jumped = self.nested_block(fill, (test, truth))
            if jumped is UNREACHED:
                frame.reachable, jumped = False, None
            arms.append(ops)
            running.append(frame.variables if frame.reachable else None)
            left.append(jumped and jumped.state)
            flags.append(tested(jumped.flag if jumped else FALSE))
        frame.reachable = running != [None, None]
        variables, states = _pairs(running), _pairs(left)
        flags = flags if frame.reachable else [True, True]
        flag, *merged = merge(self, test, arms, [flags, *variables.values(), *states.values()])
        frame.variables = {
            name: self.as_variable(value, name) if pair[0] is not pair[1] else value
            for (name, pair), value in zip(variables.items(), merged, strict=False)
        }
        state = dict(zip(states, merged[len(variables) :], strict=True))
        return Jumped(operators.test(self, flag), state) if state else None

    def _if(
        self, node: ast.If, body: Sequence[ast.stmt], at: int, to_end: bool
    ) -> tuple[Outcome, int]:
        """Translates `body[at - 1]`, and perhaps the rest. Also returns the next index."""
        test, arms = self.condition(node.test), [node.body, node.orelse]
        if not isinstance(test, ir.Const) and self.depth < _MOVE_DEPTH_LIMIT:
            jumps = [always_jumps(arm, returns=not self.frame.is_kernel) for arm in arms]
            if jumps[0] != jumps[1]:
                arms[jumps[0]], at = [*arms[jumps[0]], *body[at:]], len(body)

        def arm(statements: list[ast.stmt]) -> Outcome:
            jumped = self.run(statements, to_end and at == len(body))
            self.drop_dead_variables(body[at - 1])
            return jumped

        return self.branch_and_join(test, partial(arm, arms[0]), partial(arm, arms[1])), at

    def _statement(self, node: ast.stmt) -> Outcome:
        match node:
            case ast.Assign(targets, value):
                result = self.evaluate(value, keeps_none=isinstance(targets[-1], ast.Name))
                for target in targets:
                    self.assign(target, result)
            case ast.AugAssign():
                self._augmented_assign(node)
            case ast.Expr(value):
                self.evaluate_for_effect(value)
            case ast.For() | ast.While():
                return self.loop(node)
            case ast.Break() | ast.Continue():
                return self.jump(again=isinstance(node, ast.Continue))
            case ast.Return(value):
                return self._return(UNASSIGNED if value is None else self.evaluate_or_none(value))
            case ast.Assert(test, message):
                self._assert(test, message)
            case ast.FunctionDef(name):
                if any(self.evaluate(d) is not device_func for d in node.decorator_list):
                    raise CompileError("kernels cannot run a decorator", help="leave it out")
                self.frame.variables[name] = self._evaluate_lambda(node)
            case ast.Raise(ast.expr() as error, None | ast.Constant(None)):
                self._raise(error)
            case ast.Global(names) | ast.Nonlocal(names):
                if self.frame.outline.locals.intersection(names):
                    raise unsupported(node)
                outer = self.frame.parent if isinstance(node, ast.Global) else None
                while outer and outer.outline.locals.isdisjoint(names):
                    outer = outer.parent
                if outer:
                    raise CompileError(
                        "in a nested function, `global` cannot reach past a variable of that name",
                        help="rename the variable that hides the global",
                    )
            case ast.Pass() | ast.AnnAssign():
                pass
            case _:
                raise unsupported(node)
        return None

    def evaluate_for_effect(self, node: ast.expr) -> None:
        """Translates an expression whose value is not used."""
        self.evaluate_or_none(node)

    def _raise(self, error: ast.expr) -> None:
        call = error if isinstance(error, ast.Call) else ast.Call(error, [], [])
        cls, args = self.evaluate(call.func), self.evaluate_all(call.args, self.evaluate)
        details = {str(keyword.arg): self.evaluate(keyword.value) for keyword in call.keywords}
        if isinstance(cls, type) and issubclass(cls, CompileError):  # it refuses its arguments
            raise cls(*args, **details)
        if details or not _is_builtin_error(cls):
            raise CompileError(
                "a kernel can only raise a built-in exception, with a message",
                help='write, for example, `raise ValueError(f"bad size {n}")`',
            )
        message = text.formatted(self, _error_text, *args)
        self._fail_unless(FALSE, lambda: message, partial(raised, cls))
        # A library function goes on, so that it has a result even if constants make it fail.
        self.frame.reachable = self.frame.in_library

    def _augmented_assign(self, node: ast.AugAssign) -> None:
        target, span, place = node.target, self.span, None
        self.set_span(target)
        if isinstance(target, ast.Name):
            old = self.as_variable(self.evaluate(target), target.id)
        elif isinstance(place := self.locate(target), View):
            old = arrays.read(self, place)
        else:
            old = place.read(self)
        self.span = span
        value, new = self.evaluate(node.value), old
        if isinstance(old, View) and not old.shape and not old.is_record:
            place, old = old, arrays.read(self, old)
        if has_tag(old, list) or hasattr(old, "origin"):
            raise CompileError("a list keeps its length in a kernel", help="make a new one")
        if is_array(old):
            operators.update_in_place(self, SYMBOLS[type(node.op)], old, value)
            if place is None or isinstance(place, View):
                return
        else:
            new = self.combine(node.op, (old, value), (target, node.value))
        if place:
            self.set_span(target)
            self.store_at(place, new)
        else:
            self.assign(target, new)

    def _return(self, result: Any) -> Outcome:
        if not self.frame.is_kernel:
            return self.jump(again=False, returned=True, result=self._with_closures(result))
        if result is not None and result is not UNASSIGNED:
            raise CompileError(
                "a kernel cannot return a value", help="store the result in an array argument"
            )
        if self.depth:
            self.emit(ir.Exit, site=None)
        self.frame.reachable = False
        return None

    def _with_closures(self, value: Any) -> Any:
        """A result, in which each function that this call defined holds the variables it reads."""
        match value:
            case tuple():
                return retuple(value, map(self._with_closures, value))
            case Compound(tag=Nested(node, frame, ())) if frame is self.frame:
                read = {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
                names = tuple(name for name in frame.variables if name in read)
                values = [frame.variables[name] for name in names]
                others = [item if item is value else self._with_closures(item) for item in values]
                return Compound(Nested(node, frame, names), *value.items, *others)
        return value

    def _assert(self, test: ast.expr, message: ast.expr | None) -> None:
        error: type[KernelError] = KernelAssertionError
        start = "assertion failed" + ": " * bool(message)
        if self.frame.in_library:  # the user wrote an operation, not an `assert`
            error, start = KernelValueError, ""
        self._fail_unless(
            self.condition(test),
            lambda: text.formatted(self, str, self.evaluate(message)) if message else "",
            lambda words, span: error(start + words, span),
        )

    def _fail_unless(
        self, holds: ir.Value, message: Callable[[], Any], error: Callable[..., KernelError]
    ) -> None:
        """`message` is translated only where the work-item fails. `error` takes it and the span."""

        def fail() -> None:
            (numbers, render), span = text.message(message()), self.span
            types = [number.type for number in numbers]
            site = self.site(types, lambda *values: error(render(*values), span))
            self.emit(ir.Exit, numbers, site=site)

        if holds != TRUE:
            blocks = [ir.Block(self.nested_block(fail)[0]), ir.Block(())]
            self.emit(ir.If, [self.negate(holds)], (), blocks)


def _is_builtin_error(cls: Any) -> bool:
    if not (isinstance(cls, type) and issubclass(cls, Exception)):
        return False
    is_plain = not issubclass(cls, UnicodeError | SyntaxError) and "Group" not in cls.__name__
    return is_plain and cls.__module__ in ("builtins", "numpy.linalg")


def _error_text(*args: Any) -> str:
    return str(Exception(*args))


def _pairs(states: Sequence[dict[str, Any] | None]) -> dict[str, list[Any]]:
    """Each name's values in two states. A state is None if no work-item reaches it."""
    names = (states[0] or {}) | (states[1] or {})
    return {
        name: [UNREACHED if state is None else state.get(name, UNASSIGNED) for state in states]
        for name in names
    }
