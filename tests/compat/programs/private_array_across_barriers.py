"""Each work-item keeps its own private array across barriers and nested helper calls."""

import dpctl.tensor as dpt
import numba_dpex as dpex
import numpy as np

WIDTH, BINS = 8, 5


@dpex.func
def tally(bins, key, weight):
    bins[key % BINS] += weight


@dpex.func
def tally_window(bins, window, filled, salt):
    for k in range(filled):
        tally(bins, window[k] + salt, k + 1)


@dpex.kernel
def salted_histograms(keys, out):
    i = dpex.get_global_id(0)
    lane = dpex.get_local_id(0)
    window = dpex.local.array(WIDTH, np.int64)
    bins = dpex.private.array(BINS, np.int64)
    for b in range(BINS):
        bins[b] = 100 * i
    for start in range(0, keys.shape[0], WIDTH):
        if start + lane < keys.shape[0]:
            window[lane] = keys[start + lane]
        dpex.barrier(dpex.LOCAL_MEM_FENCE)
        if i < out.shape[0]:
            tally_window(bins, window, min(WIDTH, keys.shape[0] - start), i)
        dpex.barrier(dpex.LOCAL_MEM_FENCE)
    if i < out.shape[0]:
        for b in range(BINS):
            out[i, b] = bins[b]


ROWS = 19
keys = np.random.default_rng(2).integers(0, 50, 29)
out = dpt.zeros((ROWS, BINS), dtype=np.int64)
salted_histograms[3 * WIDTH, WIDTH](dpt.asarray(keys), out)
weights = np.arange(keys.size) % WIDTH + 1
expected = [100 * i + np.bincount((keys + i) % BINS, weights, BINS) for i in range(ROWS)]
np.testing.assert_array_equal(dpt.asnumpy(out), expected)
