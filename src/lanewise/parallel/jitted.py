"""Calls of Numba's own functions from host code, where the arguments have `Array`s."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from lanewise.errors import LaunchError
from lanewise.jit.arguments import map_arrays
from lanewise.jit.staging import clone_arrays
from lanewise.parallel.resident import arrays_in
from lanewise.runtime.array import Array
from lanewise.runtime.devices import get_device


def is_jitted(callee: Any) -> bool:
    return type(callee).__name__ == "CPUDispatcher"


def call_jitted(callee: Any, /, *args: Any, **options: Any) -> Any:
    """Numba gets NumPy's views. The arrays of a GPU are copied to the host, and back."""
    given = args, tuple(options.values())
    on_gpus = [x for x in arrays_in(given) if not x.device.is_host]
    copies = clone_arrays(on_gpus, get_device("cpu")) if on_gpus else {}

    def viewed(array: Any) -> Any:
        return np.asarray(copies.get(id(array), array)) if isinstance(array, Array) else array

    args, values = map_arrays(given, viewed)
    try:
        result = callee(*args, **dict(zip(options, values, strict=True)))
    finally:
        for array in on_gpus:
            if array.writable:
                array[...] = copies[id(array)]
    return map_arrays(result, partial(_as_given, [(x, viewed(x)) for x in arrays_in(given)]))


def _as_given(arguments: Sequence[tuple[Array, np.ndarray]], result: np.ndarray) -> Any:
    """The Array, or its view, if `result` is in the memory that Numba got for an argument."""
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
