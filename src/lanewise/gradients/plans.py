"""The kernels that are derived from one variant of a kernel, to go backwards or to repeat it."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from lanewise.analysis.queries import uses
from lanewise.frontend.launches import LaunchSignature
from lanewise.gradients.bands import Bands
from lanewise.gradients.derived import Derived
from lanewise.gradients.transform.activity import VARIED, Activity, Refusal, Status
from lanewise.gradients.transform.bounds import Bounds, Measures
from lanewise.gradients.transform.covers import Cover
from lanewise.gradients.transform.fitting import Fit, fitted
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
from lanewise.ir.signature import SIZE_WORDS
from lanewise.passes.simplify import simplify
from lanewise.runtime.devices import get_device
from lanewise.support import locks

if TYPE_CHECKING:
    from lanewise.config import Options
    from lanewise.frontend.translate import Translation
    from lanewise.jit.launch import Launch
    from lanewise.jit.variants import Variant
    from lanewise.runtime.backend import Device

#: From so many work-items a launch gets kernels that are fitted to it, but only so many kinds do.
_LARGE_LAUNCH, _MOST_FITS = 1 << 15, 8

_plans: WeakKeyDictionary[Variant, Plan] = WeakKeyDictionary()


class Plan:
    """What is known of a variant, whichever of its arrays are varied."""

    def __init__(
        self, translation: Translation, kernel: ir.Kernel, device: Device, options: Options
    ) -> None:
        """`kernel` is the translation in reversible form, which may be fitted to some launches."""
        self._translation, self.kernel = translation, kernel
        self.device, self.options = device, options
        self.buffers = self.kernel.buffers(ir.Space.GLOBAL)
        self.written = self.kernel.written().intersection(self.buffers)
        self.read = {x for op in self.kernel.body.walk() for x in op.reads if x in self.buffers}
        self.bounds = Bounds(self.kernel)
        #: Whether a second run gives the same results, but for the rounding of atomic sums.
        self.is_repeatable = not _order_dependent(self.kernel)
        self._derivatives: dict[Hashable, Derivative] = {}
        self._fitted: dict[Fit, Plan] = {}
        self._bands_by_dim: dict[int, Bands] = {}
        #: See `patterns`.
        self.patterns: dict[Hashable, Any] = {}
        params = (x for x in uses(kernel.body) if isinstance(x, ir.Param) and not x.type.is_float)
        self._pick_integers = itemgetter(*range(SIZE_WORDS), *(param.word for param in params))

    @classmethod
    def of(cls, launch: Launch) -> Plan:
        plan = _plans.get(launch.variant)
        if plan is None or not plan._suits(launch):
            with locks.compiler:
                plan = _plans[launch.variant] = cls._new(launch.variant, launch.words)
        return plan

    @classmethod
    def _new(cls, variant: Variant, words: bytes) -> Plan:
        device = variant.device if variant.device.takes_ir else get_device("cpu")
        options = variant.options._replace(fastmath=False)  # it would merge the two zeros
        signature = LaunchSignature.of(variant.signature, words)
        translation = variant.translation if variant.device.takes_ir else None
        translation = translation or variant.kernel._translate(signature)
        if any(x.type.is_int and x.width > 1 for x in translation.kernel.buffers()):
            typed = LaunchSignature.of(signature._replace(typed_fields=True), words)
            translation = variant.kernel._translate(typed)
        return cls(translation, reversible_form(translation.kernel), device, options)

    def integers(self, words: bytes) -> Hashable:
        """A launch's sizes, and the other integers that the kernel reads from its words."""
        return self._pick_integers(memoryview(words).cast("q"))

    def fitted(
        self, words: Sequence[int], items: int, constant: frozenset[Buffer]
    ) -> tuple[Plan, Measures]:
        """The plan that is best for a launch, and its measures. For `constant` see `Fit`."""
        measures = self.bounds.measure(words)
        fit = Fit(measures.fixed_trips, measures.taken, constant)
        if items < _LARGE_LAUNCH or (fit not in self._fitted and len(self._fitted) >= _MOST_FITS):
            return self, measures
        if fit not in self._fitted:
            with locks.compiler:
                kernel = fitted(self.kernel, fit, self.device.kind == "gpu")
                self._fitted[fit] = Plan(self._translation, kernel, self.device, self.options)
        return self._fitted[fit], self._fitted[fit].bounds.measure(words)

    def _suits(self, launch: Launch) -> bool:
        own = self._translation
        is_current = launch.is_compiled or own.is_current()
        return is_current and (own.suits is None or own.suits(launch.words))

    def derivative(
        self, aliases: Sequence[int], statuses: Sequence[Status], measures: Measures
    ) -> Derivative:
        """For `buffers` with these statuses, of which those with equal `aliases` overlap."""
        key = *aliases, *statuses, measures.alone, measures.once, frozenset(measures.loads_per_item)
        if key not in self._derivatives:
            with locks.compiler:
                self._derivatives[key] = Derivative(self, aliases, statuses, measures)
        return self._derivatives[key]

    @cached_property
    def forward(self) -> Derived:
        """The kernel itself, to run again on copies. They are all passed as SAVED."""
        return self.derived(self.kernel, Storage(self.kernel), "repeated")

    def _bands(self, dim: int) -> Bands:
        if dim not in self._bands_by_dim:
            self._bands_by_dim[dim] = Bands(self.kernel, dim)
        return self._bands_by_dim[dim]

    def derived(
        self, kernel: ir.Kernel, storage: Storage, purpose: str, unshared: Collection[Buffer] = ()
    ) -> Derived:
        named = kernel._replace(name=f"{kernel.name}_{purpose}")
        return Derived(named, storage, self.device, self.options, unshared, self._bands)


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
        covered: Those of them that have a cover, so that a new gradient may need no zeroing.
    """

    def __init__(
        self, plan: Plan, aliases: Sequence[int], statuses: Sequence[Status], measures: Measures
    ) -> None:
        self._plan, self.storage = plan, Storage(plan.kernel)
        names = {x: (alias, x.type) for x, alias in zip(plan.buffers, aliases, strict=True)}
        given = dict(zip(plan.buffers, statuses, strict=True))
        self._activity = activity = Activity(plan.kernel, names, given)
        self._changed = unrepeatable(plan.kernel, activity)
        self.outcomes = {buffer: activity[buffer] for buffer in plan.written}
        self.needs: set[Buffer] = set()
        self.rewritten: set[Buffer] = set()
        self.changed_shadows: list[Buffer] = []
        self.covered: list[Buffer] = []
        self._counters: dict[tuple[Op, ...], Derived] = {}
        if VARIED in self.outcomes.values():
            alone, once = self._private_accesses(measures, given)
            written = set(map(activity.memory, plan.written))
            covers = {
                buffer: plan.bounds.covers[buffer]
                for buffer in measures.loads_per_item
                if activity.memory(buffer) not in written
            }
            self._derive(
                alone, once, {x: y for x, y in covers.items() if alone.issuperset(y.loads)}
            )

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

    def _derive(self, alone: set[Op], once: set[Op], covers: Mapping[Buffer, Cover]) -> None:
        plan, storage, activity = self._plan, self.storage, self._activity
        stacks = {op: storage.stack(op.result, loops) for op, loops in self._changed.items()}
        reverse = Reverse(plan.kernel, storage, stacks, activity, alone, once, covers.values())
        kernel = simplify(reverse.run())
        taken = set(kernel.buffers())
        if stacks := {op: stack for op, stack in stacks.items() if stack.buffer in taken}:
            sweep = Sweep(plan.kernel, storage, self._changed, stacks).run()
            kernel = kernel._replace(body=ir.Block(sweep.body.ops + kernel.body.ops))
            kernel = without_idle_writes(kernel, storage, activity)
        names = [*map(activity.memory, plan.buffers)]
        unshared = [x for x in plan.buffers if names.count(activity.memory(x)) == 1]
        self.backward = plan.derived(kernel, storage, "backward", unshared)
        # Which of its loops will have to be counted is known only at each launch.
        counter = self.counter(tuple(self.backward.loops)) if self.backward.loops else None
        derived = [self.backward, *filter(None, [counter])]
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
        changed = {*map(self.backward.role, kernel.written())}
        self.changed_shadows = [x for x in plan.buffers if (Role.SHADOW, x) in changed]
        self.covered = [x for x, y in covers.items() if reverse.reversed_loads.issuperset(y.loads)]

    def counter(self, loops: tuple[Op, ...]) -> Derived:
        """The kernel that finds the most trips of these loops. Hold the compiler's lock."""
        if loops not in self._counters:
            sweep = Sweep(self._plan.kernel, self.storage, self._changed, {}, loops).run()
            kernel = without_idle_writes(sweep, self.storage, self._activity)
            self._counters[loops] = self._plan.derived(kernel, self.storage, "counting")
        return self._counters[loops]
