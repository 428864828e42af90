"""Casts, and the functions of `math`, `cmath` and NumPy on scalars."""

from __future__ import annotations

import cmath
import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from lanewise import language
from lanewise.errors import CompileError
from lanewise.frontend import arrays, library, operators
from lanewise.frontend.complex_limits import with_limits
from lanewise.frontend.context import Context, tested
from lanewise.frontend.dialect import NATIVE
from lanewise.frontend.intrinsics.table import FUNCTIONS, constant, function, getter, method
from lanewise.frontend.joins import joined_kind
from lanewise.frontend.values import (
    BOOLEAN,
    FLOAT32,
    FLOAT64,
    INT64,
    STRONG,
    UINT64,
    Kind,
    Scalar,
    describe,
    kind,
    kind_of,
    known_int,
)
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim

#: A primitive, or a function of the library.
Meaning = Prim | Callable[..., Any]

#: The functions of floats: the name in `math`, the name in NumPy, and the meaning.
_FLOAT_FUNCTIONS: list[tuple[str, str, Meaning]] = [
    *(
        (prim.label, prim.label, prim)
        for prim in (
            *(Prim.SQRT, Prim.CBRT, Prim.EXP, Prim.EXP2, Prim.EXPM1, Prim.LOG, Prim.LOG2),
            *(Prim.LOG10, Prim.LOG1P, Prim.SIN, Prim.COS, Prim.TAN, Prim.SINH, Prim.COSH),
            *(Prim.TANH, Prim.HYPOT, Prim.COPYSIGN, Prim.NEXTAFTER, Prim.ERF, Prim.ERFC),
            *(Prim.LGAMMA, Prim.FMA),
        )
    ),
    *(
        (prim.label, f"arc{prim.label[1:]}", prim)
        for prim in (
            Prim.ASIN,
            Prim.ACOS,
            Prim.ATAN,
            Prim.ATAN2,
            Prim.ASINH,
            Prim.ACOSH,
            Prim.ATANH,
        )
    ),
    ("gamma", "", Prim.TGAMMA),
    ("pow", "", Prim.POW),
    ("fmod", "", Prim.FMOD),
    ("fabs", "fabs", Prim.ABS),
    ("", "rint", Prim.RINT),
    ("degrees", "degrees", library.degrees),
    ("radians", "radians", library.radians),
    ("", "rad2deg", library.degrees),
    ("", "deg2rad", library.radians),
    ("isnan", "isnan", library.isnan),
    ("isinf", "isinf", library.isinf),
    ("isfinite", "isfinite", library.isfinite),
    ("", "signbit", library.signbit),
    ("modf", "modf", library.modf),
    ("frexp", "frexp", library.frexp),
    ("remainder", "", library.remainder),
    ("", "sinc", library.sinc),
    ("", "spacing", library.spacing),
    ("", "heaviside", library.heaviside),
    ("", "logaddexp", library.logaddexp),
    ("", "logaddexp2", library.logaddexp2),
]
#: NumPy's functions that keep an integer type.
_GENERIC_FUNCTIONS: dict[Any, Meaning] = {
    **{np.minimum: library.minimum, np.maximum: library.maximum, np.sign: library.sign},
    **{np.fmin: library.fmin, np.fmax: library.fmax, np.fmod: library.fmod, np.clip: library.clip},
    **{np.square: library.square, np.reciprocal: library.reciprocal},
    np.nan_to_num: library.nan_to_num,
}
_UFUNC_OPERATORS: dict[Any, str] = {
    **{np.add: "+", np.subtract: "-", np.multiply: "*", np.divide: "/", np.floor_divide: "//"},
    **{np.remainder: "%", np.power: "**", np.left_shift: "<<", np.right_shift: ">>"},
    **{np.bitwise_and: "&", np.bitwise_or: "|", np.bitwise_xor: "^"},
}
_UFUNC_COMPARISONS: dict[Any, str] = {
    **{np.equal: "==", np.not_equal: "!=", np.less: "<", np.less_equal: "<="},
    **{np.greater: ">", np.greater_equal: ">="},
}


def _numbers(context: Context, values: Sequence[Any]) -> list[Any]:
    return [operators.number(context, value, "this function") for value in values]


def _common(context: Context, numbers: Sequence[Any]) -> Kind:
    return reduce(context.dialect.ufunc, map(kind_of, numbers)).computed


def _evaluate(context: Context, meaning: Meaning, to: Kind, numbers: Sequence[Any]) -> Any:
    """Applies a meaning to numbers, in the type `to`."""
    name, arity = (
        (meaning.label, meaning.arity)
        if isinstance(meaning, Prim)
        else (meaning.__name__, meaning.__code__.co_argcount)
    )
    if len(numbers) != arity:
        raise CompileError(
            f"`{name}` takes {arity} argument{'s' * (arity > 1)}, and got {len(numbers)}",
            help="pass only the operands",
        )
    to = context.available(to)
    operands = [operators.operand(context, number, to) for number in numbers]
    if to.is_complex:
        if not hasattr(library, f"complex_{name}"):
            raise CompileError(f"`{name}` needs real numbers", help="use `.real` or `abs(...)`")
        meaning = with_limits(name, getattr(library, f"complex_{name}"))
    if not isinstance(meaning, Prim):
        return operators.helper(context, meaning, *operands)
    return Scalar(to, context.apply(meaning, *(operand.leaf for operand in operands)))


def _math(meaning: Meaning, context: Context, first: Any, /, *rest: Any) -> Any:
    numbers = _numbers(context, (first, *rest))
    if any(kind_of(number).is_complex for number in numbers):
        raise CompileError("`math` needs real numbers", help="use `cmath` or NumPy's function")
    to = context.available(context.dialect.math(*map(kind_of, numbers)))
    if meaning is Prim.POW and len(numbers) == 2:
        return operators.compute(context, "**", to, *numbers)
    result = _evaluate(context, meaning, to, numbers)
    return tested(result.leaf) if isinstance(result, Scalar) and result.kind.is_bool else result


def _cmath(meaning: Meaning, context: Context, number: Any, /) -> Any:
    numbers = _numbers(context, [number])
    own = kind_of(numbers[0])
    return _evaluate(
        context, meaning, own if own.is_complex else context.dialect.math(own).complex, numbers
    )


def _float_ufunc(meaning: Meaning, context: Context, first: Any, /, *rest: Any) -> Any:
    numbers = _numbers(context, (first, *rest))
    kinds = [kind_of(number) for number in numbers]
    if all(own.is_exact for own in kinds):
        if meaning in (library.isnan, library.isinf, library.isfinite):
            return context.convert(meaning is library.isfinite, BOOLEAN)
        to = FLOAT32 if max(own.type.size for own in kinds) <= 2 else FLOAT64
    else:
        to = _common(context, numbers).at(STRONG)
    return _evaluate(context, meaning, to, numbers)


def _generic_ufunc(meaning: Meaning, context: Context, first: Any, /, *rest: Any) -> Any:
    numbers = _numbers(context, (first, *rest))
    return _evaluate(context, meaning, _common(context, numbers).at(STRONG), numbers)


def _operator_ufunc(symbol: str, context: Context, left: Any, right: Any, /) -> Scalar:
    numbers = _numbers(context, (left, right))
    both = _common(context, numbers).at(STRONG)
    to = context.available(NATIVE.binary(symbol, both, both))
    return operators.compute(context, symbol, to, *numbers)


def _comparison_ufunc(symbol: str, context: Context, left: Any, right: Any, /) -> Scalar:
    numbers = _numbers(context, (left, right))
    if symbol[0] not in "<>" or not any(kind_of(number).is_complex for number in numbers):
        return Scalar(BOOLEAN, operators.compare(context, symbol, *numbers))
    to = context.available(_common(context, numbers))
    pair = [context.convert(number, to) for number in numbers[:: 1 if symbol[0] == "<" else -1]]
    holds = context.convert(operators.helper(context, library.complex_less, *pair), BOOLEAN).leaf
    if symbol[1:]:
        holds = context.apply(Prim.OR, holds, operators.compare(context, "==", *pair))
    return Scalar(BOOLEAN, holds)


def _logical(prim: Prim, context: Context, *values: Any) -> Scalar:
    tests = [context.convert(number, BOOLEAN) for number in _numbers(context, values)]
    return _evaluate(context, prim, BOOLEAN, tests)


def _rounded(prim: Prim, to_int: bool, context: Context, value: Any, /) -> Any:
    """`math.floor` and its like, or with `to_int` false NumPy's."""
    number = operators.number(context, value, "rounding")
    own = kind_of(number)
    if to_int and context.dialect.rounds_to_float and prim is not Prim.RINT:
        return _math(prim, context, number)
    if not own.is_exact:
        number = _evaluate(
            context, prim, own.computed.at(own.strength if to_int else STRONG), [number]
        )
    if not to_int:
        return context.scalar(number).at(STRONG)
    return context.convert(number, UINT64 if own.dtype == UINT64.dtype else INT64)


def _bit_count(prim: Prim, context: Context, x: Any) -> Scalar:
    number = context.scalar(operators.number(context, x, f"`{prim.label}`"))
    if not number.kind.is_int:
        raise CompileError(f"`{prim.label}` needs an integer", help="use `bitcast` first")
    return number.map(partial(context.apply, prim))


for _in_math, _in_numpy, _meaning in _FLOAT_FUNCTIONS:
    for _module, _name, _rule in (
        (math, _in_math, _math),
        (cmath, _in_math, _cmath),
        (np, _in_numpy, _float_ufunc),
    ):
        if _name and _name in vars(_module):
            FUNCTIONS[vars(_module)[_name]] = partial(_rule, _meaning)
FUNCTIONS |= {f: partial(_generic_ufunc, meaning) for f, meaning in _GENERIC_FUNCTIONS.items()}
FUNCTIONS |= {f: partial(_operator_ufunc, symbol) for f, symbol in _UFUNC_OPERATORS.items()}
FUNCTIONS |= {f: partial(_comparison_ufunc, symbol) for f, symbol in _UFUNC_COMPARISONS.items()}
for _prim in Prim.AND, Prim.OR, Prim.XOR, Prim.NOT:
    FUNCTIONS[getattr(np, f"logical_{_prim.label}")] = partial(_logical, _prim)
for _prim in Prim.FLOOR, Prim.CEIL, Prim.TRUNC:
    FUNCTIONS[getattr(math, _prim.label)] = partial(_rounded, _prim, True)
    FUNCTIONS[getattr(np, _prim.label)] = partial(_rounded, _prim, False)
for _prim in Prim.POPCOUNT, Prim.CLZ, Prim.CTZ:
    FUNCTIONS[getattr(language, _prim.label)] = partial(_bit_count, _prim)
FUNCTIONS[cmath.phase] = partial(_cmath, library.angle)
FUNCTIONS[cmath.polar] = partial(_cmath, library.polar)
FUNCTIONS[np.fix] = FUNCTIONS[np.trunc]
function(cmath.rect)(lambda context, r, phi: _math(library.rect, context, r, phi))
function(math.dist)(lambda context, p, q: context.call(library.distance, p, q))
method(Scalar, "is_integer")(partial(_math, library.is_integer))


@function(np.angle)
def _angle(context: Context, z: Any, deg: Any = False) -> Any:
    radians = _float_ufunc(library.angle, context, z)
    return context.call(np.degrees, radians) if constant(deg, "`deg`") else radians


def cast(dtype: Any, context: Context, value: Any = 0, /) -> Scalar:
    """`np.float32(x)` and its like."""
    to = context.usable(kind(element_type(context, dtype)))
    if isinstance(value, str):
        return operators.at_compile_time(context, to.dtype.type, value)
    return context.convert(operators.number(context, value, f"a cast to {to}"), to)


def element_type(context: Context, dtype: Any) -> np.dtype:
    if dtype is float or dtype is complex:
        return context.available(kind_of(dtype())).dtype
    try:
        if dtype is not None:
            return arrays.aligned(context.captures.read(np.dtype, constant(dtype, "a dtype")))
    except CompileError:
        raise
    except (TypeError, ValueError):
        pass
    raise CompileError(
        f"{describe(dtype)} is not a dtype", help="use one such as `np.float32` or `array.dtype`"
    )


@function(int, operator.index)
def _int(context: Context, value: Any = 0, /) -> Any:
    if isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return operators.at_compile_time(context, int, value)
    number = operators.number(context, value, "`int`")
    return context.convert(number, context.dialect.to_int(kind_of(number)))


@function(float)
def _float(context: Context, value: Any = 0.0, /) -> Any:
    if isinstance(value, int | float | str):
        return operators.at_compile_time(context, float, value)
    number = operators.number(context, value, "`float`")
    return context.convert(number, context.available(context.dialect.to_float(kind_of(number))))


@function(complex)
def _complex(context: Context, real: Any = 0.0, imag: Any = None) -> Any:
    numbers = _numbers(context, (real,) if imag is None else (real, imag))
    if not any(isinstance(number, Scalar) for number in numbers):
        return complex(*numbers)
    if imag is None and kind_of(numbers[0]).is_complex:
        return numbers[0]
    part = context.available(context.dialect.math(*map(kind_of, numbers))).real
    parts = [context.convert(number, part).leaf for number in (*numbers, 0)[:2]]
    return Scalar(part.complex, *parts)


@function(abs, operator.abs)
def _abs(context: Context, value: Any, /) -> Any:
    if (result := operators.overloaded(context, abs, value)) is not NotImplemented:
        return result
    number = operators.number(context, value, "`abs`")
    if not isinstance(number, Scalar):
        return abs(number)
    own = number.kind.computed
    return number if own.is_bool or own.is_unsigned else _evaluate(context, Prim.ABS, own, [number])


def _strong(context: Context, value: Any) -> Scalar:
    number = context.scalar(operators.number(context, value, "this function"))
    return context.convert(number, number.kind.computed.at(STRONG))


function(np.absolute)(lambda context, x: _abs(context, _strong(context, x)))
function(np.positive)(_strong)
function(np.negative)(lambda context, x: _generic_ufunc(library.negative, context, x))
function(np.invert)(lambda context, x: _generic_ufunc(library.invert, context, x))
function(np.bitwise_count)(
    lambda context, x: cast(np.uint8, context, _bit_count(Prim.POPCOUNT, context, _abs(context, x)))
)
method(Scalar, "bit_count")(
    lambda context, x: _int(context, _bit_count(Prim.POPCOUNT, context, _abs(context, x)))
)
method(Scalar, "astype")(lambda context, x, dtype: cast(dtype, context, x))
method(Scalar, "item")(lambda context, x: (_int if kind_of(x).is_exact else _float)(context, x))
getter(Scalar, "dtype")(lambda context, x: context.available(kind_of(x)).dtype)


@method(Scalar, "bit_length")
def _bit_length(context: Context, number: Any) -> Any:
    if isinstance(number, int):
        return number.bit_length()
    zeros = _bit_count(Prim.CLZ, context, _abs(context, number))
    return _int(
        context, Scalar(zeros.kind, context.apply(Prim.SUB, zeros.leaf.type.bits, zeros.leaf))
    )


@function(np.real)
@getter(Scalar, "real")
def _real(context: Context, value: Any, /) -> Any:
    number = operators.number(context, value, "`real`")
    return Scalar(number.kind.real, number.leaf) if isinstance(number, Scalar) else number.real


@function(np.imag)
@getter(Scalar, "imag")
def _imag(context: Context, value: Any, /) -> Any:
    number = operators.number(context, value, "`imag`")
    if not isinstance(number, Scalar):
        return number.imag
    return Scalar(number.kind.real, (*number.parts, ir.Const(number.leaf.type, 0))[1])


@function(np.conjugate)
@method(Scalar, "conjugate", "conj")
def _conjugate(context: Context, value: Any, /) -> Any:
    number = operators.number(context, value, "`conjugate`")
    if not kind_of(number).is_complex:
        return number
    number = context.scalar(number)
    return Scalar(number.kind, number.leaf, context.apply(Prim.NEG, number.parts[1]))


def extreme(context: Context, callee: Any, *pair: Any) -> Any:
    """Python's `min` or `max`: the first number, unless the second is strictly better."""
    numbers = _numbers(context, pair)
    if not any(isinstance(number, Scalar) for number in numbers):
        return operators.at_compile_time(context, callee, *numbers)
    to = context.available(joined_kind(context, *numbers))
    a, b = (
        operators.operand(context, n, to) if to.is_int else context.convert(n, to) for n in numbers
    )
    if to.is_int:
        return Scalar(to, context.apply(Prim.MIN if callee is min else Prim.MAX, a.leaf, b.leaf))
    return context.select(operators.compare(context, "<" if callee is min else ">", b, a), b, a)


@function(np.where)
def _where(context: Context, test: Any, then: Any, otherwise: Any, /) -> Scalar:
    numbers = _numbers(context, (then, otherwise))
    to = context.available(context.dialect.common(*map(kind_of, numbers)).at(STRONG))
    operands = [operators.operand(context, number, to) for number in numbers]
    return context.select(operators.test(context, test), *operands)


@function(round)
def _round(context: Context, number: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return _rounded(Prim.RINT, True, context, number)
    if not isinstance(number, Scalar) and known_int(ndigits) is not None:
        return operators.at_compile_time(context, round, number, ndigits)
    return _round_to(context, number, ndigits).at(kind_of(number).strength)


@function(np.round, np.around)
def _round_to(context: Context, a: Any, decimals: Any = 0) -> Scalar:
    digits = Scalar(INT64, context.integer(decimals, "the number of digits"))
    return context.call(library.round_to, _strong(context, a), digits)


@function(math.log)
def _log(context: Context, x: Any, base: Any = None, /) -> Any:
    if base is None:
        return _math(Prim.LOG, context, x)
    return _math(library.log_to_base, context, x, base)


@function(cmath.log)
def _complex_log(context: Context, z: Any, base: Any = None, /) -> Any:
    logs = [_cmath(Prim.LOG, context, x) for x in (z, base) if x is not None]
    return logs[0] if base is None else operators.binary(context, "/", *logs)


@function(math.hypot)
def _hypot(context: Context, first: Any, /, *rest: Any) -> Any:
    return reduce(partial(_math, Prim.HYPOT, context), rest or (0,), first)


@function(math.ldexp, np.ldexp)
def _ldexp(context: Context, x: Any, exponent: Any, /) -> Any:
    number = operators.number(context, x, "`ldexp`")
    number = context.convert(number, context.available(context.dialect.math(kind_of(number))))
    power = Scalar(INT64, context.integer(exponent, "the exponent"))
    return operators.helper(context, library.ldexp, number, power)


@function(math.isclose)
def _isclose(context: Context, a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    return _math(library.isclose, context, a, b, rel_tol, abs_tol)


@function(np.isclose)
def _is_near(context: Context, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return _float_ufunc(library.is_near, context, a, b, rtol, atol)


def _integers(context: Context, values: Sequence[Any]) -> list[Any]:
    numbers = _numbers(context, values)
    if not all(kind_of(number).is_exact for number in numbers):
        raise CompileError("this function needs integers", help="convert with `int(...)`")
    return numbers


def _of_integers(meaning: Meaning, context: Context, first: Any, /, *rest: Any) -> Any:
    numbers = _integers(context, (first, *rest))
    return _evaluate(context, meaning, context.dialect.to_int(_common(context, numbers)), numbers)


def _integer_ufunc(meaning: Meaning, context: Context, first: Any, /, *rest: Any) -> Any:
    return _generic_ufunc(meaning, context, *_integers(context, (first, *rest)))


for _meaning in library.gcd, library.lcm, library.isqrt:
    FUNCTIONS[getattr(math, _meaning.__name__)] = partial(_of_integers, _meaning)
for _meaning in library.gcd, library.lcm:
    FUNCTIONS[getattr(np, _meaning.__name__)] = partial(_integer_ufunc, _meaning)


@function(np.float_power)
def _float_power(context: Context, base: Any, exponent: Any, /) -> Scalar:
    numbers = _numbers(context, (base, exponent))
    to = FLOAT64.complex if any(kind_of(n).is_complex for n in numbers) else FLOAT64
    return operators.compute(context, "**", context.available(to), *numbers)


@function(np.divmod)
def _divmod(context: Context, left: Any, right: Any, /) -> tuple:
    return tuple(_operator_ufunc(symbol, context, left, right) for symbol in ("//", "%"))


@function(language.fma)
def _fma(context: Context, a: Any, b: Any, c: Any) -> Any:
    return _math(Prim.FMA, context, a, b, c)


@function(language.bitcast)
@method(Scalar, "view")
def _bitcast(context: Context, x: Any, dtype: Any) -> Scalar:
    number = context.scalar(operators.number(context, x, "`bitcast`"))
    to = context.usable(kind(element_type(context, dtype)))
    if number.kind.dtype.itemsize != to.dtype.itemsize or number.kind.is_complex or to.is_complex:
        raise CompileError(
            f"cannot take the bits of {describe(number)} as {to}",
            help="both types must be real, and of one size",
        )
    return Scalar(to, arrays.reinterpret(context, number.leaf, to.type))
