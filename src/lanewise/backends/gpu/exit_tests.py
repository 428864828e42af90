"""Finds the comparisons from which a C compiler may work out how many trips a loop makes.

NVIDIA's (13.0) gets that wrong where the sides start a constant apart and then move further apart,
as in `if first + k + 1 < first: break`. It sees such a constant through any algebra, through memory
and through the branches around a loop. So all comparisons count that may decide an early exit.
"""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.analysis.dependencies import dependencies
from lanewise.analysis.queries import computed_from, controls, operands, reachable
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim


def exit_tests(body: ir.Block) -> dict[ir.Op, int]:
    """The comparisons, each with the number of the operand to hide from the C compiler.

    That is the one without the loop's counter, if there is one, so the loop can still be unrolled.
    """
    loops = dict(_innermost_loops(body, None))
    exits: list[object] = [op for op in loops if op.effects & ir.EXITS and not op.blocks]
    exits += (controls(op)[-1] for op in body.find(ir.For, ir.While))
    if all(isinstance(each, ir.Const) for each in exits):
        return {}
    deciding = set(reachable(exits, dependencies(body)[0].__getitem__))
    return {
        op: int(set(loop.blocks[0].params).isdisjoint(reachable(op.args[1:], computed_from)))
        for op, loop in loops.items()
        if op in deciding and _orders_two_integers(op)
    }


def _innermost_loops(block: ir.Block, loop: ir.Op | None) -> Iterator[tuple[ir.Op, ir.Op]]:
    """Each op that is in a loop, and that loop."""
    for op in block.ops:
        if loop:
            yield op, loop
        for inner in op.blocks:
            yield from _innermost_loops(inner, op if isinstance(op, ir.For | ir.While) else loop)


def _orders_two_integers(op: ir.Op) -> bool:
    """A comparison with a constant is safe, unless the compiler can make `a < b` of `a - b < 0`."""
    if not (isinstance(op, ir.Apply) and op.prim in (Prim.LT, Prim.LE) and op.args[0].type.is_int):
        return False
    is_signed = op.args[0].type.is_signed
    differences = (operands(x, Prim.SUB) for x in reachable(op.args, computed_from) if is_signed)
    return any(pair and not any(map(_is_constant, pair)) for pair in (op.args, *differences))


def _is_constant(value: ir.Value) -> bool:
    return all(
        isinstance(x, ir.Const) or computed_from(x) for x in reachable([value], computed_from)
    )
