"""Tiles, on every device. `gpu/test_matrix_units.py` has what only NVIDIA's GPUs do."""

import numpy as np
import pytest

import lanewise as lw
from lanewise import tiles

every_device = pytest.mark.parametrize(
    "device", ["cpu", "interp", "opencl", "cuda", "python"], indirect=True
)
ONE_GROUP = lw.NdRange(32, 32)


def integers(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


@every_device
@pytest.mark.parametrize("dtype, sums", [("f2", "f4"), ("f8", "f8"), ("i1", "i4")])
def test_a_product_minds_the_ragged_edges(device, dtype, sums):
    @lw.kernel
    def product(item, a, b, out):
        top, start = 32 * item.get_group().get_group_id(0), 8 * item.get_group().get_group_id(1)
        total = tiles.matmul(a[top:], b[:, start:], tiles.full((32, 8), 1, out.dtype))
        tiles.store(out[top:, start:], total)

    a, b = integers(37, 21, dtype=dtype), integers(11, 21, dtype=dtype)
    whole = lw.zeros((40, 16), sums)
    product[(4, 64), (2, 32)](lw.asarray(a), lw.asarray(b).T, whole[:37, :11])
    expected = np.pad(a.astype(float) @ b.T + 1, ((0, 3), (0, 5)))
    np.testing.assert_array_equal(lw.asnumpy(whole), expected)


@every_device
def test_tiles_are_operands_and_mix_with_the_code_of_work_items(device):
    @lw.kernel
    def chain(item, x, out):
        own, shared = item.get_local_id(0), lw.local_array((16, 16), np.float16)
        for at in range(own, 256, 32):
            shared[at // 16, at % 16] = at % 5
        tile, zeros = tiles.load(x, (16, 16), fill=2), tiles.zeros((16, 16), np.float32)
        first = tiles.matmul(tile, shared, zeros)
        tiles.store(shared, tiles.matmul((first / 4).astype(np.float16), tile, zeros) / 8)
        out[own] = shared[own % 16, own // 2]

    x, out, own = integers(13, 14, dtype=np.float16), lw.zeros(32, np.float16), np.arange(32)
    chain[ONE_GROUP](lw.asarray(x), out)
    padded = np.pad(x.astype(float), ((0, 3), (0, 2)), constant_values=2)
    expected = padded @ (np.arange(256).reshape(16, 16) % 5) @ padded / 32
    np.testing.assert_array_equal(lw.asnumpy(out), expected.astype("f2")[own % 16, own // 2])


@every_device
def test_elementwise_work_broadcasts_and_rows_reduce(device):
    @lw.kernel
    def rank(item, x, bias, out, best, columns, trips):
        tile = kept = tiles.load(x, (48, 8))
        for trip in range(trips):
            tile += tiles.load(bias[None], (1, 8)) * trip
        row, column = tiles.indices(tile.shape)
        peak = tiles.reduce_rows(tile, np.maximum)
        tiles.store(best[:, None], tiles.reduce_rows(np.where(tile == peak, column, 8), min))
        tiles.store(out, tiles.apply(lambda a, i: a if i % 2 else -a, kept, row) - abs(peak))
        tiles.store(columns, column)

    x, bias = integers(45, 8), integers(8)
    results = lw.zeros((45, 8), np.int16), lw.zeros(45, np.int64), lw.zeros((2, 8), np.uint8)
    rank[ONE_GROUP](lw.asarray(x), lw.asarray(bias), *results, 3)
    out, best, columns = map(lw.asnumpy, results)
    signs, biased = np.arange(45)[:, None] % 2 * 2 - 1, x + 3 * bias
    np.testing.assert_array_equal(best, biased.argmax(1))
    np.testing.assert_array_equal(out, x * signs - abs(biased.max(1, keepdims=True)))
    np.testing.assert_array_equal(columns, [range(8), [0] * 8])


@lw.kernel
def square(item, x, y, out, live):
    if item.get_local_id(0) >= live:
        return
    tiles.store(out, tiles.matmul(x, y, tiles.zeros((16, 8), np.float32)))


@pytest.mark.parametrize("device", ["cpu", "python", "cuda"], indirect=True)
def test_unequal_depths_and_missing_work_items_are_errors(device):
    x = lw.asarray(integers(8, 8))
    with pytest.raises(lw.KernelError, match="of 8 columns by one of 7 rows"):
        square[ONE_GROUP](x, x[:7], x.copy(), 32)
    with pytest.raises(lw.BarrierError, match="tiles need the whole group"):
        square[ONE_GROUP](x, x, x.copy(), 31)


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_check_and_verify_accept_a_product_and_find_groups_that_race(device):
    x = lw.asarray(np.random.default_rng(0).normal(size=(16, 40)).astype(np.float16))
    for tool in lw.check, lambda: lw.verify(None):
        with tool():
            square[ONE_GROUP](x, x.T, lw.zeros((16, 8), np.float32), 32)
    with pytest.raises(lw.RaceError), lw.check():
        square[64, 32](x, x.T, x[:, :8], 32)


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_a_tape_differentiates_through_tiles(device):
    @lw.kernel
    def layer(item, x, w, out):
        tile = np.tanh(tiles.matmul(x, w, tiles.zeros((32, 8), np.float64)))
        tiles.store(out, tile * tiles.reduce_rows(tile))

    x, w = integers(30, 20, dtype=float) / 16, integers(20, 7, dtype=float) / 4
    inputs, out = (lw.asarray(x), lw.asarray(w)), lw.zeros((30, 7))
    with lw.Tape(*inputs) as tape:
        layer[ONE_GROUP](*inputs, out)
    dx, dw = tape.gradient(out, lw.ones((30, 7)))
    y = np.tanh(x @ w)
    inner = 2 * y.sum(1, keepdims=True) * (1 - y * y)
    np.testing.assert_allclose(lw.asnumpy(dx), inner @ w.T, atol=1e-12)
    np.testing.assert_allclose(lw.asnumpy(dw), x.T @ inner, atol=1e-12)


def zeros(rows=16, columns=8):
    return tiles.zeros((rows, columns), np.float32)


@pytest.mark.parametrize(
    "misuse, message",
    [
        (lambda item, x: zeros(24, 8), "rows must be 1 or a multiple of 16"),
        (lambda item, x: zeros(256, 256), "at most 8,192 elements"),
        (lambda item, x: zeros(16, 8) + zeros(16, 16), "do not broadcast"),
        (lambda item, x: zeros() @ zeros(), "use `tiles.matmul"),
        (lambda item, x: 0 < zeros() < 1, "neither true nor false"),
        (lambda item, x: zeros() + x, "with `tiles.load`"),
        (lambda item, x: zeros() * item.get_local_id(0), "the same for the whole group"),
        (lambda item, x: tiles.load(x[item.get_global_id(0) :], (16, 8)), "for the whole group"),
        (lambda item, x: tiles.load(x[0], (16, 8)), "2-d arrays"),
        (lambda item, x: tiles.load(lw.private_array((2, 2), "f4"), (16, 8)), "not a private"),
        (lambda item, x: tiles.matmul(x, x, zeros().astype("f8")), "or float32 into float32"),
        (lambda item, x: tiles.matmul(zeros(32), x, zeros()), r"shapes \(16, 8\) and \(8, 8\)"),
        (lambda item, x: tiles.matmul(x, x, x), "must be a tile"),
    ],
)
def test_what_does_not_fit_is_refused_with_what_does(misuse, message):
    @lw.kernel
    def kernel(item, x):
        misuse(item, x)

    with pytest.raises(lw.CompileError, match=message):
        kernel[ONE_GROUP](lw.zeros((4, 4), np.float32, device="interp"))
