"""Lists in a compiled host loop: where they come from, and the operations that need no loop.

A place that makes lists has two rows, which take turns. If a list is used once its row has gone to
another, the loop gives up.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend.arrayvalues import elementwise
from lanewise.frontend.context import ZERO, Context
from lanewise.frontend.values import (
    FLOAT64,
    INT64,
    Compound,
    Indexed,
    Scalar,
    View,
    Within,
    kind,
)
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.parallel.hostloops.failures import give_up_if, not_compiled
from lanewise.parallel.hostloops.heap import ListSource
from lanewise.parallel.hostloops.numbers import HostNumber, converted, with_class
from lanewise.parallel.hostloops.records import END, FIRST, GENERATION, TAKEN, Layout, any_complex
from lanewise.parallel.hostloops.rows import Row, State, handle_of, states


def take(context: Context, heap: View | None) -> None:
    """Starts a translation. Each variable that holds a `Layout` gets its list."""
    state = states.setdefault(context.array_values.lessons, State())
    state.heap, state.used, state.gapless, state.listed = heap, set(), set(), set()
    state.directory.captured = context.captures.mutables
    state.directory.read = context.captures._names
    context.site((), state.directory)
    variables = context.frame.variables
    for name, value in variables.items():
        if isinstance(value, Layout):
            variables[name] = given(context, name, value)
            if value.has_vectors:
                Row(context, variables[name]).pass_vectors()
                state.directory.given_vectors.add(name)


def _with_heap(context: Context) -> State:
    if (state := states[context.array_values.lessons]).heap is None:
        raise CompileError("this code needs the heap", needs_heap=True)
    return state


def given(context: Context, name: str, layout: Layout) -> Compound:
    """A list that has one row for good, which Python may fill."""
    row = _source(_with_heap(context), name, 1, layout).rows[0]
    return handle_of(name, ir.Const(I64, row), ZERO)


def name_here(context: Context, part: str) -> str:
    """The name of a source that belongs to the present place in the code."""
    names = _with_heap(context).names
    return names.setdefault((context.path, part), f"#{len(names)}{part}")


def made(context: Context, part: str = "") -> Compound:
    """An empty list. `part` tells apart those that one place makes."""
    name = name_here(context, part)
    rows = [ir.Const(I64, row) for row in _source(_with_heap(context), name, 2, Layout()).rows]
    last = (Row(context, handle_of(name, row, ZERO))[GENERATION] for row in rows)
    generation = context.apply(Prim.ADD, context.apply(Prim.MAX, *last), 1)
    at = context.apply(Prim.ADD, context.apply(Prim.AND, generation, 1), rows[0])
    row = Row(context, handle_of(name, at, ZERO))
    row[END], row[FIRST], row[TAKEN], row[GENERATION] = ZERO, ZERO, ZERO, generation
    return handle_of(name, at, generation)


def unchecked(handle: Compound) -> Compound:
    """A list that is only used along with another, whose generation is checked."""
    name, row, _, base = handle.items
    return handle_of(name, row.leaf, ZERO, base.leaf)


def new(context: Context, *items: Any) -> Compound:
    handle = made(context)
    for value in items:
        append(context, handle, value)
    return handle


def own_row(context: Context, name: str) -> Row:
    """A row that holds no list."""
    return Row(context, given(context, name, Layout()))


def _source(state: State, name: str, rows: int, layout: Layout) -> ListSource:
    directory = state.directory
    if name not in directory.sources:
        directory.sources[name] = ListSource(range(directory.rows, directory.rows + rows), layout)
        directory.rows += rows
    return directory.sources[name]


def row_of(context: Context, handle: Compound) -> ir.Value:
    """The row of a list that leaves the loop."""
    if (row := Row(context, handle)).may_be_inner:
        raise not_compiled("a loop that leaves an item of a list of lists in a variable")
    if any(row.state.directory.sources[name].layout.has_vectors for name in row.names):
        row.pass_vectors()
    return handle.items[1].leaf


def length(context: Context, handle: Compound) -> HostNumber:
    return with_class(context, Scalar(INT64, Row(context, handle).length()), int)


def item(context: Context, handle: Compound, index: Any) -> Any:
    row = Row(context, handle)
    return row.load(row.place(context.integer(index, "an index"), operator.itemgetter(0)))


def unpack(context: Context, handle: Compound, count: int) -> tuple[Any, ...]:
    row = Row(context, handle)
    give_up_if(context, context.apply(Prim.NE, row.length(), count), "a list cannot be unpacked")
    return tuple(row.load(context.apply(Prim.ADD, row[FIRST], at)) for at in range(count))


def store(context: Context, handle: Compound, index: Any, value: Any) -> None:
    row, failure = Row(context, handle), operator.methodcaller("__setitem__", 0, 0)
    row.store(row.place(context.integer(index, "an index"), failure), value)


def append(context: Context, handle: Compound, value: Any) -> None:
    Row(context, handle).append(value)


def pop(context: Context, handle: Compound, at: int) -> Any:
    """`at` is 0 or -1."""
    row = Row(context, handle)
    place = row.place(ir.Const(I64, at), list.pop)
    row.will_change()
    row[END if at else FIRST] = place if at else context.apply(Prim.ADD, place, 1)
    return row.load(place)


def shift(context: Context, handle: Compound, start: Any, stop: Any, by: HostNumber) -> None:
    """See `library.shift`."""
    row = Row(context, handle)
    ends = (
        context.apply(Prim.ADD, row[FIRST], converted(context, x, INT64).leaf)
        for x in (start, stop)
    )
    row.shift(*ends, by=by.constant())


def clear(context: Context, handle: Compound) -> None:
    row = Row(context, handle)
    row.will_change()
    row[END] = row[FIRST] = ZERO


def require_total_order(context: Context, handle: Compound) -> None:
    """Numbers of several types may be rounded for a comparison, so two sorts could disagree."""
    columns = Row(context, handle).layout().columns
    if any(len({*map(kind, x)}) > 1 for x in columns):
        raise not_compiled("sorting numbers of several types")
    if any(map(any_complex, columns)):
        raise not_compiled("sorting complex numbers")


def classes_in(context: Context, handle: Compound) -> frozenset[type]:
    return frozenset().union(*Row(context, handle).layout().columns)


def as_array(context: Context, handle: Compound) -> View:
    """`np.array` of a list."""
    row = Row(context, handle)
    layout, first, shape = row.layout(), row[FIRST], [row.length()]
    numbers = layout.inner or layout
    kinds = {kind(cls) for column in numbers.columns for cls in column}
    has_floats = any({*map(kind, column)} == {FLOAT64} for column in numbers.columns)
    kinds = {FLOAT64} if has_floats and kinds == {INT64, FLOAT64} else kinds
    if len(kinds) != 1 or not numbers.is_flat or (layout.inner and numbers.nesting):
        raise not_compiled("an array of such a list, or of numbers of several types,")
    (to,) = kinds
    if to.dtype != np.float64 or layout.inner or layout.nesting:
        give_up_if(context, context.apply(Prim.EQ, shape[0], 0), "an empty list gives float64")
    if layout.inner:
        shape.append(_common_length(context, row))
    for length in shape:
        context.limits[length] = Within(ZERO, row.words.shape[0])

    def element(at: ir.Value, column: ir.Value = ZERO) -> Scalar:
        item = row.load(context.apply(Prim.ADD, first, at))
        if layout.inner:
            inner = Row(context, unchecked(item))
            item = inner.load(context.apply(Prim.ADD, inner[FIRST], column))
        elif layout.nesting:
            parts = [converted(context, x, to) for x in item]
            return context.search(column, [*range(len(parts))], parts.__getitem__)
        return converted(context, item, to)

    columns = [ir.Const(I64, len(layout.columns))] if layout.nesting else []
    return elementwise.tabulate(context, [*shape, *columns], element)


def _common_length(context: Context, row: Row) -> ir.Value:
    """The length of each of the inner lists, of which there is at least one."""
    length = Row(context, row.load(row[FIRST])).length()

    def check(at: ir.Value) -> tuple[()]:
        differs = context.apply(Prim.NE, Row(context, row.load(at)).length(), length)
        give_up_if(context, differs, "an array is made of lists of several lengths")
        return ()

    give_up_if(context, context.apply(Prim.EQ, length, 0), "an empty list gives float64")
    context.for_range(row[FIRST], row[END], 1, check)
    return length


# A loop over a list relies on its length, which is checked at each item and again at the end.


def watch(context: Context, handle: Compound) -> Compound:
    """What a loop over the list goes through."""
    return Compound(_ITEMS, Scalar(INT64, Row(context, handle).length()), handle)


def check(context: Context, watched: Compound) -> None:
    count, handle = watched.items
    differs = context.apply(Prim.NE, Row(context, handle).length(), count.leaf)
    give_up_if(context, differs, "a list changes its length in a loop over it")


def _next_item(context: Context, watched: Compound, at: ir.Value) -> Any:
    check(context, watched)
    row = Row(context, watched.items[1])
    return row.load(context.apply(Prim.ADD, row[FIRST], at))


_ITEMS = Indexed(list, _next_item)
