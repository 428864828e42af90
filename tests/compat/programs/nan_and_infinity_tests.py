"""Comparisons, isnan and isinf treat NaN and the infinities as Python does."""

import math

import dpnp
import numba_dpex as dpex
import numpy as np


@dpex.kernel
def classify(item, values, out):
    i, j = item.get_id(0), item.get_id(1)
    x, y = values[i], values[j]
    out[i, j, 0] = 1 if x < y else 0
    out[i, j, 1] = 1 if not x >= y else 0
    out[i, j, 2] = 1 if x == y else 0
    out[i, j, 3] = 1 if x != y else 0
    out[i, j, 4] = 1 if x != x else 0
    out[i, j, 5] = 1 if math.isnan(x - y) else 0
    out[i, j, 6] = 1 if math.isinf(x + y) else 0
    out[i, j, 7] = 1 if x < math.inf else 0


def reference(x, y):
    ordering = [x < y, not x >= y, x == y, x != y, x != x]
    return [*ordering, math.isnan(x - y), math.isinf(x + y), x < math.inf]


samples = [math.nan, math.inf, -math.inf, 0.0, -0.0, 2.5, -2.5]
n = len(samples)
expected = np.array([[reference(x, y) for y in samples] for x in samples], dtype=np.int32)
for dtype in (np.float32, np.float64):
    out = dpnp.full((n, n, 8), -1, dtype=np.int32)
    dpex.call_kernel(classify, dpex.Range(n, n), dpnp.asarray(np.array(samples, dtype=dtype)), out)
    np.testing.assert_array_equal(dpnp.asnumpy(out), expected, str(np.dtype(dtype)))
