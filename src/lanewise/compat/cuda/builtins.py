"""The built-in functions that mean something else in Numba's CUDA kernels."""

from __future__ import annotations

import math
from functools import partial, reduce
from typing import Any

import numpy as np

from lanewise.frontend import text
from lanewise.frontend.context import Context
from lanewise.frontend.function import device_func
from lanewise.frontend.intrinsics.table import function
from lanewise.frontend.values import Scalar, is_number, kind_of


def _extreme(builtin: Any, ufunc: Any, context: Context, *values: Any, **options: Any) -> Any:
    """A NaN loses to any number."""
    are_numbers = len(values) > 1 and all(map(is_number, values)) and not options
    if are_numbers and any(isinstance(x, Scalar) and x.kind.is_float for x in values):
        common = context.available(reduce(context.dialect.common, map(kind_of, values)))
        return reduce(partial(context.call, ufunc), [context.convert(x, common) for x in values])
    return context.call(builtin, *values, **options)


@device_func
def _round_to(number: Any, ndigits: Any) -> Any:
    rounded = round(np.float64(number), ndigits)
    return type(number)(rounded) if math.isfinite(rounded) else number


def _round(context: Context, number: Any, ndigits: Any = None) -> Any:
    """It rounds to digits in float64, and keeps a number that has none to lose."""
    is_float = isinstance(number, Scalar) and number.kind.is_float
    return context.call(_round_to if is_float and ndigits is not None else round, number, ndigits)


def _print(context: Context, *values: Any, **options: Any) -> Any:
    """A float has six decimals, as in C."""

    def shown(value: Any) -> Any:
        if isinstance(value, tuple):
            has_axes = isinstance(getattr(type(value), "z", None), property)  # as `threadIdx` has
            items = [context.call(getattr, value, x) for x in "xyz"] if has_axes else value
            form = f"({', '.join(['{}'] * len(items))}{',' * (len(items) == 1)})"
            return text.formatted(context, form.format, *map(shown, items))
        is_float = is_number(value) and kind_of(value).is_float
        return text.formatted(context, "{:f}".format, value) if is_float else value

    context.call(print, *map(shown, values), **options)


def _standing_for(builtin: Any, rule: Any) -> Any:
    """A function that plain Python runs as `builtin`, and that the front end gives to `rule`."""

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        return builtin(*args, **kwargs)

    stand_in.__name__ = builtin.__name__
    function(stand_in)(rule)
    return stand_in


#: What each stands for, by its id.
REPLACED = {
    id(builtin): _standing_for(builtin, rule)
    for builtin, rule in {
        min: partial(_extreme, min, np.fmin),
        max: partial(_extreme, max, np.fmax),
        round: _round,
        print: _print,
    }.items()
}
