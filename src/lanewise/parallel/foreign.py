"""Calls from host code that need NumPy's arrays in place of `Array`s.

Numba's own functions do, and those of NumPy's that write to an argument.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np

from lanewise.errors import LaunchError
from lanewise.jit.arguments import map_arrays
from lanewise.jit.staging import clone_arrays
from lanewise.parallel.resident import arrays_in
from lanewise.runtime.array import Array
from lanewise.runtime.devices import get_device

_WRITERS = {"copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask", "at"}
_WRITERS |= {"shuffle", "permutation"}  # the latter would shuffle a read-only copy in place
_FUNCTIONS = (FunctionType, BuiltinFunctionType, MethodType, np.ufunc, type(np.copyto))


def is_numpys_writer(callee: Any, has_out: bool) -> bool:
    """Whether this is a function or a method of NumPy's that writes to an argument."""
    if not isinstance(callee, _FUNCTIONS):
        return False
    if not (has_out or getattr(callee, "__name__", None) in _WRITERS):
        return False
    owner = getattr(callee, "__self__", callee)
    modules = type(owner).__module__, getattr(callee, "__module__", None)
    return any(str(module).partition(".")[0] == "numpy" for module in modules)


def is_jitted(callee: Any) -> bool:
    return type(callee).__name__ == "CPUDispatcher"


def written_by(callee: Any, args: tuple[Any, ...], options: dict[str, Any]) -> tuple[Any, ...]:
    """The arguments that such a callee may write to."""
    given = (*args, *options.values())
    if is_jitted(callee):
        return given
    if "out" in options:
        return (options["out"],)
    return args[callee.nin :] if isinstance(callee, np.ufunc) else args[:1] or given


def call_with_views(callee: Any, /, *args: Any, **options: Any) -> Any:
    """The callee gets NumPy's views. A GPU's arrays are copied to the host, and back if written."""
    written = [*arrays_in(written_by(callee, args, options))]
    given = args, tuple(options.values())
    on_gpus = [x for x in arrays_in(given) if not x.device.is_host]
    copies = clone_arrays(on_gpus, get_device("cpu")) if on_gpus else {}

    def viewed(array: Any) -> Any:
        return np.asarray(copies.get(id(array), array)) if isinstance(array, Array) else array

    args, values = map_arrays(given, viewed)
    try:
        result = callee(*args, **dict(zip(options, values, strict=True)))
    finally:
        for array in written:
            if array.writable and not array.device.is_host:
                array[...] = copies[id(array)]
    return map_arrays(result, partial(_as_given, [(x, viewed(x)) for x in arrays_in(given)]))


def _as_given(arguments: Sequence[tuple[Array, np.ndarray]], result: np.ndarray) -> Any:
    """The Array, or its view, if `result` is in the memory that the callee got for an argument."""
    for array, on_host in arguments:
        if result.__array_interface__ == on_host.__array_interface__:
            return array
    for array, on_host in arguments:
        if not np.shares_memory(result, on_host):
            continue
        if on_host.strides != array.strides:
            raise LaunchError(
                "a function under `numba.njit` returns a view of an array whose elements lie far "
                f"apart on {array.device}, and it only had a copy of them",
                help="return a copy, or take the view outside the function",
            )
        offset = result.ctypes.data - on_host.ctypes.data
        return array._view(offset, result.shape, result.strides, result.dtype)
    return result
