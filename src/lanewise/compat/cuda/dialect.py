"""Numba's rules, with what its CUDA target changes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from lanewise.compat.cuda.builtins import REPLACED
from lanewise.compat.cuda.overloads import overloaded
from lanewise.compat.dialect import NumbaDialect
from lanewise.errors import CompileError
from lanewise.frontend.captured import Computed
from lanewise.frontend.context import Context
from lanewise.frontend.dialect import is_numbas
from lanewise.frontend.function import DeviceFunction
from lanewise.frontend.intrinsics.table import function
from lanewise.frontend.translate import _ArgumentReader
from lanewise.ir import nodes as ir
from lanewise.runtime.array import Array


class CudaDialect(NumbaDialect):
    """A few built-in functions differ, and more of Numba's objects can be captured."""

    zeroes_unassigned = True

    def resolve(self, captured: Any) -> Any:
        if id(captured) in REPLACED:
            return REPLACED[id(captured)]
        if is_numbas(captured) and type(captured).__name__ == "Record":
            return captured.dtype
        if is_numbas(captured) and type(captured).__name__ == "DUFunc":
            return captured._dispatcher.py_func
        if is_numbas(captured) and not isinstance(captured, type) and hasattr(captured, "py_func"):
            return captured.py_func  # Numba compiles it for CUDA, and ignores its signatures
        if isinstance(captured, Array) or _is_foreign_array(captured):
            return Computed(partial(_device_array, _Captured(captured)))
        return overloaded(super().resolve(captured))

    def __reduce__(self) -> str:
        return "CUDA"


class DebugDialect(CudaDialect):
    """That of a function with `debug=True`."""

    checks_float_division = True

    def __reduce__(self) -> str:
        return "CUDA_DEBUG"


CUDA, CUDA_DEBUG = CudaDialect(), DebugDialect()


def cuda_func(body: Callable[..., Any]) -> DeviceFunction[..., Any]:
    """A device function with these rules."""
    return DeviceFunction(body, dialect=CUDA)


class Compilation:
    """What one kernel's translation is told about its launch, and what it finds out."""

    def __init__(self, shared_bytes: int = 0, arrays: Sequence[Any] = ()) -> None:
        self.shared_bytes = shared_bytes
        #: The device arrays that the kernel captures. A launch passes them as a last argument.
        self.arrays = arrays
        #: The narrowest type in which the kernel has seen its dynamic shared memory so far.
        self.shared_type: np.dtype | None = None
        #: Whether a warp function may be meant for only some of a warp's threads.
        self.has_masks = False
        #: The ids and sizes, which are int32 to Numba. In int64 they make better addresses.
        self.ids: list[ir.Value] = []


current: ContextVar[Compilation | None] = ContextVar("compilation", default=None)


def compilation() -> Compilation:
    """The one under way. A native kernel that calls these functions gets a blank one."""
    return current.get() or Compilation()


class NarrowerViewError(CompileError):
    """`Compilation.shared_type` has changed, so the translation must start again."""


class CapturedArrayError(CompileError):
    """A kernel captures `array`, and the launch did not pass it. Ours then do, and try again."""

    array: Any


class _Captured:
    def __init__(self, array: Any) -> None:
        self.array = array


def _is_foreign_array(value: Any) -> bool:
    own = getattr(value, "__dict__", ())  # asking the object itself could wait for its stream
    name = "__cuda_array_interface__"
    return not isinstance(value, type) and (hasattr(type(value), name) or name in own)


def _device_array(captured: _Captured) -> Any:
    return captured.array


@function(_device_array)
def _find_argument(context: Context, captured: _Captured) -> Any:
    for at, array in enumerate(compilation().arrays):
        if array is captured.array:
            reader = _ArgumentReader(context)  # type: ignore[arg-type]
            return [reader.take("captured", arg) for arg in context.signature.args][-1][at]
    raise CapturedArrayError(
        "only a `cuda.jit` kernel can capture a device array",
        help="pass it as an argument",
        array=captured.array,
    )
