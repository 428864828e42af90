"""Elementwise expressions over arrays, which are computed when they are needed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from lanewise.errors import LaunchError, Span
from lanewise.parallel.fusion import Step, run
from lanewise.parallel.resident import TYPES, Resident, current, is_plain_on_gpu
from lanewise.parallel.rules import OperandType, Rules
from lanewise.runtime import layout
from lanewise.runtime.array import Array, allocate
from lanewise.runtime.backend import Device
from lanewise.runtime.creation import asarray
from lanewise.runtime.devices import get_device
from lanewise.runtime.streams import dispatch

_ON_COMPLEX = """add subtract multiply divide negative positive conjugate square absolute equal
not_equal sqrt exp log power"""
_ON_REAL = f"""{_ON_COMPLEX} floor_divide remainder fmod reciprocal sign fabs less less_equal
greater greater_equal minimum maximum fmin fmax logical_and logical_or logical_xor logical_not
bitwise_and bitwise_or bitwise_xor invert left_shift right_shift isfinite isinf isnan signbit
copysign floor ceil trunc rint cbrt exp2 expm1 log2 log10 log1p sin cos tan arcsin
arccos arctan arctan2 hypot sinh cosh tanh arcsinh arccosh arctanh deg2rad rad2deg degrees radians
nextafter spacing heaviside logaddexp logaddexp2 gcd lcm float_power"""

#: The scalar functions that kernels apply to real and to complex operands.
_REAL = {getattr(np, name) for name in _ON_REAL.split()} | {np.where, math.erf, math.erfc}
_COMPLEX = {getattr(np, name) for name in _ON_COMPLEX.split()} | {np.where}

#: The exponents for which NumPy computes the power of a float with another function.
_POWERS: dict[Any, np.ufunc] = {2: np.square, 0.5: np.sqrt, -1: np.reciprocal}

_NUMBERS = (bool, int, float, complex, np.number, np.bool_)


class Expression:
    """A function applied to arrays, numbers and other expressions, with broadcasting.

    Attributes:
        axes: The result's axes from the slowest to the fastest, or None for C order.
        types: What each operand is converted to. Numbers have been converted already.
        like: The operand array whose device and class the result takes.
        span: The user's code, if it is in a parallel function.
        value: The result, once it has been computed. The operands are then released.
    """

    __slots__ = (
        "__weakref__",
        "axes",
        "device",
        "dtype",
        "function",
        "like",
        "operands",
        "shape",
        "span",
        "types",
        "value",
    )
    axes: layout.Ints | None
    device: Device
    dtype: np.dtype
    function: Any
    like: Any
    operands: Sequence[Any]
    shape: tuple[int, ...]
    span: Span | None
    types: Sequence[np.dtype]
    value: Any


def is_array(value: Any) -> bool:
    """Whether `value` is an array with dimensions, whose elements kernels can compute with."""
    plain = isinstance(value, Array) or type(value) is np.ndarray
    return plain and bool(value.shape) and value.dtype in TYPES


def is_usable_on(value: Any, gpu: Device) -> bool:
    """Whether `value` is such an array, and either a plain one on this GPU or NumPy's."""
    is_there = is_plain_on_gpu(value) and value.device is gpu
    return (is_there or type(value) is np.ndarray) and is_array(value)


def is_elementwise(function: Any) -> bool:
    """Whether a kernel can apply `function` to each element."""
    return type(function).__hash__ is not None and function in _REAL


def is_basic(index: Any) -> bool:
    """Whether indexing an array with this gives a view or an element."""
    return all(
        part is None or part is ... or type(part) in (int, slice) or isinstance(part, np.integer)
        for part in (index if isinstance(index, tuple) else (index,))
    )


def value_of(value: Any) -> Any:
    """The array that an expression stands for, or the number in an Array with no dimensions."""
    if isinstance(value, Expression):
        if value.value is None:
            result = _allocate(value)
            _compute(value, result, is_new=True)
            if type(result) is np.ndarray and dispatch.recorder.get() and not may_raise(value):
                with dispatch.unrecorded():  # nothing can stop the host from reading it now
                    _compute(value, result, is_new=True)
            value.value, value.like, value.operands = result, result, ()
        return value.value
    if isinstance(value, Array) and not value._shape:
        return value._to_host()[()]
    return value


def apply(
    function: Any, operands: Sequence[Any], rules: Rules, span: Span | None = None
) -> Expression | None:
    """`function(*operands)`, or None if that is not an elementwise function of arrays."""
    arrays = [x for x in operands if isinstance(x, Expression) or is_array(x)]
    if not arrays or not is_elementwise(function):
        return None
    operands = [x if isinstance(x, Expression) else value_of(x) for x in operands]
    if len(operands) != (3 if function is np.where else getattr(function, "nin", 1)):
        return None
    if sum(isinstance(x, _NUMBERS) for x in operands) + len(arrays) < len(operands):
        return None
    new = Expression()
    likes = [current(x.like) if isinstance(x, Expression) else x for x in arrays]
    new.span, (new.like, new.device) = span, _result_placement(likes, span)
    new.shape = arrays[0].shape
    if any(x.shape != new.shape for x in arrays):
        new.shape = np.broadcast_shapes(*(x.shape for x in arrays))
    new.axes = _common_order(arrays, new.shape) if len(new.shape) > 1 else None
    given = [*map(_type_of, operands)]
    if function is np.where:  # the condition has no say in the result's type
        given[0] = np.dtype(bool)
    chosen = ufunc_types(function, *rules.operand_types(given))
    try:
        operands = _converted(operands, chosen, rules, new.device)
    except OverflowError:
        if function is np.where:  # some versions of NumPy wrap the number
            return None
        if chosen[-1].kind != "b":
            raise
        # A comparison is exact, even with a number that the array's type cannot hold.
        exact = [np.array(x)[()] if type(x) is int else x for x in operands]
        return None if int in map(type, exact) else apply(function, exact, rules, span)
    *new.types, new.dtype = (rules.computed_in(dtype, new.device) for dtype in chosen)
    if not TYPES.issuperset(chosen) or (new.types[0].kind == "c" and function not in _COMPLEX):
        return None
    if function is np.power and isinstance(operands[1], np.generic):
        simpler = _POWERS.get(operands[1].item())
        if simpler and (simpler is np.square or new.dtype.kind == "f"):
            function, operands, new.types = simpler, operands[:1], new.types[:1]
    new.function, new.operands, new.value = function, operands, None
    return new


def may_raise(expression: Expression) -> bool:
    """Whether computing it can fail. Only an integer to a negative power does."""
    if expression.function is not np.power or expression.dtype.kind != "i":
        return False
    exponent = expression.operands[1]
    return not (isinstance(exponent, np.integer) and exponent >= 0)


def assign(target: Any, expression: Expression, casting: Any) -> bool:
    """Computes `expression` straight into `target`. False, with nothing done, if it cannot."""
    writable = target._writable if isinstance(target, Array) else target.flags.writeable
    direct = (
        writable
        and expression.value is None
        and np.can_cast(expression.dtype, target.dtype, casting)
        and (target.dtype.kind == "c" or expression.dtype.kind != "c")
        and len(expression.shape) <= target.ndim
        and all(n in (1, m) for n, m in zip(expression.shape[::-1], target.shape[::-1]))  # noqa: B905
    )
    if direct:
        _, expression.device = _result_placement([target, expression.like], expression.span)
        _compute(expression, target)
    return direct


def _type_of(operand: Any) -> OperandType:
    if hasattr(operand, "dtype"):
        return operand.dtype
    kind = next(kind for kind in (bool, int, float, complex) if isinstance(operand, kind))
    return np.dtype(bool) if kind is bool else kind


@lru_cache(1024, typed=True)
def ufunc_types(function: Any, *types: OperandType) -> tuple[np.dtype, ...]:
    """The types that NumPy converts the operands to, and then the result's."""
    if function is np.where:
        common = np.result_type(*(t() if isinstance(t, type) else t for t in types[1:]))
        return np.dtype(bool), common, common, common
    ufunc = function if isinstance(function, np.ufunc) else np.sin
    return ufunc.resolve_dtypes((*types, None))


def _converted(
    operands: Sequence[Any], types: Sequence[np.dtype], rules: Rules, device: Device
) -> list[Any]:
    return [
        rules.computed_in(dtype, device).type(x) if isinstance(x, _NUMBERS) else x
        for x, dtype in zip(operands, types, strict=False)
    ]


def _result_placement(arrays: Sequence[Any], span: Span | None) -> tuple[Any, Device]:
    """The array whose class a result takes, and the device that computes it."""
    placed = [array for array in arrays if isinstance(array, Array)]
    if not placed:
        return arrays[0], get_device()
    device = placed[0]._memory.device
    for array in placed:
        if (other := array._memory.device) is not device:
            raise LaunchError(
                f"an array expression mixes arrays on {device} and on {other}",
                span,
                "move one of them with `to_device`",
                devices=(device, other),
            )
    return next((array for array in placed if type(array) is not Resident), placed[0]), device


def _common_order(arrays: Sequence[Any], shape: layout.Ints) -> layout.Ints | None:
    """As in NumPy, a result keeps an order of axes that all its operands of that shape share."""
    orders = set()
    for x in arrays:
        if x.shape != shape:
            continue
        if isinstance(x, Expression):
            orders.add(x.axes or tuple(range(len(shape))))
        elif all(strides := x._strides if isinstance(x, Array) else x.strides):
            orders.add(layout.axes_by_stride(strides))
    is_permuted = len(orders) == 1 and tuple(range(len(shape))) not in orders
    return orders.pop() if is_permuted else None


def _allocate(expression: Expression) -> Any:
    like, shape, axes = expression.like, expression.shape, expression.axes
    if isinstance(like, Array):
        return like._derived(allocate(shape, expression.dtype, expression.device, axes))
    if axes is None:
        return np.empty(shape, expression.dtype)
    model = np.empty((2,) * len(shape), bool).transpose(np.argsort(axes))
    return np.empty_like(model, expression.dtype, shape=shape)


def _compute(expression: Expression, target: Any, is_new: bool = False) -> None:
    device = expression.device
    inputs: list[Any] = []
    steps: list[Step] = []
    spans: list[Span | None] = []
    names: dict[int, str] = {}

    def visit(node: Any) -> str:
        if isinstance(node, Expression) and node.value is not None:
            node = current(node.value)
        if id(node) not in names:
            if isinstance(node, Expression):
                operands = tuple(map(visit, node.operands))
                steps.append(Step(node.function, operands, tuple(node.types), node.dtype))
                spans.append(node.span)
                names[id(node)] = f"t{len(steps) - 1}"
            else:
                inputs.append(asarray(node, device=device) if type(node) is np.ndarray else node)
                names[id(node)] = f"x{len(inputs) - 1}"
        return names[id(node)]

    visit(expression)
    out = target
    if not isinstance(target, Array):
        out = asarray(target, device=device) if device.is_host else None
        if out is not None and out._address != target.ctypes.data:  # it is not aligned
            out = None
    if out is None or (not is_new and _overlaps(out, inputs)):
        out = allocate(target.shape, target.dtype, device)
        run(steps, spans, inputs, out)
        target[...] = out
    else:
        run(steps, spans, inputs, out)


def _overlaps(out: Array, inputs: Sequence[Any]) -> bool:
    """Whether one work-item might write what another reads or writes."""
    low, high = out._extent()
    for array in inputs:
        if isinstance(array, Array) and (array._words, array._dtype) != (out._words, out._dtype):
            start, end = array._extent()
            if start < high and low < end:
                return True
    return layout.may_self_overlap(out._shape, out._strides, out.itemsize)
