"""Which elements of a tile each work-item holds: its *fragment*, a grid of rows by columns.

On a GPU the layout is that of NVIDIA's accumulators. Four neighbouring work-items share a row, and
each holds two of every eight columns. A sub-group holds 16 rows in a row, each work-item two that
are eight apart. Such a band repeats once all the sub-groups have had one.

On the CPU each work-item holds whole rows. Its neighbours in a vector then need the same element of
the right operand, and reducing a row takes no shuffle.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend.context import Context
from lanewise.frontend.function import device_func
from lanewise.frontend.intrinsics.table import constant
from lanewise.ir.nodes import SUB_GROUP_SIZE
from lanewise.language import current_item

#: The most elements of one tile for each work-item. A GPU's thread has 255 registers.
MOST_ELEMENTS = 256


class TileLayout:
    """`tile_layout` makes one object for each layout, so `is` compares them."""

    def __init__(self, rows: int, columns: int, items: int, sharers: int) -> None:
        self.rows, self.columns, self.items = rows, columns, items
        self.sharers = sharers  # how many work-items share a row
        self.shape = rows, columns
        self.fragment = -(-rows * sharers // items), -(-columns // sharers)
        self.__name__ = f"tile of {rows} by {columns}"

    def with_shape(self, rows: int, columns: int) -> TileLayout:
        return _interned(rows, columns, self.items, self.sharers)

    @device_func(boundscheck=False)
    def row(self, at: Any) -> tuple[Any, Any]:
        """The tile's row for a row of this work-item's fragment, and whether it is the first to
        hold that row. Work-items hold copies where there are too few rows to go round.
        """
        item = current_item().get_local_linear_id()
        if self.sharers == 1:
            row = at * self.items + item
        else:
            row = at // 2 * (self.items // 2) + item // 32 * 16 + at % 2 * 8 + item % 32 // 4
        if self.rows * self.sharers % self.items:
            return row % self.rows, row < self.rows
        return row, True

    @device_func(boundscheck=False)
    def column(self, at: Any) -> tuple[Any, Any]:
        """The same, for a column."""
        if self.sharers == 1:
            return at, True
        place = current_item().get_local_linear_id() % 4
        if self.columns == 1:
            return 0, place == 0
        return at // 2 * 8 + place * 2 + at % 2, True


_interned = cache(TileLayout)


def tile_layout(context: Context, shape: Any) -> TileLayout:
    """The layout for a shape that the user gave, if the group can hold such a tile."""
    items = math.prod(context.need_groups("a tile"))
    if items % SUB_GROUP_SIZE:
        raise CompileError(
            f"tiles need a group of whole sub-groups, and this one has {items} work-items",
            help=f"use a multiple of {SUB_GROUP_SIZE}; 128 and 256 are the fastest on a GPU",
        )
    match shape := constant(shape, "the shape of a tile"):
        case (int() | np.integer() as rows, int() | np.integer() as columns) if min(shape) > 0:
            layout = _interned(int(rows), int(columns), items, 1 if context.signature.is_cpu else 4)
        case _:
            raise CompileError(f"{shape} is not the shape of a tile", help="pass (rows, columns)")
    if (rows > 1 and rows % (items // 2)) or (columns > 1 and columns % 8):
        raise CompileError(
            f"a group of {items} work-items cannot hold a {layout.__name__}",
            help=f"the rows must be 1 or a multiple of {items // 2}, and the columns 1 or a "
            "multiple of 8; a tile may be larger than the arrays",
        )
    return checked_size(layout)


def checked_size(layout: TileLayout) -> TileLayout:
    most = MOST_ELEMENTS * layout.items
    if max(layout.rows, layout.items // 2) * max(layout.columns, 8) > most:
        raise CompileError(
            f"a {layout.__name__} is too large for a group of {layout.items} work-items",
            help=f"use tiles of at most {most:,} elements, or a larger group",
        )
    return layout
