"""Each test runs sizes on both sides of the points where an algorithm changes its method."""

import functools
import itertools
import operator

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lanewise as lw
from lanewise import algorithms as la
from lanewise.algorithms import buckets, reductions, scans, work
from lanewise.backends.gpu.opencl import OpenCLDevice
from lanewise.support import interrupts


def numbers(shape, dtype=np.float32, limit=50):
    """Small whole numbers: they have many ties, and their float sums are exact."""
    return np.random.default_rng(0).integers(-limit, limit, shape).astype(dtype)


def with_specials(x):
    x.flat[3::41], x.flat[5::43], x.flat[7::47], x.flat[9::53] = np.nan, -0.0, np.inf, -np.inf
    x.flat[11::59] = -np.nan
    return x


def same(actual, expected):
    assert_array_equal(actual, expected, strict=True)


def compose(first, second):
    """Chains two maps `a * t + b` modulo 256, each packed as `a << 8 | b`. Order matters."""
    a, b = first >> 8, first & 255
    return (a * (second >> 8) & 255) << 8 | (b * (second >> 8) + second) & 255


def maps(shape):
    return numbers(shape, np.int32, 2**15) & 0xFFFF | 256


def check_sums():
    for shape, axis in [
        (40_001, 0),
        ((3, 300), 1),
        ((50, 3), -1),
        ((131, 21), 1),
        ((19, 150), 1),
        ((70, 257), 0),
    ]:
        x = numbers(shape)
        same(la.sum(x, axis), x.sum(axis))


def check_scans():
    for shape, axis in [(6001, 0), ((2, 300), 1), ((40, 5), 1), ((130, 2), 0)]:
        x = maps(shape)
        expected = np.frompyfunc(compose, 2, 1).accumulate(x.astype(object), axis)
        same(la.scan(x, compose, axis), expected.astype(np.int32))


def check_sorts():
    for shape in [(3, 50), (2, 400), (2, 4100)]:
        x = with_specials(numbers(shape))
        same(la.argsort(x), np.argsort(x, kind="stable"))


def check_histograms():
    x = with_specials(numbers(1103) / np.float32(10))  # many values lie on edges
    for bins in [70, 9000, [-3, -1, -1, 0.5, 4]]:
        for actual, expected in zip(
            la.histogram(x, bins, (-3, 4)), np.histogram(x, bins, (-3, 4)), strict=True
        ):
            same(actual, expected)


def check_products():
    for left, right in [((2, 1, 37, 11), (2, 11, 35)), ((5, 300), (300,)), ((9,), (9, 40))]:
        a, b = numbers(left), numbers(right)
        same(la.matmul(a, b), a @ b)
    a, b = numbers((5, 200)).T, numbers((19, 5)).T  # by columns, and in several bands
    same(la.matmul(a, b), a @ b)


@pytest.fixture
def short_runs(monkeypatch):
    """Lets small arrays span several of the CPU's runs, and a GPU's block several tiles."""
    monkeypatch.setattr(scans, "_MOST_BLOCKS", 2)
    monkeypatch.setattr(buckets, "_SHORT_ROW", 1000)
    monkeypatch.setattr(work, "THREAD_RUN", 40)


CHECKS = [check_sums, check_scans, check_sorts, check_histograms, check_products]


@pytest.mark.parametrize("check", CHECKS)
def test_each_method_agrees_with_numpy(device, check, short_runs):
    check()


@pytest.mark.parametrize("device", ["cpu", "interp"], indirect=True)
def test_the_sanitizer_is_silent_on_both_shapes_of_work(device, short_runs):
    with lw.check() as report:
        for check in CHECKS:
            check()
    assert report.launches and not report.notes


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
@pytest.mark.parametrize("tool", [lw.check, functools.partial(lw.verify, None)])
def test_check_and_verify_get_short_loops_to_interpret(device, tool, monkeypatch):
    trips, x = [], numbers(20_000, np.int16)
    monkeypatch.setattr(interrupts, "check", lambda: trips.append(1))  # once for each trip
    with tool():
        same(la.sort(x[:1000]), np.sort(x[:1000]))
        same(la.cumsum(x), x.cumsum())
        same(la.bincount(x + 50), np.bincount(x + 50))
        same(la.matmul(x.reshape(8, -1), x.reshape(-1, 8)), x.reshape(8, -1) @ x.reshape(-1, 8))
    assert 0 < len(trips) < 2000


@pytest.fixture
def limited(device):
    """Takes lower limits, and gives a function that puts arrays on a device with those limits."""

    def limit(**limits):
        small = OpenCLDevice(9, device.raw)
        small.limits = small.limits._replace(**limits)
        small.target += repr(limits)
        return lambda x: lw.asarray(x, device=small)

    return limit


@pytest.mark.parametrize("device", ["opencl"], indirect=True)
@pytest.mark.parametrize(
    "limits",
    [
        {"local_memory": 32 << 10},
        {"local_memory": 1 << 10, "max_group_size": 16, "atomic64": False, "float64": False},
    ],
)
def test_algorithms_fit_a_small_device(limited, limits):
    put = limited(**limits)
    x = numbers((40, 1000), np.complex128 if limits.get("float64", True) else np.float32)
    same(lw.asnumpy(la.cumsum(put(x), 1)), x.cumsum(1))
    same(lw.asnumpy(la.sum(put(x), 1)), x.sum(1))
    same(lw.asnumpy(la.matmul(put(x[:, :9]), put(x[:9, :40]))), x[:, :9] @ x[:9, :40])
    same(lw.asnumpy(la.sort(put(x.real))), np.sort(x.real))
    tenths = x.real.astype(np.float32) / np.float32(10)
    for values, bins in (tenths, [-0.3, 0.1, 0.7]), (x.real.astype(np.int16), 5000):
        same(lw.asnumpy(la.histogram(put(values), bins)[0]), np.histogram(values, bins)[0])


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_the_best_of_a_long_line_is_found_in_any_block(device, monkeypatch):
    monkeypatch.setattr(reductions, "_BLOCKS_FROM", 1000)
    x = numbers((5, 60_001))
    x[1, [16_400, 16_390, 40_000]], x[2, -1], x[3, [59_000, 33_000]] = -99, -99, np.nan
    x[4, [16_383, 16_384]] = 99
    same(la.argmin(x, 1), x.argmin(1))
    same(la.argmax(x, 1), x.argmax(1))


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.float64])
def test_sorting_by_buckets_takes_any_spread_of_keys(device, dtype, short_runs):
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 256, (3, 5000 * np.dtype(dtype).itemsize), np.uint8).view(dtype)
    lopsided = np.where(rng.random(bits.shape) < 0.9, dtype(7), bits)
    for x in bits, lopsided, np.zeros_like(bits), np.sort(bits)[:, ::-1], bits[:, :700]:
        same(la.argsort(x), np.argsort(x, kind="stable"))


def test_nan_wins_and_the_first_of_equals_is_found(device):
    x = numbers((4, 300))
    x[1, [200, 70]], x[2, 5] = np.nan, -np.inf
    same(la.min(x, 1), x.min(1))
    same(la.argmin(x, 1), x.argmin(1))


def test_an_own_operator_gets_the_elements_in_order(device):
    x = maps((3, 2, 1100))
    expected = [functools.reduce(compose, x[:, j].flatten().tolist(), 0x305) for j in range(2)]
    assert la.reduce(x, compose, (0, 2), initial=0x305).tolist() == expected


def test_an_exclusive_scan_starts_from_initial(device):
    x = maps(3000)
    expected = list(itertools.accumulate(x[:-1].tolist(), compose, initial=0x305))
    assert la.scan(x, compose, exclusive=True, initial=0x305).tolist() == expected


def test_top_k_is_the_start_of_a_stable_sort(device):
    x = numbers((2, 1003))
    x[0, [900, 4]], x[1] = np.nan, -np.inf
    values, indices = la.top_k(x, 5)
    expected = np.argsort(np.where(np.isnan(x), -np.inf, -x), kind="stable")[:, :5]
    same(indices, expected)
    same(values, np.take_along_axis(x, expected, 1))


def test_weights_are_added_up(device):
    x, weights = numbers(600, np.int32) + 50, numbers(600, np.float64, 9)
    same(la.bincount(x, weights, minlength=120), np.bincount(x, weights, minlength=120))


def test_minlength_may_be_a_narrow_numpy_integer(device):
    x, least = np.array([3, 1, 0, 7]), np.uint8(9)
    same(la.bincount(x, minlength=least), np.bincount(x, minlength=least))


def test_an_array_gives_an_array_on_its_device(device):
    total = la.sum(lw.asarray(numbers(40_001), device=device))
    assert isinstance(total, lw.Array) and total.device is device and total.shape == ()


# What follows is settled on the host, so one device is enough.

VIEWS = {
    "transposed": lambda x: x.transpose(2, 0, 1),
    "reversed and stepped": lambda x: x[::-1, 1::2, ::-3],
    "broadcast": lambda x: np.broadcast_to(x[:, :1], x.shape),
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
}


@pytest.mark.parametrize("view", VIEWS)
def test_any_strides_and_axes(view):
    x = VIEWS[view](numbers((5, 6, 20)))
    for axis in [None, 0, -1, (0, 2), (2, 1), ()]:
        same(la.sum(x, axis, keepdims=True), x.sum(axis, keepdims=True))
    for axis in [None, 0, 1, 2]:
        same(la.argmax(x, axis), x.argmax(axis))
        same(la.cumsum(x, axis), x.cumsum(axis))
        same(la.argsort(x, axis), x.argsort(axis, kind="stable"))
    same(la.matmul(x, x.swapaxes(1, 2)), x @ x.swapaxes(1, 2))
    same(la.histogram(x)[0], np.histogram(x)[0])


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float16, np.float64, np.complex64])
def test_types_follow_numpy(dtype):
    x = numbers((9, 600), np.int8, 3).astype(dtype)
    same(la.sum(x, 1), x.sum(1))
    same(la.cumsum(x, 0), x.cumsum(0))
    same(la.matmul(x[:, :9], x), x[:, :9] @ x)
    if x.dtype.kind != "c":
        same(la.sort(x), np.sort(x))
        same(la.argmax(x), x.argmax())


def test_bfloat16_is_summed_in_float32():
    assert la.sum(np.ones(1024, ml_dtypes.bfloat16)) == 1024


def test_other_operators_and_directions():
    x = numbers(40, np.int64, 4)
    same(la.prod(x[x != 0]), x[x != 0].prod())
    same(la.max(x, initial=9), np.int64(9))
    assert (la.any(x), la.all(x)) == (True, False)
    same(la.reduce(x, operator.xor), np.bitwise_xor.reduce(x))
    same(la.scan(x, exclusive=True), x.cumsum() - x)
    same(la.argsort(x, descending=True), np.argsort(-x, kind="stable"))
    same(la.top_k(x, 3, largest=False)[1], np.argsort(x, kind="stable")[:3])


def test_long_rows_are_sorted_in_several_runs():
    x = np.random.default_rng(0).standard_normal(100_003)
    same(la.sort(x), np.sort(x))


def test_empty_arrays_and_scalars():
    x = np.zeros((3, 0), np.float32)
    same(la.sum(x, 1), x.sum(1))
    same(la.min(x, 0), x.min(0))
    same(la.argmin(x, 0), x.argmin(0))
    same(la.max(x, initial=2), x.max(initial=2))
    same(la.cumsum(x, 1), x.cumsum(1))
    same(la.sort(x), np.sort(x))
    same(la.top_k(x, 0)[0], x)
    same(la.matmul(x, x.T), x @ x.T)
    same(la.histogram(x)[0], np.histogram(x)[0])
    same(la.bincount(np.zeros(0, int)), np.zeros(0, int))
    same(la.sum(np.float32(3)), np.float32(3))
    same(la.argmin(np.float32(3)), np.int64(0))


def test_a_float_sum_is_accurate_and_repeats_to_the_bit(monkeypatch):
    x = np.random.default_rng(0).random(3_000_001, np.float32)
    total, running = la.sum(x), la.cumsum(x)
    assert_allclose(total, x.sum(dtype=np.float64), rtol=2e-7)
    assert (np.diff(running) >= 0).all()
    monkeypatch.setattr(lw.config.settings, "options", lw.config.Options(opt=0))
    assert la.sum(x) == total
    same(la.cumsum(x), running)


@pytest.mark.parametrize(
    "call, error, text",
    [
        (lambda: la.min(np.zeros(0)), ValueError, "needs `initial`"),
        (lambda: la.argmin(np.zeros(0)), ValueError, "empty"),
        (lambda: la.sum(np.zeros(3), 1), np.exceptions.AxisError, "out of bounds"),
        (lambda: la.reduce(np.zeros(3), operator.sub), TypeError, "associative"),
        (lambda: la.scan(np.zeros(3), compose, exclusive=True), ValueError, "needs `initial`"),
        (lambda: la.reduce(np.arange(3)[::-1], lambda a, b: a // b), ZeroDivisionError, "a // b"),
        (lambda: la.sort(np.zeros(3, complex)), TypeError, "no order"),
        (lambda: la.top_k(np.zeros(3), 4), ValueError, "has 3 elements"),
        (lambda: la.histogram([1, np.nan]), ValueError, "not finite"),
        (lambda: la.histogram([1], [2, 1]), ValueError, "monotonically"),
        (lambda: la.bincount([1, -1]), ValueError, "negative"),
        (lambda: la.bincount([1], [1, 2]), ValueError, "weights have shape"),
        (lambda: la.matmul(np.zeros((2, 3)), np.zeros((2, 3))), ValueError, r"\(2, 3\) and"),
        (lambda: la.matmul(lw.ones(2), lw.ones(2, device="interp")), lw.LaunchError, "one device"),
    ],
)
def test_bad_input_is_refused(call, error, text):
    with pytest.raises(error, match=text):
        call()
