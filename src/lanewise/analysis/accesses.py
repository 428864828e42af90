"""How the lanes' addresses lie in memory, and the dimension along which they lie best."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice

from lanewise.analysis.lanes import CONSECUTIVE, UNIFORM, Lanes, run_length
from lanewise.analysis.queries import (
    operands,
    reachable,
    split_offset,
    weighted,
)
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Op, Value
from lanewise.ir.prims import DIVISIONS, Prim


def is_scattered(op: Op, lanes: Lanes) -> bool:
    """Whether an access is a gather or a scatter: neither one element nor neighbouring ones."""
    if not isinstance(op, ir.Access):
        return False
    form = lanes[op.args[0]]
    if lanes.is_per_lane(op.buffer):
        return form != UNIFORM
    return form is None or form.stride not in (0, 1, -1)


def repeats(offset: Value, lanes: Lanes) -> int:
    """The `n` for which an offset is a uniform value plus `id // n`, if that divides the width."""
    varying = [(x, factor) for x, factor in split_offset(offset)[0] if lanes[x] != UNIFORM]
    op = varying[0][0].op if len(varying) == 1 and varying[0][1] == 1 else None
    if not (isinstance(op, ir.Apply) and op.prim in (Prim.SHR, Prim.QUOT, Prim.FLOOR_DIV)):
        return 0
    source, run = (operands(op.args[0], Prim.CAST) or op.args)[0], run_length(op)
    is_id = isinstance(source, ir.Id) and lanes[op.args[0]] == CONSECUTIVE
    return int(run) if is_id and run > 1 and lanes.width % run == 0 else 0


def may_be_adjacent(op: ir.Access, lanes: Lanes) -> bool:
    """Whether it is worth testing a global access for consecutive offsets as the kernel runs.

    They often are if an id was taken apart by divisions, as in `a[i // n, i % n]`.
    """

    def sources(value: Value) -> Sequence[Value]:
        made_from = value.op.args if isinstance(value.op, ir.Apply | ir.Index) else ()
        return [x for x in made_from if lanes[x] != UNIFORM]

    form = lanes[op.args[0]]
    is_open = form is None or (form.stride == 1 and form.fallback_ops)
    if op.buffer.space is not ir.Space.GLOBAL or not is_open:
        return False
    ops = [x.op for x in islice(reachable(op.args[:1], sources), 30)]
    has_division = any(isinstance(x, ir.Apply) and x.prim in DIVISIONS for x in ops)
    return has_division and not any(isinstance(x, ir.Load) for x in ops)


def _is_slow_on_cpu(op: Op, lanes: Lanes) -> bool:
    if isinstance(op, ir.Apply) and op.prim in DIVISIONS:
        return lanes[op.args[1]] != UNIFORM
    return is_scattered(op, lanes)


def lane_dimension(
    kernel: ir.Kernel, is_slow: Callable[[Op, Lanes], bool] = _is_slow_on_cpu
) -> int:
    """The dimension with the fewest slow ops: gathers, and divisions by what differs by lane."""
    if kernel.ndim == 1:
        return 0

    def cost(dim: int) -> float:
        lanes = Lanes(kernel, dim)
        total = sum(n * (1 + 8 * is_slow(op, lanes)) for op, n in weighted(kernel.body))
        if kernel.local_size:
            return total / min(kernel.local_size[dim], 8)
        if kernel.columns and dim == kernel.ndim - 1:  # every vector is masked, and starts a row
            return total / (kernel.columns / 8)
        return total / (2 if dim in kernel.short_dims else 8)

    return min(reversed(range(kernel.ndim)), key=cost)
