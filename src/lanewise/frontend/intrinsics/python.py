"""Python's built-in functions, and the attributes of arrays and tuples."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from lanewise import language
from lanewise.errors import CompileError, KernelValueError
from lanewise.frontend import arrays, operators, sequences, strings, text
from lanewise.frontend.context import Context, tested
from lanewise.frontend.intrinsics.table import (
    FUNCTIONS,
    constant,
    function,
    getter,
    method,
    takes_none,
)
from lanewise.frontend.values import (
    INT64,
    STRONG,
    Choice,
    Compound,
    FrozenList,
    IndependentRange,
    OneShot,
    Scalar,
    View,
    describe,
    is_indexed,
    is_known,
    is_number,
    kind,
    kind_of,
    known_int,
    plain_tuple,
    retuple,
)
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.language.ranges import independent_range


def call_in_python(
    callee: Callable[..., Any], context: Context, /, *args: Any, **kwargs: Any
) -> Any:
    """A call that Python evaluates at compile time. Its arguments must be constants."""
    args = tuple(sequences.items(context, x) if isinstance(x, OneShot) else x for x in args)
    for argument in (*args, *kwargs.values()):
        constant(argument, f"each argument of {describe(callee)}")
    return operators.at_compile_time(context, callee, *args, **kwargs)


_callee: Any
for _callee in (
    *(np.dtype, np.finfo, np.iinfo, np.issubdtype, np.result_type, np.promote_types, np.can_cast),
    *(math.factorial, math.comb, math.perm, issubclass, chr),
):
    FUNCTIONS[_callee] = partial(call_in_python, _callee)


@function(ord)
def _ord(context: Context, character: Any, /) -> Any:
    if strings.is_text(character):
        return strings.code_of(context, character)
    return call_in_python(ord, context, character)


def of_constant_text(callee: Any, context: Context, /, *args: Any, **kwargs: Any) -> Any:
    """A method of a constant string, whose arguments may be known only as the kernel runs."""
    if kwargs or is_known(args) or callee.__name__ not in strings.METHODS:
        return call_in_python(callee, context, *args, **kwargs)
    return strings.call_method(callee.__name__, context, callee.__self__, *args)


for _name in strings.METHODS:
    for _tag in strings.TAGS.values():
        method(_tag, _name)(partial(strings.call_method, _name))


def named_tuple(cls: Any, context: Context, /, *args: Any, **kwargs: Any) -> tuple:
    maker = next(base for base in cls.__mro__ if "__new__" in vars(base))
    if "_make" in vars(maker):
        return new_tuple(maker.__new__, context, cls, *args, **kwargs)
    if is_known((*args, *kwargs.values())):  # then the user's `__new__` may be any Python
        return call_in_python(cls, context, *args, **kwargs)
    return context.call(maker.__new__, cls, *args, **kwargs)


def new_tuple(callee: Any, context: Context, cls: Any, /, *args: Any, **kwargs: Any) -> tuple:
    """A call of `callee`, the `__new__` that Python wrote for a NamedTuple."""
    for name in cls._fields[len(args) :]:
        if name not in kwargs:
            with suppress(LookupError):
                kwargs[name] = context.captures.default(callee, name)
    try:
        value = callee(cls, *args, **kwargs)
    except TypeError as error:
        raise CompileError(str(error), help=f"its fields are {', '.join(cls._fields)}") from None
    return plain_tuple(value)


@function(tuple.__new__)
def _new(context: Context, cls: Any, items: Any, /) -> tuple:
    return plain_tuple(tuple.__new__(constant(cls, "the class"), sequences.items(context, items)))


@function(super)
def _super(context: Context, *args: Any) -> Any:
    frame = context.frame
    if not isinstance(receiver := args[-1] if args else frame.receiver, type):
        raise CompileError(
            "in a kernel, `super` works only in `__new__` and in class methods",
            help="name the base class, as in `Base.method(self)`",
        )
    own = (
        args[0] if args else context.captures.variable(frame.function.python_function, "__class__")
    )
    return call_in_python(super, context, own, receiver)


@method(tuple, "_replace")
def _replace(context: Context, record: tuple, /, **changes: Any) -> tuple:
    fields = getattr(record, "_fields", ())
    if not fields or changes.keys() - set(fields):
        raise CompileError("no such field to replace", help=f"its fields are {', '.join(fields)}")
    return retuple(record, map(changes.get, fields, record))


@function(len)
def _len(context: Context, value: Any, /) -> Any:
    if isinstance(value, operators.STATIC_TYPES):
        return operators.at_compile_time(context, len, value)
    if isinstance(value, tuple) or isinstance(
        value := sequences.as_sequence(context, value), tuple
    ):
        return len(value)
    return Scalar(INT64, sequences.length(context, value))


@function(range, language.prange)
def _range(context: Context, first: Any, stop: Any = None, step: Any = 1, /) -> Compound:
    ends: tuple = (0, first) if stop is None else (first, stop)
    if context.dialect.rounds_to_float:  # then `range(math.ceil(x))` must take a float
        ends = tuple(
            context.convert(n, INT64) if is_number(n) and kind_of(n).is_float else n for n in ends
        )
    for end in ends[: 1 if _cannot_overflow(context, ends[0], step) else 2]:
        if is_number(end) and kind_of(end).is_int:
            context.check_range(end, INT64, "a `range` counts in int64, so use a `while` loop")
    leaves = [context.integer(end, "the end of a range") for end in ends]
    leaves.append(arrays.nonzero_step(context, step, "range"))
    return Compound(range, *(Scalar(INT64, leaf) for leaf in leaves))


def _cannot_overflow(context: Context, start: Any, step: Any) -> bool:
    """Whether this is a `for` loop's range that would take years to reach a limit of int64."""
    drives = any(
        getattr(loop, "iter", None) is context.node for loop in context.frame.outline.loops
    )
    start, step = known_int(start), known_int(step)
    return (
        drives and start is not None and step is not None and abs(start) + (abs(step) << 56) < 2**63
    )


@function(independent_range)
def _independent_range(context: Context, *bounds: Any) -> Compound:
    return IndependentRange(range, *_range(context, *bounds).items)


@function(slice)
def _slice(context: Context, first: Any, *rest: Any) -> Compound:
    return Compound(slice, *((first, *rest, None)[:3] if rest else (None, first, None)))


@function(enumerate)
def _enumerate(context: Context, iterable: Any, start: Any = 0) -> Any:
    first = context.integer(start, "the start")
    items = sequences.as_sequence(context, iterable)
    if not isinstance(items, tuple):
        return context.iterators.make(enumerate, Compound(enumerate, items, Scalar(INT64, first)))
    counts = [Scalar(INT64, context.apply(Prim.ADD, first, at)) for at in range(len(items))]
    return context.iterators.make(enumerate, tuple(zip(counts, items, strict=True)))


@function(reversed)
def _reversed(context: Context, sequence: Any, /) -> Any:
    if isinstance(sequence, OneShot):
        raise CompileError(
            f"`{sequence.cls.__name__}` gives an iterator, which cannot be reversed",
            help="loop over a `range` that counts down",
        )
    if isinstance(sequence, operators.CONTAINERS):
        operators.check_item_count(sequence)
        backwards = operators.at_compile_time(context, _backwards, sequence)
        return context.iterators.make(reversed, backwards)
    items = sequences.as_sequence(context, sequence)
    backwards = (*items,)[::-1] if isinstance(items, tuple) else Compound(reversed, items)
    return context.iterators.make(reversed, backwards)


def _backwards(container: Any) -> tuple:
    return tuple(reversed(container))


@function(zip)
def _zip(context: Context, *iterables: Any, strict: Any = False) -> Any:
    parts = [sequences.as_sequence(context, iterable) for iterable in iterables]
    lengths = [sequences.length(context, part) for part in parts]
    for other in lengths[1:] if constant(strict, "`strict`") else ():
        context.fail(
            context.apply(Prim.NE, lengths[0], other),
            lambda a, b: KernelValueError(f"zip got sequences of {a} and {b} items"),
            lengths[0],
            other,
        )
    if all(isinstance(part, tuple) for part in parts):
        return context.iterators.make(zip, tuple(zip(*parts, strict=False)))
    return context.iterators.make(zip, Compound(zip, *parts))


@function(print)
def _print(
    context: Context, *values: Any, sep: Any = " ", end: Any = "\n", flush: Any = False
) -> None:
    def line(sep: str | None, end: str | None, *values: Any) -> str:
        return (" " if sep is None else sep).join(map(str, values)) + ("\n" if end is None else end)

    numbers, render = text.message(text.formatted(context, line, sep, end, *values))
    context.emit(ir.Print, numbers, site=context.site([n.type for n in numbers], render))


for _callee in str, repr, format:
    FUNCTIONS[_callee] = partial(
        lambda f, context, *args: text.formatted(context, f, *args), _callee
    )


@function(type)
def _type(context: Context, value: Any, /) -> Any:
    if isinstance(value, Choice):
        return context.for_option(value, partial(_type, context))
    if is_number(value):
        return context.available(kind_of(value)).dtype.type
    if isinstance(value, View):
        return np.void if value.is_record else np.ndarray
    if isinstance(value, OneShot):
        return value.cls
    if is_indexed(value):
        return value.tag.cls
    if isinstance(value, Compound):
        return value.tag if isinstance(value.tag, type) else type(_type)
    if isinstance(value, tuple) and hasattr(value, "_classes"):
        raise _class_unknown(value)
    if isinstance(value, tuple):
        return list if isinstance(value, FrozenList) else type(value)
    return context.captures.read(type, value)


def _class_unknown(value: tuple) -> CompileError:
    return CompileError(
        f"this is {describe(value)}, depending on the path, so its class is not known",
        help="keep each class in a variable of its own",
    )


def test_class(context: Context, value: Any, question: Callable[[Any], bool]) -> bool:
    """`question(type(value))`. If paths give it several classes, the answers must agree."""
    several = getattr(value, "_classes", ()) if isinstance(value, tuple) else ()
    answers = {question(cls) for cls in several or [_type(context, value)]}
    if len(answers) > 1:
        raise _class_unknown(value)
    return answers.pop()


def python_class(number: Any) -> type:
    return type(kind_of(number).dtype.type(0).item() if isinstance(number, Scalar) else number)


@function(isinstance)
def _isinstance(context: Context, value: Any, classes: Any, /) -> bool:
    def belongs(cls: Any) -> bool:
        return bool(call_in_python(issubclass, context, cls, classes))

    is_python = is_number(value) and kind_of(value).strength is not STRONG
    return test_class(context, value, belongs) or (is_python and belongs(python_class(value)))


@function(bool, operator.truth)
@takes_none
def _bool(context: Context, value: Any = False, /) -> Any:
    return tested(operators.test(context, value))


@function(operator.not_)
def _not(context: Context, value: Any, /) -> Any:
    return tested(context.negate(operators.test(context, value)))


def _binary(symbol: str, context: Context, left: Any, right: Any, /) -> Any:
    if symbol in operators.BINARY:
        return operators.binary(context, symbol, left, right)
    return operators.comparison(context, symbol, left, right)


for _symbol, (_callee, *_) in (*operators.BINARY.items(), *operators.COMPARISONS.items()):
    FUNCTIONS[_callee] = partial(_binary, _symbol)
for _symbol, _callee in operators.UNARY.items():
    FUNCTIONS[_callee] = partial(lambda s, context, x: operators.unary(context, s, x), _symbol)
FUNCTIONS[pow] = FUNCTIONS[operator.pow]


@function(divmod)
def _divmod(context: Context, left: Any, right: Any, /) -> tuple:
    return tuple(operators.binary(context, symbol, left, right) for symbol in ("//", "%"))


@getter(range, "start")
def _start(context: Context, value: Compound) -> Scalar:
    return value.items[0]


@getter(range, "stop")
def _stop(context: Context, value: Compound) -> Scalar:
    return value.items[1]


@getter(range, "step")
def _step(context: Context, value: Compound) -> Scalar:
    return value.items[2]


@getter(View, "shape")
def _shape(context: Context, view: View) -> tuple:
    return tuple(Scalar(INT64, extent) for extent in view.shape)


@getter(View, "strides")
def _strides(context: Context, view: View) -> tuple:
    size = view.first.type.size
    return tuple(Scalar(INT64, context.apply(Prim.MUL, stride, size)) for stride in view.strides)


getter(View, "size")(arrays.size)
getter(View, "ndim")(lambda context, view: len(view.shape))
getter(View, "dtype")(lambda context, view: view.dtype)
getter(View, "itemsize")(lambda context, view: view.dtype.itemsize)
getter(View, "T")(
    lambda context, view: view.part(view.offset, view.shape[::-1], view.strides[::-1])
)


@getter(View, "real")
def _real(context: Context, view: View, part: int = 0) -> Any:
    dtype = kind(view.dtype).real.dtype
    offset = context.apply(Prim.ADD, view.offset, part * dtype.itemsize // view.first.type.size)
    return arrays.read(context, view.part(offset, view.shape, view.strides, dtype))


@getter(View, "imag")
def _imag(context: Context, view: View) -> Any:
    if not kind(view.dtype).is_complex:
        raise CompileError(f"{describe(view)} has no imaginary part", help="use 0")
    return _real(context, view, part=1)
