"""The loops over a work-group's vectors, and the record of which of its items are alive."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from lanewise.analysis.lanes import UNIFORM
from lanewise.analysis.queries import implied, operands
from lanewise.backends.cpu.code import YES, Operand, i64, zero
from lanewise.backends.cpu.loads import Loads
from lanewise.backends.cpu.masks import EntryMask
from lanewise.backends.cpu.memory import Buffers
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Id, IdKind, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import I32, I64

_FIRST = ir.Const(I64, 0)


class GroupLoops:
    def __init__(self, memory: Buffers) -> None:
        self.memory, self.plan, self.width = memory, memory.plan, memory.width
        self.code, self.values, self.masks = memory.code, memory.values, memory.masks
        #: A bit for each live item of the group. It exists only if a region follows an exit.
        self.alive: Operand | None = None
        self.bits = f"i{self.width}"
        #: Whether an exit can come before the code that is being emitted.
        self.may_have_exits = False
        #: The live lanes that the running region leaves out.
        self.waiting = zero(self.masks.everyone.type)

    def start(self, body: Block) -> None:
        """Marks every item as alive, unless only the last region has exits."""
        last = next((op for op in reversed(body.ops) if op.blocks), None)
        earlier = [op for op in body.ops if op is not last or not isinstance(op, ir.Items)]
        if any(op.effects & ir.EXITS for op in earlier):
            self.alive = self.memory.routine.scratch(8 * self.plan.vectors_per_group)
            with self.each_vector() as count:
                lanes = self.masks.leading(count) if count else self.masks.everyone
                self.code.store(self.masks.bits(lanes), self.alive_bits())

    def alive_bits(self) -> Operand:
        assert self.alive
        return self.code.offset(self.alive, "i64", self.memory.vector_number)

    def retire(self, mask: Operand) -> None:
        """Keeps these lanes out of later regions."""
        code = self.code
        if self.alive:
            gone = code.binary("xor", self.masks.bits(mask), -1)
            at = self.alive_bits()
            code.store(code.binary("and", code.load(self.bits, at), gone), at)

    @contextmanager
    def each_vector(self, region: Block | None = None) -> Iterator[Operand | None]:
        """Loops over a group's vectors, or only over those in which `region` does something.

        It gives the number of items left in the row, or None if every vector is full.
        """
        code, plan, local_size = self.code, self.plan, self.plan.kernel.local_size
        assert local_size
        number, extent = i64(0), local_size[plan.dim]
        limits = _last_ids(region) if region and plan.copies else {}
        with ExitStack() as loops:
            loops.enter_context(code.escapable())
            for dim in [*plan.outer_dims, plan.dim]:
                step = self.width if dim == plan.dim else 1
                count, at = -(-local_size[dim] // step), i64(0)
                if count > 1:
                    end = i64(count)
                    if dim in limits:
                        end = self.vectors_below(*limits[dim], local_size[dim], step)
                    at = loops.enter_context(code.count(i64(0), end))
                number = code.binary("add nuw nsw", code.binary("mul nuw nsw", number, count), at)
                first = code.binary("mul nuw nsw", at, step)
                self.values.bases[Id(IdKind.LOCAL, dim)] = first
            self.memory.vector_number = number
            yield code.binary("sub", i64(extent), first) if extent % self.width else None

    def vectors_below(self, limit: Value, inclusive: bool, extent: int, step: int) -> Operand:
        """How many vectors of `step` items hold the local ids up to `limit`, but at least one."""
        code, x = self.code, self.values.wide(self.values.scalar(limit))
        last = code.binary("sub", code.intrinsic("smax", x, i64(1 - inclusive)), 1 - inclusive)
        last = code.intrinsic("smin", last, i64(extent - 1))
        return code.binary("add", code.binary("udiv", last, step), 1)

    def live_lanes(self, count: Operand | None, skip: str) -> EntryMask:
        """Jumps to `skip` if the running vector has none."""
        code, many = self.code, self.values.many
        if self.alive and self.may_have_exits:
            bits, tests = code.load(self.bits, self.alive_bits()), many.shaped("i1")
            code.jump_if(code.compare("eq", bits, 0), skip, likely=False)
            if self.width > 1:
                whole, text = code.compare("eq", bits, -1), f"bitcast {bits} to {tests}"
                return EntryMask(whole, lambda: many.from_test(code.pure(tests, text)))
        elif count:
            return self.masks.first(count)
        return EntryMask(YES, lambda: self.masks.everyone)

    @contextmanager
    def each_flagged(
        self, when: ir.Buffer | None, region: Block | None = None
    ) -> Iterator[EntryMask]:
        """Loops over the vectors that have a live, flagged item."""
        code, masks = self.code, self.masks
        with self.each_vector(region) as count, code.escapable() as skip:
            whole, mask = self.live_lanes(count, skip)
            self.waiting = zero(masks.everyone.type)
            if when:
                flags = Loads(self.memory).load_private(when, _FIRST)
                if self.plan.lanes[when] == UNIFORM:
                    code.jump_unless(flags, skip)
                else:
                    flagged = code.binary("and", flags, mask())
                    self.waiting = code.binary("xor", flagged, mask())
                    code.jump_unless(masks.any(flagged), skip)
                    whole, mask = code.compare("eq", masks.bits(flagged), -1), lambda: flagged
            yield EntryMask(whole, mask)

    def any_item(self, when: ir.Buffer | None) -> Operand:
        found = self.code.variable(zero("i1"))
        with self.code.escapable() as end, self.each_flagged(when):
            self.code.set(found, YES)
            self.code.jump(end)
        return self.code.get(found)


def _last_ids(region: Block) -> dict[int, tuple[ir.Value, bool]]:
    """For a region all under `if lid < n`: by dimension, `n` and whether `lid` may equal it."""
    acting = [op for op in region.ops if op.effects & ~ir.READS]
    if len(acting) != 1 or not isinstance(acting[0], ir.If):
        return {}
    busy = [bool(block.effects & ~ir.READS) for block in acting[0].blocks]
    if all(busy):
        return {}
    found = {}
    for prim, a, limit in implied(acting[0].args[0], busy[0]):
        source = (operands(a, Prim.CAST) or [a])[0]
        is_fixed = _local_dim(limit) is None and limit.op not in region.ops
        dim = _local_dim(source)
        if dim is not None and is_fixed and prim is not Prim.NE and a.type in (I32, I64):
            found[dim] = limit, prim is not Prim.LT
    return found


def _local_dim(value: Value) -> int | None:
    return value.dim if isinstance(value, Id) and value.kind is IdKind.LOCAL else None
