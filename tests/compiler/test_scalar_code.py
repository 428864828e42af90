"""The CPU's ways of making code with one lane quick, each at the inputs where it could go wrong."""

import _thread
import contextlib
import itertools
import re
import threading
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise as lw
from lanewise.config import Options, settings
from lanewise.runtime.streams import dispatch


@pytest.fixture(autouse=True)
def _with_one_lane(monkeypatch):
    monkeypatch.setattr(settings, "device", "cpu")
    monkeypatch.setattr(settings, "options", Options(lanes=1))


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_a_divisor_that_is_fixed_for_the_launch_becomes_a_product(dtype):
    @lw.kernel
    def divide(item, x, n, out):
        i = item.get_id(0)
        out[0, i], out[1, i] = x[i] // n, x[i] % n

    edges = [0, 1, 2, 3, 7, 998244353, 2**32, 2**62 + 1, 2**63 - 1, 2**63]
    edges = np.array([sign * x % 2**64 for x in edges for sign in (1, -1)], np.uint64).view(dtype)
    others = np.random.default_rng(0).integers(0, 2**64, 50, np.uint64).view(dtype)
    for n in (*edges[2:], *others[:10]):
        with np.errstate(over="ignore"):
            x = np.concatenate([edges, others, others // n * n, others // n * n - dtype(1)])
            divide[len(x)](x, n, out := np.zeros((2, len(x)), dtype))
            assert_array_equal(out, np.divmod(x, n))
    assert "mul i128" in divide.inspect(len(x), x, n, out).source


def test_a_break_is_a_branch_that_the_next_trip_does_not_wait_for():
    @lw.kernel
    def hop(item, steps, out):
        at, count = item.get_id(0), 0
        while at < len(steps):
            step = steps[at]
            if step < 1 or step == 4:
                break
            at += step
            count += 1
        out[item.get_id(0)] = 100 * at + count

    steps, out = np.array([1, 2, 0, 3, 4, 1, 1, 5]), np.zeros(8, int)
    hop[8](steps, out)
    assert out.tolist() == [1205, 1204, 200, 1203, 400, 1203, 1202, 1201]
    assert "select" not in hop.inspect(8, steps, out).optimized


def test_an_index_that_a_loop_repeats_leaves_only_its_check_there():
    @lw.kernel
    def pick(item, keys, table, rows, out):
        row = rows[0]
        for k in range(len(keys)):
            out[k] = keys[k]
            out[k] = table[row, keys[k]]

    keys, table, out = np.arange(20) % 4 - 1, np.arange(15).reshape(3, 5), np.zeros(20, int)
    for row in (-3, -1, 0, 2):
        pick[1](keys, table, np.array([row]), out)
        assert_array_equal(out, table[row, keys])
    loop = pick.inspect(1, keys, table, keys, out).optimized.partition("body(")[2]
    assert " = mul " not in loop
    for row in (-4, 3, 2**62, -(2**63)):
        with pytest.raises(lw.BoundsError):
            pick[1](keys, table, np.array([row]), out := np.zeros(20, int))
        assert out.tolist() == [-1] + [0] * 19


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64])
def test_a_number_between_two_constants_takes_one_comparison(dtype):
    @lw.kernel
    def classify(item, x, out):
        i = item.get_id(0)
        n = x[i]
        out[0, i], out[1, i] = 3 <= n <= 9, 3 < n < 9
        out[2, i], out[3, i] = n < 3 or n > 9, n <= 3 or n >= 9
        out[4, i], out[5, i] = 9 < n < 3, n < 9 or n > 3

    x = np.array([np.iinfo(dtype).min, *range(12), np.iinfo(dtype).max], dtype)
    classify[len(x)](x, out := np.zeros((6, len(x)), bool))
    closed, open_ = np.isin(x, range(3, 10)), np.isin(x, range(4, 9))
    assert_array_equal(out, [closed, open_, ~closed, ~open_, x != x, x == x])
    assert re.search(r"icmp ule i\d+ %\w+, 6\n", classify.inspect(len(x), x, out).source)


def test_a_check_with_a_range_among_its_conditions_fails_only_if_all_hold():
    @lw.kernel
    def guard(item, x):
        n, is_strict = x[0], x[1] != 0
        assert not (is_strict and (n < -5 or n > 5))

    for pair in ([5, 1], [-5, 1], [6, 0], [-6, 0]):
        guard[1](np.array(pair))
    for pair in ([6, 1], [-6, 1]):
        with pytest.raises(AssertionError):
            guard[1](np.array(pair))


@pytest.mark.parametrize("step", [1, -1])
def test_indices_that_follow_a_counter_are_checked_once(step):
    def total(item, bounds, x, out):
        shift, result = bounds[2], 0
        for k in range(bounds[0], bounds[1], step):
            result = 2 * result + x[k + shift] - x[9 - k]
        out[0] = result

    kernel, x = lw.kernel(total), np.arange(10) ** 2
    ends = [-11, -1, 0, 4, 9, 10, 11]
    far = [(2**63 - 9, 2**63 - 1, 20 - 2**63), (0, 2**63 - 1, 0), (5, -(2**63), 0)]
    for bounds in [*itertools.product(ends, ends, [-1, 0, 1]), *far]:
        outcomes = []
        for function, failure in (kernel[1], lw.BoundsError), (partial(total, 0), IndexError):
            with contextlib.suppress(failure), np.errstate(over="ignore"):
                function(np.array(bounds), x, out := np.full(1, -7))
            outcomes.append(out[0])
        assert outcomes[0] == outcomes[1], bounds
    loops = kernel.inspect(1, x, x, out).optimized.split(" = for ")[1:]
    assert ["index site" in loop for loop in loops] == [False, True]


def test_a_check_that_a_loop_repeats_is_made_before_it_unless_a_store_comes_first():
    @lw.kernel
    def fill(item, x, out):
        a, b, count = x[0], x[1], x[2]
        for k in range(count):
            assert a > 0
            out[k] = 1
            assert b > 0

    for x, stores in ([0, 0, 0], 0), ([0, 1, 20], 0), ([1, 0, 20], 1), ([1, 1, 20], 20):
        with pytest.raises(AssertionError) if stores < x[2] else contextlib.nullcontext():
            fill[1](np.array(x), out := np.zeros(20))
        assert out.sum() == stores
    assert "exit" in fill.inspect(1, np.array(x), out).optimized.partition(" for ")[0]


def test_a_short_branch_around_another_becomes_selects_too():
    @lw.kernel
    def nest(item, x):
        n = x[item.get_id(0)]
        if n > 0:
            n += 1
            if n % 2:
                assert n != 7
                n *= 3
        x[item.get_id(0)] = n

    nest[5](x := np.array([-2, 0, 1, 2, 4]))
    assert x.tolist() == [-2, 0, 2, 9, 15]
    assert " = if " not in nest.inspect(5, x).optimized
    with pytest.raises(AssertionError):
        nest[1](np.array([6]))


def test_ctrl_c_stops_items_that_each_return_from_a_long_loop():
    @lw.kernel
    def search(item, x, done):
        total = 0.0
        while True:
            total = total * 0.999999 + x[0]
            if total > 50_000:
                done[item.get_id(0)] = 1
                return

    def interrupt_once_started(task, proceed):
        threading.Timer(0.05, _thread.interrupt_main).start()
        proceed(task)

    done = np.zeros(200_000, np.int8)
    with pytest.raises(KeyboardInterrupt), dispatch.intercept(interrupt_once_started):
        search[len(done)](np.ones(1), done)
    assert done.mean() < 0.5
