"""Makes arrays from functions of their indices, and stores arrays in views."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend import arrays
from lanewise.frontend.arrayvalues import shapes
from lanewise.frontend.arrayvalues.ops import (
    Allocate,
    Compute,
    ForEachIndex,
    Temporary,
    is_small,
    temporaries_of,
)
from lanewise.frontend.arrayvalues.shapes import Shape, is_array
from lanewise.frontend.context import ONE, ZERO, Context
from lanewise.frontend.values import (
    FLOAT64,
    STRONG,
    WEAK,
    FrozenList,
    Kind,
    Scalar,
    View,
    Within,
    describe,
    has_tag,
    is_known,
    is_number,
    kind,
    kind_of,
    known,
    leaves,
)
from lanewise.ir import nodes as ir
from lanewise.ir.types import I64


def new_temporary(context: Context, dtype: np.dtype) -> Temporary:
    if dtype.names:
        raise CompileError(
            "a kernel cannot make an array of records", help="use `private_array(shape, dtype)`"
        )
    buffer = Temporary(len(context.buffers), context.usable(kind(dtype)).dtype, context.span)
    context.buffers[buffer] = buffer.number, buffer
    context.array_values.need_lowering = True
    return buffer


def view_of(buffer: Temporary, shape: Shape, strides: Shape) -> View:
    number = ir.Const(I64, buffer.number)
    return View(buffer.dtype, {buffer.number: buffer}, number, ZERO, shape, strides)


def allocate(
    context: Context, shape: Shape, dtype: np.dtype, *element: ir.Block, **attributes: Any
) -> View:
    """A new array. Its elements are unset, unless a block gives them."""
    buffer = new_temporary(context, dtype)
    is_flat = is_small(shape) or len(shape) == buffer.width == 1
    types = [] if is_flat else [I64] * len(shape)
    op = Compute if element else Allocate
    strides = context.emit(op, shape, types, element, buffer=buffer, **attributes)
    buffer.whole = view_of(
        buffer, shape, strides or shapes.dense_strides(context, shape, buffer.width)
    )
    return buffer.whole


def tabulate(
    context: Context, shape: Shape, element: Callable[..., Any], operands: Sequence[Any] = ()
) -> Any:
    """The array of `element(*indices)`, or a tuple of arrays if that gives tuples.

    Each element of each array in `operands` is read.
    """
    indices = _indices(context, shape)
    with context.into() as ops:
        result = element(*indices)
        number = None if isinstance(result, tuple) else context.scalar(result)
    if number is None:
        picks = (lambda *at, k=k: element(*at)[k] for k in range(len(result)))
        return tuple(tabulate(context, shape, pick, operands) for pick in picks)
    block = ir.Block(ops, number.parts, indices)
    return allocate(context, shape, number.kind.dtype, block, covers=_covered(operands))


def _indices(context: Context, shape: Shape) -> list[ir.Value]:
    indices = [ir.Value(I64) for _ in shape]
    context.limits.update((at, Within(ZERO, n, 1)) for at, n in zip(indices, shape, strict=True))
    return indices


def _covered(operands: Sequence[Any]) -> list[ir.Buffer]:
    return [x.first for x in operands if is_array(x) and is_whole(x)]


def is_whole(view: View) -> bool:
    """Whether this is all of one temporary, as it was made."""
    return isinstance(view.first, Temporary) and leaves(view.first.whole) == leaves(view)


def apply(context: Context, rule: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """The array of `rule` on each element of the operands, broadcast together."""
    operands = [as_operand(context, operand) for operand in operands]
    if not (given := [operand.shape for operand in operands if is_array(operand)]):
        return rule(*operands)
    shape = shapes.broadcast(context, given)
    return tabulate(
        context, shape, lambda *at: rule(*elements(context, operands, at, shape)), operands
    )


def elements(context: Context, operands: Sequence[Any], at: Shape, shape: Shape) -> list[Any]:
    """What broadcasting to `shape` puts at one place, for each array or number."""
    return [
        arrays.read(context, shapes.element_at(context, x, at, shape)) if isinstance(x, View) else x
        for x in operands
    ]


def copy(context: Context, view: View, to: Kind | None = None) -> View:
    """A new array with the elements of a specialised view, cast if `to` is given."""

    def element(*at: ir.Value) -> Scalar:
        (number,) = elements(context, [view], at, view.shape)
        return context.convert(number, to) if to else number

    return tabulate(context, view.shape, element, [view])


def as_operand(context: Context, value: Any, always: bool = False) -> Any:
    """A specialised array, if NumPy would make an array with axes of `value`. Else a number."""
    if has_tag(value, list):
        return copy(context, value.items[0])
    if isinstance(value, tuple) or has_tag(value, range):
        return from_items(context, value)
    if isinstance(value, View) and not value.shape:
        return arrays.read(context, value)
    if isinstance(value, View) and value.dtype.names:
        raise CompileError(
            "a kernel cannot compute with an array of records", help="take one field of it"
        )
    if not is_array(value) or is_whole(value):
        return value
    return shapes.specialised(context, value, always)


def is_array_like(value: Any) -> bool:
    return is_array(value) or isinstance(value, FrozenList) or has_tag(value, list)


def from_items(context: Context, items: Any, to: Kind | None = None) -> View:
    """The new array that `np.array` makes of a range, or of tuples of numbers and arrays."""
    if has_tag(items, range):
        start, _, step = ends = [end.leaf for end in items.items]
        length = shapes.extent(context, arrays.count(context, *ends))

        def element(at: ir.Value) -> Scalar:
            number = Scalar(kind(np.int64), arrays.advance(context, start, at, step))
            return context.convert(number, to) if to else number

        return tabulate(context, [length], element)
    shape, found = _nested_shape(context, items)
    to = to or common_kind(context, [leaf for _, leaf in found])
    if len(found) > 64 and is_known(numbers := tuple(leaf for _, leaf in found)):
        constants = np.array([known(context.fit(number, to)) for number in numbers], to.dtype)
        lengths = [length.value for length in shape if isinstance(length, ir.Const)]
        return copy(context, arrays.table(context, constants.reshape(lengths), "constants"))
    view = allocate(context, shape, to.dtype)
    for place, leaf in found:
        part = view
        for at in place:
            part = arrays.row(context, part, ir.Const(I64, at))
        assign(context, part, leaf) if is_array(leaf) else arrays.write(context, part, leaf)
    return view


def _nested_shape(context: Context, items: Any) -> tuple[Shape, list[tuple[tuple[int, ...], Any]]]:
    """The shape of nested tuples, and each number or array in them with its place."""
    if not isinstance(items, tuple):
        if not (is_array(leaf := as_operand(context, items)) or is_number(leaf)):
            raise CompileError(f"an array cannot hold {describe(leaf)}", help="use numbers")
        return leaf.shape if is_array(leaf) else (), [((), leaf)]
    parts = [_nested_shape(context, item) for item in items]
    first = parts[0][0] if parts else ()
    for shape, _ in parts[1:]:
        problem, help = "the items have the shapes {} and {}", "give each the same shape"
        shapes.require_equal(context, first, shape, problem, help)
    found = [((at, *place), x) for at, (_, inner) in enumerate(parts) for place, x in inner]
    if any(len(shape) != len(first) for shape, _ in parts):
        raise CompileError("the items of this array differ in rank", help="give each one shape")
    return (ir.Const(I64, len(items)), *first), found


def common_kind(context: Context, items: Sequence[Any]) -> Kind:
    """As in `np.array`, a Python number counts with its full width."""
    kinds = [kind(x.dtype) if is_array(x) else context.available(kind_of(x)) for x in items]
    strong = [each.at(STRONG) for each in kinds or [context.available(FLOAT64.at(WEAK))]]
    return context.available(reduce(context.dialect.common, strong))


def assign(context: Context, target: View, value: Any) -> None:
    """`target[...] = value`."""
    if is_array(target) and (is_number(value) or _holds_array(value)):
        update(context, target, lambda _, new: new, [value], reads_target=False)
    else:
        arrays.write(context, target, value.items[0] if has_tag(value, list) else value)


def _holds_array(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_holds_array, value)) or (len(value) == 1 and is_number(value[0]))
    return is_array(value) or has_tag(value, range, list)


def update(
    context: Context,
    target: View,
    rule: Callable[..., Any],
    operands: Sequence[Any],
    reads_target: bool = True,
) -> None:
    """Replaces each element of `target` by `rule(element, *the operands' elements)`.

    The operands are copied first, since they may overlap the target. `fusion` drops the copies that
    are not needed. Each element is loaded just before its store, as `passes.updates` requires.
    """
    arrays.check_writable(context, target)
    operands = [as_operand(context, operand) for operand in operands]
    independent = True
    if reads_target or any(map(is_array, operands)) or temporaries_of(target):
        target, facts = as_operand(context, target), context.array_values.facts
        independent = all(map(facts.has_distinct_elements, target.buffers.values()))
    if reads_target and not independent:
        return update(context, target, lambda _, *x: rule(*x), [target, *operands], False)
    for operand in filter(is_array, operands):
        shapes.broadcast_to(context, operand.shape, target.shape)
    operands = [_apart_from(context, target, x) if is_array(x) else x for x in operands]
    store(context, target, rule, operands, reads_target, independent)


def _apart_from(context: Context, target: View, operand: View) -> View:
    is_new = len(temporaries_of(operand)) == len(operand.buffers)
    is_apart = is_new and operand.buffers.keys().isdisjoint(target.buffers)
    return operand if is_apart else copy(context, operand)


def store(
    context: Context,
    target: View,
    rule: Callable[..., Any],
    operands: Sequence[Any],
    reads_target: bool = False,
    independent: bool = True,
    is_move: bool = False,
) -> None:
    """The loop of `update`, for operands that fit the target and do not overlap it."""
    shape = target.shape
    axes = sorted(range(len(shape)), key=lambda axis: target.strides[axis] == ONE)  # last is inner

    def step(*counters: ir.Value) -> None:
        at = [counters[axes.index(axis)] for axis in range(len(shape))]
        place = shapes.element_at(context, target, at, shape)
        numbers = elements(context, operands, at, shape)
        old = arrays.read(context, place) if reads_target else None
        arrays.write(context, place, rule(old, *numbers))

    for_each_index(context, [shape[axis] for axis in axes], step, operands, independent, is_move)


def for_each_index(
    context: Context,
    shape: Shape,
    step: Callable[..., None],
    operands: Sequence[Any],
    independent: bool = False,
    is_move: bool = False,
) -> None:
    """A loop of `step(*indices)`, which reads each element of each array in `operands`."""
    context.array_values.need_lowering = True
    indices = _indices(context, shape)
    with context.into() as ops:
        step(*indices)
    attributes = {"covers": _covered(operands), "independent": independent, "is_move": is_move}
    context.emit(ForEachIndex, shape, (), [ir.Block(ops, (), indices)], **attributes)
