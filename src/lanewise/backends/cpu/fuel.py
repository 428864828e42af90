"""Makes a thread poll for Ctrl-C every few milliseconds. Its fuel is the ops left until then."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from lanewise.analysis.queries import trip_range
from lanewise.backends.cpu.code import THREAD, LlvmFunction, Operand, Slot, i64
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Op

FUEL = 1 << 22  # ops between two polls
BRIEF = 100_000  # ops in a loop that does not count its own trips


class Fuel:
    def __init__(self, code: LlvmFunction) -> None:
        self.code = code
        #: The label that a cancelled thread jumps to.
        self.finish = code.name("finish")
        self.register: Slot | None = None  # stands for the field in some loops

    @cached_property
    def field(self) -> Slot:
        """A field of the pool's Thread."""
        return Slot("i64", self.code.at_entry("ptr", f"getelementptr i64, {THREAD}, i64 2"))

    def spend(self, amount: Operand | int) -> None:
        """Counts work, and polls for cancellation if the fuel has run out."""
        code, slot = self.code, self.register or self.field
        code.set(slot, left := code.binary("sub", code.get(slot), amount))
        with code.when(code.compare("slt", left, 0), likely=False):
            code.set(slot, i64(FUEL))
            cancelled = code.call("i32", "lanewise_poll", THREAD)
            code.jump_if(code.compare("ne", cancelled, 0), self.finish)

    @contextmanager
    def in_register(self, loop: Op) -> Iterator[None]:
        """An innermost loop counts in a register. One for the whole kernel would slow LLVM down."""
        inner_loops = (op for block in loop.blocks for op in block.find(ir.For, ir.While))
        if is_brief(loop) or not all(map(is_brief, inner_loops)):
            yield
            return
        self.register = self.code.variable(self.code.get(self.field))
        yield
        self.save()
        self.register = None

    def save(self) -> None:
        """Brings the field up to date, before any way out of a loop."""
        if self.register:
            self.code.set(self.field, self.code.get(self.register))


def is_brief(loop: Op) -> bool:
    """Whether a loop is too short to need a poll. Long loops inside it poll for themselves."""
    return _trips(loop) * work(loop.blocks[0]) <= BRIEF


def _trips(loop: Op) -> float:
    values = trip_range(loop.args) if isinstance(loop, ir.For) else None
    return math.inf if values is None else len(values[: BRIEF + 1])


def work(block: Block) -> int:
    """The ops in one run of a block, apart from its loops that poll for themselves."""
    total = 1
    for op in block.ops:
        inner = sum(map(work, op.blocks))
        if isinstance(op, ir.For | ir.While):
            inner = int(_trips(op)) * inner if _trips(op) * inner <= BRIEF else 0
        total += 1 + inner
    return total
