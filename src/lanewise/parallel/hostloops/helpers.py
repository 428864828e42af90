"""The decorator of the functions in the kernel language that compiled host code calls."""

from __future__ import annotations

from typing import Any

from lanewise.frontend.function import DeviceFunction


def helper(function: Any, **options: Any) -> Any:
    """A device function with no bounds checks, whose floats are rounded as the host's are."""
    return DeviceFunction(function, boundscheck=False, fma=False, **options)
