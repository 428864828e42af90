"""Turns `while i < n: ...; i += 1` into a `For`, whose trips are known and may have the lanes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.analysis.queries import carried, constant, operands
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.nodes import Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.rewrite import Rewriter, new_values


class _Count(NamedTuple):
    place: int  # of the counter, among the carried values
    stop: Value
    step: int  # 1 or -1, so that the counter cannot pass `stop`


def while_to_for(kernel: ir.Kernel) -> ir.Kernel:
    """Needs simplified IR."""
    counts = {loop: found for loop in kernel.body.find(ir.While) if (found := _count_of(loop))}
    return remove_dead_code(_WhileToFor(kernel, counts).run()) if counts else kernel


def _count_of(loop: ir.While) -> _Count | None:
    """How a loop counts, if its head only compares one carried value with one that is fixed."""
    head, body = loop.blocks
    test, changing = head.results[0], set(head.params)
    if body.always_exits or body.effects & ir.SYNCS or len(head.find(ir.Apply)) < head.size:
        return None
    for op in head.ops:
        if not changing.isdisjoint(op.args):
            changing.add(op.result)
    for place, (counter, _, following) in enumerate(carried(loop)):
        if not (step := _step_of(counter, following)):
            continue
        match operands(test, Prim.LT)[::step], operands(test, Prim.LE)[::step]:
            case (first, stop), _ if first is counter and stop not in changing:
                return _Count(place, stop, step)
            case _, (first, Const() as last) if first is counter:
                stop = Const(I64, last.value + step)
                has_wrapped = constant(stop) != last.value + step
                return None if has_wrapped else _Count(place, stop, step)
    return None


def _step_of(counter: Value, following: Value) -> int | None:
    """1 or -1, if each trip adds that to an int64."""
    terms = operands(following, Prim.ADD) if counter.type is I64 else ()
    return next((step for step in (1, -1) if terms == (counter, Const(I64, step))), None)


class _WhileToFor(Rewriter):
    """The head has no effects, so it may run before the loop, in each trip, and after it."""

    def __init__(self, kernel: ir.Kernel, counts: dict[ir.While, _Count]) -> None:
        super().__init__(kernel)
        self.counts = counts

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if not (isinstance(op, ir.While) and op in self.counts):
            return super().visit(op, args)
        (head, body), (place, stop, step) = op.blocks, self.counts[op]
        self.inline(head, args)
        start, stop = args.pop(place), self.value(stop)

        def trip(counter: Value, *others: Value) -> list[Value]:
            self.inline(head, [*others[:place], counter, *others[place:]])
            following = self.inline(body)
            return [TRUE, *following[:place], *following[place + 1 :]]

        params = new_values([head.params[place], *head.params[:place], *head.params[place + 1 :]])
        bounds, types = [start, stop, Const(I64, step)], [x.type for x in args]
        last = [*self.emit(ir.For, bounds + args, types, [self.block(trip, params)])]
        last.insert(place, self.apply(Prim.MAX if step > 0 else Prim.MIN, start, stop))
        return self.inline(head, last)[1:]
