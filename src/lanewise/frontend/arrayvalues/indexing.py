"""Arrays of integers and masks as indices."""

from __future__ import annotations

from typing import Any

from lanewise.arraylib import selecting
from lanewise.errors import CompileError
from lanewise.frontend import arrays
from lanewise.frontend.arrayvalues import elementwise, shapes
from lanewise.frontend.arrayvalues.shapes import is_array
from lanewise.frontend.context import Context
from lanewise.frontend.values import Compound, FrozenList, View, is_number, kind
from lanewise.ir import nodes as ir

_ALL = Compound(slice, None, None, None)


def is_advanced(index: Any) -> bool:
    """Whether NumPy would pick elements with this index, and so make a copy."""
    items = index if isinstance(index, tuple) and not isinstance(index, FrozenList) else [index]
    return any(map(elementwise.is_array_like, items))


def selection(context: Context, view: View, index: Any, name: str) -> Picked | Masked:
    """The elements that an advanced index picks. `name` is the user's text for `view`."""
    items = [*index] if isinstance(index, tuple) and not isinstance(index, FrozenList) else [index]
    view = elementwise.as_operand(context, view)
    items = [elementwise.as_operand(context, item) for item in items]
    masks = [item for item in items if is_array(item) and kind(item.dtype).is_bool]
    if masks and len(items) == 1:
        return Masked(view, masks[0])
    if any(len(mask.shape) > 1 for mask in masks):
        raise CompileError(
            "a mask with several axes must be the only index", help="use `np.nonzero(mask)`"
        )
    return Picked(context, view, items, name)


class Masked:
    def __init__(self, view: View, mask: View) -> None:
        self.view, self.mask = view, mask

    def read(self, context: Context) -> Any:
        return context.call(selecting.masked, self.view, self.mask)

    def write(self, context: Context, value: Any) -> None:
        context.call(selecting.store_masked, self.view, self.mask, value)


class Picked:
    """As in NumPy, the axes of the index arrays stay in place if they are adjacent, else lead."""

    def __init__(self, context: Context, view: View, items: list[Any], name: str) -> None:
        picking = [at for at, item in enumerate(items) if is_array(item) or is_number(item)]
        basic = [_ALL if at in picking else item for at, item in enumerate(items)]
        self.view = shapes.specialised(context, arrays.locate(context, view, (*basic,), name))
        extra = len(self.view.shape) - len(items)  # the axes that `...` adds
        self.axes = [at + extra * any(item is ... for item in items[:at]) for at in picking]
        self.name, self.indices = name, []
        for axis, at in zip(self.axes, picking, strict=True):
            index = items[at]
            if is_array(index) and kind(index.dtype).is_bool:
                problem, help = "a mask of shape {} cannot index an axis of shape {}", "match them"
                shapes.require_equal(context, index.shape, [self.view.shape[axis]], problem, help)
                index = context.call(selecting.flatnonzero, index)
            elif is_array(index) and not kind(index.dtype).is_int:
                raise CompileError(
                    f"an array of {index.dtype} cannot be an index", help="use `.astype(np.int64)`"
                )
            self.indices.append(index)
        self.picks = shapes.broadcast(context, [x.shape for x in self.indices if is_array(x)])
        self.first = self.axes[0] if picking == [*range(picking[0], picking[-1] + 1)] else 0
        self.others = [axis for axis in range(len(self.view.shape)) if axis not in self.axes]
        rest = [self.view.shape[axis] for axis in self.others]
        self.shape = [*rest[: self.first], *self.picks, *rest[self.first :]]

    def _element(self, context: Context, at: shapes.Shape) -> View:
        view, end = self.view, self.first + len(self.picks)
        places = dict(zip(self.others, [*at[: self.first], *at[end:]], strict=True))
        numbers = elementwise.elements(context, self.indices, at[self.first : end], self.picks)
        for axis, number in zip(self.axes, numbers, strict=True):
            size = view.shape[axis]
            places[axis] = arrays.checked_index(context, number, size, self.name, axis)
        offset = view.offset
        for axis, stride in enumerate(view.strides):
            offset = arrays.advance(context, offset, places[axis], stride)
        return view.part(offset)

    def read(self, context: Context) -> View:
        def element(*at: ir.Value) -> Any:
            return arrays.read(context, self._element(context, at))

        return elementwise.tabulate(context, self.shape, element, self.indices)

    def write(self, context: Context, value: Any) -> None:
        """If an index is repeated, its last value stays."""
        arrays.check_writable(context, self.view)
        if is_array(value := elementwise.as_operand(context, value)):
            shapes.broadcast_to(context, value.shape, self.shape)
        value, *self.indices = (
            elementwise.copy(context, x) if is_array(x) else x for x in (value, *self.indices)
        )

        def store(*at: ir.Value) -> None:
            (number,) = elementwise.elements(context, [value], at, self.shape)
            arrays.write(context, self._element(context, at), number)

        elementwise.for_each_index(context, self.shape, store, [value, *self.indices])
