"""Operators and numeric functions give what NumPy's scalars give."""

import cmath
import math

import numpy as np
import pytest
from language.support import assert_as_in_python, grid, on_device

import lanewise as lw

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
FLOATS = [np.float32, np.float64]
SPECIAL = [0.0, -0.0, 0.5, 1.0, -1.0, 2.5, -3.5, 7.0, 1e-30, -1e30, math.inf, -math.inf, math.nan]


def edges(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return sorted({n for n in (low, low + 1, -7, -1, 0, 1, 2, 7, 64, high - 1, high) if n >= low})


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_operators_wrap_and_floor(device, dtype):
    def operate(a, b):
        safe = b if b else type(b)(3)
        return (
            *(a + b, a - b, a * b, a // safe, a % safe, -a, ~a, abs(a), a & b, a | b, a ^ b),
            *(a << b, a >> b, min(a, b), max(a, b), a**3, a ** (b & 7), np.fmod(a, safe)),
            *(np.sign(a), np.bitwise_count(a), lw.popcount(a), lw.clz(a), lw.ctz(a)),
        )

    assert_as_in_python(operate, *grid(edges(dtype), edges(dtype), dtype=dtype), dtype=dtype)


def test_an_int8_may_be_chosen_beside_a_constant(device):
    def choose(a, b):
        wide = np.int32(a) if b > 0 else np.int32(3)
        return wide, np.int32(a // b) if b > 0 else np.int32(3), min(a, 5), max(a, -5), a // 3

    assert_as_in_python(choose, *grid(edges(np.int8), edges(np.int8), dtype=np.int8))


@pytest.mark.parametrize("signed", [np.int8, np.int64])
def test_signed_and_unsigned_compare_exactly(device, signed):
    def compare(a, b):
        small = np.uint32(b & 0xFFFFFFFF)
        return (
            *(a < b, a <= b, a == b, a != b, b < a, b <= a, a < small, a == small),
            *(b > -1, a < 2**63, small == 2**40, a > -(2**70), b == 2**64 - 1),
        )

    pairs = [(a, b) for a in edges(signed) for b in edges(np.uint64)]
    left, right = zip(*pairs, strict=True)
    assert_as_in_python(compare, np.array(left, signed), np.array(right, np.uint64))


@pytest.mark.parametrize("dtype", FLOATS)
def test_exact_float_functions(device, dtype):
    def exact(a, b):
        tie = a == b  # NumPy does not say which of two zeros it picks
        return (
            *(a + b, a - b, a * b, a / b, a // b, a % b, -a, abs(a), a**2, a**-1, np.sqrt(a)),
            *(min(a, b), max(a, b), np.fmod(a, b), np.copysign(1, b if b == b else 1)),
            *(tie or np.minimum(a, b), tie or np.maximum(a, b)),
            *(tie or np.fmin(a, b), tie or np.fmax(a, b), np.clip(a, -1, 2)),
            *(np.floor(a), np.ceil(a), np.trunc(a), np.rint(a), np.sign(a), np.nextafter(a, b)),
            *(np.isnan(a), np.isinf(a), np.isfinite(a), a == a and np.signbit(a), bool(a)),
            *(np.heaviside(a, b), *np.modf(a), np.ldexp(a, -140), np.ldexp(a, 130)),
            *(np.frexp(a)[0], math.frexp(a)[1]),  # NumPy's exponent of inf depends on the system
            *(np.round(a, 1), np.reciprocal(a), np.logical_xor(a, b), np.where(a < b, a, b)),
        )

    assert_as_in_python(exact, *grid(SPECIAL, SPECIAL, dtype=dtype), dtype=dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_remainder_is_exact_beside_a_multiple_of_any_size(device, dtype):
    rng, bits = np.random.default_rng(0), np.finfo(dtype).nmant
    b = (rng.standard_normal(300) * 2.0 ** rng.integers(-40, 40, 300)).astype(dtype)
    a = b * np.rint(2 ** np.linspace(0, bits + 8, 300)).astype(dtype)
    a = np.concatenate([a, np.nextafter(a, 0), np.nextafter(a, 2 * a)])
    assert_as_in_python(lambda a, b: (np.fmod(a, b), a % b), a, np.tile(b, 3), dtype=dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_every_math_function_means_what_it_does_in_python(device, dtype):
    def functions(x, y):
        return (
            *(math.exp(x), math.expm1(x), math.log(x), math.log(x, 3), math.log2(x)),
            *(math.log10(x), math.log1p(x), math.sin(x), math.cos(x), math.tan(x), math.asin(x)),
            *(math.acos(x), math.atan(x), math.atan2(y, x), math.sinh(x), math.cosh(x)),
            *(math.tanh(x), math.asinh(x), math.acosh(x + 1), math.atanh(x), math.erf(x)),
            *(math.erfc(x), math.gamma(x), math.lgamma(x), math.hypot(x, y, 2), math.pow(x, y)),
            *(math.degrees(x), math.radians(x), math.remainder(y, x), math.fabs(y), x**y, y**5),
            *(x**0.5, 2**y, np.cbrt(y), np.exp2(y), np.arctan2(x, y), np.logaddexp(x, y)),
            *(np.logaddexp2(x, y), np.spacing(y), np.float_power(x, 2), math.isclose(x, 0.5)),
            *(np.sinc(x), np.isclose(x, 0.5), math.dist((x, 1), (2, y)), float(y).is_integer()),
            *(np.nan_to_num(y / (x - 0.5)), cmath.rect(x, y).imag, *cmath.polar(complex(x, y))),
        )

    columns = grid([0.125, 0.5, 0.875], [-2.5, 0.75, 3], dtype=dtype)
    assert_as_in_python(functions, *columns, dtype=dtype, rtol=30 * np.finfo(dtype).eps)


def test_rounding_an_integer_to_more_digits_than_its_type_has(reference):
    def rounded(x):
        return np.round(x, -2), np.round(x, -3), np.round(np.int16(x) * 200, -5)

    assert_as_in_python(rounded, np.int8([-120, -49, 0, 30, 90, 127]))


def test_tests_of_an_integer_give_numpy_bools(reference):
    assert_as_in_python(lambda x: np.isfinite(x) + np.isfinite(x), np.arange(2))


def test_rounding_to_integers(device):
    def rounded(x):
        n = int(x * 10)
        return (
            *(math.floor(x), math.ceil(x), math.trunc(x), round(x), int(x), round(n, -1)),
            *(math.gcd(n, 12), math.lcm(n, 6), math.isqrt(n * n + abs(n)), n.bit_length()),
            *divmod(n, -4),
        )

    assert_as_in_python(rounded, np.array([-2.5, -1.5, -0.25, 0, 0.5, 1.5, 2.5, 2.75, 1e8]))


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64])
def test_the_greatest_common_divisor_of_any_integers(device, dtype):
    limits = np.iinfo(dtype)
    numbers = np.array([0, 1, 12, 18, 96, limits.max, limits.min, limits.min + 20], dtype)
    pairs = [x.ravel() for x in np.meshgrid(numbers, numbers)]
    out = on_device(lambda a, b: (np.gcd(a, b),), pairs, dtype, 1)
    np.testing.assert_array_equal(out.ravel(), np.gcd(*pairs))


def test_float_to_integer_saturates(device):
    x = np.array([math.nan, math.inf, -math.inf, 300.7, -300.7, -0.9], np.float32)
    out = on_device(lambda x: (np.int8(x), np.uint8(x), int(x)), [x], np.int64, 3)
    assert out.T.tolist() == [
        [0, 127, -128, 127, -128, 0],
        [0, 255, 0, 255, 0, 0],
        [0, 2**63 - 1, -(2**63), 300, -300, 0],
    ]


@pytest.mark.parametrize("dtype", FLOATS)
def test_whole_vectors_of_large_floats_become_integers(device, dtype):
    def convert(x):
        whole = int(x)
        unsigned = np.uint64(abs(x)) >> 20, np.uint32(min(abs(x), 4e9))
        return whole >> 20, whole & 0xFFFFF, float(whole), float(np.uint64(whole)), *unsigned

    sizes = [0.5, 3.7, 2**31 - 0.5, 2**31, 2**32 - 1.5, 2**51 - 0.5, 2**51, 2**51 + 0.5, 2**62]
    x = np.outer(sizes, [1, -1]).astype(dtype).ravel()
    expected = [
        [n >> 20, n & 0xFFFFF, n, n % 2**64, abs(n) >> 20, min(abs(n), 4e9)] for n in map(int, x)
    ]
    out = on_device(convert, [x.repeat(64)], np.float64, 6)
    np.testing.assert_array_equal(out, np.array(expected, float).repeat(64, 0))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_arithmetic(device, dtype):
    def operate(z, w):
        return (
            *(z + w, z - 2, z * w, z / w, 1 / w, -z, z**2, w**z, z * 1j, z.conjugate(), abs(z)),
            *(z.real, z.imag, z == w, z != 0, bool(z), complex(z.imag, w.real), cmath.phase(w)),
        )

    columns = grid([0, 1 + 2j, -3 + 0.5j], [1 + 2j, -0.25j, 4 - 1j], dtype=dtype)
    assert_as_in_python(operate, *columns, dtype=dtype, rtol=30 * np.finfo(dtype).eps, atol=1e-30)


def test_complex_functions(reference):
    def functions(z):
        return (
            *(cmath.sqrt(z), cmath.exp(z), cmath.log(z), cmath.log10(z), cmath.sin(z)),
            *(cmath.cos(z), cmath.tan(z), np.sinh(z), np.cosh(z), np.tanh(z), np.arcsin(z)),
            *(np.arccos(z), np.arctan(z), np.arcsinh(z), np.arccosh(z), np.arctanh(z), np.log2(z)),
            *(np.exp2(z), np.expm1(z), np.log1p(z), np.sign(z), np.square(z), np.angle(z)),
            np.angle(z, deg=True),
        )

    parts = [-2.5, -0.5, -0.0, 0.0, 0.75, 3]
    z = np.array([complex(a, b) for a in parts for b in parts if a or b])
    assert_as_in_python(functions, z, dtype=np.complex128, rtol=1e-14, atol=1e-15)


def test_a_product_fuses_with_a_sum_in_the_same_statement(device):
    def residues(a, b):
        product = a * a
        total = -b
        total += a * a
        return a * a - b, b - a * a, -(a * a) + b, a**2 - b, total, product - b

    a = np.float32([1 + 2**-12])
    lost = 2.0**-24  # what rounding a * a to float32 drops
    fused = on_device(residues, [a, a * a], np.float32, 6)
    assert fused.tolist() == [[lost, -lost, -lost, lost, lost, 0]]
    apart = on_device(lw.device_func(residues, fma=False), [a, a * a], np.float32, 6)
    assert not apart.any()


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda a: 7 // a, lw.DivisionError),
        (lambda a: 7 % a, lw.DivisionError),
        (lambda a: 2 ** (a - 1), lw.KernelValueError),
        (lambda a: len(range(0, 5, a)), lw.KernelValueError),
    ],
)
def test_undefined_integer_operations_fail_at_their_line(device, function, error):
    with pytest.raises(error) as caught:
        on_device(function, [np.array([1, 2, 0, 0])], np.int64)
    assert caught.value.work_item == (2,)
    assert caught.value.span.chain()[0].line == function.__code__.co_firstlineno


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_16_bit_floats_convert_as_numpy_does(device, name):
    half = np.float16 if name == "float16" else pytest.importorskip("ml_dtypes").bfloat16
    every = np.arange(2**16, dtype=np.uint16).view(half)
    with np.errstate(all="ignore"):
        wide = every.astype(np.float32)
        np.testing.assert_array_equal(on_device(abs, [every], np.float32)[:, 0], abs(wide))
        ties = wide[:-1] / 2 + wide[1:] / 2
        x = np.concatenate([wide, ties, np.nextafter(ties, 0), np.float32([65520, 1e30, 1e-30])])
        stored = on_device(lambda x: x, [x], half)[:, 0]
        np.testing.assert_array_equal(stored.astype(np.float32), x.astype(half).astype(np.float32))


def test_float64_rounds_to_float16_once(device):
    x = np.array([1 + 2**-11 + 2**-40, 1 + 3 * 2**-11 - 2**-40, -1e300, 1e-300, 65519.999999])
    assert_as_in_python(lambda x: np.float16(x), x, dtype=np.float16)


def test_bitcast(device):
    def bits(x):
        word = lw.bitcast(x, np.uint32)
        return word, lw.bitcast(word ^ 2**31, np.float32), lw.bitcast(np.float16(x), np.int16)

    assert_as_in_python(bits, np.float32([0, 1.5, -2]), dtype=np.float64)
