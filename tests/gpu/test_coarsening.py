"""A thread that runs several work-items gives the results and the errors of one that does not."""

import numpy as np
import pytest

import lanewise as lw

pytestmark = [
    pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True),
    pytest.mark.usefixtures("coarsened"),
]


def body_of(kernel, space, *args):
    """The part of the source in which the work-items run in lockstep, if there is one."""
    before, found, _ = kernel.inspect(space, *args).source.rpartition("one_by_one: ;")
    return before if found else None


def test_loads_come_first_and_ragged_ends_run_once(device):
    @lw.kernel
    def bump(item, x, y):
        y[item.get_id(0)] += x[item.get_id(0)]

    for size in (1, 64, 193, 255, 256, 257, 1000):
        x, y = np.arange(size), np.ones(size, np.int64)
        bump[size](x, y)
        np.testing.assert_array_equal(y, x + 1)
    before_stores = body_of(bump, size, x, y).partition("] = ")[0]
    assert before_stores.count("= x_[") == before_stores.count("= y_[") == 4


def test_rows_share_a_loop_and_its_common_loads(device):
    @lw.kernel
    def distances(item, p, q, out):
        i, j = item.get_id(0), item.get_id(1)
        both = lw.private_array(2, np.int64, fill_zeros=True)
        for k in range(p.shape[1]):
            both[k % 2] += abs(p[i, k] - q[k, j])
        out[i, j] = both[0] + both[1]

    rng = np.random.default_rng(0)
    p, q, out = rng.integers(0, 99, (23, 5)), rng.integers(0, 99, (5, 70)), np.zeros((23, 70), int)
    lw.call_kernel(distances, lw.Range(23, 70), p, q, out)
    np.testing.assert_array_equal(out, abs(p[:, :, None] - q).sum(axis=1))
    body = body_of(distances, lw.Range(23, 70), p, q, out)
    assert body.count("= p_[") == 4 * body.count("= q_[") > 0


def test_an_item_that_leaves_or_fails_does_not_stop_the_others(device):
    @lw.kernel
    def gather(item, table, keys, n, out):
        i = item.get_id(0)
        if i < n:
            if keys[i] == 0:
                return
            out[i] += table[keys[i]]

    keys, out = np.random.default_rng(0).integers(0, 100, 2000), np.ones(2000, np.int64)
    table = np.arange(1, 100)
    assert body_of(gather, 2000, table, keys, 1500, out)
    with pytest.raises(lw.BoundsError) as caught:
        gather[2000](table, keys, 1500, out)
    assert caught.value.work_item == (np.argmax(keys == 99),)
    done = (np.arange(2000) < 1500) & (keys != 0) & (keys != 99)
    np.testing.assert_array_equal(out, np.where(done, keys + 2, 1))


def test_nothing_is_written_twice_before_an_exit(device):
    @lw.kernel
    def count_then_leave(item, counts, out):
        i = item.get_id(0)
        counts[i] += 1
        if i % 5 == 0:
            return
        out[i] = 1

    counts, out = np.zeros((2, 1000), np.int64)
    count_then_leave[1000](counts, out)
    np.testing.assert_array_equal(counts, 1)
    np.testing.assert_array_equal(out, np.arange(1000) % 5 != 0)


def test_items_of_one_thread_keep_the_signs_of_their_narrowed_ids(device):
    @lw.kernel
    def signs(item, out):
        out[item.get_id(0)] = np.int8(item.get_id(0)) >> 10

    signs[1500](out := lw.zeros(1500, np.int8))
    np.testing.assert_array_equal(lw.asnumpy(out), np.arange(1500).astype(np.int8) >> 7)


@pytest.mark.parametrize("bits", [1, 5, 10, 12])
def test_items_of_one_thread_add_to_their_own_sums(device, bits):
    @lw.kernel
    def add_up(item, x, by_run, whole):
        i = item.get_id(0)
        lw.atomic_add(by_run, i >> bits, x[i])
        lw.atomic_add(whole, 0, x[i])

    x = np.arange(9001, dtype=np.float32) % 7
    by_run, whole = lw.zeros((len(x) >> bits) + 1, np.float32), lw.zeros(1, np.float32)
    add_up[len(x)](lw.asarray(x), by_run, whole)
    np.testing.assert_array_equal(lw.asnumpy(by_run), np.bincount(np.arange(len(x)) >> bits, x))
    assert whole[0] == x.sum()
