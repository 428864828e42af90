"""The cost model: about how many cycles a block takes, for vectors of some width.

It only has to rank ways of running the same code, so it knows little of any one processor.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Mapping, Sequence
from itertools import islice

from lanewise.analysis.accesses import repeats
from lanewise.analysis.guards import SHORT_TRIPS
from lanewise.analysis.lanes import RECORD_STRIDES, UNIFORM, Lanes
from lanewise.analysis.queries import (
    carried,
    computed_from,
    controls,
    is_check,
    most_trips,
    reachable,
)
from lanewise.backends.native.machine import Processor
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.nodes import Block, Op, Value
from lanewise.ir.prims import DIVISIONS, Prim
from lanewise.ir.types import BOOL, I32, I64, Type

_SIMPLE = 0.3  # an op on a scalar or on one register
MISPREDICTION = 14
_FITS_IN_CACHE = 1 << 17  # bytes of all lanes' copies of an array that sums read again and again
_OUT_OF_CACHE = 8  # times the cost of an access, if they take more
ROW_COST = 25  # of starting on a row of the launch


def likely_trips(loop: Op) -> float:
    if isinstance(loop, ir.While):
        return SHORT_TRIPS
    assert isinstance(loop, ir.For)
    if (most := most_trips(loop)) < math.inf:
        return min(most, 1024)
    if loop.short:
        return max(loop.short / 3, 2)
    return SHORT_TRIPS if _follows_data(loop.args[:3]) else 128


def _follows_data(values: Sequence[Value]) -> bool:
    """Whether one is computed from a load in a few steps."""
    sources = reachable(values, computed_from)
    return any(isinstance(x.op, ir.Load) for x in islice(sources, 30))


def _spread(loop: Op, lanes: Lanes) -> float:
    """How much longer a loop runs for each doubling of the lanes that it waits for.

    The least even are searches, which test one element or one divisor after another.
    """
    if isinstance(loop, ir.For):
        may_break = loop.blocks[0].results[0] != TRUE
        return 0.7 if may_break and _follows_data(controls(loop)) else 0.25
    head = loop.blocks[0]
    scans = any(lanes[load.args[0]] for load in head.find(ir.Load))
    divides = any(op.prim in DIVISIONS and op.args[1] in head.params for op in head.find(ir.Apply))
    return 0.7 if scans or divides else 0.3


def _delay(op: Op) -> int:
    if not isinstance(op, ir.Apply):
        return 6 if isinstance(op, ir.Load) else 1
    if op.prim in (Prim.DIV, Prim.SQRT, *DIVISIONS):
        return 2 + 2 * op.result.type.size
    return 4 if op.args[0].type.is_float else 1


def _follow(block: Block, ready: dict[Value, int]) -> None:
    """Adds the cycle at which each value is ready, if it depends on one of those given."""
    for op in block.ops:
        for inner in op.blocks:
            _follow(inner, ready)
        inputs = (*op.args, *(x for inner in op.blocks for x in inner.results))
        if times := [ready[x] for x in inputs if x in ready]:
            ready.update(dict.fromkeys(op.results, max(times) + _delay(op)))


def ready_times(blocks: Sequence[Block], sources: Sequence[Value]) -> dict[Value, int]:
    """For each value that depends on `sources`, the cycles after them at which it is ready."""
    ready = dict.fromkeys(sources, 0)
    for block in blocks:
        _follow(block, ready)
    return ready


def _latency(loop: Op) -> float:
    """The longest chain of ops from one trip's carried values to the next one's."""
    ready = ready_times(loop.blocks, [param for param, _, _ in carried(loop)])
    return max((ready.get(following, 0) for _, _, following in carried(loop)), default=0)


def longest_chain(body: Block, dim: int) -> int:
    """The cycles from a work-item's id, or a trip's counter, to the last value that needs it."""
    return max(ready_times([body], body.params[:1] or [ir.Id(ir.IdKind.GLOBAL, dim)]).values())


class CostModel:
    def __init__(
        self, lanes: Lanes, width: int, processor: Processor, small: Container[Value] = ()
    ) -> None:
        """The `small` values will be narrowed to 32 bits."""
        self.lanes, self.width, self.processor, self.small = lanes, width, processor, small
        #: For a load of one field of a record, those of all the fields that are loaded with it.
        self.fields: Mapping[Op, Sequence[Op]] = {}
        #: What a `For` costs. It may be replaced by a function that tries other ways.
        self.of_for: Callable[[ir.For], float] = self.of_loop
        self.is_masked = False  # whether this is in a loop that some lanes may have left
        self.is_totalling = False  # whether it is in a loop that stores nothing

    def registers(self, type: Type) -> float:
        return max(1, self.width * (4 if type is BOOL else type.size) / (4 * self.processor.lanes))

    def type(self, value: Value) -> Type:
        return I32 if value.type.size == 8 and value in self.small else value.type

    def of_block(self, block: Block) -> float:
        return sum(map(self.of_op, block.ops))

    def of_op(self, op: Op) -> float:
        match op:
            case ir.Apply():
                return self.of_apply(op)
            case ir.Index():
                is_varying = self.lanes[op.result] is None
                return 0.5 + is_varying * (0.5 + self.registers(self.type(op.args[0])))
            case ir.Access():
                return self.of_access(op)
            case ir.If():
                return self.of_branch(op)
            case ir.For():
                return self.of_for(op)
            case ir.While():
                return self.of_loop(op)
        return _SIMPLE + sum(map(self.of_block, op.blocks))

    def of_apply(self, op: ir.Apply) -> float:
        prim, type = op.prim, max(map(self.type, (op.args[-1], op.result)), key=lambda x: x.size)
        is_vector = self.lanes[op.result] is None
        count = self.registers(type) if is_vector else 1
        if prim.approximate:
            return count * 2.5 * type.size
        if prim is Prim.CAST and not is_vector and type.is_int and op.args[0].type.is_int:
            return 0  # a load or a move does it
        is_long = is_vector and type.size == 8
        if prim in DIVISIONS and not isinstance(op.args[1], ir.Const):
            return (20 if is_long else 7) * count
        if prim in DIVISIONS and is_long:
            return 8 * count
        if prim in (Prim.DIV, Prim.SQRT, Prim.FMOD, *DIVISIONS):
            return 3 * count
        return count * _SIMPLE * (6 if is_vector and prim is Prim.MUL and type is I64 else 1)

    def of_access(self, op: ir.Access) -> float:
        form, each = self.lanes[op.args[0]], 0.5 if isinstance(op, ir.Load) else 1
        if isinstance(op, ir.Atomic):
            if op.buffer.spare_word is None:
                return 4 * self.width
            each = 2  # a thread's own copy needs no lock
        if self.lanes.is_per_lane(op.buffer):
            is_plain = form == UNIFORM
            if self.is_totalling and op.buffer.nbytes * self.width > _FITS_IN_CACHE:
                each *= _OUT_OF_CACHE
        elif form == UNIFORM:
            return each
        else:
            is_repeated = isinstance(op, ir.Load) and repeats(op.args[0], self.lanes) > 0
            is_plain = is_repeated if form is None else form.stride in (0, 1, -1)
        if is_plain:
            return each * self.registers(op.buffer.type)
        if not self.lanes.is_per_lane(op.buffer) and form and form.stride in RECORD_STRIDES:
            return (each + 1.5) * self.registers(op.buffer.type)
        if form and not self.is_masked:  # scalar code finds each lane's address
            return (each + 0.35) * self.width
        each += 1.7 if form or op.buffer.type.size == 8 else 1
        count = len(self.fields.get(op, [op]))  # they share each lane's load, and are transposed
        return each * self.width / count + 1.5 * math.log2(count) * self.registers(op.buffer.type)

    def of_branch(self, op: ir.If) -> float:
        if is_check(op):
            return 1
        arms = sum(map(self.of_block, op.blocks))
        if not self.lanes.diverges(op):
            # An `if` around a loop mostly asks whether it makes a trip, which it usually does.
            guards_loop = not op.blocks[1].ops and op.blocks[0].find(ir.For, ir.While)
            taken = arms if guards_loop else arms / 2
            return 1 + taken + MISPREDICTION / 8 * _follows_data(op.args)
        return arms + (2 + len(op.results)) * self.registers(BOOL)

    def of_loop(self, loop: ir.For | ir.While) -> float:
        outer = self.is_masked, self.is_totalling
        self.is_masked = self.is_masked or self.lanes.diverges(loop)
        self.is_totalling = not Block([loop]).written()
        trip, trips = 1 + sum(map(self.of_block, loop.blocks)), likely_trips(loop)
        self.is_masked, self.is_totalling = outer
        trip = max(trip, _latency(loop) / (1 if self.width == 1 else 2))  # wider vectors overlap
        if self.lanes.diverges(loop):  # it runs until its last lane leaves
            trip += (2 + len(loop.results)) * self.registers(BOOL)
            trips *= 1 + _spread(loop, self.lanes) * math.log2(self.width)
        return trips * trip + MISPREDICTION * (trips == SHORT_TRIPS)

    def of_trips(self, loop: ir.For, trips: float) -> float:
        """A loop with so many trips, on these lanes."""
        vectors = math.ceil(trips / self.width)
        overhead = 8 * (most_trips(loop) > self.width) + 8 * len(loop.results)
        return overhead + vectors * (1 + self.of_block(loop.blocks[0]))
