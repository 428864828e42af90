"""`numba.cuda.libdevice`: the functions that `math` or NumPy has too, or nearly.

Those for float32 end in `f`. The `fast_` ones are as accurate as the rest.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise import language
from lanewise.compat.cuda import numeric
from lanewise.frontend.function import device_func

__all__: list[str] = []


def _round(x: Any) -> Any:
    """Halves go away from zero."""
    whole = np.trunc(x)
    return whole + np.copysign(1, x) if abs(x - whole) >= 0.5 else whole


_IN_MATH = (
    "acos acosh asin asinh atan atan2 atanh copysign cos cosh erf erfc exp expm1 fabs fmod hypot "
    "lgamma log log10 log1p log2 modf nextafter pow remainder sin sinh sqrt tan tanh"
)
#: The functions whose operands are all floats, by their names for float64.
_ON_FLOATS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in _IN_MATH.split()},
    **{name: getattr(np, name) for name in ("cbrt", "ceil", "exp2", "floor", "fmax", "fmin")},
    **{"rint": np.rint, "nearbyint": np.rint, "trunc": np.trunc, "round": _round},
    **{"tgamma": math.gamma, "fma": language.fma, "fdivide": operator.truediv},
    "exp10": lambda x: math.pow(10, x),
    "fdim": lambda x, y: type(x)(0) if x <= y else x - y,
    "frexp": lambda x: (math.frexp(x)[0], np.int32(math.frexp(x)[1])),
    "llrint": lambda x: np.int64(np.rint(x)),
    "llround": lambda x: np.int64(_round(x)),
    "normcdf": lambda x: math.erfc(-x * math.sqrt(0.5)) / 2,
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "rsqrt": lambda x: 1 / math.sqrt(x),
    "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
    "sincos": lambda x: (math.sin(x), math.cos(x)),
}
_F32, _F64, _I32, _I64, _U32, _U64 = (
    np.dtype(x).type for x in ("f4", "f8", "i4", "i8", "u4", "u8")
)
#: The others: what each computes, its result's type, and those of its operands.
_OTHERS: dict[str, tuple[Any, ...]] = {
    **{"abs": (abs, _I32, _I32), "llabs": (abs, _I64, _I64)},
    **{"brev": (numeric.brev, _I32, _U32), "brevll": (numeric.brev, _I64, _U64)},
    **{"finitef": (math.isfinite, _I32, _F32), "isfinited": (math.isfinite, _I32, _F64)},
    "float_as_int": (lambda x: language.bitcast(x, _I32), _I32, _F32),
    "int_as_float": (lambda x: language.bitcast(x, _F32), _F32, _I32),
    "double_as_longlong": (lambda x: language.bitcast(x, _I64), _I64, _F64),
    "longlong_as_double": (lambda x: language.bitcast(x, _F64), _F64, _I64),
    "sad": (lambda a, b, c: abs(_I64(a) - b) + c, _I32, _I32, _I32, _U32),
    "usad": (lambda a, b, c: abs(_I64(a) - b) + c, _U32, _U32, _U32, _U32),
    "mulhi": (lambda a, b: a * b >> 32, _I32, lambda x: _I64(_I32(x)), lambda x: _I64(_I32(x))),
    "umulhi": (lambda a, b: a * b >> 32, _U32, lambda x: _U64(_U32(x)), lambda x: _U64(_U32(x))),
}
for _name in "clz", "ffs", "popc":
    _OTHERS[_name] = getattr(numeric, _name), _I32, _I32
    _OTHERS[f"{_name}ll"] = getattr(numeric, _name), _I32, _I64
for _prefix, _type in ("", _I32), ("u", _U32), ("ll", _I64), ("ull", _U64):
    _OTHERS |= {f"{_prefix}{f.__name__}": (f, _type, _type, _type) for f in (min, max)}
for _letter, _suffix, _type in ("f", "f", _F32), ("d", "", _F64):
    _OTHERS |= {
        f"{f.__name__}{_letter}": (f, _I32, _type) for f in (np.isnan, np.isinf, np.signbit)
    }
    _OTHERS |= {f"{n}{_suffix}": (math.ldexp, _type, _type, _I32) for n in ("ldexp", "scalbn")}
    _OTHERS[f"powi{_suffix}"] = math.pow, _type, _type, _I32


def _on_floats(compute: Callable[..., Any], number: Any) -> Any:
    @device_func
    def libdevice(*operands: Any) -> Any:
        return compute(*tuple(number(x) for x in operands))

    return libdevice


def _typed(compute: Callable[..., Any], result: Any, *types: Any) -> Any:
    @device_func
    def libdevice(*operands: Any) -> Any:
        return result(compute(*tuple(to(x) for to, x in zip(types, operands, strict=True))))

    return libdevice


def find(name: str) -> Any:
    if name in _OTHERS:
        return _typed(*_OTHERS[name])
    if name in _ON_FLOATS:
        return _on_floats(_ON_FLOATS[name], _F64)
    stem = name.removeprefix("fast_")[:-1]
    if name.endswith("f") and stem in _ON_FLOATS:
        return _on_floats(_ON_FLOATS[stem], _F32)
    return NotImplemented
