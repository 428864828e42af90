"""`cuda.atomic`. Each function returns the element's old value."""

from __future__ import annotations

import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from lanewise import language
from lanewise.compat.cuda.dialect import cuda_func
from lanewise.frontend.context import Context
from lanewise.frontend.intrinsics.table import function
from lanewise.frontend.values import View
from lanewise.language import bitcast
from lanewise.mathlib.bits import bits_of

__all__ = ["atomic"]


def _stored_type(ary: Any) -> Any:
    """The dtype of the memory under an array, if that is a view of it as another of its size."""
    return None


@function(_stored_type)
def _buffers_type(context: Context, ary: Any) -> Any:
    if not isinstance(ary, View) or ary.dtype.kind not in "iuf":
        return None
    stored = ary.first.type.dtype
    return stored if stored != ary.dtype and stored.itemsize == ary.dtype.itemsize else None


@cuda_func
def _index(index: Any) -> Any:
    """Numba casts a lone index, so programs pass it the float that `math.floor` gives."""
    return index if isinstance(index, tuple) else np.int64(index)


@cuda_func
def cas(ary: Any, idx: Any, old: Any, val: Any) -> Any:
    stored = _stored_type(ary)
    if stored is None:
        return language.atomic_compare_exchange(ary, _index(idx), old, val)
    expected, desired = bitcast(ary.dtype.type(old), stored), bitcast(ary.dtype.type(val), stored)
    met = language.atomic_compare_exchange(ary.view(stored), _index(idx), expected, desired)
    return bitcast(met, ary.dtype)


@cuda_func
def compare_and_swap(ary: Any, old: Any, val: Any) -> Any:
    return cas(ary, 0, old, val)


def _atomic(combine: Callable[[Any, Any], Any], native: Callable[..., Any] | None = None) -> Any:
    """The atomic that stores `combine(old, val)`. Where no native one fits, it retries a swap."""

    @cuda_func
    def atomic(ary: Any, idx: Any, val: Any) -> Any:
        if native is not None and _stored_type(ary) is None:
            return native(ary, _index(idx), val)
        element = ary.dtype.type
        old = cas(ary, idx, 0, 0)  # which changes nothing
        while True:
            met = cas(ary, idx, old, element(combine(old, element(val))))
            if bits_of(met) == bits_of(old):
                return old
            old = met

    return atomic


@cuda_func
def _step(old: Any, by: int, wraps: Any, to: Any) -> Any:
    return type(old)(to) if wraps else type(old)(old + by)


atomic = SimpleNamespace(
    add=_atomic(operator.add, language.atomic_add),
    sub=_atomic(operator.sub, language.atomic_sub),
    min=_atomic(lambda old, new: new if new < old else old, language.atomic_min),
    max=_atomic(lambda old, new: new if new > old else old, language.atomic_max),
    and_=_atomic(operator.and_, language.atomic_and),
    or_=_atomic(operator.or_, language.atomic_or),
    xor=_atomic(operator.xor, language.atomic_xor),
    exch=_atomic(lambda old, new: new, language.atomic_exchange),
    nanmin=_atomic(np.fmin),
    nanmax=_atomic(np.fmax),
    inc=_atomic(lambda old, limit: _step(old, 1, old >= limit, 0)),
    dec=_atomic(lambda old, limit: _step(old, -1, old == 0 or old > limit, limit)),
    cas=cas,
    compare_and_swap=compare_and_swap,
)
