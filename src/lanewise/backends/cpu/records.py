"""Finds the accesses that between them cover whole records, such as `p[i, 0]` to `p[i, 2]`.

Their elements are contiguous, so they need only whole vectors and shuffles.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from lanewise.analysis.lanes import RECORD_STRIDES, Lanes
from lanewise.analysis.queries import constant, operands
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Value
from lanewise.ir.prims import Prim


class RecordAccesses(NamedTuple):
    #: For a load, those of all the fields in order. No write or exit comes between them.
    loads: dict[ir.Op, tuple[ir.Load, ...]]
    #: For the last store to a record, those to all its fields. The others wait for it, and have ().
    stores: dict[ir.Op, tuple[ir.Store, ...]]


def find_records(kernel: ir.Kernel, lanes: Lanes) -> RecordAccesses:
    found = RecordAccesses({}, {})
    for block in [kernel.body, *(x for op in kernel.body.walk() for x in op.blocks)]:
        _search(block, lanes, kernel.disjoint, found)
    return found


def _search(block: Block, lanes: Lanes, disjoint: bool, found: RecordAccesses) -> None:
    # For loads and for stores: by buffer and base, the accesses so far at each distance from it.
    loads, stores = (defaultdict[Any, dict[int, Any]](dict) for _ in range(2))
    for op in block.ops:
        if not isinstance(op, ir.Load | ir.Store):
            if op.effects:
                loads.clear()
                stores.clear()
            continue
        form = None if lanes.is_per_lane(op.buffer) else lanes[op.args[0]]
        stride = form.stride if form and form.stride in RECORD_STRIDES else None
        base, at = _split(op.args[0]) if stride else (None, 0)
        key, is_store = (op.buffer, base), isinstance(op, ir.Store)
        for pending in (stores, loads) if is_store else (stores,):
            for other, fields in list(pending.items()):
                if other == key and stride:  # other fields are other elements
                    meets = pending is stores and any((at - x) % stride == 0 for x in fields)
                    meets |= pending is loads and at not in fields
                else:
                    meets = other[0] is op.buffer or not disjoint
                if meets:
                    del pending[other]
        if not (form and stride) or (
            not is_store and (form.fallback_ops or op.args[0].type.size < 8)
        ):
            continue
        fields = (stores if is_store else loads)[key]
        if at in fields:  # a store has come between the two loads
            fields.clear()
        fields[at] = op
        for first in range(at - stride + 1, at + 1):
            if all(first + n in fields for n in range(stride)):
                record = tuple(fields.pop(first + n) for n in range(stride))
                if is_store:
                    found.stores.update(dict.fromkeys(record, ()) | {op: record})
                else:
                    found.loads.update(dict.fromkeys(record, record))
                break


def _split(offset: Value) -> tuple[object, int]:
    """An offset as multiples of some values, and a constant."""
    terms, total, pending = Counter[Value](), 0, [(offset, 1)]
    while pending:
        value, factor = pending.pop()
        product = operands(value, Prim.MUL)
        if (number := constant(value)) is not None:
            total += factor * number
        elif operands(value, Prim.ADD) and len(terms) + len(pending) < 8:
            pending += ((x, factor) for x in operands(value, Prim.ADD))
        elif product and (number := constant(product[1])) is not None:
            pending.append((product[0], factor * number))
        else:
            terms[value] += factor
    return frozenset(terms.items()), total
