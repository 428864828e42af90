"""Turns a short branch into selects although an arm has a check, in code that has one lane.

A branch on the data is mispredicted often, and a check hardly ever. Both arms are computed, and
each check then fails only if its own arm was to be taken.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.analysis.queries import is_bare_check
from lanewise.backends.cpu.checks import is_rare
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.passes.rewrite import Rewriter
from lanewise.passes.simplify import SPECULATION_LIMIT, is_cheap


def speculate_past_checks(kernel: ir.Kernel) -> ir.Kernel:
    """Repeats, since once an inner branch is gone, the one around it may be short."""
    while kernel.tiling.width == 1 and any(map(_is_short, kernel.body.find(ir.If))):
        kernel = _Speculator(kernel).run()
    return kernel


def _is_short(op: ir.If) -> bool:
    ops = [inner for arm in op.blocks for inner in arm.ops]
    is_plain = all(is_cheap(inner) or is_bare_check(inner) for inner in ops)
    is_small = len(ops) <= 3 * SPECULATION_LIMIT
    if not (op.results and is_plain and is_small) or is_rare(op.args[0]):
        return False
    # Nothing waits for the ops that only serve a check.
    needed = {x for arm in op.blocks for x in arm.results}
    for inner in reversed(ops):
        needed.update(() if needed.isdisjoint(inner.results) else inner.args)
    return sum(not needed.isdisjoint(inner.results) for inner in ops) <= SPECULATION_LIMIT


class _Speculator(Rewriter):
    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        if not (isinstance(op, ir.If) and _is_short(op)):
            return super().visit(op, args)
        conditions = args[0], self.apply(Prim.NOT, args[0])
        for arm, is_taken in zip(op.blocks, conditions, strict=True):
            for inner in arm.ops:
                if isinstance(inner, ir.If):
                    fails = self.apply(Prim.AND, self.value(inner.args[0]), is_taken)
                    super().visit(inner, [fails])
                else:
                    self.inline(ir.Block([inner]))
        pairs = zip(*(map(self.value, arm.results) for arm in op.blocks), strict=True)
        return [self.apply(Prim.SELECT, args[0], *pair) for pair in pairs]
