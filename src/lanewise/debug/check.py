"""`lanewise.check`: runs launches under the sanitizer."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.backends.interp.invocation import Invocation
from lanewise.debug.sanitizer.empty import EmptyMemory
from lanewise.debug.sanitizer.run import sanitize
from lanewise.debug.session import Session, take_results
from lanewise.errors import KernelError
from lanewise.frontend.arrayvalues.state import Room
from lanewise.jit.launch import Launch
from lanewise.runtime.array import on_empty
from lanewise.runtime.devices import get_device
from lanewise.runtime.memory.strided import Strided
from lanewise.runtime.tasks import Task
from lanewise.support import trace
from lanewise.support.frames import warn


def check() -> Check:
    """A context manager that runs every launch in its block under the sanitizer.

    Launches are interpreted, whatever their device, and give their usual results. A bad index or
    a divergent barrier raises from its launch, as always. Races and reads of unwritten memory
    are gathered in `errors`, and the first is raised when the block ends. If there is none, each
    8 or 16-bit result that wrapped and was then used in full gives a `RuntimeWarning`.

    Raises:
        RaceError: Two work-items used one element with nothing to order them.
        UninitializedError: A work-item read local, private or `empty` memory before any write.
    """
    return Check(EmptyMemory())


class Check(Session):
    def __init__(self, empty: EmptyMemory) -> None:
        super().__init__()
        self._empty = empty

    def __enter__(self) -> Check:
        on_empty.append(self._empty.add)
        self._undo.callback(on_empty.remove, self._empty.add)
        return super().__enter__()

    def _conclude(self) -> None:
        super()._conclude()
        for note in () if self._findings.announce else self._findings.warnings:
            warn(note)

    def _pass_on(self, task: Task, proceed: Callable[[Task], None]) -> None:
        """Follows unwritten elements through a copy, at the step that writes its target."""
        if task.copies is None:
            return proceed(task)
        target, source = task.copies
        if not isinstance(target, Strided) or not any(
            map(target._touch(writes=False).conflicts, task.command.touches)
        ):
            return proceed(task)
        flags = self._empty.before_copy(source)
        proceed(task)
        self._empty.after_copy(target, source.dtype, flags)

    def _examine(self, launch: Launch, proceed: Callable[[Launch], None]) -> None:
        kernel = launch.ir
        unwritten = self._empty.flags(launch.device, Invocation(kernel, launch.words))
        on_host = launch if launch.device.is_host else launch.copied(get_device("interp"))
        label = launch.label
        try:
            with trace.record(label.kind, label.name, **label.facts):
                sanitize(Invocation(kernel, on_host.words), self._findings, unwritten)
        except KernelError as error:
            if not Room.to_fit(error):  # a `prange` loop then starts again with more room
                self._findings.raised(error)
            raise
        finally:
            if on_host is not launch:
                take_results(launch, on_host)
