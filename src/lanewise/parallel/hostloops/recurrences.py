"""Hands what one trip of a serial loop stores to the next, without a load."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from lanewise.analysis.overlap import Overlaps
from lanewise.analysis.polynomials import all_of
from lanewise.analysis.queries import constant
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.parallel.hostloops.pranges import is_prange
from lanewise.passes.rewrite import Rewriter, new_values

_NOWHERE = ir.Const(I64, I64.min)  # an offset that no access has
_ARITHMETIC = {Prim.ADD: operator.add, Prim.SUB: operator.sub, Prim.MUL: operator.mul}


def shorten_recurrences(kernel: ir.Kernel) -> ir.Kernel:
    """In `x[i] = f(x[i - 1])`, a trip takes what the last one stored from a register.

    That is legal if the offsets are equal, which is tested, and no store in between can touch the
    element. Only innermost `For` loops are rewritten.
    """
    return _Shortener(kernel).run()


class _Shortener(Rewriter):
    def __init__(self, kernel: ir.Kernel) -> None:
        super().__init__(kernel)
        #: For a load: whether to trust the last trip's store, and that store's offset and value.
        self.forwarded: dict[ir.Op, Sequence[ir.Value]] = {}
        self.is_in_prange = False

    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        if op in self.forwarded:
            is_safe, offset, value = self.forwarded.pop(op)
            is_same = self.apply(Prim.AND, is_safe, self.apply(Prim.EQ, offset, args[0]))
            return self.branch(is_same, lambda: [value], lambda: self.visit(op, args))
        if not isinstance(op, ir.For) or self.is_in_prange:
            return super().visit(op, args)
        (body,) = op.blocks
        if op.independent or body.always_exits or body.find(ir.For, ir.While):
            self.is_in_prange = is_prange(op)
            results, self.is_in_prange = super().visit(op, args), False
            return results
        return self.innermost(op, args) if constant(args[2]) else super().visit(op, args)

    def innermost(self, loop: ir.For, args: list[ir.Value]) -> Sequence[ir.Value]:
        (body,) = loop.blocks
        loads = _loads_of_last_store(body, constant(args[2]) or 0)
        stores, own = [*dict.fromkeys(loads.values())], len(body.params)
        is_safe = {store: self.no_other_store_touches(store, body) for store in stores}

        def trip(*params: ir.Value) -> Sequence[ir.Value]:
            for load, store in loads.items():
                at = own + 2 * stores.index(store)
                self.forwarded[load] = is_safe[store], *params[at : at + 2]
            results = self.inline(body, params[:own])
            return results + [self.value(arg) for store in stores for arg in store.args]

        initial = [x for store in stores for x in (_NOWHERE, ir.Const(store.buffer.type, 0))]
        params = new_values([*body.params, *initial])
        new = loop.rebuilt(args + initial, [self.block(trip, params)], new_values(params[1:]))
        return self.add(new)[: len(loop.results)]

    def no_other_store_touches(self, store: ir.Store, body: ir.Block) -> ir.Value:
        others = [x for x in body.written() if x is not store.buffer]
        overlaps = Overlaps(ir.Block(()), ())
        apart = all_of(
            *(overlaps.disjoint(store.buffer, x) for x in sorted(others, key=lambda x: x.word))
        )
        return TRUE if apart is True else overlaps.emit(self, apart)


def _loads_of_last_store(body: ir.Block, step: int) -> dict[ir.Op, ir.Store]:
    """The loads that seem to read what the trip before stored, each with that store."""
    inside = {x for op in body.walk() for x in op.results}.union(body.params)
    arbitrary: dict[ir.Value, int] = {}

    def sample(value: ir.Value, counter: int, depth: int = 12) -> float:
        """The value in a trip, if all that the loop does not change were some large numbers."""
        op = value.op
        if isinstance(value, ir.Const):
            return value.value
        if value is body.params[0]:
            return counter
        if depth and isinstance(op, ir.Index):
            return sample(op.args[0], counter, depth - 1)
        if depth and isinstance(op, ir.Apply) and op.prim in _ARITHMETIC:
            return _ARITHMETIC[op.prim](*(sample(arg, counter, depth - 1) for arg in op.args))
        if value in inside:
            return float("nan")
        return arbitrary.setdefault(value, 1009 ** (len(arbitrary) + 1) % 1000003)

    found: dict[ir.Op, ir.Store] = {}
    for at, store in enumerate(body.ops):
        if isinstance(store, ir.Store):
            writers = [op for op in body.walk() if store.buffer in op.writes]
            loads = ir.Block(body.ops[:at]).find(ir.Load) if writers == [store] else ()
            for load in loads:
                if load.buffer is store.buffer and sample(load.args[0], step) == sample(
                    store.args[0], 0
                ):
                    found[load] = store
    return found
