"""Finds the atomic additions to nearby elements, as in the gradient of a stencil or a filter.

If a work-item adds to `a[i]` and `a[i + 1]`, its neighbour adds to `a[i + 1]` too. A back end can
pass such addends from lane to lane, and then add to each element once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from lanewise.analysis.queries import all_blocks, split_offset, uses
from lanewise.ir import nodes as ir

#: Additions, each with how many elements it lies beyond the first.
Neighbours = tuple[tuple[ir.Atomic, int], ...]


def find_neighbours(
    kernel: ir.Kernel, buffers: Collection[ir.Buffer], reach: int
) -> dict[ir.Op, Neighbours]:
    """The last addition of a set has the whole set. The others wait for it, and have ()."""
    found: dict[ir.Op, Neighbours] = {}
    if not buffers:
        return found
    used = uses(kernel.body)
    for block in all_blocks(kernel.body):
        pending: dict[Any, list[tuple[ir.Atomic, int]]] = defaultdict(list)
        sets = [pending]
        for op in block.ops:
            if isinstance(op, ir.Atomic) and _is_plain_sum(op, used):
                if op.buffer in buffers:
                    base, at = split_offset(op.args[0])
                    pending[op.buffer, base].append((op, at))
            elif op.effects and not _is_unrelated(op, kernel, buffers):
                pending = defaultdict(list)
                sets.append(pending)
        for members in (members for each in sets for members in each.values() if members[1:]):
            ordered = sorted(members, key=lambda member: member[1])
            if 0 < ordered[-1][1] - (first := ordered[0][1]) <= reach:
                found |= {op: () for op, _ in members}
                found[members[-1][0]] = tuple((op, at - first) for op, at in ordered)
    return found


def _is_plain_sum(op: ir.Atomic, used: Collection[ir.Value]) -> bool:
    is_sum = op.kind is ir.AtomicKind.ADD and op.order is ir.Order.RELAXED
    return is_sum and op.buffer.type.is_float and op.result not in used


def _is_unrelated(op: ir.Op, kernel: ir.Kernel, buffers: Collection[ir.Buffer]) -> bool:
    return isinstance(op, ir.Load | ir.Store) and kernel.disjoint and op.buffer not in buffers
