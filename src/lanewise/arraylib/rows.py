"""The operations on numbers and rows that the factorisations of a matrix share.

No index depends on the data, so lanes stay together, and a small matrix stays in registers.
"""

import numpy as np

from lanewise.arraylib.reducing import PARTS, fold
from lanewise.language import detach, with_slope
from lanewise.language.arrays import is_constant, tabulate
from lanewise.language.ranges import independent_range


def square(z):
    """The square of a number's magnitude."""
    return z.real * z.real + z.imag * z.imag if isinstance(z, np.complexfloating) else z * z


def size(z):
    """A magnitude that is cheap and cannot overflow. It is within a factor of 1.5 of `abs`."""
    return np.maximum(abs(z.real), abs(z.imag)) if isinstance(z, np.complexfloating) else abs(z)


def times(z, real):
    """`z * real`, with half the work of a product of complex numbers."""
    return complex(z.real * real, z.imag * real) if isinstance(z, np.complexfloating) else z * real


def over(z, real):
    return complex(z.real / real, z.imag / real) if isinstance(z, np.complexfloating) else z / real


def phase(z):
    """The number of magnitude 1 in the direction of `z`, even if that is zero."""
    if not isinstance(z, np.complexfloating):
        return np.copysign(type(z)(1), z)
    near_one = over(z, size(z)) if z != 0 else type(z)(1)
    return over(near_one, np.sqrt(square(near_one)))


def following(z, change):
    """`z`, with the derivative of `change`. Only gradients compute `change`."""
    real = with_slope(z.real, change.real, 1)
    is_complex = isinstance(z, np.complexfloating)
    return complex(real, with_slope(z.imag, change.imag, 1)) if is_complex else real


def follow(matrix, changes):
    for i in range(len(matrix)):
        for j in range(matrix.shape[1]):
            matrix[i, j] = following(matrix[i, j], changes[i, j])


def scale_of(a):
    """A constant that brings the elements near 1, so that their squares stay in range."""
    largest = detach(tabulate(a.shape, lambda *at: size(a[at])).max()) if a.size else 0
    return largest if largest > 0 else a.real.dtype.type(1)


def _is_short(a):
    return is_constant(len(a)) and len(a) <= PARTS


def places(start, row):
    """The places from `start` on, for a loop whose trips are independent."""
    return range(start, len(row)) if _is_short(row) else independent_range(start, len(row))


def fold_from(combine, start, row, term):
    """Combines zero and `term(i)`, for the places of `row` from `start` on."""
    result = row.dtype.type(0)
    if not (_is_short(row) and len(row) < PARTS):
        return fold(combine, tabulate(max(len(row) - start, 0), lambda i: term(start + i)), result)
    for i in range(start, len(row)):
        result = combine(result, term(i))
    return result


def subtract_rows(target, weight, rows, first, stop, start=0):
    """Subtracts `weight(i) * rows[i]` for each `i` in `range(first, stop)`, from a column on.

    Four rows at a time share each load and store of `target`. The order is that of one at a time.
    """
    rest = first if _is_short(rows) else stop - (stop - first) % 4
    if not _is_short(rows):
        for i in range(first, rest, 4):
            a, b, c, d = weight(i), weight(i + 1), weight(i + 2), weight(i + 3)
            for j in places(start, target):
                half = target[j] - a * rows[i, j] - b * rows[i + 1, j]
                target[j] = half - c * rows[i + 2, j] - d * rows[i + 3, j]
    for i in range(rest, stop):
        a = weight(i)
        for j in places(start, target):
            target[j] -= a * rows[i, j]


def rotate(one, other, cosine, sine):
    for k in places(0, one):
        x, y = one[k], other[k]
        one[k], other[k] = times(x, cosine) - times(y, sine), times(x, sine) + times(y, cosine)


def raise_largest(k, key, *matrices):
    """Exchanges row `k` of each matrix with the row `i` from there on whose `key(i)` is largest.

    Returns whether that is another row.
    """
    n, best, largest = len(matrices[0]), k, key(k)
    for i in range(k + 1, n):
        if key(i) > largest:
            best, largest = i, key(i)
    for i in range(k + 1, n):
        if i == best:
            for matrix in matrices:
                for j in places(0, matrix[k]):
                    matrix[k, j], matrix[i, j] = matrix[i, j], matrix[k, j]
    return best != k


def leading_phase(vector):
    """The phase of a large element. Dividing by it makes an eigenvector a function of its matrix.

    An earlier element wins unless a later one is clearly larger, so rounding does not break ties.
    """
    leading = vector.dtype.type(0)
    for k in range(len(vector)):
        leading = vector[k] if square(vector[k]) > 1.3 * square(leading) else leading
    return phase(leading)
