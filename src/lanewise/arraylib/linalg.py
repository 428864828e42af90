"""The functions of `numpy.linalg`, for one small matrix, which may be real or complex."""

from typing import Any, NamedTuple

import numpy as np

from lanewise.arraylib import hessenberg, householder, singular, tridiagonal
from lanewise.arraylib.axes import floating, widened
from lanewise.arraylib.elimination import eliminate, substitute
from lanewise.arraylib.reducing import squares
from lanewise.arraylib.rows import over, places, subtract_rows
from lanewise.errors import CompileError
from lanewise.language.arrays import is_constant, tabulate, with_short_axes

__all__ = [
    "cholesky",
    "cond",
    "det",
    "eig",
    "eigh",
    "eigvals",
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


class EigResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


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


def _matrix(a):
    a = widened(floating(with_short_axes(a)))
    if a.ndim != 2:
        raise CompileError(
            f"this needs one matrix, and got an array with {a.ndim} axes",
            help="index the other axes, or loop over them",
        )
    return a


def _square(a):
    a = _matrix(a)
    if a.shape[0] != a.shape[1]:
        raise np.linalg.LinAlgError(f"the matrix must be square, and has the shape {a.shape}")
    return a


def det(a):
    a = _square(a)
    n = len(a) if is_constant(a.shape) and a.shape[0] == a.shape[1] else None
    if n == 2:
        return a[0, 0] * a[1, 1] - a[0, 1] * a[1, 0]
    if n == 3:
        return a[0] @ np.cross(a[1], a[2])
    upper = a.copy()
    result = a.dtype.type(-1 if eliminate(upper) else 1)
    for k in range(len(a)):
        result *= upper[k, k]
    return result


def slogdet(a):
    upper = _square(a).copy()
    sign = upper.dtype.type(-1 if eliminate(upper) else 1)
    pivots = np.diagonal(upper)
    return SlogdetResult(sign * np.sign(pivots).prod() + 0, np.log(abs(pivots)).sum())


def _right_side(a, b):
    b = floating(with_short_axes(b))
    if b.ndim > 2:
        raise CompileError("this needs a vector or a matrix second", help="index the other axes")
    assert len(a) == len(b), f"the shapes {a.shape} and {b.shape} do not fit a linear system"
    return b


def solve(a, b):
    a = _square(a)
    b = _right_side(a, b)
    dtype = np.result_type(a.dtype, b.dtype)
    upper, result = a.astype(dtype), b.astype(dtype)
    x = result if b.ndim == 2 else result[:, None]
    eliminate(upper, x)
    substitute(upper, x)
    return result


def inv(a):
    factors = _square(a).copy()
    places = np.arange(len(factors))
    order = places[:, None].copy()
    eliminate(factors, order)
    result = (order == places).astype(factors.dtype)
    substitute(factors, result)
    return result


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
    columns = np.zeros_like(a)  # as rows, so that each is contiguous
    for j in range(len(a)):
        for i in places(j, a):
            columns[j, i] = a[i, j]
        subtract_rows(columns[j], lambda k: np.conjugate(columns[k, j]), columns, 0, j, j)  # noqa: B023
        if (pivot := columns[j, j].real) <= 0:
            raise np.linalg.LinAlgError(
                f"the matrix is not positive definite: pivot {j} is {pivot}"
            )
        columns[j, j] = root = np.sqrt(pivot)
        for i in places(j + 1, a):
            columns[j, i] = over(columns[j, i], root)
    return columns.conj() if upper else columns.T.copy()


def qr(a):
    return QRResult(*householder.factorised(_matrix(a)))


def eig(a):
    values, vectors = hessenberg.decomposed(_square(a), has_vectors=True)
    return EigResult(values, vectors.T.copy())


def eigvals(a):
    return hessenberg.decomposed(_square(a), has_vectors=False)[0]


def roots(p):
    """The companion matrix keeps its size if `p` starts with zeros. Its extra values come last."""
    p = widened(floating(with_short_axes(np.atleast_1d(p))))
    if p.ndim != 1:
        raise CompileError("`roots` needs a vector", help="index the other axes")
    n, degree = max(len(p) - 1, 0), 0
    for k in range(n):
        degree = max(degree, n - k if p[k] != 0 else 0)

    def element(i, j):
        if i == 0 and j < degree:
            return -p[n - degree + 1 + j] / p[n - degree]
        return p.dtype.type(i == j + 1 and i < degree)

    return eigvals(tabulate((n, n), element))[:degree]


def eigh(a, UPLO="L"):
    if UPLO not in ("L", "U"):
        raise CompileError("`UPLO` must be 'L' or 'U'", help="use a literal")
    values, vectors = tridiagonal.decomposed(_square(a) if UPLO == "L" else _square(a).T.conj())
    return EighResult(values, vectors.T.conj().copy())


def eigvalsh(a, UPLO="L"):
    return eigh(a, UPLO).eigenvalues


def svd(a, full_matrices=True, compute_uv=True):
    a = _matrix(a)
    return (
        SVDResult(*singular.decomposed(a, full_matrices)) if compute_uv else singular.values_of(a)
    )


def pinv(a, rcond=None):
    a = _matrix(a)
    return singular.pseudo_inverse(a, max(a.shape) * _epsilon(a) if rcond is None else rcond)


def lstsq(a, b, rcond=None):
    a = _matrix(a)
    b = _right_side(a, b)
    a = np.asarray(a, np.result_type(a.dtype, b.real.dtype))
    (m, n), eps, columns = a.shape, _epsilon(a), b if b.ndim == 2 else b[:, None]
    limit = max(m, n) * eps if rcond is None else max(rcond, eps)
    x, rank, s = singular.least_squares(a, columns, limit)
    x = x if b.ndim == 2 else x[:, 0]
    residuals = np.atleast_1d(squares(b - a @ x).sum(0))
    return x, residuals[: len(residuals) if rank == n < m else 0], rank, s


def _epsilon(a):
    return np.finfo(a.real.dtype).eps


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
    return np.sum(values > (values[:1] * (max(a.shape) * _epsilon(a)) if tol is None else tol))
