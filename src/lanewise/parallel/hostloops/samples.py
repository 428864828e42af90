"""Checks the front end's types against NumPy's, by running an operation on small samples.

A kernel has type rules of its own: `np.sqrt` of bytes is float32 there, and `-mask` is an integer.
Host code must give NumPy's results, so an operation on which the two disagree stays in Python.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.frontend.values import Dynamic, Scalar, View, retuple
from lanewise.parallel.hostloops.failures import not_compiled
from lanewise.parallel.hostloops.numbers import HostNumber

_LENGTH = 3  # of each axis of a sample
_LARGEST_CONSTANT = 4  # so that an axis keeps its meaning, and a size takes no time


def require_numpys_types(
    result: Any, operation: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> None:
    """Refuses the front end's `result` if NumPy rejects these types, or gives another dtype."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            expected = operation(*map(_sample, args), **{k: _sample(x) for k, x in kwargs.items()})
    except TypeError as error:
        raise not_compiled(f"an operation that fails ({error})") from None
    except Exception:  # the samples do not suit it, so they tell nothing
        return
    _compare(result, expected)


def _sample(value: Any) -> Any:
    if isinstance(value, HostNumber):
        constant = value.constant()
        is_small = constant is not None and abs(constant) <= _LARGEST_CONSTANT
        return constant if is_small else value.classes[0](1)
    if isinstance(value, tuple):
        return retuple(value, map(_sample, value))
    if isinstance(value, View):
        return np.ones([_LENGTH] * len(value.shape), value.dtype)
    if isinstance(value, Dynamic):
        raise LookupError("there is no sample of this value")
    return value


def _compare(result: Any, expected: Any) -> None:
    if isinstance(expected, tuple | list) and isinstance(result, tuple):
        for pair in zip(result, expected, strict=False):
            _compare(*pair)
    elif isinstance(expected, np.ndarray | np.generic) and isinstance(result, View | Scalar):
        dtype = result.dtype if isinstance(result, View) else result.kind.dtype
        if dtype != expected.dtype:
            raise not_compiled(f"an operation for which NumPy gives {expected.dtype}")
