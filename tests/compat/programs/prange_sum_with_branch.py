"""A prange sum counts its starting value once and every update, conditional or not, once."""

import dpnp
import numba_dpex as dpex
import numpy as np


@dpex.dpjit
def score(marks, opening):
    total = opening
    for i in dpex.prange(marks.shape[0]):
        total += marks[i]
        if marks[i] > 6:
            total += 100
    return total


rng = np.random.default_rng(3)
for n in (1, 5, 64, 257, 5000):
    host = rng.integers(0, 10, n)
    for opening in (0, 1000):
        expected = opening + int(host.sum()) + 100 * int((host > 6).sum())
        got = score(dpnp.asarray(host), opening)
        assert got == expected, (n, opening, got, expected)
