"""Turns a select into a branch if a loop would wait long for its test, in code that has one lane.

In `q += 1 if u < exp(-q) else 0`, the next trip must wait for the `exp`. With a branch the
processor guesses the outcome and goes on, and a wrong guess costs little more than the wait.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from lanewise.analysis.queries import (
    carried,
    computed_from,
    one_lane_loops,
    operands,
    origins,
    reachable,
)
from lanewise.backends.cpu.cost import MISPREDICTION, ready_times
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Op, Value
from lanewise.ir.prims import Prim
from lanewise.passes.rewrite import Rewriter

_LONG_WAIT = 3 * MISPREDICTION  # cycles


def branch_on_late_tests(kernel: ir.Kernel) -> ir.Kernel:
    late = {select for loop in one_lane_loops(kernel) for select in _late_selects(loop)}
    return _Brancher(kernel, late).run() if late else kernel


def _late_selects(loop: Op) -> Iterator[Op]:
    """Those whose test comes last by far, on the way from a carried value to its next one.

    The more selects share a test, the sooner one branch is worth it in their place.
    """
    if any(block.find(ir.For, ir.While) for block in loop.blocks):
        return
    by_test = defaultdict[Value, list[Op]](list)
    for op in ir.Block([loop]).find(ir.Apply):
        if op.prim is Prim.SELECT:
            by_test[op.args[0]].append(op)
    for param, _, following in carried(loop):
        selects = [x for x in reachable([following], _sources) if operands(x, Prim.SELECT)]
        ready = ready_times(loop.blocks, [param]) if selects else {}
        for select in selects:
            test, *arms = (ready.get(x, 0) for x in operands(select, Prim.SELECT))
            group = by_test[operands(select, Prim.SELECT)[0]]
            if (test - max(arms)) * len(group) > _LONG_WAIT:
                yield from group


def _sources(value: Value) -> Sequence[Value]:
    op = value.op
    return origins(op, op.results.index(value)) if isinstance(op, ir.If) else computed_from(value)


class _Brancher(Rewriter):
    def __init__(self, kernel: ir.Kernel, late: set[Op]) -> None:
        super().__init__(kernel)
        self.late = late

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if op not in self.late:
            return super().visit(op, args)
        return self.branch(args[0], lambda: args[1:2], lambda: args[2:])
