"""The rules that a respelled function calls, for all that it does with its values.

Numbers go to `arithmetic`. Arrays go to the front end, under NumPy's rules for types.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from functools import partial
from operator import getitem
from types import ModuleType
from typing import Any

import numpy as np

from lanewise.frontend import arrays, intrinsics, operators, sequences, strings
from lanewise.frontend.arrayvalues import elementwise, indexing
from lanewise.frontend.context import Context, tested, truth
from lanewise.frontend.dialect import Dialect
from lanewise.frontend.intrinsics.table import FUNCTIONS, takes_none
from lanewise.frontend.values import (
    INT64,
    STRONG,
    UINT64,
    Compound,
    Dynamic,
    FrozenList,
    Kind,
    OrNone,
    Scalar,
    View,
    describe,
    has_tag,
    is_indexed,
    is_number,
    kind,
    known,
    overloads,
    retuple,
)
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.parallel.callees import own_rules
from lanewise.parallel.hostloops import arithmetic, dicts, library, lists, scalars
from lanewise.parallel.hostloops.failures import TOO_LARGE, give_up_if, not_compiled, raise_if
from lanewise.parallel.hostloops.notes import Note
from lanewise.parallel.hostloops.numbers import (
    PYTHON_CLASSES,
    HostNumber,
    boxed,
    converted,
    has_class,
    kind_for,
    number,
    outside,
    split,
    unboxed,
    with_class,
)
from lanewise.parallel.hostloops.rows import is_list
from lanewise.parallel.hostloops.samples import require_numpys_types
from lanewise.parallel.operators import OPERATORS
from lanewise.parallel.rules import Rules

LONGEST_BOXED = 64  # a longer tuple of constants is left as it is, and becomes a table

PLAIN_PYTHON = Rules()  # for a function that is not decorated


class HostDialect(Dialect):
    """NumPy's types without exception, for what host code leaves to the front end.

    Attributes:
        respell: Makes what the front end inlines for a function, given its code and its rules.
    """

    def __init__(self, rules: Rules, respell: Callable[[Any, Any, Rules | None], Any]) -> None:
        self.rules, self.respell = rules, respell

    def resolve(self, captured: Any) -> Any:
        """A parallel function is left as it is, since a call of it follows its own rules."""
        return captured if own_rules(captured) else super().resolve(captured)

    def common(self, left: Kind, right: Kind) -> Kind:
        if left.strength is STRONG and right.strength is STRONG:
            return kind(np.result_type(left.dtype, right.dtype))
        return super().common(left, right)

    def binary(self, symbol: str, left: Kind, right: Kind) -> Kind:
        if symbol in ("<<", ">>") and left.is_int and right.is_int:
            return self.common(left, right)
        return super().binary(symbol, left, right)


def rule(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes the front end translate a call of `function` by calling it, with the context first."""
    FUNCTIONS[function] = function
    return function


def rules_of(context: Context) -> Rules:
    assert isinstance(context.dialect, HostDialect)
    return context.dialect.rules


class NeedsHost(Note):
    """Says that running the loop in Python would copy an array from its GPU to the host."""


def note_needs_host(context: Context, operands: Iterable[Any]) -> None:
    """Notes an operation for which Python would take the arrays among `operands` off their GPU."""
    if any(isinstance(x, View) for x in operands):
        context.site((), NeedsHost())


def inline(
    context: Context, function: Any, rules: Rules | None, /, *args: Any, **kwargs: Any
) -> Any:
    """A call of a function that is host code too."""
    assert isinstance(context.dialect, HostDialect)
    code = context.captures.read(getattr, function, "__code__")
    note_needs_host(context, () if rules else (*args, *kwargs.values()))
    return context._invoke(context.dialect.respell(function, code, rules), args, kwargs)  # type: ignore[attr-defined]


@rule
def from_library(context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A call of a function in `library`."""
    if function is library.sort:
        lists.require_total_order(context, args[0])
        flag = number(context, kwargs.get("reverse", False))
        if not {*flag.classes} <= {bool, int}:
            raise not_compiled("this `reverse`")
    return inline(context, function, None, *args, **kwargs)


@contextmanager
def array_types(context: Context) -> Iterator[None]:
    """Inside, the front end types elementwise operations as the function's array expressions."""
    frame, outer = context.frame, context.dialect
    frame.dialect = rules_of(context).dialect or outer
    try:
        yield
    finally:
        frame.dialect = outer


def _pop(context: Context, items: Any, index: Any = -1, /) -> Any:
    at = index.constant() if isinstance(index, HostNumber) else index
    if type(at) is int and at in (0, -1):
        return lists.pop(context, items, at)
    return from_library(context, library.pop_at, items, index)


def _new_set(context: Context, function: Any, *sets: Any) -> Any:
    """A function in `library` that makes a set of others, in an order that is not Python's."""
    result = from_library(context, function, *map(dicts.in_any_order, sets))
    dicts.lose_order(context, result)
    return result


def _add_all(context: Context, holder: Any, others: Any, /) -> None:
    """`update`. Python adds the keys of a dict or a set to a set in an order of its own."""
    if dicts.is_dict(holder):
        if not dicts.is_dict(others):
            raise not_compiled("this `update`")
        return from_library(context, library.store_all, holder, others)
    if dicts.is_keyed(others):
        dicts.lose_order(context, holder)
    return from_library(context, library.add_all, holder, dicts.in_any_order(others))


def _of_text(context: Context, name: str, text: Any, /, *args: Any) -> Any:
    if len(args) != 1:
        raise not_compiled(f"this call of `{name}`")
    return boxed(context, strings.call_method(name, context, text, *args))


box = rule(takes_none(boxed))
take_lists, new_list = rule(lists.take), rule(lists.new)
take_dicts, new_dict, new_set = rule(dicts.take), rule(dicts.new_dict), rule(dicts.new_set)
_OF_LISTS = {"append": lists.append, "pop": _pop, "clear": lists.clear}
#: The rules that stand for methods of lists, dicts, sets and strings.
METHODS: tuple[Any, ...] = (
    from_library,
    _new_set,
    _add_all,
    _of_text,
    *_OF_LISTS.values(),
    *dicts.CALLED,
)
for _function in (*METHODS, dicts.matches, dicts.stored_code, dicts.python_hash):
    rule(_function)


@rule
def box_parameters(context: Context) -> None:
    variables = context.frame.variables
    variables.update({name: boxed(context, value) for name, value in variables.items()})


@rule
@takes_none
def test(context: Context, value: Any) -> Any:
    return tested(arithmetic.truth(context, value))


@rule
def give_up(context: Context, reason: str = "the loop raises an exception") -> None:
    give_up_if(context, TRUE, reason)


def for_numpy(context: Context, value: Any, beside: Sequence[Any] = ()) -> Any:
    """`value` as the front end holds it. A number of several classes must not change the dtype that
    it and the arrays `beside` it come to."""
    if has_tag(value, slice):
        return Compound(slice, *for_numpy(context, value.items))
    if not isinstance(value := context.not_none(value), HostNumber):
        if isinstance(value, tuple):
            return retuple(value, [for_numpy(context, item, (*beside, *value)) for item in value])
        return value
    if len(value.classes) == 1:
        return unboxed(context, value)
    others = [x.dtype for x in beside if isinstance(x, View)]
    others += [x[0](1) for x in beside if isinstance(x, HostNumber) and len(x.classes) == 1]
    dtypes = {np.result_type(cls(1), *others) for cls in value.classes}
    if len(dtypes) > 1 or (rules_of(context).dialect and np.dtype("f4") in dtypes):
        raise not_compiled("an array operation whose type differs from trip to trip")
    return converted(context, value, INT64 if value.is_exact and not others else kind(*dtypes))


def require_no_widening(operands: Sequence[Any]) -> None:
    """In NumPy a wide integer widens a float32. In `arraylib`, as in any kernel, it does not."""

    def dtypes(value: Any, is_item: bool = False) -> list[np.dtype]:
        if isinstance(value, HostNumber):  # an item becomes an element, so its width counts
            return [np.dtype(x) for x in value.classes if is_item or x not in PYTHON_CLASSES]
        if isinstance(value, tuple):
            return [dtype for x in value for dtype in dtypes(x, True)]
        return [value.dtype] if isinstance(value, View) else []

    found = {dtype for x in operands for dtype in dtypes(x)}
    pairs = ((a, b) for a in found if a.kind in "fc" for b in found if b.kind in "iu")
    if any(np.result_type(a, b) != a for a, b in pairs):
        raise not_compiled("this operation on float32 and wide integers")


@rule
def position(context: Context, index: Any) -> Any:
    """An index, a slice or a count, as the front end holds it."""
    if has_tag(index, slice):
        return Compound(slice, *position(context, index.items))
    if not isinstance(index, HostNumber):
        is_tuple = isinstance(index, tuple)
        return retuple(index, [position(context, item) for item in index]) if is_tuple else index
    if not all(kind(cls).is_int for cls in index.classes):
        raise not_compiled("an index that may not be an integer")
    if len(index.classes) == 1:
        return unboxed(context, index)
    if np.uint64 in index.classes:
        return arithmetic.to_integer(context, Prim.TRUNC, index)[2]
    return index[2]


# Operators


def _is_arithmetic(operands: Sequence[Any]) -> bool:
    return all(isinstance(x, HostNumber) or is_number(x) for x in operands)


def _python_constants(operands: Sequence[Any]) -> list[Any] | None:
    constants = [x.constant() if isinstance(x, HostNumber) else x for x in operands]
    return constants if all(type(x) in PYTHON_CLASSES for x in constants) else None


@rule
def operate(context: Context, name: str, *operands: Any) -> Any:
    """An operator, by the name of its node."""
    found, rules = OPERATORS[name], rules_of(context)
    if not _is_arithmetic(operands):
        return boxed(context, _on_others(context, name, boxed(context, operands)))
    if (constants := _python_constants(operands)) and found.symbol != "@":
        if found.symbol in ("**", "<<") and abs(constants[1]) > 4096:
            raise not_compiled("so large a number")
        return boxed(context, operators.at_compile_time(context, found.function, *constants))
    numbers = _beside_large_constant(context, name, boxed(context, operands))
    if len(numbers) == 1:
        return arithmetic.unary(context, rules, found, *numbers)
    apply = arithmetic.compare if found.compares else arithmetic.binary
    return apply(context, rules, found, *numbers)


def _beside_large_constant(context: Context, name: str, operands: Sequence[Any]) -> list[Any]:
    """The operands. A constant beyond int64 may meet a uint64, or be a mask of 64 bits."""
    left, right = operands[0], operands[-1]
    if isinstance(left, HostNumber) and isinstance(right, int) and 0 < right < 2**64:
        if left[0] is np.uint64:
            return [left, with_class(context, context.convert(right, UINT64), np.uint64)]
        if left[0] is int and name == "BitAnd":
            give_up_if(context, context.apply(Prim.LT, left[2].leaf, 0), TOO_LARGE)
            return [left, boxed(context, right & I64.max)]
    return [number(context, x) for x in operands]


def _on_others(context: Context, name: str, operands: Sequence[Any]) -> Any:
    if OPERATORS[name].compares and all(type(x) is tuple for x in operands):
        holds, is_numpys = _compare_tuples(context, name, *operands)
        if is_numpys == FALSE:
            return tested(holds)
        numpys, pythons = (partial(with_class, context, tested(holds), x) for x in (np.bool_, bool))
        return context.choose(is_numpys, numpys, pythons)
    if name == "Add" and all(map(is_list, operands)):
        return from_library(context, library.joined, *operands)
    if name in ("Eq", "NotEq") and all(map(is_list, operands)):
        are_equal = arithmetic.truth(context, from_library(context, library.are_equal, *operands))
        return tested(are_equal if name == "Eq" else context.negate(are_equal))
    if name in library.OF_SETS and all(map(dicts.is_set, operands)):
        return _new_set(context, library.OF_SETS[name], *operands)
    if name == "Add" and all(type(x) is tuple for x in operands):
        return operands[0] + operands[1]
    if name == "Mult" and any(map(is_list, operands)):
        items, count = operands if is_list(operands[0]) else operands[::-1]
        if isinstance(count, HostNumber):
            return from_library(context, library.repeated, items, count)
    if OPERATORS[name].compares and strings.are_comparable(*operands):
        return tested(operators.compare(context, OPERATORS[name].symbol, *operands))
    if not any(isinstance(x, View) for x in operands):
        is_static = not any(isinstance(x, Dynamic | tuple) for x in operands)
        if not (is_static and name in ("Eq", "NotEq")):
            raise not_compiled(f"`{OPERATORS[name].symbol}` on {describe(operands[0])}")
    if name == "MatMult":
        require_no_widening(operands)
    values = [for_numpy(context, x, operands) for x in operands]
    found = OPERATORS[name]
    apply: Any = operators.comparison if found.compares else operators.binary
    with array_types(context):
        result = (apply if values[1:] else operators.unary)(context, found.symbol, *values)
    if not rules_of(context).dialect:
        require_numpys_types(result, found.function, operands, {})
    return result


def _compare_tuples(
    context: Context, name: str, left: tuple, right: tuple
) -> tuple[ir.Value, ir.Value]:
    """The outcome, and whether it is NumPy's bool. The first items that differ decide."""
    if not (left and right):
        return truth(OPERATORS[name].function(len(left), len(right))), FALSE
    a, b = left[0], right[0]
    if not all(isinstance(x, HostNumber) or type(x) is tuple for x in (a, b)):
        raise not_compiled(f"comparing tuples that hold {describe(a)} and {describe(b)}")

    def holds(name: str, *operands: Any) -> ir.Value:
        return arithmetic.truth(context, operate(context, name, *operands))

    if isinstance(a, HostNumber) and not a.is_exact:  # Python takes one object to equal itself
        give_up_if(context, holds("NotEq", a, a), "a tuple that is compared holds a NaN")
    rest, is_rest_numpys = _compare_tuples(context, name, left[1:], right[1:])
    are_equal, own = holds("Eq", a, b), boxed(context, operate(context, name, a, b))
    is_numpys = FALSE if name in ("Eq", "NotEq") else has_class(context, own, [np.bool_])
    if is_numpys != is_rest_numpys:
        is_numpys = context.apply(Prim.SELECT, are_equal, is_rest_numpys, is_numpys)
    return context.apply(Prim.SELECT, are_equal, rest, arithmetic.truth(context, own)), is_numpys


@rule
def masked(context: Context, name: str, formula: Any, mask: Any) -> Any:
    """`formula & mask` or `formula % mask`, where the formula may be exact in its low bits alone.

    A formula is an operand in a tuple, or an operator's name and two formulas.
    """

    def operands(part: Any) -> list[Any]:
        return [*part] if len(part) == 1 else operands(part[1]) + operands(part[2])

    (bits,) = _python_constants([mask]) or [None]
    bits = (bits - (name == "Mod")) if type(bits) is int else -1
    wraps = 0 <= bits <= I64.max and (name == "BitAnd" or not bits & (bits + 1))
    wraps &= all(type(x) is int or _is_int(x) for x in boxed(context, (*operands(formula),)))

    def value(part: Any) -> Any:
        if len(part) == 1:
            return boxed(context, I64.wrap(part[0])) if wraps and type(part[0]) is int else part[0]
        left, right = value(part[1]), value(part[2])
        if not wraps:
            return operate(context, part[0], left, right)
        rules = rules_of(context)
        return arithmetic.binary(context, rules, OPERATORS[part[0]], left, right, wraps=True)

    return operate(
        context, *(("BitAnd", value(formula), bits) if wraps else (name, value(formula), mask))
    )


def _is_int(value: Any) -> bool:
    return isinstance(value, HostNumber) and value[0] is int


@rule
@takes_none
def is_none(context: Context, value: Any) -> Any:
    return tested(context.negate(value.assigned)) if isinstance(value, OrNone) else value is None


@rule
def update(context: Context, name: str, target: Any, value: Any) -> Any:
    """The value that `target += value`, or another operator, assigns."""
    if is_list(target):
        if name != "Add" or not is_list(value):
            raise not_compiled(f"this `{OPERATORS[name].symbol}=` on a list")
        from_library(context, library.extend, target, value)
        return target
    if dicts.is_keyed(target):
        if name != "BitOr" or not (dicts.is_keyed(value) and value.tag is target.tag):
            raise not_compiled(f"this `{OPERATORS[name].symbol}=` on {describe(target)}")
        _add_all(context, target, value)
        return target
    if not isinstance(target, View):
        return operate(context, name, target, value)
    if name == "MatMult":
        require_no_widening((target, value))
    operand = for_numpy(context, boxed(context, value), [target])
    with array_types(context):
        operators.update_in_place(context, OPERATORS[name].symbol, target, operand)
    if not rules_of(context).dialect:
        require_numpys_types(target, OPERATORS[name].in_place, (target, boxed(context, value)), {})
    return target


# Items and attributes


@rule
def item(context: Context, holder: Any, index: Any, name: str) -> Any:
    """`holder[index]`, where `name` is the user's text for `holder`."""
    if is_list(holder) and has_tag(index, slice):
        return from_library(context, library.sliced, holder, *index.items)
    if is_list(holder):
        return lists.item(context, holder, position(context, index))
    if dicts.is_dict(holder):
        return dicts.item(context, holder, index)
    if isinstance(holder, HostNumber) or not (
        isinstance(holder, View | tuple) or type(holder) in (dict, list) or is_flattened(holder)
    ):
        raise not_compiled(f"indexing {describe(holder)}")
    index = position(context, index)
    if is_flattened(holder) and isinstance(index, Scalar) and index.kind.is_int:
        _check_index(context, strings.as_variable_text(context, holder), index)
    if isinstance(holder, tuple | list):
        if isinstance(index, Scalar) and index.kind.is_int:
            at, size = context.integer(index, "an index"), len(holder)
            empty: Any = [] if isinstance(holder, list | FrozenList) else ()
            raise_if(context, outside(context, at, -size, size - 1), partial(getitem, empty, 0))
        if len(holder) <= LONGEST_BOXED:
            holder = boxed(context, holder)
        elif len({type(x) for x in holder}) > 1:
            raise not_compiled("a long sequence with items of several types")
    if not isinstance(holder, View) and not isinstance(known(index), Dynamic):
        index = known(index)
    _note_index(context, holder, index)
    return boxed(context, sequences.subscript(context, holder, index, name))


def is_flattened(value: Any) -> bool:
    """Whether it is a string, bytes, or a list of those or of arrays."""
    return is_indexed(value) or type(value) in (str, bytes)


def _check_index(context: Context, items: Compound, index: Scalar) -> None:
    """Raises the `IndexError` of a string or a list, where a kernel would raise an array's."""
    at, size = context.integer(index, "an index"), sequences.length(context, items)
    is_negative = context.apply(Prim.LT, at, 0)  # then it is `~at` items from the end
    distance = context.apply(Prim.SELECT, is_negative, context.apply(Prim.NOT, at), at)
    raise_if(context, context.apply(Prim.LE, size, distance), partial(getitem, items.tag.cls(), 0))


def _note_index(context: Context, holder: Any, index: Any) -> None:
    """Notes an advanced index for which Python would copy `holder` to the host."""
    stays_on_gpu = isinstance(index, View) and (len(index.shape) == 1 or index.dtype == bool)
    if indexing.is_advanced(index) and not stays_on_gpu:
        note_needs_host(context, [holder])


@rule
def store(context: Context, value: Any, holder: Any, index: Any, name: str) -> None:
    if isinstance(value, FrozenList) and not (isinstance(holder, View) and not holder.dtype.names):
        raise not_compiled("a list as an item of this")
    if is_list(holder) and _is_plain_slice(index):
        return from_library(context, library.replace_slice, holder, *index.items[:2], value)
    if is_list(holder):
        return lists.store(context, holder, position(context, index), value)
    if dicts.is_dict(holder):
        return dicts.store(context, holder, index, value)
    if not isinstance(holder, View):
        raise not_compiled(f"assigning to an item of {describe(holder)}")
    if is_list(value) and holder.dtype == np.float64:
        value = lists.as_array(context, value)
        if value.shape[1:]:  # NumPy would not drop a list's leading axes of one, as an array's
            raise not_compiled("storing a list of sequences in an array")
    value, index = boxed(context, value), position(context, index)
    if isinstance(value, tuple):
        is_field = isinstance(index, str) and index in (holder.dtype.names or ())
        dtype = holder.dtype[index] if is_field else holder.dtype
        sample = [0] if indexing.is_advanced(index) else 0
        value = _as_elements(context, value, dtype.base, holder, sample)
    else:
        value = for_numpy(context, value)
    if indexing.is_advanced(index):
        _note_index(context, holder, index)
        indexing.selection(context, holder, index, name).write(context, value)
    else:
        elementwise.assign(context, arrays.locate(context, holder, index, name), value)


@rule
def store_display(context: Context, items: FrozenList, holder: Any, index: Any, name: str) -> None:
    """`holder[index] = [...]`, which needs a real list unless `holder` is an array."""
    value = items if isinstance(holder, View) else lists.new(context, *items)
    store(context, value, holder, index, name)


@rule
def delete(context: Context, holder: Any, index: Any, name: str) -> None:
    if is_list(holder) and not has_tag(index, slice):
        from_library(context, library.pop_at, holder, index)
    elif is_list(holder) and _is_plain_slice(index):
        from_library(context, library.delete_slice, holder, *index.items[:2])
    elif dicts.is_dict(holder):
        dicts.remove(context, holder, index)
    else:
        raise not_compiled(f"deleting from {describe(holder)}")


def _is_plain_slice(index: Any) -> bool:
    return has_tag(index, slice) and index.items[2] is None


def _as_elements(context: Context, value: Any, dtype: np.dtype, holder: View, at: Any = 0) -> Any:
    """NumPy converts and stores the items of a sequence, or the fields of a record, one by one.

    `at` is a sample index. With an advanced one, NumPy lets its own integers wrap round.
    """
    if isinstance(value := context.not_none(value), HostNumber):
        if (to := kind(dtype)).is_int:
            arithmetic.check_fit(context, value, to, partial(np.empty(1, to.dtype).__setitem__, at))
        return converted(context, value, to)
    if isinstance(value, tuple):
        dtypes = [dtype[x].base for x in dtype.names] if dtype.names else [dtype] * len(value)
        if len(dtypes) != len(value):
            raise not_compiled("a tuple that does not match the record's fields")
        pairs = zip(value, dtypes, strict=True)
        return retuple(value, [_as_elements(context, *pair, holder) for pair in pairs])
    if isinstance(value, View) and not value.buffers.keys().isdisjoint(holder.buffers):
        raise not_compiled("storing a sequence of an array's own parts in it")
    return value


@rule
def read_item(context: Context, holder: Any, index: Any, name: str) -> tuple[Any, ...]:
    """The first half of `holder[index] += value`, which comes before `value`."""
    return holder, index, name, item(context, holder, index, name)


@rule
def update_item(context: Context, name: str, place: tuple[Any, ...], value: Any) -> None:
    holder, index, text, old = place
    new = update(context, name, old, value)
    if dicts.is_dict(holder):
        dicts.replace(context, holder, index, new)
    elif not (isinstance(old, View) and isinstance(holder, View) and old.first is holder.first):
        store(context, new, holder, index, text)


@rule
def attribute(context: Context, holder: Any, name: str) -> Any:
    if is_list(holder) and name in _OF_LISTS:
        return Compound(partial, _OF_LISTS[name], holder)
    if is_list(holder) and name in library.METHODS:
        return Compound(partial, from_library, library.METHODS[name], holder)
    if dicts.is_keyed(holder) and name == "update":
        return Compound(partial, _add_all, holder)
    if dicts.is_keyed(holder) and name == "copy":
        copier = (
            (_new_set, library.as_set) if dicts.is_set(holder) else (from_library, library.as_dict)
        )
        return Compound(partial, *copier, holder)
    if dicts.is_keyed(holder) and (method := dicts.method(holder, name)):
        return method
    if isinstance(holder := boxed(context, holder), HostNumber):
        if name == "bit_length" and holder[0] is int:
            return Compound(partial, from_library, scalars.bit_length, holder)
        if name in OF_NUMBERS:
            return Compound(partial, OF_NUMBERS[name], holder)
        if name not in ("real", "imag"):
            raise not_compiled(f"`.{name}` of a number")
        return _part(context, name, holder)
    if name in strings.METHODS and (strings.is_text(holder) or type(holder) in (str, bytes)):
        return Compound(partial, _of_text, name, holder)
    is_plain = isinstance(holder, ModuleType | View | np.dtype | np.finfo | np.iinfo | type | Enum)
    if isinstance(holder, tuple):
        is_plain = name in getattr(holder, "_fields", ())
    if not is_plain or (isinstance(holder, View) and name == "strides"):
        raise not_compiled(f"`.{name}` of {describe(holder)}")
    value = intrinsics.attribute(context, holder, name)
    if isinstance(holder, View) and name in ("shape", "size") and not holder.is_record:
        return as_python(context, value)
    return value


@rule
def conjugate(context: Context, x: HostNumber) -> Any:
    if not all(kind(cls).is_complex for cls in x.classes) or len(x.classes) > 1:
        raise not_compiled("`conjugate` of what may not be complex")
    return with_class(context, context.call(np.conjugate, unboxed(context, x)), x[0])


@rule
def _item(context: Context, x: HostNumber) -> Any:
    if len(x.classes) > 1 or x[0] is np.uint64 or not issubclass(x[0], np.generic):
        raise not_compiled("`item` of this number")
    cls: Any = type(x[0](1).item())
    return with_class(context, converted(context, x, kind(cls)), cls)


OF_NUMBERS = {"conjugate": conjugate, "item": _item}


def _part(context: Context, name: str, x: HostNumber) -> Any:
    if len(x.classes) > 1:
        return split(context, [x], partial(_part, context, name))
    value = intrinsics.attribute(context, unboxed(context, x), name)
    return with_class(context, value, type(getattr(x[0](1), name)))


@rule
def as_python(context: Context, value: Any) -> Any:
    """`value`, with Python's classes for all the numbers in it."""
    if not isinstance(value := boxed(context, value), HostNumber):
        if isinstance(value, tuple):
            return retuple(value, [as_python(context, x) for x in value])
        if isinstance(value, OrNone):
            return context.for_presence(value, partial(as_python, context))
        return value
    if len(classes := {type(np.dtype(cls).type().item()) for cls in value.classes}) > 1:
        return split(context, [value], partial(as_python, context))
    if (cls := classes.pop()) is int:
        return arithmetic.to_integer(context, Prim.TRUNC, value)
    return with_class(context, converted(context, value, kind_for(cls)), cls)


# Sequences


@rule
def watch(context: Context, value: Any) -> Any:
    """What a loop goes through, if `value` is a list, set, dict or dict's view, or else None."""
    if dicts.is_iterable(value):
        return dicts.watch(context, value)
    return lists.watch(context, value) if is_list(value) else None


@rule
def check_watched(context: Context, watched: Any) -> None:
    if watched is not None:
        (dicts.check if watched.tag is dicts.ITEMS else lists.check)(context, watched)


@rule
def iterable(context: Context, value: Any, watched: Any = None) -> Any:
    """An array or a tuple to loop over, or what `watch` gave."""
    if watched is not None:
        return watched
    if is_flattened(value):
        return strings.as_variable_text(context, value)
    if isinstance(value, HostNumber) or not isinstance(value, View | tuple) or overloads(value):
        raise not_compiled(f"a loop over {describe(value)}")
    return boxed(context, value)


@rule
def reversible(context: Context, items: Any) -> Any:
    if has_tag(items, dicts.ITEMS) and dicts.is_set(items.items[3]):
        raise not_compiled("`reversed` of a set")
    return items


@rule
@takes_none
def loop_item(context: Context, value: Any, counts: Any) -> Any:
    """`counts` is True for counters, which are Python integers, or has a flag for each part."""
    if counts is True and isinstance(value, tuple):
        counts = (True,) * len(value)
    if isinstance(counts, tuple):
        return tuple(map(partial(loop_item, context), value, counts))
    return with_class(context, value, int) if counts else boxed(context, value)


@rule
def unpack(context: Context, value: Any, count: int) -> Any:
    if is_list(value):
        return lists.unpack(context, value, count)
    if isinstance(value, HostNumber) or not isinstance(value, View | tuple):
        raise not_compiled(f"unpacking {describe(value)}")
    return boxed(context, tuple(sequences.items(context, value, count)))


@rule
def ndindex_shape(context: Context, shape: Any, may_be_number: bool) -> tuple:
    """The lengths that `np.ndindex` is given. A negative one raises, unlike in `range`."""
    shape = position(context, shape)
    if is_number(shape) and may_be_number:
        shape = (shape,)
    if not isinstance(shape, tuple) or isinstance(shape, FrozenList):
        raise not_compiled(f"`np.ndindex` of {describe(shape)}")
    for length in shape:
        count = context.integer(length, "a length")
        raise_if(context, context.apply(Prim.LT, count, 0), partial(np.ndindex, -1))
    return shape


@rule
def frozen_list(context: Context, *items: Any) -> FrozenList:
    return FrozenList(items)
