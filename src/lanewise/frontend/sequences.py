"""Lengths, items and unpacking, for tuples, arrays, ranges and the iterators over them."""

from __future__ import annotations

import operator
from collections.abc import MutableSequence, Set
from functools import partial, reduce
from typing import Any

import numpy as np

from lanewise.arraylib import selecting
from lanewise.errors import CompileError, KernelValueError
from lanewise.frontend import arrays, operators, strings
from lanewise.frontend.arrays import TABLE_LIMIT, UNROLL_LIMIT
from lanewise.frontend.arrayvalues import cells, indexing, shapes
from lanewise.frontend.context import Context
from lanewise.frontend.values import (
    INT64,
    Choice,
    Compound,
    FrozenList,
    Indexed,
    OneShot,
    Scalar,
    Unusable,
    View,
    describe,
    has_tag,
    is_indexed,
    is_known,
    is_number,
    kind_of,
    known,
    known_int,
    leaves,
)
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64

_LARGEST_SELECT = 8  # a longer tuple of constants becomes a table
#: The tag of a record's field that a loop has not reached yet, and so has not read.
_UNREAD_FIELD = object()


def as_sequence(context: Context, value: Any) -> Any:
    """The sequence that a loop over `value` goes through. This uses an iterator up.

    A record or a Python container gives a tuple. Pass each of its items through `load_item`.
    """
    if isinstance(value, OneShot):
        return context.iterators.use(value)
    if has_tag(value, list):
        return value
    if isinstance(value, Choice) and all(isinstance(x, Set) for x in value.options.values()):
        items = context.for_option(value, partial(as_sequence, context))
        return value if isinstance(items, Unusable) else items
    if isinstance(value, View) and value.is_record:
        fields = [arrays.field(context, value, name) for name in value.dtype.names or ()]
        return tuple(Compound(_UNREAD_FIELD, field) for field in fields)
    if isinstance(value, operators.STATIC_TYPES) and hasattr(type(value), "__iter__"):
        return operators.all_items(context, value)
    if isinstance(value, tuple):
        operators.check_item_count(value)
    return value


def load_item(context: Context, item: Any) -> Any:
    """An item of an `as_sequence` result. A record's field is read only now, as in NumPy."""
    if has_tag(item, _UNREAD_FIELD):
        return arrays.read(context, item.items[0])
    return tuple(load_item(context, part) for part in item) if type(item) is tuple else item


def length(context: Context, value: Any) -> ir.Value:
    """The length of a result of `as_sequence`."""
    match value:
        case tuple():
            return ir.Const(I64, len(value))
        case View(shape=[first, *_]):
            return first
        case Compound(tag=Indexed(), items=[first, *_]):
            return first.leaf if isinstance(first, Scalar) else length(context, first)
        case Compound() if value.tag is range:
            return arrays.count(context, *(end.leaf for end in value.items))
        case Compound() if value.tag in (enumerate, reversed, list):
            return length(context, value.items[0])
        case Compound() if value.tag is np.ndindex:
            return shapes.product(context, leaves(value))
        case Compound() if value.tag is zip:
            lengths = [length(context, part) for part in value.items]
            return reduce(partial(context.apply, Prim.MIN), lengths)
        case Compound() if value.tag is str:
            raise CompileError(
                "a kernel can only print text that it makes of run-time numbers, and not read it",
                help="compute with the numbers: `n % 10` is the last digit, and `n // 10` the rest",
            )
    raise CompileError(
        f"{describe(value)} has no items", help="use a `range`, a tuple or an array here"
    )


def item(context: Context, value: Any, at: ir.Value) -> Any:
    """An item of something that has a `length`, at a position that is within it."""
    if isinstance(value, tuple):
        return _pick(context, load_item(context, value), at, "tuple")
    if isinstance(value, View):
        return arrays.read(context, arrays.row(context, value, at))
    first, *rest = value.items
    if isinstance(value.tag, Indexed):
        return value.tag.item(context, value, at)
    if value.tag is list:
        return cells.Element(arrays.row(context, first, at), "").read(context)
    if value.tag is np.ndindex:
        return context.call(selecting.unravelled, Scalar(INT64, at), value.items)
    if value.tag is range:
        return Scalar(INT64, arrays.advance(context, first.leaf, at, rest[1].leaf))
    if value.tag is enumerate:
        return Scalar(INT64, context.apply(Prim.ADD, at, rest[0].leaf)), item(context, first, at)
    if value.tag is reversed:
        last = context.apply(Prim.SUB, length(context, first), 1)
        return item(context, first, context.apply(Prim.SUB, last, at))
    return tuple(item(context, part, at) for part in value.items)


def items(context: Context, value: Any, expected: int | None = None) -> tuple:
    """All the items. Their number must be known now, or be `expected` when the kernel runs."""
    if isinstance(value := as_sequence(context, value), tuple):
        return load_item(context, value)
    count = length(context, value)
    if isinstance(count, ir.Const) and count.value <= UNROLL_LIMIT:
        expected = count.value
    elif expected is None:
        raise CompileError(
            f"the length of {describe(value)} must be a constant of at most {UNROLL_LIMIT} here",
            help="use a `for` loop",
        )
    context.fail(
        context.apply(Prim.NE, count, expected),
        lambda n: KernelValueError(f"expected {expected} items, and there are {n}"),
        count,
    )
    return tuple(item(context, value, ir.Const(I64, at)) for at in range(expected))


def subscript(context: Context, value: Any, index: Any, name: str) -> Any:
    """`value[index]`, where `name` is the user's text for `value`."""
    if isinstance(value, View) and indexing.is_advanced(index):
        return indexing.selection(context, value, index, name).read(context)
    if isinstance(value, View):
        part = arrays.locate(context, value, index, name)
        whole = index is ... or (isinstance(index, tuple) and any(i is ... for i in index))
        return part if whole else arrays.read(context, part)
    if has_tag(value, list) and is_number(index):
        return cells.list_item(context, value, index, name).read(context)
    value = cells.frozen(context, value)
    if not is_known(index.items if has_tag(index, slice) else index):
        value = strings.as_variable_text(context, value)
    if has_tag(index, slice) and strings.is_text(value):
        return Compound(value.tag, arrays.locate(context, value.items[0], index, name))
    if has_tag(index, slice) and is_known(index.items):
        index = slice(*known(index.items))
    if isinstance(value, operators.STATIC_TYPES) and value is not None and is_known(index):
        return operators.at_compile_time(context, operator.getitem, value, index)
    if isinstance(value, MutableSequence):
        operators.require_builtin_access(value, f"an index of `{name}`")
        operators.check_item_count(value, name, TABLE_LIMIT)
        value = FrozenList(operators.at_compile_time(context, tuple, value))
    if isinstance(value, tuple):
        if len(value) > TABLE_LIMIT and is_known(index):  # its items are still Python objects
            return operators.at_compile_time(context, value.__getitem__, index)
        if isinstance(index, slice):
            places = operators.at_compile_time(context, index.indices, len(value))
            return cells.sequence_like(context, value, tuple(value[at] for at in range(*places)))
        if isinstance(index, str) and index in (fields := getattr(value, "_fields", ())):
            return value[fields.index(index)]
        if not value or not -len(value) <= (known_int(index) or 0) < len(value):
            raise CompileError(
                f"this index is out of range for `{name}`, which is {describe(value)}",
                help="a tuple's length is fixed when the kernel is compiled",
            )
    elif not (has_tag(value, range) or is_indexed(value)):
        foreign = hasattr(value, "__dlpack__")
        raise CompileError(
            f"`{name}` is {describe(value)}, which a kernel cannot index like this",
            help="pass the array as an argument; only small NumPy arrays can be captured"
            if foreign
            else "index an array or a tuple; check that the launch passes the right arguments",
        )
    position = Scalar(INT64, context.integer(index, "an index"))
    at = arrays.checked_index(context, position, length(context, value), name)
    if not isinstance(value, tuple):
        return item(context, value, at)
    return _pick(context, value, at, name)


def _pick(context: Context, options: tuple, at: ir.Value, name: str) -> Any:
    if isinstance(at, ir.Const):
        return options[at.value]
    operators.check_item_count(options, name, TABLE_LIMIT)
    if len(options) > _LARGEST_SELECT and all(map(is_number, options)) and is_known(options):
        kinds = set(map(kind_of, options))
        if kinds == {kind_of(0), kind_of(0.0)}:  # as in `[0, 0.5, 1]`
            kinds = {context.dialect.common(*kinds)}
        if len(kinds) == 1:
            kind = context.available(kinds.pop())
            table = np.array([known(context.fit(option, kind)) for option in options], kind.dtype)
            return item(context, arrays.table(context, table, name), at).at(kind.strength)
    operators.check_item_count(options, name)
    picked = context.search(at, range(len(options)), options.__getitem__)
    if isinstance(picked, Unusable):
        raise CompileError(
            "the items of this tuple are too different for one to be picked at run time",
            help="index it with a constant, or loop over the tuple itself",
        )
    return picked
