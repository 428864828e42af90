"""Any NumPy array is a valid argument, and arrays that share memory still do in the kernel."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise as lw


@lw.kernel
def chain(item, first, second):
    """Each step reads what the last one wrote, if the arguments overlap."""
    for i in range(len(first)):
        first[i] += 1
        second[i] += 2 * first[i]


def view(raw, dtype, offset=0, stride=4, length=6):
    return np.ndarray(length, dtype, raw, offset, (stride,))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        pytest.param(("i4", 0), ("i4", 64), id="apart"),
        pytest.param(("i4", 0), ("i4", 4), id="shifted"),
        pytest.param(("i4", 0, 8), ("i4", 4, 8), id="interleaved"),
        pytest.param(("i4", 0, 0), ("i4", 64), id="repeated"),
        pytest.param(("i4", 1), ("i4", 66), id="unaligned"),
        pytest.param(("i4", 1), ("i4", 1), id="unaligned twice"),
        pytest.param(("i4", 1), ("i4", 21, -4), id="unaligned and reversed"),
        pytest.param((">i4", 0), (">i4", 4), id="swapped and shifted"),
        pytest.param(("i4", 0, 5), ("i4", 10, 5), id="odd strides"),
        pytest.param(("i4", 1), ("i2", 3, 2), id="unaligned, of two types"),
        pytest.param(("i4", 1, 4, 0), (">i4", 0, 4, 0), id="empty"),
    ],
)
def test_a_kernel_changes_the_bytes_that_python_would(device, first, second):
    actual, expected = np.zeros((2, 128), np.uint8)
    actual[::7] = expected[::7] = 1
    with np.errstate(over="ignore"):
        pair = view(expected, *first), view(expected, *second)
        for i in range(len(pair[0])):
            pair[0][i] += 1
            pair[1][i] = (pair[1][i] + 2 * pair[0][i]).astype(pair[1].dtype)
    chain[1](view(actual, *first), view(actual, *second))
    assert_array_equal(actual, expected)


def test_an_overlap_that_no_copy_can_keep_is_refused(device):
    raw = np.zeros(64, np.uint8)
    with pytest.raises(lw.LaunchError, match=r"`first` is written.*overlaps"):
        chain[1](view(raw, ">i4"), view(raw, "<i4"))
    if device.is_host:
        with pytest.raises(lw.LaunchError, match=r"`first` is written.*overlaps"):
            chain[1](lw.asarray(view(raw, "i4")), view(raw, "i4", 1))
    assert not raw.any()


@lw.kernel
def copy_grid(item, out, data):
    i, j = item.get_id(0), item.get_id(1)
    out[i, j] = data[i, j]


def test_inputs_may_be_read_only_broadcast_or_overlapping_windows(device, tmp_path):
    numbers = np.arange(12, dtype=">i4")
    numbers.tofile(tmp_path / "numbers")
    for data in (
        np.broadcast_to(numbers[:4], (3, 4)),
        np.lib.stride_tricks.sliding_window_view(numbers, 4)[:3],
        np.memmap(tmp_path / "numbers", ">i4", "r", shape=(3, 4)),
    ):
        out = np.zeros((3, 4), np.int32)
        copy_grid[3, 4](out, data)
        assert_array_equal(out, data)


def test_a_failed_launch_keeps_what_the_other_items_wrote(device):
    out = np.zeros((1, 3), ">i4")
    with pytest.raises(lw.BoundsError):
        copy_grid[1, 3](out, np.ones((1, 2), np.int32))
    assert out.tolist() == [[1, 1, 0]]
