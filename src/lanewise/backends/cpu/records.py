"""Finds the accesses to neighbouring elements, such as `p[i, 0]` to `p[i, 2]`, to do them together.

Where the lanes' records are contiguous, that takes only whole vectors and shuffles. Where they are
far apart, each lane's fields are moved at once, and then transposed. A loop along each lane's row
is unrolled to that end.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from lanewise.analysis.lanes import RECORD_STRIDES, Lanes, is_scattered
from lanewise.analysis.queries import constant, split_offset
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.nodes import Block, Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.rewrite import new_values
from lanewise.passes.simplify import Simplifier

_RUN = 4  # the most fields that are transposed together
_LARGEST_BODY = 40  # ops


class RecordAccesses(NamedTuple):
    #: For a load, those of all the fields in order. No write or exit comes between them.
    loads: dict[Op, tuple[ir.Load, ...]]
    #: For the last store to a record, those to all its fields. The others wait for it, and have ().
    stores: dict[Op, tuple[ir.Store, ...]]


def is_contiguous(op: ir.Access, lanes: Lanes) -> bool:
    """Whether the lanes' records lie side by side."""
    form = lanes[op.args[0]]
    return form is not None and form.stride in RECORD_STRIDES


def _field_count(op: ir.Access, lanes: Lanes) -> int:
    """How many accesses like this one are done together, or 0."""
    form = lanes[op.args[0]]
    if lanes.is_per_lane(op.buffer) or not is_scattered(op, lanes):
        return 0
    if not (form and is_contiguous(op, lanes)):
        return {4: _RUN, 8: _RUN // 2}.get(op.buffer.type.size, 0) * (lanes.width >= _RUN)
    is_sure = not form.fallback_ops and op.args[0].type.size == 8
    return (form.stride or 0) * (is_sure or isinstance(op, ir.Store))


def find_records(kernel: ir.Kernel, lanes: Lanes) -> RecordAccesses:
    found = RecordAccesses({}, {})

    def in_pairs(op: ir.Access) -> int:
        is_left = isinstance(op, ir.Load) and op not in found.loads and not is_contiguous(op, lanes)
        return 2 * (is_left and _field_count(op, lanes) == _RUN)

    for block in [kernel.body, *(x for op in kernel.body.walk() for x in op.blocks)]:
        for field_count in partial(_field_count, lanes=lanes), in_pairs:
            _search(block, lanes, kernel.disjoint, field_count, found)
    return found


def _search(
    block: Block,
    lanes: Lanes,
    disjoint: bool,
    field_count: Callable[[ir.Access], int],
    found: RecordAccesses,
) -> None:
    # For loads and for stores: by buffer and base, the accesses so far at each distance from it.
    loads, stores = (defaultdict[Any, dict[int, Any]](dict) for _ in range(2))
    for op in block.ops:
        if not isinstance(op, ir.Load | ir.Store):
            adds_to_own_copy = isinstance(op, ir.Atomic) and op.buffer.spare_word is not None
            if op.effects and not adds_to_own_copy:
                loads.clear()
                stores.clear()
            continue
        count, is_store = field_count(op), isinstance(op, ir.Store)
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


def unroll_rows(kernel: ir.Kernel) -> ir.Kernel:
    """Makes each small loop along a lane's own row do several trips at a time."""
    loops = kernel.body.find(ir.For) if kernel.tiling.width >= _RUN else []
    lanes = Lanes.of_items(kernel) if loops else None
    chosen = {loop for loop in loops if lanes and _follows_rows(loop, lanes)}
    return remove_dead_code(_RowUnroller(kernel, chosen).run()) if chosen else kernel


def _follows_rows(loop: ir.For, lanes: Lanes) -> bool:
    (body,) = loop.blocks
    is_plain = constant(loop.args[2]) == 1 and body.results[0] == TRUE and not lanes.diverges(loop)
    if not is_plain or body.size > _LARGEST_BODY or any(op.blocks for op in body.ops):
        return False
    along = {(body.params[0], 1), (body.params[0], -1)}
    return not body.effects & ir.EXITS and any(
        not along.isdisjoint(split_offset(op.args[0])[0])
        for op in body.find(ir.Load, ir.Store)
        if _field_count(op, lanes) and not is_contiguous(op, lanes)
    )


class _RowUnroller(Simplifier):
    def __init__(self, kernel: ir.Kernel, chosen: set[ir.For]) -> None:
        super().__init__(kernel)
        self.chosen = chosen

    def visit_for(self, op: ir.For, args: list[Value]) -> Sequence[Value]:
        if op not in self.chosen:
            return super().visit_for(op, args)
        (body,), (start, stop, step, *initial) = op.blocks, args
        length = self.apply(Prim.SUB, self.apply(Prim.MAX, start, stop), start)
        middle = self.apply(Prim.ADD, start, self.apply(Prim.AND, length, -_RUN))

        def trips(counter: Value, *values: Value) -> list[Value]:
            for n in range(_RUN):
                values = tuple(self.inline(body, [self.apply(Prim.ADD, counter, n), *values])[1:])
            return [TRUE, *values]

        block = self.block(trips, new_values(body.params))
        values = self.add(op.rebuilt([start, middle, Const(step.type, _RUN), *initial], [block]))
        return self.add(
            op.rebuilt([middle, stop, step, *values], [self.copy_block(body)], short=True)
        )
