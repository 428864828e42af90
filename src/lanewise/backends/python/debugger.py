"""Points a debugger at one work-item."""

from __future__ import annotations

import bdb
import sys
import threading
from collections.abc import Sequence
from typing import Any

from lanewise.config import settings


class DebuggerFocus:
    """Lets `breakpoint()` and pdb's breakpoints stop only the work-item `settings.debug_item`.

    If that is None they stop every work-item. One number stands for a linear global id.
    """

    def __init__(self, size: Sequence[int]) -> None:
        self._chosen = settings.debug_item
        if self._chosen and len(self._chosen) == 1:
            self._chosen = _unravel(self._chosen[0], size)
        self._hook = sys.breakpointhook
        # A debugger that is already tracing must follow the work-items into their threads.
        self._tracer = sys.gettrace()
        self._debugging = isinstance(getattr(self._tracer, "__self__", None), bdb.Bdb)
        self._monitor = _pdb_monitor()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        if self._chosen:
            sys.breakpointhook = self._hook
        if self._debugging:
            sys.settrace(self._tracer)
        if self._monitor:
            self._monitor._tracing_thread = threading.current_thread()

    def start(self, id: tuple[int, ...]) -> None:
        """Call it on a work-item's thread, before the work-item starts."""
        self.switch(id)
        if self._debugging:
            sys.settrace(self._tracer if self._chosen in (None, id) else None)

    def switch(self, id: tuple[int, ...]) -> None:
        """Call it on a work-item's thread, whenever the work-item gets the turn."""
        if self._chosen:
            sys.breakpointhook = self._hook if id == self._chosen else _ignore_breakpoint
        if self._monitor:
            is_watched = self._chosen in (None, id)
            self._monitor._tracing_thread = threading.current_thread() if is_watched else None


def _pdb_monitor() -> Any:
    """What a running pdb uses in place of a trace function from Python 3.14. It has one thread."""
    monitoring = getattr(sys, "monitoring", None)
    if not monitoring or monitoring.get_tool(monitoring.DEBUGGER_ID) != "bdbtracer":
        return None
    event = monitoring.DEBUGGER_ID, monitoring.events.LINE
    callback = monitoring.register_callback(*event, None)  # the only way to read it
    monitoring.register_callback(*event, callback)
    return getattr(getattr(callback, "__wrapped__", None), "__self__", None)


def _unravel(linear: int, size: Sequence[int]) -> tuple[int, ...]:
    """As NumPy's, but an id past the end is no error: it may belong to a later, larger launch."""
    inner = []
    for extent in reversed(size[1:]):
        linear, at = divmod(linear, extent or 1)
        inner.append(at)
    return (linear, *reversed(inner))


def _ignore_breakpoint(*_: Any, **__: Any) -> None:
    """A breakpoint hook that does not stop."""
