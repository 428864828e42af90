"""Dicts and sets in a compiled host loop. Keys are numbers or tuples; values may be lists too.

Each is a `Compound` of lists: its table (see `hashing`), its entries' hash codes, its keys and, in
a dict, its values. So a dict keeps Python's order. A set's order depends on its history. The
entries record that history as long as no insertion follows a removal. Python gets a set back by
replaying it, and `set_order` replays it for a loop over the set.

Python runs the loop again to raise a `KeyError`, and for a NaN as a key, which it tells apart by
identity.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lanewise.frontend.context import ONE, ZERO, Context, tested
from lanewise.frontend.values import FLOAT64, INT64, Compound, Indexed, Scalar, has_tag, kind
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE
from lanewise.ir.prims import Prim
from lanewise.ir.types import F64, I64
from lanewise.parallel.hostloops import hashing, lists, set_order
from lanewise.parallel.hostloops.failures import give_up_if, not_compiled
from lanewise.parallel.hostloops.heap import CHANGES, COUNT, FLAGS, MASK, REMOVED, SLOTS
from lanewise.parallel.hostloops.numbers import (
    HostNumber,
    as_word,
    both,
    converted,
    either,
    has_class,
    with_class,
)
from lanewise.parallel.hostloops.packed import (
    CLEARED,
    IN_ORDER,
    ORDER_LOST,
    ORDER_MATTERS,
    PARTS,
    STARTED_EMPTY,
    DictLayout,
)
from lanewise.parallel.hostloops.records import END, HEADER, Layout, any_complex
from lanewise.parallel.hostloops.rows import Row, is_list, nesting_of, numbers_of

#: Tags of our own for a `Compound`, since the front end uses `dict` for a `**` parameter.
_DICT, _SET = (type(name, (), {}) for name in ("dict", "set"))
_VIEW = type("view of a dict", (), {})
_ORDER = "only Python knows the order of a set, which later code may see"


def is_dict(value: Any) -> bool:
    return has_tag(value, _DICT)


def is_set(value: Any) -> bool:
    return has_tag(value, _SET)


def is_keyed(value: Any) -> bool:
    return has_tag(value, _DICT, _SET)


def is_iterable(value: Any) -> bool:
    return has_tag(value, _DICT, _SET, _VIEW)


def in_any_order(value: Any) -> Any:
    """What to go through for `value`, where the order of a set makes no difference."""
    return Compound(_VIEW, "keys", value) if is_set(value) else value


def holder_of_keys(value: Any) -> Any:
    """The dict, if `value` is its `keys()`. Anything else stands for itself."""
    return value.items[1] if has_tag(value, _VIEW) and value.items[0] == "keys" else value


class _Lookup(NamedTuple):
    """The outcome of a search for a key."""

    value: Any
    code: Scalar
    slot: ir.Value
    entry: ir.Value
    is_found: ir.Value


class _HashTable:
    """The rows of one dict or set."""

    def __init__(self, context: Context, handle: Compound) -> None:
        self.context = context
        self.head, self.codes, *self.parts = (Row(context, x) for x in handle.items)
        self.keys, self.values = self.parts[0], self.parts[-1]
        self.is_set = not self.parts[1:]

    def add_to(self, word: int, amount: int) -> None:
        self.head[word] = self.context.apply(Prim.ADD, self.head[word], amount)

    def set_flag(self, bit: int) -> None:
        self.head[FLAGS] = self.context.apply(Prim.OR, self.head[FLAGS], bit)

    def has_flag(self, bit: int) -> ir.Value:
        return self.context.apply(Prim.NE, self.context.apply(Prim.AND, self.head[FLAGS], bit), 0)

    def start(self, flags: int) -> None:
        self.head[CHANGES], self.head[FLAGS] = ZERO, ir.Const(I64, flags)
        self.head[COUNT] = self.head[MASK] = self.head[SLOTS] = ZERO

    def find(self, value: Any) -> _Lookup:
        context = self.context
        wanted = _canonical(context, value, is_checked=True)
        code = context.call(hashing.code_of, tuple(Scalar(INT64, word) for word, _ in wanted))
        if not (layout := self.keys.known_layout()).columns:  # nothing is ever added
            return _Lookup(value, code, ZERO, ZERO, FALSE)
        if layout.nesting != nesting_of(value):
            raise not_compiled("keys that are tuples of several kinds, or tuples and numbers")
        test = Compound(partial, matches, self.keys, wanted)
        slot, entry = (x.leaf for x in context.call(hashing.find, self.head.words, code, test))
        return _Lookup(value, code, slot, entry, context.apply(Prim.LE, 0, entry))

    def require(self, value: Any) -> _Lookup:
        key = self.find(value)
        give_up_if(self.context, self.context.negate(key.is_found), "a key is missing")
        return key

    def insert(self, key: _Lookup, *value: Any) -> None:
        context, entry = self.context, self.codes[END]
        if self.is_set:
            context.choose(self.has_gaps(), self.lose_order, lambda: None)
        for row, item in zip(self.parts, (key.value, *value), strict=True):
            row.append(item)
        self.codes.append(with_class(context, key.code, int))
        self.add_to(COUNT, 1)
        self.add_to(CHANGES, 1)

        enter = partial(
            context.call, hashing.enter, self.head.words, key.code, Scalar(INT64, entry)
        )
        has_room = context.apply(Prim.LT, context.apply(Prim.MUL, entry, 2), self.head[MASK])
        context.choose(has_room, enter, self.rebuild)

    def remove(self, key: _Lookup) -> None:
        place, removed = self.context.apply(Prim.ADD, key.entry, HEADER), ir.Const(I64, REMOVED)
        self.head[key.slot] = self.codes[place] = removed
        self.keys.will_have_gaps()
        if not self.is_set:
            self.set_flag(ORDER_LOST)
        self.add_to(COUNT, -1)
        self.add_to(CHANGES, 1)

    def lose_order(self) -> None:
        give_up_if(self.context, self.has_flag(ORDER_MATTERS), _ORDER)
        self.set_flag(ORDER_LOST)
        self.add_to(CHANGES, 1)

    def has_gaps(self) -> ir.Value:
        if not self.keys.has_gaps():
            return FALSE
        return self.context.apply(Prim.NE, self.head[COUNT], self.codes[END])

    def rebuild(self) -> None:
        context = self.context
        parts = tuple((row.words, row.known_layout().width) for row in self.parts)

        def close_gaps() -> None:
            if self.is_set:
                self.lose_order()
            context.call(hashing.close_gaps, self.codes.words, parts)

        context.choose(self.has_gaps(), close_gaps, lambda: None)
        size = context.call(hashing.size_for, Scalar(INT64, self.head[COUNT]))
        self.head.need(context.apply(Prim.ADD, size.leaf, SLOTS))
        context.call(hashing.refill, self.head.words, size, self.codes.words)


def _canonical(context: Context, key: Any, is_checked: bool) -> list[tuple[ir.Value, ir.Value]]:
    """Two words for each number, which are the same for equal numbers whatever their classes.

    They are an int64 and 0, a larger integer's bits and 1, or any other float's bits and 2.
    """
    apply = context.apply

    def words(x: HostNumber) -> tuple[ir.Value, ir.Value]:
        if any_complex(x.classes):
            raise not_compiled("a complex number as a key")
        word = converted(context, x, INT64).leaf
        is_large = both(context, has_class(context, x, [np.uint64]), apply(Prim.LT, word, 0))
        form = apply(Prim.SELECT, is_large, ONE, ZERO)
        if x.is_exact:
            return word, form
        value = converted(context, x, FLOAT64).leaf
        is_float = has_class(context, x, [cls for cls in x.classes if kind(cls).is_float])
        is_below_max = apply(Prim.LT, value, 2.0**63)
        if is_checked:
            is_plain = either(context, is_below_max, apply(Prim.LE, 2.0**64, value))
            is_ambiguous = both(context, is_float, context.negate(is_plain))
            give_up_if(
                context, is_ambiguous, "a key is a NaN, or a float that may equal a large uint64"
            )
        is_whole = both(context, is_below_max, apply(Prim.EQ, context.cast(word, F64), value))
        is_bits = both(context, is_float, context.negate(is_whole))
        bits = as_word(context, value).leaf
        return apply(Prim.SELECT, is_bits, bits, word), apply(Prim.SELECT, is_bits, 2, form)

    return [*map(words, numbers_of(context, key))]


def matches(context: Context, keys: Row, wanted: Any, entry: Scalar) -> Any:
    stored = _canonical(context, keys.load(entry.leaf), is_checked=False)
    pairs = (pair for x in zip(stored, wanted, strict=True) for pair in zip(*x, strict=True))
    return tested(both(context, *(context.apply(Prim.EQ, a, b) for a, b in pairs if a != b)))


def stored_code(context: Context, keys: Row, entry: Scalar) -> Scalar:
    words = _canonical(context, keys.load(entry.leaf), is_checked=True)
    return context.call(hashing.code_of, tuple(Scalar(INT64, word) for word, _ in words))


def python_hash(context: Context, keys: Row, entry: Scalar) -> Scalar:
    def hash_of(key: Any) -> Scalar:
        if not isinstance(key, HostNumber):
            return context.call(set_order.hash_of_tuple, tuple(map(hash_of, key)))
        ((word, form),) = _canonical(context, key, is_checked=False)
        is_other = context.apply(Prim.NE, form, 0)
        give_up_if(context, is_other, "it goes through a set with other numbers than int64's")
        return context.call(set_order.hash_of_integer, Scalar(INT64, word))

    return hash_of(keys.load(entry.leaf))


def take(context: Context) -> None:
    """Each variable that holds a `DictLayout` gets its dict or set, whose entries Python gives."""
    for name, given in [*context.frame.variables.items()]:
        if isinstance(given, DictLayout):
            layouts = zip(PARTS, (Layout(), Layout(), *given.parts), strict=False)
            rows = (lists.given(context, name + part, layout) for part, layout in layouts)
            handle = Compound(_DICT if given.parts[1:] else _SET, *rows)
            context.frame.variables[name], table = handle, _HashTable(context, handle)
            table.start(given.flags)
            if given.parts[0].columns:
                table.head[COUNT] = table.codes[END] = table.keys[END]
                code = Compound(partial, stored_code, table.keys)
                context.call(hashing.fill_codes, table.codes.words, code)
                table.rebuild()


def _new(context: Context, tag: type, flags: int) -> Compound:
    head, *rest = (lists.made(context, part) for part in PARTS[: 3 + (tag is _DICT)])
    handle = Compound(tag, head, *map(lists.unchecked, rest))
    _HashTable(context, handle).start(flags)
    return handle


def new_dict(context: Context, *pairs: Any) -> Compound:
    handle = _new(context, _DICT, 0)
    for key, value in pairs:
        store(context, handle, key, value)
    return handle


def new_set(context: Context, *keys: Any) -> Compound:
    """A display such as `{a, b}`.

    If its items are constants, Python may insert them in an order of its own. With two, it does so
    only in `for x in {1, 2}`; with three or more, anywhere.
    """
    handle = _new(context, _SET, ORDER_LOST * (len(keys) > 2) | STARTED_EMPTY * (len(keys) < 2))
    for key in keys:
        add(context, handle, key)
    return handle


def lose_order(context: Context, handle: Compound) -> None:
    """Notes that Python may order this set otherwise than by its insertions."""
    _HashTable(context, handle).lose_order()


def rows_of(context: Context, handle: Compound) -> list[ir.Value]:
    """The rows of a dict or a set that leaves the loop."""
    if not is_dict(handle):
        give_up_if(context, _HashTable(context, handle).has_flag(ORDER_LOST), _ORDER)
    return [lists.row_of(context, x) for x in handle.items]


def length(context: Context, handle: Compound) -> HostNumber:
    return with_class(context, Scalar(INT64, _HashTable(context, handle).head[COUNT]), int)


def contains(context: Context, handle: Compound, key: Any) -> Any:
    return tested(_HashTable(context, handle).find(key).is_found)


def item(context: Context, handle: Compound, key: Any) -> Any:
    table = _HashTable(context, handle)
    return table.values.load(table.require(key).entry)


def store(context: Context, handle: Compound, key: Any, value: Any) -> None:
    table = _HashTable(context, handle)
    key = table.find(key)
    overwrite = partial(table.values.store, key.entry, value)
    context.choose(key.is_found, overwrite, partial(table.insert, key, value))


def replace(context: Context, handle: Compound, key: Any, value: Any) -> None:
    """As `store`, for a key that has just been read. It needs no code that grows the table."""
    table = _HashTable(context, handle)
    table.values.store(table.require(key).entry, value)


def get(context: Context, handle: Compound, key: Any, default: Any = None, /) -> Any:
    table = _HashTable(context, handle)
    key = table.find(key)
    return context.choose(key.is_found, partial(table.values.load, key.entry), lambda: default)


def setdefault(context: Context, handle: Compound, key: Any, default: Any, /) -> Any:
    table = _HashTable(context, handle)
    key = table.find(key)

    def inserted() -> Any:
        table.insert(key, default)
        if not is_list(default):
            return default
        return table.values.load(context.apply(Prim.SUB, table.values[END], 1))  # it has moved

    return context.choose(key.is_found, partial(table.values.load, key.entry), inserted)


def pop(context: Context, handle: Compound, key: Any, /, *default: Any) -> Any:
    if default[1:]:
        raise not_compiled("this call of `pop`")
    table = _HashTable(context, handle)
    key = table.find(key) if default else table.require(key)

    def removed() -> Any:
        table.remove(key)
        return table.values.load(key.entry)

    return context.choose(key.is_found if default else TRUE, removed, lambda: default[0])


def add(context: Context, handle: Compound, key: Any, /) -> None:
    table = _HashTable(context, handle)
    key = table.find(key)
    context.choose(key.is_found, lambda: None, partial(table.insert, key))


def remove(context: Context, handle: Compound, key: Any, /) -> None:
    table = _HashTable(context, handle)
    table.remove(table.require(key))


def discard(context: Context, handle: Compound, key: Any, /) -> None:
    table = _HashTable(context, handle)
    key = table.find(key)
    context.choose(key.is_found, partial(table.remove, key), lambda: None)


def clear(context: Context, handle: Compound, /) -> None:
    table = _HashTable(context, handle)
    for part in handle.items[1:]:
        lists.clear(context, part)
    table.head[COUNT] = table.head[MASK] = table.head[SLOTS] = ZERO
    table.head[FLAGS] = context.apply(Prim.AND, table.head[FLAGS], ORDER_MATTERS)
    table.set_flag(CLEARED | STARTED_EMPTY)
    table.add_to(CHANGES, 1)


def view(context: Context, name: str, handle: Compound, /) -> Compound:
    return Compound(_VIEW, name, handle)


_METHODS: Mapping[type, Mapping[str, Callable[..., Any]]] = {
    _DICT: {"get": get, "setdefault": setdefault, "pop": pop, "clear": clear},
    _SET: {"add": add, "remove": remove, "discard": discard, "clear": clear},
}
VIEWS = ("keys", "values", "items")
CALLED = (view, *_METHODS[_DICT].values(), *_METHODS[_SET].values())


def method(handle: Compound, name: str) -> Compound | None:
    if is_dict(handle) and name in VIEWS:
        return Compound(partial, view, name, handle)
    function = _METHODS[handle.tag].get(name)
    return Compound(partial, function, handle) if function else None


# A loop over a dict relies on its keys, which are checked at each item and again at the end.


def watch(context: Context, value: Compound) -> Compound:
    name, handle = ("keys", value) if is_keyed(value) else value.items
    if not isinstance(name, str):
        raise not_compiled("a view of a dict that is chosen at run time")
    table = _HashTable(context, handle)
    order = _in_pythons_order(context, table) if is_set(value) else None
    if order is None:
        context.choose(table.has_gaps(), table.rebuild, lambda: None)
    count, changes = (Scalar(INT64, table.head[word]) for word in (COUNT, CHANGES))
    return Compound(ITEMS, count, changes, name, handle, order)


def _in_pythons_order(context: Context, table: _HashTable) -> Compound:
    """A new list with the numbers of a set's entries."""
    order = Row(context, handle := lists.made(context, ".order"))
    count = table.codes[END]

    def as_given() -> None:
        order.need(context.apply(Prim.ADD, count, HEADER))
        context.call(set_order.list_as_given, order.words, table.codes.words)

    def by_slots() -> None:
        is_known = both(
            context,
            TRUE if set_order.matches_python() else FALSE,
            table.has_flag(STARTED_EMPTY),
            context.negate(table.has_flag(ORDER_LOST)),
        )
        give_up_if(context, context.negate(is_known), "only Python knows the order of this set")
        if table.keys.known_layout().columns:
            order.need(context.call(set_order.words_needed, Scalar(INT64, count)).leaf)
            hashes = Compound(partial, python_hash, table.keys)
            context.call(set_order.list_by_slots, order.words, table.codes.words, hashes)

    removals = context.apply(Prim.SUB, count, table.head[COUNT])
    has_only_removals = context.apply(Prim.EQ, table.head[CHANGES], removals)
    context.choose(both(context, table.has_flag(IN_ORDER), has_only_removals), as_given, by_slots)
    return handle


def check(context: Context, watched: Compound) -> _HashTable:
    _, changes, _, handle, _ = watched.items
    table = _HashTable(context, handle)
    differs = context.apply(Prim.NE, table.head[CHANGES], changes.leaf)
    give_up_if(context, differs, "a dict or a set changes its keys in a loop over it")
    return table


def _next_item(context: Context, watched: Compound, at: ir.Value) -> Any:
    table, (_, _, name, _, order) = check(context, watched), watched.items
    if order is not None:
        at = Row(context, order)[context.apply(Prim.ADD, at, HEADER)]
    if name == "items":
        return table.keys.load(at), table.values.load(at)
    return (table.keys if name == "keys" else table.values).load(at)


ITEMS = Indexed(dict, _next_item)
