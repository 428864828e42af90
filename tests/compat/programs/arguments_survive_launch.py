"""A launch leaves its inputs, and every element it does not assign, exactly as they were."""

import dpctl.tensor as dpt
import numba_dpex as dpex
import numpy as np


@dpex.kernel
def difference(minuend, subtrahend, unused, out):
    k = dpex.get_global_id(0)
    out[k] = minuend[k] - subtrahend[k]


USED, SPARE = 13, 6
for dtype in (np.int64, np.int32, np.float32):
    for usm_type in ("device", "shared", "host"):
        base = np.arange(USED + SPARE)
        hosts = [h.astype(dtype) for h in (base * base, 40 - base, base + 900)]
        inputs = [dpt.asarray(h, usm_type=usm_type) for h in hosts]
        out = dpt.full(USED + SPARE, -77, dtype=dtype, usm_type=usm_type)
        expected = np.full(USED + SPARE, -77, dtype=dtype)
        expected[:USED] = (hosts[0] - hosts[1])[:USED]
        label = f"{np.dtype(dtype)} in {usm_type} memory"
        for _ in range(2):
            difference[USED, dpex.DEFAULT_LOCAL_SIZE](*inputs, out)
            # A fresh allocation would land on any buffer that was released too soon.
            filler = dpt.full(USED + SPARE, 123, dtype=dtype, usm_type=usm_type)
            for array, host in zip(inputs, hosts, strict=True):
                np.testing.assert_array_equal(dpt.asnumpy(array), host, err_msg=label)
            np.testing.assert_array_equal(dpt.asnumpy(out), expected, err_msg=label)
            assert (dpt.asnumpy(filler) == 123).all(), label
