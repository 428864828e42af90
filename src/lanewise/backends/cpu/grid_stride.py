"""Makes a whole work-group take each trip of a grid-stride loop together.

A vector that ran the loop by itself would use a cache line or two, and jump. With a barrier after
each trip, the group reads all its neighbouring elements before it moves on. Work-items that do not
race cannot tell the difference.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.analysis.queries import carried, constant, declared, operands, uses
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.nodes import Block, Op, Value
from lanewise.ir.prims import Prim
from lanewise.passes.rewrite import Rewriter, new_values

_SMALLEST_GROUP = 64


class _GridLoop(NamedTuple):
    """`for i in range(start, stop, step)`, in whichever way it was written."""

    start: Value
    stop: Value
    step: Value
    initial: Sequence[Value]
    body: Block  # as that of a `For`, but it yields only the carried values
    outcome: Sequence[Value]  # the params whose last values are the results


def join_grid_strides(kernel: ir.Kernel) -> ir.Kernel:
    if kernel.ndim > 1 or not kernel.local_size or kernel.local_size[0] < _SMALLEST_GROUP:
        return kernel
    loops = {op: loop for op in kernel.body.ops if (loop := _as_grid_loop(op, kernel))}
    uniform = Uniformity(kernel) if loops else ()
    loops = {op: loop for op, loop in loops.items() if loop.stop in uniform}
    if not loops:
        return kernel
    joiner = _GridJoiner(kernel, loops)
    return joiner.run()._replace(small=joiner.kept_small())


def _as_grid_loop(op: Op, kernel: ir.Kernel) -> _GridLoop | None:
    """A light loop from the global id, in steps of the global size."""
    loop = _counted(op) if isinstance(op, ir.While) else None
    if isinstance(op, ir.For) and op.blocks[0].results[0] == TRUE:
        (body,), (start, stop, step, *initial) = op.blocks, op.args
        trip = Block(body.ops, body.results[1:], body.params)
        loop = _GridLoop(start, stop, step, initial, trip, body.params[1:])
    if not loop:
        return None
    own, group = (ir.Id(kind, 0) for kind in (ir.IdKind.LOCAL, ir.IdKind.GROUP))
    parts = operands(loop.start, Prim.ADD)
    first = operands(parts[parts[0] == own], Prim.MUL) if own in parts else ()
    is_global_id = first[:1] == (group,) and (constant(first[1]),) == kernel.local_size
    is_light = not any(x.blocks and not isinstance(x, ir.If) for x in loop.body.walk())
    is_light &= not (loop.body.always_exits or loop.body.effects & ir.SYNCS)
    is_light &= not loop.body.find(ir.Atomic, ir.Fence)
    is_light &= declared(kernel.body).isdisjoint(loop.body.buffers())
    return loop if is_global_id and is_light and loop.step == ir.global_size(0) else None


def _counted(op: ir.While) -> _GridLoop | None:
    """For `while i < stop: ...; i += step`, where nothing needs the last `i`."""
    (head, body), values = op.blocks, carried(op)
    test = operands(head.results[0], Prim.LT)
    if not test or head.ops != (head.results[0].op,) or test[0] not in head.params:
        return None
    counter, start, following = values.pop(head.params.index(test[0]))
    params, initial, lasts = ([x[at] for x in values] for at in range(3))
    steps, trip = operands(following, Prim.ADD), Block(body.ops, lasts, [counter, *params])
    if steps[:1] != (counter,) or not set(params).issuperset(head.results[1:]):
        return None
    is_fixed = test[1] not in head.params and head.results[0] not in uses(trip)
    return (
        _GridLoop(start, test[1], steps[1], initial, trip, head.results[1:]) if is_fixed else None
    )


class _GridJoiner(Rewriter):
    def __init__(self, kernel: ir.Kernel, loops: dict[Op, _GridLoop]) -> None:
        super().__init__(kernel)
        self.loops = loops

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if op not in self.loops:
            return super().visit(op, args)
        loop, own = self.loops[op], ir.Id(ir.IdKind.LOCAL, 0)
        (first,) = (self.value(x) for x in operands(loop.start, Prim.ADD) if x != own)
        stop, *initial = map(self.value, [loop.stop, *loop.initial])

        def trip(base: Value, *values: Value) -> list[Value]:
            counter = self.apply(Prim.ADD, base, own)
            is_inside = self.apply(Prim.LT, counter, stop)
            lasts = self.branch(
                is_inside, lambda: self.inline(loop.body, [counter, *values]), lambda: values
            )
            self.barrier(ir.Scope.GROUP)
            return [TRUE, *lasts]

        block = self.block(trip, new_values(loop.body.params))
        del self.map[loop.body.params[0]]  # it now goes past its old range
        lasts = new_values(block.params[1:])
        self.add(ir.For([first, stop, loop.step, *initial], lasts, [block], op.span))
        return [lasts[loop.body.params.index(param) - 1] for param in loop.outcome]
