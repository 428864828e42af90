"""Finds the value that a variable has where two paths meet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum
from types import MethodType
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend import strings
from lanewise.frontend.arrayvalues import joining
from lanewise.frontend.context import Context, Nested
from lanewise.frontend.values import (
    INT64,
    UNASSIGNED,
    UNREACHED,
    WEAK,
    Choice,
    Compound,
    Dynamic,
    Gap,
    Kind,
    Maybe,
    OneShot,
    OrNone,
    Scalar,
    Unusable,
    View,
    describe,
    either_tuple,
    is_number,
    kind_of,
    known_int,
    leaves,
    map_leaves,
    overloads,
    retuple,
)
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64, Type


class Join:
    """Makes *templates*: values that fit either path, with a *hole* for each leaf that differs.

    The holes become the results of an `If`, or the parameters of a loop.
    """

    def __init__(self, context: Context, inside: set[ir.Value] | None = None) -> None:
        self.context = context
        self._inside = inside  # the leaves that go out of scope; None means all that ops define
        self._holes: set[ir.Value] = set()

    def value(self, left: Any, right: Any) -> Any:
        """The template for two values."""
        if left is right:
            return left
        if left is UNREACHED or right is UNREACHED:
            return self.one_sided(right if left is UNREACHED else left)
        if isinstance(left, Unusable) or isinstance(right, Unusable):
            return left if isinstance(left, Unusable) else right
        for cls, absent in (Maybe, UNASSIGNED), (OrNone, None):
            if any(side is absent or type(side) is cls for side in (left, right)):
                left, right = _flagged(cls, left), _flagged(cls, right)
                value = self.value(left.value, right.value)
                assigned = self._leaf(left.assigned, right.assigned)
                return value if isinstance(value, Unusable) else cls(value, assigned)
        if strings.is_text(left) or strings.is_text(right):
            left, right = (strings.as_variable_text(self.context, x) for x in (left, right))
        if not isinstance(left, Dynamic | tuple) and _equal(left, right):
            return left
        if is_number(left) and is_number(right):
            return self._number(left, right)
        if isinstance(left, View) and isinstance(right, View) and _same_array_type(left, right):
            pairs = zip(leaves(left), leaves(right), strict=True)
            parts = iter([self._leaf(*pair) for pair in pairs])
            view = left.map(lambda _: next(parts))
            view.buffers = left.buffers | right.buffers
            view.is_read_only |= right.is_read_only
            return view
        if once := [side for side in (left, right) if isinstance(side, OneShot)]:
            items = self.value(_as_iterator(left), _as_iterator(right))
            if isinstance(items, Unusable):
                return items
            return OneShot(once[0].cls, *items)
        if isinstance(left, Compound) and isinstance(right, Compound) and left.tag == right.tag:
            items = self.value(left.items, right.items)
            return items if isinstance(items, Unusable) else Compound(left.tag, *items)
        if (
            isinstance(left, tuple)
            and isinstance(right, tuple)
            and len(left) == len(right)
            and overloads(left) == overloads(right)
        ):
            items = [self.value(*pair) for pair in zip(left, right, strict=True)]
            joined = retuple(either_tuple(left, right), items)
            if computed := _slots_to_fill(left, joined) | _slots_to_fill(right, joined):
                holes = (self.generalise(x) if at in computed else x for at, x in enumerate(items))
                joined = retuple(joined, holes)
            return next((item for item in items if isinstance(item, Unusable)), joined)
        if _is_option(left) and _is_option(right):
            left, right = self._choice(left), self._choice(right)
            return Choice(left.options | right.options, self._leaf(left.selector, right.selector))
        first, second = describe(left), describe(right)
        return Unusable(
            f"is {first} on one path and {'a different one' if first == second else second} "
            "on another",
            "give it the same kind of value on each path (a number, or an array of one dtype and "
            "rank), or use separate variables",
        )

    def one_sided(self, value: Any) -> Any:
        """The template for a value of only one path. Leaves that go out of scope become holes."""

        def kept(leaf: ir.Value) -> ir.Value:
            visible = (
                isinstance(leaf, ir.Leaf) if self._inside is None else leaf not in self._inside
            )
            return leaf if visible else self._hole(leaf.type, leaf.name)

        return map_leaves(value, kept)

    def generalise(self, value: Any) -> Any:
        """The template for a variable that a loop may change: none of its numbers is constant."""
        if is_number(value):
            kind = self.context.available(kind_of(value).unbounded)
            return Scalar(kind, *(self._hole(kind.type) for _ in range(kind.width)))
        if isinstance(value, Maybe):
            return type(value)(self.generalise(value.value), self._hole(value.assigned.type))
        return retuple(value, map(self.generalise, value)) if isinstance(value, tuple) else value

    def holes(self, templates: Sequence[Any]) -> list[ir.Value]:
        return [leaf for leaf in leaves(tuple(templates)) if leaf in self._holes]

    def operands(self, templates: Sequence[Any], values: Sequence[Any]) -> list[ir.Value]:
        """What one path puts in the holes. This emits the casts that it needs."""
        templates = tuple(templates)
        pairs = zip(leaves(templates), self._conform(templates, tuple(values)), strict=True)
        return [operand for leaf, operand in pairs if leaf in self._holes]

    def structure(self, template: Any) -> object:
        """A key that is equal for two templates if they differ only in the names of holes."""
        match template:
            case tuple():
                return type(template), [self.structure(item) for item in template]
            case Compound():
                return template.tag, self.structure(template.items)
            case OneShot():
                return OneShot, self.structure(_as_iterator(template))
            case Choice():
                return set(template.options), template.selector in self._holes
            case Maybe():
                return (
                    type(template),
                    self.structure(template.value),
                    template.assigned in self._holes,
                )
            case Scalar() | View():
                what = (
                    template.kind
                    if isinstance(template, Scalar)
                    else (set(template.buffers), template.is_read_only)
                )
                return what, [leaf in self._holes or leaf for leaf in leaves(template)]
        return id(template)

    def _hole(self, type: Type, name: str = "") -> ir.Value:
        self._holes.add(hole := ir.Value(type, name))
        return hole

    def _leaf(self, left: ir.Value, right: ir.Value) -> ir.Value:
        return left if left == right else self._hole(left.type, left.name or right.name)

    def _choice(self, value: Any) -> Choice:
        if isinstance(value, Choice):
            return value
        options = self.context.options
        same = (at for at, option in enumerate(options) if option is value or _equal(option, value))
        if (number := next(same, len(options))) == len(options):
            options.append(value)
        return Choice({number: value}, ir.Const(I64, number))

    def _number(self, left: Any, right: Any) -> Any:
        try:
            kind = joined_kind(self.context, left, right)
        except CompileError as error:
            problem = f"is {describe(left)} on one path and {describe(right)} on another"
            return Unusable(f"{problem}, and {error.message}", error.help or "")
        kind = self.context.available(kind)
        if all(isinstance(n, Scalar) and n.kind.dtype == kind.dtype for n in (left, right)):
            return Scalar(kind, *map(self._leaf, left.parts, right.parts))
        return Scalar(kind, *(self._hole(kind.type) for _ in range(kind.width)))

    def _conform(self, template: Any, value: Any) -> list[ir.Value]:
        """The leaves of `value`, once it has the template's structure and types."""
        if isinstance(template, Maybe) and value is not UNREACHED:
            value = _flagged(type(template), value)
            return [*self._conform(template.value, value.value), value.assigned]
        if isinstance(template, OneShot):
            return self._conform(_as_iterator(template), _as_iterator(value))
        if isinstance(template, Choice) and not isinstance(value, Gap):
            return [self._choice(value).selector]
        if isinstance(value, Gap) or not isinstance(template, Scalar | View | Compound | tuple):
            return [ir.Const(leaf.type, 0) for leaf in leaves(template)]
        if isinstance(template, Scalar):
            convert = self.context.fit if template.kind.is_int else self.context.convert
            return list(convert(value, template.kind).parts)
        if strings.is_text(template):
            value = strings.as_variable_text(self.context, value)
        if isinstance(template, Compound):
            return self._conform(template.items, value.items)
        if isinstance(template, tuple):
            items = [*value]
            for at in sorted(_slots_to_fill(value, template)):
                items[at] = value._fill_slot(self.context, at)
            pairs = zip(template, items, strict=True)
            return [leaf for pair in pairs for leaf in self._conform(*pair)]
        return leaves(value)


def joined_kind(context: Context, left: Any, right: Any) -> Kind:
    """The type of a number that is one of two. It is wide enough for any Python integer."""
    kind = context.dialect.common(kind_of(left), kind_of(right))
    if _can_hold(kind, left) and _can_hold(kind, right):
        return kind
    return context.dialect.common(kind_of(left).unbounded, kind_of(right).unbounded)


def merge(
    context: Context, test: ir.Value, arms: Sequence[list[ir.Op]], pairs: Sequence[Sequence[Any]]
) -> list[Any]:
    """Emits an `If` of two arms, and returns the join of each pair of values that they give."""
    if context.array_values.need_lowering:
        pairs = joining.at_branch(context, arms, pairs)
    join = Join(context, {result for ops in arms for op in ops for result in op.results})
    merged = [join.value(*pair) for pair in pairs]
    holes, blocks = join.holes(merged), []
    for side, ops in enumerate(arms):
        with context.into(ops):
            results = join.operands(merged, [pair[side] for pair in pairs])
        blocks.append(ir.Block(ops, results))
    if any(arms):
        context.add(ir.If([test], holes, blocks, context.span))
        return merged
    choices = zip(blocks[0].results, blocks[1].results, strict=True)
    chosen = [test if c == (TRUE, FALSE) else context.apply(Prim.SELECT, test, *c) for c in choices]
    return list(map_leaves(tuple(merged), substitution(holes, chosen)))


def substitution(holes: Sequence[ir.Value], values: Sequence[ir.Value]) -> Callable[..., ir.Value]:
    """A function for `map_leaves` that replaces each of `holes` with its value."""
    table = dict(zip(holes, values, strict=True))
    return lambda leaf: table.get(leaf) or leaf


def _slots_to_fill(value: Any, template: Any) -> set[int]:
    """The places in `template` that a `HostNumber` lacks, and fills by converting its value."""
    has_slots = type(value) is type(template) and hasattr(value, "_missing_slots")
    return value._missing_slots(template) if has_slots else set()


def _flagged(cls: type[Maybe], value: Any) -> Maybe:
    """`value` as a `Maybe` or an `OrNone`."""
    if value is (None if cls is OrNone else UNASSIGNED):
        return cls(UNREACHED, FALSE)
    return value if type(value) is cls else cls(value, TRUE)


def _as_iterator(value: Any) -> tuple[Any, Scalar, Scalar]:
    """An iterator's parts. A plain sequence stands for one that is never used up."""
    if isinstance(value, OneShot):
        return value.sequence, value.place, value.count
    zero = Scalar(INT64, ir.Const(I64, 0))
    return value, zero, zero


def _is_option(value: Any) -> bool:
    if isinstance(value, Compound):
        return isinstance(value.tag, Nested) and not (value.tag.frame.has_returned or leaves(value))
    return not is_number(value) and (
        isinstance(value, Choice | str | Enum | set | frozenset) or callable(value)
    )


def _equal(left: Any, right: Any) -> bool:
    if type(left) is not type(right):
        return False
    if isinstance(left, Compound):  # a nested function, made anew by each attempt at a loop
        return left.tag == right.tag and _equal(left.items, right.items)
    if isinstance(left, tuple):
        return len(left) == len(right) and all(
            a is b or _equal(a, b) for a, b in zip(left, right, strict=True)
        )
    if isinstance(left, float | complex):
        return repr(left) == repr(right)  # tells -0.0 from 0.0
    return isinstance(left, int | str | np.dtype | MethodType) and left == right


def _same_array_type(left: View, right: View) -> bool:
    same_units = left.first.type is right.first.type
    return same_units and left.dtype == right.dtype and len(left.shape) == len(right.shape)


def _can_hold(kind: Kind, number: Any) -> bool:
    if not (kind.is_int and kind_of(number).is_int) or kind.strength is WEAK:
        return True
    if (constant := known_int(number)) is None:
        return kind_of(number).strength is not WEAK
    return kind.type.min <= constant <= kind.type.max
