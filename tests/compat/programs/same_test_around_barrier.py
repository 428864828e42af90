"""The same lane test on both sides of a barrier does not split the barrier or lose a store."""

import dpnp
import numba_dpex as dpex
import numpy as np
from numba_dpex import kernel_api as kapi


@dpex.kernel
def exchange_with_leader(nd, values, board, from_leader, from_last):
    i = nd.get_global_id(0)
    lane = nd.get_local_id(0)
    group = nd.get_group()
    if lane == 0:
        board[0] = values[i]
    if lane == nd.get_local_range(0) - 1:
        board[1] = values[i]
    kapi.group_barrier(group)
    if lane == 0:
        from_last[group.get_group_id(0)] = board[1]
    from_leader[i] = board[0]


GROUPS = 3
for width in (1, 2, 7, 16, 32, 48, 128):
    host = np.arange(GROUPS * width, dtype=np.int32) * 3 + 11
    from_leader = dpnp.zeros(host.size, dtype=np.int32)
    from_last = dpnp.zeros(GROUPS, dtype=np.int32)
    board = kapi.LocalAccessor(2, dtype=np.int32)
    space = dpex.NdRange((host.size,), (width,))
    dpex.call_kernel(exchange_with_leader, space, dpnp.asarray(host), board, from_leader, from_last)
    label = f"group size {width}"
    np.testing.assert_array_equal(dpnp.asnumpy(from_last), host[width - 1 :: width], label)
    np.testing.assert_array_equal(dpnp.asnumpy(from_leader), host[::width].repeat(width), label)
