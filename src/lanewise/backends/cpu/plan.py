"""What an emitter is given: lowered code, its lanes and their number."""

from __future__ import annotations

import math
from typing import NamedTuple

from lanewise.analysis.lanes import Lanes
from lanewise.analysis.queries import size
from lanewise.backends.cpu.records import RecordAccesses, find_records
from lanewise.backends.cpu.traffic import outputs
from lanewise.backends.cpu.width import LARGE, lane_bytes
from lanewise.backends.native.machine import Processor
from lanewise.config import Options
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Op
from lanewise.ir.types import I64


class Plan(NamedTuple):
    #: If the lanes are trips of a loop, its body is that loop's.
    kernel: ir.Kernel
    lanes: Lanes
    width: int
    lane_bytes: int  # the size of most of the elements
    is_large: bool  # whether the time to compile it matters most
    options: Options
    processor: Processor
    #: The stores that may bypass the caches.
    outputs: set[Op]
    records: RecordAccesses

    @property
    def copies(self) -> bool:
        """Whether code gets a second copy, without masks."""
        return self.options.opt >= 2 and not self.is_large

    @property
    def dim(self) -> int:
        return self.kernel.tiling.dim

    @property
    def truth(self) -> str:
        """The LLVM type of one lane of a mask. Without mask registers it is as wide as the data."""
        is_bit = self.width == 1 or self.processor.has_mask_registers
        return "i1" if is_bit else f"i{8 * self.lane_bytes}"

    @property
    def narrow(self) -> Plan:
        """The same with no more lanes than one register holds."""
        width = min(self.width, 4 * self.processor.lanes // max(self.lane_bytes, 2))
        return self._replace(width=width, outputs=set())

    @property
    def task_shape(self) -> tuple[int, ...]:
        """The work-items that a thread runs as one piece, along each of three dimensions."""
        if self.takes_whole_rows:
            return (*self.kernel.tiling.items[:-1], I64.max, 1)[:3]
        return (*(self.kernel.local_size or self.kernel.tiling.items), 1, 1)[:3]

    @property
    def takes_whole_rows(self) -> bool:
        """Whether a task is a row of the launch, so that all rows are swept in the same way."""
        kernel = self.kernel
        is_along_rows = kernel.has_short_rows and self.dim == kernel.ndim - 1
        return is_along_rows and not kernel.body.find(ir.For, ir.While)

    @property
    def outer_dims(self) -> list[int]:
        """The dimensions that the lanes do not run along, the slowest first."""
        dims = [dim for dim in range(self.kernel.ndim) if dim != self.dim]
        return dims if self.dim else dims[::-1]

    @property
    def vectors_per_group(self) -> int:
        sizes = enumerate(self.kernel.local_size or ())
        return math.prod(-(-n // self.width) if dim == self.dim else n for dim, n in sizes)

    def of_trips(self, loop: ir.For) -> Plan:
        kernel, width = self.kernel._replace(body=loop.blocks[0]), loop.lanes or 1
        lanes = Lanes.of_trips(kernel, loop, width)
        return _plan(kernel, lanes, width, self.options, self.processor)


def make_plan(kernel: ir.Kernel, options: Options, processor: Processor) -> Plan:
    plan = _plan(kernel, Lanes.of_items(kernel), kernel.tiling.width, options, processor)
    streams = options.opt >= 2 and processor.is_x86 and plan.width >= 16
    return plan._replace(outputs=outputs(kernel, plan.records)) if streams else plan


def _plan(
    kernel: ir.Kernel, lanes: Lanes, width: int, options: Options, processor: Processor
) -> Plan:
    accesses = sum(op.buffer.space is ir.Space.GLOBAL for op in kernel.body.find(ir.Access))
    is_large = size(kernel.body) + 2 * accesses > LARGE
    element, records = lane_bytes(kernel, lanes), find_records(kernel, lanes, processor)
    return Plan(kernel, lanes, width, element, is_large, options, processor, set(), records)
