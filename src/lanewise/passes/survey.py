"""Walks a kernel with value ranges, and lists the claims that a launch could prove."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import combinations
from typing import NamedTuple

from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Op, Value
from lanewise.ir.prims import COMPARISONS, Prim
from lanewise.ir.types import I32, I64
from lanewise.passes.fold import implied, operands, widens
from lanewise.passes.formulas import Number, limits
from lanewise.passes.ranges import SIZE_LIMIT, Interval, Intervals, constant, whole
from lanewise.passes.recurrences import Recurrence, recurrence
from lanewise.passes.rewrite import carried

DISJOINT = "disjoint"
_ENDLESS = 2**66  # more trips than a value can take without wrapping
_LOOK_BACK = 3  # how many ops deep a value is worked out again under newer conditions


class Survey(NamedTuple):
    """Claims, each with its place among the answers that `source` gives for a launch.

    An `Index` is in range. A division has a positive divisor and no negative operand. An `If`
    never takes its failing arm. A `For` counts upwards, or by a constant, without overflow.
    An int64 value fits in an int32. DISJOINT: see `Kernel.disjoint`.
    """

    claims: dict[object, int]
    #: Defines `answers(words)`, which gives a tuple of truths, or None if no claim holds.
    source: str
    #: The comparisons that have one outcome at every launch with answers.
    decided: dict[Value, bool]


def survey(kernel: ir.Kernel) -> Survey:
    walker = _Walker(kernel)
    walker.visit_block(kernel.body)
    walker.claims[DISJOINT] = walker.disjoint(kernel)
    questions: dict[Number, int] = {}
    claims = {
        subject: questions.setdefault(truth, len(questions))
        for subject, truth in walker.claims.items()
        if truth != 0
    }
    limited = " or ".join(f"abs(w[{word}]) > {SIZE_LIMIT}" for word in sorted(walker.size_words))
    lines = [
        f"if {limited or False}: return None",
        *walker.statements(list(questions)),
        f"return ({''.join(f'{truth}, ' for truth in questions)})",
    ]
    return Survey(claims, "\n  ".join(["def answers(w):", *lines]), walker.decided)


class _Walker(Intervals):
    def __init__(self, kernel: ir.Kernel) -> None:
        super().__init__(kernel)
        self.defined: dict[Value, Interval] = {}  # each value's range where it is defined
        self.narrowed: dict[Value, Interval] = {}  # what the conditions that hold here add
        self.ordered: dict[tuple[Value, Value], int] = {}  # (a, b): a + this <= b holds here
        self.claims: dict[object, Number] = {}
        self.decided: dict[Value, bool] = {}

    def define(self, value: Value, interval: Interval) -> None:
        self.defined[value] = interval
        if value.type is I64:
            self.claims[value] = self.fits(interval, I32)

    def range(self, value: Value, look_back: int = 0) -> Interval:
        if isinstance(value, ir.Leaf) and value not in self.defined:
            self.define(value, self.of_leaf(value))
        known = self.narrowed.get(value) or self.defined.get(value) or whole(value.type)
        if look_back and isinstance(value.op, ir.Apply):
            return self.meet(known, self.of_apply(value.op, look_back - 1))
        return known

    def of_apply(self, op: ir.Apply, look_back: int) -> Interval:
        args, type = op.args, op.result.type
        if op.prim is Prim.SELECT:
            arms = []
            for arg, truth in ((args[1], True), (args[2], False)):
                with self.assuming(args[0], truth, look_back):
                    # An arm that was a branch is worked out again under its condition.
                    arms.append(self.range(arg, 0 if operands(arg, Prim.SELECT) else 1))
            return self.hull(arms)
        if not args[0].type.is_int:
            return whole(type) if args[0].type.is_float else Interval(0, 1)
        ranges = [self.range(arg, look_back) for arg in args]
        if op.prim is Prim.SUB and (gap := self.ordered.get((args[1], args[0]))) is not None:
            return self.wrapped(Interval(gap, self.sub(ranges[0].high, ranges[1].low)), type)
        return self.of_prim(op.prim, type, ranges)

    # Conditions

    @contextmanager
    def assuming(
        self, condition: Value | None, truth: bool = True, look_back: int = 0
    ) -> Iterator[None]:
        outer = self.narrowed, self.ordered
        self.narrowed, self.ordered = dict(self.narrowed), dict(self.ordered)
        if condition is not None:
            self.learn(condition, truth, look_back)
        yield
        self.narrowed, self.ordered = outer

    def learn(self, condition: Value, truth: bool, look_back: int = 0) -> None:
        """`look_back` is for the sides of a comparison that the walk has not reached yet."""
        for prim, a, b in implied(condition, truth):
            x, y = (self.range(side, 0 if side in self.defined else look_back) for side in (a, b))
            if prim is Prim.EQ:
                self.restrict(a, y)
                self.restrict(b, x)
            elif prim is Prim.NE:
                for value, own, other in ((a, x, constant(b)), (b, y, constant(a))):
                    if limits(own.low)[0] == other:
                        self.restrict(value, Interval(other + 1, own.high))
            else:
                gap = self.ordered[a, b] = int(prim is Prim.LT)
                self.restrict(a, Interval(x.low, self.add(y.high, -gap)))
                self.restrict(b, Interval(self.add(x.low, gap), y.high))

    def restrict(self, value: Value, interval: Interval) -> None:
        if isinstance(value, ir.Const):
            return
        self.narrowed[value] = self.meet(self.range(value), interval)
        if (inner := operands(value, Prim.CAST)) and widens(inner[0].type, value.type):
            if inner[0].type.is_int:
                self.restrict(inner[0], interval)
        elif (inner := operands(value, Prim.ADD)) and (step := constant(inner[1])) is not None:
            moved = Interval(*(self.add(end, step) for end in self.range(inner[0])))
            if self.fits(moved, value.type) == 1:
                self.restrict(inner[0], Interval(*(self.add(end, -step) for end in interval)))

    def never(self, prim: Prim, a: Value, b: Value) -> Number:
        x, y = self.range(a), self.range(b)
        if prim is Prim.NE:
            return self.both(self.le(x.high, y.low), self.le(y.high, x.low))
        if prim is Prim.EQ:
            return self.either(self.lt(x.high, y.low), self.lt(y.high, x.low))
        return (self.le if prim is Prim.LT else self.lt)(y.high, x.low)

    def impossible(self, condition: Value, truth: bool) -> Number:
        parts = (self.never(*comparison) for comparison in implied(condition, truth))
        return self.either(*parts)

    # Ops

    def visit_block(self, block: Block) -> None:
        for op in block.ops:
            for arg in op.args:
                if arg.type is I64:
                    self.range(arg)
            if isinstance(op, ir.Apply):
                self.visit_apply(op)
            elif isinstance(op, ir.Index):
                self.visit_index(op)
            elif isinstance(op, ir.If):
                self.visit_if(op)
            elif op.blocks:
                self.visit_loop(op)

    def visit_apply(self, op: ir.Apply) -> None:
        if op.result.type.is_int:
            self.define(op.result, self.of_apply(op, 0))
        if op.prim in (Prim.FLOOR_DIV, Prim.MOD):
            top, bottom = map(self.range, op.args)
            self.claims[op] = self.both(self.le(0, top.low), self.le(1, bottom.low))
        elif op.prim in COMPARISONS:
            for truth in (True, False):
                if self.impossible(op.result, truth) == 1:
                    self.decided[op.result] = not truth

    def visit_index(self, op: ir.Index) -> None:
        index, size = (
            self.range(op.args[0], _LOOK_BACK * bool(self.narrowed)),
            self.range(op.args[1]),
        )
        positive = self.le(0, index.low)
        trusted = op.site is None or self.ordered.get((op.args[0], op.args[1]))
        below = 1 if trusted else self.lt(index.high, size.low)
        self.claims[op] = self.both(positive, below)
        high = self.min(self.add(size.high, -1), self.choose(positive, index.high, I64.max))
        self.define(op.result, Interval(self.max(index.low, 0), high))

    def visit_if(self, op: ir.If) -> None:
        arms = []
        for block, truth in zip(op.blocks, (True, False), strict=True):
            with self.assuming(op.args[0], truth):
                self.visit_block(block)
                if not block.always_exits:
                    arms.append([self.range(x) if x.type.is_int else None for x in block.results])
        if is_check(op):
            self.claims[op] = self.impossible(op.args[0], op.blocks[0].always_exits)
        if len(arms) == 1:
            self.learn(op.args[0], op.blocks[1].always_exits)
        for result, *ranges in zip(op.results, *arms, strict=True):
            if result.type.is_int and ranges:
                self.define(result, self.hull(ranges))

    def visit_loop(self, op: Op) -> None:
        trips = self.enter_for(op) if isinstance(op, ir.For) else _ENDLESS
        patterns, ends = [], {}
        for param, initial, following in carried(op):
            if param.type.is_int and (pattern := recurrence(param, following, self.defined)):
                patterns.append((pattern, self.range(initial)))
                ends[param] = self.of_carried(op, *patterns[-1], trips)
                during = self.of_carried(op, *patterns[-1], self.max(self.add(trips, -1), 0))
                self.define(param, ends[param])
                self.defined[param] = during
        with self.assuming(None):
            if isinstance(op, ir.For) and limits(self.range(op.args[2]).low)[0] > 0:
                self.ordered[op.blocks[0].params[0], op.args[1]] = 1
            self.visit_block(op.blocks[0])
            if isinstance(op, ir.While):
                self.learn(op.blocks[0].results[0], True)
                self.visit_block(op.blocks[1])
        for pattern, start in patterns:
            if not pattern.steps:  # the values that it is set to have their ranges only now
                settled = self.hull([start, *map(self.range, pattern.others)])
                for member in pattern.members:
                    self.define(member, settled)
                ends[pattern.members[0]] = settled
        for at, result in enumerate(op.results):
            if result.type.is_int and isinstance(op, ir.For):
                self.define(result, ends.get(op.blocks[0].params[1 + at], whole(result.type)))
            elif result.type.is_int:
                self.define(result, self.range(op.blocks[0].results[1 + at]))

    def enter_for(self, op: ir.For) -> Number:
        """Defines the counter, and returns the most trips that the loop can make."""
        start, stop, step = map(self.range, op.args[:3])
        upwards, downwards = self.le(1, step.low), self.le(step.high, -1)
        last = self.add(stop.high, -1)
        if start.low is start.high and step.low is step.high:
            steps = self.floor_div(self.sub(last, start.low), step.low)
            last = self.min(last, self.add(start.low, self.mul(steps, step.low)))
        low = self.choose(upwards, start.low, self.min(start.low, self.add(stop.low, 1)))
        high = self.choose(
            upwards, last, self.choose(downwards, start.high, self.max(start.high, stop.high))
        )
        counter = op.blocks[0].params[0]
        self.defined[counter] = Interval(low, high)
        # The counter steps once past its last value.
        beyond = Interval(
            self.add(stop.low, self.min(self.add(step.low, 1), 0)),
            self.add(stop.high, self.max(self.add(step.high, -1), 0)),
        )
        reach = self.hull([start, stop, step, beyond])
        self.claims[op] = self.both(1 if constant(op.args[2]) else upwards, self.fits(reach, I64))
        self.claims[counter] = self.both(self.claims[op], self.fits(reach, I32))
        return self.max(self.add(self.floor_div(self.sub(high, low), step.low), 1), 0)

    def of_carried(self, loop: Op, pattern: Recurrence, start: Interval, trips: Number) -> Interval:
        """The range of a loop's param after up to so many trips."""
        param, prims = pattern.members[0], {prim for prim, _ in pattern.steps}
        type = param.type
        if not prims:
            return self.hull([start, *(self.range(x, _LOOK_BACK) for x in pattern.others)])
        if pattern.others or len(prims) > 1:
            return whole(type)
        condition = loop.blocks[0].results[0] if isinstance(loop, ir.While) else None
        with self.assuming(condition, look_back=_LOOK_BACK - 1):
            before = self.range(param)  # on a trip that runs the body
        amounts = [self.range(amount, _LOOK_BACK) for _, amount in pattern.steps]
        (prim,) = prims
        if prim in (Prim.ADD, Prim.SUB):
            if prim is Prim.SUB:
                amounts = [self.product(amount, Interval(-1, -1)) for amount in amounts]
            down = reduce(self.add, (self.min(amount.low, 0) for amount in amounts))
            up = reduce(self.add, (self.max(amount.high, 0) for amount in amounts))
            low = self.max(self.add(start.low, self.mul(down, trips)), self.add(before.low, down))
            high = self.min(self.add(start.high, self.mul(up, trips)), self.add(before.high, up))
            return self.wrapped(self.hull([start, Interval(low, high)]), type)
        if prim in (Prim.SHR, Prim.FLOOR_DIV):
            shrinks = reduce(
                self.both, (self.le(int(prim is Prim.FLOOR_DIV), x.low) for x in amounts)
            )
            return self.provided(shrinks, self.hull([start, Interval(0, 0)]), type)
        factor = constant(pattern.steps[0][1]) or 0
        if len(amounts) > 1 or not 0 < factor < type.bits:
            return whole(type)
        top = self.mul(before.high, factor if prim is Prim.MUL else 1 << factor)
        grown = self.wrapped(Interval(start.low, self.max(start.high, top)), type)
        return self.provided(self.le(0, start.low), grown, type)

    def disjoint(self, kernel: ir.Kernel) -> Number:
        written, extents = kernel.written(), []
        for buffer in kernel.buffers():
            if buffer.space is ir.Space.GLOBAL:
                low = high = self.term(f"w[{buffer.word}]", (), I64.min, I64.max)
                for extent, stride in zip(buffer.shape, buffer.strides, strict=True):
                    steps = self.mul(
                        self.add(self.of_leaf(extent).low, -1), buffer.type.size * buffer.width
                    )
                    reach = self.mul(steps, self.of_leaf(stride).low)
                    low, high = (
                        self.add(low, self.min(reach, 0)),
                        self.add(high, self.max(reach, 0)),
                    )
                extents.append(
                    (buffer in written, low, self.add(high, buffer.type.size * buffer.width))
                )
        apart = (
            self.either(self.le(a_end, b_start), self.le(b_end, a_start))
            for (a_written, a_start, a_end), (b_written, b_start, b_end) in combinations(extents, 2)
            if a_written or b_written
        )
        return self.both(*apart)


def is_check(op: ir.If) -> bool:
    """Whether one arm of an `If` ends in a failure."""
    ends = [block.ops[-1] for block in op.blocks if block.always_exits]
    return len(ends) == 1 and isinstance(ends[0], ir.Exit) and ends[0].site is not None
