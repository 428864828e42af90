"""Checks, reports to the host, and the work-items that end early."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.analysis.lanes import UNIFORM
from lanewise.backends.cpu.arithmetic import stored
from lanewise.backends.cpu.code import BEGIN, NO, THREAD, YES, Operand, Slot, i64
from lanewise.backends.cpu.group import GroupLoops
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Id, IdKind, Value


class Exits:
    def __init__(self, group: GroupLoops) -> None:
        self.group, self.plan, self.lanes = group, group.plan, group.plan.lanes
        self.code, self.values, self.masks = group.code, group.values, group.masks
        #: If the lanes are trips of a loop, whether one has failed.
        self.failed: Slot | None = None

    def item_number(self, lane: Operand) -> Operand:
        """The linear global id of the work-item in a lane."""
        code, scalar, kernel = self.code, self.values.scalar, self.plan.kernel
        number = i64(0)
        for dim in range(kernel.ndim):
            if kernel.local_size:
                start = code.binary("mul", scalar(Id(IdKind.GROUP, dim)), kernel.local_size[dim])
                place = code.binary("add", start, scalar(Id(IdKind.LOCAL, dim)))
            else:
                place = scalar(Id(IdKind.GLOBAL, dim))
            if dim == self.plan.dim and not self.failed:
                place = code.binary("add", place, lane)
            earlier = code.binary("mul", number, scalar(ir.global_size(dim)))
            number = code.binary("add", earlier, place)
        return number

    def report(self, site: int, lane: Operand, scalars: Sequence[Operand], fails: bool) -> None:
        code = self.code
        record = code.slot(f"[{len(scalars)} x i64]").pointer
        for at, x in enumerate(scalars):
            code.store(x, code.offset(record, "i64", i64(at)))
        rank = i64(int(fails))
        if self.failed:  # a chunk of trips ends with the first vector in which one fails
            rank = code.binary("add", code.binary("shl", BEGIN, 8), code.binary("add", lane, 1))
        args = i64(site), self.item_number(lane), i64(len(scalars)), record, rank
        code.call("void", "lanewise_report", THREAD, *args)

    def exit(self, mask: Operand, site: int | None, args: Sequence[Value], everyone: bool) -> None:
        """Ends the lanes of `mask`. `everyone` says that those are all the lanes that are on."""
        code, values, masks = self.code, self.values, self.masks
        if site is not None and everyone and code.expect(NO) == YES:
            return
        if site is not None:
            code.retry = None
            lane, scalars = masks.first_lane(mask), []
            for arg, type in zip(args, self.plan.kernel.sites[site].types, strict=True):
                if self.lanes[arg] == UNIFORM:
                    x = values.one.to_memory(values.scalar(arg), arg.type)
                else:
                    x = code.extract(values.many.to_memory(values.vector(arg), arg.type), lane)
                scalars.append(code.convert("sext", x, stored(type)))
            self.report(site, lane, scalars, True)
            if self.failed and values.width > 1:  # the later trips would never have started
                mask = code.binary("xor", masks.leading(lane), -1)
        if self.failed:
            code.set(self.failed, YES)
        values.routine.fuel.save()
        self.group.retire(mask)
        masks.turn_off(mask, masks.scopes[:-1] if everyone else masks.scopes)
        if everyone:
            code.jump(masks.scope.end)
        else:
            masks.leave_if_empty()

    def check_index(self, op: ir.Index) -> None:
        """A linear index is tested at its two end lanes, and any other in each lane."""
        code, values, masks, (index, extent) = self.code, self.values, self.masks, op.args
        form = self.lanes[op.result]

        def checked(x: Operand, limit: Operand) -> Operand:
            """The slow way: wraps negative indices, and fails those out of range."""
            if op.site is not None and form == UNIFORM:
                # The index is outside `0 <= x < limit`, so it is valid only if `~x` is inside. The
                # sum comes last, so that it can take the index's register.
                x = code.opaque(x)
                with code.when(code.compare("uge", code.binary("xor", x, -1), limit), likely=False):
                    self.exit(masks.current(), op.site, op.args, everyone=True)
                return code.binary("add", x, limit)
            x = values.wrapped(x, limit)
            if op.site is not None:
                mask = masks.within(values.many.from_test(code.compare("uge", x, limit)))
                with code.when(masks.any(mask), likely=False):
                    self.exit(mask, op.site, op.args, everyone=False)
            return x

        if form == UNIFORM or form is None:
            x, limit = (values.as_form_of(op.result, arg) for arg in op.args)
            usual = code.compare("ult", x, limit)
            if form is None:
                outside = masks.within(values.many.from_test(code.compare("uge", x, limit)))
                usual = code.binary("xor", masks.any(outside), -1)
                usual = usual if op.site is None else code.expect(usual)
            if op.site is None:
                result = checked(x, limit)
            else:
                result = code.choose(usual, x.type, lambda: x, lambda: checked(x, limit))
            values.define(op.result, result)
            return
        *ends, is_linear = values.ends(index)
        inside = code.both(
            is_linear, *(code.compare("ult", end, values.scalar(extent)) for end in ends)
        )
        values.bases[op.result], values.guards[op.result] = ends[0], (inside := code.expect(inside))
        if op.site is not None and inside != YES:
            with code.when(code.binary("xor", inside, -1), likely=False):
                checked(*map(values.vector, op.args))

    def check_arrivals(self, op: ir.SubGroupOp) -> None:
        """Fails the lanes at a shuffle if a live lane is elsewhere."""
        code, masks = self.code, self.masks
        if masks.scope.diverged and not masks.scope.full:
            live = code.binary("or", code.get(masks.scopes[0].mask), self.group.waiting)
            missing = code.binary("xor", live, masks.current())
            with code.when(masks.any(missing), likely=False):
                self.exit(masks.current(), op.site, (), everyone=True)
