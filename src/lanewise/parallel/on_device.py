"""NumPy's reductions, running totals, sorts and gathers in host code, on their array's GPU."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from lanewise.parallel import expressions
from lanewise.parallel.expressions import is_array, value_of
from lanewise.parallel.resident import MAKERS, Resident, adopt, is_allowed, is_plain_on_gpu
from lanewise.parallel.rules import Rules
from lanewise.runtime.array import Array, allocate

#: Each is a function of NumPy's and of `algorithms`, and a method of NumPy's arrays.
REDUCTIONS: tuple[str, ...] = ("sum", "prod", "mean", "min", "max", "argmin", "argmax")
REDUCTIONS += ("any", "all", "cumsum", "cumprod")
#: The functions and methods that never give a number.
GIVE_ARRAYS: tuple[str, ...] = ("cumsum", "cumprod", "sorted", "argsort", "concatenate", "diagonal")
GIVE_ARRAYS += ("flatnonzero", "nancumsum", "nancumprod", "diff", "outer", "bincount")
_NAMES = {getattr(np, name): name for name in (*REDUCTIONS, "dot", "argsort")} | {np.sort: "sorted"}
_NAMES |= {np.amin: "min", np.amax: "max", np.linalg.norm: "norm", np.var: "var", np.std: "std"}
_NAMES |= {np.diag: "diagonal", np.diagonal: "diagonal", np.flatnonzero: "flatnonzero"}
_NAMES |= {np.diff: "diff", np.outer: "outer", np.bincount: "bincount"}
#: `np.nansum(a)` is `np.sum` of a copy of `a` with 0 for each NaN, and so on.
SKIP_NANS: dict[str, tuple[Any, int]] = {
    "nansum": (np.sum, 0),
    "nanprod": (np.prod, 1),
    "nancumsum": (np.cumsum, 0),
    "nancumprod": (np.cumprod, 1),
}
_NAMES |= {getattr(np, name): name for name in SKIP_NANS}
#: A stable sort is right for each of these options.
_SORTS = ({}, *({"kind": x} for x in ("stable", "mergesort", "quicksort")))
#: The methods in which an Array does what a NumPy array does, with their numbers of arguments.
_ALIKE = {"copy": range(1), "reshape": range(1, 9), "astype": range(1, 2), "fill": range(1, 2)}
_ALIKE |= {"ravel": range(1), "flatten": range(1)}
METHODS = (*REDUCTIONS, "var", "std", "sort", "argsort", "diagonal", *_ALIKE)
#: The attributes of which the same holds.
ATTRIBUTES = ("shape", "size", "ndim", "dtype", "itemsize", "nbytes", "T")


def function_name(callee: Any) -> str | None:
    return _NAMES.get(callee) if isinstance(callee, Hashable) else None


def has_function(callee: Any) -> bool:
    """Whether host code usually computes this function of NumPy's on its arguments' GPU."""
    is_maker = callee is not np.array and any(callee is x for x in (*MAKERS, np.concatenate))
    return is_maker or bool(function_name(callee)) or expressions.is_elementwise(callee)


def without_nans(array: Any, number: int) -> Any:
    """A copy with `number` for each NaN. On the CPU too, one kernel beats NumPy's mask."""
    is_nan = expressions.apply(np.isnan, [array], Rules())
    return value_of(expressions.apply(np.where, (is_nan, number, array), Rules()))


def apply(name: str, args: Sequence[Any], options: dict[str, Any]) -> Any:
    """The function or method of this name, or NotImplemented if NumPy must do it."""
    from lanewise import algorithms

    if name == "outer":
        return _outer(*args) if len(args) == 2 and not options else NotImplemented
    arrays = args[: 1 + (name == "dot")]
    first, rest = args[0], [*args[len(arrays) :], *options.values()]
    if not all(is_plain_on_gpu(x) and is_array(x) and x.size for x in arrays):
        return NotImplemented
    if not is_allowed(first.device) or arrays[-1].device is not first.device:
        return NotImplemented
    if name in _ALIKE:
        is_plain = not options and len(rest) in _ALIKE[name] and _suits(name, rest)
        return getattr(first, name)(*rest) if is_plain else NotImplemented
    if name == "diagonal":
        return _diagonal(first) if first.ndim == 2 and not rest else NotImplemented
    plain, is_real = [x._as(Array) for x in arrays], first.dtype.kind != "c"
    if name == "dot" and len(plain) == 2 and not rest:
        result = algorithms.dot(*plain)
    elif name in ("norm", "var", "std") and not rest and first.dtype.kind == "f":
        (x,) = plain
        if name != "norm":
            x = value_of(expressions.apply(np.subtract, (x, algorithms.mean(x)), Rules()))
        squares = value_of(expressions.apply(np.square, (x,), Rules()))
        total = value_of((algorithms.sum if name == "norm" else algorithms.mean)(squares))
        return total if name == "var" else np.sqrt(total)
    elif name == "diff" and not rest and first.shape[-1] > 1:
        parts = plain[0][..., 1:], plain[0][..., :-1]
        subtract = np.not_equal if first.dtype == bool else np.subtract
        return adopt(value_of(expressions.apply(subtract, parts, Rules())))
    elif name == "bincount" and len(args) == 1 and options.keys() <= {"minlength"}:
        if first.dtype.kind != "i":
            return NotImplemented
        try:
            result = algorithms.bincount(*plain, **options)
        except (TypeError, ValueError):
            return NotImplemented  # NumPy raises its own
    elif name == "flatnonzero" and not rest and is_real:
        (result,) = algorithms.nonzero(plain[0].reshape(-1))
        if not result.size:
            return np.empty(0, np.intp)
    elif name in ("sorted", "argsort") and is_real and first.ndim == len(args) == 1:
        if options not in _SORTS:
            return NotImplemented
        result = (algorithms.sort if name == "sorted" else algorithms.argsort)(*plain)
    elif name in REDUCTIONS and is_real and options.keys() <= {"axis"} and _is_axis(rest, first):
        result = getattr(algorithms, name)(*plain, *rest)
    else:
        return NotImplemented
    if name in ("sum", "mean", "dot"):
        result = _from_zero(result)
    return _adopted(result) if result.shape else value_of(result)


def concatenate(parts: Sequence[Any]) -> Any:
    """The arrays joined along the first axis, or NotImplemented if NumPy must do that."""
    if not all(is_plain_on_gpu(x) and is_array(x) and x.size and x.is_contiguous for x in parts):
        return NotImplemented
    (device, dtype, rest), *others = {(x.device, x.dtype, x.shape[1:]) for x in parts}
    if others or not is_allowed(device):
        return NotImplemented
    ends = [*accumulate(map(len, parts))]
    whole = allocate((ends[-1], *rest), dtype, device)
    for part, end in zip(parts, ends, strict=True):
        whole[end - len(part) : end] = part
    return adopt(whole)


def select(array: Any, index: Any) -> Any:
    """`array[index]` for a vector of integers or a mask, or NotImplemented if NumPy must do it."""
    from lanewise import algorithms

    if not (is_plain_on_gpu(array) and all(is_array(x) and x.size for x in (array, index))):
        return NotImplemented
    is_near = type(index) is np.ndarray or index.device is array.device
    is_c_order = array.ndim <= 2 or array.is_contiguous  # NumPy's result follows the other axes
    if not (index.ndim == 1 and is_near and is_c_order and is_allowed(array.device)):
        return NotImplemented
    is_mask = index.dtype == bool and len(index) == len(array)
    if not (is_mask or index.dtype.kind in "iu"):
        return NotImplemented
    try:
        result = (
            algorithms.compress(index, array, 0) if is_mask else algorithms.take(array, index, 0)
        )
    except IndexError:
        return NotImplemented  # NumPy raises its own
    return _adopted(result) if result.size else np.empty(result.shape, result.dtype)


def _outer(left: Any, right: Any) -> Any:
    """One of the two vectors may be a NumPy array."""
    arrays = [x for x in (left, right) if type(x) is not np.ndarray]
    if not (arrays and all(map(is_plain_on_gpu, arrays)) and is_allowed(arrays[0].device)):
        return NotImplemented
    are_vectors = all(is_array(x) and x.ndim == 1 and x.size for x in (left, right))
    if not are_vectors or arrays[0].device is not arrays[-1].device:
        return NotImplemented
    left, right = _plain(left), _plain(right)
    return _adopted(value_of(expressions.apply(np.multiply, (left[:, None], right), Rules())))


def _diagonal(matrix: Array) -> Resident:
    """NumPy gives a read-only view of its own array, and of its copy of an Array on a GPU."""
    whole = matrix if type(matrix) is Resident else adopt(matrix._as(Array).copy())
    form = whole.dtype, (min(whole.shape),), (sum(whole.strides),)
    return whole._derived(Array(whole._memory, whole._address, *form, writable=False))


def _from_zero(total: Any) -> Any:
    """NumPy starts a sum at 0.0, so it never gives -0.0."""
    if total.dtype.kind not in "fc":
        return total
    if not total.shape:
        return value_of(total) + 0.0
    return value_of(expressions.apply(np.add, (total, 0.0), Rules()))


def _plain(operand: Any) -> Any:
    """A `Resident` as an ordinary Array. Anything else stands for itself."""
    return operand._as(Array) if type(operand) is Resident else operand


def _adopted(result: Array) -> Resident:
    return adopt(result if result.is_contiguous else result.copy())


def _suits(name: str, args: Sequence[Any]) -> bool:
    if not args:
        return True
    if name == "astype":
        return any(args[0] is cls for cls in (float, np.float32, np.float64))
    if name == "fill":
        return isinstance(args[0], int | float | np.integer | np.floating)
    lengths = args[0] if len(args) == 1 and type(args[0]) is tuple else args
    return bool(lengths) and all(type(n) is int or isinstance(n, np.integer) for n in lengths)


def _is_axis(args: Sequence[Any], array: Array) -> bool:
    return len(args) <= 1 and all(type(x) is int and -array.ndim <= x < array.ndim for x in args)


def matmul(left: Any, right: Any) -> Any:
    """The result is a NumPy array to the program, unless an operand is an Array to it."""
    from lanewise import algorithms

    result = algorithms.matmul(_plain(left), _plain(right))
    has_array = any(isinstance(x, Array) and type(x) is not Resident for x in (left, right))
    if has_array:
        return result
    result = _from_zero(result)
    return _adopted(result) if result.shape else result
