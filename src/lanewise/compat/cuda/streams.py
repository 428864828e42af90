"""Streams and events, on our queues.

A queue also waits for the work of others that touches its arrays, which covers what CUDA's default
stream promises.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from lanewise.compat.cuda.devices import current_device, synchronize
from lanewise.errors import LaunchError
from lanewise.jit.queue import Queue
from lanewise.runtime.backend import Device
from lanewise.runtime.streams import dispatch
from lanewise.runtime.streams.events import Event
from lanewise.runtime.tasks import Task
from lanewise.support.frames import public

__all__ = [
    "default_stream",
    "event",
    "event_elapsed_time",
    "external_stream",
    "legacy_default_stream",
    "per_thread_default_stream",
    "stream",
]


class CudaStream:
    """Work that runs in order. With no queue, each piece is done when its call returns."""

    def __init__(self, device: Device, is_queued: bool, handle: int = 0) -> None:
        self.device, self.handle = device, handle  # the handle is another library's stream
        self.queue = Queue(device) if is_queued else None

    def start(self, task: Task, waits: bool) -> None:
        if self.queue is not None and not waits:
            dispatch.submit(self.queue._stream, task, ())
            return
        if self.handle:
            self.device.follow(self.handle)
        dispatch.run(task)

    def mark(self, after: Event | None = None) -> Event | None:
        """An event for the work so far, if there may be some. Later work waits for `after`."""
        if self.queue is not None:
            return self.queue._take(self.queue._nothing(), [after] if after else [])
        if after:
            after.wait()
        return None

    @public
    def synchronize(self) -> None:
        if self is _default(self.device):
            synchronize()
        elif self.queue is not None:
            self.queue.wait()
        elif self.handle:
            self.device.follow(self.handle)
            self.device.finish()

    @contextmanager
    def auto_synchronize(self) -> Iterator[CudaStream]:
        yield self
        self.synchronize()

    def add_callback(self, callback: Callable[..., Any], arg: Any = None) -> None:
        """Waits for the work so far, and calls `callback(stream, 0, arg)`."""
        self.synchronize()
        callback(self, 0, arg)

    def async_done(self) -> Any:
        """A future for `asyncio`, whose result is this stream once the work so far has ended."""
        import asyncio

        marker = self.mark()

        def wait() -> CudaStream:
            if marker:
                marker.wait()
            return self

        return asyncio.get_running_loop().run_in_executor(None, wait)

    def __repr__(self) -> str:
        return f"<CUDA stream on {self.device}>"


@cache
def _default(device: Device) -> CudaStream:
    """On the host, nothing is gained by going on while all the cores run a kernel."""
    return CudaStream(device, is_queued=not device.is_host)


def as_stream(given: Any) -> CudaStream:
    if type(given) is CudaStream:
        return given
    if given:
        raise LaunchError(
            f"{given!r} is not a stream",
            help="pass 0, `cuda.stream()`, or `cuda.external_stream(handle)` for another library's",
        )
    return _default(current_device())


def default_stream() -> CudaStream:
    return _default(current_device())


legacy_default_stream = per_thread_default_stream = default_stream


def stream() -> CudaStream:
    return CudaStream(current_device(), is_queued=True)


def external_stream(ptr: int) -> CudaStream:
    return CudaStream(current_device(), is_queued=False, handle=ptr) if ptr else default_stream()


class CudaEvent:
    """A place in a stream. One that is timed waits when it is recorded, to read the clock."""

    def __init__(self, timing: bool = True) -> None:
        self._is_timed = timing
        self._marker: Event | None = None
        self._time: float | None = None

    @public
    def record(self, stream: Any = 0) -> None:
        if self._is_timed:
            as_stream(stream).synchronize()
            self._time = time.perf_counter()
        else:
            self._marker = as_stream(stream).mark()

    def query(self) -> bool:
        return self._marker is None or self._marker.done

    @public
    def synchronize(self) -> None:
        if self._marker:
            self._marker.wait()

    @public
    def wait(self, stream: Any = 0) -> None:
        """Holds the stream's later work back until this event."""
        if self._marker:
            as_stream(stream).mark(after=self._marker)

    @public
    def elapsed_time(self, evtend: CudaEvent) -> float:
        """The milliseconds from this event to a later one."""
        if self._time is None or evtend._time is None:
            raise LaunchError(
                "an event has no time", help="make both with `timing=True`, and record them"
            )
        return 1000 * (evtend._time - self._time)


event, event_elapsed_time = CudaEvent, CudaEvent.elapsed_time
