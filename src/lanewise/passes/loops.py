"""Loop rewrites: unrolling, and `For` as `While`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice

from lanewise.analysis.queries import computed_from, constant, reachable, trip_range
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.nodes import Block, Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.rewrite import Rewriter, new_values, placeholders
from lanewise.passes.simplify import Simplifier

_BUDGET = 160  # ops in an unrolled loop
_PRIVATE_BUDGET = 640  # where unrolling lets a private array live in registers


def unroll(kernel: ir.Kernel, budget: int = _BUDGET) -> ir.Kernel:
    """Replaces short loops with constant bounds by their trips, and simplifies."""
    return remove_dead_code(_Unroll(kernel, budget).run())


def _unrolled_size(block: Block, budget: int) -> int:
    total = 0
    for op in block.ops:
        inner = sum(_unrolled_size(each, budget) for each in op.blocks)
        total += 1 + (_trips_to_unroll(op, op.args, inner, budget) or 1) * inner
    return total


def _trips_to_unroll(op: Op, args: Sequence[Value], body_size: int, budget: int) -> int:
    """The trips of a loop that is worth unrolling, else 0."""
    if not isinstance(op, ir.For) or op.blocks[0].results[0] != TRUE or op.lanes or op.threaded:
        return 0
    trips = len((trip_range(args) or range(0))[: _PRIVATE_BUDGET + 1])
    for inner in op.blocks[0].walk():
        is_open_ended = isinstance(inner, ir.For) and not trip_range(inner.args)
        if is_open_ended or isinstance(inner, ir.Barrier | ir.While):
            return int(trips == 1)
        if isinstance(inner, ir.Access) and inner.buffer.space is ir.Space.PRIVATE:
            sources = islice(reachable(inner.args[:1], computed_from), 8)
            budget = _PRIVATE_BUDGET if op.blocks[0].params[0] in sources else budget
    return trips if trips == 1 or trips * body_size <= budget else 0


class _Unroll(Simplifier):
    def __init__(self, kernel: ir.Kernel, budget: int) -> None:
        super().__init__(kernel)
        self.budget = budget

    def visit_for(self, op: ir.For, args: list[Value]) -> Sequence[Value]:
        (body,), values = op.blocks, args[3:]
        if not _trips_to_unroll(op, args, _unrolled_size(body, self.budget), self.budget):
            return super().visit_for(op, args)
        for counter in trip_range(args) or ():
            values = self.inline(body, [Const(args[0].type, counter), *values])[1:]
            if self.exited:
                return placeholders(op.results)
        return values


def for_to_while(kernel: ir.Kernel, wanted: Callable[[ir.For], bool]) -> ir.Kernel:
    """Spells out the counter of each wanted loop. Needs the loops that `assume` leaves."""
    is_needed = any(map(wanted, kernel.body.find(ir.For)))
    return _ForToWhile(kernel, wanted).run() if is_needed else kernel


class _ForToWhile(Rewriter):
    def __init__(self, kernel: ir.Kernel, wanted: Callable[[ir.For], bool]) -> None:
        super().__init__(kernel)
        self.wanted = wanted

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if not (isinstance(op, ir.For) and self.wanted(op)):
            return super().visit(op, args)
        (body,), (start, stop, step, *initial) = op.blocks, args
        counter, *values = new_values(body.params)
        again = [] if body.results[0] == TRUE else [Value(BOOL, "again")]

        def test(*_: Value) -> list[Value]:
            pair = (stop, counter) if (constant(step) or 0) < 0 else (counter, stop)
            more = self.apply(Prim.LT, *pair)
            return [self.apply(Prim.AND, more, *again) if again else more, *values]

        def trip() -> list[Value]:
            go_on, *following = self.inline(body, [counter, *values])
            advanced = counter if self.exited else self.apply(Prim.ADD, counter, step)
            return [advanced, *following, *([go_on] if again else [])]

        blocks = [self.block(test, [counter, *values, *again]), self.block(trip)]
        first = [start, *initial, *([TRUE] if again else [])]
        return self.add(ir.While(first, new_values(op.results), blocks, op.span))
