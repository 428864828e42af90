"""The names that lanewise cannot offer. A program may import them, and fails if it calls one."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from lanewise.errors import CompileError

__all__ = ["cg", "declare_device"]


class UnsupportedError(CompileError, NotImplementedError, AttributeError):
    """A part of `numba.cuda` that lanewise does not have."""


def refused(name: str, help: str) -> Any:
    """A function that raises when the host calls it, or when a kernel that calls it is compiled."""
    message = f"lanewise does not support `cuda.{name}`"

    def refuse(*args: Any, **kwargs: Any) -> None:
        raise UnsupportedError(message, help=help)

    return refuse


_WAYS_OUT = {
    "compile compile_all compile_for_current_device compile_ptx compile_ptx_for_current_device": (
        "`kernel.inspect(...)` has the code for a launch"
    ),
    "open_ipc_array": "pass the values through the host, or use PyTorch's or CuPy's sharing",
    "set_memory_manager": "allocate with that library, and pass its arrays to the kernels",
}
_REFUSED = {
    name: refused(name, help) for names, help in _WAYS_OUT.items() for name in names.split()
}

cg = SimpleNamespace(
    this_grid=refused("cg.this_grid", "end the kernel where the grid syncs, and launch another")
)
extending = {
    name: refused(f"extending.{name}", "write a device function, which can test types")
    for name in ("intrinsic", "overload_attribute", "overload_method")
}


def declare_device(name: str, *args: Any, **kwargs: Any) -> Any:
    return refused(f"declare_device({name!r})", "write the linked code as a device function")


class LinkableCode:
    """Code in another language. It is never linked, since no kernel can call into it."""

    def __init__(self, data: Any, name: str | None = None, *args: Any, **kwargs: Any) -> None:
        self.data, self.name = data, name


def find(name: str) -> Any:
    if name in (
        "Archive",
        "CUSource",
        "Cubin",
        "Fatbin",
        "LTOIR",
        "LinkableCode",
        "Object",
        "PTXSource",
    ):
        return LinkableCode
    return _REFUSED.get(name, NotImplemented)
