"""Philox, and the distributions that are drawn from it. `lanewise.random` is their public home."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.language import fma
from lanewise.mathlib.floats import DOUBLE, SINGLE, Format, Real, unfused
from lanewise.mathlib.logarithmic import log_of_normal
from lanewise.mathlib.trigonometric import sin_cos_by_quadrant

Counter = int | tuple[int, int]
Four = tuple[Any, Any, Any, Any]


@unfused
def _halves(x: Any) -> tuple[Any, Any]:
    return np.uint32(x), np.uint32(x >> 32)


@unfused
def _joined(low: Any, high: Any) -> Any:
    return np.uint64(low) | np.uint64(high) << 32


@unfused
def _as_uint64(x: Any) -> Any:
    if not isinstance(x, (int, np.integer)):
        raise CompileError(
            "a random seed, counter or limit must be an integer", help="convert it with `int`"
        )
    return np.uint64(np.int64(x)) if x < 0 else np.uint64(x)


@unfused
def philox(counter: Four, key: tuple[Any, Any]) -> Four:
    """Philox4x32-10 itself: four uint32 from a counter of four uint32 and a key of two."""
    a, b = np.uint32(counter[0]), np.uint32(counter[1])
    c, d = np.uint32(counter[2]), np.uint32(counter[3])
    key0, key1 = np.uint32(key[0]), np.uint32(key[1])
    for _ in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9):
        low0, high0 = _halves(np.uint64(a) * 0xD2511F53)
        low1, high1 = _halves(np.uint64(c) * 0xCD9E8D57)
        a, b, c, d = high1 ^ b ^ key0, low1, high0 ^ d ^ key1, low0
        key0, key1 = np.add(key0, np.uint32(0x9E3779B9)), np.add(key1, np.uint32(0xBB67AE85))
    return a, b, c, d


@unfused
def bits(seed: int, counter: Counter) -> Four:
    """Four random uint32. The counter `n` is the same as `(n, 0)`."""
    first, second = counter if isinstance(counter, tuple) else (counter, 0)
    a, b = _halves(_as_uint64(first))
    c, d = _halves(_as_uint64(second))
    return philox((a, b, c, d), _halves(_as_uint64(seed)))


@unfused
def fraction32(word: Any) -> Real:
    return np.float32(np.int32(word >> 8)) * 2.0**-24


@unfused
def fraction64(high: Any, low: Any) -> Real:
    upper, lower = np.float64(np.int32(high >> 5)), np.float64(np.int32(low >> 6))
    return fma(upper, 2.0**26, lower) * 2.0**-53


@unfused
def is_single(dtype: Any) -> bool:
    if np.dtype(dtype) != np.float32 and np.dtype(dtype) != np.float64:
        raise CompileError(
            "there are no random floats of this dtype", help="use np.float32 or np.float64"
        )
    return np.dtype(dtype) == np.float32


@unfused
def uniform(seed: int, counter: Counter, dtype: Any = np.float32) -> Real:
    """A float from 0 up to, but never, 1. It has 24 random bits, or 53 as a float64."""
    a, b, _, _ = bits(seed, counter)
    return fraction32(a) if is_single(dtype) else fraction64(a, b)


@unfused
def uniform4(seed: int, counter: Counter) -> Four:
    """Four independent float32 like those of `uniform`, for the price of one."""
    a, b, c, d = bits(seed, counter)
    return fraction32(a), fraction32(b), fraction32(c), fraction32(d)


@unfused
def _box_muller(level: Real, quadrant: Any, within: Real, form: Format) -> tuple[Real, Real]:
    """`level` is in (0, 1], and `within` is the angle's place in its quadrant, in [0, 1)."""
    radius = np.sqrt(-2.0 * log_of_normal(level, form))
    r = (within - 0.5) * (math.pi / 2)
    sine, cosine = sin_cos_by_quadrant(quadrant, r, form)
    return radius * sine, radius * cosine


@unfused
def _normal_pair(a: Any, b: Any) -> tuple[Real, Real]:
    level = (np.float32(np.int32(a >> 1)) + 0.5) * 2.0**-31
    return _box_muller(level, b, fraction32(b), SINGLE)


@unfused
def normal(seed: int, counter: Counter, dtype: Any = np.float32) -> Real:
    """A float from the standard normal distribution."""
    return normal_from(bits(seed, counter), dtype)


@unfused
def normal_from(words: Any, dtype: Any) -> Real:
    a, b, c, d = words
    if is_single(dtype):
        return _normal_pair(a, b)[0]
    return _box_muller(1.0 - fraction64(a, b), d, fraction64(c, d), DOUBLE)[0]


@unfused
def normal4(seed: int, counter: Counter) -> Four:
    """Four independent float32 like those of `normal`, for little more than the price of one."""
    a, b, c, d = bits(seed, counter)
    first, second = _normal_pair(a, b)
    third, fourth = _normal_pair(c, d)
    return first, second, third, fourth


@unfused
def _long_product(low: Any, high: Any, factor: Any) -> tuple[Any, Any]:
    """The low and high uint64 of a product whose first operand comes as two uint32."""
    factor_low, factor_high = _halves(factor)
    bottom = np.uint64(low) * factor_low
    left = np.uint64(high) * factor_low + (bottom >> 32)
    right = np.uint64(low) * factor_high + np.uint32(left)
    top = np.uint64(high) * factor_high + (left >> 32) + (right >> 32)
    return _joined(np.uint32(bottom), np.uint32(right)), top


@unfused
def integers(seed: int, counter: Counter, low: int, high: int) -> Any:
    """An int64 from `low` up to, but never, `high`. All are exactly as likely."""
    key = _halves(_as_uint64(seed))
    return integer_from(bits(seed, counter), lambda words: philox(words, key), low, high)


@unfused
def integer_from(words: Any, following: Any, low: int, high: int) -> Any:
    """Lemire's method: scale 64 random bits by the range, and draw the `following(words)` in the
    rare case that they fall in the part that would favour some results.
    """
    assert low < high, "random integers need low < high"
    assert high < 0 or _as_uint64(high) <= 2**63, "random integers are int64, so high <= 2**63"
    count = np.subtract(_as_uint64(high), _as_uint64(low))
    fraction, result = _long_product(words[0], words[1], count)
    if fraction < count:
        surplus = np.subtract(np.uint64(0), count) % count
        while fraction < surplus:
            words = following(words)
            fraction, result = _long_product(words[0], words[1], count)
    return np.int64(np.add(result, _as_uint64(low)))
