"""Checks on what an op's function uses beside its arguments, which its framework cannot see."""

from __future__ import annotations

import threading
import zlib
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from lanewise.errors import GradientError, Span
from lanewise.jit.launch import Launch
from lanewise.runtime.array import Array
from lanewise.runtime.memory.copying import AnyArray, to_host
from lanewise.runtime.memory.strided import lender_of
from lanewise.runtime.streams import dispatch
from lanewise.runtime.tasks import Task
from lanewise.support.frames import users_line

_ROUNDING = 0.01  # the share of a result's size that the order of atomics may account for


class WatchedRun:
    """One call of an op's function. It refuses a captured tensor that needs a gradient."""

    def __init__(self, call: Callable[[], list[Array]]) -> None:
        self._thread = threading.get_ident()
        #: For each task: the user's line, its code and numbers, and other libraries' arrays.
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
            foreign = [x for x in arrays if isinstance(x, np.ndarray) or x._memory.is_foreign]
            self._inputs.append((users_line(), numbers, foreign))
        proceed(task)

    def check_repeats(self, earlier: WatchedRun) -> None:
        """Refuses a function that gave its kernels other inputs this time, and got other results.

        Neither is enough alone: a counter may do no harm, and a result may have unset elements.
        """
        if all(map(_are_close, self.results, earlier.results)):
            return
        for (line, numbers, arrays), (_, before, others) in zip(
            self._inputs, earlier._inputs, strict=False
        ):
            if numbers != before or _checksums(arrays) != _checksums(others):
                raise GradientError(
                    "this uses other values each time that the op's function runs, so the "
                    "backward pass, which runs it again, would give a wrong gradient",
                    line,
                    "choose seeds and random numbers outside the op, and pass them as arguments",
                )


def _are_close(one: Array, other: Array) -> bool:
    with np.errstate(all="ignore"):
        a, b = (to_host(x).astype(np.result_type(x.dtype, np.float32)) for x in (one, other))
        size = np.abs(a).max(initial=0, where=np.isfinite(a))
        return a.shape == b.shape and np.allclose(a, b, 0, _ROUNDING * size, equal_nan=True)


def _checksums(arrays: Sequence[AnyArray]) -> list[int]:
    return [zlib.crc32((x if isinstance(x, np.ndarray) else to_host(x)).tobytes()) for x in arrays]
