"""When two arguments are the same memory, a store through one is seen through the other."""

import dpnp
import numba_dpex as dpex
import numpy as np


@dpex.kernel
def interleave(item, first, second, seen):
    i = item.get_id(0)
    before = first[i]
    second[i] = before + 10
    first[i] = first[i] * 2
    for _ in range(3):
        second[i] += first[i]
    seen[i] = first[i] - before


N = 40
host = np.arange(N, dtype=np.int64)

# Separate arrays come first, so code compiled for them is met again with aliases.
first, second, seen = dpnp.asarray(host), dpnp.zeros(N, dtype=np.int64), dpnp.asarray(host)
dpex.call_kernel(interleave, dpex.Range(N), first, second, seen)
np.testing.assert_array_equal(dpnp.asnumpy(second), 7 * host + 10)
np.testing.assert_array_equal(dpnp.asnumpy(seen), host)

for through_view in (False, True):
    both = dpnp.asarray(host)
    dpex.call_kernel(interleave, dpex.Range(N), both, both[0:N] if through_view else both, seen)
    np.testing.assert_array_equal(dpnp.asnumpy(both), 16 * (host + 10))
    np.testing.assert_array_equal(dpnp.asnumpy(seen), 16 * (host + 10) - host)
