"""How a `Tape` follows those algorithms whose own kernels are slow or impossible to reverse.

The other algorithms need nothing here: their launches are recorded as any are.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, ParamSpec

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

import lanewise as lw
from lanewise.algorithms.operands import as_lines
from lanewise.runtime import layout
from lanewise.runtime.streams import dispatch

P = ParamSpec("P")
Algorithm = Callable[..., Any]


def under_tape(substitute: Algorithm) -> Callable[[Callable[P, Any]], Callable[P, Any]]:
    """In a tape's block, a call goes to `substitute`, with the algorithm before its arguments."""

    def decorate(algorithm: Callable[P, Any]) -> Callable[P, Any]:
        @wraps(algorithm)
        def call(*args: P.args, **kwargs: P.kwargs) -> Any:
            if dispatch.tape.get() is None or dispatch.unwatched.get() or dispatch.recorder.get():
                return algorithm(*args, **kwargs)
            return substitute(algorithm, *args, **kwargs)

        return call

    return decorate


def constant(algorithm: Algorithm, *args: Any, **kwargs: Any) -> Any:
    """For positions, which do not vary smoothly with anything."""
    with dispatch.without_watchers():
        return algorithm(*args, **kwargs)


def _is_real(x: Any) -> bool:
    return isinstance(x, lw.Array) and (x.dtype.kind == "f" or x.dtype.name == "bfloat16")


def reduction(reduce: Algorithm, x: Any, op: Any = np.add, axis: Any = None, **options: Any) -> Any:
    run = partial(reduce, op=op, axis=axis, **options)
    if not (_is_real(x) and op in (np.add, operator.add) and options.get("dtype") is None):
        return run(x)
    if isinstance(options.get("initial"), lw.Array):
        return run(x)
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    kept = [1 if at in axes else size for at, size in enumerate(x.shape)]
    return dispatch.tape.get().apply(run, [lambda total: total.reshape(kept)], [x], is_linear=True)


def product(matmul: Algorithm, a: Any, b: Any) -> Any:
    if not (isinstance(a, lw.Array) or isinstance(b, lw.Array)):
        return matmul(a, b)
    device = (a if isinstance(a, lw.Array) else b).device
    a, b = (
        x if isinstance(x, lw.Array) else lw.asarray(x, device=device, copy=True) for x in (a, b)
    )
    if not (_is_real(a) and _is_real(b) and a.ndim and b.ndim):
        return matmul(a, b)
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    if left.shape[-1] != right.shape[-2]:
        return matmul(a, b)  # which raises
    stack = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    rules = [lambda g, a, b: matmul(g, _turned(b)), lambda g, a, b: matmul(_turned(a), g)]
    result = dispatch.tape.get().apply(matmul, rules, [_spread(x, stack) for x in (left, right)])
    return result[..., 0 if a.ndim == 1 else slice(None), 0 if b.ndim == 1 else slice(None)]


def _turned(x: lw.Array) -> lw.Array:
    return x.transpose(*range(x.ndim - 2), -1, -2)


def _spread(x: lw.Array, stack: tuple[int, ...]) -> lw.Array:
    shape = (*stack, *x.shape[-2:])
    return x._view(0, shape, layout.broadcast(x.shape, x.strides, shape))


def sorted_copy(sort: Algorithm, x: Any, axis: int | None = -1, **options: Any) -> Any:
    if not _is_real(x):
        return constant(sort, x, axis, **options)
    return _taken(x, lw.algorithms.argsort(x, axis, **options), axis)


def sorted_pairs(sort: Algorithm, keys: Any, values: Any, axis: Any = -1, **options: Any) -> Any:
    results = constant(sort, keys, values, axis, **options)
    if not isinstance(results[0], lw.Array):
        return results
    order = lw.algorithms.argsort(lw.asarray(keys, device=results[0].device), axis, **options)
    pairs = zip((keys, values), results, strict=True)
    return tuple(_taken(x, order, axis) if isinstance(x, lw.Array) else y for x, y in pairs)


def best(top_k: Algorithm, x: Any, k: int, axis: int | None = -1, **options: Any) -> Any:
    values, indices = constant(top_k, x, k, axis, **options)
    return _taken(x, indices, axis) if _is_real(x) else values, indices


@lw.kernel
def _take_along(item: lw.Item, x: Any, indices: Any, out: Any) -> None:
    outer, at, inner = item.get_id(0), item.get_id(1), item.get_id(2)
    out[outer, at, inner] = x[outer, indices[outer, at, inner], inner]


def _taken(x: lw.Array, indices: lw.Array, axis: int | None) -> lw.Array:
    x, at = (x.reshape(-1), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))
    places = as_lines(indices, at, at)
    out = lw.empty(places.shape, x.dtype, device=x.device)
    _take_along[lw.Range(*out.shape)](as_lines(x, at, at), places, out)
    return out.reshape(indices.shape)
