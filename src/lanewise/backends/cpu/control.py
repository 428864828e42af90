"""Emits ops, and the control flow around them.

A uniform branch stays a branch. A varying one runs each arm that has a lane, under a mask. Where
scalar tests can tell that all lanes agree, a small branch also gets a copy without masks.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from lanewise.backends.cpu.arithmetic import needs_libm, stored
from lanewise.backends.cpu.atomics import Atomics, ordering
from lanewise.backends.cpu.code import Code, Operand, Slot, i64, zero
from lanewise.backends.cpu.masks import Masks
from lanewise.backends.cpu.memory import Memory
from lanewise.backends.cpu.plan import Plan, is_brief, work
from lanewise.backends.cpu.shuffles import shuffle
from lanewise.backends.cpu.values import Values
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.nodes import Block, Op, Value
from lanewise.passes.lanes import UNIFORM
from lanewise.passes.ranges import constant
from lanewise.passes.rewrite import carried, size

THREAD = Operand("ptr", "%thread")
_COPY_LIMIT = 64  # ops in a block that is emitted both with and without a mask
_ENDS = ir.EXITS | ir.SYNCS  # a shuffle that lanes miss fails those that reach it
FUEL = 1 << 22  # ops between two looks for Ctrl-C


class Control:
    """What the ops of one vector need. `emitter.Emitter` adds the loops over vectors."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.lanes, self.width = plan, plan.lanes, plan.width
        self.code = code = Code()
        self.values = Values(code, plan)
        self.masks = Masks(code, self.values)
        self.memory = Memory(code, plan, self.values, self.masks)
        self.atomics = Atomics(self.memory)
        self.fuel = Slot("i64", code.offset(THREAD, "i64", i64(2)))
        #: The live lanes that the running region leaves out.
        self.waiting = zero(self.masks.everyone.type)
        self.finish = code.name("finish")

    def item_number(self, lane: Operand) -> Operand:
        """The linear global id of the work-item in a lane."""
        raise NotImplementedError

    def retire(self, mask: Operand) -> None:
        """Keeps these lanes out of later regions."""
        raise NotImplementedError

    def emit_ops(self, ops: Sequence[Op]) -> None:
        for op in ops:
            self.emit(op)

    def emit(self, op: Op) -> None:
        values, masks = self.values, self.masks
        match op:
            case ir.Apply(prim=prim) if needs_libm(prim) and self.lanes[op.result] is None:
                type = op.result.type
                values.define(
                    op.result,
                    masks.each_lane(
                        op.args, type, lambda _, *xs: values.one.apply(prim, type, type, xs)
                    ),
                )
            case ir.Apply():
                values.apply(op)
            case ir.Index():
                self.emit_index(op)
            case ir.Load():
                values.define(op.result, self.memory.load(op))
            case ir.Store():
                self.memory.store(op)
            case ir.Atomic():
                if (old := self.atomics.emit(op)) and op.results:
                    values.define(op.result, old)
            case ir.Fence():
                if op.scope is ir.Scope.DEVICE and op.order is not ir.Order.RELAXED:
                    self.code.do(f"fence {ordering(op.order)}")
            case ir.Print():
                masks.each_lane(
                    op.args, None, lambda lane, *xs: self.report(op.site, lane, xs, False)
                )
            case ir.Shuffle():
                self.emit_shuffle(op)
            case ir.Exit():
                self.exit(masks.current(), op.site, op.args, everyone=True)
            case ir.If():
                self.emit_if(op)
            case ir.For():
                with self.fuel_at_hand(op):
                    self.emit_for(op)
            case ir.While():
                with self.fuel_at_hand(op):
                    self.emit_while(op)
            case ir.Declare() | ir.Barrier():
                pass  # regions run one after another, which is all that a barrier asks
            case _:
                raise AssertionError(f"the CPU's passes leave no {op}")

    # Failures

    def report(self, site: int, lane: Operand, scalars: Sequence[Operand], fails: bool) -> None:
        code = self.code
        record = code.slot(f"[{len(scalars)} x i64]").pointer
        for at, x in enumerate(scalars):
            code.store(x, code.offset(record, "i64", i64(at)))
        args = i64(site), self.item_number(lane), i64(len(scalars)), record, i64(int(fails))
        code.call("void", "lanewise_report", THREAD, *args)

    def exit(self, mask: Operand, site: int | None, args: Sequence[Value], everyone: bool) -> None:
        """Ends the lanes of `mask`. `everyone` says that those are all the lanes that are on."""
        code, values, masks = self.code, self.values, self.masks
        if site is not None:
            lane, scalars = masks.first_lane(mask), []
            for arg, type in zip(args, self.plan.kernel.sites[site].types, strict=True):
                if self.lanes[arg] == UNIFORM:
                    x = values.one.to_memory(values.scalar(arg), arg.type)
                else:
                    x = code.extract(values.many.to_memory(values.vector(arg), arg.type), lane)
                scalars.append(code.convert("sext", x, stored(type)))
            self.report(site, lane, scalars, True)
        self.retire(mask)
        masks.turn_off(mask, masks.scopes[:-1] if everyone else masks.scopes)
        if everyone:
            code.jump(masks.scope.end)
        else:
            masks.leave_if_empty()

    def emit_index(self, op: ir.Index) -> None:
        code, values, masks, (index, extent) = self.code, self.values, self.masks, op.args
        form = self.lanes[op.result]

        def checked(x: Operand, limit: Operand) -> Operand:
            """The slow way: wraps negative indices, and fails those out of range."""
            x = values.wrapped(x, limit)
            if op.site is not None:
                outside = code.compare("uge", x, limit)
                mask = (
                    masks.current()
                    if form == UNIFORM
                    else masks.within(values.many.from_test(outside))
                )
                with code.when(outside if form == UNIFORM else masks.any(mask), likely=False):
                    self.exit(mask, op.site, op.args, everyone=form == UNIFORM)
            return x

        if form == UNIFORM or form is None:
            x, limit = (values.as_form_of(op.result, arg) for arg in op.args)
            usual = code.compare("ult", x, limit)
            if form is None:
                strays = masks.within(values.many.from_test(code.compare("uge", x, limit)))
                usual = code.binary("xor", masks.any(strays), -1)
            result = (
                values.wrapped(x, limit)
                if op.site is None
                else code.choose(usual, x.type, lambda: x, lambda: checked(x, limit))
            )
            values.define(op.result, result)
            return
        *ends, straight = values.ends(index)
        inside = code.both(
            straight, *(code.compare("ult", end, values.scalar(extent)) for end in ends)
        )
        values.bases[op.result], values.guards[op.result] = ends[0], inside
        if op.site is not None:
            with code.when(code.binary("xor", inside, -1), likely=False):
                checked(*map(values.vector, op.args))

    def emit_shuffle(self, op: ir.Shuffle) -> None:
        code, masks = self.code, self.masks
        if masks.scope.diverged and not masks.scope.full:
            live = code.binary("or", code.get(masks.scopes[0].mask), self.waiting)
            missing = code.binary("xor", live, masks.current())
            with code.when(masks.any(missing), likely=False):
                self.exit(masks.current(), op.site, (), everyone=True)
        self.values.define(op.result, shuffle(op, masks, self.plan.kernel.local_size or ()))

    def may_split(self, block: Block, diverged: bool = False) -> bool:
        """Whether some lanes may exit in a block while others go on."""
        for op in block.ops:
            if not op.effects & _ENDS:
                continue
            if op.blocks:
                if any(self.may_split(b, diverged or self.lanes.diverges(op)) for b in op.blocks):
                    return True
            elif diverged or (isinstance(op, ir.Index) and not self.lanes.is_uniform(op.args)):
                return True
        return False

    # Branches

    def run_into(self, block: Block, targets: Sequence[Value], slots: Sequence[Slot]) -> None:
        self.emit_ops(block.ops)
        if not block.always_exits:
            self.assign(targets, slots, block.results)

    def assign(
        self, targets: Sequence[Value], slots: Sequence[Slot], sources: Sequence[Value]
    ) -> None:
        for target, slot, source in zip(targets, slots, sources, strict=True):
            self.code.set(slot, self.values.as_form_of(target, source))

    def fetch(self, targets: Sequence[Value], slots: Sequence[Slot]) -> None:
        for target, slot in zip(targets, slots, strict=True):
            self.values.define(target, self.code.get(slot))

    def emit_if(self, op: ir.If) -> None:
        code, values, (condition,) = self.code, self.values, op.args
        slots = values.variables(op.results)
        then, otherwise = (partial(self.run_into, block, op.results, slots) for block in op.blocks)
        hint = values.hint(condition)

        def masked() -> None:
            with self.masks.rarely():
                self.emit_masked_if(op, slots)

        if self.lanes[condition] == UNIFORM:
            code.either(values.scalar(condition), then, otherwise, self.odds(op))
        elif not (hint and self.is_worth_a_copy(*op.blocks)):
            self.emit_masked_if(op, slots)
        elif self.masks.scope.full:
            code.either(hint.all, then, lambda: code.either(hint.none, otherwise, masked))
        else:
            arm = int(op.blocks[0].always_exits or not op.blocks[0].ops)
            agree = code.both(hint[arm], self.masks.all_on())
            code.either(agree, lambda: self.without_mask(op, (then, otherwise)[arm]), masked)
        self.fetch(op.results, slots)

    def is_worth_a_copy(self, *blocks: Block) -> bool:
        return self.plan.copies and not self.masks.is_rare and sum(map(size, blocks)) <= _COPY_LIMIT

    def without_mask(self, op: Op, emit: Callable[[], None]) -> None:
        with self.masks.enter(None, diverged=False):
            emit()
        if op.effects & _ENDS:
            self.masks.leave_if_empty()

    def odds(self, op: ir.If) -> bool | None:
        """Whether the first arm is the likely one, if the other fails or it does."""
        fails = [b.always_exits and getattr(b.ops[-1], "site", None) is not None for b in op.blocks]
        return None if fails[0] == fails[1] else fails[1]

    def emit_masked_if(self, op: ir.If, slots: Sequence[Slot]) -> None:
        code, values, masks = self.code, self.values, self.masks
        taken = values.vector(op.args[0])
        arms = [masks.within(taken), masks.within(code.binary("xor", taken, -1))]
        merges = not any(block.always_exits for block in op.blocks)
        outcomes = [values.variables(op.results) if merges else slots, slots]
        odds = self.odds(op)
        ways = zip(
            op.blocks, arms, outcomes, (odds, None if odds is None else not odds), strict=True
        )
        for block, mask, into, likely in sorted(ways, key=lambda way: way[0].effects & ir.SYNCS):
            if not block.ops:
                self.assign(op.results, into, block.results)
                continue
            with code.when(masks.any(mask), likely), masks.enter(mask, diverged=True):
                self.run_into(block, op.results, into)
        for first, slot in zip(outcomes[0], slots, strict=True) if merges else ():
            code.set(slot, code.select(values.many.test(taken), code.get(first), code.get(slot)))
        if op.effects & _ENDS:
            masks.leave_if_empty()

    # Loops

    def burn(self, amount: Operand | int) -> None:
        """Counts work, and now and then asks whether to give up."""
        code = self.code
        code.set(self.fuel, left := code.binary("sub", code.get(self.fuel), amount))
        with code.when(code.compare("slt", left, 0), likely=False):
            code.set(self.fuel, i64(FUEL))
            code.jump_if(
                code.compare("ne", code.call("i32", "lanewise_poll", THREAD), 0), self.finish
            )

    @contextmanager
    def fuel_at_hand(self, loop: Op) -> Iterator[None]:
        """An innermost loop counts in a register. One for the whole kernel would slow LLVM down."""
        code, outer = self.code, self.fuel
        inner = (op for block in loop.blocks for op in block.walk())
        if is_brief(loop) or any(
            isinstance(x, ir.For | ir.While) and not is_brief(x) for x in inner
        ):
            yield
            return
        self.fuel = code.variable(code.get(outer))
        yield
        code.set(outer, code.get(self.fuel))
        self.fuel = outer

    def enter_loop(self, op: Op) -> tuple[list[Value], list[Slot]]:
        if self.masks.scopes and any(map(self.may_split, op.blocks)):
            self.masks.scope.full = False
        values = carried(op)
        slots = [
            self.code.variable(self.values.as_form_of(param, first)) for param, first, _ in values
        ]
        return [param for param, _, _ in values], slots

    def emit_for(self, op: ir.For) -> None:
        code, values, (body,) = self.code, self.values, op.blocks
        start, stop, step = map(values.scalar, op.args[:3])
        before = "sgt" if (constant(op.args[2]) or 0) < 0 else "slt"
        params, slots = self.enter_loop(op)
        counter = code.variable(start)
        with code.when(code.compare(before, start, stop)), code.loop() as done:
            if not is_brief(op):
                self.burn(work(body))
            self.fetch([body.params[0], *params], [counter, *slots])
            self.emit_ops(body.ops)
            if not body.always_exits:
                self.assign(params, slots, body.results[1:])
                if body.results[0] != TRUE:
                    code.jump_unless(values.scalar(body.results[0]), done)
                code.set(counter, following := code.binary("add nsw", code.get(counter), step))
                code.jump_unless(code.compare(before, following, stop), done)
        self.fetch(op.results, slots)

    def emit_while(self, op: ir.While) -> None:
        code, values, masks, (head, body) = self.code, self.values, self.masks, op.blocks
        params, slots = self.enter_loop(op)
        results = values.variables(op.results)
        condition, *outcome = head.results

        def repeat(test: Callable[[str], None]) -> None:
            with code.loop() as done:
                self.burn(work(head) + work(body))
                self.fetch(params, slots)
                self.emit_ops(head.ops)
                if not head.always_exits:
                    test(done)
                    self.run_into(body, params, slots)

        def together(done: str) -> None:
            self.assign(op.results, results, outcome)
            code.jump_unless(values.scalar(condition), done)

        def apart(done: str) -> None:
            for slot, value in zip(results, outcome, strict=True):  # a lane's last trip wins
                code.set(slot, code.select(masks.test(), values.vector(value), code.get(slot)))
            code.set(masks.scope.mask, staying := masks.within(values.vector(condition)))
            code.jump_unless(masks.any(staying), done)

        if self.lanes.diverges(op):
            with masks.enter(masks.current(), diverged=True):
                repeat(apart)
            if op.effects & _ENDS:
                masks.leave_if_empty()
        else:
            repeat(together)
        self.fetch(op.results, results)
