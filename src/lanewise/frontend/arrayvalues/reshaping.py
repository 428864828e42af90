"""Views that show an array's elements in another shape."""

from __future__ import annotations

from functools import partial, reduce
from itertools import pairwise
from typing import Any

from lanewise.errors import CompileError
from lanewise.frontend import arrays
from lanewise.frontend.arrayvalues import elementwise, shapes
from lanewise.frontend.arrayvalues.ops import Alias, is_small, temporaries_of
from lanewise.frontend.arrayvalues.shapes import Shape
from lanewise.frontend.context import ONE, ZERO, Context
from lanewise.frontend.values import View
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64

_UNKNOWN = ir.Const(I64, -1)


def _step(context: Context, view: View) -> ir.Value | None:
    """The distance between all neighbouring elements, if the launch shows that there is one."""
    if elementwise.is_whole(view):
        return ir.Const(I64, view.first.width)
    axes = [axis for axis in zip(view.shape, view.strides, strict=True) if axis[0] != ONE]
    for (_, outer), (length, inner) in pairwise(axes):
        if not shapes.are_equal(context, outer, context.apply(Prim.MUL, length, inner)):
            return None
    return axes[-1][1] if axes else ir.Const(I64, view.first.width)


def _width(view: View) -> ir.Value:
    return ir.Const(I64, view.dtype.itemsize // view.first.type.size)


def is_contiguous(context: Context, view: View) -> bool:
    """Whether the launch shows that it is dense and in C order."""
    step = _step(context, view)
    return step is not None and shapes.are_equal(context, step, _width(view))


def contiguous(context: Context, view: View) -> View:
    return view if is_contiguous(context, view) else _copy_in_doubt(context, view, _width(view), [])


def _copy_in_doubt(context: Context, view: View, step: ir.Value, runs: Shape) -> View:
    """A copy, where NumPy gives a view if the strides turn out as `_is_even` asks.

    If `aliases` finds that the kernel could tell the two apart, a work-item fails in that case.
    """
    copy = elementwise.copy(context, view)
    if not may_stand_for(context, copy, view):
        problem = (
            "here NumPy gives a view of the array of shape {}, but a kernel makes a copy, "
            "and one of the two is then changed"
        )
        help = "index the array itself; or take a `.copy()` first, if a copy is what you mean"
        is_view = _is_even(context, view, step, runs)
        shapes.require(context, context.negate(is_view), problem, help, view.shape)
    return copy


def may_stand_for(context: Context, copy: View, view: View) -> bool:
    """False once `aliases` has found that the kernel could tell the copy from a view."""
    place = context.path, context.span, may_stand_for
    if place in context.array_values.lessons.by_reference:
        return False
    temporaries_of(copy)[0].join = place
    context.emit(Alias, sources={copy.first: [*view.buffers.values()]}, is_join=True)
    return True


def _is_even(context: Context, view: View, step: ir.Value, runs: Shape) -> ir.Value:
    """Whether there are elements, and they are `step` apart.

    The spacing may change at each axis that has as many elements after it as one of `runs`.
    """
    apply, tests = context.apply, []
    count: ir.Value = ONE
    for length, stride in zip(view.shape[::-1], view.strides[::-1], strict=True):
        is_single = apply(Prim.EQ, length, 1)
        ways = [is_single, apply(Prim.EQ, stride, step), *(apply(Prim.EQ, count, n) for n in runs)]
        tests.append(reduce(partial(apply, Prim.OR), ways))
        step = apply(Prim.SELECT, is_single, step, apply(Prim.MUL, length, stride))
        count = apply(Prim.MUL, count, length)
    return shapes.conjunction(context, [*tests, apply(Prim.LT, 0, count)])


def reshape(context: Context, view: View, lengths: Shape) -> View:
    """A view where the elements of the axes that change are evenly spaced, and otherwise a copy."""
    if lengths.count(_UNKNOWN) > 1:
        raise CompileError("only one length can be -1", help="give the others")
    size = shapes.product(context, view.shape)
    lengths = [_worked_out(context, lengths, at, size) for at in range(len(lengths))]
    given = shapes.checked(context, [length for length in lengths if length != _UNKNOWN])
    shape, asked = [*given], [*given]
    if _UNKNOWN in lengths:
        divisor = context.apply(Prim.MAX, shapes.product(context, given), 1)
        rest = size if divisor == ONE else context.apply(Prim.FLOOR_DIV, size, divisor)
        shape.insert(lengths.index(_UNKNOWN), shapes.extent(context, rest))
        asked.insert(lengths.index(_UNKNOWN), _UNKNOWN)
    fits = shapes.equality(context, size, shapes.product(context, shape))
    problem, help = "an array of shape {} cannot take the shape {}", "keep the number of elements"
    shapes.require(context, fits, problem, help, view.shape, asked)
    if (strides := _strides_for(context, view, shape)) is None:
        view = _copy_in_doubt(context, view, ZERO, shapes.dense_strides(context, shape))
        strides = shapes.dense_strides(context, shape, view.first.width)
    offset = view.offset
    if len(view.shape) > 1 and not (is_small(view.shape) and isinstance(offset, ir.Const)):
        # The new indices run past the old axes, so `fusion` must not read them from the offset.
        (offset,) = context.emit(ir.Apply, [offset, ZERO], [I64], prim=Prim.XOR)
    return view.part(offset, shape, strides)


def _strides_for(context: Context, view: View, shape: Shape) -> list[ir.Value] | None:
    """Strides that give the view this shape, or None. Axes at either end may stay as they are."""
    if (step := _step(context, view)) is not None:
        return [context.apply(Prim.MUL, n, step) for n in shapes.dense_strides(context, shape)]
    for end, rest in (0, slice(1, None)), (-1, slice(-1)):
        if shape and shapes.are_equal(context, view.shape[end], shape[end]):
            part = view.part(view.offset, view.shape[rest], view.strides[rest])
            if (strides := _strides_for(context, part, shape[rest])) is None:
                return None
            strides.insert(len(strides) if end else 0, view.strides[end])
            return strides
    return None


def _worked_out(context: Context, lengths: Shape, at: int, size: ir.Value) -> ir.Value:
    """One of the lengths, which may be an argument of the launch that is -1."""
    length, apply = lengths[at], context.apply
    if not isinstance(length, ir.Param) or length.is_size or _UNKNOWN in lengths:
        return length
    others = shapes.product(context, [*lengths[:at], *lengths[at + 1 :]])
    is_unknown = apply(Prim.AND, apply(Prim.EQ, length, -1), apply(Prim.LT, 0, others))
    return apply(Prim.SELECT, is_unknown, apply(Prim.FLOOR_DIV, size, others), length)


def diagonal(context: Context, view: View, shift: ir.Value) -> View:
    """The diagonal of the first two axes, as the last axis."""
    apply, (down, across, *strides) = context.apply, view.strides
    row, column = apply(Prim.MAX, apply(Prim.NEG, shift), 0), apply(Prim.MAX, shift, 0)
    left = apply(Prim.SUB, view.shape[0], row), apply(Prim.SUB, view.shape[1], column)
    length = shapes.extent(context, apply(Prim.MAX, apply(Prim.MIN, *left), 0))
    offset = arrays.advance(
        context, arrays.advance(context, view.offset, row, down), column, across
    )
    line = view.part(offset, [*view.shape[2:], length], [*strides, apply(Prim.ADD, down, across)])
    line.is_read_only = True
    return line


def windows(context: Context, view: View, window: Shape) -> View:
    """A copy of the part that a window covers, for each of its places."""
    if len(window) != len(view.shape):
        raise CompileError("the window needs a length for each axis", help="pass a tuple")
    apply, pairs = context.apply, [*zip(view.shape, window, strict=True)]
    fits = shapes.conjunction(context, [apply(Prim.LE, length, size) for size, length in pairs])
    problem, help = "an array of shape {} has no window of shape {}", "make the window smaller"
    shapes.require(context, fits, problem, help, view.shape, window)
    gaps = (apply(Prim.SUB, size, length) for size, length in pairs)
    places = [shapes.extent(context, apply(Prim.ADD, gap, 1)) for gap in gaps]

    def element(*at: ir.Value) -> Any:
        place = [apply(Prim.ADD, a, b) for a, b in zip(at, at[len(window) :], strict=False)]
        return arrays.read(context, shapes.element_at(context, view, place, view.shape))

    copy = elementwise.tabulate(context, [*places, *window], element)
    if not may_stand_for(context, copy, view):
        raise CompileError(
            "in a kernel these windows are a copy, and they or their array are then changed",
            help="take the windows after the change, or of a `.copy()`",
        )
    context.read_only.add(copy.first)
    return copy


def stretched(context: Context, view: View, shape: Shape) -> View:
    """A copy that is broadcast to `shape`, which the view is known to fit."""
    return elementwise.tabulate(
        context, shape, lambda *at: elementwise.elements(context, [view], at, shape)[0], [view]
    )
