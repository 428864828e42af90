"""Products of vectors and matrices, and norms."""

import math

import numpy as np

from lanewise.arraylib.axes import along, floating
from lanewise.arraylib.reducing import PARTS, squares, total
from lanewise.arraylib.selecting import tabulated
from lanewise.errors import CompileError
from lanewise.language.arrays import is_constant, reused, tabulate, with_short_axes


def _in_order(a, b):
    """The sum of the products from first to last, for vectors that are equally long."""
    result = a.dtype.type(0) * b.dtype.type(0)
    for k in range(len(a) if is_constant(len(a)) else len(b)):
        result += a[k] * b[k]
    return result


def _inner(a, b):
    """The same in the order of `total`, which is no different for short vectors."""
    length = len(a) if is_constant(len(a)) else len(b)
    if is_constant(length) and length < PARTS:
        return _in_order(a, b)
    return total(tabulate(length, lambda k: a[k] * b[k]))


def matmul(x1, x2):
    """With a matrix second, vector code runs along its rows, so each sum can go in order."""
    a, b = np.asarray(x1), np.asarray(x2)
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        raise CompileError("`@` needs two arrays", help="multiply by a number with `*`")
    assert a.shape[-1] == b.shape[-min(b.ndim, 2)], (
        f"the shapes {a.shape} and {b.shape} do not fit a matrix product"
    )
    if a.ndim == b.ndim == 1:
        return _inner(a, b) if is_constant(len(a)) else total(a * b[: len(a)])
    a, b = reused(a) if b.ndim > 1 else a, reused(b) if a.ndim > 1 else b
    if b.ndim == 1:
        return tabulate(a.shape[:-1], lambda *at: _inner(a[at], b))
    if a.ndim == 1:
        shape = (*b.shape[:-2], b.shape[-1])
        return tabulate(shape, lambda *at: _in_order(a, b[at[:-1]][:, at[-1]]))
    if a.ndim == b.ndim == 2:
        # In a loop of its own, several rows can be computed together.
        return reused(tabulate((len(a), b.shape[1]), lambda i, j: _in_order(a[i], b[:, j])))
    rows, columns = np.broadcast_arrays(a[..., :, None, :], np.swapaxes(b, -1, -2)[..., None, :, :])
    return tabulate(rows.shape[:-1], lambda *at: _in_order(rows[at], columns[at]))


def dot(a, b):
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.multiply(np.asarray(a), np.asarray(b))
    if np.ndim(a) > 1 and np.ndim(b) > 2:
        raise CompileError("in a kernel, `dot` takes no stack of matrices second", help="use `@`")
    return matmul(a, b)


def kron(a, b):
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim != b.ndim:
        return kron(a[None], b) if a.ndim < b.ndim else kron(a, b[None])

    def element(*at):
        places = tuple(divmod(k, n) for k, n in zip(at, b.shape, strict=True))
        return a[tuple(place[0] for place in places)] * b[tuple(place[1] for place in places)]

    return tabulate(tuple(m * n for m, n in zip(a.shape, b.shape, strict=True)), element)


def vdot(a, b):
    return matmul(np.conjugate(np.asarray(a).flatten()), np.asarray(b).flatten())


def inner(a, b):
    return dot(a, np.swapaxes(b, -1, -2) if np.ndim(a) and np.ndim(b) > 1 else b)


def outer(a, b):
    a, b = np.asarray(a), np.asarray(b)
    return (a if a.ndim == 1 else a.flatten())[:, None] * (b if b.ndim == 1 else b.flatten())


def cross(a, b):
    a, b = with_short_axes(a), with_short_axes(b)
    assert a.shape[-1] == b.shape[-1] == 3, (
        f"a cross product needs vectors of 3, and the shapes are {a.shape} and {b.shape}"
    )
    if a.ndim == b.ndim == 1:
        x, y, z, u, v, w = a[0], a[1], a[2], b[0], b[1], b[2]
        return np.array([y * w - z * v, z * u - x * w, x * v - y * u])
    left, right = np.broadcast_arrays(a, b)

    def element(*at):
        p, q, i, j = left[at[:-1]], right[at[:-1]], (at[-1] + 1) % 3, (at[-1] + 2) % 3
        return p[i] * q[j] - p[j] * q[i]

    return tabulate(left.shape, element)


def trace(a, offset=0):
    return np.diagonal(a, offset).sum(-1)


def _vector_norm(x, ord):
    if ord is None or ord == "fro" or ord == 2:
        return np.sqrt(total(squares(x)))
    sizes = abs(x)
    if ord == math.inf:
        return sizes.max()
    if ord == -math.inf:
        return sizes.min()
    if ord == 0:
        return total((sizes != 0).astype(sizes.dtype))
    return total(sizes) if ord == 1 else total(sizes**ord) ** (1 / ord)


def _matrix_norm(x, ord):
    if ord is None or ord == "fro":
        return _vector_norm(x, None)
    if ord == "nuc":
        return np.linalg.svd(x, compute_uv=False).sum()
    if not is_constant(ord) or abs(ord) not in (1, 2, math.inf):
        raise CompileError("a matrix has no such norm", help="use 'fro', 'nuc', ±1, ±2 or ±inf")
    sizes = np.linalg.svd(x, compute_uv=False) if abs(ord) == 2 else abs(x).sum(int(abs(ord) > 1))
    return sizes.max() if ord > 0 else sizes.min()


def norm(x, ord=None, axis=None, keepdims=False):
    def of_part(part):
        if ord is not None and part.ndim > 2:
            raise CompileError("this norm needs a vector or a matrix", help="pass an `axis`")
        return _matrix_norm(part, ord) if part.ndim > 1 else _vector_norm(part, ord)

    return along(of_part, floating(np.atleast_1d(x)), axis, keepdims)


def polyval(p, x):
    coefficients = np.asarray(p)

    def value(at):
        result = coefficients.dtype.type(0) * at
        for coefficient in coefficients:
            result = result * at + coefficient
        return result

    return tabulated(value, x)


def rising_polyval(x, c):
    """`np.polynomial.polynomial.polyval`."""
    if np.ndim(c) > 1:
        raise CompileError("in a kernel, `polyval` takes one polynomial", help="loop over them")
    coefficients = floating(np.atleast_1d(c))
    assert len(coefficients), "a polynomial needs a coefficient"

    def value(at):
        result = coefficients[-1] + at * 0
        for k in range(len(coefficients) - 2, -1, -1):
            result = coefficients[k] + result * at
        return result

    return tabulated(value, x) if np.ndim(x) else value(x)


def convolve(a, v, mode="full"):
    if mode not in ("full", "same", "valid"):
        raise CompileError("`mode` must be 'full', 'same' or 'valid'", help="use a literal")
    a, v = np.asarray(a), np.asarray(v)
    assert len(a) and len(v), "cannot convolve an empty array"
    short, long = min(len(a), len(v)), max(len(a), len(v))
    first = 0 if mode == "full" else (short - 1) // 2 if mode == "same" else short - 1
    length = long + short - 1 if mode == "full" else long if mode == "same" else long - short + 1

    def element(at):
        result, k = a.dtype.type(0) * v.dtype.type(0), at + first
        for j in range(len(v)):
            if 0 <= k - j < len(a):
                result += a[k - j] * v[j]
        return result

    return tabulate(length, element)


def correlate(a, v, mode="valid"):
    assert mode != "same" or len(a) >= len(v), "with 'same', pass the longer array first"
    return convolve(a, np.conjugate(np.asarray(v))[::-1], mode)
