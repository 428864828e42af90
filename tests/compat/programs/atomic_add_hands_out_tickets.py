"""Under contention fetch_add loses no update and returns each earlier value exactly once."""

import dpnp
import numba_dpex as dpex
import numpy as np
from numba_dpex import kernel_api as kapi

DESKS, N = 3, 6000


@dpex.kernel
def take_ticket(item, counters, steps, tickets):
    i = item.get_id(0)
    tickets[i] = kapi.AtomicRef(counters, i % DESKS).fetch_add(steps[i % DESKS])


for dtype in (np.int32, np.int64, np.float32, np.float64):
    # Whole numbers this small are exact in every one of the four types.
    start = np.array([0, 50, -20], dtype=dtype)
    steps = np.array([1, -2, 3], dtype=dtype)
    counters = dpnp.asarray(start)
    tickets = dpnp.zeros(N, dtype=dtype)
    dpex.call_kernel(take_ticket, dpex.Range(N), counters, dpnp.asarray(steps), tickets)
    label = str(np.dtype(dtype))
    np.testing.assert_array_equal(dpnp.asnumpy(counters), start + steps * (N // DESKS), label)
    for desk in range(DESKS):
        issued = np.sort(dpnp.asnumpy(tickets)[desk::DESKS])
        expected = np.sort(start[desk] + steps[desk] * np.arange(N // DESKS))
        np.testing.assert_array_equal(issued, expected, label)
