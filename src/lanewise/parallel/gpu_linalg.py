"""`numpy.linalg` for a GPU's arrays. Its functions follow the rules of those in `gpu_forms`.

The kernels work in global memory, since a GPU sets private arrays aside for all its threads.
"""

from __future__ import annotations

from typing import Any

import numpy as np

import lanewise as lw
from lanewise import algorithms
from lanewise.algorithms.work import ceil_div
from lanewise.arraylib.elimination import eliminate, substitute
from lanewise.arraylib.householder import clear_column
from lanewise.parallel.expressions import is_usable_on
from lanewise.parallel.gpu_forms import norm

_MOST_COLUMNS = 32  # for which one work-item is quick enough
_BLOCK = 4 * _MOST_COLUMNS  # rows that a work-item reduces to a triangle
_MOST_CONDITION = 1e8  # for `pinv`


def _system_type(a: lw.Array, b: Any) -> np.dtype | None:
    """The type in which to solve `a @ x = b`, if the two are small enough for the kernels here."""
    if not (is_usable_on(b, a.device) and a.ndim == 2 and b.ndim in (1, 2) and len(a) == len(b)):
        return None
    is_narrow = all(0 < x.size <= len(x) * _MOST_COLUMNS for x in (a, b))
    is_double = all(x.dtype.char in "dD" for x in (a, b))
    return np.result_type(a.dtype, b.dtype) if is_narrow and is_double else None


@lw.kernel
def _solve_in_place(item: lw.Item, a: Any, b: Any) -> None:
    """It fails if rounding may decide whether the matrix is singular, which is for NumPy to say."""
    largest = abs(a).max()
    eliminate(a, b)
    assert abs(np.diagonal(a)).min() > 1e-10 * largest
    substitute(a, b)


def solve(a: lw.Array, b: Any, /) -> Any:
    if (dtype := _system_type(a, b)) is None or a.shape[0] != a.shape[1]:
        return NotImplemented
    factors, x = (lw.empty(each.shape, dtype, device=a.device) for each in (a, b))
    factors[...], x[...] = a, b
    try:
        _solve_in_place[1](factors, x.reshape(len(x), -1))
    except lw.KernelError:
        return NotImplemented
    return x


def inv(a: lw.Array, /) -> Any:
    return solve(a, np.eye(len(a))) if len(a) <= _MOST_COLUMNS else NotImplemented


@lw.kernel
def _triangles(item: lw.Item, columns: Any, out: Any) -> None:
    """Factorises one block of rows as `Q @ R`. Both arrays hold their matrices' columns as rows."""
    block, width = item.get_id(0), len(columns)
    own = columns[:, block * _BLOCK : (block + 1) * _BLOCK]
    for k in range(width):
        out[k, block * width + k] = clear_column(own, k)[0]
        for j in range(k + 1, width):
            out[j, block * width + k] = own[j, k]


def _triangle(dtype: np.dtype, *parts: lw.Array) -> lw.Array:
    """`R`, where the matrices side by side are `Q @ R`."""
    rows, width, end = len(parts[0]), sum(x.shape[1] for x in parts), 0

    def whole_blocks(length: int) -> lw.Array:
        return lw.zeros((width, ceil_div(length, _BLOCK) * _BLOCK), dtype, device=parts[0].device)

    columns = whole_blocks(rows)
    for part in parts:
        columns[end : (end := end + part.shape[1]), :rows] = part.T
    blocks = None
    while blocks != 1:
        blocks = columns.shape[1] // _BLOCK
        fewer = whole_blocks(blocks * width)
        _triangles[blocks](columns, fewer)
        columns = fewer
    return columns[:, :width].copy().T


def pinv(a: lw.Array, /) -> Any:
    """Only for real columns that are far from dependent, so that NumPy would drop none.

    For any basis `q` of their span, it is `inv(q.T @ a) @ q.T`. An orthonormal one rounds least.
    """
    if _system_type(a, a) != np.float64 or len(a) < a.shape[1]:
        return NotImplemented
    triangle = _triangle(a.dtype, a)
    if (inverse := inv(triangle)) is NotImplemented:
        return NotImplemented
    if not norm(triangle) * norm(inverse) < _MOST_CONDITION:
        return NotImplemented
    basis = algorithms.matmul(a, inverse).T
    inverse = inv(algorithms.matmul(basis, a))
    return inverse if inverse is NotImplemented else algorithms.matmul(inverse, basis)


def lstsq(a: lw.Array, b: Any, /, rcond: Any = None) -> Any:
    """Reduces a tall system to a small triangular one with the same answers, for NumPy to solve."""
    if (dtype := _system_type(a, b)) is None or len(a) <= _BLOCK:
        return NotImplemented
    rows, unknowns = a.shape
    small = lw.asnumpy(_triangle(dtype, a, b if b.ndim == 2 else b[:, None]))
    if not np.isfinite(small).all():
        return NotImplemented
    sides = small[:, unknowns:] if b.ndim == 2 else small[:, unknowns]
    limit = rows * np.finfo(dtype).eps if rcond is None else rcond
    return np.linalg.lstsq(small[:, :unknowns], sides, limit)
