"""What is particular to GPUs in a launch: grids, limits, and records for the host."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.backends.gpu import records
from lanewise.runtime.streams.chaining import chained

pytestmark = pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True)


@lw.kernel
def number(item, out):
    out[item.get_id(0), item.get_id(1), item.get_id(2)] += item.get_linear_id() + 1


@lw.kernel
def number_in_groups(item, out):
    i, j, k = item.get_global_id(0), item.get_global_id(1), item.get_global_id(2)
    out[i, j, k] += item.get_global_linear_id() + 1


def numbers(shape):
    return np.arange(1, np.prod(shape) + 1).reshape(shape)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_space_past_the_grid_limits_is_covered_once(device, order, monkeypatch):
    monkeypatch.setattr(device, "max_blocks", (2, 3, 2))
    shape = (140, 22, 150)
    out = np.zeros(shape, np.int64, order=order)
    afresh = lw.kernel(number.__wrapped__)  # a compiled kernel remembers the device's limits
    lw.call_kernel(afresh, lw.Range(*shape), out)
    lw.call_kernel(number_in_groups, lw.NdRange(shape, (20, 2, 15)), out)
    np.testing.assert_array_equal(out, 2 * numbers(shape))


@pytest.mark.parametrize("shape", [(5_000_000, 1, 2), (1, 20_000_000, 1), (70_000, 3, 70)])
def test_long_thin_spaces(real_gpu, shape):
    out = lw.zeros(shape, np.int64)
    lw.call_kernel(number, lw.Range(*shape), out)
    lw.call_kernel(number_in_groups, lw.NdRange(shape, (1, 1, 1)), out)
    np.testing.assert_array_equal(lw.asnumpy(out), 2 * numbers(shape))


def test_ids_past_32_bits(real_gpu):
    @lw.kernel
    def sample(item, out):
        i = item.get_id(0)
        if i % 2**30 == 5:
            out[i // 2**30] = i

    out = np.zeros(6, np.int64)
    sample[5 * 2**30 + 6](out)
    np.testing.assert_array_equal(out, np.arange(6) * 2**30 + 5)
    with pytest.raises(lw.BoundsError) as caught:
        sample[5 * 2**30 + 6](out[:4])
    assert caught.value.work_item == (4 * 2**30 + 5,)


def test_a_launch_too_large_to_number_is_refused(device):
    with pytest.raises(lw.ResourceError, match="work-items"):
        lw.call_kernel(number, lw.Range(2**20, 2**20, 2**20), np.zeros((2, 2, 2), np.int64))


def test_the_lowest_failing_item_reports_its_own_values(device):
    @lw.kernel
    def look_up(item, table, keys, out):
        i = item.get_id(0)
        assert keys[i] != 7777
        out[i] = table[keys[i]]

    rng = np.random.default_rng(0)
    table, out = np.arange(10.0), lw.zeros(300_000)
    for first in (123_456, 0):
        keys = rng.integers(10, 2**62, len(out)) * rng.choice([-2, 1], len(out))
        keys[:first], keys[first + 1 :: 2] = 3, 7777
        with pytest.raises(lw.BoundsError, match=str(keys[first])) as caught:
            look_up[len(out)](table, keys, out)
        assert caught.value.work_item == (first,)
    look_up[len(out)](table, np.full(len(out), -1), out)
    np.testing.assert_array_equal(lw.asnumpy(out), 9)


def test_output_that_overflows_is_reported(device, monkeypatch, capsys):
    monkeypatch.setattr(records, "PRINT_BYTES", 100 * 9 * 8)

    @lw.kernel
    def chatter(item):
        i = item.get_id(0)
        print(i, i, i, i, i, i, i)

    chatter[100]()
    assert capsys.readouterr().out.split()[::7] == [str(i) for i in range(100)]
    with pytest.warns(RuntimeWarning, match="more than 100 times"):
        chatter[101]()
    assert len(capsys.readouterr().out.splitlines()) == 100
    device.spare_reports.clear()


def test_all_of_local_memory_can_be_used(device):
    length = device.limits.local_memory // 32 * 4

    @lw.kernel
    def reverse(item, data, ints, floats):
        for at in range(item.get_local_id(0), length, 64):
            ints[at], floats[at] = data[at], 2 * data[at]
        lw.barrier()
        for at in range(item.get_local_id(0), length, 64):
            data[at] = ints[length - 1 - at] + floats[length - 1 - at]

    data = np.arange(length, dtype=np.int32)
    reverse[64, 64](data, lw.LocalAccessor(length, np.int32), lw.LocalAccessor(length, np.float32))
    np.testing.assert_array_equal(data, 3 * np.arange(length)[::-1])


def test_the_largest_group_runs_even_if_it_must_spill(device):
    size = min(device.limits.max_group_size, 1024)

    @lw.kernel
    def hungry(item, x):
        i = item.get_global_id(0)
        kept = lw.private_array(96, np.float32)
        for k in range(96):
            kept[k] = x[k, i]
        lw.barrier()
        for k in range(96):
            x[k, i] = kept[95 - k]

    x = np.random.default_rng(0).random((96, size), np.float32)
    expected = x[::-1].copy()
    hungry[size, size](x)
    np.testing.assert_array_equal(x, expected)


def test_too_much_private_memory_is_refused_by_name(device):
    @lw.kernel
    def hoard(item, x):
        scratch = lw.private_array(100_000_000, np.float64)
        scratch[x[0]] = 1
        x[0] = scratch[x[1]]

    with pytest.raises(lw.ResourceError, match=r"800,000,000 bytes of private memory \(`scratch`"):
        hoard[1](np.zeros(2, np.int64))


@pytest.mark.parametrize("space", [(3000,), (50, 3, 20), lw.NdRange((60, 50), (6, 5))])
def test_each_work_item_has_its_own_very_large_private_arrays(device, space):
    @lw.kernel
    def hoard(item, places, out):
        i = item.get_linear_id()
        wide, narrow = lw.private_array(100_000, np.int64), lw.private_array(300_001, np.uint8)
        for at in places:
            wide[at], narrow[3 * at] = i + at, i % 251
        for at in places:
            out[i] += wide[at] * narrow[3 * at]

    places, out = lw.asarray(np.arange(0, 100_000, 271)), lw.zeros(3000, np.int64)
    with lw.Queue(device) as queue:
        for _ in range(2):
            queue.submit(hoard, lw.Range(*space) if type(space) is tuple else space, places, out)
    i = np.arange(3000)
    assert out.tolist() == (2 * (i[:, None] + lw.asnumpy(places)).sum(1) * (i % 251)).tolist()
    with pytest.raises(lw.BoundsError):
        hoard[3000](lw.asarray([100_000]), out)


def test_queued_and_recorded_launches_share_the_memory_of_very_large_arrays(device, monkeypatch):
    @lw.kernel
    def hoard(item, at, out):
        wide = lw.private_array(100_000, np.int64)
        wide[at[0]] = 1
        out[item.get_id(0)] += wide[at[1]]

    at, out, made = lw.asarray([7, 7]), lw.zeros(4, np.int64), []
    hoard[4](at, out)
    monkeypatch.setattr(device, "new_report", made.append)
    with lw.Graph() as graph:
        hoard[4](at, out)
        hoard[4](at, out)
    with lw.Queue(device) as queue:
        for work in [(hoard, 4, at, out)] * 3 + [(graph,)]:
            queue.submit(*work)
    assert out.tolist() == [6] * 4 and not made


def test_running_out_of_memory_leaves_the_device_usable(real_gpu):
    size = real_gpu.limits.global_memory - 4096  # the driver itself has taken more than that
    with pytest.raises(lw.OutOfMemoryError, match=f"{size:,} bytes"):
        lw.empty(size, np.uint8)
    assert lw.asnumpy(lw.ones(3, np.uint8)).tolist() == [1, 1, 1]


def test_items_that_left_or_failed_hold_up_no_barrier_or_shuffle(device):
    @lw.kernel
    def dwindle(item, table, rounds, out):
        i = item.get_global_id(0)
        for turn in range(6):
            if turn == rounds[i]:
                return
            step = table[rounds[i]]
            lw.barrier()
            out[i] += lw.shuffle(step, (item.get_local_id(0) + 1) % 32)

    size, group = 160, 80
    rounds, out = np.random.default_rng(0).integers(0, 9, size), np.zeros(size, np.int64)
    with pytest.raises(lw.BoundsError) as caught:
        dwindle[size, group](np.arange(10, 18), rounds, out)
    assert caught.value.work_item == (np.argmax(rounds == 8),)
    turns = np.where(rounds == 8, 0, np.minimum(rounds, 6))
    for i in range(size):
        local = i % group
        other = local // 32 * 32 + (local + 1) % 32
        j = i - local + other
        assert out[i] == (min(turns[i], turns[j]) * (10 + rounds[j]) if other < group else 0)


def test_float_atomics_keep_denormals(device):
    @lw.kernel
    def add(item, totals, x):
        lw.atomic_add(totals, 0, x[item.get_id(0)])

    tiny = np.finfo(np.float32).smallest_subnormal
    totals = np.zeros(1, np.float32)
    add[200](totals, np.tile(np.array([tiny, 0], np.float32), 100))
    assert totals[0] == 100 * tiny


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("shape", [(3, 20), (2100, 1001)])  # the second fills a large GPU
def test_additions_to_neighbouring_elements(device, shape, step):
    @lw.kernel
    def spread(item, x, totals):
        i, j = item.get_id(0), item.get_id(1)
        lw.atomic_add(totals, (i, j + 31), x[i, j])
        lw.atomic_add(totals, (i, j), 2 * x[i, j])
        lw.atomic_add(totals, (i, j + 2), 4 * x[i, j])

    x = np.random.default_rng(0).integers(-9, 9, shape).astype(np.float32)
    totals = lw.zeros((shape[0], step * (shape[1] + 31)), np.float32)[:, ::step]
    spread[lw.Range(shape)](x, totals)

    shifted = (np.pad(x, [(0, 0), (by, 31 - by)]) for by in (31, 0, 2))
    expected = sum(weight * each for weight, each in zip((1, 2, 4), shifted, strict=True))
    np.testing.assert_array_equal(lw.asnumpy(totals), expected)


def test_arrays_of_two_types_may_share_memory(device):
    @lw.kernel
    def pun(item, ints, floats, out):
        ints[0] = 1
        floats[0] = 2.0
        out[0] = ints[0]

    ints, out = np.zeros(1, np.int32), np.zeros(1, np.int32)
    pun[1](ints, ints.view(np.float32), out)
    assert out[0] == np.float32(2).view(np.int32)


def test_without_wide_atomics_errors_are_still_reported(device, monkeypatch):
    narrow = {key: text for key, text in device.dialect.atomics.items() if key[1].bits == 32}
    monkeypatch.setattr(device, "dialect", device.dialect._replace(atomics=narrow))

    @lw.kernel
    def count(item, counts):
        lw.atomic_add(counts, item.get_id(0), 1)

    with pytest.raises(lw.BoundsError) as caught:
        count[1000](np.zeros(10, np.int32))
    assert f"index {caught.value.work_item[0]} " in caught.value.message
    with pytest.raises(lw.CompileError, match="no atomic operations on int64") as refusal:
        count[10](np.zeros(10, np.int64))
    assert "atomic_add" in refusal.value.span.text


def test_a_compiler_that_rejects_our_text_is_our_fault(device, monkeypatch):
    broken = device.dialect._replace(prologue="#error planted")
    monkeypatch.setattr(device, "dialect", broken)

    @lw.kernel
    def innocent(item, x):
        x[0] = 12345

    with pytest.raises(lw.InternalError, match="the fault is ours") as caught:
        innocent[1](np.zeros(1))
    assert "planted" in caught.value.log
    assert "planted" not in str(caught.value)


def test_a_row_of_barriers_under_conditions_compiles(device):
    step = """
    if x[0] > {}:
        tile[i] = mine
        lw.barrier()
        mine += tile[63 - i]
        lw.barrier()"""
    source = f"""
def mix(item, x, out):
    i, tile = item.get_local_id(0), lw.local_array(64, np.int64)
    mine = x[i]{"".join(map(step.format, range(8)))}
    out[i] = mine
"""
    names = {"lw": lw, "np": np}
    exec(source, names)
    x, out = np.arange(3, 67), np.zeros(64, np.int64)
    lw.kernel(names["mix"], source=source)[64, 64](x, out)
    np.testing.assert_array_equal(out, 4 * (x + x[::-1]))


def test_large_private_arrays_do_not_overflow_a_stack(device):
    @lw.kernel
    def pick(item, x):
        i, table = item.get_id(0), lw.private_array(4500, np.int64)
        for k in range(4500):
            table[k] = i + k
        x[i] = table[x[i]]

    x = np.full(5000, 4000)
    pick[5000](x)
    np.testing.assert_array_equal(x, 4000 + np.arange(5000))


def test_a_variable_of_a_barrier_loop_changes_once_a_trip(device):
    @lw.kernel
    def total(item, x, sums):
        i, tile = item.get_local_id(0), lw.local_array(16, np.int64)
        tile[i], gap = x[item.get_global_id(0)], 8
        while gap > 0:
            lw.barrier()
            if i < gap:
                tile[i] += tile[i + gap]
            gap //= 2
        if i == 0:
            sums[item.get_group().get_group_id(0)] = tile[0]

    x, sums = np.arange(48), np.zeros(3, np.int64)
    total[48, 16](x, sums)
    np.testing.assert_array_equal(sums, x.reshape(3, 16).sum(axis=1))


def test_a_chain_of_launches_waits_once_unless_one_can_fail(device, monkeypatch):
    @lw.kernel
    def double(item, x):
        x[item.get_id(0)] *= 2

    @chained
    def triple_launch(x, size):
        for _ in range(3):
            double[size](x)

    x, waits, wait = lw.ones(1000, np.int32), [], device.own_stream.wait
    monkeypatch.setattr(device.own_stream, "wait", lambda: waits.append(wait()))
    triple_launch(x, 1000)
    assert len(waits) == 1 and x.tolist() == [8] * 1000
    with pytest.raises(IndexError):
        triple_launch(x, 1001)
    assert x.tolist() == [16] * 1000


def test_a_burst_times_each_launch_whose_scalars_change_its_work(device):
    @lw.kernel
    def record(item, out, at, value, trips, is_on):
        if is_on:
            for _ in range(trips):
                out[at] += value

    def timings(arguments):
        with lw.Queue() as queue:
            tasks = [queue.submit(record, 1, out, *arguments(n))._task for n in range(100)]
        return len({id(task.timing) for task in tasks})

    out = lw.zeros(100, np.int64)
    assert timings(lambda n: (n, 3 * n, 2, True)) < 20
    assert out.tolist() == [6 * n for n in range(100)]
    assert timings(lambda n: (0, 1, n + 1, True)) > 90
    assert timings(lambda n: (0, 1, 1, n % 2 == 0)) > 90
