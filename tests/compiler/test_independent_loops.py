"""Loops whose trips run at once, which the CPU puts on its lanes and threads."""

import _thread
import threading

import numpy as np
import pytest

import lanewise as lw
from lanewise.config import settings
from lanewise.language.ranges import independent_range
from lanewise.runtime.streams import dispatch

on_cpu = pytest.mark.parametrize("device", ["cpu"], indirect=True)
LARGE = 400_003  # trips, which are worth several threads


def loop_notes(kernel, *launch):
    return [note.text for note in kernel.explain(*launch).notes if note.kind == "loop"]


@lw.kernel
def vibrate(item, u, v, steps):
    for _ in range(steps):
        for i in independent_range(1, len(u) - 1):
            v[i] += (u[i + 1] - 2 * u[i] + u[i - 1]) // 4
        for i in independent_range(len(u) - 2, 0, -1):
            u[i] += v[i]


@on_cpu
@pytest.mark.parametrize("size", [0, 3, 19, 66, 1001, LARGE])
def test_a_serial_loop_of_independent_ones(device, size):
    u, v = np.random.default_rng(0).integers(-999, 999, (2, size), np.int32)
    want_u, want_v = u.copy(), v.copy()
    for _ in range(5):
        want_v[1:-1] += np.diff(want_u, 2) // 4
        want_u[1:-1] += want_v[1:-1]
    vibrate[1](u, v, 5)
    np.testing.assert_array_equal([u, v], [want_u, want_v])
    if size > 50:
        assert ["at a time, and on" in x for x in loop_notes(vibrate, 1, u, v, 5)] == [True] * 2


@on_cpu
@pytest.mark.parametrize("size", [9, 400])
def test_a_plain_loop_inside_a_shrinking_one(device, size):
    @lw.kernel(fma=False)
    def eliminate(item, a):
        for k in range(len(a)):
            for i in independent_range(k + 1, len(a)):
                factor = a[i, k] / a[k, k]
                for j in range(k, len(a)):
                    a[i, j] -= factor * a[k, j]

    a = np.random.default_rng(0).random((size, size)) + size * np.eye(size)
    want = a.copy()
    for k in range(size):
        want[k + 1 :, k:] -= np.outer(want[k + 1 :, k] / want[k, k], want[k, k:])
    eliminate[1](a)
    np.testing.assert_array_equal(a, want)
    assert size < 50 or len(loop_notes(eliminate, 1, a)) == 2


@lw.kernel
def row_sums(item, x, out):
    row, parts = item.get_id(0), lw.private_array(8, x.dtype)
    for k in independent_range(8):
        parts[k] = 0
    for base in range(0, x.shape[1], 8):
        for k in independent_range(min(8, x.shape[1] - base)):
            parts[k] += x[row, base + k]
    total = parts[0]
    for k in range(1, 8):
        total += parts[k]
    out[row] = total


@pytest.mark.parametrize("order", "CF")
def test_partial_totals_add_in_the_same_order_along_rows_and_across_them(device, order):
    x = np.random.default_rng(0).random((50, 203), np.float32).copy(order)
    parts = np.pad(x, ((0, 0), (0, 5))).reshape(50, -1, 8).cumsum(1)[:, -1]
    args = lw.asarray(x), lw.zeros(50, np.float32)
    row_sums[50](*args)
    np.testing.assert_array_equal(lw.asnumpy(args[1]), parts.cumsum(1)[:, -1])
    if device.backend == "cpu" and settings.options.opt:
        assert bool(loop_notes(row_sums, 50, *args)) == (order == "C")


@on_cpu
def test_integer_reductions_of_few_long_rows(device):
    @lw.kernel
    def meter(item, x, out):
        row, peak, count, total, parity = item.get_id(0), 7, 100, 0, False
        for t in range(x.shape[1]):
            level = abs(np.int32(x[row, t]))
            if level > peak:
                peak = level
            if level >= 900:
                count += 1
            total -= x[row, t]
            parity ^= level > 5
        out[row, 0], out[row, 1], out[row, 2], out[row, 3] = peak, count, total, parity

    x, out = (
        np.random.default_rng(0).integers(-999, 999, (3, 1003), np.int16),
        np.zeros((3, 4), int),
    )
    meter[3](x, out)
    sizes = abs(x)
    want = sizes.max(1), 100 + (sizes >= 900).sum(1), -x.sum(1), (sizes > 5).sum(1) % 2
    np.testing.assert_array_equal(out.T, want)
    assert loop_notes(meter, 3, x, out)


@on_cpu
@pytest.mark.parametrize("shift", [0, 1, 3, 500])
def test_a_plain_loop_keeps_its_order_where_trips_meet(device, shift):
    @lw.kernel
    def carry(item, x, y, shift):
        for i in range(500):
            y[i + shift] = x[i] + 1

    x = np.arange(1000) % 7
    want = x.copy()
    carry.__wrapped__(None, want, want, shift)
    carry[1](x, x, shift)
    np.testing.assert_array_equal(x, want)
    assert loop_notes(carry, 1, x, x, shift)


@on_cpu
@pytest.mark.parametrize("size", [100, LARGE])
def test_the_first_trip_that_fails_ends_its_work_item(device, size):
    @lw.kernel
    def look_up(item, keys, table, out, done):
        row = item.get_id(0)
        for i in independent_range(keys.shape[1]):
            value = table[keys[row, i]]
            out[row, i] = np.sqrt(np.float32(100 // value))
        done[row] = True

    keys, done = np.ones((3, size), np.int32), np.zeros(3, bool)
    keys[1, 41], keys[1, 42], keys[1, -1], keys[2, 0] = 0, 9, 8, 7  # 41 fails later in its vector
    with pytest.raises(ZeroDivisionError) as caught:
        look_up[3](keys, np.arange(5), np.zeros(keys.shape, np.float32), done)
    assert caught.value.work_item == (1,) and done.tolist() == [True, False, False]


@on_cpu
@pytest.mark.parametrize("size", [77, LARGE])
def test_trips_have_their_own_private_arrays_and_share_the_others(device, size):
    @lw.kernel
    def tally(item, keys, counts, out):
        weights = lw.private_array(4, np.int64)
        for k in range(4):
            weights[k] = 10**k
        for i in independent_range(len(keys)):
            digits, n = lw.private_array(4, np.int64), keys[i]
            for k in range(4):
                digits[k] = 0
            while n:
                digits[n % 4] += 1
                n //= 4
            out[i] = digits[i % 4] * weights[i % 4]
            lw.atomic_add(counts, keys[i] % 5, 1)

    keys, counts, out = np.arange(size) * 7 % 4096, np.zeros(5, int), np.zeros(size, int)
    tally[1](keys, counts, out)
    shifted, at = keys[:, None] >> 2 * np.arange(6), np.arange(size) % 4
    digits = ((shifted % 4 == at[:, None]) & (shifted > 0)).sum(1)
    np.testing.assert_array_equal(out, digits * 10**at)
    np.testing.assert_array_equal(counts, np.bincount(keys % 5))


@on_cpu
def test_prints_stay_in_order(device, capsys):
    @lw.kernel
    def count(item, n):
        for i in independent_range(n):
            print(i)
            print(-i)

    count[1](40)
    assert capsys.readouterr().out.split() == [str(x) for i in range(40) for x in (i, -i)]


@on_cpu
def test_ctrl_c_stops_a_threaded_loop_and_what_follows_it(device):
    @lw.kernel
    def spin(item, out, n):
        for i in independent_range(len(out) - 1):
            for _ in range(n):
                out[i] = out[i] * 0.5 + 1
        out[-1] = 1

    def interrupt_once_started(task, proceed):
        threading.Timer(0.2, _thread.interrupt_main).start()
        proceed(task)

    out = np.zeros(999)
    with pytest.raises(KeyboardInterrupt), dispatch.intercept(interrupt_once_started):
        spin[1](out, 10**13)
    assert out[-1] == 0


@lw.kernel
def mix_channels(item, x, out):
    for k in range(len(x)):
        for channel in independent_range(len(out)):
            out[channel] += x[k, channel]


@on_cpu
@pytest.mark.parametrize("channels, has_lanes", [(2, False), (16, True)])
def test_a_loop_of_very_few_trips_gets_no_lanes(device, channels, has_lanes):
    x, out = np.ones((100, channels)), np.zeros(channels)
    assert bool(loop_notes(mix_channels, 1, x, out)) == has_lanes


@lw.kernel
def add_products(item, a, b, out):
    for i in independent_range(len(out)):
        for j in independent_range(out.shape[1]):
            out[i, j] *= 2
            total = 0.0
            for k in range(len(b)):
                total += a[i, k] * b[k, j]
            out[i, j] += total


@on_cpu
@pytest.mark.parametrize("rows", [1, 4, 7])
def test_rows_that_run_together_are_each_updated_once(device, rows):
    a, b = np.arange(rows * 40.0).reshape(rows, 40), np.arange(40 * 37.0).reshape(40, 37)
    add_products[1](a, b, out := np.ones((rows, 37)))
    np.testing.assert_array_equal(out, 2 + a @ b)
    assert add_products.inspect(1, a, b, out).optimized.count("load @a") == 4


@on_cpu
def test_a_loop_whose_ends_both_move_runs_on_one_lane_when_it_is_short(device):
    @lw.kernel
    def least(item, x, starts, out):
        for row in range(len(out)):
            low = out[row - 1]
            for k in range(starts[row], starts[row + 1]):
                low = min(low, x[k * 7 % 4096])
            out[row] = low + 50

    x = np.random.default_rng(0).integers(0, 999, 4096, np.int32)
    starts, (out, expected) = np.cumsum(np.arange(61) % 40), np.zeros((2, 60), np.int32)
    least.__wrapped__(None, x, starts, expected)
    least[1](x, starts, out)
    np.testing.assert_array_equal(out, expected)
    inner = [
        line for line in least.inspect(1, x, starts, out).optimized.split("\n") if "= for" in line
    ]
    assert ["lanes" in line for line in inner] == [True, False]
