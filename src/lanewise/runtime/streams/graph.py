"""Graphs: launches and copies that are recorded once, and run many times."""

from __future__ import annotations

import operator
from contextvars import Token

from lanewise.errors import LaunchError
from lanewise.runtime.streams import dispatch
from lanewise.runtime.streams.batch import Batch, Replay
from lanewise.runtime.streams.ledger import Ledger
from lanewise.runtime.tasks import Loan, Task, Touch
from lanewise.support import trace
from lanewise.support.frames import public


class Graph:
    """Records the launches, copies and algorithms of its `with` block, in place of running them.

    It keeps their arrays alive. Their scalars and captured values are fixed when they are recorded.
    """

    def __init__(self) -> None:
        self._recording = _Recording()
        self._token: Token | None = None
        self._is_broken = False
        self._batch: Batch | None = None

    @public
    def __enter__(self) -> Graph:
        if self._token is not None:
            raise LaunchError("this graph is already being recorded", help="make another graph")
        self._recording.tasks = self._recording.tasks.copy()  # a queue may hold the old list
        self._token, self._batch = dispatch.recorder.set(self._recording), None
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        assert self._token is not None
        dispatch.recorder.reset(self._token)
        self._token = None
        self._is_broken |= kind is not None

    def __len__(self) -> int:
        """The number of launches and copies that were recorded."""
        return len(self._recording.tasks)

    def __repr__(self) -> str:
        return f"<Graph of {len(self)} launches and copies>"

    @public
    def run(self, times: int = 1) -> None:
        """Runs all that was recorded, so many times over, and returns when the results are ready.

        As in a queue, the launches after one that fails still run. The first error is raised.
        """
        if (task := self._task(times)) is not None:
            dispatch.run(task)

    def _task(self, times: int) -> Replay | None:
        """What runs the graph, or None if it is empty."""
        if self._token is not None:
            raise LaunchError(
                "this graph is still being recorded", help="run it after its `with` block"
            )
        if self._is_broken:
            raise LaunchError(
                "an error cut the recording of this graph short", help="record a new graph"
            )
        if not hasattr(times, "__index__") or operator.index(times) < 0:
            raise LaunchError(f"`times` is {times!r}", help="pass a whole number from 0 up")
        tasks = self._recording.tasks
        if not tasks:
            return None
        if dispatch.hooks or trace.listeners:
            return Replay(_Watched(tasks[0].command.device, tasks), tasks, operator.index(times))
        self._batch = self._batch or tasks[0].command.device.batch(tasks)
        task = Replay(self._batch, tasks, operator.index(times))
        task.loans = self._recording.loans
        return task


class _Watched(Batch):
    """A batch whose tasks each go through the tools that are on."""

    is_async = False

    def _step(self, task: Task) -> None:
        dispatch.run_through_hooks(task)


class _Recording:
    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self.loans: list[Loan] | None = None
        self._written = Ledger()

    def add(self, task: Task) -> None:
        command = task.command
        if isinstance(task, Replay):
            for inner in task.keep * task.times:
                self.add(inner)
            return
        if self.tasks and (device := self.tasks[0].command.device) is not command.device:
            raise LaunchError(
                f"this graph runs on {device}, and this work is for {command.device}",
                help="record a graph for each device",
                devices=(device, command.device),
            )
        self.tasks.append(task)
        if task.loans is not None:
            self.loans = [*(self.loans or ()), *task.loans]
        for touch in command.touches:
            if touch.writes and touch.low < touch.high:
                self._written.use(touch)

    def will_write(self, touch: Touch) -> bool:
        return bool(self._written.conflicts(touch))
