"""What a launch implies about a kernel's integers, such as the length of `x[i : i + width]`.

An int64 is a polynomial over *symbols*, which stand for what is not a sum or a product. Each symbol
has limits, which are polynomials over older symbols. To bound a polynomial, its newest symbol is
replaced by a limit, until only the launch's words are left. So `i + width - i` is `width`, whatever
`i` is. A minimum, a maximum or a selection whose outcome the launch settles is that outcome.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from lanewise.analysis.formulas import Number
from lanewise.analysis.polynomials import Polynomial, polynomial
from lanewise.analysis.queries import carried, operands, origins, reachable
from lanewise.analysis.ranges import Interval, whole
from lanewise.frontend.arrayvalues.facts import Facts, is_made_of_words
from lanewise.frontend.values import Within
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL, I32, I64

_ZERO = ir.Const(I64, 0)
_DEEPEST = 48  # ops that are followed back from a value
_MOST_CASES = 5  # symbols with several limits that one bound splits on
_MOST_TERMS = 32
_LARGEST_RISE = 1 << 31  # of a count, in one trip
_ARITHMETIC = {Prim.ADD: Polynomial.__add__, Prim.SUB: Polynomial.__sub__}
_ARITHMETIC[Prim.MUL] = Polynomial.__mul__


class Symbol(NamedTuple):
    value: ir.Value
    interval: Interval
    lower: Sequence[Polynomial] = ()  # it is at least each of these
    upper: Sequence[Polynomial] = ()  # and at most each of these
    options: Sequence[Polynomial] = ()  # and equal to one of these


class Bounds:
    """`limits` is what the front end knows of counters and of the ends of slices."""

    def __init__(self, facts: Facts, limits: Mapping[ir.Value, Within]) -> None:
        self.facts, self.limits = facts, limits
        self.symbols: list[Symbol] = []
        #: For a length that was simplified, the one that it came from.
        self.originals: dict[ir.Value, ir.Value] = {}
        self._forms: dict[ir.Value, Polynomial] = {}
        self._by_operands: dict[object, Polynomial] = {}
        self._highest: dict[Polynomial, Number] = {}
        self._depth = 0

    def form(self, value: ir.Value) -> Polynomial:
        """The polynomial that an int64 equals, but for wrapping."""
        if isinstance(value, ir.Const):
            return polynomial(value.value)
        if value not in self._forms:
            self._depth += 1
            is_deep = self._depth > _DEEPEST
            self._forms[value] = self._unknown(value) if is_deep else self._find_form(value)
            self._depth -= 1
        return self._forms[value]

    def exact(self, value: ir.Value) -> Polynomial:
        """The polynomial that an int64 equals."""
        form = self.form(value)
        is_plain = len(form.terms) == 1 and form.terms[0][1] == len(form.terms[0][0]) == 1
        if is_plain or self.facts.ask(self.facts.fits(self.range(form), I64)):
            return form
        return self._unknown(value)

    def interval(self, value: ir.Value) -> Interval:
        """The range of an integer of any type."""
        return self.range(self.exact(value)) if value.type is I64 else self._find_interval(value)

    def range(self, form: Polynomial) -> Interval:
        if self.is_known_at_launch(form):
            return Interval(*[self.highest(form)] * 2)
        return Interval(self.facts.mul(self.highest(-form), -1), self.highest(form))

    def is_known_at_launch(self, form: Polynomial) -> bool:
        return all(len(set(self.symbols[number].interval)) == 1 for number in form.symbols)

    def is_at_most(self, low: Polynomial, high: Polynomial) -> bool:
        """Whether `low <= high` throughout this launch, and so in all that the translation gets."""
        return bool(self.facts.ask(self.facts.le(self.highest(low - high), 0)))

    def are_equal(self, one: ir.Value, other: ir.Value) -> bool:
        """Whether two int64s are equal throughout this launch."""
        gap = self.form(one) - self.form(other)
        if self.is_known_at_launch(gap):
            return bool(self.facts.ask(self.facts.le(self._size(self.highest(gap)), 0)))
        return self._are_alike(one, other, 8)

    def outcome(self, op: ir.Op | None) -> ir.Value | None:
        """The operand that an op on int64s gives throughout this launch, if there is one."""
        if isinstance(op, ir.Index):
            return op.args[0] if self.is_at_most(polynomial(0), self.exact(op.args[0])) else None
        if not isinstance(op, ir.Apply) or op.result.type is not I64:
            return None
        if op.prim in (Prim.MIN, Prim.MAX):
            left, right = map(self.exact, op.args)
            if self.is_at_most(left, right):
                return op.args[op.prim is Prim.MAX]
            return op.args[op.prim is Prim.MIN] if self.is_at_most(right, left) else None
        test = op.args[0].op if op.prim is Prim.SELECT else None
        if isinstance(test, ir.Apply) and test.prim is Prim.LT and test.args[0].type is I64:
            left, right = map(self.exact, test.args)
            if self.is_at_most(right, left):
                return op.args[2]
            return op.args[1] if self.is_at_most(left + 1, right) else None
        return None

    def highest(self, form: Polynomial, cases: int = _MOST_CASES) -> Number:
        """A formula that the polynomial never exceeds."""
        if form not in self._highest:
            self._highest[form] = self._find_highest(form, cases)
        return self._highest[form]

    def longest(self, length: ir.Value) -> Number:
        """A formula that the length of an axis never exceeds."""
        bounds = [*map(self.highest, self._no_shorter(length))]
        factors = operands(self.originals.get(length, length), Prim.MUL)
        if factors and all(map(self._is_length, factors)):  # as for a flattened window
            bounds.append(self.facts.mul(*map(self.longest, factors)))
        if (clamped := operands(length, Prim.MAX)) and clamped[1] == _ZERO:
            bounds.append(self.longest(clamped[0]))
        return self.facts.max(reduce(self.facts.min, bounds), 0)

    def _is_length(self, value: ir.Value) -> bool:
        """Whether it is a product of numbers that cannot be negative, such as slices' lengths."""
        value = self.originals.get(value, value)
        if factors := operands(value, Prim.MUL):
            return all(map(self._is_length, factors))
        if isinstance(value, ir.Const):
            return value.value >= 0
        within = self.limits.get(value)
        return (
            within.low == _ZERO and within.above >= 0
            if within
            else getattr(value, "is_size", False)
        )

    def is_no_longer(self, length: ir.Value, other: ir.Value) -> bool:
        return any(self.is_at_most(x, self.exact(other)) for x in self._no_shorter(length))

    def _no_shorter(self, length: ir.Value) -> Iterator[Polynomial]:
        def above(value: ir.Value) -> list[ir.Value]:
            within = self.limits.get(value)
            return [self.originals.get(value, value), *([within.high] if within else [])]

        for value in reachable([length], above):
            yield self.exact(value)
            if (within := self.limits.get(value)) and within.ends:
                yield from self._width(*within.ends)

    def _find_highest(self, form: Polynomial, cases: int) -> Number:
        facts = self.facts
        for number in sorted(form.symbols, reverse=True):
            symbol, (factor, rest) = self.symbols[number], form.split(number)
            if factor.constant is None:
                continue
            limits = symbol.upper if factor.constant > 0 else symbol.lower
            left = cases - (len(limits) + len(symbol.options) > 1)
            if left < 0 or not (limits or symbol.options):
                continue
            found = [self.highest(rest + factor * limit, left) for limit in limits]
            if symbol.options and not set(limits).issuperset(symbol.options):
                options = (self.highest(rest + factor * each, left) for each in symbol.options)
                found.append(reduce(facts.max, options))
            return reduce(facts.min, found)
        total: Number = 0
        for monomial, times in form.terms:
            parts = (self.symbols[number].interval for number in monomial)
            total = facts.add(total, reduce(facts.product, parts, Interval(times, times)).high)
        return total

    def _find_form(self, value: ir.Value) -> Polynomial:
        op = value.op
        if isinstance(op, ir.Apply) and op.prim in _ARITHMETIC:
            form = _ARITHMETIC[op.prim](*map(self.form, op.args))
            return form if len(form.terms) <= _MOST_TERMS else self._unknown(value)
        if isinstance(op, ir.Apply) and op.prim is Prim.NEG:
            return -self.form(op.args[0])
        if (outcome := self.outcome(op)) is not None:
            return self.form(outcome)
        if isinstance(op, ir.If) or operands(value, Prim.SELECT):
            first, *others = _passed_on(value, through_loops=False) or [value]
            if first is not value and all(self.are_equal(first, other) for other in others):
                return self.form(first)
        if not isinstance(op, ir.Apply | ir.Index):
            return self._symbol(value)
        key = getattr(op, "prim", None), *(self.form(x) if x.type is I64 else x for x in op.args)
        if key not in self._by_operands:
            self._by_operands[key] = self._symbol(value)
        return self._by_operands[key]

    def _symbol(self, value: ir.Value) -> Polynomial:
        op, prim = value.op, getattr(value.op, "prim", None)
        lower: list[Polynomial] = []
        upper: list[Polynomial] = []
        options: list[Polynomial] = []
        if within := self.limits.get(value):
            lower = [self.exact(within.low) + within.above]
            upper = [self.exact(within.high) - within.below]
        if isinstance(op, ir.Index):
            lower, upper = [polynomial(0)], [self.exact(op.args[1]) - 1]
        elif op and prim in (Prim.MIN, Prim.MAX, Prim.SELECT):
            options = [*map(self.exact, op.args[-2:])]
            lower += options * (prim is Prim.MAX)
            upper += options * (prim is Prim.MIN)
        elif isinstance(op, ir.If):
            options = [*map(self.exact, origins(op, op.results.index(value)))]
        elif isinstance(op, ir.For) and (counted := self._as_count(op, value)):
            lower, upper = [counted[0]], [counted[1]]
        elif isinstance(op, ir.For | ir.While):
            options = [*map(self.exact, _passed_on(value))]
        if not (lower or upper or options):
            return self._new(Symbol(value, self._find_interval(value)))
        symbol = self._new(Symbol(value, whole(I64), lower, upper, options))
        interval = self.facts.meet(self.range(symbol), whole(I64))
        self.symbols[-1] = self.symbols[-1]._replace(interval=interval)
        return symbol

    def _width(self, start: ir.Value, stop: ir.Value) -> list[Polynomial]:
        """`[stop - start]` if the launch fixes that at 0 or more, and otherwise `[]`.

        No slice with these ends is longer, even if they are clipped or negative.
        """
        width = self.form(stop) - self.form(start)
        if not self.is_known_at_launch(width):
            return []
        facts, number = self.facts, self.highest(width)
        is_moderate = facts.both(facts.le(0, number), facts.le(number, I32.max))
        return [width] if facts.ask(is_moderate) else []

    def _as_count(self, loop: ir.For, result: ir.Value) -> tuple[Polynomial, Polynomial] | None:
        """The limits of a result that each trip raises by a limited amount, if at all."""
        facts, (start, stop, step) = self.facts, loop.args[:3]
        param, initial, following = carried(loop)[loop.results.index(result)]
        ends = _passed_on(following, through_loops=False)
        rise = facts.hull(self.range(self.form(end) - self.form(param)) for end in ends)
        is_small = facts.both(facts.le(0, rise.low), facts.le(rise.high, _LARGEST_RISE))
        if not (isinstance(step, ir.Const) and facts.ask(is_small)):
            return None
        distance = (self.exact(stop) - self.exact(start)) * (1 if step.value > 0 else -1)
        growth = facts.mul(facts.max(self.highest(distance), 0), rise.high)
        first = self.exact(initial)
        is_outer_count = initial.op is None and not isinstance(initial, ir.Leaf)  # tested there
        most = growth if is_outer_count else facts.add(self.highest(first), growth)
        if not facts.ask(facts.le(most, I64.max)):
            return None
        return first, first + self._new(Symbol(ir.Value(I64), Interval(growth, growth)))

    def _unknown(self, value: ir.Value) -> Polynomial:
        if value not in self._by_operands:
            self._by_operands[value] = self._new(Symbol(value, whole(I64)))
        return self._by_operands[value]

    def _new(self, symbol: Symbol) -> Polynomial:
        self.symbols.append(symbol)
        return Polynomial.symbol(len(self.symbols) - 1)

    def _find_interval(self, value: ir.Value) -> Interval:
        op = value.op
        if isinstance(value, ir.Leaf):
            return self.facts.of_leaf(value)
        if is_made_of_words(value, 6):
            return Interval(*[self.facts.computed(value)] * 2)
        if isinstance(op, ir.Apply) and op.args[0].type.is_int and self._depth < _DEEPEST:
            self._depth += 4
            operands = [*map(self.interval, op.args)]
            self._depth -= 4
            return self.facts.of_prim(op.prim, value.type, operands)
        is_flag = isinstance(op, ir.Apply) and [arg.type for arg in op.args] == [BOOL]
        return Interval(0, 1) if is_flag else whole(value.type)

    def _size(self, number: Number) -> Number:
        return self.facts.max(number, self.facts.mul(number, -1))

    def _are_alike(self, one: ir.Value, other: ir.Value, depth: int) -> bool:
        """Whether they are made in the same way of equal operands, as `x[a:b]` and `y[a:b]` are."""
        if one == other:
            return True
        if isinstance(one, ir.Leaf) and isinstance(other, ir.Leaf):
            are_words = not isinstance(one, ir.Id) and not isinstance(other, ir.Id)
            return are_words and one.type is other.type is I64 and self.are_equal(one, other)
        left, right = one.op, other.op
        return (
            depth > 0
            and isinstance(left, ir.Apply)
            and isinstance(right, ir.Apply)
            and (left.prim, one.type) == (right.prim, other.type)
            and all(map(self._are_alike, left.args, right.args, [depth - 1] * 3))
        )


def _passed_on(result: ir.Value, through_loops: bool = True) -> list[ir.Value]:
    """The values that loops, branches and selections may pass on unchanged, to become `result`."""
    inputs: dict[ir.Value, Sequence[ir.Value]] = {}

    def earlier(value: ir.Value) -> Sequence[ir.Value]:
        op = value.op
        if isinstance(op, ir.If) or (through_loops and isinstance(op, ir.For | ir.While)):
            inputs.update((param, sources) for param, *sources in carried(op))
            return origins(op, op.results.index(value))
        return operands(value, Prim.SELECT)[1:] or inputs.get(value, ())

    return [value for value in [*reachable([result], earlier)] if not earlier(value)]
