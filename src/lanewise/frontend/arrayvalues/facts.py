"""Facts about a launch's words that a translation relies on, such as "this axis has length 3".

A translation is made for one launch, and may ask questions about it. Each question is a formula
over the words. The translation then suits every launch that gives the same answers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from lanewise.analysis.formulas import Number, Term
from lanewise.analysis.ranges import Intervals
from lanewise.frontend.launches import LaunchSignature
from lanewise.ir import nodes as ir
from lanewise.ir.signature import Signature
from lanewise.ir.types import I64

#: Takes a launch's words.
OfLaunch = Callable[[bytes], Any]


class Facts(Intervals):
    """The questions that one translation has asked, and their answers."""

    def __init__(self, signature: Signature) -> None:
        super().__init__(ir.Kernel("", signature.ndim, signature.local_size, ir.Block(()), ()))
        self.launch = (
            signature if isinstance(signature, LaunchSignature) else LaunchSignature(*signature)
        )
        #: The sizes and arguments whose exact values are among the facts.
        self.constants: dict[ir.Value, int] = {}
        self._answers: dict[Term, int] = {}
        self._values: dict[Number, int] = {}
        self._functions: dict[str, Any] = {}
        self._calls: dict[object, Number] = {}

    def word(self, param: ir.Param) -> Number:
        if param.type is I64:
            return self.term(f"w[{param.word}]", (), 0 if param.is_size else I64.min, I64.max)
        return super().word(param)

    def ask(self, formula: Number) -> int:
        """The formula's value in this launch, which becomes a fact. With no launch it is 0."""
        if not isinstance(formula, Term):
            return formula
        self._answers[formula] = answer = self.peek(formula)
        return answer

    def peek(self, formula: Number) -> int:
        """The formula's value in this launch. Nothing may rely on it."""
        if not isinstance(formula, Term):
            return formula
        if self.launch.words is None:
            return 0
        names = {**self._functions, "w": memoryview(self.launch.words).cast("q")}
        pending = [formula]
        while pending:
            term = pending[-1]
            known = self._values
            if missing := [x for x in term.operands if isinstance(x, Term) and x not in known]:
                pending += missing
            elif pending.pop() not in known:
                operands = (f"({known.get(x, x)})" for x in term.operands)
                known[term] = int(eval(term.template.format(*operands), names))
        return self._values[formula]

    def computed(self, value: ir.Value) -> Number:
        """The formula for an integer that primitives make of the launch's words alone."""
        return self._call(evaluate, (value,), value.type.min, value.type.max)

    def are_apart(self, one: ir.Buffer, other: ir.Buffer) -> bool:
        """Whether two different buffers share no memory."""
        if one.space is not ir.Space.GLOBAL or other.space is not ir.Space.GLOBAL:
            return True
        pair = sorted((one, other), key=lambda buffer: buffer.word)
        return bool(self.ask(self._call(_are_apart, tuple(pair), 0, 1)))

    def has_distinct_elements(self, buffer: ir.Buffer) -> bool:
        """Whether different indices mean different memory, which a stride of zero would spoil."""
        if buffer.space is not ir.Space.GLOBAL or buffer.strides in ((), (ir.Const(I64, 1),)):
            return True
        return bool(self.ask(self._call(_has_distinct_elements, (buffer,), 0, 1)))

    def checker(self) -> OfLaunch | None:
        """Tells whether a launch gives the same answers. None if nothing was asked."""
        if not self._answers:
            return None
        test = " and ".join(f"{term} == {answer}" for term, answer in self._answers.items())
        lines = ["w = memoryview(words).cast('q')", *self.statements([*self._answers]).values()]
        names = dict(self._functions)
        source = "\n  ".join(["def suits(words):", *lines, f"return {test}"])
        exec(compile(source, "<launch facts>", "exec"), names)
        return lru_cache(4)(names.pop("suits"))

    def _call(self, function: Callable[..., int], args: tuple, least: int, most: int) -> Number:
        if (function, args) not in self._calls:
            name = f"f{len(self._functions)}"
            self._functions[name] = partial(function, *args)
            self._calls[function, args] = self.term(f"{name}(w)", (), least, most)
        return self._calls[function, args]


def is_made_of_words(value: ir.Value, depth: int) -> bool:
    """Whether the host can compute it from the launch's words, with the bits of every device."""
    if isinstance(value, ir.Leaf):
        return not isinstance(value, ir.Id)
    op = value.op
    return (
        depth > 0
        and isinstance(op, ir.Apply)
        and not op.prim.approximate
        and all(is_made_of_words(arg, depth - 1) for arg in op.args)
    )


def evaluate(value: ir.Value, words: Sequence[int]) -> int:
    """An integer that `is_made_of_words`, in the launch with these words."""

    def number(value: ir.Value) -> Any:
        if isinstance(value, ir.Const):
            return value.type.dtype.type(value.value)
        if isinstance(value, ir.Param):
            return np.frombuffer(np.int64(words[value.word]).tobytes(), value.type.dtype, 1)[0]
        assert isinstance(value.op, ir.Apply)
        return value.op.prim.evaluate(value.type, *map(number, value.op.args))

    return int(number(value))


def _axes(buffer: ir.Buffer, words: Sequence[int]) -> list[tuple[int, int]]:
    """The stride and the length of each axis of an argument."""
    rank, start = len(buffer.shape), buffer.word + 1
    return [(words[at + rank], words[at]) for at in range(start, start + rank)]


def _bytes(buffer: ir.Buffer, words: Sequence[int]) -> tuple[int, int]:
    """Where an argument's memory starts and ends."""
    size = buffer.width * buffer.type.size
    low, high = words[buffer.word], words[buffer.word] + size
    for stride, length in _axes(buffer, words):
        reach = stride * max(length - 1, 0) * size
        low, high = low + min(reach, 0), high + max(reach, 0)
    return low, high


def _are_apart(one: ir.Buffer, other: ir.Buffer, words: Sequence[int]) -> bool:
    (low, high), (start, end) = _bytes(one, words), _bytes(other, words)
    return high <= start or end <= low


def _has_distinct_elements(buffer: ir.Buffer, words: Sequence[int]) -> bool:
    reach = 0
    for stride, length in sorted((abs(stride), n) for stride, n in _axes(buffer, words) if n > 1):
        if stride <= reach:
            return False
        reach += stride * (length - 1)
    return True
