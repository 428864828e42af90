"""The singular value decomposition of a matrix of any shape, and least squares.

A wide matrix is transposed, and QR reduces a tall one to a square. The steps are detached, since
they have no derivative where the rank is not full. Gradients come from a formula instead.
"""

from typing import Any, NamedTuple

import numpy as np

from lanewise.arraylib import bidiagonal
from lanewise.arraylib.householder import clear_column, completed, multiply, reflect
from lanewise.arraylib.rows import follow, following, leading_phase, over, scale_of, times
from lanewise.language import detach
from lanewise.language.arrays import tabulate


class _Factors(NamedTuple):
    """The tall form of a matrix is `long.T * values @ short`, and `long.T` is `Q @ inner.T`.

    Q is the product of the reflections with these `normals` and `factors`, or 1 for a square.
    """

    values: Any
    short: Any
    long: Any
    inner: Any
    normals: Any
    factors: Any
    is_dropped: Any


def _factorised(a, rcond=None):
    """With an `rcond`, the values up to that fraction of the largest are marked as dropped."""
    (rows, columns), scale = a.shape, scale_of(a)
    n, m = min(a.shape), max(a.shape)
    given = tabulate((n, m), lambda i, j: over(a[j, i] if rows >= columns else a[i, j], scale))
    normals, factors = tabulate((n, m), lambda i, j: detach(given[i, j])), np.zeros(n, a.dtype)
    square = normals[:, :n].copy()
    if m > n:
        for k in range(n):
            length, factors[k] = clear_column(normals, k)
            for i in range(n):
                square[k, i] = normals[k, i] if i < k else length if i == k else 0
    values, short, inner = bidiagonal.decomposed(square)
    long = np.zeros((n, m), a.dtype)
    long[:, :n] = inner
    if m > n:
        multiply(long, normals, factors, n)
    is_dropped = np.zeros(n, bool) if rcond is None else values <= rcond * values[:1]
    _add_slopes(given, values, short, long, is_dropped)
    return _Factors(values * scale, short, long, inner, normals, factors, is_dropped)


def _add_slopes(columns, values, short, long, is_dropped):
    """Changes no value. For gradients, it adds what a tiny change of `columns` would do.

    The vectors of a dropped value get no slopes, which might be infinite.
    """
    n, m = columns.shape
    images = short.conj() @ columns
    turned = images @ long.conj().T  # it is diagonal

    def mixing(q, p, own, other):
        """How much of vector `p` is added to vector `q`."""
        both = times(turned[q, p], values[own]) + times(np.conjugate(turned[p, q]), values[other])
        gap = (values[q] - values[p]) * (values[q] + values[p])
        return over(both, gap) if p != q and not is_dropped[q] else turned.dtype.type(0)

    of_short = tabulate((n, n), lambda q, p: np.conjugate(mixing(q, p, p, q))) @ short
    of_long = tabulate((n, n), lambda q, p: mixing(q, p, q, p)) @ long
    inverses = np.where(is_dropped, 0, 1 / values)
    if m > n:
        of_long += (images - turned @ long) * inverses[:, None]
    if columns.dtype.kind == "c":
        of_long += (1j * (np.diagonal(turned).imag * inverses))[:, None] * long
    follow(short, of_short)
    follow(long, of_long)
    for k in range(n):
        values[k] = following(values[k], turned[k, k].real)


def _sides(a, short, long, is_full=False):
    """U and Vh."""
    m, n = a.shape
    rows, columns = (m, n) if is_full else (len(short), len(short))
    return (
        tabulate((m, rows), lambda i, k: long[k, i] if m >= n else short[k, i]),
        tabulate((columns, n), lambda k, j: short[k, j] if m >= n else long[k, j]),
    )


def values_of(a):
    return _factorised(a).values


def decomposed(a, is_full):
    """U, the singular values and Vh."""
    values, short, long = _factorised(a)[:3]
    for k in range(len(values)):
        turn = leading_phase(short[k])
        short[k] *= np.conjugate(turn)
        long[k] *= turn
    u, vh = _sides(a, short, completed(long) if is_full else long, is_full)
    return u, values, vh


def _inverse(a, parts):
    """Two matrices whose product is the pseudo-inverse."""
    u, vh = _sides(a, parts.short, parts.long)
    return vh.T.conj() * np.where(parts.is_dropped, 0, 1 / parts.values), u.T.conj()


def pseudo_inverse(a, rcond):
    first, second = _inverse(a, _factorised(a, rcond))
    return first @ second


def least_squares(a, b, rcond):
    """The solution for each column of `b`, the rank and the singular values.

    Reflecting `b` is quicker than finding the long vectors, so only gradients compute those.
    """
    (m, n), parts = a.shape, _factorised(a, rcond)
    values, short, _, inner, normals, factors, is_dropped = parts
    count = len(values)
    result = np.empty((n, b.shape[1]), np.result_type(a.dtype, b.dtype))
    for j in range(b.shape[1]):
        x = np.zeros(max(m, n), result.dtype)
        x[:m] = b[:, j]
        if m > n:
            for k in range(n):
                reflect(x, normals[k], np.conjugate(factors[k]), k)
        u, vh = (inner, short) if m >= n else (short, inner)
        x[:count] = np.where(is_dropped, 0, u.conj() @ x[:count] / values) @ vh.conj()
        if m < n:
            for k in range(m - 1, -1, -1):
                reflect(x, normals[k].conj(), np.conjugate(factors[k]), k)
        for i in range(n):
            result[i, j] = detach(x[i])
    first, second = _inverse(a, parts)
    follow(result, first @ (second @ b))
    return result, count - is_dropped.sum(), values
