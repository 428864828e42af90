"""New arrays."""

import math

import numpy as np

from lanewise.errors import CompileError
from lanewise.language.arrays import tabulate


def _typed(value, dtype):
    return value if dtype is None else np.array(value, dtype)


def full(shape, fill_value, dtype=None):
    value = _typed(np.asarray(fill_value), dtype)
    if isinstance(value, np.ndarray):
        return np.broadcast_to(value, shape).copy()
    return tabulate(shape, lambda *_: value)


def zeros(shape, dtype=None):
    return full(shape, 0, float if dtype is None else dtype)


def ones(shape, dtype=None):
    return full(shape, 1, float if dtype is None else dtype)


def full_like(a, fill_value, dtype=None, *, shape=None):
    a = np.asarray(a)
    shape = np.shape(a) if shape is None else shape
    return full(shape, fill_value, a.dtype if dtype is None else dtype)


def zeros_like(a, dtype=None, *, shape=None):
    return full_like(a, 0, dtype, shape=shape)


def ones_like(a, dtype=None, *, shape=None):
    return full_like(a, 1, dtype, shape=shape)


def empty_like(prototype, dtype=None, *, shape=None):
    a = np.asarray(prototype)
    return np.empty(a.shape if shape is None else shape, a.dtype if dtype is None else dtype)


def eye(N, M=None, k=0, dtype=float):
    return tabulate((N, N if M is None else M), lambda i, j: _typed(j - i == k, dtype))


def identity(n, dtype=float):
    return eye(n, dtype=dtype)


def arange(start, stop=None, step=1, dtype=None):
    first, end = (0, start) if stop is None else (start, stop)
    if isinstance(first + end + step, int | np.integer):
        return np.array(range(first, end, step), np.int64 if dtype is None else dtype)
    assert step != 0, "the step of `arange` is zero"
    length = max(math.ceil((end - first) / step), 0)
    origin = type(first + end + step)(first)
    origin, second = _typed(origin, dtype), _typed(origin + step, dtype)
    return tabulate(length, lambda k: _typed(origin + k * (second - origin), dtype))


def linspace(start, stop, num=50, endpoint=True, *, dtype=None):
    if np.ndim(start) or np.ndim(stop):
        raise CompileError("in a kernel, the ends must be numbers", help="loop over them")
    start, stop = tuple(float(x) if isinstance(x, np.integer) else x for x in (start, stop))
    step = (stop - start) / max(num - 1 if endpoint else num, 1)

    def element(k):
        is_end = endpoint and k == num - 1 and k > 0
        value = type(step)(stop) if is_end else k * step + start
        is_whole = dtype is not None and np.issubdtype(dtype, np.integer)
        return _typed(np.floor(value) if is_whole else value, dtype)

    return tabulate(num, element)


def logspace(start, stop, num=50, endpoint=True, base=10.0):
    if np.ndim(base):
        raise CompileError("in a kernel, `logspace` takes one `base`", help="loop over them")
    return base ** linspace(start, stop, num, endpoint)


def geomspace(start, stop, num=50, endpoint=True):
    first, last = np.float64(start), np.float64(stop)
    assert first * np.sign(last) > 0, f"no real geometric sequence goes from {start} to {stop}"
    powers = logspace(np.log10(abs(first)), np.log10(abs(last)), num, endpoint)

    def element(k):
        return first if k == 0 else last if endpoint and k == num - 1 else np.sign(last) * powers[k]

    return tabulate(num, element)


def _cosine_window(length, level, *weights):
    length = np.int64(length) if isinstance(length, np.integer) else length
    turns = np.pi * np.arange(1 - length, length, 2) / max(length - 1, 1)
    window = sum((weight * np.cos(k * turns) for k, weight in enumerate(weights, 1)), level)
    return np.where(length == 1, 1.0, window)


def hanning(M):
    return _cosine_window(M, 0.5, 0.5)


def hamming(M):
    return _cosine_window(M, 0.54, 0.46)


def blackman(M):
    return _cosine_window(M, 0.42, 0.5, 0.08)


def _across(length):
    """Where each point of a window lies, from -1 to 1. A single point lies in the middle."""
    if not isinstance(length, int | np.integer):
        raise CompileError("the length of this window must be an integer", help="use `int`")
    return np.arange(1 - np.int64(length), np.int64(length), 2) / max(np.float64(length) - 1, 1)


def bartlett(M):
    return 1 - abs(_across(M))


def _bessel_i0(x):
    """By its power series, whose terms are all positive."""
    total, term, k = np.float64(1), np.float64(1), 0
    while term > 1e-17 * total:
        k += 1
        term *= (x / (2 * k)) ** 2
        total += term
    return total


def kaiser(M, beta):
    heights, peak = beta * np.sqrt(1 - _across(M) ** 2), _bessel_i0(np.float64(beta))
    return tabulate(heights.shape, lambda k: _bessel_i0(heights[k]) / peak if M > 1 else 1.0)


def meshgrid(x, y, /, *, indexing="xy"):
    if indexing not in ("xy", "ij"):
        raise CompileError("`indexing` must be 'xy' or 'ij'", help="use a literal")
    x, y = np.ravel(x), np.ravel(y)
    grids = (
        np.broadcast_arrays(x, y[:, None])
        if indexing == "xy"
        else np.broadcast_arrays(x[:, None], y)
    )
    return grids[0].copy(), grids[1].copy()


def vander(x, N=None, increasing=False):
    x = np.asarray(x)
    assert x.ndim == 1, "`vander` needs a vector"
    count = len(x) if N is None else N
    dtype = np.result_type(x.dtype, np.int64)
    factors = tabulate((len(x), count), lambda i, k: dtype.type(x[i] if k else 1))
    powers = factors.cumprod(1)
    return powers if increasing else powers[:, ::-1].copy()


def tri(N, M=None, k=0, dtype=float):
    return tabulate((N, N if M is None else M), lambda i, j: _typed(j - i <= k, dtype))


def tril_indices(n, k=0, m=None):
    return np.nonzero(tri(n, m, k, bool))


def triu_indices(n, k=0, m=None):
    return np.nonzero(~tri(n, m, np.int64(k) - 1, bool))


def tril_indices_from(arr, k=0):
    rows, columns = arr.shape
    return tril_indices(rows, k, columns)


def triu_indices_from(arr, k=0):
    rows, columns = arr.shape
    return triu_indices(rows, k, columns)


def fill_diagonal(a, val):
    if a.ndim != 2 or np.ndim(val) > 1:
        raise CompileError(
            "in a kernel, `fill_diagonal` takes a matrix, and a number or a vector",
            help="use a loop",
        )
    values = np.array(val)
    for k in range(min(a.shape) if np.size(values) else 0):
        a[k, k] = values[k % len(values)] if np.ndim(val) else val


def diag(v, k=0):
    v = np.asarray(v)
    if v.ndim == 2:
        return np.diagonal(v, k)
    if v.ndim != 1:
        raise CompileError("`diag` needs a vector or a matrix", help="index the other axes")
    n, zero = len(v) + abs(k), v.dtype.type(0)
    return tabulate((n, n), lambda i, j: v[min(i, j)] if j - i == k else zero)


def diagflat(v, k=0):
    return diag(np.atleast_1d(v).flatten(), k)


def _at_least_square(m):
    """A vector stands for the square matrix that has it in each row."""
    if not np.ndim(m):
        raise CompileError("a number has no triangle", help="pass a matrix")
    m = np.asarray(m)
    return np.broadcast_to(m, (len(m), len(m))) if m.ndim == 1 else m


def triu(m, k=0):
    m = _at_least_square(m)
    return tabulate(m.shape, lambda *at: m[at] if at[-1] - at[-2] >= k else m.dtype.type(0))


def tril(m, k=0):
    m = _at_least_square(m)
    return tabulate(m.shape, lambda *at: m[at] if at[-1] - at[-2] <= k else m.dtype.type(0))
