"""Queued launches run apart from the host, in a safe order, and their errors are never lost."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise as lw

on_cpu = pytest.mark.parametrize("device", ["cpu"], indirect=True)


@lw.kernel
def step(item, out, data, digit):
    i = item.get_id(0)
    out[i] = data[i] * 10 + digit


@lw.kernel
def gate(item, flag):
    while lw.atomic_load(flag, 0) == 0:
        pass


@pytest.fixture
def held(device):
    """A queue that does nothing until `release()` is called."""
    flag, queue = np.zeros(1, np.int32), lw.Queue()
    queue.submit(gate, 1, flag)
    yield queue, lambda: flag.fill(1)
    flag.fill(1)
    queue.wait()


def test_launches_that_share_an_array_run_in_order_of_submission(device):
    data, queues = lw.zeros(1000, np.int64), [lw.Queue(), lw.Queue()]
    for digit in range(1, 8):
        queues[digit % 2].submit(step, 1000, data, data, digit)
    step[1000](data, data, 8)
    event = queues[0].submit(step, 1000, data, data, digit=9)
    assert_array_equal(data, np.full(1000, 123456789))
    assert event.done and 0 < event.seconds < 60


def test_numpy_arguments_hold_the_results_after_the_wait(device):
    data = np.ones(5, np.int64)
    with lw.Queue() as queue:
        queue.submit(step, 5, data, data, 2)
        queue.submit(step, 0, data, data, 3)
    assert data.tolist() == [12] * 5


@on_cpu
def test_submit_returns_at_once_and_after_holds_a_launch_back(held):
    queue, release = held
    first, second = np.zeros((2, 1), np.int64)
    earlier = queue.submit(step, 1, first, first, 1)
    later = lw.Queue("interp").submit(step, 1, second, second, 2, after=[earlier])
    lw.Queue().submit(step, 1, np.zeros(1, np.int64), np.zeros(1, np.int64), 0).wait()
    assert not earlier.done and not later.done and (first[0], second[0]) == (0, 0)
    release()
    later.wait()
    assert (first[0], second[0]) == (1, 2)


@on_cpu
def test_arguments_live_until_the_launch_is_done(held):
    queue, release = held
    out, data = lw.zeros(3, np.int64), np.ones(3, np.int64)
    alive = weakref.ref(data)
    event = queue.submit(step, 3, out, data, 1)
    del data
    gc.collect()
    assert alive() is not None
    release()
    event.wait()
    assert out.tolist() == [11] * 3 and alive() is None


@pytest.mark.parametrize("waiter", ["event", "queue", "later", "read", "numpy", "launch"])
def test_whatever_waits_first_gets_the_error(device, waiter):
    queue, data, other = lw.Queue(), lw.zeros(4, np.int64), lw.zeros(4, np.int64)
    event = queue.submit(step, 5, data, data, 1)
    later = lw.Queue().submit(step, 4, other, other, 1, after=[event])
    wait = {
        "event": event.wait,
        "queue": queue.wait,
        "later": later.wait,
        "read": data.tolist,
        "numpy": lambda: np.asarray(data),
        "launch": lambda: step[4](data, data, 0),
    }[waiter]
    with pytest.raises(lw.BoundsError) as caught:
        wait()
    assert caught.value.work_item == (4,)
    queue.wait()
    later.wait()
    assert data.tolist() == [1] * 4
    with pytest.raises(lw.BoundsError):
        event.wait()


def test_each_of_several_errors_is_raised_once(device):
    queue, data = lw.Queue(), lw.zeros(4, np.int64)
    for length in (1, 2):
        queue.submit(step, 4, data[:length], data, 0)
    for length in (1, 2):
        with pytest.raises(lw.BoundsError) as caught:
            queue.wait()
        assert caught.value.work_item == (length,)
    queue.wait()


@on_cpu
def test_a_queue_refuses_arrays_of_another_device(device):
    data = lw.zeros(1, np.int64, device="interp")
    with pytest.raises(lw.LaunchError, match="the queue is on cpu and argument `out` is on interp"):
        lw.Queue().submit(step, 1, data, data, 0)
