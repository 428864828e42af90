"""What a kernel is compiled for, and how a launch passes its arguments.

A launch is a string of 8-byte *words* in the machine's byte order. The first three are the global
size, padded with ones. Each argument follows, in order:

    ScalarArg   its bytes, padded with zeros to a word; a complex number is two scalars
    ArrayArg    the first element's address, the shape, then the strides in elements (int64)
    TupleArg    the words of its items
    LocalArg, StaticArg   nothing

A scalar of a structured dtype is passed as a TupleArg of its fields.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Union

import numpy as np

SIZE_WORDS = 3


class ScalarArg(NamedTuple):
    dtype: np.dtype
    weak: bool = False  # a Python bool, int, float or complex, held as the widest type of its kind


class ArrayArg(NamedTuple):
    dtype: np.dtype  # in the machine's byte order; the data is aligned
    ndim: int
    unit_axis: int | None  # an axis whose stride is one element
    writable: bool = True


class LocalArg(NamedTuple):
    dtype: np.dtype
    shape: tuple[int, ...]


class TupleArg(NamedTuple):
    items: tuple[Arg, ...]
    fields: tuple[str, ...] | None = None  # of a NamedTuple or a record
    cls: type | None = None  # of a NamedTuple


class StaticArg(NamedTuple):
    """A function, dtype, enum member, string or None. The kernel is compiled for that value."""

    value: Any


Arg = Union[ScalarArg, ArrayArg, LocalArg, TupleArg, StaticArg]  # noqa: UP007


class Signature(NamedTuple):
    ndim: int
    local_size: tuple[int, ...] | None
    args: tuple[Arg, ...]  # one per parameter of the kernel, the work-item's left out
    float64: bool = True  # whether the device has it
    is_cpu: bool = False  # whether it is device `cpu`, where tiles and host loops take other forms
    #: For gradients: the floats in records of mixed types get buffers of their own types.
    typed_fields: bool = False
