"""The eigenvalues and eigenvectors of a symmetric matrix, by way of a tridiagonal one.

The matrix's largest element must be near 1. No index depends on the data, so lanes stay together.
"""

import numpy as np

_MOST_STEPS = 30  # for one eigenvalue; they converge cubically, and seldom more than 4 are needed


def rotate(one, other, cosine, sine):
    for k in range(len(one)):
        x, y = one[k], other[k]
        one[k], other[k] = cosine * x - sine * y, sine * x + cosine * y


def diagonalised(m):
    """The eigenvalues, in no order, and a matrix whose rows are their vectors. It spoils `m`."""
    n, eps = len(m), np.finfo(m.dtype).eps
    vectors, beside = np.eye(n, dtype=m.dtype), np.zeros(n, m.dtype)
    for k in range(n - 2):
        beside[k] = _reflect(m, k, vectors)
    if n > 1:
        beside[n - 2] = m[n - 1, n - 2]
    values = np.diagonal(m).copy()
    for last in range(n - 1, 0, -1):
        for _ in range(_MOST_STEPS):
            negligible = eps / 2 * (abs(values[last - 1]) + abs(values[last]) + eps)
            if not abs(beside[last - 1]) > negligible:
                break
            _shifted_qr_step(values, beside, last, vectors)
    return values, vectors


def _reflect(m, k, vectors):
    """Householder's reflection that leaves one element under the diagonal in column `k`.

    Returns that element. Only the lower triangle of the rows after `k` is kept up to date.
    """
    n, zero = len(m), m.dtype.type(0)
    normal, change = np.zeros(n, m.dtype), np.zeros(n, m.dtype)
    first, rest = m[k + 1, k], zero
    for i in range(k + 2, n):
        normal[i] = m[i, k]
        rest += normal[i] * normal[i]
    is_needed = rest > np.finfo(m.dtype).tiny
    length = np.copysign(np.sqrt(first * first + rest), first)
    normal[k + 1] = first + length
    factor = 1 / (length * normal[k + 1]) if is_needed else zero
    for i in range(k + 1, n):
        own, total = normal[i], m[i, i] * normal[i]
        for j in range(k + 1, i):
            total += m[i, j] * normal[j]
            change[j] += m[i, j] * own
        change[i] = total
    along = zero
    for i in range(k + 1, n):
        along += normal[i] * change[i]
    for i in range(k + 1, n):
        change[i] = factor * (change[i] - factor * along / 2 * normal[i])
        for j in range(k + 1, i + 1):
            m[i, j] -= normal[i] * change[j] + change[i] * normal[j]
    for j in range(1, n):
        total = zero
        for i in range(k + 1, n):
            total += normal[i] * vectors[i, j]
        for i in range(k + 1, n):
            vectors[i, j] -= factor * total * normal[i]
    return -length if is_needed else first


def _shifted_qr_step(values, beside, last, vectors):
    """One step on the rows up to `last`, with Wilkinson's shift.

    The shift is subtracted outright, so that a zero beside the diagonal needs no special care.
    """
    zero, one = values.dtype.type(0), values.dtype.type(1)
    gap, square = (values[last - 1] - values[last]) / 2, beside[last - 1] * beside[last - 1]
    shift = values[last] - square / (gap + np.copysign(np.sqrt(gap * gap + square), gap))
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
