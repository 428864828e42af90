"""Lets the host prepare a function's next launch while a GPU still runs the last one.

Launches without a queue, copies and the release of memory all take their turn in one stream of the
device. So a launch that can neither fail nor print needs no wait, until the function returns.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

from lanewise.support import trace

P = ParamSpec("P")
T = TypeVar("T")

#: Within a chained function, the waits that back ends have put off until its end.
waits: ContextVar[set[Callable[[], None]] | None] = ContextVar("waits", default=None)
#: As `waits`, this says that whoever set it puts the work in order with its own, and needs no wait.
NEVER: set[Callable[[], None]] = set()


def catch_up() -> bool:
    """Makes the waits that have been put off so far. Returns whether there were any."""
    owed = waits.get()
    if not owed:
        return False
    while owed:
        owed.pop()()
    return True


def chained(function: Callable[P, T]) -> Callable[P, T]:
    """For a function whose launches only need to be done when it returns."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if trace.listeners or waits.get() is NEVER:  # listeners time launches by the host's clock
            return function(*args, **kwargs)
        owed: set[Callable[[], None]] = set()
        token = waits.set(owed)
        try:
            return function(*args, **kwargs)
        finally:
            waits.reset(token)
            for wait in owed:
                wait()

    return call
