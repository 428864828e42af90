"""The numbers of compiled host code, which keep their Python class.

In Python a variable may be an `int` on one trip of a loop and a `np.float32` on the next, and the
class decides what arithmetic does. So a `HostNumber` holds its class beside its value. Where paths
meet, the front end makes a `Choice` of the classes, and joins each slot on its own. Whatever
nothing reads is dead code, so a number that has one class costs nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np

from lanewise.frontend.context import Context
from lanewise.frontend.values import (
    INT64,
    STRONG,
    UNREACHED,
    WEAK,
    Choice,
    Kind,
    OrNone,
    Scalar,
    describe,
    is_number,
    kind,
    kind_of,
    known,
    retuple,
)
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE
from lanewise.ir.prims import Prim
from lanewise.ir.types import F64, I64
from lanewise.parallel.hostloops.counters import MODERATE
from lanewise.parallel.hostloops.failures import not_compiled

PYTHON_CLASSES = (bool, int, float, complex)
_SLOTS = ("bool", "int64", "float32", "float64", "complex128")
#: The place in a `HostNumber` of each class's value. A uint64 is held as its bits.
SLOT: dict[type, int] = {
    **dict.fromkeys((bool, np.bool_), 1),
    **dict.fromkeys((int, *(np.dtype(f"{sign}{n}").type for sign in "iu" for n in "1248")), 2),
    np.float32: 3,
    **dict.fromkeys((float, np.float64), 4),
    **dict.fromkeys((complex, np.complex64, np.complex128), 5),
}


class HostNumber(tuple):
    """A class or a `Choice` of classes, then the slots. Those of no such class are `UNREACHED`.

    A slot for floats also holds the numbers of other classes, converted (see `float_slots`). So a
    sum that starts as `0` need not ask for its class on each trip.
    """

    _fields = ("cls", *_SLOTS)
    _make: Any = classmethod(tuple.__new__)  # so that messages use the class's name

    @property
    def classes(self) -> list[type]:
        return [*self[0].options.values()] if isinstance(self[0], Choice) else [self[0]]

    @property
    def is_exact(self) -> bool:
        return all(SLOT[cls] <= SLOT[int] for cls in self.classes)

    def float_slots(self, cls: type) -> list[int]:
        """The slots for floats that hold the number if it has this class.

        A float32 is left out of the wider one, where a loop would have to keep it up to date.
        """
        slots = [SLOT[np.float32], *([] if cls is np.float32 else [SLOT[float]])]
        is_real = self[SLOT[complex]] is UNREACHED
        return [at for at in slots if is_real and self[at] is not UNREACHED]

    def _missing_slots(self, template: HostNumber) -> set[int]:
        """For `Join`: the slots of a template that this number must fill, and does not have."""
        needed = (at for cls in self.classes for at in template.float_slots(cls))
        return {at for at in needed if self[at] is UNREACHED}

    def _fill_slot(self, context: Context, at: int) -> Scalar:
        """For `Join`: what it fills one of them with."""
        return converted(context, self, kind(_SLOTS[at - 1]))

    def taken_as(self, cls: type) -> HostNumber:
        """The number, on a path where its class is `cls`."""
        return _holding(cls, SLOT[cls], self[SLOT[cls]])

    def constant(self) -> Any:
        """The Python or NumPy number if it is known now, and otherwise None."""
        if isinstance(self[0], Choice) or isinstance(value := known(self[SLOT[self[0]]]), Scalar):
            return None
        return value.item() if self[0] in PYTHON_CLASSES else value.astype(self[0])


HostNumber.__name__ = "number"  # as messages call it


def _holding(cls: Any, slot: int, value: Scalar) -> HostNumber:
    return HostNumber([cls, *(value if at == slot else UNREACHED for at in range(1, 6))])


def kind_for(cls: type) -> Kind:
    return kind(cls, WEAK if cls in PYTHON_CLASSES else STRONG)


def with_class(context: Context, value: Any, cls: Any) -> HostNumber:
    """`value` as a number of this class, or of a `Choice` of classes that have one dtype."""
    first = next(iter(cls.options.values())) if isinstance(cls, Choice) else cls
    if first not in SLOT:
        raise not_compiled(f"a number of the type {first.__name__}")
    return _holding(cls, SLOT[first], context.convert(value, kind(_SLOTS[SLOT[first] - 1])))


def boxed(context: Context, value: Any) -> Any:
    """A value of the front end's, with each number in it as a `HostNumber`.

    An integer constant beyond int64 stays as it is, and only some operators take it.
    """
    if isinstance(value, HostNumber):
        return value
    if isinstance(value, tuple):
        return retuple(value, [boxed(context, item) for item in value])
    if isinstance(value, OrNone):
        return OrNone(boxed(context, value.value), value.assigned)
    if not is_number(value) or (isinstance(value, int) and not I64.min <= value <= I64.max):
        return value
    own = kind_of(value)
    if type(value) not in (Scalar, *PYTHON_CLASSES) or (own.is_unsigned and own.strength < STRONG):
        raise not_compiled(describe(value))
    cls = own.dtype.type
    return with_class(context, value, cls if own.strength is STRONG else type(cls().item()))


def number(context: Context, value: Any) -> HostNumber:
    if not isinstance(value := boxed(context, value), HostNumber):
        raise not_compiled(
            f"arithmetic on {'so large a number' if is_number(value) else describe(value)}"
        )
    return value


def has_class(context: Context, x: HostNumber, wanted: Collection[type]) -> ir.Value:
    if not isinstance(x[0], Choice):
        return TRUE if x[0] in wanted else FALSE
    codes = [code for code, cls in x[0].options.items() if cls in wanted]
    if len(codes) == len(x[0].options):
        return TRUE
    return either(context, *(context.apply(Prim.EQ, x[0].selector, code) for code in codes))


def either(context: Context, *tests: ir.Value) -> ir.Value:
    return TRUE if TRUE in tests else reduce(partial(context.apply, Prim.OR), tests or [FALSE])


def both(context: Context, *tests: ir.Value) -> ir.Value:
    kept = [test for test in tests if test != TRUE]
    return FALSE if FALSE in kept else reduce(partial(context.apply, Prim.AND), kept or [TRUE])


def converted(context: Context, x: HostNumber, to: Kind) -> Scalar:
    """The value, whatever its class, cast to `to`."""
    own, groups = SLOT.get(to.dtype.type), dict[tuple[int, bool], list[type]]()
    for cls in x.classes:
        slot = own if own in x.float_slots(cls) else SLOT[cls]
        groups.setdefault((slot, cls is np.uint64 and slot == SLOT[cls]), []).append(cls)
    result = None
    for (slot, is_unsigned), classes in groups.items():
        held = context.convert(x[slot], kind("uint64")) if is_unsigned else x[slot]
        value = context.convert(held, to)
        result = context.select(has_class(context, x, classes), value, result) if result else value
    assert result
    return result


def unboxed(context: Context, x: HostNumber) -> Any:
    """A number of one class, as a kernel holds it."""
    if x[0] in PYTHON_CLASSES and (constant := x.constant()) is not None:
        return constant
    return converted(context, x, kind_for(x[0]))


def as_word(context: Context, leaf: ir.Value) -> Scalar:
    """An integer as an int64, or the bits of a float as a float64."""
    if leaf.type.is_float:
        leaf = context.bitcast(context.cast(leaf, F64), I64)
    return Scalar(INT64, context.cast(leaf, I64))


def combinations(numbers: Sequence[HostNumber]) -> list[tuple[type, ...]]:
    return list(product(*(x.classes for x in numbers)))


def split(context: Context, numbers: Sequence[HostNumber], use: Callable[..., Any]) -> Any:
    """`use(*numbers)`, in a branch for each class of the first number that has several."""
    at = next(at for at, x in enumerate(numbers) if isinstance(x[0], Choice))
    before, (x, *after) = numbers[:at], numbers[at:]
    return context.for_option(x[0], lambda cls: use(*before, x.taken_as(cls), *after))


def in_cases(
    context: Context, numbers: Sequence[HostNumber], cases: Collection[tuple[type, ...]]
) -> ir.Value:
    """Whether the classes of `numbers` are one of these combinations."""
    if len(cases) == len(combinations(numbers)):
        return TRUE
    tests = (
        both(context, *(has_class(context, x, [c]) for x, c in zip(numbers, case, strict=True)))
        for case in cases
    )
    return either(context, *tests)


def outside(context: Context, value: ir.Value, low: int, high: int) -> ir.Value:
    """Whether an integer is outside these limits. It is FALSE where its ops show that."""
    least, most = _limits(context, value)
    below = context.apply(Prim.LT, value, low) if least < low else FALSE
    return either(context, below, context.apply(Prim.LT, high, value) if high < most else FALSE)


def _limits(context: Context, value: ir.Value, depth: int = 5) -> tuple[int, int]:
    op, whole = value.op, (value.type.min, value.type.max)
    if isinstance(value, ir.Const):
        return value.value, value.value
    if isinstance(value, ir.Param) and value.type is I64:
        return 0 if value.is_size else -MODERATE, MODERATE
    if depth and (within := context.limits.get(value)):
        (low, _), (_, high) = (_limits(context, end, depth - 1) for end in within[:2])
        return low + within.above, high - within.below
    if not (depth and isinstance(op, ir.Apply)) or op.args[-1].type.is_float:
        return whole
    (a, b), (c, d) = (_limits(context, arg, depth - 1) for arg in (op.args[0], op.args[-1]))
    ends = {
        Prim.CAST: (c, d),
        Prim.ADD: (a + c, b + d),
        Prim.SUB: (a - d, b - c),
        Prim.MUL: (a * c, a * d, b * c, b * d),
        Prim.MIN: (min(a, c), min(b, d)),
        Prim.MAX: (max(a, c), max(b, d)),
        **dict.fromkeys((Prim.MOD, Prim.AND), (0, d) if c >= 0 else whole),
        **dict.fromkeys((Prim.FLOOR_DIV, Prim.SHR), (a, b, 0, -(a < 0)) if c >= 0 else whole),
    }.get(op.prim, whole)
    return (min(ends), max(ends)) if whole[0] <= min(ends) and max(ends) <= whole[1] else whole
