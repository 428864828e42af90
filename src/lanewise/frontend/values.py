"""What an expression stands for while a function is translated.

A value is one of the classes here, a tuple of values, or any other Python object, which is then
known at compile time. The IR values inside a value are its *leaves*.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import Enum, IntEnum
from functools import cache, lru_cache
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from lanewise.errors import CompileError
from lanewise.ir import nodes as ir
from lanewise.ir.types import Type
from lanewise.language.tiles import Tile


class Strength(IntEnum):
    """How a number's type holds up when it meets another."""

    WEAK = 0  # a Python number: it takes the other operand's type
    WIDE = 1  # a Python integer in a variable: 64 bits, with the other operand's sign if need be
    STRONG = 2


WEAK, WIDE, STRONG = Strength.WEAK, Strength.WIDE, Strength.STRONG


class Kind:
    """The type of a number. `kind` makes one object for each, so `is` compares them."""

    def __init__(self, dtype: np.dtype, strength: Strength) -> None:
        self.dtype, self.strength = dtype, strength
        self.is_half = dtype.name in ("float16", "bfloat16")
        self.is_float = self.is_half or dtype.kind == "f"
        self.is_bool, self.is_complex = dtype.kind == "b", dtype.kind == "c"
        self.is_int, self.is_unsigned = dtype.kind in "iu", dtype.kind == "u"
        self.is_exact = self.is_bool or self.is_int
        #: A value of this kind has `width` leaves of `type`.
        self.width = 1 + self.is_complex
        part = f"float{4 * dtype.itemsize}" if self.is_complex else dtype.name
        self.type = Type(part)

    def __str__(self) -> str:
        return self.dtype.name

    def at(self, strength: Strength) -> Kind:
        return self if strength is self.strength else kind(self.dtype, strength)

    @property
    def real(self) -> Kind:
        return kind(self.type.dtype, self.strength) if self.is_complex else self

    @property
    def complex(self) -> Kind:
        return kind(np.result_type(self.dtype, np.complex64), self.strength)

    @property
    def unbounded(self) -> Kind:
        """The kind in a variable. A Python integer may grow there, so it takes no narrow type."""
        return self.at(WIDE) if self.is_int and self.strength is WEAK else self

    @property
    def computed(self) -> Kind:
        """The kind that arithmetic uses: 16-bit floats are only for storage."""
        return FLOAT32 if self.is_half else self


@cache
def _kind(name: str, strength: Strength) -> Kind:
    try:
        return Kind(np.dtype(name), strength)
    except (TypeError, ValueError):
        raise CompileError(
            f"kernels have no type {name}",
            help="use bool, an integer, a float of up to 64 bits, complex64 or complex128",
        ) from None


@cache
def kind(dtype: Any, strength: Strength = STRONG) -> Kind:
    return _kind(np.dtype(dtype).name, strength)


BOOLEAN, INT64, UINT64 = kind("bool"), kind("int64"), kind("uint64")
FLOAT32, FLOAT64 = kind("float32"), kind("float64")
TRUTH = BOOLEAN.at(WEAK)  # the result of a test, which counts as 0 or 1 as in Python


class Dynamic:
    """A value that may have leaves."""

    __slots__ = ()

    def map(self, change: Callable[[ir.Value], ir.Value]) -> Dynamic:
        return self


class Scalar(Dynamic):
    """A number. A complex one has two parts."""

    __slots__ = ("kind", "parts")

    def __init__(self, kind: Kind, *parts: ir.Value) -> None:
        self.kind, self.parts = kind, parts

    @property
    def leaf(self) -> ir.Value:
        return self.parts[0]

    def at(self, strength: Strength) -> Scalar:
        return Scalar(self.kind.at(strength), *self.parts)

    def map(self, change: Callable[[ir.Value], ir.Value]) -> Scalar:
        return Scalar(self.kind, *map(change, self.parts))

    def on_host(self, parts: Iterable[Any]) -> Any:
        """The NumPy or Python number whose parts have these values."""
        number = np.array(list(parts), self.kind.type.dtype).view(self.kind.dtype)[0]
        return number if self.kind.strength is STRONG else number.item()


class View(Dynamic):
    """An array, or part of one. The offset and the strides count elements of the buffer.

    It lies in the one of `buffers` whose number is `selector`. A diagonal and its parts are
    read-only, as in NumPy, although their buffer is not.
    """

    __slots__ = ("buffers", "dtype", "is_read_only", "offset", "selector", "shape", "strides")

    def __init__(
        self,
        dtype: np.dtype,
        buffers: dict[int, ir.Buffer],
        selector: ir.Value,
        offset: ir.Value,
        shape: Iterable[ir.Value],
        strides: Iterable[ir.Value],
        is_read_only: bool = False,
    ) -> None:
        self.dtype, self.buffers, self.selector, self.offset = dtype, buffers, selector, offset
        self.shape, self.strides, self.is_read_only = tuple(shape), tuple(strides), is_read_only

    @property
    def first(self) -> ir.Buffer:
        return next(iter(self.buffers.values()))

    @property
    def is_record(self) -> bool:
        return not self.shape and self.dtype.names is not None

    def part(
        self,
        offset: ir.Value,
        shape: Iterable[ir.Value] = (),
        strides: Iterable[ir.Value] = (),
        dtype: np.dtype | None = None,
    ) -> View:
        dtype = self.dtype if dtype is None else dtype
        return View(dtype, self.buffers, self.selector, offset, shape, strides, self.is_read_only)

    def map(self, change: Callable[[ir.Value], ir.Value]) -> View:
        place = change(self.selector), change(self.offset)
        shape, strides = map(change, self.shape), map(change, self.strides)
        return View(self.dtype, self.buffers, *place, shape, strides, self.is_read_only)


class Within(NamedTuple):
    """Says of some int64 that `low + above <= value <= high - below`."""

    low: ir.Value
    high: ir.Value
    below: int = 0
    above: int = 0
    ends: tuple[ir.Value, ir.Value] | None = None  # of the slice whose length this is, as written


class Compound(Dynamic):
    """An instance of the class `tag` (a range, a work-item...) or a callable, made of `items`."""

    __slots__ = ("items", "tag")

    def __init__(self, tag: Any, *items: Any) -> None:
        self.tag, self.items = tag, items

    def map(self, change: Callable[[ir.Value], ir.Value]) -> Compound:
        return Compound(self.tag, *map_leaves(self.items, change))


class Indexed(NamedTuple):
    """The tag of a sequence whose items a rule gives. Its first part is its length, or has it."""

    cls: type  # what it is to the program
    item: Callable[[Any, Compound, ir.Value], Any]  # takes the context first


class IndependentRange(Compound):
    """A range that `independent_range` made. Once it is joined with another, it is a plain one."""

    __slots__ = ()


class OneShot(Dynamic):
    """An iterator of the class `cls`, which gives the items of `sequence` once.

    `place` and `count` tell whether it is used up: see `iterators`.
    """

    __slots__ = ("cls", "count", "place", "sequence")

    def __init__(self, cls: type, sequence: Any, place: Scalar, count: Scalar) -> None:
        self.cls, self.sequence, self.place, self.count = cls, sequence, place, count

    def map(self, change: Callable[[ir.Value], ir.Value]) -> OneShot:
        return OneShot(self.cls, *map_leaves((self.sequence, self.place, self.count), change))


class Choice(Dynamic):
    """One of several functions, strings, sets or enum members: the one numbered `selector`."""

    __slots__ = ("options", "selector")

    def __init__(self, options: dict[int, Any], selector: ir.Value) -> None:
        self.options, self.selector = options, selector

    def map(self, change: Callable[[ir.Value], ir.Value]) -> Choice:
        return Choice(self.options, change(self.selector))


class Maybe(Dynamic):
    """What a variable holds if `assigned` is true. Reading the variable checks that."""

    __slots__ = ("assigned", "value")

    def __init__(self, value: Any, assigned: ir.Value) -> None:
        self.value, self.assigned = value, assigned

    def map(self, change: Callable[[ir.Value], ir.Value]) -> Maybe:
        return type(self)(map_leaves(self.value, change), change(self.assigned))


class OrNone(Maybe):
    """A value if `assigned` is true, and otherwise None. Most uses of it check that it is not."""

    __slots__ = ()


class Unusable(Dynamic):
    """A value that it is an error to read. `problem` follows its name in the message."""

    __slots__ = ("help", "problem")

    def __init__(self, problem: str, help: str) -> None:
        self.problem, self.help = problem, help


class Gap(Enum):
    UNASSIGNED = "the variable has no value on this path"
    UNREACHED = "no work-item on this path will look at the value"


UNASSIGNED, UNREACHED = Gap.UNASSIGNED, Gap.UNREACHED


class FrozenList(tuple):
    """The items of a list. It differs from a tuple as an index, and in comparisons."""

    _fields = ()  # so that `retuple` keeps the class

    def __repr__(self) -> str:
        return repr([*self])


@cache
def record_type(fields: tuple[str, ...]) -> type[tuple]:
    """A tuple with named fields."""
    return type("record", (tuple,), {"_fields": fields})


def is_named_tuple(value: Any) -> bool:
    """Whether this is a tuple whose class is the user's."""
    return isinstance(value, tuple) and (hasattr(value, "_make") or hasattr(value, "_classes"))


def is_struct(value: Any) -> bool:
    """Whether this is an instance of a dataclass, which the kernel made or was passed."""
    return isinstance(value, Compound) and hasattr(value.tag, "__dataclass_fields__")


def user_class(value: Any) -> type:
    return value.tag if is_struct(value) else type(value)


def either_tuple(left: tuple, right: tuple) -> tuple:
    """A tuple whose class suits a value that is one or the other of these."""
    classes = frozenset(
        cls for side in (left, right) for cls in getattr(side, "_classes", [type(side)])
    )
    if sum(hasattr(cls, "_make") for cls in classes) > 1:
        return tuple.__new__(_either_type(classes))
    return left if getattr(left, "_fields", None) == getattr(right, "_fields", None) else ()


@lru_cache(256)
def _either_type(classes: frozenset[type]) -> type[tuple]:
    """It has the fields and methods that the classes share, and names them all in `_classes`."""
    first, *others = (
        {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
        for cls in classes
    )
    shared = {
        name: member
        for name, member in first.items()
        if name == "_fields" or isinstance(member, FunctionType | property | staticmethod)
        if name != "__new__" and all(other.get(name) == member for other in others)
    }
    name = " or ".join(sorted(cls.__name__ for cls in classes))
    return type(name, (tuple,), {"_fields": (), **shared, "_classes": classes})


def overloads(value: Any) -> dict[str, FunctionType]:
    """The special methods, such as `__add__`, that a tuple's or a struct's class defines."""
    if not (is_struct(value) or (isinstance(value, tuple) and type(value) is not tuple)):
        return {}
    return {
        name: method
        for cls in reversed(user_class(value).__mro__)
        for name, method in vars(cls).items()
        if name.startswith("__") and isinstance(method, FunctionType) and "annotate" not in name
        if method.__module__ != "collections" and not str(method.__module__).startswith("lanewise.")
        if not (is_struct(value) and method.__code__.co_filename == "<string>")  # generated
    }


def plain_tuple(value: Any) -> Any:
    """`value`, unless its class changes what a kernel takes for granted of tuples and structs."""
    for name in overloads(value):
        in_place = name.startswith("__i") and hasattr(int, f"__r{name[3:]}")
        hides_fields = is_struct(value) and name in ("__setattr__", "__getattribute__")
        if (
            in_place
            or hides_fields
            or name in ("__len__", "__getitem__", "__iter__", "__bool__", "__contains__")
        ):
            raise CompileError(
                f"kernels do not support the `{name}` of `{user_class(value).__name__}`",
                help="make it a method with an ordinary name",
            )
    return value


def retuple(like: tuple, items: Iterable[Any]) -> tuple:
    return tuple.__new__(type(like), items) if hasattr(like, "_fields") else tuple(items)


def map_leaves(value: Any, change: Callable[[ir.Value], ir.Value]) -> Any:
    if isinstance(value, tuple):
        return retuple(value, [map_leaves(item, change) for item in value])
    return value.map(change) if isinstance(value, Dynamic) else value


def leaves(value: Any) -> list[ir.Value]:
    found: list[ir.Value] = []

    def note(leaf: ir.Value) -> ir.Value:
        found.append(leaf)
        return leaf

    map_leaves(value, note)
    return found


def is_number(value: Any) -> bool:
    return isinstance(value, (Scalar, int, float, complex))


def has_tag(value: Any, *tags: Any) -> bool:
    return isinstance(value, Compound) and any(value.tag is tag for tag in tags)


def is_indexed(value: Any, *classes: type) -> bool:
    """Whether its tag is an `Indexed` for one of these classes, or for any if none is given."""
    tag = value.tag if isinstance(value, Compound) else None
    return isinstance(tag, Indexed) and (not classes or tag.cls in classes)


def has_tile(values: Iterable[Any]) -> bool:
    return any(has_tag(value, Tile) for value in values)


def kind_of(number: Any) -> Kind:
    if isinstance(number, Scalar):
        return number.kind
    if isinstance(number, bool):
        return TRUTH
    if isinstance(number, int):
        return kind("uint64" if number >= 2**63 else "int64", WEAK)
    return kind("float64" if isinstance(number, float) else "complex128", WEAK)


def known(value: Any) -> Any:
    """The Python object for a value that is known at compile time; otherwise a `Dynamic`."""
    if isinstance(value, Scalar) and all(isinstance(part, ir.Const) for part in value.parts):
        return value.on_host(part.value for part in value.parts)  # type: ignore[attr-defined]
    if isinstance(value, tuple):
        items = [known(item) for item in value]
        return next((item for item in items if isinstance(item, Dynamic)), retuple(value, items))
    return value


def is_known(value: Any) -> bool:
    return not isinstance(known(value), Dynamic)


def known_int(value: Any) -> int | None:
    if isinstance(value, Scalar) and value.kind.is_exact and isinstance(value.leaf, ir.Const):
        return int(value.leaf.value)
    return int(value) if isinstance(value, int) else None


def describe(value: Any) -> str:
    """A phrase for messages, such as "a float32"."""
    if isinstance(value, Scalar):
        text = str(value.kind)
    elif isinstance(value, View):
        text = "record" if value.is_record else f"{len(value.shape)}-d array of {value.dtype}"
    elif isinstance(value, FrozenList):
        text = "list"
    elif isinstance(value, tuple):
        text = type(value).__name__ if is_named_tuple(value) else f"tuple of {len(value)}"
    elif isinstance(value, OrNone):
        return f"{describe(value.value)} or None"
    elif is_indexed(value):
        text = value.tag.cls.__name__
    elif has_tag(value, str):
        text = "str that is formatted at run time"
    elif isinstance(value, Compound):
        text = value.tag.__name__ if isinstance(value.tag, type) else "function"
    elif isinstance(value, OneShot):
        text = f"{value.cls.__name__} iterator"
    elif isinstance(value, Choice):
        text = "value that is chosen at run time"
    elif value is None:
        return "None"
    elif isinstance(name := getattr(value, "__name__", None), str):
        return f"`{name}`"
    else:
        text = type(value).__name__
    return f"{'an' if text[0].lower() in 'aeio8' else 'a'} {text}"
