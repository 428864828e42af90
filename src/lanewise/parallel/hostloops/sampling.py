"""The random functions that are built on others, written as host code.

A `raise` makes Python run the loop again, as in `library`.
"""

from __future__ import annotations

import math
import operator
import random
from typing import Any

import numpy as np

#: The global generators' own methods, which a program cannot replace as it can a module's names.
_numpy: Any = np.random.mtrand._rand
_python: Any = random._inst
_randint, _fractions = _numpy.randint, _numpy.random_sample
_below, _fraction, _normal = _python._randbelow, _python.random, _python.gauss


def shuffle_list(items: Any, /) -> None:
    for at in range(len(items) - 1, 0, -1):
        other = _randint(at + 1)
        items[at], items[other] = items[other], items[at]


def shuffle_rows(rows: Any, /) -> None:
    if rows.size:
        rows[:] = rows[permutation_of_range(len(rows))]


def permutation_of_range(count: Any, /) -> Any:
    places = np.arange(operator.index(count))
    shuffle_list(places)
    return places


def permutation_of_rows(rows: Any, /) -> Any:
    return rows[permutation_of_range(len(rows))]


def choice_of_range(count: Any, /, size: Any = None, replace: Any = True, p: Any = None) -> Any:
    if operator.index(count) <= 0:
        raise ValueError
    if p is not None:
        return _weighted(count, size, replace, np.asarray(p, np.float64))
    if size is None:
        return _randint(count) if replace else int(permutation_of_range(count)[0])
    if replace:
        return _randint(0, count, size)
    if not 0 <= operator.index(size) <= count:
        raise ValueError
    return permutation_of_range(count)[:size].copy()


def _weighted(count: Any, size: Any, replace: Any, chances: Any) -> Any:
    totals = np.cumsum(chances)
    if not (replace and chances.ndim == 1 and len(chances) == count and chances.min() >= 0):
        raise ValueError
    if not abs(totals[-1] - 1) < 1e-8:
        raise ValueError
    places = np.searchsorted(totals / totals[-1], _fractions(size), "right")
    return int(places) if size is None else places


def choice_of_items(items: Any, /, size: Any = None, replace: Any = True, p: Any = None) -> Any:
    vector = np.asarray(items)
    if vector.ndim != 1:
        raise ValueError
    return vector[choice_of_range(len(vector), size, replace, p)]


def _uniform(a: Any, b: Any) -> Any:
    return a + (b - a) * _fraction()


def _gauss(mu: Any, sigma: Any) -> Any:
    return mu + _normal(0.0, 1.0) * sigma


def _expovariate(lambd: Any) -> Any:
    return -math.log(1.0 - _fraction()) / lambd


def _randrange(start: Any, stop: Any = None) -> int:
    if stop is None:
        return _below(operator.index(start))
    return operator.index(start) + _below(operator.index(stop) - operator.index(start))


def _randint_closed(a: Any, b: Any) -> int:
    return _randrange(a, b + 1)


def _choice(seq: Any) -> Any:
    return seq[_below(len(seq))]


def _shuffle(x: Any) -> None:
    for at in range(len(x) - 1, 0, -1):
        other = _below(at + 1)
        x[at], x[other] = x[other], x[at]


#: The functions of the module `random`, by name.
OF_PYTHON = {
    "uniform": _uniform,
    "gauss": _gauss,
    "expovariate": _expovariate,
    "randrange": _randrange,
    "randint": _randint_closed,
    "choice": _choice,
    "shuffle": _shuffle,
}
