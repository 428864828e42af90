"""Integer // rounds down and % takes the sign of the divisor, as in Python."""

import dpnp
import numba_dpex as dpex
import numpy as np


@dpex.kernel
def divide(item, top, bottom, out):
    i = item.get_id(0)
    out[i, 0] = top[i] // bottom[i]
    out[i, 1] = top[i] % bottom[i]
    out[i, 2] = top[i] // 4
    out[i, 3] = top[i] % 4
    out[i, 4] = top[i] // -3
    out[i, 5] = (i - 5) % top.shape[0]


for dtype, big in [(np.int32, 2**31 - 1), (np.int64, 2**62 + 3)]:
    pairs = [(t, b) for t in (-big, -13, -12, -1, 0, 1, 12, 13, big) for b in (-6, -1, 1, 5, big)]
    n = len(pairs)
    top = dpnp.asarray(np.array([t for t, _ in pairs], dtype=dtype))
    bottom = dpnp.asarray(np.array([b for _, b in pairs], dtype=dtype))
    out = dpnp.zeros((n, 6), dtype=dtype)
    dpex.call_kernel(divide, dpex.Range(n), top, bottom, out)
    expected = [
        [t // b, t % b, t // 4, t % 4, t // -3, (i - 5) % n] for i, (t, b) in enumerate(pairs)
    ]
    np.testing.assert_array_equal(dpnp.asnumpy(out), np.array(expected, dtype=dtype))
