"""Programs for `numba.cuda`: kernels, arrays, streams, and what is refused."""

import ast
import asyncio
import copy
import enum
import importlib
import math
import os
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lanewise as lw
import lanewise.compat
from lanewise.config import settings

FULL = 0xFFFFFFFF


@pytest.fixture(scope="module")
def cuda(stand_ins):
    device = settings.device
    lanewise.compat.install(numba_cuda=True)
    settings.device = device
    yield importlib.import_module("numba.cuda")
    vars(sys.modules["numba"]).pop("cuda", None)


def test_ids_count_along_x_first(cuda, device):
    @cuda.jit
    def ids(out, sizes):
        x, y, z = cuda.grid(3)
        t, b = cuda.threadIdx, cuda.blockIdx
        out[x, y, z] = t.x, t.y, t.z, b.x, b.y, b.z, cuda.laneid
        if x + y + z == 0:
            sizes[:] = (*cuda.gridsize(3), cuda.blockDim.y, cuda.gridDim.x, cuda.gridDim.z)

    out, sizes = np.zeros((24, 6, 2, 7), np.int32), np.zeros(6, np.int32)
    ids[(3, 2), (8, 3, 2)](out, sizes)

    x, y, z = np.indices((24, 6, 2))
    lane = (x % 8 + 8 * (y % 3) + 24 * z) % 32
    assert_array_equal(out, np.stack([x % 8, y % 3, z, x // 8, y // 3, 0 * z, lane], axis=-1))
    assert sizes.tolist() == [24, 6, 2, 3, 3, 1]


def test_numbers_follow_numba_and_signatures(cuda, device):
    @cuda.jit("float32(float32)", device=True)
    def third(x):
        return x / 3

    @cuda.jit
    def store(out, at, value):  # a kernel, called as a function
        out[at] = value

    @cuda.jit("void(float64[:], int32[::1], float32)")
    def compute(out, n, x):
        store(out, 0, n[0] * n[0])
        out[1], out[2], out[3] = x, third(1.0), max(math.nan, x)
        out[4], out[5] = cuda.clz(cuda.blockDim.x), cuda.ffs(n[0]) + cuda.popc(n[0])
        out[6], out[7] = cuda.brev(np.uint32(6)), cuda.fp16.hadd(2048, 1)
        out[8], out[9] = cuda.libdevice.roundf(-2.5), cuda.float32x3(cuda.int2(1, 2), x).z

    out, tenth = np.zeros(10), float(np.float32(0.1))
    compute[1, 1](out, np.int32([1 << 20]), 0.1)
    assert out.tolist() == [
        2**40,
        tenth,
        np.float32(1 / 3),
        tenth,
        31,
        22,
        3 << 29,
        2048,
        -3,
        tenth,
    ]
    with pytest.raises(lw.CompileError, match=r"got \(float32\[:\], .*\n  \(float64\[:\], "):
        compute[1, 1](out.astype(np.float32), np.int32([1]), 0.1)


def test_a_signature_casts_named_arguments_and_defaults(cuda):
    @cuda.jit("int32(float32, uint8)", device=True)
    def scaled(x, by=259):
        return x * by

    @cuda.jit
    def compute(out):
        out[0], out[1] = scaled(by=257, x=2.5), scaled(2.5)

    compute[1, 1](out := np.zeros(2))
    assert out.tolist() == [2, 7]


def test_a_narrow_unsigned_integer_is_negated_before_it_is_widened(cuda, device):
    @cuda.jit
    def negate(x, out):
        out[:] = ~x[0] >> 2, -x[0]

    negate[1, 1](np.uint8([200]), out := np.zeros(2))
    assert out.tolist() == [55 >> 2, 56]


def test_members_of_two_enums_are_equal_but_not_identical(cuda):
    @cuda.jit
    def compare(a, b, out):
        out[:] = a == b, a is b, a is a

    members = enum.IntEnum("Shape", "round").round, enum.IntEnum("Size", "small").small
    compare[1, 1](*members, out := np.zeros(3, bool))
    assert out.tolist() == [True, False, True]


def test_threads_that_have_nothing_left_to_do_are_not_waited_for(cuda, device):
    @cuda.jit
    def mirror(x, counts):
        tile, i = cuda.shared.array(64, "int64"), cuda.grid(1)
        if i < len(x):
            tile[cuda.threadIdx.x] = x[i]
            counts[i] = present = cuda.syncthreads_count(True)
            x[i] = tile[present - 1 - cuda.threadIdx.x]

    @cuda.jit
    def count_trips(counts):
        for i in range(cuda.threadIdx.x, len(counts), 64):
            counts[i] = cuda.syncthreads_count(True)

    x, counts = np.arange(100), np.zeros((2, 100), np.int32)
    mirror[2, 64](x, counts[0])
    count_trips[1, 64](counts[1])
    assert x.tolist() == [*range(63, -1, -1), *range(99, 63, -1)]
    assert counts.tolist() == [[64] * 64 + [36] * 36] * 2


def test_shared_arrays_are_the_same_memory_where_they_are_in_cuda(cuda, device):
    @cuda.jit(device=True)
    def scratch():
        return cuda.shared.array(1, cuda.int32)

    @cuda.jit
    def alias(out):
        doubles, words = cuda.shared.array(0, np.float64), cuda.shared.array(0, np.uint32)
        doubles[1], scratch()[0] = 1.0, 7
        out[:] = len(doubles), len(words), words[3], scratch()[0], words[2:4].view(np.int16)[3]

    out = np.zeros(5, np.int64)
    for nbytes in 16, 44:
        alias[1, 1, 0, nbytes](out)
        assert out.tolist() == [nbytes // 8, nbytes // 4, 0x3FF00000, 7, 0x3FF0]


def test_atomics(cuda, device):
    @cuda.jit
    def update(floats, ints):
        i = cuda.grid(1)
        cuda.atomic.add(floats, math.floor(0.5), i)
        cuda.atomic.nanmax(floats, 1, i if i % 2 else math.nan)
        cuda.atomic.inc(ints, (0, 0), 9)
        cuda.atomic.dec(ints, (0, 1), 9)
        if cuda.atomic.cas(ints, (1, 0), 0, 5) == 0:
            cuda.atomic.sub(ints, (1, 1), -1)

    floats, ints = np.float32([0, math.nan]), np.zeros((2, 2), np.uint32)
    update[2, 32](floats, ints)
    assert (floats.tolist(), ints.tolist()) == ([2016, 63], [[4, 6], [5, 1]])


def test_atomics_on_dynamic_shared_memory_of_two_types(cuda, device):
    @cuda.jit
    def tally(out):
        sums, counts = cuda.shared.array(0, np.float32)[:1], cuda.shared.array(0, np.int32)[1:]
        if cuda.threadIdx.x == 0:
            sums[0] = counts[0] = 0
        cuda.syncthreads()
        cuda.atomic.add(sums, 0, 0.5)
        cuda.atomic.sub(counts, 0, 1)
        cuda.syncthreads()
        if cuda.threadIdx.x == 0:
            out[:] = sums[0], counts[0]

    tally[1, 8, 0, 8](out := np.zeros(2))
    assert out.tolist() == [4, -8]


def test_warp_functions(cuda, device):
    @cuda.jit
    def whole(x, out):
        i = cuda.grid(1)
        out[0, i] = cuda.shfl_down_sync(FULL, x[i], 3)
        out[1, i] = cuda.shfl_up_sync(FULL, x[i], 3)
        out[2, i] = cuda.ballot_sync(FULL, x[i] > 2) & FULL
        out[3, i] = cuda.match_any_sync(FULL, x[i]) & FULL

    x, out = np.arange(64) * 7 % 5, np.zeros((4, 64), np.int64)
    whole[1, 64](x, out)

    warps, lane = x.reshape(2, 32), np.arange(32)
    assert_array_equal(out[0], warps[:, np.where(lane < 29, lane + 3, lane)].ravel())
    assert_array_equal(out[1], warps[:, np.where(lane < 3, lane, lane - 3)].ravel())
    assert_array_equal(out[2], np.repeat((warps > 2) @ (1 << lane), 32))
    assert_array_equal(out[3], ((warps[:, :, None] == warps[:, None]) @ (1 << lane)).ravel())


def test_a_mask_lets_part_of_a_warp_act_alone(cuda, device):
    @cuda.jit
    def parts(out):
        i = cuda.threadIdx.x
        if i % 2:
            out[0, i] = cuda.shfl_xor_sync(0xAAAAAAAA, i, 2)
        elif i < 8:
            out[0, i] = cuda.activemask()
        for _ in range(i % 4):
            out[1, i] += cuda.popc(cuda.activemask())
        out[2, i] = cuda.all_sync(FULL, i < 36)

    out = np.zeros((3, 40), np.int64)
    parts[1, 40](out)
    assert out[0].tolist() == [i ^ 2 if i % 2 else 0x55 * (i < 8) for i in range(40)]
    assert out[1].tolist() == [0, 24, 40, 48] * 8 + [0, 6, 10, 12] * 2
    assert out[2].tolist() == [1] * 32 + [0] * 8


def test_calls_on_two_lines_that_would_meet_are_an_error(cuda, device):
    @cuda.jit
    def swap(mask, busy, out):
        i = cuda.threadIdx.x
        if i % 2 == 0 and i < busy:
            out[i] = cuda.shfl_sync(mask, i, 2)
        elif i >= busy:
            out[i] = cuda.shfl_sync(mask, -i, 2)

    out = np.zeros(32, np.int64)
    swap[1, 32](FULL, 32, out)  # the odd threads never call, so nobody waits for them
    assert out.tolist() == [2, 0] * 16
    with pytest.raises(lw.BarrierError, match=r"do not meet(.|\n)*shfl_sync\(mask, -i, 2\)"):
        swap[1, 32](FULL, 30, out)


@pytest.mark.parametrize("dtype", [float, complex])
def test_debug_makes_a_float_division_by_zero_an_error(cuda, dtype):
    def invert(x):
        x[0] = 1 / x[0]

    with pytest.raises(ZeroDivisionError):
        cuda.jit(debug=True)(invert)[1, 1](x := np.zeros(1, dtype))
    cuda.jit(invert)[1, 1](x)
    assert x[0].real == np.inf


def test_bfloat16_conversions_round_once_in_each_mode(cuda, device):
    from numba.cuda import bf16

    @cuda.jit
    def convert(x, out):
        i = cuda.grid(1)
        out[i, 0], out[i, 1] = bf16.int64_to_bfloat16_rn(x[i]), bf16.int64_to_bfloat16_rz(x[i])
        out[i, 2], out[i, 3] = bf16.int64_to_bfloat16_rd(x[i]), bf16.int64_to_bfloat16_ru(x[i])
        out[i, 4] = bf16.bfloat16_to_int16_rd(bf16.hfma_sat(x[i], 0.125, 0.5))

    low, high = 2**60, 2**60 + 2**53  # neighbours, and by way of a float64 the first is a tie
    convert[1, 3](np.array([low + 2**52 + 1, -low - 1, 3]), out := np.zeros((3, 5)))
    assert out.tolist() == [
        [high, low, low, high, 1],
        [-low, -low, -high, -low, 0],
        [3, 3, 3, 3, 0],
    ]


def test_half_floats_round_once_also_just_beside_a_tie(cuda, device):
    from numba.cuda import bf16

    @cuda.jit
    def compute(x, out):
        out[0], out[1] = bf16.hfma(x[0], x[0], x[1]), bf16.hfma(x[0], x[0], -x[1])
        out[2], out[3] = bf16.float64_to_bfloat16(x[2]), cuda.fp16.hfma(x[3], x[4], x[5])
        out[4], out[5] = bf16.hmax(x[6], -x[6]), bf16.hmin(x[6], -x[6])

    x = np.array([17 / 16, 2**-40, 1 + 2**-8 + 2**-40, 2 + 2**-4, 2 + 2**-5, 2**-24, 0])
    compute[1, 1](x, out := np.ones(6))
    assert out.tolist() == [1 + 17 / 128, 1 + 16 / 128, 1 + 2**-7, 4 + 49 / 256, 0, 0]
    assert np.signbit(out[4:]).tolist() == [False, True]


def test_captured_values_are_read_once_and_exec_needs_no_file(cuda):
    table, kernels = np.arange(3), []
    for step in 1, 2:

        @cuda.jit("void(int64[:])")
        def add(x):
            x[cuda.grid(1)] += step * table[2]  # noqa: B023

        kernels.append(add)
    table[2], made, x = 100, {"__name__": "made"}, np.zeros(1, np.int64)
    exec("def negate(x):\n    x[0] = -x[0]", made)
    for _ in range(1100):  # what libraries compile does not push it out
        ast.parse("lambda: 0")
    for kernel in *kernels, pickle.loads(pickle.dumps(cuda.jit(made["negate"]))):
        kernel[1, 1](x)
    assert x[0] == -6


def test_a_device_function_reads_captured_values_once_for_each_type(cuda):
    @cuda.jit(device=True)
    def scaled(x):
        return scale * x.real

    found = []
    for scale, x in (2, np.ones(1)), (3, np.ones(1)), (4, np.ones(1, int)):  # noqa: B007

        @cuda.jit
        def apply(x):
            x[0] = scaled(x[0])

        apply[1, 1](x)
        found.append(x[0])
    assert found == [2, 2, 4]


def test_a_captured_device_array_is_shared(cuda, device):
    scales, counts = cuda.to_device(np.ones(2)), cuda.to_device(np.zeros((), np.int32))

    @cuda.jit(device=True)
    def scaled(x):
        counts[()] += 1
        return x * scales[1]

    @cuda.jit("void(float64[:])")
    def scale(x):
        x[0] = scaled(x[0])

    x = np.ones(1)
    for scales[1] in 2, 3:
        scale[1, 1](x)
    assert (x[0], counts[()]) == (6, 2)


def test_a_variable_that_a_path_left_unassigned_is_zero(cuda, device):
    @cuda.jit
    def last_positive(x, out):
        for value in x[cuda.grid(1)]:
            if value > 0:
                last = value
        out[cuda.grid(1)] = last

    last_positive[1, 2](np.array([[3, 4, -1], [-1, -1, -1]]), out := np.ones(2))
    assert out.tolist() == [4, 0]


def test_array_expressions_follow_the_shapes_of_each_launch(cuda, device):
    @cuda.jit
    def normalise(rows):
        row = rows[cuda.grid(1)]
        row[:] = row / row.sum()

    for width in 2, 4:
        normalise[1, 3](rows := np.ones((3, width)))
        assert (rows == 1 / width).all()


def test_numbas_own_helpers_take_cudas_rules(cuda):
    numba = pytest.importorskip("numba.extending") and sys.modules["numba"]

    def size(x):
        raise NotImplementedError

    @numba.extending.overload(size, prefer_literal=True)
    def choose(x):
        if isinstance(x, numba.types.IntegerLiteral):
            return lambda x: 10 * x
        return (lambda x: len(x)) if isinstance(x, numba.types.Array) else (lambda x: 1)

    ceiling = numba.njit(lambda x: max(math.nan, math.ceil(x)))
    pair = numba.from_dtype(np.dtype([("a", "f8"), ("b", "i4")]))

    @cuda.jit
    def use(x):
        pairs = cuda.local.array(3, pair)
        x[:] = size(pairs) + size(x[0]) + size(2), ceiling(x[1])

    use[1, 1](x := np.array([0, 1e30]))
    assert x.tolist() == [24, 1e30]


def test_device_arrays_are_apart_from_the_host(cuda, device):
    host = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    array = cuda.to_device(host)
    np.asarray(array)[0, 0] = array.copy_to_host()[0, 1] = array.T[0, 1] = host[0, 2] = -1
    array.transpose((1, 0))[0, 1] = -1
    array.ravel("F")[3] = 9
    assert array.copy_to_host().tolist() == [[0, 1, 2], [3, 9, 5]]
    assert array.is_f_contiguous() and cuda.device_array_like(array).strides == host.strides
    assert [part.copy_to_host().tolist() for part in array[1].split(2)] == [[3, 9], [5]]
    with pytest.raises(TypeError, match="float64 and float32"):
        array.copy_to_device(host.astype(np.float32))
    with pytest.raises(ValueError, match="not 'K'"):
        array.ravel("K")


def test_a_wrapper_of_a_device_array_shares_it_on_every_device(cuda, device):
    @cuda.jit
    def double(x):
        x[cuda.grid(1)] *= 2

    array = cuda.to_device(np.arange(6))
    interface = copy.deepcopy(array[::-2].__cuda_array_interface__)
    launch = double[3, 1]
    launch(SimpleNamespace(__cuda_array_interface__=interface))
    assert array.copy_to_host().tolist() == [0, 2, 2, 6, 4, 10]
    assert (launch.griddim, launch.blockdim) == ((3, 1, 1), (1, 1, 1))
    if array.device.backend != "cuda":
        with pytest.raises(lw.LaunchError, match="does not fit"):
            cuda.from_cuda_array_interface(interface | {"shape": (4,)})


def test_host_arguments_are_written_unless_marked(cuda, device):
    @cuda.jit
    def write(record, kept, mapped):
        record.a = kept[0] = mapped[0] = 5

    records, kept, mapped = np.zeros(2, [("a", "i4")]), np.zeros(1), cuda.mapped_array(1)
    write[1, 1, cuda.stream()](records[1], cuda.In(kept), mapped)
    assert (records["a"].tolist(), kept[0], mapped[0]) == ([0, 5], 0, 5)


def test_streams_and_events(cuda, device):
    @cuda.jit
    def double(x):
        x[cuda.grid(1)] *= 2

    first, second, pinned = cuda.stream(), cuda.stream(), cuda.pinned_array(256, np.int32)
    start, copied, stop = cuda.event(), cuda.event(timing=False), cuda.event()
    pinned[:] = 1
    start.record(first)
    x = cuda.to_device(pinned, first)
    copied.record(first)
    copied.wait(second)
    double.forall(256, stream=second)(x)
    x.copy_to_host(pinned, second)

    async def done():
        return await second.async_done()

    assert asyncio.run(done()) is second and copied.query() and (pinned == 2).all()
    stop.record(second)
    assert cuda.event_elapsed_time(start, stop) > 0
    with pytest.raises(lw.BoundsError, match=r"x\[cuda.grid\(1\)\] \*= 2"):
        double[2, 256, first](x)
        cuda.synchronize()
    with pytest.raises(lw.BoundsError):
        cuda.jit(double.py_func, debug=True)[2, 256, first](x)


def test_random_numbers_are_xoroshiro128_plus(cuda, device):
    def step(low, high):
        high ^= low
        rotated = (low << 55 | low >> 9, high << 36 | high >> 28)
        return (rotated[0] ^ high ^ high << 14) % 2**64, rotated[1] % 2**64

    def jump(state):  # the published polynomial for 2**64 steps
        total = (0, 0)
        for bit in range(128):
            if 0xD86B048B86AA9922_BEAC0467EBA5FACB >> bit & 1:
                total = total[0] ^ state[0], total[1] ^ state[1]
            state = step(*state)
        return total

    @cuda.jit
    def draw(states, out):
        i = cuda.grid(1)
        out[0, i] = cuda.random.xoroshiro128p_uniform_float64(states, i)
        out[1, i] = cuda.random.xoroshiro128p_uniform_float32(states, i)

    expected = [(0xE220A8397B1DCDAF,) * 2]  # SplitMix64's first number from 0
    for _ in range(9):
        expected.append(jump(expected[-1]))
    out = np.zeros((2, 7))
    draw[1, 7](cuda.random.create_xoroshiro128p_states(7, seed=0, subsequence_start=3), out)
    first, second = (
        [sum(s) % 2**64 >> 11 for s in states]
        for states in (expected[3:], [step(*s) for s in expected[3:]])
    )
    assert_array_equal(out, np.array([first, np.float32(second)]) / 2**53)


def test_ufuncs_and_reductions(cuda, device):
    @cuda.vectorize(["int32(int32, int32)", "float32(float32, float32)"], target="cuda")
    def add(a, b):
        return a + b

    @cuda.guvectorize(["void(float32[:], float32, float32[:])"], "(n),()->()", target="cuda")
    def scaled_sum(row, scale, out):
        out[0] = 0
        for value in row:
            out[0] += scale * value

    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert add(x, x[0]).tolist() == (x + x[0]).tolist()
    assert add(cuda.to_device(x), 1).copy_to_host().dtype == np.float32
    assert_allclose(scaled_sum(x, np.float32([1, 2])), [3, 24])
    assert cuda.reduce(lambda a, b: a + b)(x.ravel(), size=5, init=7) == 17


def test_a_ufunc_prefers_exact_types_and_may_overwrite_its_input(cuda, device):
    @cuda.vectorize(["float32(float32, float32)", "float64(float64, float64)"], target="cuda")
    def add(a, b):
        return a + b

    assert add(0.1, 0.2).item() == 0.1 + 0.2
    x = cuda.to_device(np.arange(600.0))
    add(x[:-1], 0.5, out=x[1:])
    assert x.copy_to_host()[1:].tolist() == (np.arange(599) + 0.5).tolist()


def test_raise_and_print(cuda, device, capsys):
    @cuda.jit
    def check(x):
        print(x[0], (1, 0.5), cuda.threadIdx)
        if x[0] < 0:
            raise OverflowError(f"got {x[0]}")

    with pytest.raises(OverflowError, match=r"got -1\.5\n") as caught:
        check[1, 1](np.array([-1.5]))
    assert isinstance(caught.value, lw.KernelError)
    assert capsys.readouterr().out == "-1.500000 (1, 0.500000) (0, 0, 0)\n"


def test_device_python_runs_kernels_too(cuda, monkeypatch):
    @cuda.jit(device=True)
    def next_lane():
        return (cuda.laneid + 1) % cuda.blockDim.x

    @cuda.jit
    def rotate(x):
        tile = cuda.shared.array(4, cuda.int64)
        tile[cuda.laneid] = x[cuda.grid(1)]
        cuda.syncthreads()
        x[cuda.grid(1)] = tile[next_lane()]

    monkeypatch.setattr(settings, "device", "python")
    rotate[2, 4](x := np.arange(8))
    assert x.tolist() == [1, 2, 3, 0, 5, 6, 7, 4]


@pytest.mark.parametrize(
    "use, message",
    [
        (
            lambda cuda: cuda.jit(lambda: cuda.cg.this_grid())[1, 1](),
            "cg.this_grid`(.|\n)*help: end",
        ),
        (lambda cuda: cuda.declare_device("f", "void()")(), r"declare_device\('f'\)`\nhelp: write"),
        (
            lambda cuda: cuda.guvectorize("void(f8[:])", "(n)", writable_args=[0])(lambda x: None),
            "no `writable_args`",
        ),
        (lambda cuda: cuda.libdevice.j0, "no stand-in for `numba.cuda.libdevice.j0`"),
        (lambda cuda: cuda.jit(lambda: None)[1, 2048], "from 1 to 1024 threads"),
        (lambda cuda: cuda.jit(lambda: None)[1.5, 32], "must be an integer"),
        (lambda cuda: cuda.jit(lambda: None)[32], "two to four items"),
    ],
)
def test_refusals_name_the_cause(cuda, use, message):
    with pytest.raises((lw.LanewiseError, AttributeError), match=message):
        use(cuda)


SCRIPT = """
import sys
import numpy as np
import numba
from numba import cuda, float32

@numba.njit(fastmath=True)
def add(a, b):
    return a + b

@numba.vectorize([float32(float32)], target="cuda")
def twice(x):
    return add(x, x)

@cuda.jit
def unguarded(x):
    tile = cuda.shared.array(2, float32)
    tile[cuda.threadIdx.x] = 1
    x[cuda.threadIdx.x] = tile[1 - cuda.threadIdx.x]

print(twice(np.float32([1, 2])), cuda.HAS_NUMBA)
unguarded[1, 2](np.zeros(2))
"""


@pytest.mark.parametrize("has_numba", [True, False])
def test_the_commands_serve_numba_cuda_with_or_without_numba(tmp_path, has_numba):
    if has_numba:
        pytest.importorskip("numba.np.ufunc")
    hide = "import importlib.machinery as m\nfind = m.PathFinder.find_spec\n"
    hide += "m.PathFinder.find_spec = lambda n, *a: None if n == 'numba' else find(n, *a)\n"
    (tmp_path / "script.py").write_text(("" if has_numba else hide) + SCRIPT)
    command = [sys.executable, "-m", "lanewise", "check", "--numba-cuda", tmp_path / "script.py"]
    environment = os.environ | {"LANEWISE_DEVICE": "cpu"}

    done = subprocess.run(command, capture_output=True, text=True, env=environment)

    assert (done.stdout, done.returncode) == (f"[2. 4.] {has_numba}\n", 1), done.stderr
    assert "RaceError" in done.stderr and "tile[1 - cuda.threadIdx.x]" in done.stderr
