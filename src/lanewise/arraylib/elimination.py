"""Gaussian elimination, with partial pivoting."""

import numpy as np

from lanewise.arraylib.rows import places, raise_largest, size, subtract_rows
from lanewise.language import with_slope


def eliminate(a, *others):
    """Replaces `a` by its LU factors, and exchanges the rows of the other matrices with its own.

    Returns whether the number of exchanges is odd.
    """
    n, is_odd = len(a), False
    for k in range(n):
        is_odd ^= _raise_pivot(k, a, others)
        for i in range(k + 1, n):
            factor = a[i, k] / a[k, k] if a[k, k] != 0 else a[k, k]
            a[i, k] = factor = _marked(factor, a[i, k], 0 if a[k, k] != 0 else np.nan)
            for j in places(k + 1, a):
                a[i, j] -= factor * a[k, j]
    return is_odd


def _raise_pivot(k, a, others):
    return raise_largest(k, lambda i: size(a[i, k]), a, *others)


def _marked(factor, element, slope):
    """Past a pivot of zero the steps have no derivative, and `slope` is NaN."""
    if isinstance(factor, np.complexfloating):
        real, imag = (
            _marked(factor.real, element.real, slope),
            _marked(factor.imag, element.imag, slope),
        )
        return complex(real, imag)
    return with_slope(factor, element, slope)


def substitute(factors, x):
    """Solves for each column of `x`, in place, given what `eliminate` has left of both."""
    n = len(factors)
    for k in range(n):
        _subtract_known(factors[k], x, k, 0, k)
    for k in range(n - 1, -1, -1):
        if factors[k, k] == 0:
            raise np.linalg.LinAlgError(f"the {n} by {n} matrix is singular: pivot {k} is zero")
        _subtract_known(factors[k], x, k, k + 1, n)
        for j in range(x.shape[1]):
            x[k, j] /= factors[k, k]


def _subtract_known(weights, x, k, first, stop):
    subtract_rows(x[k], lambda i: weights[i], x, first, stop)
