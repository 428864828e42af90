"""What a GPU's streams take, and what a driver must offer for that."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from lanewise.errors import KernelError
from lanewise.runtime.backend import Memory
from lanewise.runtime.memory.strided import touch_of
from lanewise.runtime.streams import chaining
from lanewise.runtime.streams.batch import Batch, Replay
from lanewise.runtime.tasks import Command, Task, Touch


class Marker(ABC):
    """A point in a driver's stream."""

    @abstractmethod
    def wait(self) -> None: ...

    @abstractmethod
    def reached(self) -> bool: ...

    @abstractmethod
    def seconds_since(self, earlier: Any) -> float:
        """The time between two reached markers, by the device's clock."""


class DriverStream(ABC):
    """A CUDA stream, or an OpenCL command queue."""

    @abstractmethod
    def mark(self) -> Marker: ...

    @abstractmethod
    def wait(self) -> None:
        """Blocks until all that is in the stream is done."""

    @abstractmethod
    def wait_for(self, marker: Any) -> None:
        """Holds later work back until a marker is reached, without blocking the host."""

    @abstractmethod
    def copy(self, memory: Memory, offset: int, host: np.ndarray, to_device: bool) -> object:
        """Starts a copy. The result must be kept until the copy has ended."""


class Reporter(Protocol):
    """Where a task records its failures and prints."""

    def is_raised(self) -> bool:
        """Whether it has recorded any."""

    def deliver(self, task: Task) -> None:
        """Prints and raises what the finished task has recorded."""

    def release(self, task: Task) -> None:
        """As `deliver`, for the last time."""


class GpuCommand(Command):
    can_report = has_large_report = False
    #: A queue's latest timing of this command (see `stream`).
    sample: Any = None

    @abstractmethod
    def enqueue(self, task: Task, stream: Any, report: Any = None) -> Reporter | None:
        """Puts the work in a driver's stream. If it can fail or print, it does so in `report`.

        By default it takes a spare report, which `release` gives back.
        """

    def run(self, task: Task) -> None:
        device = self.device
        if device.join_libraries(task):
            return
        stream = device.own_stream
        outcome = self.enqueue(task, stream)
        if outcome is None and (owed := chaining.waits.get()) is not None:
            owed.add(stream.wait)
            return
        stream.wait()
        if outcome is not None:
            outcome.release(task)


class Transfer(GpuCommand):
    """A copy of contiguous bytes between the host and the device."""

    def __init__(self, device: Any, address: int, host: np.ndarray, to_device: bool) -> None:
        self.device, self._address, self._to_device = device, address, to_device
        self._host = touch_of(host, writes=not to_device)

    def _find_touches(self) -> Sequence[Touch]:
        end = self._address + self._host.high - self._host.low
        return self._host, Touch(self.device, self._address, end, self._to_device)

    def enqueue(self, task: Task, stream: Any, report: Any = None) -> None:
        memory, host = task.keep
        task.keep.append(stream.copy(memory, self._address - memory.address, host, self._to_device))

    def run(self, task: Task) -> None:
        memory, host = task.keep
        self.device.follow()
        move = self.device.write if self._to_device else self.device.read
        move(memory, self._address - memory.address, host)


class GpuBatch(GpuCommand, Batch):
    """Kernels whose reports are small. Each has one of its own, which all its runs share."""

    def __init__(self, device: Any, tasks: Sequence[Task]) -> None:
        super().__init__(device, tasks)
        commands: list[Any] = self.commands
        self._reports: list[Any] = [
            each.take_report() if each.can_report else None for each in commands
        ]
        self._checked = [at for at, report in enumerate(self._reports) if report]

    def enqueue(self, task: Task, stream: Any, report: Any = None) -> Reporter | None:
        assert isinstance(task, Replay)
        self._repeat(task.keep, task.times, stream)
        return self if self._checked else None

    def _repeat(self, tasks: Sequence[Any], times: int, stream: Any) -> None:
        for _ in range(times):
            for task, report in zip(tasks, self._reports, strict=True):
                task.command.enqueue(task, stream, report)

    def is_raised(self) -> bool:
        return any(self._reports[at].is_raised() for at in self._checked)

    def release(self, task: Task) -> None:
        self.deliver(task)

    def deliver(self, task: Task) -> None:
        first = None
        for at in self._checked:
            try:
                self._reports[at].deliver(task.keep[at])
            except KernelError as error:
                first = first or error
        if first is not None:
            raise first


class HostDrivenBatch(Batch):
    """The host waits for each step, so that prints come in order and large reports are shared."""

    is_async = False
