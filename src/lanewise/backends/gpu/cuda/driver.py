"""Calls of the CUDA driver, and its streams and events.

All work is done in a GPU's primary context, as PyTorch's and CuPy's is. Our streams are of the
blocking kind, so the driver orders them with the default stream, which those libraries use.
"""

from __future__ import annotations

import ctypes
import struct
import sys
import weakref
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cuda.bindings import driver as api

from lanewise.backends.gpu.commands import DriverStream, Marker
from lanewise.errors import DeviceError, OutOfMemoryError
from lanewise.runtime.interop.tensors import current_streams

if TYPE_CHECKING:
    import numpy as np

    from lanewise.runtime.backend import Memory

_ADVICE = {
    "CUDA_ERROR_NOT_INITIALIZED": "CUDA does not survive a fork: start processes with `spawn`",
    "CUDA_ERROR_ILLEGAL_ADDRESS": "turn bounds checks on to find the access; CUDA can be used "
    "again only in a new process",
}
_RELAXED = int(api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)


def check(outcome: tuple[Any, ...]) -> Any:
    """The last result of a driver call."""
    status = outcome[0]
    if status == api.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise OutOfMemoryError(
            "the GPU has too little free memory",
            help="delete arrays that are no longer needed, or make private arrays smaller",
        )
    if status:
        text = api.cuGetErrorString(status)[1] or b"unknown"
        raise DeviceError(
            f"the CUDA driver failed with {status.name}: {text.decode()}",
            help=_ADVICE.get(status.name),
        )
    return outcome[-1]


class CudaContext:
    """Calls the driver for one GPU."""

    def __init__(self, index: int) -> None:
        self.index, self.device = index, check(api.cuDeviceGet(index))
        #: The driver itself, for the calls of every launch: the bindings add half a microsecond.
        self.library = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        self.spare_events: list[Any] = []

    @cached_property
    def _raw(self) -> Any:
        return check(api.cuDevicePrimaryCtxRetain(self.device))

    @cached_property
    def address(self) -> int:
        return int(self._raw)

    def attribute(self, name: str) -> int:
        attribute = getattr(api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return check(api.cuDeviceGetAttribute(attribute, self.device))

    def attempt(self, function: Callable[..., Any], *args: Any) -> Any:
        """Makes a call in this GPU's context, and leaves the thread's choice of GPU alone.

        The call is allowed even while another library captures a stream.
        """
        current = int(api.cuCtxGetCurrent()[1] or 0)
        if current == self.address and not current_streams(self.index):
            return function(*args)
        is_pushed = current != self.address
        if is_pushed and self.index == 0 and not current:
            is_pushed = False  # to other libraries, having no context means the first GPU
            api.cuCtxSetCurrent(self._raw)
        if is_pushed:
            api.cuCtxPushCurrent(self._raw)
        mode = ctypes.byref(ctypes.c_int(_RELAXED))
        self.library.cuThreadExchangeStreamCaptureMode(mode)
        try:
            return function(*args)
        finally:
            self.library.cuThreadExchangeStreamCaptureMode(mode)
            if is_pushed:
                api.cuCtxPopCurrent()

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        outcome = self.attempt(function, *args)
        return check(outcome) if outcome[0] else outcome[-1]

    def retry(self, function: Callable[..., int], *args: Any) -> None:
        """Makes a direct call again that has failed, perhaps only for want of the context."""
        check((api.CUresult(self.attempt(function, *args)),))

    def release_with(self, owner: object, function: Callable[..., Any], *args: Any) -> None:
        """Calls the driver when `owner` dies. At exit the driver cleans up by itself."""
        weakref.finalize(owner, self.attempt, function, *args).atexit = False


class CudaEvent(Marker):
    raw: Any = None

    def __init__(self, context: CudaContext, stream: Any) -> None:
        self._context = context
        try:
            self.raw = context.spare_events.pop()
        except IndexError:
            self.raw = context.call(api.cuEventCreate, 0)
        if api.cuEventRecord(self.raw, stream)[0]:
            context.call(api.cuEventRecord, self.raw, stream)

    def __del__(self) -> None:
        if self.raw is not None:
            self._context.spare_events.append(self.raw)

    def wait(self) -> None:
        self._context.call(api.cuEventSynchronize, self.raw)

    def reached(self) -> bool:
        outcome = self._context.attempt(api.cuEventQuery, self.raw)
        return outcome[0] != api.CUresult.CUDA_ERROR_NOT_READY and not check(outcome)

    def seconds_since(self, earlier: CudaEvent) -> float:
        return self._context.call(api.cuEventElapsedTime, earlier.raw, self.raw) / 1000


class CudaStream(DriverStream):
    is_foreign = True  # unless `create` made it

    def __init__(self, context: CudaContext, handle: int) -> None:
        self._context, self.handle, self.raw = context, handle, api.CUstream(handle)
        self._synchronize, self._pointer = (
            context.library.cuStreamSynchronize,
            ctypes.c_void_p(handle),
        )
        #: The end of a CUlaunchConfig: the stream, and no attributes.
        self.config = struct.pack("PPQ", handle, 0, 0)

    @classmethod
    def create(cls, context: CudaContext, is_blocking: bool = True) -> CudaStream:
        raw = context.call(api.cuStreamCreate, int(not is_blocking))
        stream = cls(context, int(raw))
        stream.is_foreign = False
        context.release_with(stream, api.cuStreamDestroy, raw)
        return stream

    @cached_property
    def relay(self) -> Any:
        from lanewise.backends.gpu.cuda.relay import Relay
        from lanewise.backends.native.loader import address_of

        library = self._context.library
        functions = library.cuCtxSetCurrent, library.cuLaunchKernelEx, library.cuGraphLaunch
        return Relay(self._context.address, self.handle, *map(address_of, functions))

    def flush(self) -> None:
        """Whatever else goes in the stream must first let the relay catch up."""
        if "relay" in vars(self) and (status := self.relay.flush()):
            check((api.CUresult(status),))

    def mark(self) -> CudaEvent:
        self.flush()
        return CudaEvent(self._context, self.raw)

    def wait(self) -> None:
        if self._synchronize(self._pointer):
            self._context.retry(self._synchronize, self._pointer)

    def wait_for(self, marker: CudaEvent) -> None:
        self.flush()
        self._context.call(api.cuStreamWaitEvent, self.raw, marker.raw, 0)

    def copy(self, memory: Memory, offset: int, host: np.ndarray, to_device: bool) -> None:
        self.move(memory.address + offset, host.ctypes.data, host.nbytes, to_device)

    def move(self, address: int, host: int, nbytes: int, to_device: bool) -> None:
        if to_device:
            self._context.call(api.cuMemcpyHtoDAsync, address, host, nbytes, self.raw)
        else:
            self._context.call(api.cuMemcpyDtoHAsync, host, address, nbytes, self.raw)

    def finish(self) -> None:
        """As `wait`, but it is allowed while another library captures a stream."""
        self._context.call(api.cuStreamSynchronize, self.raw)

    def is_captured(self) -> bool:
        return bool(self._context.call(api.cuStreamIsCapturing, self.raw))
