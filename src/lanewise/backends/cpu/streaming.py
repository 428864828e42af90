"""Speeds up the accesses that walk through arrays, by prefetches and by bypassing the caches."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.analysis.lanes import RECORD_STRIDES
from lanewise.analysis.queries import split_offset
from lanewise.backends.cpu.code import NO, YES, Operand, i64
from lanewise.backends.cpu.masks import Masks
from lanewise.backends.cpu.plan import Plan
from lanewise.backends.cpu.traffic import grid_loops
from lanewise.ir import nodes as ir

_CACHE_BYTES = 40 << 20  # a launch that moves more leaves little in the caches for the next
_LINE = 64
_LEAD = 4096  # bytes, by which a prefetch along a row is ahead
_ALIGNMENT = 16  # of a store that bypasses the caches


class Streams:
    def __init__(self, plan: Plan, masks: Masks) -> None:
        self.plan, self.masks, self.code, self.values = plan, masks, masks.code, masks.values
        self.is_in_long_loop = False  # one that each vector runs by itself
        self.exceeds_caches = NO
        self.has_pauses = plan.kernel.ndim == 1 and plan.kernel.body.find(ir.Barrier, ir.Atomic)
        self.grid_terms = {(loop.blocks[0].params[0], 1) for loop in grid_loops(plan.kernel)}

    def measure(self) -> None:
        """Works out how many bytes the launch walks through. It comes first in the kernel."""
        code, scalar, kernel = self.code, self.values.scalar, self.plan.kernel
        touched: dict[ir.Buffer, int] = {}  # the elements that a work-item has to itself
        for op in kernel.body.find(ir.Access):
            form = self.plan.lanes[op.args[0]]
            if op.buffer.space is ir.Space.GLOBAL and form and form.stride in (1, *RECORD_STRIDES):
                touched[op.buffer] = form.stride or 1

        def product(factor: int, *values: ir.Value) -> Operand:
            result = i64(factor)
            for value in values:
                result = code.binary("mul", scalar(value), result)
            return result

        total, sizes = i64(0), [*map(ir.global_size, range(kernel.ndim))]
        for buffer, count in touched.items():
            size = product(buffer.type.size * buffer.width, *buffer.shape)
            if not self.grid_terms:
                size = code.intrinsic("umin", size, product(buffer.type.size * count, *sizes))
            total = code.binary("add", size, total)
        self.exceeds_caches = code.compare("uge", total, _CACHE_BYTES)

    def visit(self, op: ir.Access, first: Operand) -> None:
        """Takes note of an access to consecutive elements.

        The hardware does not follow the long jumps of a loop down a column, or of a grid-stride
        loop. There, this prefetches what the next vector or the next trip needs. Nor does it run
        ahead during the pauses between loads that barriers and atomics make, so this does.
        """
        if op.buffer.space is not ir.Space.GLOBAL or self.masks.is_rare:
            return
        code, size = self.code, self.plan.width * op.buffer.type.size
        terms, _ = split_offset(op.args[0])
        if self.is_in_long_loop:
            self._prefetch(first, max(size, _LINE), size)
        elif op in self.plan.outputs:
            return
        elif not self.grid_terms.isdisjoint(terms):
            step = self.values.scalar(ir.global_size(0))
            self._prefetch(code.offset(first, f"i{op.buffer.type.bits}", step), 0, size)
        elif self.has_pauses and isinstance(op, ir.Load):
            self._prefetch(first, _LEAD, size)
        elif self.plan.outputs:
            code.available.setdefault(("row", size, op.buffer, terms), first)

    def store(self, op: ir.Store, x: Callable[[], Operand], first: Operand, fields: int) -> None:
        """Stores a whole vector. Each way emits its own `x()`, since LLVM splits up a long shuffle
        whose result is used in another block.

        If the launch is too large for the caches, an output bypasses them, which saves reading it
        first. Rows that cannot are prefetched, and so are the inputs.
        """
        code, buffer = self.code, op.buffer
        size = self.plan.width * fields * buffer.type.size
        if op not in self.plan.outputs or self.masks.is_rare or size < _LINE:
            code.store(x(), first)
            return
        has_rows = self.plan.kernel.ndim > 1
        with code.escapable() as done:
            with code.when(self.exceeds_caches):
                with code.when(self._may_bypass(buffer, first, fields)):
                    code.do(f"store {x()}, {first}, align {_ALIGNMENT}, !nontemporal !3")
                    code.jump(done)
                if has_rows:
                    self._prefetch(first, _LEAD, size)
                    self._prefetch_inputs()
            code.store(x(), first)

    def _may_bypass(self, buffer: ir.Buffer, first: Operand, fields: int) -> Operand:
        """Each row must be aligned, and whole vectors: a plain store among the others is slow."""
        code, plan, scalar = self.code, self.plan, self.values.scalar
        places, is_whole = code.convert("ptrtoint", first, "i64"), YES
        if plan.kernel.ndim > 1:
            rest = code.binary("urem", scalar(ir.global_size(plan.dim)), plan.width)
            is_whole = code.compare("eq", rest, 0)
            for stride in buffer.strides[: -1 - (fields > 1)]:
                pitch = code.binary("mul", scalar(stride), buffer.type.size * buffer.width)
                places = code.binary("or", places, pitch)
        return code.both(
            is_whole, code.compare("eq", code.binary("and", places, _ALIGNMENT - 1), 0)
        )

    def _prefetch_inputs(self) -> None:
        for key, row in list(self.code.available.items()):
            match key:
                case ("row", int(size), *_):
                    self._prefetch(row, _LEAD, size)

    def _prefetch(self, first: Operand, start: int, size: int) -> None:
        code = self.code
        flags = [Operand("i32", flag) for flag in "031"]  # to read, into every cache, data
        for ahead in range(start, start + size, _LINE):
            code.call("void", "llvm.prefetch.p0", code.offset(first, "i8", i64(ahead)), *flags)
