"""The entry points of the front end."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple, TypeVar

from lanewise.config import settings
from lanewise.errors import BoundsError, CompileError, InternalError, LanewiseError, LaunchError
from lanewise.frontend import arrays, library
from lanewise.frontend.arrayvalues.state import ArrayValues, Lessons, Room
from lanewise.frontend.calls import Translator, outline
from lanewise.frontend.captured import Captures
from lanewise.frontend.context import NO_FLOAT64, Frame
from lanewise.frontend.dialect import NATIVE
from lanewise.frontend.function import DeviceFunction, UserFunction
from lanewise.frontend.intrinsics.parallel import current_item
from lanewise.frontend.iterators import Iterators
from lanewise.frontend.values import (
    STRONG,
    UINT64,
    WEAK,
    Compound,
    Scalar,
    Unusable,
    kind,
    leaves,
    plain_tuple,
    record_type,
)
from lanewise.ir import nodes as ir
from lanewise.ir.signature import (
    SIZE_WORDS,
    Arg,
    ArrayArg,
    LocalArg,
    ScalarArg,
    Signature,
    TupleArg,
)
from lanewise.ir.types import F64, U64, Type

Result = TypeVar("Result")


class Translation(NamedTuple):
    kernel: ir.Kernel
    #: Whether every captured value is still what it was. If not, translate again.
    is_current: Callable[[], bool]
    #: Whether it looks past dimension 0 of an Item. A failed translation's error has this too.
    looks_past_dimension_0: bool = False
    #: Takes a launch's words, and tells whether the facts that the IR relies on hold for them.
    suits: Callable[[bytes], bool] | None = None
    #: Whether a launch may fail because the function's `room` is too small.
    uses_room: bool = False


def translate(function: UserFunction, signature: Signature) -> Translation:
    """The IR of a kernel for one signature."""

    def kernel(translator: Translator) -> Translation:
        frame, definition, span = translator.frame, function.source.definition, translator.span
        frame.is_kernel, names = True, list(function.parameters)
        if len(names) == len(signature.args) + 1:
            frame.variables[names.pop(0)] = current_item(translator)
        if len(names) != len(signature.args) or definition.args.kwarg:
            raise LaunchError(f"the arguments do not match `{function.__name__}`", span)
        words = _ArgumentReader(translator)
        for name, arg in zip(names, signature.args, strict=True):
            frame.variables[name] = words.take(name, arg)
        if function.room:
            translator.array_values.room = Room(function.room, translator.sites)
        translator.kernel_returns = frame.outline.has_return
        translator.body(frame, definition)
        if (place := translator.narrowed_at) and not translator.iterators.need_counters:
            message = f"this device has no float64, so `{function.__name__}` uses float32 here"
            warnings.warn_explicit(message, RuntimeWarning, *place.chain()[0][:2])
        body, suits = ir.Block(translator.ops), None
        if (state := translator.array_values).need_lowering and not state.has_learnt:
            from lanewise.frontend.arrayvalues.lowering import lower

            body, suits = lower(body, state), state.facts.checker()
        sites = tuple(translator.sites)
        if settings.suggest_no_boundscheck and function.boundscheck is None:
            sites = tuple(site._replace(render=partial(_with_hint, site.render)) for site in sites)
        result = ir.Kernel(
            function.__name__, signature.ndim, signature.local_size, body, sites, span
        )
        is_current = translator.captures.checker()
        return Translation(
            result, is_current, translator.looks_past_dimension_0, suits, state.uses_room
        )

    return _run_translator(function, signature, kernel)


def translate_function(function: DeviceFunction, types: Sequence[Type]) -> ir.Block:
    """A device function on scalars, as a block with the same parameters and results."""

    def block(translator: Translator) -> ir.Block:
        params = [ir.Value(type) for type in types]
        result = translator.call(function, *(Scalar(kind(p.type.dtype), p) for p in params))
        values = result if isinstance(result, tuple) else (result,)
        results = leaves(tuple(map(translator.scalar, values)))
        return ir.Block(translator.ops, results, params)

    return _run_translator(function, Signature(1, None, ()), block)


def _with_hint(render: Callable[..., Any], *values: Any) -> Any:
    """What a site reports, with the way to turn the checks off if that is a bad index."""
    if isinstance(report := render(*values), BoundsError):
        report.help = (
            f"{report.help}; to run the program unchecked, as Numba does, use "
            "`lanewise run --no-boundscheck` or set LANEWISE_BOUNDSCHECK=0"
        )
    return report


def _run_translator(
    function: UserFunction,
    signature: Signature,
    work: Callable[[Translator], Result],
    iterator_places: dict[object, int] | None = None,
    lessons: Lessons | None = None,
) -> Result:
    """Calls `work` with a new translator, and gives any error the user's line."""
    translator = Translator(signature)
    translator.captures, translator.iterators = Captures(translator), Iterators(translator)
    lessons = lessons or Lessons()
    translator.array_values = ArrayValues(signature, translator.limits, lessons)
    failure: LanewiseError
    try:
        definition = function.source.definition
        translator.span = function.source.span(definition)
        checks = settings.boundscheck if function.boundscheck is None else function.boundscheck
        options = bool(checks), function.fma is not False
        dialect = function.dialect or NATIVE
        translator.frame = Frame(function, outline(definition), None, dialect, *options)
        if iterator_places:
            translator.iterators.add_counters(iterator_places)
        result = work(translator)
        if translator.array_values.has_learnt:
            return _run_translator(function, signature, work, iterator_places, lessons)
        if translator.iterators.need_counters:
            return _run_translator(function, signature, work, translator.iterators.places, lessons)
        return result
    except LanewiseError as error:
        if translator.array_values.has_learnt:
            return _run_translator(function, signature, work, iterator_places, lessons)
        failure = error
    except RecursionError:
        failure = CompileError(
            "this code is nested too deeply to compile",
            help="split long expressions into statements, and flatten calls and branches",
        )
    except (
        TypeError,
        ValueError,
        AttributeError,
        LookupError,
        ArithmeticError,
        AssertionError,
    ) as error:
        help = "this is a fault in lanewise; please report it with this kernel"
        raise InternalError(f"the front end failed: {error!r}", translator.span, help) from error
    failure.span = failure.span or translator.span
    vars(failure)["looks_past_dimension_0"] = translator.looks_past_dimension_0
    raise failure.with_traceback(None) from None


class _ArgumentReader:
    """Makes the kernel's arguments from a launch's words, in the order of `ir.signature`."""

    def __init__(self, translator: Translator) -> None:
        self.translator, self.next = translator, SIZE_WORDS

    def take(self, name: str, arg: Arg) -> Any:
        translator, word = self.translator, self.next
        match arg:
            case ScalarArg():
                return self._scalar(name, arg)
            case ArrayArg():
                self.next += 1 + 2 * arg.ndim
                return arrays.argument(translator, name, arg, word)
            case LocalArg(dtype, shape):
                translator.need_groups(f"the LocalAccessor `{name}`")
                space, dtype = ir.Space.LOCAL, arrays.aligned(dtype)
                return arrays.allocate(translator, name, name, space, dtype, shape)
            case TupleArg(items, fields, cls):
                labels = [f".{field}" for field in fields or ()] or map("[{}]".format, count())
                values = [
                    self.take(name + label, item)
                    for label, item in zip(labels, items, strict=False)
                ]
                if cls and hasattr(cls, "_in_kernel"):  # see `flattened`
                    return cls(*values)._in_kernel(translator, name)
                whole: Any = Compound(cls, *values)
                if not hasattr(cls, "__dataclass_fields__"):
                    whole = tuple.__new__(cls or (record_type(fields) if fields else tuple), values)
                return next(
                    (value for value in values if isinstance(value, Unusable)), plain_tuple(whole)
                )
        return translator.captures.constant(arg.value, name)

    def _scalar(self, name: str, arg: ScalarArg) -> Any:
        translator, number = self.translator, kind(arg.dtype, WEAK if arg.weak else STRONG)
        words = range(self.next, self.next + number.width)
        self.next = words.stop
        if number.type is not F64 or translator.signature.float64:
            return Scalar(number, *(ir.Param(number.type, word, name) for word in words))
        if not arg.weak:
            return Unusable(f"holds {number}, and this device has no float64", NO_FLOAT64)
        bits = [Scalar(UINT64, ir.Param(U64, word, name)) for word in words]
        parts = [translator.call(library.from_float64, part).leaf for part in bits]
        return Scalar(translator.available(number), *parts)
