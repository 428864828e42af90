"""NVIDIA GPUs, through the CUDA driver.

All work is done in a GPU's primary context, and launches without a queue go in its legacy default
stream. PyTorch and CuPy use both by default, so their arrays work in place and in order.
"""

from __future__ import annotations

import ctypes
import gc
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lanewise.backends.gpu import dialects, nvrtc, program, records
from lanewise.errors import DeviceError, OutOfMemoryError
from lanewise.runtime.backend import Device, Limits, Marker, Memory, Stream

if TYPE_CHECKING:
    import numpy as np

    from lanewise.backends.gpu.grid import Grid
    from lanewise.config import Options

driver: Any = None  # cuda.bindings.driver, once `find_devices` has loaded it

_LEGACY_STREAM = 1
#: Older GPUs cannot pass a barrier once some of a warp's threads have left.
_OLDEST_ARCHITECTURE = 70
#: The share of a GPU's memory that stays in our pool when it is free, away from other libraries.
_POOL_SHARE = 1 / 8
_FIRST_BYTES, _REPORT_BYTES = 24, 16
_NO_REPORT = bytes(_REPORT_BYTES)


def find_devices() -> list[Device]:
    global driver
    try:
        from cuda.bindings import driver
    except ImportError:
        raise DeviceError("cuda-bindings is not installed", help=nvrtc.INSTALL) from None
    needs = "the CUDA back end needs an NVIDIA GPU and its driver"
    try:
        (status,) = driver.cuInit(0)
    except (OSError, RuntimeError):
        raise DeviceError("NVIDIA's driver (libcuda) is not installed", help=needs) from None
    if status:
        raise DeviceError(f"NVIDIA's driver has no GPU to offer: {status.name}", help=needs)
    compiler, version = nvrtc.Compiler(), _check(driver.cuDriverGetVersion())
    if version // 1000 < compiler.version[0]:
        raise DeviceError(
            f"the driver is for CUDA {version // 1000}, and NVRTC needs {compiler.version[0]}",
            help="update NVIDIA's driver",
        )
    name = f"CUDA {version // 1000}.{version % 1000 // 10}"
    return [CudaDevice(at, compiler, name) for at in range(_check(driver.cuDeviceGetCount()))]


def _check(outcome: tuple[Any, ...]) -> Any:
    """The last result of a driver call."""
    status = outcome[0]
    if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise OutOfMemoryError(
            "the GPU has too little free memory",
            help="delete arrays that are no longer needed, or make private arrays smaller",
        )
    if status:
        text = driver.cuGetErrorString(status)[1] or b"unknown"
        raise DeviceError(
            f"the CUDA driver failed with {status.name}: {text.decode()}",
            help=_ADVICE.get(status.name),
        )
    return outcome[-1]


_ADVICE = {
    "CUDA_ERROR_NOT_INITIALIZED": "CUDA does not survive a fork: start processes with `spawn`",
    "CUDA_ERROR_ILLEGAL_ADDRESS": "turn bounds checks on to find the access; CUDA can be used "
    "again only in a new process",
}


class CudaDevice(program.GpuDevice):
    backend, kind, vendor = "cuda", "gpu", "NVIDIA"
    dialect = dialects.CUDA
    private_memory = 500 * 1024  # of 512 KiB; the compiler needs the rest

    def __init__(self, index: int, compiler: nvrtc.Compiler, version: str) -> None:
        self.index, self.driver, self._compiler = index, version, compiler
        self._handle = _check(driver.cuDeviceGet(index))
        self.name = _check(driver.cuDeviceGetName(256, self._handle)).split(b"\0")[0].decode()
        ask = self._attribute
        self._architecture = 10 * ask("COMPUTE_CAPABILITY_MAJOR") + ask("COMPUTE_CAPABILITY_MINOR")
        self.target = f"cuda sm_{self._architecture} nvrtc {compiler.version}"
        self.max_blocks = (ask("MAX_GRID_DIM_X"), ask("MAX_GRID_DIM_Y"), ask("MAX_GRID_DIM_Z"))
        threads = ask("MAX_THREADS_PER_BLOCK")
        self.limits = Limits(
            max_group_size=threads,
            max_group_shape=(threads, threads, threads),
            local_memory=ask("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
            global_memory=_check(driver.cuDeviceTotalMem(self._handle)),
            cache=ask("L2_CACHE_SIZE"),
            compute_units=ask("MULTIPROCESSOR_COUNT"),
        )
        self.constant_memory = self.limits.global_memory
        self.stream = self.own_stream = _Stream(self, driver.CUstream(_LEGACY_STREAM))

    def _attribute(self, name: str) -> int:
        attribute = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return _check(driver.cuDeviceGetAttribute(attribute, self._handle))

    @cached_property
    def context(self) -> Any:
        return _check(driver.cuDevicePrimaryCtxRetain(self._handle))

    @cached_property
    def _pool(self) -> Any:
        """The driver's pooling allocator, or None where it has none."""
        if not self._attribute("MEMORY_POOLS_SUPPORTED"):
            return None
        properties = driver.CUmemPoolProps()
        properties.allocType = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        properties.location.id = self.index
        pool = self.call(driver.cuMemPoolCreate, properties)
        threshold = driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
        kept = driver.cuuint64_t(int(self.limits.global_memory * _POOL_SHARE))
        self.call(driver.cuMemPoolSetAttribute, pool, threshold, kept)
        return pool

    def attempt(self, function: Callable[..., Any], *args: Any) -> Any:
        """Calls the driver in this GPU's context, and leaves the thread's choice of GPU alone."""
        current = driver.cuCtxGetCurrent()[1]
        if current == self.context:
            return function(*args)
        if self.index == 0 and not int(current or 0):  # what having no context means to others
            driver.cuCtxSetCurrent(self.context)
            return function(*args)
        driver.cuCtxPushCurrent(self.context)
        try:
            return function(*args)
        finally:
            driver.cuCtxPopCurrent()

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        outcome = self.attempt(function, *args)
        return _check(outcome) if outcome[0] else outcome[-1]

    def release_with(self, owner: object, function: Callable[..., Any], *args: Any) -> None:
        """Calls the driver when `owner` dies. At exit the driver cleans up by itself."""
        weakref.finalize(owner, self.attempt, function, *args).atexit = False

    def allocate(self, nbytes: int) -> Memory:
        if nbytes <= self.limits.global_memory:
            for recover in (gc.collect, None):
                try:
                    return self._allocate(nbytes)
                except OutOfMemoryError:
                    if recover:
                        recover()
                    self._trim()
        _, free, total = self.attempt(driver.cuMemGetInfo)
        raise program.out_of_memory(self, nbytes, f"{free:,} of its {total:,} are free")

    def _allocate(self, nbytes: int) -> Memory:
        pool, stream, size = self._pool, self.own_stream.raw, max(nbytes, 1)
        if pool is None:
            pointer = self.call(driver.cuMemAlloc, size)
            memory = Memory(self, int(pointer), nbytes, None)
            self.release_with(memory, driver.cuMemFree, pointer)
        else:
            # It is ready in our stream's order, which queues and exported arrays both follow.
            pointer = self.call(driver.cuMemAllocFromPoolAsync, size, pool, stream)
            memory = Memory(self, int(pointer), nbytes, None)
            self.release_with(memory, driver.cuMemFreeAsync, pointer, stream)
        return memory

    def _trim(self) -> None:
        if self._pool is not None:
            self.own_stream.wait()
            self.call(driver.cuMemPoolTrimTo, self._pool, 0)

    def write(self, memory: Memory, offset: int, data: np.ndarray) -> None:
        self.call(driver.cuMemcpyHtoD, memory.address + offset, data.ctypes.data, data.nbytes)
        self.own_stream.wait()

    def read(self, memory: Memory, offset: int, out: np.ndarray) -> None:
        self.call(driver.cuMemcpyDtoH, out.ctypes.data, memory.address + offset, out.nbytes)

    def owns(self, address: int) -> bool:
        ordinal = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        status, index = self.attempt(driver.cuPointerGetAttribute, ordinal, address)
        return not status and index == self.index

    def new_stream(self) -> Stream:
        raw = self.call(driver.cuStreamCreate, driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
        stream = _Stream(self, raw)
        self.release_with(stream, driver.cuStreamDestroy, raw)
        return stream

    def new_report(self, layout: records.Layout) -> program.Report:
        return _Report(self, layout)

    def build(self, source: str, options: Options) -> Any:
        oldest = max(_OLDEST_ARCHITECTURE, min(self._compiler.architectures))
        if self._architecture < oldest:
            raise DeviceError(
                f"{self.name} has compute capability {self._architecture / 10}, and the CUDA back "
                f"end needs {oldest / 10}",
                help='use the device "opencl:gpu"',
            )
        return tuple(self._compiler.compile(source, self._architecture, options.fastmath))

    def load(self, binary: dict[str, Any], options: Options) -> program.Code:
        return _Code(self, binary)


class _Event(Marker):
    def __init__(self, device: CudaDevice, stream: Any) -> None:
        self._device, self.raw = device, device.call(driver.cuEventCreate, 0)
        device.release_with(self, driver.cuEventDestroy, self.raw)
        device.call(driver.cuEventRecord, self.raw, stream)

    def wait(self) -> None:
        self._device.call(driver.cuEventSynchronize, self.raw)

    def reached(self) -> bool:
        (status,) = self._device.attempt(driver.cuEventQuery, self.raw)
        return status != driver.CUresult.CUDA_ERROR_NOT_READY

    def seconds_since(self, earlier: Marker) -> float:
        assert isinstance(earlier, _Event)
        return self._device.call(driver.cuEventElapsedTime, earlier.raw, self.raw) / 1000


class _Stream(program.GpuStream):
    def __init__(self, device: CudaDevice, raw: Any) -> None:
        self._device, self.raw, self.handle = device, raw, int(raw)

    def mark(self) -> Marker:
        return _Event(self._device, self.raw)

    def wait(self) -> None:
        self._device.call(driver.cuStreamSynchronize, self.raw)

    def wait_for(self, marker: Marker) -> None:
        assert isinstance(marker, _Event)
        self._device.call(driver.cuStreamWaitEvent, self.raw, marker.raw, 0)

    def follow(self, handle: int) -> None:
        self.wait_for(_Event(self._device, driver.CUstream(handle)))


class _Report(program.Report):
    """Its alarm is in the host's memory, so that reading it costs no call."""

    def __init__(self, device: CudaDevice, layout: records.Layout) -> None:
        host = device.call(driver.cuMemHostAlloc, 8, driver.CU_MEMHOSTALLOC_DEVICEMAP)
        device.release_with(self, driver.cuMemFreeHost, host)
        self._alarm = ctypes.c_uint64.from_address(host)
        super().__init__(device, layout)
        alarm = int(device.call(driver.cuMemHostGetDevicePointer, host, 0))
        self.arguments = bytes((ctypes.c_uint64 * 2)(self.memory.address, alarm))

    def is_raised(self) -> bool:
        return self._alarm.value != 0

    def clear(self) -> None:
        super().clear()
        self._alarm.value = 0


class _Code(program.Code):
    """The driver copies each argument from an address, and all of them are in one buffer.

    It holds the report's two pointers, the grid's first block, and the launch's words, which
    already have every other pointer among them.
    """

    device: CudaDevice

    def __init__(self, device: CudaDevice, binary: dict[str, Any]) -> None:
        super().__init__(device, binary)
        self._context = device.context
        self._compiled = nvrtc.Compiled(*binary["built"])
        module = device.call(driver.cuModuleLoadData, self._compiled.cubin or self._compiled.ptx)
        device.release_with(self, driver.cuModuleUnload, module)
        self._function = device.call(driver.cuModuleGetFunction, module, binary["entry"].encode())
        self._dynamic_bytes: int = binary["dynamic_bytes"]
        if self._dynamic_bytes:
            allowed = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            device.call(driver.cuFuncSetAttribute, self._function, allowed, self._dynamic_bytes)

        self._length = max([self.word_bytes, *(8 * word + 8 for word in self.pointer_words)])
        self._buffer = ctypes.create_string_buffer(_REPORT_BYTES + _FIRST_BYTES + self._length)
        start = ctypes.addressof(self._buffer)
        pointers = [start + _REPORT_BYTES + _FIRST_BYTES + 8 * word for word in self.pointer_words]
        addresses = [start + _REPORT_BYTES, *pointers, start, start + 8]
        self._addresses = (ctypes.c_void_p * len(addresses))(*addresses)
        self._arguments = ctypes.addressof(self._addresses)

    def bind(self, words: bytes, grid: Grid) -> Any:
        data = self.struct(words, grid) + words[self.word_bytes : self._length]
        return data, self._function, *grid.blocks, *grid.threads, self._dynamic_bytes

    def enqueue(
        self, bound: list[Any], memories: Sequence[Memory | None], report: Any, stream: Any
    ) -> None:
        if driver.cuCtxGetCurrent()[1] != self._context:  # spares the usual case a call
            self.device.call(driver.cuCtxGetDevice)  # raises if the context cannot be entered
            return self.device.attempt(self.enqueue, bound, memories, report, stream)
        head = _NO_REPORT if report is None else report.arguments
        with self.lock:
            for data, function, x, y, z, i, j, k, local in bound:
                self._buffer.raw = head + data
                outcome = driver.cuLaunchKernel(
                    function, x, y, z, i, j, k, local, stream.raw, self._arguments, 0
                )
                if outcome[0]:
                    _check(outcome)

    def describe(self) -> Mapping[str, Any]:
        def ask(name: str) -> int:
            attribute = getattr(driver.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
            return self.device.call(driver.cuFuncGetAttribute, attribute, self._function)

        return {
            "assembly": self._compiled.ptx.rstrip(b"\0").decode(),
            "registers": ask("NUM_REGS"),
            "private_memory": ask("LOCAL_SIZE_BYTES"),
        }
