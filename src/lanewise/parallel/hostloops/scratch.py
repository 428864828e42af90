"""Puts the large arrays that a host loop makes on a GPU in global memory.

A GPU reserves a kernel's private memory for every thread that it can run at once, so each gets only
a little. A host loop has one work-item, so arrays that the launch passes in can serve instead.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lanewise.analysis.queries import declared, private_bytes
from lanewise.errors import CompileError
from lanewise.frontend.context import Context
from lanewise.frontend.values import View
from lanewise.ir import nodes as ir
from lanewise.parallel.hostloops.notes import Note, notes_in, with_note
from lanewise.parallel.hostloops.operations import rule
from lanewise.passes.rewrite import Rewriter
from lanewise.runtime.array import Array, allocate
from lanewise.runtime.backend import Device

_MOST_PRIVATE_BYTES = 16 << 10
_FIRST_LENGTH = 64


class Scratch:
    """The types and lengths of the arrays to pass, which grow as the loop's kernels ask."""

    def __init__(self) -> None:
        self._forms: list[tuple[np.dtype, int]] = []

    def arrays(self, device: Device) -> tuple[Array, ...] | None:
        if device.is_host:
            return None
        return tuple(allocate((length,), dtype, device) for dtype, length in self._forms)

    def add(self, dtypes: Sequence[np.dtype]) -> None:
        self._forms += [(dtype, _FIRST_LENGTH) for dtype in dtypes]

    def grow(self, lengths: Mapping[int, int]) -> None:
        """Lengthens the arrays at some positions."""
        self._forms = [(x, max(n, lengths.get(at, 0))) for at, (x, n) in enumerate(self._forms)]


@dataclass
class ScratchUse(Note):
    """The scratch arrays that a kernel is passed, and the lengths that it needs, by position."""

    passed: Sequence[ir.Buffer]
    lengths: Mapping[int, int]


@rule
def take(context: Context, arrays: Sequence[View] | None) -> None:
    """Records the kernel's scratch arguments, for `spill`."""
    context.site((), ScratchUse([x.first for x in arrays or ()], {}))


def spill(kernel: ir.Kernel) -> ir.Kernel:
    """Replaces the largest private buffers by passed ones, until the rest fit."""
    sizes, passed = private_bytes(kernel), notes_in(kernel, ScratchUse)[-1].passed
    left, missing = sum(sizes.values()), []
    places: dict[ir.Buffer, int] = {}
    for buffer in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if left <= _MOST_PRIVATE_BYTES:
            break
        left -= sizes[buffer]
        alike = (at for at, x in enumerate(passed) if x.type is buffer.type)
        if (at := next((at for at in alike if at not in places.values()), None)) is None:
            missing.append(buffer.type.dtype)
        else:
            places[buffer] = at
    if missing:
        raise CompileError("this code needs more scratch arrays", needs_scratch=missing)
    if not places:
        return kernel
    kernel = _Spiller(kernel, {buffer: passed[at] for buffer, at in places.items()}).run()
    return with_note(kernel, ScratchUse(passed, {at: x.length for x, at in places.items()}))


class _Spiller(Rewriter):
    def __init__(self, kernel: ir.Kernel, spilled: Mapping[ir.Buffer, ir.Buffer]) -> None:
        super().__init__(kernel)
        self.spilled = spilled

    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        if isinstance(op, ir.Declare) and op.buffer in self.spilled:
            return ()
        if isinstance(op, ir.Access) and op.buffer in self.spilled:
            return self.add(op.rebuilt(args, buffer=self.spilled[op.buffer]))
        if isinstance(op, ir.For) and not declared(op.blocks[0]).isdisjoint(self.spilled):
            # Its trips now share a buffer, so they are no longer independent.
            return self.add(op.rebuilt(args, [self.copy_block(op.blocks[0])], independent=None))
        return super().visit(op, args)
