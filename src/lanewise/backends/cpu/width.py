"""Chooses how many work-items a vector holds."""

from __future__ import annotations

from itertools import accumulate

from lanewise.analysis.accesses import is_scattered
from lanewise.analysis.lanes import (
    CONSECUTIVE,
    RECORD_STRIDES,
    SHORT_ROW,
    UNIFORM,
    Lanes,
    run_length,
)
from lanewise.analysis.queries import carried, weighted
from lanewise.backends.cpu.cost import longest_chain
from lanewise.backends.native.machine import Processor
from lanewise.ir import nodes as ir
from lanewise.ir.prims import DIVISIONS
from lanewise.ir.types import BOOL

LARGE = 1000  # ops, beyond which compile time matters more than the last few percent of speed
MOST_LANES = 64  # the bits of a mask fit in a word
_MANY_FIELDS = 8  # of records; they are moved together, and so fill the registers
_SHORT = 30  # ops in a kernel that is widened until its stores of bytes fill a register
_LONG_CHAIN = 90  # cycles, over which the processor cannot start on the next vector
_MATH_OPS = 30  # in an inlined math function


class _OpCounts:
    """What a kernel does, weighted by a guess at how often."""

    def __init__(self, kernel: ir.Kernel, lanes: Lanes) -> None:
        self.arithmetic = self.strided = 0.0
        self.length = self.most_held = self.fields = 0
        self.has_slow_ops = False
        self.least_stored = 8  # the size of the smallest elements that are stored side by side
        self.runs: list[float] = []  # the `n` of each `id // n` and `id % n`
        for op, weight in weighted(kernel.body):
            is_math = isinstance(op, ir.Apply) and op.prim.approximate
            ops = _MATH_OPS if is_math else 1
            self.length += ops
            self.has_slow_ops |= is_math or (isinstance(op, ir.Atomic) and weight > 1)
            if is_scattered(op, lanes):
                form = lanes[op.args[0]]
                self.strided += weight * (form is not None and form.stride is None)
                self.fields += form is not None and form.stride in RECORD_STRIDES
            elif isinstance(op, ir.Apply) and lanes[op.result] is None:
                self.has_slow_ops |= op.prim in DIVISIONS and op.result.type.size == 8
                self.arithmetic += weight * ops * (1 if op.result.type.is_float else 0.25)
            elif isinstance(op, ir.Apply) and lanes[op.result] != lanes[op.args[0]] == CONSECUTIVE:
                self.runs.append(run_length(op))
            elif isinstance(op, ir.Store) and lanes[op.args[0]] == CONSECUTIVE:
                self.least_stored = min(self.least_stored, op.buffer.type.size)
            elif isinstance(op, ir.For | ir.While):
                self.most_held = max(self.most_held, _vectors_held(op, lanes))


def _vectors_held(loop: ir.Op, lanes: Lanes) -> int:
    """The values that a loop carries, and the mask that its loads need."""
    loads = ir.Block([loop]).find(ir.Load)
    masked = lanes.diverges(loop) and any(lanes[load.args[0]] == CONSECUTIVE for load in loads)
    return masked + sum(lanes[param] != UNIFORM for param, _, _ in carried(loop))


def choose_width(
    kernel: ir.Kernel, lanes: Lanes, dim: int, processor: Processor, blocked: bool
) -> int:
    """Several registers' worth of lanes hides latency and overhead, until the registers run out."""
    counts, element = _OpCounts(kernel, lanes), lane_bytes(kernel, lanes)
    held_limit = 5 if processor.has_mask_registers else 2  # AVX-512 has twice the registers
    if counts.length > LARGE or (counts.fields > _MANY_FIELDS and not kernel.local_size):
        registers = 1
    elif blocked or counts.length > LARGE / 4 or counts.most_held > held_limit:
        registers = 2
    else:
        has_latency = counts.most_held or counts.has_slow_ops or kernel.local_size
        has_latency = has_latency or longest_chain(kernel.body, dim) > _LONG_CHAIN
        fills_store = counts.length <= _SHORT and 4 * counts.least_stored <= element
        registers = 4 if has_latency or fills_store else 2
    width = min(registers * processor.lanes * 4 // element, MOST_LANES)
    if not blocked and counts.strided > max(counts.arithmetic / 20, 8):
        width = min(width, processor.lanes)  # each lane's row needs its own prefetch stream
    for run in counts.runs:  # `id // 16` is a row and `id % 16` a column, if a vector is no longer
        while width > run >= 8 or (8 <= run <= SHORT_ROW and run % width):
            width //= 2
    if kernel.local_size:
        width = min(width, 1 << (kernel.local_size[dim] - 1).bit_length())
    return width


def lane_bytes(kernel: ir.Kernel, lanes: Lanes) -> int:
    """The least size such that half of the kernel's vector work is on elements no larger."""
    work = dict.fromkeys((1, 2, 4, 8), 0.0)
    for op, weight in weighted(kernel.body):
        values = op.args[1:] if isinstance(op, ir.Store) else op.results
        if is_scattered(op, lanes) and lanes[op.args[0]] is None:
            work[4] += 16 * weight
        for value in values:
            if value.type is not BOOL and lanes[value] is None:
                work[value.type.size] += weight * min(value.type.size, 4)
    totals = dict(zip(work, accumulate(work.values()), strict=True))
    return next(size for size in work if totals[size] >= totals[8] / 2) if totals[8] else 4
