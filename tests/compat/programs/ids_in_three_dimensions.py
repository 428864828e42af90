"""In an uneven 3-D launch every id and range follows SYCL: the last dimension varies fastest."""

import dpnp
import numba_dpex as dpex
import numpy as np

GLOBAL, LOCAL = (4, 9, 10), (2, 3, 5)


@dpex.kernel
def report(nd, out):
    x, y, z = nd.get_global_id(0), nd.get_global_id(1), nd.get_global_id(2)
    group = nd.get_group()
    for d in range(3):
        out[x, y, z, d] = nd.get_local_id(d)
        out[x, y, z, 3 + d] = group.get_group_id(d)
        out[x, y, z, 6 + d] = nd.get_global_range(d)
        out[x, y, z, 9 + d] = nd.get_local_range(d)
    out[x, y, z, 12] = nd.get_global_linear_id()
    out[x, y, z, 13] = nd.get_local_linear_id()
    out[x, y, z, 14] = group.get_group_linear_id()


out = dpnp.full((*GLOBAL, 15), -1, dtype=np.int64)
dpex.call_kernel(report, dpex.NdRange(GLOBAL, LOCAL), out)
got = dpnp.asnumpy(out)
groups = tuple(g // w for g, w in zip(GLOBAL, LOCAL, strict=True))
for point in np.ndindex(*GLOBAL):
    group_id, local_id = np.divmod(point, LOCAL)
    linear = [
        np.ravel_multi_index(point, GLOBAL),
        np.ravel_multi_index(local_id, LOCAL),
        np.ravel_multi_index(group_id, groups),
    ]
    expected = [*local_id, *group_id, *GLOBAL, *LOCAL, *linear]
    np.testing.assert_array_equal(got[point], expected, f"work-item {point}")
