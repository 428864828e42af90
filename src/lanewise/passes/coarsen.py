"""Thread coarsening: one thread runs several work-items of a kernel without groups, in lockstep.

The items' ops are interleaved, so their loads are in flight together, and what they have in common
is done once. Items that do not race cannot tell this from any other order, except that what they
add atomically to one element is summed first, which rounds floats in another way.

Lockstep has no way for one item to leave. So an exit in it means "start again, one item at a
time", which is sound only while nothing has been written.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence

from lanewise.analysis.polling import polls
from lanewise.analysis.queries import constant, declared, operands, private_bytes, reachable, uses
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE, Builder
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL, I64

#: Beyond these, the copies cost more in compile time and registers than they gain.
_MAX_OPS = 400
_MAX_PRIVATE_BYTES = 64
_MONOTONE = (Prim.LT, Prim.LE, Prim.AND, Prim.ADD, Prim.SUB, Prim.MUL, Prim.CAST)


def interleave(kernel: ir.Kernel, dim: int, factor: int, stretch: int = 0) -> ir.Block | None:
    """The code of `factor` items, whose ids in `dim` are its params. None if unsound or useless.

    All of those ids must give the same quotient when divided by `stretch`, if that is given.
    """
    ops = list(kernel.body.walk())
    private = private_bytes(kernel)
    from_first_loop = itertools.dropwhile(lambda op: not isinstance(op, ir.For), ops)
    if (
        len(ops) > _MAX_OPS
        or sum(private.values()) > _MAX_PRIVATE_BYTES
        or kernel.body.find(ir.Fence, ir.While, ir.Print)
        or any(isinstance(op, ir.Atomic) and op.order is not ir.Order.RELAXED for op in ops)
        or any(isinstance(op, ir.Exit) and op.site is None for op in from_first_loop)
        or _exits_after_writing(kernel.body, False)
        or polls(kernel)
    ):
        return None
    own_id = ir.Id(ir.IdKind.GLOBAL, dim)
    items = [_Item(own_id, private) for _ in range(factor)]
    interleaver = _Interleaver(uses(kernel.body), own_id, stretch)
    body = ir.Block(interleaver.ops(kernel.body, items), (), [item[own_id] for item in items])
    return None if interleaver.has_ragged_loop else body


def interleave_trips(loop: ir.For, factor: int) -> ir.Block | None:
    """The code of `factor` independent trips, whose counters are its params. None if useless.

    The loop may have no exits. Each trip gets its own copies of the buffers that the body declares.
    """
    (body,), counter = loop.blocks, loop.blocks[0].params[0]
    items = [_Item(counter, declared(body)) for _ in range(factor)]
    interleaver = _Interleaver(uses(body), counter, 0)
    block = ir.Block(interleaver.ops(body, items), (), [item[counter] for item in items])
    return None if interleaver.has_ragged_loop else block


def _writes(op: ir.Op) -> bool:
    """Whether an op, or one inside it, does something that cannot be done twice."""
    return any(buffer.space is not ir.Space.PRIVATE for buffer in ir.Block([op]).written())


def _exits_after_writing(block: ir.Block, written: bool) -> bool:
    for op in block.ops:
        if op.effects & ir.EXITS:
            guarded = _guarded(op)
            if _exits_after_writing(guarded, written) if guarded else written or _writes(op):
                return True
        written = written or _writes(op)
    return False


def _guarded(op: ir.Op) -> ir.Block | None:
    """The arm of an `If` like `if i < n:`, which nearly all neighbouring items take together."""
    if not isinstance(op, ir.If) or op.results or op.blocks[1].ops or op.blocks[0].always_exits:
        return None
    parts = reachable(op.args, lambda value: value.op.args if value.op else ())
    sources = (value.op for value in parts if not isinstance(value, ir.Leaf))
    is_monotone = all(isinstance(x, ir.Apply) and x.prim in _MONOTONE for x in sources)
    return op.blocks[0] if is_monotone else None


class _Item:
    """One work-item's copies of the kernel's values and private buffers."""

    def __init__(self, own_id: ir.Value, private: Iterable[ir.Buffer]) -> None:
        self.values: dict[ir.Value, ir.Value] = {own_id: ir.Value(I64, own_id.name)}
        self.buffers = {old: old.copy() for old in private}

    def __getitem__(self, value: ir.Value) -> ir.Value:
        return self.values.get(value, value)

    def all(self, values: Sequence[ir.Value]) -> tuple[ir.Value, ...]:
        return tuple(self[value] for value in values)

    def new_values(self, values: Sequence[ir.Value]) -> list[ir.Value]:
        copies = [ir.Value(value.type, value.name) for value in values]
        self.values.update(zip(values, copies, strict=True))
        return copies

    def copy(self, op: ir.Op) -> ir.Op:
        blocks = []
        for block in op.blocks:
            params = self.new_values(block.params)
            ops = [self.copy(inner) for inner in block.ops]
            blocks.append(ir.Block(ops, self.all(block.results), params))
        copy = op.rebuilt(self.all(op.args), blocks, buffers=self.buffers)
        self.values.update(zip(op.results, copy.results, strict=True))
        return copy


class _Interleaver:
    def __init__(self, used: set[ir.Value], own_id: ir.Value, stretch: int) -> None:
        self._used, self._own_id, self._stretch = used, own_id, stretch
        #: Whether some loop had to be run for one item after another, which gains nothing.
        self.has_ragged_loop = False

    def ops(self, block: ir.Block, items: Sequence[_Item]) -> list[ir.Op]:
        return [new for op in block.ops for new in self._op(op, items)]

    def _op(self, op: ir.Op, items: Sequence[_Item]) -> list[ir.Op]:
        first = items[0]
        steering = op.args[:3] if isinstance(op, ir.For) else op.args
        alike = all(item.all(steering) == first.all(steering) for item in items)
        if alike and isinstance(op, ir.If):
            blocks = [
                ir.Block(self.ops(arm, items), _joined(items, arm.results)) for arm in op.blocks
            ]
            results = [copy for item in items for copy in item.new_values(op.results)]
            return [ir.If(first.all(op.args), results, blocks, op.span)]
        if guarded := _guarded(op):
            return self._guard(op, guarded, items)
        if alike and isinstance(op, ir.For) and op.blocks[0].results[:1] == (TRUE,):
            return [self._loop(op, items)]
        is_read = isinstance(op, ir.Load) and op.buffer not in first.buffers
        is_repeatable = is_read or isinstance(op, (ir.Apply, ir.Index))
        if (alike and is_repeatable) or self._shifts_away_difference(op):
            shared = first.copy(op)
            for item in items:
                item.values[op.result] = shared.result
            return [shared]
        if isinstance(op, ir.Exit):
            return [first.copy(op)]
        is_sum = isinstance(op, ir.Atomic) and op.kind is ir.AtomicKind.ADD
        if is_sum and op.result not in self._used and len({x[op.args[0]] for x in items}) == 1:
            build = Builder()
            build.span = op.span
            total = build.reduce(Prim.ADD, _joined(items, op.args[1:]))
            return [*build.ops, op.rebuilt([first[op.args[0]], total])]
        self.has_ragged_loop |= bool(ir.Block([op]).find(ir.For))
        return [item.copy(op) for item in items]

    def _shifts_away_difference(self, op: ir.Op) -> bool:
        """Whether an op shifts away all the bits in which the items' ids differ."""
        if not (isinstance(op, ir.Apply) and op.prim is Prim.SHR and op.result.type.is_int):
            return False
        source, count = (operands(op.args[0], Prim.CAST) or op.args)[0], constant(op.args[1]) or 0
        return (
            source == self._own_id
            and 0 < count < op.result.type.bits
            and math.gcd(self._stretch, 1 << count) == self._stretch
        )

    def _guard(self, op: ir.Op, guarded: ir.Block, items: Sequence[_Item]) -> list[ir.Op]:
        """Runs the arm in lockstep if every item takes it, and else for each item that does."""
        ops: list[ir.Op] = []
        every: ir.Value = TRUE
        for item in items:
            ops.append(ir.Apply([every, item[op.args[0]]], [ir.Value(BOOL)], prim=Prim.AND))
            every = ops[-1].result
        together = ir.Block(self.ops(guarded, items))
        restarts = guarded.effects & ir.EXITS
        apart = [ir.Exit(site=None)] if restarts else [item.copy(op) for item in items]
        return [*ops, ir.If([every], (), [together, ir.Block(apart)], op.span)]

    def _loop(self, op: ir.For, items: Sequence[_Item]) -> ir.Op:
        (body,) = op.blocks
        args = [*items[0].all(op.args[:3]), *_joined(items, op.args[3:])]
        params = items[0].new_values(body.params[:1])
        for item in items:
            item.values[body.params[0]] = params[0]
            params += item.new_values(body.params[1:])
        block = ir.Block(self.ops(body, items), [TRUE, *_joined(items, body.results[1:])], params)
        results = [copy for item in items for copy in item.new_values(op.results)]
        return op.rebuilt(args, [block], results)


def _joined(items: Sequence[_Item], values: Sequence[ir.Value]) -> list[ir.Value]:
    return [copy for item in items for copy in item.all(values)]
