"""Copies a kernel's body while a subclass replaces some ops. The front end may not use `passes`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from lanewise.ir import nodes as ir
from lanewise.ir.builder import Builder
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL, I64

#: What the offsets and bounds of an unrolled loop are made of.
_FOLDED: dict[Prim, Callable[..., Any]] = {
    **{Prim.ADD: operator.add, Prim.SUB: operator.sub, Prim.MUL: operator.mul},
    **{Prim.LT: operator.lt, Prim.LE: operator.le, Prim.EQ: operator.eq, Prim.NE: operator.ne},
    **{Prim.MIN: min, Prim.MAX: max, Prim.AND: operator.and_, Prim.OR: operator.or_},
    Prim.XOR: operator.xor,
    Prim.NEG: operator.neg,
    **{Prim.FLOOR_DIV: lambda a, b: b and a // b, Prim.MOD: lambda a, b: b and a % b},
}
_NEUTRAL = {Prim.ADD: ir.Const(I64, 0), Prim.MUL: ir.Const(I64, 1)}


class Copier(Builder):
    """`map` takes each old value to the one that stands for it. Constant int64s are folded."""

    def __init__(self) -> None:
        super().__init__()
        self.map: dict[ir.Value, ir.Value] = {}

    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        """Emits what replaces `op`, whose new operands are `args`, and returns its results."""
        if isinstance(op, ir.Apply) and (simpler := _folded(op.prim, args, op.result)):
            return [simpler]
        return self.add(op.rebuilt(args, [self.copy_block(block) for block in op.blocks]))

    def inline(self, block: ir.Block, args: Sequence[ir.Value] = ()) -> list[ir.Value]:
        """Emits a block's ops here, with `args` for its params, and returns its results."""
        table, outer = self.map, self.span
        table.update(zip(block.params, args, strict=True))
        for op in block.ops:
            self.span = op.span
            results = self.visit(op, [table.get(arg, arg) for arg in op.args])
            table.update(zip(op.results, results, strict=True))
        self.span = outer
        return [table.get(result, result) for result in block.results]

    def copy_block(self, block: ir.Block) -> ir.Block:
        return self.block(lambda *params: self.inline(block, params), fresh(block.params))

    def fold(self, prim: Prim, *args: ir.Value) -> ir.Value:
        """A sum or a product of int64s."""
        return _folded(prim, args, args[0]) or self.apply(prim, *args)


def fresh(values: Sequence[ir.Value]) -> list[ir.Value]:
    return [ir.Value(value.type, value.name) for value in values]


def _folded(prim: Prim, args: Sequence[ir.Value], result: ir.Value) -> ir.Value | None:
    first = args[0]
    if prim is Prim.SELECT and isinstance(first, ir.Const):
        return args[1] if first.value else args[2]
    if first.type is not I64 and first.type is not BOOL:
        return None
    constants = [arg.value for arg in args if isinstance(arg, ir.Const)]
    if len(constants) == len(args):
        if prim is Prim.NOT and first.type is BOOL:
            return ir.Const(BOOL, not constants[0])
        return ir.Const(result.type, _FOLDED[prim](*constants)) if prim in _FOLDED else None
    if constants and prim in _NEUTRAL:
        if prim is Prim.MUL and constants == [0]:
            return ir.Const(I64, 0)
        if _NEUTRAL[prim] in args:
            return args[isinstance(first, ir.Const)]
    return None
