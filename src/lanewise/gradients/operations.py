"""What the ops for PyTorch and JAX share: a user's function from Arrays to new Arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from lanewise.config import settings
from lanewise.errors import LanewiseError, LaunchError
from lanewise.gradients.replays import Trace, Untraceable
from lanewise.gradients.tape import Tape
from lanewise.runtime import layout
from lanewise.runtime.array import Array
from lanewise.runtime.streams import dispatch
from lanewise.runtime.tasks import Task, Touch
from lanewise.support.frames import users_line
from lanewise.support.trace import listeners

#: The user's function, with all but its arrays bound.
Function = Callable[..., Any]

#: By the trace of a function. One that has been seen only once has None.
_backward_passes: dict[Hashable, Trace | None] = {}
_MOST_PASSES = 256


def results(function: Function, arrays: Sequence[Array]) -> tuple[list[Array], bool]:
    """Calls the function. Gives the Arrays that it returns, and whether they were in a tuple."""
    returned = function(*arrays)
    is_tuple = isinstance(returned, tuple | list)
    found = list(returned) if is_tuple else [returned]
    if not found or not all(isinstance(each, Array) for each in found):
        raise LaunchError(
            f"an op's function must return an Array or a tuple of them, and this one returned "
            f"{', '.join(type(each).__name__ for each in found) or 'nothing'}",
            users_line(),
            "make its results with lanewise.empty_like() or the like, and return them",
        )
    return found, is_tuple


def outline(function: Function, arrays: Sequence[Array]) -> tuple[list[Array], bool]:
    """As `results`, but no kernel runs: only the shapes and types of the results mean anything."""
    token = dispatch.recorder.set(_Nowhere())
    try:
        return results(function, arrays)
    finally:
        dispatch.recorder.reset(token)


class _Nowhere:
    def add(self, task: Task) -> None:
        pass

    def will_write(self, touch: Touch) -> bool:
        raise LaunchError(
            "an op's function reads an array's values here, which are not known while it is traced",
            users_line(),
            "let only shapes and plain arguments steer it, and leave the values to kernels",
        )


def gradients(
    function: Function, arrays: Sequence[Array], wanted: Sequence[bool], seeds: Sequence[Any]
) -> tuple[Array, ...]:
    """Runs the function again, under a tape. A result whose seed is None does not count.

    From the third time that the function does the same, the tape's launches are replayed.
    """
    arrays = _apart(arrays)
    given = [*arrays, *(seed for seed in seeds if seed is not None)]
    trace = _trace(function, arrays, given)
    if trace is None:
        return _by_tape(function, arrays, wanted, seeds)
    key = trace.key(), *wanted, *(seed is None for seed in seeds), settings.num_threads
    if (backward := _backward_passes.get(key)) is not None and backward.is_complete:
        return backward.replay(given)
    if backward is not None or key not in _backward_passes:
        if len(_backward_passes) >= _MOST_PASSES:
            _backward_passes.clear()
        _backward_passes.setdefault(key)
        return _by_tape(function, arrays, wanted, seeds)
    with dispatch.intercept(backward := Trace(given)):
        found = _by_tape(function, arrays, wanted, seeds)
    backward.finish(found)
    _backward_passes[key] = backward
    return found


def _apart(arrays: Sequence[Array]) -> list[Array]:
    """The arrays, with copies of those whose elements may share memory.

    A tape gives the gradient of memory. A framework wants that of each element of each argument,
    and itself adds up those that are the same.
    """
    found: list[Array] = []
    touches: list[Touch] = []
    for array in arrays:
        touch = array._touch(writes=True)
        repeats = layout.may_self_overlap(array._shape, array._strides, array._dtype.itemsize)
        if repeats or any(map(touch.conflicts, touches)):
            with dispatch.without_watchers():
                array = read_only(array.copy())
        else:
            touches.append(touch)
        found.append(array)
    return found


def _trace(function: Function, arrays: Sequence[Array], given: Sequence[Array]) -> Trace | None:
    """What the function would launch, if it can be told and no tool has to see the launches."""
    if dispatch.hooks or listeners or dispatch.recorder.get() is not None:
        return None
    token = dispatch.recorder.set(trace := Trace(given))
    try:
        trace.finish(results(function, arrays)[0])
    except (Untraceable, LanewiseError):
        return None
    finally:
        dispatch.recorder.reset(token)
    return trace if trace.is_complete else None


def _by_tape(
    function: Function, arrays: Sequence[Array], wanted: Sequence[bool], seeds: Sequence[Any]
) -> tuple[Array, ...]:
    tape = Tape(*(array for array, is_wanted in zip(arrays, wanted, strict=True) if is_wanted))
    tape._recorder.is_for_op = True
    with tape:
        pairs = zip(results(function, arrays)[0], seeds, strict=True)
    counted = [(result, seed) for result, seed in pairs if seed is not None]
    return tape.gradient([result for result, _ in counted], [seed for _, seed in counted])


def read_only(array: Array) -> Array:
    form = array.dtype, array.shape, array.strides
    return Array(array._memory, array._address, *form, writable=False)
