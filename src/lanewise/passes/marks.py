"""Drops the marks that only gradients need. Each stands for its first operand."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.passes.rewrite import Rewriter


def drop_marks(kernel: ir.Kernel) -> ir.Kernel:
    return _Unmarked(kernel).run() if any(map(_is_mark, kernel.body.walk())) else kernel


def _is_mark(op: ir.Op) -> bool:
    return isinstance(op, ir.Apply) and op.prim in (Prim.DETACH, Prim.SLOPE)


class _Unmarked(Rewriter):
    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        return args[:1] if _is_mark(op) else super().visit(op, args)
