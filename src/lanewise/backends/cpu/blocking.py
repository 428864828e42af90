"""Register blocking: runs several rows of a launch together, so that they share their loads.

In a product or a distance matrix, every row reads the same columns of the second operand.
The few columns of a tall launch run together too, so that it passes over its memory only once.
And where each of a few work-items waits for a chain of results, two chains take no longer than one.
"""

from __future__ import annotations

from lanewise.analysis.lanes import UNIFORM, Lanes
from lanewise.analysis.queries import weighted
from lanewise.backends.cpu.cost import CostModel
from lanewise.backends.native.machine import Processor
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Const, Value
from lanewise.ir.prims import Prim
from lanewise.passes.coarsen import interleave
from lanewise.passes.rewrite import Rewriter

ROWS = 4
_MOST_OPS = 60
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
