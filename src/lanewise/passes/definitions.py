"""Replaces each `TileOp` by its block, which is what it means."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.ir import nodes as ir
from lanewise.passes.rewrite import Rewriter


def inline_definitions(kernel: ir.Kernel) -> ir.Kernel:
    has_any = kernel.body.effects & ir.SYNCS and kernel.body.find(ir.TileOp)
    return _DefinitionInliner(kernel).run() if has_any else kernel


class _DefinitionInliner(Rewriter):
    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        return self.inline(op.blocks[0]) if isinstance(op, ir.TileOp) else super().visit(op, args)
