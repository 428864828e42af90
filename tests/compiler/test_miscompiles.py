"""Kernels that sit on the edges of the compiler's passes, each named for what it protects."""

import itertools

import numpy as np
import pytest

import lanewise as lw


def launch(kernel, x, group=16):
    out = lw.zeros(len(x), np.int64)
    kernel[len(x), group](lw.asarray(x), out)
    return lw.asnumpy(out)


def from_lines(lines):
    """A kernel that starts with `v = x[i]`, runs the lines, and ends with `out[i] = v`."""
    body = ["i = item.get_global_id(0)", "v = x[i]", *lines, "out[i] = v"]
    source = "\n ".join(["def generated(item, x, out):", *body])
    names = {"lw": lw}
    exec(source, names)
    return lw.kernel(names["generated"], source=source)


def test_while_that_starts_from_float_constants_inside_a_short_loop(device):
    @lw.kernel
    def grow(item, x, out):
        i = item.get_global_id(0)
        for turn in range(3):
            a, b, c = 1.0, 2.0, 3.0
            while a + b + c < x[i] + turn:
                a, b, c = a + 1, b + 1, c + 1
            out[i] += int(c)

    x = np.arange(64)
    trips = np.ceil((x[:, None] + np.arange(3) - 6) / 3).clip(0)
    np.testing.assert_array_equal(launch(grow, x), (3 + trips).sum(axis=1))


def test_group_leaves_an_endless_range_once_every_item_has_returned(device):
    @lw.kernel
    def search(item, x, out):
        i = item.get_global_id(0)
        for turn in range(1 << 60):
            lw.barrier()
            if turn == x[i]:
                out[i] = turn
                return

    x = np.arange(64) % 7
    np.testing.assert_array_equal(launch(search, x), x)


def test_chain_of_conditional_expressions_that_feeds_a_running_total(device):
    steps = [f" u = {k} if u > {50 + k} else u + 1" for k in range(40)]
    kernel = from_lines(["t = 0", "for s in range(v):", " u = x[s]", *steps, " t += u", "v = t"])
    x = u = np.arange(64)
    for k in range(40):
        u = np.where(u > 50 + k, k, u + 1)
    np.testing.assert_array_equal(launch(kernel, x), np.cumsum(u) - u)


@pytest.mark.parametrize("device", ["cpu", "cpu-O0"], indirect=True)
def test_barrier_under_the_deepest_nesting(device):
    heads = [f"for a{k} in range(x[1]):" if k % 4 else f"if x[{k}] >= 0:" for k in range(20)]
    heads += [f"if x[{k}] >= 0:" for k in range(20, 62)]
    lines = [" " * depth + line for depth, line in enumerate([*heads, "v += 2; lw.barrier()"])]
    x = np.arange(64)
    np.testing.assert_array_equal(launch(from_lines(lines), x), x + 2)


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_launches_that_outnumber_the_variants_stay_right(device):
    @lw.kernel
    def mixed(item, x, a, b, step, out):
        i = item.get_id(0)
        total = x[(i + a) % len(x)] + (x[i + b] if -20 < b < 20 else (i * b) >> 3)
        for j in range(a, a + 3 * step, step):
            total += (j + i) // 7
        out[i] = total

    x, i, edges = np.arange(60), np.arange(37), [0, -3, 2**31 - 20, -(2**31), 2**40]
    out = lw.zeros(37, np.int64)
    for a, b, step in itertools.product(edges, edges, [1, -2, 2**30]):
        mixed[37](lw.asarray(x), a, b, step, out)
        expected = x[(i + a) % 60] + (x[i + b] if -20 < b < 20 else (i * b) >> 3)
        expected += sum((a + k * step + i) // 7 for k in range(3))
        np.testing.assert_array_equal(lw.asnumpy(out), expected)


def test_a_loop_around_a_branch_that_only_some_work_items_take(device):
    @lw.kernel(boundscheck=False)
    def column_sums(item, x, out):
        own, slab, total = item.get_local_id(0), lw.local_array((16, 32), np.float32), np.float32(0)
        for first in range(0, len(x), 16):
            for k in range(16):
                if own < 32:
                    inside = (first + k < len(x)) & (own < x.shape[1])
                    slab[k, own] = x[first + k, own] if inside else 0
            lw.barrier()
            for k in range(16):
                total += slab[k, own % 32]
            lw.barrier()
        out[own] = total

    x, out = np.arange(21 * 30, dtype=np.float32).reshape(21, 30), lw.zeros(64, np.float32)
    column_sums[64, 64](lw.asarray(x), out)
    np.testing.assert_array_equal(lw.asnumpy(out), np.tile(np.pad(x.sum(0), (0, 2)), 2))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_clamped_integer_equals_its_limit_only_at_the_limit(device, dtype):
    @lw.kernel
    def clamp(item, x, clamped, is_full):
        i = item.get_id(0)
        clamped[i] = value = max(min(dtype(x[i]), dtype(32)), dtype(0))
        is_full[i] = (value == 32) & (is_full[i] == 5)

    x = np.arange(-40, 60, dtype=np.int32)
    clamped, is_full = lw.zeros(100, np.int32), lw.full(100, 5, np.int32)
    clamp[100](lw.asarray(x), clamped, is_full)
    np.testing.assert_array_equal(lw.asnumpy(clamped), x.clip(0, 32))
    np.testing.assert_array_equal(lw.asnumpy(is_full), x >= 32)


@pytest.mark.parametrize("dtype", [np.int16, np.int32])
def test_an_extreme_of_three_keeps_a_minus_sign(device, dtype):
    @lw.kernel
    def extremes(item, x, out):
        i = item.get_id(0)
        a, b, c = x[i, 0], x[i, 1], x[i, 2]
        out[i, 0], out[i, 1] = max(-a, b, c), min(0 - b, a, c)

    x, out = np.random.default_rng(0).integers(-99, 99, (100, 3), dtype), lw.zeros((100, 2), dtype)
    extremes[100](lw.asarray(x), out)
    expected = (x * [-1, 1, 1]).max(axis=1), (x * [1, -1, 1]).min(axis=1)
    np.testing.assert_array_equal(lw.asnumpy(out).T, expected)


def test_the_magnitude_of_a_very_negative_int64_has_numpys_sign(device):
    @lw.kernel
    def signs(item, x, out):
        i = item.get_id(0)
        a, b, c, d = x[0, i], x[1, i], x[2, i], x[3, i]
        out[0, i], out[1, i] = abs(a) % 5, 77 if abs(b) < 0 else 1
        out[2, i], out[3, i] = (-c if c < 0 else c) % 5, max(d, 0 - d) % 5

    x, out = np.array([-(2**63), -(2**63) + 1, -(2**63) + 2**32, -7, 9]), lw.zeros((4, 5), int)
    signs[5](lw.asarray(np.tile(x, (4, 1))), out)
    rests = abs(x) % 5
    np.testing.assert_array_equal(lw.asnumpy(out), [rests, [77, 1, 1, 1, 1], rests, rests])


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32])
def test_the_least_integer_stays_negative_when_it_is_negated(device, dtype):
    @lw.kernel
    def negations(item, x, out):
        i, zero = item.get_id(0), dtype(0)
        out[0, i], out[1, i] = abs(x[0, i]) // dtype(3), (zero - x[1, i]) >> dtype(3)
        out[2, i], out[3, i] = x[2, i] + x[3, i] == zero, np.int16(zero - x[4, i]) >> 3

    x, out = np.array([np.iinfo(dtype).min, -7, 0, 9], dtype), lw.zeros((4, 4), dtype)
    negations[4](lw.asarray(np.tile(x, (5, 1))), out)
    expected = [abs(x) // 3, -x >> 3, x + x == 0, (-x).astype(np.int16) >> 3]
    np.testing.assert_array_equal(lw.asnumpy(out), expected)


def test_the_magnitude_of_nan_is_not_at_least_zero(device):
    @lw.kernel
    def signs(item, x, out):
        i = item.get_id(0)
        out[0, i], out[1, i] = abs(x[0, i]) >= 0, np.copysign(x[1, i], np.float32(1)) > -1

    signs[2](lw.asarray(np.float32([[np.nan, -2]] * 2)), out := lw.zeros((2, 2), np.float32))
    assert out.tolist() == [[0, 1]] * 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_comparisons_with_constants_keep_nan_and_the_sign_of_zero_apart(device, dtype):
    @lw.kernel
    def limits(item, x, out):
        i, zero, one = item.get_id(0), dtype(0), dtype(1)
        out[0, i], out[1, i] = min(zero, x[0, i]), min(one, min(x[1, i], one))
        out[2, i] = -dtype(x[2, i] == one)

    x, out = np.array([-0.0, np.nan, 1], dtype), lw.zeros((3, 3), dtype)
    limits[3](lw.asarray(np.tile(x, (3, 1))), out)
    assert repr(out.tolist()) == "[[0.0, 0.0, 0.0], [-0.0, 1.0, 1.0], [-0.0, -0.0, -1.0]]"


def test_a_load_from_one_of_two_arrays_sees_the_store_before_it(device):
    @lw.kernel
    def choose(item, fixed, updated, out):
        i = item.get_id(0)
        row = fixed[i]
        if row[0] > 0 and row[1] > 0:
            row = updated[i]
        updated[i, i % 2] = updated[i, 0] * updated[i, 1]
        out[i] = row

    fixed, updated = np.random.default_rng(0).integers(-3, 9, (2, 100, 2))
    out, expected = lw.zeros((100, 2), int), updated.copy()
    choose[100](lw.asarray(fixed), lw.asarray(updated, copy=True), out)
    expected[np.arange(100), np.arange(100) % 2] = updated.prod(1)
    chosen = np.where((fixed > 0).all(1, keepdims=True), expected, fixed)
    np.testing.assert_array_equal(lw.asnumpy(out), chosen)


def test_barrier_waits_for_both_arms_of_a_branch_whose_checks_could_fail(device):
    @lw.kernel
    def exchange(item, x, out):
        i, tile = item.get_global_id(0), lw.local_array(35, np.int64)
        lane, total = item.get_local_id(0), 0
        tile[lane] = -1
        if i % 3 == 1:
            for step in range(x[i]):
                total += x[x[step]]
        else:
            total = x[x[i]] // (x[i] + 1)
        tile[lane] = total
        lw.barrier()
        out[i] = tile[34 - lane]

    x = np.arange(70) * 11 % 70
    totals = np.where(np.arange(70) % 3 == 1, np.r_[0, np.cumsum(x[x])][x], x[x] // (x + 1))
    expected = totals.reshape(2, 35)[:, ::-1].ravel()
    np.testing.assert_array_equal(launch(exchange, x, 35), expected)
