"""Finds the work-items that wait for others, and the writes that no work-item can observe."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import cast

from lanewise.analysis.polling import polls
from lanewise.analysis.queries import uses
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Op

_LOCKING = {ir.AtomicKind.EXCHANGE, ir.AtomicKind.COMPARE_EXCHANGE}
ACCUMULATING = set(ir.AtomicKind) - {ir.AtomicKind.LOAD, ir.AtomicKind.STORE, *_LOCKING}
#: The atomic that applies a private total, where that is not the one that made it.
_APPLIED_BY = {ir.AtomicKind.SUB: ir.AtomicKind.ADD, ir.AtomicKind.DIV: ir.AtomicKind.MUL}


def waits(kernel: ir.Kernel) -> bool:
    """Whether a work-item may spin on one that has not started yet.

    Taking a lock does not count, since its holder is already running.
    """
    return any(map(_LOCKING.isdisjoint, polls(kernel)))


def outputs(kernel: ir.Kernel) -> set[Op]:
    """The stores that are the only access to their array, if there is no loop, group or atomic."""
    body = kernel.body
    if kernel.local_size or not kernel.disjoint or body.find(ir.Atomic, ir.Fence, ir.For, ir.While):
        return set()
    counts = Counter(buffer for op in body.walk() for buffer in op.reads + op.writes)
    return {op for op in body.find(ir.Store) if counts[op.buffer] == 1}


def accumulators(kernel: ir.Kernel) -> dict[ir.Buffer, ir.Atomic]:
    """The buffers whose updates may be delayed, since nothing reads them or orders the updates."""
    ops = list(kernel.body.walk())
    orders = {op.order for op in ops if isinstance(op, ir.Atomic | ir.Fence)}
    if orders != {ir.Order.RELAXED} or not kernel.disjoint:
        return {}
    used, kinds, found = uses(kernel.body), defaultdict(set), {}
    for op in ops:
        if isinstance(op, ir.Atomic) and op.kind in ACCUMULATING and op.result not in used:
            if op.buffer.space is ir.Space.GLOBAL and op.buffer.spare_word is None:
                kind = _APPLIED_BY.get(op.kind, op.kind)
                found[op.buffer] = cast(ir.Atomic, op.rebuilt(op.args, kind=kind))
                kinds[op.buffer].add(kind.name)
        else:
            for buffer in op.reads + op.writes:
                kinds[buffer].add("other")
    return {buffer: op for buffer, op in found.items() if len(kinds[buffer]) == 1}
