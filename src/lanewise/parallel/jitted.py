"""Calls of Numba's own functions from host code, where the arguments have `Array`s."""

from __future__ import annotations

from typing import Any

import numpy as np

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
        return callee(*args, **dict(zip(options, values, strict=True)))
    finally:
        for array in on_gpus:
            if array.writable:
                array[...] = copies[id(array)]
