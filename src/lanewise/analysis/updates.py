"""Finds the updates in a block: stores whose value, or whose being done, depends on a load of the
same element. It expects simplified IR, in which one element is seldom loaded twice.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from lanewise.analysis.dependencies import Needs, dependencies
from lanewise.analysis.polynomials import Polynomial, polynomial
from lanewise.analysis.queries import carried, constant, controls, origins, reachable
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64

#: A value as a polynomial of those that are not sums or products, and the loop params that it uses.
Key = tuple[Polynomial, frozenset[Value]]
_ARITHMETIC = {Prim.ADD: operator.add, Prim.SUB: operator.sub, Prim.MUL: operator.mul}
_MOST_SYMBOLS = 32  # in an operand, since a product could otherwise grow exponentially


class Update:
    """Some loads of one element, and the stores to it that depend on them, in program order."""

    def __init__(self, accesses: Sequence[Op], derived: set[Value], ops: Sequence[Op]) -> None:
        self.accesses = accesses
        self.loads = [op for op in accesses if isinstance(op, ir.Load)]
        self.stores = [op for op in accesses if isinstance(op, ir.Store)]
        #: The values that are computed from the loads.
        self.derived = derived
        #: The part of one block that runs from the first load to the last store.
        self.ops = ops


class DataFlow:
    """Where the ops of a block are, what is computed from each value, and which are equal."""

    def __init__(self, body: Block) -> None:
        self.body, self.written = body, body.written()
        self.position = {op: at for at, op in enumerate(body.walk())}
        #: For each op: those that hold it, outermost first, and then itself, each with its block.
        self.paths: dict[Op, tuple[tuple[Op, Block], ...]] = {}
        #: For each carried value: its initial and next values, and the controls of its loop.
        self.carried: dict[Value, tuple[Sequence[Value], Sequence[Value]]] = {}
        self._feeds: Needs = defaultdict(list)  # from a value to the values and ops that use it
        self._keys: dict[Value, Key] = {}
        self._shapes: dict[object, int] = {}
        #: For each buffer, a number that is the same at two ops only if nothing between writes it.
        self._versions = Counter[ir.Buffer]()
        self._scan(body, ())

    def key(self, value: Value) -> Key:
        """Two values have one key if they are computed alike, from the same loop params."""
        if value.type is I64 and (number := constant(value)) is not None:
            return polynomial(number), frozenset()
        return self._keys.get(value) or self._key(value, ())

    def _key(self, shape: object, parts: Iterable[Value]) -> Key:
        keys = [self.key(part) for part in parts]
        number = self._shapes.setdefault((shape, *(n for n, _ in keys)), len(self._shapes))
        return Polynomial.symbol(number), frozenset().union(*(params for _, params in keys))

    def _normalise(self, op: ir.Apply | ir.Index, holders: Iterable[Op]) -> None:
        """Gives one key to `a[i, j]` and `a.T[j, i]`, or to an index and its checked form."""
        forms, free = [self.key(arg)[0] for arg in op.args], self._keys[op.result][1]
        if isinstance(op, ir.Index):  # `p, q = a[k]` and `enumerate(a)` make no checks
            number = forms[0].constant
            if any(_counts_up(x, op.args[0]) for x in holders) if number is None else number >= 0:
                self._keys[op.result] = self.key(op.args[0])
        elif op.prim in _ARITHMETIC and op.result.type is I64:
            symbols = max(sum(1 + len(term) for term, _ in x.terms) for x in forms)
            if symbols <= _MOST_SYMBOLS:
                self._keys[op.result] = _ARITHMETIC[op.prim](*forms), free

    def _scan(self, block: Block, outer: tuple[tuple[Op, Block], ...]) -> None:
        for op in block.ops:
            self.paths[op] = path = (*outer, (op, block))
            params = [param for inner in op.blocks for param in inner.params]
            for at, param in enumerate(params):
                self._keys[param] = self._key((len(path), at), ())[0], frozenset([param])
            changed = Block([op]).written() if isinstance(op, ir.For | ir.While) else op.writes
            self._versions.update(changed)  # a later trip sees an earlier one's stores
            for inner in op.blocks:
                self._scan(inner, path)
            self._versions.update(changed)
            self._link(op)
            is_pure = op.blocks or isinstance(op, ir.Apply | ir.Index | ir.Load)
            what = type(op), getattr(op, "prim", None), *((x, self._versions[x]) for x in op.reads)
            parts = [*op.args, *(value for inner in op.blocks for value in inner.results)]
            for at, result in enumerate(op.results if is_pure else ()):
                number, free = self._key((what, at, result.type), parts)
                self._keys[result] = number, free.difference(params)
            if isinstance(op, ir.Apply | ir.Index):
                self._normalise(op, (holder for holder, _ in outer))

    def _link(self, op: Op) -> None:
        deciding = controls(op) if op.blocks else op.args
        for value in deciding:
            self._feeds[value] += (op, *op.results, *(op.blocks[0].params if op.blocks else ()))
        for param, *sources in carried(op):
            self.carried[param] = sources, deciding
            for source in sources:
                self._feeds[source].append(param)
        for at, result in enumerate(op.results if op.blocks else ()):
            for source in origins(op, at):
                self._feeds[source].append(result)

    def derived(self, ops: Iterable[Op]) -> set[Value]:
        roots: list[object] = [result for op in ops for result in op.results]
        return {x for x in reachable(roots, self._feeds.__getitem__) if isinstance(x, Value)}

    def dependents(self, derived: set[Value]) -> set[Op]:
        """The ops that use some of these values, or that run only as those decide."""
        users = {op for value in derived for op in self._feeds[value] if isinstance(op, Op)}
        return set(Block(list(users)).walk())

    def updates(self) -> list[Update]:
        by_element: dict[object, list[ir.Access]] = defaultdict(list)
        for op in self._plain_accesses():
            by_element[self.element(op)].append(op)
        found: list[Update] = []
        for accesses in by_element.values():
            stores = {op for op in accesses if op.writes}
            groups: list[set[Op]] = []
            for load in accesses if stores else ():
                if isinstance(load, ir.Load) and (fed := stores & self._fed_by(load)):
                    joined = {load, *fed}.union(*(group for group in groups if group & fed))
                    groups = [*(group for group in groups if not group & fed), joined]
            found += map(self._update, groups)
        return sorted(found, key=lambda update: self.position[update.stores[0]])

    def element(self, access: ir.Access) -> object:
        return access.buffer, self.key(access.args[0])

    def copies(self) -> Iterator[tuple[ir.Load, ir.Store]]:
        """The pairs like `b[k]` and `a[k]` in `a[k] = b[k] + x`: an update, if `a` is `b`."""
        by_indices: dict[object, list[ir.Access]] = defaultdict(list)
        for op in self._plain_accesses():
            by_indices[op.buffer.type, tuple(self._indices(op.args[0]))].append(op)
        for accesses in by_indices.values():
            yield from self._feeding_pairs(accesses, lambda a, b: a.buffer is not b.buffer)

    def round_trips(self) -> Iterator[tuple[ir.Load, ir.Store]]:
        """The pairs in which a private array carries what was loaded back to the same array."""
        accesses = [*self._plain_accesses()]
        both = {op.buffer for op in accesses if op.reads} & self.written
        if not (both and any(buffer.space is ir.Space.PRIVATE for buffer in self.written)):
            return
        needs = dependencies(self.body)[0].__getitem__
        for store in accesses:
            if isinstance(store, ir.Store) and store.buffer in both:
                stored: list[object] = [*store.args[1:]]
                private: list[object] = [
                    x for x in reachable(stored, needs) if isinstance(x, ir.Buffer)
                ]
                loads = (x for x in reachable(private, needs) if isinstance(x, ir.Load))
                if load := next((x for x in loads if x.buffer is store.buffer), None):
                    yield load, store

    def fixed_copies(self, counters: Iterable[Value]) -> Iterator[tuple[ir.Load, ir.Store]]:
        """The pairs like `a[q]` and `a[p]` in `a[p] = a[q] + x`: an update, if `p` equals `q`.

        Only those count whose indices are fixed: the same in every iteration.
        """
        roots: list[object] = [*counters]
        for op in self.position:
            is_private = any(buffer.space is ir.Space.PRIVATE for buffer in op.reads)
            roots += op.results if is_private or isinstance(op, ir.Atomic) else ()
        varying = set(reachable(roots, self._feeds.__getitem__))
        fixed = [op for op in self._plain_accesses() if op.args[0] not in varying]
        return self._feeding_pairs(
            fixed, lambda a, b: a.buffer is b.buffer and self.element(a) != self.element(b)
        )

    def moves(
        self, is_wanted: Callable[[ir.Load, ir.Store], bool]
    ) -> Iterator[tuple[ir.Load, ir.Store]]:
        """The wanted pairs like `a[q]` and `b[p]` in `b[p] = a[q] + x`, with any indices."""

        def is_move(a: ir.Load, b: ir.Store) -> bool:
            is_other = a.buffer.type is b.buffer.type and self.element(a) != self.element(b)
            return is_other and is_wanted(a, b)

        return self._feeding_pairs([*self._plain_accesses()], is_move)

    def _feeding_pairs(
        self, accesses: list[ir.Access], is_wanted: Callable[[ir.Load, ir.Store], bool]
    ) -> Iterator[tuple[ir.Load, ir.Store]]:
        """The wanted pairs of these accesses in which the store depends on the load."""
        stores = [op for op in accesses if isinstance(op, ir.Store)]
        for load in (op for op in accesses if isinstance(op, ir.Load)):
            if wanted := [store for store in stores if is_wanted(load, store)]:
                fed = self._fed_by(load)
                yield from ((load, store) for store in wanted if store in fed)

    def _indices(self, offset: Value) -> Iterator[object]:
        if isinstance(offset.op, ir.Index):
            yield self.key(offset.op.args[0])
        elif isinstance(offset.op, ir.Apply) and offset.op.prim in (Prim.ADD, Prim.MUL):
            for arg in offset.op.args:
                yield from self._indices(arg)

    def _plain_accesses(self) -> Iterator[ir.Access]:
        accesses = (op for op in self.position if isinstance(op, ir.Load | ir.Store))
        return (op for op in accesses if op.buffer.space is ir.Space.GLOBAL)

    def _fed_by(self, load: ir.Load) -> set[Op]:
        return self.dependents(self.derived([load]))

    def _update(self, group: set[Op]) -> Update:
        members = sorted(group, key=self.position.__getitem__)
        paths = self.paths[members[0]], self.paths[members[-1]]
        shared = [(a, b, block) for (a, block), (b, other) in zip(*paths) if block is other]  # noqa: B905
        first, last, block = shared[-1]
        ops = block.ops[block.ops.index(first) : block.ops.index(last) + 1]
        return Update(members, self.derived(members), ops)

    def holders(self, op: Op, update: Update) -> list[Op]:
        """The branches and loops around an op, within the ops of an update."""
        depth = len(self.paths[update.ops[0]]) - 1
        return [holder for holder, _ in self.paths[op][depth:-1]]


def _counts_up(op: Op, value: Value) -> bool:
    """Whether an op is a loop that has this counter, which is never negative."""
    if not (isinstance(op, ir.For) and op.blocks[0].params[0] is value):
        return False
    start, _, step = map(constant, op.args[:3])
    return start is not None and start >= 0 and (step or 0) > 0
