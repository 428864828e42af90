"""Barriers in nested loops, under conditions the whole group agrees on, run each step once."""

import dpnp
import numba_dpex as dpex
import numpy as np
from numba_dpex import kernel_api as kapi

WIDTH, GROUPS = 16, 4


@dpex.kernel
def shuffle(nd, data, ring, rounds, mirror):
    group = nd.get_group()
    lane = nd.get_local_id(0)
    mine = data[nd.get_global_id(0)]
    for outer in range(rounds):
        for inner in range(group.get_group_id(0)):
            if (outer + inner) % 2 == 0:
                ring[lane] = mine
                kapi.group_barrier(group)
                mine += ring[(lane + 1) % WIDTH]
                kapi.group_barrier(group)
            mine += 1
    if mirror > 0:
        ring[lane] = mine
        kapi.group_barrier(group)
        mine = ring[WIDTH - 1 - lane]
    data[nd.get_global_id(0)] = mine


host = np.arange(WIDTH * GROUPS, dtype=np.int64) ** 2
for rounds, mirror in [(0, 0), (0, 1), (1, 0), (3, 0), (3, 1)]:
    expected = host.reshape(GROUPS, WIDTH).copy()
    for g, row in enumerate(expected):
        for outer in range(rounds):
            for inner in range(g):
                row += 1 + (np.roll(row, -1) if (outer + inner) % 2 == 0 else 0)
    if mirror:
        expected = expected[:, ::-1]
    data = dpnp.asarray(host)
    ring = kapi.LocalAccessor(WIDTH, dtype=np.int64)
    dpex.call_kernel(shuffle, dpex.NdRange((host.size,), (WIDTH,)), data, ring, rounds, mirror)
    np.testing.assert_array_equal(dpnp.asnumpy(data), expected.ravel(), f"{rounds=} {mirror=}")
