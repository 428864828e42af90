"""What a tape records. A step holds no memory: it can be run again, or backwards, anywhere."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

from lanewise.gradients.blocks import Allocation, Extent, Place, Shadows, View
from lanewise.gradients.derived import Flat, Supply
from lanewise.gradients.moves import add_to
from lanewise.gradients.plans import Plan
from lanewise.gradients.transform.activity import VARIED, Status, worst
from lanewise.gradients.transform.sweeps import Role
from lanewise.ir.nodes import Buffer
from lanewise.ir.signature import SIZE_WORDS
from lanewise.ir.types import Type
from lanewise.runtime.array import Array

Places = Mapping[Allocation, Place]


class Step:
    """As it stands, this is work that the tape cannot see into, and so cannot repeat."""

    #: What it may read and write, and what of the former `backward` takes.
    reads: Sequence[Extent] = ()
    writes: Sequence[Extent] = ()
    needs: Sequence[Extent] = ()
    #: The extents whose earlier contents do not matter.
    replaced: Sequence[Extent] = ()
    #: The view of each type of number that it writes, with the status that those then have.
    outcomes: Sequence[tuple[Type, View, Status]] = ()
    #: The shadows that mean nothing before this step.
    starts: Sequence[tuple[Allocation, Type]] = ()
    is_repeatable = False

    def forward(self, places: Places) -> None:
        raise NotImplementedError

    def backward(self, saved: Sequence[Place], shadows: Shadows) -> None:
        """`saved` has a place for each of `needs`."""
        raise NotImplementedError


class LaunchStep(Step):
    def __init__(
        self, plan: Plan, words: bytes, views: Mapping[int, View], status: Callable[..., Status]
    ) -> None:
        """`views` has the array at each word. `status(view, type)` is that of its numbers."""
        self._plan, self._words, self.is_repeatable = plan, words, plan.is_repeatable
        self._views = {buffer: views[buffer.word] for buffer in plan.buffers}
        measures = plan.bounds.measure(memoryview(words).cast("q"))
        reads = {buffer: self._part(buffer, measures.reads) for buffer in plan.read}
        writes = {buffer: self._part(buffer, measures.writes) for buffer in plan.written}
        #: All that is touched of each buffer; and the same, with the buffers that overlap it.
        self._used = {x: reads.get(x) or writes[x] for x in plan.buffers}
        self._used |= {x: reads[x].hull(writes[x]) for x in plan.read & plan.written}
        self._joined = _joined(self._used)
        aliases = [[*self._joined.values()].index(self._joined[x]) for x in plan.buffers]
        before = {buffer: status(view, buffer.type) for buffer, view in self._views.items()}
        kinds = [each if each in (None, VARIED) else buffer for buffer, each in before.items()]
        self._derivative = derivative = plan.derivative(aliases, kinds, measures)
        self._trips, self._repeats = measures.trips, measures.repeats
        self.reads, self.writes = [*reads.values()], [*writes.values()]
        #: What `backward` takes of each buffer. One that it writes is copied with its aliases.
        self._saved = {
            buffer: (self._joined if buffer in derivative.rewritten else reads)[buffer]
            for buffer in plan.buffers
            if buffer in derivative.needs
        }
        self.needs = [*self._saved.values()]
        self.outcomes = [
            (buffer.type, self._views[buffer], before[x] if isinstance(x, Buffer) else x)
            for buffer, x in derivative.outcomes.items()
        ]

    def _part(self, buffer: Buffer, offsets: Mapping[Buffer, tuple[int, int]]) -> Extent:
        view, size = self._views[buffer], buffer.type.size
        whole = view.extent
        if buffer not in offsets:
            return whole
        first, last = offsets[buffer]
        low = max(whole.low, view.offset + first * size)
        high = min(whole.high, view.offset + (last + 1) * size)
        return Extent(view.allocation, *((low, high) if low < high else [whole.low] * 2))

    def _flat(
        self,
        buffer: Buffer,
        extent: Extent,
        place: Place,
        scale: int = 1,
        blank: float | None = None,
    ) -> Flat:
        size, start = buffer.type.size, self._views[buffer].offset
        low = extent.low + (start - extent.low) % size
        address, length = place.origin + scale * low, (extent.high - low) // size
        return Flat(place.memory, address, length, (start - low) // size, blank)

    def forward(self, places: Places) -> None:
        def supply(role: Role, buffer: Buffer) -> Flat:
            extent = self._used[buffer]
            return self._flat(buffer, extent, places[extent.allocation])

        self._plan.forward.run(self._words, {}, supply)

    def backward(self, saved: Sequence[Place], shadows: Shadows) -> None:
        places = dict(zip(self._saved, saved, strict=True))
        items, blank = math.prod(memoryview(self._words).cast("q")[:SIZE_WORDS]), {}
        for buffer in self._derivative.changed_shadows.intersection(self._views):
            allocation, type = self._views[buffer].allocation, buffer.type
            is_new = (allocation, type) not in shadows
            is_only = sum(view.allocation is allocation for view in self._views.values()) == 1
            load = self._derivative.last_loads.get(buffer)
            loaded = items * self._repeats[load] if load else 0  # elements, all different
            if is_new and is_only and 0 < loaded * type.size == allocation.high - allocation.low:
                blank[buffer] = shadows.first_value(allocation)  # in place of zeroing it
            shadows.place(allocation, type, writes=True, fills=buffer not in blank)

        def supplier() -> Supply:
            scratch: dict[Extent, Place] = {}

            def supply(role: Role, buffer: Buffer) -> Flat:
                if role is Role.SHADOW:
                    extent, scale = self._used[buffer], shadows.scale(buffer.type)
                    place = shadows.place(extent.allocation, buffer.type, writes=False)
                    return self._flat(buffer, extent, place, scale, blank.get(buffer))
                extent, place = self._saved[buffer], places[buffer]
                if role is Role.SCRATCH and extent not in scratch:
                    copy = Place.new(extent.allocation.device, extent.low, extent.high)
                    scratch[extent] = copy.fill(extent, place)
                return self._flat(
                    buffer, extent, scratch[extent] if role is Role.SCRATCH else place
                )

            return supply

        self._derivative.run(self._words, self._trips, supplier)


def _joined(extents: Mapping[Buffer, Extent]) -> dict[Buffer, Extent]:
    """For each extent, the hull of all that it overlaps, directly or through others."""
    if len({extent.allocation for extent in extents.values()}) == len(extents):
        return dict(extents)
    hulls: list[Extent] = []
    for extent in extents.values():
        met = [hull for hull in hulls if hull.meets(extent)]
        hulls = [*(hull for hull in hulls if hull not in met), reduce(Extent.hull, met, extent)]
    return {x: next(hull for hull in hulls if hull.contains(own)) for x, own in extents.items()}


#: Takes the gradient of a result, and the arguments. Gives the gradient of one of those.
Rule = Callable[..., Array]


class RuleStep(Step):
    """A function from arrays of floats to a new one, with a rule for each of its arguments."""

    is_repeatable = True

    def __init__(
        self,
        function: Callable[..., Any],
        rules: Sequence[Rule],
        arguments: Sequence[View],
        statuses: Sequence[Status],
        is_linear: bool,
    ) -> None:
        """The rules of a linear function do not look at its argument, which need not be saved."""
        self._function, self._arguments = function, arguments
        self._rules = {at: rules[at] for at, status in enumerate(statuses) if status is VARIED}
        self._status, self.reads = worst(statuses), [view.extent for view in arguments]
        self.needs = () if is_linear else self.reads

    def set_result(self, result: View) -> None:
        self._result = result
        self.writes = self.replaced = [result.extent]
        self.outcomes = [(type, view, self._status) for type, view in result.numbers()]

    def forward(self, places: Places) -> None:
        arrays = (view.array(places[view.allocation]) for view in self._arguments)
        self._result.array(places[self._result.allocation])[...] = self._function(*arrays)

    def backward(self, saved: Sequence[Place], shadows: Shadows) -> None:
        arrays = [*map(View.array, self._arguments, saved)]
        gradient = shadows.array(self._result, writes=False)
        for at, rule in self._rules.items():
            add_to(shadows.array(self._arguments[at], writes=True), rule(gradient, *arrays))
