"""Numba's rules, with what its CUDA target changes."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from lanewise.compat.cuda.builtins import REPLACED
from lanewise.compat.dialect import NumbaDialect
from lanewise.frontend.dialect import is_numbas
from lanewise.frontend.function import DeviceFunction
from lanewise.ir import nodes as ir


class CudaDialect(NumbaDialect):
    """A few built-in functions differ, and more of Numba's objects can be captured."""

    def resolve(self, captured: Any) -> Any:
        if id(captured) in REPLACED:
            return REPLACED[id(captured)]
        if is_numbas(captured) and type(captured).__name__ == "Record":
            return captured.dtype
        if is_numbas(captured) and type(captured).__name__ == "DUFunc":
            return captured._dispatcher.py_func
        return super().resolve(captured)

    def __reduce__(self) -> str:
        return "CUDA"


CUDA = CudaDialect()


def cuda_func(body: Callable[..., Any]) -> DeviceFunction[..., Any]:
    """A device function with these rules."""
    return DeviceFunction(body, dialect=CUDA)


class Compilation:
    """What one kernel's translation is told about its launch, and what it finds out."""

    def __init__(self, shared_bytes: int = 0) -> None:
        self.shared_bytes = shared_bytes
        #: The types in which the kernel sees its dynamic shared memory. The first is the buffer's.
        self.shared_types: list[np.dtype] = []
        #: Whether a warp function may be meant for only some of a warp's threads.
        self.has_masks = False
        #: The ids and sizes, which are int32 to Numba. In int64 they make better addresses.
        self.ids: list[ir.Value] = []


current: ContextVar[Compilation | None] = ContextVar("compilation", default=None)


def compilation() -> Compilation:
    """The one under way. A native kernel that calls these functions gets a blank one."""
    return current.get() or Compilation()
