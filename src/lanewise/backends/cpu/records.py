"""Finds the accesses to neighbouring elements, such as `p[i, 0]` to `p[i, 2]`, to do them together.

Where the lanes' records are contiguous, that takes only whole vectors and shuffles. Where they are
far apart, each lane's fields are moved at once, and then transposed. A loop along each lane's row
is unrolled to that end.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from lanewise.analysis.accesses import is_scattered
from lanewise.analysis.guards import SHORT_TRIPS
from lanewise.analysis.lanes import RECORD_STRIDES, Lanes
from lanewise.analysis.queries import all_blocks, constant, split_offset
from lanewise.backends.native.machine import Processor
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.nodes import Block, Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.rewrite import new_values
from lanewise.passes.simplify import Simplifier

_TRIPS = 4  # of a loop along a row that are done together
_TINY_BODY, _LARGEST_BODY = 10, 40  # ops


class RecordAccesses(NamedTuple):
    #: For a load, those of all the fields in order. No write or exit comes between them.
    loads: dict[Op, tuple[ir.Load, ...]]
    #: For the last store to a record, those to all its fields. The others wait for it, and have ().
    stores: dict[Op, tuple[ir.Store, ...]]


def is_contiguous(op: ir.Access, lanes: Lanes) -> bool:
    """Whether the lanes' records lie side by side."""
    form = lanes[op.args[0]]
    return form is not None and form.stride in RECORD_STRIDES


def _field_count(op: ir.Access, lanes: Lanes, run: int) -> int:
    """How many accesses like this one are done together, or 0. A lane moves `run` bytes at once."""
    form, size = lanes[op.args[0]], op.buffer.type.size
    if lanes.is_per_lane(op.buffer) or not is_scattered(op, lanes):
        return 0
    if not (form and is_contiguous(op, lanes)):
        pays_off = size >= 4 and lanes.width >= 4 and (run > 8 or isinstance(op, ir.Load))
        return run // size if pays_off and 1 < run // size <= lanes.width else 0
    is_sure = not form.fallback_ops and op.args[0].type.size == 8
    return (form.stride or 0) * (is_sure or isinstance(op, ir.Store))


def find_records(kernel: ir.Kernel, lanes: Lanes, processor: Processor) -> RecordAccesses:
    """Each search takes the accesses that those for longer runs have left.

    Longer runs use up a cache line before other lanes' rows evict it, but need wider shuffles.
    """
    runs = (32, 16, 8) if processor.has_mask_registers else (16, 8)
    found = RecordAccesses({}, {})
    for block in all_blocks(kernel.body):
        for run in runs if sum(is_scattered(op, lanes) for op in block.ops) > 1 else ():
            _search(block, lanes, kernel.disjoint, run, found)
    return found


def _search(block: Block, lanes: Lanes, disjoint: bool, run: int, found: RecordAccesses) -> None:
    # For loads and for stores: by buffer and base, the accesses so far at each distance from it.
    loads, stores = (defaultdict[Any, dict[int, Any]](dict) for _ in range(2))
    for op in block.ops:
        if not isinstance(op, ir.Load | ir.Store):
            adds_to_own_copy = isinstance(op, ir.Atomic) and op.buffer.spare_word is not None
            if op.effects and not adds_to_own_copy:
                loads.clear()
                stores.clear()
            continue
        is_taken, is_store = op in found.loads or op in found.stores, isinstance(op, ir.Store)
        count = 0 if is_taken else _field_count(op, lanes, run)
        base, at = split_offset(op.args[0]) if count else (None, 0)
        key = op.buffer, base, count, is_contiguous(op, lanes)
        for pending in (stores, loads) if is_store else (stores,):
            for other, fields in list(pending.items()):
                if other == key:  # a store must follow its own field's load, and only that
                    meets = (at in fields) == (pending is stores)
                else:
                    meets = other[0] is op.buffer or not disjoint
                if meets:
                    del pending[other]
        if not count:
            continue
        fields = (stores if is_store else loads)[key]
        if at in fields:  # a store has come between the two loads
            fields.clear()
        fields[at] = op
        for first in range(at - count + 1, at + 1):
            if all(first + n in fields for n in range(count)):
                record = tuple(fields.pop(first + n) for n in range(count))
                if is_store:
                    found.stores.update(dict.fromkeys(record, ()) | {op: record})
                    loads.pop(key, None)  # the stores that waited happen only here
                else:
                    found.loads.update(dict.fromkeys(record, record))
                break


def unroll_rows(kernel: ir.Kernel, processor: Processor) -> ir.Kernel:
    """Makes each small loop along a lane's own row do several trips at a time."""
    loops = kernel.body.find(ir.For) if kernel.tiling.width >= _TRIPS else []
    lanes = Lanes.of_items(kernel) if loops else None
    counts = {loop: n for loop in loops if lanes and (n := _trips_together(loop, lanes, processor))}
    return remove_dead_code(_RowUnroller(kernel, counts).run()) if counts else kernel


def _trips_together(loop: ir.For, lanes: Lanes, processor: Processor) -> int:
    """0 unless the loop follows rows. A tiny one takes enough trips to move half a register."""
    (body,) = loop.blocks
    is_plain = constant(loop.args[2]) in (1, -1) and body.results[0] == TRUE
    if not is_plain or lanes.diverges(loop) or body.effects & ir.EXITS:
        return 0
    if body.size > _LARGEST_BODY or any(op.blocks for op in body.ops):
        return 0
    along = {(body.params[0], 1), (body.params[0], -1)}
    sizes = [
        op.buffer.type.size
        for op in body.find(ir.Load, ir.Store)
        if _field_count(op, lanes, 16) and not is_contiguous(op, lanes)
        if not along.isdisjoint(split_offset(op.args[0])[0])
    ]
    if sizes and body.size <= _TINY_BODY and not loop.short:
        return max(_TRIPS, 2 * processor.lanes // min(sizes))
    return _TRIPS * bool(sizes)


class _RowUnroller(Simplifier):
    def __init__(self, kernel: ir.Kernel, counts: dict[ir.For, int]) -> None:
        super().__init__(kernel)
        self.counts = counts

    def visit_for(self, op: ir.For, args: list[Value]) -> Sequence[Value]:
        if op not in self.counts:
            return super().visit_for(op, args)
        (body,), (start, stop, step, *initial), count = op.blocks, args, self.counts[op]
        sign = constant(step) or 1
        low, high = (start, stop)[::sign]
        length = self.apply(Prim.SUB, self.apply(Prim.MAX, low, high), low)
        whole = self.apply(Prim.AND, length, -count)
        middle = self.apply(Prim.ADD if sign > 0 else Prim.SUB, start, whole)

        def trips(counter: Value, *values: Value) -> list[Value]:
            for n in range(0, sign * count, sign):
                values = tuple(self.inline(body, [self.apply(Prim.ADD, counter, n), *values])[1:])
            return [TRUE, *values]

        block, leap = self.block(trips, new_values(body.params)), Const(step.type, sign * count)
        values = self.add(op.rebuilt([start, middle, leap, *initial], [block]))
        return self.add(
            op.rebuilt([middle, stop, step, *values], [self.copy_block(body)], short=SHORT_TRIPS)
        )
