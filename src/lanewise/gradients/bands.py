"""Lets a CPU's threads add to one shadow with no locks and no copies, where they keep apart.

A launch is cut into bands along one dimension. Range analysis gives the elements that each band may
read, and so add to in the shadow. Bands that share none run at the same time, in one *phase*. For a
stencil there are two phases, of the even and of the odd bands.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from lanewise.gradients.transform.bounds import BandReads, Offsets
from lanewise.ir import nodes as ir

_BANDS_PER_THREAD = 8
#: Bands are worth having if they keep this share of the threads busy.
_LEAST_USE = 0.6
#: They start at multiples of the most work-items that run together: along the lanes, or across.
_LANES, _ROWS = 64, 4

Band = tuple[int, int]  # from its first work-item to just past its last


class Banding(NamedTuple):
    dim: int
    phases: tuple[tuple[Band, ...], ...]
    buffers: frozenset[ir.Buffer]  # of which no two bands in a phase read the same element


class Bands:
    """For a kernel in reversible form."""

    def __init__(self, kernel: ir.Kernel, dim: int) -> None:
        self._dim = dim
        self._group = kernel.local_size[self._dim] if kernel.local_size else 1
        self._step = self._group if kernel.local_size else _ROWS if kernel.ndim > 1 else _LANES
        self._reads = BandReads(kernel, self._dim)

    def find(
        self, words: Sequence[int], buffers: Collection[ir.Buffer], threads: int
    ) -> Banding | None:
        """The bands that suit as many of `buffers` as they can."""
        size = words[self._dim]
        steps = -(-size // self._step)
        count = min(steps, _BANDS_PER_THREAD * threads)
        cuts = [min(size, steps * at // count * self._step) for at in range(count + 1)]
        reads = {
            (first, stop): self._reads.measure(words, first // self._group, stop // self._group - 1)
            for first, stop in pairwise(cuts)
        }
        if not all(reads.values()):
            return None
        found = None
        for buffer in buffers:
            chosen = frozenset([buffer, *(found.buffers if found else ())])
            phases = _phases(reads, chosen)
            turns = sum(-(-len(phase) // threads) for phase in phases)
            if count >= _LEAST_USE * turns * threads:
                found = Banding(self._dim, phases, chosen)
        return found


def _phases(
    reads: dict[Band, Offsets], buffers: Collection[ir.Buffer]
) -> tuple[tuple[Band, ...], ...]:
    """Puts each band in the first phase in which it meets no other."""

    def meet(one: Offsets, other: Offsets) -> bool:
        return any(max(one[x][0], other[x][0]) <= min(one[x][1], other[x][1]) for x in buffers)

    phases: list[list[Band]] = []
    for band, own in reads.items():
        free = (phase for phase in phases if not any(meet(own, reads[x]) for x in phase))
        if (phase := next(free, None)) is None:
            phases.append(phase := [])
        phase.append(band)
    return tuple(map(tuple, phases))
