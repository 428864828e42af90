"""Chooses how many work-items a vector holds."""

from __future__ import annotations

from lanewise.backends.cpu.plan import LARGE, lane_bytes
from lanewise.backends.cpu.target import Target
from lanewise.ir import nodes as ir
from lanewise.passes.lanes import CONSECUTIVE, UNIFORM, Lanes, is_scattered, run_length, weighted
from lanewise.passes.rewrite import carried

_MATH_OPS = 30  # in an inlined math function


def choose_width(kernel: ir.Kernel, lanes: Lanes, dim: int, target: Target, blocked: bool) -> int:
    """Several registers' worth of lanes hides latency and overhead, until the registers run out.

    A kernel that mostly follows indices gains nothing from lanes, unless barriers cut it into
    short loops. One that walks a row in each lane wants few, since each is a stream to prefetch.
    """
    arithmetic = gathers = strided = 0.0
    length = most_carried = 0
    runs = []
    for op, weight in weighted(kernel.body):
        ops = _MATH_OPS if isinstance(op, ir.Apply) and op.prim.approximate else 1
        length += ops
        if is_scattered(op, lanes):
            form = lanes[op.args[0]]
            gathers += weight * (form is None)
            strided += weight * (form is not None and form.stride is None)
        elif isinstance(op, ir.Apply) and lanes[op.result] is None:
            arithmetic += weight * ops * (1 if op.result.type.is_float else 0.25)
        elif isinstance(op, ir.Apply) and lanes[op.result] != lanes[op.args[0]] == CONSECUTIVE:
            runs.append(run_length(op))
        elif isinstance(op, ir.For | ir.While):
            held = sum(lanes[param] != UNIFORM for param, _, _ in carried(op))
            inner = (x for block in op.blocks for x in block.walk() if isinstance(x, ir.Load))
            streams = any(lanes[load.args[0]] == CONSECUTIVE for load in inner)
            most_carried = max(most_carried, held + (streams and lanes.diverges(op)))  # and a mask
    if gathers + strided / 4 > arithmetic + 1 and not kernel.body.effects & ir.SYNCS:
        return 1
    registers = 4 if most_carried or kernel.local_size else 2
    if blocked or length > LARGE / 4 or most_carried > 2:
        registers = 2
    if length > LARGE or (not blocked and strided > max(arithmetic / 4, 8)):
        registers = 1
    width = registers * target.lanes * 4 // lane_bytes(kernel, lanes)
    for run in runs:  # `id // 16` and `id % 16` are a row and a column, if a vector is no longer
        while width > run >= 8:
            width //= 2
    if kernel.local_size:
        width = min(width, 1 << (kernel.local_size[dim] - 1).bit_length())
    return width
