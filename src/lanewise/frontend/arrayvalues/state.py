"""What one translation knows about the arrays that its kernel makes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from lanewise.frontend.values import Kind, Within
from lanewise.ir import nodes as ir
from lanewise.ir.builder import Builder
from lanewise.ir.prims import Prim
from lanewise.ir.signature import Signature
from lanewise.ir.types import I64

if TYPE_CHECKING:
    from lanewise.frontend.arrayvalues.bounds import Bounds
    from lanewise.frontend.arrayvalues.facts import Facts

UNBOUNDED = (1 << 31) - 1  # a bound as large as this comes from a type, not from the launch


class Lessons:
    """What earlier translations of the kernel found out too late to use.

    Attributes:
        by_reference: The joins and reshapes at which a copy must not stand for an array.
        uses_arrays: Whether the kernel computes with whole arrays anywhere.
        rising: None, or all but these lengths that loops carry are taken never to rise.
        assigned: The fields and the lists that the kernel assigns to.
        kinds: The type of the numbers in each of those.
        list_classes: For each place that makes lists, a class that tells them from others.
    """

    def __init__(self) -> None:
        self.by_reference: set[object] = set()
        self.uses_arrays = False
        self.rising: set[object] | None = None
        self.assigned: set[object] = set()
        self.kinds: dict[object, Kind] = {}
        self.list_classes: dict[object, type[tuple]] = {}


class Room(NamedTuple):
    """An array that nothing limits gets so many elements. A larger one fails at `site`."""

    elements: int
    site: int  # it takes the number of elements that were needed

    def check(self, builder: Builder, shape: Sequence[ir.Value]) -> None:
        size: ir.Value = ir.Const(I64, 1)
        for length in shape:  # the minima keep the product from wrapping
            size = builder.apply(Prim.MUL, size, builder.apply(Prim.MIN, length, UNBOUNDED))
            size = builder.apply(Prim.MIN, size, UNBOUNDED)
        builder.fail_if(builder.apply(Prim.LT, self.elements, size), self.site, size)


class ArrayValues:
    """The facts and bounds are made on first use, since most kernels need neither.

    Attributes:
        has_learnt: Whether a lesson came too late, so that neither this translation nor its errors
            count, and another must follow.
        room: Only a kernel that can start again with more has one.
        typed: The keys of `lessons.kinds` that this translation has used.
    """

    def __init__(
        self, signature: Signature, limits: dict[ir.Value, Within], lessons: Lessons
    ) -> None:
        self._signature, self._limits, self.lessons = signature, limits, lessons
        self.need_lowering, self.has_learnt = lessons.uses_arrays, False
        self.room: Room | None = None
        self.typed: set[object] = set()

    @cached_property
    def facts(self) -> Facts:
        from lanewise.frontend.arrayvalues.facts import Facts

        self.need_lowering = True
        return Facts(self._signature)

    @cached_property
    def bounds(self) -> Bounds:
        from lanewise.frontend.arrayvalues.bounds import Bounds

        return Bounds(self.facts, self._limits)
