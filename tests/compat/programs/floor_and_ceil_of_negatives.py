"""math.floor rounds down and math.ceil up, below zero too, and leave whole numbers alone."""

import math

import dpnp
import numba_dpex as dpex
import numpy as np


@dpex.kernel
def bracket(item, positions, table, lower, upper):
    i = item.get_id(0)
    lower[i] = table[int(math.floor(positions[i])) + 4]  # noqa: RUF046 (a float here)
    upper[i] = table[int(math.ceil(positions[i])) + 4]  # noqa: RUF046 (a float here)


table = np.arange(9, dtype=np.int32) ** 2 + 1
samples = [-4.0, -3.75, -1.5, -0.25, 0.0, 0.25, 1.0, 2.5, 3.875, 4.0]
n = len(samples)
for dtype in (np.float32, np.float64):
    positions = dpnp.asarray(np.array(samples, dtype=dtype))
    lower, upper = dpnp.zeros(n, dtype=np.int32), dpnp.zeros(n, dtype=np.int32)
    dpex.call_kernel(bracket, dpex.Range(n), positions, dpnp.asarray(table), lower, upper)
    assert dpnp.asnumpy(lower).tolist() == [table[math.floor(p) + 4] for p in samples]
    assert dpnp.asnumpy(upper).tolist() == [table[math.ceil(p) + 4] for p in samples]
