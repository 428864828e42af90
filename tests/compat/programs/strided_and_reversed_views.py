"""A kernel reads and writes stepped, offset and reversed views and touches nothing between."""

import dpctl.tensor as dpt
import numba_dpex as dpex
import numpy as np


@dpex.kernel
def stamp(item, source, target):
    i = item.get_id(0)
    target[i] = source[i] * 100 + i


N = 8
views = [
    slice(0, 8),
    slice(5, 13),
    slice(1, 25, 3),
    slice(20, 12, -1),
    slice(None, None, -4),
]
host = np.arange(32, dtype=np.int64) + 1
source = dpt.asarray(host)
for read in views:
    for write in views:
        target = dpt.full(32, -1, dtype=np.int64)
        dpex.call_kernel(stamp, dpex.Range(N), source[read], target[write])
        expected = np.full(32, -1, dtype=np.int64)
        expected[write] = host[read] * 100 + np.arange(N)
        np.testing.assert_array_equal(dpt.asnumpy(target), expected, f"{read} into {write}")
