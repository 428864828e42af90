"""The ranges of a kernel's integers at one place in it, given the conditions that hold there."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from lanewise.analysis.formulas import Number, limits
from lanewise.analysis.queries import constant, implied, operands, widens
from lanewise.analysis.ranges import Interval, Intervals, whole
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Value
from lanewise.ir.prims import Prim


class Conditions(Intervals):
    """A walk over the kernel calls `define` for each value, and `assuming` for each branch."""

    def __init__(self, kernel: ir.Kernel) -> None:
        super().__init__(kernel)
        self.defined: dict[Value, Interval] = {}  # each value's range where it is defined
        self.narrowed: dict[Value, Interval] = {}  # what the conditions that hold here add
        self.ordered: dict[tuple[Value, Value], int] = {}  # (a, b): a + this <= b holds here

    def define(self, value: Value, interval: Interval) -> None:
        self.defined[value] = interval

    def range(self, value: Value, look_back: int = 0) -> Interval:
        """`look_back` is how many ops deep the value is worked out again, from what holds here."""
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
        for prim, a, b in implied(condition, truth, enters_arms=True):
            x, y = (self.range(side, 0 if side in self.defined else look_back) for side in (a, b))
            if prim is Prim.EQ:
                self.restrict(a, y)
                self.restrict(b, x)
            elif prim is Prim.NE:
                for value, own, other in ((a, x, y), (b, y, x)):
                    if other.low is other.high or other.low == other.high:
                        self.restrict(value, self.without(own, other.low))
            else:
                gap = self.ordered[a, b] = int(prim is Prim.LT)
                self.restrict(a, Interval(x.low, self.add(y.high, -gap)))
                self.restrict(b, Interval(self.add(x.low, gap), y.high))

    def without(self, x: Interval, point: Number) -> Interval:
        """`x`, less an end that equals `point`. It asks at launch only about likely ones."""
        if limits(x.low)[0] == point:
            return Interval(self.add(point, 1), x.high)
        if isinstance(point, int) or isinstance(x.high, int):
            return x
        is_last = self.term("{} == {}", (x.high, point), 0, 1)
        return Interval(x.low, self.sub(x.high, is_last))

    def restrict(self, value: Value, interval: Interval, depth: int = 4) -> None:
        """Narrows a value, and its operands if it is a widening, an extreme or adds a constant."""
        if isinstance(value, ir.Const):
            return
        self.narrowed[value] = self.meet(self.range(value), interval)
        if (inner := operands(value, Prim.CAST)) and widens(inner[0].type, value.type):
            if inner[0].type.is_int:
                self.restrict(inner[0], interval)
        elif depth and (inner := operands(value, Prim.MIN)):
            for each in inner:
                self.restrict(each, Interval(interval.low, value.type.max), depth - 1)
        elif depth and (inner := operands(value, Prim.MAX)):
            for each in inner:
                self.restrict(each, Interval(value.type.min, interval.high), depth - 1)
        elif (inner := operands(value, Prim.ADD)) and (step := constant(inner[1])) is not None:
            moved = Interval(*(self.add(end, step) for end in self.range(inner[0])))
            if self.fits(moved, value.type) == 1:
                self.restrict(inner[0], Interval(*(self.add(end, -step) for end in interval)))

    def never(self, prim: Prim, a: Value, b: Value) -> Number:
        """Whether a comparison is false for all the values that its sides can have."""
        x, y = self.range(a), self.range(b)
        if prim is Prim.NE:
            return self.both(self.le(x.high, y.low), self.le(y.high, x.low))
        if prim is Prim.EQ:
            return self.either(self.lt(x.high, y.low), self.lt(y.high, x.low))
        return (self.le if prim is Prim.LT else self.lt)(y.high, x.low)

    def impossible(self, condition: Value, truth: bool, depth: int = 6) -> Number:
        """Whether a bool never has this truth. It looks through `depth` `and`s and `or`s."""
        if depth and (parts := operands(condition, Prim.NOT)):
            return self.impossible(parts[0], not truth, depth)
        for prim, one_is_enough in (Prim.AND, truth), (Prim.OR, not truth):
            if depth and (parts := operands(condition, prim)):
                answers = (self.impossible(part, truth, depth - 1) for part in parts)
                return (self.either if one_is_enough else self.both)(*answers)
        return self.either(*(self.never(*comparison) for comparison in implied(condition, truth)))
