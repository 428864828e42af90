"""Keys: unsigned integers that are ordered as elements are, with NaN last and both zeros alike.

A `flip` is combined with each key by xor, which can reverse the order, and gives keys their type.
"""

from __future__ import annotations

from typing import Any

import numpy as np

import lanewise as lw
from lanewise.algorithms.work import unchecked_func


def flip_for(dtype: np.dtype, descending: bool) -> np.unsignedinteger:
    unsigned = np.dtype(f"u{dtype.itemsize}").type
    flip = unsigned(1 << 8 * dtype.itemsize - 1 if dtype.kind == "i" else 0)
    return ~flip if descending else flip


@unchecked_func
def key_of(value: Any, flip: Any) -> Any:
    unsigned = type(flip)
    if not isinstance(value, np.floating):
        return unsigned(value) ^ flip
    bits, sign = lw.bitcast(value, unsigned), lw.bitcast(type(value)(-0.0), unsigned)
    key = ~bits if value < 0 else bits | sign
    return (key if value == value else ~unsigned(0)) ^ flip
