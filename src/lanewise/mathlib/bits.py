"""Operations on the bits of a number, written as device functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend.function import device_func
from lanewise.language import bitcast

_UNSIGNED = {1: np.uint8, 2: np.uint16, 4: np.uint32, 8: np.uint64}


@device_func
def bits_of(x: Any) -> Any:
    """The unsigned integer that has the bits of a real number."""
    return bitcast(x, _UNSIGNED[np.dtype(type(x)).itemsize])


@device_func
def bit_reverse(x: Any) -> Any:
    """An integer with its bits in the opposite order, in the type of `x`."""
    if not isinstance(x, (int, np.integer)) or isinstance(x, bool):
        raise CompileError("`bit_reverse` needs an integer", help="use `bitcast` first")
    bits = bits_of(x)
    unsigned = type(bits)
    for width in (1, 2, 4, 8, 16, 32):
        if width < 8 * bits.dtype.itemsize:
            # The mask has the lower half of each run of 2 * width bits.
            shift = unsigned(width)
            mask = ~unsigned(0) // ((unsigned(1) << shift) + unsigned(1))
            bits = (bits & mask) << shift | (bits >> shift) & mask
    return bitcast(bits, type(x))
