"""Unsigned values with the top bit set stay positive in comparisons, division and conversions."""

import dpnp
import numba_dpex as dpex
import numpy as np


@dpex.kernel
def inspect(item, left, right, below, larger, quotient, as_float):
    i = item.get_id(0)
    below[i] = 1 if left[i] < right[i] else 0
    larger[i] = max(left[i], right[i])
    quotient[i] = left[i] // right[i]
    as_float[i] = np.float32(left[i])


for dtype in (np.uint8, np.uint16, np.uint32, np.uint64):
    half = 1 << (8 * np.dtype(dtype).itemsize - 1)
    samples = [1, 6, half // 2, half, half + half // 2]
    left = [a for a in samples for _ in samples]
    right = samples * len(samples)
    n = len(left)
    below = dpnp.zeros(n, dtype=np.int32)
    larger, quotient = dpnp.zeros(n, dtype=dtype), dpnp.zeros(n, dtype=dtype)
    as_float = dpnp.zeros(n, dtype=np.float32)
    inputs = [dpnp.asarray(np.array(side, dtype=dtype)) for side in (left, right)]
    dpex.call_kernel(inspect, dpex.Range(n), *inputs, below, larger, quotient, as_float)
    assert dpnp.asnumpy(below).tolist() == [int(a < b) for a, b in zip(left, right, strict=True)], (
        dtype
    )
    assert dpnp.asnumpy(larger).tolist() == [max(a, b) for a, b in zip(left, right, strict=True)], (
        dtype
    )
    assert dpnp.asnumpy(quotient).tolist() == [a // b for a, b in zip(left, right, strict=True)], (
        dtype
    )
    assert dpnp.asnumpy(as_float).tolist() == [float(a) for a in left], dtype
