"""Every work-item of every group runs once and gets past the barriers, whatever the group size."""

import dpctl.tensor as dpt
import numba_dpex as dpex
import numpy as np


@dpex.func
def fold(slots, lane, gap):
    if lane < gap:
        slots[lane] += slots[lane + gap]


@dpex.func
def publish(slots, lane, totals, group):
    if lane == 0:
        totals[group] += slots[0]


def group_sum_kernel(width):
    @dpex.kernel
    def group_sum(values, totals, visits):
        i = dpex.get_global_id(0)
        lane = dpex.get_local_id(0)
        slots = dpex.local.array(width, np.int64)
        slots[lane] = values[i]
        gap = width // 2
        while gap > 0:
            dpex.barrier(dpex.LOCAL_MEM_FENCE)
            fold(slots, lane, gap)
            gap //= 2
        dpex.barrier(dpex.LOCAL_MEM_FENCE)
        publish(slots, lane, totals, dpex.get_group_id(0))
        visits[i] += 1

    return group_sum


for width, groups in [(1, 5), (4, 67), (16, 33), (32, 9), (64, 1), (256, 3)]:
    n = width * groups
    host = np.arange(n, dtype=np.int64) * 7 % 101 + 1
    totals = dpt.zeros(groups, dtype=np.int64)
    visits = dpt.zeros(n, dtype=np.int32)
    group_sum_kernel(width)[n, width](dpt.asarray(host), totals, visits)
    label = f"{groups} groups of {width}"
    np.testing.assert_array_equal(dpt.asnumpy(visits), np.ones(n), err_msg=label)
    expected = host.reshape(groups, width).sum(axis=1)
    np.testing.assert_array_equal(dpt.asnumpy(totals), expected, err_msg=label)
