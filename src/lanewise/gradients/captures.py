"""Checks on what an op's function uses beside its arguments, which its framework cannot see."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from lanewise.errors import GradientError
from lanewise.gradients.checksums import Checksum
from lanewise.gradients.footprints import Footprint, Use
from lanewise.runtime import layout
from lanewise.runtime.array import Array
from lanewise.runtime.memory.copying import AnyArray
from lanewise.runtime.memory.strided import lender_of
from lanewise.runtime.streams import dispatch
from lanewise.support.frames import users_line

#: Calls an op's function on these arguments, and gives its results.
Call = Callable[[Sequence[Array]], list[Array]]


class ForwardCall(NamedTuple):
    """What a backward pass knows of the call whose gradient it is to give."""

    digests: Iterable[int]  # those of its `Footprint`, or at least the first two
    strides: Sequence[layout.Ints]  # of its arguments


def check_unchanged(
    forward: ForwardCall, again: Footprint, call: Call, arrays: Sequence[Array]
) -> None:
    """Refuses a function that no longer does what it did in the forward call.

    `again` is the backward pass's own call. That may differ although nothing has changed: some
    algorithms work otherwise under a tape, and the arguments may have been copied. So where it
    differs, a plain call decides.
    """
    if next(iter(again)) in forward.digests:
        return
    with dispatch.without_watchers():
        arrays = [*map(_with_strides, arrays, forward.strides)]
        plain = Footprint(arrays, has_lines=True)
        plain.follow(lambda: call(arrays))
        plain.note_kept_tables()
    digests = [*forward.digests]
    if {*islice(plain, 2)}.isdisjoint(digests):
        raise GradientError(
            "a value that the op's function captures has changed since the call whose gradient "
            "is wanted, so this would now give the gradient of something else",
            plain.first_difference(digests),
            "pass all that can change as an argument of the op, or change it only after the "
            "backward pass",
        )


def _with_strides(array: Array, strides: layout.Ints) -> Array:
    if array.strides == strides:
        return array
    low, high = layout.extent(0, array.shape, strides, array.itemsize)
    memory = array.device.allocate(high - low)
    place = memory, memory.address - low, array.dtype, array.shape, strides
    Array(*place)[...] = array
    return Array(*place, writable=False)


class WatchedRun(Footprint):
    """One call of an op's function. It refuses a captured tensor that needs a gradient.

    What an array from outside holds counts here even if the function writes it, as it does the
    state of a random generator.
    """

    def __init__(self, call: Call, arrays: Sequence[Array]) -> None:
        super().__init__(arrays, has_lines=True)
        self.results = self.follow(lambda: call(arrays))

    def _use(self, array: AnyArray, is_written: bool) -> Use:
        if getattr(lender_of(array), "requires_grad", False):
            raise GradientError(
                "this tensor requires a gradient, and would get none, since it is not an "
                "argument of the op",
                users_line(),
                "pass it as an argument, or use `tensor.detach()` if it is a constant",
            )
        use = super()._use(array, is_written)
        if not (use.origin or use.checksum) and self.is_from_outside(array):
            use.checksum = Checksum(array)
        return use


def check_repeats(run: Callable[[], WatchedRun]) -> None:
    """Refuses a function that gives its kernels other inputs each time, and gets other results.

    Neither is enough alone: a counter may do no harm, and a result may have unset elements or
    depend on the order of atomics. Close results prove nothing, as for a mean of random numbers.
    """
    if _checksums(run().results) == _checksums((second := run()).results):
        return
    if next(iter(second)) not in (digests := [*run()]):
        raise GradientError(
            "this uses other values each time that the op's function runs, so the "
            "backward pass, which runs it again, would give a wrong gradient",
            second.first_difference(digests),
            "choose seeds and random numbers outside the op, and pass them as arguments",
        )


def _checksums(arrays: Sequence[Array]) -> list[int]:
    return [Checksum(array).read() for array in arrays]
