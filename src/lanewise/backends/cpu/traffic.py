"""Finds the work-items that wait for others, and the writes that no work-item can observe."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import cast

from lanewise.analysis.polling import polls
from lanewise.analysis.queries import uses
from lanewise.backends.cpu.records import RecordAccesses
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Op

_SHORTEST_RUN = 128  # work-items in a group, whose stores then fill whole cache lines
_LIGHT = 100  # ops, beyond which memory is not what a kernel waits for
_LOCKING = {ir.AtomicKind.EXCHANGE, ir.AtomicKind.COMPARE_EXCHANGE}
ACCUMULATING = set(ir.AtomicKind) - {ir.AtomicKind.LOAD, ir.AtomicKind.STORE, *_LOCKING}
#: The atomic that applies a private total, where that is not the one that made it.
_APPLIED_BY = {ir.AtomicKind.SUB: ir.AtomicKind.ADD, ir.AtomicKind.DIV: ir.AtomicKind.MUL}


def waits(kernel: ir.Kernel) -> bool:
    """Whether a work-item may spin on one that has not started yet.

    Taking a lock does not count, since its holder is already running.
    """
    return any(map(_LOCKING.isdisjoint, polls(kernel)))


def grid_loops(kernel: ir.Kernel) -> list[ir.For]:
    """The grid-stride loops whose trips a whole group takes together."""
    loops = [op for op in kernel.body.ops if isinstance(op, ir.For)] if kernel.local_size else []
    return [loop for loop in loops if loop.args[2] == ir.global_size(0)]


def outputs(kernel: ir.Kernel, records: RecordAccesses) -> set[Op]:
    """The stores that are the only access to their array, in a kernel that does little else.

    The store to a record's first field stands for them all.
    """
    body, (*rows, length) = kernel.body, kernel.local_size or (_SHORTEST_RUN,)
    if rows or length < _SHORTEST_RUN or body.size > _LIGHT or not kernel.disjoint:
        return set()
    if body.find(ir.Atomic, ir.Fence, ir.For, ir.While) != grid_loops(kernel):
        return set()
    counts = Counter(buffer for op in body.walk() for buffer in op.reads + op.writes)
    stores = [op for op in body.find(ir.Store) if op.buffer.space is ir.Space.GLOBAL]
    together = (records.stores.get(op, (op,)) for op in stores)
    return {ops[0] for ops in together if ops and counts[ops[0].buffer] == len(ops)}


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
