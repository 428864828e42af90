"""The order that release and acquire operations give to accesses, as in C++'s memory model.

A vector clock per work-item would not fit a million of them. Instead each atomic variable has a
*release sequence*, which numbers the releases made on it, and an item's *clock* holds the last
release that it has acquired in each sequence. A release publishes what its item had done by then,
and what its sub-group and its group had done before their last barriers.

The model can miss a race in two ways that hardware hides too: a store does not end a release
sequence, and a fence next to a barrier counts for every item that passes that barrier.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from lanewise.ir import nodes as ir


class Distance(IntEnum):
    """How far apart two work-items are: the smallest scope that includes both."""

    ITEM = 0
    SUB_GROUP = 1
    GROUP = 2
    DEVICE = 3


class SyncScopes(NamedTuple):
    """The scopes in which an op acquires and releases. A sub-group counts as its whole group."""

    acquire: Distance
    release: Distance

    @classmethod
    def of(cls, op: ir.Atomic | ir.Fence) -> SyncScopes:
        widest = max(Distance[op.scope.name], Distance.GROUP)
        return cls(
            Distance.ITEM if op.order in (ir.Order.RELAXED, ir.Order.RELEASE) else widest,
            Distance.ITEM if op.order in (ir.Order.RELAXED, ir.Order.ACQUIRE) else widest,
        )


#: An item, a sub-group or a group, by the number of its first item.
Agent = tuple[Distance, int]
#: For an item, its sub-group and its group: the time up to which the item has seen their accesses.
Past = Sequence[tuple[Agent, int]]
Clock = dict["ReleaseSequence", int]  # never changed once made
_NOTHING: Clock = {}


class ReleaseSequence:
    """The releases on one variable. `clock` is what an acquire on it gains."""

    __slots__ = ("clock",)

    def __init__(self) -> None:
        self.clock = {self: 0}


class Release(NamedTuple):
    """What a release passes on: its item's past, and all that the item has acquired."""

    past: Past
    clock: Clock


def _join(first: Clock, second: Clock) -> Clock:
    if first is second or not (first and second):
        return first or second
    if len(first) > len(second):
        first, second = second, first
    newer = {
        sequence: place for sequence, place in first.items() if place > second.get(sequence, 0)
    }
    return second | newer if newer else second


class Clocks:
    """What each work-item has acquired.

    A variable has one release sequence for the device and one for each group, so that an operation
    orders nothing outside its scope. `levels` are the scopes that the kernel uses.
    """

    def __init__(self, levels: Sequence[Distance]) -> None:
        self._levels = levels
        self._sequences: dict[Hashable, ReleaseSequence] = defaultdict(ReleaseSequence)
        #: For each agent and sequence: (place in the sequence, time published), both rising.
        self._published: dict[Agent, dict[ReleaseSequence, list[tuple[int, int]]]]
        self._published = defaultdict(dict)
        self.begin()

    def begin(self) -> None:
        """Forgets the items of the last batch."""
        self.acquired: dict[int, Clock] = {}
        # By level and item: what the next atomic write releases, and the next fence acquires.
        self._fenced: dict[Distance, dict[int, Release]] = {level: {} for level in self._levels}
        self._pending: dict[Distance, dict[int, Clock]] = {level: {} for level in self._levels}

    def is_ordered_after(self, item: int, agents: Iterable[Agent], time: int) -> bool:
        """Whether `item` is ordered after what one of `agents` did at `time`."""
        clock = self.acquired.get(item, _NOTHING)
        for agent in agents:
            for sequence, marks in self._published.get(agent, {}).items():
                count = bisect_right(marks, clock.get(sequence, 0), key=lambda mark: mark[0])
                if count and marks[count - 1][1] >= time:
                    return True
        return False

    def fence(self, item: int, scopes: SyncScopes, past: Past) -> None:
        for level in self._levels:
            if scopes.acquire >= level and item in self._pending[level]:
                self._acquire(item, self._pending[level][item])
        for level in self._levels:
            if scopes.release >= level:
                self._fenced[level][item] = Release(past, self.acquired.get(item, _NOTHING))

    def read(self, item: int, group: int, variable: Hashable, scopes: SyncScopes) -> None:
        for level in self._levels:
            sequence = self._sequences.get((variable, group if level is Distance.GROUP else None))
            if sequence and scopes.acquire >= level:
                self._acquire(item, sequence.clock)
            elif sequence:
                pending = self._pending[level]
                pending[item] = _join(pending.get(item, _NOTHING), sequence.clock)

    def write(
        self, item: int, group: int, variable: Hashable, scopes: SyncScopes, past: Past
    ) -> None:
        for level in self._levels:
            release = self._fenced[level].get(item)
            if scopes.release >= level:
                release = Release(past, self.acquired.get(item, _NOTHING))
            if release:
                sequence = self._sequences[variable, group if level is Distance.GROUP else None]
                self._append(sequence, release)

    def barrier(self, team: Agent, members: Sequence[int]) -> None:
        """Gives every member what any of them has acquired, or will acquire at its next fence."""
        for clocks in (self.acquired, *self._pending.values()):
            shared = _NOTHING
            for item in members:
                shared = _join(shared, clocks.get(item, _NOTHING))
            if shared:
                clocks.update(dict.fromkeys(members, shared))
        for fenced in self._fenced.values():
            releases = {id(fenced[item]): fenced[item] for item in members if item in fenced}
            if releases:
                fenced.update(dict.fromkeys(members, _merge(team, releases.values())))

    def _acquire(self, item: int, clock: Clock) -> None:
        self.acquired[item] = _join(self.acquired.get(item, _NOTHING), clock)

    def _append(self, sequence: ReleaseSequence, release: Release) -> None:
        place = sequence.clock[sequence] + 1
        sequence.clock = _join(sequence.clock, release.clock) | {sequence: place}
        for agent, time in release.past:
            if time:
                marks = self._published[agent].setdefault(sequence, [])
                if not marks or marks[-1][1] < time:
                    marks.append((place, time))


def _merge(team: Agent, releases: Iterable[Release]) -> Release:
    """Merges the releases of a group's or sub-group's items into one release by that team."""
    times: dict[Agent, int] = {}
    clock = _NOTHING
    for release in releases:
        clock = _join(clock, release.clock)
        for agent, time in release.past:
            agent = team if agent[0] is Distance.ITEM else agent
            times[agent] = max(time, times.get(agent, 0))
    return Release(list(times.items()), clock)
