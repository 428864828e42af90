"""A GPU's stages, in order.

CUDA has sub-groups, and its barriers do not wait for threads that have left. OpenCL has no
sub-groups of a known size, and every thread must reach every barrier.
"""

from __future__ import annotations

from lanewise.analysis.accesses import is_scattered, lane_dimension
from lanewise.analysis.lanes import UNIFORM, Lanes
from lanewise.analysis.queries import (
    exits_before_sync,
    operands,
    private_bytes,
    size,
    uses,
    weighted,
)
from lanewise.backends.gpu.batching import batch_loads, batch_updates
from lanewise.backends.gpu.dialects import CDialect
from lanewise.backends.gpu.grid import Mapping
from lanewise.backends.gpu.rows import keep_rows
from lanewise.backends.gpu.vectors import find_runs
from lanewise.config import Options
from lanewise.driver.target import VECTOR_BYTES
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.passes.coarsen import interleave
from lanewise.passes.merge_stores import merge_stores
from lanewise.passes.narrow import narrow
from lanewise.passes.pipeline import Stage, enabled, stage
from lanewise.passes.regions import split_at_barriers
from lanewise.passes.shuffles import shuffles_through_memory

#: With more math functions than this, a kernel waits for arithmetic rather than for memory.
_MOST_FUNCTIONS_TO_COARSEN = 2
_MOST_COPIED_OPS = 1600
#: The most floats that a thread's work-items may hold between them.
_MOST_HELD = 140


def stages(options: Options, dialect: CDialect, factor: int) -> list[Stage]:
    """In a large launch, a thread runs `factor` work-items."""
    return [
        *stage(narrow_offsets, when=enabled("narrow", options)),
        *stage(keep_rows, when=enabled("coarsen", options)),
        *stage(batch_loads, when=enabled("unroll", options)),
        *stage(shuffles_through_memory, when=not dialect.shuffle),
        *stage(lower_barriers, dialect, when=not dialect.shuffle),
        *stage(merge_stores, when=enabled("coarsen", options)),
        *stage(choose_tiling, dialect),
        *stage(coarsen, options.lanes, factor, when=enabled("coarsen", options)),
        *stage(batch_updates, when=enabled("unroll", options)),
    ]


def narrow_offsets(kernel: ir.Kernel) -> ir.Kernel:
    """Narrows all but the global offsets that add a constant or a loop's counter to something.

    In 64 bits such a sum folds into the address. In 32 it might wrap, for all that C knows.
    """
    counters, wide = {op.blocks[0].params[0] for op in kernel.body.find(ir.For)}, set()
    for op in kernel.body.find(ir.Access):
        terms = operands(op.args[0], Prim.ADD) if op.buffer.space is ir.Space.GLOBAL else ()
        if any(isinstance(term, ir.Const) or term in counters for term in terms):
            wide.update([op.args[0], *counters.intersection(terms)])
    return narrow(kernel, lambda value: value not in wide) if kernel.small else kernel


def lower_barriers(kernel: ir.Kernel, dialect: CDialect) -> ir.Kernel:
    """Gives a kernel the group form if some threads might otherwise miss a barrier."""
    body = kernel.body
    is_needed = dialect.loops_over_items or uses_sub_groups(body) or exits_before_sync(body)
    return split_at_barriers(kernel) if is_needed and body.effects & ir.SYNCS else kernel


def choose_tiling(kernel: ir.Kernel, dialect: CDialect) -> ir.Kernel:
    """Chooses the dimension of neighbouring threads. Only along the last is a warp a sub-group."""
    is_fixed = dialect.shuffle and uses_sub_groups(kernel.body)
    dim = kernel.ndim - 1 if is_fixed else lane_dimension(kernel, is_scattered)
    return kernel._replace(tiling=ir.Tiling(dim, ir.SUB_GROUP_SIZE))


def coarsen(kernel: ir.Kernel, forced: int | None, if_large: int) -> ir.Kernel:
    """Lets each thread run several work-items, if the kernel suits that."""
    factor = forced or (if_large if kernel.is_large else 1)
    functions = sum(op.prim.approximate for op in kernel.body.find(ir.Apply))
    if kernel.local_size or factor == 1 or functions > _MOST_FUNCTIONS_TO_COARSEN:
        return kernel
    if not forced and _crowds_a_thread(kernel, factor):
        return kernel
    together = _adjacent_items(kernel, factor)
    mapping = Mapping(hardware_dims(kernel), None, 1, factor, is_adjacent=together is not None)
    dim = mapping.dims[mapping.coarse_axis]
    if (together := together or interleave(kernel, dim, factor, mapping.stretch)) is None:
        return kernel
    op = ir.Lockstep(blocks=[together, kernel.body], dim=dim, is_adjacent=mapping.is_adjacent)
    return kernel._replace(body=ir.Block([op]))


def _crowds_a_thread(kernel: ir.Kernel, factor: int) -> bool:
    """Whether more items would run out of registers, or of cache for the rows that they write."""
    lanes = Lanes(kernel, kernel.tiling.dim)
    accesses = strided_stores = 0.0
    for op, weight in weighted(kernel.body):
        if isinstance(op, ir.Access) and op.buffer.space is ir.Space.GLOBAL:
            is_strided = (form := lanes[op.args[0]]) is not None and form.stride not in (-1, 0, 1)
            accesses += weight
            strided_stores += weight * (is_strided and isinstance(op, ir.Store))
    if 5 * strided_stores > accesses:
        return True
    last_uses = {x: op for op in kernel.body.ops for x in uses(ir.Block([op]))}
    held, most = set[ir.Value](), 0
    for op in kernel.body.ops:
        held.update(x for x in op.results if x.type.is_float and lanes[x] != UNIFORM)
        held = {x for x in held if last_uses.get(x, op) is not op}
        most = max(most, len(held))
    return factor * (most + sum(private_bytes(kernel).values()) // 4) > _MOST_HELD


def _adjacent_items(kernel: ir.Kernel, least: int) -> ir.Block | None:
    """The code of a thread whose items are neighbours, if they can share every contiguous access.

    An access that they could not share would be spread over many times as many cache lines.
    """
    if not kernel.aligned or least & (least - 1):
        return None
    lanes = Lanes(kernel, kernel.tiling.dim)
    streams = [
        op.buffer.type.size
        for op in kernel.body.find(ir.Access)
        if op.buffer.space is ir.Space.GLOBAL and (form := lanes[op.args[0]]) and form.stride != 0
    ]
    if not streams or min(streams) > 2:
        return None
    factor = max(least, VECTOR_BYTES // max(streams))
    if factor < VECTOR_BYTES and factor * sum(streams) < 2 * VECTOR_BYTES:
        factor *= 2  # a thread needs about 32 bytes in flight to keep the memory busy
    while factor > least and factor * size(kernel.body) > _MOST_COPIED_OPS:
        factor //= 2
    together = interleave(kernel, kernel.tiling.dim, factor)
    shared = sum(map(len, find_runs(together, kernel.aligned))) if together else 0
    return together if shared == factor * len(streams) else None


def hardware_dims(kernel: ir.Kernel) -> tuple[int, ...]:
    """The kernel's dimension on each hardware axis, the fastest first."""
    lanes = kernel.tiling.dim
    return (lanes, *(dim for dim in reversed(range(kernel.ndim)) if dim != lanes))


def uses_sub_groups(block: ir.Block) -> bool:
    scopes = {op.scope for op in block.find(ir.Barrier)}
    return ir.Scope.SUB_GROUP in scopes or bool(block.find(ir.SubGroupOp, ir.TileOp))
