"""Totals the additions to small shadows in a GPU's local memory, where they cost far less.

A launch of one dimension without groups becomes one of a few groups, whose work-items each take
many of the original ones. At its end a group adds its totals to the shadows.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from lanewise.gradients.transform.adjoints import unused
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.nodes import Buffer, Const, Id, IdKind, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.passes.rewrite import Rewriter

GROUP_SIZE = 256


class LocalSums(Rewriter):
    """For a kernel that `Passing` has made. `lengths` has room for each of those flat shadows."""

    def __init__(self, kernel: ir.Kernel, lengths: Mapping[Buffer, int], items: Value) -> None:
        """`items` is the size of the original launch."""
        super().__init__(kernel)
        self._items = self.map[ir.global_size(0)] = items
        self._totals = {
            x: Buffer.dense(f"{x.name}_local", x.type, ir.Space.LOCAL, [length])
            for x, length in lengths.items()
        }

    def run(self) -> ir.Kernel:
        own = Id(IdKind.LOCAL, 0)
        for totals in self._totals.values():
            clear = partial(self.store, totals, value=unused(totals.type))
            self.for_range(own, Const(I64, totals.length), GROUP_SIZE, clear)
        self.barrier(ir.Scope.GROUP)
        first = self.apply(Prim.ADD, self.apply(Prim.MUL, Id(IdKind.GROUP, 0), GROUP_SIZE), own)
        body = self.block(self._one_item, [Value(I64, "item")])
        self.emit(ir.For, [first, self._items, ir.global_size(0)], (), [body])
        self.barrier(ir.Scope.GROUP)
        for shadow in self._totals:
            self.for_range(own, shadow.shape[0], GROUP_SIZE, partial(self._hand_in, shadow))
        body = ir.Block(self.ops)
        return self.kernel._replace(local_size=(GROUP_SIZE,), body=body, sites=tuple(self.sites))

    def _one_item(self, number: Value) -> list[Value]:
        self.map[Id(IdKind.GLOBAL, 0)] = number
        self.inline(self.kernel.body)
        return [TRUE]

    def _hand_in(self, shadow: Buffer, at: Value) -> None:
        self.atomic(ir.AtomicKind.ADD, shadow, [at, self.load(self._totals[shadow], at)])

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if isinstance(op, ir.Atomic) and op.buffer in self._totals:
            return self.add(op.rebuilt(args, buffer=self._totals[op.buffer], scope=ir.Scope.GROUP))
        return super().visit(op, args)
