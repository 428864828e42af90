"""A random generator with state. `lanewise.random` is its public home."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lanewise.mathlib import random as stateless
from lanewise.mathlib.floats import unfused

_ZERO = np.uint32(0)


@unfused
def _rotated(x: Any, count: int) -> Any:
    return x << np.uint32(count) | x >> np.uint32(32 - count)


@dataclass
class Generator:
    """One stream of random numbers, such as a work-item's. It is xoshiro128++, started by Philox.

    A method gives one number, or an array of the shape `size`. Floats are float32 unless `dtype` is
    np.float64.

    Args:
        seed: An integer of up to 64 bits.
        stream: Such an integer or a pair of them: typically the work-item's id, or `(id, step)`.
    """

    seed: int
    stream: stateless.Counter = 0
    _state: stateless.Four = field(default=(_ZERO,) * 4, init=False, repr=False)

    @unfused
    def __post_init__(self) -> None:
        a, b, c, d = stateless.bits(self.seed, self.stream)
        self._state = a | np.uint32(a | b | c | d == 0), b, c, d  # all zeros would stay so

    @unfused
    def bits(self) -> Any:
        """A random uint32."""
        a, b, c, d = self._state
        e, f = c ^ a, d ^ b
        self._state = a ^ f, b ^ e, e ^ (b << np.uint32(9)), _rotated(f, 11)
        return np.add(_rotated(np.add(a, d), 7), a)

    @unfused
    def random(self, size: Any = None, dtype: Any = np.float32) -> Any:
        """From 0 up to, but never, 1."""
        if size is not None:
            return _filled(size, dtype, lambda: self._fraction(dtype))
        return self._fraction(dtype)

    @unfused
    def uniform(
        self, low: Any = 0.0, high: Any = 1.0, size: Any = None, dtype: Any = np.float32
    ) -> Any:
        """From `low` to `high`."""
        return low + (high - low) * self.random(size, dtype)

    @unfused
    def standard_normal(self, size: Any = None, dtype: Any = np.float32) -> Any:
        """From the normal distribution of mean 0 and deviation 1."""
        if size is not None:
            return _filled(size, dtype, lambda: self._normal(dtype))
        return self._normal(dtype)

    @unfused
    def normal(
        self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None, dtype: Any = np.float32
    ) -> Any:
        """From the normal distribution of mean `loc` and deviation `scale`."""
        return loc + scale * self.standard_normal(size, dtype)

    @unfused
    def integers(self, low: int, high: int | None = None, size: Any = None) -> Any:
        """An int64 from `low` up to, but never, `high`; or with no `high`, from 0 up to `low`."""
        first, end = (0, low) if high is None else (low, high)

        def draw() -> Any:
            return stateless.integer_from(self._words(), self._words, first, end)

        return draw() if size is None else _filled(size, np.int64, draw)

    @unfused
    def _words(self, _: Any = None) -> tuple[Any, Any]:
        return self.bits(), self.bits()

    @unfused
    def _fraction(self, dtype: Any) -> Any:
        if stateless.is_single(dtype):
            return stateless.fraction32(self.bits())
        return stateless.fraction64(*self._words())

    @unfused
    def _normal(self, dtype: Any) -> Any:
        if stateless.is_single(dtype):
            return stateless.normal_from((*self._words(), _ZERO, _ZERO), dtype)
        return stateless.normal_from((*self._words(), *self._words()), dtype)


@unfused
def _filled(size: Any, dtype: Any, draw: Any) -> Any:
    result = np.empty(size, dtype)
    flat = result.reshape(-1)
    for at in range(len(flat)):
        flat[at] = draw()
    return result
