"""What a tape works out of a launch, in a form that holds wherever the launch's arrays are.

A simulation or a training loop repeats a few patterns, so this is done once for each. In a pattern
an allocation is only a number: its place among those of the launch.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import reduce

import numpy as np

from lanewise.config import settings
from lanewise.gradients.blocks import Extent, Place, Shadows, View
from lanewise.gradients.derived import Derived, Start
from lanewise.gradients.launcher import Flat, Launcher
from lanewise.gradients.plans import Plan
from lanewise.gradients.transform.activity import Status
from lanewise.gradients.transform.sweeps import Role
from lanewise.ir.nodes import Buffer, Op
from lanewise.ir.signature import SIZE_WORDS
from lanewise.runtime.creation import asnumpy, zeros
from lanewise.support import locks

#: Finds the memory for one of the launch's buffers, in some role.
Supply = Callable[[Role, Buffer], Place]

_MOST_PATTERNS = 2048  # of one variant


class Pattern:
    """Its `plan` may be fitted to the launch, and so have fewer buffers than the one it is given.

    Attributes:
        saved: What the backward kernel takes of each buffer, with its aliases if it writes it.
        covered_bytes: How much of each buffer its cover reads: see `transform.covers`.
    """

    def __init__(
        self, plan: Plan, words: bytes, views: Mapping[int, View], kinds: Mapping[Buffer, Status]
    ) -> None:
        numbers, owners = memoryview(words).cast("q"), [view.allocation for view in views.values()]
        items, changed = math.prod(numbers[:SIZE_WORDS]), {views[x.word][0] for x in plan.written}
        constant = frozenset(x for x in plan.buffers if views[x.word].allocation not in changed)
        self.plan, measures = plan.fitted(numbers, items, constant)
        plan, self._trips = self.plan, measures.trips
        self.views = {buffer: views[buffer.word] for buffer in plan.buffers}
        reads = {buffer: self._part(buffer, measures.reads) for buffer in plan.read}
        writes = {buffer: self._part(buffer, measures.writes) for buffer in plan.written}
        self.reads, self.writes = [*reads.values()], [*writes.values()]
        #: All that is touched of each buffer.
        self._used = {x: reads.get(x) or writes[x] for x in plan.buffers}
        self._used |= {x: reads[x].hull(writes[x]) for x in plan.read & plan.written}
        joined = _joined(self._used)
        aliases = [[*joined.values()].index(joined[x]) for x in plan.buffers]
        self.derivative = plan.derivative(aliases, [kinds[x] for x in plan.buffers], measures)
        self.saved = {
            buffer: (joined if buffer in self.derivative.rewritten else reads)[buffer]
            for buffer in plan.buffers
            if buffer in self.derivative.needs
        }
        words_used = [buffer.word for buffer in plan.buffers]
        self.covered_bytes = {
            x: items * measures.loads_per_item[x] * x.type.size
            for x in self.derivative.covered
            if owners.count(self.views[x].allocation) == 1 == words_used.count(x.word)
        }
        self._launchers: dict[Hashable, Launcher] = {}

    @classmethod
    def of(
        cls, plan: Plan, words: bytes, views: Mapping[int, View], kinds: Mapping[Buffer, Status]
    ) -> Pattern:
        """`views` has the array at each word. `kinds` has each buffer's status, for `Activity`."""
        key = plan.integers(words), *views.values(), *kinds.values()
        if (pattern := plan.patterns.get(key)) is None:
            if len(plan.patterns) >= _MOST_PATTERNS:
                plan.patterns.clear()
            pattern = plan.patterns[key] = cls(plan, words, views, kinds)
        return pattern

    def _part(self, buffer: Buffer, offsets: Mapping[Buffer, tuple[int, int]]) -> Extent:
        view, size = self.views[buffer], buffer.type.size
        whole = view.extent
        if buffer not in offsets:
            return whole
        first, last = offsets[buffer]
        low = max(whole.low, view.offset + first * size)
        high = min(whole.high, view.offset + (last + 1) * size)
        return Extent(view.allocation, *((low, high) if low < high else [whole.low] * 2))

    def forward(self, words: bytes, supply: Supply) -> None:
        """Runs the kernel itself again."""
        self._run(self.plan.forward, words, supply, {}, ())

    def backward(
        self, words: bytes, supplier: Callable[[], Supply], starts: Sequence[Start]
    ) -> None:
        """Each kernel gets a new supply. `starts` goes with `Derivative.changed_shadows`."""
        backward, trips = self.derivative.backward, self._trips
        if unknown := tuple([loop for loop in backward.loops if loop not in trips]):
            counts, supply = zeros(len(unknown), np.int32, device=self.plan.device), supplier()
            place = Place(counts._memory, counts._address)
            with locks.compiler:
                counter = self.derivative.counter(unknown)
            self._run(
                counter, words, lambda *x: place if x[0] is Role.COUNTS else supply(*x), {}, ()
            )
            trips = {**trips, **dict(zip(unknown, asnumpy(counts).tolist(), strict=True))}
        self._run(backward, words, supplier(), backward.capacities(trips), starts)

    def _run(
        self,
        kernel: Derived,
        words: bytes,
        supply: Supply,
        capacities: Mapping[Op, int],
        starts: Sequence[Start],
    ) -> None:
        key = kernel, settings.num_threads, *capacities.values(), *starts
        if (launcher := self._launchers.get(key)) is None:
            flats = [self._flat(kernel, at) for at in range(len(kernel.passed))]
            named = dict(zip(self.derivative.changed_shadows, starts, strict=False))
            launcher = self._launchers[key] = kernel.launcher(words, capacities, flats, named)
        launcher.run(words, [supply(role, buffer) for role, buffer in kernel.passed])

    def _flat(self, kernel: Derived, at: int) -> Flat:
        role, buffer = kernel.passed[at]
        if role is Role.COUNTS:
            return Flat(at, 0, buffer.length)
        is_saved = role is not Role.SHADOW and kernel.storage is self.derivative.storage
        extent = (self.saved if is_saved else self._used)[buffer]
        scale = Shadows.scale(buffer.type) if role is Role.SHADOW else 1
        size, start = buffer.type.size, self.views[buffer].offset
        low = extent.low + (start - extent.low) % size
        return Flat(at, scale * low, (extent.high - low) // size, (start - low) // size)


def _joined(extents: Mapping[Buffer, Extent]) -> dict[Buffer, Extent]:
    """For each extent, the hull of all that it overlaps, directly or through others."""
    hulls: list[Extent] = []
    for extent in extents.values():
        met = [hull for hull in hulls if hull.meets(extent)]
        hulls = [*(hull for hull in hulls if hull not in met), reduce(Extent.hull, met, extent)]
    return {x: next(hull for hull in hulls if hull.contains(own)) for x, own in extents.items()}
