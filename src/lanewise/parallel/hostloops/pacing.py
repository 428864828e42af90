"""Decides whether one work-item of a GPU runs a host loop, or Python does with many launches.

The work-item is quicker while the loop's array statements are short on average. Where the launch
shows that they are long, the loop is declined. Otherwise the kernel counts their elements as it
goes, and gives up once their average passes a limit. Python then runs the loop from the start.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial

import numpy as np

from lanewise import arraylib
from lanewise.analysis.queries import most_trips
from lanewise.errors import KernelError
from lanewise.frontend.arrayvalues.facts import evaluate, is_made_of_words
from lanewise.frontend.context import ZERO
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.parallel.hostloops import pranges, twister
from lanewise.parallel.hostloops.notes import Note, notes_in, with_note
from lanewise.parallel.hostloops.operations import NeedsHost
from lanewise.passes.rewrite import Rewriter, new_values

#: A statement in Python takes at least as long as one thread of a GPU does for so many elements.
_WORTH_A_LAUNCH = 1 << 11
#: The same limit where Python would copy an array to the host, which is worth avoiding for longer.
_WORTH_A_COPY = 1 << 16
_HEAD_START = 16  # the credit at the start, in statements' allowances
_FEW_TRIPS = 16  # a loop that never has more is not counted
_DEEPEST = 8  # ops that are followed back from a loop's bound
_ARRAYLIB = os.path.dirname(arraylib.__file__)
REASON = "its array statements are long enough to be launches"


def _allowance(kernel: ir.Kernel) -> int:
    """The elements that a statement may have on average."""
    return _WORTH_A_COPY if notes_in(kernel, NeedsHost) else _WORTH_A_LAUNCH


def _is_over_elements(op: ir.Op) -> bool:
    """Whether this is a loop of an array statement, rather than one that the user wrote."""
    file = op.span.file if op.span else ""
    if not isinstance(op, ir.For) or file == twister.__file__:
        return False
    return bool(op.independent) or file.startswith(_ARRAYLIB)


class LongStatements(Note):
    """The array statements that every trip runs. Their lengths may be known before the launch."""

    def __init__(self, kernel: ir.Kernel) -> None:
        self._allowance = _allowance(kernel)
        self._has_prange = any(map(pranges.is_prange, kernel.body.find(ir.For)))
        loops = (x for x in kernel.body.ops if isinstance(x, ir.For | ir.While))
        trips = (block for x in loops if not _is_over_elements(x) for block in x.blocks)
        self._statements = [op for block in trips for op in block.ops if _is_over_elements(op)]

    def are_in(self, words: bytes) -> bool:
        """Whether the launch with these words has a `prange`, or statements too long on average."""
        numbers = memoryview(words).cast("q")
        elements = sum(_known_trips(loop, numbers) for loop in self._statements)
        return self._has_prange or elements > self._allowance * len(self._statements)


def _known_trips(loop: ir.Op, words: Sequence[int]) -> int:
    """The trips of a nest of loops. A loop whose bounds depend on the data counts as one trip."""
    (start, stop), own = loop.args[:2], 1
    if is_made_of_words(start, _DEEPEST) and is_made_of_words(stop, _DEEPEST):
        with np.errstate(all="ignore"):
            own = max(evaluate(stop, words) - evaluate(start, words), 0)
    inner = (x for x in loop.blocks[0].ops if isinstance(x, ir.For) and most_trips(x) > _FEW_TRIPS)
    return own * max((_known_trips(x, words) for x in inner), default=1)


def pace(kernel: ir.Kernel) -> ir.Kernel:
    """Makes the kernel give up when its statements have had more than their allowance."""
    kernel = with_note(kernel, LongStatements(kernel))
    loops = (x for x in kernel.body.find(ir.For) if _is_over_elements(x))
    return _Counter(kernel).run() if any(most_trips(x) > _FEW_TRIPS for x in loops) else kernel


class _Counter(Rewriter):
    """Each trip of the host loop and each statement add to a credit, and elements take from it.

    A statement before or after the loop runs once, and is not counted.
    """

    def __init__(self, kernel: ir.Kernel) -> None:
        super().__init__(kernel)
        self.allowance = ir.Const(I64, _allowance(kernel))
        self.credit = ir.Buffer.dense("credit", I64, ir.Space.PRIVATE, [1])
        self.emit(ir.Declare, buffer=self.credit)
        self.store(self.credit, ZERO, ir.Const(I64, _HEAD_START * self.allowance.value))
        self.around: list[bool] = []  # for each enclosing loop, whether it is over elements

    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        if not isinstance(op, ir.For | ir.While):
            return super().visit(op, args)
        is_over_elements, is_in_statement = _is_over_elements(op), any(self.around)
        is_in_host_loop = self.around[:1] == [False]
        if is_in_host_loop and (is_over_elements or is_in_statement):
            if not is_in_statement:
                self.change(Prim.ADD, self.allowance)
            if isinstance(op, ir.For) and most_trips(op) > _FEW_TRIPS:
                self.pay(self.apply(Prim.SUB, args[1], args[0]))
        self.around.append(is_over_elements)
        blocks = [self.block(partial(self.trip, x), new_values(x.params)) for x in op.blocks]
        self.around.pop()
        shared = {"independent": None} if isinstance(op, ir.For) else {}  # trips share the credit
        return self.add(op.rebuilt(args, blocks, **shared))

    def trip(self, block: ir.Block, *params: ir.Value) -> Sequence[ir.Value]:
        if self.around == [False]:  # this is a trip of the host loop itself
            self.change(Prim.ADD, self.allowance)
        return self.inline(block, params)

    def pay(self, elements: ir.Value) -> None:
        left = self.change(Prim.SUB, self.apply(Prim.MAX, elements, 0))
        self.fail_if(self.apply(Prim.LT, left, 0), self.site((), partial(KernelError, REASON)))

    def change(self, prim: Prim, amount: ir.Value) -> ir.Value:
        self.store(self.credit, ZERO, credit := self.apply(prim, self.load(self.credit), amount))
        return credit
