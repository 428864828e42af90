"""Where buffers live, and the loads and stores on them.

Local and private buffers are in the thread's scratch memory, except small private ones that stay
within a region: those are stack slots, which become registers if their offsets are constant.
A private buffer holds each element for all the lanes side by side.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial

from lanewise.analysis.lanes import RECORD_STRIDES, UNIFORM, is_scattered, may_be_adjacent, repeats
from lanewise.analysis.queries import declared
from lanewise.backends.cpu.arithmetic import stored
from lanewise.backends.cpu.code import YES, Operand, i64, literal, zero
from lanewise.backends.cpu.masks import Masks
from lanewise.backends.cpu.plan import Plan
from lanewise.backends.cpu.streaming import Streams
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Buffer, Space, Value
from lanewise.ir.prims import Prim

_PAGE = 4096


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

    def _has_room(self, op: ir.Access) -> bool:
        """Whether the lanes that are off may touch memory too, if the offsets are consecutive."""
        if not self._is_own(op.buffer):
            return False
        first = literal(self.values.scalar(op.args[0]))
        is_inside = first is not None and first + self.width <= op.buffer.length
        return is_inside or op.buffer.space is Space.LOCAL  # scratch has margins

    def element(self, buffer: Buffer, offset: Operand) -> Operand:
        return self.code.offset(self.start(buffer), stored(buffer.type), offset)

    def _first(self, op: ir.Access) -> Operand:
        """The first lane's address, for a linear offset."""
        return self.element(op.buffer, self.values.wide(self.values.scalar(op.args[0])))

    def _private_element(
        self, buffer: Buffer, offset: Operand, lane: Operand | None = None
    ) -> Operand:
        at = self.code.binary("mul", offset, self.width)
        if lane:
            at = self.code.binary("add", at, self.code.convert("trunc", lane, offset.type))
        return self.element(buffer, at)

    # Loads

    def load(self, op: ir.Load) -> Operand:
        if self.lanes.is_per_lane(op.buffer):
            return self.load_private(op.buffer, op.args[0])
        x = self._load_shared(op)
        return self._frozen(x) if op.buffer.space is Space.PRIVATE else x

    def _frozen(self, x: Operand) -> Operand:
        """A stack slot that nothing has written is undef, which must not reach a branch."""
        return self.code.make(x.type, f"freeze {x}")

    def _load_shared(self, op: ir.Load) -> Operand:
        code, values, buffer, (offset,) = self.code, self.values, op.buffer, op.args
        type = buffer.type
        form = self.lanes[offset]
        if form == UNIFORM:
            x = code.load(stored(type), self.element(buffer, values.scalar(offset)))
            return values.one.from_memory(x, type)
        if form is None and self.masks.scope.full and (run := repeats(offset, self.lanes)):
            return self.many.from_memory(self._load_repeated(op, run), type)
        if form is None:
            return self._load_if_adjacent(op, lambda: self._gather(buffer, self._safe(offset)))
        stride = form.stride
        maskable = stride == 1 and self.plan.processor.has_masked_access(type.size)
        near = stride in (-1, 0, 1, *RECORD_STRIDES)
        is_margin_enough = stride == 1 or (near and buffer.space is Space.LOCAL)
        may_overread = stride == 0 or (is_margin_enough and self._has_room(op))

        def one_lane(_: Operand, at: Operand) -> Operand:
            return code.load(stored(type), self.element(buffer, at))

        def lane_by_lane() -> Operand:
            if near or self.masks.is_rare or form.fallback_ops:
                return self.masks.each_lane([offset], type, one_lane)
            return self._gather(buffer, self._safe(offset))  # rows, of which some lanes have left

        def strided() -> Operand:
            first = self._first(op)
            if stride == 1:
                self.streams.visit(op, first)
            if maskable and not may_overread and not self.masks.scope.full:
                return code.masked_load(stored(type), first, self.masks.test())
            step = stride if near else values.stride(offset)
            return self._load_strided(first, stored(type), step)

        if self.masks.is_rare and not near and not form.fallback_ops:
            return lane_by_lane()
        is_linear = self.is_linear(offset)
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
        x = code.load(type, self.element(op.buffer, first))
        return code.shuffle(x, [lane // run for lane in range(self.width)])

    def _load_if_adjacent(self, op: ir.Load, otherwise: Callable[[], Operand]) -> Operand:
        """Loads a whole vector if the offsets turn out to be consecutive."""
        code, masks, type = self.code, self.masks, op.buffer.type
        if not may_be_adjacent(op, self.lanes):
            return otherwise()
        are_adjacent, first = self._test_adjacent(op)
        is_masked = not masks.scope.full and self.plan.processor.has_masked_access(type.size)

        def together() -> Operand:
            if is_masked:
                x = code.masked_load(stored(type), first, masks.test())
            else:
                x = code.load(self.many.shaped(stored(type)), first)
            return self.many.from_memory(x, type)

        are_adjacent = are_adjacent if is_masked else code.both(are_adjacent, masks.all_on())
        return code.choose(are_adjacent, self.many.type(type), together, otherwise)

    def _test_adjacent(self, op: ir.Access) -> tuple[Operand, Operand]:
        """Whether the offsets of all lanes, on or off, are consecutive; and the first address."""
        code, values, (offset, *_) = self.code, self.values, op.args
        first = code.extract(x := values.vector(offset), i64(0))
        line = code.binary("add", values.splat(first), values.ramp(first.type))
        is_line = code.compare("eq", self.many.bits(code.compare("eq", x, line)), -1)
        never_wraps = code.compare("sle", first, offset.type.max - self.width)
        return code.both(is_line, never_wraps), self.element(op.buffer, values.wide(first))

    def _is_in_one_page(self, op: ir.Load, stride: int) -> Operand:
        """If so, reading the whole vector cannot fault, since one of its lanes is on."""
        code, first = self.code, self._first(op)
        place = code.binary("and", code.convert("ptrtoint", first, "i64"), _PAGE - 1)
        return code.compare("ule", place, _PAGE - self.width * stride * op.buffer.type.size)

    def is_linear(self, offset: Value) -> Operand:
        """Whether each lane's address is the first lane's plus a multiple of the stride."""
        if offset.type.size == 8:
            return self.code.expect(self.values.guard(offset))
        form = self.lanes[offset]
        if form and form.stride is not None:
            return self.code.expect(self.values.ends(offset)[2])
        return zero("i1")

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
        if self.plan.processor.gathers_well(buffer.type.size):
            x = code.gather(type, self.element(buffer, offsets))
        else:
            places = (self.element(buffer, at) for at in code.offsets(offsets))
            x = code.vector_of(type, (code.load(element, place) for place in places))
        return self.many.from_memory(x, buffer.type)

    def load_private(self, buffer: Buffer, offset: Value) -> Operand:
        code, values = self.code, self.values
        if self.lanes[offset] != UNIFORM:
            rows = code.binary("mul", self._safe(offset), self.width)
            return self._gather(buffer, code.binary("add", rows, values.ramp(stored(offset.type))))
        if self.lanes[buffer] is None:
            arithmetic, place = self.many, self._private_element(buffer, values.scalar(offset))
        else:
            arithmetic, place = values.one, self.element(buffer, values.scalar(offset))
        x = code.load(arithmetic.shaped(stored(buffer.type)), place)
        return arithmetic.from_memory(self._frozen(x), buffer.type)

    # Stores

    def store(self, op: ir.Store) -> None:
        code, values, masks = self.code, self.values, self.masks
        buffer, (offset, value) = op.buffer, op.args
        form, private = self.lanes[offset], self.lanes.is_per_lane(buffer)

        def vector() -> Operand:
            return self.many.to_memory(values.vector(value), value.type)

        def put(lane: Operand, at: Operand, x: Operand) -> None:
            place = self._private_element(buffer, at, lane) if private else self.element(buffer, at)
            code.store(x, place)

        def lane_by_lane() -> None:
            masks.each_lane(op.args, None, put)

        def forwards() -> None:
            self._store_adjacent(op, vector(), self._first(op), lane_by_lane)

        def if_adjacent(otherwise: Callable[[], None]) -> None:
            if not may_be_adjacent(op, self.lanes):
                return otherwise()
            are_adjacent, first = self._test_adjacent(op)
            together = partial(self._store_adjacent, op, vector(), first, lane_by_lane)
            code.either(are_adjacent, together, otherwise)

        def scattered() -> None:
            if not private and is_scattered(op, self.lanes) and self._scatters(buffer):
                code.scatter(vector(), self.element(buffer, values.vector(offset)), masks.test())
            else:
                masks.each_lane_quickly(op.args, put)

        def backwards() -> None:
            last = code.binary("sub", values.wide(values.scalar(offset)), self.width - 1)
            x = code.shuffle(vector(), range(self.width - 1, -1, -1))
            code.store(x, self.element(buffer, last))

        if form == UNIFORM and private and self.lanes[buffer] is None:
            x, row = vector(), self._private_element(buffer, values.scalar(offset))
            self._blend(x, row, others_matter=masks.scope.diverged)
        elif form == UNIFORM and (private or self.lanes[value] == UNIFORM):
            x = values.one.to_memory(values.scalar(value), value.type)
            code.store(x, self.element(buffer, values.scalar(offset)))
        elif form == UNIFORM:  # one lane is on, or the kernel has a race
            lane_by_lane()
        elif private or form is None or form.stride not in (1, -1):
            if_adjacent(scattered)
        elif form.stride == -1:
            whole = code.both(self.is_linear(offset), masks.all_on())
            code.either(whole, backwards, lane_by_lane, likely=True)
        else:
            code.either(self.is_linear(offset), forwards, lambda: if_adjacent(lane_by_lane), True)

    def _scatters(self, buffer: Buffer) -> bool:
        """AVX-512's scatter is slower than a store for each lane, but beats a loop over a mask."""
        has_scatter = self.plan.processor.has_mask_registers and buffer.type.size >= 4
        return has_scatter and not self.masks.scope.full

    def add_adjacent(self, op: ir.Atomic, lane_by_lane: Callable[[], None]) -> None:
        """An addition at consecutive offsets, to memory that no other thread touches."""
        type, (offset, value) = op.buffer.type, op.args

        def together() -> None:
            old = self._load_shared(ir.Load([offset], buffer=op.buffer))
            new = self.many.apply(Prim.ADD, type, type, [old, self.values.vector(value)])
            store = ir.Store(op.args, buffer=op.buffer)
            self._store_adjacent(store, new, self._first(op), lane_by_lane)

        self.code.either(self.is_linear(offset), together, lane_by_lane, likely=True)

    def _store_adjacent(
        self, op: ir.Store, x: Operand, first: Operand, lane_by_lane: Callable[[], None]
    ) -> None:
        code, masks, processor = self.code, self.masks, self.plan.processor
        self.streams.visit(op, first)

        def whole() -> None:
            self.streams.store(op, lambda: x, first, 1)

        def masked() -> None:
            code.masked_store(x, first, masks.test())

        is_in_memory = op.buffer.space is not Space.PRIVATE
        if processor.has_mask_registers and is_in_memory and not masks.scope.full:
            masked()
        elif self._has_room(op):  # no other thread sees it, so a blend adds no race
            self._blend(x, first, others_matter=True)
        else:  # masked stores are slow without mask registers
            some = masked if processor.has_masked_access(op.buffer.type.size) else lane_by_lane
            code.either(masks.all_on(), whole, some, likely=True)

    def _blend(self, x: Operand, pointer: Operand, others_matter: bool) -> None:
        """Stores a whole vector, with the old elements in the lanes that are off if need be."""
        if others_matter and not self.masks.scope.full:
            x = self.code.select(self.masks.test(), x, self.code.load(x.type, pointer))
        self.code.store(x, pointer)


def _across_regions(kernel: ir.Kernel) -> set[Buffer]:
    """The private buffers that carry values from one region to another."""
    regions = [op.blocks[0] for op in kernel.body.find(ir.Items)] if kernel.local_size else []
    users = Counter(x for region in regions for x in region.buffers() if x.space is Space.PRIVATE)
    named = declared(kernel.body) if users else set()
    return {buffer for buffer, count in users.items() if count > 1 or buffer not in named}
