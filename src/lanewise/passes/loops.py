"""Loop rewrites: unrolling, and `For` as `While`."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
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
_BIT_STEPS = Prim.OR, Prim.XOR, Prim.SHL, Prim.MUL


def unroll(kernel: ir.Kernel, budget: int = _BUDGET) -> ir.Kernel:
    """Replaces short loops with constant bounds by their trips, and simplifies."""
    return remove_dead_code(_Unroll(kernel, budget).run())


def unroll_bit_loops(kernel: ir.Kernel) -> ir.Kernel:
    """Unrolls the short loops that build up an integer by shifts, products or bitwise ops.

    Range analysis finds no limits for such an integer in a loop, and exact ones in its trips.
    """
    loops = {loop for loop in kernel.body.find(ir.For) if _builds_bits(loop)}
    return remove_dead_code(_Unroll(kernel, _BUDGET, loops).run()) if loops else kernel


def _builds_bits(loop: ir.For) -> bool:
    (body,) = loop.blocks
    wide = {x for x in body.params[1:] if x.type.is_int and x.type.size == 8}
    steps = body.find(ir.Apply) if wide and trip_range(loop.args) else ()
    return any(op.prim in _BIT_STEPS and not wide.isdisjoint(op.args) for op in steps)


def _indexed_by(loop: ir.For) -> set[ir.Buffer]:
    """The private arrays whose offsets depend on a loop's counter."""
    (body,) = loop.blocks
    accesses = (op for op in body.find(ir.Access) if op.buffer.space is ir.Space.PRIVATE)
    return {
        op.buffer
        for op in accesses
        if body.params[0] in islice(reachable(op.args[:1], computed_from), 8)
    }


class _Unroll(Simplifier):
    def __init__(self, kernel: ir.Kernel, budget: int, only: Container[Op] | None = None) -> None:
        super().__init__(kernel)
        self.budget, self.only = budget, only
        #: The private arrays that cannot live in registers, since too long a loop indexes them.
        self.in_memory: set[ir.Buffer] = set()
        counted = (loop for loop in kernel.body.find(ir.For) if trip_range(loop.args))
        staying = [loop for loop in counted if not self.trips_to_unroll(loop, loop.args)]
        self.in_memory.update(*map(_indexed_by, staying))

    def unrolled_size(self, block: Block) -> int:
        total = 0
        for op in block.ops:
            inner = sum(map(self.unrolled_size, op.blocks))
            total += 1 + (self.trips_to_unroll(op, op.args, inner) or 1) * inner
        return total

    def trips_to_unroll(self, op: Op, args: Sequence[Value], body_size: int | None = None) -> int:
        """The trips of a loop that is worth unrolling, else 0."""
        if not isinstance(op, ir.For) or op.blocks[0].results[0] != TRUE or op.lanes or op.threaded:
            return 0
        if self.only is not None and op not in self.only:
            return 0
        (body,), trips = op.blocks, len((trip_range(args) or range(0))[: _PRIVATE_BUDGET + 1])
        if trips < 2:
            return trips
        for inner in body.find(ir.For, ir.Barrier, ir.While):
            if not (isinstance(inner, ir.For) and trip_range(inner.args)):
                return 0
        budget = _PRIVATE_BUDGET if _indexed_by(op) - self.in_memory else self.budget
        return trips if trips * (body_size or self.unrolled_size(body)) <= budget else 0

    def visit_for(self, op: ir.For, args: list[Value]) -> Sequence[Value]:
        (body,), values = op.blocks, args[3:]
        if not self.trips_to_unroll(op, args):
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
