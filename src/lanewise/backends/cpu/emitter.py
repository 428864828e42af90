"""Emits a kernel's function: the loops over tasks, and over the vectors of each work-group."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from lanewise.backends.cpu.code import YES, Operand, i64, zero
from lanewise.backends.cpu.control import FUEL, Control
from lanewise.backends.cpu.plan import Plan, last_ids
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Id, IdKind, Op, Value
from lanewise.ir.types import I64
from lanewise.passes.lanes import UNIFORM

ENTRY = "kernel"
_HEADER = (
    f"define void @{ENTRY}(ptr noalias %words, ptr %thread, ptr noalias %scratch, i64 %begin, "
    'i64 %end) nounwind "min-legal-vector-width"="512"'
)
_BEGIN, _END = Operand("i64", "%begin"), Operand("i64", "%end")
_FIRST = ir.Const(I64, 0)


class Emitter(Control):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.kernel = kernel = plan.kernel
        self.sizes = [self.values.scalar(ir.global_size(dim)) for dim in range(kernel.ndim)]
        self.order = [dim for dim in range(kernel.ndim) if dim != plan.dim][
            :: 1 if plan.dim else -1
        ]
        #: Where a group keeps one bit for each live item, if an exit must outlast its region.
        self.alive: Operand | None = None
        self.bits = f"i{self.width}"
        self.someone_may_be_gone = False

    def module(self) -> str:
        code, body = self.code, self.kernel.body
        items = code.binary(
            "mul", code.binary("sub", _END, _BEGIN), math.prod(self.plan.task_shape)
        )
        with self.atomics.accumulating(items), self.each_task() as place:
            if self.kernel.local_size:
                self.values.bases.update((Id(IdKind.GROUP, dim), x) for dim, x in place.items())
                self.emit_group(body)
            else:
                first = place[self.plan.dim] = code.binary(
                    "mul nuw nsw", place[self.plan.dim], self.width
                )
                self.values.bases.update((Id(IdKind.GLOBAL, dim), x) for dim, x in place.items())
                self.emit_leading(body, code.binary("sub", self.sizes[self.plan.dim], first))
        if self.plan.outputs:
            code.do("fence seq_cst")
        code.place(self.finish)
        code.do("ret void")
        return code.module(_HEADER)

    @contextmanager
    def each_task(self) -> Iterator[dict[int, Operand]]:
        """Loops over the chunk, row by row, and gives a task's number along each dimension."""
        code, dim = self.code, self.plan.dim
        counts = [
            code.binary("add", code.binary("udiv", code.binary("sub", extent, 1), per), 1)
            for extent, per in zip(self.sizes, self.plan.task_shape, strict=False)
        ]
        task, end = code.variable(_BEGIN), _END
        with code.loop() as done:
            place, rest = {}, (begin := code.get(task))
            *inner, outermost = dim, *reversed(self.order)
            for axis in inner:
                place[axis], rest = (code.binary(op, rest, counts[axis]) for op in ("urem", "udiv"))
            place[outermost] = rest
            left = code.binary("sub", end, begin), code.binary("sub", counts[dim], place[dim])
            length = code.intrinsic(
                "umin", code.intrinsic("umin", *left), i64(max(1, FUEL // self.plan.task_work))
            )
            self.burn(code.binary("mul", length, self.plan.task_work))
            with code.count(place[dim], code.binary("add", place[dim], length)) as along:
                yield place | {dim: along}
            code.set(task, following := code.binary("add", begin, length))
            code.jump_if(code.compare("eq", following, end), done)

    def item_number(self, lane: Operand) -> Operand:
        code, scalar, local_size, number = (
            self.code,
            self.values.scalar,
            self.kernel.local_size,
            i64(0),
        )
        for dim, extent in enumerate(self.sizes):
            if local_size:
                start = code.binary("mul", scalar(Id(IdKind.GROUP, dim)), local_size[dim])
                place = code.binary("add", start, scalar(Id(IdKind.LOCAL, dim)))
            else:
                place = scalar(Id(IdKind.GLOBAL, dim))
            place = code.binary("add", place, lane) if dim == self.plan.dim else place
            number = code.binary("add", code.binary("mul", number, extent), place)
        return number

    # One vector

    def leading_lanes(self, count: Operand) -> Operand:
        code, values = self.code, self.values
        count = code.convert("trunc", code.intrinsic("umin", count, i64(self.width)), "i32")
        return values.many.from_test(code.compare("slt", values.ramp("i32"), values.splat(count)))

    def emit_leading(self, block: Block, count: Operand) -> None:
        """Runs a block for the first `count` lanes, or all if it is larger."""
        whole = YES if self.width == 1 else self.code.compare("uge", count, self.width)
        self.emit_vector(block, whole, lambda: self.leading_lanes(count), False)

    def emit_vector(
        self, block: Block, whole: Operand, mask: Callable[[], Operand], diverged: bool
    ) -> None:
        """Runs a block under a mask that has a lane on. `whole` tells whether all are."""

        def run(lanes: Operand | None) -> None:
            with self.masks.enter(lanes, diverged):
                self.emit_ops(block.ops)

        def partly() -> None:
            with self.masks.rarely():
                run(mask())

        if whole == YES or self.is_worth_a_copy(block):
            self.code.either(whole, lambda: run(None), partly, likely=True)
        else:
            run(mask())

    # Work-groups

    def emit_group(self, body: Block) -> None:
        last = next((op for op in reversed(body.ops) if op.blocks), None)
        earlier = [op for op in body.ops if op is not last or not isinstance(op, ir.Items)]
        if any(op.effects & ir.EXITS for op in earlier):
            self.alive = self.memory.allocate(8 * self.plan.vectors_per_group)
            with self.each_vector() as count:
                lanes = self.leading_lanes(count) if count else self.masks.everyone
                self.code.store(self.masks.bits(lanes), self.alive_bits())
        self.emit_ops(body.ops)

    def alive_bits(self) -> Operand:
        assert self.alive
        return self.code.offset(self.alive, "i64", self.memory.vector_number)

    def retire(self, mask: Operand) -> None:
        code = self.code
        if self.alive:
            gone = code.binary("xor", self.masks.bits(mask), -1)
            code.store(
                code.binary("and", code.load(self.bits, self.alive_bits()), gone), self.alive_bits()
            )

    @contextmanager
    def each_vector(self, region: Block | None = None) -> Iterator[Operand | None]:
        """Loops over a group, or the part that `region` concerns.

        Gives the items left in the row, unless vectors fill the rows.
        """
        code, plan, local_size = self.code, self.plan, self.kernel.local_size
        assert local_size
        number, extent = i64(0), local_size[plan.dim]
        limits = last_ids(region) if region and plan.copies else {}
        with ExitStack() as loops:
            loops.enter_context(code.escapable())
            for dim in [*self.order, plan.dim]:
                step = self.width if dim == plan.dim else 1
                count, at = -(-local_size[dim] // step), i64(0)
                if count > 1:
                    end = (
                        self.vectors_below(*limits[dim], local_size[dim], step)
                        if dim in limits
                        else i64(count)
                    )
                    at = loops.enter_context(code.count(i64(0), end))
                number = code.binary("add nuw nsw", code.binary("mul nuw nsw", number, count), at)
                first = self.values.bases[Id(IdKind.LOCAL, dim)] = code.binary(
                    "mul nuw nsw", at, step
                )
            self.memory.vector_number = number
            yield code.binary("sub", i64(extent), first) if extent % self.width else None

    def vectors_below(self, limit: Value, inclusive: bool, extent: int, step: int) -> Operand:
        """How many vectors of `step` items hold the local ids up to `limit`, but at least one."""
        code, x = self.code, self.values.wide(self.values.scalar(limit))
        last = code.binary("sub", code.intrinsic("smax", x, i64(1 - inclusive)), 1 - inclusive)
        last = code.intrinsic("smin", last, i64(extent - 1))
        return code.binary("add", code.binary("udiv", last, step), 1)

    def live_lanes(self, count: Operand | None, skip: str) -> tuple[Operand, Callable[[], Operand]]:
        code, many = self.code, self.values.many
        if self.alive and self.someone_may_be_gone:
            bits, tests = code.load(self.bits, self.alive_bits()), many.shaped("i1")
            code.jump_if(code.compare("eq", bits, 0), skip, likely=False)
            if self.width > 1:
                whole, text = code.compare("eq", bits, -1), f"bitcast {bits} to {tests}"
                return whole, lambda: many.from_test(code.pure(tests, text))
        elif count:
            return code.compare("uge", count, self.width), lambda: self.leading_lanes(count)
        return YES, lambda: self.masks.everyone

    @contextmanager
    def each_flagged(
        self, when: ir.Buffer | None, region: Block | None = None
    ) -> Iterator[tuple[Operand, Callable[[], Operand]]]:
        """Loops over the vectors that have a live, flagged item. See `emit_vector`."""
        code, masks = self.code, self.masks
        with self.each_vector(region) as count, code.escapable() as skip:
            whole, mask = self.live_lanes(count, skip)
            self.waiting = zero(masks.everyone.type)
            if when:
                flags = self.memory.load_private(when, _FIRST)
                if self.lanes[when] == UNIFORM:
                    code.jump_unless(flags, skip)
                else:
                    flagged = code.binary("and", flags, mask())
                    self.waiting = code.binary("xor", flagged, mask())
                    code.jump_unless(masks.any(flagged), skip)
                    whole, mask = code.compare("eq", masks.bits(flagged), -1), lambda: flagged
            yield whole, mask

    def emit(self, op: Op) -> None:
        if not self.masks.scopes and isinstance(op, ir.For | ir.While):
            self.someone_may_be_gone |= bool(op.effects & ir.EXITS)
        if isinstance(op, ir.Items):
            with self.each_flagged(op.when, op.blocks[0]) as (whole, mask):
                self.emit_vector(op.blocks[0], whole, mask, self.lanes.diverges(op))
            self.someone_may_be_gone |= bool(op.effects & ir.EXITS)
        elif isinstance(op, ir.AnyItem):
            found = self.code.variable(zero("i1"))
            with self.code.escapable() as end, self.each_flagged(op.when):
                self.code.set(found, YES)
                self.code.jump(end)
            self.values.define(op.result, self.code.get(found))
        else:
            super().emit(op)
