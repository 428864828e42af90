"""Operators on the numbers of host code.

Python itself says what class a result has, when it is given a sample of each operand's class. The
operation is emitted once if all the classes that the operands may have lead to one dtype, and
otherwise in a branch for each.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lanewise.frontend import operators
from lanewise.frontend.context import Context, tested
from lanewise.frontend.values import (
    BOOLEAN,
    FLOAT64,
    INT64,
    UINT64,
    WEAK,
    Kind,
    OrNone,
    Scalar,
    kind,
)
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE
from lanewise.ir.prims import Prim
from lanewise.ir.types import F64, I64
from lanewise.parallel.hostloops import dicts, lists
from lanewise.parallel.hostloops.failures import TOO_LARGE, give_up_if, not_compiled, raise_if
from lanewise.parallel.hostloops.numbers import (
    PYTHON_CLASSES,
    HostNumber,
    both,
    boxed,
    combinations,
    converted,
    either,
    has_class,
    in_cases,
    outside,
    split,
    unboxed,
    with_class,
)
from lanewise.parallel.hostloops.rows import is_list
from lanewise.parallel.operators import OPERATORS, Operator
from lanewise.parallel.rules import Rules

_EXACT = 1 << 53  # a float64 holds every integer up to this
_HALF = 1 << 62  # two integers below this have a sum that fits
_HALF_32 = (1 << 30) - 1  # and two up to this, one that fits in 32 bits


def in_python(rules: Rules, found: Operator, *operands: Any) -> Any:
    with np.errstate(all="ignore"):
        return found.function(*rules.scalars(found, [*operands]))


def result_class(operation: Callable[..., Any], classes: Sequence[type]) -> type:
    try:
        with np.errstate(all="ignore"):
            return type(operation(*(cls(1) for cls in classes)))
    except (TypeError, ValueError, ArithmeticError) as error:
        raise not_compiled(f"an operation that fails ({error})") from None


def _raises(operation: Callable[..., Any], *operands: Any) -> bool:
    try:
        with np.errstate(all="ignore"):
            operation(*operands)
    except (ArithmeticError, ValueError):
        return True
    return False


def _chosen_class(
    context: Context, numbers: Sequence[HostNumber], results: dict[tuple[type, ...], type]
) -> tuple[Any, ir.Value]:
    """The class of a result that has one dtype, and whether that class is Python's."""
    cases = [case for case, cls in results.items() if cls in PYTHON_CLASSES]
    is_python = in_cases(context, numbers, cases)
    by_owner = {cls in PYTHON_CLASSES: cls for cls in results.values()}
    return context.choose(is_python, lambda: by_owner[True], lambda: by_owner[False]), is_python


def binary(
    context: Context, rules: Rules, found: Operator, *numbers: HostNumber, wraps: bool = False
) -> Any:
    """With `wraps`, only the low 64 bits of a Python integer matter."""
    left, right = numbers
    symbol, operation = found.symbol, partial(in_python, rules, found)
    if symbol == "**" and left[0] is int and type(power := right.constant()) is int and power < 0:
        left = with_class(context, converted(context, left, FLOAT64), float)
        numbers = left, right
    results = {case: result_class(operation, case) for case in combinations(numbers)}
    if len(kinds := {kind(cls) for cls in results.values()}) > 1:
        by_class = partial(
            split, context, numbers, partial(binary, context, rules, found, wraps=wraps)
        )
        if symbol in ("+", "-") and kinds == {kind(np.int32), INT64}:
            return _sum_of_either_width(context, symbol, numbers, results, by_class)
        return by_class()
    (to,) = kinds
    cls, is_python = _chosen_class(context, numbers, results)
    a, b = converted(context, left, to), converted(context, right, to)
    if symbol in ("/", "//", "%"):
        cases = [case for case in results if _raises(operation, case[0](1), case[1](0))]
        is_zero = context.negate(context.convert(b, BOOLEAN).leaf) if cases else FALSE
        for case in cases[:1]:
            test = both(context, is_zero, in_cases(context, numbers, cases))
            raise_if(context, test, partial(operation, case[0](1), case[1](0)))
    if to.is_int and to is not INT64 and rules.dialect is None:
        for x in numbers:  # NumPy refuses a Python integer that the other operand cannot hold
            if int in x.classes:
                check_fit(context, x, to, to.dtype.type)
    if symbol == "/" and is_python != FALSE and all(int in x.classes for x in numbers):
        inexact = either(context, *(outside(context, x[2].leaf, -_EXACT, _EXACT) for x in numbers))
        give_up_if(context, both(context, inexact, is_python), "a quotient of large integers")
    if to is INT64 and is_python != FALSE:
        if symbol in ("<<", ">>"):
            is_negative = both(context, outside(context, b.leaf, 0, I64.max), is_python)
            raise_if(context, is_negative, partial(operator.lshift, 1, -1))
        if not wraps:
            overflows = _may_overflow(context, symbol, a.leaf, b.leaf)
            give_up_if(context, both(context, overflows, is_python), TOO_LARGE)
    if to.is_int and symbol in ("//", "%"):  # the primitives give NumPy's zero for a zero divisor
        result = Scalar(to, context.apply(operators.BINARY[symbol][1], a.leaf, b.leaf))
    else:
        result = operators.compute(context, symbol, to, a, b)
    if symbol == "**" and not to.is_exact and is_python != FALSE:
        test = both(context, is_invalid(context, result, a, b), is_python)
        if type(right.constant()) is int:
            raise_if(context, test, operator.pow, a.at(WEAK), right[2].at(WEAK))
        else:
            give_up_if(context, test, "a power is complex, or too large")
    return with_class(context, result, cls)


def _sum_of_either_width(
    context: Context,
    symbol: str,
    numbers: Sequence[HostNumber],
    results: dict[tuple[type, ...], type],
    by_class: Callable[[], Any],
) -> Any:
    """Small operands have the same sum in 32 and in 64 bits, so only its class needs a choice.

    That is the usual case for a variable that is sometimes 0, and sometimes an element of int32.
    """
    a, b = (converted(context, x, INT64) for x in numbers)

    def labelled(total: Scalar, *operands: HostNumber) -> Any:
        if any(x.classes[1:] for x in operands):
            return split(context, operands, partial(labelled, total))
        return with_class(context, total, results[tuple(x[0] for x in operands)])

    def small() -> Any:
        return labelled(operators.compute(context, symbol, INT64, a, b), *numbers)

    is_large = either(context, *(outside(context, x.leaf, -_HALF_32, _HALF_32) for x in (a, b)))
    return context.choose(is_large, by_class, small)


def is_invalid(context: Context, result: Scalar, *operands: Scalar) -> ir.Value:
    """Whether a function made a NaN of numbers, or an infinity of finite ones."""

    def all_parts(numbers: Sequence[Scalar], limit: float) -> ir.Value:
        sizes = (context.apply(Prim.ABS, part) for x in numbers for part in x.parts)
        return both(context, *(context.apply(Prim.LE, size, limit) for size in sizes))

    # `<= max` is quicker than `< inf`, which LLVM tests in an integer register.
    are_finite = partial(all_parts, limit=float(np.finfo(result.kind.dtype).max))
    are_numbers = partial(all_parts, limit=math.inf)
    is_new_nan = both(context, context.negate(are_numbers([result])), are_numbers(operands))
    is_new = either(context, is_new_nan, are_finite(operands))
    return both(context, context.negate(are_finite([result])), is_new)


def _may_overflow(context: Context, symbol: str, a: ir.Value, b: ir.Value) -> ir.Value:
    """A test that holds if the result is no int64. It is made of comparisons, for the guards."""
    left, right = (x.value if isinstance(x, ir.Const) else None for x in (a, b))
    beyond = partial(outside, context)

    def as_float(prim: Prim) -> ir.Value:
        estimate = context.apply(prim, context.cast(a, F64), context.cast(b, F64))
        return context.apply(Prim.LT, 0.999 * 2**63, context.apply(Prim.ABS, estimate))

    if symbol in ("+", "*") and left is not None and right is None:
        return _may_overflow(context, symbol, b, a)
    match symbol:
        case "+" | "-" if right is not None:
            step = right if symbol == "+" else -right
            return beyond(a, I64.min - step, I64.max - step)
        case "+" | "-":
            return either(context, *(beyond(x, 1 - _HALF, _HALF - 1) for x in (a, b)))
        case "*" | "<<" if right is not None:
            most = I64.max // max(abs(right), 1) if symbol == "*" else I64.max >> max(right, 0)
            return beyond(a, -most, most)
        case "*":
            is_large = either(context, *(beyond(x, -(1 << 31), 1 << 31) for x in (a, b)))
            return is_large if is_large == FALSE else both(context, is_large, as_float(Prim.MUL))
        case "<<" if left is not None:
            return beyond(b, I64.min, 63 - left.bit_length())
        case "<<":
            restored = context.apply(Prim.SHR, context.apply(Prim.SHL, a, b), b)
            return context.apply(Prim.NE, restored, a)
        case "//" if right in (None, -1):
            return beyond(a, -I64.max, I64.max)
        case "**" if right is not None and right > 0:
            most = int(2 ** (62.99 / right))
            return beyond(a, -most, most)
        case "**" if left is not None:
            return beyond(b, 0, int(62.99 / math.log2(abs(left))) if abs(left) > 1 else I64.max)
        case "**":
            return either(context, beyond(b, 0, I64.max), as_float(Prim.POW))
    return FALSE


def unary(context: Context, rules: Rules, found: Operator | None, x: HostNumber) -> Any:
    """A unary operator, or with None `abs`."""
    if found and found.symbol == "~" and bool in x.classes:
        raise not_compiled("`~` of a bool")
    operation: Any = partial(in_python, rules, found) if found else abs
    results = {case: result_class(operation, case) for case in combinations([x])}
    if len({(kind(cls), kind(own).is_complex) for (own,), cls in results.items()}) > 1:
        return split(context, [x], partial(unary, context, rules, found))
    (own,), first = next(iter(results.items()))
    to = kind(own if kind(own).is_complex else first)
    cls, is_python = _chosen_class(context, [x], results)
    value = converted(context, x, to)
    if to is INT64:
        is_least = outside(context, value.leaf, -I64.max, I64.max)
        give_up_if(context, both(context, is_least, is_python), TOO_LARGE)
    if found is None:
        size = context.call(abs, value)
        if own is complex:
            give_up_if(context, context.call(math.isinf, size).leaf, "`abs` may overflow")
        return with_class(context, size, cls)
    prim = {"-": Prim.NEG, "~": Prim.NOT}.get(found.symbol)
    return with_class(context, value.map(partial(context.apply, prim)) if prim else value, cls)


def compare(context: Context, rules: Rules, found: Operator, *numbers: HostNumber) -> Any:
    operation, add = (partial(in_python, rules, x) for x in (found, OPERATORS["Add"]))
    results = {case: result_class(operation, case) for case in combinations(numbers)}
    if all(x.is_exact for x in numbers):
        kinds = [{UINT64 if cls is np.uint64 else INT64 for cls in x.classes} for x in numbers]
    else:
        kinds = [{kind(result_class(add, case)) for case in results}] * 2
    if any(len(options) > 1 for options in kinds):
        return split(context, numbers, partial(compare, context, rules, found))
    values = [converted(context, x, to) for x, (to,) in zip(numbers, kinds, strict=True)]
    cls, is_python = _chosen_class(context, numbers, results)
    for x in numbers if is_python != FALSE and not values[0].kind.is_exact else ():
        if int in x.classes:  # Python compares an integer with a float without rounding it
            tests = [outside(context, x[2].leaf, -_EXACT, _EXACT), has_class(context, x, [int])]
            if FALSE not in tests:
                tests += [is_python, operators.compare(context, "==", *values)]
            give_up_if(context, both(context, *tests), "a large integer meets a float")
    holds = operators.compare(context, found.symbol, *values)
    return with_class(context, Scalar(BOOLEAN, holds), cls)


def truth(context: Context, value: Any) -> ir.Value:
    if isinstance(value, OrNone):
        return truth(context, context.for_presence(value, lambda x: tested(truth(context, x))))
    if is_list(value):
        value = lists.length(context, value)
    elif dicts.is_keyed(value):
        value = dicts.length(context, value)
    elif dicts.is_iterable(value):
        raise not_compiled("the truth of a view of a dict")
    if isinstance(value := boxed(context, value), HostNumber):
        return converted(context, value, BOOLEAN).leaf
    return operators.test(context, value)


def check_fit(context: Context, x: HostNumber, to: Kind, cast: Callable[[Any], Any]) -> None:
    """Follows Python where a number is too large for `cast`, which makes an integer of it."""
    low, high = to.type.min, to.type.max
    for cls in x.classes:
        own, is_this = kind(cls), has_class(context, x, [cls])
        value = converted(context, x.taken_as(cls), own)
        if own.is_float:
            leaf = context.cast(value.leaf, F64)
            limits = [
                context.apply(Prim.LT, *pair) for pair in ((low - 1.0, leaf), (leaf, high + 1))
            ]
            if low - 1.0 == -(high + 1):
                limits = [context.apply(Prim.LT, context.apply(Prim.ABS, leaf), high + 1)]
            misfit = context.negate(both(context, *limits))
            give_up_if(context, both(context, misfit, is_this), f"a float does not fit in {to}")
        elif own.is_int and not np.can_cast(own.dtype, to.dtype):
            extreme = own.type.max if own.type.max > high else own.type.min
            if _raises(cast, cls(extreme)):
                misfit = both(context, outside(context, value.leaf, low, high), is_this)
                raise_if(context, misfit, cast, value.at(WEAK) if cls is int else value)


def to_integer(context: Context, rounding: Prim, x: HostNumber) -> Any:
    """`int`, `round`, `math.floor` and the like."""
    if len(x.classes) > 1 and not x.is_exact:
        return split(context, [x], partial(to_integer, context, rounding))
    if not x.is_exact:
        value = context.scalar(unboxed(context, x))
        if value.kind.is_complex:
            raise not_compiled("rounding a complex number")
        if rounding is not Prim.TRUNC:
            x = with_class(context, value.map(partial(context.apply, rounding)), x[0])
        check_fit(context, x, INT64, int)
    elif np.uint64 in x.classes:
        is_large = context.apply(Prim.LT, x[2].leaf, 0)
        give_up_if(context, both(context, is_large, has_class(context, x, [np.uint64])), TOO_LARGE)
    return with_class(context, converted(context, x, INT64), int)


def extreme(context: Context, rules: Rules, is_max: bool, a: HostNumber, b: HostNumber) -> Any:
    """`min` or `max`: the first number, unless the second is strictly better."""
    is_better = truth(context, compare(context, rules, OPERATORS["Gt" if is_max else "Lt"], b, a))
    chosen = context.choose(is_better, lambda: b, lambda: a)
    if is_better not in (TRUE, FALSE) and {int, np.int64}.issuperset(chosen.classes):
        value = context.apply(Prim.MAX if is_max else Prim.MIN, a[2].leaf, b[2].leaf)
        return with_class(context, Scalar(INT64, value), chosen[0])  # the guards know its range
    return chosen
