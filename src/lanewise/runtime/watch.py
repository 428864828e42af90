"""Lets the sanitizer follow what happens to arrays between launches."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from lanewise.runtime.array import Array


class Watcher(Protocol):
    def allocated(self, array: Array) -> None:
        """`empty` made this array, and nothing has been written to it."""

    def written(self, array: Array) -> None:
        """The host wrote this view, or gave it to a library whose writes cannot be seen."""


watchers: list[Watcher] = []


def allocated(array: Array) -> None:
    for watcher in watchers:
        watcher.allocated(array)


def written(array: Array) -> None:
    for watcher in watchers:
        watcher.written(array)
