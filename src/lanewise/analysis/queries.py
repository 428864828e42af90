"""Small questions about IR, which the passes and the back ends share."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Apply, AtomicKind, Block, Const, Op, Value
from lanewise.ir.prims import COMPARISONS, Prim
from lanewise.ir.types import Type

#: On integers, `not (a < b)` is `b <= a`, and so on.
OPPOSITE = {Prim.EQ: Prim.NE, Prim.NE: Prim.EQ, Prim.LT: Prim.LE, Prim.LE: Prim.LT}
_T = TypeVar("_T")


def reachable(roots: Iterable[_T], neighbours: Callable[[_T], Iterable[_T]]) -> Iterator[_T]:
    """The roots and all that they lead to, each once. Recursion would fail on a long chain."""
    pending, seen = list(roots), set()
    while pending:
        if (item := pending.pop()) not in seen:
            seen.add(item)
            yield item
            pending += neighbours(item)


# Values


def constant(value: Value) -> int | None:
    """The value of a constant integer or bool."""
    return int(value.value) if isinstance(value, Const) and not value.type.is_float else None


def operands(value: Value, prim: Prim) -> tuple[Value, ...]:
    """The operands of `value` if `prim` made it, else nothing."""
    op = value.op
    return op.args if isinstance(op, Apply) and op.prim is prim else ()


def computed_from(value: Value) -> tuple[Value, ...]:
    """The operands of `value` if any primitive made it."""
    return value.op.args if isinstance(value.op, Apply) else ()


def widens(source: Type, target: Type) -> bool:
    """Whether a cast between integers (or from bool) keeps every value."""
    exact = not source.is_float and target.is_int
    return exact and target.min <= source.min and source.max <= target.max


def identity(kind: AtomicKind, type: Type) -> Const:
    """The operand with which an atomic changes nothing."""
    low, high = (-math.inf, math.inf) if type.is_float else (type.min, type.max)
    numbers = {
        **dict.fromkeys((AtomicKind.MIN, AtomicKind.MINIMUM), high),
        **dict.fromkeys((AtomicKind.MAX, AtomicKind.MAXIMUM), low),
        **dict.fromkeys((AtomicKind.MUL, AtomicKind.DIV), 1),
        AtomicKind.AND: -1,
    }
    return Const(type, numbers.get(kind, -0.0))  # +0.0 would change a -0.0


def arm_yielding(condition: Value, truth: bool) -> Block | None:
    """If a branch makes `condition`, as for `a and b`, the only arm that can give it this truth."""
    op = condition.op
    if not isinstance(op, ir.If):
        return None
    at = op.results.index(condition)
    arms = [arm for arm in op.blocks if constant(arm.results[at]) != (not truth)]
    return arms[0] if len(arms) == 1 else None


def implied(
    condition: Value, truth: bool, enters_arms: bool = False
) -> Sequence[tuple[Prim, Value, Value]]:
    """Comparisons of integers that hold whenever `condition` equals `truth`.

    With `enters_arms`, their sides may be defined inside a branch that has run.
    """
    found, pending = [], [(condition, truth)]
    for _ in range(64):  # enough for any condition that people write
        if not pending:
            break
        value, truth = pending.pop()
        op = value.op
        if enters_arms and op and (arm := arm_yielding(value, truth)):
            pending += (
                (op.args[0], arm is op.blocks[0]),
                (arm.results[op.results.index(value)], truth),
            )
        if not isinstance(op, Apply):
            continue
        if op.prim is Prim.NOT:
            pending.append((op.args[0], not truth))
        elif op.prim is (Prim.AND if truth else Prim.OR):
            pending += ((arg, truth) for arg in op.args)
        elif op.prim in COMPARISONS and op.args[0].type.is_int:
            a, b = op.args
            found.append((op.prim, a, b) if truth else (OPPOSITE[op.prim], b, a))
    return found


def split_offset(offset: Value) -> tuple[frozenset[tuple[Value, int]], int]:
    """An offset as multiples of some values, and a constant."""
    terms, total, pending = Counter[Value](), 0, [(offset, 1)]
    while pending:
        value, factor = pending.pop()
        product = operands(value, Prim.MUL)
        if (number := constant(value)) is not None:
            total += factor * number
        elif operands(value, Prim.ADD) and len(terms) + len(pending) < 8:
            pending += ((x, factor) for x in operands(value, Prim.ADD))
        elif operands(value, Prim.SUB) and len(terms) + len(pending) < 8:
            pending += zip(operands(value, Prim.SUB), (factor, -factor), strict=True)
        elif product and (number := constant(product[1])) is not None:
            pending.append((product[0], factor * number))
        else:
            terms[value] += factor
    return frozenset(terms.items()), total


# Blocks


def size(block: Block) -> int:
    """The number of ops, at any depth."""
    return block.size


def all_blocks(block: Block) -> list[Block]:
    """A block and the blocks inside it, at any depth."""
    return [block, *(inner for op in block.walk() for inner in op.blocks)]


def uses(block: Block) -> set[Value]:
    """The values that a block reads or yields, at any depth."""
    found = set(block.results)
    for op in block.walk():
        found.update(op.args, *(inner.results for inner in op.blocks))
    return found


def weighted(block: Block, weight: float = 1) -> Iterable[tuple[Op, float]]:
    """Each op, with a guess at how often it runs."""
    pending = [(op, weight) for op in reversed(block.ops)]
    while pending:
        op, weight = pending.pop()
        yield op, weight
        trips = 1 if isinstance(op, ir.If | ir.Items) else 16
        if isinstance(op, ir.For) and (values := trip_range(op.args)) is not None:
            trips = len(values[:1024])
        for inner in reversed(op.blocks):
            pending += ((x, weight * trips) for x in reversed(inner.ops))


def item_body(kernel: ir.Kernel) -> Block:
    """The code of one work-item, also if threads run several."""
    alone = (op.blocks[1] for op in kernel.body.ops if isinstance(op, ir.Lockstep))
    return next(alone, kernel.body)


def declared(block: Block) -> set[ir.Buffer]:
    """The private buffers whose life starts in a block."""
    return {op.buffer for op in block.find(ir.Declare)}


def private_bytes(kernel: ir.Kernel) -> dict[ir.Buffer, int]:
    """What each private buffer takes, for one work-item."""
    return {buffer: buffer.nbytes for buffer in kernel.buffers(ir.Space.PRIVATE)}


# Branches and loops


def controls(op: Op) -> Sequence[Value]:
    """The values that decide the way through an `If` or a loop."""
    if isinstance(op, ir.For):
        return (*op.args[:3], op.blocks[0].results[0])
    return op.args if isinstance(op, ir.If) else op.blocks[0].results[:1]


def carried(loop: Op) -> list[tuple[Value, Value, Value]]:
    """For each value that a `For` or a `While` carries: its param, initial and next value."""
    if isinstance(loop, ir.For):
        (body,) = loop.blocks
        return list(zip(body.params[1:], loop.args[3:], body.results[1:], strict=True))
    if isinstance(loop, ir.While):
        head, body = loop.blocks
        return list(zip(head.params, loop.args, body.results, strict=True))
    return []


def origins(op: Op, at: int) -> list[Value]:
    """The values that can become result number `at` of an `If` or a loop."""
    if isinstance(op, ir.If | ir.Guard):
        return [block.results[at] for block in op.blocks if not block.always_exits]
    if isinstance(op, ir.For):
        return [op.args[3 + at], op.blocks[0].results[1 + at]]
    return [op.blocks[0].results[1 + at]]


def trip_range(args: Sequence[Value]) -> range | None:
    """The values of the counter of a `For` with these operands, if they are constant."""
    bounds = [arg.value for arg in args[:3] if isinstance(arg, Const)]
    return range(*bounds) if len(bounds) == 3 and bounds[2] else None


def most_trips(loop: ir.For) -> float:
    """A bound that constant operands give, also in `range(min(8, n))`. Else infinity."""
    start, stop, step = loop.args[:3]
    stops = [stop, *(operands(stop, Prim.MIN) if (constant(step) or 0) > 0 else ())]
    ranges = (trip_range([start, end, step]) for end in stops)
    return min((len(x) for x in ranges if x is not None and not x[2**62 :]), default=math.inf)


def is_check(op: ir.If) -> bool:
    """Whether one arm of an `If` ends in a failure."""
    ends = [block.ops[-1] for block in op.blocks if block.always_exits]
    return len(ends) == 1 and isinstance(ends[0], ir.Exit) and ends[0].site is not None


def is_bare_check(op: Op) -> bool:
    """Whether an op is `if condition: exit`."""
    if not isinstance(op, ir.If) or op.results:
        return False
    return [[type(inner) for inner in arm.ops] for arm in op.blocks] == [[ir.Exit], []]


def one_lane_loops(kernel: ir.Kernel) -> list[Op]:
    """The loops that run for one work-item and one trip at a time, once the lanes are chosen."""
    is_serial = math.prod(kernel.tiling.items) == 1
    loops: list[Op] = kernel.body.find(ir.For, ir.While) if is_serial else []
    on_lanes = {op for x in loops if isinstance(x, ir.For) and x.lanes for op in Block([x]).walk()}
    return [loop for loop in loops if loop not in on_lanes]


def has_barrier(op: Op) -> bool:
    inner = (x for block in op.blocks if block.effects & ir.SYNCS for x in block.ops)
    return isinstance(op, ir.Barrier) or any(map(has_barrier, inner))


def exits_before_sync(block: ir.Block) -> bool:
    """Whether a work-item may leave while others have a barrier or a shuffle ahead."""
    exited = False
    for op in block.ops:
        if op.effects & ir.SYNCS and (exited or op.effects & ir.EXITS):
            return True
        exited = exited or bool(op.effects & ir.EXITS)
    return False
