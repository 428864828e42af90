"""What the CUDA and OpenCL back ends share: lowering, limits, and the course of a launch."""

from __future__ import annotations

import math
import struct
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.backends.gpu import grid, records
from lanewise.errors import InternalError, OutOfMemoryError, ResourceError
from lanewise.ir import nodes as ir
from lanewise.runtime.backend import Device, Marker, Memory, Pending, Program, Stream
from lanewise.runtime.compiled import CompiledProgram

if TYPE_CHECKING:
    from lanewise.backends.gpu.dialects import Dialect
    from lanewise.config import Options

_COARSENING = 4  # work-items to a thread
_THREADS_PER_UNIT = 2048
_SIZES = struct.Struct("3q")


class Report(ABC):
    """The report and the alarm of a launch (see `records`), which later launches use again."""

    def __init__(self, device: GpuDevice, layout: records.Layout) -> None:
        self.device, self.layout = device, layout
        self.memory = device.allocate(layout.nbytes)
        self.clear()

    @abstractmethod
    def is_raised(self) -> bool:
        """Whether the finished launch set the alarm."""

    def clear(self) -> None:
        self.device.write(self.memory, 0, np.zeros(8 * self.layout.head, np.uint8))

    def release(self, kernel: ir.Kernel, words: bytes) -> None:
        """Prints and raises what the finished launch recorded, and gives the report back."""
        spare = self.device.spare_reports[self.layout]
        if not self.is_raised():
            return spare.append(self)
        try:
            records.deliver(kernel, words, self.layout, self.memory)
        finally:
            if not (spare and self.layout.print_words):  # these are large: keep one
                self.clear()
                spare.append(self)


class Code(ABC):
    """A compiled kernel, and how to call it (see `emitter`)."""

    def __init__(self, device: GpuDevice, binary: dict[str, Any]) -> None:
        self.device = device
        self.mapping = grid.Mapping(*binary["mapping"])
        self.layout = records.Layout(*binary["layout"])
        self.reports = any(self.layout)
        self.word_bytes: int = 8 * binary["word_count"]
        self.pointer_words: tuple[int, ...] = binary["pointer_words"]
        self.lock = threading.Lock()  # held while the arguments are set
        self._last: tuple[bytes, list[tuple[bytes, grid.Grid]]] = (b"", [])

    @abstractmethod
    def enqueue(
        self, words: bytes, memories: Sequence[Memory | None], report: Any, stream: Any
    ) -> None:
        """Puts the launch in a stream."""

    @abstractmethod
    def describe(self) -> Mapping[str, Any]:
        """The assembly and the resource use, as far as the driver tells."""

    def grids(self, words: bytes) -> list[tuple[bytes, grid.Grid]]:
        """The hardware launches for these words, each with its first block packed."""
        last = self._last
        if last[0] != words[: _SIZES.size]:
            size, device = _SIZES.unpack_from(words), self.device
            if math.prod(size) > records.MAX_ITEMS:
                raise ResourceError(
                    f"a launch of {math.prod(size):,} work-items is more than the "
                    f"{records.MAX_ITEMS:,} that a GPU can number",
                    help="launch fewer work-items, and loop in each",
                    limit=records.MAX_ITEMS,
                )
            grids = grid.plan(self.mapping, size, device.limits.compute_units, device.max_blocks)
            packed = [(_SIZES.pack(*each.first), each) for each in grids]
            last = self._last = (words[: _SIZES.size], packed)
        return last[1]


class GpuStream(Stream):
    @abstractmethod
    def wait(self) -> None:
        """Blocks until all that is in the stream is done."""


class GpuDevice(Device):
    dialect: Dialect
    #: Names the hardware and its compiler, for the cache.
    target: str
    max_blocks: grid.Shape
    #: The bytes of private arrays that a work-item may have, and of constant ones in all.
    private_memory: int
    constant_memory: int
    own_stream: GpuStream  # where launches without a queue run

    @cached_property
    def spare_reports(self) -> dict[records.Layout, list[Report]]:
        return defaultdict(list)

    @abstractmethod
    def build(self, source: str, options: Options) -> Any:
        """What `load` needs beside the source. It goes in the cache."""

    @abstractmethod
    def load(self, binary: dict[str, Any], options: Options) -> Code: ...

    @abstractmethod
    def new_report(self, layout: records.Layout) -> Report: ...

    def compile(self, kernel: ir.Kernel, options: Options) -> Program:
        if options.lanes is None and kernel.local_size is None and self.kind == "gpu":
            return _BySize(self, kernel, options)
        return GpuProgram(self, kernel, options, options.lanes or 1)


class GpuProgram(CompiledProgram[Code]):
    """A kernel of which a thread runs `factor` work-items, if it suits that."""

    def __init__(self, device: GpuDevice, kernel: ir.Kernel, options: Options, factor: int) -> None:
        super().__init__(kernel, options, f"{device.target} x{factor}")
        self.device, self.factor = device, factor

    def run(self, words: bytes, memories: Sequence[Memory | None]) -> None:
        stream = self.device.own_stream
        report = self._enqueue(words, memories, stream)
        stream.wait()
        if report is not None:
            report.release(self.kernel, words)

    def start(self, words: bytes, memories: Sequence[Memory | None], stream: Stream) -> Pending:
        report = self._enqueue(words, memories, stream)
        return _Launch(self, words, report, stream.mark())

    def _enqueue(
        self, words: bytes, memories: Sequence[Memory | None], stream: Stream
    ) -> Report | None:
        code, report = self.select(words), None
        if code.reports:
            try:
                report = self.device.spare_reports[code.layout].pop()
            except IndexError:
                report = self.device.new_report(code.layout)
        code.enqueue(words, memories, report, stream)
        return report

    def lower(self, kernel: ir.Kernel, small: set[Any]) -> ir.Kernel:
        from lanewise.backends.gpu.lowering import check_memory, lower

        kernel = lower(kernel, small, self.options, self.device.dialect)
        check_memory(kernel, self.device)
        return kernel

    def build(self, kernel: ir.Kernel) -> dict[str, Any]:
        from lanewise.backends.gpu.emitter import emit
        from lanewise.passes.pipeline import enabled

        device, factor = self.device, self.factor if enabled("coarsen", self.options) else 1
        binary = emit(kernel, device.dialect, device.limits.max_group_size, factor)
        return binary | {"built": device.build(binary["source"], self.options)}

    def load(self, binary: dict[str, Any]) -> Code:
        return self.device.load(binary, self.options)

    def describe(self, kernel: ir.Kernel) -> Mapping[str, Any]:
        binary = self.build(kernel)
        return {"source": binary["source"], **self.load(binary).describe()}


class _BySize(Program):
    """Coarsens a kernel for those launches that still fill the device afterwards."""

    def __init__(self, device: GpuDevice, kernel: ir.Kernel, options: Options) -> None:
        self._fine = GpuProgram(device, kernel, options, 1)
        self._coarse = GpuProgram(device, kernel, options, _COARSENING)
        self._plenty = _COARSENING * _THREADS_PER_UNIT * device.limits.compute_units

    def _choose(self, words: bytes) -> GpuProgram:
        x, y, z = _SIZES.unpack_from(words)
        return self._coarse if x * y * z >= self._plenty else self._fine

    def run(self, words: bytes, memories: Sequence[Memory | None]) -> None:
        self._choose(words).run(words, memories)

    def start(self, words: bytes, memories: Sequence[Memory | None], stream: Stream) -> Pending:
        return self._choose(words).start(words, memories, stream)

    def prepare(self, words: bytes) -> None:
        self._choose(words).prepare(words)

    def inspect(self, words: bytes) -> Mapping[str, Any]:
        return self._choose(words).inspect(words)


class _Launch(Pending):
    def __init__(
        self, program: GpuProgram, words: bytes, report: Report | None, end: Marker
    ) -> None:
        self._program, self._words, self._report, self._end = program, words, report, end

    def finish(self) -> None:
        self._end.wait()
        report, self._report = self._report, None
        if report is not None:
            report.release(self._program.kernel, self._words)


def rejection(compiler: str, log: str) -> InternalError:
    return InternalError(
        f"{compiler} rejected the C that lanewise generated for this kernel",
        help="the fault is ours, not the kernel's: please report it, with this error's `log`",
        stage=compiler,
        log=log,
    )


def out_of_memory(device: Device, nbytes: int, room: str) -> OutOfMemoryError:
    return OutOfMemoryError(
        f"cannot allocate {nbytes:,} bytes on {device.name}: {room}",
        help="delete arrays that are no longer needed, or work in smaller pieces",
        requested=nbytes,
        limit=device.limits.global_memory,
    )
