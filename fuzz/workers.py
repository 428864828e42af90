"""Runs the compiler in another process, so that a crash or a hang is a finding like any other."""

from __future__ import annotations

import multiprocessing
import signal
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from fuzz.running import Setup
from fuzz.verdicts import Finding, raised
from lanewise.config import settings

_RESTART_AFTER = 2000  # tasks, since drivers keep something of every kernel that they load


class Worker:
    """A process that starts when it is needed, and again after it has died."""

    def __init__(self, patience: float) -> None:
        self.patience = patience
        self._process: Any = None
        self._tasks = 0

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """The result of `function(*args, announce)`, or a finding if it never gives one.

        The function announces each target as it starts on it, so that the right one is blamed.
        """
        self._tasks += 1
        if self._tasks % _RESTART_AFTER == 0:
            self._stop()
        if self._process is None:
            self._start()
        target = Setup("python")
        try:
            self._pipe.send((function, args))
            while self._pipe.poll(self.patience):
                message = self._pipe.recv()
                if not isinstance(message, Setup):
                    return message
                target = message
            finding = Finding(target, "hangs", f"no answer in {self.patience} s")
        except (EOFError, OSError):
            self._process.join(self.patience)
            finding = Finding(target, "crashes", f"exit status {self._process.exitcode}")
        self._stop()
        return finding

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()
        self._pipe.recv()

    def _stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends us
    settings.verify_ir, settings.cache_dir = True, None
    settings.num_threads = settings.num_threads or 2
    warnings.simplefilter("ignore", SyntaxWarning)  # Python's own, about mangled kernels
    warnings.filterwarnings("error", ".* has a race")  # no generated program has one
    warnings.filterwarnings("ignore", ".* arithmetic wraps")  # many do, on purpose
    pipe.send("ready")
    while True:
        try:
            function, args = pipe.recv()
        except EOFError:
            return
        try:
            result = function(*args, pipe.send)
        except Exception as error:
            result = raised(Setup("python"), error)
        pipe.send(result)
