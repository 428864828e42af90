"""Turns the selects that stand for a `break` back into a branch, in code that has one lane.

In `if done: break` and then `at += n`, the next trip's `at` is a select, and must wait for `done`.
The loop branches on `done` anyway, so on the way that goes on the choice is known.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.analysis.queries import OPPOSITE, arm_yielding, carried, operands
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE
from lanewise.ir.nodes import Block, Op, Value
from lanewise.ir.prims import Prim
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.rewrite import Rewriter


def branch_at_breaks(kernel: ir.Kernel) -> ir.Kernel:
    splitter = _Splitter(kernel)
    loops = kernel.body.find(ir.For, ir.While) if kernel.tiling.width == 1 else []
    on_lanes = {op for x in loops if isinstance(x, ir.For) and x.lanes for op in x.blocks[0].walk()}
    for loop in loops:
        for flag in () if loop in on_lanes else _flags(loop):
            splitter.plan(loop.blocks[-1], flag)
    return remove_dead_code(splitter.run()) if splitter.splits else kernel


def _flags(loop: Op) -> list[Value]:
    """The results of a loop's body that must be true for it to make another trip."""
    condition = loop.blocks[0].results[0]
    if isinstance(loop, ir.For):
        return [condition]
    needed = _known_if(condition, True)
    return [following for param, _, following in carried(loop) if needed.get(param)]


def _known_if(condition: Value, truth: bool) -> dict[object, bool]:
    """The bools that are settled by this truth. Comparisons go by their operands too."""
    known, pending = dict[object, bool](), [(condition, truth)]
    while pending:
        value, truth = pending.pop()
        if value in known:
            continue
        known[value], op = truth, value.op
        pending += ((x, not truth) for x in operands(value, Prim.NOT))
        pending += ((x, truth) for x in operands(value, Prim.AND if truth else Prim.OR))
        if op and (arm := arm_yielding(value, truth)):
            pending.append((op.args[0], arm is op.blocks[0]))
        if isinstance(op, ir.Apply) and op.prim in OPPOSITE and op.args[0].type.is_int:
            known[(OPPOSITE[op.prim], *op.args[::-1])] = not truth
            if op.prim in (Prim.EQ, Prim.NE):
                known[(OPPOSITE[op.prim], *op.args)] = not truth
    return known


def _chosen(value: Value, known: dict[object, bool]) -> Value:
    while args := operands(value, Prim.SELECT):
        test = args[0].op
        truth = known.get(args[0])
        if truth is None and isinstance(test, ir.Apply):
            truth = known.get((test.prim, *test.args))
        if truth is None:
            break
        value = args[1 if truth else 2]
    return value


class _Splitter(Rewriter):
    def __init__(self, kernel: ir.Kernel) -> None:
        super().__init__(kernel)
        #: For a block that is to end with a branch: its flag.
        self.splits: dict[Block, Value] = {}

    def plan(self, body: Block, flag: Value) -> None:
        pending = [(body, flag)]
        while pending:
            block, flag = pending.pop()
            if isinstance(flag, ir.Const) or block.always_exits:
                continue
            if isinstance(flag.op, ir.If) and flag.op in block.ops:
                at = flag.op.results.index(flag)
                pending += ((arm, arm.results[at]) for arm in flag.op.blocks)
            known = _known_if(flag, True)
            if any(_chosen(result, known) is not result for result in block.results):
                self.splits[block] = flag

    def inline(self, block: Block, args: Sequence[Value] = ()) -> list[Value]:
        results = super().inline(block, args)
        if block not in self.splits:
            return results
        flag = self.splits[block]

        def results_if(truth: ir.Const) -> list[Value]:
            known = _known_if(flag, truth.value)
            return [truth if x is flag else self.value(_chosen(x, known)) for x in block.results]

        going_on, leaving = results_if(TRUE), results_if(FALSE)
        differ = [at for at, x in enumerate(going_on) if x is not leaving[at]]
        merged = self.branch(
            self.value(flag),
            lambda: [going_on[at] for at in differ],
            lambda: [leaving[at] for at in differ],
        )
        for at, value in zip(differ, merged, strict=True):
            results[at] = value
        return results
