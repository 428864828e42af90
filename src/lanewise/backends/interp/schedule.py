"""Where the work-items of a batch are, and which of them run next.

Those that are furthest behind in the list of steps run, which keeps a group in lockstep. But a
loop may be waiting for an item that has left it, such as the holder of a lock. So items that keep
repeating such a loop are *suspended* until all others have run. A group that is *split* in this
way is no longer in lockstep: its items are *held* at a barrier until the others arrive or none
can run.
"""

from __future__ import annotations

import numpy as np

from lanewise.backends.interp.steps import Repeat
from lanewise.support import interrupts

#: A loop suspends after this many trips in which no item left it. The key: whether it has atomics.
_TRIPS_TO_SUSPEND = {True: 1, False: 1000}


class LanesByStep(dict[int, np.ndarray]):
    """The lanes, in rising order, that are at each step."""

    def put(self, step: int, lanes: np.ndarray) -> None:
        if len(lanes):
            if step in self:
                lanes = np.sort(np.concatenate([self[step], lanes]), kind="stable")
            self[step] = lanes


class Schedule:
    """A lane is a work-item's number within its batch."""

    def __init__(self, size: int, group_size: int) -> None:
        interrupts.check()
        self.ready, self.suspended, self.held = (
            LanesByStep({0: np.arange(size)}),
            LanesByStep(),
            LanesByStep(),
        )
        self.live = np.ones(size, bool)  # an item that just runs off the end stays live
        self._group_size = group_size
        self._split = np.zeros(size // group_size, bool)
        self._unchanged_trips: dict[
            Repeat, tuple[int, int]
        ] = {}  # how many lanes, for how many trips

    def repeat(self, step: Repeat, lanes: np.ndarray) -> None:
        interrupts.check()
        if not step.may_wait:
            return self.ready.put(step.head, lanes)
        count, trips = self._unchanged_trips.get(step, (0, 0))
        trips = trips + 1 if count == len(lanes) else 0
        suspends = trips >= _TRIPS_TO_SUSPEND[step.has_atomics]
        self._unchanged_trips[step] = len(lanes), 0 if suspends else trips
        (self.suspend if suspends else self.ready.put)(step.head, lanes)

    def suspend(self, at: int, lanes: np.ndarray) -> None:
        left_behind = self.live.copy()
        left_behind[lanes] = False
        groups = lanes // self._group_size
        self._split[groups] |= left_behind.reshape(-1, self._group_size).sum(axis=1)[groups] > 0
        self.suspended.put(at, lanes)

    def wake(self) -> None:
        self.ready, self.suspended = self.suspended, LanesByStep()

    def is_split(self, lanes: np.ndarray) -> np.ndarray:
        return self._split[lanes // self._group_size]

    def step_of(self, lane: int) -> int | None:
        """Where a lane is, unless it is running or has run off the end."""
        for places in (self.ready, self.suspended, self.held):
            for step, lanes in places.items():
                if lane in lanes:
                    return step
        return None
