"""A kernel's shared, local and constant arrays, and the loads and stores with cache hints."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from lanewise import language
from lanewise.compat.cuda.dialect import NarrowerViewError, compilation, cuda_func
from lanewise.compat.cuda.signatures import as_dtype
from lanewise.errors import CompileError, KernelValueError
from lanewise.frontend import arrays
from lanewise.frontend.context import ZERO, Context
from lanewise.frontend.intrinsics.numeric import element_type
from lanewise.frontend.intrinsics.table import constant, function, method
from lanewise.frontend.values import View
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64

__all__ = [
    "const",
    "ldca",
    "ldcg",
    "ldcs",
    "ldcv",
    "ldlu",
    "local",
    "shared",
    "stcg",
    "stcs",
    "stwb",
    "stwt",
]

_DYNAMIC = "dynamic shared memory"


def _shared_array(shape: Any, dtype: Any, alignment: int | None = None) -> Any:
    if shape in (0, (0,)):
        raise CompileError(
            "device `python` has no dynamic shared memory", help="use device `interp` or `cpu`"
        )
    return language.local_array(shape, as_dtype(dtype))


@function(_shared_array)
def _allocate_shared(context: Context, shape: Any, dtype: Any, alignment: Any = None) -> View:
    """As in Numba, all calls of a device function with the same types get the same array."""
    context.need_groups("shared memory")
    if constant(shape, "the shape") in (0, (0,)):
        return _dynamic(context, element_type(context, dtype))
    outer, types = context.path, getattr(context.frame.function, "specialization", None)
    if types is not None:
        context.path = (context.node, types)
    view = context.call(language.local_array, shape, dtype)
    context.path = outer
    return view


def _dynamic(context: Context, dtype: np.dtype) -> View:
    """All of the launch's dynamic shared memory, as an array of `dtype`."""
    state, piece = compilation(), _narrowest(dtype)
    shape = [max(1, state.shared_bytes // piece.itemsize)]
    whole = arrays.allocate(context, _dynamic, _DYNAMIC, ir.Space.LOCAL, piece, shape)
    length, stride = state.shared_bytes // dtype.itemsize, dtype.itemsize // piece.itemsize
    return whole.part(ZERO, [ir.Const(I64, length)], [ir.Const(I64, stride)], dtype)


def _narrowest(dtype: np.dtype) -> np.dtype:
    """The type of the dynamic shared memory's buffer, from which elements of `dtype` are made."""
    state, unit = compilation(), arrays.unit(dtype).dtype
    if state.shared_type is None:
        state.shared_type = unit
    elif unit.itemsize < state.shared_type.itemsize:
        state.shared_type = unit
        raise NarrowerViewError(
            f"dynamic shared memory is used as {unit} after a wider type",
            help="launch this code from a `cuda.jit` kernel",
        )
    return state.shared_type


@method(View, "view")
def _view(context: Context, array: View, dtype: Any) -> View:
    """The same bytes as another type, by which programs divide up dynamic shared memory."""
    element, piece = element_type(context, dtype), array.first.type.size
    old, new, apply = array.dtype.itemsize, element.itemsize, context.apply
    if array.first.name == _DYNAMIC:
        _narrowest(element)
    elif arrays.unit(element).size < piece:
        raise CompileError(
            f"a kernel cannot view memory of {array.first.type.dtype} as the narrower {element}",
            help="declare or pass the array in the narrower type, and view that as the wider",
        )
    if old == new:
        return array.part(array.offset, array.shape, array.strides, element)
    if not array.shape or array.strides[-1] != ir.Const(I64, old // piece):
        raise CompileError(
            "the last axis must be contiguous to change the size of elements",
            help="view the whole array first, and then slice it",
        )
    nbytes = apply(Prim.MUL, array.shape[-1], old)
    context.fail(
        apply(Prim.NE, apply(Prim.MOD, nbytes, new), 0),
        lambda: KernelValueError(f"the last axis does not hold a whole number of {element}"),
    )
    shape = *array.shape[:-1], apply(Prim.FLOOR_DIV, nbytes, new)
    return array.part(
        array.offset, shape, (*array.strides[:-1], ir.Const(I64, new // piece)), element
    )


def _local_array(shape: Any, dtype: Any, alignment: int | None = None) -> Any:
    return language.private_array(shape, as_dtype(dtype))


@function(_local_array)
def _allocate_local(context: Context, shape: Any, dtype: Any, alignment: Any = None) -> View:
    return context.call(language.private_array, shape, dtype)


@cuda_func
def _array_like(ary: Any) -> Any:
    """A captured array is a constant already."""
    return ary


shared, local = SimpleNamespace(array=_shared_array), SimpleNamespace(array=_local_array)
const = SimpleNamespace(array_like=_array_like)


@cuda_func
def _load(array: Any, i: Any) -> Any:
    return array[i]


@cuda_func
def _store(array: Any, i: Any, value: Any) -> None:
    array[i] = value


@cuda_func
def ldcv(array: Any, i: Any) -> Any:
    """It promises a fresh value, so it must not be moved out of a loop."""
    return language.atomic_load(array, i)


ldca = ldcg = ldcs = ldlu = _load
stcg = stcs = stwb = stwt = _store
