"""The unneeded side of and, or and a conditional expression is never evaluated."""

import dpnp
import numba_dpex as dpex
import numpy as np


@dpex.device_func
def noted(calls, i, answer):
    calls[i] += 1
    return answer


@dpex.kernel
def lookup(item, table, wanted, out, calls):
    i = item.get_id(0)
    at = wanted[i]
    size = table.shape[0]
    out[i, 0] = 1 if 0 <= at < size and table[at] > 0 else 0
    out[i, 1] = 1 if at < 0 or at >= size or table[at] == 0 else 0
    out[i, 2] = table[at] if 0 <= at < size else -99
    if i % 2 == 0 and noted(calls, i, i % 4 == 0):
        out[i, 3] += 1
    if i % 3 == 0 or noted(calls, i, i > 6):
        out[i, 3] += 10


table = [4, 0, -6, 9, 0]
wanted = [0, 1, 2, 3, 4, 5, -1, 2**40, -(2**40), 3, 2**50, 1]
n = len(wanted)
out = dpnp.zeros((n, 4), dtype=np.int64)
calls = dpnp.zeros(n, dtype=np.int64)
inputs = [dpnp.asarray(np.array(v, dtype=np.int64)) for v in (table, wanted)]
dpex.call_kernel(lookup, dpex.Range(n), *inputs, out, calls)

known = dict(enumerate(table))
for i, at in enumerate(wanted):
    flags = (i % 4 == 0) + 10 * (i % 3 == 0 or i > 6)
    expected = [known.get(at, 0) > 0, known.get(at, 0) == 0, known.get(at, -99), flags]
    assert dpnp.asnumpy(out)[i].tolist() == expected, i
assert dpnp.asnumpy(calls).tolist() == [(i % 2 == 0) + (i % 3 != 0) for i in range(n)]
