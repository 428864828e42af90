"""Shuffles for targets that have none."""

from __future__ import annotations

import math
from collections.abc import Sequence

from lanewise.ir import nodes as ir
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import SUB_GROUP_SIZE, Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import U64, Type
from lanewise.passes.rewrite import Rewriter


def linear_local_id(build: Builder, local_size: Sequence[int]) -> Value:
    place: Value = ir.Id(ir.IdKind.LOCAL, 0)
    for dim in range(1, len(local_size)):
        earlier = build.apply(Prim.MUL, place, local_size[dim])
        place = build.apply(Prim.ADD, earlier, ir.Id(ir.IdKind.LOCAL, dim))
    return place


def shuffles_through_memory(kernel: ir.Kernel) -> ir.Kernel:
    """Passes each shuffled value through a local buffer, between sub-group barriers.

    An item's slot holds zero except during a shuffle, so one that has exited reads as zero.
    """
    types = {op.result.type: None for op in kernel.body.walk() if isinstance(op, ir.Shuffle)}
    return _ThroughMemory(kernel, list(types)).run() if types else kernel


class _ThroughMemory(Rewriter):
    def __init__(self, kernel: ir.Kernel, types: Sequence[Type]) -> None:
        super().__init__(kernel)
        assert kernel.local_size
        self.items = math.prod(kernel.local_size)
        self.slots = {t: ir.Buffer.dense("shuffle", t, ir.Space.LOCAL, [self.items]) for t in types}
        self.place = linear_local_id(self, kernel.local_size)
        for type, buffer in self.slots.items():
            self.store(buffer, self.place, Const(type, 0))

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if not isinstance(op, ir.Shuffle):
            return super().visit(op, args)
        apply, (value, lane) = self.apply, args
        buffer, zero = self.slots[value.type], Const(value.type, 0)
        source = apply(Prim.ADD, apply(Prim.AND, self.place, -SUB_GROUP_SIZE), lane)
        present = apply(Prim.LT, self.cast(lane, U64), SUB_GROUP_SIZE)
        present = apply(Prim.AND, present, apply(Prim.LT, source, self.items))
        self.store(buffer, self.place, value)
        self.emit(ir.Barrier, scope=ir.Scope.SUB_GROUP, site=op.site, when=None)
        found = self.load(buffer, apply(Prim.SELECT, present, source, self.place))
        self.emit(ir.Barrier, scope=ir.Scope.SUB_GROUP, site=op.site, when=None)
        self.store(buffer, self.place, zero)
        return [apply(Prim.SELECT, present, found, zero)]
