"""The locks that the whole process shares. Use them as `locks.name`: a fork replaces them."""

from __future__ import annotations

import ast
import os
import threading
from collections.abc import Callable
from contextlib import suppress

_FORK_TIMEOUT = 60  # seconds, in case the compile itself waits for the thread that forks

#: Held while a back end is loaded or a kernel is translated or compiled.
compiler = threading.RLock()
#: Held while reading or changing the record of the memory that queued tasks use.
ledgers = threading.RLock()
#: Held by `parse`.
parser = threading.RLock()


def parse(text: str) -> ast.Module:
    """`ast.parse`, which in Python 3.11 and 3.12 can fail if two threads are in it at once."""
    with parser:
        return ast.parse(text)


def after_fork(reset: Callable[[], None]) -> Callable[[], None]:
    """Calls `reset` in a forked child, which has none of its parent's other threads."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)
    return reset


@after_fork
def _renew() -> None:
    global compiler, ledgers, parser
    compiler, ledgers, parser = (threading.RLock() for _ in range(3))


def _finish_compiling() -> None:
    """A child would wait for ever on the import or LLVM lock that a compiling thread held."""
    compiler.acquire(timeout=_FORK_TIMEOUT)


def _resume_compiling() -> None:
    with suppress(RuntimeError):  # the wait timed out, so it is not held
        compiler.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_finish_compiling, after_in_parent=_resume_compiling)
