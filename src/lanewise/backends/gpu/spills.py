"""Puts private arrays that are too large for a GPU in global memory.

A GPU sets a work-item's private memory aside for every thread that it can run at once, so it allows
little. The largest arrays go to the end of the launch's report instead (see `records`), where each
thread has a slot. A launch with more threads than slots runs in parts, one after another.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from lanewise.ir import nodes as ir

#: A kernel of one work-item spills past so many bytes, since idle threads would get as many too.
_MOST_FOR_ONE_ITEM = 16 << 10
MOST_SPILLED = 1 << 29  # bytes, for all slots


class Spills(NamedTuple):
    """The private arrays of a kernel that are in global memory."""

    offsets: Mapping[ir.Buffer, int] = {}  # in a slot
    slot_bytes: int = 0
    slots: int = 0

    @property
    def nbytes(self) -> int:
        """A power of two, so that many kernels can take turns with one report."""
        return self.slots and 1 << (self.slots * self.slot_bytes - 1).bit_length()


NO_SPILLS = Spills()


def find_spills(kernel: ir.Kernel, private_memory: int, room: int) -> Spills:
    """Spills arrays until the rest fit in `private_memory`. The slots fit in `room`."""
    buffers = sorted(kernel.buffers(ir.Space.PRIVATE), key=lambda x: -x.nbytes)
    is_alone = kernel.most_items == 1
    excess = sum(x.padded_bytes for x in buffers)
    excess -= min(private_memory, _MOST_FOR_ONE_ITEM) if is_alone else private_memory
    offsets, end = {}, 0
    for buffer in buffers:
        if end < excess:
            offsets[buffer], end = end, end + buffer.padded_bytes
    slots = room // end if end else 0
    return Spills(offsets, end, min(slots, 1) if is_alone else slots)
