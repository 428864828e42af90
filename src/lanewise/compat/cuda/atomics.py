"""`cuda.atomic`. Each function returns the element's old value."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from lanewise import language
from lanewise.compat.cuda.dialect import cuda_func
from lanewise.mathlib.bits import bits_of

__all__ = ["atomic"]


@cuda_func
def _index(index: Any) -> Any:
    """Numba casts a lone index, so programs pass it the float that `math.floor` gives."""
    return index if isinstance(index, tuple) else np.int64(index)


def _native(update: Callable[..., Any]) -> Any:
    @cuda_func
    def atomic(ary: Any, idx: Any, val: Any) -> Any:
        return update(ary, _index(idx), val)

    return atomic


def _by_retrying(combine: Callable[[Any, Any], Any]) -> Any:
    """The atomic that stores `combine(old, val)`, for an update that no device has."""

    @cuda_func
    def atomic(ary: Any, idx: Any, val: Any) -> Any:
        element, index = ary.dtype.type, _index(idx)
        old = language.atomic_load(ary, index)
        while True:
            new = element(combine(old, element(val)))
            met = language.atomic_compare_exchange(ary, index, old, new)
            if bits_of(met) == bits_of(old):
                return old
            old = met

    return atomic


@cuda_func
def _step(old: Any, by: int, wraps: Any, to: Any) -> Any:
    return type(old)(to) if wraps else type(old)(old + by)


@cuda_func
def cas(ary: Any, idx: Any, old: Any, val: Any) -> Any:
    return language.atomic_compare_exchange(ary, _index(idx), old, val)


@cuda_func
def compare_and_swap(ary: Any, old: Any, val: Any) -> Any:
    return cas(ary, 0, old, val)


atomic = SimpleNamespace(
    add=_native(language.atomic_add),
    sub=_native(language.atomic_sub),
    min=_native(language.atomic_min),
    max=_native(language.atomic_max),
    and_=_native(language.atomic_and),
    or_=_native(language.atomic_or),
    xor=_native(language.atomic_xor),
    exch=_native(language.atomic_exchange),
    nanmin=_by_retrying(np.fmin),
    nanmax=_by_retrying(np.fmax),
    inc=_by_retrying(lambda old, limit: _step(old, 1, old >= limit, 0)),
    dec=_by_retrying(lambda old, limit: _step(old, -1, old == 0 or old > limit, limit)),
    cas=cas,
    compare_and_swap=compare_and_swap,
)
