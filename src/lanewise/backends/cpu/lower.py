"""The CPU's own passes, in order, and its choice of vector width."""

from __future__ import annotations

import math
from collections.abc import Sequence

from lanewise.backends.cpu.plan import lane_bytes
from lanewise.backends.cpu.target import Target
from lanewise.config import Options
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Op, Value
from lanewise.passes.lanes import UNIFORM, Lanes, is_scattered, lane_dimension, weighted
from lanewise.passes.loops import for_to_while, unroll
from lanewise.passes.narrow import narrow
from lanewise.passes.pipeline import apply, enabled
from lanewise.passes.regions import split_at_barriers
from lanewise.passes.rewrite import Rewriter, carried, uses
from lanewise.passes.shuffles import shuffles_through_memory
from lanewise.passes.simplify import simplify


def lower(kernel: ir.Kernel, small: set[Value], options: Options, target: Target) -> ir.Kernel:
    dim, width, by_sub_group = kernel.ndim - 1, 1, False
    if enabled("vectorize", options) and not _waits_for_others(kernel):
        by_sub_group = options.lanes in (None, ir.SUB_GROUP_SIZE) and _shuffles_in_rows(kernel)
        dim = dim if by_sub_group else lane_dimension(kernel)
        lanes = Lanes(kernel, dim)
        width = (
            ir.SUB_GROUP_SIZE
            if by_sub_group
            else options.lanes or _choose_width(kernel, lanes, dim, target)
        )
        if width > 1 and small:  # first, since `small` names the values of this very kernel
            kernel = apply(narrow, kernel, small, lambda value: lanes[value] is None)
    if enabled("unroll", options):
        kernel = apply(unroll, kernel)
    elif enabled("simplify", options):
        kernel = apply(simplify, kernel)
    kernel = apply(inline_math, kernel)  # at every level, so that results do not depend on it
    if kernel.local_size:
        kernel = kernel if by_sub_group else apply(shuffles_through_memory, kernel)
        kernel = apply(split_at_barriers, kernel, check=True)
    while width > 1:  # a loop that the lanes leave at different times is easier as a `While`
        lanes = Lanes(kernel, dim)
        before, kernel = kernel, apply(for_to_while, kernel, lanes.diverges)
        if kernel is before:
            break
    return kernel._replace(vectors=(dim, width))


def _waits_for_others(kernel: ir.Kernel) -> bool:
    """Whether a loop may spin on a lock. In one vector, its holder would wait for the spinners."""
    loops = (op for op in kernel.body.walk() if isinstance(op, ir.While))
    inside = (op for loop in loops for block in loop.blocks for op in block.walk())
    olds = {result for op in inside if isinstance(op, ir.Atomic) for result in op.results}
    return bool(olds) and not olds.isdisjoint(uses(kernel.body))


def _shuffles_in_rows(kernel: ir.Kernel) -> bool:
    """Whether the kernel shuffles, and each of its sub-groups lies along the last dimension."""
    *rows, last = kernel.local_size or (1,)
    in_rows = last > 1 and (math.prod(rows) == 1 or last % ir.SUB_GROUP_SIZE == 0)
    return in_rows and any(isinstance(op, ir.Shuffle) for op in kernel.body.walk())


def _choose_width(kernel: ir.Kernel, lanes: Lanes, dim: int, target: Target) -> int:
    """Several registers' worth of lanes hides latency, until the registers run out."""
    arithmetic = gathers = most_carried = 0.0
    for op, weight in weighted(kernel.body):
        if is_scattered(op, lanes):
            gathers += weight * (1 if lanes[op.args[0]] is None else 0.25)
        elif isinstance(op, ir.Apply) and lanes[op.result] is None:
            arithmetic += (
                weight
                * (20 if op.prim.approximate else 1)
                * (1 if op.result.type.is_float else 0.25)
            )
        elif isinstance(op, ir.For | ir.While):
            most_carried = max(
                most_carried, sum(lanes[param] != UNIFORM for param, _, _ in carried(op))
            )
    if gathers > arithmetic + 1:
        return 1
    width = target.lanes * 4 // lane_bytes(kernel, lanes) * (4 if 0 < most_carried <= 2 else 2)
    if kernel.local_size:
        width = min(width, 1 << (kernel.local_size[dim] - 1).bit_length())
    return width


def inline_math(kernel: ir.Kernel) -> ir.Kernel:
    """Replaces math functions by the library's polynomials, which vectorise like any other code."""
    if any(isinstance(op, ir.Apply) and op.prim.approximate for op in kernel.body.walk()):
        return _InlineMath(kernel).run()
    return kernel


class _InlineMath(Rewriter):
    call: Op | None = None

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        from lanewise.mathlib.inline import expansion

        if self.call:
            new = op.rebuilt(args, [self.copy_block(block) for block in op.blocks])
            new.span = self.call.span
            return self.add(new)
        if (
            isinstance(op, ir.Apply)
            and op.prim.approximate
            and (body := expansion(op.prim, op.result.type))
        ):
            self.call = op
            results = self.inline(body, args)
            self.call = None
            return results
        return super().visit(op, args)
