"""Ids, barriers, atomics, `print` and `assert`."""

import ml_dtypes
import numpy as np
import pytest

import lanewise as lw


def test_ids_in_a_range(device):
    @lw.kernel
    def ids(item, out):
        i, j, k = tuple(item.get_id(dim) for dim in range(item.dimensions))
        out[i, j, k] = item.get_linear_id(), item.get_linear_range(), item.get_range(k % 3)

    out = lw.zeros((2, 3, 4, 3), np.int64)
    lw.call_kernel(ids, lw.Range(2, 3, 4), out)
    assert lw.asnumpy(out).reshape(24, 3).tolist() == [
        [n, 24, (2, 3, 4, 2)[n % 4]] for n in range(24)
    ]


def test_ids_in_groups_and_sub_groups(device):
    @lw.kernel
    def ids(item, out):
        group, sub = item.get_group(), lw.current_item().get_sub_group()
        out[item.get_global_id(0), item.get_global_id(1)] = (
            *(item.get_global_linear_id(), item.get_local_linear_id(), item.get_local_id(1)),
            *(group.get_group_linear_id(), group.get_group_id(1), group.get_group_range(1)),
            *(group.get_group_linear_range(), group.get_local_linear_range(), group.leader),
            *(sub.get_group_id(), sub.get_local_id(), sub.get_local_range(), sub.get_group_range()),
        )

    def expected(i, j):
        local = i % 2 * 20 + j % 20
        in_group = [i * 60 + j, local, j % 20, i // 2 * 3 + j // 20, j // 20, 3, 6, 40, local == 0]
        return [*in_group, local // 32, local % 32, 32 if local < 32 else 8, 2]

    out = lw.zeros((4, 60, 13), np.int64)
    ids[(4, 60), (2, 20)](out)
    assert lw.asnumpy(out).tolist() == [[expected(i, j) for j in range(60)] for i in range(4)]


def test_barriers_in_a_function_that_returns_from_a_loop(device):
    @lw.device_func
    def rotate_until(tile, lid, first):
        while True:
            lw.barrier()
            mine, done = tile[(lid + 1) % len(tile)], tile[0] == first
            if done:
                return tile[lid]
            lw.barrier()
            tile[lid] = mine

    @lw.kernel
    def rotate(item, x, tile):
        i, lid = item.get_global_id(0), item.get_local_id(0)
        tile[lid] = x[i]
        x[i] = rotate_until(tile, lid, 0)

    x = lw.asarray(np.int32([3, 1, 0, 2, 7, 0, 5, 6]))
    rotate[8, 4](x, lw.LocalAccessor(4, np.int32))
    assert lw.asnumpy(x).tolist() == [0, 2, 3, 1, 0, 5, 6, 7]


@pytest.mark.parametrize(
    "body",
    [
        lambda item: lw.barrier(),
        lambda item: item.get_local_id(0) and None,
        lambda item: lw.local_array(4, np.int32).fill(0),
    ],
)
def test_groups_need_a_group_size(reference, body):
    with pytest.raises(lw.NeedsGroupError, match=r"kernel\[global, local\]"):
        lw.kernel(body)[4]()


HALVES = [np.float16, ml_dtypes.bfloat16]


@pytest.mark.parametrize(
    "dtype", [np.uint8, np.int16, np.int32, np.uint64, *HALVES, np.float32, np.float64]
)
def test_atomics(device, dtype):
    @lw.kernel
    def update(item, cells, tickets):
        i = item.get_id(0)
        tickets[i] = lw.atomic_add(cells, (0, 0), 1)
        lw.AtomicRef(cells[0], 1).fetch_sub(1)
        lw.atomic_min(cells, (0, 2), i + 5, memory_order=lw.MemoryOrder.SEQ_CST)
        lw.AtomicRef(cells, (0, -1), memory_scope=lw.MemoryScope.DEVICE).fetch_max(i + 90)
        lw.atomic_fence(lw.MemoryOrder.ACQ_REL, lw.MemoryScope.DEVICE)
        seen = lw.private_array(1, dtype)
        ref = lw.AtomicRef(cells[1], 0)
        seen[0] = ref.load()
        while not ref.compare_exchange(seen, seen[0] + 2):
            pass
        if i == 0:
            lw.atomic_store(cells[1], 1, lw.atomic_exchange(cells[1], 2, 7) + 1)
        if np.issubdtype(dtype, np.integer):
            lw.atomic_or(cells[2], 0, 1 << i)
            lw.atomic_and(cells[2], 1, 127 - (1 << i % 3))
            lw.atomic_xor(cells[2], 2, i)

    cells, tickets = lw.full((3, 4), 100, dtype), lw.zeros(19, dtype)
    update[19](cells, tickets)
    assert sorted(lw.asnumpy(tickets)) == list(range(100, 119))
    bitwise = [100] * 3
    if np.issubdtype(dtype, np.integer):
        bitwise = np.array([2**19 - 1, 96, 100 ^ 19]).astype(dtype).tolist()
    assert lw.asnumpy(cells).tolist() == [[119, 81, 5, 108], [138, 101, 7, 100], [*bitwise, 100]]


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, *HALVES])
def test_small_atomics_leave_their_neighbours_alone(device, dtype):
    @lw.kernel
    def count(item, cells, totals):
        i, lid = item.get_global_id(0), item.get_local_id(0)
        tile = lw.local_array(5, dtype)  # its last word is only partly used
        if lid < 5:
            tile[lid] = 0
        lw.barrier()
        for _ in range(3):
            lw.atomic_sub(cells, 2 * (i % 40), 1)
            lw.atomic_add(tile, 2 * (lid % 3), 1)
            if i < 39:
                cells[2 * i + 1] += 2
            if lid < 2:
                tile[2 * lid + 1] += 5
        lw.barrier()
        if lid < 5:
            lw.atomic_max(totals, lid, tile[lid])

    cells, totals = lw.zeros(81, dtype), lw.zeros(5, dtype)
    count[1920, 96](cells[1:-1], totals)
    expected = np.array([0, *[-144, 6] * 39, -144, 0]).astype(dtype)
    assert lw.asnumpy(cells).tolist() == expected.tolist()
    assert lw.asnumpy(totals).tolist() == [96, 15, 96, 15, 96]


def test_atomics_on_bools(device):
    @lw.kernel
    def vote(item, flags, won):
        i = item.get_id(0)
        won[i] = not lw.atomic_exchange(flags, 0, True)
        lw.atomic_add(flags, 1, i == 3)
        lw.atomic_min(flags, 2, i != 3)
        lw.atomic_and(flags, 3, i >= 0)
        lw.atomic_xor(flags, 4, i < 5)
        won[i] += 100 * lw.atomic_compare_exchange(flags, 5, True, False)

    flags, won = np.uint8([0, 0, 1, 2, 2, 2]).view(bool), np.zeros(9, int)  # any byte but 0 is true
    vote[9](flags, won)
    assert flags.tolist() == [True, True, False, True, False, False] and won.sum() == 101


def test_print_formats_as_python_does(device, capsys):
    old, new = "%5.1f", "{:+}"

    def show(item, x, z, n):
        value = x[0]
        print("größe %d", value, n, value > 0, z, x.shape, None, x.dtype)
        print(f"{value:.3f}|{n:>{4}}|{n!r}|{{}}", old % value, new.format(n), sep="'\\", end="")
        print()

    args = np.float32([0.1]), np.complex64(1 - 2j), -3
    show(None, *args)
    expected = capsys.readouterr().out
    lw.kernel(show)[1](lw.asarray(args[0]), *args[1:])
    assert capsys.readouterr().out == expected


def test_a_failed_assert_reports_its_message_and_stops_the_work_item(device):
    @lw.kernel
    def check(item, x):
        i = item.get_id(0)
        assert x[i] < 2, f"x[{i}] is {x[i]}"
        x[i] = -1

    x = lw.asarray(np.float32([0, 1, 2.5, 3]))
    with pytest.raises(lw.KernelAssertionError, match=r"x\[2\] is 2.5") as caught:
        check[4](x)
    assert caught.value.work_item == (2,)
    assert lw.asnumpy(x)[2:].tolist() == [2.5, 3]
