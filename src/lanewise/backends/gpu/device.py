"""What CUDA's and OpenCL's devices share."""

from __future__ import annotations

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lanewise.backends.gpu import grid, records
from lanewise.backends.gpu.commands import DriverStream, GpuBatch, HostDrivenBatch, Transfer
from lanewise.backends.gpu.program import Code, GpuProgram, Report
from lanewise.backends.gpu.stream import GpuStream
from lanewise.backends.gpu.target import GpuTarget
from lanewise.errors import OutOfMemoryError
from lanewise.runtime.backend import Device, Memory
from lanewise.runtime.streams import events

if TYPE_CHECKING:
    import numpy as np

    from lanewise.backends.gpu.dialects import CDialect
    from lanewise.config import Options
    from lanewise.runtime.program import KernelSource, Program
    from lanewise.runtime.streams.batch import Batch
    from lanewise.runtime.tasks import Command, Task

_WORD = 4  # an atomic on a narrow element works on the whole word that holds it


class GpuDevice(Device):
    dialect: CDialect
    #: Names the hardware and its compiler, for the cache.
    target: str
    max_blocks: grid.Shape
    #: See `GpuTarget` for these three.
    private_memory: int
    constant_memory: int
    group_private_memory: int | None = None
    #: Where plain launches run. `own_work` counts what was left in it that queues must follow.
    own_stream: DriverStream
    own_work = 0
    _batch_class = GpuBatch

    @cached_property
    def spare_reports(self) -> dict[records.Layout, list[Report]]:
        return defaultdict(list)

    @abstractmethod
    def build(self, source: str, options: Options) -> Any:
        """What `load` needs beside the source. It goes in the cache."""

    @abstractmethod
    def load(self, code: dict[str, Any], options: Options) -> Code: ...

    @abstractmethod
    def new_report(self, layout: records.Layout) -> Report: ...

    @abstractmethod
    def _new_driver_stream(self) -> DriverStream: ...

    @abstractmethod
    def _allocate(self, nbytes: int, size: int) -> Memory | None:
        """Memory of `nbytes` in a block of `size`, or None if there is no room."""

    @abstractmethod
    def _room(self) -> str:
        """How much memory there is, in words."""

    def _make_room(self) -> None:
        import gc

        events.collect()
        gc.collect()

    def allocate(self, nbytes: int) -> Memory:
        size = nbytes + -nbytes % _WORD or _WORD
        memory = self._allocate(nbytes, size)
        if memory is None:
            self._make_room()
            memory = self._allocate(nbytes, size)
        if memory is None:
            raise OutOfMemoryError(
                f"cannot allocate {nbytes:,} bytes on {self.name}: {self._room()}",
                help="delete arrays that are no longer needed, or work in smaller pieces",
                requested=nbytes,
                limit=self.limits.global_memory,
            )
        return memory

    def compile(self, source: KernelSource, options: Options) -> Program:
        memory = self.private_memory, self.constant_memory, self.group_private_memory
        facts = self.target, self.name, self.dialect, self.limits, self.kind == "gpu"
        target = GpuTarget(*facts, *memory, self.build, self.max_blocks)
        return GpuProgram(self, source, target, options)

    def new_stream(self) -> GpuStream:
        return GpuStream(self, self._new_driver_stream())

    def transfer(self, address: int, host: np.ndarray, to_device: bool) -> Command:
        return Transfer(self, address, host, to_device)

    def batch(self, tasks: Sequence[Task]) -> Batch:
        is_bulky = any(getattr(task.command, "has_large_report", False) for task in tasks)
        return (HostDrivenBatch if is_bulky else self._batch_class)(self, tasks)

    def join_libraries(self, task: Task) -> bool:
        """Orders `own_stream` after other libraries' current streams.

        If one of them is being captured, the task goes there instead, and the result is True.
        """
        return False
