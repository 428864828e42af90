"""The names that `numba.cuda` takes from Numba, and the inner modules that programs use."""

from __future__ import annotations

from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np

from lanewise.compat.cuda import devices, kernels, refusals, streams
from lanewise.errors import DeviceError, KernelError
from lanewise.runtime.memory.dtypes import as_dtype

__all__ = ["HAS_NUMBA", "KernelRuntimeError", "implementation", "types"]

_numba, types = import_module("numba"), import_module("numba.core.types")
HAS_NUMBA = not getattr(_numba, "__version__", "").endswith("lanewise")
KernelRuntimeError, implementation = KernelError, "lanewise"


def find(name: str) -> Any:
    if name in ("devicearray", "devices", "driver"):
        return import_module(f"numba.cuda.cudadrv.{name}")
    if name == "bfloat16":
        return as_dtype(name).type
    return getattr(types, name, np.float16 if name in ("float16", "f2") else NotImplemented)


def _forwarded(module: str, **own: Any) -> SimpleNamespace:
    """A module with the names of one of Numba's, and some of its own."""

    def find(name: str) -> Any:
        try:
            return getattr(import_module(module), name)
        except (ImportError, AttributeError):
            return NotImplemented

    return SimpleNamespace(__all__=[*own], find=find, **own)


class NumbaPerformanceWarning(Warning):
    """Programs silence this, and lanewise never gives it."""


numba_types = _forwarded("numba.core.types")
errors = _forwarded("numba.core.errors")
if not HAS_NUMBA:
    errors = _forwarded("numba.core.errors", NumbaPerformanceWarning=NumbaPerformanceWarning)
extending = _forwarded("numba.extending", **refusals.extending)
numpy_support = _forwarded("numba.np.numpy_support")
#: Programs may read and set these, and they have no effect.
config = SimpleNamespace(
    CUDA_ARRAY_INTERFACE_SYNC=1,
    CUDA_LOW_OCCUPANCY_WARNINGS=0,
    CUDA_WARN_ON_IMPLICIT_COPY=0,
    ENABLE_CUDASIM=0,
)
dispatcher = SimpleNamespace(CUDADispatcher=kernels.CUDADispatcher)
driver_errors = SimpleNamespace(
    CudaAPIError=DeviceError, CudaDriverError=DeviceError, CudaSupportError=DeviceError
)
driver = SimpleNamespace(
    **vars(driver_errors),
    Device=devices.CudaDevice,
    Event=streams.CudaEvent,
    Stream=streams.CudaStream,
)
contexts = SimpleNamespace(
    get_context=devices.current_context,
    gpus=devices.gpus,
    require_context=devices.require_context,
    reset=devices.close,
)
