"""Shuffles for targets that have none."""

from __future__ import annotations

import math
from collections.abc import Sequence

from lanewise.ir import nodes as ir
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import SUB_GROUP_SIZE, AtomicKind, Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import U32, U64
from lanewise.passes.rewrite import Rewriter


def linear_local_id(build: Builder, local_size: Sequence[int]) -> Value:
    place: Value = ir.Id(ir.IdKind.LOCAL, 0)
    for dim in range(1, len(local_size)):
        earlier = build.apply(Prim.MUL, place, local_size[dim])
        place = build.apply(Prim.ADD, earlier, ir.Id(ir.IdKind.LOCAL, dim))
    return place


def shuffles_through_memory(kernel: ir.Kernel) -> ir.Kernel:
    """Passes what a sub-group exchanges through local memory, between sub-group barriers.

    An item's slot, or its bit in its sub-group's word, holds zero except during an exchange. So an
    item that has exited reads as zero.
    """
    exchanges = kernel.body.find(ir.SubGroupOp)
    return _ThroughMemory(kernel, exchanges).run() if exchanges else kernel


class _ThroughMemory(Rewriter):
    def __init__(self, kernel: ir.Kernel, exchanges: Sequence[ir.SubGroupOp]) -> None:
        super().__init__(kernel)
        assert kernel.local_size
        self.items = math.prod(kernel.local_size)
        types = {op.result.type: None for op in exchanges if isinstance(op, ir.Shuffle)}
        self.slots = {t: ir.Buffer.dense("shuffle", t, ir.Space.LOCAL, [self.items]) for t in types}
        sub_groups = math.ceil(self.items / SUB_GROUP_SIZE)
        self.words = ir.Buffer.dense("ballots", U32, ir.Space.LOCAL, [sub_groups])
        self.place = linear_local_id(self, kernel.local_size)
        for type, buffer in self.slots.items():
            self.store(buffer, self.place, Const(type, 0))
        for op in [op for op in exchanges if isinstance(op, ir.Ballot)][:1]:
            self.sub_group = self.apply(Prim.SHR, self.place, SUB_GROUP_SIZE.bit_length() - 1)
            self.atomic(AtomicKind.STORE, self.words, [self.sub_group, Const(U32, 0)])
            self.wait(op)

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if isinstance(op, ir.Shuffle):
            return [self.shuffled(op, *args)]
        return [self.voted(op, *args)] if isinstance(op, ir.Ballot) else super().visit(op, args)

    def wait(self, op: ir.SubGroupOp) -> None:
        self.emit(ir.Barrier, scope=ir.Scope.SUB_GROUP, site=op.site, when=None)

    def shuffled(self, op: ir.Shuffle, value: Value, lane: Value) -> Value:
        apply, buffer, zero = self.apply, self.slots[value.type], Const(value.type, 0)
        source = apply(Prim.ADD, apply(Prim.AND, self.place, -SUB_GROUP_SIZE), lane)
        present = apply(Prim.LT, self.cast(lane, U64), SUB_GROUP_SIZE)
        present = apply(Prim.AND, present, apply(Prim.LT, source, self.items))
        self.store(buffer, self.place, value)
        self.wait(op)
        found = self.load(buffer, apply(Prim.SELECT, present, source, self.place))
        self.wait(op)
        self.store(buffer, self.place, zero)
        return apply(Prim.SELECT, present, found, zero)

    def voted(self, op: ir.Ballot, flag: Value) -> Value:
        lane = self.cast(self.apply(Prim.AND, self.place, SUB_GROUP_SIZE - 1), U32)
        own_bit = self.sub_group, self.apply(Prim.SHL, self.cast(flag, U32), lane)
        self.atomic(AtomicKind.XOR, self.words, own_bit)
        self.wait(op)
        found = self.load(self.words, self.sub_group)
        self.wait(op)
        self.atomic(AtomicKind.XOR, self.words, own_bit)
        return found
