"""Branches and loops, for one vector of work-items.

A uniform branch stays a branch. A varying one runs each arm that has a lane, under a mask. Where
scalar tests can tell that all lanes agree, a small branch also gets a copy without masks.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from lanewise.analysis.lanes import UNIFORM
from lanewise.analysis.queries import carried, constant, operands, reachable, size
from lanewise.backends.cpu.arithmetic import needs_libm
from lanewise.backends.cpu.checks import is_rare
from lanewise.backends.cpu.code import NO, YES, Operand, Slot
from lanewise.backends.cpu.fuel import Fuel, is_brief, work
from lanewise.backends.cpu.masks import EntryMask, Masks
from lanewise.backends.cpu.plan import Plan
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.nodes import Block, Op, Value
from lanewise.ir.prims import Prim
from lanewise.passes.simplify import SPECULATION_LIMIT, is_cheap

_COPY_LIMIT = 64  # ops in a block that is emitted both with and without a mask
_TINY_LOOP = 14  # ops
_ENDS = ir.EXITS | ir.SYNCS  # a shuffle that lanes miss fails those that reach it


class Control:
    def __init__(self, plan: Plan, masks: Masks, fuel: Fuel, emit: Callable[[Op], None]) -> None:
        """`emit` emits any op, and comes back here for those that hold blocks."""
        self.plan, self.lanes, self.fuel, self.emit = plan, plan.lanes, fuel, emit
        self.code, self.values, self.masks = masks.code, masks.values, masks

    def emit_ops(self, ops: Sequence[Op]) -> None:
        start = len(self.code.lines)
        for op in ops:
            self.emit(op)
            start = self.code.cut(start) if self.plan.is_large else start

    def emit_vector(
        self, block: Block, entry: EntryMask, diverged: bool, emit: Callable[[], None] | None = None
    ) -> None:
        """Runs a block for one vector. `diverged`: the lanes that are off may be alive.

        `emit` is for a block that needs more than its ops.
        """

        def run(mask: Operand | None) -> None:
            with self.masks.enter(mask, diverged):
                emit() if emit else self.emit_ops(block.ops)

        def partly() -> None:
            with self.masks.rarely():
                run(entry.mask())

        if entry.whole == YES or (entry.whole != NO and self.is_worth_a_copy(block)):
            self.code.either(entry.whole, lambda: run(None), partly, likely=True)
        else:
            run(entry.mask())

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

        if self.lanes[condition] == UNIFORM and self.likelihood(op) is False:
            with code.escapable() as passed:
                self.jump_unless_failing(condition, passed)
                then()
            otherwise()
        elif self.lanes[condition] == UNIFORM:
            is_break = not any(block.ops for block in op.blocks)  # see `breaks`
            odds = False if is_rare(condition) else is_break or self.likelihood(op)
            code.either(values.scalar(condition), then, otherwise, odds)
        elif hint and code.retry and self.masks.scope.full:
            code.expect(code.binary("or", hint.all, hint.none))
            code.either(hint.all, then, otherwise, self.likelihood(op))
        elif code.retry and (odds := self.likelihood(op)) is not None:
            failing = code.binary("xor", values.vector(condition), -odds)
            code.expect(code.binary("xor", self.masks.any(self.masks.within(failing)), -1))
            (then if odds else otherwise)()
        elif not (hint and self.is_worth_a_copy(*op.blocks)):
            self.emit_masked_if(op, slots)
        elif self.masks.scope.full:
            code.either(hint.all, then, lambda: code.either(hint.none, otherwise, masked))
        else:
            is_idle = op.blocks[0].always_exits or not op.blocks[0].ops
            test, arm = (hint.none, otherwise) if is_idle else (hint.all, then)
            agree = code.both(test, self.masks.all_on())
            code.either(agree, lambda: self.without_mask(op, arm), masked)
        self.fetch(op.results, slots)

    def jump_unless_failing(self, condition: Value, passed: str) -> None:
        """If a term of an `and` is rare, tests that first. LLVM then moves the rest behind it."""
        parts = reachable([condition], lambda x: operands(x, Prim.AND))
        terms = sorted((x for x in parts if not operands(x, Prim.AND)), key=is_rare, reverse=True)
        for test in terms if is_rare(terms[0]) else [condition]:
            self.code.jump_unless(self.values.scalar(test), passed, likely=False)

    def is_worth_a_copy(self, *blocks: Block) -> bool:
        return self.plan.copies and not self.masks.is_rare and sum(map(size, blocks)) <= _COPY_LIMIT

    def without_mask(self, op: Op, emit: Callable[[], None]) -> None:
        with self.masks.enter(None, diverged=False):
            emit()
        if op.effects & _ENDS:
            self.masks.leave_if_empty()

    def likelihood(self, op: ir.If) -> bool | None:
        """Whether the first arm is the likely one, if just one of the two ends in a failure."""
        fails = [b.always_exits and getattr(b.ops[-1], "site", None) is not None for b in op.blocks]
        return None if fails[0] == fails[1] else fails[1]

    def emit_masked_if(self, op: ir.If, slots: Sequence[Slot]) -> None:
        code, values, masks = self.code, self.values, self.masks
        taken = values.vector(op.args[0])
        arms = [masks.within(taken), masks.within(code.binary("xor", taken, -1))]
        merges = not any(block.always_exits for block in op.blocks)
        outcomes = [values.variables(op.results) if merges else slots, slots]
        odds = self.likelihood(op)
        chances = (None, None) if odds is None else (odds, not odds)
        ways = zip(op.blocks, arms, outcomes, chances, strict=True)
        # An arm that shuffles runs last, as `ir.Barrier` requires.
        for block, mask, into, likely in sorted(ways, key=lambda way: way[0].effects & ir.SYNCS):
            if not block.ops:
                self.assign(op.results, into, block.results)
                continue
            runs = YES if self.may_run_idle(block) else masks.any(mask)
            with code.when(runs, likely), masks.enter(mask, diverged=True):
                self.run_into(block, op.results, into)
        if merges:
            for first, slot in zip(outcomes[0], slots, strict=True):
                test = values.many.test(taken)
                code.set(slot, code.select(test, code.get(first), code.get(slot)))
        if op.effects & _ENDS:
            masks.leave_if_empty()

    def may_run_idle(self, arm: Block) -> bool:
        """Whether an arm is harmless with no lane on, and costs less than a test for that.

        It may only compute, use private elements that are in registers, and return.
        """

        def is_harmless(op: Op) -> bool:
            if isinstance(op, ir.Apply):
                return is_cheap(op) and not needs_libm(op.prim)
            if isinstance(op, ir.Exit):
                return op.site is None
            if not isinstance(op, ir.Load | ir.Store) or not self.lanes.is_per_lane(op.buffer):
                return False
            return self.lanes[op.buffer] is None and constant(op.args[0]) in range(op.buffer.length)

        return len(arm.ops) <= SPECULATION_LIMIT and all(map(is_harmless, arm.ops))

    # Loops

    def enter_loop(self, op: Op) -> tuple[list[Value], list[Slot]]:
        if self.masks.scopes and any(map(self.may_split, op.blocks)):
            self.masks.scope.full = False  # from the second trip on
        firsts = (self.values.as_form_of(param, first) for param, first, _ in carried(op))
        return [param for param, _, _ in carried(op)], [*map(self.code.variable, firsts)]

    def is_tiny(self, loop: ir.For) -> bool:
        """Whether a scalar loop is so small that it pays to count four trips at a time."""
        (body,), is_scalar = loop.blocks, self.plan.copies and self.values.many.width == 1
        is_small = size(body) <= _TINY_LOOP and not body.find(ir.For, ir.While)
        return is_scalar and is_small and not loop.short and constant(loop.args[2]) in (1, -1)

    def emit_for(self, op: ir.For) -> None:
        code, values, (body,) = self.code, self.values, op.blocks
        start, stop, step = map(values.scalar, op.args[:3])
        before = "sgt" if (constant(op.args[2]) or 0) < 0 else "slt"
        params, slots = self.enter_loop(op)
        counter = code.variable(start)

        def trips(count: int) -> None:
            if not is_brief(op):
                self.fuel.spend(count * work(body))
            for _ in range(count):
                self.fetch([body.params[0], *params], [counter, *slots])
                self.emit_ops(body.ops)
                if not body.always_exits:
                    self.assign(params, slots, body.results[1:])
                    if body.results[0] != TRUE:
                        code.jump_unless(values.scalar(body.results[0]), done)
                    code.set(counter, code.binary("add nsw", code.get(counter), step))

        with code.escapable() as done:
            for count in (4, 1) if self.is_tiny(op) else (1,):
                end = stop
                if count > 1:
                    ahead = code.binary("mul", step, count - 1)
                    end = code.intrinsic("ssub.sat", stop, ahead)
                with code.when(code.compare(before, code.get(counter), end)), code.loop() as rest:
                    trips(count)
                    if not body.always_exits:
                        code.jump_unless(code.compare(before, code.get(counter), end), rest)
        self.fetch(op.results, slots)

    def emit_while(self, op: ir.While) -> None:
        code, values, masks, (head, body) = self.code, self.values, self.masks, op.blocks
        params, slots = self.enter_loop(op)
        results = values.variables(op.results)
        condition, *outcome = head.results
        # The lanes that have left keep their last value of these, which is then a result too.
        is_apart = self.lanes.diverges(op)
        kept = {x: slot for x, slot in zip(params, slots, strict=True) if is_apart and x in outcome}
        kept = {x: slot for x, slot in kept.items() if self.lanes[x] is None}
        results = [kept.get(x, slot) for x, slot in zip(outcome, results, strict=True)]

        def repeat(test: Callable[[str], None]) -> None:
            with code.loop() as done:
                self.fetch(params, slots)
                self.emit_ops(head.ops)
                if not head.always_exits:
                    test(done)
                    self.fuel.spend(work(head) + work(body))  # here, LLVM can rotate the loop
                    self.run_into(body, params, slots)
                    for x, slot in () if body.always_exits else kept.items():
                        code.set(slot, code.select(masks.test(), code.get(slot), values.vector(x)))

        def together(done: str) -> None:
            self.assign(op.results, results, outcome)
            code.jump_unless(values.scalar(condition), done)

        def apart(done: str) -> None:
            for slot, value in zip(results, outcome, strict=True):  # a lane's last trip wins
                if value not in kept:
                    code.set(slot, code.select(masks.test(), values.vector(value), code.get(slot)))
            code.set(masks.scope.mask, staying := masks.within(values.vector(condition)))
            code.jump_unless(masks.any(staying), done)

        if is_apart:
            with masks.enter(masks.current(), diverged=True):
                repeat(apart)
            if op.effects & _ENDS:
                masks.leave_if_empty()
        else:
            repeat(together)
        self.fetch(op.results, results)
