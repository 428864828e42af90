"""Checks on what an op's function uses beside its arguments, which its framework cannot see."""

from __future__ import annotations

import threading
import zlib
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from lanewise.errors import GradientError, Span
from lanewise.jit.launch import Launch
from lanewise.runtime.array import Array
from lanewise.runtime.backend import memory_numbers
from lanewise.runtime.memory.copying import AnyArray, to_host
from lanewise.runtime.memory.strided import lender_of
from lanewise.runtime.streams import dispatch
from lanewise.runtime.tasks import Task
from lanewise.support.frames import users_line


class WatchedRun:
    """One call of an op's function. It refuses a captured tensor that needs a gradient."""

    def __init__(self, call: Callable[[], list[Array]]) -> None:
        self._thread, self._start = threading.get_ident(), next(memory_numbers)
        #: For each task: the user's line, its code and numbers, and the arrays from outside.
        self._inputs: list[tuple[Span | None, Hashable, list[AnyArray]]] = []
        with dispatch.intercept(self._note):
            self.results = call()

    def _note(self, task: Task, proceed: Callable[[Task], None]) -> None:
        numbers: Hashable = None
        arrays: list[AnyArray] = [task.copies[1]] if task.copies else []
        if isinstance(task, Launch):
            words = np.frombuffer(task.words, np.int64)
            numbers = task.variant, np.delete(words, [*task.arrays]).tobytes()
            arrays = [*task.arrays.values()]
        if threading.get_ident() == self._thread:
            if any(getattr(lender_of(array), "requires_grad", False) for array in arrays):
                raise GradientError(
                    "this tensor requires a gradient, and would get none, since it is not an "
                    "argument of the op",
                    users_line(),
                    "pass it as an argument, or use `tensor.detach()` if it is a constant",
                )
            self._inputs.append((users_line(), numbers, [*filter(self._is_from_outside, arrays)]))
        proceed(task)

    def _is_from_outside(self, array: AnyArray) -> bool:
        """Whether it is another library's, or older than this call."""
        if isinstance(array, np.ndarray):
            return True
        return array._memory.is_foreign or array._memory.number < self._start

    def inputs(self) -> list[tuple[Span | None, Hashable, list[int]]]:
        """What each task was given. Ask before the next call, which may refill the same arrays."""
        return [(line, numbers, _checksums(arrays)) for line, numbers, arrays in self._inputs]


def check_repeats(run: Callable[[], WatchedRun]) -> None:
    """Refuses a function that gives its kernels other inputs each time, and gets other results.

    Neither is enough alone: a counter may do no harm, and a result may have unset elements or
    depend on the order of atomics. Close results prove nothing, as for a mean of random numbers.
    """
    if _checksums(run().results) == _checksums((second := run()).results):
        return
    for (line, *inputs), (_, *others) in zip(second.inputs(), run().inputs(), strict=False):
        if inputs != others:
            raise GradientError(
                "this uses other values each time that the op's function runs, so the "
                "backward pass, which runs it again, would give a wrong gradient",
                line,
                "choose seeds and random numbers outside the op, and pass them as arguments",
            )


def _checksums(arrays: Sequence[AnyArray]) -> list[int]:
    return [zlib.crc32((x if isinstance(x, np.ndarray) else to_host(x)).tobytes()) for x in arrays]
