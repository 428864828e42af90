"""Translates loops.

The types of the variables that a loop carries depend on its body, and the reverse. So the body is
translated again until they stop widening. What an inner loop found is kept for the next attempt
at an outer one, which keeps the work polynomial in the depth.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from lanewise.errors import CompileError
from lanewise.frontend import operators, sequences
from lanewise.frontend.arrayvalues.joining import CarriedArrays, has_temporary
from lanewise.frontend.arrayvalues.ops import Allocate
from lanewise.frontend.context import ONE, ZERO, tested
from lanewise.frontend.expressions import UnassignedRead
from lanewise.frontend.joins import Join, substitution
from lanewise.frontend.statements import AGAIN, RESULT, RETURNED, Outcome, StatementTranslator
from lanewise.frontend.values import (
    INT64,
    UNASSIGNED,
    UNREACHED,
    Compound,
    IndependentRange,
    Maybe,
    OneShot,
    Scalar,
    Unusable,
    View,
    Within,
    has_tag,
    map_leaves,
)
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE
from lanewise.ir.signature import Signature
from lanewise.ir.types import I64

#: How many calls and unrolled trips a kernel may have, and how many statements they may come to.
COPY_LIMIT, STATEMENT_LIMIT = 10_000, 50_000
_ATTEMPTS = 200

State = dict[str, Any]
LoopNode = ast.For | ast.While


class _TypedBody(NamedTuple):
    """A translated loop body, once the types of its variables have stopped widening."""

    join: Join
    state: State  # the template at the head of the loop
    initial: list[ir.Value]
    body: list[ir.Op]
    following: list[ir.Value]  # the values for the next trip
    again: ir.Value  # false after a `break`

    @property
    def params(self) -> list[ir.Value]:
        return self.join.holes(list(self.state.values()))


class LoopTranslator(StatementTranslator):
    """The part of the translator that deals with loops."""

    def __init__(self, signature: Signature) -> None:
        super().__init__(signature)
        self._found_types: dict[object, State] = {}
        self._copies = self._statements = 0

    def count_copy(self, statements: int) -> None:
        self._copies, self._statements = self._copies + 1, self._statements + statements
        if self._copies > COPY_LIMIT or self._statements > STATEMENT_LIMIT:
            raise CompileError(
                f"this kernel inlines more than {COPY_LIMIT:,} calls and unrolled trips, or more "
                f"than {STATEMENT_LIMIT:,} statements",
                help="every call is inlined, so call a function from a loop, not from many places",
            )

    def loop(self, node: LoopNode) -> Outcome:
        frame, summary = self.frame, self.frame.outline.loops[node]
        sequence = None
        if isinstance(node, ast.For):
            self.set_span(node.iter)
            sequence = sequences.as_sequence(self, self.evaluate_inline(node.iter))
        before = frame.variables
        entry = {name: before.get(name, UNASSIGNED) for name in summary.carried}
        entry |= {AGAIN: True, RETURNED: False, RESULT: UNREACHED}
        kept = {name: value for name, value in before.items() if name not in summary.assigned}

        def enter(state: State) -> None:
            frame.variables = kept | {name: state[name] for name in summary.carried}
            frame.reachable = True

        if isinstance(node, ast.While):
            state = self._while(node, entry, enter)
        elif isinstance(sequence, tuple):
            state = self._unrolled(node, sequence, entry, enter)
        else:
            state = self._for(node, sequence, entry, enter)
        if state is None:
            frame.reachable = False
            return None
        enter(state)

        def finish(body: list[ast.stmt]) -> Outcome:
            jumped = self.run(body)
            self.drop_dead_variables(node)
            return jumped

        def unless_broken() -> Outcome:
            complete = operators.test(self, state[AGAIN]) if node.orelse else TRUE
            return self.branch_and_join(complete, partial(finish, node.orelse), partial(finish, []))

        returned = operators.test(self, state[RETURNED])
        return self.branch_and_join(
            returned, lambda: self.jump(False, True, state[RESULT]), unless_broken
        )

    def _trip(self, node: LoopNode) -> State | None:
        """The state at the end of one trip, or None if no work-item gets there."""
        frame, outer = self.frame, self.frame.carried
        frame.carried = frame.outline.loops[node].carried
        jumped = self.run(node.body, to_end=True)
        frame.carried = outer
        return jumped.state if jumped else None

    def _unrolled(
        self, node: ast.For, items: tuple, state: State, enter: Callable[[State], None]
    ) -> State | None:
        path = self.path

        def trip(state: State, item: Any) -> Outcome:
            enter(state)
            self.assign(node.target, sequences.load_item(self, item))
            after = self._trip(node)
            return self.already_jumped(after) if after else None

        for at, item in enumerate(items):
            self.count_copy(self.frame.outline.loops[node].size)
            self.path = (*path, at)
            again = operators.test(self, state[AGAIN])
            jumped = self.branch_and_join(
                again, partial(trip, state, item), partial(self.already_jumped, state)
            )
            self.path = path
            if jumped is None:
                return None
            state = jumped.state
        return state

    def _for(
        self, node: ast.For, sequence: Any, entry: State, enter: Callable[[State], None]
    ) -> State:
        if has_tag(sequence, range):
            bounds = [end.leaf for end in sequence.items]
        else:
            bounds = [ZERO, sequences.length(self, sequence), ONE]
        known = [end.value for end in bounds if isinstance(end, ir.Const)]
        if len(known) == len(bounds) and not range(*known):
            return entry
        counter, (start, stop, step) = ir.Value(I64), bounds
        if isinstance(step, ir.Const):
            rises = step.value > 0
            self.limits[counter] = Within(start, stop, 1) if rises else Within(stop, start, 0, 1)

        def trip(state: State) -> State | None:
            enter(state)
            if has_tag(sequence, range):
                self.assign(node.target, Scalar(INT64, counter))
            else:
                self.assign(node.target, sequences.item(self, sequence, counter))
            return self._trip(node)

        if not node.orelse:  # only an `else` needs to know afterwards that the loop was broken
            entry = {name: value for name, value in entry.items() if name != AGAIN}
        loop = self._find_types(node, entry, trip)
        body = ir.Block(loop.body, [loop.again, *loop.following], [counter, *loop.params])
        results = [ir.Value(param.type, param.name) for param in loop.params]
        independent = isinstance(sequence, IndependentRange) or None
        self.add(
            ir.For([*bounds, *loop.initial], results, [body], self.span, independent=independent)
        )
        change = substitution(loop.params, results)
        return {name: map_leaves(value, change) for name, value in loop.state.items()}

    def _while(self, node: ast.While, entry: State, enter: Callable[[State], None]) -> State | None:
        head: list[ir.Op] = []
        test: ir.Value = FALSE  # the head's result: `holds`, unless the loop was broken
        holds: ir.Value = FALSE
        at_exit = entry

        def condition() -> Any:
            nonlocal holds
            holds = self.condition(node.test)
            return tested(holds)

        def trip(state: State) -> State | None:
            nonlocal test, at_exit
            enter(state)
            head.clear()
            with self.into(head):
                again = operators.test(self, state[AGAIN])
                test = operators.test(self, self.choose(again, condition, lambda: False))
            variables = self.frame.variables
            at_exit = {name: variables.get(name, value) for name, value in state.items()}
            return None if holds == FALSE else self._trip(node)

        loop = self._find_types(node, entry, trip)
        join, outcome = Join(self), list(at_exit.values())
        template = [join.one_sided(value) for value in outcome]
        blocks = [
            ir.Block(head, [test, *join.operands(template, outcome)], loop.params),
            ir.Block(loop.body, loop.following),
        ]
        self.add(ir.While(loop.initial, join.holes(template), blocks, self.span))
        state = dict(zip(at_exit, template, strict=True))
        if holds == TRUE and not self.frame.outline.loops[node].breaks:
            return None if state[RETURNED] is False else state | {RETURNED: True}
        return state

    def _tests_for_a_value(self, state: State) -> dict[object, ir.Value]:
        tests: dict[object, ir.Value] = {
            name: value.assigned for name, value in state.items() if isinstance(value, Maybe)
        }
        if isinstance(returned := state.get(RETURNED), Scalar):
            tests[RESULT] = returned.leaf
        return tests

    def _find_types(
        self, node: LoopNode, entry: State, trip: Callable[[State], State | None]
    ) -> _TypedBody:
        """Translates `trip` until the types of the loop's variables stop widening."""
        join, summary, key = Join(self), self.frame.outline.loops[node], (self.path, node)
        returns = summary.returns and not self.frame.is_kernel
        changes = {AGAIN: summary.breaks or returns, RETURNED: returns}
        state = {k: join.generalise(v) if changes.get(k, True) else v for k, v in entry.items()}
        # Calls of the library do not extend `path`, so its loops cannot be told apart.
        if not self.frame.in_library and (earlier := self._found_types.get(key)):
            state = {
                name: value if has_temporary(earlier[name]) else join.value(value, earlier[name])
                for name, value in state.items()
            }
        arrays = CarriedArrays(self, entry)
        outer_errors, counts = self.deferred_errors, (self._copies, self._statements)
        for _ in range(_ATTEMPTS):
            self._copies, self._statements = counts
            sites, self.deferred_errors = len(self.sites), []
            state = {name: self.as_variable(value, name) for name, value in state.items()}
            arrays.assume_no_rise(state)
            deferrable = self.deferrable
            if any(value is None for value in state.values()):
                self.deferrable = CompileError
            first, self.first_in_trip = self.first_in_trip, len(self.buffers)
            with self.iterators.trip():
                body, after = self.nested_block(partial(trip, state))
            self.deferrable, self.first_in_trip = deferrable, first
            ends: State = dict.fromkeys(state, UNREACHED)
            ends |= after if isinstance(after, dict) else {AGAIN: True}
            head = state
            if self.array_values.need_lowering:
                with self.into(body):
                    ends = arrays.at_end(ends, self._tests_for_a_value(ends))
                head = arrays.at_head(state)
            made = ir.Block(body).find(ir.Declare, Allocate)
            declared = {op.buffer for op in made}  # type: ignore[attr-defined]
            wider = {
                name: join.value(
                    value,
                    (name != RESULT and _stale_private_array(ends[name], declared)) or ends[name],
                )
                for name, value in head.items()
            }
            if all(join.structure(wider[name]) == join.structure(state[name]) for name in state):
                break
            state = wider
            del self.sites[sites:]
        else:
            raise CompileError(
                "the types of this loop's variables do not settle",
                help="give each variable its final type before the loop",
            )
        self._found_types[key] = state
        errors, self.deferred_errors = self.deferred_errors, outer_errors
        if outer_errors is not None:
            outer_errors += errors
        elif errors:
            raise min(errors, key=_may_be_a_consequence)
        templates = list(state.values())
        with self.into(body):
            following = join.operands(templates, [ends[name] for name in state])
        initial = join.operands(templates, list(arrays.at_entry().values()))
        return _TypedBody(join, state, initial, body, following, operators.test(self, ends[AGAIN]))


def _may_be_a_consequence(error: CompileError) -> bool:
    """Whether it may only be there because another error kept a variable from getting its value."""
    return isinstance(error, UnassignedRead) or "None" in error.message


def _stale_private_array(value: Any, declared: set[ir.Buffer]) -> Unusable | None:
    """An `Unusable` if `value` holds a private array of this trip, which the next one reuses."""
    match value:
        case View() if declared.intersection(value.buffers.values()):
            return Unusable(
                "holds a private array from an earlier trip of a loop",
                "make the array before the loop",
            )
        case OneShot():
            return _stale_private_array(value.sequence, declared)
        case Maybe():
            return _stale_private_array(value.value, declared)
        case Compound():
            return _stale_private_array(value.items, declared)
        case tuple():
            return next(
                filter(None, (_stale_private_array(item, declared) for item in value)), None
            )
    return None
