"""NumPy's reductions, sorts, joins, gathers and scatters in host code, on their array's GPU."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Sequence
from functools import cache, partial
from importlib import import_module
from itertools import accumulate
from typing import Any

import numpy as np

from lanewise.parallel import expressions
from lanewise.parallel.expressions import is_array, is_usable_on, value_of
from lanewise.parallel.resident import (
    MAKERS,
    Resident,
    adopt,
    arrays_in,
    bundled,
    is_allowed,
    is_plain_on_gpu,
)
from lanewise.parallel.rules import Rules
from lanewise.runtime import layout
from lanewise.runtime.array import Array, allocate

#: Each is a function of NumPy's and of `algorithms`, and a method of NumPy's arrays.
REDUCTIONS: tuple[str, ...] = ("sum", "prod", "mean", "min", "max", "argmin", "argmax")
REDUCTIONS += ("any", "all", "cumsum", "cumprod")
#: The other functions in `gpu_forms` that give a number, and those that give arrays.
_OF_NUMBERS = "dot ptp count_nonzero var std median quantile percentile average"
#: Each is the function with no "nan" in its name, of the elements that are not NaNs.
_DROP_NANS = ("nanmin", "nanmax", "nanmean", "nanvar", "nanstd", "nanmedian")
_OF_ARRAYS = "diff bincount nonzero flatnonzero argsort unique searchsorted convolve correlate"
_OF_ARRAYS += " argwhere histogram interp angle vander ascontiguousarray clip"
#: Those in `gpu_linalg`.
_LINALG = ("inv", "solve", "lstsq", "pinv")
#: The axis along which each function joins arrays, and the axes that it adds to those of each rank.
_JOINS: dict[Any, tuple[int, dict[int, Any]]] = {
    np.concatenate: (0, {}),
    np.stack: (0, {}),
    np.hstack: (1, {}),
    np.vstack: (0, {1: np.s_[None, :]}),
    np.column_stack: (1, {1: np.s_[:, None]}),
    np.dstack: (2, {1: np.s_[None, :, None], 2: np.s_[:, :, None]}),
}
#: The functions and methods that never give a number.
GIVE_ARRAYS: tuple[str, ...] = ("cumsum", "cumprod", "nancumsum", "nancumprod", "sorted")
GIVE_ARRAYS += ("diagonal", "outer", *_OF_ARRAYS.split(), *(x.__name__ for x in _JOINS))
GIVE_ARRAYS += ("inv", "solve", "pinv")
_NAMES = {getattr(np, x): x for x in (*REDUCTIONS, *_OF_NUMBERS.split(), *_OF_ARRAYS.split())}
_NAMES |= {np.amin: "min", np.amax: "max", np.linalg.norm: "norm", np.sort: "sorted"}
_NAMES |= {np.diag: "diagonal", np.diagonal: "diagonal", np.outer: "outer"}
_NAMES |= {getattr(np.linalg, name): name for name in _LINALG}
#: `np.nansum(a)` is `np.sum` of a copy of `a` with 0 for each NaN, and so on.
SKIP_NANS: dict[str, tuple[Any, int]] = {
    "nansum": (np.sum, 0),
    "nanprod": (np.prod, 1),
    "nancumsum": (np.cumsum, 0),
    "nancumprod": (np.cumprod, 1),
}
_NAMES |= {getattr(np, name): name for name in (*SKIP_NANS, *_DROP_NANS)}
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
    is_maker = callee is not np.array and any(callee is x for x in (*MAKERS, *_JOINS))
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
    if name == "ascontiguousarray":
        return NotImplemented if rest or options else _contiguous(first)
    if name in _DROP_NANS:
        return (
            NotImplemented
            if rest or options
            else _reduce_without_nans(name.removeprefix("nan"), first)
        )
    is_lookup = name == "searchsorted" and not any(map(is_array, rest))
    if is_lookup and type(first) is Resident and not first.is_worth_keeping(0):
        return NotImplemented  # as for single elements, many of these are quicker on the host
    if (form := _form(name, len(args), *options)) is None:
        return NotImplemented
    result = form(*map(_plain, args), **{key: _plain(x) for key, x in options.items()})
    # For these, NumPy's result need not be in C order, and ours has the same order.
    has_own_order = name in ("diff", "argwhere", "angle", "clip") and type(result) is Array
    return adopt(result) if has_own_order and result.size else _as_numpys(result)


@cache
def _form(name: str, positional: int, *keywords: str) -> Any:
    """The function in `gpu_forms` or `gpu_linalg`, if it takes such arguments."""
    forms = vars(import_module(f".gpu_{'linalg' if name in _LINALG else 'forms'}", __package__))
    form = partial(forms["reduction"], name) if name in REDUCTIONS else forms.get(name)
    try:
        inspect.signature(form).bind(*range(positional), **dict.fromkeys(keywords))  # type: ignore[arg-type]
    except TypeError:
        return None
    return form


def _as_numpys(result: Any) -> Any:
    """A new result, in which each Array stands for a NumPy array or a number."""
    if type(result) is tuple:
        return bundled(tuple(_as_numpys(x.copy()) for x in result))  # they may share their memory
    if not isinstance(result, Array) or not result.shape:
        return value_of(result)
    if not result.size:
        return np.empty(result.shape, result.dtype)
    return _adopted(result)


def is_join(callee: Any) -> bool:
    return isinstance(callee, Hashable) and callee in _JOINS


def join(callee: Any, parts: Sequence[Any], args: Sequence[Any], options: dict[str, Any]) -> Any:
    """One of `_JOINS`, or NotImplemented if NumPy must do it."""
    devices = {x.device for x in parts if is_plain_on_gpu(x)}
    if len(devices) != 1 or not is_allowed(device := devices.pop()) or options.keys() - {"axis"}:
        return NotImplemented
    parts = [np.asarray(x) if type(x) in (list, tuple) else _plain(x) for x in parts]
    if not all(is_usable_on(x, device) and _has_axes_in_c_order(x) for x in parts):
        return NotImplemented  # NumPy's result follows the order of its parts
    if not (found := _as_concatenation(callee, parts, [*args, *options.values()])):
        return NotImplemented
    parts, axis = found
    (_, first, last), *others = {(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in parts}
    if others or not any(x.size for x in parts):
        return NotImplemented
    ends = [*accumulate(x.shape[axis] for x in parts)]
    whole = allocate((*first, ends[-1], *last), np.result_type(*(x.dtype for x in parts)), device)
    for part, end in zip(parts, ends, strict=True):
        whole[(slice(None),) * axis + (slice(end - part.shape[axis], end),)] = part
    return adopt(whole)


def _as_concatenation(callee: Any, parts: Any, rest: Sequence[Any]) -> tuple[Any, int] | None:
    """Views of the parts and the axis to join them along. `rest` has the other arguments."""
    axis, new_axes = _JOINS[callee]
    rank = parts[0].ndim + (callee is np.stack)
    if rest:
        takes_axis = callee in (np.concatenate, np.stack) and len(rest) == 1
        if not (takes_axis and type(rest[0]) is int and -rank <= rest[0] < rank):
            return None
        axis = rest[0] % rank
    if callee is np.stack:
        if any(x.shape != parts[0].shape for x in parts):
            return None
        return [x[(slice(None),) * axis + (None,)] for x in parts], axis
    axis = 0 if callee is np.hstack and rank == 1 else axis
    return [x[new_axes.get(x.ndim, ...)] for x in parts], axis


def _has_axes_in_c_order(array: Any) -> bool:
    steps = [abs(step) for n, step in zip(array.shape, array.strides, strict=True) if n != 1]
    return steps == sorted(steps, reverse=True)


def _rows_and_vector(array: Any, index: Any) -> tuple[Array, Any] | None:
    """Views in which the index is a vector that picks rows, if a GPU can do `array[index]`."""
    if not (is_plain_on_gpu(array) and is_allowed(array.device)):
        return None
    if not all(is_usable_on(x, array.device) and x.size for x in (array, index)):
        return None
    array, index = _plain(array), _plain(index)
    if not (array.is_contiguous or (array.ndim <= 2 and index.ndim == 1)):
        return None  # NumPy's result follows the other axes
    if index.dtype == bool and index.shape == array.shape[: index.ndim]:
        return array.reshape(-1, *array.shape[index.ndim :]), index.reshape(-1)
    return (array, index) if index.dtype.kind in "iu" and index.ndim == 1 else None


def select(array: Any, index: Any) -> Any:
    """`array[index]` for a vector of integers or a mask, or NotImplemented if NumPy must do it."""
    if not (found := _rows_and_vector(array, index)):
        return NotImplemented
    from lanewise import algorithms

    rows, at = found
    try:
        result = (
            algorithms.compress(at, rows, 0) if at.dtype == bool else algorithms.take(rows, at, 0)
        )
    except IndexError:
        return NotImplemented  # NumPy raises its own
    return _adopted(result) if result.size else np.empty(result.shape, result.dtype)


def scatter(array: Any, index: Any, value: Any) -> bool:
    """`array[index] = value`, as in `select`. False, with nothing done, if NumPy must do it."""
    if not ((found := _rows_and_vector(array, index)) and array._writable):
        return False
    from lanewise.parallel import gpu_forms

    written = array._touch(writes=True)
    if layout.may_self_overlap(array.shape, array.strides, array.itemsize) or any(
        x._touch(writes=False).conflicts(written) for x in arrays_in((index, value))
    ):
        return False
    if isinstance(value, int | float | complex | np.number | np.bool_):
        value = np.array(value, array.dtype)[()]
    elif not (
        is_usable_on(value, array.device) and np.can_cast(value.dtype, array.dtype, "same_kind")
    ):
        return False
    return gpu_forms.scatter(*found, _plain(value))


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


def _contiguous(array: Array) -> Resident:
    """Where NumPy would give an Array's own memory, the copy is read-only, as `np.asarray`'s is."""
    if type(array) is Resident and array.is_contiguous:
        return array
    copy = _plain(array).copy()
    form = copy.dtype, copy.shape, copy.strides
    return adopt(Array(copy._memory, copy._address, *form, writable=not array.is_contiguous))


def _reduce_without_nans(name: str, array: Array) -> Any:
    """A reduction of the elements that are not NaNs. If there are none, NumPy must warn."""
    is_number = value_of(expressions.apply(np.equal, (_plain(array),) * 2, Rules()))
    numbers = select(_plain(array).ravel(), is_number.ravel())
    return NotImplemented if numbers is NotImplemented else apply(name, [numbers], {})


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
