"""Python's operators and truth tests."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, MappingView, MutableSequence, Set
from enum import Enum
from functools import partial, reduce
from types import FunctionType
from typing import Any

import numpy as np

from lanewise.errors import CompileError, DivisionError
from lanewise.frontend import arrays, library, strings, text
from lanewise.frontend.arrayvalues import cells, elementwise
from lanewise.frontend.arrayvalues.shapes import is_array
from lanewise.frontend.captured import exceeds
from lanewise.frontend.context import Context, tested, truth
from lanewise.frontend.dialect import NATIVE
from lanewise.frontend.values import (
    BOOLEAN,
    INT64,
    STRONG,
    UINT64,
    Choice,
    Dynamic,
    FrozenList,
    Kind,
    OrNone,
    Scalar,
    View,
    describe,
    has_tag,
    has_tile,
    is_indexed,
    is_known,
    is_named_tuple,
    is_number,
    is_struct,
    kind,
    kind_of,
    known,
    known_int,
    overloads,
    user_class,
)
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64, U64
from lanewise.language import tiles

#: Each operator's meaning in Python, and its primitive on integers.
BINARY: dict[str, tuple[Callable[..., Any], Prim]] = {
    "+": (operator.add, Prim.ADD),
    "-": (operator.sub, Prim.SUB),
    "*": (operator.mul, Prim.MUL),
    "/": (operator.truediv, Prim.DIV),
    "//": (operator.floordiv, Prim.FLOOR_DIV),
    "%": (operator.mod, Prim.MOD),
    "**": (operator.pow, Prim.POW),
    "&": (operator.and_, Prim.AND),
    "|": (operator.or_, Prim.OR),
    "^": (operator.xor, Prim.XOR),
    "<<": (operator.lshift, Prim.SHL),
    ">>": (operator.rshift, Prim.SHR),
}
UNARY: dict[str, Callable[..., Any]] = {"-": operator.neg, "+": operator.pos, "~": operator.invert}
#: Each comparison's meaning in Python, its primitive, and whether the operands change places.
COMPARISONS: dict[str, tuple[Callable[..., Any], Prim, bool]] = {
    "==": (operator.eq, Prim.EQ, False),
    "!=": (operator.ne, Prim.NE, False),
    "<": (operator.lt, Prim.LT, False),
    "<=": (operator.le, Prim.LE, False),
    ">": (operator.gt, Prim.LT, True),
    ">=": (operator.ge, Prim.LE, True),
}
#: The containers that a kernel reads through their own operators. It copies only short lists.
CONTAINERS = (MutableSequence, Set, Mapping, MappingView)
#: The objects whose operators and methods Python evaluates at compile time.
STATIC_TYPES = (str, bytes, Enum, np.dtype, type, type(None), *CONTAINERS)

#: The most items of a container, where the kernel needs separate code for each.
ITEM_LIMIT = 10_000

_LARGEST_PRODUCT = 8  # the largest power of a float that becomes multiplications
_LARGEST_LITERAL = 4096  # in bits


def number(context: Context, value: Any, user: str) -> Any:
    """`value` as a number. Otherwise the error says that `user`, an operation, needs one."""
    if isinstance(value, View):
        value = arrays.read(context, value)
    if not is_number(value):
        whole = (
            "index the array, reduce it (as with `.any()`), or use NumPy's function of this name"
        )
        each = (
            "use a NumPy ufunc, `astype` or `tiles.apply`" if has_tile([value]) else "pass a number"
        )
        raise CompileError(
            f"{user} needs a number, and got {describe(value)}",
            help=whole if isinstance(value, View) else each,
        )
    return value


def at_compile_time(
    context: Context, function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    """Runs a Python function on constants. It must have no side effects: launches repeat it."""
    args = known((*args, *kwargs.values()))
    if kwargs or _has_list(args):
        function, args = _call, (function, tuple(kwargs), *args)
    try:
        result = context.captures.read(function, *args)
    except Exception as error:
        raise CompileError(
            f"this fails in Python: {type(error).__name__}: {error}",
            help="it involves only constants, so it is evaluated when the kernel is compiled",
        ) from None
    return context.captures.constant(result)


def _call(function: Callable[..., Any], keywords: tuple[str, ...], *values: Any) -> Any:
    """Calls `function` with real lists, and with the last of `values` as `keywords`."""
    values, count = _with_lists(values), len(values) - len(keywords)
    return function(*values[:count], **dict(zip(keywords, values[count:], strict=True)))


def _has_list(value: Any) -> bool:
    return isinstance(value, FrozenList) or (type(value) is tuple and any(map(_has_list, value)))


def _with_lists(value: Any) -> Any:
    if isinstance(value, FrozenList):
        return [*map(_with_lists, value)]
    return tuple(map(_with_lists, value)) if type(value) is tuple else value


def all_items(context: Context, container: Any) -> tuple:
    """The items of a container that is one of `STATIC_TYPES`."""
    check_item_count(container)
    return at_compile_time(context, tuple, container)


def check_item_count(container: Any, name: str = "", limit: int = ITEM_LIMIT) -> None:
    """Refuses a container whose items are too many to become constants of a kernel."""
    if len(container) > limit or exceeds(container, arrays.TABLE_LIMIT):
        what = f"`{name}`" if name else f"this {type(container).__name__}"
        raise CompileError(
            f"{what} has too many items to be a constant", help="pass them as an array argument"
        )


def require_builtin_access(container: Any, use: str) -> None:
    """Refuses a `use` that would bypass the container's own Python methods."""
    for name in "__getitem__", "__contains__", "__iter__":
        if isinstance(getattr(type(container), name, None), FunctionType):
            raise CompileError(
                f"{use} must be a constant: `{type(container).__name__}` has its own `{name}`",
                help="capture a plain tuple or an array of its items",
            )


def overloaded(context: Context, meaning: Callable[..., Any], *operands: Any) -> Any:
    """Calls the special method of a NamedTuple for an operator. NotImplemented if it has none."""
    if has_tile(operands):
        if meaning is operator.matmul:
            raise CompileError("`@` does not take tiles", help="use `tiles.matmul(a, b, total)`")
        return context.call(tiles.apply, meaning, *operands)
    if not any(map(overloads, operands)):
        return NotImplemented
    name = meaning.__name__.strip("_")
    mirrored = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
    for stem, args in (name, operands), (mirrored.get(name, f"r{name}"), operands[::-1]):
        if is_named_tuple(args[0]) or is_struct(args[0]):  # a launch must notice a new method
            context.captures.read(getattr, user_class(args[0]), f"__{stem}__", None)
        method = overloads(args[0]).get(f"__{stem}__")
        if method and (result := context.call(method, *args)) is not NotImplemented:
            return result
    return NotImplemented


def test(context: Context, value: Any) -> ir.Value:
    """`bool(value)`."""
    if isinstance(value, Scalar | View):
        return context.convert(number(context, value, "a condition"), BOOLEAN).leaf
    if isinstance(value, Choice | OrNone):
        return _in_each_case(context, value, partial(test, context))
    if is_indexed(value):
        return test(context, context.call(len, value))
    if has_tag(value, range):
        return context.apply(Prim.NE, arrays.count(context, *(n.leaf for n in value.items)), 0)
    if isinstance(value, STATIC_TYPES):
        return truth(at_compile_time(context, bool, value))
    if has_tile([value]):
        raise CompileError("a tile is neither true nor false", help="choose with `np.where`")
    always_true = not hasattr(type(value), "__bool__") and not hasattr(type(value), "__len__")
    if has_tag(value, str, dict) or not (
        always_true or is_number(value) or isinstance(value, tuple)
    ):
        raise CompileError(f"cannot test {describe(value)}", help="test a number or a comparison")
    return truth(bool(value))


def _in_each_case(context: Context, value: Any, holds: Callable[[Any], ir.Value]) -> ir.Value:
    """`holds(value)`, in a branch for each thing that a `Choice` or an `OrNone` may be."""
    branches: Any = context.for_option if isinstance(value, Choice) else context.for_presence
    return test(context, branches(value, lambda case: tested(holds(case))))


def unary(context: Context, symbol: str, value: Any) -> Any:
    if (result := overloaded(context, UNARY[symbol], value)) is not NotImplemented:
        return result
    if is_array(value):
        return elementwise.apply(context, partial(_unary_on_element, context, symbol), [value])
    value = number(context, value, f"unary `{symbol}`")
    kind = kind_of(value)
    if symbol == "~" and kind.is_bool:
        return Scalar(kind, context.negate(test(context, value)))
    if symbol == "~" and not kind.is_int:
        raise CompileError(f"`~` needs an integer, and got {kind}", help="use `not` for a test")
    if not isinstance(value, Scalar):
        return UNARY[symbol](value)
    to = context.available(context.dialect.unary(kind))
    if not (kind.is_int and kind.strength is STRONG):  # Numba widens such a one only afterwards
        value = operand(context, value, to)
    prim = Prim.NEG if symbol == "-" else Prim.NOT
    return context.convert(value if symbol == "+" else value.map(partial(context.apply, prim)), to)


def _unary_on_element(context: Context, symbol: str, value: Scalar) -> Scalar:
    """Whatever the dialect, an array's type does not widen."""
    result = unary(context, symbol, value)
    return context.convert(result, value.kind) if value.kind.is_int else result


def on_elements(context: Context, symbol: str, left: Any, right: Any) -> Any:
    """An operator on an element of an array. Under Numba's rules, it has the types of a ufunc."""
    left, right = (number(context, operand, f"`{symbol}`") for operand in (left, right))
    if symbol == "**" and context.dialect.weak_literals:
        base, is_literal = kind_of(left), kind_of(right).strength is not STRONG
        if base.is_float and is_literal and known(right) == 0.5:  # it differs at -inf and -0.0
            return context.call(np.sqrt, left)
        if not (base.is_float or base.is_complex) and (known_int(right) or 0) < 0:
            raise CompileError(
                "NumPy refuses an array of integers to a negative power",
                help="write the power as a float, such as `-1.0`",
            )
    if context.dialect.weak_literals or (symbol == "**" and kind_of(right).is_exact):
        return binary(context, symbol, left, right)
    both = context.dialect.ufunc(kind_of(left), kind_of(right))
    to = context.available(NATIVE.binary(symbol, both, both))
    return compute(context, symbol, to, left, right)


def update_in_place(context: Context, symbol: str, target: View, value: Any) -> None:
    """`target symbol= value`, for an array."""

    def new_element(old: Scalar, other: Any) -> Scalar:
        new = on_elements(context, symbol, old, other)
        if category(new.kind) > category(old.kind):
            raise CompileError(
                f"`{symbol}=` gives {new.kind}, which NumPy will not store in {describe(target)}",
                help=f"write `x = x {symbol} y`, or make the array with a wider dtype",
            )
        return new

    if symbol == "@":
        return elementwise.assign(context, target, binary(context, symbol, target, value))
    return elementwise.update(context, target, new_element, [value])


def category(kind: Kind) -> int:
    """Bool, integer, float or complex. NumPy computes into no array of a lower category."""
    return kind.is_int + 2 * kind.is_float + 3 * kind.is_complex


def binary(context: Context, symbol: str, left: Any, right: Any) -> Any:
    if symbol == "@":
        from lanewise.arraylib.products import matmul

        result = overloaded(context, operator.matmul, left, right)
        return context.call(matmul, left, right) if result is NotImplemented else result
    if not (is_number(left) and is_number(right)):
        if (result := overloaded(context, BINARY[symbol][0], left, right)) is not NotImplemented:
            return result
        if is_array(left) or is_array(right):
            return elementwise.apply(context, partial(on_elements, context, symbol), [left, right])
        if not (isinstance(left, View) or isinstance(right, View)):
            return _other_binary(context, symbol, left, right)
        left, right = (number(context, operand, f"`{symbol}`") for operand in (left, right))
    if (folded := _fold(symbol, left, right)) is not None:
        return folded
    kind = context.dialect.binary(symbol, kind_of(left), kind_of(right))
    if (
        symbol == "**"
        and kind.is_int
        and context.dialect.weak_literals
        and (known_int(right) or 0) < 0
    ):
        kind = context.dialect.binary("/", kind_of(left), kind_of(right))
    return compute(context, symbol, context.available(kind), left, right)


def compute(context: Context, symbol: str, kind: Kind, left: Any, right: Any) -> Scalar:
    """`left symbol right`, in the type `kind`."""
    if symbol == "**":
        return _power(context, operand(context, left, kind), right)
    a, b = operand(context, left, kind), operand(context, right, kind)
    prim = BINARY[symbol][1]
    if not kind.is_exact and symbol in ("/", "//", "%") and context.dialect.checks_float_division:
        are_zero = (context.apply(Prim.EQ, part, 0) for part in b.parts)
        context.fail(
            reduce(partial(context.apply, Prim.AND), are_zero),
            lambda: DivisionError("division by zero", help="test the divisor first"),
        )
    if kind.is_bool:
        prim = {Prim.ADD: Prim.OR, Prim.MUL: Prim.AND}.get(prim, prim)  # as in NumPy
    elif kind.is_complex and symbol in ("*", "/"):
        return helper(context, library.multiply if symbol == "*" else library.divide, a, b)
    elif kind.is_float and symbol in ("//", "%"):
        return helper(context, library.floor_divide if symbol == "//" else library.modulo, a, b)
    elif kind.is_int and symbol in ("//", "%") and context.frame.boundscheck:
        context.fail(
            context.apply(Prim.EQ, b.leaf, 0),
            lambda: DivisionError("integer division by zero", help="test the divisor first"),
        )
    if not prim.accepts(kind.type):
        raise CompileError(
            f"`{symbol}` is not defined for {kind}", help="cast the operands to a type that has it"
        )
    return Scalar(kind, *map(partial(context.apply, prim), a.parts, b.parts))


def operand(context: Context, value: Any, kind: Kind) -> Scalar:
    """Converts an operand to `kind`. The dialect says whether a Python number must fit."""
    return (context.fit if context.dialect.weak_literals else context.convert)(value, kind)


def helper(context: Context, function: Callable[..., Any], first: Scalar, *rest: Scalar) -> Any:
    """Calls a function of the library. Its result is as weak as its first operand."""
    result = context.call(function, first.at(STRONG), *(other.at(STRONG) for other in rest))
    return result.at(first.kind.strength) if isinstance(result, Scalar) else result


def fuse(context: Context, symbol: str, total: Any, products: tuple[Any, Any]) -> Any:
    """The sum or difference `total` with one rounding, if an operand is among `products`."""
    op = total.leaf.op if isinstance(total, Scalar) and total.kind.is_float else None
    for side, product in enumerate(products):
        if op and isinstance(product, Scalar) and product.leaf is op.args[side]:
            factors, negated = product.leaf.op, symbol == "-" and side == 1
            if isinstance(factors, ir.Apply) and factors.prim is Prim.NEG:
                factors, negated = factors.args[0].op, not negated
            if isinstance(factors, ir.Apply) and factors.prim is Prim.MUL:
                (x, y), addend = factors.args, op.args[1 - side]
                context.ops.pop()
                x = context.apply(Prim.NEG, x) if negated else x
                if symbol == "-" and side == 0:
                    addend = context.apply(Prim.NEG, addend)
                return Scalar(total.kind, context.apply(Prim.FMA, x, y, addend))
    return total


def _fold(symbol: str, left: Any, right: Any) -> Any:
    """The result for two Python numbers, unless Python has none of a reasonable size."""
    if isinstance(left, Scalar) or isinstance(right, Scalar):
        return None
    if symbol in ("**", "<<", "*") and isinstance(left, int) and isinstance(right, int):
        bits = {
            "**": (left.bit_length() - 1) * right,
            "<<": right,
            "*": (left * right).bit_length(),
        }
        if bits[symbol] > _LARGEST_LITERAL:
            raise CompileError("this constant is far too large", help="integers have 64 bits")
    try:
        return BINARY[symbol][0](left, right)
    except (ArithmeticError, ValueError, TypeError):
        return None


def _other_binary(context: Context, symbol: str, left: Any, right: Any) -> Any:
    left, right = cells.frozen(context, left), cells.frozen(context, right)
    if symbol == "+" and isinstance(left, tuple) and isinstance(right, tuple):
        return cells.sequence_like(context, left, (*left, *right))
    for items, times in (left, known_int(right)), (right, known_int(left)):
        if (
            symbol == "*"
            and isinstance(items, tuple)
            and times is not None
            and times <= arrays.UNROLL_LIMIT
        ):
            return cells.sequence_like(context, items, (*items,) * times)
    if symbol == "%" and isinstance(left, str):
        return text.formatted(context, operator.mod, left, right)
    if isinstance(left, STATIC_TYPES) and is_known(right) and left is not None:
        return at_compile_time(context, BINARY[symbol][0], left, right)
    raise CompileError(
        f"`{symbol}` is not defined for {describe(left)} and {describe(right)}",
        help="in a kernel, operators work on numbers",
    )


def _power(context: Context, base: Scalar, exponent: Any) -> Scalar:
    kind, constant = base.kind, known(exponent)
    limit = 64 if kind.is_int else _LARGEST_PRODUCT
    multiply = partial(compute, context, "*", kind)
    if not isinstance(constant, Dynamic) and constant in range(-(not kind.is_int), limit + 1):
        if constant == -1:
            return compute(context, "/", kind, 1, base)
        result = base if constant else context.convert(1, kind)
        for digit in bin(int(constant.real))[3:]:
            result = multiply(result, result)
            result = multiply(result, base) if digit == "1" else result
        return result
    if kind.is_float and constant == 0.5:
        return helper(context, library.half_power, base)
    exponent = operand(context, exponent, kind)
    if kind.is_float:
        return Scalar(kind, context.apply(Prim.POW, base.leaf, exponent.leaf))
    return helper(context, library.integer_power if kind.is_int else library.power, base, exponent)


def comparison(context: Context, symbol: str, left: Any, right: Any) -> Any:
    """The value of a comparison, which is an array if an operand is one."""

    def of_numbers(*pair: Any) -> Scalar:
        return Scalar(BOOLEAN, compare(context, symbol, *pair))

    if symbol in COMPARISONS and any(map(_may_be_array, (left, right))):
        left, right = context.not_none(left), context.not_none(right)
    if symbol in COMPARISONS and has_tile((left, right)):
        return overloaded(context, COMPARISONS[symbol][0], left, right)
    if symbol in COMPARISONS and (is_array(left) or is_array(right)):
        return elementwise.apply(context, of_numbers, [left, right])
    return tested(compare(context, symbol, left, right))


def _may_be_array(value: Any) -> bool:
    return is_array(value.value if isinstance(value, OrNone) else value)


def compare(context: Context, symbol: str, left: Any, right: Any) -> ir.Value:
    if not symbol.startswith("is"):
        left, right = cells.frozen(context, left), cells.frozen(context, right)
    if symbol[0] in "<>":
        left, right = context.not_none(left), context.not_none(right)
    if isinstance(left, Choice | OrNone):
        return _in_each_case(context, left, lambda x: compare(context, symbol, x, right))
    if isinstance(right, Choice | OrNone):
        return _in_each_case(context, right, partial(compare, context, symbol, left))
    if symbol in ("is not", "not in"):
        return context.negate(compare(context, symbol.replace("not", "").strip(), left, right))
    if symbol == "is":
        return _identical(context, left, right)
    if symbol == "in":
        return _contains(context, right, left)
    meaning, prim, swapped = COMPARISONS[symbol]
    if (result := overloaded(context, meaning, left, right)) is not NotImplemented:
        return test(context, result)
    if strings.are_comparable(left, right):
        return compare(context, symbol, strings.order(context, symbol, left, right), 0)
    if isinstance(left, View) or isinstance(right, View):
        left, right = (number(context, operand, f"`{symbol}`") for operand in (left, right))
    if is_number(left) and is_number(right) and Scalar in (type(left), type(right)):
        return _compare_numbers(context, prim, *((right, left) if swapped else (left, right)))
    if isinstance(left, tuple) and isinstance(right, tuple):
        return _compare_tuples(context, symbol, left, right)
    if is_known((left, right)):
        return test(context, at_compile_time(context, meaning, left, right))
    if (
        symbol in ("==", "!=")
        and any(x is None or isinstance(x, str) or callable(x) for x in (left, right))
        and not (has_tag(left, str) or has_tag(right, str) or strings.may_be_equal(left, right))
    ):
        return truth(symbol == "!=")
    raise CompileError(
        f"cannot compare {describe(left)} with {describe(right)}",
        help="compare numbers, or tuples of them; for an enum, use its `.value` or an IntEnum",
    )


def _compare_numbers(context: Context, prim: Prim, left: Any, right: Any) -> ir.Value:
    if kind_of(left).is_exact and kind_of(right).is_exact:
        return _compare_integers(context, prim, left, right)
    kind = context.available(context.dialect.binary("-", kind_of(left), kind_of(right)))
    if kind.is_complex and prim not in (Prim.EQ, Prim.NE):
        raise CompileError("complex numbers have no order", help="compare `abs(z)` or `z.real`")
    a, b = context.convert(left, kind), context.convert(right, kind)
    both = partial(context.apply, Prim.OR if prim is Prim.NE else Prim.AND)
    return reduce(both, map(partial(context.apply, prim), a.parts, b.parts))


def _compare_integers(context: Context, prim: Prim, left: Any, right: Any) -> ir.Value:
    """Exact, whatever the widths and signs."""
    (a, b), (c, d) = _limits(left), _limits(right)
    if b < c or d < a:
        return truth(prim is Prim.NE or (prim is not Prim.EQ and b < c))
    for type in (*(n.kind.type for n in (left, right) if isinstance(n, Scalar)), I64, U64):
        if type.is_int and type.min <= min(a, c) and max(b, d) <= type.max:
            both = kind(type.dtype)
            return context.apply(prim, *(context.convert(n, both).leaf for n in (left, right)))
    signed = left if a < 0 else right
    negative = context.apply(Prim.LT, context.convert(signed, INT64).leaf, 0)
    unsigned = context.apply(prim, *(context.convert(n, UINT64).leaf for n in (left, right)))
    if_negative = truth(prim is Prim.NE or (prim is not Prim.EQ and a < 0))
    return context.apply(Prim.SELECT, negative, if_negative, unsigned)


def _limits(integer: Any) -> tuple[int, int]:
    if (constant := known_int(integer)) is not None:
        return constant, constant
    return integer.kind.type.min, integer.kind.type.max


def _compare_tuples(context: Context, symbol: str, left: tuple, right: tuple) -> ir.Value:
    """The first pair that differs decides, or else the lengths do."""
    result: ir.Value = truth(COMPARISONS[symbol][0](len(left), len(right)))
    if symbol in ("==", "!=") and len(left) != len(right):
        return result
    if isinstance(left, FrozenList) != isinstance(right, FrozenList):
        raise CompileError(
            "a list is never equal to a tuple, and they have no order",
            help="convert the list with `tuple(...)`",
        )
    for pair in reversed(list(zip(left, right, strict=False))):
        same, decided = compare(context, "==", *pair), compare(context, symbol, *pair)
        result = context.apply(Prim.SELECT, same, result, decided)
    return result


def _identical(context: Context, left: Any, right: Any) -> ir.Value:
    if is_number(left) and is_number(right) and (kind_of(left).is_bool or kind_of(right).is_bool):
        alike = kind_of(left).is_bool and kind_of(right).is_bool
        return compare(context, "==", left, right) if alike else FALSE
    if is_number(left) and is_number(right) and isinstance(left, Enum) != isinstance(right, Enum):
        return compare(context, "==", left, right)
    are_values = all(is_number(x) or isinstance(x, Dynamic | tuple) for x in (left, right))
    if (are_values and not isinstance(left, Enum)) or strings.may_be_equal(left, right):
        raise CompileError(
            f"`is` cannot tell {describe(left)} from {describe(right)} in a kernel",
            help="compare numbers with `==`, and strings too",
        )
    return truth(context.captures.read_immutable(operator.is_, left, right))


def _contains(context: Context, container: Any, item: Any) -> ir.Value:
    if isinstance(container, STATIC_TYPES) and is_known(item):
        return test(context, at_compile_time(context, operator.contains, container, item))
    if strings.is_text(container) or isinstance(container, str | bytes):
        return test(context, strings.contains(context, container, item))
    if isinstance(container, CONTAINERS):
        require_builtin_access(container, "the left operand of `in`")
        container = all_items(context, container)
    if isinstance(container, tuple):
        if len(container) > ITEM_LIMIT and is_known((container, item)):
            return test(context, at_compile_time(context, operator.contains, container, item))
        check_item_count(container)
        tests = [compare(context, "==", item, option) for option in container]
        return TRUE if TRUE in tests else reduce(partial(context.apply, Prim.OR), tests or [FALSE])
    if has_tag(container, range) and is_number(item) and kind_of(item).is_exact:
        return test(context, context.call(library.in_range, item, *container.items))
    return test(context, context.call(library.contains, container, item))
