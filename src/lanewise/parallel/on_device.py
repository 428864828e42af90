"""NumPy's reductions, running totals, sorts and gathers in host code, on their array's GPU."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Sequence
from functools import cache, partial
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
#: The other functions in `gpu_forms` that give a number, and those that give arrays.
_OF_NUMBERS = "dot ptp count_nonzero var std median"
_OF_ARRAYS = "diff bincount nonzero flatnonzero argsort unique searchsorted convolve correlate"
#: The functions and methods that never give a number.
GIVE_ARRAYS: tuple[str, ...] = ("cumsum", "cumprod", "nancumsum", "nancumprod", "sorted")
GIVE_ARRAYS += ("concatenate", "diagonal", "outer", *_OF_ARRAYS.split())
_NAMES = {getattr(np, x): x for x in (*REDUCTIONS, *_OF_NUMBERS.split(), *_OF_ARRAYS.split())}
_NAMES |= {np.amin: "min", np.amax: "max", np.linalg.norm: "norm", np.sort: "sorted"}
_NAMES |= {np.diag: "diagonal", np.diagonal: "diagonal", np.outer: "outer"}
#: `np.nansum(a)` is `np.sum` of a copy of `a` with 0 for each NaN, and so on.
SKIP_NANS: dict[str, tuple[Any, int]] = {
    "nansum": (np.sum, 0),
    "nanprod": (np.prod, 1),
    "nancumsum": (np.cumsum, 0),
    "nancumprod": (np.cumprod, 1),
}
_NAMES |= {getattr(np, name): name for name in SKIP_NANS}
#: The methods in which an Array does what a NumPy array does, with their numbers of arguments.
_ALIKE = {"copy": range(1), "reshape": range(1, 9), "astype": range(1, 2), "fill": range(1, 2)}
_ALIKE |= {"ravel": range(1), "flatten": range(1)}
METHODS: tuple[str, ...] = (*REDUCTIONS, *_ALIKE, "var", "std", "dot", "diagonal")
METHODS += ("sort", "argsort", "nonzero", "searchsorted")
#: An Array lacks these methods too. They change nothing, so NumPy does them on its view or copy.
METHODS_OF_NUMPY = ("clip", "conj", "conjugate", "repeat", "round", "squeeze", "take", "trace")
#: The attributes of which the same holds.
ATTRIBUTES = ("shape", "size", "ndim", "dtype", "itemsize", "nbytes", "T")


def function_name(callee: Any, args: Sequence[Any] = ()) -> str | None:
    if callee is np.where and len(args) == 1:
        return "nonzero"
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
    if name == "outer":
        return _outer(*args) if len(args) == 2 and not options else NotImplemented
    first, *rest = args
    if not (is_plain_on_gpu(first) and is_array(first) and first.size and is_allowed(first.device)):
        return NotImplemented
    if name in _ALIKE:
        is_plain = not options and len(rest) in _ALIKE[name] and _suits(name, rest)
        return getattr(first, name)(*rest) if is_plain else NotImplemented
    if name == "diagonal":
        return _diagonal(first) if first.ndim == 2 and not (rest or options) else NotImplemented
    if (form := _form(name, len(args), *options)) is None:
        return NotImplemented
    result = form(*map(_plain, args), **{key: _plain(x) for key, x in options.items()})
    # NumPy's differences have their axes in the order of the operand's.
    return adopt(result) if name == "diff" and type(result) is Array else _as_numpys(result)


@cache
def _form(name: str, positional: int, *keywords: str) -> Any:
    """The function in `gpu_forms`, if it takes such arguments."""
    from lanewise.parallel import gpu_forms

    form = partial(gpu_forms.reduction, name) if name in REDUCTIONS else vars(gpu_forms).get(name)
    try:
        inspect.signature(form).bind(*range(positional), **dict.fromkeys(keywords))  # type: ignore[arg-type]
    except TypeError:
        return None
    return form


def _as_numpys(result: Any) -> Any:
    """A new result, in which each Array stands for a NumPy array or a number."""
    if type(result) is tuple:
        return tuple(_as_numpys(x.copy()) for x in result)  # they may share their memory
    if not isinstance(result, Array) or not result.shape:
        return value_of(result)
    if not result.size:
        return np.empty(result.shape, result.dtype)
    return _adopted(result)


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


def matmul(left: Any, right: Any) -> Any:
    """The result is a NumPy array to the program, unless an operand is an Array to it."""
    from lanewise import algorithms
    from lanewise.parallel import gpu_forms

    result = algorithms.matmul(_plain(left), _plain(right))
    has_array = any(isinstance(x, Array) and type(x) is not Resident for x in (left, right))
    if has_array:
        return result
    result = gpu_forms.without_negative_zero(result)
    return _adopted(result) if result.shape else result
