"""The state of one translation, and the small operations on which the rest is built."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from lanewise import arraylib
from lanewise.errors import CompileError, KernelError, KernelValueError, Span
from lanewise.frontend import library
from lanewise.frontend.dialect import Dialect
from lanewise.frontend.values import (
    FLOAT32,
    INT64,
    STRONG,
    WEAK,
    WIDE,
    Choice,
    Kind,
    OrNone,
    Scalar,
    Within,
    describe,
    has_tag,
    is_number,
    kind,
    kind_of,
    known_int,
)
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE, Builder
from lanewise.ir.prims import Prim
from lanewise.ir.signature import Signature
from lanewise.ir.types import BF16, BOOL, F64, I64, Type
from lanewise.language.items import Item, NdItem, needs_group

if TYPE_CHECKING:
    from lanewise.frontend.arrayvalues.state import ArrayValues
    from lanewise.frontend.captured import Captures
    from lanewise.frontend.function import UserFunction
    from lanewise.frontend.iterators import Iterators
    from lanewise.frontend.outline import Outline
    from lanewise.frontend.source import Definition

ZERO, ONE = ir.Const(I64, 0), ir.Const(I64, 1)
NO_FLOAT64 = "use float32 here, or run on a device that has float64"


class Frame:
    """One inlined call of a function."""

    def __init__(
        self,
        function: UserFunction,
        outline: Outline,
        caller: Span | None,
        dialect: Dialect,
        boundscheck: bool,
        fma: bool,
        parent: Frame | None = None,
    ) -> None:
        self.function, self.outline, self.caller = function, outline, caller
        self.dialect, self.boundscheck, self.fma = dialect, boundscheck, fma
        self.parent = parent  # the call in which a nested function was defined
        self.receiver: Any = None  # the first argument, for `super()`
        self.is_kernel = self.has_returned = False
        self.in_library = is_in_library(function)
        #: The variables' values, for the work-items that reach the current statement.
        self.variables: dict[str, Any] = {}
        self.reachable = True
        #: The variables that the innermost loop carries, or None outside loops.
        self.carried: Sequence[str] | None = None
        #: What is being called, and the same for each call that leads here.
        self.stack: tuple[object, ...] = ()


class Nested(NamedTuple):
    """The tag of a function or generator that is defined inside the call `frame`."""

    node: ast.AST
    frame: Frame
    #: Once that call has returned: its variables whose values the function took along.
    taken: tuple[str, ...] = ()


class Context(Builder):
    """A builder that folds constants, converts numbers and reports failures.

    A `CompileError` that has no span gets the one that is current when it is raised.
    """

    frame: Frame
    node: ast.AST  # the call that is being translated
    captures: Captures
    iterators: Iterators
    array_values: ArrayValues

    def __init__(self, signature: Signature) -> None:
        super().__init__()
        self.signature = signature
        #: The calls and unrolled trips (as ints) that lead here. It tells copies of code apart.
        self.path: tuple[object, ...] = ()
        #: Every buffer, by what makes it, so that another attempt at a loop finds the same one.
        self.buffers: dict[object, tuple[int, ir.Buffer]] = {}
        #: How many of them there were as the innermost loop's trip began.
        self.first_in_trip = 0
        #: The constants that are options of a `Choice`. An option's number is its place here.
        self.options: list[Any] = []
        #: What is known of loops' counters, and of the lengths of slices.
        self.limits: dict[ir.Value, Within] = {}
        self.read_only: set[ir.Buffer] = set()
        #: The buffers that hold copies of the arrays in a list (see `flattened`).
        self.flattened: set[ir.Buffer] = set()
        #: The first place where float32 stands in for float64, other than in a Python float.
        self.narrowed_at: Span | None = None
        self.kernel_returns = False
        #: Whether the kernel has looked past dimension 0 of an Item, as `get_id(1)` does.
        self.looks_past_dimension_0 = False

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Translates a call."""
        raise NotImplementedError

    def inline_nested(
        self, definition: Definition, parent: Frame, variables: dict[str, Any]
    ) -> Any:
        """Translates a call of a function that can see the variables of `parent`."""
        raise NotImplementedError

    def choose(self, test: ir.Value, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        """Translates `then() if test else otherwise()`."""
        raise NotImplementedError

    def for_option(self, choice: Choice, use: Callable[[Any], Any]) -> Any:
        """Translates `use(option)` in a branch for each option."""
        numbers = sorted(choice.options)
        return self.search(choice.selector, numbers, lambda number: use(choice.options[number]))

    def for_presence(self, value: OrNone, use: Callable[[Any], Any]) -> Any:
        """Translates `use(value)` in one branch, and `use(None)` in another."""
        return self.choose(value.assigned, partial(use, value.value), partial(use, None))

    def not_none(self, value: Any, name: Callable[[], str] = lambda: "this") -> Any:
        """`value` for a use that None does not have. If it is None, the work-item fails."""
        if not isinstance(value, OrNone):
            return value
        message, help = f"{name()} is None here", "test it with `is None` first"
        self.fail(self.negate(value.assigned), lambda: KernelValueError(message, help=help))
        return value.value

    def search(self, key: ir.Value, numbers: Sequence[int], use: Callable[[int], Any]) -> Any:
        """Translates `use(key)`, given the numbers that `key` may be, in rising order."""
        if len(numbers) == 1:
            return use(numbers[0])
        half = len(numbers) // 2
        arms = [partial(self.search, key, part, use) for part in (numbers[:half], numbers[half:])]
        return self.choose(self.apply(Prim.LT, key, numbers[half]), *arms)

    def apply(
        self, prim: Prim, *args: ir.Value | int | float, type: Type | None = None
    ) -> ir.Value:
        like = next(arg.type for arg in reversed(args) if isinstance(arg, ir.Value))
        values = [arg if isinstance(arg, ir.Value) else ir.Const(like, arg) for arg in args]
        type = type or prim.result_type([value.type for value in values])
        constants = [value for value in values if isinstance(value, ir.Const)]
        if len(constants) == len(values):
            result = prim.evaluate(type, *(c.type.dtype.type(c.value) for c in constants))[()]
            if result == result or prim is not Prim.BITCAST:  # a Const may lose a NaN's bits
                return ir.Const(type, result)
        elif prim is Prim.SELECT:
            if isinstance(values[0], ir.Const):
                return values[1] if values[0].value else values[2]
        elif constants and not type.is_float and _NEUTRAL.get(prim) == constants[0].value:
            return values[values[0] is constants[0]]
        return super().apply(prim, *values, type=type)

    def select(self, test: ir.Value, then: Scalar, otherwise: Scalar) -> Scalar:
        """One of two numbers of the same type."""
        pairs = zip(then.parts, otherwise.parts, strict=True)
        return Scalar(then.kind, *(self.apply(Prim.SELECT, test, *pair) for pair in pairs))

    def fail(self, test: ir.Value, error: Callable[..., KernelError], *values: ir.Value) -> None:
        """If `test` holds the work-item fails with `error(*values)`, which is placed here."""
        if test == FALSE:
            return
        span = self.span

        def render(*numbers: Any) -> KernelError:
            failure = error(*numbers)
            failure.span = span
            return failure

        self.fail_if(test, self.site([value.type for value in values], render), *values)

    def need_groups(self, what: str) -> tuple[int, ...]:
        if self.signature.local_size is None:
            raise needs_group(what)
        return self.signature.local_size

    def usable(self, wanted: Kind) -> Kind:
        """A type that the user asked for, if the device has it."""
        if wanted.type is F64 and not self.signature.float64:
            raise CompileError(
                f"this device has no float64, so it cannot use {wanted}", help=NO_FLOAT64
            )
        return wanted

    def available(self, derived: Kind) -> Kind:
        """A type that promotion gave, or its 32-bit form on a device without float64."""
        if derived.type is not F64 or self.signature.float64:
            return derived
        if derived.strength is STRONG:
            self.narrowed_at = self.narrowed_at or self.span
        return kind("complex64" if derived.is_complex else "float32", derived.strength)

    def fit(self, number: Any, to: Kind) -> Scalar:
        """Converts an operand. It is an error if a Python number is out of the type's range."""
        source = kind_of(number)
        if source.strength is STRONG or (source.strength is WIDE and to.type.size < 8):
            return self.convert(number, to)
        if source.is_int and to.is_int:
            help = "cast the other operand to a type that holds it, or cast this one to wrap it"
            self.check_range(number, to, help)
        elif not isinstance(number, Scalar) and to.is_float:
            largest = self.convert(number, to.computed).leaf
            if isinstance(largest, ir.Const) and math.isinf(largest.value) > math.isinf(number):
                raise CompileError(
                    f"{number} does not fit in {to}",
                    help="use `math.inf`, or cast the other operand to a wider type",
                )
        return self.convert(number, to)

    def check_range(self, number: Any, to: Kind, help: str) -> None:
        """It is an error if the integer is outside the limits of `to`."""
        low, high = to.type.min, to.type.max
        if (constant := known_int(number)) is not None:
            if not low <= constant <= high:
                raise CompileError(f"{_brief(constant)} does not fit in {to}", help=help)
            return
        leaf, outside = number.leaf, FALSE
        below = self.apply(Prim.LT, leaf, low) if low > leaf.type.min else outside
        above = self.apply(Prim.LT, high, leaf) if high < leaf.type.max else outside
        self.fail(
            self.apply(Prim.OR, below, above),
            lambda n: KernelValueError(f"{n} does not fit in {to}", help=help, value=int(n)),
            leaf,
        )

    def convert(self, number: Any, to: Kind) -> Scalar:
        """Casts a number. Integers wrap, and floats saturate on their way to an integer."""
        source = kind_of(number)
        if source.is_complex and not (to.is_complex or to.is_bool):
            raise CompileError(
                f"a complex number cannot become {to}", help="use `.real`, `.imag` or `abs(...)`"
            )
        if not isinstance(number, Scalar):
            return self._literal(number, to)
        if source.dtype == to.dtype:
            return Scalar(to, *number.parts)
        if source.is_half or to.type is BF16:  # as in PyTorch, a bfloat16 is made from a float32
            number = Scalar(FLOAT32, self.cast(number.leaf, FLOAT32.type))
        if to.is_bool:
            tests = [self.apply(Prim.NE, part, 0) for part in number.parts]
            return Scalar(to, self.apply(Prim.OR, *tests) if source.is_complex else tests[0])
        parts = [self.cast(part, to.type) for part in number.parts]
        return Scalar(to, *parts, *[ir.Const(to.type, 0)] * (to.width - source.width))

    def _literal(self, number: Any, to: Kind) -> Scalar:
        if to.is_int and isinstance(number, float):
            return Scalar(to, self.cast(ir.Const(F64, number), to.type))
        try:
            number = float(number) if to.is_half else number
            parts = (number.real, number.imag) if to.is_complex else (number,)
            return Scalar(to, *(ir.Const(to.type, part) for part in parts))
        except OverflowError:
            raise CompileError(
                f"{_brief(number)} does not fit in {to}", help="use a smaller number"
            ) from None

    def scalar(self, number: Any) -> Scalar:
        """A number in its own type."""
        if isinstance(number, Scalar):
            return number
        return self.fit(number, self.available(kind_of(number)))

    def integer(self, value: Any, role: str) -> ir.Value:
        """An int64 for a count or a position. A uint64 that is too large for it saturates."""
        if not (is_number(value) and kind_of(value).is_exact):
            help = "pass an integer"
            if is_number(value):
                help = "convert it with `int(...)`, or divide with `//`"
            elif has_tag(value, Item, NdItem):
                help = f"ask it for an id, with `.get_{'global_' * (value.tag is NdItem)}id(0)`"
            raise CompileError(
                f"{role} must be an integer, and this is {describe(value)}", help=help
            )
        if not isinstance(value, Scalar):
            return ir.Const(I64, max(I64.min, min(value, I64.max)))
        if value.kind.type.max > I64.max and value.kind.is_int:
            value = Scalar(value.kind, self.apply(Prim.MIN, value.leaf, I64.max))
        return self.convert(value, INT64).leaf

    def negate(self, test: ir.Value) -> ir.Value:
        return self.apply(Prim.NOT, test)

    @property
    def dialect(self) -> Dialect:
        return self.frame.dialect


def is_in_library(function: Any) -> bool:
    packages = library.__name__, arraylib.__name__, "lanewise.frontend.tiles"
    return str(function.__module__).startswith(packages)


def truth(flag: bool) -> ir.Const:
    return TRUE if flag else FALSE


def tested(leaf: ir.Value) -> Any:
    """The value of a test."""
    assert leaf.type is BOOL
    return leaf.value if isinstance(leaf, ir.Const) else Scalar(kind("bool", WEAK), leaf)


def _brief(number: int) -> str:
    return str(number) if number.bit_length() < 200 else f"a {number.bit_length()}-bit integer"


#: The operand that leaves the other one as it is, for integers and bools.
_NEUTRAL = {Prim.ADD: 0, Prim.MUL: 1, Prim.OR: 0}
