"""The kernels that are derived from one variant of a kernel, to go backwards or to repeat it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from lanewise.analysis.queries import uses
from lanewise.frontend.launches import LaunchSignature
from lanewise.gradients.derived import Derived, Flat, Supply
from lanewise.gradients.transform.activity import VARIED, Activity, Refusal, Status
from lanewise.gradients.transform.bounds import Bounds, Measures
from lanewise.gradients.transform.reverse import Reverse
from lanewise.gradients.transform.structure import reversible_form
from lanewise.gradients.transform.sweeps import (
    Role,
    Storage,
    Sweep,
    unrepeatable,
    without_idle_writes,
)
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Buffer, Op
from lanewise.passes.simplify import simplify
from lanewise.runtime.creation import asnumpy, zeros
from lanewise.runtime.devices import get_device
from lanewise.support import locks

if TYPE_CHECKING:
    from lanewise.jit.launch import Launch
    from lanewise.jit.variants import Variant

_plans: WeakKeyDictionary[Variant, Plan] = WeakKeyDictionary()


class Plan:
    """What is known of a variant, whichever of its arrays are varied."""

    def __init__(self, variant: Variant, words: bytes) -> None:
        self.device = variant.device if variant.device.takes_ir else get_device("cpu")
        self.options = variant.options._replace(fastmath=False)  # it would merge the two zeros
        signature = LaunchSignature.of(variant.signature, words)
        translation = variant.translation if variant.device.takes_ir else None
        translation = translation or variant.kernel._translate(signature)
        if any(x.type.is_int and x.width > 1 for x in translation.kernel.buffers()):
            typed = LaunchSignature.of(signature._replace(typed_fields=True), words)
            translation = variant.kernel._translate(typed)
        self._translation = translation
        self.kernel = reversible_form(translation.kernel)
        self.buffers = self.kernel.buffers(ir.Space.GLOBAL)
        self.written = self.kernel.written().intersection(self.buffers)
        self.read = {x for op in self.kernel.body.walk() for x in op.reads if x in self.buffers}
        self.bounds = Bounds(self.kernel)
        #: Whether a second run gives the same results, but for the rounding of atomic sums.
        self.is_repeatable = not _order_dependent(self.kernel)
        self._derivatives: dict[Hashable, Derivative] = {}

    @classmethod
    def of(cls, launch: Launch) -> Plan:
        plan = _plans.get(launch.variant)
        if plan is None or not plan._suits(launch):
            with locks.compiler:
                plan = _plans[launch.variant] = cls(launch.variant, launch.words)
        return plan

    def _suits(self, launch: Launch) -> bool:
        own = self._translation
        is_current = launch.is_compiled or own.is_current()
        return is_current and (own.suits is None or own.suits(launch.words))

    def derivative(
        self, aliases: Sequence[int], statuses: Sequence[Status], measures: Measures
    ) -> Derivative:
        """For `buffers` with these statuses, of which those with equal `aliases` overlap."""
        key = *aliases, *statuses, measures.alone, measures.once
        if key not in self._derivatives:
            with locks.compiler:
                self._derivatives[key] = Derivative(self, aliases, statuses, measures)
        return self._derivatives[key]

    @cached_property
    def forward(self) -> Derived:
        """The kernel itself, to run again on copies. They are all passed as SAVED."""
        return self.derived(self.kernel, Storage(self.kernel), "repeated")

    def derived(
        self, kernel: ir.Kernel, storage: Storage, purpose: str, unshared: Collection[Buffer] = ()
    ) -> Derived:
        named = kernel._replace(name=f"{kernel.name}_{purpose}")
        return Derived(named, storage, self.device, self.options, unshared)


def _order_dependent(kernel: ir.Kernel) -> list[ir.Atomic]:
    """The atomics whose outcome depends on the order of the work-items, and matters."""
    used = uses(kernel.body)
    return [op for op in kernel.body.find(ir.Atomic) if not used.isdisjoint(op.results)]


class Derivative:
    """A plan's backward kernel, for one pattern of arguments.

    Attributes:
        outcomes: The status of each buffer that is written, after the launch.
        needs: The buffers whose values from before the launch it takes.
        rewritten: Those of them that it writes again, in a copy.
        changed_shadows: The buffers whose gradients it adds to or clears.
        last_loads: For some of those, a load whose adjoint reaches each element before any other.
            If it reads all of a buffer, a new gradient needs no zeroing.
    """

    def __init__(
        self, plan: Plan, aliases: Sequence[int], statuses: Sequence[Status], measures: Measures
    ) -> None:
        self._plan, self._storage = plan, Storage(plan.kernel)
        names = {x: (alias, x.type) for x, alias in zip(plan.buffers, aliases, strict=True)}
        given = dict(zip(plan.buffers, statuses, strict=True))
        self._activity = activity = Activity(plan.kernel, names, given)
        self._changed = unrepeatable(plan.kernel, activity)
        self.outcomes = {buffer: activity[buffer] for buffer in plan.written}
        self.needs: set[Buffer] = set()
        self.rewritten: set[Buffer] = set()
        self.changed_shadows: set[Buffer] = set()
        self.last_loads: dict[Buffer, Op] = {}
        self._counters: dict[tuple[Op, ...], Derived] = {}
        if VARIED in self.outcomes.values():
            self._derive(*self._private_accesses(measures, given))

    def _private_accesses(
        self, measures: Measures, given: Mapping[Buffer, Status]
    ) -> tuple[set[Op], set[Op]]:
        """Those of `alone` and `once` that still hold, given the buffers that overlap."""
        plan, memory = self._plan, self._activity.memory

        def shares(op: Any, among: Any) -> bool:
            return any(x is not op.buffer and memory(x) == memory(op.buffer) for x in among)

        alone = {x for x in measures.alone if not shares(x, plan.read if x.reads else plan.written)}
        once = {op for op in measures.once if not shares(op, plan.buffers)}
        return alone, {op for op in once if not any(given[x] for x in op.writes)}

    def _derive(self, alone: set[Op], once: set[Op]) -> None:
        plan, storage, activity = self._plan, self._storage, self._activity
        stacks = {op: storage.stack(op.result, loops) for op, loops in self._changed.items()}
        reverse = Reverse(plan.kernel, storage, stacks, activity, alone, once)
        kernel = simplify(unfolded := reverse.run())
        taken = set(kernel.buffers())
        if stacks := {op: stack for op, stack in stacks.items() if stack.buffer in taken}:
            sweep = Sweep(plan.kernel, storage, self._changed, stacks).run()
            kernel = kernel._replace(body=ir.Block(sweep.body.ops + kernel.body.ops))
            kernel = without_idle_writes(kernel, storage, activity)
        names = [*map(activity.memory, plan.buffers)]
        unshared = [x for x in plan.buffers if names.count(activity.memory(x)) == 1]
        self._backward = plan.derived(kernel, storage, "backward", unshared)
        # Which of its loops will have to be counted is known only at each launch.
        counter = self._counter(tuple(self._backward.loops)) if self._backward.loops else None
        derived = [self._backward, *filter(None, [counter])]
        sweeps = [op for each in derived for op in _order_dependent(each.kernel)]
        for op in sweeps:
            if storage.roles.get(op.buffer, [None])[0] is not Role.SHADOW:
                refusal = Refusal(
                    "the gradient depends on what this atomic operation finds, which would not be "
                    "the same a second time",
                    op.span,
                    "store what it finds in an array, and use that in a kernel of its own",
                )
                self.outcomes = {x: refusal if y is VARIED else y for x, y in self.outcomes.items()}
                return
        roles = [each.role(x) for each in derived for x in each.kernel.buffers(ir.Space.GLOBAL)]
        self.needs = {own for role, own in roles if role in (Role.SAVED, Role.SCRATCH)}
        self.rewritten = {own for role, own in roles if role is Role.SCRATCH}
        changed = map(self._backward.role, kernel.written())
        self.changed_shadows = {own for role, own in changed if role is Role.SHADOW}

        # `Derived` finds the adjoint of a last load by position: it is the shadow's first load.
        # That holds only if optimising has dropped none of the shadow's accesses.
        before, after = (
            Counter(op.buffer for op in each.body.find(ir.Access)) for each in (unfolded, kernel)
        )
        for own, load in reverse.last_loads.items():
            shadow = storage.buffer(Role.SHADOW, own)
            if load in once and load in alone and before[shadow] == after[shadow]:
                self.last_loads[own] = load

    def _counter(self, loops: tuple[Op, ...]) -> Derived:
        if loops not in self._counters:
            sweep = Sweep(self._plan.kernel, self._storage, self._changed, {}, loops).run()
            kernel = without_idle_writes(sweep, self._storage, self._activity)
            self._counters[loops] = self._plan.derived(kernel, self._storage, "counting")
        return self._counters[loops]

    def run(self, words: bytes, trips: Mapping[Op, int], supplier: Callable[[], Supply]) -> None:
        """`trips` has the loops whose lengths the host knows. Each kernel gets a new supply."""
        if unknown := tuple(loop for loop in self._backward.loops if loop not in trips):
            counts, supply = zeros(len(unknown), np.int32, device=self._plan.device), supplier()
            flat = Flat.of(counts)
            with locks.compiler:
                counter = self._counter(unknown)
            counter.run(words, {}, lambda *what: flat if what[0] is Role.COUNTS else supply(*what))
            trips = {**trips, **dict(zip(unknown, asnumpy(counts).tolist(), strict=True))}
        self._backward.run(words, trips, supplier())
