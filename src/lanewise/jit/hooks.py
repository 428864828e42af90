"""Lets a tool take over every launch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lanewise.jit.launch import Launch

#: Called with a launch and with `proceed`, which runs a launch under the hooks that remain.
Hook = Callable[["Launch", Callable[["Launch"], None]], None]

installed: list[Hook] = []


@contextmanager
def intercept(hook: Hook) -> Iterator[None]:
    """Sends the launches of all threads through `hook`. Queued ones then run at once."""
    installed.append(hook)
    try:
        yield
    finally:
        installed.remove(hook)


def run(launch: Launch, hooks: Sequence[Hook]) -> None:
    """Runs a launch through hooks, the last one outermost."""
    if hooks:
        hooks[-1](launch, lambda inner: run(inner, hooks[:-1]))
    else:
        launch.run()
