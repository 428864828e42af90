"""Tiles in plain Python, where each work-item keeps the whole of one as a NumPy array."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from lanewise.errors import BarrierError, KernelValueError
from lanewise.ir.nodes import Scope
from lanewise.language.running import work_item
from lanewise.language.scalars import cast

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray


class Tile(NDArrayOperatorsMixin):
    """A matrix whose elements are spread over the registers of a work-group. It never changes.

    Operators, NumPy's ufuncs and `numpy.where` work on each element. They broadcast numbers, and
    tiles with one row or one column.
    """

    def __init__(self, elements: Any) -> None:
        self._elements = np.array(elements)

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns."""
        return self._elements.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        return self._elements.dtype

    def astype(self, dtype: DTypeLike) -> Tile:
        """The tile with each element cast to `dtype`."""
        return Tile(cast(self._elements, np.dtype(dtype)))

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, out: Any = None) -> Tile:
        return Tile(ufunc(*map(_computed, operands)))  # ignoring `out` makes `+=` a new tile

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function not in (np.where, np.clip):
            return NotImplemented
        return Tile(function(*map(_computed, args)))

    def __bool__(self) -> bool:
        raise ValueError("a tile is neither true nor false; choose with `np.where`")

    def __repr__(self) -> str:
        return f"Tile({self._elements!r})"


def _computed(operand: Any) -> Any:
    """An operand as arithmetic sees it, in which a 16-bit float is a float32."""
    operand = operand._elements if isinstance(operand, Tile) else operand
    is_half = isinstance(operand, np.ndarray | np.generic) and "float16" in operand.dtype.name
    return operand.astype(np.float32) if is_half else operand


def _corner(matrix: Any, shape: tuple[int, ...], fill: Any = 0) -> NDArray[Any]:
    corner = np.asarray(matrix._elements if isinstance(matrix, Tile) else matrix)
    corner = corner[: shape[0], : shape[1]]
    padded = np.full(shape, fill, corner.dtype)
    padded[: corner.shape[0], : corner.shape[1]] = corner
    return padded


def _once(caller: str, work: Callable[[], Any]) -> Any:
    """Lets the group's first work-item do `work` between two barriers, and shares the result."""
    item = work_item(caller)
    live, group = item.meet(Scope.GROUP), item.item.get_group()  # type: ignore[union-attr]
    if len(live) < group.get_local_linear_range():
        raise partial_group()
    own = work if group.leader else lambda: None
    return item.meet(Scope.GROUP, own())[0]


def partial_group() -> BarrierError:
    return BarrierError(
        "tiles need the whole group, and some of its work-items have returned or failed",
        help="let every work-item get here; loads and stores already mind ragged edges",
    )


def unequal_depths(columns: int, rows: int) -> KernelValueError:
    return KernelValueError(
        f"cannot multiply a matrix of {columns} columns by one of {rows} rows",
        help="slice the two arrays to the same depth",
    )


def full(shape: tuple[int, int], value: Any, dtype: DTypeLike) -> Tile:
    """A tile whose elements are all `value`.

    Args:
        shape: The rows and the columns, known when the kernel is compiled. The rows are a multiple
            of half the group's size, and the columns a multiple of 8. Either may also be 1.
        value: A number.
        dtype: The type of the elements.
    """
    return Tile(np.full(shape, value, dtype))


def zeros(shape: tuple[int, int], dtype: DTypeLike) -> Tile:
    """A tile of zeros."""
    return full(shape, 0, dtype)


def indices(shape: tuple[int, int]) -> tuple[Tile, Tile]:
    """The row numbers of a tile, as one column, and its column numbers, as one row."""
    rows, columns = np.indices(shape, np.int64, sparse=True)
    return Tile(rows), Tile(columns)


def load(array: Any, shape: tuple[int, int], fill: Any = 0) -> Tile:
    """The top left corner of a 2-d array, with `fill` wherever the array is too small."""
    return _once("tiles.load", lambda: Tile(_corner(array, shape, fill)))


def store(array: Any, tile: Tile) -> None:
    """Writes as much of a tile as fits to the top left corner of a 2-d array, in its dtype."""

    def write() -> None:
        corner = np.asarray(array)[: tile.shape[0], : tile.shape[1]]
        corner[...] = cast(_corner(tile, corner.shape), corner.dtype)

    _once("tiles.store", write)


def matmul(a: Any, b: Any, total: Tile, *, tf32: bool = False) -> Tile:
    """`total + a @ b`, added in an order that the device chooses.

    Args:
        a: A tile, or a 2-d array with any number of columns. An array is cut or padded with zeros
            to the rows of `total`.
        b: The same, for the columns of `total`. Two arrays must have the same depth; an array
            beside a tile is cut or padded to the tile's. `a` and `b` have one dtype: float16,
            bfloat16, float32, float64 or int8.
        total: A tile of float32; of float64 for float64; or of int32 for int8.
        tf32: Lets a GPU round float32 operands to 11 significant bits, which is faster.
    """
    if isinstance(a, Tile) or isinstance(b, Tile):
        depth = a.shape[1] if isinstance(a, Tile) else b.shape[0]
    elif (depth := a.shape[1]) != b.shape[0]:
        raise unequal_depths(depth, b.shape[0])

    def multiply() -> Tile:
        left, right = _corner(a, (total.shape[0], depth)), _corner(b, (depth, total.shape[1]))
        return total + left.astype(total.dtype) @ right.astype(total.dtype)

    return _once("tiles.matmul", multiply)


def apply(function: Callable[..., Any], *operands: Any) -> Tile:
    """The tile of `function(*elements)`. The operands are tiles or numbers, and broadcast."""
    shape = np.broadcast_shapes(*(x.shape for x in operands if isinstance(x, Tile)))
    spread = [np.broadcast_to(x._elements, shape) if isinstance(x, Tile) else x for x in operands]
    results = [
        function(*(x[at] if isinstance(x, np.ndarray) else x for x in spread))
        for at in np.ndindex(shape)
    ]
    dtype = np.result_type(*{type(result): result for result in results}.values())
    return Tile(np.array(results, dtype).reshape(shape))


def reduce_rows(tile: Tile, op: Callable[[Any, Any], Any] = np.add) -> Tile:
    """Combines the elements of each row, in an order that the device chooses, to one column.

    Args:
        tile: A tile of numbers. As in arithmetic, 16-bit floats become float32.
        op: An associative and commutative function of two numbers, such as `np.maximum`.
    """
    elements = _computed(tile)
    return Tile([[reduce(op, row)] for row in elements])
