"""The memory that a launch can touch."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.backends.interp.invocation import Invocation
from lanewise.ir import nodes as ir


class Stretch(NamedTuple):
    """The bytes of some global buffers that overlap each other, and no others."""

    address: int
    size: int
    buffers: tuple[ir.Buffer, ...]


def stretches(launch: Invocation) -> list[Stretch]:
    """The stretches of the kernel's global buffers, by address. Empty arrays have none."""
    extents = {b: launch.extent(b) for b in launch.kernel.buffers() if b.space is ir.Space.GLOBAL}
    found: list[Stretch] = []
    for buffer in sorted(extents, key=extents.__getitem__):
        address, _, length = extents[buffer]
        size = length * buffer.type.size
        if size and found and address < found[-1].address + found[-1].size:
            start, earlier, buffers = found[-1]
            found[-1] = Stretch(start, max(earlier, address + size - start), (*buffers, buffer))
        elif size:
            found.append(Stretch(address, size, (buffer,)))
    return found
