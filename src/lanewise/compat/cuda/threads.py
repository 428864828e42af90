"""Where a thread is in the grid, and how it meets the rest of its block.

A block is a work-group. CUDA's x varies fastest, so it is the launch's last dimension.
"""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from lanewise.compat.cuda.dialect import compilation
from lanewise.errors import CompileError
from lanewise.frontend.captured import Computed
from lanewise.frontend.context import Context
from lanewise.frontend.function import device_func
from lanewise.frontend.intrinsics.table import function
from lanewise.frontend.values import Scalar, kind
from lanewise.ir.nodes import SUB_GROUP_SIZE
from lanewise.language import (
    MemoryOrder,
    MemoryScope,
    atomic_add,
    atomic_fence,
    atomic_store,
    barrier,
    current_item,
    local_array,
)

__all__ = [
    "blockDim",
    "blockIdx",
    "grid",
    "gridDim",
    "gridsize",
    "laneid",
    "nanosleep",
    "syncthreads",
    "syncthreads_and",
    "syncthreads_count",
    "syncthreads_or",
    "threadIdx",
    "threadfence",
    "threadfence_block",
    "threadfence_system",
    "warpsize",
]


def _id(value: Any) -> Any:
    """Marks an id or a size as one that Numba types as int32."""
    return value


@function(_id)
def _note_id(context: Context, value: Any) -> Scalar:
    context.kernel_returns = True  # see `divergence.exit_when_done`
    number = context.scalar(value)
    compilation().ids.append(number.leaf)
    return number


def in_numbas_type(value: Any) -> Any:
    """`value`, narrowed if it is an id, for a function whose result depends on its width."""
    return value


@function(in_numbas_type)
def _narrow_id(context: Context, value: Any) -> Any:
    is_id = isinstance(value, Scalar) and any(value.leaf is leaf for leaf in compilation().ids)
    return context.convert(value, kind("int32")) if is_id else value


@device_func
def _along(ask: Any, axis: int, otherwise: int) -> Any:
    """The answer of an item's method for CUDA's axis, which the launch may not have."""
    dimensions = current_item().dimensions
    return ask(dimensions - 1 - axis) if axis < dimensions else np.int64(otherwise)


class Dim3(NamedTuple):
    """`threadIdx` and its kin: one of a group's methods, asked for each axis."""

    method: str
    otherwise: int

    def along(self, axis: int) -> Any:
        return _id(_along(getattr(current_item().get_group(), self.method), axis, self.otherwise))

    @property
    def x(self) -> Any:
        return self.along(0)

    @property
    def y(self) -> Any:
        return self.along(1)

    @property
    def z(self) -> Any:
        return self.along(2)


threadIdx, blockDim = Dim3("get_local_id", 0), Dim3("get_local_range", 1)
blockIdx, gridDim = Dim3("get_group_id", 0), Dim3("get_group_range", 1)


@device_func
def _per_axis(ask: Any, ndim: int, otherwise: int) -> Any:
    if ndim not in (1, 2, 3):
        raise CompileError("the number of dimensions must be 1, 2 or 3", help="write a constant")
    _id(0)
    if ndim == 1:
        return _along(ask, 0, otherwise)
    return tuple(_along(ask, axis, otherwise) for axis in (0, 1, 2)[:ndim])


@device_func
def grid(ndim: int) -> Any:
    return _per_axis(current_item().get_global_id, ndim, 0)


@device_func
def gridsize(ndim: int) -> Any:
    return _per_axis(current_item().get_global_range, ndim, 1)


@device_func
def lane() -> Any:
    return _id(current_item().get_sub_group().get_local_linear_id())


class _Lane(Computed):
    """`cuda.laneid`. On device `python` it acts as the running thread's number."""

    def __index__(self) -> int:
        return int(lane())


for _name in "add", "sub", "mul", "floordiv", "mod", "and", "or", "xor", "lshift", "rshift":
    _op = getattr(operator, f"__{_name}__")
    setattr(_Lane, f"__{_name}__", lambda _, other, op=_op: op(lane(), other))
    setattr(_Lane, f"__r{_name}__", lambda _, other, op=_op: op(other, lane()))
for _name in "eq", "ne", "lt", "le", "gt", "ge":
    _op = getattr(operator, _name)
    setattr(_Lane, f"__{_name}__", lambda _, other, op=_op: op(lane(), other))

laneid = _Lane(lane)
warpsize = np.int32(SUB_GROUP_SIZE)
syncthreads = barrier


@device_func
def syncthreads_count(predicate: Any) -> Any:
    count = local_array(1, np.int32)
    barrier()  # in a loop, others may still be reading the last trip's
    atomic_store(count, 0, 0)
    barrier()
    if predicate:
        atomic_add(count, 0, 1)
    barrier()
    return count[0]


@device_func
def syncthreads_and(predicate: Any) -> Any:
    return np.int32(syncthreads_count(not predicate) == 0)


@device_func
def syncthreads_or(predicate: Any) -> Any:
    return np.int32(syncthreads_count(predicate) != 0)


@device_func
def threadfence() -> None:
    atomic_fence(MemoryOrder.SEQ_CST, MemoryScope.DEVICE)


@device_func
def threadfence_block() -> None:
    atomic_fence(MemoryOrder.SEQ_CST, MemoryScope.WORK_GROUP)


@device_func
def threadfence_system() -> None:
    atomic_fence(MemoryOrder.SEQ_CST, MemoryScope.SYSTEM)


@device_func
def nanosleep(ns: int) -> None:
    """Sleeps for no time, which CUDA allows."""
