"""Register blocking: runs several rows of a launch together, so that they share their loads.

In a product or a distance matrix, every row reads the same columns of the second operand.
"""

from __future__ import annotations

from lanewise.analysis.lanes import UNIFORM, Lanes
from lanewise.analysis.queries import weighted
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Value
from lanewise.ir.prims import Prim
from lanewise.passes.coarsen import interleave
from lanewise.passes.rewrite import Rewriter

ROWS = 4
_MOST_OPS = 60


def dimension_to_block(kernel: ir.Kernel, dim: int) -> int | None:
    """A dimension along which the vectors that a loop loads stay the same."""
    if kernel.local_size or kernel.ndim == 1 or kernel.body.effects & (ir.EXITS | ir.SPINS):
        return None
    ops = list(weighted(kernel.body))
    is_locking = any(op.buffer.spare_word is None for op in kernel.body.find(ir.Atomic))
    if len(ops) > _MOST_OPS or is_locking or kernel.body.find(ir.Print):
        return None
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
    """Makes one id count blocks of ROWS rows, if the tiling asks. The last block may be short."""
    lanes, width, items = kernel.tiling
    dim = next((dim for dim, count in enumerate(items) if count > 1 and dim != lanes), None)
    if dim is None or (interleaved := interleave(kernel, dim, ROWS)) is None:
        items = tuple(width if other == lanes else 1 for other in range(kernel.ndim))
        return kernel._replace(tiling=ir.Tiling(lanes, width, items))
    build, row = Rewriter(kernel), ir.Id(ir.IdKind.GLOBAL, dim)
    first, rows = build.apply(Prim.MUL, row, ROWS), ir.global_size(dim)

    def together() -> list[Value]:
        return build.inline(interleaved, [build.apply(Prim.ADD, first, n) for n in range(ROWS)])

    def one_row(number: Value) -> None:
        build.map[row], number.name = number, "row"
        build.inline(kernel.body)

    is_full = build.apply(Prim.LE, first, build.apply(Prim.SUB, rows, ROWS))
    build.branch(is_full, together, lambda: build.for_range(first, rows, 1, one_row))
    return kernel._replace(body=Block(build.ops))
