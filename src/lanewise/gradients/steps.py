"""What a tape records. A step holds no memory: it can be run again, or backwards, anywhere."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from lanewise.gradients.blocks import Allocation, Extent, Place, Shadows, View
from lanewise.gradients.derived import Start
from lanewise.gradients.moves import add_to
from lanewise.gradients.patterns import Pattern, Supply
from lanewise.gradients.plans import Plan
from lanewise.gradients.transform.activity import VARIED, Status, worst
from lanewise.gradients.transform.sweeps import Role
from lanewise.ir.nodes import Buffer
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
        numbers: dict[Allocation, Any] = {}
        numbered = {
            word: View(numbers.setdefault(view[0], len(numbers)), *view[1:])
            for word, view in views.items()
        }
        before = {buffer: status(views[buffer.word], buffer.type) for buffer in plan.buffers}
        kinds = {x: each if each is None or each is VARIED else x for x, each in before.items()}
        self._pattern = pattern = Pattern.of(plan, words, numbered, kinds)
        self._words, self._views, self._allocations = words, views, [*numbers]
        self.is_repeatable = pattern.plan.is_repeatable
        self.needs, self.writes = self._own(pattern.saved.values()), self._own(pattern.writes)
        self.outcomes = [
            (buffer.type, views[buffer.word], before[x] if isinstance(x, Buffer) else x)
            for buffer, x in pattern.derivative.outcomes.items()
        ]

    @property
    def reads(self) -> Sequence[Extent]:  # type: ignore[override]
        return self._own(self._pattern.reads)

    def _own(self, extents: Iterable[Any]) -> list[Extent]:
        """A pattern's extents, in this launch's allocations."""
        return [Extent(self._allocations[number], low, high) for number, low, high in extents]

    def forward(self, places: Places) -> None:
        self._pattern.forward(self._words, lambda _, x: places[self._views[x.word].allocation])

    def backward(self, saved: Sequence[Place], shadows: Shadows) -> None:
        pattern, views, starts = self._pattern, self._views, []
        for buffer in pattern.derivative.changed_shadows:
            allocation, type = views[buffer.word].allocation, buffer.type
            is_covered = 0 < pattern.covered_bytes.get(buffer, 0) == allocation.nbytes
            is_unset = is_covered and (allocation, type) not in shadows
            starts.append(Start(is_unset, allocation.is_written))
            shadows.place(allocation, type, writes=True, fills=not is_unset)
        kept = dict(zip(pattern.saved, zip(self.needs, saved, strict=True), strict=True))

        def supplier() -> Supply:
            scratch: dict[Extent, Place] = {}

            def supply(role: Role, buffer: Buffer) -> Place:
                if role is Role.SHADOW:
                    return shadows.place(views[buffer.word].allocation, buffer.type, writes=False)
                extent, place = kept[buffer]
                if role is Role.SCRATCH and extent not in scratch:
                    copy = Place.new(extent.allocation.device, extent.low, extent.high)
                    scratch[extent] = copy.fill(extent, place)
                return scratch[extent] if role is Role.SCRATCH else place

            return supply

        pattern.backward(self._words, supplier, starts)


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
