"""Turns the launches and copies of a tape's block into steps, and follows each array's status."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from lanewise.errors import GradientError
from lanewise.gradients.blocks import ALIGNMENT, Allocation, Place, View
from lanewise.gradients.history import History
from lanewise.gradients.moves import copy_launch
from lanewise.gradients.plans import Plan
from lanewise.gradients.steps import LaunchStep, Places, Rule, RuleStep, Step
from lanewise.gradients.transform.activity import VARIED, Refusal, Status, worst
from lanewise.ir.types import Type
from lanewise.jit.launch import Launch
from lanewise.runtime.array import Array, allocate, copy_of
from lanewise.runtime.backend import Memory
from lanewise.runtime.memory.strided import Strided, numpy_view, touch_of
from lanewise.runtime.streams import dispatch
from lanewise.runtime.tasks import Task, Touch
from lanewise.support import locks
from lanewise.support.frames import users_line

_DETACH = "if no gradient is to flow through it, take `lanewise.detach(array)` first"

#: Whether a framework's op is running its function here.
is_in_op: ContextVar[bool] = ContextVar("is_in_op", default=False)
#: The task that one tape is handing on to the hooks after it, which may be other threads' tapes.
_handed_on: ContextVar[Task | None] = ContextVar("handed_on", default=None)
#: One lock serves all tapes, and `check` and `verify`, since the work of each passes through the
#: others. Use it as `recorder.hook_lock`: a fork replaces it.
hook_lock = threading.RLock()


@locks.after_fork
def _renew_lock() -> None:
    global hook_lock
    hook_lock = threading.RLock()


class Recorder:
    """Memory is *foreign* if another library can write it. What is needed of that is copied as
    soon as it has been used, or if it is varied, when the recording ends.

    It sees the tasks of all threads, since its block may hand work to them.
    """

    is_outermost = True  # of the hooks: a tool may run a launch in its own way

    def __init__(self, limit: int | None) -> None:
        self.history, self._has_limit = History(limit), limit is not None
        #: Promises that no other library writes its memory, and that nobody reads the results. So
        #: a step is put off until something may depend on it, and the last one never runs.
        self.is_for_op = False
        self._numbers: dict[int, tuple[Any, Array]] = {}  # by their ids
        self._put_off: list[Callable[[], object]] = []
        self._allocations: WeakKeyDictionary[Memory, Allocation] = WeakKeyDictionary()
        #: The foreign memory that has a status. Other arrays over the same addresses share it.
        self._foreign: dict[Memory, Allocation] = {}
        self._blank: WeakSet[Memory] = WeakSet()  # new, and not written yet
        #: Why nothing that is computed from now on has a gradient that can be trusted.
        self.lost: Refusal | None = None
        self._is_closed = False

    # Naming memory

    def find(self, array: Strided) -> tuple[View, Place] | None:
        """An array in the terms of the tape, if it knows that memory."""
        memory = array._memory
        if memory.is_foreign and not (self._is_closed and memory in self._allocations):
            if memory in self._foreign:
                return _placed(array, self._foreign[memory], memory)
            touch = array._touch(writes=True)
            known = () if memory.stands_in else self._foreign
            homes = [x for x in known if x.address < touch.high and _meets(x, touch)]
            if not homes:
                return None
            memory = homes[0]
            home = _whole(memory)
            if len(homes) > 1 or touch.low < home.low or home.high < touch.high:
                raise GradientError(
                    "this array shares only some of its memory with one that the tape follows",
                    users_line(),
                    "make one Array of the whole, and take views of that",
                )
        allocation = self._allocations.get(memory)
        return None if allocation is None else _placed(array, allocation, memory)

    def _name(self, arrays: Sequence[Array]) -> tuple[list[View], dict[Allocation, Place]]:
        """Views of the arrays of one step. Constant foreign memory gets a new name each time."""
        views: list[View] = []
        places: dict[Allocation, Place] = {}
        unknown = [x._memory for x in arrays if x._memory.is_foreign and not self.find(x)]
        passing = _joined(unknown) if unknown else {}
        names = {memory: Allocation(memory) for memory in passing.values()}
        for array in arrays:
            memory = passing.get(array._memory, array._memory)
            if memory.is_foreign:
                found = self.find(array) or _placed(array, names[memory], memory)
            else:
                if (allocation := self._allocations.get(memory)) is None:
                    allocation = self._allocations[memory] = Allocation(memory)
                found = _placed(array, allocation, memory)
            views.append(found[0])
            places[found[0].allocation] = found[1]
        return views, places

    def watch(self, array: Array) -> View:
        """Makes an array's floats varied."""
        (view,), places = self._name([array])
        for type, part in view.numbers():
            if type.is_float:
                self._set_status(part, type, VARIED, places[view.allocation].memory)
        return view

    def made(self, memory: Memory) -> None:
        """Hears of a new array. It is blank only if the tape will see what first writes it."""
        with hook_lock:
            self.history.own.add(memory)
            if not (dispatch.unwatched.get() or memory in self._allocations):
                self._blank.add(memory)

    # Statuses

    def status(self, view: View, type: Type) -> Status:
        """That of the numbers that a kernel finds in a view, through a buffer of this type."""
        statuses = view.allocation.statuses
        for other in statuses.keys() - {type}:
            own = _numbers(view, type)
            theirs = (part for x in view.allocation.views[other] for part in _numbers(x, other))
            if any(_share_bytes(mine, part) for part in theirs for mine in own):
                message = f"{other} numbers are used as {type} here, which has no derivative"
                return Refusal(message, users_line(), _DETACH)
        return statuses.get(type)

    def _set_status(self, view: View, type: Type, status: Status, memory: Memory) -> None:
        allocation = view.allocation
        if status is not None:
            old = allocation.statuses.get(type)
            allocation.statuses[type] = status if old is None else worst([old, status])
            allocation.views.setdefault(type, set()).add(view)
            if memory.is_foreign:
                self._foreign[memory] = self._allocations[memory] = allocation

    def _has_status(self, array: Strided | np.ndarray) -> bool:
        found = isinstance(array, Strided) and self.find(array)
        return bool(found and found[0].allocation.statuses)

    def refuse(self, array: Array, refusal: Refusal) -> None:
        (view,), places = self._name([array])
        view.allocation.is_written = True
        for type, part in view.numbers():
            self._set_status(part, type, refusal, places[view.allocation].memory)

    def _followed_at(self, touch: Touch) -> list[Allocation]:
        known = self._allocations.items()
        return [each for memory, each in known if each.statuses and _meets(memory, touch)]

    # Tasks

    def __call__(self, task: Task, proceed: Callable[[Task], None]) -> None:
        if is_ours := self._is_our_work():
            self.catch_up()
        is_watched = not dispatch.unwatched.get() or _handed_on.get() is task
        if not (is_watched and task.command.is_async):
            return proceed(task)  # the parts of the latter come through the hooks themselves
        run = partial(_hand_on, proceed, task)
        writes = [touch for touch in task.command.touches if touch.writes]
        if not is_ours:
            with hook_lock, dispatch.without_watchers():
                return self._unknown(writes, run)
        with self._recording():
            if isinstance(task, Launch):
                self._launch(task, run)
            elif task.copies and any(map(touch_of(task.copies[0], writes=True).conflicts, writes)):
                self._copy(*task.copies, run)
            else:
                self._unknown(writes, run)

    def _is_our_work(self) -> bool:
        """False in another tape's block, and in an op that another thread is running."""
        tape = dispatch.tape.get()
        return tape is self or (tape is None and not is_in_op.get())

    def catch_up(self) -> None:
        with hook_lock:
            if self._put_off:
                with dispatch.without_watchers():
                    self._put_off.pop()()

    @contextmanager
    def _recording(self) -> Iterator[None]:
        with hook_lock, dispatch.without_watchers():
            try:
                yield
            except BaseException as error:
                if not isinstance(error, GradientError):
                    message = f"a launch raised {type(error).__name__} while the tape recorded"
                    self.lost = Refusal(message, users_line(), "record the launches again")
                raise

    def _is_plain(self, arrays: Collection[Any], writes: Sequence[Touch]) -> bool:
        """Whether work on these arrays is of no concern to the tape."""
        return not (
            self._has_limit
            or self.lost
            or any(map(self._has_status, arrays))
            or any(map(self.history.will_copy, writes))
        )

    def _pass_over(self, written: Sequence[Array], run: Callable[[], object]) -> None:
        for view in self._name(written)[0]:
            view.allocation.is_written = True
        for array in written:
            self._blank.discard(array._memory)
        run()

    def _launch(self, launch: Launch, run: Callable[[], object], replaces: bool = False) -> None:
        """`replaces` promises that it sets every element of its first array."""
        arrays, writes = launch.arrays, [x for x in launch.command.touches if x.writes]
        if launch.is_empty or self._is_plain(arrays.values(), writes):
            return self._pass_over([*launch.written.values()], run)
        views, places = self._name([*arrays.values()])
        by_word = dict(zip(arrays, views, strict=True))
        starts = self._replace(views[0]) if replaces else []
        step = LaunchStep(Plan.of(launch), launch.words, by_word, self.status)
        step.starts = starts
        step.replaced = [views[0].extent] if replaces and views[0].is_gapless else []
        if any(array._memory.stands_in for array in arrays.values()):
            self._check_stand_ins(launch, by_word, step)
        self._add(step, places, run)

    def _replace(self, view: View) -> list[tuple[Allocation, Type]]:
        """Forgets an allocation's statuses if this view, which is to be set, is all of it."""
        allocation = view.allocation
        if not view.is_whole:
            return []
        forgotten = [(allocation, type) for type in allocation.statuses]
        allocation.statuses, allocation.views = {}, {}
        return forgotten

    def _check_stand_ins(self, launch: Launch, views: Mapping[int, View], step: Step) -> None:
        """NumPy's arrays are constants."""
        varied = {view for _, view, status in step.outcomes if status is VARIED}
        written = [array._touch(writes=True) for array in launch.written.values()]
        for word, array in launch.arrays.items():
            if not array._memory.stands_in:
                continue
            own = array._touch(writes=word in launch.written)
            is_alias = self._followed_at(own._replace(writes=True))
            if views[word] in varied or (is_alias and any(map(own.conflicts, written))):
                raise GradientError(
                    f"argument `{launch.names[word]}` is not a lanewise Array, so it is a "
                    "constant, and this launch would change it together with what the tape follows",
                    users_line(),
                    "pass an Array, such as one from lanewise.zeros() or lanewise.asarray()",
                )

    def _add(self, step: Step, places: Places, run: Callable[[], object]) -> None:
        unshared = {x: place.memory for x, place in places.items() if not place.memory.is_foreign}
        blank = [x for x, memory in unshared.items() if memory in self._blank]
        step.replaced = [*step.replaced, *(allocation.whole for allocation in blank)]
        for extent in step.replaced:
            if not extent.allocation.is_written and extent == extent.allocation.whole:
                self.history.own.add(places[extent.allocation].memory)
        self.catch_up()
        may_wait = self.is_for_op and dispatch.tape.get() is self
        self.history.add(step, places, partial(self._put_off.append, run) if may_wait else run)
        step.starts = [*step.starts]
        for type, view, status in step.outcomes:
            allocation, memory = view.allocation, places[view.allocation].memory
            if type not in allocation.statuses:
                step.starts.append((allocation, type))
            if isinstance(status, Refusal):  # it may have written over numbers of other types
                for other in [] if view.dtype.names else [*allocation.statuses]:
                    self._set_status(view, other, status, memory)
            self._set_status(view, type, self.lost or status, memory)
            allocation.is_written = True
            self._blank.discard(memory)
        for allocation, place in places.items():
            if place.memory.is_foreign and not allocation.statuses:
                self._save(place.memory)
        self.history.keep_limit()

    def _save(self, memory: Memory) -> None:
        if not self.is_for_op:
            self.history.before_write(_whole(memory), may_share=True)

    def _unknown(self, writes: Sequence[Touch], run: Callable[[], object]) -> None:
        refusal = Refusal(
            "this writes over an array that the tape follows, in a way that it cannot",
            users_line(),
            "write through the lanewise Array itself",
        )
        for touch in writes:
            self.history.before_write(touch)
            self._blank -= {memory for memory in self._blank if _meets(memory, touch)}
            for allocation in self._followed_at(touch):
                allocation.statuses = dict.fromkeys(allocation.statuses, refusal)
        if self._has_limit and any(_meets(x, y) for x in self._allocations for y in writes):
            self.history.add(Step(), {}, run)
        else:
            run()

    def _copy(self, target: Any, source: Any, run: Callable[[], object]) -> None:
        """Records `target[...] = source` as the launch that would do the same."""
        target, source = (x._as(Array) if isinstance(x, Strided) else x for x in (target, source))
        if not isinstance(target, Array):
            if self._has_status(source):
                self.before_reading(source._touch(writes=False), leaves=True)
            return self._unknown([touch_of(target, writes=True)], run)
        if self._is_plain([target, source], [target._touch(writes=True)]):
            return self._pass_over([target], run)
        device = target.device
        if not isinstance(source, Array):
            source = np.asarray(source, target.dtype)
            is_number = source.size == 1 and not source.dtype.names
            source = source.reshape(())[()] if is_number else self._own(source, target)
        elif source.device is not device:
            there = partial(Array.to_device, device=device)
            back = partial(Array.to_device, device=source.device)
            source = self.apply(there, [back], [source], is_linear=True)
        elif source._memory is target._memory or source._memory.is_foreign:
            aside = allocate(source.shape, source.dtype, device)
            launch = copy_launch(aside, source)
            self._launch(launch, partial(dispatch.run, launch), replaces=True)
            source = aside
        self._launch(copy_launch(target, source), run, replaces=True)

    def _own(self, values: np.ndarray, like: Array) -> Array:
        array = copy_of(values, like.dtype, like.device, "C")
        self.history.own.add(array._memory)
        return array

    def apply(
        self,
        function: Callable[..., Array],
        rules: Sequence[Rule],
        arrays: Sequence[Array],
        is_linear: bool = False,
    ) -> Array:
        """`function(*arrays)`, which makes a new array, as one step: see `RuleStep`."""
        with self._recording():
            views, places = self._name(arrays)
            statuses = [worst(self.status(x, type) for type, _ in x.numbers()) for x in views]
            if any(view.dtype.names for view in views) and VARIED in statuses:
                message = "a copy of records to another device has no derivative"
                statuses = [Refusal(message, users_line(), "copy each field by itself")]
            step, result = RuleStep(function, rules, views, statuses, is_linear), function(*arrays)
            (view,), its_place = self._name([result])
            step.set_result(view)
            self._blank.add(result._memory)
            self._add(step, places | its_place, tuple)
            return result

    # The host

    def before_reading(self, touch: Touch, leaves: bool) -> None:
        """With `leaves`, another library gets the array. Otherwise some numbers are read."""
        if not self._is_our_work():
            return
        with hook_lock:
            self.catch_up()
            if not self._followed_at(touch._replace(writes=True)):
                return
            if leaves:
                raise GradientError(
                    "this array depends on the tape's, and the tape could not follow it into "
                    "another library",
                    users_line(),
                    f"do this after the `with` block; or, {_DETACH}",
                )
            self.lost = self.lost or Refusal(
                "a number that depends on the tape's arrays was read here, and the tape cannot "
                "tell what the later launches owe to it",
                users_line(),
                f"pass the array itself to the kernels that need it; or, {_DETACH}",
            )

    def stands_for(self, number: Any, array: Array) -> Any:
        """Lets this very number, which the host has read, be a result in place of the array."""
        self._numbers[id(number)] = number, array
        return number

    def array_for(self, result: Any) -> Any:
        return self._numbers.get(id(result), (None, result))[1]

    def close(self) -> None:
        self._is_closed, self._put_off = True, []
        with dispatch.without_watchers():
            for memory in self._foreign:
                self._save(memory)


def _hand_on(proceed: Callable[[Task], None], task: Task) -> None:
    token = _handed_on.set(task)
    try:
        proceed(task)
    finally:
        _handed_on.reset(token)


def _whole(memory: Memory) -> Touch:
    space = None if memory.device.is_host else memory.device
    return Touch(space, memory.address, memory.address + memory.nbytes, True)


def _meets(memory: Memory, touch: Touch) -> bool:
    return _whole(memory).conflicts(touch)


def _joined(memories: Sequence[Memory]) -> dict[Memory, Memory]:
    """For each memory, one that spans it and all that overlap it."""
    groups: list[tuple[int, list[Memory]]] = []
    for memory in sorted(set(memories), key=lambda memory: memory.address):
        end, group = groups.pop() if groups and memory.address < groups[-1][0] else (0, [])
        groups.append((max(end, memory.address + memory.nbytes), [*group, memory]))
    joined: dict[Memory, Memory] = {}
    for end, (first, *others) in groups:
        whole = first
        if others:
            whole = Memory(first.device, first.address, end - first.address, [first, *others])
            whole.is_borrowed = True
        joined |= dict.fromkeys([first, *others], whole)
    return joined


def _placed(array: Strided, allocation: Allocation, memory: Memory) -> tuple[View, Place]:
    place = Place(memory, memory.address - memory.address % ALIGNMENT)
    form = array._dtype, array._shape, array._strides
    return View(allocation, array._address - place.origin, *form), place


def _numbers(view: View, type: Type) -> list[View]:
    """The fields that a buffer of this type reaches: one of integers holds all but the floats."""
    return [x for own, x in view.numbers() if own is type or not (own.is_float or type.is_float)]


def _share_bytes(*views: View) -> bool:
    one, other = (numpy_view(None, 64 + view.offset, *view[2:], False) for view in views)
    return np.may_share_memory(one, other, max_work=10_000)  # type: ignore[arg-type]
