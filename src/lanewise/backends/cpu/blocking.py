"""Register blocking: runs several rows of a launch together, so that they share their loads.

In a product or a distance matrix, every row reads the same columns of the second operand.
The few columns of a tall launch run together too, so that it passes over its memory only once.
And where each of a few work-items waits for a chain of results, two chains take no longer than one.
The same holds for the trips of an independent loop, such as the rows of `a @ b` in a work-item.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from lanewise.analysis.lanes import UNIFORM, Lanes
from lanewise.analysis.queries import constant, declared, most_trips, weighted
from lanewise.analysis.trips import is_promised
from lanewise.backends.cpu.cost import CostModel
from lanewise.backends.native.machine import Processor
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.nodes import Block, Const, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.passes.coarsen import interleave, interleave_trips
from lanewise.passes.rewrite import Rewriter

ROWS = 4
_MOST_OPS = 60  # in a kernel whose work-items run together
_MOST_OPS_IN_TRIP = 100  # of a loop whose trips run together
_MOST_BYTES_IN_TRIP = 64  # of the private arrays that such a trip declares
_MOST_OPS_IN_SUM = 20  # in the inner loop whose total it waits for
_PAIR_COST = 1.25  # times one work-item's, up to which two run together


def _may_block(kernel: ir.Kernel) -> bool:
    body = kernel.body
    if kernel.local_size or body.effects & (ir.EXITS | ir.SPINS) or body.size > _MOST_OPS:
        return False
    is_locking = any(op.buffer.spare_word is None for op in body.find(ir.Atomic))
    return not (is_locking or body.find(ir.Print))


def suits_pairs(kernel: ir.Kernel, processor: Processor) -> bool:
    """Whether two interleaved work-items take about as long as one, so that pairing is free."""
    has_several = kernel.ndim == 1 and (kernel.most_items or 0) > 1
    pair = interleave(kernel, 0, 2) if has_several and _may_block(kernel) else None
    cost = CostModel(Lanes(kernel, None), 1, processor).of_block
    return pair is not None and cost(pair) <= _PAIR_COST * cost(kernel.body)


def blocks(kernel: ir.Kernel, dim: int) -> list[int]:
    """How many work-items run together along each dimension, beside the lanes along `dim`."""
    counts = [1] * kernel.ndim
    if kernel.ndim > 1 and _may_block(kernel):
        if (rows := dimension_to_block(kernel, dim)) is not None:
            counts[rows] = ROWS
        elif kernel.columns and dim != kernel.ndim - 1:
            counts[-1] = kernel.columns
    return counts


def dimension_to_block(kernel: ir.Kernel, dim: int) -> int | None:
    """A dimension along which the vectors that a loop loads stay the same."""
    ops = weighted(kernel.body)
    loads = [op for op, weight in ops if isinstance(op, ir.Load) and weight > 1]
    lanes = Lanes(kernel, dim)
    vectors = [op.result for op in loads if lanes[op.args[0]] != UNIFORM]
    for other in reversed(range(kernel.ndim)):
        if vectors and other != dim and other not in kernel.short_dims:
            across = Lanes(kernel, other)
            if 2 * sum(across[vector] == UNIFORM for vector in vectors) >= len(vectors):
                return other
    return None


def block_rows(kernel: ir.Kernel) -> ir.Kernel:
    """Makes one id count blocks of rows, if the tiling asks. The last block may be short."""
    lanes, width, items = kernel.tiling
    plain = tuple(width if dim == lanes else 1 for dim in range(kernel.ndim))
    dim = next((dim for dim, count in enumerate(items) if count > plain[dim]), None)
    if dim is None or (interleaved := interleave(kernel, dim, count := items[dim])) is None:
        return kernel._replace(tiling=ir.Tiling(lanes, width, plain))
    build, row = Rewriter(kernel), ir.Id(ir.IdKind.GLOBAL, dim)
    if dim == kernel.ndim - 1 and count == kernel.columns:
        ids = [Const(row.type, n) for n in range(count)]
        build.branch(build.apply(Prim.EQ, row, 0), lambda: build.inline(interleaved, ids), tuple)
        return kernel._replace(body=Block(build.ops))
    first, rows = build.apply(Prim.MUL, row, count), ir.global_size(dim)

    def together() -> list[Value]:
        return build.inline(interleaved, [build.apply(Prim.ADD, first, n) for n in range(count)])

    def one_row(number: Value) -> None:
        build.map[row], number.name = number, "row"
        build.inline(kernel.body)

    is_full = build.apply(Prim.LE, first, build.apply(Prim.SUB, rows, count))
    build.branch(is_full, together, lambda: build.for_range(first, rows, 1, one_row))
    return kernel._replace(body=Block(build.ops))


def block_trips(kernel: ir.Kernel) -> ir.Kernel:
    """Runs a few trips of an independent loop together, if each waits for an inner loop's total."""
    has_some = any(map(_suits_blocks, kernel.body.find(ir.For)))
    return _TripBlocker(kernel).run() if has_some else kernel


def totals_several_rows(loop: ir.For) -> bool:
    """Whether it has a total and a load for each row of a block, as `block_trips` leaves one."""
    return min(len(loop.results), len(loop.blocks[0].find(ir.Load))) >= ROWS


def _suits_blocks(loop: ir.For) -> bool:
    (body,) = loop.blocks
    is_plain = is_promised(loop) and constant(loop.args[2]) == 1 and body.params[0].type is I64
    if not is_plain or loop.lanes or most_trips(loop) < 2 or body.size > _MOST_OPS_IN_TRIP:
        return False
    own, inner = declared(body), body.find(ir.For)
    totals = (x for x in inner if not x.independent and (x.results or x.blocks[0].written() & own))
    # The processor itself overlaps the steps of a short loop, or of one with much else to do.
    has_total = any(not x.short and x.blocks[0].size <= _MOST_OPS_IN_SUM for x in totals)
    is_innermost = all(x.lanes for x in inner if x.independent)
    fits_registers = sum(buffer.nbytes for buffer in own) <= _MOST_BYTES_IN_TRIP
    return has_total and is_innermost and fits_registers and _may_run_twice_in_step(body)


def _may_run_twice_in_step(body: Block) -> bool:
    """Whether two runs of one trip act as one, if both do each op before either does the next.

    A branch may be run whole for one and then for the other, so it must not store.
    """
    if body.effects & (ir.EXITS | ir.SYNCS) or body.find(ir.Atomic, ir.Fence, ir.While, ir.Print):
        return False
    return Block(body.find(ir.If)).written() <= declared(body)


class _TripBlocker(Rewriter):
    """The last block is filled up with copies of the last trip, so no other code is needed."""

    def visit(self, op: ir.Op, args: list[Value]) -> Sequence[Value]:
        if not (isinstance(op, ir.For) and _suits_blocks(op)):
            return super().visit(op, args)
        trips = min(most_trips(op), 16 * ROWS)  # the bound may be infinite
        count = math.ceil(trips / math.ceil(trips / ROWS))  # five trips make two blocks of three
        if (together := interleave_trips(op, count)) is None:
            return super().visit(op, args)
        last = self.apply(Prim.SUB, args[1], 1)

        def block(first: Value) -> list[Value]:
            later = (self.apply(Prim.ADD, first, n) for n in range(1, count))
            self.inline(together, [first, *(self.apply(Prim.MIN, x, last) for x in later)])
            return [TRUE]

        body = self.block(block, [Value(I64)])
        return self.add(op.rebuilt([*args[:2], Const(I64, count)], [body]))
