"""What loads, stores and products of tiles mean, in the kernel language.

A fragment is passed as a private array here, which keeps the code small whatever the tile's size.
"""
# mypy: allow-untyped-defs, allow-untyped-calls

from lanewise.frontend.dialect import NATIVE
from lanewise.frontend.function import DeviceFunction
from lanewise.language import atomic_add, atomic_store, barrier, current_item, local_array

#: A product takes so much of its operands' depth into local memory at a time.
_SLAB = 16


def _definition(function):
    return DeviceFunction(function, boundscheck=False, fma=True, dialect=NATIVE)


@_definition
def lane():
    return current_item().get_sub_group().get_local_linear_id()


@_definition
def count_live_items():
    count = local_array(1, "int32")
    barrier()
    atomic_store(count, 0, 0)
    barrier()
    atomic_add(count, 0, 1)
    barrier()
    return count[0]


@_definition
def load(array, fragment, layout, fill):
    barrier()
    for i in range(fragment.shape[0]):
        row, _ = layout.row(i)
        for j in range(fragment.shape[1]):
            column, _ = layout.column(j)
            inside = (row < array.shape[0]) & (column < array.shape[1])
            fragment[i, j] = array[row, column] if inside else fill
    barrier()


@_definition
def store(array, fragment, layout):
    barrier()
    for i in range(fragment.shape[0]):
        row, owns_row = layout.row(i)
        for j in range(fragment.shape[1]):
            column, owns_column = layout.column(j)
            if owns_row & owns_column & (row < array.shape[0]) & (column < array.shape[1]):
                array[row, column] = fragment[i, j]
    barrier()


@_definition
def _copy_slab(array, first, depth, slab, items):
    """Fills `slab` from row `first` of `array` on, with zeros beyond its edges and `depth`."""
    for k in range(_SLAB):
        for start in range(0, slab.shape[1], items):
            line = start + current_item().get_local_linear_id()
            if slab.shape[1] % items == 0 or line < slab.shape[1]:
                inside = (first + k < min(depth, len(array))) & (line < array.shape[1])
                slab[k, line] = slab.dtype.type(array[first + k, line] if inside else 0)


@_definition
def multiply(a, b, depth, sums, layout, block_rows, block_columns):
    """Adds to one block of the fragment at a time, whose sums stay in registers for a slab."""
    left = local_array((_SLAB, layout.rows), sums.dtype)
    right = local_array((_SLAB, layout.columns), sums.dtype)
    places = tuple((i, j) for i in range(block_rows) for j in range(block_columns))
    barrier()
    for first in range(0, depth, _SLAB):
        _copy_slab(a.T, first, depth, left, layout.items)
        _copy_slab(b, first, depth, right, layout.items)
        barrier()
        for top in range(0, sums.shape[0], block_rows):
            rows = tuple(layout.row(top + i)[0] for i in range(block_rows))
            for start in range(0, sums.shape[1], block_columns):
                columns = tuple(layout.column(start + j)[0] for j in range(block_columns))
                block = tuple(sums[top + i, start + j] for i, j in places)
                for k in range(_SLAB):
                    xs = tuple(left[k, row] for row in rows)
                    ys = tuple(right[k, column] for column in columns)
                    block = tuple(
                        total + xs[i] * ys[j] for total, (i, j) in zip(block, places, strict=True)
                    )
                for total, (i, j) in zip(block, places, strict=True):
                    sums[top + i, start + j] = total
        barrier()
