"""Atomic updates of a part of an array. Each element is a separate atomic."""

from __future__ import annotations

from functools import partial
from typing import Any

from lanewise import language
from lanewise.frontend import arrays
from lanewise.frontend.arrayvalues import elementwise, shapes
from lanewise.frontend.arrayvalues.shapes import is_array
from lanewise.frontend.context import Context
from lanewise.frontend.intrinsics import parallel
from lanewise.frontend.intrinsics.table import FUNCTIONS, Rule
from lanewise.frontend.values import Unusable, is_number
from lanewise.ir import nodes as ir

_AFTER = parallel  # it adds the rules for one element


def _update(
    of_number: Rule, context: Context, array: Any, index: Any, value: Any, **ordering: Any
) -> Any:
    indices = index if isinstance(index, tuple) else (index,)
    if not is_array(array) or (len(indices) >= len(array.shape) and all(map(is_number, indices))):
        return of_number(context, array, index, value, **ordering)
    part = arrays.locate(context, array, index, array.first.name)
    if not part.shape:
        return of_number(context, part, (), value, **ordering)
    part = elementwise.as_operand(context, part)
    if is_array(value := elementwise.as_operand(context, value)):
        shapes.broadcast_to(context, value.shape, part.shape)
        value = elementwise.copy(context, value)

    def step(*at: ir.Value) -> None:
        (number,) = elementwise.elements(context, [value], at, part.shape)
        of_number(context, shapes.element_at(context, part, at, part.shape), (), number, **ordering)

    elementwise.for_each_index(context, part.shape, step, [value])
    return Unusable(
        "of an atomic on several elements cannot be used", "update one element at a time"
    )


for _name in "add", "sub", "min", "max", "and", "or", "xor":
    _callee = getattr(language, f"atomic_{_name}")
    FUNCTIONS[_callee] = partial(_update, FUNCTIONS[_callee])
