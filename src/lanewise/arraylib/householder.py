"""Householder's reflections, with LAPACK's signs. Each matrix here holds its vectors as rows.

Reflection `k` is `I - factor * outer(normal, conj(normal))`, where the normal starts at place `k`.
"""

import numpy as np

from lanewise.arraylib.rows import fold_from, over, places, size, square
from lanewise.language import detach


def make_normal(x, k):
    """Replaces `x[k:]` by the normal of a reflection that takes a real multiple of axis `k` to it.

    Returns that multiple, and the reflection's factor.
    """
    largest = fold_from(np.maximum, k, x.real, lambda i: size(x[i]))
    is_zero, one = largest == 0, type(largest)(1)
    scale = one if is_zero else detach(largest)
    for i in places(k, x):
        x[i] = over(x[i], scale)
    squares = fold_from(np.add, k, x.real, lambda i: square(x[i]))
    length = -np.copysign(np.sqrt(one if is_zero else squares), x[k].real)
    gap = x[k] - length
    inverse, x[k] = over(np.conjugate(gap), square(gap)), 1
    for i in places(k + 1, x):
        x[i] *= inverse
    return (x.real[k] * 0, gap * 0) if is_zero else (length * scale, over(-gap, length))


def reflect(x, normal, factor, k):
    along = factor * fold_from(np.add, k, x, lambda i: np.conjugate(normal[i]) * x[i])
    for i in places(k, x):
        x[i] -= along * normal[i]


def clear_column(columns, k):
    """One step of QR. Column `k` becomes a normal. Returns R's diagonal element, and the factor."""
    length, factor = make_normal(columns[k], k)
    for j in range(k + 1, len(columns)):
        reflect(columns[j], columns[k], np.conjugate(factor), k)
    return length, factor


def multiply(vectors, normals, factors, count, offset=0, first=0):
    """Multiplies the vectors from `first` on by the product of the first `count` reflections.

    These start at the place `offset`. Each meets every vector in turn, so that the work overlaps.
    """
    for k in range(count - 1, -1, -1):
        for j in range(first, len(vectors)):
            reflect(vectors[j], normals[k], factors[k], k + offset)


def factorised(a):
    """Q and R."""
    columns, count = a.T.copy(), min(a.shape)
    factors, signs = np.empty(count, a.dtype), np.empty(count, a.real.dtype)
    upper = np.zeros((count, a.shape[1]), a.dtype)
    for k in range(count):
        is_done = columns[k, k].imag == 0
        for i in range(k + 1, len(a)):
            is_done &= columns[k, i] == 0
        length, factors[k] = clear_column(columns, k)
        # LAPACK skips a column that is done. Undoing the change of sign keeps the derivatives.
        signs[k] = -1 if is_done and length != 0 else 1
        upper[k, k] = signs[k] * length
        for j in range(k + 1, len(columns)):
            upper[k, j] = signs[k] * columns[j, k]
    basis = np.zeros((count, len(a)), a.dtype)
    for k in range(count - 1, -1, -1):
        basis[k, k] = signs[k]
        for j in range(k, count):  # the reflection leaves the earlier vectors as they are
            reflect(basis[j], columns[k], factors[k], k)
    return basis.T.copy(), upper


def completed(vectors):
    """A square matrix with orthonormal rows, of which these are the first."""
    count, length = vectors.shape
    result = np.eye(length, dtype=vectors.dtype)
    if count < length:
        normals, factors = vectors.copy(), np.empty(count, vectors.dtype)
        for k in range(count):
            factors[k] = clear_column(normals, k)[1]
        multiply(result, normals, factors, count, first=count)
    result[:count] = vectors
    return result
