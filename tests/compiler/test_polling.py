"""Work-items that wait for each other in a `for` loop never run in lockstep."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.config import settings

on_cpu = pytest.mark.parametrize("device", ["cpu"], indirect=True)


@lw.device_func
def is_taken(lock):
    return lw.atomic_compare_exchange(lock, 0, 0, 1) == 0


@lw.device_func
def by_break(lock, mine, tries):
    for _ in range(tries):
        if is_taken(lock):
            break


@lw.device_func
def by_return(lock, mine, tries):
    for _ in range(tries):
        if lw.atomic_exchange(lock, 0, 1) == 0:
            return


@lw.device_func
def by_bits(lock, mine, tries):
    for _ in range(tries):
        if lw.atomic_or(lock, 0, 1) == 0:
            break


@lw.device_func
def by_variable(lock, mine, tries):
    held = False
    for _ in range(tries):
        held = held or is_taken(lock)


@lw.device_func
def by_array(lock, mine, tries):
    for _ in range(tries):
        if not mine[0]:
            mine[0] = is_taken(lock)


@lw.device_func
def by_atomic_flag(lock, mine, tries):
    for _ in range(tries):
        if not lw.atomic_load(mine, 0) and is_taken(lock):
            lw.atomic_store(mine, 0, 1)


def counter(take):
    @lw.kernel
    def count(item, lock, held, totals, tries):
        i = item.get_id(0)
        take(lock, held[i:], tries)
        totals[0] += 1
        lw.atomic_store(lock, 0, 0)

    return count


@pytest.mark.parametrize(
    "device, take",
    [("cpu", by) for by in (by_break, by_return, by_bits, by_variable, by_array, by_atomic_flag)]
    + [("interp", by_break), ("interp", by_return)],
    indirect=["device"],
)
def test_a_lock_with_a_bounded_number_of_tries_is_held_by_one_item(device, take, monkeypatch):
    # One thread, so that only lockstep can keep a lock from being free at the first try.
    monkeypatch.setattr(settings, "num_threads", 1)
    monkeypatch.setattr(settings, "options", settings.options._replace(lanes=4))
    totals = np.zeros(1, int)
    counter(take)[32](np.zeros(1, int), np.zeros(32, int), totals, 1000)
    assert totals.tolist() == [32]


@pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True)
def test_a_gpu_thread_does_not_interleave_items_that_take_a_lock(device, monkeypatch):
    @lw.kernel(boundscheck=False)
    def take(item, lock, tries):
        by_variable(lock, None, tries)
        lw.atomic_store(lock, 0, 0)

    monkeypatch.setattr(settings, "options", settings.options._replace(lanes=4))
    assert "one_by_one" not in take.inspect(1024, lw.zeros(1, np.int32), 1000).source


@on_cpu
def test_an_item_can_wait_for_a_later_one_and_then_return(device):
    @lw.kernel
    def hand_over(item, flag, seen):
        if item.get_id(0) == 0:
            for _ in range(2**31):
                if value := lw.atomic_load(flag, 0):
                    seen[0] = value
                    return
        else:
            lw.atomic_store(flag, 0, 7)

    seen = np.zeros(1, int)
    hand_over[2](np.zeros(1, int), seen)
    assert seen.tolist() == [7]


@on_cpu
def test_a_loop_that_counts_and_hands_out_places_keeps_its_lanes(device, monkeypatch):
    @lw.kernel
    def scatter(item, keys, counts, ends, out):
        for key in keys[item.get_id(0)]:
            if key < 0:
                break
            lw.atomic_add(counts, key, 1)
            place = lw.atomic_add(ends, 0, 1)
            if place < len(out):
                out[place] = key

    keys = np.random.default_rng(0).integers(0, 9, (64, 5))
    args = keys, np.zeros(9, int), np.zeros(1, int), np.zeros(keys.size, int)
    monkeypatch.setattr(settings, "options", settings.options._replace(lanes=8))
    assert "8 lanes" in scatter.explain(64, *args).summary
