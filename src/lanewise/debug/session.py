"""What `check` and `verify` share: taking over launches, and gathering what is found."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from lanewise.debug.sanitizer.findings import Findings, format_finding
from lanewise.errors import LanewiseError
from lanewise.gradients import recorder
from lanewise.jit.launch import Launch
from lanewise.runtime.memory.copying import assign
from lanewise.runtime.streams import dispatch
from lanewise.runtime.tasks import Task
from lanewise.support import debugging
from lanewise.support.frames import public

S = TypeVar("S", bound="Session")


class Session(ABC):
    """Examines the launches of all threads, one at a time, while its `with` block runs.

    A fault does not stop the block. When the block ends, the first fault is raised, and its text
    includes the others.
    """

    def __init__(self) -> None:
        self._findings = Findings()
        self._undo = ExitStack()
        self._is_examining = False
        self.launches = 0

    @property
    def errors(self) -> list[LanewiseError]:
        """The faults found so far."""
        return self._findings.errors

    @property
    def notes(self) -> list[str]:
        """Remarks on what is not a fault."""
        return self._findings.notes

    def __enter__(self: S) -> S:
        self._undo.enter_context(dispatch.intercept(self._hook))
        debugging.sessions.append(self)
        self._undo.callback(debugging.sessions.remove, self)
        return self

    @public
    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._undo.close()
        if error is None or isinstance(error, Exception):  # a fault may well be what caused it
            self._conclude()

    def _conclude(self) -> None:
        if self.errors:
            first, *others = self.errors
            first.help = "\n\n".join([first.help or "", *map(format_finding, others)])
            raise first

    def _hook(self, task: Task, proceed: Callable[[Task], None]) -> None:
        # A launch may run on copies, which would miss and then undo what another thread does.
        with recorder.hook_lock:
            self.launches += isinstance(task, Launch)
            if self._is_examining:  # it makes one of those copies
                proceed(task)
            elif isinstance(task, Launch) and not task.is_empty:
                try:
                    self._is_examining = True
                    self._examine(task, proceed)
                finally:
                    self._is_examining = False
            else:
                self._pass_on(task, proceed)

    def _pass_on(self, task: Task, proceed: Callable[[Task], None]) -> None:
        """Runs a task of the program's that is not a launch with work-items."""
        proceed(task)

    @abstractmethod
    def _examine(self, launch: Launch, proceed: Callable[[Launch], None]) -> None:
        """Does all that the launch would do, and adds to the findings."""


def take_results(launch: Launch, copy: Launch) -> None:
    """Copies the arrays that `copy` wrote back to the launch's own."""
    for word, array in launch.written.items():
        assign(array, copy.arrays[word])
