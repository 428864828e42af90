"""One function that the pool can call: a kernel's, or that of a loop which threads may share."""

from __future__ import annotations

from lanewise.backends.cpu.code import (
    BEGIN,
    END,
    SCRATCH,
    THREAD,
    WORDS,
    LlvmFunction,
    Operand,
)
from lanewise.backends.cpu.fuel import Fuel
from lanewise.ir.nodes import Buffer, Param
from lanewise.ir.signature import SIZE_WORDS

#: A loop's words are its number of trips as a launch's size, this flag, and what it receives.
STOPPED_WORD = SIZE_WORDS
_STACK_BUDGET = 16 << 10
_MARGIN = 4096  # whole vectors are read and written around a local element


class Routine:
    """The state that all the code in the function shares, whatever its number of lanes."""

    def __init__(self, code: LlvmFunction) -> None:
        self.code, self.fuel = code, Fuel(code)
        #: For a buffer that only accumulates: this thread's copy, and whether that is in use.
        self.totals: dict[Buffer, tuple[Operand, Operand]] = {}
        #: For each of the caller's values that it needs, in the order of its words, its own copy.
        self.received: dict[Operand, Operand] = {}
        self._scratch_used = self._stack_used = 0

    def word(self, type: str, word: int, here: bool = False) -> Operand:
        """One of the launch's words, loaded as the function starts, or with `here` at this line."""
        make = self.code.pure if here else self.code.once
        at = make("ptr", f"getelementptr i64, {WORDS}, i64 {word}")
        return make(type, f"load {type}, {at}, align 1, !invariant.load !2")

    def own_copy(self, buffer: Buffer) -> Operand:
        """Where this thread adds to a buffer that has a `spare_word`."""
        (length,) = buffer.shape
        assert buffer.spare_word is not None and isinstance(length, Param)
        make, size = self.code.at_entry, self.word("i64", length.word)
        number = make("i64", f"load i64, {make('ptr', f'getelementptr i64, {THREAD}, i64 4')}")
        skipped = make("i64", f"mul {make('i64', f'sub {number}, 1')}, {size.text}")
        spares = self.word("ptr", buffer.spare_word)
        copy = make("ptr", f"getelementptr i{buffer.type.bits}, {spares}, {skipped}")
        is_first, has_none = (
            make("i1", f"icmp eq {number}, 0"),
            make("i1", f"icmp eq {spares}, null"),
        )
        is_first = make("i1", f"or {is_first}, {has_none.text}")
        return make("ptr", f"select {is_first}, {self.word('ptr', buffer.word)}, {copy}")

    def receive(self, x: Operand, source: Routine) -> Operand:
        """A scalar of `source`, which is this routine or its caller."""
        if source is self or x.text[0] != "%":
            return x
        if x not in self.received:
            self.received[x] = self.word(x.type, STOPPED_WORD + 1 + len(self.received))
        return self.received[x]

    @property
    def scratch_size(self) -> int:
        return self._scratch_used and self._scratch_used + 2 * _MARGIN

    def scratch(self, size: int) -> Operand:
        """Room in the thread's scratch memory."""
        start = _MARGIN + self._scratch_used
        self._scratch_used += -(-max(size, 1) // 64) * 64
        return self.code.at_entry("ptr", f"getelementptr i8, {SCRATCH}, i64 {start}")

    def stack(self, size: int) -> Operand:
        """Room on the stack while that lasts, which LLVM may turn into registers."""
        if self._stack_used + size > _STACK_BUDGET:
            return self.scratch(size)
        self._stack_used += size
        return self.code.slot(f"[{size} x i8]").pointer

    def define(self, name: str, linkage: str = "") -> None:
        self.code.do("ret void")
        words, scratch = (f"ptr noalias {x.text}" for x in (WORDS, SCRATCH))
        self.code.define(
            name, f"{linkage} void @{name}({words}, {THREAD}, {scratch}, {BEGIN}, {END})"
        )
