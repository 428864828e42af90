"""What the ops for PyTorch and JAX share: a user's function from Arrays to new Arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from lanewise.config import settings
from lanewise.errors import LaunchError
from lanewise.gradients.captures import ForwardCall, WatchedRun, check_repeats, check_unchanged
from lanewise.gradients.footprints import Footprint
from lanewise.gradients.recorder import is_in_op
from lanewise.gradients.replays import Script
from lanewise.gradients.tape import Tape
from lanewise.runtime import layout
from lanewise.runtime.array import Array
from lanewise.runtime.streams import dispatch
from lanewise.runtime.tasks import Task, Touch
from lanewise.support.frames import users_line
from lanewise.support.trace import listeners

#: The user's function, with all but its arrays bound.
Function = Callable[..., Any]
#: The same with its arrays bound too. It gives a list of its results.
_Call = Callable[[], list[Array]]

_MOST_SCRIPTS, _MOST_FAILURES = 64, 4  # of one op


def results(function: Function, arrays: Sequence[Array]) -> tuple[list[Array], bool]:
    """Calls the function. Gives the Arrays that it returns, and whether they were in a tuple."""
    token = is_in_op.set(True)
    try:
        returned = function(*arrays)
    finally:
        is_in_op.reset(token)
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


def watch(function: Function, arrays: Sequence[Array]) -> WatchedRun:
    """As `results`, but slower, with checks on what the function captures."""
    return WatchedRun(partial(_arrays, function), arrays)


def remember(function: Function, arrays: Sequence[Array]) -> tuple[list[Array], ForwardCall]:
    """The function's results, and what tells their backward pass whether it has changed."""
    footprint = Footprint(arrays)
    found = footprint.follow(partial(_arrays, function, arrays))
    footprint.note_kept_tables()
    return found, ForwardCall(footprint, [array.strides for array in arrays])


def _arrays(function: Function, arrays: Sequence[Array]) -> list[Array]:
    return results(function, arrays)[0]


def outline(function: Function, arrays: Sequence[Array]) -> tuple[list[Array], bool]:
    """As `results`, for arrays without values. The results have only their shapes and types."""
    token = dispatch.recorder.set(_Unknowns(arrays))
    try:
        return results(function, arrays)
    finally:
        dispatch.recorder.reset(token)


class _Unknowns:
    """Skips the work that depends on some arrays. The rest may fill a table that is kept."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self._unknown = [array._touch(writes=True) for array in arrays]
        self._skipped: list[Task] = []  # so that no other array gets their addresses

    def add(self, task: Task) -> None:
        if any(map(self._is_unknown, task.command.touches)):
            self._unknown += (touch for touch in task.command.touches if touch.writes)
            self._skipped.append(task)
        else:
            dispatch.run_unrecorded(task)

    def _is_unknown(self, touch: Touch) -> bool:
        return any(map(touch.conflicts, self._unknown))

    def will_write(self, touch: Touch) -> bool:
        if not self._is_unknown(touch):
            return False
        raise LaunchError(
            "an op's function reads an array's values here, which are not known while it is traced",
            users_line(),
            "let only shapes and plain arguments steer it, and leave the values to kernels",
        )


class BackwardPass:
    """Runs an op's function again, under a tape, or replays what the tape launched before."""

    def __init__(self) -> None:
        #: By the script of the function. One that has been seen only once has None.
        self._scripts: dict[Hashable, Script | None] = {}
        self._failures = 0  # the dry runs in a row that were of no use
        self._is_checked = False

    def __call__(
        self,
        function: Function,
        arrays: Sequence[Array],
        wanted: Sequence[bool],
        seeds: Sequence[Any],
        forward: ForwardCall | None,
    ) -> tuple[Array, ...]:
        """The gradients of the wanted arrays. A result whose seed is None does not count."""
        unshared, footprints = _unshared(arrays), list[Footprint]()

        def call() -> list[Array]:
            plain = partial(_arrays, function, unshared)
            if footprints or forward is None:
                return plain()
            footprints.append(Footprint(unshared))
            return footprints[0].follow(plain)

        if not (self._is_checked or dispatch.hooks or listeners or arrays[0].device.is_captured()):
            check_repeats(partial(watch, function, unshared))
            self._is_checked = True
        gradients = self._gradients(call, unshared, wanted, seeds)
        if forward is not None:
            check_unchanged(forward, footprints[0], partial(_arrays, function), arrays)
        return gradients

    def _gradients(
        self, call: _Call, arrays: Sequence[Array], wanted: Sequence[bool], seeds: Sequence[Any]
    ) -> tuple[Array, ...]:
        given = [*arrays, *(seed for seed in seeds if seed is not None)]
        by_tape = partial(_by_tape, call, arrays, wanted, seeds)
        if self._failures >= _MOST_FAILURES or dispatch.hooks or listeners:
            return by_tape()  # tools must see the tape's own launches
        self._failures += 1
        if not (forward := _dry_run(call, given)).can_replay:
            return by_tape()
        key = forward.key(), *wanted, *(seed is None for seed in seeds), settings.num_threads
        if (backward := self._scripts.get(key)) is not None:
            self._failures = 0
            return backward.replay(given)
        if key not in self._scripts:
            if len(self._scripts) >= _MOST_SCRIPTS:
                self._scripts.clear()
            self._scripts[key], self._failures = None, self._failures - 1
            return by_tape()
        with dispatch.intercept(backward := Script(given)):
            found = by_tape()
        backward.finish(found)
        if backward.can_replay:
            self._scripts[key], self._failures = backward, 0
        return found


def _dry_run(call: _Call, given: Sequence[Array]) -> Script:
    with dispatch.intercept(script := Script(given, is_dry=True)):
        try:
            script.finish(call())
        except BaseException:
            script.catch_up()
            raise
    script.drop_launches(given)
    return script


def _unshared(arrays: Sequence[Array]) -> list[Array]:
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


def _by_tape(
    call: _Call, arrays: Sequence[Array], wanted: Sequence[bool], seeds: Sequence[Any]
) -> tuple[Array, ...]:
    tape = Tape(*(array for array, is_wanted in zip(arrays, wanted, strict=True) if is_wanted))
    tape._recorder.is_for_op = True
    with tape:
        pairs = zip(call(), seeds, strict=True)
    counted = [(result, seed) for result, seed in pairs if seed is not None]
    return tape.gradient([result for result, _ in counted], [seed for _, seed in counted])


def read_only(array: Array) -> Array:
    form = array.dtype, array.shape, array.strides
    return Array(array._memory, array._address, *form, writable=False)
