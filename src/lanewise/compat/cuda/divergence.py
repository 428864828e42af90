"""Rewrites the ways in which CUDA lets threads miss a barrier or a shuffle into ones that we allow.

Our rule is that every work-item that has not returned must arrive.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from lanewise.analysis.queries import trip_range
from lanewise.analysis.uniformity import Uniformity
from lanewise.errors import BarrierError, Span
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE
from lanewise.ir.nodes import SUB_GROUP_SIZE, Block, Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL, I64, U32
from lanewise.passes.loops import for_to_while
from lanewise.passes.rewrite import Rewriter, new_values, placeholders
from lanewise.passes.shuffles import linear_local_id

#: A warp function starts by storing its mask here, for `reconverge` to find. Nothing loads it.
NEXT_MASK = ir.Buffer.dense("next_mask", U32, ir.Space.PRIVATE, [1])


def exit_when_done(kernel: ir.Kernel) -> ir.Kernel:
    """Makes the threads that have nothing left to do return, so that nobody waits for them.

    They are those that skip the kernel's last branch, or leave its last loop, while others go on
    to a barrier in it. A GPU does not wait for them either.
    """
    if not kernel.body.effects & ir.SYNCS:
        return kernel
    uniform = Uniformity(kernel)
    loops = {op for op in _final_ops(kernel.body) if not uniform.is_static(op)}
    kernel = for_to_while(kernel, loops.__contains__)
    uniform = Uniformity(kernel)
    final: set[Op] = {op for op in _final_ops(kernel.body) if isinstance(op, ir.If | ir.While)}
    final -= {op for op in kernel.body.ops if op in final and uniform.is_static(op)}
    return _ExitWhenDone(kernel, final).run() if final else kernel


def _final_ops(block: Block) -> list[Op]:
    """The branches and loops that synchronise, and after which a thread does nothing."""
    last = next((op for op in reversed(block.ops) if op.effects), None)
    if last is None or not last.blocks or not last.effects & ir.SYNCS:
        return []
    arms = last.blocks if isinstance(last, ir.If) else ()
    return [last, *(op for arm in arms for op in _final_ops(arm))]


class _ExitWhenDone(Rewriter):
    def __init__(self, kernel: ir.Kernel, final: set[Op]) -> None:
        super().__init__(kernel)
        self.final = final

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if op not in self.final:
            return super().visit(op, args)
        if isinstance(op, ir.If):
            return self.add(op.rebuilt(args, [self._arm(block) for block in op.blocks]))

        def head(*carried: Value) -> list[Value]:
            holds, *outcome = self.inline(op.blocks[0], carried)
            if not self.exited:
                self.branch(holds, tuple, lambda: self.emit(ir.Exit, site=None))
            return [holds, *outcome]

        first = self.block(head, new_values(op.blocks[0].params))
        return self.add(op.rebuilt(args, [first, self.copy_block(op.blocks[1])]))

    def _arm(self, block: Block) -> Block:
        def fill() -> list[Value]:
            results = self.inline(block)
            if not (block.effects & ir.SYNCS or self.exited):
                self.emit(ir.Exit, site=None)
            return results

        return self.block(fill)


def reconverge(kernel: ir.Kernel) -> ir.Kernel:
    """Makes each sub-group op act among the work-items that reach it.

    The whole sub-group goes through the branches and loops that hold one. Each item keeps a flag
    that says whether it is really there, and has no effects where it is not. Arithmetic needs no
    flag, since every primitive is defined for every input.
    """
    return _Reconverge(for_to_while(kernel, lambda op: _is_warps(op) and not _is_counted(op))).run()


def _is_warps(op: Op) -> bool:
    """Whether a branch or a loop synchronises sub-groups, and never the whole group."""
    barriers = Block([op]).find(ir.Barrier)
    is_groups = any(barrier.scope is not ir.Scope.SUB_GROUP for barrier in barriers)
    return bool(op.blocks and op.effects & ir.SYNCS) and not is_groups


def _is_counted(loop: Op) -> bool:
    return trip_range(loop.args) is not None and loop.blocks[0].results[0] == TRUE


class _Reconverge(Rewriter):
    active: Value = TRUE  # whether this work-item is really here

    def __init__(self, kernel: ir.Kernel) -> None:
        super().__init__(kernel)
        assert kernel.local_size
        lane = self.apply(Prim.AND, linear_local_id(self, kernel.local_size), SUB_GROUP_SIZE - 1)
        self._own_bit = self.apply(Prim.SHL, 1, self.cast(lane, U32))
        #: Whether a call that this work-item did not make has named it in its mask.
        self._missed = ir.Buffer.dense("missed", BOOL, ir.Space.PRIVATE, [1])
        self.store(self._missed, None, FALSE)

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if isinstance(op, ir.Store) and op.buffer is NEXT_MASK:
            self._check_meeting(args[1])
            return ()
        if isinstance(op, ir.If) and _is_warps(op):
            tests = args[0], self.apply(Prim.NOT, args[0])
            then, otherwise = map(self._under, tests, op.blocks)
            return [self._pick(args[0], *pair) for pair in zip(then, otherwise, strict=True)]
        if isinstance(op, ir.While) and _is_warps(op):
            return self._loop(op.blocks[0], op.blocks[1], args)
        active = self.active
        if active is TRUE or isinstance(op, ir.Apply | ir.Declare | ir.Barrier) or _is_warps(op):
            return super().visit(op, args)
        if isinstance(op, ir.Shuffle):
            return [self.shuffle(self._pick(active, args[0], Const(args[0].type, 0)), args[1])]
        if isinstance(op, ir.Ballot):
            return [self.ballot(self.apply(Prim.AND, active, args[0]))]
        self.active = TRUE
        copy = super().visit
        results = self.branch(active, lambda: copy(op, args), lambda: placeholders(op.results))
        self.active = active
        return results

    def _under(self, test: Value, block: Block, args: Sequence[Value] = ()) -> list[Value]:
        """Emits a block for the active items for which `test` holds."""
        outer = self.active
        self.active = self.apply(Prim.AND, outer, test)
        results = self.inline(block, args)
        self.active = outer
        return results

    def _loop(self, head: Block, body: Block, initial: list[Value]) -> Sequence[Value]:
        """It goes on while any item does. One that has left keeps its outcome."""
        count, outcome = len(initial), placeholders(head.results[1:])
        going, *carried = params = [Value(BOOL), *new_values([*initial, *outcome])]
        with self.into() as head_ops:
            holds, *found = self._under(going, head, carried[:count])
            kept = [self._pick(going, *pair) for pair in zip(found, carried[count:], strict=True)]
            still = self.apply(Prim.AND, going, holds)
            again = self.apply(Prim.NE, self.ballot(still), 0)
        rest = self.block(lambda: [still, *self._under(still, body), *kept])
        blocks = [Block(head_ops, [again, *kept], params), rest]
        types = [value.type for value in outcome]
        return self.emit(ir.While, [self.active, *initial, *outcome], types, blocks)

    def _pick(self, test: Value, then: Value, otherwise: Value) -> Value:
        return self.apply(Prim.SELECT, test, then, otherwise)

    def _check_meeting(self, mask: Value) -> None:
        """Fails an item that calls a warp function after others called one that named it.

        On NVIDIA's GPUs those would have waited for it, and the two calls would have been one.
        """
        apply, active = self.apply, self.active
        site = self.site((), partial(_missed_call, self.span))
        self.fail_if(apply(Prim.AND, active, self.load(self._missed)), site)
        if active is TRUE:
            return
        absent = self._pick(active, mask, Const(U32, 0))
        absent = apply(Prim.AND, absent, self.ballot(apply(Prim.NOT, active)))

        def tell_next(waiting: Value) -> list[Value]:
            names = self.shuffle(absent, self.cast(apply(Prim.CTZ, waiting), I64))
            is_named = apply(Prim.NE, apply(Prim.AND, names, self._own_bit), 0)
            self.store(self._missed, None, apply(Prim.OR, self.load(self._missed), is_named))
            return [apply(Prim.AND, waiting, self.ballot(apply(Prim.NE, absent, names)))]

        first, waiting = self.ballot(apply(Prim.NE, absent, 0)), Value(U32)
        head = self.block(lambda waiting: [apply(Prim.NE, waiting, 0)], [waiting])
        self.emit(ir.While, [first], (), [head, self.block(partial(tell_next, waiting))])


def _missed_call(span: Span | None) -> BarrierError:
    return BarrierError(
        "this thread calls a warp function here, but others have named it in the mask of a call "
        "that it did not make, and calls on different lines or trips do not meet",
        span,
        "choose the arguments in the branches, and call the function once, after them; or leave "
        "this thread out of the others' mask",
    )
