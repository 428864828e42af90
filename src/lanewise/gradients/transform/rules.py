"""The derivatives of the primitives, in the kernel language.

Each function takes a primitive's operands and its result `y`, and gives the slope in each operand.
Where a function has a corner, the slope is that of one side, and `abs` and `hypot` have zero.
"""
# mypy: allow-untyped-defs, allow-untyped-calls

import math
from functools import cache
from typing import Any

import numpy as np

from lanewise.frontend.function import DeviceFunction
from lanewise.frontend.translate import translate_function
from lanewise.ir.nodes import Block
from lanewise.ir.prims import Prim
from lanewise.ir.types import Type

_LN2, _LN10, _ERF_SLOPE = math.log(2), math.log(10), 2 / math.sqrt(math.pi)


def _power(a, b, y):
    by_base = 0 if b == 0 else b * math.pow(a, b - 1)
    return by_base, 0 if a == 0 and b >= 0 else y * math.log(a)


def _arc_tangent(a, b, y):
    size = math.hypot(a, b)
    return b / size / size, -a / size / size


def _digamma(x):
    """Reflects a negative argument, climbs to ten, and there uses Stirling's series."""
    total = type(x)(0)
    if x < 0:
        total, x = -math.pi / math.tan(math.pi * (x - np.rint(x))), 1 - x
    for _ in range(10):
        if x < 10:
            total, x = total - 1 / x, x + 1
    r = 1 / (x * x)
    series = 1 / 240 - r * (1 / 132 - r * (691 / 32760 - r / 12))
    return total + math.log(x) - 0.5 / x - r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r * series)))


_RULES: dict[Prim, Any] = {
    Prim.MUL: lambda a, b, y: (b, a),
    Prim.FMA: lambda a, b, c, y: (b, a, 1),
    Prim.DIV: lambda a, b, y: (1 / b, -a * (1 / b) * (1 / b)),  # `y` would be a second division
    Prim.ABS: lambda a, y: np.sign(a),
    Prim.SQRT: lambda a, y: 0.5 * (1 / y),  # kernels often have that reciprocal already
    Prim.COPYSIGN: lambda a, b, y: math.copysign(1, a) * math.copysign(1, b),
    Prim.FMOD: lambda a, b, y: (1, np.rint((y - a) / b)),
    Prim.EXP: lambda a, y: y,
    Prim.EXP2: lambda a, y: y * _LN2,
    Prim.EXPM1: lambda a, y: math.exp(a),
    Prim.LOG: lambda a, y: 1 / a,
    Prim.LOG2: lambda a, y: 1 / (a * _LN2),
    Prim.LOG10: lambda a, y: 1 / (a * _LN10),
    Prim.LOG1P: lambda a, y: 1 / (1 + a),
    Prim.POW: _power,
    Prim.CBRT: lambda a, y: 1 / (3 * y * y),
    Prim.HYPOT: lambda a, b, y: (0 if y == 0 else a / y, 0 if y == 0 else b / y),
    Prim.SIN: lambda a, y: math.cos(a),
    Prim.COS: lambda a, y: -math.sin(a),
    Prim.TAN: lambda a, y: 1 + y * y,
    Prim.ASIN: lambda a, y: 1 / math.sqrt((1 - a) * (1 + a)),
    Prim.ACOS: lambda a, y: -1 / math.sqrt((1 - a) * (1 + a)),
    Prim.ATAN: lambda a, y: 1 / (1 + a * a),
    Prim.ATAN2: _arc_tangent,
    Prim.SINH: lambda a, y: math.cosh(a),
    Prim.COSH: lambda a, y: math.sinh(a),
    Prim.TANH: lambda a, y: (1 - y) * (1 + y),
    Prim.ASINH: lambda a, y: 1 / math.hypot(a, 1),
    Prim.ACOSH: lambda a, y: 1 / (math.sqrt(a - 1) * math.sqrt(a + 1)),
    Prim.ATANH: lambda a, y: 1 / ((1 - a) * (1 + a)),
    Prim.ERF: lambda a, y: _ERF_SLOPE * math.exp(-a * a),
    Prim.ERFC: lambda a, y: -_ERF_SLOPE * math.exp(-a * a),
    Prim.TGAMMA: lambda a, y: y * _digamma(a),
    Prim.LGAMMA: lambda a, y: _digamma(a),
}


@cache
def slopes(prim: Prim, type: Type) -> Block:
    """The block that takes a primitive's operands and result, and yields its slopes."""
    rule = _RULES[prim]

    def in_one_type(*numbers):
        found = rule(*numbers)
        each = found if isinstance(found, tuple) else (found,)
        return tuple(numbers[0].dtype.type(slope) for slope in each)

    function: DeviceFunction = DeviceFunction(in_one_type, boundscheck=False, fma=False)
    return translate_function(function, [type] * (prim.arity + 1))
