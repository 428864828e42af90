"""The eigenvalues and eigenvectors of a Hermitian matrix, by way of a real tridiagonal one.

No index depends on the data, so lanes stay together.
"""

import numpy as np

from lanewise.arraylib.rows import (
    follow,
    following,
    leading_phase,
    over,
    phase,
    raise_largest,
    rotate,
    scale_of,
    square,
    times,
)
from lanewise.language import detach
from lanewise.language.arrays import tabulate

_MOST_STEPS = 30  # for one eigenvalue; they converge cubically, and seldom more than 4 are needed


def decomposed(lower):
    """The rising eigenvalues, and their vectors' conjugates as rows. It reads one triangle."""

    def element(i, j):
        z = lower[max(i, j), min(i, j)]
        if lower.dtype.kind != "c":
            return z
        return complex(z.real, z.imag if i > j else -z.imag if i < j else type(z.imag)(0))

    n = len(lower)
    whole = tabulate((n, n), element)
    scale = scale_of(whole)
    m = tabulate((n, n), lambda i, j: over(detach(whole[i, j]), scale))
    nan_or_zero = (0 * m.sum()).real
    values, vectors = _diagonalised(m)
    values = values * scale + nan_or_zero
    for k in range(n):
        raise_largest(k, lambda i: -values[i], values[:, None], vectors)
    _add_slopes(whole, values, vectors)
    if lower.dtype.kind == "c":
        for k in range(n):
            vectors[k] *= np.conjugate(leading_phase(vectors[k]))
    return values, vectors


def _add_slopes(whole, values, vectors):
    """Changes no value. For gradients, it adds what a tiny change of the matrix would do."""
    turned = vectors @ whole @ vectors.conj().T  # it is diagonal

    def mixing(p, q):
        return over(turned[p, q], values[p] - values[q]) if p != q else turned.dtype.type(0)

    follow(vectors, tabulate(turned.shape, mixing) @ vectors)
    for k in range(len(values)):
        values[k] = following(values[k], turned[k, k].real)


def _diagonalised(m):
    """The eigenvalues in no order, and the vectors. It spoils `m`, whose scale must be near 1."""
    n, real = len(m), m.real.dtype
    eps, vectors, below = np.finfo(real).eps, np.eye(n, dtype=m.dtype), np.zeros(n, m.dtype)
    for k in range(n - 2):
        below[k] = _reflect(m, k, vectors)
    if n > 1:
        below[n - 2] = m[n - 1, n - 2]
    values, beside = np.diagonal(m).real.copy(), _made_real(below, vectors)
    for last in range(n - 1, 0, -1):
        for _ in range(_MOST_STEPS):
            negligible = eps / 2 * (abs(values[last - 1]) + abs(values[last]) + eps)
            if not abs(beside[last - 1]) > negligible:
                break
            _shifted_qr_step(values, beside, last, vectors)
    return values, vectors


def _made_real(below, vectors):
    """The elements under the diagonal, once each vector has been given a phase that suits."""
    if below.dtype.kind != "c":
        return below
    turn = below.dtype.type(1)
    for k in range(1, len(below)):
        turn = phase(turn * np.conjugate(phase(below[k - 1])))
        vectors[k] *= turn
    return abs(below)


def _reflect(m, k, vectors):
    """Householder's reflection that leaves one element under the diagonal in column `k`.

    Returns that element. Only the lower triangle of the rows after `k` is kept up to date.
    """
    n, zero = len(m), m.real.dtype.type(0)
    normal, change = np.zeros(n, m.dtype), np.zeros(n, m.dtype)
    first, rest = m[k + 1, k], zero
    for i in range(k + 2, n):
        normal[i] = m[i, k]
        rest += square(normal[i])
    is_needed = rest > np.finfo(m.real.dtype).tiny
    length = times(phase(first), np.sqrt(square(first) + rest))
    normal[k + 1] = first + length
    factor = 1 / (np.conjugate(length) * normal[k + 1]).real if is_needed else zero
    for i in range(k + 1, n):
        own, total = normal[i], times(normal[i], m[i, i].real)
        for j in range(k + 1, i):
            total += m[i, j] * normal[j]
            change[j] += np.conjugate(m[i, j]) * own
        change[i] = total
    along = zero
    for i in range(k + 1, n):
        along += (np.conjugate(normal[i]) * change[i]).real
    for i in range(k + 1, n):
        change[i] = times(change[i] - times(normal[i], factor * along / 2), factor)
        for j in range(k + 1, i + 1):
            m[i, j] -= normal[i] * np.conjugate(change[j]) + change[i] * np.conjugate(normal[j])
    for j in range(1, n):
        total = m.dtype.type(0)
        for i in range(k + 1, n):
            total += np.conjugate(normal[i]) * vectors[i, j]
        for i in range(k + 1, n):
            vectors[i, j] -= times(total, factor) * normal[i]
    return -length if is_needed else first


def _shifted_qr_step(values, beside, last, vectors):
    """One step on the rows up to `last`, with Wilkinson's shift.

    The shift is subtracted outright, so that a zero beside the diagonal needs no special care.
    """
    zero, one = values.dtype.type(0), values.dtype.type(1)
    gap, coupling = (values[last - 1] - values[last]) / 2, beside[last - 1] * beside[last - 1]
    shift = values[last] - coupling / (gap + np.copysign(np.sqrt(gap * gap + coupling), gap))
    pivot, cosine, sine = values[0] - shift, one, zero
    for i in range(last):
        right, own, following = cosine * beside[i], cosine * pivot, values[i + 1] - shift
        squares = pivot * pivot + beside[i] * beside[i]
        length, is_needed = np.sqrt(squares), squares > np.finfo(values.dtype).tiny
        if i > 0:
            beside[i - 1] = sine * length
        cosine, sine = (
            pivot / length if is_needed else one,
            beside[i] / length if is_needed else zero,
        )
        pivot = cosine * following - sine * right
        values[i] = own + sine * (cosine * right + sine * following) + shift
        rotate(vectors[i], vectors[i + 1], cosine, -sine)
    beside[last - 1], values[last] = sine * pivot, cosine * pivot + shift
