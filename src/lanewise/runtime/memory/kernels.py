"""The kernel that copies, converts and fills arrays on a GPU."""

from __future__ import annotations

import math
import struct
from functools import cache, lru_cache
from typing import Any

import numpy as np

from lanewise.config import Options
from lanewise.ir.signature import Arg, ScalarArg, Signature
from lanewise.runtime import layout
from lanewise.runtime.backend import Device
from lanewise.runtime.layout import Ints
from lanewise.runtime.memory.packing import pack_address, pack_layout
from lanewise.runtime.memory.strided import Strided
from lanewise.runtime.program import KernelSource, Program
from lanewise.runtime.tasks import Task

_WORD = 8


def copy(item: Any, target: Any, source: Any) -> None:
    at: tuple[Any, ...] = ()
    rest = item.get_id(0)
    for size in target.shape[:0:-1]:
        rest, at = rest // size, (rest % size, *at)
    at = (rest, *at)
    value = source[at] if isinstance(source, np.ndarray) else source
    if source.dtype.kind == "c" and target.dtype.kind not in "cb":
        value = value.real
    if source.dtype.kind not in "biu" and target.dtype.kind in "iu":
        # NumPy wraps a float that fits in an int64, where a kernel's cast would saturate.
        target[at] = np.uint64(value) if value >= 2.0**63 else np.uint64(np.int64(value))
    else:
        target[at] = value


@lru_cache(256)
def can_convert(source: np.dtype, target: np.dtype, device: Device) -> bool:
    if source == target:
        return True
    is_double = {"float64", "complex128"} & {source.name, target.name}
    return not (source.names or target.names or (is_double and not device.limits.float64))


def can_fill(target: Strided) -> bool:
    return _width(target) == target.itemsize


def copy_task(target: Strided, source: Strided) -> Task:
    """Copies between arrays of one device that do not overlap, with broadcasting."""
    width = _width(target, source) if source._dtype == target._dtype else None
    program, size, layouts = _plan(
        target._memory.device,
        width,
        (target._dtype, target._shape, target._strides),
        (source._dtype, source._shape, source._strides),
    )
    words = pack_address(target._address), layouts[0], pack_address(source._address), layouts[1]
    return program.task(size + b"".join(words), (target, source))


def fill_task(target: Strided, value: np.ndarray) -> Task:
    """Sets every element to one value of the same type, which travels as an argument."""
    form = target._dtype, target._shape, target._strides
    program, size, layouts = _plan(target._memory.device, target.itemsize, form)
    words = size, pack_address(target._address), layouts[0], value.tobytes().ljust(_WORD, b"\0")
    return program.task(b"".join(words), target)


def _width(*arrays: Strided) -> int:
    """The widest piece in which the elements' bits can be moved."""
    return math.gcd(_WORD, arrays[0].itemsize, *(array._address for array in arrays))


@lru_cache(256)
def _plan(
    device: Device, width: int | None, *forms: tuple[np.dtype, Ints, Ints]
) -> tuple[Program, bytes, list[bytes]]:
    """The program, its index space and each array's layout, for a walk in the target's order.

    With a `width`, elements are moved as unsigned integers of that size.
    """
    target, whole, target_strides = forms[0]
    axes = layout.axes_by_stride(target_strides)
    all_strides = [layout.broadcast(shape, strides, whole) for _, shape, strides in forms]
    shape, *merged = layout.merged(
        (*(whole[axis] for axis in axes), target.itemsize // width if width else 1),
        *((*(strides[axis] for axis in axes), width or 0) for strides in all_strides),
    )
    args: list[Arg] = []
    layouts = []
    for (dtype, _, _), strides in zip(forms, merged, strict=True):
        element = np.dtype(f"u{width}") if width else dtype
        kind, words = pack_layout(element, shape or (1,), strides or (0,), True, device, False)
        args.append(kind.arg)
        layouts.append(words)
    if len(forms) == 1:
        args.append(ScalarArg(element))
    return _program(device, tuple(args)), struct.pack("3q", math.prod(shape), 1, 1), layouts


@cache
def _program(device: Device, args: tuple[Arg, ...]) -> Program:
    from lanewise.frontend.function import UserFunction
    from lanewise.frontend.translate import translate

    signature = Signature(1, None, args, device.limits.float64)
    kernel = translate(UserFunction(copy, boundscheck=False), signature).kernel
    return device.compile(KernelSource(kernel, signature), Options())
