"""What `numba.cuda` programs also take from `numba`, for when it is not installed."""

from __future__ import annotations

from importlib import import_module
from types import FunctionType
from typing import Any

__all__ = ["jit", "njit"]


def njit(function_or_signature: Any = None, **options: Any) -> Any:
    """Leaves the function as it is: a kernel compiles it, and the host runs it as plain Python."""
    if isinstance(function_or_signature, FunctionType):
        return function_or_signature
    return lambda function: function


jit = njit


def find(name: str) -> Any:
    if name in ("vectorize", "guvectorize"):
        return getattr(import_module("numba.cuda"), name)
    return NotImplemented
