"""The units of work that devices run. Kernels, copies and graphs all take this form."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

#: Another library's array that a task writes, and what an error should call it.
Loan = tuple[Any, str]


class Touch(NamedTuple):
    """A range of addresses that some work reads, or reads and writes."""

    space: object  # the device whose addresses these are, or None for the host's
    low: int
    high: int
    writes: bool

    def conflicts(self, other: Touch) -> bool:
        return (
            (self.writes or other.writes)
            and self.space is other.space
            and max(self.low, other.low) < min(self.high, other.high)
        )


class Command(ABC):
    """Work that is ready to run on fixed addresses, any number of times. It holds no array."""

    device: Any
    #: Whether a stream can take it. If not, a queue runs it as it is submitted.
    is_async = True
    #: The last epoch (see `streams.events`) in which no queued work conflicted with it.
    clear_at = -1

    @cached_property
    def touches(self) -> Sequence[Touch]:
        return self._find_touches()

    @abstractmethod
    def _find_touches(self) -> Sequence[Touch]: ...

    @abstractmethod
    def run(self, task: Task) -> None:
        """Does the work to its end, prints its output and raises its error."""


class Label(NamedTuple):
    """What a trace says of a task."""

    kind: str
    name: str
    facts: dict[str, Any]


class Task:
    """One run of a command.

    Attributes:
        words: A kernel's arguments, as `ir.signature` lays them out.
        keep: What keeps the command's memory alive.
    """

    #: None unless it uses another library's memory. Then these are the arrays that it writes.
    loans: Sequence[Loan] | None = None
    label: Label | None = None
    #: For hooks: the target and the source of the copy that this is a part of.
    copies: tuple[Any, Any] | None = None

    # A stream sets the rest when it takes the task.
    stream: Any = None
    number: int  # in the order of submission, over all streams
    after: dict[Any, int]  # the last task of each other stream that this one comes after
    error: BaseException | None = None
    timing: Any = None  # what the stream works out the task's duration from
    report: Any = None  # where a GPU records its failures and prints

    def __init__(self, command: Command, words: bytes, keep: Any) -> None:
        self.command, self.words, self.keep = command, words, keep
