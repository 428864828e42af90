"""Loaded kernels, their launches, and CUDA graphs of them."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from cuda.bindings import driver as api

from lanewise.backends.gpu import nvrtc, records
from lanewise.backends.gpu.commands import GpuBatch, Reporter
from lanewise.backends.gpu.cuda.driver import CudaContext, CudaStream
from lanewise.backends.gpu.grid import Grid
from lanewise.backends.gpu.program import SIZES, Code, GpuLaunch, GpuProgram, Report, picker
from lanewise.runtime.tasks import Task

_REPORT_BYTES = 16
_NO_REPORT = bytes(_REPORT_BYTES)
_CONFIG = struct.Struct("7I4x")  # the start of a CUlaunchConfig: blocks, threads, shared bytes
#: A short graph is repeated within one of about so many launches, since each graph starts late.
_GRAPH_LENGTH = 256
#: The driver takes a graph of one launch in half the time of the launch itself. Making that graph
#: costs about what it saves in this many repeats.
_REPEATS_FOR_GRAPH = 64


class CudaReport(Report):
    """Its alarm is in pinned memory on the host, so that reading it costs no call."""

    def __init__(self, device: Any, layout: records.Layout, alarm: int) -> None:
        self._alarm = ctypes.c_uint64.from_address(alarm)
        super().__init__(device, layout)
        on_device = int(device.context.call(api.cuMemHostGetDevicePointer, alarm, 0))
        self.arguments = struct.pack("2Q", self.memory.address, on_device)

    def is_raised(self) -> bool:
        return self._alarm.value != 0

    def clear(self) -> None:
        super().clear()
        self._alarm.value = 0


class CudaCode(Code):
    """The driver copies each argument from an address, and all of them are in one buffer.

    It holds the report's two pointers, the grid's first block, and the launch's words, which
    already have every other pointer among them.
    """

    def __init__(self, device: Any, code: dict[str, Any]) -> None:
        super().__init__(device, code)
        context: CudaContext = device.context
        self._compiled = nvrtc.Compiled(*code["built"])
        module = context.call(api.cuModuleLoadData, self._compiled.cubin or self._compiled.ptx)
        context.release_with(self, api.cuModuleUnload, module)
        self.function = context.call(api.cuModuleGetFunction, module, code["entry"].encode())
        self.dynamic_bytes: int = code["dynamic_bytes"]
        if self.dynamic_bytes:
            allowed = api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            context.call(api.cuFuncSetAttribute, self.function, allowed, self.dynamic_bytes)
        #: The launch's words that are arguments, in order.
        self.passed: tuple[int, ...] = code["scalar_words"] + self.pointer_words
        self.pick = picker(self.passed)
        self.call: tuple[Any, ...] = ()

    def bind(self, program: GpuProgram, words: bytes, grids: list[Grid]) -> GpuLaunch:
        if not self.call:
            buffer = ctypes.create_string_buffer(_REPORT_BYTES + SIZES.size + len(words))
            start = ctypes.addressof(buffer)
            first = start + _REPORT_BYTES
            passed = [first + SIZES.size + 8 * word for word in self.passed]
            addresses = (ctypes.c_void_p * (len(passed) + 3))(first, *passed, start, start + 8)
            function = ctypes.c_void_p.from_param(int(self.function))
            launch = self.device.context.library.cuLaunchKernelEx
            self.call = launch, function, buffer, ctypes.byref(addresses), self.lock
        return _CudaLaunch(program, words, self, grids)

    def describe(self) -> Mapping[str, Any]:
        def ask(name: str) -> int:
            attribute = getattr(api.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
            return self.device.context.call(api.cuFuncGetAttribute, attribute, self.function)

        return {
            "assembly": self._compiled.ptx.rstrip(b"\0").decode(),
            "registers": ask("NUM_REGS"),
            "private_memory": ask("LOCAL_SIZE_BYTES"),
        }


class _CudaLaunch(GpuLaunch):
    def __init__(
        self, program: GpuProgram, words: bytes, code: CudaCode, grids: list[Grid]
    ) -> None:
        super().__init__(program, words, code)
        self._code, self._call = code, code.call
        #: The words of the latest repeat, its slot for the relay, and perhaps a graph of it.
        self._latest: tuple[bytes, bytes, _Captured | None] = b"", b"", None
        self._repeats = 0  # with those words, from the caller's thread
        self._grids = [
            (_CONFIG.pack(*grid.blocks, *grid.threads, code.dynamic_bytes), SIZES.pack(*grid.first))
            for grid in grids
        ]

    def enqueue(self, task: Task, stream: CudaStream, report: Any = None) -> Reporter | None:
        head = _NO_REPORT
        if self.can_report:
            report = report or self.take_report()
            head = report.arguments
        launch, function, buffer, addresses, lock = self._call
        with lock:
            for config, first in self._grids:
                buffer.raw = head + first + task.words
                if launch(config + stream.config, function, addresses, None):
                    retry = self.device.context.retry
                    retry(launch, config + stream.config, function, addresses, None)
        return report

    def repeat(self, task: Task, stream: CudaStream) -> Reporter | None:
        words, slot, graph = self._latest
        if words != task.words:
            slot = self._slot_start and self._slot_start + b"".join(self._code.pick(task.words))
            self._latest, self._repeats = (task.words, slot, None), 0
        elif task.loans is not None and not self.can_report:
            if graph is None:
                self._count_towards_graph(task, slot)
            elif not stream.relay.send_graph(graph.pointer):  # which gives the driver's status
                return None
        report = self.take_report() if self.can_report else None
        if slot:
            launch = self._grids[0][0] + stream.config + slot
            if report is not None:
                launch += report.arguments
            if task.loans is None:
                stream.relay.add(launch)
                return report
            # Another library's next call must find this launch in the driver already.
            if not stream.relay.send(launch):
                return report
        stream.flush()
        return self.enqueue(task, stream, report)

    def _count_towards_graph(self, task: Task, slot: bytes) -> None:
        self._repeats += 1
        if self._repeats == _REPEATS_FOR_GRAPH:
            graph = _Captured(self.device.context, partial(self.enqueue, task))
            self._latest = task.words, slot, graph

    @cached_property
    def _slot_start(self) -> bytes:
        """A `relay.Slot` from its function up to the launch's words. Empty if they do not fit."""
        from lanewise.backends.gpu.cuda.relay import ARGUMENT_BYTES

        code = self._code
        size = SIZES.size + 8 * len(code.passed) + _REPORT_BYTES * self.can_report
        if len(self._grids) > 1 or size > ARGUMENT_BYTES:
            return b""
        return struct.pack("Pq", int(code.function), size) + self._grids[0][1]


class CudaGraph(GpuBatch):
    def __init__(self, device: Any, tasks: Sequence[Task]) -> None:
        super().__init__(device, tasks)
        self._graphs: dict[int, _Captured] = {}  # by the number of runs that each holds

    def _repeat(self, tasks: Sequence[Any], times: int, stream: CudaStream) -> None:
        if stream.is_foreign:  # it is being captured, and takes the launches themselves
            return super()._repeat(tasks, times, stream)
        context, runs = self.device.context, max(1, _GRAPH_LENGTH // max(1, len(tasks)))
        while times:
            count, times = divmod(times, runs)
            graph = count and self._graph(tasks, runs)
            for _ in range(count):
                if api.cuGraphLaunch(graph, stream.raw)[0]:
                    context.call(api.cuGraphLaunch, graph, stream.raw)
            runs = max(1, runs // 4)

    def _graph(self, tasks: Sequence[Any], runs: int) -> Any:
        if runs not in self._graphs:
            fill = partial(super()._repeat, tasks, runs)
            self._graphs[runs] = _Captured(self.device.context, fill)
        return self._graphs[runs].raw


class _Captured:
    """A CUDA graph of what `fill` puts in a stream."""

    def __init__(self, context: CudaContext, fill: Callable[[CudaStream], object]) -> None:
        stream = CudaStream.create(context, is_blocking=False)
        relaxed = api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        context.call(api.cuStreamBeginCapture, stream.raw, relaxed)
        try:
            fill(stream)
        finally:
            graph = context.call(api.cuStreamEndCapture, stream.raw)
        self.raw = context.call(api.cuGraphInstantiate, graph, 0)
        context.call(api.cuGraphDestroy, graph)
        context.release_with(self, api.cuGraphExecDestroy, self.raw)
        self.pointer = ctypes.c_void_p.from_param(int(self.raw))
