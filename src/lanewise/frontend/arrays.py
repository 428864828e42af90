"""Array views: making, indexing and slicing them, and moving their elements."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from lanewise.errors import BoundsError, CompileError, KernelValueError
from lanewise.frontend import library
from lanewise.frontend.context import ONE, ZERO, Context
from lanewise.frontend.values import (
    INT64,
    WEAK,
    FrozenList,
    Scalar,
    View,
    Within,
    describe,
    has_tag,
    is_number,
    kind,
    kind_of,
    known_int,
    leaves,
    record_type,
)
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.signature import ArrayArg
from lanewise.ir.types import BOOL, I64, U8, Type

#: The most items of a sequence that are written out one by one.
UNROLL_LIMIT = 4096
#: The size, in bytes, of the largest captured array whose elements a kernel may read.
TABLE_LIMIT = 65536


def aligned(dtype: np.dtype) -> np.dtype:
    """The dtype in the machine's byte order, with each field of a record aligned."""
    if dtype.subdtype:
        return np.dtype((aligned(dtype.base), dtype.shape))
    if dtype.names is None:
        return kind(dtype).dtype
    return np.dtype([(name, aligned(dtype[name])) for name in dtype.names], align=True)


def unit(dtype: np.dtype) -> Type:
    """The type of the buffer that holds `dtype`. Records of mixed types are unsigned pieces."""
    if dtype.base.names is None:
        return kind(dtype.base).type
    types = {unit(dtype.base[name]) for name in dtype.base.names}
    return types.pop() if len(types) == 1 else min(types, key=lambda t: t.size, default=U8).unsigned


def argument(context: Context, name: str, array: ArrayArg, word: int) -> View:
    """The array whose description starts at launch word `word`."""
    axes = range(array.ndim)
    shape = [ir.Param(I64, word + 1 + axis, f"{name}_shape{axis}", is_size=True) for axis in axes]
    strides = [
        ONE
        if axis == array.unit_axis
        else ir.Param(I64, word + 1 + array.ndim + axis, f"{name}_stride{axis}")
        for axis in axes
    ]
    type = unit(array.dtype)
    width = array.dtype.itemsize // type.size
    buffer = ir.Buffer(name, type, ir.Space.GLOBAL, shape, strides, word=word, width=width)
    if not array.writable:
        context.read_only.add(buffer)
    return _whole(context, word, buffer, array.dtype)


def allocate(
    context: Context, key: object, name: str, space: ir.Space, dtype: np.dtype, shape: Sequence[int]
) -> View:
    """A dense array. Asking again with the same `key` and layout gives the same one."""
    type = unit(dtype)
    width = dtype.itemsize // type.size
    buffer = ir.Buffer.dense(name, type, space, shape, span=context.span, width=width)
    if space is ir.Space.CONSTANT:
        context.read_only.add(buffer)
    return _whole(context, (key, dtype, tuple(shape)), buffer, dtype)


def table(context: Context, array: np.ndarray, name: str) -> View:
    """A constant copy of `array`. One that is too large has a shape, and no elements to read."""
    dtype, contents = aligned(array.dtype), array.nbytes <= TABLE_LIMIT and array.tobytes()
    view = allocate(context, (array.dtype, contents), name, ir.Space.CONSTANT, dtype, array.shape)
    if contents is not False and view.first.data is None:
        view.first.data = array.astype(dtype, order="C").reshape(-1).view(view.first.type.dtype)
    return view


def _whole(context: Context, key: object, new: ir.Buffer, dtype: np.dtype) -> View:
    number, buffer = context.buffers.setdefault(key, (len(context.buffers), new))
    strides = [context.apply(Prim.MUL, stride, buffer.width) for stride in buffer.strides]
    return View(dtype, {number: buffer}, ir.Const(I64, number), ZERO, buffer.shape, strides)


def checked_index(
    context: Context, index: Any, size: ir.Value, name: str, axis: int = 0, array: str = ""
) -> ir.Value:
    """An index in `range(size)`. `name` is the user's text for what it indexes, in `array`."""
    if is_number(index) and kind_of(index).is_bool:
        raise CompileError("a bool index would be a mask in NumPy", help="write `int(...)`")
    at = context.integer(index, "an index")
    if (
        isinstance(at, ir.Const)
        and isinstance(size, ir.Const)
        and -size.value <= at.value < size.value
    ):
        return ir.Const(I64, at.value % size.value)
    span, array = context.span, array or name

    def error(index: Any, size: Any) -> BoundsError:
        what = f"`{name}`" if name == array else f"`{name}` (in `{array}`)"
        return BoundsError(
            f"index {index} is out of range for {what}, whose axis {axis} has size {size}",
            span,
            "test the index against the size first, or launch over a smaller range",
            array=array,
            index=int(index),
            size=int(size),
            axis=axis,
        )

    site = context.site((I64, I64), error) if context.frame.boundscheck else None
    return context.emit(ir.Index, [at, size], [I64], site=site)[0]


def locate(context: Context, view: View, index: Any, name: str) -> View:
    """The part of `view` that `index` picks. One element is a view with no axes."""
    if isinstance(index, str):
        return field(context, view, index)
    if isinstance(index, FrozenList):
        raise CompileError(
            "a list as an index would pick several items in NumPy",
            help="loop over the list, or give an index for each axis with `tuple(...)`",
        )
    names = view.dtype.names or ()
    if (
        view.is_record
        and (at_field := known_int(index)) is not None
        and -len(names) <= at_field < len(names)
    ):
        return field(context, view, names[at_field])
    indices = list(index) if isinstance(index, tuple) else [index]
    spare = len(view.shape) - sum(item is not None and item is not ... for item in indices)
    if spare < 0 or sum(item is ... for item in indices) > 1:
        raise CompileError(
            f"too many indices: `{name}` is {describe(view)}", help="give one index for each axis"
        )
    array = "` or `".join(buffer.name for buffer in view.buffers.values())
    offset, axis = view.offset, 0
    axes: list[tuple[ir.Value, ir.Value]] = []
    for item in indices:
        if item is None:
            axes.append((ONE, ZERO))
        elif item is ...:
            axes += zip(view.shape[axis : axis + spare], view.strides[axis:], strict=False)
            axis += spare
        else:
            size, stride = view.shape[axis], view.strides[axis]
            if has_tag(item, slice):
                at, length, step = _slice(context, size, *item.items)
                axes.append((length, context.apply(Prim.MUL, stride, step)))
            else:
                at = checked_index(context, item, size, name, axis, array)
            offset = advance(context, offset, at, stride)
            axis += 1
    axes += zip(view.shape[axis:], view.strides[axis:], strict=True)
    return view.part(offset, [size for size, _ in axes], [stride for _, stride in axes])


def advance(context: Context, start: ir.Value, count: ir.Value, step: ir.Value) -> ir.Value:
    return context.apply(Prim.ADD, start, context.apply(Prim.MUL, count, step))


def nonzero_step(context: Context, step: Any, owner: str) -> ir.Value:
    leaf = context.integer(step, f"the step of a {owner}")
    context.fail(
        context.apply(Prim.EQ, leaf, 0),
        lambda: KernelValueError(f"the step of a {owner} is zero", help="test the step first"),
    )
    return ONE if leaf == ZERO else leaf


def count(context: Context, start: ir.Value, stop: ir.Value, step: ir.Value) -> ir.Value:
    """`len(range(start, stop, step))`."""
    apply = context.apply
    if step == ONE:
        return apply(Prim.SUB, apply(Prim.MAX, stop, start), start)
    if step == ir.Const(I64, -1):
        return count(context, stop, start, ONE)
    down = apply(Prim.LT, step, 0)
    low, high = apply(Prim.SELECT, down, stop, start), apply(Prim.SELECT, down, start, stop)
    last = apply(Prim.QUOT, apply(Prim.SUB, apply(Prim.SUB, high, low), 1), apply(Prim.ABS, step))
    return apply(Prim.SELECT, apply(Prim.LT, low, high), apply(Prim.ADD, last, 1), ZERO)


def _slice(context: Context, size: ir.Value, *bounds: Any) -> tuple[ir.Value, ir.Value, ir.Value]:
    """The start, length and step of a slice, whose ends are clipped as Python clips them."""
    apply = context.apply
    if bounds == (None, None, None):
        return ZERO, size, ONE
    step = ONE if bounds[2] is None else nonzero_step(context, bounds[2], "slice")
    down = apply(Prim.LT, step, 0)
    low = apply(Prim.SELECT, down, -1, ZERO)
    high = apply(Prim.ADD, size, low)

    first, last = (x if x is None else context.integer(x, "the end of a slice") for x in bounds[:2])

    def end(at: ir.Value | None, default: ir.Value) -> ir.Value:
        if at is None:
            return default
        wrapped = apply(Prim.MAX, apply(Prim.ADD, at, size), low)
        return apply(Prim.SELECT, apply(Prim.LT, at, 0), wrapped, apply(Prim.MIN, at, high))

    start = end(first, apply(Prim.SELECT, down, high, low))
    stop = end(last, apply(Prim.SELECT, down, low, high))
    length = count(context, start, stop, step)
    if length.op and length.op is context.ops[-1]:
        ends = (first, last) if first and last and step == ONE else None
        context.limits[length] = Within(ZERO, size, ends=ends)
    return start, length, step


def field(context: Context, view: View, name: str) -> View:
    """One field of a record, or of each record of an array."""
    if name not in (view.dtype.names or ()):
        names = ", ".join(view.dtype.names or ())
        help = f"its fields are {names}" if names else "index it with integers"
        raise CompileError(f"{describe(view)} has no field `{name}`", help=help)
    assert view.dtype.fields
    dtype, start = view.dtype.fields[name][:2]
    size = view.first.type.size
    steps = [math.prod(dtype.shape[axis + 1 :]) * dtype.base.itemsize for axis in range(dtype.ndim)]
    return view.part(
        context.apply(Prim.ADD, view.offset, start // size),
        [*view.shape, *(ir.Const(I64, extent) for extent in dtype.shape)],
        [*view.strides, *(ir.Const(I64, step // size) for step in steps)],
        dtype.base,
    )


def row(context: Context, view: View, at: ir.Value) -> View:
    """`view[at]`, for an index that is known to be in range."""
    offset = advance(context, view.offset, at, view.strides[0])
    return view.part(offset, view.shape[1:], view.strides[1:])


def size(context: Context, view: View) -> Scalar:
    return Scalar(INT64, reduce(partial(context.apply, Prim.MUL), view.shape or [ONE]))


def in_buffer(
    context: Context, view: View, access: Callable[[ir.Buffer], Sequence[ir.Value]]
) -> Sequence[ir.Value]:
    """Runs `access` on the buffer that the view lies in."""

    def in_one(number: int) -> tuple:
        return tuple(Scalar(kind(leaf.type.dtype), leaf) for leaf in access(view.buffers[number]))

    return leaves(context.search(view.selector, sorted(view.buffers), in_one))


def read(context: Context, view: View) -> Any:
    """The number in a view of one element. Any other view stands for itself."""
    if view.shape or view.is_record:
        return view
    element = context.usable(kind(view.dtype))
    view = _in_own_type(context, view)
    offsets = list(_offsets(context, view))
    pieces = in_buffer(context, view, lambda buffer: [_load(context, buffer, at) for at in offsets])
    each = len(pieces) // element.width
    groups = [pieces[start : start + each] for start in range(0, len(pieces), each)]
    return Scalar(element, *(_assemble(context, group, element.type) for group in groups))


def snapshot(context: Context, value: Any) -> Any:
    """The present contents of a record, as a tuple with named fields."""
    if not isinstance(value, View):
        return value
    if value.is_record:
        names = value.dtype.names or ()
        return record_type(names)(snapshot(context, field(context, value, n)) for n in names)
    if not value.shape:
        return read(context, value)
    elements, length = known_int(size(context, value)), value.shape[0]
    if elements is None or elements > UNROLL_LIMIT or not isinstance(length, ir.Const):
        raise CompileError(
            f"a kernel can only copy an array whose size is a constant of at most {UNROLL_LIMIT}",
            help="copy the elements in a loop",
        )
    rows = (row(context, value, ir.Const(I64, at)) for at in range(length.value))
    return tuple(snapshot(context, part) for part in rows)


def write(context: Context, view: View, value: Any) -> None:
    """`view[...] = value`. A number, a record or a tuple is repeated along the leading axes."""
    check_writable(context, view)
    if view.dtype.names and isinstance(value, View) and value.shape:
        raise CompileError("a kernel copies one record at a time", help="copy them in a loop")
    if view.shape or view.is_record or not getattr(value, "shape", ()):
        value = snapshot(context, value)
    if view.is_record and isinstance(value, tuple):
        context.call(library.store_record, view, value)
    elif view.shape:
        spread = view.dtype.names or _rank(value) < len(view.shape)
        context.call(library.fill if spread else library.store_each, view, value)
    elif view.is_record:
        write(context, view, (value,) * len(view.dtype.names or ()))
    elif not is_number(value):
        raise CompileError(
            f"cannot store {describe(value)} in an element of {view.dtype}", help="store a number"
        )
    else:
        parts, view = stored(context, value, view).parts, _in_own_type(context, view)
        pieces = [piece for part in parts for piece in _split(context, part, view.first.type)]
        places = list(zip(_offsets(context, view), pieces, strict=True))

        def store(buffer: ir.Buffer) -> tuple[()]:
            for offset, piece in places:
                context.store(buffer, offset, piece)
            return ()

        in_buffer(context, view, store)


def _rank(value: Any) -> int:
    return 1 + max(map(_rank, value), default=0) if isinstance(value, tuple) else 0


def stored(context: Context, number: Any, view: View) -> Scalar:
    """A number as an element of `view`. Natively a Python number must fit."""
    element = context.usable(kind(view.dtype))
    weak = kind_of(number).strength is WEAK and context.dialect.weak_literals
    return context.fit(number, element) if weak else context.convert(number, element)


def check_writable(context: Context, view: View) -> None:
    if view.is_read_only:
        raise CompileError(
            "a diagonal is read-only",
            help="index the matrix, use `np.fill_diagonal`, or change a `.copy()`",
        )
    for buffer in context.read_only.intersection(view.buffers.values()):
        if buffer.space is ir.Space.CONSTANT:
            raise CompileError(
                f"`{buffer.name}` is captured, so it is a constant", help="pass it as an argument"
            )
        raise CompileError(
            f"`{buffer.name}` is read-only", help="pass a writable array, such as a copy of it"
        )


def _in_own_type(context: Context, element: View) -> View:
    """See `Signature.typed_fields`."""
    type, piece = kind(element.dtype).type, element.first.type
    if not context.signature.typed_fields or not type.is_float or type is piece:
        return element
    buffers, ratio = {}, type.size // piece.size
    for number, old in element.buffers.items():
        new = old.copy(type)
        new.width = old.width // ratio
        buffers[number] = context.buffers.setdefault((old, type), (len(context.buffers), new))[1]
    offset = context.apply(Prim.FLOOR_DIV, element.offset, ratio)
    return View(element.dtype, buffers, element.selector, offset, (), (), element.is_read_only)


def _offsets(context: Context, element: View) -> Iterator[ir.Value]:
    for piece in range(element.dtype.itemsize // element.first.type.size):
        yield context.apply(Prim.ADD, element.offset, piece)


def _load(context: Context, buffer: ir.Buffer, offset: ir.Value) -> ir.Value:
    if buffer.space is ir.Space.CONSTANT:
        if buffer.data is None:
            raise CompileError(
                f"the captured array `{buffer.name}` is too large to be a constant (over 64 KiB)",
                help="pass it as an argument",
            )
        if isinstance(offset, ir.Const) and 0 <= offset.value < buffer.data.size:
            return ir.Const(buffer.type, buffer.data[offset.value])
    return context.load(buffer, offset)


def _shifts(whole: Type, piece: Type) -> range:
    shifts = range(0, whole.bits, piece.bits)
    return shifts if sys.byteorder == "little" else shifts[::-1]


def reinterpret(context: Context, leaf: ir.Value, to: Type) -> ir.Value:
    if leaf.type is to:
        return leaf
    if to is BOOL:
        return context.apply(Prim.NE, leaf, 0)
    return context.apply(Prim.CAST if leaf.type is BOOL else Prim.BITCAST, leaf, type=to)


def _assemble(context: Context, pieces: Sequence[ir.Value], type: Type) -> ir.Value:
    if len(pieces) == 1:
        return reinterpret(context, pieces[0], type)
    placed = [
        context.apply(Prim.SHL, context.cast(piece, type.unsigned), shift)
        for piece, shift in zip(pieces, _shifts(type, pieces[0].type), strict=True)
    ]
    return reinterpret(context, reduce(partial(context.apply, Prim.OR), placed), type)


def _split(context: Context, leaf: ir.Value, piece: Type) -> list[ir.Value]:
    if leaf.type.size == piece.size:
        return [reinterpret(context, leaf, piece)]
    bits = reinterpret(context, leaf, leaf.type.unsigned)
    return [
        context.cast(context.apply(Prim.SHR, bits, s), piece) for s in _shifts(leaf.type, piece)
    ]
