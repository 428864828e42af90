"""How an index space is laid over the hardware's three dimensions, of which x is the fastest."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

Shape = tuple[int, int, int]

#: The most threads in a block of a kernel without groups.
BLOCK_THREADS = 256
#: Neighbouring items tend to gather from the same region, so more of them should share a cache.
GATHERING_BLOCK_THREADS = 512
#: A block is this wide before it grows taller, so that neighbouring rows share a cache.
_BLOCK_WIDTH = 64
_MAX_BLOCK_DEPTH = 64
_BLOCKS_PER_UNIT = 6


class Mapping(NamedTuple):
    """What a kernel's code assumes about its launches."""

    dims: tuple[int, ...]  # the kernel's dimension on each hardware axis
    local_size: tuple[int, ...] | None  # a group is one row of threads, whatever its shape
    threads: int  # in a group, or at most in a block
    factor: int  # work-items to a thread
    is_adjacent: bool = False  # they are neighbours along x, so that they can share wide accesses
    most_blocks: int = 0  # of one hardware launch, all along x, if the kernel has `spills`

    @property
    def coarse_axis(self) -> int:
        """The axis along which a thread's work-items lie.

        Along x they are otherwise a block's width apart, which keeps accesses coalesced. Where
        there is a y they are adjacent rows, which tend to read the same elements.
        """
        return 0 if self.is_adjacent else min(1, len(self.dims) - 1)

    @property
    def stretch(self) -> int:
        """A thread's ids on that axis all give the same quotient when divided by this."""
        are_strided = self.coarse_axis == 0 and not self.is_adjacent
        return self.factor * (BLOCK_THREADS if are_strided else 1)


class Grid(NamedTuple):
    """One hardware launch."""

    first: Shape  # where its blocks start among those of the whole space
    blocks: Shape
    threads: Shape


@lru_cache(256)
def plan(mapping: Mapping, size: Shape, units: int, max_blocks: Shape) -> list[Grid]:
    """The hardware launches that cover a global size: one, unless it is past `max_blocks`."""
    padding = [1] * (3 - len(mapping.dims))
    extents = [size[dim] for dim in mapping.dims] + padding
    if mapping.local_size is None:
        extents[mapping.coarse_axis] = -(-extents[mapping.coarse_axis] // mapping.factor)
        threads = _block_shape(extents, mapping.threads, units)
        tile: Sequence[int] = threads
    else:
        threads = (mapping.threads, 1, 1)
        tile = [mapping.local_size[dim] for dim in mapping.dims] + padding
    cuts = []
    for extent, step, limit in zip(extents, tile, max_blocks, strict=True):
        count = -(-extent // step)
        cuts.append([(first, min(limit, count - first)) for first in range(0, count, limit)])
    return [
        Grid((x, y, z), (width, height, depth), threads)
        for (x, width), (y, height), (z, depth) in itertools.product(*cuts)
    ]


def _block_shape(extents: Sequence[int], threads: int, units: int) -> Shape:
    # Few blocks would load the units unevenly, and many small ones are slow to start.
    while threads > _BLOCK_WIDTH and math.prod(extents) < _BLOCKS_PER_UNIT * units * threads:
        threads //= 2
    width, height, depth = (1 << (extent - 1).bit_length() for extent in extents)
    width = min(width, _BLOCK_WIDTH, threads)
    height = min(height, threads // width)
    depth = min(depth, threads // (width * height), _MAX_BLOCK_DEPTH)
    return threads // (height * depth), height, depth
