"""The CPU's ways of making common code quick, each at the inputs where it could go wrong."""

import platform
import re
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise as lw
from lanewise.backends.native.machine import host
from lanewise.config import Options, settings

N = 203  # some whole vectors, and a rest
RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _on_the_cpu(monkeypatch):
    monkeypatch.setattr(settings, "device", "cpu")
    monkeypatch.setattr(settings, "options", Options())


def optimized(kernel, *args):
    kernel[N](*args)
    return kernel.inspect(N, *args).optimized


@pytest.mark.parametrize(("seed", "type"), [(7, "uint32"), (-7, "int64"), (2**32, "int64")])
def test_a_hash_is_done_in_32_bits_if_its_seed_allows(seed, type):
    @lw.kernel
    def mix(item, keys, seed, out):
        h = np.int64(keys[item.get_id(0)]) ^ seed
        h = ((h ^ (h >> 16)) * 0x85EBCA6B) & 0xFFFFFFFF
        out[item.get_id(0)] = h % 1009

    keys, out = RNG.integers(0, 2**32, N, np.uint32), np.zeros(N, np.int32)
    assert f":{type} = shr" in optimized(mix, keys, seed, out)
    h = keys.astype(int) ^ seed
    assert_array_equal(out, ((h ^ h >> 16) * 0x85EBCA6B & 0xFFFFFFFF) % 1009)


@pytest.mark.parametrize(("gain", "type"), [(100, "int16"), (257, "uint16"), (258, "int32")])
def test_bytes_are_widened_no_further_than_they_need(gain, type):
    @lw.kernel
    def amplify(item, x, gain, out):
        out[item.get_id(0)] = min(np.int64(x[item.get_id(0)]) * gain, 200)

    x, out = np.uint8(np.arange(N) + 53), np.zeros(N, np.uint8)
    x[::3] = np.arange(len(x[::3])) % 3
    assert f":{type} = min" in optimized(amplify, x, gain, out)
    assert_array_equal(out, np.minimum(x.astype(int) * gain, 200))


@pytest.mark.parametrize("shift", [0, 40])
def test_a_loop_carries_only_the_bits_that_are_used(shift):
    def step(item, states, out):
        state = states[item.get_id(0)]
        for _ in range(len(states)):
            state = state * 6364136223846793005 + 1
        out[item.get_id(0)] = np.int32(state >> shift if shift else state)

    states, out = RNG.integers(0, 2**63, N), np.zeros(N, np.int32)
    assert (":int64 = mul" in optimized(lw.kernel(step), states, out)) == bool(shift)
    for _ in range(N):
        states = states * 6364136223846793005 + 1
    assert_array_equal(out, (states >> shift).astype(np.int32))


def test_a_sum_that_only_a_uint32_holds_leaves_its_loop_without_a_sign():
    @lw.kernel
    def accumulate(item, x, start, out):
        i, total = item.get_id(0), start
        for lap in range(len(out)):
            for k in range(x.shape[1]):
                total += np.int64(x[i, k])
            out[lap, i] = max(total, np.int64(x[i, 0]))

    x, out = RNG.integers(-(2**15), 2**15, (N, 5), np.int16), np.zeros((3, N), int)
    accumulate[N](x, 2**31 - 1, out)
    assert_array_equal(out, 2**31 - 1 + np.outer([1, 2, 3], x.sum(1)))


@pytest.mark.parametrize("past", [0, 1])
def test_a_binary_search_needs_no_check_unless_it_can_overrun(past):
    @lw.kernel
    def search(item, table, keys, end, out):
        low, high = 0, end
        while low < high:
            middle = (low + high) // 2
            if table[middle] < keys[item.get_id(0)]:
                low = middle + 1
            else:
                high = middle
        out[item.get_id(0)] = low

    args = np.arange(0, 150, 3), np.arange(N), 50 + past, np.zeros(N, int)
    assert ("index site" in search.inspect(N, *args).optimized) == bool(past)
    if past:
        with pytest.raises(lw.BoundsError) as caught:
            search[N](*args)
        assert caught.value.work_item == (145,)
    else:
        search[N](*args)
        assert_array_equal(args[-1], np.searchsorted(*args[:2]))


def test_a_small_uint64_is_an_index_as_it_is():
    @lw.kernel
    def look_up(item, keys, table, out):
        out[item.get_id(0)] = table[np.uint64(keys[item.get_id(0)]) >> 4]

    keys, table, out = RNG.integers(0, 2**16, N, np.uint16), RNG.random(4096), np.zeros(N)
    assert "= min" not in optimized(look_up, keys, table, out)
    assert_array_equal(out, table[keys // 16])


def test_a_uint32_index_is_checked_without_its_top_bit_becoming_a_sign():
    @lw.kernel
    def look_up(item, keys, table, out):
        out[item.get_id(0)] = table[keys[item.get_id(0)]]

    keys, table, out = RNG.integers(0, 50, N, np.uint32), RNG.random(50), np.zeros(N)
    look_up[N](keys, table, out)
    assert_array_equal(out, table[keys])
    keys[70] = 2**32 - 1
    with pytest.raises(lw.BoundsError, match="4294967295"):
        look_up[N](keys, table, out)


@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.int64])
def test_a_scatter_under_a_mask_leaves_the_other_places_alone(dtype):
    @lw.kernel
    def spread(item, places, out):
        if places[item.get_id(0)] % 3:
            out[places[item.get_id(0)]] = item.get_id(0)

    places, out = RNG.permutation(N), np.full(N, -1, dtype)
    spread[N](places, out)
    assert_array_equal(out, np.where(np.arange(N) % 3, places.argsort(), -1))


def test_a_clamped_cast_saturates_in_32_bits():
    @lw.kernel
    def to_bin(item, x, out):
        out[item.get_id(0)] = min(max(int(x[item.get_id(0)]), -5), 99)

    x, out = np.resize([1e30, -1e30, 2.0**32 + 3, -4.5, 7.9, 3e9], N), np.zeros(N, int)
    assert ":int32 = min" in optimized(to_bin, x, out)
    assert_array_equal(out, np.trunc(x.clip(-5, 99)))


def test_a_float32_is_compared_with_a_float64_limit_without_widening():
    @lw.kernel
    def compare(item, x, out):
        i = item.get_id(0)
        wide = np.float64(x[i])
        out[i] = (wide < 0.1) + 2 * (wide <= 0.1) + 4 * (wide > -0.7) + 8 * (wide >= -0.7)

    near = np.float32([0.1, -0.7])
    x = np.resize([near, np.nextafter(near, 9), np.nextafter(near, -9), near * np.nan], N)
    out, wide = np.zeros(N, np.int32), x.astype(float)
    assert "float64" not in optimized(compare, x, out)
    assert_array_equal(out, (wide < 0.1) + 2 * (wide <= 0.1) + 12 * (wide > -0.7))


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.uint32, np.int64])
def test_vectors_divide_exactly(dtype, monkeypatch):
    @lw.kernel
    def divide(item, x, fixed, each, out):
        i = item.get_id(0)
        out[0, i], out[1, i] = x[i] // fixed, x[i] % each[i]

    monkeypatch.setattr(settings, "options", Options(lanes=8))
    top, out = np.iinfo(dtype).max, np.zeros((2, N), dtype)
    for most, fixed in (top, 1), (top, 3), (top, 49), (top, top), (min(top, 2**51 - 1), 49999):
        each = RNG.integers(1, most, N, dtype) >> RNG.integers(0, 15, N, dtype) | dtype(1)
        x = (RNG.integers(0, most, N, dtype) // fixed * fixed - np.arange(N) % 2).astype(dtype)
        divide[N](x, dtype(fixed), each, out)
        assert_array_equal(out, [x // dtype(fixed), x % each])


@pytest.mark.parametrize(("fields", "dtype"), [(2, np.int32), (3, np.float32), (4, np.uint8)])
def test_records_are_loaded_and_stored_whole(fields, dtype):
    @lw.kernel
    def accumulate(item, p):
        i, total = item.get_id(0), p.dtype.type(0)
        for k in range(p.shape[1]):
            total += p[i, k]
            p[i, k] = total

    p = RNG.integers(0, 50, (N, fields)).astype(dtype)
    want = p.cumsum(1)
    accumulate[N](p)
    assert_array_equal(p, want)
    lanes = int(str(accumulate.explain(N, p)).split()[2])
    assert f"store <{fields * lanes} x" in accumulate.inspect(N, p).source


@pytest.mark.parametrize(("fields", "dtype"), [(3, float), (2, np.float32), (3, np.uint8)])
def test_the_records_of_lanes_that_are_off_are_left_alone(fields, dtype):
    @lw.kernel
    def accumulate(item, p, chosen):
        i, total = item.get_id(0), p.dtype.type(0)
        if chosen[i]:
            for k in range(p.shape[1]):
                total += p[i, k]
                p[i, k] = total

    p, chosen = RNG.integers(0, 50, (N, fields)).astype(dtype), RNG.random(N - 2) < 0.6
    want = p.copy()
    want[:-2][chosen] = p[:-2][chosen].cumsum(1)
    accumulate[N - 2](p, chosen)
    assert_array_equal(p, want)
    source = accumulate.inspect(N - 2, p, chosen).source
    assert ("masked.store" in source) == host().has_mask_registers


def trips_together(x):
    """AVX-512 takes 32 bytes of a long row at a time."""
    return 8 if host().lanes == 16 and x.dtype == np.float32 and x.shape[1] > 20 else 4


@pytest.mark.parametrize(("length", "dtype"), [(1, float), (23, float), (23, np.float32)])
def test_rows_are_walked_several_elements_at_a_time(length, dtype, monkeypatch):
    @lw.kernel
    def running_total(item, x, keep):
        i, total = item.get_id(0), x.dtype.type(0)
        if keep[i]:
            return
        for j in range(2, x.shape[1]):
            total += x[i, j]
            x[i, j] = total

    monkeypatch.setattr(settings, "options", Options(lanes=8))
    x, keep = RNG.random((N, 23)).astype(dtype)[:, :length], np.arange(N) % 19 == 0
    want = np.where(keep[:, None], x, np.c_[x[:, :2], x[:, 2:].cumsum(1)])
    assert optimized(running_total, x, keep).count("store @x") == trips_together(x) + 1
    assert_array_equal(x, want)


@pytest.mark.parametrize("dtype", [np.float32, float])
@pytest.mark.parametrize("length", [2, 5, 30])
def test_rows_are_walked_backwards_several_elements_at_a_time(length, dtype, monkeypatch):
    @lw.kernel
    def total_from_the_end(item, x):
        i = item.get_id(0)
        for j in range(x.shape[1] - 2, -1, -1):
            x[i, j] += x[i, j + 1]

    monkeypatch.setattr(settings, "options", Options(lanes=16))
    x = RNG.random((N, 31)).astype(dtype)[:, :length]
    want = x[:, ::-1].cumsum(1)[:, ::-1]
    assert optimized(total_from_the_end, x).count("store @x") == trips_together(x) + 1
    assert_array_equal(x, want)


def test_two_neighbouring_elements_are_loaded_together_wherever_they_are():
    @lw.kernel
    def larger(item, x, places, out):
        i = item.get_id(0)
        at = places[i] & 127
        if i % 5:
            out[i] = max(x[at], x[at + 1])

    x, places = RNG.random(129, np.float32), RNG.integers(0, 128, N)
    places[1] = 127
    out = np.zeros(N, np.float32)
    larger[N](x, places, out)
    assert_array_equal(out, np.maximum(x[places], x[places + 1]) * (np.arange(N) % 5 > 0))
    assert "load <2 x float>" in larger.inspect(N, x, places, out).source


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_a_choice_between_compared_floats_keeps_nans_and_zeros_as_python_does(dtype):
    @lw.kernel
    def order(item, a, b, low, high):
        i = item.get_id(0)
        low[i], high[i] = min(a[i], b[i]), max(a[i], b[i])

    a, b = RNG.choice(np.array([np.nan, -0.0, 0, 1, -np.inf], dtype), (2, N))
    low, high = np.ones((2, N), dtype)
    order[N](a, b, low, high)
    assert low.tobytes() == np.array([*map(min, a, b)]).tobytes()
    assert high.tobytes() == np.array([*map(max, a, b)]).tobytes()
    if platform.machine() == "x86_64":
        assert "minp" in order.inspect(N, a, b, low, high).assembly


@pytest.mark.parametrize("rows", [2, 3, 7])
def test_a_few_long_sums_run_in_pairs(rows):
    @lw.kernel
    def energy(item, x, out):
        i, total = item.get_id(0), 0.0
        for t in range(x.shape[1]):
            total += x[i, t] * x[i, t]
        out[i] += total

    x, out = np.float64(RNG.integers(-9, 9, (rows, 50_000))), np.ones(rows + 1)
    energy[rows](x, out)
    assert_array_equal(out, [*1 + (x * x).sum(1), 1])
    assert energy.inspect(rows, x, out).optimized.count("= fma") == 3  # a pair's, and an odd row's


@pytest.mark.parametrize("trips", [0, 40])
def test_what_a_loop_repeats_is_done_once_and_only_if_it_makes_a_trip(trips):
    @lw.kernel
    def weigh(item, rows, table, trips, out):
        i = item.get_id(0)
        for k in range(trips):
            out[i] += table[rows[i], k]

    table, out = RNG.integers(0, 9, (5, 40)), np.ones(N, int)
    rows = np.arange(N) % (5 if trips else 99)
    in_loop = optimized(weigh, rows, table, trips, out).partition("body(")[2].partition("yield")[0]
    assert in_loop.count("load") == 1 and "store" not in in_loop and "index" not in in_loop
    assert_array_equal(out, 1 + table[rows % 5, :trips].sum(1))


def test_a_while_loop_loads_its_limit_once_and_only_if_its_condition_gets_that_far():
    @lw.kernel
    def climb(item, rows, limits, out):
        i, height = item.get_id(0), 0
        while height < 3 * (i % 4) and height < limits[rows[i]]:
            height += 1
        out[i] = height

    limits, out, ids = RNG.integers(0, 12, 5), np.zeros(N, int), np.arange(N)
    rows = np.where(ids % 4, ids % 5, 99)
    assert "load" not in optimized(climb, rows, limits, out).partition("= while")[2]
    assert_array_equal(out, np.minimum(3 * (ids % 4), limits[rows % 5]))
    rows[101] = 99
    with pytest.raises(lw.BoundsError) as caught:
        climb[N](rows, limits, out)
    assert caught.value.work_item == (101,)


@pytest.mark.parametrize("group", [None, 29])
def test_lanes_share_the_places_of_a_window_that_the_edges_cut(group):
    @lw.kernel
    def blur(item, x, reach, out):
        i, total = item.get_global_id(0), 0.0
        for j in range(max(i - reach, 0), min(i + reach + 1, len(x))):
            total = 0.5 * total + x[j]
        out[i] = total

    space = lw.NdRange((N,), (group,)) if group else N
    x, out = RNG.random(N - 9), np.zeros(N)
    for reach in -1, 0, 3, 150, 2**30, 2**62:
        blur[space](x, reach, out)
        windows = (x[max(i - reach, 0) : max(i + reach + 1, 0)] for i in range(N))
        np.testing.assert_allclose(out, [np.polyval(window, 0.5) for window in windows])
    assert "gather" not in {note.kind for note in blur.explain(space, x, 3, out).notes}


def test_lanes_share_the_places_around_centres_of_their_own():
    def around(centre):
        total = 0
        for j in range(centre - 2, centre + 3):
            total = 10 * total + j % 7
            if j == 5:
                break
        return total

    @lw.kernel
    def visit(item, centres, out):
        out[item.get_id(0)] = around(centres[item.get_id(0)])

    centres, out = RNG.integers(-9, 9, N), np.ones(N, np.int64)
    centres[:4] = 2**63 - 4, 2 - 2**63, 2**63 - 3, 1 - 2**63  # at the last two, an end wraps
    assert re.search(r"lt %j\.\d+, 5:", optimized(visit, centres, out))
    assert_array_equal(out, [(k not in (2, 3)) * around(x) for k, x in enumerate(centres.tolist())])


def test_an_index_that_is_mirrored_at_the_edges_is_contiguous_between_them():
    @lw.kernel
    def shift(item, x, by, out):
        at = item.get_id(0) + by
        if at < 0:
            at = -at
        elif at >= len(x):
            at = 2 * len(x) - 2 - at
        out[item.get_id(0)] = x[at]

    x, out = RNG.random(N), np.zeros(N)
    for by in -70, -1, 3, 100:
        shift[N](x, by, out)
        assert_array_equal(out, np.pad(x, 100, "reflect")[100 + by :][:N])
        assert "gather" not in {note.kind for note in shift.explain(N, x, by, out).notes}


@pytest.mark.parametrize(("length", "gathers"), [(3, True), (63, True), (64, False)])
def test_the_row_of_a_flat_index_is_shared_only_if_rows_are_long(length, gathers):
    @lw.kernel
    def spread(item, table, length, out):
        out[item.get_id(0)] = table[item.get_id(0) // length % len(table)]

    table, out = RNG.random(2), np.zeros(N)
    spread[N](table, length, out)
    assert_array_equal(out, table[np.arange(N) // length % 2])
    notes = spread.explain(N, table, length, out).notes
    assert any(note.kind == "gather" for note in notes) == gathers


def test_a_long_function_is_cut_into_pieces_that_share_values_and_exits(monkeypatch):
    @lw.kernel
    def walk(item, steps, out):
        at, seen = item.get_id(0), lw.private_array(2, np.int64)
        seen[0] = seen[1] = 0
        for k in range(len(steps) // 50):
            if at == 7:
                return
            at = steps[at]
            seen[k % 2] += at
        out[item.get_id(0)] = seen[0] - seen[1]

    monkeypatch.setattr("lanewise.backends.cpu.plan.LARGE", 0)
    monkeypatch.setattr("lanewise.backends.cpu.code.PIECE_LINES", 5)
    monkeypatch.setattr(settings, "options", Options(lanes=8))
    monkeypatch.setattr(settings, "cache_dir", None)
    steps, out, path = RNG.permutation(N), np.zeros(N, int), [np.arange(N)]
    walk[N](steps, out)
    path += (steps[path[-1]] for _ in range(4))
    want = path[1] - path[2] + path[3] - path[4]
    assert_array_equal(out, want * (np.array(path[:4]) != 7).all(0))
    assert walk.inspect(N, steps, out).source.count("define internal") > 5


def test_a_record_is_not_loaded_ahead_of_a_store_that_waits_for_its_record():
    @lw.kernel
    def shift(item, p, out):
        i = item.get_id(0)
        p[i, 0] = 7
        p[i, 1] += 1
        out[i] = p[i, 0]

    p, out = np.zeros((N, 2), np.int32), np.zeros(N, np.int32)
    shift[N](p, out)
    assert_array_equal([*p.T, out], np.broadcast_to([[7], [1], [7]], (3, N)))


@pytest.mark.parametrize("shapes", ["packed", "bounded", "stencils", "layouts"])
def test_generated_kernels_of_these_shapes_agree_with_unoptimised_code(shapes):
    command = [sys.executable, "-m", f"fuzz.{shapes}", "80", "90"]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert run.stdout == "10 kernels, 0 findings\n", run.stderr


@pytest.mark.parametrize("size", [0, 300, 1000, 1001])
def test_a_group_takes_each_trip_of_a_grid_stride_loop_together(size):
    @lw.kernel
    def square_and_sum(item, x, size, sums):
        first, step = item.get_global_id(0), item.get_global_range(0)
        if first == 5:
            return
        for i in range(first, size, step):
            x[i] *= x[i]
        at, total = first, 0
        while at < size:
            total += x[at]
            at += step
        sums[first] = total

    x, sums, space = np.arange(1000), np.zeros(256, int), lw.NdRange(256, 128)
    assert square_and_sum.inspect(space, x, size, sums).optimized.count("barrier") == 2
    if size > len(x):
        with pytest.raises(lw.BoundsError) as caught:
            square_and_sum[space](x, size, sums)
        assert caught.value.work_item == (1000 % 256,)
        return
    square_and_sum[space](x, size, sums)
    at = np.arange(size)
    assert_array_equal(sums, np.bincount(at % 256, at**2 * (at % 256 != 5), 256))


def test_both_arms_of_a_branch_share_a_store():
    @lw.kernel
    def difference(item, a, b, out):
        i = item.get_id(0)
        if a[i] > b[i]:
            out[2 * i + 1] = a[i] - b[i]
        else:
            out[2 * i + 1] = 0

    (a, b), out = RNG.integers(0, 99, (2, N), np.uint16), np.ones(2 * N, np.uint16)
    assert optimized(difference, a, b, out).count("store @out") == 1
    assert_array_equal(out.reshape(-1, 2).T, [np.ones(N), np.maximum(a, b) - b])


@pytest.mark.parametrize("in_place", [False, True])
def test_a_vector_that_is_run_again_repeats_no_update(in_place):
    @lw.kernel
    def tally(item, counts, keys, before, after, out):
        i = item.get_id(0)
        after[i] = before[i] + 1
        out[i] = counts[keys[i]]  # some indices wrap, which only the general code can do

    keys, before, out = np.arange(N) % 50 - 1, np.zeros(N, int), np.zeros(N, int)
    after = before if in_place else np.zeros(N, int)
    tally[N](np.arange(60), keys, before, after, out)
    assert_array_equal([after, out], [np.ones(N), keys % 60])


@pytest.mark.parametrize("margin", [1, 0])
def test_a_guard_on_the_least_and_the_greatest_index_bounds_each(margin):
    @lw.kernel
    def difference(item, u, out):
        i, j = item.get_id(0), item.get_id(1)
        if min(i, j) > 0 and max(i, j) < len(u) - margin:
            out[i, j] = u[i + 1, j] - u[i, j - 1]

    u, out, space = np.arange(400).reshape(20, 20), np.zeros((20, 20), int), lw.Range(20, 20)
    assert ("index site" in difference.inspect(space, u, out).optimized) == (not margin)
    with nullcontext() if margin else pytest.raises(lw.BoundsError):
        difference[space](u, out)
    assert_array_equal(out[1:-1, 1:-1], u[2:, 1:-1] - u[1:-1, :-2])


@pytest.mark.parametrize("gap", [0, 1])
def test_a_flat_id_that_is_taken_apart_moves_whole_vectors_where_it_can(gap):
    @lw.kernel
    def inner(item, a, out):
        row, column = divmod(item.get_id(0), a.shape[1])
        if column > 0:
            out[row, column] = a[row, column - 1]

    a, out = RNG.random((29, 7 + gap))[:, :7], np.zeros((29, 7 + gap))
    inner[N](a, out[:, :7])
    assert "llvm.masked.store" in inner.inspect(N, a, out[:, :7]).source or not host().has("avx")
    assert_array_equal(out, np.pad(a[:, :-1], ((0, 0), (1, gap))))


def test_an_element_that_neighbours_share_is_loaded_once():
    @lw.kernel
    def stretch(item, x, start, out):
        out[item.get_id(0)] = x[start + item.get_id(0) // 4]

    x, out = RNG.random(N // 4 + 4, np.float32), np.zeros(N, np.float32)
    stretch[N](x, 3, out)
    found = stretch.inspect(N, x, 3, out)
    assert f"load <{found.details['lanes'] // 4} x float>" in found.source
    assert_array_equal(out, x[3:].repeat(4)[:N])


def test_the_columns_of_a_tall_launch_run_together_whatever_their_number():
    @lw.kernel
    def scale(item, a, factors):
        a[item.get_id(0), item.get_id(1)] *= factors[item.get_id(1)]

    for columns in (3, 2, 7, 5, 4, 6, 9, 1, 3, 7):  # more shapes than get code of their own
        a, factors = np.ones((N, 9)), np.arange(9.0)
        scale[N, columns](a, factors)
        assert_array_equal(a, np.tile(np.where(factors < columns, factors, 1), (N, 1)))
    assert scale.inspect((N, 3), a, factors).optimized.count("store @a") == 3


@pytest.mark.parametrize("shape", [(300, 9), (7, 50, 37)])
def test_many_short_rows_are_each_run_once(shape):
    @lw.kernel
    def number(item, counts):
        counts[item.get_linear_id()] += item.get_linear_id()

    counts = np.ones(np.prod(shape), np.int32)
    number[lw.Range(*shape)](counts)
    assert_array_equal(counts, 1 + np.arange(len(counts)))


def test_bits_that_a_short_loop_packs_are_narrowed():
    @lw.kernel
    def pack(item, digits, out):
        word = 0
        for k in range(3):
            word = word << 7 | digits[item.get_id(0) + k]
        out[item.get_id(0)] = word

    digits, out = RNG.integers(-128, 128, N + 2, np.int8), np.zeros(N, np.int64)
    assert ":int64 = or" not in optimized(pack, digits, out)
    wide = digits.astype(np.int64)
    assert_array_equal(out, wide[:-2] << 14 | wide[1:-1] << 7 | wide[2:])


@pytest.mark.parametrize("lanes", [2, 4, 8, 32])
@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
def test_a_shift_by_too_much_gives_zero_in_vectors_of_any_size(monkeypatch, dtype, lanes):
    @lw.kernel
    def spread(item, x, masks, counts, out):
        i = item.get_id(0)
        run = masks[i] & (x[i] >> counts[i])
        out[i] = run | masks[i] & (run << counts[i])

    monkeypatch.setattr(settings, "options", Options(lanes=lanes))
    x, masks = RNG.integers(0, np.iinfo(dtype).max, (2, N), dtype)
    counts, out = (np.arange(N) % 70 - 2).astype(dtype), np.zeros(N, dtype)
    spread[N](x, masks, counts, out)
    run = masks & (x >> counts)
    assert_array_equal(out, run | masks & (run << counts))


def test_a_long_chain_gets_more_lanes_and_its_returns_may_have_none():
    @lw.kernel
    def fraction(item, x, out):
        y = x[item.get_id(0)]
        if y < 0:
            return
        out[item.get_id(0)] = 1 / (1 + 1 / (2 + 1 / (3 + 1 / (4 + 1 / y))))

    x, out = np.arange(N) - 70.5, np.zeros(N)
    fraction[N](x, out)
    assert_array_equal(out, np.where(x < 0, 0, 1 / (1 + 1 / (2 + 1 / (3 + 1 / (4 + 1 / x))))))
    assert f"<{2 * host().lanes} x double>" in fraction.inspect(N, x, out).source


def test_an_array_that_one_arm_makes_leaves_the_other_arms_alone():
    @lw.kernel
    def choose(item, x, picks, out):
        i = item.get_id(0)
        kept = np.cumsum(x[i])
        if picks[i]:
            own = np.cumsum(2 * x[i])
            kept[:] = own[::-1]
            chosen = np.cumsum(kept)
        else:
            chosen = np.cumsum(3 * x[i])
        out[i] = chosen[::-1] + kept

    x, picks = RNG.integers(0, 9, (N, 20)), RNG.random(N) < 0.5
    choose[N](x, picks, out := np.zeros_like(x))
    kept = np.where(picks[:, None], np.cumsum(2 * x, 1)[:, ::-1], np.cumsum(x, 1))
    chosen = np.cumsum(np.where(picks[:, None], kept, 3 * x), 1)
    assert_array_equal(out, chosen[:, ::-1] + kept)
