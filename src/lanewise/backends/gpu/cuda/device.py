"""Device `cuda`, and how it shares the GPU with PyTorch's and CuPy's streams."""

from __future__ import annotations

import atexit
from contextvars import Context
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cuda.bindings import driver as api

from lanewise.backends.gpu import dialects, nvrtc, records
from lanewise.backends.gpu.cuda import memory
from lanewise.backends.gpu.cuda.driver import CudaContext, CudaStream, check
from lanewise.backends.gpu.cuda.launch import CudaCode, CudaGraph, CudaReport
from lanewise.backends.gpu.device import GpuDevice
from lanewise.errors import DeviceError
from lanewise.runtime.backend import Limits, Memory, other_allocator
from lanewise.runtime.interop.tensors import current_streams, has_current_stream

if TYPE_CHECKING:
    import numpy as np

    from lanewise.backends.gpu.commands import Reporter
    from lanewise.backends.gpu.program import Code, Report
    from lanewise.config import Options
    from lanewise.runtime.tasks import Task

#: Older GPUs cannot pass a barrier once some of a warp's threads have left.
_OLDEST_ARCHITECTURE = 70
_MOST_PRIVATE_KIB = 160
_ALARM_BYTES, _ALARMS_PER_PAGE = 8, 512


class CudaDevice(GpuDevice):
    backend, kind, vendor = "cuda", "gpu", "NVIDIA"
    _batch_class = CudaGraph

    def __init__(self, index: int, compiler: nvrtc.Nvrtc, version: str) -> None:
        self.index, self.driver, self._compiler = index, version, compiler
        self.context = context = CudaContext(index)
        self.name = check(api.cuDeviceGetName(256, context.device)).split(b"\0")[0].decode()
        ask = context.attribute
        self._architecture = 10 * ask("COMPUTE_CAPABILITY_MAJOR") + ask("COMPUTE_CAPABILITY_MINOR")
        self.max_blocks = (ask("MAX_GRID_DIM_X"), ask("MAX_GRID_DIM_Y"), ask("MAX_GRID_DIM_Z"))
        threads = ask("MAX_THREADS_PER_BLOCK")
        self.limits = Limits(
            max_group_size=threads,
            max_group_shape=(threads, threads, threads),
            local_memory=ask("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
            global_memory=check(api.cuDeviceTotalMem(context.device)),
            cache=ask("L2_CACHE_SIZE"),
            compute_units=ask("MULTIPROCESSOR_COUNT"),
        )
        # The driver sets private memory aside for every thread. We allow it half of the GPU's.
        running = ask("MAX_THREADS_PER_MULTIPROCESSOR") * self.limits.compute_units
        kib = min(_MOST_PRIVATE_KIB, self.limits.global_memory // 2 // running // 1024)
        self.private_memory = kib * 1024
        self.target = f"cuda sm_{self._architecture} nvrtc {compiler.version} private {kib} KiB"
        # Where NVRTC does not know the GPU, the driver gets PTX, which must be portable.
        known = self._architecture if self._architecture in compiler.architectures else 80
        architecture, local_memory = min(known, self._architecture), self.limits.local_memory
        self.dialect = dialects.with_matrix_units(dialects.CUDA, architecture, local_memory)
        self.has_matrix_units = bool(self.dialect.matrix_units)
        self.constant_memory = self.limits.global_memory
        self._alarm_pages: list[np.ndarray] = []
        self._spare_alarms: list[int] = []
        #: What other libraries' graphs may run at any time, so that it is kept for good.
        self._captured: list[Task] = []
        self._captured_checks: list[tuple[Task, Reporter]] = []

    @cached_property
    def own_stream(self) -> CudaStream:  # type: ignore[override]
        return self._new_driver_stream()

    @property
    def stream_handle(self) -> int:  # type: ignore[override]
        self.own_work += 1  # whoever asks is about to make that stream wait
        return self.own_stream.handle

    def _new_driver_stream(self) -> CudaStream:
        return CudaStream.create(self.context)

    # Memory

    @cached_property
    def _allocator(self) -> memory.Allocator:
        total = self.limits.global_memory
        return memory.Allocator(self.context, self.own_stream, total, self.is_captured)

    @cached_property
    def _copier(self) -> memory.Copier:
        return memory.Copier(self.context, self.own_stream)

    def _allocate(self, nbytes: int, size: int) -> Memory | None:
        if other := other_allocator.get():
            return other(self, nbytes)
        allocator = self._allocator
        address = allocator.allocate(size) if size <= self.limits.global_memory else None
        self.own_work += 1
        return None if address is None else memory.CudaMemory(self, address, nbytes, allocator)

    def _make_room(self) -> None:
        super()._make_room()
        self._allocator.trim()

    def _room(self) -> str:
        _, free, total = self.context.attempt(api.cuMemGetInfo)
        return f"{free:,} of its {total:,} are free"

    def allocate_pinned(self, nbytes: int) -> np.ndarray:
        return memory.allocate_pinned(self.context, nbytes)

    def write(self, memory: Memory, offset: int, data: np.ndarray) -> None:
        self._copier.copy(memory.address + offset, data, to_device=True)

    def read(self, memory: Memory, offset: int, out: np.ndarray) -> None:
        self._copier.copy(memory.address + offset, out, to_device=False)

    def owns(self, address: int) -> bool:
        ordinal = api.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        status, index = self.context.attempt(api.cuPointerGetAttribute, ordinal, address)
        return not status and index == self.index

    # Kernels

    def new_report(self, layout: records.Layout) -> Report:
        try:  # a report outlives the call that needs it, so its memory must be our own
            return Context().run(CudaReport, self, layout, self._spare_alarms.pop())
        except IndexError:
            self._alarm_pages.append(page := self.allocate_pinned(_ALARM_BYTES * _ALARMS_PER_PAGE))
            self._spare_alarms += range(
                page.ctypes.data, page.ctypes.data + page.nbytes, _ALARM_BYTES
            )
            return self.new_report(layout)

    def build(self, source: str, options: Options) -> Any:
        oldest = max(_OLDEST_ARCHITECTURE, min(self._compiler.architectures))
        if self._architecture < oldest:
            raise DeviceError(
                f"{self.name} has compute capability {self._architecture / 10}, and the CUDA back "
                f"end needs {oldest / 10}",
                help='use the device "opencl:gpu"',
            )
        return tuple(self._compiler.compile(source, self._architecture, options.fastmath))

    def load(self, code: dict[str, Any], options: Options) -> Code:
        return CudaCode(self, code)

    # Other libraries' streams

    def is_captured(self) -> bool:
        return self._capturing_stream(current_streams(self.index)) is not None

    def follow(self, handle: int | None = None) -> None:
        handles = current_streams(self.index) if handle is None else [handle]
        if handles and self._capturing_stream(handles) is None:
            for each in handles:
                self.own_stream.wait_for(CudaStream(self.context, each).mark())
            self.own_work += 1
        if self._captured_checks and not self.is_captured():
            self._raise_captured_errors()

    def lead(self) -> None:
        handles = current_streams(self.index)
        if handles and self._capturing_stream(handles) is None:
            for each in handles:
                CudaStream(self.context, each).wait_for(self.own_stream.mark())
        self.own_work += 1

    def finish(self) -> None:
        self.own_stream.finish()

    def join_libraries(self, task: Task) -> bool:
        handles = current_streams(self.index)
        if not (handles or self._captured_checks):
            return False
        stream = self._capturing_stream(handles)
        if stream is None:
            self.follow()
            return False
        command: Any = task.command
        outcome = command.enqueue(task, stream)
        self.finish()  # what was allocated for it must be ready before any replay
        task.keep = _without_lenders(task.keep)
        self._captured.append(task)
        if outcome is not None:
            if not self._captured_checks:
                atexit.register(self._raise_captured_errors)
            self._captured_checks.append((task, outcome))
        return True

    def _capturing_stream(self, handles: list[int]) -> CudaStream | None:
        streams = (CudaStream(self.context, handle) for handle in handles)
        return next(filter(CudaStream.is_captured, streams), None)

    def _raise_captured_errors(self) -> None:
        """Raises the error of a captured launch that has failed in a replay."""
        for task, outcome in self._captured_checks:
            if outcome.is_raised():
                self.context.call(api.cuCtxSynchronize)
                outcome.deliver(task)


def _without_lenders(kept: Any) -> Any:
    """What a task keeps, but for other libraries' arrays, which their own graphs look after."""
    if isinstance(kept, tuple):
        return tuple(map(_without_lenders, kept))
    lender = kept._memory.lender if hasattr(kept, "_memory") else kept
    return None if has_current_stream(lender) else kept
