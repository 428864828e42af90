"""Selecting, searching, segments, `dot` and `mean`, each against NumPy."""

import functools
import itertools

import ml_dtypes
import numpy as np
import pytest
from algorithms.test_algorithms import compose, maps, numbers, same, with_specials
from numpy.testing import assert_allclose

import lanewise as lw
from lanewise import algorithms as la


def agree(name, *args, **kwargs):
    ours, theirs = (getattr(module, name)(*args, **kwargs) for module in (la, np))
    assert type(ours) is type(theirs)
    for pair in zip(ours, theirs, strict=True) if isinstance(ours, tuple) else [(ours, theirs)]:
        same(*pair)


def check_selections():
    x = with_specials(numbers(9001, limit=2))
    x[100:8300] = 0
    agree("nonzero", x)
    agree("nonzero", x[:210].reshape(5, 6, 7).T)
    agree("compress", x[:-9] != 0, x)
    agree("compress", x[:6], x[:210].reshape(5, 6, 7), axis=1)
    agree("take", x, numbers((3, 40), np.int16, 9001))


def check_searches():
    x = with_specials(numbers((30, 20)))
    agree("unique", x, True, True, True)
    for side in "left", "right":
        agree("searchsorted", np.sort(x, None)[::7], x, side)
    order = np.argsort(x, None, kind="stable")
    keys, values = la.sort_by_key(x, labels := numbers(x.shape, np.int8), None)
    same(keys, x.flat[order])
    same(values, labels.flat[order])


def check_segments():
    for offsets in [0, 3, 4, 30], [2, 2, 5, 9000, 9000, 9070, 9070]:
        x = maps((9100, 2))
        expected = [
            functools.reduce(compose, x[start:stop], np.int32([257, 257]))
            for start, stop in itertools.pairwise(offsets)
        ]
        same(la.reduce_segments(x, offsets, compose, initial=257), np.array(expected))


CHECKS = [check_selections, check_searches, check_segments]


@pytest.mark.parametrize("check", CHECKS)
def test_each_agrees_with_numpy(device, check):
    check()


def test_the_sanitizer_is_silent():
    with lw.check() as report:
        for check in CHECKS:
            check()
    assert report.launches and not report.notes


@pytest.mark.parametrize("device", ["interp"], indirect=True)
@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float16, np.float64, np.complex64])
@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (4, 5)])
@pytest.mark.filterwarnings("ignore:Mean of empty", "ignore:invalid value")
def test_types_and_shapes_are_numpys(device, dtype, shape):
    x = numbers(shape, np.int64, 3).astype(dtype)
    if shape:
        agree("nonzero", x)
        agree("take", x, np.zeros((0, 2), np.uint8), -1)
        starts = [0, len(x) // 2, len(x)]
        expected = [x[: starts[1]].sum(0), x[starts[1] :].sum(0)]
        same(la.reduce_segments(x, starts), np.array(expected))
    agree("compress", [True] * x.size + [False], x)
    if x.size:
        agree("take", x, -1)
        agree("take", x, [True, False][x.size < 2 :])
    for other in np.int16(3), x.T, numbers((2, *shape[-1:], 3)):
        if not shape or np.ndim(other) != 1 or len(other) == shape[-1]:
            agree("dot", x, other)
    for axis in None, *range(x.ndim):
        expected = x.mean(axis, keepdims=axis == 0)
        assert_allclose(la.mean(x, axis, keepdims=axis == 0), expected, 1e-6, strict=True)
    if dtype is not np.complex64:
        agree("unique", x)
        agree("unique", x, True, True, True)
        agree("searchsorted", np.sort(x, None), [-1, 0.5, 2])
        agree("searchsorted", np.int8([0, 1, 1]), x, "right")


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_arrays_stay_arrays_and_halves_keep_their_type(device):
    host = numbers((2, 300), ml_dtypes.bfloat16)
    x = lw.asarray(host)
    results = [
        *(la.unique(x), la.take(x, [1], 0), la.compress([1], x), la.mean(x), la.dot(x, x.T)),
        *(la.reduce_segments(x, [0, 2]), *la.sort_by_key(x, x, descending=True)),
    ]
    assert all(isinstance(result, lw.Array) and result.dtype == x.dtype for result in results)
    same(lw.asnumpy(results[-1]).astype("f4"), -np.sort(-host.astype("f4")))


X = np.arange(5.0)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (
            lambda: la.take(X, [1, -6]),
            IndexError,
            "^index -6 is out of bounds for axis 0 with size 5$",
        ),
        (lambda: la.take(X[:0], [0]), IndexError, "size 0"),
        (lambda: la.take(X, [1.0]), TypeError, "integers"),
        (lambda: la.compress([1] * 6, X), IndexError, "index 5"),
        (lambda: la.compress([[1]], X), ValueError, "one axis"),
        (lambda: la.nonzero(1), ValueError, "one axis"),
        (lambda: la.searchsorted(X, 1, "up"), ValueError, "left"),
        (lambda: la.searchsorted([X], 1), ValueError, "one axis"),
        (lambda: la.searchsorted(X, 1j), TypeError, "complex"),
        (lambda: la.sort_by_key(X, X[1:]), ValueError, "shape"),
        (lambda: la.reduce_segments(X, [0, 3, 2, 5]), ValueError, "never fall"),
        (lambda: la.reduce_segments(X, [0, 2**63 - 1, -(2**63), -1, 5]), ValueError, "never fall"),
        (lambda: la.reduce_segments(X, [0, 6]), ValueError, "0 to 5"),
        (lambda: la.reduce_segments(X, [0, 0], max), ValueError, "needs `initial`"),
        (lambda: la.reduce_segments(X, [0.0]), TypeError, "integers"),
        (lambda: la.mean(X, dtype=int), TypeError, "floating-point"),
        (lambda: la.dot(X, X[1:]), ValueError, "shapes"),
    ],
)
def test_bad_arguments_are_refused(call, error, text):
    with pytest.raises(error, match=text):
        call()
