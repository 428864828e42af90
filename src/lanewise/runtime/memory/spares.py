"""Freed blocks of memory that are kept for the next array of their size."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

import numpy as np

Block = TypeVar("Block")

_waiting: dict[int, weakref.ref[np.ndarray]] = {}


def once_gone(owner: object, free: Callable[[], object]) -> None:
    """For `owner.__del__`, which may run too early: another finaliser can bring `owner` back.

    The collector does not look at NumPy's arrays, so the one made here lasts as long as its owner.
    """
    token = vars(owner)["token"] = np.empty(0)
    key, waiting = id(token), _waiting
    waiting[key] = weakref.ref(token, lambda _: (waiting.pop(key), free()))


class SpareBlocks(Generic[Block]):
    """It takes no lock, since a finaliser may call it at any time. Its count of bytes is rough."""

    def __init__(self, most_bytes: int, release: Callable[[Block], object]) -> None:
        self._most_bytes, self._release = most_bytes, release
        self._by_size: dict[int, list[Block]] = {}
        self._bytes = 0

    def take(self, size: int) -> Block | None:
        try:
            block = self._by_size[size].pop()
        except LookupError:
            return None
        self._bytes -= size
        return block

    def put(self, block: Block, size: int) -> None:
        if 3 * size > self._most_bytes:
            self._release(block)
            return
        if self._bytes + size > self._most_bytes:  # those sizes may never be wanted again
            self.clear()
        self._bytes += size
        self._by_size.setdefault(size, []).append(block)

    def clear(self) -> None:
        self._bytes = 0
        for size in tuple(self._by_size):
            blocks = self._by_size.pop(size, [])
            with suppress(IndexError):
                while True:
                    self._release(blocks.pop())
