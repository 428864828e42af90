"""Text with run-time numbers in it. Devices send the numbers, and the host does the formatting."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend import arrays
from lanewise.frontend.arrayvalues import cells, elementwise, ops
from lanewise.frontend.context import Context
from lanewise.frontend.values import (
    Choice,
    Compound,
    Dynamic,
    Scalar,
    View,
    describe,
    has_tag,
    leaves,
    retuple,
)
from lanewise.ir import nodes as ir


def formatted(context: Context, format: Callable[..., str], *values: Any) -> Any:
    """The text `format(*values)`: a str if it is known now."""
    text = Compound(str, format, *(_printable(context, value) for value in values))
    numbers, _ = message(text)
    ones = iter([1] * len(numbers))
    try:
        sample = context.captures.read(format, *(_on_host(item, ones) for item in text.items[1:]))
    except Exception as error:
        raise CompileError(
            f"Python cannot format this: {error}", help="make the format fit the values' types"
        ) from None
    return text if numbers else sample


def message(text: Any) -> tuple[list[ir.Value], Callable[..., str]]:
    """The values that a device must send for `text`, and the function that formats them."""
    numbers = [leaf for leaf in leaves(text) if not isinstance(leaf, ir.Const)]
    return numbers, lambda *received: _on_host(text, iter(received))


def _printable(context: Context, value: Any) -> Any:
    value = cells.frozen(context, value)
    if isinstance(value, View) and value.shape and not value.dtype.names:
        small = elementwise.as_operand(context, value, always=True)
        if ops.is_small(small.shape):
            as_array = partial(_array_text, small.dtype)
            return Compound(str, as_array, arrays.snapshot(context, small))
    if isinstance(value, View) and not value.shape:
        return arrays.snapshot(context, value)
    if isinstance(value, tuple):
        return retuple(value, [_printable(context, item) for item in value])
    if isinstance(value, Dynamic) and not (
        isinstance(value, Scalar | Choice) or has_tag(value, str)
    ):
        raise CompileError(
            f"a kernel cannot print {describe(value)}",
            help="print numbers, tuples, text and arrays of a few elements",
        )
    return value


def _array_text(dtype: np.dtype, items: tuple) -> str:
    return str(np.array(items, dtype))


def _on_host(value: Any, received: Iterator[Any], in_tuple: bool = False) -> Any:
    if isinstance(value, Scalar):
        number = value.on_host(
            part.value if isinstance(part, ir.Const) else next(received) for part in value.parts
        )
        if in_tuple and hasattr(number, "item"):  # shown as 0.1, not as np.float32(0.1)
            return number.item() if value.kind.is_exact else _plain(value)(str(number))
        return number
    if isinstance(value, Choice):
        # The trial in `formatted` sends 1, which may not be among the options.
        return value.options.get(next(received), next(iter(value.options.values())))
    if isinstance(value, Compound):
        format, *values = value.items
        return format(*[_on_host(item, received) for item in values])
    if isinstance(value, tuple):
        return retuple(value, [_on_host(item, received, in_tuple=True) for item in value])
    return value


def _plain(number: Scalar) -> type:
    return complex if number.kind.is_complex else float
