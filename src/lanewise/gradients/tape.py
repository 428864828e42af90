"""`Tape`: records launches, and gives the gradients of their results."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from lanewise.errors import GradientError
from lanewise.gradients.blocks import Place, Shadows, View
from lanewise.gradients.moves import add_to
from lanewise.gradients.recorder import Recorder
from lanewise.gradients.transform.activity import VARIED, Refusal
from lanewise.runtime.array import Array, on_empty
from lanewise.runtime.creation import asarray, zeros
from lanewise.runtime.streams import dispatch
from lanewise.runtime.streams.chaining import chained
from lanewise.runtime.tasks import Touch
from lanewise.support.frames import public, users_line


class Tape:
    """Records the launches, copies and algorithms of its `with` block, to differentiate them.

    Args:
        *arrays: The Arrays to differentiate with respect to, as they are when the block starts.
        memory_limit: The most bytes that the tape may keep. Past that it keeps checkpoints, and
            `gradient` runs the launches between them again.
    """

    @public
    def __init__(self, *arrays: Array, memory_limit: int | None = None) -> None:
        for at, array in enumerate(arrays):
            if not isinstance(array, Array):
                raise GradientError(
                    f"argument {at} is a {type(array).__name__}, and a tape follows only Arrays",
                    help="make one with lanewise.asarray(), and pass that to the kernels too",
                )
            if not _has_floats(array._dtype):
                raise GradientError(
                    f"argument {at} holds {array.dtype}, and only floats have gradients",
                    help="leave it out, or convert it with `astype`",
                )
        if memory_limit is not None and not memory_limit > 0:
            raise GradientError(f"`memory_limit` is {memory_limit!r}", help="give it in bytes")
        self._arrays, self._sources = arrays, list[View]()
        self._recorder = Recorder(None if memory_limit is None else int(memory_limit))
        self._has_started = self._is_recording = False

    @public
    def __enter__(self) -> Tape:
        if self._has_started:
            raise GradientError("this tape has recorded already", help="make a new tape")
        if dispatch.tape.get() is not None or dispatch.recorder.get() is not None:
            raise GradientError(
                "a tape cannot start while another tape or a graph is recording",
                help="second derivatives are not supported; and a graph can be run inside a tape",
            )
        recorder = self._recorder
        self._sources = [*map(recorder.watch, self._arrays)]
        self._interception = dispatch.intercept(recorder)
        self._interception.__enter__()
        self._token = dispatch.tape.set(recorder)
        on_empty.append(recorder.made)
        dispatch.watchers.append(_Watcher(self))
        self._has_started = self._is_recording = True
        return self

    def __exit__(self, *details: object) -> None:
        self._is_recording = False
        on_empty.remove(self._recorder.made)
        dispatch.tape.reset(self._token)
        self._interception.__exit__(None, None, None)
        self._recorder.close()

    @public
    def gradient(self, result: Any, seed: Any = None) -> Any:
        """The gradient of `result` in each of the tape's arrays: a tuple of new Arrays.

        Args:
            result: An Array, as the block left it; or a sequence of them, whose gradients add up.
            seed: The weight of each element of `result`, or a sequence with one for each array.
                It can be left out for an array of one real number.
        """
        if not self._has_started:
            raise GradientError("this tape has recorded nothing", help="use it in a `with` block")
        is_many = isinstance(result, tuple | list)
        results = [*map(self._recorder.array_for, result if is_many else [result])]
        seeds = [None] * len(results) if seed is None else seed if is_many else [seed]
        if len(seeds) != len(results):
            raise GradientError(f"there are {len(results)} results and {len(seeds)} seeds")
        with dispatch.without_watchers():
            gradients = self._backward(results, seeds)
        if (recorder := dispatch.tape.get()) is not None:
            message = "this is a gradient, and second derivatives are not supported"
            refusal = Refusal(message, users_line(), "take it outside any tape's block")
            for array in gradients:
                recorder.refuse(array, refusal)
        return gradients

    @chained
    def _backward(self, results: Sequence[Any], seeds: Sequence[Any]) -> tuple[Array, ...]:
        shadows = Shadows()
        for result, seed in zip(results, seeds, strict=True):
            self._sow(shadows, result, seed, may_borrow=len(results) == 1)
        self._recorder.history.backward(shadows)
        return tuple(self._harvest(shadows, source) for source in self._sources)

    def _sow(self, shadows: Shadows, result: Any, seed: Any, may_borrow: bool) -> None:
        view = self._result(result)
        if seed is None and (result.size != 1 or result.dtype.kind == "c" or result.dtype.names):
            raise GradientError(
                f"the result is {result.dtype} of shape {result.shape}, and not one real number",
                help="reduce it with lanewise.algorithms.sum in the block, or pass a `seed` that "
                "weights its elements",
            )
        if not (isinstance(seed, Array) and seed.device is result.device):
            seed = asarray(1 if seed is None else seed, device=result.device)
        if seed.shape not in ((), result.shape) or seed.dtype.names != result.dtype.names:
            raise GradientError(
                f"the seed is {seed.dtype} of shape {seed.shape}, and the result is {result.dtype} "
                f"of shape {result.shape}",
                help="pass a seed like the result, or one number",
            )
        allocation = view.allocation
        for (type, part), weights in zip(view.numbers(), _numbers(seed), strict=True):
            status = self._recorder.status(part, type)
            if isinstance(status, Refusal):
                raise status.error()
            if status is not VARIED:
                continue
            is_alike = (seed._dtype, seed._shape, seed._strides) == part[2:] == view[2:]
            if may_borrow and is_alike and view.is_whole and not type.is_half:
                shadows.borrow(allocation, type, Place(seed._memory, seed._address - view.offset))
            else:
                shadow = shadows.array(part, writes=True)
                add_to(shadow, asarray(weights, shadow.dtype))

    def _result(self, result: Any) -> View:
        recorder = self._recorder
        found = recorder.find(result) if isinstance(result, Array) else None
        if found and (found[0].allocation.statuses or found[0].allocation.is_written):
            if _has_floats(result._dtype):
                return found[0]
            raise GradientError(f"the result holds {result.dtype}, and only floats have gradients")
        if recorder.lost:
            raise recorder.lost.error()
        raise GradientError(
            f"the tape's block did not compute this {type(result).__name__}",
            help="pass the lanewise Array that a launch or an algorithm wrote in the block; for "
            "one element, take a slice such as `y[:1]`",
        )

    def _harvest(self, shadows: Shadows, source: View) -> Array:
        allocation = source.allocation
        is_alone = [other.allocation for other in self._sources].count(allocation) == 1
        if is_alone and source.is_whole and source.dtype.kind in "fc" and source.dtype.itemsize > 2:
            gradient = shadows.array(source, writes=True)
            if allocation.is_written:  # this turns -0.0 into 0.0
                add_to(gradient, zeros((), source.dtype, device=allocation.device))
            return gradient
        gradient = zeros(source.shape, source.dtype, device=allocation.device)
        for (type, part), field in zip(source.numbers(), _numbers(gradient), strict=True):
            if type.is_float:
                add_to(field, shadows.array(part, writes=False))
        return gradient


@cache
def _has_floats(dtype: np.dtype) -> bool:
    whole = View(None, 0, dtype, (), ())  # type: ignore[arg-type]
    return any(type.is_float for type, _ in whole.numbers())


def _outline(array: Array) -> View:
    """A view whose offsets count from the array's first element."""
    return View(None, 0, array.dtype, array.shape, array.strides)  # type: ignore[arg-type]


def _numbers(array: Array) -> list[Array]:
    """Each field, or the whole if it has none."""
    if not array.dtype.names:
        return [array]
    place = Place(array._memory, array._address)
    return [view.array(place) for _, view in _outline(array).numbers()]


class _Watcher:
    """Tells a tape of what the host does, and of the writes that come after its block."""

    def __init__(self, tape: Tape) -> None:
        watchers = dispatch.watchers  # at exit, the module may be gone first
        self._tape = weakref.ref(tape, lambda _: watchers.remove(self))

    def before_task(self, touches: Sequence[Touch]) -> None:
        if (tape := self._tape()) and not tape._is_recording:
            self._save(tape, touches)

    def before_host_access(self, touch: Touch, leaves: bool) -> None:
        if tape := self._tape():
            if tape._is_recording:
                tape._recorder.before_reading(touch, leaves)
            self._save(tape, [touch])

    def _save(self, tape: Tape, touches: Sequence[Touch]) -> None:
        with dispatch.without_watchers():
            for touch in filter(operator.attrgetter("writes"), touches):
                tape._recorder.history.before_write(touch)
