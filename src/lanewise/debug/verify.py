"""`lanewise.verify`: compares launches with the reference interpreter."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from lanewise.backends.interp.machine import UNCHECKED_HELP
from lanewise.debug.session import Session, take_results
from lanewise.debug.verifier import reproducer
from lanewise.debug.verifier.blame import blame_compiler, blame_kernel, blame_python
from lanewise.debug.verifier.outcomes import Outcome
from lanewise.debug.verifier.reference import Reference
from lanewise.errors import BarrierError, LanewiseError, RaceError
from lanewise.jit.launch import Launch


def verify(folder: str | os.PathLike[str] | None = ".") -> Verify:
    """A context manager that compares every launch in its block with the reference interpreter.

    Both run on copies of the arguments, and the program goes on with the device's results.
    Mismatches are gathered in `errors`, one per kernel, and the first is raised when the block
    ends.

    Args:
        folder: Where to write a script that reproduces a fault of lanewise. None writes none.

    Raises:
        RaceError: The kernel has a race. If the results agree, only its first launch over each
            index space is searched for one.
        UninitializedError: The results differ, and the kernel reads memory that it never wrote.
        InternalError: The kernel is sound. `culprit` names the pass or the back end at fault,
            and `reproducer` is the path of the script.
        LanewiseError: The kernel is sound, and device `python` computes it by other rules.
    """
    return Verify(None if folder is None else Path(folder).absolute())


class Verify(Session):
    def __init__(self, folder: Path | None) -> None:
        super().__init__()
        self._folder = folder

    def _examine(self, launch: Launch, proceed: Callable[[Launch], None]) -> None:
        # Another thread may be using NumPy on other elements of the host's arrays.
        start = launch.copied() if launch.device.is_host else launch
        reference = Reference(start)
        outcome = reference.outcome
        if _is_defined(outcome.error):
            outcome = Outcome.of(start.copied(), proceed)
            self._compare(reference, outcome)
        if start is launch:
            take_results(launch, outcome.copy)
        else:
            _take_changes(launch, start, outcome.copy)
        sys.stdout.write(outcome.printed)
        if outcome.error:
            raise outcome.error

    def _compare(self, reference: Reference, outcome: Outcome) -> None:
        launch, findings = reference.launch, self._findings
        kernel = reference.kernel.name, reference.kernel.span
        difference = reference.difference(outcome)
        for array, reason in sorted(reference.uncompared.items()):
            if findings.is_new(kernel, array):
                findings.add(f"`{array}` of kernel `{kernel[0]}` was not compared: {reason}")
        if difference and findings.is_new(kernel, launch.device):
            message = (
                f"kernel `{kernel[0]}` gives a wrong result on {launch.device}\n  {difference}"
            )
            blame_device = blame_compiler if launch.is_compiled else blame_python
            error = blame_kernel(reference, message) or blame_device(reference, message)
            if hasattr(error, "culprit") and self._folder:
                reproducer.write(launch, error, self._folder)
            findings.add(error)
        elif not difference and findings.is_new(kernel, launch.global_size, launch.local_size):
            # Lanes and the interpreter both run in lockstep, so they can lose the same updates.
            message = f"kernel `{kernel[0]}` agrees with the reference, but only by luck"
            race = blame_kernel(reference, message)
            if isinstance(race, RaceError) and findings.is_new(kernel, launch.device):
                findings.add(race)


def _take_changes(launch: Launch, start: Launch, end: Launch) -> None:
    """Writes to the launch's arrays only the bytes that differ between two copies of them."""
    for word in launch.written:
        own, old, new = (
            each.arrays[word]._numpy()[..., None].view(np.uint8) for each in (launch, start, end)
        )
        np.copyto(own, new, where=new != old)


def _is_defined(error: LanewiseError | None) -> bool:
    """Whether the launch is free of undefined behaviour, on which a device might crash or hang."""
    return not (isinstance(error, BarrierError) or (error and error.help == UNCHECKED_HELP))
