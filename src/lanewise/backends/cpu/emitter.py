"""Emits ops for vectors of one width, by handing each to its part."""

from __future__ import annotations

from contextlib import ExitStack
from functools import cached_property

from lanewise.backends.cpu.arithmetic import needs_libm
from lanewise.backends.cpu.atomics import Atomics, ordering
from lanewise.backends.cpu.code import NO, YES, Operand, i64
from lanewise.backends.cpu.control import Control
from lanewise.backends.cpu.exits import Exits
from lanewise.backends.cpu.fields import Fields
from lanewise.backends.cpu.fuel import is_brief
from lanewise.backends.cpu.group import GroupLoops
from lanewise.backends.cpu.masks import EntryMask, Masks
from lanewise.backends.cpu.memory import Buffers
from lanewise.backends.cpu.plan import Plan
from lanewise.backends.cpu.routine import Routine
from lanewise.backends.cpu.shuffles import shuffle
from lanewise.backends.cpu.sweep import sweep
from lanewise.backends.cpu.trips import emit_trips
from lanewise.backends.cpu.values import Values
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Op
from lanewise.ir.prims import Prim


class Emitter:
    def __init__(self, routine: Routine, plan: Plan, outer: Emitter | None = None) -> None:
        """If the lanes are trips of a loop, `outer` is what emits the code around it."""
        self.routine, self.plan, self.kernel, self.outer = routine, plan, plan.kernel, outer
        self.code, self.fuel = routine.code, routine.fuel
        self.values: Values = Values(routine, plan, outer.values if outer else None)
        self.masks = Masks(self.code, self.values)
        self.memory: Buffers = Buffers(plan, self.masks, outer.memory if outer else None)
        self.atomics, self.fields = Atomics(self.memory), Fields(self.memory)
        self.group = GroupLoops(self.memory)
        self.exits = Exits(self.group)
        self.control = Control(plan, self.masks, self.fuel, self.emit)

    def inner(self, routine: Routine, plan: Plan) -> Emitter:
        return Emitter(routine, plan, self)

    def versions(self) -> list[Emitter]:
        """The emitters for whole vectors, if those get code of their own, and for any vector."""
        if self.plan.width == 1 or not self.plan.copies:
            return [self]
        return [self, Emitter(self.routine, self.plan.narrow, self.outer)]

    def emit(self, op: Op) -> None:
        values, masks, group, exits = self.values, self.masks, self.group, self.exits
        if self.code.retry and not self.may_be_redone(op):
            self.code.retry = None
        match op:
            case ir.Apply(prim=prim) if needs_libm(prim) and self.plan.lanes[op.result] is None:
                self.call_for_each_lane(op)
            case ir.Apply():
                values.apply(op)
            case ir.Index():
                exits.check_index(op)
            case ir.Load():
                values.define(op.result, self.fields.load(op))
            case ir.Store():
                self.fields.store(op)
            case ir.Atomic():
                if (old := self.atomics.emit(op)) and op.results:
                    values.define(op.result, old)
            case ir.Fence():
                if op.scope is ir.Scope.DEVICE and op.order is not ir.Order.RELAXED:
                    self.code.do(f"fence {ordering(op.order)}")
            case ir.Print(site=site):
                masks.each_lane(op.args, None, lambda at, *xs: exits.report(site, at, xs, False))
            case ir.Shuffle():
                exits.check_arrivals(op)
                values.define(op.result, shuffle(op, masks, self.kernel.local_size or ()))
            case ir.Ballot():
                exits.check_arrivals(op)
                values.define(op.result, masks.bits(masks.within(values.vector(op.args[0]))))
            case ir.Exit():
                exits.exit(masks.current(), op.site, op.args, everyone=True)
            case ir.If():
                self.control.emit_if(op)
            case ir.For() if op.lanes or op.threaded:
                emit_trips(op, self)
            case ir.For() | ir.While():
                self.emit_loop(op)
            case ir.Items(blocks=(region,)) if op is self.sole_region:
                self.sweep_group(region)
            case ir.Items(blocks=(region,)):
                with group.each_flagged(op.when, region) as entry:
                    self.control.emit_vector(region, entry, self.plan.lanes.diverges(op))
                group.may_have_exits |= bool(op.effects & ir.EXITS)
            case ir.AnyItem():
                values.define(op.result, group.any_item(op.when))
            case ir.Declare():
                self.memory.declarations[op.buffer] = op, masks.scopes[-1] if masks.scopes else None
            case ir.Barrier():
                pass  # regions run one after another, so a barrier needs no code
            case _:
                raise AssertionError(f"the CPU's passes leave no {op}")

    def may_be_redone(self, op: Op) -> bool:
        """Whether it is harmless and quick to run an op again, along with all that came before."""
        if isinstance(op, ir.For) and (op.short or is_brief(op)):
            return all(map(self.may_be_redone, op.blocks[0].walk()))
        if isinstance(op, ir.Store):
            return self.plan.lanes.is_per_lane(op.buffer) or op.buffer in self.only_written
        return isinstance(op, ir.Apply | ir.Index | ir.Load | ir.Declare | ir.If | ir.Exit)

    @cached_property
    def only_written(self) -> set[ir.Buffer]:
        body = self.kernel.body
        read = {buffer for op in body.walk() for buffer in op.reads}
        return body.written() - read if self.kernel.disjoint else set()

    def call_for_each_lane(self, op: ir.Apply) -> None:
        type = op.result.type
        is_fallback = op.prim is not Prim.NEXTAFTER and self.masks.scope.diverged  # see `mathlib`
        if is_fallback and self.code.expect(NO) == YES:
            self.values.define(op.result, self.values.many.constant(type, 0))
            return

        def call(_: Operand, *args: Operand) -> Operand:
            return self.values.one.apply(op.prim, type, type, args)

        self.values.define(op.result, self.masks.each_lane(op.args, type, call))

    @cached_property
    def sole_region(self) -> Op | None:
        regions = self.kernel.body.find(ir.Items)
        is_plain = len(regions) == 1 and not (self.memory.across_regions or self.group.alive)
        return regions[0] if is_plain and not self.kernel.body.effects & ir.SYNCS else None

    def sweep_group(self, region: ir.Block) -> None:
        """Without barriers, each row of a group runs as a row of a launch without groups does."""
        versions, bases, dim = self.versions(), self.values.bases, self.plan.dim
        local_size = self.kernel.local_size or ()

        def run(version: Emitter, first: Operand, entry: EntryMask) -> None:
            version.values.bases[ir.Id(ir.IdKind.LOCAL, dim)] = first
            version.control.emit_vector(region, entry, diverged=False)

        with ExitStack() as loops:
            for axis in self.plan.outer_dims:
                row = loops.enter_context(self.code.count(i64(0), i64(local_size[axis])))
                bases[ir.Id(ir.IdKind.LOCAL, axis)] = row
            versions[-1].values.bases |= bases
            sweep(versions, i64(0), i64(local_size[dim]), run)

    def emit_loop(self, op: ir.For | ir.While) -> None:
        if not self.masks.scopes:  # the group's own loop, whose regions see an earlier trip's exits
            self.group.may_have_exits |= bool(op.effects & ir.EXITS)
        streams, outer = self.memory.streams, self.memory.streams.is_in_long_loop
        is_short = isinstance(op, ir.For) and op.short
        streams.is_in_long_loop |= bool(self.masks.scopes) and not is_short
        with self.fuel.in_register(op):
            if isinstance(op, ir.For):
                self.control.emit_for(op)
            else:
                self.control.emit_while(op)
        streams.is_in_long_loop = outer
