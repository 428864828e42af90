"""Folds constants and identities, reuses equal values, and turns small branches into selects."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from lanewise.analysis.queries import carried, constant, operands, split_offset, trip_range
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE
from lanewise.ir.nodes import Block, Const, Op, Value
from lanewise.ir.prims import DIVISIONS, Prim
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.fold import fold
from lanewise.passes.rewrite import Rewriter, new_values, placeholders

SPECULATION_LIMIT = 10  # ops that may run needlessly, to save a branch
_FIELDS = 4  # of a record whose stores are all remembered
_SLOW = {*DIVISIONS, Prim.DIV, Prim.SQRT, Prim.FMOD}


def simplify(kernel: ir.Kernel) -> ir.Kernel:
    return remove_dead_code(Simplifier(kernel).run())


class Simplifier(Rewriter):
    """A rewriter that simplifies all that it emits. Other passes extend it."""

    def __init__(self, kernel: ir.Kernel) -> None:
        super().__init__(kernel)
        #: What is known here: the value of an expression, or of a condition. Insertion order is
        #: scope order, so a block drops its entries from the end.
        self.known: dict[object, Value] = {}
        #: Loads are reused only within an epoch, which ends at anything that may change memory.
        self.epoch = 0
        #: A plain store ends only the epoch of the buffers that it may overlap.
        self.stores = Counter[object]()
        self.latest: dict[ir.Buffer, list[ir.Store]] = {}

    def value(self, old: Value) -> Value:
        new = self.map.get(old, old)
        return self.known.get(new, new)

    def block(self, fill: Callable[..., Sequence[Value]], params: Sequence[Value] = ()) -> Block:
        depth = len(self.known)
        block = super().block(fill, params)
        self.forget(depth)
        return block

    def forget(self, depth: int) -> None:
        while len(self.known) > depth:
            self.known.popitem()

    def memory(self, buffer: ir.Buffer) -> object:
        """What is the same for all the buffers that may overlap."""
        return None if buffer.space is ir.Space.GLOBAL and not self.kernel.disjoint else buffer

    def element(self, op: ir.Access) -> object:
        return op.buffer, self.epoch, self.stores[self.memory(op.buffer)], op.args[0]

    def clobber(self, op: Op) -> None:
        """Forgets the elements that an op may change, apart from the ops in its blocks."""
        if isinstance(op, ir.Store | ir.Declare):
            self.stores[self.memory(op.buffer)] += 1
        elif op.own_effects & ir.WRITES:
            self.epoch += 1

    def stores_beside(self, op: ir.Store) -> list[ir.Store]:
        """The latest stores whose values are still known, and that are just beside this one."""

        def is_beside(other: ir.Store) -> bool:
            (base, at), (other_base, other_at) = (split_offset(x.args[0]) for x in (op, other))
            return base == other_base and 0 < abs(at - other_at) < _FIELDS

        latest = self.latest.get(op.buffer, ())
        return [x for x in latest if self.known.get(self.element(x)) is x.args[1] and is_beside(x)]

    def add(self, op: Op) -> tuple[Value, ...]:
        key: object
        if isinstance(op, ir.Apply):
            type = op.results[0].type
            key = (op.prim, type, *op.args)
            if equal := self.known.get(key) or fold(self, op.prim, op.args, type):
                return (equal,)
        elif isinstance(op, ir.Index):
            index, size = op.args
            if isinstance(index, Const) and 0 <= index.value < (constant(size) or 0):
                return (index,)
            key = (op.site is None, index, size)
        elif isinstance(op, ir.Load):
            key = self.element(op)
        elif isinstance(op, ir.Store):
            kept = [*self.stores_beside(op), op]
            self.clobber(op)
            self.known.update((self.element(store), store.args[1]) for store in kept)
            self.latest[op.buffer] = kept[1 - _FIELDS :]
            return super().add(op)
        else:
            self.clobber(op)
            self.epoch += bool(op.blocks and op.effects & ir.WRITES)
            return super().add(op)
        if key not in self.known:
            self.known[key] = super().add(op)[0]
        return (self.known[key],)

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if not op.blocks:
            return self.add(op.rebuilt(args))
        if isinstance(op, ir.If):
            return self.visit_if(op, args[0])
        for inner in Block([op]).walk() if op.effects & ir.WRITES else ():
            self.clobber(inner)  # a later trip sees an earlier one's stores
        if isinstance(op, ir.For):
            return self.visit_for(op, args)
        if isinstance(op, ir.While):
            return self.visit_while(op, args)
        return super().visit(op, args)

    def learn(self, condition: Value, truth: bool) -> None:
        pending = [condition]
        while pending:
            part = pending.pop()
            if not isinstance(part, Const) and part not in self.known:
                self.known[part] = TRUE if truth else FALSE
                pending += operands(part, Prim.AND if truth else Prim.OR)

    def visit_if(self, op: ir.If, condition: Value) -> Sequence[Value]:
        if isinstance(condition, Const):
            results = self.inline(op.blocks[0 if condition.value else 1])
            return placeholders(op.results) if self.exited else results

        def arm(block: Block, truth: bool) -> list[Value]:
            self.learn(condition, truth)
            return self.inline(block)

        then = self.block(lambda: arm(op.blocks[0], True))
        otherwise = self.block(lambda: arm(op.blocks[1], False))
        stores = [x for block in (then, otherwise) for x in block.ops[-1:] if type(x) is ir.Store]
        is_pair = len(stores) == 2 and stores[0].buffer is stores[1].buffer
        if is_pair and (offset := self.outside(stores[0].args[0], stores[1].args[0])):
            arms = (Block(x.ops[:-1], [*x.results, x.ops[-1].args[1]]) for x in (then, otherwise))
            *results, value = self.join(op, condition, *arms)
            self.add(stores[0].rebuilt([offset, value]))  # one store needs no mask
            return results
        return self.join(op, condition, then, otherwise)

    def outside(self, a: Value, b: Value, depth: int = 5) -> Value | None:
        """If the two arms of a branch compute a value in the same way, computes it here."""
        first, second = a.op, b.op
        if a == b:
            return a
        if not (isinstance(first, ir.Apply) and isinstance(second, ir.Apply) and depth):
            return None
        if (first.prim, a.type) != (second.prim, b.type) or not is_cheap(first):
            return None
        args = [
            self.outside(*pair, depth - 1) for pair in zip(first.args, second.args, strict=True)
        ]
        return self.add(first.rebuilt([*filter(None, args)]))[0] if all(args) else None

    def join(self, op: ir.If, condition: Value, then: Block, otherwise: Block) -> Sequence[Value]:
        """Emits a branch between two finished blocks, or selects."""
        ops = then.ops + otherwise.ops
        if len(ops) <= SPECULATION_LIMIT and all(map(is_cheap, ops)):
            moved = [self.inline(block) for block in (then, otherwise)]
            return [self.apply(Prim.SELECT, condition, *pair) for pair in zip(*moved, strict=True)]
        outputs = new_values(op.results) + new_values(then.results[len(op.results) :])
        results = list(self.add(op.rebuilt([condition], [then, otherwise], outputs)))
        if then.always_exits != otherwise.always_exits:
            self.learn(condition, otherwise.always_exits)
        for at, (first, second) in enumerate(zip(then.results, otherwise.results, strict=True)):
            if first == second:
                results[at] = first
            elif (first, second) == (TRUE, FALSE):
                results[at] = condition
        return results

    def loop_params(self, op: Op) -> tuple[list[Value], list[Value]]:
        """New params for the carried values, and what to use for them: no param if unchanged."""
        values = carried(op)
        params = new_values([param for param, _, _ in values])
        return params, [
            self.value(initial) if following is old else param
            for param, (old, initial, following) in zip(params, values, strict=True)
        ]

    def visit_for(self, op: ir.For, args: list[Value]) -> Sequence[Value]:
        if trip_range(args) == range(0):
            return args[3:]
        (body,), (params, uses) = op.blocks, self.loop_params(op)
        counter = new_values(body.params[:1])
        block = self.block(lambda *_: self.inline(body, counter + uses), counter + params)
        results = self.add(op.rebuilt(args, [block]))
        return [
            new if use is param else use
            for new, use, param in zip(results, uses, params, strict=True)
        ]

    def visit_while(self, op: ir.While, args: list[Value]) -> Sequence[Value]:
        depth, (params, uses) = len(self.known), self.loop_params(op)
        with self.into() as ops:
            results = self.inline(op.blocks[0], uses)
        head = Block(ops, results, params)
        if head.always_exits:
            body = Block((), params)
        else:
            self.learn(results[0], True)
            body = self.copy_block(op.blocks[1])
        self.forget(depth)
        return self.add(op.rebuilt(args, [head, body]))


def is_cheap(op: Op) -> bool:
    return isinstance(op, ir.Apply) and not op.prim.approximate and op.prim not in _SLOW
