"""`numba.cuda.bf16`: arithmetic on bfloat16, and conversions in each rounding mode."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.compat.cuda.numeric import COMPARISONS, ON_HALVES, in_half, to_odd
from lanewise.frontend.function import device_func
from lanewise.language import bitcast, clz
from lanewise.runtime.memory.dtypes import as_dtype

__all__ = ["bfloat16"]

bfloat16 = as_dtype("bfloat16").type
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
#: To nearest, towards zero, down and up.
_TO_WHOLE = {"rn": np.rint, "rz": np.trunc, "rd": np.floor, "ru": np.ceil}


@device_func
def _integer_to_odd(number: Any) -> Any:
    """What `numeric.to_odd` does for a sum of floats, for an integer of up to 64 bits."""
    size = np.uint64(0) - np.uint64(number) if number < 0 else np.uint64(number)
    dropped = np.uint64(max(0, 40 - int(clz(size))))
    kept = size >> dropped << dropped
    odd = np.float32(kept | np.uint64(kept != size) << dropped)
    return -odd if number < 0 else odd


def _to_bfloat16(source: Any, mode: str) -> Any:
    @device_func
    def convert(x: Any) -> Any:
        real = source(x) if source is np.float32 else _integer_to_odd(source(x))
        if mode == "rn" or real != real:
            return bfloat16(real)
        bits = bitcast(real, np.uint32)
        grows = bits & 0xFFFF != 0 and mode != "rz" and (real > 0) == (mode == "ru")
        return bitcast(np.uint16((bits >> 16) + grows), bfloat16)

    return convert


@device_func
def _from_float64(x: Any) -> Any:
    return bfloat16(to_odd(np.float32(x), x - np.float32(x)))


def _signed(choose: Callable[..., Any], join_signs: Callable[..., Any]) -> Callable[..., Any]:
    """In CUDA's extremes, -0.0 is less than 0.0."""

    @device_func
    def extreme(a: Any, b: Any) -> Any:
        both = join_signs(bitcast(a, np.uint32), bitcast(b, np.uint32))
        return bitcast(both, np.float32) if a == b else choose(a, b)

    return extreme


def _with_bits(source: Any, target: Any) -> Any:
    @device_func
    def reinterpret(x: Any) -> Any:
        return bitcast(source(x), target)

    return reinterpret


def _saturating(compute: Callable[..., Any]) -> Callable[..., Any]:
    """A NaN becomes zero."""
    return lambda *operands: np.fmin(np.fmax(compute(*operands), 0), 1)


_fma = ON_HALVES["fma"]
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **ON_HALVES,
    **{f"{name}_rn": ON_HALVES[name] for name in ("add", "sub", "mul")},
    **{f"{name}_sat": _saturating(ON_HALVES[name]) for name in ("add", "sub", "mul", "fma")},
    **{"max": _signed(np.fmax, np.bitwise_and), "max_nan": _signed(np.maximum, np.bitwise_and)},
    **{"min": _signed(np.fmin, np.bitwise_or), "min_nan": _signed(np.minimum, np.bitwise_or)},
    "fma_relu": lambda a, b, c: np.maximum(_fma(a, b, c), 0),
    "tanh_approx": np.tanh,
}
_FUNCTIONS = {
    **{f"h{name}": in_half(compute, bfloat16) for name, compute in _ARITHMETIC.items()},
    **{f"h{name}": in_half(compute, bfloat16, bool) for name, compute in COMPARISONS.items()},
    "hisnan": in_half(math.isnan, bfloat16, bool),
    "hisinf": in_half(lambda x: np.sign(x) if math.isinf(x) else 0, bfloat16, np.int32),
    "bfloat16_to_float32": in_half(np.float32, bfloat16, np.float32),
    "float32_to_bfloat16": bfloat16,
    "float64_to_bfloat16": _from_float64,
}
for _name in "int16", "uint16":
    _FUNCTIONS[f"bfloat16_as_{_name}"] = _with_bits(bfloat16, getattr(np, _name))
    _FUNCTIONS[f"{_name}_as_bfloat16"] = _with_bits(getattr(np, _name), bfloat16)
for _mode, _to_whole in _TO_WHOLE.items():
    for _name in "float32", *_INTEGERS:
        _FUNCTIONS[f"{_name}_to_bfloat16_{_mode}"] = _to_bfloat16(getattr(np, _name), _mode)
    for _name in _INTEGERS:
        _FUNCTIONS[f"bfloat16_to_{_name}_{_mode}"] = in_half(
            _to_whole, bfloat16, getattr(np, _name)
        )


def find(name: str) -> Any:
    return _FUNCTIONS.get(name, NotImplemented)
