"""The singular value decomposition of a square matrix, by Golub and Kahan's method.

Reflections make the matrix real and bidiagonal, and QR steps make that diagonal. No index depends
on the data, so lanes stay together.
"""

import numpy as np

from lanewise.arraylib.householder import clear_column, make_normal, multiply
from lanewise.arraylib.rows import places, raise_largest, rotate, subtract_rows

_MOST_STEPS = 500  # for one value; they converge cubically, and seldom more than 4 are needed


def decomposed(columns):
    """The falling singular values, Vh, and the transpose of U.

    It spoils `columns`, the transpose of the matrix, whose scale must be near 1.
    """
    n, real = len(columns), columns.real.dtype
    nan_or_zero = (0 * columns.sum()).real
    values, beside = np.empty(n, real), np.zeros(n, real)
    normals, factors = np.zeros((n, n), columns.dtype), np.zeros((2, n), columns.dtype)
    for k in range(n):
        values[k], factors[0, k] = clear_column(columns, k)
        if k + 1 < n:
            beside[k], factors[1, k] = _clear_row(columns, k, normals[k])
    left, right = _diagonalise(values, beside)
    vh, ut = (right + nan_or_zero).astype(columns.dtype), (left + nan_or_zero).astype(columns.dtype)
    multiply(vh, normals, factors[1], n - 1, 1)
    multiply(ut, columns, factors[0], n)
    return values + nan_or_zero, vh, ut


def _clear_row(columns, k, normal):
    """Leaves one element after the diagonal in row `k`. Returns that, and the factor."""
    n = len(columns)
    for j in range(k + 1, n):
        normal[j] = columns[j, k]
    length, factor = make_normal(normal, k + 1)
    change = np.zeros(n, columns.dtype)
    subtract_rows(change, lambda j: np.conjugate(normal[j]), columns, k + 1, n, k + 1)
    for j in range(k + 1, n):
        weight = np.conjugate(factor) * normal[j]
        for i in places(k + 1, change):
            columns[j, i] += weight * change[i]
    return length, factor


def _diagonalise(values, beside):
    """Replaces the diagonal by the falling singular values. Returns the left and right vectors."""
    n = len(values)
    left, right = np.eye(n, dtype=values.dtype), np.eye(n, dtype=values.dtype)
    for last in range(n - 1, 0, -1):
        steps = 0
        while _is_coupled(values, beside, last - 1) and steps < _MOST_STEPS:
            _qr_step(values, beside, last, left, right)
            steps += 1
        if steps == _MOST_STEPS:
            raise np.linalg.LinAlgError("the singular values did not converge")
    for k in range(n):
        raise_largest(k, lambda i: abs(values[i]), values[:, None], left, right)
        sign, values[k] = np.copysign(values.dtype.type(1), values[k]), abs(values[k])
        for j in range(n):
            left[k, j] *= sign
    return left, right


def _is_coupled(values, beside, i):
    eps = np.finfo(values.dtype).eps
    return abs(beside[i]) > eps * (abs(values[i]) + abs(values[i + 1]) + eps)


def _rotation(x, y):
    """The cosine and the sine of the direction of `(x, y)`, and its length."""
    squares = x * x + y * y
    length, is_needed = np.sqrt(squares), squares > np.finfo(type(x)).tiny
    return (x / length, y / length, length) if is_needed else (type(x)(1), type(x)(0), x)


def _block_and_shift(values, beside, last):
    """The first row of the coupled block that ends at `last`, and the shift for it.

    The shift is the smaller singular value of the block's last two rows. It is zero if the diagonal
    nearly has a zero, which a shift cannot pass, and which a step without one moves to the end.
    """
    first, least = 0, abs(values[0])
    for i in range(last):
        is_coupled, own = _is_coupled(values, beside, i), abs(values[i + 1])
        first, least = (first, min(least, own)) if is_coupled else (i + 1, own)
    x, y, square = abs(values[last - 1]), abs(values[last]), beside[last - 1] * beside[last - 1]
    shift = 2 * x * y / (np.sqrt((x + y) * (x + y) + square) + np.sqrt((x - y) * (x - y) + square))
    return first, shift if least > np.finfo(values.dtype).eps * shift else type(shift)(0)


def _qr_step(values, beside, last, left, right):
    """Chases a bulge down the block. Without a shift nothing cancels, as Demmel and Kahan show."""
    first, shift = _block_and_shift(values, beside, last)
    x = y = pivot = above = type(shift)(0)
    for i in range(last):
        if i >= first:
            own, after, below = values[i], beside[i], values[i + 1]
            if i == first:
                pivot, above, y = own, after, after
                x = (abs(own) - shift) * (np.copysign(type(own)(1), own) + shift / own)
            cosine, sine, _ = _rotation(x, y) if shift != 0 else _rotation(pivot, above)
            if i > 0:
                beside[i - 1] = cosine * x + sine * y if i > first else 0
            rotate(right[i], right[i + 1], cosine, -sine)
            x, y, pivot = cosine * own + sine * after, sine * below, cosine * below
            after = cosine * after - sine * own if shift != 0 else type(shift)(0)
            cosine, sine, values[i] = _rotation(x, y)
            rotate(left[i], left[i + 1], cosine, -sine)
            x, values[i + 1] = cosine * after + sine * pivot, cosine * pivot - sine * after
            if i + 1 < last:
                above = beside[i + 1]
                y, beside[i + 1] = sine * above, cosine * above
    beside[last - 1] = x
