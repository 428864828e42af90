"""Lays a kernel's tree out as a list of steps, so that a work-item's program counter is an index.

The order of the list is the order of lockstep execution: running whichever items are furthest
behind brings them together again after each branch and each loop.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.analysis.polling import watched
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE, Builder
from lanewise.ir.nodes import Value
from lanewise.ir.prims import Prim


class Copy(ir.Op):
    """Sets all of `targets` to `args` at once."""

    __slots__ = attributes = ("targets",)
    targets: Sequence[Value]


class Branch(ir.Op):
    """args: condition. Falls through if it holds, and jumps to the step `otherwise` if not."""

    __slots__ = attributes = ("otherwise",)
    otherwise: int


class Repeat(ir.Op):
    """Jumps back to the step `head` of a loop."""

    __slots__ = attributes = ("has_atomics", "head", "may_wait")
    head: int
    may_wait: bool  # for another work-item
    has_atomics: bool  # set only if it may wait


def lay_out(kernel: ir.Kernel) -> list[ir.Op]:
    """The kernel's ops, with structured control flow turned into `Copy`, `Branch` and `Repeat`."""
    layout = _StepBuilder()
    layout.lay(kernel.body)
    return layout.ops


class _StepBuilder(Builder):
    #: Inside a `Lockstep`'s first block: whether this item is the first of its bundle.
    leads: Value | None = None

    def lay(self, block: ir.Block) -> None:
        for op in block.ops:
            self.span = op.span
            match op:
                case ir.Lockstep():
                    self.lay_lockstep(op)
                case ir.If():
                    self.lay_if(op)
                case ir.For():
                    self.lay_for(op)
                case ir.While():
                    self.lay_while(op)
                case ir.Guard():
                    self.lay(op.blocks[0])
                    self.copy(op.results, op.blocks[0].results)
                case ir.TileOp():
                    self.lay(op.blocks[0])
                case ir.Items():
                    skip = self.fork(self.load(op.when) if op.when else TRUE)
                    self.lay(op.blocks[0])
                    skip.otherwise = len(self.ops)
                case _:
                    if self.leads:
                        self.leave_lockstep(op, self.leads)
                    self.add(op)

    def copy(self, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        if targets:
            self.emit(Copy, sources, targets=targets)

    def fork(self, condition: Value) -> Branch:
        """Adds a branch, whose `otherwise` the caller sets once that step is known."""
        branch = Branch([condition], span=self.span, otherwise=-1)
        self.add(branch)
        return branch

    def lay_lockstep(self, op: ir.Lockstep) -> None:
        """All of a bundle's items run `together` up to a write, and only the first goes on."""
        apply, (together, alone), own = self.apply, op.blocks, ir.Id(ir.IdKind.GLOBAL, op.dim)
        first = apply(Prim.SUB, own, apply(Prim.MOD, own, len(together.params)))
        ids = [apply(Prim.ADD, first, at) for at in range(len(together.params))]
        self.copy(together.params, ids)
        self.restarts = [self.fork(apply(Prim.LT, ids[-1], ir.global_size(op.dim)))]
        self.ends: list[Branch] = []
        self.leads = apply(Prim.EQ, own, first)
        self.lay(together)
        self.leads = None
        self.ends.append(self.fork(FALSE))
        for branches, block in (self.restarts, alone), (self.ends, ir.Block(())):
            for branch in branches:
                branch.otherwise = len(self.ops)
            self.lay(block)

    def leave_lockstep(self, op: ir.Op, leads: Value) -> None:
        if isinstance(op, ir.Index) and op.effects:
            index, size = op.args
            magnitude = self.apply(Prim.MAX, index, self.apply(Prim.NOT, index))
            self.restarts.append(self.fork(self.apply(Prim.LT, magnitude, size)))
        elif isinstance(op, ir.Exit):
            self.restarts.append(self.fork(FALSE))
        elif any(buffer.space is not ir.Space.PRIVATE for buffer in op.writes):
            self.ends.append(self.fork(leads))

    def lay_if(self, op: ir.If) -> None:
        condition, (first, second) = op.args[0], op.blocks
        if first.effects & ir.SYNCS and not second.effects & ir.SYNCS:  # see `ir.Barrier`
            condition, first, second = self.apply(Prim.NOT, condition), second, first
        skip_first = self.fork(condition)
        self.lay(first)
        self.copy(op.results, first.results)
        skip_second = self.fork(FALSE)
        skip_first.otherwise = len(self.ops)
        self.lay(second)
        self.copy(op.results, second.results)
        skip_second.otherwise = len(self.ops)

    def lay_for(self, op: ir.For) -> None:
        """Counts the trips that are left, so that a counter near its limit cannot wrap."""
        apply, body = self.apply, op.blocks[0]
        start, stop, step, *initial = op.args
        (counter, *carried), (again, *following) = body.params, body.results
        upwards = apply(Prim.LT, 0, step)
        low = apply(Prim.SELECT, upwards, start, stop)
        high = apply(Prim.SELECT, upwards, stop, start)
        reach = apply(Prim.SUB, apply(Prim.SUB, high, low), 1)
        left = Value(counter.type)
        after_first = apply(Prim.QUOT, reach, apply(Prim.ABS, step))
        self.copy([counter, left, *carried], [start, after_first, *initial])
        skip = self.fork(apply(Prim.LT, low, high))
        top = len(self.ops)
        self.lay(body)
        done = apply(Prim.EQ, left, 0)
        if again != TRUE:
            done = apply(Prim.OR, done, apply(Prim.NOT, again))
        advanced = apply(Prim.ADD, counter, step), apply(Prim.SUB, left, 1)
        self.copy([counter, left, *carried], [*advanced, *following])
        leave, polls = self.fork(apply(Prim.NOT, done)), bool(watched(op))
        self.emit(Repeat, head=top, may_wait=polls, has_atomics=polls)
        skip.otherwise = leave.otherwise = len(self.ops)
        self.copy(op.results, carried)

    def lay_while(self, op: ir.While) -> None:
        head, body = op.blocks
        self.copy(head.params, op.args)
        top = len(self.ops)
        self.lay(head)
        leave = self.fork(head.results[0])
        self.lay(body)
        self.copy(head.params, body.results)
        has_atomics = any(isinstance(step, ir.Atomic) for step in self.ops[top:])
        self.emit(Repeat, head=top, may_wait=True, has_atomics=has_atomics)
        leave.otherwise = len(self.ops)
        self.copy(op.results, head.results[1:])
