"""The events that the interpreter reports to its observers."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from lanewise.errors import Span
from lanewise.ir import nodes as ir


class AccessEvent(NamedTuple):
    """One op, done by several work-items at once. The arrays hold one entry per item."""

    op: ir.Access
    items: np.ndarray  # in rising order, which is the order in which their atomics act
    #: From the start of the buffer's extent. A batch's local or private buffers lie end to end.
    places: np.ndarray
    stored: np.ndarray | None = None  # the values of a plain store
    swapped: np.ndarray | None = None  # which compare-exchanges succeeded


class RunningItems(Protocol):
    """The work-items that are at a step."""

    lanes: np.ndarray  # their numbers within the batch

    def running(self) -> np.ndarray:
        """Their numbers within the launch."""

    def each(self, value: ir.Value) -> np.ndarray:
        """The value that each of them holds."""


class Observer:
    """Is told of a launch's events in order. Work-items are given by their numbers."""

    def begin(self, items: range) -> None:
        """A batch of whole groups starts, with new local and private memory."""

    def step(self, op: ir.Op, lanes: RunningItems) -> None:
        """Items are about to run one of the kernel's steps (see `steps.py`)."""

    def declare(self, buffer: ir.Buffer, items: np.ndarray) -> None:
        """These items' private buffers are declared anew, and hold nothing."""

    def access(self, event: AccessEvent) -> None:
        """Items used memory."""

    def fence(self, op: ir.Fence, items: np.ndarray) -> None:
        """Items passed a fence."""

    def barrier(self, op: ir.Barrier, items: np.ndarray) -> None:
        """All the live items of some groups or sub-groups passed a barrier."""

    def diverge(self, op: ir.Op, item: int, absent: int, place: Span | None) -> None:
        """`item` is at a barrier or shuffle that `absent`, now at `place`, has missed."""
