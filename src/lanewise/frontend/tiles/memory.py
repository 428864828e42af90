"""Loads, stores and products of tiles, each as an `ir.TileOp` around its definition."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from lanewise.errors import CompileError
from lanewise.frontend import arrays
from lanewise.frontend.context import Context
from lanewise.frontend.intrinsics.table import constant, function
from lanewise.frontend.tiles import definitions
from lanewise.frontend.tiles.elementwise import (
    astype,
    element_kind,
    make_tile,
    parts,
    require_uniform,
    shared_number,
)
from lanewise.frontend.tiles.layout import TileLayout, tile_layout
from lanewise.frontend.values import (
    FLOAT32,
    INT64,
    Compound,
    Kind,
    Scalar,
    View,
    describe,
    has_tag,
    kind,
)
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import BF16, F16, F32, F64, I8, I32, I64
from lanewise.language import tiles
from lanewise.language.tiles import Tile

#: The types that can be multiplied, each with the type of its sums.
_SUMS = {F16: F32, BF16: F32, F32: F32, F64: F64, I8: I32}
#: The sums that the definition of a product keeps in registers. On the CPU each takes up to two.
_BLOCK, _CPU_BLOCK = 16, 4


@function(tiles.load)
def _load(context: Context, array: Any, shape: Any, fill: Any = 0) -> Compound:
    layout, element = tile_layout(context, shape), _check_array(context, array)
    fill = context.fit(shared_number(context, fill), element)
    fragment = _private(context, "loaded", layout, element)
    _require_whole_group(context)
    block = _block(context, definitions.load, array, fragment, layout, fill)
    args = [*_place(array), fill.leaf]
    context.emit(ir.TileLoad, args, (), [block], tile=fragment.first, array=array.first)
    return _read_back(context, fragment, layout)


@function(tiles.store)
def _store(context: Context, array: Any, tile: Any) -> None:
    layout, _ = parts(tile, "what `tiles.store` stores")
    element = _check_array(context, array)
    arrays.check_writable(context, array)
    _require_whole_group(context)
    _write(context, array, _spill(context, "stored", astype(context, tile, element.dtype)), layout)


def _write(context: Context, array: View, fragment: View, layout: TileLayout) -> None:
    block = _block(context, definitions.store, array, fragment, layout)
    buffers = {"tile": fragment.first, "array": array.first}
    context.emit(ir.TileStore, _place(array), (), [block], element=array.first.type, **buffers)


@function(tiles.matmul)
def _matmul(context: Context, a: Any, b: Any, total: Any, *, tf32: Any = False) -> Compound:
    layout, _ = parts(total, "the third argument of `tiles.matmul`")
    element = _check_types(context, a, b, total)
    depth = _depth(context, a, b, layout)
    _require_whole_group(context)
    if has_tag(b, Tile):
        b = _share(context, "right", b, element)
    # Matrix units take only some left operands straight from registers.
    if has_tag(a, Tile) and (not element.is_half or a.items[0].columns % 16):
        a = _share(context, "left", a, element)
    held = _spill(context, "left", a) if has_tag(a, Tile) else None
    sums = _spill(context, "sums", total)
    rows = math.gcd(layout.fragment[0], 2)
    columns = math.gcd(
        layout.fragment[1], (_CPU_BLOCK if context.signature.is_cpu else _BLOCK) // rows
    )

    def define() -> Sequence[ir.Value]:
        left = a
        if held:
            left = _local(context, "left", a.items[0], element)
            context.call(definitions.store, left, held, a.items[0])
        context.call(
            definitions.multiply, left, b, Scalar(INT64, depth), sums, layout, rows, columns
        )
        return ()

    context.emit(
        ir.TileProduct,
        [depth, *_place(b), *(() if held else _place(a))],
        (),
        [context.block(define)],
        tile=sums.first,
        array=b.first,
        left=(held or a).first,
        element=element.type,
        tf32=bool(constant(tf32, "`tf32`")) and element.type is F32,
    )
    return _read_back(context, sums, layout)


def _check_array(context: Context, array: Any) -> Kind:
    """The kind of the elements of an array that a tile op may use."""
    if not isinstance(array, View) or len(array.shape) != 2:
        raise CompileError(
            f"tiles work on 2-d arrays, and this is {describe(array)}",
            help="slice the array to two axes, as in `x[n, row:]` or `x[row:, None]`",
        )
    element = element_kind(context, array.dtype)
    if len(array.buffers) > 1 or array.first.space is ir.Space.PRIVATE or array.first.width > 1:
        raise CompileError(
            "tiles need one plain array that the whole group shares",
            help="use an argument or a local array: not a private array, a field of a record, or "
            "an array that is chosen at run time",
        )
    require_uniform(array, "the array of a tile")
    return element


def _check_types(context: Context, a: Any, b: Any, total: Compound) -> Kind:
    left, right, sums = (
        x.items[1][0].kind if has_tag(x, Tile) else _check_array(context, x) for x in (a, b, total)
    )
    if left is not right or _SUMS.get(left.type) is not sums.type:
        raise CompileError(
            f"cannot add the product of {left} and {right} to a tile of {sums}",
            help="multiply two of float16, bfloat16 or float32 into float32, two of float64 into "
            "float64, or two of int8 into int32; `astype` casts a tile",
        )
    return left


def _depth(context: Context, a: Any, b: Any, layout: TileLayout) -> ir.Value:
    """How many terms each sum gets, if the shapes fit together."""
    left, right = (x.items[0].shape if has_tag(x, Tile) else None for x in (a, b))
    if 1 in (*layout.shape, *(left or ()), *(right or ())):
        raise CompileError(
            "a tile with one row or one column cannot be part of a product",
            help="use larger tiles; loads pad them with zeros, and stores leave the padding out",
        )
    if not (left or right):
        if context.frame.boundscheck:
            unequal = context.apply(Prim.NE, a.shape[1], b.shape[0])
            context.fail(unequal, tiles.unequal_depths, a.shape[1], b.shape[0])
        return a.shape[1]
    depth = left[1] if left else right[0]  # type: ignore[index]
    wanted = (layout.rows, depth), (depth, layout.columns)
    if (left or wanted[0], right or wanted[1]) != wanted:
        raise CompileError(
            f"cannot add the product of {left or 'an array'} and {right or 'an array'} to a "
            f"{layout.__name__}",
            help=f"the operands must have the shapes {wanted[0]} and {wanted[1]}",
        )
    return ir.Const(I64, depth)


def _require_whole_group(context: Context) -> None:
    """A work-item that has returned took its share of every tile with it."""
    if context.kernel_returns:
        live = context.call(definitions.count_live_items).leaf
        items = math.prod(context.need_groups("a tile"))
        context.fail(context.apply(Prim.NE, live, items), tiles.partial_group)


def _block(context: Context, definition: Callable[..., Any], *args: Any) -> ir.Block:
    with context.into() as ops:
        context.call(definition, *args)
    return ir.Block(ops)


def _place(array: View) -> list[ir.Value]:
    return [array.offset, *array.shape, *array.strides]


def _private(context: Context, name: str, layout: TileLayout, element: Kind) -> View:
    key = context.path, name, ir.Space.PRIVATE
    view = arrays.allocate(context, key, name, ir.Space.PRIVATE, element.dtype, layout.fragment)
    context.emit(ir.Declare, buffer=view.first)
    return view


def _local(context: Context, name: str, layout: TileLayout, element: Kind) -> View:
    key = tuple(step for step in context.path if type(step) is not int), name, ir.Space.LOCAL
    return arrays.allocate(
        context, key, f"{name}_tile", ir.Space.LOCAL, element.dtype, layout.shape
    )


def _share(context: Context, name: str, tile: Compound, element: Kind) -> View:
    """A local array with the whole of a tile."""
    array = _local(context, name, tile.items[0], element)
    _write(context, array, _spill(context, name, tile), tile.items[0])
    return array


def _spill(context: Context, name: str, tile: Compound) -> View:
    """A private array with a tile's fragment.

    If the tile was just rounded from float32 to 16 bits, the array has the float32. The tile op
    rounds them then, which a GPU does two at a time.
    """
    layout, fragment = tile.items
    values, element = [x.leaf for x in fragment], fragment[0].kind
    casts = [x.op for x in values if isinstance(x.op, ir.Apply) and x.op.prim is Prim.CAST]
    wide = [op.args[0] for op in casts if op.args[0].type is F32]
    if element.is_half and len(wide) == len(values):
        values, element = wide, FLOAT32
    view = _private(context, name, layout, element)
    for at, value in enumerate(values):
        context.store(view.first, ir.Const(I64, at), value)
    return view


def _read_back(context: Context, fragment: View, layout: TileLayout) -> Compound:
    buffer, element = fragment.first, kind(fragment.dtype)
    values = (context.load(buffer, ir.Const(I64, at)) for at in range(buffer.length))
    return make_tile(layout, (Scalar(element, value) for value in values))
