"""Splits a kernel at its barriers, into the group form that `ir.Items` describes.

Code between barriers becomes an `Items` region. Control flow that holds a barrier moves outside
the regions, where the whole group follows it:

- If its condition is *uniform* (computed from values that are the same for the whole group), it is
  copied as it is.
- If not, each item keeps a flag that says whether it is inside. The group goes in while any flag
  is set, and the regions there run only for the flagged items.

A value that is needed in a later region is uniform, or is computed again from ids, or waits in a
*cell*: a private buffer of one element.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from lanewise.analysis.queries import carried, has_barrier, trip_range, uses
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE
from lanewise.ir.nodes import SUB_GROUP_SIZE, Block, Buffer, Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL, I64
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.loops import for_to_while
from lanewise.passes.rewrite import Rewriter, new_values
from lanewise.passes.shuffles import linear_local_id

PRIVATE = ir.Space.PRIVATE
_RECOMPUTE_LIMIT = 12  # ops that are cheaper to repeat than to save
_IDLE_TRIPS = 256  # that a group may make with no item left, to save a test on every trip


def split_at_barriers(kernel: ir.Kernel, check: bool = False) -> ir.Kernel:
    """`check` makes divergent barriers fail. It needs regions to run one after another."""
    if kernel.local_size is None:
        return kernel
    uniform = Uniformity(kernel)
    simpler = for_to_while(kernel, lambda op: has_barrier(op) and not uniform.is_static(op))
    uniform = uniform if simpler is kernel else Uniformity(simpler)
    return remove_dead_code(_Split(simpler, uniform, check).run())


class _Split(Rewriter):
    def __init__(self, kernel: ir.Kernel, uniform: Uniformity, check: bool) -> None:
        super().__init__(kernel)
        self.uniform, self.check = uniform, check
        self.region: list[Op] = []  # the open region; `ops` is the group's code around it
        self.when: Buffer | None = None
        self.cells: dict[Value, Buffer] = {}
        self.recompute: dict[Value, float] = {}  # at what cost
        self.in_region: list[Value] = []  # the entries of `map` that end with the region

    def run(self) -> ir.Kernel:
        return self.kernel._replace(body=self.group_block(lambda: self.split(self.kernel.body)))

    # Regions, and values across them

    def close(self) -> None:
        """Ends the open region."""
        if self.region:
            block = Block(self.region)
            self.add(ir.Items(blocks=[block], span=block.ops[0].span, when=self.when))
        self.region = []
        for value in self.in_region:
            self.map.pop(value, None)
        self.in_region = []

    def switch(self, when: Buffer | None) -> None:
        """Starts a region for the items whose `when` flag is set, or for all."""
        self.close()
        self.when = when

    def in_items(self, emit: Callable[[], object]) -> None:
        with self.into(self.region):
            if not self.exited:
                emit()

    def value(self, old: Value) -> Value:
        if old not in self.map and not isinstance(old, ir.Leaf):
            with self.into(self.region):
                if old in self.recompute:
                    assert old.op
                    args = [self.value(arg) for arg in old.op.args]
                    (self.map[old],) = self.add(old.op.rebuilt(args))
                else:
                    self.map[old] = self.load(self.cells[old])
            self.in_region.append(old)
        return self.map.get(old, old)

    def cell(self, value: Value) -> Buffer:
        if value not in self.cells:
            span = value.op.span if value.op else self.span
            self.cells[value] = Buffer.dense(value.name, value.type, PRIVATE, [1], span=span)
        return self.cells[value]

    def assign(self, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        """Sets the cells of the targets that are not uniform, all at once."""

        def emit() -> None:
            moves = [
                (self.cell(target), self.value(source))
                for target, source in zip(targets, sources, strict=True)
                if target not in self.uniform and self.cells.get(source) is not self.cell(target)
            ]
            for cell, value in moves:
                self.store(cell, None, value)

        self.in_items(emit)

    def pick(self, values: Sequence[Value], by: Sequence[Value]) -> list[Value]:
        """The values whose partner in `by` is uniform."""
        return [self.value(x) for x, key in zip(values, by, strict=True) if key in self.uniform]

    def bind(self, values: Sequence[Value]) -> list[Value]:
        """New values for those that are uniform."""
        old = [value for value in values if value in self.uniform]
        self.map.update(zip(old, new_values(old), strict=True))
        return [self.map[value] for value in old]

    def group_block(
        self, fill: Callable[[], Sequence[Value] | None], params: Sequence[Value] = ()
    ) -> Block:
        def closed(*_: Value) -> Sequence[Value]:
            results = fill() or ()
            self.close()
            return results

        self.close()
        return self.block(closed, params)

    def flag(self, condition: Value, truth: bool = True) -> Buffer:
        """A flag that is set for the items that are here and whose `condition` equals `truth`."""
        flag = Buffer.dense("active", BOOL, PRIVATE, [1], span=self.span)
        when = self.when
        if when is not None:
            self.switch(None)
            self.in_items(lambda: self.store(flag, None, FALSE))
            self.switch(when)

        def set_flag() -> None:
            self.store(flag, None, self.apply(Prim.EQ, self.value(condition), truth))

        self.in_items(set_flag)
        return flag

    def any_item(self, when: Buffer | None) -> Value:
        self.close()
        return self.emit(ir.AnyItem, types=[BOOL], when=when)[0]

    def while_alive(self, condition: Value) -> Value:
        """Ends a loop once every item has left: uniform values may then make no sense."""
        if not self.kernel.body.effects & ir.EXITS:
            return condition
        return self.apply(Prim.AND, condition, self.any_item(self.when))

    # Ops

    def split(self, block: Block) -> None:
        for op in block.ops:
            self.span = op.span
            if isinstance(op, ir.Barrier):
                self.split_barrier(op)
            elif isinstance(op, ir.If) and has_barrier(op):
                self.split_if(op)
            elif has_barrier(op):
                self.split_loop(op)
            elif isinstance(op, ir.Apply) and op.result in self.uniform:
                self.map[op.result] = self.add(op.rebuilt([self.value(x) for x in op.args]))[0]
            elif (cost := self.cost(op)) <= _RECOMPUTE_LIMIT:
                self.recompute[op.result] = cost
            else:
                self.in_items(partial(self.item_op, op))

    def cost(self, op: Op) -> float:
        """How many ops give the result again from ids and uniform values."""
        if not isinstance(op, ir.Apply) or op.prim.approximate or op.result in self.cells:
            return math.inf
        saved = (x for x in op.args if x not in self.uniform and not isinstance(x, ir.Leaf))
        return 1 + sum(self.recompute.get(x, math.inf) for x in saved)

    def item_op(self, op: Op) -> None:
        results = self.visit(op, [self.value(arg) for arg in op.args])
        for old, new in zip(op.results, results, strict=True):
            self.map[old] = new
            self.in_region.append(old)
            self.store(self.cell(old), None, new)  # dead code, unless a later region loads it

    def split_barrier(self, op: ir.Barrier) -> None:
        self.close()
        if self.check and self.when:
            self.check_arrivals(op, self.when)
        self.add(op.rebuilt((), when=self.when))

    def check_arrivals(self, op: ir.Barrier, when: Buffer) -> None:
        """Fails the items at a barrier if a live item that they should wait for is not there."""
        local_size = self.kernel.local_size or ()
        per_sub_group = op.scope is ir.Scope.SUB_GROUP
        count = -(-math.prod(local_size) // SUB_GROUP_SIZE) if per_sub_group else 1
        missing = Buffer.dense("missing", BOOL, ir.Space.LOCAL, [count])

        def slot() -> Value:
            if not per_sub_group:
                return Const(I64, 0)
            return self.apply(Prim.QUOT, linear_local_id(self, local_size), SUB_GROUP_SIZE)

        def absent() -> tuple[()]:
            self.store(missing, slot(), TRUE)
            return ()

        self.switch(None)
        self.in_items(lambda: self.store(missing, slot(), FALSE))
        self.switch(None)
        self.in_items(lambda: self.branch(self.load(when), tuple, absent))
        self.switch(when)
        self.in_items(lambda: self.fail_if(self.load(missing, slot()), op.site))
        self.close()

    def split_if(self, op: ir.If) -> None:
        def arm(block: Block) -> Sequence[Value]:
            self.split(block)
            self.assign(op.results, block.results)
            return self.pick(block.results, op.results)

        if self.uniform.is_static(op):
            blocks = [self.group_block(partial(arm, block)) for block in op.blocks]
            self.add(ir.If([self.value(op.args[0])], self.bind(op.results), blocks, op.span))
            return
        outer = self.when
        arms = [(block, self.flag(op.args[0], block is op.blocks[0])) for block in op.blocks]
        for block, flag in sorted(arms, key=lambda pair: bool(pair[0].effects & ir.SYNCS)):
            entered = self.any_item(flag)
            self.switch(flag)
            body = self.group_block(partial(arm, block))
            self.add(ir.If([entered], (), [body, Block(())], op.span))
        self.switch(outer)

    def split_loop(self, op: Op) -> None:
        first, body, outer = op.blocks[0], op.blocks[-1], self.when
        params, initial, following = ([x[at] for x in carried(op)] for at in range(3))
        self.assign(params, initial)
        self.update_in_place(op)
        args = self.pick(initial, params)

        def trip() -> list[Value]:
            self.split(body)
            self.assign(params, following)
            return self.pick(following, params)

        def counted_trip() -> list[Value]:
            values, again = trip(), self.value(body.results[0])
            counters = trip_range(op.args)
            is_short = counters is not None and not counters[_IDLE_TRIPS:]
            return [again if is_short else self.while_alive(again), *values]

        def head() -> list[Value]:
            condition, *outcome = first.results
            self.split(first)
            self.assign(op.results, outcome)
            if self.uniform.is_static(op):
                return [self.while_alive(self.value(condition)), *self.pick(outcome, op.results)]
            self.in_items(lambda: self.store(inside, None, self.value(condition)))
            return [self.any_item(inside)]

        # A result that is a carried value stays in that value's cell.
        ends = params if isinstance(op, ir.For) else first.results[1:]
        for result, end in zip(op.results, ends, strict=True):
            if end in params and end not in self.uniform:
                self.cells[result] = self.cell(end)
        if isinstance(op, ir.For):
            args = [*map(self.value, op.args[:3]), *args]
            blocks = [self.group_block(counted_trip, self.bind(first.params))]
        else:
            if not self.uniform.is_static(op):
                self.switch(inside := self.flag(TRUE))
            blocks = [self.group_block(head, self.bind(params)), self.group_block(trip)]
        self.add(op.rebuilt(args, blocks, self.bind(op.results)))
        self.when = outer

    def update_in_place(self, loop: Op) -> None:
        """Gives a carried value's successor the same cell, if nothing needs the old one by then."""
        body = loop.blocks[-1]
        for param, _, following in carried(loop):
            op = following.op
            if param in self.uniform or following in self.uniform or following in self.cells:
                continue
            if op and op in body.ops and not has_barrier(op):
                later = Block(body.ops[body.ops.index(op) + 1 :], body.results)
                if param not in uses(later):
                    self.cells[following] = self.cell(param)
