"""Carries the vectors in a list between Python and the heap.

A vector's elements are at the end of its list's row, one in each word, and its item has their place
and number (see `records.vector_class`). A loop never changes them, so a vector that Python gave
goes back as the same object.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from lanewise.parallel.hostloops.records import CLASSES, Layout, vector_class

#: The arrays that Python has given, by their places and lengths in a row.
Given = dict[tuple[int, int], np.ndarray]


def layout_of_vectors(items: list[Any]) -> Layout | None:
    """None unless they are NumPy's vectors of one real type. An empty one would have no place."""
    dtypes = {x.dtype if type(x) is np.ndarray and x.ndim == 1 and len(x) else None for x in items}
    dtype = dtypes.pop() if len(dtypes) == 1 else None
    if dtype is None or dtype.type not in CLASSES or dtype.kind == "c" or not dtype.isnative:
        return None
    return Layout((frozenset([int]),) * 2, (vector_class(dtype), (), ()))


def store(items: list[np.ndarray], row: np.ndarray, start: int) -> Given:
    """Puts their elements in a row, from `start` on."""
    lengths = np.fromiter(map(len, items), np.int64, len(items))
    elements = np.concatenate(items)
    _as_numbers(row, elements.dtype)[start : start + len(elements)] = elements
    starts = start + lengths.cumsum() - lengths
    return dict(zip(zip(starts.tolist(), lengths.tolist(), strict=True), items, strict=True))


def restored(
    row: np.ndarray, given: Given, element: type, places: Iterable[tuple[int, int]]
) -> list[np.ndarray]:
    """The array for each of some places and lengths."""
    numbers = _as_numbers(row, element)
    return [
        given[at, n] if given and (at, n) in given else numbers[at : at + n].astype(element)
        for at, n in places
    ]


def _as_numbers(row: np.ndarray, dtype: Any) -> np.ndarray:
    return row.view(np.float64) if np.dtype(dtype).kind == "f" else row
