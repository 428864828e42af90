"""Every instruction, operand layout and way of copying that tiles have on NVIDIA's GPUs.

The operands are small integers, so that each sum is exact in whatever order it is added.
"""

import ml_dtypes
import numpy as np
import pytest

import lanewise as lw
from lanewise import tiles
from lanewise.backends.gpu import dialects, nvrtc
from lanewise.backends.gpu.target import GpuTarget
from lanewise.config import settings
from lanewise.driver.compiler import Compiler
from lanewise.driver.target import Assumptions

BF16 = ml_dtypes.bfloat16
SUMS = {np.float64: np.float64, np.int8: np.int32}
on_cuda = pytest.mark.parametrize("device", ["cuda"], indirect=True)

#: dtype, tf32, work-items, the tile's rows and columns, and the depth of a tile as left operand.
CASES = [
    (BF16, False, 256, 128, 256, None),
    (np.float16, False, 128, 128, 40, None),
    (np.float16, False, 128, 64, 96, 144),
    (BF16, False, 64, 64, 24, None),
    (BF16, False, 96, 48, 32, 48),
    (np.float32, False, 128, 128, 24, None),
    (np.float32, True, 64, 64, 40, None),
    (np.float32, True, 32, 16, 16, 24),
    (np.float64, False, 128, 64, 24, None),
    (np.int8, False, 64, 64, 40, None),
    (np.float16, False, 384, 192, 8, 16),
]


def product_kernel(dtype, tf32, rows, columns, held):
    sums = SUMS.get(dtype, np.float32)

    @lw.kernel
    def product(item, a, b, out):
        top, start = item.get_group().get_group_id(0) * rows, item.get_group().get_group_id(1)
        left = a[top:] if held is None else tiles.load(a[top:], (rows, held))
        total = tiles.full((rows, columns), 3, sums)
        total = tiles.matmul(left, b[:, start * columns :], total, tf32=tf32)
        tiles.store(out[top:, start * columns :], total)

    return product


def corner(values, order, margin):
    """`values` on the device, inside an array of sevens whose rows are aligned if `margin` is 0."""
    shape = [-(-extent // 16) * 16 + 16 + margin for extent in values.shape]
    whole, part = np.full(shape, 7, values.dtype), tuple(slice(n) for n in values.shape)
    whole[part] = values
    return (lw.asarray(whole) if order == "C" else lw.asarray(whole.T.copy()).T)[part]


@on_cuda
@pytest.mark.parametrize("orders", ["CC", "FF"])
@pytest.mark.parametrize("dtype, tf32, items, rows, columns, held", CASES)
def test_products_are_exact(device, dtype, tf32, items, rows, columns, held, orders):
    kernel, rng = product_kernel(dtype, tf32, rows, columns, held), np.random.default_rng(0)
    whole, ragged = (2 * rows, 768, 2 * columns), (rows + 5, 333, columns + 3)
    for m, k, n, margin in (*whole, 0), (*ragged, 0), (*ragged, 1), (9, 3, 8, 0):
        a, b = (rng.integers(-4, 5, shape).astype(dtype) for shape in ((m, k), (k, n)))
        out = corner(np.zeros((m, n), SUMS.get(dtype, np.float32)), "C", margin)
        space = (-(-m // rows), -(-n // columns) * items), (1, items)
        kernel[space](corner(a, orders[0], margin), corner(b, orders[1], margin), out)
        expected = a[:, :held].astype(float) @ b[:held].astype(float) + 3
        np.testing.assert_array_equal(lw.asnumpy(out), expected)


@on_cuda
def test_the_float64_instruction_of_compute_capability_8(device, monkeypatch):
    older = dialects.with_matrix_units(dialects.CUDA, 80, device.limits.local_memory)
    monkeypatch.setattr(device, "dialect", older)
    monkeypatch.setattr(device, "target", f"{device.target} as 8.0")
    test_products_are_exact(device, *CASES[8], "CC")


@on_cuda
@pytest.mark.parametrize("dtype, items", [(BF16, 128), (np.float16, 64)])
def test_operands_are_copied_a_trip_ahead_unless_the_kernel_writes_them(device, dtype, items):
    @lw.kernel
    def by_slabs(item, a, b, out, changed):
        left, total = tiles.load(a, (64, 32)), tiles.zeros((64, 16), np.float32)
        for _ in range(2):
            for first in range(0, len(b), 32):
                total = tiles.matmul(left, b[first:], total)
                total = tiles.matmul(left, b[first:, 8:], total)
                if changed is not None:
                    tiles.store(changed[first + 32 :], tiles.zeros((64, 24), dtype))
        tiles.store(out, total)

    rng, space = np.random.default_rng(0), lw.NdRange(items, items)
    a, b = (rng.integers(-4, 5, shape).astype(dtype) for shape in ((64, 32), (300, 24)))
    slabs = np.pad(b.astype(float), ((0, 20), (0, 0))).reshape(10, 32, 24)
    for writes, summed in (False, slabs.sum(0)), (True, slabs[0]):
        right, out = lw.asarray(b), lw.zeros((64, 16), np.float32)
        args = lw.asarray(a), right, out, right if writes else None
        assert ("prefetched_[" in by_slabs.inspect(space, *args).source) != writes
        by_slabs[space](*args)
        expected = 2 * a.astype(float) @ (summed[:, :16] + summed[:, 8:])
        np.testing.assert_array_equal(lw.asnumpy(out), expected)


@on_cuda
def test_a_failed_work_item_is_reported_and_leaves_the_gpu_usable(device):
    @lw.kernel
    def overrun(item, x, out):
        out[item.get_local_id(0), 0] = 1
        tiles.store(out, tiles.matmul(x, x, tiles.zeros((64, 8), np.float32)))

    x, out = lw.zeros((40, 40), np.float16), lw.zeros((40, 8), np.float32)
    with pytest.raises(lw.BoundsError, match="index 40"):
        overrun[128, 128](x, out)
    assert not lw.asnumpy(x).any()


@on_cuda
def test_float32_is_rounded_to_tf32_only_on_request(device):
    a, b = np.full((16, 8), 1 + 2**-20, np.float32), np.eye(8, dtype=np.float32)
    for tf32, expected in (False, 4 + 2**-20), (True, 4):
        out = lw.zeros((16, 8), np.float32)
        product_kernel(np.float32, tf32, 16, 8, None)[(1, 32), (1, 32)](a, b, out)
        assert (lw.asnumpy(out) == expected).all()


@on_cuda
@pytest.mark.parametrize("dtype", [BF16, np.float16, np.float32, np.float64, np.int8])
def test_matmul_takes_any_shape_stride_and_batch(device, dtype):
    rng = np.random.default_rng(0)
    for left, right, view in [
        ((2, 1, 70, 33), (3, 33, 50), lambda x: x),
        ((20, 5000), (4, 5000, 9), lambda x: x),  # in parts
        ((9, 4096), (4096, 300), lambda x: x),  # a tile reaches far beyond the array
        ((1410, 1410), (1410, 1410), lambda x: x.T),  # copied to aligned rows
        ((300, 300), (300, 300), lambda x: x[::-1, ::-1]),
    ]:
        a, b = (rng.integers(-2, 3, shape).astype(dtype) for shape in (left, right))
        got = lw.asnumpy(lw.algorithms.matmul(view(lw.asarray(a)), view(lw.asarray(b))))
        expected = view(a).astype(float) @ view(b).astype(float)
        assert got.dtype == dtype
        np.testing.assert_array_equal(got, expected.astype(np.int32).astype(dtype))


@pytest.mark.parametrize(
    "architecture, case, instruction",
    [
        (90, CASES[2], "wgmma.mma_async.sync.aligned.m64n96k16.f32.f16.f16"),
        (80, CASES[3], "mma.sync.aligned.m16n8k16.row.col.f32.bf16"),
        (80, CASES[8], "mma.sync.aligned.m8n8k4.row.col.f64"),
        (75, CASES[7], "fma.rn.f32"),
    ],
)
def test_each_generation_gets_its_instruction(architecture, case, instruction):
    try:
        compiler = nvrtc.Nvrtc()
    except lw.DeviceError:
        pytest.skip("NVRTC is not installed")
    dtype, tf32, items, *shape = case
    interp, kernel = lw.get_device("interp"), product_kernel(dtype, tf32, *shape)
    x = lw.zeros((40, 40), dtype, device=interp)
    kernel.inspect(lw.NdRange((1, items), (1, items)), x, x, x)
    (variant,) = kernel._variants.by_key.values()
    dialect, room = dialects.with_matrix_units(dialects.CUDA, architecture, 100_000), 1 << 16
    target = GpuTarget("test", "a GPU", dialect, interp.limits, True, room, room, None, None)
    facts = Compiler(variant.ir, target, settings.options).describe(Assumptions(None))
    assert instruction.encode() in compiler.compile(facts["source"], architecture, False).ptx
