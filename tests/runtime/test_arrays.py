"""Arrays behave as NumPy's do, on every device."""

import copy
import gc
import pickle

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise as lw

RECORD = np.dtype([("tag", "u1"), ("position", "f4", 3), ("mass", "f8")])  # packed


def same(array, expected):
    assert_array_equal(lw.asnumpy(array), expected, strict=True)


def random_key(rng, shape):
    key = []
    for n in shape[: rng.integers(len(shape) + 1)]:
        start, stop = (rng.choice([None, *range(-n - 1, n + 2)]) for _ in range(2))
        choices = [slice(start, stop, rng.choice([None, 2, -1, -3])), slice(None)]
        key += [None] * (rng.random() < 0.2)
        key.append([*choices, int(rng.integers(-n, n))][rng.integers(3)])
    return (*key, ...)


def test_constructors(device):
    like = np.asfortranarray(np.ones((2, 3), np.int16))
    for name, args in [
        ("zeros", [(2, 3)]),
        ("zeros", [(0, 3), np.int8]),
        ("ones", [(), np.complex64]),
        ("full", [5, 2.5]),
        ("full", [(2, 3), [1, 2, 3], np.uint8]),
        ("arange", [5]),
        ("arange", [1, 2, 0.25, np.float32]),
        ("asarray", [[[1, 2], [3, 4]]]),
        ("zeros_like", [like]),
        ("ones_like", [like, bool]),
        ("full_like", [like, 7]),
    ]:
        array = getattr(lw, name)(*args)
        same(array, getattr(np, name)(*args))
        assert array.device is device
    assert lw.empty_like(like).strides == like.strides == lw.empty((2, 3), "i2", order="F").strides
    assert lw.empty_like(lw.empty(3, device="interp")).device is lw.get_device("interp")


def test_views_read_and_write_the_elements_that_numpys_do(device):
    rng = np.random.default_rng(1)
    host = np.arange(60, dtype=np.int32).reshape(3, 4, 5)
    array = lw.asarray(host, copy=True)
    for _ in range(60):
        key = random_key(rng, host.shape)
        same(array[key], host[key])
        values = rng.integers(1000, size=host[key].shape[rng.integers(2) :])
        array[key] = host[key] = values
        same(array, host)
    assert array[1, -2, 3] == host[1, -2, 3] and type(array[1, -2, 3]) is np.int32
    assert [row.tolist() for row in array[0]] == host[0].tolist()


@pytest.mark.parametrize("shape", [(-1,), (4, 6), (2, 2, 6), (2, 3, 2, 2), (1, 24, 1), (12, 2)])
def test_reshape_is_a_view_exactly_when_numpys_is(shape):
    host = np.arange(48).reshape(4, 3, 4)
    for view in (host[:2], host[::2], host[..., ::2], host[..., :2], host[:2].T, host[::-2]):
        reshaped = np.asarray(lw.asarray(view, device="cpu").reshape(shape))
        assert_array_equal(reshaped, view.reshape(shape), strict=True)
        assert np.shares_memory(reshaped, host) == np.shares_memory(view.reshape(shape), host)


def test_ravel_is_a_view_exactly_when_numpys_is_and_flatten_never():
    host = np.arange(12).reshape(4, 3)
    for view in (host[1:], host[:, 0], host.T):
        for name in "ravel", "flatten":
            ours, theirs = (getattr(x, name)() for x in (lw.asarray(view, device="cpu"), view))
            assert_array_equal(np.asarray(ours), theirs, strict=True)
            assert np.shares_memory(np.asarray(ours), host) == np.shares_memory(theirs, host)


def test_copies_between_devices_layouts_and_types(device):
    host = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    source = lw.asarray(host, copy=True).transpose(2, 0, 1)[::-1]
    expected = host.transpose(2, 0, 1)[::-1]
    same(source.copy("F"), expected)
    same(source.astype(np.int8), expected.astype(np.int8))
    same(source.to_device("python").to_device(device), expected)
    same(lw.asarray(host).view(np.uint8), host.view(np.uint8))
    same(copy.deepcopy(source), expected)
    assert source.to_device(device) is source


def test_overlapping_assignment_reads_the_old_values(device):
    array = lw.arange(1000)
    array[1:] = array[:-1]
    array[...] = array[::-1]
    same(array, np.r_[0, np.arange(999)][::-1])


@pytest.mark.parametrize("key", [0, ...])
@pytest.mark.parametrize(
    ("number", "error"), [(np.int64(300), OverflowError), (np.float64("nan"), ValueError)]
)
def test_a_scalar_that_numpy_will_not_store_is_refused(device, key, number, error):
    for array in np.zeros(2, np.int8), lw.zeros(2, np.int8):
        with pytest.raises(error):
            array[key] = number


def test_records_and_small_floats(device):
    host = np.zeros(4, RECORD)
    host["position"], host["mass"] = np.arange(12).reshape(4, 3), [1, 2, 3, 4]
    array = lw.asarray(host)
    array["tag"][::2] = 9
    same(array["position"][:, 1], host["position"][:, 1])
    assert lw.asnumpy(array[::-1])["tag"].tolist() == [0, 9, 0, 9]
    assert array[2]["mass"] == 3
    for dtype in (np.float16, ml_dtypes.bfloat16):
        same(lw.full((3, 2), 1.5, dtype)[:, 0], np.full(3, 1.5, dtype))
    assert lw.zeros(1, "bfloat16").dtype == ml_dtypes.bfloat16


def test_asarray_shares_host_memory_unless_it_cannot():
    host = np.zeros(4)
    lw.asarray(host, device="cpu", copy=False)[1] = 5
    lw.asarray(host, device="cpu", copy=True)[2] = 6
    lw.asnumpy(lw.asarray(host, device="cpu"))[3] = 7
    assert host.tolist() == [0, 5, 0, 0]
    same(lw.asarray(host.astype(">f8"), device="cpu"), host)
    with pytest.raises(ValueError, match="without a copy"):
        lw.asarray(host.astype(">f8"), device="cpu", copy=False)


def test_host_allocations_start_on_a_cache_line():
    arrays = [np.asarray(lw.empty(n, np.uint8, device="cpu")) for n in (1, 3, 100, 10**7)]
    assert [array.ctypes.data % 64 for array in arrays] == [0] * 4


def test_pickle_keeps_the_values_and_the_device(device):
    array = pickle.loads(pickle.dumps(lw.arange(6).reshape(2, 3).T))
    same(array, np.arange(6).reshape(2, 3).T)
    assert array.device is device
    assert repr(array[0]) == f"Array([0, 3], dtype=int64, device='{device}')"


@pytest.mark.parametrize(
    ("misuse", "error", "text"),
    [
        (lambda a: a[2], IndexError, "index 2 is out of range for axis 0 with size 2"),
        (lambda a: a[0, 0, 0], IndexError, "3 indices"),
        (lambda a: a[[0, 1]], IndexError, "asnumpy"),
        (lambda a: a[True], IndexError, "not by bool"),
        (lambda a: a.fill(np.ones(2)), ValueError, "broadcast"),
        (lambda a: a.fill(1000), OverflowError, "1000"),
        (lambda a: a.reshape(4, -1), ValueError, "cannot reshape"),
        (lambda a: a.transpose(0, 0), ValueError, "not an order"),
        (lambda a: a[:, 1:].view(np.int16), ValueError, "aligned"),
        (lambda a: a == a, TypeError, "asnumpy"),
        (lambda a: lw.empty(-1), ValueError, "negative"),
        (lambda a: lw.empty(2.5), TypeError, "2.5"),
        (lambda a: lw.asarray(["a"]), lw.CompileError, "<U1"),
    ],
)
@pytest.mark.parametrize("device", ["cpu", "opencl"], indirect=True)
def test_misuse_is_refused_and_changes_nothing(device, misuse, error, text):
    array = lw.ones((2, 3), np.int8)
    with pytest.raises(error, match=text):
        misuse(array)
    same(array, np.ones((2, 3), np.int8))


def test_running_out_of_memory_leaves_the_device_usable(device):
    with pytest.raises(lw.OutOfMemoryError, match=f"{2**60:,} bytes") as caught:
        lw.empty(2**60, np.uint8)
    assert caught.value.requested == 2**60 > caught.value.limit
    same(lw.ones(3), np.ones(3))


def test_an_array_that_a_finaliser_brings_back_keeps_its_memory(device):
    pool = []

    class Lease:
        def __init__(self):
            self.array, self.cycle = lw.ones(100_000), self

        def __del__(self):
            pool.append(self.array)

    Lease()
    gc.collect()
    other = lw.full(100_000, 2.0)
    assert (pool[0][0], other[0]) == (1, 2)
