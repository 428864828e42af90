"""A GPU's queue: it learns from markers in the driver's stream which tasks have ended.

The two markers that time a task cost nearly as much as its launch. So in a long burst, a launch
gets none if it repeats the work of an earlier one, and the program has dropped that one's event.
It then reports the earlier one's time.
"""

from __future__ import annotations

import weakref
from collections import deque
from typing import Any, NamedTuple

from lanewise.backends.gpu.commands import DriverStream, Marker
from lanewise.backends.gpu.program import GpuLaunch
from lanewise.errors import DeviceError
from lanewise.runtime.streams.events import Event, Stream
from lanewise.runtime.tasks import Task
from lanewise.support import trace

_ALWAYS_TIMED = 16  # the first tasks after a wait
_MOST_UNTIMED = 255  # in a row

_listeners = trace.listeners


class _Sample(NamedTuple):
    """The latest timed run of a command."""

    words: bytes
    timing: tuple[Marker, Marker]
    event: weakref.ref[Event]
    #: That of the run before. `event = queue.submit(...)` in a loop has let go of it by now.
    older_event: weakref.ref[Event]


def _does_same_work(launch: Any, words: bytes) -> bool:
    steering = launch.command.program.steering
    return steering(launch.words) == steering(words)


class GpuStream(Stream):
    def __init__(self, device: Any, driver_stream: DriverStream) -> None:
        self._driver_stream = driver_stream
        super().__init__(device)

    def _reset(self) -> None:
        super()._reset()
        #: Each marker, with the number of the last task before it.
        self._markers: deque[tuple[int, Marker]] = deque()
        self._timed = self._may_skip = 0
        self._own_work = -1

    def _start(self, task: Task, event: Event) -> None:
        device, stream = self.device, self._driver_stream
        command: Any = task.command
        if task.loans is not None and device.join_libraries(task):
            task.timing = 0.0  # it was captured
            self._deactivate()
            return
        if self._own_work != device.own_work:
            self._own_work = device.own_work
            stream.wait_for(device.own_stream.mark())
        sample = command.sample
        may_skip = self._may_skip and sample and sample.older_event() is None
        if may_skip and (sample.words == task.words or _does_same_work(task, sample.words)):
            self._may_skip -= 1
            task.report, task.timing = command.repeat(task, stream), sample.timing
            self.pending.append(task)
            return

        began = stream.mark()
        task.report = command.enqueue(task, stream)
        self.pending.append(task)
        task.timing = began, self._marker_after(task.number)
        if isinstance(command, GpuLaunch):
            own = weakref.ref(event)
            command.sample = _Sample(task.words, task.timing, own, sample.event if sample else own)
        self._timed += 1
        self._may_skip = _MOST_UNTIMED if self._timed >= _ALWAYS_TIMED and not _listeners else 0
        if self._timed >= _ALWAYS_TIMED:
            self.poll()

    def _follow(self, stream: Stream, number: int) -> None:
        if isinstance(stream, GpuStream) and stream.device is self.device:
            with stream.lock:
                marker = stream._marker_after(number)
            if marker is not None:
                self._driver_stream.wait_for(marker)
        else:
            stream.wait_until(number)

    def _marker_after(self, number: int) -> Any:
        """A marker that the pending tasks up to that number lie before. None if there are none."""
        if not self.pending or self.pending[0].number > number:
            return None
        found, last = None, min(number, self.pending[-1].number)
        for before, marker in reversed(self._markers):
            if before < last:
                break
            found = marker
        if found is None:
            found = self._driver_stream.mark()
            self._markers.append((self.pending[-1].number, found))
        return found

    def poll(self, number: int = -1) -> None:
        with self.lock:
            self._marker_after(number)
            while self._markers:
                last, marker = self._markers[0]
                try:
                    if not marker.reached():
                        return
                    self._retire_through(last, None)
                except DeviceError as error:
                    self._retire_through(last, error)
                self._markers.popleft()

    def _retire_through(self, last: int, device_error: DeviceError | None) -> None:
        pending = self.pending
        while pending and (task := pending[0]).number <= last:
            report, task.report = task.report, None
            try:
                if device_error is not None:
                    self.fail(task, device_error)
                elif report is not None:
                    report.release(task)
            except Exception as error:
                self.fail(task, error)
            self.retire(task)

    def wait_until(self, number: int) -> None:
        with self.lock:
            marker, self._timed, self._may_skip = self._marker_after(number), 0, 0
        if marker is not None:
            try:
                marker.wait()
            except DeviceError:  # `poll` gives it to the tasks
                self.poll()
                if self._marker_after(number) is marker:
                    raise
            self.poll()

    def seconds(self, task: Task) -> float:
        began, ended = task.timing
        ended.wait()  # it may be a sample from another queue
        return ended.seconds_since(began)
