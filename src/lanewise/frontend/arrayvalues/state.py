"""What one translation knows about the arrays that its kernel makes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lanewise.errors import KernelError, Span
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
_MOST_ROOM = 1 << 24  # elements


class Lessons:
    """What earlier translations of the kernel found out too late to use.

    Attributes:
        by_reference: The joins and reshapes at which a copy must not stand for an array.
        uses_arrays: Whether the kernel computes with whole arrays anywhere.
        rising: The lengths that a loop carries and may raise. The others are taken to stay within
            their first values. It is None, and nothing is assumed, until an array lacks a limit.
        assigned: The fields and the lists that the kernel assigns to.
        kinds: The type of the numbers in each of those.
        list_classes: For each place that makes lists, a class that tells them from others.
        arenas: For each recursion, the types of the new arrays that cross its calls.
    """

    def __init__(self) -> None:
        self.by_reference: set[object] = set()
        self.uses_arrays = False
        self.rising: set[object] | None = None
        self.assigned: set[object] = set()
        self.kinds: dict[object, Kind] = {}
        self.list_classes: dict[object, type[tuple]] = {}
        self.arenas: dict[object, list[np.dtype]] = {}


class Room(NamedTuple):
    """The capacity of each array whose size has no limit at the launch.

    A larger array fails, and the host then compiles the kernel again with more.
    """

    elements: int
    sites: list[ir.Site]  # the kernel's

    @staticmethod
    def to_fit(error: KernelError) -> int | None:
        """The elements to compile with next, if more room would mend `error`."""
        needed = vars(error).get("needs_elements", 0)
        return min(4 << needed.bit_length(), _MOST_ROOM) if 0 < needed <= _MOST_ROOM else None

    def check(self, builder: Builder, shape: Sequence[ir.Value], span: Span | None) -> None:
        size: ir.Value = ir.Const(I64, 1)
        for length in shape:  # the minima keep the product from wrapping
            size = builder.apply(Prim.MUL, size, builder.apply(Prim.MIN, length, UNBOUNDED))
            size = builder.apply(Prim.MIN, size, UNBOUNDED)
        self.sites.append(ir.Site(span, (I64,), partial(self._error, span)))
        builder.fail_if(builder.apply(Prim.LT, self.elements, size), len(self.sites) - 1, size)

    def _error(self, span: Span | None, needed: int) -> KernelError:
        return KernelError(
            f"an array whose size depends on the data needs {needed:,} elements, and the most is "
            f"{_MOST_ROOM if needed > _MOST_ROOM else self.elements:,}",
            span,
            help="write its length as `min(n, limit)`",
            needs_elements=int(needed),
        )


class ArrayValues:
    """The facts and bounds are made on first use, since most kernels need neither.

    Attributes:
        has_learnt: Whether a lesson came too late, so that neither this translation nor its errors
            count, and another must follow.
        room: None, unless the kernel's launcher can start it again with larger arrays.
        uses_room: Whether some array has that room.
        typed: The keys of `lessons.kinds` that this translation has used.
        escaping: The temporaries that are handed to the program, which may change them later. So
            none may be a copy that stands for an argument, unless it maps to True: the program
            then gets the argument itself in its place.
    """

    def __init__(
        self, signature: Signature, limits: dict[ir.Value, Within], lessons: Lessons
    ) -> None:
        self.signature, self._limits, self.lessons = signature, limits, lessons
        self.need_lowering, self.has_learnt = lessons.uses_arrays, False
        self.room: Room | None = None
        self.uses_room = False
        self.typed: set[object] = set()
        self.escaping: dict[ir.Buffer, bool] = {}

    @cached_property
    def facts(self) -> Facts:
        from lanewise.frontend.arrayvalues.facts import Facts

        self.need_lowering = True
        return Facts(self.signature)

    @cached_property
    def bounds(self) -> Bounds:
        from lanewise.frontend.arrayvalues.bounds import Bounds

        return Bounds(self.facts, self._limits)
