"""Gives a derived kernel its final form: its stacks get their sizes, and its arrays become flat.

It takes the launch's own words, so that sizes, strides and scalars mean what they did. After them
come two for a *window*, and then five for each global buffer: the address, length and stride of a
flat array; where in it the launch's array would start; and its `Buffer.spare_word`. So a kernel can
be passed a copy of just the elements that it touches.

Stacks that are too large for private memory go to global memory. The launch then runs in windows
along dimension 0, each of as many work-items as that memory has room for.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from lanewise.analysis.accesses import lane_dimension
from lanewise.errors import KernelError
from lanewise.gradients.transform.structure import ONE, ZERO
from lanewise.gradients.transform.sweeps import Storage
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Buffer, Const, Id, IdKind, Op, Param, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.passes.rewrite import Rewriter

_WINDOW_WORDS, _BUFFER_WORDS = 2, 5


class Passing(Rewriter):
    """After `run`, `passed` lists the buffers in the order of their words."""

    def __init__(
        self,
        kernel: ir.Kernel,
        storage: Storage,
        capacities: Mapping[Op, int],
        copies: Mapping[Buffer, int | None],
        word_count: int,
        private_bytes: int,
    ) -> None:
        """`copies` has the shadows that come in several rows, or with None, one for each thread."""
        super().__init__(kernel)
        self._rows = {buffer: count for buffer, count in copies.items() if count}
        used = set(kernel.buffers())
        lengths = {
            stack.buffer: math.prod(capacities[loop] for loop in stack.loops)
            for stack in storage.stacks
            if stack.buffer in used
        }
        #: The stacks that are in global memory, each with its length for one work-item.
        self.spilled = {buffer: length for buffer, length in lengths.items() if length > 1}
        if sum(buffer.type.size * n for buffer, n in self.spilled.items()) <= private_bytes:
            self.spilled = {}
        self.passed = [*kernel.buffers(ir.Space.GLOBAL), *self.spilled]
        self._new = {x: Buffer.dense(x.name, x.type, x.space, [n]) for x, n in lengths.items()}
        for at, old in enumerate(self.passed):
            word = word_count + _WINDOW_WORDS + _BUFFER_WORDS * at
            length = Param(I64, word + 1, f"{old.name}_length", is_size=True)
            self._new[old] = Buffer(old.name, old.type, ir.Space.GLOBAL, [length], [ONE], word=word)
            self._new[old].spare_word = word + 4 if copies.get(old, 1) is None else None
        self._capacities = {storage.capacities[loop]: most for loop, most in capacities.items()}
        self.map.update({param: Const(I64, most) for param, most in self._capacities.items()})
        self._overflow = self.site((I64, I64), _overflow)
        if self._rows:
            self._team = self._number_team()
        self.whole_size = Param(I64, word_count + 1, "size", is_size=True)
        if self.spilled:
            self._enter_window(Param(I64, word_count, "first"))

    def flat(self, buffer: Buffer) -> Buffer:
        """What stands for a global buffer afterwards."""
        return self._new[buffer]

    def _number_team(self) -> Value:
        """A number that a group shares, or neighbouring work-items and those of one thread."""
        kernel, dims = self.kernel, range(self.kernel.ndim)
        if kernel.local_size:
            return self.reduce(Prim.ADD, [Id(IdKind.GROUP, dim) for dim in dims])
        lanes = lane_dimension(kernel)
        # 1,024 items are a coarsened block, and 4 rows of 32 a coarsened warp. See `Mapping`.
        shifts = [10] if kernel.ndim == 1 else [5 if dim == lanes else 2 for dim in dims]
        ids = (self.apply(Prim.SHR, Id(IdKind.GLOBAL, dim), shifts[dim]) for dim in dims)
        return self.reduce(Prim.ADD, ids)

    def _enter_window(self, first: Value) -> None:
        apply, local_size = self.apply, self.kernel.local_size
        self._item: Value = ZERO
        self._items: Value = ONE
        for dim in range(self.kernel.ndim):
            own: Value = Id(IdKind.GROUP if local_size else IdKind.GLOBAL, dim)
            if dim == 0:
                self.map[own] = apply(Prim.ADD, own, first)
            if local_size:
                own = apply(Prim.ADD, apply(Prim.MUL, own, local_size[dim]), Id(IdKind.LOCAL, dim))
            self._item = apply(Prim.ADD, apply(Prim.MUL, self._item, ir.global_size(dim)), own)
            self._items = apply(Prim.MUL, self._items, ir.global_size(dim))
        self.map[ir.global_size(0)] = self.whole_size

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if isinstance(op, ir.Index) and op.args[1] in self._capacities:
            return self.add(op.rebuilt(args, site=self._overflow))
        if not (isinstance(op, ir.Access) and op.buffer in self._new):
            return super().visit(op, args)
        new = self._new[op.buffer]
        if op.buffer in self.spilled:
            args[0] = self.apply(Prim.ADD, self.apply(Prim.MUL, args[0], self._items), self._item)
        elif new.space is ir.Space.GLOBAL:
            args[0] = self.apply(Prim.ADD, args[0], Param(I64, new.word + 3, f"{new.name}_start"))
        if rows := self._rows.get(op.buffer):
            row = self.apply(Prim.AND, self._team, rows - 1)
            skipped = self.apply(Prim.MUL, row, self.apply(Prim.FLOOR_DIV, new.shape[0], rows))
            args[0] = self.apply(Prim.ADD, args[0], skipped)
        return self.add(op.rebuilt(args, buffer=new))


def _overflow(trip: int, capacity: int) -> KernelError:
    return KernelError(
        f"a loop made more than the {capacity} trips that were counted for its gradient",
        help="the kernel's result must depend on a race; `lanewise check` will find it",
    )
