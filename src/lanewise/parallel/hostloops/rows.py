"""Reads and writes the int64 *words* of one list in a compiled host loop. See `heap` for them.

The *source* of a list is the input variable or the expression that it comes from. As items are
added, a source's layout may widen, and the loop is then translated again.

A list is a `Compound` of its source's name, its row of the heap, its generation (see `records`) and
the place of its header. That is 0, except in an *inner* list: an item of another, in the same row.

A vector is copied into its list's row, and out again when it is read. The loop cannot tell, since
it may not change a vector that has been in a list. Nor can Python, which gets only the vectors of
lists that are the first to hold them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from lanewise.frontend import arrays
from lanewise.frontend.arrayvalues import elementwise
from lanewise.frontend.arrayvalues.joining import replace_views
from lanewise.frontend.arrayvalues.ops import Alias, temporaries_of
from lanewise.frontend.arrayvalues.state import Lessons
from lanewise.frontend.context import ZERO, Context
from lanewise.frontend.expressions import UnassignedRead
from lanewise.frontend.values import (
    FLOAT64,
    INT64,
    Choice,
    Compound,
    Scalar,
    View,
    Within,
    describe,
    has_tag,
    kind,
    leaves,
)
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import F64, I64
from lanewise.parallel.hostloops.failures import give_up_if, not_compiled, raise_if
from lanewise.parallel.hostloops.heap import HeapDirectory, ListSource
from lanewise.parallel.hostloops.helpers import helper
from lanewise.parallel.hostloops.numbers import (
    SLOT,
    HostNumber,
    as_word,
    boxed,
    either,
    has_class,
    unboxed,
    with_class,
)
from lanewise.parallel.hostloops.records import (
    CLASSES,
    END,
    FIRST,
    GENERATION,
    HEADER,
    ROOM,
    START,
    TAKEN,
    Layout,
    Nesting,
    any_complex,
    is_storable_tuple,
    of_lists,
    vector_class,
)

#: The tag of a list. The front end has `list` itself for those of a fixed length.
_LIST = type("list", (), {})
#: After the name of a source, this stands for the lists that its lists hold.
_INNER = "[]"
_GONE = "a list or dict is still in use after its line has made two more, or it was put in another"
_TOO_DEEP = "a list of lists of lists or arrays"
#: Each vector that enters or leaves a list is declared an alias of this constant buffer, so that
#: the front end refuses any change to it.
_VECTORS = ir.Buffer("an array in a list", I64, ir.Space.CONSTANT, (), ())


class State:
    """The directory outlives a translation. The rest is that of the present one."""

    heap: View | None
    used: set[str]  # the sources on whose layout some code relies
    listed: set[ir.Buffer]  # the arrays that have entered or left a list
    gapless: set[str]  # those that some code takes to have no gaps

    def __init__(self) -> None:
        self.directory = HeapDirectory()
        self.names: dict[object, str] = {}  # of the sources that the loop makes, by place

    @property
    def has_vectors(self) -> bool:
        return any(x.layout.has_vectors for x in self.directory.sources.values())


states: WeakKeyDictionary[Lessons, State] = WeakKeyDictionary()


def is_list(value: Any) -> bool:
    return has_tag(value, _LIST)


def is_within(name: str, outer: str) -> bool:
    """Whether `name` is the list `outer` itself, or one of its inner lists at any depth."""
    return name == outer or name.startswith(outer + _INNER)


def handle_of(name: Any, row: ir.Value, generation: ir.Value, base: ir.Value = ZERO) -> Compound:
    return Compound(_LIST, name, *(Scalar(INT64, x) for x in (row, generation, base)))


class Row:
    """The words of one list. As an index, an `int` is a word of its header."""

    def __init__(self, context: Context, handle: Compound) -> None:
        name, row, generation, base = handle.items
        self.context, self.state = context, states[context.array_values.lessons]
        self.name, self.number, self.base = name, row.leaf, base.leaf
        self.names: list[str] = [*name.options.values()] if isinstance(name, Choice) else [name]
        self.may_be_inner = any(x.endswith(_INNER) for x in self.names)
        assert self.state.heap
        self.words = arrays.row(context, self.state.heap, row.leaf)
        if generation.leaf != ZERO or any(self._source(x).is_moved for x in self.names):
            is_gone = context.apply(Prim.NE, self[ir.Const(I64, GENERATION)], generation.leaf)
            give_up_if(context, is_gone, _GONE)

    def _source(self, name: str) -> ListSource:
        return self.state.directory.sources[name.removesuffix(_INNER)]

    def _word(self, at: ir.Value | int) -> View:
        if isinstance(at, int):
            at = self.context.apply(Prim.ADD, self.base, at)
        return arrays.row(self.context, self.words, at)

    def __getitem__(self, at: ir.Value | int) -> ir.Value:
        return arrays.read(self.context, self._word(at)).leaf

    def __setitem__(self, at: ir.Value | int, word: ir.Value) -> None:
        arrays.write(self.context, self._word(at), Scalar(INT64, word))

    def length(self) -> ir.Value:
        return self.context.apply(Prim.SUB, self[END], self[FIRST])

    def will_change(self) -> None:
        for name in self.names:
            self._source(name).is_changed = True

    def will_have_gaps(self) -> None:
        self.will_change()
        for name in self.names:
            self.context.array_values.has_learnt |= name in self.state.gapless
            self._source(name).has_gaps = True

    def has_gaps(self) -> bool:
        if not (found := any(self._source(x).has_gaps for x in self.names)):
            self.state.gapless.update(self.names)
        return found

    def need(self, words: ir.Value) -> None:
        """Starts the loop again with longer rows, unless they have so many words."""
        is_short = self.context.apply(Prim.LT, self.words.shape[0], words)
        give_up_if(self.context, is_short, "a list needs more room", needs_room=True)

    def known_layout(self, also: Layout | None = None) -> Layout:
        """The layout, once it suits each source that the list may be of, and `also`."""
        joined = also or Layout()
        for name in self.names:
            own = self._source(name).layout
            if (wider := joined.union(own.inner if name.endswith(_INNER) else own)) is None:
                raise not_compiled("a list that mixes numbers, lists or tuples of several kinds")
            joined = wider
        for name in self.names:
            source, new = self._source(name), of_lists(joined) if name.endswith(_INNER) else joined
            if new is None:
                raise not_compiled(_TOO_DEEP)
            if new.has_vectors and source.is_input:
                self.pass_vectors()
            is_used = new.has_vectors or name.removesuffix(_INNER) in self.state.used
            if source.layout != new and is_used:
                self.context.array_values.has_learnt = True
            source.layout = new
        self.state.used.update(x.removesuffix(_INNER) for x in self.names)
        return joined

    def layout(self) -> Layout:
        if not (layout := self.known_layout()).columns:
            raise UnassignedRead("nothing is added to this before it is read", self.context.span)
        return layout

    def _by_kind(self, inner: Callable[[], Any], outer: Callable[[], Any]) -> Any:
        """What `inner` gives if this is an inner list, or else what `outer` does."""
        if all(x.endswith(_INNER) for x in self.names):
            return inner()
        if not self.may_be_inner:
            return outer()
        return self.context.choose(self.context.apply(Prim.NE, self.base, 0), inner, outer)

    def _start(self, at: ir.Value, layout: Layout) -> ir.Value:
        first = self._by_kind(
            lambda: Scalar(INT64, self[START]), lambda: Scalar(INT64, ir.Const(I64, HEADER))
        )
        return arrays.advance(self.context, first.leaf, at, ir.Const(I64, layout.width))

    def load(self, at: ir.Value) -> Any:
        context, layout = self.context, self.layout()
        start, numbers = self._start(at, layout), []
        if layout.inner:
            return handle_of(_inner(context, self.name), self.number, self[GENERATION], self[start])
        for classes, place in layout.places():
            parts = range(place, place + 1 + any_complex(classes))
            bits = [self[context.apply(Prim.ADD, start, part)] for part in parts]
            code = self[context.apply(Prim.ADD, start, place - 1)] if classes[1:] else ZERO
            codes = [*map(CLASSES.index, classes)]
            numbers.append(context.search(code, codes, partial(_number, context, bits)))
        return self._nested(iter(numbers), layout.nesting)

    def _nested(self, numbers: Iterator[HostNumber], nesting: Nesting) -> Any:
        """The item that has these numbers."""
        if not nesting:
            return next(numbers)
        item = tuple.__new__(nesting[0], [self._nested(numbers, x) for x in nesting[1:]])
        return self._load_vector(item) if hasattr(item, "_element") else item

    def store(self, at: ir.Value, value: Any, may_overflow: bool = False) -> None:
        context, own = self.context, None
        if is_list(value):
            value, own = self._adopt(Row(context, value))
        elif type(value) is View or nesting_of(value):
            value = replace_views(value, lambda _, x: self._store_vector(x), ())
        numbers = numbers_of(context, value)
        columns = tuple(frozenset(x.classes) for x in numbers)
        layout = self.known_layout(own or Layout(columns, nesting_of(value)))
        if may_overflow:
            self._by_kind(partial(self._grow, at, layout), partial(self._fit, at, layout))
        start = self._start(at, layout)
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

    def shift(self, start: ir.Value, stop: ir.Value, *, by: int) -> None:
        """Copies the items from `start` to `stop` so many places on."""
        layout = self.layout()
        ends = (Scalar(INT64, self._start(at, layout)) for at in (start, stop))
        self.will_change()
        self.context.call(_shift_words, self.words, *ends, by * layout.width)

    def _fit(self, at: ir.Value, layout: Layout) -> None:
        """Sees to it that the row has room for this item of its own list."""
        width, apply = ir.Const(I64, layout.width), self.context.apply
        end = apply(Prim.ADD, arrays.advance(self.context, ir.Const(I64, HEADER), at, width), width)
        self.need(apply(Prim.ADD, end, self[TAKEN]) if layout.inner or layout.has_vectors else end)

    def place(self, index: ir.Value, failure: Callable[..., Any]) -> ir.Value:
        """Where an item is. `failure` takes an empty list, and raises Python's `IndexError`."""
        apply, first, end = self.context.apply, self[FIRST], self[END]
        at = apply(Prim.ADD, apply(Prim.SELECT, apply(Prim.LT, index, 0), end, first), index)
        outside = either(self.context, apply(Prim.LT, at, first), apply(Prim.LE, end, at))
        raise_if(self.context, outside, partial(failure, []))
        return at

    # Vectors

    def pass_vectors(self) -> None:
        """Notes that Python will see this list's vectors, each as an array of its own."""
        if not self.context.signature.is_cpu or any("." in name for name in self.names):
            raise not_compiled("a dict of arrays, or a list of them on a GPU, that Python sees")
        if any(self._source(name).shares_vectors for name in self.names):
            raise not_compiled(
                "a list that Python sees, and that may get a view, or one array twice,"
            )
        self.state.directory.passes_vectors = True

    def _store_vector(self, view: View) -> Any:
        """The tuple that stands for a new vector of reals. Any other array is left as it is."""
        context, is_new = self.context, len(temporaries_of(view)) == len(view.buffers)
        is_real = view.dtype.type in CLASSES and view.dtype.kind != "c"
        if not (is_new and is_real and len(view.shape) == 1):
            return view
        if any(context.array_values.lessons.arenas.values()):  # their copies are not followed
            raise not_compiled("a list of arrays beside a recursion that makes arrays")
        context.emit(Alias, sources={_VECTORS: [_VECTORS, *view.buffers.values()]}, is_join=False)
        if own := [x.join for x in temporaries_of(view) if x.is_own]:  # it would hide what is new
            context.array_values.lessons.by_reference.update(own)
            context.array_values.has_learnt = True
        elif not self._is_fresh(view):
            for source in map(self._source, self.names):
                is_late = self.state.directory.passes_vectors and not source.shares_vectors
                context.array_values.has_learnt |= is_late
                source.shares_vectors = True
        self.state.listed.update(view.buffers.values())
        start = self._take(length := view.shape[0], self.known_layout().width)
        words = elementwise.apply(context, lambda x: as_word(context, x.leaf), [view])
        offset = arrays.advance(context, self.words.offset, start, *self.words.strides)
        elementwise.assign(context, self.words.part(offset, view.shape, self.words.strides), words)
        numbers = (with_class(context, Scalar(INT64, x), int) for x in (start, length))
        return vector_class(view.dtype)(*numbers)

    def _is_fresh(self, view: View) -> bool:
        """Whether it is all of an array that the innermost trip has made, and no list has had."""
        buffer, *others = temporaries_of(view)
        is_new = buffer.number >= self.context.first_in_trip and buffer.join is None
        is_whole = not others and leaves(view) == leaves(buffer.whole)
        return is_new and is_whole and buffer not in self.state.listed

    def _load_vector(self, vector: Any) -> View:
        context, code = self.context, CLASSES.index(vector._element)
        start, length = (x[SLOT[int]].leaf for x in vector)
        context.limits[length] = Within(ZERO, self.words.shape[0])

        def element(at: ir.Value) -> Any:
            word = self[context.apply(Prim.ADD, start, at)]
            return unboxed(context, _number(context, [word], code))

        view = elementwise.tabulate(context, [length], element)
        context.emit(Alias, sources={_VECTORS: [_VECTORS, view.first]}, is_join=False)
        self.state.listed.add(view.first)
        return view

    # Inner lists

    def _take(self, count: ir.Value, width: int = 1) -> ir.Value:
        """The first of so many new words at the end of the row, whose items have this width.

        None is ever given back.
        """
        apply, end, taken = self.context.apply, ir.Const(I64, END), ir.Const(I64, TAKEN)
        self[taken] = total = apply(Prim.ADD, self[taken], count)
        items = apply(Prim.MUL, self[end], width)
        self.need(apply(Prim.ADD, apply(Prim.ADD, items, HEADER), total))
        return apply(Prim.SUB, self.words.shape[0], total)

    def _copy_from(self, source: Row, start: ir.Value, to: ir.Value, count: ir.Value) -> None:
        places = (Scalar(INT64, x) for x in (start, to, count))
        self.context.call(_copy_words, source.words, self.words, *places)

    def _grow(self, at: ir.Value, layout: Layout) -> None:
        """Moves an inner list's items to a larger place, if there is none for this one."""
        context, apply = self.context, self.context.apply
        used = apply(Prim.MUL, at, layout.width)

        def move() -> None:
            room = apply(Prim.ADD, apply(Prim.MUL, used, 2), 4 * layout.width)
            self._copy_from(self, self[START], start := self._take(room), used)
            self[START], self[ROOM] = start, room

        context.choose(apply(Prim.LE, self[ROOM], used), move, lambda: None)

    def _adopt(self, item: Row) -> tuple[HostNumber, Layout]:
        """The number that stands for a list as an item of this one, and the layout for that."""
        context, apply = self.context, self.context.apply
        if self.may_be_inner or (own := of_lists(item.known_layout())) is None:
            raise not_compiled(_TOO_DEEP)
        layout = self.known_layout(own)
        inner, base = item.known_layout(layout.inner), item.base
        if item.may_be_inner:
            is_foreign = apply(Prim.NE, item.number, self.number)
            give_up_if(context, is_foreign, "an item of one list of lists is put in another")
        else:
            count = apply(Prim.MUL, length := item.length(), inner.width)
            start = apply(Prim.ADD, base := self._take(apply(Prim.ADD, count, HEADER)), HEADER)
            self._copy_from(item, item._start(item[FIRST], inner), start, count)
            for word, x in (END, length), (FIRST, ZERO), (START, start), (ROOM, count):
                self[apply(Prim.ADD, base, word)] = x
            item._vacate()
        return with_class(context, Scalar(INT64, base), int), layout

    def _vacate(self) -> None:
        """Makes any later use of this row's list give up, since that has moved to another row."""
        # The generation stays odd or even, which chooses between a source's two rows.
        self[GENERATION] = self.context.apply(Prim.ADD, self[GENERATION], 2)
        for source in map(self._source, self.names):
            if source.is_input and not source.is_moved:
                source.is_moved = self.context.array_values.has_learnt = True


def _inner(context: Context, name: Any) -> Any:
    if isinstance(name, Choice):  # these options need numbers that no others have
        options = {~code: x + _INNER for code, x in name.options.items()}
        return Choice(options, context.apply(Prim.NOT, name.selector))
    return name + _INNER


@helper
def _copy_words(source: Any, target: Any, start: Any, to: Any, count: Any) -> None:
    for at in range(count):
        target[to + at] = source[start + at]


@helper
def _shift_words(words: Any, start: Any, stop: Any, by: Any) -> None:
    for at in range(start, stop) if by < 0 else range(stop - 1, start - 1, -1):
        words[at + by] = words[at]


def nesting_of(item: Any) -> Nesting:
    is_tuple = isinstance(item, tuple) and not isinstance(item, HostNumber)
    return (
        (type(item), *map(nesting_of, item)) if is_tuple and is_storable_tuple(type(item)) else ()
    )


def numbers_of(context: Context, item: Any) -> tuple[HostNumber, ...]:
    """An item's number for each column."""
    if nesting_of(item)[1:]:
        return tuple(x for part in item for x in numbers_of(context, part))
    if not isinstance(x := boxed(context, item), HostNumber):
        raise not_compiled(f"a list, dict or set that holds {describe(x)}")
    return (x,)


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
