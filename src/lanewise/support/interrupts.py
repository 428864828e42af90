"""How Ctrl-C reaches work that runs in a thread other than the main one."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar

#: Set in a worker thread: returns true once the work that it is running has been cancelled.
is_cancelled: ContextVar[Callable[[], object] | None] = ContextVar("is_cancelled", default=None)


def check() -> None:
    """Raises if the work is cancelled. In the main thread, the call lets signal handlers run."""
    ask = is_cancelled.get()
    if ask is not None and ask():
        raise KeyboardInterrupt
