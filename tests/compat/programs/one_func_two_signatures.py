"""One helper serves several kernels with different argument types, each in its own precision."""

import dpctl.tensor as dpt
import numba_dpex as dpex
import numpy as np


@dpex.func
def shifted(values, at, amount):
    return values[at] + amount


@dpex.kernel
def by_small_int(values, out):
    k = dpex.get_global_id(0)
    out[k] = shifted(values, k, np.int32(-3))


@dpex.kernel
def by_large_int(values, out):
    k = dpex.get_global_id(0)
    out[k] = shifted(values, k, np.int64(2**60 + 1))


@dpex.kernel
def by_int_and_fraction(counts, weights, out):
    k = dpex.get_global_id(0)
    out[k, 0] = shifted(counts, k, np.int32(2))
    out[k, 1] = shifted(weights, k, np.float32(0.25))


N = 12
counts = np.arange(N, dtype=np.int64) * 5
weights = np.arange(N, dtype=np.float32) / 2
for kernel, amount in [(by_small_int, -3), (by_large_int, 2**60 + 1), (by_small_int, -3)]:
    out = dpt.zeros(N, dtype=np.int64)
    kernel[N, 4](dpt.asarray(counts), out)
    assert dpt.asnumpy(out).tolist() == [c + amount for c in counts.tolist()], amount

pairs = dpt.zeros((N, 2), dtype=np.float32)
by_int_and_fraction[N, 4](dpt.asarray(counts), dpt.asarray(weights), pairs)
np.testing.assert_array_equal(dpt.asnumpy(pairs), np.stack([counts + 2, weights + 0.25], axis=1))
