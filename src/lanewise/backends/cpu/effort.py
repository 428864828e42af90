"""Estimates, as the code runs, how many ops lie ahead. The pool wakes more threads only for many.

A loop's bounds count if they follow from what is known before the block. Where they use an id or a
counter, the middle of its range stands for it.
"""

from __future__ import annotations

from lanewise.analysis.queries import constant
from lanewise.backends.cpu.code import Operand, i64, literal
from lanewise.backends.cpu.values import Values
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64

#: A loop with fewer ops stays on its thread, where its data probably is.
LARGE_LOOP = 100_000
_MOST_OPS, _MOST_TRIPS = i64(1 << 32), i64(1 << 24)
_DEEPEST = 12  # ops between a bound and what is known


class Effort:
    def __init__(self, values: Values, block: Block, unknown_trips: int = 256) -> None:
        """`values` has the scalars from before `block`."""
        self.values, self.code, self.unknown_trips = values, values.code, i64(unknown_trips)
        self.register = values.one.processor.lanes
        self.inside = {x for op in block.walk() for x in op.results}
        self.inside.update(x for op in block.walk() for inner in op.blocks for x in inner.params)
        self.typical: dict[Value, Operand | None] = {}

    def of_block(self, block: Block) -> Operand:
        code, total = self.code, i64(1 + len(block.ops))
        for op in block.ops:
            if isinstance(op, ir.For) and op.threaded:  # a large one finds its own threads
                own = self.of_loop(op)
                is_large = code.compare("uge", own, LARGE_LOOP)
                total = code.binary("add", total, code.select(is_large, i64(0), own))
            elif isinstance(op, ir.For | ir.While):
                total = code.binary("add", total, self.of_loop(op))
            else:
                for inner in op.blocks:
                    total = code.binary("add", total, self.of_block(inner))
        return code.intrinsic("umin", total, _MOST_OPS)

    def of_loop(self, loop: ir.For | ir.While) -> Operand:
        code, trips = self.code, self.unknown_trips
        if isinstance(loop, ir.For):
            trips = self._trips(loop) or trips
            trips = code.binary("udiv", trips, min(loop.lanes or 1, self.register))
        trips = code.intrinsic("umin", code.binary("add", trips, 1), _MOST_TRIPS)
        body = Block([op for block in loop.blocks for op in block.ops])
        return code.intrinsic("umin", code.binary("mul", trips, self.of_block(body)), _MOST_OPS)

    def _trips(self, loop: ir.For) -> Operand | None:
        code, counter = self.code, loop.blocks[0].params[0]
        start, stop, step = (self._typical(x, _DEEPEST) for x in loop.args[:3])
        if not (start and stop and step):
            return None
        if (number := constant(loop.args[2]) or 0) < 0:
            start, stop, step = stop, start, i64(-number)
        length = code.intrinsic("smax", code.binary("sub", stop, start), i64(0))
        self.typical[counter] = code.binary("add", start, code.binary("udiv", length, 2))
        return code.binary("udiv", length, step if literal(step) else self._positive(step))

    def _positive(self, x: Operand) -> Operand:
        return self.code.intrinsic("smax", x, i64(1))

    def _typical(self, value: Value, depth: int) -> Operand | None:
        """An integer's likely value, as an int64."""
        if value not in self.typical:
            self.typical[value] = self._work_out(value, depth) if value.type.is_int else None
        return self.typical[value]

    def _work_out(self, value: Value, depth: int) -> Operand | None:
        values, op = self.values, value.op
        if isinstance(value, ir.Const):
            return i64(value.value)
        if isinstance(value, ir.Id):
            size = values.scalar(ir.global_size(value.dim))
            return self.code.binary("udiv", size, 2) if value.kind is ir.IdKind.GLOBAL else i64(0)
        if value not in self.inside:
            return values.one.cast(values.scalar(value), value.type, I64)
        if not (isinstance(op, ir.Apply) and depth):
            return None
        args = [x for arg in op.args if (x := self._typical(arg, depth - 1))]
        if len(args) < len(op.args):
            return None
        is_cast = op.prim in (Prim.CAST, Prim.BITCAST)
        return args[0] if is_cast else values.one.apply(op.prim, I64, I64, args)
