"""Linear algebra for small matrices.

No index depends on the data, so the loops can be unrolled and the matrices stay in registers.
"""

from typing import Any, NamedTuple

import numpy as np

from lanewise.arraylib.axes import floating, widened
from lanewise.arraylib.tridiagonal import diagonalised, rotate
from lanewise.errors import CompileError
from lanewise.language import detach, with_slope
from lanewise.language.arrays import is_constant, tabulate, with_short_axes

__all__ = [
    "cholesky",
    "cond",
    "det",
    "eigh",
    "eigvalsh",
    "inv",
    "lstsq",
    "matrix_power",
    "matrix_rank",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
]

_MOST_SWEEPS = 30  # Jacobi's method converges quadratically, and seldom needs more than 6


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class QRResult(NamedTuple):
    Q: Any
    R: Any


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


def _matrix(a, may_be_complex=True):
    a = widened(floating(with_short_axes(a)))
    if a.ndim != 2:
        raise CompileError(
            f"this needs one matrix, and got an array with {a.ndim} axes",
            help="index the other axes, or loop over them",
        )
    if a.dtype.kind == "c" and not may_be_complex:
        raise CompileError("in a kernel, this needs a real matrix", help="use `.real`")
    return a


def _square(a, may_be_complex=True):
    a = _matrix(a, may_be_complex)
    if a.shape[0] != a.shape[1]:
        raise np.linalg.LinAlgError(f"the matrix must be square, and has the shape {a.shape}")
    return a


def _exchange_if(test, one, other):
    for k in range(len(one)):
        a, b = one[k], other[k]
        one[k], other[k] = b if test else a, a if test else b


def _eliminate(a, b):
    """Makes `a` upper triangular, with partial pivoting, and treats the rows of `b` alike.

    Returns whether the number of exchanges is odd.
    """
    n, is_odd = len(a), False
    for k in range(n):
        for i in range(k + 1, n):
            is_larger = abs(a[i, k]) > abs(a[k, k])
            _exchange_if(is_larger, a[k], a[i])
            if b is not None:
                _exchange_if(is_larger, b[k], b[i])
            is_odd ^= is_larger
        for i in range(k + 1, n):
            factor = a[i, k] / a[k, k] if a[k, k] != 0 else a[k, k]
            if a.dtype.kind == "f":  # past a pivot of zero, these steps have no derivative
                factor = with_slope(factor, a[i, k], 0 if a[k, k] != 0 else np.nan)
            for j in range(k + 1, n):
                a[i, j] -= factor * a[k, j]
            if b is not None:
                for j in range(b.shape[1]):
                    b[i, j] -= factor * b[k, j]
    return is_odd


def det(a):
    a = _square(a)
    n = len(a) if is_constant(a.shape) and a.shape[0] == a.shape[1] else None
    if n == 2:
        return a[0, 0] * a[1, 1] - a[0, 1] * a[1, 0]
    if n == 3:
        return a[0] @ np.cross(a[1], a[2])
    upper = a.copy()
    result = a.dtype.type(-1 if _eliminate(upper, None) else 1)
    for k in range(len(a)):
        result *= upper[k, k]
    return result


def slogdet(a):
    upper = _square(a, may_be_complex=False).copy()
    sign = upper.dtype.type(-1 if _eliminate(upper, None) else 1)
    pivots = np.diagonal(upper)
    return SlogdetResult(sign * np.sign(pivots).prod() + 0, np.log(abs(pivots)).sum())


def solve(a, b):
    a, b = _square(a), floating(with_short_axes(b))
    if b.ndim > 2:
        raise CompileError("`solve` needs a vector or a matrix second", help="index the other axes")
    assert len(a) == len(b), f"the shapes {a.shape} and {b.shape} do not fit a linear system"
    dtype = np.result_type(a.dtype, b.dtype)
    upper, result = a.astype(dtype), b.astype(dtype)
    x, n = result if b.ndim == 2 else result[:, None], len(a)
    _eliminate(upper, x)
    for k in range(n - 1, -1, -1):
        if upper[k, k] == 0:
            raise np.linalg.LinAlgError(f"the {n} by {n} matrix is singular: pivot {k} is zero")
        for j in range(x.shape[1]):
            rest = x[k, j]
            for i in range(k + 1, n):
                rest -= upper[k, i] * x[i, j]
            x[k, j] = rest / upper[k, k]
    return result


def inv(a):
    a = _square(a)
    return solve(a, np.eye(len(a), dtype=a.dtype))


def matrix_power(a, n):
    base = _square(a) if np.asarray(a).dtype.kind in "fc" else with_short_axes(a)
    assert n >= 0, f"the power is {n}; in a kernel, take the power of the inverse"
    result, square, left = np.eye(len(base), dtype=base.dtype), base.copy(), n
    while left:
        if left & 1:
            result = result @ square
        square, left = square @ square, left >> 1
    return result


def cholesky(a, *, upper=False):
    a = _square(a).T.conj() if upper else _square(a)
    lower = np.zeros_like(a)
    for i in range(len(a)):
        for j in range(i + 1):
            rest = a[i, j]
            for k in range(j):
                rest -= lower[i, k] * np.conjugate(lower[j, k])
            if j < i:
                lower[i, j] = rest / lower[j, j]
            elif rest.real <= 0:
                raise np.linalg.LinAlgError(
                    f"the matrix is not positive definite: pivot {i} is {rest.real}"
                )
            else:
                lower[i, j] = np.sqrt(rest.real)
    return lower.T.conj() if upper else lower


def qr(a):
    """By Householder's reflections, with LAPACK's signs."""
    a = _matrix(a, may_be_complex=False)
    size, scale = min(a.shape), _scale(a)
    upper, normals = a / scale, np.zeros((size, len(a)), a.dtype)
    for k in range(size):
        normal = normals[k]
        for i in range(k + 1, len(a)):
            normal[i] = upper[i, k]
        if normal.any():
            normal[k] = upper[k, k]
            normal /= _scale(normal)
            normal[k] += np.copysign(np.sqrt(normal @ normal), normal[k])
            normal /= np.sqrt(normal @ normal)
            _reflect(upper, normal)
    basis = np.eye(len(a), size, dtype=a.dtype)
    for k in range(size - 1, -1, -1):
        _reflect(basis, normals[k])
    return QRResult(basis, np.triu(upper[:size]) * scale)


def _reflect(matrix, normal):
    for j in range(matrix.shape[1]):
        matrix[:, j] -= 2 * (normal @ matrix[:, j]) * normal


def _jacobi_rotation(first, second, between, is_needed):
    """The cosine and the tangent of the rotation that makes a symmetric 2 by 2 matrix diagonal."""
    gap = (second - first) / 2
    tangent = between / (gap + np.copysign(np.sqrt(gap * gap + between * between), gap))
    tangent = tangent if is_needed else type(tangent)(0)
    return 1 / np.sqrt(1 + tangent * tangent), tangent


def _rotate_slopes(one, other, between, gap):
    """Changes no value. For gradients, it is the tiny rotation that a tiny `between` would need."""
    for k in range(len(one)):
        x, y = one[k], other[k]
        one[k], other[k] = with_slope(x, between, -y / gap), with_slope(y, between, x / gap)


def _scale(a):
    """A number that brings the elements near 1, so that their squares stay in range."""
    largest = abs(a).max()
    return largest if largest > 0 else a.dtype.type(1)


def _order(keys, is_falling, *matrices):
    """Sorts `keys`, and the rows of each matrix with them."""
    for i in range(len(keys)):
        for j in range(i + 1, len(keys)):
            is_wrong = keys[i] < keys[j] if is_falling else keys[j] < keys[i]
            keys[i], keys[j] = keys[j] if is_wrong else keys[i], keys[i] if is_wrong else keys[j]
            for matrix in matrices:
                _exchange_if(is_wrong, matrix[i], matrix[j])


def eigh(a, UPLO="L"):
    if UPLO not in ("L", "U"):
        raise CompileError("`UPLO` must be 'L' or 'U'", help="use a literal")
    given = _square(a, False) if UPLO == "L" else _square(a, False).T
    n = len(given)
    symmetric = tabulate((n, n), lambda i, j: given[max(i, j), min(i, j)])
    scale = detach(_scale(symmetric))
    m = detach(symmetric) / scale
    nan_or_zero = 0 * m.sum()
    values, vectors = diagonalised(m)
    values = values * scale + nan_or_zero
    turned = vectors @ symmetric @ vectors.T  # it is diagonal, and only gradients compute it
    for p in range(n):
        for q in range(p + 1, n):
            _rotate_slopes(vectors[p], vectors[q], turned[p, q], detach(values[q] - values[p]))
        values[p] = with_slope(values[p], turned[p, p], 1)
    _order(values, False, vectors)
    return EighResult(values, vectors.T.copy())


def eigvalsh(a, UPLO="L"):
    return eigh(a, UPLO).eigenvalues


def _orthogonalised(a):
    """Rotates pairs of columns until all are orthogonal. Their lengths are the singular values.

    Returns the columns as rows, their lengths, and the product of the rotations.
    """
    n, tolerance = a.shape[1], np.finfo(a.dtype).eps
    columns, vh = a.T.copy(), np.eye(n, dtype=a.dtype)
    for _ in range(_MOST_SWEEPS):
        has_rotated = False
        for p in range(n):
            for q in range(p + 1, n):
                x, y = columns[p], columns[q]
                first, second, between = x @ x, y @ y, x @ y
                is_needed = between * between > tolerance**2 * (first * second + tolerance**3)
                cosine, tangent = _jacobi_rotation(first, second, between, is_needed)
                rotate(x, y, cosine, cosine * tangent)
                rotate(vh[p], vh[q], cosine, cosine * tangent)
                has_rotated |= is_needed
        if not has_rotated:
            break
    values = tabulate(n, lambda k: np.sqrt(columns[k] @ columns[k]))
    for p in range(n):
        for q in range(p + 1, n):
            between, gap = columns[p] @ columns[q], values[q] ** 2 - values[p] ** 2
            _rotate_slopes(columns[p], columns[q], between, gap)
            _rotate_slopes(vh[p], vh[q], between, gap)
    _order(values, True, columns, vh)
    return columns, values, vh


def _svd_of_tall(a):
    (m, n), scale, tolerance = a.shape, _scale(a), np.finfo(a.dtype).eps
    columns, values, vh = _orthogonalised(a / scale)
    # Givens rotations find U, which is then orthogonal even if some columns are zero.
    r, ut = columns.T, np.eye(m, dtype=a.dtype)
    for k in range(n):
        for i in range(k + 1, m):
            length = np.sqrt(r[k, k] * r[k, k] + r[i, k] * r[i, k])
            is_zero = length < tolerance**2
            cosine = a.dtype.type(1) if is_zero else r[k, k] / length
            sine = a.dtype.type(0) if is_zero else -r[i, k] / length
            rotate(r[k], r[i], cosine, sine)
            rotate(ut[k], ut[i], cosine, sine)
        ut[k] *= np.copysign(a.dtype.type(1), r[k, k])
    return ut, values * scale, vh


def svd(a, full_matrices=True, compute_uv=True):
    a = _matrix(a, False)
    if not compute_uv:
        return _orthogonalised(a / _scale(a))[1][: min(a.shape)] * _scale(a)
    if a.shape[0] >= a.shape[1]:
        ut, s, vh = _svd_of_tall(a)
    else:
        vh, s, ut = _svd_of_tall(a.T)
    if not full_matrices:
        ut, vh = ut[: len(s)], vh[: len(s)]
    return SVDResult(ut.T.copy(), s, vh)


def _pseudo_inverse(a, rcond):
    """It comes with the rank and the singular values."""
    scale = _scale(a)
    columns, values, vh = _orthogonalised(a / scale)
    counts = (values > rcond * values[0]) & (np.arange(len(values)) < len(a))  # the rest are noise
    inverse = vh.T * np.where(counts, 1 / (values * values * scale), 0) @ columns
    return inverse, counts.sum(), values[: min(a.shape)] * scale


def pinv(a, rcond=None):
    a = _matrix(a, False)
    return _pseudo_inverse(a, max(a.shape) * np.finfo(a.dtype).eps if rcond is None else rcond)[0]


def lstsq(a, b, rcond=None):
    a, b = _matrix(a, False), np.asarray(b)
    (m, n), eps = a.shape, np.finfo(a.dtype).eps
    inverse, rank, s = _pseudo_inverse(a, max(m, n) * eps if rcond is None else max(rcond, eps))
    x = inverse @ b
    residuals = np.atleast_1d((abs(b - a @ x) ** 2).sum(0))
    return x, residuals[: len(residuals) if rank == n < m else 0], rank, s


def _singular_values(a):
    if np.any(a != a):
        raise np.linalg.LinAlgError("a matrix with a NaN has no singular values")
    return svd(a, compute_uv=False)


def cond(x):
    values = _singular_values(_matrix(x))
    return values[0] / values[-1] if values[-1] != 0 else values.dtype.type(np.inf)


def matrix_rank(A, tol=None):
    a = _matrix(A)
    values = _singular_values(a)
    return np.sum(
        values > (values[0] * max(a.shape) * np.finfo(a.dtype).eps if tol is None else tol)
    )
