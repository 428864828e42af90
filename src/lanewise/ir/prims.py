"""The table of primitives: pure functions of scalars, with their types and their meaning.

Every primitive is defined for every input. A row's NumPy function is the definition: the
interpreter runs it, constant folding calls it, and back ends must match it bit for bit (NaN
payloads aside), except in the rows marked `approximate`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

import numpy as np

from lanewise.ir.types import BF16, BOOL, F32, Type


def _widened(function: Callable[..., Any]) -> Callable[..., Any]:
    """Computes in float64, so that a float32 result is rounded once."""
    return lambda *args: function(*(arg.astype(np.float64) for arg in args))


def _each(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: np.vectorize(function, otypes=[np.float64])(
        *(a.astype("f8") for a in args)
    )


def _gamma(x: float) -> float:
    try:
        return math.gamma(x)
    except OverflowError:
        return math.copysign(math.inf, x)
    except ValueError:
        return math.copysign(math.inf, x) if x == 0 else math.nan


def _lgamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (OverflowError, ValueError):
        return math.inf


def _fma64(a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)) or a == 0 or b == 0:
        return a * b + c
    if not math.isfinite(c):
        return c
    (an, ad), (bn, bd), (cn, cd) = (x.as_integer_ratio() for x in (a, b, c))
    top = an * bn * cd + cn * ad * bd
    try:
        return top / (ad * bd * cd)  # Python rounds the quotient of two integers correctly
    except OverflowError:
        return math.inf if top > 0 else -math.inf


def _two_sum(a: Any, b: Any) -> Any:
    """The rounded sum, and what rounding lost."""
    total = np.asarray(a + b)
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _sum_to_odd(a: Any, b: Any) -> Any:
    """The sum, with its last bit set if it is inexact, so that a second rounding does no harm."""
    total, lost = _two_sum(a, b)
    nudge = np.isfinite(total) & (lost != 0) & (total.view(np.int64) & 1 == 0)
    return np.where(nudge, np.nextafter(total, np.copysign(np.inf, lost)), total)


def _halves(x: Any) -> Any:
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def _fma(a: Any, b: Any, c: Any) -> Any:
    if a.dtype == np.float32:
        return _sum_to_odd(a.astype(np.float64) * b, c.astype(np.float64))  # the product is exact
    # Dekker's exact product and Boldo and Melquiond's sum, where neither leaves the normal range.
    a, b, c = np.broadcast_arrays(a, b, c)
    (a1, a2), (b1, b2), product = _halves(a), _halves(b), a * b
    total, lost = _two_sum(c, product)
    rest = _sum_to_odd(lost, a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2)
    is_zero = (a == 0) | (b == 0)
    result = np.where(is_zero, product + c, total + rest)
    is_tame = (abs(np.frexp(a)[1]) < 400) & (abs(np.frexp(b)[1]) < 400) & np.isfinite(result)
    hard = ~(is_zero | is_tame)
    result[hard] = _each(_fma64)(a[hard], b[hard], c[hard])
    return result


def _unsigned(x: Any) -> Any:
    return x.astype(f"u{x.dtype.itemsize}")


def _leading_zeros(x: Any) -> Any:
    x = _unsigned(x)
    for shift in (1, 2, 4, 8, 16, 32):
        x = x | (x >> shift)
    return np.bitwise_count(~x)


def _round_to_odd(x: Any) -> Any:
    """A float32 that rounds to the same 16-bit float as `x` does."""
    near = x.astype(np.float32)
    back = _cast(near, Type(x.dtype.name))
    towards_zero = near.view(np.uint32) - (abs(back) > abs(x))
    return np.asarray(towards_zero | (back != x)).view(np.float32)


def _cast(x: Any, to: Type) -> Any:
    if x.dtype == to.dtype:
        return x
    if x.dtype.name == BF16.value:
        x = x.astype(F32.dtype)
    elif to is BF16 and x.dtype.kind in "iuf":  # some versions of ml_dtypes would round twice
        x = _round_to_odd(x)
    if x.dtype.kind != "f" or not to.is_int:
        return x.astype(to.dtype)
    x = x.astype(np.float64)
    low, high = x <= float(to.min), x >= float(to.max + 1)
    inside = np.where(low | high | np.isnan(x), 0, x).astype(to.dtype)
    return np.where(low, to.dtype.type(to.min), np.where(high, to.dtype.type(to.max), inside))


class Prim(Enum):
    """Each row: name, operand count, operand kinds, meaning, and whether it is approximate.

    The kinds are bool, integer, half (a 16-bit float) and float.
    The operands and the result share one type, except in comparisons, SELECT and the casts.
    """

    ADD = "add", 2, "if", np.add  # integers wrap
    SUB = "sub", 2, "if", np.subtract
    MUL = "mul", 2, "if", np.multiply
    NEG = "neg", 1, "if", np.negative
    ABS = "abs", 1, "if", np.abs  # the most negative integer stays as it is
    MIN = "min", 2, "i", np.minimum  # floats use SELECT, which spells out what NaN does
    MAX = "max", 2, "i", np.maximum
    # Division by zero gives 0 (the front end checks first), and MIN // -1 wraps to MIN.
    FLOOR_DIV = "floor_div", 2, "i", np.floor_divide
    MOD = "mod", 2, "i", np.remainder
    # Unsigned division of the operands' bits. Passes use it only where the divisor is not zero.
    QUOT = "quot", 2, "i", lambda a, b: _unsigned(a) // _unsigned(b)
    REM = "rem", 2, "i", lambda a, b: _unsigned(a) % _unsigned(b)
    AND = "and", 2, "bi", np.bitwise_and
    OR = "or", 2, "bi", np.bitwise_or
    XOR = "xor", 2, "bi", np.bitwise_xor
    NOT = "not", 1, "bi", np.invert
    # A count that is negative or past the width shifts every bit out. SHR keeps the sign.
    SHL = "shl", 2, "i", np.left_shift
    SHR = "shr", 2, "i", np.right_shift
    POPCOUNT = "popcount", 1, "i", lambda x: np.bitwise_count(_unsigned(x))
    CLZ = "clz", 1, "i", _leading_zeros  # the width, for zero
    CTZ = "ctz", 1, "i", lambda x: np.bitwise_count(_unsigned(~x & (x - 1)))

    EQ = "eq", 2, "bif", np.equal
    NE = "ne", 2, "bif", np.not_equal  # the only comparison that is true for NaN
    LT = "lt", 2, "if", np.less
    LE = "le", 2, "if", np.less_equal
    SELECT = "select", 3, "bihf", np.where  # condition, if true, if false
    # Integers wrap; a float goes to an integer by truncation, saturates, and NaN gives 0.
    # A result that is a float is rounded once, to nearest even.
    CAST = "cast", 1, "bihf", _cast
    BITCAST = "bitcast", 1, "ihf", lambda x, to: x.view(to.dtype)

    DIV = "div", 2, "f", np.divide
    FMA = "fma", 3, "f", _fma
    SQRT = "sqrt", 1, "f", np.sqrt
    FLOOR = "floor", 1, "f", np.floor
    CEIL = "ceil", 1, "f", np.ceil
    TRUNC = "trunc", 1, "f", np.trunc
    RINT = "rint", 1, "f", np.rint
    COPYSIGN = "copysign", 2, "f", np.copysign
    FMOD = "fmod", 2, "f", np.fmod
    NEXTAFTER = "nextafter", 2, "f", np.nextafter
    # Marks for gradients, which both give their first operand. A detached value is a constant. The
    # result of SLOPE also varies with the second operand, at the rate of the third.
    DETACH = "detach", 1, "f", lambda x: x
    SLOPE = "slope", 3, "f", lambda x, *others: np.broadcast_arrays(x, *others)[0]

    # These are named as in C's math library, and have its special cases.
    EXP = "exp", 1, "f", _widened(np.exp), True
    EXP2 = "exp2", 1, "f", _widened(np.exp2), True
    EXPM1 = "expm1", 1, "f", _widened(np.expm1), True
    LOG = "log", 1, "f", _widened(np.log), True
    LOG2 = "log2", 1, "f", _widened(np.log2), True
    LOG10 = "log10", 1, "f", _widened(np.log10), True
    LOG1P = "log1p", 1, "f", _widened(np.log1p), True
    POW = "pow", 2, "f", _widened(np.float_power), True
    CBRT = "cbrt", 1, "f", _widened(np.cbrt), True
    HYPOT = "hypot", 2, "f", _widened(np.hypot), True
    SIN = "sin", 1, "f", _widened(np.sin), True
    COS = "cos", 1, "f", _widened(np.cos), True
    TAN = "tan", 1, "f", _widened(np.tan), True
    ASIN = "asin", 1, "f", _widened(np.arcsin), True
    ACOS = "acos", 1, "f", _widened(np.arccos), True
    ATAN = "atan", 1, "f", _widened(np.arctan), True
    ATAN2 = "atan2", 2, "f", _widened(np.arctan2), True
    SINH = "sinh", 1, "f", _widened(np.sinh), True
    COSH = "cosh", 1, "f", _widened(np.cosh), True
    TANH = "tanh", 1, "f", _widened(np.tanh), True
    ASINH = "asinh", 1, "f", _widened(np.arcsinh), True
    ACOSH = "acosh", 1, "f", _widened(np.arccosh), True
    ATANH = "atanh", 1, "f", _widened(np.arctanh), True
    ERF = "erf", 1, "f", _each(math.erf), True
    ERFC = "erfc", 1, "f", _each(math.erfc), True
    TGAMMA = "tgamma", 1, "f", _each(_gamma), True
    LGAMMA = "lgamma", 1, "f", _each(_lgamma), True

    def __init__(
        self,
        label: str,
        arity: int,
        kinds: str,
        meaning: Callable[..., Any],
        approximate: bool = False,
    ) -> None:
        self.label, self.arity, self.kinds = label, arity, kinds
        self.meaning, self.approximate = meaning, approximate

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"Prim.{self.name}"

    def accepts(self, type: Type) -> bool:
        kind = "h" if type.is_half else "f" if type.is_float else "i" if type.is_int else "b"
        return kind in self.kinds

    def result_type(self, operands: Sequence[Type]) -> Type:
        """The result's type. The casts have no rule: their result type is given."""
        return BOOL if self in COMPARISONS else operands[-1]

    def evaluate(self, result: Type, *operands: Any) -> np.ndarray:
        """Applies the definition to NumPy scalars or arrays."""
        arrays = [np.asarray(operand) for operand in operands]
        with np.errstate(all="ignore"):
            value = self.meaning(*arrays, result) if self in CASTS else self.meaning(*arrays)
            return np.asarray(value).astype(result.dtype, copy=False)


COMPARISONS = frozenset({Prim.EQ, Prim.NE, Prim.LT, Prim.LE})
#: On integers, the low bits of their results depend only on the low bits of their operands.
MODULAR = frozenset(
    {Prim.ADD, Prim.SUB, Prim.MUL, Prim.NEG, Prim.SELECT, Prim.AND, Prim.OR, Prim.XOR, Prim.NOT}
)
DIVISIONS = frozenset({Prim.FLOOR_DIV, Prim.MOD, Prim.QUOT, Prim.REM})  # of integers
CASTS = frozenset({Prim.CAST, Prim.BITCAST})
