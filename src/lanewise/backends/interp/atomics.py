"""What atomics do to memory, one work-item after another."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.ir.nodes import AtomicKind

#: The new value, from the old one and the operands.
_UPDATES: dict[AtomicKind, Callable[..., Any]] = {
    AtomicKind.ADD: operator.add,
    AtomicKind.SUB: operator.sub,
    AtomicKind.MIN: lambda old, value: value if value < old else old,
    AtomicKind.MAX: lambda old, value: value if value > old else old,
    AtomicKind.MUL: operator.mul,
    AtomicKind.DIV: operator.truediv,
    AtomicKind.MINIMUM: lambda old, value: old if old < value or old != old else value,
    AtomicKind.MAXIMUM: lambda old, value: old if old > value or old != old else value,
    AtomicKind.AND: operator.and_,
    AtomicKind.OR: operator.or_,
    AtomicKind.XOR: operator.xor,
    AtomicKind.EXCHANGE: lambda old, value: value,
    AtomicKind.STORE: lambda old, value: value,
    AtomicKind.COMPARE_EXCHANGE: lambda old, expected, value: value if old == expected else old,
}


def bits(values: np.ndarray) -> np.ndarray:
    return values.view(f"u{values.itemsize}")


def load(memory: np.ndarray, places: np.ndarray) -> np.ndarray:
    return bits(memory)[places] != 0 if memory.dtype == bool else memory[places]


def update(
    kind: AtomicKind, memory: np.ndarray, places: np.ndarray, *operands: np.ndarray
) -> np.ndarray:
    """Updates each of `places` in turn, and returns the old values."""
    if kind is AtomicKind.LOAD:
        return load(memory, places)
    dtype, combine = memory.dtype, _UPDATES[kind]
    if kind is AtomicKind.COMPARE_EXCHANGE and dtype.kind != "b":
        memory, operands = bits(memory), tuple(map(bits, operands))
    met = []
    with np.errstate(all="ignore"):
        for place, values in zip(places.tolist(), zip(*operands, strict=True), strict=True):
            old = memory[place]
            met.append(old)
            memory[place] = combine(old, *values)
    return np.array(met, memory.dtype).view(dtype)
