"""Gradients through each construct of the kernel language."""

import cmath
import math

import ml_dtypes
import numpy as np
import pytest
from gradients.differences import assert_gradients, launching, numbers

import lanewise as lw
from lanewise import tiles
from lanewise.gradients import derived

pytestmark = pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
GROUPS = lw.NdRange(80, 40)


def test_branches_loops_and_exits(device):
    @lw.device_func
    def first_above(row, level):
        for value in row:
            if value > level:
                return value * level
        return level**2

    @lw.kernel
    def wander(item, x, table, out):
        i = item.get_id(0)
        if x[i] < -0.8:
            return
        a, b = x[i], table[i % 5]
        for k in range(9, i % 4, -2):
            if k == 5:
                continue
            a, b = math.sin(b) * a + x[k], a
            for j in range(k):
                b = b * 0.9 + table[j % 5] * a
                if b > 1.2:
                    break
        while abs(a) < 3:
            a = a * 1.7 + b * 0.01
            if a > 4.5:
                out[i] = a * b
                return
        out[i] = first_above(table, b) if i % 2 else a / (2 + b * b)

    assert_gradients(launching(wander), numbers(37), numbers(5))


REAL = """exp expm1 log log2 log10 log1p sqrt cbrt sin cos tan arcsin arccos arctan sinh cosh
tanh exp2 arcsinh arctanh abs square reciprocal sinc negative degrees"""
OTHERS = (
    math.erf,
    math.erfc,
    lambda x: math.gamma(x) + math.gamma(-x - 1) + math.lgamma(30 * x) + math.lgamma(-x),
    lambda x: math.acosh(1 + x) + math.floor(9 * x) * x + math.frexp(x)[0] + math.ldexp(x, 3),
    lambda x: math.modf(3 * x)[0] + np.clip(x, 0.3, 0.6) + lw.fma(x, x, x) + x**3 + x**-0.5,
)
BINARY = (np.power, np.hypot, np.arctan2, np.fmod, np.mod, np.copysign, np.logaddexp, np.maximum)


def test_every_real_function(device):
    unary = (*(getattr(np, name) for name in REAL.split()), *OTHERS)

    @lw.kernel
    def apply_all(item, x, y, out):
        i = item.get_id(0)
        for k, value in enumerate(tuple(f(x[i]) for f in unary)):
            out[i, k] = value
        for k, value in enumerate(tuple(f(x[i], y[i]) for f in BINARY)):
            out[i, len(unary) + k] = value

    function = launching(apply_all, shape=(9, len(unary) + len(BINARY)))
    assert_gradients(function, numbers(9, low=0.1, high=0.9), numbers(9, seed=1))


def test_complex_functions_also_on_the_axes(device):
    functions = (cmath.exp, cmath.sqrt, cmath.log, cmath.atanh, abs)

    @lw.kernel
    def apply_all(item, z, w, out):
        i = item.get_id(0)
        for k, value in enumerate(tuple(complex(f(z[i])) for f in functions)):
            out[i, k] = value
        out[i, 0] *= w[i].conjugate() / (z[i] + 2) + z[i] ** w[i]

    z, w = np.array([0.5, 0.4j, 0.3 - 0.7j, -0.2 + 0.1j]), np.array([1 + 1j, 0, 2j, -0.5])
    assert_gradients(launching(apply_all, shape=(4, len(functions))), z, w)


def test_what_is_not_used_gives_no_nan_but_an_infinite_slope_shows(device):
    @lw.kernel
    def roots(item, x, out):
        out[item.get_id(0)] = math.sqrt(x[item.get_id(0)])

    @lw.kernel
    def choose(item, x, root, out):
        i = item.get_id(0)
        out[i] = np.where(x[i] > 0, np.log(x[i]) - root[i], np.cbrt(x[i]) ** 3)

    x = lw.asarray([4.0, -1.0, 0.0])
    with lw.Tape(x) as tape:
        y = launching(choose)(x, launching(roots)(x))

    np.testing.assert_allclose(tape.gradient(y, 1)[0], [0, 1, np.nan], atol=1e-15)


def test_private_arrays_and_reading_back_what_was_written(device):
    @lw.kernel
    def shuffle_about(item, x, out):
        i = item.get_id(0)
        kept = lw.private_array(4, np.float64)
        for k in range(4):
            kept[k] = x[i, k] ** 2
        for k in range(i % 7):
            kept[k % 4] *= math.cos(kept[(k + i) % 4])
            out[i] = out[i] * kept[k % 4] + x[i, 0]
            x[i, 0] = math.sin(out[i])

    assert_gradients(launching(shuffle_about, shape=(21,)), numbers(21, 4))


def test_local_memory_barriers_and_atomic_sums(device):
    @lw.kernel
    def blur(item, x, out):
        i, lane = item.get_global_id(0), item.get_local_id(0)
        tile, total = lw.local_array(40, np.float64), lw.local_array(1, np.float64)
        tile[lane], total[0] = x[i], 0
        for _ in range(3):
            lw.barrier()
            mixed = math.tanh(tile[lane - 1] * tile[lane // 2] + tile[lane])
            lw.barrier()
            tile[lane] = mixed
        lw.atomic_add(total, 0, tile[lane] ** 2)
        lw.barrier()
        lw.atomic_sub(out, i % 3, total[0] * x[i])

    assert_gradients(launching(blur, GROUPS, (3,)), numbers(80))


def test_collectives(device):
    @lw.kernel
    def mix(item, x, out):
        i, group = item.get_global_id(0), item.get_group()
        total = lw.reduce_over_group(group, x[i] ** 2)
        out[i] = total * lw.group_broadcast(item.get_sub_group(), x[i], 3)

    assert_gradients(launching(mix, GROUPS), numbers(80))


def test_work_items_that_return_before_a_barrier(device):
    @lw.kernel
    def pair_up(item, x, out):
        i, lane = item.get_global_id(0), item.get_local_id(0)
        tile = lw.local_array(40, np.float64)
        tile[lane] = math.exp(x[i])
        if lane % 3 == 1:
            return
        lw.barrier()
        out[i] = tile[39 - lane] * x[i]

    assert_gradients(launching(pair_up, GROUPS), numbers(80))


@pytest.mark.parametrize("space", [lw.Range(6), lw.NdRange(6, 2)])
def test_long_loops_keep_their_stacks_in_global_memory(device, space, monkeypatch):
    monkeypatch.setattr(derived, "_WINDOW_BYTES", 4 * 8 * 8192)

    @lw.kernel
    def creep(item, x, out):
        i = item.get_global_id(0) if isinstance(item, lw.NdItem) else item.get_id(0)
        y, count = x[i], 0
        while count < 4000 + 700 * i:
            y, count = y + 1e-4 * math.cos(y * x[i]), count + 1
        out[i] = y

    assert_gradients(launching(creep, space), numbers(6))


@pytest.mark.parametrize(
    ("width", "start", "last"), [(80, 0, 0), (70, 0, 0), (80, 1, 0), (80, 0, 1)]
)
def test_gradients_of_rows_are_zeroed_unless_the_last_pass_reads_all(device, width, start, last):
    @lw.kernel
    def normalise(item: lw.NdItem, x, out):
        row, lane, total = item.get_group().get_group_id(0), item.get_local_id(0), 0.0
        for j in range(lane, width, 40):
            total += x[row, j] ** 2
        scale = lw.reduce_over_group(item.get_group(), total)
        for j in range(40 * start + lane, width, 40):
            out[row, j] = x[row, j] / scale
        for j in range(lane, width * last, 40):  # these loads have no adjoint
            out[row, j] *= 2 if x[row, j] > 0 else 3

    for _ in range(2):  # the second gradient is likely to get the memory of the first
        assert_gradients(launching(normalise, GROUPS), numbers(2, width))


def test_a_load_sees_a_store_to_its_array_under_another_name(device):
    @lw.kernel
    def square_and_pick(item, x, y, labels, out):
        i = item.get_id(0)
        for k in range(x.shape[1]):
            y[i, k] = x[i, k] * x[i, k]
        out[i] = x[i, labels[i]]

    def function(x):
        x, out = x.copy(), lw.zeros(len(x))
        square_and_pick[len(x)](x, x, np.arange(len(x)) % 3, out)
        return out

    assert_gradients(function, numbers(4, 3))


def test_sums_that_many_work_items_share(device):
    @lw.kernel
    def convolve(item, x, taps, out):
        i = item.get_id(0)
        for k in range(len(taps)):
            out[i] += math.sin(x[i - k] * taps[k]) + taps[k] * x[i * 7 % len(x)]

    assert_gradients(launching(convolve), numbers(20_011), numbers(3))


@pytest.mark.parametrize("size", [3001, 1_200_001])  # the second fills a large GPU
def test_weights_and_tables_that_are_read_from_everywhere(device, size):
    @lw.kernel
    def look_up(item, x, table, gains, out):
        i = item.get_id(0)
        for k in range(len(gains)):
            out[i] += table[(i * i + k) % len(table)] * x[i, k % 3] * gains[k]

    @lw.kernel
    def dense(item, x, w, out):
        i, j, total = item.get_id(0), item.get_id(1), 0.0
        for k in range(len(w)):
            total += x[i, k] * w[k, j]
        out[i, j] = total

    assert_gradients(launching(look_up, shape=size), numbers(size, 3), numbers(37), numbers(5))
    shape = size // 100, 100
    assert_gradients(
        launching(dense, lw.Range(shape), shape), numbers(shape[0], 7), numbers(7, 100)
    )


def test_array_values_and_linear_algebra(device):
    @lw.kernel
    def turn(item, m, v, out):
        i = item.get_id(0)
        turned = m[i] @ v[i]
        out[i] = np.where(turned > 0, np.sqrt(turned), turned) * np.sum(v[i] ** 2) + m[i].max()

    assert_gradients(launching(turn, shape=(7, 3)), numbers(7, 3, 3), numbers(7, 3))


def test_decompositions_also_of_a_matrix_that_is_diagonal_already(device):
    @lw.kernel
    def decompose(item, m, out):
        i = item.get_id(0)
        values, vectors = np.linalg.eigh(m[i])
        u, _, vh = np.linalg.svd(m[i])
        out[i] = vectors * np.exp(values) @ vectors.T + u @ vh + np.linalg.inv(m[i])

    assert_gradients(launching(decompose), np.array([np.diag([2.0, 0.5]), numbers(2, 2)]))


def test_complex_decompositions_also_where_the_result_depends_on_a_phase(device):
    @lw.kernel
    def decompose(item, m, out):
        i = item.get_id(0)
        u, s, vh = np.linalg.svd(m[i])
        out[i] = u * s + vh + np.linalg.eigh(m[i])[1]

    assert_gradients(launching(decompose), numbers(1, 2, 2) + 1j * numbers(1, 2, 2, seed=1))


def test_eigenvalues_of_general_matrices_also_if_they_are_triangular(device):
    @lw.kernel
    def decompose(item, m, out):
        i = item.get_id(0)
        values, vectors = np.linalg.eig(m[i])
        out[i] = vectors + values

    m = numbers(2, 3, 3) + 1j * numbers(2, 3, 3, seed=1)
    m[0], m[1] = np.tril(m[0]), m[1] * [1, 4, 16] / [[1], [4], [16]]
    assert_gradients(launching(decompose), m)


def test_least_squares_with_a_singular_value_of_zero(device):
    @lw.kernel
    def fit(item, m, out):
        i = item.get_id(0)
        out[i] = np.linalg.lstsq(m[i, :, :2], m[i, :, 2], 1e-3)[0]

    m = numbers(2, 3, 3)
    m[0, :, 0] = 0
    assert_gradients(launching(fit, shape=(2, 2)), m)


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_half_floats_add_up_in_float32(device, half):
    @lw.kernel
    def scale(item, x, gain, out):
        out[item.get_id(0)] = x[item.get_id(0)] * gain[0]

    x, gain = lw.full(4096, 0.25, half), lw.full(1, 3, half)
    with lw.Tape(x, gain) as tape:
        y = launching(scale)(x, gain)
    by_x, by_gain = tape.gradient(y, 1)

    assert by_x.dtype == by_gain.dtype == half
    assert set(by_x.tolist()) == {3} and by_gain.tolist() == [1024]


def test_a_product_of_tiles(device):
    @lw.kernel
    def multiply(item, a, b, out):
        total = tiles.matmul(a, b, tiles.zeros((16, 16), np.float64))
        tiles.store(out, np.sin(total))

    assert_gradients(launching(multiply, lw.NdRange(32, 32)), numbers(13, 9), numbers(9, 9))


def test_records_of_mixed_types(device):
    body = np.dtype([("at", "f8", 2), ("mass", "f4"), ("kind", "i2")], align=True)

    @lw.kernel
    def move(item, bodies, out):
        own = bodies[item.get_id(0)]
        own["at"][0] *= own["mass"] * own["kind"]
        own["mass"] = 1.0
        out[item.get_id(0)] = own["at"][0] * own["at"][1] * own["mass"]

    start = np.array([((2, 3), 5, 7), ((1, -1), 0.5, 2)], body)
    bodies = lw.asarray(start, copy=True)
    with lw.Tape(bodies) as tape:
        y = launching(move, dtype=np.float64)(bodies.copy())
    gradient = lw.asnumpy(tape.gradient(y, 1)[0])

    np.testing.assert_array_equal(gradient["at"], [[105, 70], [-1, 1]])
    np.testing.assert_array_equal(gradient["mass"], [42, -2])


def test_detach_and_a_derivative_of_ones_own(device):
    @lw.device_func(derivative=lambda x, steps: (1.0, 0))
    def quantize(x, steps):
        return math.floor(x * steps) / steps

    @lw.kernel
    def use(item, x, out):
        i = item.get_id(0)
        out[i] = quantize(x[i], 4) ** 2 + x[i] * lw.detach(x[i])

    x = lw.asarray([0.3, 0.8])
    with lw.Tape(x) as tape:
        y = launching(use)(x)

    np.testing.assert_allclose(y, [0.25**2 + 0.09, 0.75**2 + 0.64])
    np.testing.assert_allclose(tape.gradient(y, 1)[0], [0.5 + 0.3, 1.5 + 0.8])
    assert quantize(0.3, 4) == 0.25


def test_a_function_with_a_derivative_must_return_a_float(device):
    @lw.device_func(derivative=lambda x: (1.0,))
    def whole_part(x):
        return math.floor(x)

    @lw.kernel
    def round_down(item, x):
        x[0] = whole_part(x[0])

    with pytest.raises(lw.CompileError, match="has a derivative, and returns"):
        round_down[1](np.ones(1))


def test_interp_has_a_slope_at_its_points(device):
    @lw.kernel
    def line(item, x, out):
        out[item.get_id(0)] = np.interp(x[item.get_id(0)], (-1, 0, 1), (0, 2, 4))

    assert_gradients(launching(line), np.array([0.0, 0.5]))
