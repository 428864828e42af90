"""Lists and strings that come to a kernel as arrays. `parallel/flattening.py` makes them.

Each class gives its value its own form again: `_in_kernel` for the front end, once that has read
the fields, and `_in_python` for device `python`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from lanewise.frontend import arrays, strings
from lanewise.frontend.context import ONE, ZERO, Context
from lanewise.frontend.values import WEAK, Compound, FrozenList, Indexed, Scalar, View, Within
from lanewise.ir import nodes as ir


class ShortList(NamedTuple):
    items: tuple[Any, ...]

    def _in_kernel(self, context: Context, name: str) -> FrozenList:
        return FrozenList(self.items)

    def _in_python(self) -> list[Any]:
        return [*self.items]


class Flat(NamedTuple):
    """A string, bytes, or a list of numbers of one class."""

    elements: Any
    cls: type  # str, bytes, or that of the numbers

    def _in_kernel(self, context: Context, name: str) -> Any:
        self.elements.first.name = name
        return _sequence(self.elements, self.cls)

    def _in_python(self) -> Any:
        if self.cls is np.ndarray:
            return self.elements
        is_text = self.cls in strings.TAGS
        return strings.decoded(self.elements) if is_text else [*map(self.cls, self.elements)]


class Ragged(NamedTuple):
    """A list of arrays, or of what `Flat` holds, joined along their first axis."""

    elements: Any
    bounds: Any  # a row for each item, with its start and its length
    longest: Any
    cls: type  # as in `Flat`, or that of NumPy's arrays

    def _in_kernel(self, context: Context, name: str) -> Compound:
        self.elements.first.name = f"{name}[...]"
        if self.cls is np.ndarray:
            context.flattened.add(self.elements.first)
        return Compound(_PARTS, self.bounds, self.elements, self.longest, self.cls)

    def _in_python(self) -> list[Any]:
        parts = (self.elements[start : start + length] for start, length in self.bounds.tolist())
        return [Flat(part, self.cls)._in_python() for part in parts]


def _sequence(elements: View, cls: type) -> Any:
    if cls in strings.TAGS:
        return Compound(strings.TAGS[cls], elements)
    return elements if cls is np.ndarray else Compound(_NUMBERS, elements, cls)


def _number(context: Context, items: Compound, at: ir.Value) -> Scalar:
    numbers, cls = items.items
    number = arrays.read(context, arrays.row(context, numbers, at))
    return number.at(WEAK) if cls in (bool, int, float, complex) else number


def _part(context: Context, items: Compound, at: ir.Value) -> Any:
    bounds, elements, longest, cls = items.items
    row = arrays.row(context, bounds, at)
    start, length = (arrays.read(context, arrays.row(context, row, k)).leaf for k in (ZERO, ONE))
    context.limits[length] = Within(ZERO, longest.leaf)  # which sizes the arrays made from it
    offset = arrays.row(context, elements, start).offset
    return _sequence(elements.part(offset, [length, *elements.shape[1:]], elements.strides), cls)


_NUMBERS, _PARTS = Indexed(list, _number), Indexed(list, _part)
