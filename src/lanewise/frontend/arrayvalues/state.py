"""What one translation knows about the arrays that its kernel makes."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from lanewise.frontend.values import Kind, Within
from lanewise.ir import nodes as ir
from lanewise.ir.signature import Signature

if TYPE_CHECKING:
    from lanewise.frontend.arrayvalues.bounds import Bounds
    from lanewise.frontend.arrayvalues.facts import Facts


class Lessons:
    """What earlier translations of the kernel found out too late to use.

    Attributes:
        by_reference: The joins at which an array must not be replaced by a copy.
        widened: The type of each field or list that is given a wider number than its first.
    """

    def __init__(self) -> None:
        self.by_reference: set[object] = set()
        self.widened: dict[object, Kind] = {}


class TranslateAgain(Exception):
    """Ends a translation that has added to its `Lessons`."""


class ArrayValues:
    """The facts and bounds are made on first use, since most kernels need neither."""

    def __init__(
        self, signature: Signature, limits: dict[ir.Value, Within], lessons: Lessons
    ) -> None:
        self._signature, self._limits, self.lessons = signature, limits, lessons
        self.need_lowering = False

    @cached_property
    def facts(self) -> Facts:
        from lanewise.frontend.arrayvalues.facts import Facts

        self.need_lowering = True
        return Facts(self._signature)

    @cached_property
    def bounds(self) -> Bounds:
        from lanewise.frontend.arrayvalues.bounds import Bounds

        return Bounds(self.facts, self._limits)
