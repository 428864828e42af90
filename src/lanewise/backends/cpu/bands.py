"""Runs a launch in bands, each on one thread, so that additions to a shared array need no locks."""

from __future__ import annotations

import ctypes
import math
import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from lanewise.backends.cpu import pool
from lanewise.runtime.tasks import Command, Task, Touch

#: The bands that run at the same time. Each is a range of work-items along one dimension.
Phase = tuple[tuple[int, int], ...]


class BandedCommand(Command):
    """Runs the phases of a kernel's command one after another."""

    def __init__(self, whole: Any, dim: int, phases: tuple[Phase, ...]) -> None:
        self.device, self._whole, self._dim, self._phases = whole.device, whole, dim, phases

    def _find_touches(self) -> Sequence[Touch]:
        return self._whole.touches

    def run(self, task: Task) -> None:
        whole, code, sizes = self._whole, self._whole.code, struct.unpack_from("3q", task.words)
        phases = self._phases if self._dim == code.slowest_dim else ()
        descriptor, heads = _jobs(code.descriptor, sizes, self._dim, phases)
        for head in heads:
            whole.run(task, (descriptor, head + task.words))


@lru_cache(64)
def _jobs(
    descriptor: bytes, sizes: tuple[int, ...], dim: int, phases: tuple[Phase, ...]
) -> tuple[bytes, list[bytes]]:
    """What `lanewise_run_bands` takes. If the bands are not ranges of tasks, all is one band."""
    kernel = pool.NativeKernel.from_buffer_copy(descriptor)
    counts = [-(-size // step) for size, step in zip(sizes, kernel.task_shape, strict=True)]
    step, across = kernel.task_shape[dim], math.prod(counts) // counts[dim]
    if not phases or any(first % step for phase in phases for first, _ in phase):
        phases = (((0, sizes[dim]),),)
    heads = []
    for phase in phases:
        ends = [-(-end // step) * across for band in phase for end in band]
        heads.append(struct.pack(f"3qQ{len(ends)}q", len(phase), 1, 1, kernel.entry, *ends))
    kernel.entry, kernel.estimate, kernel.cost = pool.pool().run_bands, None, 1 << 20
    kernel.task_shape = (ctypes.c_int64 * 3)(1, 1, 1)
    return bytes(kernel), heads
