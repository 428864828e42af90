"""What only large launches get: kernels that are fitted to them, and bands on the CPU."""

import math

import numpy as np
import pytest
from gradients.differences import assert_gradients, launching, numbers

import lanewise as lw
from lanewise.config import settings
from lanewise.gradients import bands

ITEMS = 40_003


@lw.kernel
def surprise(item, scores, labels, count, out):
    i, total = item.get_id(0), 0.0
    if i < count:
        for k in range(scores.shape[1]):
            total += math.exp(scores[i, k])
        out[i] = math.log(total) - scores[i, labels[i]]


@pytest.mark.parametrize(("width", "count"), [(3, ITEMS), (3, ITEMS - 5), (17, ITEMS)])
def test_short_loops_guards_and_rows_that_are_read_whole(device, width, count):
    labels = np.arange(ITEMS) * 7 % width

    def function(scores):
        out = lw.zeros(ITEMS)
        surprise[ITEMS](scores, labels, count, out)
        return out

    for _ in range(2):  # the second gradient is likely to get the memory of the first
        assert_gradients(function, numbers(ITEMS, width))


@pytest.mark.parametrize("in_place", [False, True])
def test_a_load_is_shared_only_if_nothing_writes_its_array(device, in_place):
    @lw.kernel
    def twice(item, x, y):
        i = item.get_id(0)
        for k in range(2):
            y[i] = math.sin(x[i]) + k * y[i]

    def function(x):
        y = x.copy()
        twice[ITEMS](y if in_place else x, y)
        return y

    assert_gradients(function, numbers(ITEMS))


def inner(u, i, j):
    if 0 < i < len(u) - 1 and 0 < j < u.shape[1] - 1:
        return u[i - 1, j] * u[i + 1, j] + u[i, j - 1] * u[i, j + 1] + u[i, j]
    return 0.0


def periodic(u, i, j):
    return u[i - 1, j] * u[(i + 2) % len(u), j] + u[i, j - 1]


def mirrored(u, i, j):
    return u[i, j] * u[len(u) - 1 - i, j]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("point", [inner, periodic, mirrored])
def test_stencils_with_many_threads(device, point, order, monkeypatch):
    monkeypatch.setattr(settings, "num_threads", 3)
    found, find = [], bands.Bands.find
    monkeypatch.setattr(bands.Bands, "find", lambda *x: found.append(find(*x)) or found[-1])
    shape, at_point = (290, 270), lw.device_func(point)

    @lw.kernel
    def stencil(item, u, out):
        i, j = item.get_id(0), item.get_id(1)
        out[i, j] = at_point(u, i, j)

    assert_gradients(launching(stencil, lw.Range(shape)), np.asarray(numbers(*shape), order=order))

    assert (device.backend == "cpu") == any(found) or point is not inner
    for banding in filter(None, found):
        for phase in banding.phases:
            reads = [elements_read(point, shape, banding.dim, band) for band in phase]
            assert sum(reads).max() == 1


def elements_read(point, shape, dim, band):
    """Ones for what a band reads, found by running its work-items in Python."""

    class Watched(np.ndarray):
        def __getitem__(self, index):
            self[index] = 1
            return 0.0

    u = np.zeros(shape).view(Watched)
    for along in range(*band):
        for across in range(shape[1 - dim]):
            point(u, *((across, along) if dim else (along, across)))
    return u.view(np.ndarray)


def test_a_filter_adds_to_neighbouring_elements(device):
    @lw.kernel
    def convolve(item, x, taps, out):
        i = item.get_id(0)
        if i % 1000 != 77:  # so that some vectors and warps are not whole
            out[i] = sum([x[i + 2 * k] * taps[k] for k in range(5)])

    assert_gradients(launching(convolve, shape=ITEMS), numbers(ITEMS + 8), numbers(5))
