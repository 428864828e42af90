"""`np.random`'s functions in a compiled host loop, which continue NumPy's own global stream.

The state of its Mersenne Twister is a row of the heap: see `heap.PLACE`. These functions are in the
kernel language, and take that row first.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from lanewise.language.ranges import independent_range
from lanewise.parallel.hostloops.heap import BLOCK, HAS_SPARE, PLACE, SPARE, USED
from lanewise.parallel.hostloops.helpers import helper

_SHIFT = 397  # a new word depends on the old one in its place, the next, and the one so far ahead
_RUN = BLOCK - _SHIFT  # so many new words do not depend on each other


@helper
def _take(state: Any, count: Any) -> Any:
    """The place of the next few words. A second block is always ready, so they may run into it."""
    at = state[PLACE]
    if at >= BLOCK:
        for i in independent_range(BLOCK):
            state[i] = state[BLOCK + i]
        for first in range(0, BLOCK, _RUN):
            for k in independent_range(min(BLOCK - first, _RUN)):
                i = first + k
                mixed = state[i] & 0x80000000 | state[i + 1] & 0x7FFFFFFF
                state[BLOCK + i] = state[i + _SHIFT] ^ mixed >> 1 ^ -(mixed & 1) & 0x9908B0DF
        at -= BLOCK
        state[USED] += 1
    state[PLACE] = at + count
    return at


@helper
def _word(state: Any, at: Any) -> Any:
    word = state[at]
    word ^= word >> 11
    word ^= word << 7 & 0x9D2C5680
    word ^= word << 15 & 0xEFC60000
    return word ^ word >> 18


@helper
def _fraction_at(state: Any, at: Any) -> Any:
    return np.float64(_word(state, at) >> 5 << 26 | _word(state, at + 1) >> 6) * 2.0**-53


@helper
def _fraction(state: Any) -> Any:
    return _fraction_at(state, _take(state, 2))


@helper
def _uniform(state: Any, low: Any = 0.0, high: Any = 1.0) -> Any:
    assert math.isfinite(high - low)
    return low + (high - low) * _fraction(state)


@helper
def _standard_normal(state: Any) -> Any:
    """Marsaglia's polar method. It gives two numbers, of which NumPy keeps the first for later."""
    if state[HAS_SPARE]:
        state[HAS_SPARE] = 0
        return state[SPARE].view(np.float64)
    while True:
        at = _take(state, 4)
        x, y = 2.0 * _fraction_at(state, at) - 1.0, 2.0 * _fraction_at(state, at + 2) - 1.0
        if 0.0 < (square := x * x + y * y) < 1.0:
            break
    scale = math.sqrt(-2.0 * math.log(square) / square)
    state[HAS_SPARE], state[SPARE] = 1, (scale * x).view(np.int64)
    return scale * y


@helper
def _normal(state: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    assert math.copysign(1.0, scale) > 0
    return loc + scale * _standard_normal(state)


@helper
def _exponential(state: Any, scale: Any = 1.0) -> Any:
    assert math.copysign(1.0, scale) > 0
    return scale * -math.log(1.0 - _fraction(state))


@helper
def _integer(state: Any, first: Any, second: Any = None) -> Any:
    """It draws as many bits as the greatest result has, until they are not too much."""
    low, high = (np.int64(0), first) if second is None else (first, second)
    most = high - low - 1
    assert low < high and 0 <= most < 2**32
    mask, drawn = most, np.int64(0)
    for shift in 1, 2, 4, 8, 16:
        mask |= mask >> shift
    while most:
        if (drawn := _word(state, _take(state, 1)) & mask) <= most:
            break
    return low + drawn


@helper
def filled(array: Any, function: Any, state: Any, *parameters: Any) -> Any:
    flat = array.reshape(-1)
    assert len(flat) > 0 or len(parameters) == 0  # NumPy checks them even if it draws nothing
    for at in range(len(flat)):
        flat[at] = function(state, *parameters)
    return array


#: By name: the function, and how many parameters come before the size. With None, all the
#: arguments are lengths.
FUNCTIONS: dict[str, tuple[Any, int | None]] = {
    "rand": (_fraction, None),
    "random": (_fraction, 0),
    "random_sample": (_fraction, 0),
    "uniform": (_uniform, 2),
    "randn": (_standard_normal, None),
    "standard_normal": (_standard_normal, 0),
    "normal": (_normal, 2),
    "exponential": (_exponential, 1),
    "randint": (_integer, 2),
}


def name_of(callee: Any) -> str | None:
    """The name of one of `FUNCTIONS`, as a method of NumPy's global generator."""
    name = getattr(callee, "__name__", None)
    generator = np.random.mtrand._rand  # the program may have replaced `np.random`'s functions
    return name if name in FUNCTIONS and callee == getattr(generator, name) else None
