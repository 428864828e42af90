"""The CPU's stages, in order."""

from __future__ import annotations

import math
from collections.abc import Sequence

from lanewise.analysis.accesses import lane_dimension
from lanewise.analysis.lanes import Lanes
from lanewise.analysis.queries import most_trips
from lanewise.analysis.trips import joining_prims
from lanewise.backends.cpu.arithmetic import needs_libm
from lanewise.backends.cpu.axis import LoopChoice, suits_lanes
from lanewise.backends.cpu.blocking import (
    block_rows,
    block_trips,
    blocks,
    suits_pairs,
    totals_several_rows,
)
from lanewise.backends.cpu.breaks import branch_at_breaks
from lanewise.backends.cpu.cost import ROW_COST, CostModel
from lanewise.backends.cpu.grid_stride import join_grid_strides
from lanewise.backends.cpu.prediction import branch_on_late_tests
from lanewise.backends.cpu.records import find_records, unroll_rows
from lanewise.backends.cpu.reductions import expose_reductions
from lanewise.backends.cpu.speculation import speculate_past_checks
from lanewise.backends.cpu.versions import check_counters_once
from lanewise.backends.cpu.width import choose_width, lane_bytes
from lanewise.backends.cpu.windows import share_windows
from lanewise.backends.native.machine import Processor
from lanewise.config import Options
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Op, Value
from lanewise.ir.types import I16
from lanewise.passes.invariants import hoist_invariants
from lanewise.passes.loops import for_to_while, unroll
from lanewise.passes.narrow import narrow
from lanewise.passes.pipeline import Stage, enabled, stage
from lanewise.passes.regions import split_at_barriers
from lanewise.passes.rewrite import Rewriter
from lanewise.passes.shuffles import shuffles_through_memory
from lanewise.passes.simplify import simplify


def stages(options: Options, processor: Processor) -> list[Stage]:
    unrolls = enabled("unroll", options)
    return [
        *stage(join_grid_strides, when=enabled("coarsen", options)),
        *stage(hoist_invariants, 8, when=unrolls),  # shorter loops will be unrolled
        *stage(expose_reductions, when=unrolls),
        *stage(choose_tiling, options, processor),
        *stage(narrow_vectors, when=enabled("narrow", options)),
        *stage(settle_width, processor, when=not options.lanes),
        *stage(block_rows),
        *stage(inline_math),  # at every level, so that results do not depend on the level
        *stage(unroll, when=unrolls),
        *stage(simplify, when=enabled("simplify", options) and not unrolls),
        *stage(hoist_invariants, when=unrolls),
        *stage(unroll_rows, processor, when=unrolls),
        *stage(speculate_past_checks, when=unrolls),
        *stage(branch_at_breaks, when=unrolls),
        *stage(branch_on_late_tests, when=unrolls),
        *stage(check_counters_once, when=unrolls),
        *stage(block_trips, when=enabled("coarsen", options)),
        *stage(widen_loops, options, processor),
        *stage(lower_shuffles),
        *stage(split_at_barriers, True),
        *stage(lower_divergent_loops),
    ]


def choose_tiling(kernel: ir.Kernel, options: Options, processor: Processor) -> ir.Kernel:
    kernel = kernel._replace(tiling=ir.Tiling(kernel.ndim - 1, 1, (1,) * kernel.ndim))
    if not enabled("vectorize", options):
        return kernel
    tiled = _tile_items(kernel, options, processor) if suits_lanes(kernel) else kernel
    if (options.lanes and not kernel.most_items) or kernel.body.find(ir.SubGroupOp):
        return tiled
    choice, width = LoopChoice(kernel, processor, options.lanes), tiled.tiling.width
    if width > 1 and not kernel.most_items:
        model = CostModel(Lanes.of_items(tiled), width, processor, tiled.small)
        model.fields = find_records(tiled, model.lanes, processor).loads
        cost = model.of_block(tiled.body) / width
        # One lane wins a close call, as it compiles sooner, unless barriers make it slower still.
        alone = choice.cost + (ROW_COST / kernel.columns if kernel.columns else 0)
        if cost <= alone * (1.3 if kernel.body.effects & ir.SYNCS else 0.95):
            return tiled
    marked = choice.marked()
    if marked is kernel and enabled("coarsen", options) and suits_pairs(kernel, processor):
        return kernel._replace(tiling=ir.Tiling(0, 1, (2,)))
    return marked


def _tile_items(kernel: ir.Kernel, options: Options, processor: Processor) -> ir.Kernel:
    dim, items = kernel.ndim - 1, [1] * kernel.ndim
    if options.lanes in (None, ir.SUB_GROUP_SIZE) and _shuffles_in_rows(kernel):
        width = ir.SUB_GROUP_SIZE
    else:
        dim, width = lane_dimension(kernel), options.lanes or processor.lanes
        kernel = share_windows(kernel, dim) if enabled("unroll", options) else kernel
        items = blocks(kernel, dim) if enabled("coarsen", options) else items
    items[dim] = width
    return kernel._replace(tiling=ir.Tiling(dim, width, tuple(items)))


def narrow_vectors(kernel: ir.Kernel) -> ir.Kernel:
    lanes = Lanes.of(kernel)
    if not (lanes.forms and kernel.small):
        return kernel
    kernel = narrow(kernel, lambda value: lanes[value] is None)
    if any(buffer.type.size > 2 for buffer in kernel.buffers(ir.Space.GLOBAL)):
        return kernel
    lanes = Lanes.of(kernel)
    shorter = narrow(kernel, lambda value: lanes[value] is None, I16)
    return shorter if lane_bytes(shorter, Lanes.of(shorter)) <= 2 else kernel


def settle_width(kernel: ir.Kernel, processor: Processor) -> ir.Kernel:
    """Chooses the number of work-items in a vector, now that the sizes of its values are known."""
    dim, width, items = kernel.tiling
    if width == 1 or (width == ir.SUB_GROUP_SIZE and _shuffles_in_rows(kernel)):
        return kernel
    width = choose_width(kernel, Lanes(kernel, dim), dim, processor, math.prod(items) > width)
    return kernel._replace(tiling=ir.Tiling(dim, width, (*items[:dim], width, *items[dim + 1 :])))


def widen_loops(kernel: ir.Kernel, options: Options, processor: Processor) -> ir.Kernel:
    """Settles the widths of the loops that are on the lanes, now that their code is final."""
    if not any(loop.lanes for loop in kernel.body.find(ir.For)):
        return kernel
    return _WidenLoops(kernel, options, processor).run()


class _WidenLoops(Rewriter):
    def __init__(self, kernel: ir.Kernel, options: Options, processor: Processor) -> None:
        super().__init__(kernel)
        self.forced, self.processor = options.lanes, processor

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if not (isinstance(op, ir.For) and op.lanes):
            return super().visit(op, args)
        kernel = self.kernel._replace(body=op.blocks[0])
        lanes = Lanes.of_trips(kernel, op, op.lanes)
        is_blocked = any(map(totals_several_rows, kernel.body.find(ir.For)))
        width = self.forced or choose_width(kernel, lanes, 0, self.processor, is_blocked)
        if not self.forced and (most := most_trips(op)) <= 64:
            width = 1 << (int(most) - 1).bit_length()
        is_sound = width > 1 and all(joining_prims(op))
        body = self.copy_block(op.blocks[0])
        return self.add(op.rebuilt(args, [body], lanes=width if is_sound else None))


def lower_shuffles(kernel: ir.Kernel) -> ir.Kernel:
    """They stay in registers only if a vector is exactly one sub-group."""
    is_sub_group = kernel.tiling.width == ir.SUB_GROUP_SIZE and _shuffles_in_rows(kernel)
    return kernel if is_sub_group else shuffles_through_memory(kernel)


def lower_divergent_loops(kernel: ir.Kernel) -> ir.Kernel:
    """A `For` that the lanes leave at different times is easier to emit as a `While`."""
    while (simpler := for_to_while(kernel, Lanes.of(kernel).diverges)) is not kernel:
        kernel = simpler
    return kernel


def _shuffles_in_rows(kernel: ir.Kernel) -> bool:
    """Whether the kernel shuffles, and each of its sub-groups lies along the last dimension."""
    *rows, last = kernel.local_size or (1,)
    in_rows = last > 1 and (math.prod(rows) == 1 or last % ir.SUB_GROUP_SIZE == 0)
    return in_rows and bool(kernel.body.find(ir.SubGroupOp))


def inline_math(kernel: ir.Kernel) -> ir.Kernel:
    """Replaces math functions by the library's polynomials, which vectorise like any other code."""
    has_math = any(needs_libm(op.prim) for op in kernel.body.find(ir.Apply))
    return _InlineMath(kernel).run() if has_math else kernel


class _InlineMath(Rewriter):
    call: Op | None = None  # the one being expanded, whose line the new ops take

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        from lanewise.mathlib.inline import expansion

        if self.call:
            new = op.rebuilt(args, [self.copy_block(block) for block in op.blocks])
            new.span = self.call.span
            return self.add(new)
        body = None
        if isinstance(op, ir.Apply) and needs_libm(op.prim):
            body = expansion(op.prim, op.result.type)
        if body is None:
            return super().visit(op, args)
        self.call = op
        results = self.inline(body, args)
        self.call = None
        return results
