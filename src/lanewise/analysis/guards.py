"""Range analysis: finds the guards, which are tests on a launch that let its code be simpler."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from functools import reduce
from itertools import combinations, islice, product
from typing import NamedTuple

from lanewise.analysis.conditions import Conditions
from lanewise.analysis.formulas import TEMPLATES, Number, limits
from lanewise.analysis.lanes import RECORD_STRIDES, SHORT_ROW
from lanewise.analysis.queries import (
    carried,
    computed_from,
    constant,
    is_check,
    operands,
    reachable,
    size,
    split_offset,
    uses,
)
from lanewise.analysis.ranges import SIZE_LIMIT, Interval, whole
from lanewise.analysis.recurrences import Recurrence, recurrence
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Op, Value
from lanewise.ir.prims import COMPARISONS, MODULAR, Prim
from lanewise.ir.types import I16, I32, I64, U16, U32, U64, Type

DISJOINT, FITS, EQUALS, SHORT, ITEMS = "disjoint", "fits", "equals", "short", "items"
TRIPS, ROW = "trips", "row"
TINY_TRIPS, SHORT_TRIPS = 3, 16
FEW_ITEMS = (1, 7)
_NARROW_TYPES = (I16, U16, I32, U32)
_MANY_ITEMS = 64  # from which a launch is worth code for the length of its records
_LARGEST_GUESS = 150  # ops in a loop that is walked twice
_LARGEST_CHECK = 24  # values that a test for overflow is computed from
_MOST_PAIRS = 40  # of arrays that are compared one by one
_ENDLESS = 2**66  # more trips than a value can take without wrapping
_LOOK_BACK = 3  # how many ops deep a value is worked out again under newer conditions
_ARE_APART = """
def are_apart(spans):
  any_end = written_end = -2**99
  for start, end, is_written in sorted(spans):
    if start < (any_end if is_written else written_end): return 0
    any_end, written_end = max(any_end, end), max(written_end, end) if is_written else written_end
  return 1
"""


class GuardSet(NamedTuple):
    """What each guard is about, and the Python that evaluates them all for a launch.

    If its guard holds, an `Index` is in range; a division has a positive divisor and no negative
    operand; a minimum is its first operand; an `If` never takes its failing arm; a `For` counts
    upwards, or by a constant, without overflow; and a `Guard` has the value that it is paired with.
    `(FITS, value, type)` and `(EQUALS, param, n)` say just that. For DISJOINT see
    `Kernel.disjoint`, and for `(TRIPS, loop, n)` see `For.trips`. `(ROW, op)` says that a division
    of an id has a divisor of at most `SHORT_ROW`. Two kinds only steer the speed:
    `(SHORT, loop, n)` says that a `For` makes at most `n` trips, and `(ITEMS, n)` that the launch
    has at most `n` work-items.
    """

    #: For each of those, the place of its guard among the results.
    places: dict[object, int]
    #: Defines `guards(words)`. It gives the results of the guards that read no scalar argument (or
    #: None if nothing may be assumed), and a function of the words that gives the others (or None).
    source: str
    #: The comparisons that have the same outcome in every launch that has results.
    decided: dict[Value, bool]
    #: The narrower types that hold an integer in every such launch.
    small: dict[Value, frozenset[Type]]


NO_GUARDS = GuardSet({}, "def guards(w): return None, None", {}, {})


def find_guards(kernel: ir.Kernel, for_vectors: bool = False) -> GuardSet:
    """`for_vectors` adds the guards that only help in laying work over vectors."""
    ranges = RangeAnalysis(kernel)
    ranges.visit_block(kernel.body)
    if for_vectors:
        ranges.add_counts(kernel)
        ranges.add_data_widths(kernel)
    elif kernel.local_size:
        ranges.add_row_trips()
    ranges.guards[DISJOINT] = ranges.disjoint(kernel)
    # The guards that read a scalar argument go last, since a function of their own tests them.
    late = ranges.depending_on(ranges.scalars)
    distinct = dict.fromkeys(truth for truth in ranges.guards.values() if truth != 0)
    first, last = ([truth for truth in distinct if (truth in late) == each] for each in (0, 1))
    order = {truth: at for at, truth in enumerate([*first, *last])}
    places = {subject: order[truth] for subject, truth in ranges.guards.items() if truth != 0}

    statements = ranges.statements([*first, *last])
    limited = " or ".join(f"abs(w[{word}]) > {SIZE_LIMIT}" for word in sorted(ranges.size_words))
    lines = [
        f"if {limited or False}: return None, None",
        *(line for term, line in statements.items() if term not in late),
        "def test_scalars(w):",
        *(f"  {line}" for term, line in statements.items() if term in late),
        f"  return {_tuple_text(last)}",
        f"return {_tuple_text(first)}, {'test_scalars' if last else None}",
    ]
    source = "\n  ".join(["def guards(w):", *lines])
    source += _ARE_APART * ("are_apart" in source)
    return GuardSet(places, source, ranges.decided, ranges.always_small())


def _tuple_text(truths: list[Number]) -> str:
    return f"({''.join(f'{truth}, ' for truth in truths)})"


class RangeAnalysis(Conditions):
    def __init__(self, kernel: ir.Kernel) -> None:
        super().__init__(kernel)
        self.guards: dict[object, Number] = {}
        self.decided: dict[Value, bool] = {}
        self.trips: dict[Op, Number] = {}  # the most that each loop makes
        self.row_lengths: dict[Op, Number] = {}  # the greatest `n` of each `id // n` and `id % n`
        #: What a value's variable must hold. For a loop's param that includes the last value.
        self.held: dict[Value, Interval] = {}

    def add_counts(self, kernel: ir.Kernel) -> None:
        for loop, trips in self.trips.items():
            most_trips = reduce(self.min, self.window_lengths(loop), trips)
            self.guards[SHORT, loop, SHORT_TRIPS] = self.le(most_trips, SHORT_TRIPS)
            if not any(block.find(ir.For, ir.While) for block in loop.blocks):
                self.guards[SHORT, loop, TINY_TRIPS] = self.le(most_trips, TINY_TRIPS)
        items = reduce(self.mul, (self.word(ir.global_size(dim)) for dim in range(kernel.ndim)))
        for most in FEW_ITEMS if self.trips and kernel.local_size is None else ():
            self.guards[ITEMS, most] = self.le(items, most)
        is_large = self.le(_MANY_ITEMS, items)
        for op, length in self.row_lengths.items():
            self.guards[ROW, op] = self.both(self.le(length, SHORT_ROW), is_large)
        bounds = {loop.args[1] for loop in self.trips if isinstance(loop, ir.For)}
        for buffer in kernel.buffers(ir.Space.GLOBAL):
            if len(buffer.shape) < 2 or constant(buffer.strides[-1]) != 1:
                continue
            for param in (buffer.strides[-2], *bounds.intersection(buffer.shape[-1:])):
                for n in RECORD_STRIDES if isinstance(param, ir.Param) else ():
                    equal = self.term("{} == {}", (self.of_leaf(param).low, n), 0, 1)
                    self.guards[EQUALS, param, n] = self.both(equal, is_large)

    def window_lengths(self, loop: Op) -> Iterator[Number]:
        """Limits on the trips of a loop whose ends move together, as in `range(i - r, i + r)`."""
        if not isinstance(loop, ir.For) or constant(loop.args[2]) != 1:
            return
        start, stop = loop.args[:2]
        for ends in product(
            operands(start, Prim.MAX) or [start], operands(stop, Prim.MIN) or [stop]
        ):
            (before, first), (after, last) = map(split_offset, ends)
            terms = Counter(dict(after))
            terms.subtract(dict(before))
            if 0 in terms.values() and all(isinstance(x, ir.Param) for x in terms if terms[x]):
                parts = (self.mul(self.of_leaf(x).high, n) for x, n in terms.items() if n)
                yield reduce(self.add, [last - first, *parts])

    def add_row_trips(self) -> None:
        """Asks for the trips of loops in which a group passes over the same range again."""
        loops = [op for op in self.trips if isinstance(op, ir.For)]
        passes = Counter(loop.args[:3] for loop in loops)
        for loop in loops:
            (start, stop), step = map(self.range, loop.args[:2]), constant(loop.args[2]) or 0
            if passes[loop.args[:3]] > 1 and step >= ir.SUB_GROUP_SIZE:
                least, most = self.sub(stop.low, start.high), self.sub(stop.high, start.low)
                for n in range(1, SHORT_TRIPS + 1):
                    tests = self.lt((n - 2) * step, least), self.le(most, n * step)
                    self.guards[TRIPS, loop, n] = self.both(self.guards[loop], *tests)

    def add_data_widths(self, kernel: ir.Kernel) -> None:
        """Asks which narrower types hold the loaded data, where more than its low bits matter."""
        is_short = all(buffer.type.size <= 2 for buffer in kernel.buffers(ir.Space.GLOBAL))
        data: set[Value] = set()
        for op in kernel.body.walk():
            if op.blocks or isinstance(op, ir.Load):
                data.update(op.results, (param for param, _, _ in carried(op)))
            elif isinstance(op, ir.Apply) and not data.isdisjoint(op.args):
                data.add(op.result)
                for value in () if op.prim in MODULAR else (*op.args, op.result):
                    for type in _NARROW_TYPES if is_short else (U32,):
                        if value in self.held and type.size < value.type.size:
                            self.guards[FITS, value, type] = self.fits(self.held[value], type)

    def always_small(self) -> dict[Value, frozenset[Type]]:
        found = {}
        for value, (low, high) in self.held.items():
            least, most = limits(low)[0], limits(high)[1]
            if I32.min <= least and most <= U32.max:
                found[value] = frozenset(
                    x for x in _NARROW_TYPES if x.min <= least and most <= x.max
                )
        return found

    def define(self, value: Value, interval: Interval) -> None:
        super().define(value, interval)
        self.held[value] = interval
        if value.type.size == 8:
            self.guards[FITS, value, I32] = self.fits(interval, I32)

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
            elif isinstance(op, ir.Guard):
                self.visit_guard(op)
            elif op.blocks:
                self.visit_loop(op)

    def visit_apply(self, op: ir.Apply) -> None:
        if op.result.type.is_int:
            self.define(op.result, self.of_apply(op, 0))
        if op.prim in (Prim.FLOOR_DIV, Prim.MOD):
            top, bottom = map(self.range, op.args)
            self.guards[op] = self.both(self.le(0, top.low), self.le(1, bottom.low))
            is_row = any(isinstance(term, ir.Id) for term, _ in split_offset(op.args[0])[0])
            if is_row and constant(op.args[1]) is None:
                self.row_lengths[op] = bottom.high
        elif op.prim is Prim.MIN and (limit := constant(op.args[1]) or 0) >= U32.max:
            self.guards[op] = self.le(self.range(op.args[0]).high, limit)  # a uint64 as an index
        elif op.prim in COMPARISONS:
            for truth in (True, False):
                if self.impossible(op.result, truth) == 1:
                    self.decided[op.result] = not truth

    def visit_index(self, op: ir.Index) -> None:
        index = self.range(op.args[0], _LOOK_BACK if self.narrowed else 0)
        extent = self.range(op.args[1])
        positive = self.le(0, index.low)
        trusted = op.site is None or self.ordered.get((op.args[0], op.args[1]))
        below = 1 if trusted else self.lt(index.high, extent.low)
        self.guards[op] = self.both(positive, below)
        high = self.min(self.add(extent.high, -1), self.choose(positive, index.high, I64.max))
        self.define(op.result, Interval(self.max(index.low, 0), high))

    def visit_guard(self, op: ir.Guard) -> None:
        (block,), exact = op.blocks, dict[Value, Number]()

        def number(value: Value) -> Number:
            return exact[value] if value in exact else self.of_leaf(value).low

        ops = [x for x in block.ops if isinstance(x, ir.Apply) and x.prim in TEMPLATES]
        if all(isinstance(x, ir.Const | ir.Param) or x.op in ops for x in uses(block)):
            for inner in ops:
                template, type = TEMPLATES[inner.prim], inner.result.type
                operands = [number(arg) for arg in inner.args]
                exact[inner.result] = self.term(template, operands, type.min, type.max)
            holds = number(block.results[0])
            self.guards[op, True], self.guards[op, False] = holds, self.choose(holds, 0, 1)

    def visit_if(self, op: ir.If) -> None:
        arms = []
        for block, truth in zip(op.blocks, (True, False), strict=True):
            with self.assuming(op.args[0], truth):
                self.visit_block(block)
                if not block.always_exits:
                    arms.append([self.range(x) if x.type.is_int else None for x in block.results])
        if is_check(op):
            self.guards[op] = self.impossible(op.args[0], op.blocks[0].always_exits)
        if len(arms) == 1:
            self.learn(op.args[0], op.blocks[1].always_exits)
        for result, *ranges in zip(op.results, *arms, strict=True):
            if result.type.is_int and ranges:
                self.define(result, self.hull(ranges))

    def visit_loop(self, op: Op) -> None:
        trips = self.trips[op] = self.enter_for(op) if isinstance(op, ir.For) else _ENDLESS
        patterns, ends = [], {}
        for param, initial, following in carried(op):
            if param.type.is_int and (pattern := recurrence(param, following, self.defined)):
                patterns.append((pattern, self.range(initial)))
                ends[param] = self.of_carried(op, *patterns[-1], trips)
                during = self.of_carried(op, *patterns[-1], self.max(self.add(trips, -1), 0))
                self.define(param, ends[param])  # its variable must also hold the last value
                self.defined[param] = during
        unbounded = {param for param in ends if self.is_unbounded(param)}
        sums = {x.members[0] for x, _ in patterns if x.is_sum}
        for param, interval in self.guess_invariant(op, sums).items():
            self.define(param, interval)
            ends[param] = interval
        self.visit_trip(op)
        for pattern, start in patterns:
            # What it is set to, and what is added to it, have their ranges only now.
            param = pattern.members[0]
            if not pattern.steps:
                settled = self.hull([start, *map(self.range, pattern.others)])
            elif param in sums & unbounded and isinstance(op, ir.For):
                repeats = (self.max(self.trips[inner], 1) for inner in pattern.loops)
                settled = self.of_sum(pattern, start, reduce(self.mul, repeats, trips))
            else:
                continue
            for member in pattern.members:
                self.define(member, self.meet(settled, self.held.get(member, settled)))
            ends[param] = self.held[param]
            if pattern.steps:
                self.recheck_with_sum_range(op, pattern.members)
        for at, result in enumerate(op.results):
            if result.type.is_int and isinstance(op, ir.For):
                self.define(result, ends.get(op.blocks[0].params[1 + at], whole(result.type)))
            elif result.type.is_int:
                self.define(result, self.range(op.blocks[0].results[1 + at]))

    def recheck_with_sum_range(self, loop: Op, members: Collection[Value]) -> None:
        """Asks again whether the checks of a sum can fail, now that its range is known."""
        for check in filter(is_check, loop.blocks[0].find(ir.If)):
            sources = islice(reachable(check.args, computed_from), _LARGEST_CHECK)
            if self.guards.get(check, 1) != 1 and any(x in members for x in sources):
                passes = self.impossible(check.args[0], check.blocks[0].always_exits)
                self.guards[check] = self.either(self.guards[check], passes)

    def visit_trip(self, op: Op) -> None:
        with self.assuming(None):
            if isinstance(op, ir.For) and limits(self.range(op.args[2]).low)[0] > 0:
                self.ordered[op.blocks[0].params[0], op.args[1]] = 1
            self.visit_block(op.blocks[0])
            if isinstance(op, ir.While):
                self.learn(op.blocks[0].results[0], True)
                self.visit_block(op.blocks[1])

    def is_unbounded(self, value: Value) -> bool:
        """Whether its range is of little use, at any launch."""
        low, high = self.range(value)
        return limits(high)[0] >= value.type.max // 2 or limits(low)[1] < value.type.min // 2

    def guess_invariant(self, loop: Op, sums: set[Value]) -> dict[Value, Interval]:
        """Ranges for the params that follow no pattern, such as the ends of a binary search.

        The guess is that all stay between zero and their initial values. It holds by induction if a
        trip that starts within those limits also ends within them.
        """
        values = [
            x
            for x in carried(loop)
            if x[0].type in (I64, U64) and x[0] not in sums and self.is_unbounded(x[0])
        ]
        inner = Block([op for block in loop.blocks for op in block.ops]) if values else None
        if not inner or size(inner) > _LARGEST_GUESS or inner.find(ir.For, ir.While):
            return {}
        guess = self.hull([Interval(0, 0), *(self.range(initial) for _, initial, _ in values)])
        if limits(guess.high)[0] > U32.max or guess == Interval(0, 0):
            return {}
        self.defined.update((param, guess) for param, _, _ in values)
        depth, found = len(self.defined), (self.guards, self.decided)
        self.guards, self.decided = {}, {}
        self.visit_trip(loop)
        low, high = self.hull(self.range(following) for _, _, following in values)
        holds = self.both(self.le(guess.low, low), self.le(high, guess.high))
        self.guards, self.decided = found
        while len(self.defined) > depth:
            self.defined.popitem()
        holds = self.both(holds, *(self.fits(guess, param.type) for param, _, _ in values))
        return {param: self.provided(holds, guess, param.type) for param, _, _ in values}

    def enter_for(self, op: ir.For) -> Number:
        """Defines the counter, and returns the most trips that the loop can make."""
        start, stop, step = map(self.range, op.args[:3])
        upwards, downwards = self.le(1, step.low), self.le(step.high, -1)
        last = self.add(stop.high, -1)
        if start.low is start.high and step.low is step.high:
            steps = self.floor_div(self.sub(last, start.low), step.low)
            last = self.min(last, self.add(start.low, self.mul(steps, step.low)))
        low = self.choose(upwards, start.low, self.min(start.low, self.add(stop.low, 1)))
        high = self.choose(downwards, start.high, self.max(start.high, stop.high))
        high = self.choose(upwards, last, high)
        counter = op.blocks[0].params[0]
        self.defined[counter] = Interval(low, high)
        # The counter steps once past its last value.
        beyond = Interval(
            self.add(stop.low, self.min(self.add(step.low, 1), 0)),
            self.add(stop.high, self.max(self.add(step.high, -1), 0)),
        )
        reach = self.hull([start, stop, step, beyond])
        self.guards[op] = self.both(1 if constant(op.args[2]) else upwards, self.fits(reach, I64))
        self.guards[FITS, counter, I32] = self.both(self.guards[op], self.fits(reach, I32))
        return self.max(self.add(self.floor_div(self.sub(high, low), step.low), 1), 0)

    def of_carried(self, loop: Op, pattern: Recurrence, start: Interval, trips: Number) -> Interval:
        """The range of a loop's param after up to so many trips."""
        param, prims = pattern.members[0], {prim for prim, _ in pattern.steps}
        type = param.type
        if not prims:
            return self.hull([start, *(self.range(x, _LOOK_BACK) for x in pattern.others)])
        if pattern.others or pattern.loops or not (pattern.is_sum or len(prims) == 1):
            return whole(type)
        condition = loop.blocks[0].results[0] if isinstance(loop, ir.While) else None
        with self.assuming(condition, look_back=_LOOK_BACK - 1):
            before = self.range(param)  # on a trip that runs the body
        amounts = [self.range(amount, _LOOK_BACK) for _, amount in pattern.steps]
        prim = prims.pop()
        if pattern.is_sum:
            down, up = self.change(pattern, amounts)
            low = self.max(self.add(start.low, self.mul(down, trips)), self.add(before.low, down))
            high = self.min(self.add(start.high, self.mul(up, trips)), self.add(before.high, up))
            return self.wrapped(self.hull([start, Interval(low, high)]), type)
        if prim in (Prim.SHR, Prim.FLOOR_DIV):
            least = 1 if prim is Prim.FLOOR_DIV else 0
            shrinks = self.both(*(self.le(least, amount.low) for amount in amounts))
            return self.provided(shrinks, self.hull([start, Interval(0, 0)]), type)
        factor = constant(pattern.steps[0][1]) or 0
        if len(amounts) > 1 or not 0 < factor < type.bits:
            return whole(type)
        top = self.mul(before.high, factor if prim is Prim.MUL else 1 << factor)
        grown = self.wrapped(Interval(start.low, self.max(start.high, top)), type)
        return self.provided(self.le(0, start.low), grown, type)

    def change(self, pattern: Recurrence, amounts: list[Interval]) -> Interval:
        """What one pass over a sum's steps can add to it."""
        signed = [
            amount if prim is Prim.ADD else self.product(amount, Interval(-1, -1))
            for (prim, _), amount in zip(pattern.steps, amounts, strict=True)
        ]
        down = reduce(self.add, (self.min(amount.low, 0) for amount in signed))
        return Interval(down, reduce(self.add, (self.max(amount.high, 0) for amount in signed)))

    def of_sum(self, pattern: Recurrence, start: Interval, passes: Number) -> Interval:
        change = self.change(pattern, [self.range(amount) for _, amount in pattern.steps])
        ends = (self.add(x, self.mul(step, passes)) for x, step in zip(start, change, strict=True))
        return self.wrapped(Interval(*ends), pattern.members[0].type)

    def disjoint(self, kernel: ir.Kernel) -> Number:
        written = kernel.written()
        spans = {x: self.extent(x) for x in kernel.buffers(ir.Space.GLOBAL)}
        if len(written) * len(spans) > _MOST_PAIRS:
            triples = "".join(f"({{}}, {{}}, {buffer in written}), " for buffer in spans)
            return self.term(
                f"are_apart([{triples}])", [x for span in spans.values() for x in span], 0, 1
            )
        apart = (
            self.either(self.le(spans[a][1], spans[b][0]), self.le(spans[b][1], spans[a][0]))
            for a, b in combinations(spans, 2)
            if a in written or b in written
        )
        return self.both(*apart)

    def extent(self, buffer: ir.Buffer) -> tuple[Number, Number]:
        """Where a global buffer's bytes start and end."""
        item_size = buffer.type.size * buffer.width
        low = high = self.term(f"w[{buffer.word}]", (), I64.min, I64.max)
        for extent, stride in zip(buffer.shape, buffer.strides, strict=True):
            last = self.max(self.add(self.of_leaf(extent).low, -1), 0)
            reach = self.mul(self.mul(last, item_size), self.of_leaf(stride).low)
            low, high = self.add(low, self.min(reach, 0)), self.add(high, self.max(reach, 0))
        return low, self.add(high, item_size)
