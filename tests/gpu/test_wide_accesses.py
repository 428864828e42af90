"""Threads that run adjacent work-items, and load and store for all of them at once."""

import numpy as np
import pytest

import lanewise as lw

pytestmark = [
    pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True),
    pytest.mark.usefixtures("coarsened"),
]


@lw.kernel
def choose(item, flags, x, out):
    i = item.get_id(0)
    value = x[i]
    if flags[i]:
        out[i] = value
    else:
        out[i] = 1


def is_wide(kernel, *launch):
    return "_run" in kernel.inspect(*launch).source


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f2", "f4", "i8", "f8"])
def test_every_element_size_and_a_ragged_end(device, dtype):
    rng = np.random.default_rng(0)
    flags, x = rng.random(1001) < 0.7, (rng.standard_normal(1001) * 40).astype(int).astype(dtype)
    arrays = [lw.asarray(each, device=device) for each in (flags, x, np.zeros(1003, dtype))]

    choose[1001](*arrays)

    assert is_wide(choose, 1001, *arrays)
    np.testing.assert_array_equal(arrays[2], [*np.where(flags, x, 1), 0, 0])


@lw.kernel
def invert(item, image, out):
    i, j = item.get_id(0), item.get_id(1)
    out[i, j] = ~image[i, j]


@pytest.mark.parametrize(
    ("width", "start", "wide"), [(48, 16, True), (48, 3, False), (50, 0, False)]
)
def test_only_aligned_rows_are_loaded_whole(device, width, start, wide):
    image = np.arange(5 * width).astype(np.uint8).reshape(5, width)
    view = lw.asarray(image, device=device)[:, start:]
    out = lw.zeros((5, 64), np.uint8, device=device)

    invert[lw.Range(*view.shape)](view, out)

    assert is_wide(invert, lw.Range(*view.shape), view, out) == wide
    expected = np.zeros((5, 64), np.uint8)
    expected[:, : width - start] = ~image[:, start:]
    np.testing.assert_array_equal(out, expected)


def test_a_failing_check_is_the_first_items_and_the_others_store(device):
    @lw.kernel
    def look_up(item, table, keys, out):
        out[item.get_id(0)] = table[keys[item.get_id(0)]]

    keys = np.arange(64, dtype=np.uint8) % 4
    keys[[21, 50]] = 9
    arrays = [lw.asarray(x, device=device) for x in (np.arange(1, 5), keys, np.zeros(64, np.uint8))]

    with pytest.raises(lw.BoundsError) as failure:
        look_up[64](*arrays)

    assert failure.value.work_item == (21,) and is_wide(look_up, 64, *arrays)
    np.testing.assert_array_equal(arrays[2], np.where(keys < 4, keys + 1, 0))
