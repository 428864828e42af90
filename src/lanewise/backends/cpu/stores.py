"""Stores, in the cheapest way that the form of their offsets allows."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from lanewise.analysis.accesses import is_scattered, may_be_adjacent
from lanewise.analysis.lanes import UNIFORM
from lanewise.backends.cpu.code import Operand
from lanewise.backends.cpu.loads import Loads
from lanewise.backends.cpu.memory import Buffers
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Buffer, Space
from lanewise.ir.prims import Prim


class Stores:
    def __init__(self, memory: Buffers) -> None:
        self.memory, self.plan, self.masks = memory, memory.plan, memory.masks
        self.code, self.values, self.many = memory.code, memory.values, memory.many
        self.lanes, self.width = memory.lanes, memory.width

    def store(self, op: ir.Store) -> None:
        code, values, masks = self.code, self.values, self.masks
        buffer, (offset, value) = op.buffer, op.args
        form, private = self.lanes[offset], self.lanes.is_per_lane(buffer)

        def vector() -> Operand:
            return self.many.to_memory(values.vector(value), value.type)

        def put(lane: Operand, at: Operand, x: Operand) -> None:
            place = (
                self.memory.private_element(buffer, at, lane)
                if private
                else self.memory.element(buffer, at)
            )
            code.store(x, place)

        def lane_by_lane() -> None:
            masks.each_lane(op.args, None, put)

        def forwards() -> None:
            self._store_adjacent(op, vector(), self.memory.first_element(op), lane_by_lane)

        def if_adjacent(otherwise: Callable[[], None]) -> None:
            if not may_be_adjacent(op, self.lanes):
                return otherwise()
            are_adjacent, first = self.memory.test_adjacent(op)
            together = partial(self._store_adjacent, op, vector(), first, lane_by_lane)
            code.either(are_adjacent, together, otherwise)

        def scattered() -> None:
            if not private and is_scattered(op, self.lanes) and self._scatters(buffer):
                code.scatter(
                    vector(), self.memory.element(buffer, values.vector(offset)), masks.test()
                )
            else:
                masks.each_lane_quickly(op.args, put)

        def backwards() -> None:
            last = code.binary("sub", values.wide(values.scalar(offset)), self.width - 1)
            x = code.shuffle(vector(), range(self.width - 1, -1, -1))
            code.store(x, self.memory.element(buffer, last))

        if form == UNIFORM and private and self.lanes[buffer] is None:
            x, row = vector(), self.memory.private_element(buffer, values.scalar(offset))
            self._blend(x, row, others_matter=self.memory.matters_to_other_lanes(buffer))
        elif form == UNIFORM and (private or self.lanes[value] == UNIFORM):
            x = values.one.to_memory(values.scalar(value), value.type)
            code.store(x, self.memory.element(buffer, values.scalar(offset)))
        elif form == UNIFORM:  # one lane is on, or the kernel has a race
            lane_by_lane()
        elif private or form is None or form.stride not in (1, -1):
            if_adjacent(scattered)
        elif form.stride == -1:
            whole = code.both(self.memory.is_linear(offset), masks.all_on())
            code.either(whole, backwards, lane_by_lane, likely=True)
        else:
            code.either(
                self.memory.is_linear(offset), forwards, lambda: if_adjacent(lane_by_lane), True
            )

    def _scatters(self, buffer: Buffer) -> bool:
        """AVX-512's scatter is slower than a store for each lane, but beats a loop over a mask."""
        has_scatter = self.plan.processor.has_mask_registers and buffer.type.size >= 4
        return has_scatter and not self.masks.scope.full

    def add_adjacent(self, op: ir.Atomic, lane_by_lane: Callable[[], None]) -> None:
        """An addition at consecutive offsets, to memory that no other thread touches."""
        type, (offset, value) = op.buffer.type, op.args

        def together() -> None:
            old = Loads(self.memory).load_shared(ir.Load([offset], buffer=op.buffer))
            new = self.many.apply(Prim.ADD, type, type, [old, self.values.vector(value)])
            store = ir.Store(op.args, buffer=op.buffer)
            self._store_adjacent(store, new, self.memory.first_element(op), lane_by_lane)

        self.code.either(self.memory.is_linear(offset), together, lane_by_lane, likely=True)

    def _store_adjacent(
        self, op: ir.Store, x: Operand, first: Operand, lane_by_lane: Callable[[], None]
    ) -> None:
        code, masks, processor = self.code, self.masks, self.plan.processor
        self.memory.streams.visit(op, first)

        def whole() -> None:
            self.memory.streams.store(op, lambda: x, first, 1)

        def masked() -> None:
            code.masked_store(x, first, masks.test())

        is_in_memory = op.buffer.space is not Space.PRIVATE
        if processor.has_mask_registers and is_in_memory and not masks.scope.full:
            masked()
        elif self.memory.has_room(op):  # no other thread sees it, so a blend adds no race
            self._blend(x, first, others_matter=True)
        else:  # masked stores are slow without mask registers
            some = masked if processor.has_masked_access(op.buffer.type.size) else lane_by_lane
            code.either(masks.all_on(), whole, some, likely=True)

    def _blend(self, x: Operand, pointer: Operand, others_matter: bool) -> None:
        """Stores a whole vector, with the old elements in the lanes that are off if need be."""
        if others_matter and not self.masks.scope.full:
            x = self.code.select(self.masks.test(), x, self.code.load(x.type, pointer))
        self.code.store(x, pointer)
