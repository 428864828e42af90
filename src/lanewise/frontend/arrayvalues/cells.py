"""The parts of dataclasses and lists that a kernel assigns to.

Such a part is a temporary, so every name for its owner sees a change, and it ends up in registers.
A part that nothing assigns stays a plain value. Which parts are assigned, and so what type each
needs, shows only as the kernel is translated: those are among the `Lessons`.
"""

from __future__ import annotations

import dis
from functools import lru_cache
from typing import Any

from lanewise.errors import CompileError
from lanewise.frontend import arrays
from lanewise.frontend.arrayvalues import elementwise, shapes
from lanewise.frontend.arrayvalues.ops import Alias, Temporary
from lanewise.frontend.arrayvalues.shapes import is_array
from lanewise.frontend.context import Context
from lanewise.frontend.values import (
    Compound,
    FrozenList,
    Kind,
    View,
    describe,
    has_tag,
    is_number,
    kind_of,
    leaves,
    retuple,
)
from lanewise.ir import nodes as ir
from lanewise.ir.types import I64

#: The tag of a field's memory.
_CELL = object()


def _kind_for(context: Context, origin: object, number: Any) -> Kind:
    """The type of all the numbers that `origin` ever holds, as where paths meet."""
    kinds, own = context.array_values.lessons.kinds, kind_of(number).unbounded
    old = kinds.get(origin)
    new = kinds[origin] = context.available(context.dialect.common(old or own, own))
    if origin in context.array_values.typed and new is not old:
        context.array_values.has_learnt = True
    context.array_values.typed.add(origin)
    return new


def _numbers(context: Context, origin: object, shape: shapes.Shape, values: tuple) -> View:
    to = [_kind_for(context, origin, value) for value in values][-1]
    view = elementwise.allocate(context, shape, to.dtype)
    assert isinstance(view.first, Temporary)
    view.first.origin = origin
    for at, value in enumerate(values):
        arrays.write(context, view.part(ir.Const(I64, at * to.width)), value)
    return view


def _read_number(context: Context, element: View) -> Any:
    origin = getattr(element.first, "origin", None)
    strength = context.array_values.lessons.kinds[origin].strength
    return arrays.read(context, element).at(strength)


class Element:
    """A number in a cell or a list, as the target of an assignment."""

    def __init__(self, view: View, name: str) -> None:
        self.view, self.name = view, name

    def read(self, context: Context) -> Any:
        return _read_number(context, self.view)

    def write(self, context: Context, value: Any) -> None:
        if not is_number(value):
            raise _other_kind(self.name, "a number", value)
        for buffer in self.view.buffers.values():
            _kind_for(context, getattr(buffer, "origin", None), value)
        arrays.write(context, self.view, value)


def _other_kind(name: str, old: str, new: Any) -> CompileError:
    return CompileError(
        f"`{name}` is {old}, and cannot become {describe(new)}",
        help="start it with the kind of value that it will hold",
    )


# Dataclasses


def new_field(context: Context, cls: type, name: str, value: Any) -> Any:
    """What an instance holds for a field."""
    assigned = context.array_values.lessons.assigned
    if name in _assigned_by_methods(cls):  # which saves translating the kernel again
        assigned.add((cls, name))
    return _cells(context, (cls, name), value) if (cls, name) in assigned else value


@lru_cache(256)
def _assigned_by_methods(cls: type) -> set[str]:
    methods = (getattr(x, "__wrapped__", x) for name, x in vars(cls).items() if name != "__init__")
    codes = filter(None, (getattr(method, "__code__", None) for method in methods))
    steps = (step for code in codes for step in dis.get_instructions(code))
    return {step.argval for step in steps if step.opname == "STORE_ATTR"}


def _cells(context: Context, origin: tuple, value: Any) -> Any:
    if is_number(value):
        return Compound(_CELL, _numbers(context, origin, (), (value,)))
    if is_array(value):
        source = elementwise.as_operand(context, value)
        return Compound(_CELL, _standing_for(context, source, origin[1]))
    if isinstance(value, tuple) and not isinstance(value, FrozenList):
        return retuple(value, [_cells(context, (*origin, k), x) for k, x in enumerate(value)])
    return value


def _standing_for(context: Context, view: View, name: str) -> View:
    copy = elementwise.copy(context, view)
    copy.first.name = name
    context.emit(Alias, sources={copy.first: [*view.buffers.values()]}, is_join=False)
    return copy


def read_field(context: Context, held: Any) -> Any:
    """An array is copied, since assigning to the field must leave the old array as it is."""
    if has_tag(held, _CELL):
        (view,) = held.items
        if view.shape:
            return _standing_for(context, view, view.first.name)
        return _read_number(context, view)
    if isinstance(held, tuple) and held and _has_cell(held):
        return retuple(held, [read_field(context, item) for item in held])
    return held


def _has_cell(held: Any) -> bool:
    return has_tag(held, _CELL) or (isinstance(held, tuple) and any(map(_has_cell, held)))


class Field:
    """A field of an instance of `cls`, as the target of an assignment."""

    def __init__(self, cls: type, name: str, held: Any) -> None:
        self.key, self.name, self.held = (cls, name), name, held

    def read(self, context: Context) -> Any:
        """The value, for a change in place."""
        if has_tag(self.held, _CELL) and self.held.items[0].shape:
            return self.held.items[0]
        return read_field(context, self.held)

    def write(self, context: Context, value: Any) -> None:
        state = context.array_values
        if is_array(value) and leaves(value) == leaves(self.held):  # after `+=` on an array
            return
        if self.key not in state.lessons.assigned:
            state.lessons.assigned.add(self.key)
            state.has_learnt = True
        self._store(context, self.held, value)

    def _store(self, context: Context, held: Any, value: Any) -> None:
        if isinstance(held, tuple) and _has_cell(held):
            if type(value) is not type(held) or len(value) != len(held):
                raise _other_kind(self.name, describe(held), value)
            for pair in zip(held, value, strict=True):
                self._store(context, *pair)
        elif has_tag(held, _CELL) and held.items[0].shape:
            self._store_array(context, held.items[0], value)
        elif has_tag(held, _CELL):
            Element(held.items[0], self.name).write(context, value)
        elif not context.array_values.has_learnt:
            raise CompileError(
                f"a kernel cannot assign to this `{self.name}`, which is {describe(held)}",
                help="only numbers, arrays and tuples can be replaced, and only in an instance "
                "that the kernel made; use `dataclasses.replace` for a changed copy",
            )

    def _store_array(self, context: Context, cell: View, value: Any) -> None:
        if not is_array(value) or describe(value) != describe(cell):
            raise _other_kind(self.name, describe(cell), value)
        value = elementwise.as_operand(context, value)
        problem = f"`{self.name}` has the shape {{}}, and cannot take the shape {{}}"
        shapes.require_equal(context, cell.shape, value.shape, problem, "keep a field's shape")
        copy = elementwise.copy(context, value.part(value.offset, cell.shape, value.strides))
        options = [*cell.buffers.values()]  # if there are several, each may keep what it has
        sources = {x: [*value.buffers.values(), *[x] * (len(options) > 1)] for x in options}
        context.emit(Alias, sources=sources, is_join=False)
        elementwise.store(context, cell, lambda _, new: new, [copy], is_move=True)


# Lists


def new_list(context: Context, items: tuple) -> Any:
    """A list that the kernel makes. One whose items are assigned is a `Compound` of an array."""
    lessons, origin = context.array_values.lessons, context.span
    if origin in lessons.assigned and all(map(is_number, items)) and items:
        return Compound(list, _numbers(context, origin, [ir.Const(I64, len(items))], items))
    if origin not in lessons.list_classes:
        lessons.list_classes[origin] = type("list", (FrozenList,), {"origin": origin})
    return lessons.list_classes[origin](items)


def sequence_like(context: Context, like: tuple, items: tuple) -> Any:
    """The result of slicing, repeating or adding to `like`."""
    return new_list(context, items) if isinstance(like, FrozenList) else items


def frozen(context: Context, value: Any) -> Any:
    """The present items of a list that can change. Any other value is returned as it is."""
    if not has_tag(value, list):
        return value
    (view,) = value.items
    if not isinstance(length := view.shape[0], ir.Const):
        raise CompileError("this list's length depends on the path", help="use one length")
    rows = (arrays.row(context, view, ir.Const(I64, at)) for at in range(length.value))
    return FrozenList(_read_number(context, row) for row in rows)


class ArrayInList:
    """An array in a list, as the target of an assignment. Only `+=` and the like may have it."""

    def __init__(self, view: View, name: str) -> None:
        self.view, self.name = view, name

    def read(self, context: Context) -> View:
        return self.view

    def write(self, context: Context, value: Any) -> None:
        if value is not self.view:
            raise CompileError(
                f"a kernel cannot replace an array in the list `{self.name}`",
                help=f"change its elements, as in `{self.name}[i][:] = ...`",
            )


def list_item(context: Context, holder: Any, index: Any, name: str) -> Element:
    """`holder[index]`, as the target of an assignment."""
    if has_tag(holder, list) and is_number(index):
        at = arrays.checked_index(context, index, holder.items[0].shape[0], name)
        return Element(arrays.row(context, holder.items[0], at), name)
    state, origin = context.array_values, getattr(holder, "origin", None)
    if origin is not None and origin not in state.lessons.assigned:
        state.lessons.assigned.add(origin)
        state.has_learnt = True
    raise CompileError(
        f"cannot assign to this part of `{name}`",
        help="a kernel assigns one item at a time, in a list of numbers that it made; "
        "otherwise use an array",
    )
