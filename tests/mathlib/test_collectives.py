import functools
import itertools
import math
import operator

import numpy as np
import pytest

import lanewise as lw

TRIPS = 2
#: Whole sub-groups and a ragged one, in three dimensions; less than one.
SHAPES = [(3, 5, 5), (7,)]


@lw.device_func
def compose(first, second):
    """Chains two maps `a * t + b` modulo 256, each packed as `a << 8 | b`. Order matters."""
    a, b = first >> 8, first & 255
    return (a * (second >> 8) & 255) << 8 | (b * (second >> 8) + second) & 255


@lw.device_func
def record(group, x, out):
    out[0] = lw.reduce_over_group(group, x, compose)
    out[1] = lw.inclusive_scan_over_group(group, x, compose)
    out[2] = lw.exclusive_scan_over_group(group, x, compose, 0x305)
    out[3] = lw.select_from_group(group, x, x % 80 - 2)


def expected_records(values):
    """What `record` gives to each work-item, from the values of the live ones by position."""
    inclusive = list(itertools.accumulate(values.values(), compose))
    exclusive = itertools.accumulate(values.values(), compose, initial=0x305)
    for (position, x), upto, before in zip(values.items(), inclusive, exclusive, strict=False):
        yield position, [inclusive[-1], upto, before, values.get(x % 80 - 2, 0)]


@lw.kernel
def everyone(item, x, trips, out):
    group, lid = item.get_group().get_group_linear_id(), item.get_local_linear_id()
    for trip in range(trips[group, lid]):
        record(item.get_group(), x[group, lid, trip], out[group, lid, trip, :4])
        record(item.get_sub_group(), x[group, lid, trip], out[group, lid, trip, 4:])


@lw.kernel
def some_return(item, x, trips, out):
    group, lid = item.get_group().get_group_linear_id(), item.get_local_linear_id()
    for trip in range(TRIPS):
        if trip == trips[group, lid]:
            return
        record(item.get_group(), x[group, lid, trip], out[group, lid, trip, :4])


def check_records(kernel, shape):
    rng, size, groups = np.random.default_rng(0), math.prod(shape), 4
    x = rng.integers(0, 2**16, (groups, size, TRIPS), np.int32) | 256
    trips = np.full((groups, size), TRIPS)
    if kernel is some_return:
        trips[1] = rng.integers(0, TRIPS + 1, size)
        trips[2, :33] = 1  # a whole sub-group, after it has taken part once
        trips[3, :-1] = 0
    out = np.zeros((groups, size, TRIPS, 8), np.int32)
    kernel[(groups * shape[0], *shape[1:]), shape](x, trips, out)

    expected = np.zeros_like(out)
    scopes = [(0, size, 0)]
    if kernel is everyone:
        scopes += [(start, min(start + 32, size), 4) for start in range(0, size, 32)]
    for group, trip, (start, stop, column) in itertools.product(range(groups), (0, 1), scopes):
        live = [lid for lid in range(start, stop) if trip < trips[group, lid]]
        values = {lid - start: int(x[group, lid, trip]) for lid in live}
        for position, row in expected_records(values):
            expected[group, start + position, trip, column : column + 4] = row
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    "kernel, shape", [*((everyone, s) for s in SHAPES), (some_return, (3, 5, 5))]
)
def test_live_items_are_combined_in_order(device, kernel, shape):
    check_records(kernel, shape)


@lw.kernel
def assorted(item, x, floats, wholes):
    i, group = item.get_global_linear_id(), item.get_group()
    value = x[i] if i < len(x) else 0
    floats[0, i] = lw.reduce_over_group(group, value)
    floats[1, i] = lw.exclusive_scan_over_group(group, value, max)
    floats[2, i] = lw.group_broadcast(group, value, (1, 3))
    floats[3, i] = lw.shift_group_left(group, value, 2)
    floats[4, i] = lw.shift_group_right(item.get_sub_group(), value)
    floats[5, i] = lw.permute_group_by_xor(item.get_sub_group(), value, 5)
    wholes[0, i] = lw.exclusive_scan_over_group(group, value > 0)
    wholes[1, i] = lw.any_of_group(group, i == 40)
    wholes[2, i] = lw.all_of_group(item.get_sub_group(), i, lambda i: i != 40)
    wholes[3, i] = lw.none_of_group(item.get_sub_group(), i == 40)


def check_assorted():
    x = np.random.default_rng(0).standard_normal(60, np.float32)
    floats, wholes = np.zeros((6, 64), np.float32), np.zeros((4, 64), np.int64)
    assorted[(4, 16), (4, 16)](x, floats, wholes)

    x, i = np.pad(x, (0, 4)), np.arange(64)
    tree = functools.reduce(lambda level, _: level[::2] + level[1::2], range(6), x)
    np.testing.assert_array_equal(floats[0], tree[0])
    np.testing.assert_array_equal(floats[1], [-np.inf, *np.maximum.accumulate(x)[:-1]])
    np.testing.assert_array_equal(floats[2], x[19])
    np.testing.assert_array_equal(floats[3], [*x[2:], 0, 0])
    np.testing.assert_array_equal(floats[4], np.where(i % 32, np.roll(x, 1), 0))
    np.testing.assert_array_equal(floats[5], x[i ^ 5])
    np.testing.assert_array_equal(wholes, [np.cumsum(x > 0) - (x > 0), i >= 0, i < 32, i < 32])


def test_sums_votes_and_shifts(device):
    check_assorted()


def test_they_run_in_plain_python(monkeypatch):
    monkeypatch.setattr(lw.config.settings, "device", "python")
    check_assorted()
    check_records(some_return, (35,))


def test_the_sanitizer_is_silent():
    with lw.check() as report:
        check_records(everyone, (3, 5, 5))
        check_records(some_return, (3, 5, 5))
    assert report.launches and not report.notes


@pytest.mark.parametrize(
    "op, identity",
    [(operator.mul, 1), (min, 127), (np.maximum, -128), (operator.and_, -1), (operator.xor, 0)],
)
def test_an_exclusive_scan_starts_from_the_identity(op, identity):
    @lw.kernel
    def scan(item, x):
        i = item.get_local_id(0)
        x[i] = lw.exclusive_scan_over_group(item.get_group(), x[i], op)

    x = np.int8([5, 3, 1])
    scan[3, 3](x)
    assert x.tolist() == [identity, 5, op(5, 3)]


def test_init_may_come_before_an_inline_operator():
    @lw.kernel
    def scan(item, x):
        i, group = item.get_local_id(0), item.get_group()
        x[0, i] = lw.exclusive_scan_over_group(group, x[0, i], 8, lambda a, b: a ^ b)
        x[1, i] = lw.reduce_over_group(group, x[1, i], x[2, 0])

    x = np.int32([[1, 3, 7]] * 3)
    scan[3, 3](x)
    assert x[:2].tolist() == [[8, 9, 10], [12, 12, 12]]


def test_mistakes_name_the_users_line():
    @lw.kernel
    def no_identity(item, x):
        x[0] = lw.exclusive_scan_over_group(item.get_group(), x[0], compose)

    @lw.kernel
    def outside(item, x):
        x[0] = lw.group_broadcast(item.get_group(), x[0], 4)

    with pytest.raises(lw.CompileError, match=r"(?s)needs `init`.*in `no_identity`"):
        no_identity[4, 4](np.zeros(1, np.int32))
    with pytest.raises(AssertionError, match=r"(?s)outside the group.*in `outside`"):
        outside[4, 4](np.zeros(1, np.int32))


def test_a_logical_scan_gives_the_first_item_a_truth_too(device):
    @lw.kernel
    def scan(item, x, out):
        i = item.get_global_id(0)
        out[i] = lw.inclusive_scan_over_group(item.get_group(), x[i], np.logical_and)

    x, out = np.array([5, 3, 0, 2]), np.zeros(4, int)
    scan[4, 4](x, out)
    np.testing.assert_array_equal(out, np.logical_and.accumulate(x))


def test_ballots_and_matches_leave_out_items_that_have_returned(device):
    @lw.kernel
    def masks(item, x, out):
        i, lanes = item.get_local_id(0), item.get_sub_group()
        if i % 7 == 0 or 8 <= i < 16:
            return
        out[i] = lw.group_ballot(lanes, x[i] > 1), lw.group_match(lanes, x[i])

    x, out = np.arange(40, dtype=np.float32) * 7 % 4, np.zeros((40, 2), np.uint32)
    masks[40, 40](x, out)

    live = [i for i in range(40) if i % 7 and not 8 <= i < 16]
    for i in live:
        peers = [j for j in live if j // 32 == i // 32]
        ballot = sum(1 << j % 32 for j in peers if x[j] > 1)
        assert out[i].tolist() == [ballot, sum(1 << j % 32 for j in peers if x[j] == x[i])]


def test_bit_reverse(device):
    @lw.kernel
    def reverse(item, narrow, wide):
        narrow[0], wide[0] = lw.bit_reverse(narrow[0]), lw.bit_reverse(wide[0])

    narrow, wide = np.int8([0b1011]), np.uint64([0x0123456789ABCDEF])
    reverse[1](narrow, wide)
    assert (narrow[0], wide[0]) == (0b11010000 - 256, int(f"{0x0123456789ABCDEF:064b}"[::-1], 2))
