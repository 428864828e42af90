"""NumPy's sorts of a long vector in host code.

A kernel sorts with a network, which keeps the lanes of a vector together but takes n log² n steps.
Host code has one lane, so it merges. These functions are in the kernel language.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from lanewise.arraylib import ordering
from lanewise.frontend.arrayvalues.ops import is_small
from lanewise.frontend.dialect import NATIVE
from lanewise.frontend.values import Compound, View
from lanewise.parallel.hostloops import library
from lanewise.parallel.hostloops.helpers import helper

_native_helper = partial(helper, dialect=NATIVE)
_merge_sort = _native_helper(library.merge_sort)
_precedes: Any = ordering._precedes


@_native_helper
def _sort_in_place(a: Any) -> None:
    _merge_sort(a, np.empty_like(a), _precedes)


@_native_helper
def _sort(a: Any) -> Any:
    result = np.array(a)
    _sort_in_place(result)
    return result


@_native_helper
def _argsort(a: Any) -> Any:
    keys, places = np.empty(len(a), a.dtype), np.empty(len(a), np.uint64)  # which never wrap
    for at in range(len(a)):
        keys[at], places[at] = a[at], at
    _merge_sort(places, np.empty_like(places), lambda p, q: _precedes(keys[p], keys[q]))
    return places.astype(np.int64)


_FUNCTIONS = {"sort": _sort, "argsort": _argsort}
_METHODS = {"sort": _sort_in_place, "argsort": _argsort}


def merge_sort_call(
    name: str, callee: Any, args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple | None:
    """The function and argument that replace this call of NumPy's, if it sorts a long vector."""
    is_method = isinstance(callee, Compound)
    if not (own := (_METHODS if is_method else _FUNCTIONS).get(name)):
        return None
    if kwargs not in ({}, {"kind": "stable"}, {"kind": "mergesort"}):
        return None
    match (*callee.items[1:], *args) if is_method else args:
        case [View(shape=[_]) as vector] if not is_small(vector.shape):
            return own, vector
    return None
