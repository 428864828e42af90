"""Brings a kernel into the form that can be reversed.

In that form a work-item never exits, nothing is checked or printed, and every loop is a `For` that
counts from zero by one. Dropping the checks is sound because the launch has already passed them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lanewise.analysis.queries import constant, exits_before_sync, is_check
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE
from lanewise.ir.nodes import Block, Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL, I64, U32, U64
from lanewise.passes.definitions import inline_definitions
from lanewise.passes.merge_stores import merge_stores
from lanewise.passes.regions import split_at_barriers
from lanewise.passes.rewrite import Rewriter, new_values, placeholders
from lanewise.passes.shuffles import shuffles_through_memory
from lanewise.passes.simplify import simplify
from lanewise.passes.zero_init import zero_initialize

ZERO, ONE = Const(I64, 0), Const(I64, 1)
#: With a step up to this, a loop whose length overflows would run for hours.
_SMALL_STEP = 1 << 16


def reversible_form(kernel: ir.Kernel) -> ir.Kernel:
    kernel = _Counted(_Unchecked(zero_initialize(inline_definitions(kernel))).run()).run()
    if exits_before_sync(kernel.body):  # going backwards, the items that left must be there too
        grouped = split_at_barriers(shuffles_through_memory(simplify(kernel)))
        kernel = _Counted(_Ungrouped(grouped).run()).run()
    kernel = simplify(_WithoutExits(kernel).run())
    return merge_stores(simplify(_Hoisted(kernel).run()))


def may_break(loop: Op) -> bool:
    return loop.blocks[0].results[0] != TRUE


class _Unchecked(Rewriter):
    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if isinstance(op, ir.Print | ir.Fence) or (isinstance(op, ir.Exit) and op.site is not None):
            return ()
        if isinstance(op, ir.Index):
            return self.add(op.rebuilt(args, site=None))
        if isinstance(op, ir.If) and is_check(op):
            return self.inline(op.blocks[op.blocks[0].always_exits])
        return super().visit(op, args)


class _Counted(Rewriter):
    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if isinstance(op, ir.While):
            return self._while(op, args)
        if not isinstance(op, ir.For):
            return super().visit(op, args)
        (body,), (start, _, step, *initial) = op.blocks, args

        def trip(number: Value, *values: Value) -> list[Value]:
            counter = self.apply(Prim.ADD, start, self.apply(Prim.MUL, number, step))
            return self.inline(body, [counter, *values])

        return self._loop(self._length(op, *args[:3]), initial, trip)

    def _loop(self, length: Value, initial: Sequence[Value], trip: Callable) -> Sequence[Value]:
        block = self.block(trip, [Value(I64, "trip"), *new_values(initial)])
        return self.emit(ir.For, [ZERO, length, ONE, *initial], [x.type for x in initial], [block])

    def _length(self, loop: ir.For, start: Value, stop: Value, step: Value) -> Value:
        """The number of trips, or a negative number if there are none."""
        apply, by = self.apply, constant(step)
        if (start, step) == (ZERO, ONE):
            return stop
        if by is not None and abs(by) <= _SMALL_STEP and not may_break(loop):
            gap = apply(Prim.SUB, *((stop, start) if by > 0 else (start, stop)))
            return apply(Prim.FLOOR_DIV, apply(Prim.ADD, gap, abs(by) - 1), abs(by))
        rises = apply(Prim.LT, ZERO, step)
        low, high = apply(Prim.SELECT, rises, start, stop), apply(Prim.SELECT, rises, stop, start)
        gap = self.cast(apply(Prim.SUB, apply(Prim.SUB, high, low), 1), U64)
        steps = apply(Prim.QUOT, gap, self.cast(apply(Prim.ABS, step), U64))
        length = apply(Prim.ADD, self.cast(apply(Prim.MIN, steps, I64.max - 1), I64), 1)
        return apply(Prim.SELECT, apply(Prim.LT, low, high), length, 0)

    def _while(self, op: ir.While, initial: list[Value]) -> Sequence[Value]:
        """The last trip runs only the head. The loop also carries the head's outcome."""
        head, body = op.blocks

        def trip(_: Value, *values: Value) -> list[Value]:
            values = values[: len(initial)]
            goes_on, *outcome = self.inline(head, values)
            if not self.exited:
                values = self.branch(goes_on, lambda: self.inline(body), lambda: values)
            return [goes_on, *values, *outcome]

        carried = [*initial, *placeholders(op.results)]
        return self._loop(Const(I64, I64.max), carried, trip)[len(initial) :]


class _WithoutExits(Rewriter):
    """What follows an op that may exit goes under the condition that it did not."""

    def run(self) -> ir.Kernel:
        self.until_exit(self.kernel.body.ops, ())
        return self.kernel._replace(body=Block(self.ops))

    def until_exit(self, ops: Sequence[Op], results: Sequence[Value]) -> Sequence[Value]:
        """Emits ops. Gives whether the work-item got to their end, and then the results."""
        gone = [FALSE, *placeholders(results)]
        at = next((at for at, op in enumerate(ops) if op.effects & ir.EXITS), len(ops))
        self.inline(Block(ops[:at]))
        if at == len(ops):
            return [TRUE, *map(self.value, results)]
        if isinstance(op := ops[at], ir.Exit):
            return gone
        self.span = op.span
        stays, *values = self._branch(op) if isinstance(op, ir.If) else self._loop(op)
        self.map.update(zip(op.results, values, strict=True))
        return self.branch(stays, lambda: self.until_exit(ops[at + 1 :], results), lambda: gone)

    def _branch(self, op: Op) -> Sequence[Value]:
        then, otherwise = op.blocks
        return self.branch(
            self.value(op.args[0]),
            lambda: self.until_exit(then.ops, then.results),
            lambda: self.until_exit(otherwise.ops, otherwise.results),
        )

    def _loop(self, op: Op) -> Sequence[Value]:
        (body,), args = op.blocks, [*map(self.value, op.args)]

        def trip(counter: Value, _: Value, *values: Value) -> list[Value]:
            self.map.update(zip(body.params, [counter, *values], strict=True))
            stays, again, *following = self.until_exit(body.ops, body.results)
            return [self.apply(Prim.AND, stays, again), stays, *following]

        carried = [TRUE, *args[3:]]
        block = self.block(trip, new_values([body.params[0], *carried]))
        return self.emit(ir.For, [*args[:3], *carried], [x.type for x in carried], [block])


class _Ungrouped(_WithoutExits):
    """Spells the group form (see `ir.Items`) as plain code, in which no item misses a barrier."""

    def run(self) -> ir.Kernel:
        self._live = ir.Buffer.dense("live", BOOL, ir.Space.PRIVATE, [1])
        self._votes = ir.Buffer.dense("votes", U32, ir.Space.LOCAL, [1])
        self.store(self._live, None, TRUE)
        return Rewriter.run(self)

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if isinstance(op, ir.Barrier):
            return self.add(op.rebuilt((), when=None))
        if isinstance(op, ir.Items):
            return self.branch(self._is_active(op), lambda: self._region(op.blocks[0]))
        if not isinstance(op, ir.AnyItem):
            return super().visit(op, args)
        self._vote(0)
        self.barrier(ir.Scope.GROUP)
        self.branch(self._is_active(op), lambda: self._vote(1))
        self.barrier(ir.Scope.GROUP)
        votes = self.load(self._votes)
        self.barrier(ir.Scope.GROUP)
        return [self.apply(Prim.NE, votes, 0)]

    def _is_active(self, op: ir.GroupOp) -> Value:
        live = self.load(self._live)
        return self.apply(Prim.AND, live, self.load(op.when)) if op.when else live

    def _region(self, block: Block) -> tuple[()]:
        (stays,) = self.until_exit(block.ops, ())
        if stays != TRUE:
            self.store(self._live, None, stays)
        return ()

    def _vote(self, vote: int) -> Sequence[Value]:
        return self.atomic(ir.AtomicKind.STORE, self._votes, [ZERO, Const(U32, vote)])


class _Hoisted(Rewriter):
    """Loads an element once, if every trip of a loop would. Its shadow then gets one addition.

    The loop must write no global memory, since any two arrays may overlap.
    """

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if not isinstance(op, ir.For):
            return super().visit(op, args)
        (body,), changing, fixed = op.blocks, set(op.blocks[0].params), []
        is_quiet = not body.effects & ir.SYNCS and all(map(_is_private, body.written()))
        for inner in body.ops:
            is_read = isinstance(inner, ir.Load) and is_quiet and not _is_private(inner.buffer)
            is_pure = is_read or isinstance(inner, ir.Apply | ir.Index)
            if is_pure and changing.isdisjoint(inner.args):
                fixed.append(inner)
            else:
                changing.update(inner.results)
        loads = [each.result for each in fixed if each.reads and each.result.type.is_float]
        if loads:
            runs, block = self.apply(Prim.LT, ZERO, args[1]), Block(fixed, loads)
            found = self.branch(runs, lambda: self.inline(block), lambda: placeholders(loads))
            self.map.update(zip(loads, found, strict=True))
            rest = [each for each in body.ops if set(each.results).isdisjoint(loads)]
            body = Block(rest, body.results, body.params)
        return self.add(op.rebuilt(args, [self.copy_block(body)]))


def _is_private(buffer: ir.Buffer) -> bool:
    return buffer.space is ir.Space.PRIVATE
