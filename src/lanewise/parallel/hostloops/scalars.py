"""Python's own functions of numbers, written as host code, as those in `library` are."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

_SPLIT = 2.0**27 + 1  # the factor that cuts a float64 into two halves of 26 bits


def is_one_of(number: Any, *classes: type) -> bool:
    """A subclass does not count. Compiled code asks the class that a `HostNumber` carries."""
    return type(number) in classes


def factorial(n: Any, /) -> int:
    if n < 0:
        raise ValueError
    result = 1
    for factor in range(2, operator.index(n) + 1):
        result *= factor
    return result


def combinations(n: Any, k: Any, /) -> int:
    n, k = operator.index(n), operator.index(k)
    if n < 0 or k < 0:
        raise ValueError
    result = int(k <= n)
    for at in range(min(k, n - k)):
        result = result * (n - at) // (at + 1)
    return result


def is_close(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> bool:
    a, b, relative, absolute = float(a), float(b), float(rel_tol), float(abs_tol)
    if relative < 0 or absolute < 0:
        raise ValueError
    if a == b or math.isinf(a) or math.isinf(b):
        return a == b
    gap = abs(b - a)
    return gap <= abs(relative * b) or gap <= abs(relative * a) or gap <= absolute


def common_multiple(a: Any, b: Any, /) -> int:
    a, b = operator.index(a), operator.index(b)
    return abs(a // math.gcd(a, b) * b) if a and b else 0


def bit_length(n: int) -> int:
    rest, length = abs(n), 0
    for shift in 32, 16, 8, 4, 2, 1:
        step = shift * (rest >> shift != 0)
        rest, length = rest >> step, length + step
    return length + rest


def rounded(x: Any, digits: Any) -> Any:
    """NumPy rounds `x * 10**digits` as a float holds it, and Python rounds the exact product."""
    if not 0 <= digits <= 15:
        raise ValueError
    if is_one_of(x, int):
        return x
    scale = float(10 ** operator.index(digits))
    scaled = float(x) * scale
    if not abs(scaled) < 2.0**52:
        raise ValueError
    whole = float(round(scaled))
    if not is_one_of(x, float):
        return np.float64(math.copysign(whole / scale, x))
    if abs(whole - scaled) == 0.5 and (error := _error_of_product(x, scale, scaled)):
        whole = scaled + math.copysign(0.5, error)
    return math.copysign(whole / scale, x)


def _error_of_product(a: float, b: float, product: float) -> float:
    """Dekker's method, which splits each factor into halves whose products are exact."""
    a_high, b_high = (a * _SPLIT - (a * _SPLIT - a)), (b * _SPLIT - (b * _SPLIT - b))
    a_low, b_low = a - a_high, b - b_high
    return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def modular_power(base: int, exponent: int, modulus: int) -> int:
    if exponent < 0 or modulus == 0:
        raise ValueError
    result, base = 1 % modulus, base % modulus
    while exponent:
        if exponent & 1:
            result = result * base % modulus
        base, exponent = base * base % modulus, exponent >> 1
    return result


#: By the function that each stands for.
FUNCTIONS: dict[Any, Any] = {math.factorial: factorial, math.comb: combinations}
FUNCTIONS |= {math.isclose: is_close, math.lcm: common_multiple}
