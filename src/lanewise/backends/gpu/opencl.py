"""Any OpenCL device of version 1.2 or later, through pyopencl."""

from __future__ import annotations

import gc
import re
import struct
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.backends.gpu import dialects, program, records
from lanewise.errors import DeviceError, OutOfMemoryError, ResourceError
from lanewise.runtime.backend import Device, Limits, Marker, Memory, Stream

if TYPE_CHECKING:
    from lanewise.backends.gpu.grid import Grid
    from lanewise.config import Options

cl: Any = None  # pyopencl, once `find_devices` has loaded it

_DRIVERS = "install your GPU vendor's OpenCL driver, or PoCL for the CPU (Debian: pocl-opencl-icd)"
_OFFSET = struct.Struct("q")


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


def _translated(error: Any) -> Exception:
    if isinstance(error, cl.MemoryError) or error.code == cl.status_code.OUT_OF_HOST_MEMORY:
        return OutOfMemoryError(
            f"the OpenCL device has too little free memory: {error}",
            help="delete arrays that are no longer needed, or work in smaller pieces",
        )
    return DeviceError(f"the OpenCL driver failed: {error}")


@contextmanager
def _driver_errors() -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise _translated(error) from None


def _has_memory_model(raw: Any) -> bool:
    """Whether the device's OpenCL C has sequentially consistent fences of device scope."""
    if raw.opencl_c_version.startswith("OpenCL C 2"):
        return True
    if not raw.version.startswith("OpenCL 3"):
        return False
    features = {feature.name for feature in raw.opencl_c_features}
    return {"__opencl_c_atomic_order_seq_cst", "__opencl_c_atomic_scope_device"} <= features


def _thread_stack_size() -> int:
    """The stack of a thread that a driver starts, or the least that is usual."""
    if sys.platform != "linux":
        return 512 * 1024
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_STACK)
    return 2 * 1024 * 1024 if limit == resource.RLIM_INFINITY else limit


class OpenCLDevice(program.GpuDevice):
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
        if self.kind == "gpu":
            self.max_blocks = ((2**31 - 1) // threads, 65535, 65535)
        else:
            self.dialect = dialects.for_cpu(self.dialect)
            self.group_private_memory = _thread_stack_size() // 2
        self.target = f"opencl {self.name} {self.driver} {self.limits}"
        self._next_address, self._lock = 1 << 16, threading.Lock()

    @cached_property
    def context(self) -> Any:
        with _driver_errors():
            return cl.Context([self.raw])

    @cached_property
    def own_stream(self) -> _Queue:  # type: ignore[override]
        return _Queue(self, 0)

    def allocate(self, nbytes: int) -> Memory:
        largest = self.raw.max_mem_alloc_size
        if nbytes > largest:
            raise program.out_of_memory(self, nbytes, f"its largest allocation is {largest:,}")
        buffer = self._commit(nbytes)
        if buffer is None:
            gc.collect()
            buffer = self._commit(nbytes)
        if buffer is None:
            room = f"too few of its {self.limits.global_memory:,} are free"
            raise program.out_of_memory(self, nbytes, room)
        with self._lock:  # OpenCL has no addresses, so we deal some out
            address = self._next_address
            self._next_address += (nbytes // 256 + 2) * 256
        return Memory(self, address, nbytes, buffer)

    def _commit(self, nbytes: int) -> Any:
        """A buffer, or None. A driver finds out that it has no room only when one is first used."""
        try:
            with _driver_errors():
                buffer = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, max(nbytes, 1))
                cl.enqueue_copy(self.own_stream.raw, buffer, b"\0")
        except OutOfMemoryError:
            return None
        return buffer

    def write(self, memory: Memory, offset: int, data: np.ndarray) -> None:
        if data.nbytes:
            with _driver_errors():
                cl.enqueue_copy(self.own_stream.raw, memory.owner, data, dst_offset=offset)
            self.own_stream.wait()

    def read(self, memory: Memory, offset: int, out: np.ndarray) -> None:
        if out.nbytes:
            with _driver_errors():
                cl.enqueue_copy(self.own_stream.raw, out, memory.owner, src_offset=offset)

    def new_stream(self) -> Stream:
        return _Queue(self, cl.command_queue_properties.PROFILING_ENABLE)

    def new_report(self, layout: records.Layout) -> program.Report:
        return _Report(self, layout)

    def build(self, source: str, options: Options) -> Any:
        """Nothing: the drivers and pyopencl cache what they compile."""

    def load(self, binary: dict[str, Any], options: Options) -> program.Code:
        flags = list(self._options)
        if binary["votes"] and self.raw.platform.name == "Portable Computing Language":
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
            return _Code(self, binary, built)


class _Event(Marker):
    def __init__(self, raw: Any) -> None:
        self.raw = raw

    def wait(self) -> None:
        with _driver_errors():
            self.raw.wait()

    def reached(self) -> bool:
        return self.raw.command_execution_status <= cl.command_execution_status.COMPLETE

    def seconds_since(self, earlier: Marker) -> float:
        assert isinstance(earlier, _Event)
        return (self.raw.profile.end - earlier.raw.profile.end) / 1e9


class _Queue(program.GpuStream):
    def __init__(self, device: OpenCLDevice, properties: int) -> None:
        with _driver_errors():
            self.raw = cl.CommandQueue(device.context, properties=properties)

    def mark(self) -> Marker:
        with _driver_errors():
            event = cl.enqueue_marker(self.raw)
            self.raw.flush()
        return _Event(event)

    def wait(self) -> None:
        try:
            self.raw.finish()
        except cl.Error as error:
            raise _translated(error) from None

    def wait_for(self, marker: Marker) -> None:
        assert isinstance(marker, _Event)
        with _driver_errors():
            cl.enqueue_barrier(self.raw, wait_for=[marker.raw])


class _Report(program.Report):
    """Each launch is followed in its queue by a copy of the alarm, so the host waits only once."""

    def __init__(self, device: OpenCLDevice, layout: records.Layout) -> None:
        self.alarm, self._seen = device.allocate(8), np.zeros(8, np.uint8)
        self._copy = None
        super().__init__(device, layout)

    def watch(self, queue: Any) -> None:
        self._copy = cl.enqueue_copy(queue, self._seen, self.alarm.owner, is_blocking=False)

    def is_raised(self) -> bool:
        return any(self._seen.data)

    def clear(self) -> None:
        super().clear()
        self.device.write(self.alarm, 0, np.zeros(8, np.uint8))


class _Code(program.Code):
    device: OpenCLDevice

    def __init__(self, device: OpenCLDevice, binary: dict[str, Any], built: Any) -> None:
        super().__init__(device, binary)
        self._program, self._kernel = built, cl.Kernel(built, binary["entry"])
        # `set_arg` finds out that it was given bytes by catching a C++ exception, which is slow.
        self._set_bytes = getattr(self._kernel, "_set_arg_buf", self._kernel.set_arg)
        needed, limit = self._ask("LOCAL_MEM_SIZE"), device.limits.local_memory
        if needed > limit:
            raise ResourceError(
                f"the kernel needs {needed:,} bytes of local memory, with what the driver adds to "
                f"its local arrays, and {device.name} has {limit:,}",
                help="make the local arrays smaller",
                requested=needed,
                limit=limit,
            )
        self._largest_group = self._ask("WORK_GROUP_SIZE")
        if self.mapping.local_size is None:
            threads = min(self.mapping.threads, self._largest_group)
            self.mapping = self.mapping._replace(threads=1 << threads.bit_length() - 1)

    def _ask(self, name: str) -> int:
        what = getattr(cl.kernel_work_group_info, name)
        return self._kernel.get_work_group_info(what, self.device.raw)

    def bind(self, words: bytes, grid: Grid) -> Any:
        addresses = [_OFFSET.unpack_from(words, 8 * word)[0] for word in self.pointer_words]
        size = tuple(map(int.__mul__, grid.blocks, grid.threads))
        return self.struct(words, grid), addresses, size, grid.threads

    def enqueue(
        self, bound: list[Any], memories: Sequence[Memory | None], report: Any, stream: Any
    ) -> None:
        kernel, at = self._kernel, 1
        try:
            with self.lock:
                for address in bound[0][1]:
                    buffer, offset = _place(address, memories)
                    kernel.set_arg(at, buffer)
                    self._set_bytes(at + 1, _OFFSET.pack(offset))
                    at += 2
                if report is not None:
                    kernel.set_arg(at, report.memory.owner)
                    kernel.set_arg(at + 1, report.alarm.owner)
                for launch, _, size, threads in bound:
                    self._set_bytes(0, launch)
                    cl.enqueue_nd_range_kernel(stream.raw, kernel, size, threads)
            if report is not None:
                report.watch(stream.raw)
        except cl.Error as error:
            raise self._refusal(error) from None

    def _refusal(self, error: Any) -> Exception:
        """Some drivers understate the largest group, so it is only believed once a launch fails."""
        needed, limit = self.mapping.threads, self._largest_group
        if needed <= limit or isinstance(error, cl.MemoryError):
            return _translated(error)
        return ResourceError(
            f"a work-group of {needed} items is too large for this kernel on {self.device.name}",
            help=f"use groups of at most {limit} items",
            requested=needed,
            limit=limit,
        )

    def describe(self) -> Mapping[str, Any]:
        facts: dict[str, Any] = {"private_memory": self._ask("PRIVATE_MEM_SIZE")}
        binary = bytes(self._program.binaries[0]).rstrip(b"\0")
        if binary.isascii():  # NVIDIA's is PTX; other drivers keep theirs opaque
            facts["assembly"] = binary.decode()
        log = self._program.get_build_info(self.device.raw, cl.program_build_info.LOG)
        if registers := re.search(r"Used (\d+) registers", log):
            facts["registers"] = int(registers[1])
        return facts


def _place(address: int, memories: Sequence[Memory | None]) -> tuple[Any, int]:
    """The buffer and the offset of an address. An empty array may have none."""
    for memory in memories:
        if memory is not None and 0 <= address - memory.address <= memory.nbytes:
            return memory.owner, address - memory.address
    return None, 0
