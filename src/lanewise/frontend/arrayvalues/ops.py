"""The ops that stand for array values while a kernel is translated. `lowering` removes them all."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from lanewise.errors import Span
from lanewise.frontend.values import View, kind
from lanewise.ir import nodes as ir

#: An array of constant size with at most so many elements is kept in registers.
SMALL = 16
#: The name of a `Temporary` until it is assigned to a variable.
UNNAMED = "temporary"


class Temporary(ir.Buffer):
    """The memory of an array that the kernel makes. It has no size yet, and may never need one.

    Attributes:
        number: Later temporaries have higher ones.
        whole: The view of all of it.
        join: For one that receives copies where paths meet, or in place of a view: that place.
        is_streamed: Whether its user promises to read each element exactly once.
        is_kept: Whether it was made to be quick to read, so that fusing it would gain nothing.
        is_own: Whether it belongs to one variable of a host loop, whose values are copied to it.
        origin: For a field or a list: what made it, in any translation of the kernel.
    """

    __slots__ = ("dtype", "is_kept", "is_own", "is_streamed", "join", "number", "origin", "whole")

    def __init__(self, number: int, dtype: np.dtype, span: Span | None) -> None:
        element = kind(dtype)
        space = ir.Space.PRIVATE
        super().__init__(UNNAMED, element.type, space, (), (), width=element.width, span=span)
        self.number, self.dtype = number, dtype
        self.is_kept = self.is_own = self.is_streamed = False
        self.whole: View | None = None
        self.join: object = None
        self.origin: object = None


class Allocate(ir.Op):
    """args: the shape. Starts the life of a temporary, which is dense and in C order.

    The results are its strides, if it is not small and has several axes or complex elements. An
    offset is then a sum of multiples of them, from which each index can be read back.
    """

    __slots__ = ("buffer",)
    attributes: ClassVar[tuple[str, ...]] = ("buffer",)
    buffer: Temporary

    @property
    def writes(self) -> tuple[ir.Buffer, ...]:
        return (self.buffer,)


class Compute(Allocate):
    """An `Allocate` whose block takes an index for each axis, and yields that element's parts.

    The block reads every element of the temporaries in `covers`.
    """

    __slots__ = ("covers",)
    attributes = ("buffer", "covers")
    covers: Sequence[ir.Buffer]


class Reserve(ir.Op):
    """args: a shape. The buffer of a join, whose life a `Declare` starts, needs room for it."""

    __slots__ = attributes = ("buffer",)
    buffer: Temporary


class ForEachIndex(ir.Op):
    """args: a shape. Runs its block for each index, which stores that element of some view.

    One that `is_move` stores the copy that the `Alias` before it announced.
    """

    __slots__ = attributes = ("covers", "independent", "is_move")
    covers: Sequence[ir.Buffer]
    independent: bool
    is_move: bool


class Alias(ir.Op):
    """From here on, each key of `sources` holds a copy that stands for a part of one of its values.

    In NumPy the two would be the same memory. `aliases` checks that the kernel cannot tell.
    Unless it `is_join`, the copy is a read of a dataclass's field or an assignment to one.
    """

    __slots__ = attributes = ("is_join", "sources")
    is_join: bool
    sources: Mapping[ir.Buffer, Sequence[ir.Buffer]]


def constant_size(shape: Sequence[ir.Value]) -> int | None:
    lengths = [extent.value for extent in shape if isinstance(extent, ir.Const)]
    return math.prod(lengths) if len(lengths) == len(shape) else None


def is_small(shape: Sequence[ir.Value]) -> bool:
    size = constant_size(shape)
    return size is not None and size <= SMALL


def temporaries_of(view: View) -> list[Temporary]:
    return [buffer for buffer in view.buffers.values() if isinstance(buffer, Temporary)]
