"""Keeps the iterations of a parallel loop from losing each other's updates of array elements.

An update whose iterations may meet becomes one indivisible step:

- A reduction becomes an atomic. Its load is replaced by the identity, so what it would have stored
  is this iteration's share.
- Any other becomes a retry loop, which runs the ops that depend on the load on a private copy of
  the element, without their other effects. Then they run once more, with those, on the value that
  was really replaced.

Both delay the load until the store, so nothing in between may touch the element. Where that cannot
be shown, or a reduction spans several words, the whole loop runs in order.

A load may be in a branch that ends before the store, as in `if x > 0 and a[k] < 9: a[k] += 1`, or
where the array is chosen as the loop runs. The rest of the update is then moved into both arms.

What holds only for some sizes, strides and addresses is tested before the loop. So there are up to
three versions of it: as it was, with atomics, and in order.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, partial
from itertools import product
from typing import NamedTuple

from lanewise.analysis.overlap import Overlaps
from lanewise.analysis.polynomials import Condition, all_of, any_of
from lanewise.analysis.queries import identity
from lanewise.analysis.reductions import ElementReduction, as_reduction
from lanewise.analysis.spellings import Spellings
from lanewise.analysis.updates import DataFlow, Update
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import AtomicKind, Block, Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.passes.atomics import retry_loop
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.rewrite import Rewriter, new_values, placeholders
from lanewise.passes.simplify import Simplifier

#: The most rounds of moving updates into branches, and the growth of the code at which they stop.
_MOST_ROUNDS, _MOST_GROWTH = 8, 4


class Remedy(NamedTuple):
    """How an update is made indivisible: by an atomic, or else by a retry loop over `delayed`."""

    update: Update
    kind: AtomicKind | None
    delayed: Sequence[Op]
    #: The ops of the update that may run before one of its stores.
    leading: set[Op]
    #: If this does not hold, the loop must run in order.
    requirement: Condition


class SharedUpdates:
    """The updates of a parallel loop, whose iterations are a kernel's items or `loop`'s trips.

    Attributes:
        simplified: The kernel, or the loop alone, in the form in which it is analysed.
    """

    def __init__(self, kernel: ir.Kernel, loop: ir.For | None = None) -> None:
        self.original = kernel._replace(body=Block([loop], loop.results)) if loop else kernel
        self._analyse(_KeepingLoads(self.original).run(), loop)
        limit = _MOST_GROWTH * self.simplified.body.size
        for _ in range(_MOST_ROUNDS):
            ranges = [update.ops for update in self.shared if _starts_in_a_branch(update)]
            if not ranges or self.simplified.body.size > limit:
                break
            self._analyse(_IntoBranches(self.simplified, ranges).run(), loop)

    def _analyse(self, kernel: ir.Kernel, loop: ir.For | None) -> None:
        self.simplified = remove_dead_code(kernel)
        body = self.simplified.body
        self.flow = DataFlow(body)
        self.counters: list[Value] = [ir.Id(ir.IdKind.GLOBAL, dim) for dim in range(kernel.ndim)]
        if loop:
            self.counters = [op.blocks[0].params[0] for op in body.ops if isinstance(op, ir.For)]
        self.overlaps = Overlaps(body, self.counters)
        self.updates = self.flow.updates()
        apart = self._apart(self.overlaps)
        #: The updates at which iterations may meet, each with the condition for that they do not.
        self.shared = {update: when for update, when in apart.items() if when is not True}

    def _apart(self, overlaps: Overlaps) -> dict[Update, Condition]:
        """A plain store that meets an update is a race in any case, so it is left out."""
        atomics = [op for op in self.flow.position if isinstance(op, ir.Atomic) and op.writes]
        writers = [*(store for update in self.updates for store in update.stores), *atomics]

        def apart(update: Update) -> Condition:
            condition: Condition = True
            for store, other in product(update.stores, writers):
                if (condition := all_of(condition, overlaps.apart(store, other))) is False:
                    break
            return condition

        return {update: apart(update) for update in self.updates}

    def best_depth(self, depth: int) -> int:
        """How many of the first `depth` dimensions to keep, if the others became inner loops."""

        def contended(overlaps: Overlaps) -> int:
            return sum(apart is False for apart in self._apart(overlaps).values())

        fewest, body = sum(apart is False for apart in self.shared.values()), self.simplified.body
        for kept in range(depth - 1, 0, -1):
            if fewest and (count := contended(Overlaps(body, self.counters[:kept]))) < fewest:
                depth, fewest = kept, count
        return depth

    @cached_property
    def order_dependent(self) -> list[ir.Store]:
        """The stores of the updates whose outcome depends on their order, if iterations meet."""
        reductions = ((update, x) for update, x in self._reductions.items() if x)
        families = {op: x.family for update, x in reductions for op in update.accesses}
        uses: dict[object, set[object]] = defaultdict(set)  # by element
        for op in self.flow.position:
            if isinstance(op, ir.Load | ir.Store) and (family := families.get(op, "other")):
                uses[self.flow.element(op)].add(family)
        found = []
        for update, reduction in self._reductions.items():
            (store, *others), remedy = update.stores, self._remedies[update]
            is_alone = reduction and (
                not reduction.family or uses[self.flow.element(store)] == {reduction.family}
            )
            is_unseen = reduction and (_is_extremum(reduction) or not self._other_effects(update))
            sets_a_flag = not (others or self.overlaps.invariance.varies(store.args[1]))
            runs_in_order = _needs_order(remedy)
            if not ((is_alone and is_unseen) or sets_a_flag or runs_in_order):
                found += update.stores
        return found

    @property
    def needs_order(self) -> bool:
        """Whether some update is right only if the iterations run in order."""
        return any(map(_needs_order, self._remedies.values()))

    def versioned(
        self, in_parallel: Callable[[Block], Block], in_order: Callable[[Block], Block]
    ) -> Block:
        """The loop's replacement. The two functions turn a version of it into what runs that."""
        remedies = {update: remedy for update, remedy in self._remedies.items() if remedy}
        always = [remedy for update, remedy in remedies.items() if self.shared[update] is False]
        sometimes = (self.shared[update] for update in remedies if self.shared[update] is not False)
        versions = [(all_of(*sometimes), always)]
        if len(always) < len(remedies):
            versions.append((True, [*remedies.values()]))
        build, no_alias = Rewriter(self.original), self._no_hidden_updates()

        def emit(at: int = 0) -> Sequence[Value]:
            if at == len(versions):
                return build.inline(in_order(self.original.body))
            apart, applied = versions[at]
            condition = all_of(apart, no_alias, self._requirement(applied))

            def version() -> Sequence[Value]:
                protected = applied and remove_dead_code(_Protection(self, applied).run())
                return build.inline(in_parallel((protected or self.original).body))

            if isinstance(condition, bool):
                return version() if condition else emit(at + 1)
            return build.branch(self.overlaps.emit(build, condition), version, lambda: emit(at + 1))

        return build.block(emit)

    def _no_hidden_updates(self) -> Condition:
        """That no store is an update by way of private memory, an alias or an equal index."""
        disjoint, differ = self.overlaps.disjoint, self.overlaps.indices_differ
        pairs = [*self.flow.copies(), *self.flow.round_trips()]
        known = {store for update in self.updates for store in update.stores}
        fixed = self.flow.fixed_copies(self.counters)
        unlike = cache(Spellings(self.flow, self.overlaps).are_unlike)
        tested = {(a.buffer, b) for a, b in pairs}  # their condition implies that of a move

        def needs_test(a: ir.Load, b: ir.Store) -> bool:
            return not ((a.buffer, b) in tested or differ(b, b) is True or unlike(a, b) is True)

        moves = self.flow.moves(needs_test)
        return all_of(
            *(any_of(disjoint(a.buffer, b.buffer), differ(b, b)) for a, b in pairs),
            *(any_of(disjoint(a.buffer, b.buffer), differ(b, b), unlike(a, b)) for a, b in moves),
            *(self.overlaps.distinct(a, b) for a, b in fixed if b not in known),
        )

    @staticmethod
    def _requirement(remedies: Sequence[Remedy]) -> Condition:
        delayed = [op for remedy in remedies for op in remedy.delayed]
        is_circular = len(set(delayed)) < len(delayed)  # two retry loops need each other's result
        return all_of(not is_circular, *(remedy.requirement for remedy in remedies))

    @cached_property
    def _reductions(self) -> dict[Update, ElementReduction | None]:
        return {update: as_reduction(update, self.flow) for update in self.shared}

    @cached_property
    def _remedies(self) -> dict[Update, Remedy | None]:
        """None for an update that has no remedy. It is right only if iterations do not meet."""
        return {update: self._remedy(update) for update in self.shared}

    def _remedy(self, update: Update) -> Remedy | None:
        flow, overlaps, reduction = self.flow, self.overlaps, self._reductions[update]
        store, effects = update.stores[-1], self._other_effects(update)
        in_order = Remedy(update, None, (), set(), False)
        for other in self.updates:
            is_fed = other.stores[0].buffer is store.buffer and not effects.isdisjoint(other.stores)
            if is_fed and not self._other_effects(other).isdisjoint(update.stores):
                # Each needs the other's old value: they are parts of one number, or two elements.
                distance = overlaps.distance(store, other.stores[0])
                return in_order if distance and abs(distance) < store.buffer.width else None
        if reduction and _is_extremum(reduction):
            stored = (op.args[1] if isinstance(op, ir.Store) else None for op in effects)
            if any(value is None or overlaps.invariance.varies(value) for value in stored):
                return in_order  # such as the place of the maximum, which must stay with it

        is_repeated = any(not isinstance(op, ir.If) for op in flow.holders(store, update))
        inside = Block(update.ops).walk()
        leading = [op for op in inside if is_repeated or flow.position[op] <= flow.position[store]]
        if reduction and reduction.kind and not effects:
            writers = (op for op in leading if op.writes and op is not store)
            requirement = self._independent([store], writers)
            return Remedy(update, reduction.kind, (), set(), requirement)

        involved = flow.dependents(update.derived).union(update.accesses)
        delayed = [op for op in update.ops if not involved.isdisjoint(Block([op]).walk())]
        moved = set(Block(delayed).walk()).intersection(leading)
        others = [op for op in leading if op not in update.accesses]
        requirement = all_of(
            not any(isinstance(op, ir.Atomic | ir.Fence) for op in moved),
            self._independent([store], others),
            self._independent([op for op in others if op in moved], others),
        )
        is_possible = reduction or requirement is not False
        requirement = all_of(requirement, update.ops[0] is update.loads[0])
        return Remedy(update, None, delayed, set(leading), requirement) if is_possible else None

    def _independent(self, these: Iterable[Op], those: Iterable[Op]) -> Condition:
        """When each of these ops may change places with each of those."""
        those = [op for op in those if op.reads or op.writes]
        return all_of(*(
            self.overlaps.distinct(a, b) for a in these for b in those
            if a is not b and (a.reads or a.writes) and (a.writes or b.writes)
        ))  # fmt: skip

    def _other_effects(self, update: Update) -> set[Op]:
        """The ops with effects that depend on an update's loads, besides its own stores."""
        found = {op for op in self.flow.dependents(update.derived) if _acts(op, update.derived)}
        if not update.derived.isdisjoint(self.simplified.body.results):
            found.add(self.simplified.body.ops[-1])
        return found.difference(update.stores)


def protect_work_items(updates: SharedUpdates) -> ir.Kernel:
    """The kernel, with its work-items as the iterations."""
    kernel = updates.original

    def in_first_item(body: Block) -> Block:
        build, ids = Rewriter(kernel), updates.counters

        def loops(*counters: Value) -> Sequence[Value]:
            if len(counters) == kernel.ndim:
                build.map.update(zip(ids, counters, strict=True))
                return build.inline(body)
            size = ir.global_size(len(counters))
            return build.for_range(Const(I64, 0), size, 1, partial(loops, *counters))

        build.branch(build.apply(Prim.EQ, build.reduce(Prim.OR, ids), 0), loops)
        return Block(build.ops)

    return kernel._replace(body=updates.versioned(lambda body: body, in_first_item))


def _acts(op: Op, derived: set[Value]) -> bool:
    """Whether an op has an effect. A check of an index that is not `derived` does not count."""
    if isinstance(op, ir.Index):
        return bool(op.effects) and not derived.isdisjoint(op.args)
    return bool(op.own_effects & ~ir.READS)


def _is_extremum(reduction: ElementReduction) -> bool:
    return reduction.family in (AtomicKind.MIN, AtomicKind.MAX)


class _KeepingLoads(Simplifier):
    """Loads an array's element again after a store to it, so that two updates stay apart."""

    def add(self, op: Op) -> tuple[Value, ...]:
        results = super().add(op)
        self.epoch += isinstance(op, ir.Store) and op.buffer.space is ir.Space.GLOBAL
        return results


def _starts_in_a_branch(update: Update) -> bool:
    """Whether it has ops after a branch that it starts in, and these may move into the arms."""
    first, *rest = update.ops
    return isinstance(first, ir.If) and bool(rest) and ir.Declare not in map(type, rest)


class _IntoBranches(_KeepingLoads):
    """Turns each range of ops, which starts with `if c`, into `if c: range else: range`.

    Simplifying then leaves each arm only its own side of every branch on `c`.
    """

    def __init__(self, kernel: ir.Kernel, ranges: Iterable[Sequence[Op]]) -> None:
        super().__init__(kernel)
        self.ranges = {ops[0]: ops for ops in sorted(ranges, key=len)}
        self.moved: set[Op] = set()
        self.is_moving = False

    def outside(self, a: Value, b: Value, depth: int = 0) -> None:
        """Keeps the two arms' stores from becoming one again."""

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if self.is_moving or not (op in self.ranges or op in self.moved):
            return super().visit(op, args)
        if op not in self.moved:
            ops = self.ranges[op]
            arm = Block(ops, [result for each in ops for result in each.results])
            self.moved.update(ops)
            self.is_moving = True
            whole = ir.If(op.args, new_values(arm.results), [arm, arm], op.span)
            self.map.update(zip(arm.results, self.visit_if(whole, args[0]), strict=True))
            self.is_moving = False
        return [self.value(result) for result in op.results]


class _Protection(Rewriter):
    def __init__(self, updates: SharedUpdates, remedies: Sequence[Remedy]) -> None:
        super().__init__(updates.simplified)
        self.kinds = {op: x.kind for x in remedies if x.kind for op in x.update.accesses}
        self.delayed = {op: remedy for remedy in remedies for op in remedy.delayed}
        self.copies: dict[Op, ir.Buffer] = {}  # for each access that goes to a private copy
        self.trying: Remedy | None = None  # the one whose retry loop is being emitted

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if op in self.delayed and not self.trying:
            remedy = self.delayed.pop(op)
            if op is remedy.delayed[-1]:
                self.exchange(remedy)
            return [self.value(result) for result in op.results]
        if self.trying and op not in self.trying.leading:
            return placeholders(op.results)
        if op in self.copies:
            return self.add(op.rebuilt([Const(I64, 0), *args[1:]], buffer=self.copies[op]))
        if self.trying and op.own_effects & ir.WRITES:
            return ()
        if isinstance(op, ir.Access) and (kind := self.kinds.get(op)):
            if op.reads:
                return [identity(kind, op.buffer.type)]
            if kind is AtomicKind.DIV and (quotient := op.args[1].op):
                args[1] = self.value(quotient.args[1])
            self.atomic(kind, op.buffer, args)
            return ()
        return super().visit(op, args)

    def exchange(self, remedy: Remedy) -> None:
        load = remedy.update.loads[0]
        copy = ir.Buffer.dense(load.buffer.name, load.buffer.type, ir.Space.PRIVATE, [1])
        self.copies |= dict.fromkeys(remedy.update.accesses, copy)

        def run(old: Value) -> None:
            self.store(copy, None, old)
            self.inline(Block(remedy.delayed))

        def attempt(old: Value) -> Value:
            self.trying = remedy
            run(old)
            self.trying = None
            return self.load(copy)

        self.span = remedy.update.stores[-1].span
        self.emit(ir.Declare, buffer=copy)
        run(retry_loop(self, load.buffer, self.value(load.args[0]), attempt))


def _needs_order(remedy: Remedy | None) -> bool:
    return remedy is not None and remedy.requirement is False
