"""Takes off a loop the first trips, in which an index such as `i - 1` wraps round.

The other trips then need no check, and so may run on the lanes.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.analysis.queries import constant, split_offset
from lanewise.analysis.trips import joining_prims, trips_apart
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.passes.rewrite import Rewriter, new_values

_MOST_TRIPS = 8


def peel_wrapping_trips(kernel: ir.Kernel) -> ir.Kernel:
    ends = {loop: end for loop in kernel.body.find(ir.For) if (end := _end_of_wrapping(loop))}
    return _Peeler(kernel, ends).run() if ends else kernel


def _end_of_wrapping(loop: ir.For) -> ir.Const | None:
    """The first counter for which no index is negative, if that is worth a second loop."""
    (body,), start = loop.blocks, constant(loop.args[0])
    if start is None or constant(loop.args[2]) != 1 or loop.independent:
        return None
    if body.results[0] != TRUE or body.always_exits or body.find(ir.For, ir.While):
        return None
    indices = (split_offset(op.args[0]) for op in body.find(ir.Index))
    end = max((-shift for terms, shift in indices if terms == {(body.params[0], 1)}), default=start)
    if not start < end <= start + _MOST_TRIPS or not all(joining_prims(loop)):
        return None
    return None if trips_apart(loop, True)[1] is False else ir.Const(I64, end)


class _Peeler(Rewriter):
    def __init__(self, kernel: ir.Kernel, ends: dict[ir.For, ir.Const]) -> None:
        super().__init__(kernel)
        self.ends = ends

    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        if not (isinstance(op, ir.For) and op in self.ends):
            return super().visit(op, args)
        (start, stop, step), end = args[:3], self.ends[op]
        carried: Sequence[ir.Value] = args[3:]
        for bounds in (start, self.apply(Prim.MIN, stop, end)), (end, stop):
            body = self.copy_block(op.blocks[0])
            carried = self.add(op.rebuilt([*bounds, step, *carried], [body], new_values(carried)))
        return carried
