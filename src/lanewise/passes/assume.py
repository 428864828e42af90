"""Drops the checks and sign fix-ups that a launch's guards make needless."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from lanewise.analysis.guards import (
    DISJOINT,
    EQUALS,
    FEW_ITEMS,
    FITS,
    ITEMS,
    ROW,
    SHORT,
    SHORT_TRIPS,
    TINY_TRIPS,
    TRIPS,
    GuardSet,
)
from lanewise.analysis.lanes import SHORT_ROW
from lanewise.analysis.queries import constant
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL, I32, I64, U32, U64
from lanewise.passes.rewrite import Rewriter, new_values, placeholders


def assume(kernel: ir.Kernel, guards: GuardSet, results: Sequence[object] | None) -> ir.Kernel:
    """The kernel for the launches that give its guards these results.

    Afterwards every `For` can be run as C's `for`, with a step that is positive or constant.
    """
    proved = {subject for subject, at in guards.places.items() if results and results[at]}
    rewriter = _Assume(kernel, proved, {} if results is None else guards.decided)
    facts = [subject for subject in proved if isinstance(subject, tuple)]
    rewriter.map.update((x[1], Const(I64, x[2])) for x in facts if x[0] == EQUALS)
    kernel = rewriter.run()
    small = dict.fromkeys(rewriter.short_rows, frozenset([I32, U32]))
    fitting = [(x[1], frozenset(x[2:])) for x in facts if x[0] == FITS]
    for old, types in [*guards.small.items(), *fitting] if results else ():
        # An op that went away leaves an older value in its place, whose range may be wider.
        if old not in rewriter.gone and (old in rewriter.map or isinstance(old, ir.Leaf)):
            new = rewriter.value(old)
            small[new] = small.get(new, types) | types
    most_items = next((most for most in FEW_ITEMS if (ITEMS, most) in proved), kernel.most_items)
    return kernel._replace(disjoint=DISJOINT in proved, most_items=most_items, small=small)


class _Assume(Rewriter):
    def __init__(
        self, kernel: ir.Kernel, proved: Collection[object], decided: Mapping[Value, bool]
    ) -> None:
        super().__init__(kernel)
        self.proved, self.decided = proved, decided
        self.gone: set[Value] = set()
        self.short_rows: list[Value] = []

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if isinstance(op, ir.Guard):
            known = [Const(BOOL, truth) for truth in (True, False) if (op, truth) in self.proved]
            return known or self.inline(op.blocks[0])
        if isinstance(op, ir.If):
            if op in self.proved:  # a check that passes
                return self.take(op, op.blocks[1].always_exits)
            if isinstance(op.args[0].op, ir.Guard) and isinstance(args[0], Const):
                return self.take(op, args[0].value)
        is_minimum = isinstance(op, ir.Apply) and op.prim is Prim.MIN
        if (is_minimum or isinstance(op, ir.Index)) and op in self.proved:
            self.gone.add(op.result)
            return args[:1]
        if isinstance(op, ir.Apply) and op in self.proved:
            if (ROW, op) in self.proved:  # the same divisor, with a limit that `run_length` sees
                args[1] = self.apply(Prim.MIN, args[1], SHORT_ROW)
                self.short_rows.append(args[1])
            return [self.apply(Prim.QUOT if op.prim is Prim.FLOOR_DIV else Prim.REM, *args)]
        if isinstance(op, ir.Apply) and op.result in self.decided:
            return [Const(BOOL, self.decided[op.result])]
        if isinstance(op, ir.For):
            is_plain = op in self.proved or constant(args[2]) in (1, -1)
            args, body = (
                (args, self.copy_block(*op.blocks)) if is_plain else self.counted(op, *args)
            )
            trips = next((n for n in range(SHORT_TRIPS + 1) if (TRIPS, op, n) in self.proved), None)
            short = next(
                (n for n in (TINY_TRIPS, SHORT_TRIPS) if (SHORT, op, n) in self.proved), None
            )
            return self.add(op.rebuilt(args, [body], short=short, trips=trips))
        return super().visit(op, args)

    def take(self, op: ir.If, truth: bool) -> Sequence[Value]:
        self.gone.update(op.results)
        results = self.inline(op.blocks[0 if truth else 1])
        return placeholders(op.results) if self.exited else results

    def counted(
        self, op: ir.For, start: Value, stop: Value, step: Value, *initial: Value
    ) -> tuple[list[Value], ir.Block]:
        """The operands and body of a loop up to `len(range(...))`, which cannot overflow."""
        apply, (body,) = self.apply, op.blocks
        upwards = apply(Prim.LT, 0, step)
        low = apply(Prim.SELECT, upwards, start, stop)
        high = apply(Prim.SELECT, upwards, stop, start)
        distance = self.cast(apply(Prim.SUB, high, low), U64)
        stride = self.cast(apply(Prim.ABS, step), U64)
        later = apply(Prim.FLOOR_DIV, apply(Prim.SUB, distance, 1), stride)
        trips = self.cast(apply(Prim.ADD, apply(Prim.MIN, later, I64.max - 1), 1), I64)
        trips = apply(Prim.SELECT, apply(Prim.LT, low, high), trips, 0)

        def trip(number: Value, *values: Value) -> list[Value]:
            counter = apply(Prim.ADD, start, apply(Prim.MUL, number, step))
            return self.inline(body, [counter, *values])

        block = self.block(trip, [Value(I64, "trip"), *new_values(body.params[1:])])
        return [Const(I64, 0), trips, Const(I64, 1), *initial], block
