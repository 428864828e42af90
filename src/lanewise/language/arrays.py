"""What `lanewise.arraylib` needs beyond the kernel language. These are not for users."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np


def tabulate(shape: tuple[int, ...], element: Callable[..., Any]) -> Any:
    """The array of `element(*indices)`, which may not store to any array but its own."""
    if not shape:
        return element()
    return np.array([element(*indices) for indices in np.ndindex(shape)]).reshape(shape)


def streamed(array: Any) -> Any:
    """The array, with the promise to read each element exactly once, and to change none."""
    return array


def reused(array: Any) -> Any:
    """An array that is about to be read many times. A kernel may store or copy it for that."""
    return array


def has_at_most(array: Any, count: int) -> bool:
    """Whether the launch shows that the array has no more elements. In a kernel, a constant."""
    return bool(array.size <= count)


def with_short_axes(array: Any) -> Any:
    """The array. In a kernel the length of each short axis is then a constant, in every variant."""
    return np.asarray(array)


def is_constant(value: Any) -> bool:
    """Whether the compiler knows the value. Results must not depend on the answer."""
    return False
