"""The one way by which a task reaches its device, and the tools that can stand in that way."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from lanewise.errors import LaunchError
from lanewise.runtime.streams import chaining, events
from lanewise.runtime.streams.events import Event, Stream
from lanewise.runtime.streams.lenders import before_writes
from lanewise.runtime.tasks import Task, Touch
from lanewise.support import locks, trace

#: Called with a task and with `proceed`, which runs a task under the hooks that remain.
Hook = Callable[[Task, Callable[[Task], None]], None]


class Recorder(Protocol):
    def add(self, task: Task) -> None:
        """Takes a task, in place of the device."""

    def will_write(self, touch: Touch) -> bool:
        """Whether a task that it has taken writes any of these addresses."""


class Watcher(Protocol):
    """A tape, for as long as it lives. Unlike a hook, it leaves queues as they are."""

    def before_task(self, touches: Sequence[Touch]) -> None: ...

    def before_host_access(self, touch: Touch, leaves: bool) -> None:
        """With `leaves` another library gets an array. Otherwise the program reads some numbers."""


hooks: list[Hook] = []
watchers: list[Watcher] = []
#: What records for the tape whose block this is, and whether tapes are to ignore the work here.
tape: ContextVar[Any] = ContextVar("tape", default=None)
unwatched: ContextVar[bool] = ContextVar("unwatched", default=False)
recorder: ContextVar[Recorder | None] = ContextVar("recorder", default=None)

_active, _listeners = events.active, trace.listeners
_installing = threading.RLock()


@locks.after_fork
def _renew_lock() -> None:
    global _installing
    _installing = threading.RLock()


def run(task: Task) -> None:
    """Runs a task to its end, after the queued work that it conflicts with."""
    if (taker := recorder.get()) is not None:
        return taker.add(task)
    command = task.command
    if _active and command.clear_at != (epoch := events.epoch):
        events.wait_for(command.touches)
        command.clear_at = epoch
    if hooks or _listeners or watchers or task.loans:
        run_through_hooks(task)
    else:
        command.run(task)


@contextmanager
def unrecorded() -> Iterator[None]:
    """Inside, tasks run even while a graph is being recorded."""
    token = recorder.set(None)
    try:
        yield
    finally:
        recorder.reset(token)


def run_unrecorded(task: Task) -> None:
    with unrecorded():
        run(task)


def submit(stream: Stream, task: Task, after: Sequence[Event], now: bool = False) -> Event:
    """Queues a task. Under a hook, or if the host has a part in it, it runs at once."""
    if recorder.get() is not None:
        raise LaunchError(
            "a queue cannot be used while a graph is being recorded",
            help="record plain launches, and then pass the graph to `queue.submit`",
        )
    if chaining.waits.get():
        chaining.catch_up()
    if now or hooks or not task.command.is_async:
        return stream.run_now(task, after, run_through_hooks)
    if task.loans:
        before_writes(task.loans)
    if watchers:
        _tell_watchers(task)
    return stream.enqueue(task, after)


def run_through_hooks(task: Task) -> None:
    """`run`, for a task that has nothing left to wait for."""
    if task.loans:
        before_writes(task.loans)
    if watchers:
        _tell_watchers(task)
    _through(tuple(hooks), task)


def _tell_watchers(task: Task) -> None:
    for watcher in () if unwatched.get() else tuple(watchers):
        watcher.before_task(task.command.touches)


def tell_of_host_access(touch: Touch, leaves: bool) -> None:
    """See `Watcher`. Call this only if there are `watchers`."""
    for watcher in () if unwatched.get() else tuple(watchers):
        watcher.before_host_access(touch, leaves)


class without_watchers:
    """A block whose work tapes ignore."""

    def __enter__(self) -> None:
        self._token = unwatched.set(True)

    def __exit__(self, *details: object) -> None:
        unwatched.reset(self._token)


def _through(remaining: Sequence[Hook], task: Task) -> None:
    if remaining:
        remaining[-1](task, lambda inner: _through(remaining[:-1], inner))
    elif _listeners and (label := task.label):
        with trace.record(label.kind, label.name, **label.facts):
            task.command.run(task)
    else:
        task.command.run(task)


@contextmanager
def intercept(hook: Hook) -> Iterator[None]:
    """Sends the tasks of all threads through `hook`. The last one installed is outermost.

    One whose attribute `is_outermost` is true stays outside those that come later. One with a
    method `before_host_access` also hears when the host itself uses an array.
    """
    # Other threads read the list meanwhile, and `sort` would show it to them empty.
    with _installing:
        inner = sum(not getattr(each, "is_outermost", False) for each in hooks)
        hooks.insert(len(hooks) if getattr(hook, "is_outermost", False) else inner, hook)
    try:
        yield
    finally:
        with _installing:
            hooks.remove(hook)


def is_unwatched() -> bool:
    """Whether the host may use any array at once, since no queue, graph or tool must know."""
    return not (_active or hooks or watchers or _listeners) and recorder.get() is None


def before_host_access(touch: Touch) -> None:
    """Waits until the host itself may make this touch."""
    if (taker := recorder.get()) is not None and taker.will_write(touch):
        raise LaunchError(
            "the host cannot use this array yet: what writes it has only been recorded",
            help="read it after `graph.run()`, and pass lanewise's arrays between the launches",
        )
    if hooks and (recording := tape.get()) is not None:
        recording.catch_up()
    for hook in tuple(hooks):
        if hasattr(hook, "before_host_access"):
            hook.before_host_access()
    if _active:
        events.wait_for([touch])


def may_access(touch: Touch) -> bool:
    """Waits as `before_host_access` does, but only tells whether that would raise nothing."""
    taker = recorder.get()
    return not (taker and taker.will_write(touch)) and (not _active or events.ends_well([touch]))
