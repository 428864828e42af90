"""What only the interpreter promises. The language's own tests run on it too."""

import numpy as np
import pytest

import lanewise as lw

pytestmark = pytest.mark.parametrize("device", ["interp"], indirect=True)


def test_spin_lock_lets_every_item_through_and_on_to_a_barrier(device):
    @lw.kernel
    def count(item, lock, totals, seen):
        group = item.get_group().get_group_id(0)
        for _ in range(2):
            while lw.atomic_compare_exchange(lock, 0, 0, 1) != 0:
                pass
            totals[group] += 1
            lw.atomic_store(lock, 0, 0)
            lw.barrier()
        seen[item.get_global_id(0)] = totals[group]

    totals, seen = np.zeros(3, np.int32), np.zeros(60, np.int32)
    count[60, 20](np.zeros(1, np.int32), totals, seen)
    assert seen.tolist() == [40] * 60


def test_item_may_wait_for_one_in_the_other_arm_of_a_branch(device):
    @lw.kernel
    def hand_over(item, flag, out):
        if item.get_id(0) == 0:
            while flag[0] == 0:
                pass
            out[0] = flag[0]
        else:
            flag[0] = 7

    out = np.zeros(1, np.int32)
    hand_over[2](np.zeros(1, np.int32), out)
    assert out[0] == 7


def test_divergent_barrier_after_a_lock_is_still_an_error(device):
    @lw.kernel
    def diverge(item, lock):
        while lw.atomic_exchange(lock, 0, 1) != 0:
            pass
        lw.atomic_store(lock, 0, 0)
        if item.get_local_id(0) < 3:
            lw.barrier()

    with pytest.raises(lw.BarrierError):
        diverge[8, 8](np.zeros(1, np.int32))


@pytest.mark.parametrize("index", [(0, 4), (2, 0), (-3, 0), (2**61, 0)])
def test_unchecked_index_is_refused_and_touches_nothing(device, index):
    @lw.kernel(boundscheck=False)
    def poke(item, window, row, column):
        window[row, column] = 1

    whole = np.zeros((6, 8), np.int64)
    with pytest.raises(lw.BoundsError, match="boundscheck=False"):
        poke[1](whole[2:4, 2:6], *index)
    assert not whole.any()


def test_error_is_that_of_the_lowest_item_across_batches(device):
    @lw.kernel
    def fail(item, out):
        row, column = item.get_global_id(0), item.get_global_id(1)
        assert (row, column) != (1, 0) and (row, column) != (0, 39_999)
        out[row, column] = 1

    out = np.zeros((2, 40_000), np.int8)
    with pytest.raises(lw.KernelAssertionError) as caught:
        fail[(2, 40_000), (2, 50)](out)
    assert caught.value.work_item == (0, 39_999)
    assert out.sum() == out.size - 2
