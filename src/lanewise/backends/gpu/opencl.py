"""Any OpenCL device of version 1.2 or later, through pyopencl."""

from __future__ import annotations

import itertools
import re
import struct
import sys
import warnings
import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.backends.gpu import dialects, program, records, rusticl
from lanewise.backends.gpu.commands import DriverStream, Marker, Reporter
from lanewise.backends.gpu.device import GpuDevice
from lanewise.errors import DeviceError, OutOfMemoryError, ResourceError
from lanewise.runtime.backend import Device, Limits, Memory
from lanewise.runtime.tasks import Task
from lanewise.support.locks import after_fork

if TYPE_CHECKING:
    from lanewise.backends.gpu.grid import Grid
    from lanewise.config import Options

cl: Any = None  # pyopencl, once `find_devices` has loaded it

_DRIVERS = "install your GPU vendor's OpenCL driver, or PoCL for the CPU (Debian: pocl-opencl-icd)"
_OFFSET = struct.Struct("q")
#: OpenCL has no addresses, so ours hold an allocation's number above this many bits of offset.
_OFFSET_BITS = 40
_POCL = "Portable Computing Language"
_is_forked = False


@after_fork
def _note_fork() -> None:
    global _is_forked
    _is_forked = cl is not None


def _require_driver() -> None:
    if _is_forked:  # its threads stayed in the parent, and a call would wait for them for ever
        raise DeviceError(
            "OpenCL does not survive a fork, and the parent of this process has used it",
            help='start processes with `multiprocessing.get_context("spawn")`, or use "cpu" here',
        )


def find_devices() -> list[Device]:
    global cl
    try:
        import pyopencl as cl
    except ImportError as error:
        raise DeviceError(
            f"pyopencl cannot be imported: {error}",
            help="install the extra lanewise[opencl], which is `pip install pyopencl`",
        ) from None
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        raise DeviceError("no OpenCL driver is installed", help=_DRIVERS) from None
    found = [each for platform in platforms for each in _usable_devices(platform)]
    if not found:
        raise DeviceError("no OpenCL driver has a device that it can compile for", help=_DRIVERS)
    found.sort(key=lambda raw: bool(raw.type & cl.device_type.CPU))
    return [OpenCLDevice(index, raw) for index, raw in enumerate(found)]


def _usable_devices(platform: Any) -> list[Any]:
    try:
        devices = platform.get_devices()
    except cl.Error:
        return []
    return [
        raw for raw in devices if raw.available and raw.compiler_available and raw.endian_little
    ]


def _as_our_error(error: Any) -> Exception:
    if isinstance(error, cl.MemoryError) or error.code == cl.status_code.OUT_OF_HOST_MEMORY:
        return OutOfMemoryError(
            f"the OpenCL device has too little free memory: {error}",
            help="delete arrays that are no longer needed, or work in smaller pieces",
        )
    return DeviceError(f"the OpenCL driver failed: {error}")


@contextmanager
def _driver_errors() -> Iterator[None]:
    _require_driver()
    try:
        yield
    except cl.Error as error:
        raise _as_our_error(error) from None


def _has_memory_model(raw: Any) -> bool:
    """Whether the device's OpenCL C has sequentially consistent fences of device scope."""
    if not raw.version.startswith("OpenCL 3"):  # some of version 1.2 claim a newer language
        return raw.version.startswith("OpenCL 2") and raw.opencl_c_version.startswith("OpenCL C 2")
    features = {feature.name for feature in raw.opencl_c_features}
    return {"__opencl_c_atomic_order_seq_cst", "__opencl_c_atomic_scope_device"} <= features


def _thread_stack_size() -> int:
    """The stack of a thread that a driver starts, or the least that is usual."""
    if sys.platform != "linux":
        return 512 * 1024
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_STACK)
    return 2 * 1024 * 1024 if limit == resource.RLIM_INFINITY else limit


class OpenCLDevice(GpuDevice):
    backend = "opencl"
    #: Some drivers count the threads along an axis in 32 bits, and NVIDIA's has CUDA's limits.
    max_blocks = (1 << 18, 65535, 65535)
    private_memory = 256 * 1024

    def __init__(self, index: int, raw: Any) -> None:
        self.index, self.raw = index, raw
        self.kind = "cpu" if raw.type & cl.device_type.CPU else "gpu"
        self.name, self.vendor = raw.name.strip(), raw.vendor.strip()
        self.driver = f"{raw.platform.name} {raw.driver_version}"
        extensions = set(raw.extensions.split())
        threads = min(raw.max_work_group_size, raw.max_work_item_sizes[0])
        is_nvidia = "cl_nv_compiler_options" in extensions
        self.limits = Limits(
            max_group_size=threads,
            max_group_shape=(threads, threads, threads),
            local_memory=raw.local_mem_size - 16 * is_nvidia,  # its driver adds a few bytes
            global_memory=raw.global_mem_size,
            cache=raw.global_mem_cache_size,
            compute_units=raw.max_compute_units,
            float64="cl_khr_fp64" in extensions,
            atomic64={"cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"} <= extensions,
        )
        self.constant_memory = raw.max_constant_buffer_size
        self.dialect, self._options = dialects.OPENCL, ["-w"]
        if self.limits.atomic64:
            self.dialect = dialects.with_wide_atomics(self.dialect)
        if is_nvidia:
            self.dialect = dialects.with_ptx(self.dialect)
            self._options.append("-cl-nv-verbose")  # logs the registers
        elif _has_memory_model(raw):
            self.dialect = dialects.with_device_fence(self.dialect)
            self._options.append(f"-cl-std=CL{raw.version.split()[1][0]}.0")
        if raw.platform.name == "rusticl":
            self.dialect = rusticl.adapted(self.dialect)
        if self.kind == "gpu":
            self.max_blocks = ((2**31 - 1) // threads, 65535, 65535)
        else:
            self.dialect = dialects.for_cpu(self.dialect)
            self.group_private_memory = _thread_stack_size() // 2
        self.target = f"opencl {self.name} {self.driver} {self.limits}"
        #: The bytes of arguments that a kernel may have. PoCL understates its limit.
        self.parameter_bytes = None if raw.platform.name == _POCL else raw.max_parameter_size
        self._numbers = itertools.count()
        self._allocations: weakref.WeakValueDictionary[int, Memory] = weakref.WeakValueDictionary()

    @cached_property
    def context(self) -> Any:
        with _driver_errors():
            return cl.Context([self.raw])

    @cached_property
    def own_stream(self) -> _OpenCLQueue:  # type: ignore[override]
        return _OpenCLQueue(self, 0)

    def _allocate(self, nbytes: int, size: int) -> Memory | None:
        if size > self.raw.max_mem_alloc_size:
            return None
        try:
            with _driver_errors():  # a driver finds that it has no room only at the first use
                buffer = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size)
                cl.enqueue_copy(self.own_stream.raw, buffer, b"\0")
        except OutOfMemoryError:
            return None
        numbers = (1 + number % (1 << 62 - _OFFSET_BITS) for number in self._numbers)
        number = next(itertools.filterfalse(self._allocations.__contains__, numbers))
        memory = self._allocations[number] = Memory(self, number << _OFFSET_BITS, nbytes, buffer)
        return memory

    def _room(self) -> str:
        largest, total = self.raw.max_mem_alloc_size, self.limits.global_memory
        return f"it has {total:,} in all, and its largest allocation is {largest:,}"

    def place(self, address: int) -> tuple[Any, int]:
        """The buffer and the offset of an address. An empty array may have none."""
        memory = self._allocations.get(address >> _OFFSET_BITS)
        return (None, 0) if memory is None else (memory.owner, address - memory.address)

    def allocate_pinned(self, nbytes: int) -> np.ndarray:
        with _driver_errors():
            buffer = cl.Buffer(self.context, cl.mem_flags.ALLOC_HOST_PTR, nbytes)
            both = cl.map_flags.READ | cl.map_flags.WRITE
            return cl.enqueue_map_buffer(self.own_stream.raw, buffer, both, 0, nbytes, np.uint8)[0]

    def write(self, memory: Memory, offset: int, data: np.ndarray) -> None:
        if data.nbytes:
            with _driver_errors():
                cl.enqueue_copy(self.own_stream.raw, memory.owner, data, dst_offset=offset)
            self.own_stream.wait()

    def read(self, memory: Memory, offset: int, out: np.ndarray) -> None:
        if out.nbytes:
            with _driver_errors():
                cl.enqueue_copy(self.own_stream.raw, out, memory.owner, src_offset=offset)

    def _new_driver_stream(self) -> DriverStream:
        return _OpenCLQueue(self, cl.command_queue_properties.PROFILING_ENABLE)

    def new_report(self, layout: records.Layout) -> program.Report:
        return _OpenCLReport(self, layout)

    def build(self, source: str, options: Options) -> Any:
        """Nothing: the drivers and pyopencl cache what they compile."""

    def load(self, binary: dict[str, Any], options: Options) -> program.Code:
        _require_driver()
        needed = program.SIZES.size + 8 * binary["word_count"] + 16 * len(binary["pointer_words"])
        needed += 16 * any(binary["layout"])
        if self.parameter_bytes is not None and needed > self.parameter_bytes:
            raise ResourceError(
                f"the kernel's arguments take {needed:,} bytes, and {self.name} allows "
                f"{self.parameter_bytes:,}",
                help="pass fewer arguments: gather arrays in one, and scalars in an array",
                requested=needed,
                limit=self.parameter_bytes,
            )
        flags = list(self._options)
        if binary["votes"] and self.raw.platform.name == _POCL:
            flags.append("-cl-opt-disable")  # its optimiser is slow and unreliable on masks
        if options.fastmath:
            flags.append("-cl-mad-enable")
        elif self.raw.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            flags.append("-cl-fp32-correctly-rounded-divide-sqrt")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", cl.CompilerWarning)  # raised for any log at all
                built = cl.Program(self.context, binary["source"]).build(flags)
        except cl.Error as error:
            raise program.rejection("the OpenCL compiler", str(error)) from None
        with _driver_errors():
            return _OpenCLCode(self, binary, built)


class _OpenCLEvent(Marker):
    def __init__(self, raw: Any) -> None:
        self.raw = raw

    def wait(self) -> None:
        with _driver_errors():
            self.raw.wait()

    def reached(self) -> bool:
        status = self.raw.command_execution_status
        if status < cl.command_execution_status.COMPLETE:
            self.wait()  # raises the failure
        return status <= cl.command_execution_status.COMPLETE

    def seconds_since(self, earlier: _OpenCLEvent) -> float:
        return (self.raw.profile.end - earlier.raw.profile.end) / 1e9


class _OpenCLQueue(DriverStream):
    def __init__(self, device: OpenCLDevice, properties: int) -> None:
        with _driver_errors():
            self.raw = cl.CommandQueue(device.context, properties=properties)

    def mark(self) -> Marker:
        with _driver_errors():
            event = cl.enqueue_marker(self.raw)
            self.raw.flush()
        return _OpenCLEvent(event)

    def wait(self) -> None:
        try:
            self.raw.finish()
        except cl.Error as error:
            raise _as_our_error(error) from None

    def wait_for(self, marker: _OpenCLEvent) -> None:
        with _driver_errors():
            cl.enqueue_barrier(self.raw, wait_for=[marker.raw])

    def copy(self, memory: Memory, offset: int, host: np.ndarray, to_device: bool) -> object:
        ends = (memory.owner, host) if to_device else (host, memory.owner)
        place = {"dst_offset" if to_device else "src_offset": offset}
        with _driver_errors():
            return cl.enqueue_copy(self.raw, *ends, is_blocking=False, **place)


class _OpenCLReport(program.Report):
    """Each launch is followed in its queue by a copy of the alarm, so the host waits only once."""

    def __init__(self, device: OpenCLDevice, layout: records.Layout) -> None:
        self.alarm, self._seen = device.allocate(8), np.zeros(8, np.uint8)
        self._copies: deque[Any] = deque(maxlen=1024)
        super().__init__(device, layout)

    def watch(self, queue: Any) -> None:
        copy = cl.enqueue_copy(queue, self._seen, self.alarm.owner, is_blocking=False)
        # Dropping a copy's event waits for it, so those of a graph's earlier runs are kept a while.
        self._copies.append(copy)

    def is_raised(self) -> bool:
        self._copies.clear()
        return any(self._seen.data)

    def clear(self) -> None:
        super().clear()
        self._seen[:] = 0
        self.device.write(self.alarm, 0, self._seen)


class _OpenCLCode(program.Code):
    device: OpenCLDevice

    def __init__(self, device: OpenCLDevice, binary: dict[str, Any], built: Any) -> None:
        super().__init__(device, binary)
        self._program, self._kernel = built, cl.Kernel(built, binary["entry"])
        # `set_arg` finds out that it was given bytes by catching a C++ exception, which is slow.
        self._set_bytes = getattr(self._kernel, "_set_arg_buf", self._kernel.set_arg)
        needed, limit = self._work_group_info("LOCAL_MEM_SIZE"), device.limits.local_memory
        if needed > limit:
            raise ResourceError(
                f"the kernel needs {needed:,} bytes of local memory, with what the driver adds to "
                f"its local arrays, and {device.name} has {limit:,}",
                help="make the local arrays smaller",
                requested=needed,
                limit=limit,
            )
        self._largest_group = self._work_group_info("WORK_GROUP_SIZE")
        if self.mapping.local_size is None:
            threads = min(self.mapping.threads, self._largest_group)
            self.mapping = self.mapping._replace(threads=1 << threads.bit_length() - 1)

    def _work_group_info(self, name: str) -> int:
        what = getattr(cl.kernel_work_group_info, name)
        return self._kernel.get_work_group_info(what, self.device.raw)

    def bind(
        self, gpu_program: program.GpuProgram, words: bytes, grids: list[Grid]
    ) -> _OpenCLLaunch:
        return _OpenCLLaunch(gpu_program, words, self, grids)

    def enqueue(self, words: bytes, grids: list[Grid], report: Any, queue: Any) -> None:
        _require_driver()
        kernel, at = self._kernel, 1
        try:
            with self.lock:
                for word in self.pointer_words:
                    buffer, offset = self.device.place(_OFFSET.unpack_from(words, 8 * word)[0])
                    kernel.set_arg(at, buffer)
                    self._set_bytes(at + 1, _OFFSET.pack(offset))
                    at += 2
                if report is not None:
                    kernel.set_arg(at, report.memory.owner)
                    kernel.set_arg(at + 1, report.alarm.owner)
                for first, blocks, threads in grids:
                    self._set_bytes(0, program.SIZES.pack(*first) + words[: self.word_bytes])
                    size = tuple(map(int.__mul__, blocks, threads))
                    cl.enqueue_nd_range_kernel(queue, kernel, size, threads)
            if report is not None:
                report.watch(queue)
        except cl.Error as error:
            raise self._refusal(error) from None

    def _refusal(self, error: Any) -> Exception:
        """Some drivers understate the largest group, so it is checked only after a failure."""
        needed, limit = self.mapping.threads, self._largest_group
        if needed <= limit or isinstance(error, cl.MemoryError):
            return _as_our_error(error)
        return ResourceError(
            f"a work-group of {needed} items is too large for this kernel on {self.device.name}",
            help=f"use groups of at most {limit} items",
            requested=needed,
            limit=limit,
        )

    def describe(self) -> Mapping[str, Any]:
        facts: dict[str, Any] = {"private_memory": self._work_group_info("PRIVATE_MEM_SIZE")}
        binary = bytes(self._program.binaries[0]).rstrip(b"\0")
        if binary.isascii():  # NVIDIA's is PTX; other drivers keep theirs opaque
            facts["assembly"] = binary.decode()
        log = self._program.get_build_info(self.device.raw, cl.program_build_info.LOG)
        if registers := re.search(r"Used (\d+) registers", log):
            facts["registers"] = int(registers[1])
        return facts


class _OpenCLLaunch(program.GpuLaunch):
    def __init__(
        self, gpu_program: program.GpuProgram, words: bytes, code: _OpenCLCode, grids: list[Grid]
    ) -> None:
        super().__init__(gpu_program, words, code)
        self._code, self._grids = code, grids

    def enqueue(self, task: Task, stream: _OpenCLQueue, report: Any = None) -> Reporter | None:
        if self.can_report:
            report = report or self.take_report()
        self._code.enqueue(task.words, self._grids, report, stream.raw)
        return report
