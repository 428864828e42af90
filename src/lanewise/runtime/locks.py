"""The locks that the whole process shares. Use them as `locks.name`: a fork replaces them."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable

#: Held while a back end is loaded or a kernel is translated or compiled.
compiler = threading.RLock()
#: Held while the list of queued launches is changed.
events = threading.RLock()


def after_fork(reset: Callable[[], None]) -> Callable[[], None]:
    """Calls `reset` in a forked child, which has none of its parent's other threads."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)
    return reset


@after_fork
def _renew() -> None:
    global compiler, events
    compiler, events = threading.RLock(), threading.RLock()
