"""Tiles: small matrices that a whole work-group holds, and multiplies on a GPU's matrix units.

Every work-item of the group must make the same calls, with the same arguments. An array stands for
its top left corner, so slice it to pick a place: `load(x[row:, column:], (64, 32))`.
"""

from lanewise.language.tiles import (
    Tile,
    apply,
    full,
    indices,
    load,
    matmul,
    reduce_rows,
    store,
    zeros,
)

__all__ = ["Tile", "apply", "full", "indices", "load", "matmul", "reduce_rows", "store", "zeros"]
