"""Where buffers live, and the addresses of their elements.

Local and private buffers are in the thread's scratch memory, except small private ones that stay
within a region: those are stack slots, which become registers if their offsets are constant.
A private buffer holds each element for all the lanes side by side.
"""

from __future__ import annotations

from collections import Counter
from functools import cached_property

from lanewise.analysis.queries import all_blocks, declared
from lanewise.backends.cpu.arithmetic import stored
from lanewise.backends.cpu.code import Operand, i64, literal, zero
from lanewise.backends.cpu.masks import Masks, MaskScope
from lanewise.backends.cpu.plan import Plan
from lanewise.backends.cpu.streaming import Streams
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Buffer, Space, Value


class Buffers:
    def __init__(self, plan: Plan, masks: Masks, outer: Buffers | None = None) -> None:
        """If the lanes are trips of a loop, `outer` has the buffers that they share."""
        self.plan, self.masks, self.outer = plan, masks, outer
        self.code, self.values, self.routine = masks.code, masks.values, masks.values.routine
        self.lanes, self.width, self.many = plan.lanes, plan.width, masks.many
        #: Which of the group's vectors is running.
        self.vector_number = i64(0)
        self.streams = Streams(plan, masks)
        self.starts: dict[Buffer, Operand] = {}
        self.across_regions = _across_regions(plan.kernel)
        #: The latest declaration of each private buffer, with the scope of masks that it is in.
        self.declarations: dict[Buffer, tuple[ir.Declare, MaskScope | None]] = {}

    def matters_to_other_lanes(self, buffer: Buffer) -> bool:
        """Whether the lanes that are off may yet read their part of a private buffer.

        If not, a store gives them numbers too. Old bytes may be subnormal floats, on which Intel's
        processors compute many times as slowly.
        """
        if not self.masks.scope.diverged:
            return False
        declaration, scope = self.declarations.get(buffer, (None, None))
        return scope is not self.masks.scope or declaration not in self._confined

    @cached_property
    def _confined(self) -> set[ir.Declare]:
        """The declarations whose buffers are used nowhere outside their blocks."""

        def uses(block: ir.Block) -> Counter[Buffer]:
            return Counter(x for op in block.walk() if not op.blocks for x in op.reads + op.writes)

        body, found = self.plan.kernel.body, set[ir.Declare]()
        in_all = uses(body)
        for block in all_blocks(body)[1:]:
            if own := [op for op in block.ops if isinstance(op, ir.Declare)]:
                inside = uses(block)
                found.update(op for op in own if inside[op.buffer] == in_all[op.buffer])
        return {op for op in found if op.buffer not in self.across_regions}

    def start(self, buffer: Buffer) -> Operand:
        if self.outer and not self.lanes.is_per_lane(buffer):
            return self.routine.receive(self.outer.start(buffer), self.outer.routine)
        if self.plan.is_large and buffer.space is Space.GLOBAL and buffer.spare_word is None:
            return self.routine.word("ptr", buffer.word, here=True)  # few stay in registers
        if buffer not in self.starts:
            self.starts[buffer] = self._place(buffer)
        if buffer not in self.across_regions:
            return self.starts[buffer]
        skipped = self.code.binary("mul", self.vector_number, self._private_size(buffer))
        return self.code.offset(self.starts[buffer], "i8", skipped)

    def _private_size(self, buffer: Buffer) -> int:
        return buffer.nbytes * (self.width if self.lanes[buffer] is None else 1)

    def _place(self, buffer: Buffer) -> Operand:
        if buffer.spare_word is not None:
            return self.routine.own_copy(buffer)
        if buffer.space is Space.GLOBAL:
            return self.routine.word("ptr", buffer.word)
        if buffer.space is Space.LOCAL:
            return self.routine.scratch(buffer.nbytes)
        if buffer.data is not None:
            name, data = f"table{len(self.code.globals)}", buffer.data.tobytes()
            text = "".join(f"\\{byte:02x}" for byte in data)
            self.code.globals[name] = (
                f'@{name} = private constant [{len(data)} x i8] c"{text}", align 8'
            )
            return Operand("ptr", f"@{name}")
        size = self._private_size(buffer)
        if buffer in self.across_regions:
            return self.routine.scratch(size * self.plan.vectors_per_group)
        return self.routine.stack(size)

    def _is_own(self, buffer: Buffer) -> bool:
        """Whether no other thread can touch a buffer."""
        if self.outer and not self.lanes.is_per_lane(buffer):
            return self.outer.routine is self.routine and self.outer._is_own(buffer)
        return buffer.space in (Space.LOCAL, Space.PRIVATE)

    def has_room(self, op: ir.Access) -> bool:
        """Whether the lanes that are off may touch memory too, if the offsets are consecutive."""
        if not self._is_own(op.buffer):
            return False
        first = literal(self.values.scalar(op.args[0]))
        is_inside = first is not None and first + self.width <= op.buffer.length
        return is_inside or op.buffer.space is Space.LOCAL  # scratch has margins

    def element(self, buffer: Buffer, offset: Operand) -> Operand:
        return self.code.offset(self.start(buffer), stored(buffer.type), offset)

    def first_element(self, op: ir.Access) -> Operand:
        """The first lane's address, for a linear offset."""
        return self.element(op.buffer, self.values.wide(self.values.scalar(op.args[0])))

    def private_element(
        self, buffer: Buffer, offset: Operand, lane: Operand | None = None
    ) -> Operand:
        at = self.code.binary("mul", offset, self.width)
        if lane:
            at = self.code.binary("add", at, self.code.convert("trunc", lane, offset.type))
        return self.element(buffer, at)

    def test_adjacent(self, op: ir.Access) -> tuple[Operand, Operand]:
        """Whether the offsets of all lanes, on or off, are consecutive; and the first address."""
        code, values, (offset, *_) = self.code, self.values, op.args
        first = code.extract(x := values.vector(offset), i64(0))
        line = code.binary("add", values.splat(first), values.ramp(first.type))
        is_line = code.compare("eq", self.many.bits(code.compare("eq", x, line)), -1)
        never_wraps = code.compare("sle", first, offset.type.max - self.width)
        return code.both(is_line, never_wraps), self.element(op.buffer, values.wide(first))

    def is_linear(self, offset: Value) -> Operand:
        """Whether each lane's address is the first lane's plus a multiple of the stride."""
        if offset.type.size == 8:
            return self.code.expect(self.values.guard(offset))
        form = self.lanes[offset]
        if form and form.stride is not None:
            return self.code.expect(self.values.ends(offset)[2])
        return zero("i1")


def _across_regions(kernel: ir.Kernel) -> set[Buffer]:
    """The private buffers that carry values from one region to another."""
    regions = [op.blocks[0] for op in kernel.body.find(ir.Items)] if kernel.local_size else []
    users = Counter(x for region in regions for x in region.buffers() if x.space is Space.PRIVATE)
    named = declared(kernel.body) if users else set()
    return {buffer for buffer, count in users.items() if count > 1 or buffer not in named}
