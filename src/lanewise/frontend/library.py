"""The operations that take several steps, written in the kernel language and inlined.

The operands of each have one type, which is not weak. Nothing is fused here. Where a function
`f` also takes complex numbers, `complex_f` says how.
"""
# mypy: allow-untyped-defs, allow-untyped-calls

import math

import numpy as np

from lanewise.language import bitcast, clz, ctz, detach, with_slope


def fill(view, value):
    for at in range(len(view)):
        view[at] = value


def store_each(view, values):
    assert len(view) == len(values), f"cannot store {len(values)} values in {len(view)} places"
    for at, value in enumerate(values):
        view[at] = value


def store_record(record, values):
    for name, value in zip(record.dtype.names, values, strict=True):
        record[name] = value


def detach_each(numbers):
    if isinstance(numbers, tuple):
        return tuple(detach(number) for number in numbers)
    result = np.empty(numbers.shape, numbers.dtype)
    for at in range(len(numbers)):
        result[at] = detach(numbers[at])
    return result


def contains(items, wanted):
    return any(item == wanted for item in items)


def in_range(x, start, stop, step):
    return (start <= x < stop if step > 0 else stop < x <= start) and (int(x) - start) % step == 0


# float64, on devices that lack it.


def from_float64(bits):
    exponent, fraction = np.int64(bits >> 52 & 0x7FF), bits & (2**52 - 1)
    size = ldexp(np.float32(fraction | 2**52), exponent - 1075)
    size = math.nan if exponent == 0x7FF and fraction != 0 else size
    return -size if bits >> 63 else size


# Integers.


def integer_power(base, exponent):
    assert exponent >= 0, "an integer cannot be raised to a negative power; make the base a float"
    result = type(base)(1)
    while exponent:
        if exponent & 1:
            result *= base
        base *= base
        exponent >>= 1
    return result


def gcd(a, b):
    """Stein's method, whose steps are several times as quick as Euclid's divisions."""
    x, y = _magnitude(a), _magnitude(b)
    if not (x and y):
        return type(a)(x | y)
    twos, x = ctz(x | y), x >> ctz(x)
    while y:
        y >>= ctz(y)
        x, y = min(x, y), max(x, y) - min(x, y)
    return type(a)(x << twos)


def _magnitude(n):
    bits = np.uint64(n)
    return np.uint64(0) - bits if n < 0 else bits


def lcm(a, b):
    return abs(a) // gcd(a, b) * abs(b) if a else a


def isqrt(n):
    assert n >= 0, "isqrt needs a number that is not negative"
    root = type(n)(1) << (65 - clz(n)) // 2
    while n and (better := (root + n // root) // 2) < root:
        root = better
    return root if n else n


# Numbers of any real type.


def negative(x):
    return -x


def invert(x):
    return ~x


def square(x):
    return x * x


def reciprocal(x):
    if isinstance(x, np.inexact):
        return 1 / x
    return x if abs(x) == 1 else type(x)(0)


def sign(x):
    return type(x)(1) if x > 0 else type(x)(-1) if x < 0 else abs(x)


def minimum(a, b):
    return a if (a < b) | (a != a) else b


def maximum(a, b):
    return a if (a > b) | (a != a) else b


def fmin(a, b):
    return a if (a < b) | (b != b) else b


def fmax(a, b):
    return a if (a > b) | (b != b) else b


def clip(x, low, high):
    return minimum(maximum(x, low), high)


def fmod(a, b):
    if isinstance(a, np.floating):
        return math.fmod(a, b)
    rest = a % b
    return rest - b if rest != 0 and (a < 0) != (b < 0) else rest


def round_to(x, digits):
    if isinstance(x, np.complexfloating):
        return complex(round_to(x.real, digits), round_to(x.imag, digits))
    if isinstance(x, np.integer):
        if -digits >= len(str(np.iinfo(type(x)).max)):  # the unit does not fit in the type
            return type(x)(0)
        unit = type(x)(10 ** max(-digits, 0))
        quotient, rest = divmod(x, unit)
        return (
            quotient + (rest > unit - rest or (rest == unit - rest and quotient & 1 == 1))
        ) * unit
    scale = type(x)(1)
    for _ in range(min(abs(digits), 400)):
        scale *= 10
    return np.rint(x * scale) / scale if digits >= 0 else np.rint(x / scale) * scale


# Floats.


def _size(x):
    """As `abs`, with a slope of 1 or -1 at zero too, so that what undoes the corner is smooth."""
    return math.copysign(x, 1)


def modulo(a, b):
    rest = math.fmod(a, b)
    if rest == 0:
        return with_slope(math.copysign(0, b), rest, 1)
    return rest + b if (rest < 0) != (b < 0) else rest


def floor_divide(a, b):
    rest = math.fmod(a, b)
    # A whole number, but for rounding.
    near = (a - rest) / b - (rest != 0 and (rest < 0) != (b < 0))
    whole = np.floor(near)
    whole += near - whole > 0.5
    return a / b if b == 0 else math.copysign(0, a / b) if near == 0 else whole


def remainder(a, b):
    rest, size = math.fmod(_size(a), 2 * abs(b)), abs(b)
    if rest + rest > size:
        rest -= size
        if rest + rest >= size:
            rest -= size
    return math.copysign(1, a) * rest


def half_power(x):
    root = math.sqrt(x) + 0  # unlike a square root, a power is never -0.0
    return math.inf if x == -math.inf else root


def log_to_base(x, base):
    return math.log(x) / math.log(base)


def degrees(x):
    return x * (180 / math.pi)


def radians(x):
    return x * (math.pi / 180)


def isnan(x):
    return x != x


def isinf(x):
    return abs(x) == math.inf


def isfinite(x):
    return abs(x) < math.inf


def isclose(a, b, relative, absolute):
    gap = abs(a - b)
    return a == b or (isfinite(gap) and gap <= max(relative * max(abs(a), abs(b)), absolute))


def is_near(a, b, relative, absolute):
    return a == b or (isfinite(b) and abs(a - b) <= absolute + relative * abs(b))


def is_integer(x):
    return isfinite(x) and x == np.trunc(x)


def nan_to_num(x):
    if isinstance(x, np.floating):
        return 0 if x != x else clip(x, np.finfo(type(x)).min, np.finfo(type(x)).max)
    return x


def sinc(x):
    return 1 if x == 0 else math.sin(math.pi * x) / (math.pi * x)


def distance(p, q):
    return math.hypot(*tuple(1.0 * a - b for a, b in zip(p, q, strict=True)))


def signbit(x):
    return math.copysign(1, x) < 0


def spacing(x):
    return np.nextafter(x, -math.inf if x < 0 else math.inf) - x


def heaviside(x, at_zero):
    return at_zero if x == 0 else 1 if x > 0 else 0 if x < 0 else x


def logaddexp(a, b):
    if a == b:
        return a / 2 + b / 2 + math.log(2)
    return maximum(a, b) + math.log1p(math.exp(-abs(a - b)))


def logaddexp2(a, b):
    if a == b:
        return a / 2 + b / 2 + 1
    return maximum(a, b) + math.log1p(np.exp2(-abs(a - b))) / math.log(2)


def modf(x):
    whole = np.trunc(x)
    return math.copysign(0 if isinf(x) else x - whole, x), whole


def _bits_of(x):
    return np.int32 if type(x) is np.float32 else np.int64


def frexp(x):
    limits = np.finfo(type(x))
    scaled = x * 2.0**64 if abs(x) < limits.tiny else x
    field = np.int64(bitcast(abs(detach(scaled)), _bits_of(x)) >> limits.nmant)
    exponent = field + limits.minexp - (64 if abs(x) < limits.tiny else 0)
    return (ldexp(x, -exponent), exponent) if x != 0 and isfinite(x) else (x, 0)


def ldexp(x, exponent):
    limits = np.finfo(type(x))
    top, bottom = limits.maxexp - 1, limits.minexp
    for _ in (0, 1):
        # A step down leaves room for every digit, so only the last product rounds.
        step = top if exponent > top else bottom + limits.nmant + 1 if exponent < bottom else 0
        x, exponent = x * _two_to(step, x), exponent - step
    return x * _two_to(min(max(exponent, bottom), top), x)


def _two_to(exponent, like):
    limits = np.finfo(type(like))
    return bitcast(_bits_of(like)(exponent + limits.maxexp - 1) << limits.nmant, type(like))


# Complex numbers.


def multiply(z, w):
    return complex(z.real * w.real - z.imag * w.imag, z.real * w.imag + z.imag * w.real)


def divide(z, w):
    """Divides by the larger part of `w` first, so that nothing overflows on the way."""
    if w == 0:
        return complex(z.real / 0.0, z.imag / 0.0)
    if abs(w.real) >= abs(w.imag):
        ratio = w.imag / w.real
        scale = w.real + w.imag * ratio
        return complex((z.real + z.imag * ratio) / scale, (z.imag - z.real * ratio) / scale)
    ratio = w.real / w.imag
    scale = w.real * ratio + w.imag
    return complex((z.real * ratio + z.imag) / scale, (z.imag * ratio - z.real) / scale)


def power(z, w):
    if w == 0:
        slope = complex_log(z)
        real = with_slope(with_slope(type(z.real)(1), w.real, slope.real), w.imag, -slope.imag)
        imag = with_slope(with_slope(type(z.real)(0), w.real, slope.imag), w.imag, slope.real)
        return complex(real, imag)
    return z if z == 0 and w.real > 0 else complex_exp(w * complex_log(z))


def angle(z):
    return math.atan2(z.imag, z.real)


def polar(z):
    return abs(z), angle(z)


def rect(size, phase):
    if size == 0 and not isfinite(phase):
        return complex(abs(size), abs(size))
    if phase == 0 and not isfinite(size):
        return complex(size, -phase if size < 0 else phase)
    if isinf(size) and not isfinite(phase):
        return complex(abs(size), phase - phase)
    return complex(size * math.cos(phase), size * math.sin(phase))


def _times_i(z):
    return complex(-z.imag, z.real)


def _over_i(z):
    return complex(z.imag, -z.real)


complex_angle, complex_negative, complex_square = angle, negative, square
complex_reciprocal, complex_isnan, complex_polar = reciprocal, isnan, polar


def complex_abs(z):
    return math.hypot(z.real, z.imag)


def complex_sign(z):
    return z if z == 0 else z / abs(z)


def complex_isinf(z):
    return isinf(z.real) | isinf(z.imag)


def complex_isfinite(z):
    return isfinite(z.real) & isfinite(z.imag)


def complex_less(a, b):
    """NumPy's order, which goes by the real parts first."""
    are_ordered = not (isnan(a.imag) | isnan(b.imag))
    return are_ordered and (a.real < b.real or (a.real == b.real and a.imag < b.imag))


def complex_minimum(a, b):
    return a if isnan(a) or a == b or complex_less(a, b) else b


def complex_maximum(a, b):
    return a if isnan(a) or a == b or complex_less(b, a) else b


def complex_fmin(a, b):
    return a if isnan(b) or a == b or complex_less(a, b) else b


def complex_fmax(a, b):
    return a if isnan(b) or a == b or complex_less(b, a) else b


def complex_rint(z):
    return complex(np.rint(z.real), np.rint(z.imag))


def complex_sqrt(z):
    if z == 0 or isinf(z.imag):
        return complex(abs(z.imag), z.imag)
    size = z.real if z.real >= 0 else -z.real
    large = math.sqrt(size / 2 + math.hypot(z.real / 2, z.imag / 2))
    small = _size(z.imag) / (2 * large)
    real, imag = (large, small) if z.real >= 0 else (small, large)
    return complex(real, math.copysign(imag, z.imag))


def complex_exp(z):
    size = math.exp(z.real)
    on_axis = with_slope(detach(z.imag), z.imag, size)
    return complex(size * math.cos(z.imag), on_axis if z.imag == 0 else size * math.sin(z.imag))


def complex_exp2(z):
    return complex_exp(z * math.log(2))


def complex_expm1(z):
    half = math.sin(z.imag / 2)
    real = math.expm1(z.real) * math.cos(z.imag) - 2 * half * half
    return complex(real, math.exp(z.real) * math.sin(z.imag))


def complex_log(z):
    large, small = max(abs(z.real), abs(z.imag)), min(abs(z.real), abs(z.imag))
    if 0.7 < large < 1.5:
        return complex(math.log1p((large - 1) * (large + 1) + small * small) / 2, angle(z))
    return complex(math.log(abs(z)), angle(z))


def complex_log2(z):
    natural = complex_log(z)
    return complex(natural.real / math.log(2), natural.imag / math.log(2))


def complex_log10(z):
    natural = complex_log(z)
    return complex(natural.real / math.log(10), natural.imag / math.log(10))


def complex_log1p(z):
    return complex_log(complex(z.real + 1, z.imag))


def complex_sinh(z):
    return complex(math.sinh(z.real) * math.cos(z.imag), math.cosh(z.real) * math.sin(z.imag))


def complex_cosh(z):
    return complex(math.cosh(z.real) * math.cos(z.imag), math.sinh(z.real) * math.sin(z.imag))


def complex_tanh(z):
    real, slope, small = math.tanh(z.real), math.tan(z.imag), 1 / math.cosh(z.real)
    scale = 1 + square(real * slope)
    return complex(real * (1 + slope * slope) / scale, slope / scale * small * small)


def complex_sin(z):
    return _over_i(complex_sinh(_times_i(z)))


def complex_cos(z):
    return complex_cosh(_times_i(z))


def complex_tan(z):
    return _over_i(complex_tanh(_times_i(z)))


def _roots_about_one(z):
    """The square roots of `1 - z` and `1 + z`. The sign of a zero picks the side of a cut."""
    return complex_sqrt(complex(1 - z.real, -z.imag)), complex_sqrt(complex(1 + z.real, z.imag))


def complex_asin(z):
    below, above = _roots_about_one(z)
    real = math.atan2(z.real, (below * above).real)
    return complex(real, math.asinh((below.conjugate() * above).imag))


def complex_acos(z):
    below, above = _roots_about_one(z)
    real = 2 * math.atan2(below.real, above.real)
    return complex(real, math.asinh((above.conjugate() * below).imag))


def complex_asinh(z):
    return _over_i(complex_asin(_times_i(z)))


def complex_acosh(z):
    inverse = complex_acos(z)
    return complex(_size(inverse.imag), math.copysign(inverse.real, z.imag))


def complex_atanh(z):
    x, y = _size(z.real), z.imag
    real = math.log1p(4 * x / (square(1 - x) + y * y)) / 4
    return complex(math.copysign(real, z.real), math.atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2)


def complex_atan(z):
    return _over_i(complex_atanh(_times_i(z)))
