"""Fits a kernel in reversible form to a large launch, whose loops and guards the host has measured.

Reversing straight code keeps values in registers, where a loop would compute them again or push
them on a stack. And an element that is loaded once gets one addition to its shadow.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lanewise.analysis.queries import computed_from, reachable
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.nodes import Buffer, Const, Op, Value
from lanewise.ir.types import I64
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.loops import unroll
from lanewise.passes.simplify import Simplifier

#: The most trips of a loop that is unrolled, and the most ops that it may become.
MOST_TRIPS, _MOST_OPS = 16, 320
#: Past so many accesses of one kind to a buffer, comparing all pairs takes too long.
MOST_COMPARED = 32


class Fit(NamedTuple):
    """What holds for every work-item of a launch."""

    trips: tuple[tuple[Op, int], ...]  # of the short loops
    taken: tuple[Op, ...]  # the `If`s whose condition is true
    constant: frozenset[Buffer]  # nothing writes these, under any name


def fitted(kernel: ir.Kernel, fit: Fit, is_for_gpu: bool) -> ir.Kernel:
    rolled = _Fitted(kernel, fit).run()
    if any(_is_better_rolled(loop, is_for_gpu) for loop in rolled.body.find(ir.For)):
        return remove_dead_code(rolled)
    unrolled = remove_dead_code(_Fitted(unroll(rolled, _MOST_OPS), fit).run())
    accesses = [op for op in unrolled.body.find(ir.Access) if op.buffer.space is ir.Space.GLOBAL]
    counts = Counter((op.buffer, isinstance(op, ir.Load)) for op in accesses)
    return remove_dead_code(rolled) if max([0, *counts.values()]) > MOST_COMPARED else unrolled


def _is_better_rolled(loop: ir.For, is_for_gpu: bool) -> bool:
    """Whether unrolling a loop's math functions would cost more than it saves.

    Code that long gets one work-item to a GPU's thread, and one vector at a time on the CPU. The
    latter is slow only if each trip's function waits for the result of the one before.
    """
    (body,) = loop.blocks
    arguments = [x for op in body.find(ir.Apply) if op.prim.approximate for x in op.args]
    is_chained = not set(body.params[1:]).isdisjoint(reachable(arguments, computed_from))
    return is_chained or bool(is_for_gpu and arguments)


class _Fitted(Simplifier):
    def __init__(self, kernel: ir.Kernel, fit: Fit) -> None:
        super().__init__(kernel)
        self._fit, self._trips = fit, dict(fit.trips)

    def element(self, op: ir.Access) -> object:
        return (op.buffer, op.args[0]) if op.buffer in self._fit.constant else super().element(op)

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if op in self._trips:
            args[1] = Const(I64, self._trips[op])
        return super().visit(op, [TRUE] if op in self._fit.taken else args)
