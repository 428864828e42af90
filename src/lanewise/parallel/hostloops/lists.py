"""Lists of numbers, or of tuples of numbers, in a compiled host loop. See `heap` for their memory.

A list is a `Compound` of its source's name, its row and its generation. A place that makes lists
has two rows, which take turns. If a list is used once its row has gone to another, the loop gives
up. A source's layout widens as items are added, and the loop is then translated again.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend import arrays, sequences
from lanewise.frontend.arrayvalues import elementwise
from lanewise.frontend.arrayvalues.state import Lessons
from lanewise.frontend.context import ZERO, Context
from lanewise.frontend.expressions import UnassignedRead
from lanewise.frontend.values import (
    FLOAT64,
    INT64,
    Choice,
    Compound,
    FrozenList,
    Scalar,
    View,
    Within,
    describe,
    has_tag,
    kind,
)
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import F64, I64
from lanewise.parallel.hostloops.failures import give_up_if, not_compiled, raise_if
from lanewise.parallel.hostloops.heap import (
    CLASSES,
    END,
    FIRST,
    GENERATION,
    HEADER,
    HeapDirectory,
    Layout,
    ListSource,
    any_complex,
)
from lanewise.parallel.hostloops.numbers import (
    SLOT,
    HostNumber,
    as_word,
    boxed,
    converted,
    either,
    has_class,
    with_class,
)

#: The tag of a list. The front end has `list` itself for those of a fixed length.
_LIST = type("list", (), {})


class _State:
    """The directory outlives a translation. The rest is that of the present one."""

    heap: View | None
    used: set[str]  # the sources on whose layout some code relies
    gapless: set[str]  # those that some code takes to have no gaps

    def __init__(self) -> None:
        self.directory = HeapDirectory()
        self.names: dict[object, str] = {}  # of the sources that the loop makes, by place


_states: WeakKeyDictionary[Lessons, _State] = WeakKeyDictionary()


def is_list(value: Any) -> bool:
    return has_tag(value, _LIST)


def take(context: Context, heap: View | None) -> None:
    """Starts a translation. Each variable that holds a `Layout` gets its list.

    A short list that the loop only reads comes as `FrozenList` and a tuple of its items.
    """
    state = _states.setdefault(context.array_values.lessons, _State())
    state.heap, state.used, state.gapless = heap, set(), set()
    state.directory.captured = context.captures.mutables
    state.directory.read = context.captures._names
    context.site((), state.directory)
    variables = context.frame.variables
    for name, value in variables.items():
        if isinstance(value, Layout):
            variables[name] = given(context, name, value)
        elif type(value) is tuple and value and value[0] is FrozenList:
            variables[name] = FrozenList(value[1])


def _with_heap(context: Context) -> _State:
    if (state := _states[context.array_values.lessons]).heap is None:
        raise CompileError("this code needs the heap", needs_heap=True)
    return state


def given(context: Context, name: str, layout: Layout) -> Compound:
    """A list that has one row for good, which Python may fill."""
    row = _source(_with_heap(context), name, 1, layout).rows[0]
    return _handle(name, ir.Const(I64, row), ZERO)


def name_here(context: Context, part: str) -> str:
    """The name of a source that belongs to the present place in the code."""
    names = _with_heap(context).names
    return names.setdefault((context.path, part), f"#{len(names)}{part}")


def made(context: Context, part: str = "") -> Compound:
    """An empty list. `part` tells apart those that one place makes."""
    name = name_here(context, part)
    rows = [ir.Const(I64, row) for row in _source(_with_heap(context), name, 2, Layout()).rows]
    last = (Row(context, _handle(name, row, ZERO))[GENERATION] for row in rows)
    generation = context.apply(Prim.ADD, context.apply(Prim.MAX, *last), 1)
    at = context.apply(Prim.ADD, context.apply(Prim.AND, generation, 1), rows[0])
    row = Row(context, _handle(name, at, ZERO))
    row[END], row[FIRST], row[GENERATION] = ZERO, ZERO, generation
    return _handle(name, at, generation)


def unchecked(handle: Compound) -> Compound:
    """A list that is only used along with another that was made with it."""
    return _handle(handle.items[0], handle.items[1].leaf, ZERO)


def new(context: Context, *items: Any) -> Compound:
    handle = made(context)
    for value in items:
        append(context, handle, value)
    return handle


def own_row(context: Context, name: str) -> Row:
    """A row that holds no list."""
    return Row(context, given(context, name, Layout()))


def _source(state: _State, name: str, rows: int, layout: Layout) -> ListSource:
    directory = state.directory
    if name not in directory.sources:
        directory.sources[name] = ListSource(range(directory.rows, directory.rows + rows), layout)
        directory.rows += rows
    return directory.sources[name]


def _handle(name: str, row: ir.Value, generation: ir.Value) -> Compound:
    return Compound(_LIST, name, Scalar(INT64, row), Scalar(INT64, generation))


class Row:
    """The words of one list."""

    def __init__(self, context: Context, handle: Compound) -> None:
        name, row, generation = handle.items
        self.context, self.state = context, _states[context.array_values.lessons]
        self.names = [*name.options.values()] if isinstance(name, Choice) else [name]
        assert self.state.heap
        self.words = arrays.row(context, self.state.heap, row.leaf)
        if generation.leaf != ZERO:
            is_gone = context.apply(Prim.NE, self[GENERATION], generation.leaf)
            give_up_if(
                context, is_gone, "a list or dict is still in use after its line has made two more"
            )

    def _word(self, at: ir.Value | int) -> View:
        return arrays.row(self.context, self.words, ir.Const(I64, at) if type(at) is int else at)  # type: ignore[arg-type]

    def __getitem__(self, at: ir.Value | int) -> ir.Value:
        return arrays.read(self.context, self._word(at)).leaf

    def __setitem__(self, at: ir.Value | int, word: ir.Value) -> None:
        arrays.write(self.context, self._word(at), Scalar(INT64, word))

    def length(self) -> ir.Value:
        return self.context.apply(Prim.SUB, self[END], self[FIRST])

    def will_change(self) -> None:
        for name in self.names:
            self.state.directory.sources[name].is_changed = True

    def will_have_gaps(self) -> None:
        self.will_change()
        for name in self.names:
            self.context.array_values.has_learnt |= name in self.state.gapless
            self.state.directory.sources[name].has_gaps = True

    def has_gaps(self) -> bool:
        if not (found := any(self.state.directory.sources[x].has_gaps for x in self.names)):
            self.state.gapless.update(self.names)
        return found

    def need(self, words: ir.Value) -> None:
        """Starts the loop again with longer rows, unless they have so many words."""
        is_short = self.context.apply(Prim.LT, self.words.shape[0], words)
        give_up_if(self.context, is_short, "a list needs more room", needs_room=True)

    def known_layout(self, also: Layout | None = None) -> Layout:
        """The layout, once it suits each source that the list may be of, and `also`."""
        sources, joined = self.state.directory.sources, also or Layout()
        for name in self.names:
            if (wider := joined.union(sources[name].layout)) is None:
                raise not_compiled("a list of tuples of several lengths, or of tuples and numbers")
            joined = wider
        for name in self.names:
            if sources[name].layout != joined and name in self.state.used:
                self.context.array_values.has_learnt = True
            sources[name].layout = joined
        self.state.used.update(self.names)
        return joined

    def layout(self) -> Layout:
        if not (layout := self.known_layout()).columns:
            raise UnassignedRead("nothing is added to this before it is read", self.context.span)
        return layout

    def _start(self, at: ir.Value, layout: Layout) -> ir.Value:
        return arrays.advance(self.context, ir.Const(I64, HEADER), at, ir.Const(I64, layout.width))

    def load(self, at: ir.Value) -> Any:
        context, layout = self.context, self.layout()
        start, numbers = self._start(at, layout), []
        for classes, place in layout.places():
            parts = range(place, place + 1 + any_complex(classes))
            bits = [self[context.apply(Prim.ADD, start, part)] for part in parts]
            code = self[context.apply(Prim.ADD, start, place - 1)] if classes[1:] else ZERO
            codes = [*map(CLASSES.index, classes)]
            numbers.append(context.search(code, codes, partial(_number, context, bits)))
        return tuple(numbers) if layout.is_tuple else numbers[0]

    def store(self, at: ir.Value, value: Any, may_overflow: bool = False) -> None:
        context, numbers = self.context, numbers_of(self.context, value)
        columns = tuple(frozenset(x.classes) for x in numbers)
        layout = self.known_layout(Layout(columns, type(value) is tuple))
        start = self._start(at, layout)
        if may_overflow:
            self.need(context.apply(Prim.ADD, start, layout.width))
        self.will_change()
        for x, (classes, place) in zip(numbers, layout.places(), strict=True):
            code, real, imaginary = _words(context, x)
            self[context.apply(Prim.ADD, start, place)] = real
            if any_complex(classes):
                self[context.apply(Prim.ADD, start, place + 1)] = imaginary
            if classes[1:]:
                self[context.apply(Prim.ADD, start, place - 1)] = code

    def append(self, value: Any) -> None:
        self.store(end := self[END], value, may_overflow=True)
        self[END] = self.context.apply(Prim.ADD, end, 1)

    def place(self, index: ir.Value, failure: Callable[..., Any]) -> ir.Value:
        """Where an item is. `failure` takes an empty list, and raises Python's `IndexError`."""
        apply, first, end = self.context.apply, self[FIRST], self[END]
        at = apply(Prim.ADD, apply(Prim.SELECT, apply(Prim.LT, index, 0), end, first), index)
        outside = either(self.context, apply(Prim.LT, at, first), apply(Prim.LE, end, at))
        raise_if(self.context, outside, partial(failure, []))
        return at


def numbers_of(context: Context, item: Any) -> tuple[HostNumber, ...]:
    numbers = boxed(context, item if type(item) is tuple and item else (item,))
    for x in numbers:
        if not isinstance(x, HostNumber):
            raise not_compiled(f"a list, dict or set that holds {describe(x)}")
    return numbers


def _number(context: Context, bits: list[ir.Value], code: int) -> HostNumber:
    if (own := kind(CLASSES[code])).is_complex:
        value = Scalar(FLOAT64.complex, *(context.bitcast(part, F64) for part in bits))
    elif own.is_float:
        value = Scalar(FLOAT64, context.bitcast(bits[0], F64))
    else:
        value = Scalar(INT64, bits[0])
    return with_class(context, value, CLASSES[code])


def _words(context: Context, x: HostNumber) -> list[ir.Value]:
    """The code of its class, and the bits of its real and imaginary parts."""
    words: list[ir.Value] = []
    for cls in x.classes:
        real, *imaginary = (as_word(context, part).leaf for part in x[SLOT[cls]].parts)
        own = [ir.Const(I64, CLASSES.index(cls)), real, *(imaginary or [ZERO])]
        is_this = has_class(context, x, [cls])
        words = [
            context.apply(Prim.SELECT, is_this, *pair)
            for pair in zip(own, words or own, strict=True)
        ]
    return words


def row_of(context: Context, handle: Compound) -> ir.Value:
    """The row of a list that leaves the loop."""
    Row(context, handle)
    return handle.items[1].leaf


def length(context: Context, handle: Compound) -> HostNumber:
    return with_class(context, Scalar(INT64, Row(context, handle).length()), int)


def item(context: Context, handle: Compound, index: Any) -> Any:
    row = Row(context, handle)
    return row.load(row.place(context.integer(index, "an index"), operator.itemgetter(0)))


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
    """`np.array` of a list of numbers."""
    row = Row(context, handle)
    kinds, count = {*map(kind, classes_in(context, handle))}, row.length()
    if row.layout().is_tuple or len(kinds) > 1:
        raise not_compiled("an array of a list of tuples, or of numbers of several types")
    (to,), first = kinds, row[FIRST]
    if to.dtype != np.float64:
        give_up_if(context, context.apply(Prim.EQ, count, 0), "an empty list gives float64")
    context.limits[count] = Within(ZERO, row.words.shape[0])

    def element(at: ir.Value) -> Scalar:
        return converted(context, row.load(context.apply(Prim.ADD, first, at)), to)

    return elementwise.tabulate(context, [count], element)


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


_ITEMS = sequences.Computed(_next_item)
