"""Random numbers, by the methods that give NumPy's and Python's own from the same words.

These functions are in the kernel language, and take the `twister`'s state first. If an `assert`
fails, Python runs the loop again.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from lanewise.language import clz
from lanewise.parallel.hostloops.heap import HAS_SPARE, SPARE
from lanewise.parallel.hostloops.helpers import helper
from lanewise.parallel.hostloops.twister import fraction, fraction_at, next_word, take

_LARGEST_COUNT = 10**7  # beyond it, the rounding of `lgamma` could decide whether a draw is kept


@helper
def uniform(state: Any, low: Any = 0.0, high: Any = 1.0) -> Any:
    assert math.isfinite(high - low)
    return low + (high - low) * fraction(state)


@helper
def standard_normal(state: Any) -> Any:
    """Marsaglia's polar method. It gives two numbers, of which NumPy keeps the first for later."""
    if state[HAS_SPARE]:
        state[HAS_SPARE] = 0
        return state[SPARE].view(np.float64)
    while True:
        at = take(state, 4)
        x, y = 2.0 * fraction_at(state, at) - 1.0, 2.0 * fraction_at(state, at + 2) - 1.0
        if 0.0 < (square := x * x + y * y) < 1.0:
            break
    scale = math.sqrt(-2.0 * math.log(square) / square)
    state[HAS_SPARE], state[SPARE] = 1, (scale * x).view(np.int64)
    return scale * y


@helper
def normal(state: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    assert math.copysign(1.0, scale) > 0
    return loc + scale * standard_normal(state)


@helper
def exponential(state: Any, scale: Any = 1.0) -> Any:
    assert math.copysign(1.0, scale) > 0
    return scale * -math.log(1.0 - fraction(state))


@helper
def randint(state: Any, low: Any, high: Any = None) -> Any:
    """It draws as many bits as the greatest result has, until they are not too much."""
    start, stop = (np.int64(0), low) if high is None else (low, high)
    most = stop - start - 1
    assert start < stop and 0 <= most < 2**32
    mask, drawn = most, np.int64(0)
    for shift in 1, 2, 4, 8, 16:
        mask |= mask >> shift
    while most:
        if (drawn := next_word(state) & mask) <= most:
            break
    return start + drawn


@helper
def lognormal(state: Any, mean: Any = 0.0, sigma: Any = 1.0) -> Any:
    return np.exp(normal(state, mean, sigma))


@helper
def gamma(state: Any, shape: Any, scale: Any = 1.0) -> Any:
    assert 0 < shape < math.inf and math.copysign(1.0, scale) > 0
    if shape == 1:
        return scale * exponential(state)
    return scale * (_small_gamma(state, shape) if shape < 1 else _large_gamma(state, shape))


@helper
def _small_gamma(state: Any, shape: Any) -> Any:
    while True:
        u, allowed = fraction(state), exponential(state)
        if u > 1.0 - shape:
            excess = -math.log((1.0 - u) / shape)
            u, allowed = 1.0 - shape + shape * excess, allowed + excess
        if (drawn := u ** (1.0 / shape)) <= allowed:
            return drawn


@helper
def _large_gamma(state: Any, shape: Any) -> Any:
    """Marsaglia and Tsang's method."""
    centre = shape - 1 / 3
    spread = 1.0 / math.sqrt(9 * centre)
    while True:
        x = standard_normal(state)
        if (root := 1.0 + spread * x) > 0:
            cube, u, square = root * root * root, fraction(state), x * x
            is_surely_kept = u < 1.0 - 0.0331 * square * square
            if is_surely_kept or np.log(u) < 0.5 * square + centre * (1.0 - cube + np.log(cube)):
                return centre * cube


@helper
def beta(state: Any, a: Any, b: Any) -> Any:
    """The first of two numbers as a share of their sum. Jöhnk's method gives them if it can."""
    assert a > 0 and b > 0
    while True:
        if a > 1 or b > 1:
            x, y = gamma(state, a), gamma(state, b)
            break
        x, y = fraction(state) ** (1.0 / a), fraction(state) ** (1.0 / b)
        if x + y <= 1:
            break
    assert x + y > 0
    return x / (x + y)


@helper
def poisson(state: Any, lam: Any = 1.0) -> Any:
    """A small mean multiplies fractions, and a large one uses Hörmann's transformed rejection."""
    assert 0 <= lam < _LARGEST_COUNT
    if lam < 10:
        count, product, least = np.int64(0), 1.0, math.exp(-lam)
        while lam and (product := product * fraction(state)) > least:
            count += 1
        return count
    b = 0.931 + 2.53 * math.sqrt(lam)
    a, height = -0.059 + 0.02483 * b, 1.1239 + 1.1328 / (b - 3.4)
    while True:
        u, v = fraction(state) - 0.5, fraction(state)
        edge = 0.5 - abs(u)
        k = np.floor((np.divide(2 * a, edge) + b) * u + lam + 0.43)
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return np.int64(k)
        if k >= 0 and (edge >= 0.013 or v <= edge):
            hat = np.log(v * height / (a / (edge * edge) + b))
            if hat <= k * math.log(lam) - lam - math.lgamma(k + 1):
                return np.int64(k)


@helper
def binomial(state: Any, n: Any, p: Any) -> Any:
    assert 0 <= n < _LARGEST_COUNT and 0 <= p <= 1
    least = min(p, 1.0 - p)
    count = _few_hits(state, n, least) if n * least <= 30 else _many_hits(state, n, least)
    return count if p <= 0.5 else n - count


@helper
def _few_hits(state: Any, n: Any, p: Any) -> Any:
    """Inverts the distribution function, and starts again far out in its tail."""
    q = 1.0 - p
    most = min(n, int(n * p + 10.0 * math.sqrt(n * p * q + 1)))
    while True:
        left, chance = fraction(state), math.exp(n * math.log(q))
        for count in range(most + 1):
            if left <= chance:
                return count
            left, chance = left - chance, (n - count) * p * chance / ((count + 1) * q)


@helper
def _many_hits(state: Any, n: Any, p: Any) -> Any:
    """Kachitvichyanukul and Schmeiser's method.

    Its hat is a triangle, with parallelograms on top and an exponential tail on each side.
    """
    q, peak = 1.0 - p, n * p + p
    mode = math.floor(peak)
    half = math.floor(2.195 * math.sqrt(n * p * q) - 4.6 * q) + 0.5
    middle, rim = mode + 0.5, 0.134 + 20.5 / (15.3 + mode)
    left, right = middle - half, middle + half
    a, b = (peak - left) / (peak - left * p), (right - peak) / (right * q)
    left_rate, right_rate = a * (1.0 + a / 2.0), b * (1.0 + b / 2.0)
    body = half * (1.0 + 2.0 * rim)
    with_left = body + rim / left_rate
    while True:
        u, v = fraction(state) * (with_left + rim / right_rate), fraction(state)
        if u <= half:
            return math.floor(middle - half * v + u)
        if u <= body:
            x = left + (u - half) / rim
            v = v * rim + 1.0 - abs(mode - x + 0.5) / half
        elif u <= with_left:
            x, v = left + np.log(v) / left_rate, v * (u - body) * left_rate
        else:
            x, v = right - np.log(v) / right_rate, v * (u - with_left) * right_rate
        if 0 <= x < n + 1 and v <= 1 and _is_kept(n, p, mode, math.floor(x), v):
            return math.floor(x)


@helper
def _is_kept(n: Any, p: Any, mode: Any, count: Any, v: Any) -> Any:
    """Whether `v` is at most the chance of `count` over that of the mode."""
    q, gap = 1.0 - p, abs(count - mode)
    variance = n * p * q
    if not 20 < gap < variance / 2.0 - 1:
        ratio = 1.0
        for k in range(min(count, mode) + 1, max(count, mode) + 1):
            step = p / q * (n + 1) / k - p / q
            ratio = ratio * step if mode < count else ratio / step
        return v <= ratio
    doubt = gap / variance * ((gap * (gap / 3.0 + 0.625) + 1 / 6) / variance + 0.5)
    guess, level = -gap * gap / (2 * variance), np.log(v)
    if abs(level - guess) > doubt:
        return level < guess
    f, z, x, w = mode + 1.0, n + 1.0 - mode, count + 1.0, n + 1.0 - count
    bound = (mode + 0.5) * np.log(f / x) + (n - mode + 0.5) * np.log(z / w)
    bound += (count - mode) * np.log(w * p / (x * q))
    return level <= bound + _stirling(f) + _stirling(z) + _stirling(x) + _stirling(w)


@helper
def _stirling(x: Any) -> Any:
    """The small terms of Stirling's series, with NumPy's first coefficient."""
    s = x * x
    return (13680.0 - (462.0 - (132.0 - (99.0 - 140.0 / s) / s) / s) / s) / x / 166320.0


@helper
def below(state: Any, stop: Any) -> Any:
    """Python takes a word's highest bits, where NumPy's `randint` takes its lowest."""
    assert 0 < stop < 2**32
    while True:
        if (drawn := next_word(state) >> clz(stop) - 32) < stop:
            return drawn


@helper
def box_muller(state: Any) -> Any:
    """Python's normal numbers, of which it keeps the second for later."""
    if state[HAS_SPARE]:
        state[HAS_SPARE] = 0
        return state[SPARE].view(np.float64)
    angle, radius = fraction(state) * math.tau, math.sqrt(-2.0 * math.log(1.0 - fraction(state)))
    state[HAS_SPARE], state[SPARE] = 1, (np.sin(angle) * radius).view(np.int64)
    return math.cos(angle) * radius


@helper
def filled(array: Any, function: Any, state: Any, *parameters: Any) -> Any:
    flat = array.reshape(-1)
    assert len(flat) > 0 or len(parameters) == 0  # NumPy checks them even if it draws nothing
    for at in range(len(flat)):
        flat[at] = function(state, *parameters)
    return array
