"""Loops that pass over one row keep its elements in registers, and give the same results."""

import numpy as np
import pytest

import lanewise as lw

pytestmark = pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True)

GROUP = 32


@lw.kernel
def rescale(item: lw.NdItem, x, out, shift):
    row, lane, total = item.get_group().get_group_id(0), item.get_local_id(0), 0
    for j in range(lane, x.shape[1], GROUP):
        total += x[row, j]
    total = lw.reduce_over_group(item.get_group(), total)
    for j in range(lane, x.shape[1], GROUP):
        out[row, j] = x[row, j] + total
    lw.barrier()
    seen = 0 if shift is None else out[row, (lane + shift) % x.shape[1]]
    lw.barrier()
    for j in range(lane, x.shape[1], GROUP):
        out[row, j] = 3 * out[row, j] + x[row, j] * seen


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("shift", [None, 1])  # with 1, a neighbour reads the earlier store
def test_rows_of_any_length(device, shift, in_place):
    for width in 5, 100, 16 * GROUP, 16 * GROUP + 1:
        values = np.random.default_rng(width).integers(-9, 9, (3, width), np.int32)
        x = lw.asarray(values, copy=True)
        out = x if in_place else lw.zeros_like(x)

        rescale[3 * GROUP, GROUP](x, out, shift)

        middle = values + values.sum(axis=1, keepdims=True)
        seen = middle[:, (np.arange(width) % GROUP + shift) % width] if shift else 0
        expected = 3 * middle + (middle if in_place else values) * seen
        np.testing.assert_array_equal(lw.asnumpy(out), expected)


def test_each_element_is_loaded_and_stored_once(device):
    x, out = (lw.zeros((3, 100), np.int32) for _ in range(2))

    source = rescale.inspect(lw.NdRange(3 * GROUP, GROUP), x, out, None).optimized

    assert (source.count("load @x."), source.count("store @out.")) == (4, 4)  # one for each trip
