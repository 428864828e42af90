"""An array with no elements is a valid argument: its shape is reported and loops over it skip."""

import dpnp
import numba_dpex as dpex
import numpy as np


@dpex.kernel
def summarise(item, extras, grid, out):
    i = item.get_id(0)
    total = i
    for k in range(extras.shape[0]):
        total += extras[k]
    for r in range(grid.shape[0]):
        for c in range(grid.shape[1]):
            total += grid[r, c]
    out[i, 0] = total
    out[i, 1] = extras.size
    out[i, 2] = grid.shape[0]
    out[i, 3] = grid.shape[1]


N = 6
for length, shape in [(3, (2, 2)), (0, (2, 2)), (3, (0, 4)), (0, (4, 0))]:
    extras = dpnp.full(length, 10, dtype=np.int64)
    grid = dpnp.full(shape, 100, dtype=np.int64)
    out = dpnp.full((N, 4), -1, dtype=np.int64)
    dpex.call_kernel(summarise, dpex.Range(N), extras, grid, out)
    added = 10 * length + 100 * shape[0] * shape[1]
    expected = [[i + added, length, *shape] for i in range(N)]
    assert dpnp.asnumpy(out).tolist() == expected, (length, shape)
