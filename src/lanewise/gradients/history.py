"""The steps of a tape in order, with the values that they will need on the way back.

A *version* stands for what some memory held at one moment. It points to the memory itself until
that is about to be written, and only then gets a copy.

Under a memory limit, neighbouring steps are merged into *segments*, which keep only what they need
to be run again. On the way back a segment is run on copies, into a history of its own. That one has
what is left of the limit, and may merge steps in its turn.
"""

from __future__ import annotations

import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from lanewise.errors import GradientError
from lanewise.gradients.blocks import Allocation, Extent, Place, Shadows
from lanewise.gradients.steps import Places, Step
from lanewise.gradients.transform.activity import VARIED
from lanewise.runtime.backend import Memory, format_bytes
from lanewise.runtime.streams.ledger import Ledger
from lanewise.runtime.tasks import Touch


class Version:
    def __init__(self, extent: Extent, place: Place | None) -> None:
        """It has no place if the contents do not matter."""
        self.extent, self.place = extent, place


class Segment:
    def __init__(self, step: Step, saved: Sequence[Version] | None) -> None:
        self.steps = [step]
        #: What its one step needs to run backwards. None if it must be run forwards again first.
        self.saved = saved
        #: What its steps need to run forwards. Where two overlap, the first one holds.
        self.inputs: list[Version] = []

    def lacks(self, extent: Extent) -> bool:
        return not any(version.extent.contains(extent) for version in self.inputs)

    def can_take(self, steps: Sequence[Step], most: int) -> bool:
        is_short = len(self.steps) + len(steps) <= most
        return is_short and self.steps[0].is_repeatable and steps[0].is_repeatable


class History:
    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        #: The memory that would be freed but for this history, and so counts towards its limit.
        self.own: weakref.WeakSet[Memory] = weakref.WeakSet()
        self._segments: list[Segment] = []
        self._stride = 1  # the most steps in a segment
        self._held = 0  # bytes; it may be too high
        #: Each entry's `last` is a weak reference to the version that points to those addresses.
        self._ledger = Ledger()
        self._shared_copies: dict[Touch, weakref.ref[Memory]] = {}

    # Recording

    def add(self, step: Step, places: Places, run: Callable[[], object]) -> None:
        """Records a step, which `run` carries out."""
        last = self._segments[-1] if self._segments else None
        if last and last.can_take([step], self._stride):
            segment, last.saved = last, None
            segment.steps.append(step)
        else:
            segment = Segment(step, [self._version(extent, places) for extent in step.needs])
            self._segments.append(segment)
        is_kept = self._limit is not None and step.is_repeatable
        if is_kept:
            self._keep(segment, step.reads, step.replaced, places)
        for extent in step.writes:
            self.before_write(places[extent.allocation].touch(extent, writes=True))
        run()
        if is_kept:  # what a step leaves alone is the same afterwards, and is then free to keep
            self._keep(segment, step.writes, (), places)

    def _keep(
        self, segment: Segment, used: Iterable[Extent], replaced: Iterable[Extent], places: Places
    ) -> None:
        segment.inputs += (Version(extent, None) for extent in replaced if segment.lacks(extent))
        segment.inputs += (self._version(x, places) for x in used if segment.lacks(x))

    def _version(self, extent: Extent, places: Places) -> Version:
        place = places[extent.allocation]
        use: Any = self._ledger.use(place.touch(extent, writes=False))
        version = use.last and use.last()
        if not version or version.extent != extent:
            if version:  # the same bytes go by another name
                self._copy([version])
            version = Version(extent, place)
            use.last = weakref.ref(version)
            self._held += place.memory.nbytes * (place.memory in self.own)
        return version

    def will_copy(self, touch: Touch) -> bool:
        uses: list[Any] = self._ledger.conflicts(touch)
        return any(use.last and use.last() for use in uses)

    def before_write(self, touch: Touch, may_share: bool = False) -> None:
        """Copies the versions there. With `may_share`, an earlier copy that is equal will do."""
        groups: dict[Allocation, list[Version]] = defaultdict(list)
        uses: list[Any] = self._ledger.conflicts(touch)
        for use in uses:
            if version := use.last and use.last():
                groups[version.extent.allocation].append(version)
            use.last = None
        for versions in groups.values():
            self._copy(versions, may_share)

    def _copy(self, versions: Sequence[Version], may_share: bool = False) -> None:
        extent, source = reduce(Extent.hull, (x.extent for x in versions)), versions[0].place
        assert source is not None
        key, device = source.touch(extent, writes=False), source.memory.device
        copy = self._equal_copy(key, extent, source) if may_share and device.is_host else None
        if copy is None:
            copy = Place.new(device, extent.low, extent.high).fill(extent, source)
            self.own.add(copy.memory)
            self._held += copy.memory.nbytes
            if may_share:
                self._shared_copies[key] = weakref.ref(copy.memory)
        for version in versions:
            version.place = copy

    def _equal_copy(self, key: Touch, extent: Extent, source: Place) -> Place | None:
        memory = self._shared_copies[key]() if key in self._shared_copies else None
        if memory is None or memory.device is not source.memory.device:
            return None
        copy = Place(memory, memory.address + memory.nbytes - extent.high)
        then, now = (place.words(extent)._numpy() for place in (copy, source))
        return copy if np.array_equal(then, now) else None

    # The limit

    def _count(self) -> int:
        versions = (x for each in self._segments for x in (*each.inputs, *(each.saved or ())))
        held = {x.place.memory for x in versions if x.place and x.place.memory in self.own}
        self._held = sum(memory.nbytes for memory in held)
        return self._held

    def keep_limit(self) -> None:
        """Once steps have to be run again, half of the limit is left for that."""
        if self._limit is None:
            return
        room = self._limit if self._stride == 1 else self._limit // 2
        if self._held <= room or self._count() <= room:
            return
        steps = sum(len(segment.steps) for segment in self._segments)
        while self._held > self._limit // 2 and 2 * self._stride < steps:
            self._stride *= 2
            self._merge()
        if self._held > self._limit:
            raise GradientError(
                f"the tape must keep {format_bytes(self._held)} here, and only "
                f"{format_bytes(self._limit)} of its memory limit is left for that",
                help="raise `memory_limit`: it needs room for a few dozen copies of the state",
            )

    def _merge(self) -> None:
        merged: list[Segment] = []
        for segment in self._segments:
            if merged and merged[-1].can_take(segment.steps, self._stride):
                last, merged[-1].saved = merged[-1], None
                last.steps += segment.steps
                last.inputs += (x for x in segment.inputs if last.lacks(x.extent))
            else:
                merged.append(segment)
        self._segments = merged
        self._count()

    # Going back

    def backward(self, shadows: Shadows) -> None:
        left = None if self._limit is None else self._limit - self._count()
        for segment in reversed(self._segments):
            if segment.saved is None:
                _repeated(segment, left).backward(shadows)
                continue
            (step,) = segment.steps
            varied = [(view.allocation, type) for type, view, x in step.outcomes if x is VARIED]
            if any(key in shadows for key in varied):
                step.backward([x.place for x in segment.saved if x.place], shadows)
            for key in step.starts:
                shadows.drop(key)


def _repeated(segment: Segment, limit: int | None) -> History:
    """Runs a segment's steps again, on copies of its inputs."""
    hulls: dict[Allocation, Extent] = {}
    last_uses: dict[Allocation, Step] = {}
    for step in segment.steps:
        for extent in (*step.reads, *step.writes):
            hulls[extent.allocation] = extent.hull(hulls.get(extent.allocation, extent))
            last_uses[extent.allocation] = step
    written = {extent.allocation for step in segment.steps for extent in step.writes}
    inputs: dict[Allocation, list[Version]] = defaultdict(list)
    for version in segment.inputs:
        inputs[version.extent.allocation].append(version)

    def restored(allocation: Allocation) -> Place:
        hull, (first, *_) = hulls[allocation], inputs[allocation]
        if allocation not in written and first.place and first.extent.contains(hull):
            return first.place
        place = Place.new(allocation.device, hull.low, hull.high)
        history.own.add(place.memory)
        for version in reversed(inputs[allocation]):
            if version.place:
                place.fill(version.extent, version.place)
        return place

    history, places = History(limit), dict[Allocation, Place]()
    for step in segment.steps:
        used = {extent.allocation for extent in (*step.reads, *step.writes)}
        places |= {allocation: restored(allocation) for allocation in used - places.keys()}
        history.add(step, places, partial(step.forward, places))
        history.keep_limit()
        for allocation in used:
            if last_uses[allocation] is step:
                del places[allocation]
    return history
