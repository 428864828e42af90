"""Loads a kernel's code on the CPU, and runs it on the pool."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from lanewise.backends.cpu import pool
from lanewise.backends.cpu.bands import BandedCommand, Phase
from lanewise.backends.cpu.target import CpuTarget
from lanewise.backends.native import loader
from lanewise.config import MAX_THREADS, Options, settings, thread_limit
from lanewise.errors import OutOfMemoryError, ResourceError
from lanewise.ir.nodes import Print
from lanewise.runtime import reports
from lanewise.runtime.program import CompiledProgram, KernelCommand, KernelSource
from lanewise.runtime.streams.batch import Batch, Progress
from lanewise.runtime.tasks import Command, Task

if TYPE_CHECKING:
    from lanewise.driver.target import Artifact
    from lanewise.runtime.backend import Device


class _CpuCode(NamedTuple):
    descriptor: bytes  # a `pool.NativeKernel`
    scratch: int
    library: loader.Library
    slowest_dim: int  # in the order of the tasks


class CpuProgram(CompiledProgram[_CpuCode]):
    def __init__(self, device: Device, source: KernelSource, options: Options) -> None:
        super().__init__(device, source, CpuTarget(), options)
        self.threads = min(settings.num_threads or device.limits.compute_units, MAX_THREADS)
        self.memory = device.limits.global_memory

    def load(self, artifact: Artifact) -> _CpuCode:
        code, scratch = artifact.code, artifact.code["scratch"]
        if scratch > self.memory:
            raise self.shortage(ResourceError, scratch)
        threads = min(self.threads, self.memory // scratch) if scratch else self.threads
        libm = {
            name: loader.address_of(loader.c_function(name.removeprefix(loader.LIBM)))
            for name in code["libm"]
        }
        library = loader.load(code["object"], pool.pool().exports | libm)
        entry, shape = library.address("kernel"), tuple(code["task_shape"])
        descriptor = pool.NativeKernel(entry, scratch, code["cost"], threads, shape, code["waits"])
        descriptor.estimate = None if code["cost"] else library.address("estimate")
        return _CpuCode(bytes(descriptor), scratch, library, code["slowest_dim"])

    def bind(self, code: _CpuCode, words: bytes) -> Command:
        return _CpuCommand(self, code, words)

    def shortage(self, error: type[ResourceError], scratch: int) -> ResourceError:
        from lanewise.analysis.queries import private_bytes

        sizes, kernel = private_bytes(self.kernel), self.kernel
        lines = [
            f"kernel `{kernel.name}` does not fit in the memory that is free on cpu, which has "
            f"{self.memory:,} bytes in all: each thread needs {scratch:,}",
            *(f"`{buffer.name}` takes {n:,} bytes per work-item" for buffer, n in sizes.items()),
        ]
        if any(isinstance(op, Print) for op in kernel.body.walk()):
            lines.append("all that it prints is kept until the launch ends")
        largest = max(sizes, key=sizes.__getitem__, default=kernel)
        return error(
            "\n  ".join(lines),
            largest.span or kernel.span,
            "use smaller private arrays, or smaller groups if the arrays last across a barrier",
            requested=scratch,
            limit=self.memory,
        )

    def deliver(self, log: int, words: bytes) -> None:
        """Prints and raises what a launch has logged."""
        prints = {op.site for op in self.kernel.body.walk() if isinstance(op, Print)}
        failures = []
        for item, site, record in pool.pool().records(log):
            values = reports.decode(self.kernel, site, record)
            if site in prints:
                reports.print_record(self.kernel, site, values)
            else:
                failures.append((site, item, values))
        if failures:
            raise reports.failure(self.kernel, words, *failures[0])


class _CpuCommand(KernelCommand):
    program: CpuProgram

    def __init__(self, program: CpuProgram, code: _CpuCode, words: bytes) -> None:
        super().__init__(program, words)
        self.code, self.descriptor, self._launch = code, code.descriptor, pool.pool().launch

    def run(self, task: Task, job: tuple[bytes, bytes] | None = None) -> None:
        """A `job` has the descriptor and the words of an entry that calls the kernel's."""
        descriptor, words = job or (self.descriptor, task.words)
        try:
            log = self._launch(descriptor, words, thread_limit.get() or MAX_THREADS)
        except MemoryError:
            raise self.program.shortage(OutOfMemoryError, self.code.scratch) from None
        if log:
            self.program.deliver(log, task.words)

    def in_bands(self, dim: int, phases: tuple[Phase, ...]) -> Command:
        return BandedCommand(self, dim, phases)


class CpuBatch(Batch):
    """Native code walks it, and comes back to Python only for copies, prints and errors."""

    def __init__(self, device: Device, tasks: Sequence[Task]) -> None:
        super().__init__(device, tasks)
        descriptors = [getattr(command, "descriptor", None) for command in self.commands]
        pointers = ctypes.c_char_p * len(tasks)
        self._kernels, self._words = pointers(), pointers()
        self._kernels[:], self._words[:] = descriptors, [task.words for task in tasks]

    def advance(self, tasks: Sequence[Task], progress: Progress) -> None:
        count, limit = len(tasks), thread_limit.get() or MAX_THREADS
        if not isinstance(self.commands[progress.done % count], _CpuCommand):
            return super().advance(tasks, progress)
        try:
            run = pool.pool().run_batch
            log = run(self._kernels, self._words, count, ctypes.byref(progress), limit)
        except MemoryError:
            command = self._current(progress)
            raise command.program.shortage(OutOfMemoryError, command.code.scratch) from None
        if log:
            self._current(progress).program.deliver(log, tasks[progress.done % count].words)
            progress.done += 1

    def _current(self, progress: Progress) -> _CpuCommand:
        command = self.commands[progress.done % len(self.commands)]
        assert isinstance(command, _CpuCommand)
        return command
