"""Loads, in the cheapest way that the form of their offsets allows."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.analysis.accesses import may_be_adjacent, repeats
from lanewise.analysis.lanes import RECORD_STRIDES, UNIFORM
from lanewise.backends.cpu.arithmetic import stored
from lanewise.backends.cpu.code import YES, Operand, i64, zero
from lanewise.backends.cpu.memory import Buffers
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Buffer, Space, Value

_PAGE = 4096


class Loads:
    def __init__(self, memory: Buffers) -> None:
        self.memory, self.plan, self.masks = memory, memory.plan, memory.masks
        self.code, self.values, self.many = memory.code, memory.values, memory.many
        self.lanes, self.width = memory.lanes, memory.width

    def load(self, op: ir.Load) -> Operand:
        if self.lanes.is_per_lane(op.buffer):
            return self.load_private(op.buffer, op.args[0])
        x = self.load_shared(op)
        return self._frozen(x) if op.buffer.space is Space.PRIVATE else x

    def load_private(self, buffer: Buffer, offset: Value) -> Operand:
        code, values = self.code, self.values
        if self.lanes[offset] != UNIFORM:
            rows = code.binary("mul", self._safe(offset), self.width)
            return self._gather(buffer, code.binary("add", rows, values.ramp(stored(offset.type))))
        if self.lanes[buffer] is None:
            arithmetic, place = (
                self.many,
                self.memory.private_element(buffer, values.scalar(offset)),
            )
        else:
            arithmetic, place = values.one, self.memory.element(buffer, values.scalar(offset))
        x = code.load(arithmetic.shaped(stored(buffer.type)), place)
        return arithmetic.from_memory(self._frozen(x), buffer.type)

    def _frozen(self, x: Operand) -> Operand:
        """A stack slot that nothing has written is undef, which must not reach a branch."""
        return self.code.make(x.type, f"freeze {x}")

    def load_shared(self, op: ir.Load) -> Operand:
        code, values, buffer, (offset,) = self.code, self.values, op.buffer, op.args
        type = buffer.type
        form = self.lanes[offset]
        if form == UNIFORM:
            x = code.load(stored(type), self.memory.element(buffer, values.scalar(offset)))
            return values.one.from_memory(x, type)
        if form is None and self.masks.scope.full and (run := repeats(offset, self.lanes)):
            return self.many.from_memory(self._load_repeated(op, run), type)
        if form is None:
            return self._load_if_adjacent(op, lambda: self._gather(buffer, self._safe(offset)))
        stride = form.stride
        maskable = stride == 1 and self.plan.processor.has_masked_access(type.size)
        near = stride in (-1, 0, 1, *RECORD_STRIDES)
        is_margin_enough = stride == 1 or (near and buffer.space is Space.LOCAL)
        may_overread = stride == 0 or (is_margin_enough and self.memory.has_room(op))

        def one_lane(_: Operand, at: Operand) -> Operand:
            return code.load(stored(type), self.memory.element(buffer, at))

        def lane_by_lane() -> Operand:
            # A loop over the lanes is small, but its vector is slow to read back from memory.
            has_gather = self.plan.processor.gathers_well(type.size, self.masks.is_rare)
            if near or form.fallback_ops or (self.masks.is_rare and not has_gather):
                return self.masks.each_lane([offset], type, one_lane)
            return self._gather(buffer, self._safe(offset))  # rows, of which some lanes have left

        def strided() -> Operand:
            first = self.memory.first_element(op)
            if stride == 1:
                self.memory.streams.visit(op, first)
            if maskable and not may_overread and not self.masks.scope.full:
                return code.masked_load(stored(type), first, self.masks.test())
            step = stride if near else values.stride(offset)
            return self._load_strided(first, stored(type), step)

        if self.masks.is_rare and not near and not form.fallback_ops:
            return lane_by_lane()
        is_linear = self.memory.is_linear(offset)
        if not (may_overread or maskable):
            is_safe = self.masks.all_on()
            if is_safe != YES and near and stride and stride > 0 and buffer.space is Space.GLOBAL:
                is_safe = code.binary("or", is_safe, self._is_in_one_page(op, stride))
            is_linear = code.both(is_linear, is_safe)
        return code.choose(
            is_linear,
            self.many.type(type),
            lambda: self.many.from_memory(strided(), type),
            lambda: self._load_if_adjacent(op, lane_by_lane),
        )

    def _load_repeated(self, op: ir.Load, run: int) -> Operand:
        """Each element goes to `run` neighbouring lanes."""
        code, values = self.code, self.values
        first = values.wide(code.extract(values.vector(op.args[0]), i64(0)))
        type = f"<{-(-self.width // run)} x {stored(op.buffer.type)}>"
        x = code.load(type, self.memory.element(op.buffer, first))
        return code.shuffle(x, [lane // run for lane in range(self.width)])

    def _load_if_adjacent(self, op: ir.Load, otherwise: Callable[[], Operand]) -> Operand:
        """Loads a whole vector if the offsets turn out to be consecutive."""
        code, masks, type = self.code, self.masks, op.buffer.type
        if not may_be_adjacent(op, self.lanes):
            return otherwise()
        are_adjacent, first = self.memory.test_adjacent(op)
        is_masked = not masks.scope.full and self.plan.processor.has_masked_access(type.size)

        def together() -> Operand:
            if is_masked:
                x = code.masked_load(stored(type), first, masks.test())
            else:
                x = code.load(self.many.shaped(stored(type)), first)
            return self.many.from_memory(x, type)

        are_adjacent = are_adjacent if is_masked else code.both(are_adjacent, masks.all_on())
        return code.choose(are_adjacent, self.many.type(type), together, otherwise)

    def _is_in_one_page(self, op: ir.Load, stride: int) -> Operand:
        """If so, reading the whole vector cannot fault, since one of its lanes is on."""
        code, first = self.code, self.memory.first_element(op)
        place = code.binary("and", code.convert("ptrtoint", first, "i64"), _PAGE - 1)
        return code.compare("ule", place, _PAGE - self.width * stride * op.buffer.type.size)

    def _load_strided(self, first: Operand, element: str, stride: int | Operand | None) -> Operand:
        code, width = self.code, self.width
        if isinstance(stride, Operand):
            skips = (code.binary("mul", self.values.wide(stride), lane) for lane in range(width))
            loads = (code.load(element, code.offset(first, element, skip)) for skip in skips)
            return code.vector_of(self.many.shaped(element), loads)
        assert stride is not None
        if stride == 0:
            return self.values.splat(code.load(element, first))
        if stride == -1:
            x = code.load(self.many.shaped(element), code.offset(first, element, i64(1 - width)))
            return code.shuffle(x, range(width - 1, -1, -1))
        # The last of the parts moves back, so that it ends with the last lane's element.
        starts = [*range(0, (stride - 1) * width, width), (stride - 1) * (width - 1)]
        whole = self.many.shaped(element)
        parts = [code.load(whole, code.offset(first, element, i64(at))) for at in starts]
        picks = [
            at + (stride - 1) * (at >= (stride - 1) * width)
            for at in range(0, width * stride, stride)
        ]
        return parts[0] if stride == 1 else code.shuffle(code.concatenate(parts), picks)

    def _safe(self, offset: Value) -> Operand:
        """The offsets, with 0 in the lanes that are off. Element 0 exists, since a lane is on."""
        x = self.values.vector(offset)
        return x if self.masks.scope.full else self.code.select(self.masks.test(), x, zero(x.type))

    def _gather(self, buffer: Buffer, offsets: Operand) -> Operand:
        code, element = self.code, stored(buffer.type)
        type = self.many.shaped(element)
        if self.plan.processor.gathers_well(buffer.type.size, self.masks.is_rare):
            x = code.gather(type, self.memory.element(buffer, offsets))
        else:
            places = (self.memory.element(buffer, at) for at in code.offsets(offsets))
            x = code.vector_of(type, (code.load(element, place) for place in places))
        return self.many.from_memory(x, buffer.type)
