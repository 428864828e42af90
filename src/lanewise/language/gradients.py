"""What steers gradients. None of it changes a value."""

from __future__ import annotations

from typing import Any


def detach(x: Any) -> Any:
    """A number or an array with the same value, which a `Tape` takes as a constant.

    Outside a kernel it takes an Array, and gives a copy.
    """
    return x._detached() if hasattr(x, "_detached") else x


def with_slope(value: Any, x: Any, slope: Any) -> Any:
    """`value`, which for gradients also grows by `slope` for each unit that `x` does."""
    return value
