"""Finds the values and the memory that depend on a tape's arrays.

Each has a status. It is *constant* (None), or VARIED, or it depends on those arrays in a way that
has no derivative. That is no error until a gradient is asked of it, so the status holds the reason.
Comparisons, indices and rounded numbers are constant: their derivative is zero where it exists.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from enum import Enum
from typing import NamedTuple

from lanewise.analysis.queries import carried, origins
from lanewise.errors import GradientError, Span
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import AtomicKind, Buffer, Op
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL


class Varied(Enum):
    VARIED = "varied"


class Refusal(NamedTuple):
    """Why something has no derivative."""

    message: str
    span: Span | None
    help: str

    def error(self) -> GradientError:
        return GradientError(self.message, self.span, self.help)


VARIED = Varied.VARIED
#: A buffer stands for the refusal that its memory had before the launch.
Status = Varied | Refusal | Buffer | None

DETACH_HELP = "if no gradient is to flow through it, pass the value through `lanewise.detach` first"
#: The atomics that the backward kernel can follow, if their results are not used.
LINEAR_ATOMICS = (AtomicKind.ADD, AtomicKind.SUB, AtomicKind.STORE)
_STEPS = (Prim.FLOOR, Prim.CEIL, Prim.TRUNC, Prim.RINT, Prim.DETACH)
#: The operands that a result varies with, where that is not all of them.
_INPUTS = {Prim.SELECT: (1, 2), Prim.SLOPE: (0, 1), Prim.COPYSIGN: (0,), Prim.NEXTAFTER: (0,)}


def worst(statuses: Iterable[Status]) -> Status:
    """The first refusal, or else VARIED if any is."""
    return min(statuses, key=lambda x: 2 if x is None else int(x is VARIED), default=None)


def inputs(op: ir.Apply) -> Iterable[int]:
    """The places of the operands that a primitive's result varies with."""
    rounds = op.prim is Prim.CAST and op.args[0].type.is_float and not op.result.type.is_float
    if op.prim in _STEPS or rounds or op.result.type is BOOL:
        return ()
    return _INPUTS.get(op.prim, range(len(op.args)))


class Activity:
    """`aliases` gives one name to the global buffers of a type that overlap."""

    def __init__(
        self, kernel: ir.Kernel, aliases: Mapping[Buffer, Hashable], given: Mapping[Buffer, Status]
    ) -> None:
        self._aliases = aliases
        self._statuses: dict[Hashable, Status] = {}
        for buffer, status in given.items():
            self._raise(buffer, status)
        ops, self._changed = list(kernel.body.walk()), True
        while self._changed:
            self._changed = False
            for op in ops:
                self._visit(op)

    def memory(self, item: ir.Value | Buffer) -> Hashable:
        """What has a status: a value, a buffer, or a set of buffers that overlap."""
        return self._aliases.get(item, item)  # type: ignore[arg-type]

    def __getitem__(self, item: ir.Value | Buffer) -> Status:
        return self._statuses.get(self.memory(item))

    def is_varied(self, item: ir.Value | Buffer) -> bool:
        return self[item] is VARIED

    def _raise(self, item: ir.Value | Buffer, status: Status) -> None:
        if (new := worst([old := self[item], status])) is not old:
            self._statuses[self.memory(item)], self._changed = new, True

    def _flow(self, target: ir.Value | Buffer, sources: Iterable[ir.Value | Buffer]) -> None:
        self._raise(target, worst(map(self.__getitem__, sources)))

    def _refuse(self, target: ir.Value | Buffer, op: Op, what: str) -> None:
        if self.is_varied(target):
            self._raise(target, Refusal(f"{what} has no derivative", op.span, DETACH_HELP))

    def _visit(self, op: Op) -> None:
        if isinstance(op, ir.Apply):
            self._flow(op.result, (op.args[at] for at in inputs(op)))
            if op.prim is Prim.BITCAST:
                self._refuse(op.result, op, "a cast of a number's bits")
        elif isinstance(op, ir.Access):
            self._flow(op.buffer, op.args[1:])
            if isinstance(op, ir.Atomic) and op.writes and op.kind not in LINEAR_ATOMICS:
                self._refuse(op.buffer, op, f"an atomic {op.kind.value.replace('_', '-')}")
            for result in op.results:
                self._flow(result, [op.buffer])
                if isinstance(op, ir.Atomic):
                    self._refuse(result, op, "the value that an atomic operation finds")
        elif isinstance(op, ir.Shuffle):
            self._flow(op.result, op.args[:1])
        elif isinstance(op, ir.If | ir.For):
            for param, *sources in carried(op):
                self._flow(param, sources)
            for at, result in enumerate(op.results):
                self._flow(result, origins(op, at))
