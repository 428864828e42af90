"""Tiles as values, and the work on them that needs no memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend import operators
from lanewise.frontend.context import Context
from lanewise.frontend.intrinsics import numeric
from lanewise.frontend.intrinsics.table import function, getter, method
from lanewise.frontend.tiles import definitions
from lanewise.frontend.tiles.layout import TileLayout, checked_size, tile_layout
from lanewise.frontend.values import (
    INT64,
    STRONG,
    Compound,
    Kind,
    Scalar,
    describe,
    has_tag,
    is_number,
    kind,
    kind_of,
    leaves,
)
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.language import tiles
from lanewise.language.tiles import Tile

#: A row is reduced in so many independent chains: enough to hide latency, with few registers.
_CHAINS = 4


def make_tile(layout: TileLayout, fragment: Iterable[Scalar]) -> Compound:
    """The fragment's elements are in row-major order, and of one strong kind."""
    return Compound(Tile, layout, tuple(fragment))


def parts(tile: Any, role: str) -> tuple[TileLayout, tuple[Scalar, ...]]:
    if not has_tag(tile, Tile):
        raise CompileError(
            f"{role} must be a tile, and this is {describe(tile)}",
            help="make one with `tiles.load` or `tiles.zeros`",
        )
    return tile.items


def element_kind(context: Context, dtype: Any) -> Kind:
    dtype = numeric.element_type(context, dtype)
    if dtype.kind == "c" or dtype.names or dtype.shape:
        raise CompileError(f"a tile cannot hold {dtype}", help="use bools, integers or floats")
    return context.usable(kind(dtype))


def require_uniform(value: Any, role: str) -> None:
    """Refuses a value that is plain arithmetic on a local id. Other differences go unnoticed."""
    pending, seen = leaves(value), set()
    while pending:
        leaf = pending.pop()
        if isinstance(leaf, ir.Id) and leaf.kind is ir.IdKind.LOCAL:
            raise CompileError(
                f"{role} must be the same for the whole group, and this one depends on the "
                "work-item's own id",
                help="compute it from `get_group_id`; `tiles.indices` gives an element's place",
            )
        if leaf not in seen and isinstance(leaf.op, ir.Apply | ir.Index):
            seen.add(leaf)
            pending += leaf.op.args


def shared_number(context: Context, value: Any) -> Any:
    if not is_number(value):
        raise CompileError(
            f"a tile works with numbers and other tiles, and this is {describe(value)}",
            help="make a tile of an array with `tiles.load`",
        )
    require_uniform(value, "a number beside a tile")
    return value


def _copies(context: Context, count: int, translate: Callable[[int], Any]) -> list[Scalar]:
    """Translates code for each element, and brings the results to one kind."""
    path, results = context.path, []
    for at in range(count):
        context.path = (*path, at)
        results.append(operators.number(context, translate(at), "an element of a tile"))
    context.path = path
    common = reduce(context.dialect.common, dict.fromkeys(map(kind_of, results)))
    common = element_kind(context, context.available(common).dtype)
    return [context.convert(result, common) for result in results]


@function(tiles.full)
def _full(context: Context, shape: Any, value: Any, dtype: Any) -> Compound:
    layout = tile_layout(context, shape)
    element = context.fit(shared_number(context, value), element_kind(context, dtype))
    return make_tile(layout, [element] * (layout.fragment[0] * layout.fragment[1]))


function(tiles.zeros)(lambda context, shape, dtype: _full(context, shape, 0, dtype))


@function(tiles.indices)
def _indices(context: Context, shape: Any) -> tuple[Compound, Compound]:
    layout = tile_layout(context, shape)

    def numbers(place: Any, count: int) -> list[Scalar]:
        return [context.convert(context.call(place, at)[0], INT64) for at in range(count)]

    return (
        make_tile(layout.with_shape(layout.rows, 1), numbers(layout.row, layout.fragment[0])),
        make_tile(layout.with_shape(1, layout.columns), numbers(layout.column, layout.fragment[1])),
    )


@function(tiles.apply)
def apply(context: Context, function: Any, *operands: Any) -> Compound:
    return _elementwise(context, partial(context.call, function), operands)


def _elementwise(context: Context, rule: Callable[..., Any], operands: Iterable[Any]) -> Compound:
    operands = [x if has_tag(x, Tile) else shared_number(context, x) for x in operands]
    layouts = [x.items[0] for x in operands if not is_number(x)]
    if not layouts:
        raise CompileError("`tiles.apply` needs a tile", help="call the function directly")
    try:
        shape = np.broadcast_shapes(*(each.shape for each in layouts))
    except ValueError:
        raise CompileError(
            f"tiles of shapes {' and '.join(str(x.shape) for x in layouts)} do not broadcast",
            help="along each axis, give them the same extent or 1",
        ) from None
    layout = checked_size(layouts[0].with_shape(*shape))
    places = list(product(*map(range, layout.fragment)))

    def element(operand: Any, i: int, j: int) -> Any:
        if is_number(operand):
            return operand
        rows, columns = operand.items[0].fragment
        return operand.items[1][i % rows * columns + j % columns]

    def result(at: int) -> Any:
        return rule(*(element(operand, *places[at]) for operand in operands))

    return make_tile(layout, _copies(context, len(places), result))


@function(tiles.reduce_rows)
def _reduce_rows(context: Context, tile: Any, op: Any = np.add) -> Compound:
    layout, fragment = parts(tile, "what `reduce_rows` reduces")
    rows, columns = layout.fragment
    computed = fragment[0].kind.computed
    sharers = layout.sharers if layout.columns > 1 else 1
    lane = context.call(definitions.lane).leaf

    def combine(left: Any, right: Any) -> Scalar:
        return context.scalar(operators.number(context, context.call(op, left, right), "a tile"))

    def total(row: int) -> Scalar:
        values = [context.convert(x, computed) for x in fragment[row * columns :][:columns]]
        chains = [reduce(combine, values[at::_CHAINS]) for at in range(min(columns, _CHAINS))]
        result = reduce(combine, chains).at(STRONG)
        for step in range(sharers.bit_length() - 1):
            source = context.apply(Prim.XOR, lane, 1 << step)
            result = combine(result, Scalar(result.kind, context.shuffle(result.leaf, source)))
        return result

    return make_tile(layout.with_shape(layout.rows, 1), _copies(context, rows, total))


@method(Tile, "astype")
def astype(context: Context, tile: Compound, dtype: Any) -> Compound:
    to = element_kind(context, dtype)
    return make_tile(tile.items[0], (context.convert(x, to) for x in tile.items[1]))


getter(Tile, "shape")(lambda context, tile: tile.items[0].shape)
getter(Tile, "dtype")(lambda context, tile: tile.items[1][0].kind.dtype)
