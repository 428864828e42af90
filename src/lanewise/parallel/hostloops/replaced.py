"""Arrays that a host loop replaces with new ones of the same shape, as in `v = a @ v`.

Such a variable is an argument at first and the kernel's own array later, and each access would have
to choose between the two. So it gets one array of its own, to which each of its values is copied.
The front end checks that the loop cannot tell. If it can, the loop is translated again without.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial
from typing import Any

from lanewise.frontend import arrays, flow
from lanewise.frontend.arrayvalues import elementwise, joining, reshaping, shapes
from lanewise.frontend.arrayvalues.ops import temporaries_of
from lanewise.frontend.context import Context
from lanewise.frontend.intrinsics.table import takes_none
from lanewise.frontend.values import INT64, View, leaves
from lanewise.ir import nodes as ir
from lanewise.parallel.hostloops.operations import rule
from lanewise.parallel.hostloops.rotation import moves, unrotated

#: The join of a variable's own array is this and the variable's name.
OWN = "own array"


def candidates(loop: ast.stmt, inputs: Sequence[str]) -> list[str]:
    """The variables that the loop reads and then assigns, and that no `for` goes through."""
    nodes = list(flow.walk(loop))
    plain = (x for x in nodes if isinstance(x, ast.Assign) and isinstance(x.targets[0], ast.Name))
    assigned = flow.writes(*plain)
    others: list[ast.expr] = [x.target for x in nodes if isinstance(x, ast.For | ast.NamedExpr)]
    others += [
        x.targets[0] for x in nodes if isinstance(x, ast.Assign) and hasattr(x.targets[0], "elts")
    ]
    for inner in nodes:  # `rotation` assigns what a loop swaps
        if isinstance(inner, ast.For | ast.While) and unrotated(inner, "_"):
            others += [x.targets[0] for x in inner.body if isinstance(x, ast.Assign) and moves(x)]
    sequences = [x.iter for x in nodes if isinstance(x, ast.For) and not _is_range(x.iter)]
    excluded = flow.writes(*others) | flow.reads(*sequences)
    return sorted(assigned.intersection(inputs, flow.Liveness([loop]).at_entry) - excluded)


def _is_range(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func).endswith("range")


def _new(context: Context, name: str, like: View) -> View:
    """A new array, which stands for `like` until one of the two is replaced."""
    buffer, shape = (
        elementwise.new_temporary(context, like.dtype),
        shapes.specialised(context, like).shape,
    )
    buffer.join, buffer.name, buffer.is_own = (OWN, name), name, True
    buffer.whole = elementwise.view_of(
        buffer, shape, shapes.dense_strides(context, shape, buffer.width)
    )
    context.emit(ir.Declare, buffer=buffer)
    joining.move(context, [(buffer.whole, like)])
    return buffer.whole


def original(context: Context, name: str) -> View:
    """One int64: the launch word of the argument that the variable still stands for, or 0."""
    return arrays.allocate(context, (OWN, name), name, ir.Space.PRIVATE, INT64.dtype, ())


@rule
def adopt(context: Context, name: str) -> None:
    """Gives the variable an array of its own, if it holds a contiguous array.

    `ravel` and the like would copy any other, but not the dense array that stood for it.
    """
    given, lessons = context.frame.variables.get(name), context.array_values.lessons
    may_copy = (OWN, name) not in lessons.by_reference
    if may_copy and shapes.is_array(given) and reshaping.is_contiguous(context, given):
        own = context.frame.variables[name] = _new(context, name, given)
        context.buffers[OWN, name] = context.buffers[own.first]
        context.emit(ir.Declare, buffer=original(context, name).first)
        arrays.write(context, original(context, name), given.first.word)


@rule
@takes_none
def assigned(context: Context, name: str, value: Any, inputs: Sequence[str]) -> Any:
    """What the variable holds once `value` is assigned to it."""
    own = getattr(context.buffers.get((OWN, name), (0, None))[1], "whole", None)
    if own is None or (isinstance(value, View) and leaves(value) == leaves(own)):
        return value
    variables = context.frame.variables
    holders = {
        slot[0]: view
        for slot, view in joining.views_in(variables).items()
        if slot[0] != name and own.first in view.buffers.values()
    }
    is_alike = (
        isinstance(value, View)
        and len(temporaries_of(value)) == len(value.buffers)
        and (value.dtype, len(value.shape)) == (own.dtype, len(own.shape))
        and all(map(partial(shapes.are_equal, context), value.shape, own.shape))
    )
    # A variable that only this trip uses, as in `old = v`, gets a copy of what is overwritten.
    may_copy = all(
        other not in inputs and variables[str(other)] is view and leaves(view) == leaves(own)
        for other, view in holders.items()
    )
    if is_alike and may_copy:
        variables.update(dict.fromkeys(map(str, holders), holders and _new(context, name, own)))
        joining.move(context, [(own, value)])
        arrays.write(context, original(context, name), 0)
    else:
        context.array_values.lessons.by_reference.add((OWN, name))
        context.array_values.has_learnt = True
    return own


def owner(context: Context, view: View) -> str | None:
    """The variable whose own array this is. A part of one cannot leave the loop."""
    for buffer in temporaries_of(view):
        if buffer.is_own and isinstance(buffer.join, tuple) and buffer.whole:
            is_whole = context.buffers[buffer.join][1] is buffer and leaves(view) == leaves(
                buffer.whole
            )
            if is_whole:
                return buffer.join[1]
            context.array_values.lessons.by_reference.add(buffer.join)
            context.array_values.has_learnt = True
    return None
