"""The Mersenne Twister, which is the global generator of both NumPy and Python.

Its state is a row of the heap: see `heap.PLACE`. These functions are in the kernel language.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from lanewise.language.ranges import independent_range
from lanewise.parallel.hostloops.heap import BLOCK, PLACE, USED
from lanewise.parallel.hostloops.helpers import helper

_SHIFT = 397  # a new word depends on the old one in its place, the next, and the one so far ahead
_RUN = BLOCK - _SHIFT  # so many new words do not depend on each other


@helper
def take(state: Any, count: Any) -> Any:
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
def word_at(state: Any, at: Any) -> Any:
    word = state[at]
    word ^= word >> 11
    word ^= word << 7 & 0x9D2C5680
    word ^= word << 15 & 0xEFC60000
    return word ^ word >> 18


@helper
def fraction_at(state: Any, at: Any) -> Any:
    return np.float64(word_at(state, at) >> 5 << 26 | word_at(state, at + 1) >> 6) * 2.0**-53


@helper
def fraction(state: Any) -> Any:
    return fraction_at(state, take(state, 2))


@helper
def next_word(state: Any) -> Any:
    return word_at(state, take(state, 1))
