"""Replaces the loop `while v: v &= v - 1; n += 1` by one count of the bits of `v`.

Each trip clears the lowest bit that is set, so there is one trip for each.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.analysis.queries import carried, constant, operands
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.passes.rewrite import Rewriter


def count_bits(kernel: ir.Kernel) -> ir.Kernel:
    """Needs simplified IR."""
    has_such_loop = any(map(_cleared, kernel.body.find(ir.While)))
    return _BitCounter(kernel).run() if has_such_loop else kernel


def _cleared(loop: ir.While) -> Value | None:
    """The param whose bits a loop clears, if it does nothing else but count, and yields counts."""
    head, body = loop.blocks
    if head.effects or body.effects:
        return None
    steps = {param: following for param, _, following in carried(loop)}
    for bits in (param for param in steps if param.type.is_int):
        zero, all_ones = Const(bits.type, 0), Const(bits.type, -1)
        condition, *outcome = head.results
        is_tested = (
            operands(condition, Prim.NE) == (bits, zero)
            or operands(condition, Prim.LT) == (zero, bits)
            or operands(condition, Prim.CAST) == (bits,)
        )
        parts = operands(steps[bits], Prim.AND)
        clears = bits in parts and any(operands(x, Prim.ADD) == (bits, all_ones) for x in parts)
        if is_tested and clears and all(_step(x, steps.get(x)) for x in outcome):
            return bits
    return None


def _step(param: Value, following: Value | None) -> int | None:
    """The constant that each trip adds to an integer."""
    terms = operands(following, Prim.ADD) if following else ()
    return constant(terms[1]) if terms and terms[0] is param else None


class _BitCounter(Rewriter):
    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if not (isinstance(op, ir.While) and (param := _cleared(op))):
            return super().visit(op, args)
        head = op.blocks[0]
        initial, (condition, *outcome) = dict(zip(head.params, args, strict=True)), head.results
        bits, steps = initial[param], {x: _step(x, following) for x, _, following in carried(op)}
        if operands(condition, Prim.LT):  # a negative number makes no trip
            bits = self.apply(Prim.MAX, bits, 0)
        trips = self.apply(Prim.POPCOUNT, bits)
        totals = (self.apply(Prim.MUL, self.cast(trips, x.type), steps[x] or 0) for x in outcome)
        return [self.apply(Prim.ADD, initial[x], n) for x, n in zip(outcome, totals, strict=True)]
