"""Checks the indices that follow a loop's counter once, before the loop, in code that has one lane.

In `for k in range(starts[row], starts[row + 1])`, no launch can show that `values[k]` is in range.
But the first and the last `k` do. If they are in range, a version of the loop without that check
runs, and otherwise the loop as it was.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from lanewise.analysis.queries import constant, most_trips, one_lane_loops, split_offset
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64, U64
from lanewise.passes.rewrite import Rewriter

_OPS_PER_CHECK = 16  # a loop with more gains too little for the time that a second copy takes
_LARGEST = 64  # ops
_FEW_TRIPS = 4  # for which the test before the loop costs as much as the checks in it


def check_counters_once(kernel: ir.Kernel) -> ir.Kernel:
    loops = (loop for loop in one_lane_loops(kernel) if isinstance(loop, ir.For))
    checks = {loop: found for loop in loops if (found := _checks_of_counter(loop))}
    return _Versioner(kernel, checks).run() if checks else kernel


def _checks_of_counter(loop: ir.For) -> list[ir.Index]:
    """Those whose index goes up or down by one each trip, if the loop is worth a second version."""
    (body,) = loop.blocks
    if constant(loop.args[2]) not in (1, -1) or (loop.short or most_trips(loop)) <= _FEW_TRIPS:
        return []
    if body.size > _LARGEST or body.find(ir.For, ir.While, ir.Declare) or body.effects & ir.SYNCS:
        return []
    counter, changing = body.params[0], {x for op in body.walk() for x in op.results}
    changing.update(body.params[1:])

    def follows_counter(op: ir.Index) -> bool:
        terms = dict(split_offset(op.args[0])[0])
        is_simple = terms.get(counter) in (1, -1) and counter.type is op.args[0].type is I64
        return is_simple and changing.isdisjoint([*terms, op.args[1]]) and op.args[1] != counter

    found = [op for op in body.ops if isinstance(op, ir.Index) and follows_counter(op)]
    return found if body.size <= _OPS_PER_CHECK * len(found) else []


class _Versioner(Rewriter):
    def __init__(self, kernel: ir.Kernel, checks: dict[ir.For, list[ir.Index]]) -> None:
        super().__init__(kernel)
        self.checks = checks
        self.dropped: Sequence[Op] = ()

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if op in self.dropped:
            return args[:1]
        copy_op = partial(super().visit, op, args)
        if not (isinstance(op, ir.For) and op in self.checks):
            return copy_op()

        def unchecked() -> Sequence[Value]:
            self.dropped = self.checks[op]
            results, self.dropped = copy_op(), ()
            return results

        tests = (self.always_passes(check, op, *args[:3]) for check in self.checks[op])
        return self.branch(reduce(partial(self.apply, Prim.AND), tests), unchecked, copy_op)

    def always_passes(
        self, check: ir.Index, loop: ir.For, start: Value, stop: Value, step: Value
    ) -> Value:
        """Whether a check passes in every trip.

        It compares unsigned numbers, so that no sum which wraps round can pass.
        """
        apply, counter, size = self.apply, loop.blocks[0].params[0], self.value(check.args[1])
        inside = set(loop.blocks[0].ops)

        def in_first_trip(value: Value) -> Value:
            if not (isinstance(op := value.op, ir.Apply) and op in inside):
                return start if value is counter else self.value(value)
            return apply(op.prim, *map(in_first_trip, op.args))

        first = in_first_trip(check.args[0])
        rises = dict(split_offset(check.args[0])[0])[counter] == constant(step)
        room = apply(Prim.SUB, size, first) if rises else apply(Prim.ADD, first, 1)
        trips = apply(Prim.SUB, *((stop, start) if constant(step) == 1 else (start, stop)))
        first, size, room, trips = (self.cast(x, U64) for x in (first, size, room, trips))
        return apply(Prim.AND, apply(Prim.LT, first, size), apply(Prim.LE, trips, room))
