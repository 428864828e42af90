"""Strings and bytes whose characters are known only as the kernel runs.

Such a *text* is a view of an array of codes. A character of a string is a text of length one. No
text is ever changed or built, so it needs no memory of its own.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from lanewise.arraylib import characters
from lanewise.errors import CompileError, KernelValueError
from lanewise.frontend import arrays
from lanewise.frontend.context import ONE, ZERO, Context, tested
from lanewise.frontend.values import (
    INT64,
    WEAK,
    Compound,
    Indexed,
    Scalar,
    View,
    describe,
    is_indexed,
    is_number,
    kind_of,
)
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64

METHODS = ("startswith", "endswith", "find", "index", "count")


def encoded(text: str | bytes) -> np.ndarray:
    """The codes of the characters, in a read-only array."""
    if isinstance(text, bytes):
        return np.frombuffer(text, np.uint8)
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def decoded(codes: np.ndarray) -> str | bytes:
    data = codes.tobytes()
    return data if codes.itemsize == 1 else data.decode("utf-32-le", "surrogatepass")


def _character(context: Context, text: Compound, at: ir.Value) -> Compound:
    codes = text.items[0]
    return Compound(text.tag, codes.part(arrays.row(context, codes, at).offset, [ONE], [ONE]))


def _code(context: Context, text: Compound, at: ir.Value) -> Scalar:
    code = arrays.read(context, arrays.row(context, text.items[0], at))
    return context.convert(code, INT64.at(WEAK))


TAGS: dict[type, Indexed] = {str: Indexed(str, _character), bytes: Indexed(bytes, _code)}


def is_text(value: Any) -> bool:
    return is_indexed(value, str, bytes)


def _class_of(value: Any) -> type:
    return value.tag.cls if is_text(value) else type(value)


def as_variable_text(context: Context, value: Any) -> Any:
    """A constant string as a text. Any other value is left as it is."""
    if type(value) not in TAGS:
        return value
    codes = encoded(value)
    table = arrays.table(context, np.resize(codes, len(codes) or 1), "a string")
    return Compound(TAGS[type(value)], table.part(ZERO, [ir.Const(I64, len(codes))], [ONE]))


def _codes(context: Context, value: Any) -> View:
    return as_variable_text(context, value).items[0]


def are_comparable(left: Any, right: Any) -> bool:
    """Whether one is a text, and the other is of its class."""
    return (is_text(left) or is_text(right)) and _class_of(left) is _class_of(right)


def may_be_equal(left: Any, right: Any) -> bool:
    """Whether one is a text, and the other is of its class or a subclass, such as an enum."""
    pairs = (left, right), (right, left)
    return any(is_text(a) and issubclass(_class_of(b), _class_of(a)) for a, b in pairs)


def order(context: Context, symbol: str, left: Any, right: Any) -> Any:
    """A number that compares with zero by `symbol` as `left` does with `right`."""
    pair = _codes(context, left), _codes(context, right)
    if all(codes.shape == (ONE,) for codes in pair):
        return context.call(characters.difference, *pair, 0)
    return context.call(characters.differs if symbol in ("==", "!=") else characters.order, *pair)


def code_of(context: Context, text: Compound) -> Scalar:
    """`ord(text)`."""
    context.fail(
        context.apply(Prim.NE, length := text.items[0].shape[0], 1),
        lambda n: KernelValueError(f"`ord` takes one character, and this string has {n}"),
        length,
    )
    return _code(context, text, ZERO)


def contains(context: Context, text: Any, part: Any) -> Any:
    """`part in text`."""
    if _class_of(text) is bytes and is_number(part) and kind_of(part).is_int:
        return context.call(characters.has_byte, _codes(context, text), part)
    place = call_method("find", context, text, part)
    return tested(context.apply(Prim.LE, 0, place.leaf))


def call_method(name: str, context: Context, text: Any, part: Any, /, *rest: Any) -> Any:
    """One of `METHODS`."""
    if rest or _class_of(part) is not _class_of(text):
        raise CompileError(
            f"a kernel can only look for one {_class_of(text).__name__} in {describe(text)}",
            help="pass nothing else, and slice the string to look in a part of it",
        )
    result = context.call(getattr(characters, name), _codes(context, text), _codes(context, part))
    return context.scalar(result).at(WEAK)
