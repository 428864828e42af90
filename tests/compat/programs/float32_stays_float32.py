"""Sums of float32 values round to float32 at each step, in the order written."""

import dpnp
import numba_dpex as dpex
import numpy as np


@dpex.kernel
def row_sums(item, rows, plain, compensated):
    r = item.get_id(0)
    naive = np.float32(0)
    total = np.float32(0)
    lost = np.float32(0)
    for c in range(rows.shape[1]):
        naive += rows[r, c]
        term = rows[r, c] - lost
        grown = total + term
        lost = (grown - total) - term
        total = grown
    plain[r] = naive
    compensated[r] = total


# Next to 2**24 a float32 has no room for a quarter: the plain sum drops every
# small term and the compensated sum recovers them.
ROWS, TERMS = 10, 64
host = np.full((ROWS, TERMS + 1), 0.25, dtype=np.float32)
host[:, 0] = 2**24 + 4 * np.arange(ROWS)
plain = dpnp.zeros(ROWS, dtype=np.float32)
compensated = dpnp.zeros(ROWS, dtype=np.float32)
dpex.call_kernel(row_sums, dpex.Range(ROWS), dpnp.asarray(host), plain, compensated)
np.testing.assert_array_equal(dpnp.asnumpy(plain), host[:, 0])
np.testing.assert_array_equal(dpnp.asnumpy(compensated), host.sum(axis=1, dtype=np.float64))
