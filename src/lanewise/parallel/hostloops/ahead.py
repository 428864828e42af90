"""Computes the slow, independent part of a serial loop's trips ahead of the rest, on the lanes.

In `total += math.exp(x[i])` the sum must keep its order, but the exponentials need not. So the loop
goes in strips. An independent loop stores a strip's exponentials, and the serial one loads them.
Each op has the same operands as before, so the results keep their bits.

The independent loop makes its own part's checks. If one fails, the loop would have failed within
that strip. It then gives up, so that Python finds which failure comes first.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial

from lanewise.analysis.overlap import Overlaps
from lanewise.analysis.polynomials import all_of
from lanewise.analysis.queries import constant, most_trips, origins
from lanewise.analysis.trips import checks_first, joining_prims, trips_apart
from lanewise.errors import KernelError
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.nodes import Block, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.parallel.hostloops.counters import MODERATE
from lanewise.passes.rewrite import Rewriter, new_values, placeholders

_STRIP, _FEW_TRIPS = 128, 16
_WORTHWHILE = 2  # float divisions in a trip; one math function or `int(x)` costs as much


def compute_ahead(kernel: ir.Kernel) -> ir.Kernel:
    parts: dict[Op, _Part] = {}

    def search(block: Block) -> None:
        for op in block.ops:
            if isinstance(op, ir.For) and op.independent:
                continue
            count = len(parts)
            for inner in op.blocks:
                search(inner)
            has_no_inner_part = len(parts) == count
            if has_no_inner_part and isinstance(op, ir.For) and (part := _part_of(op, kernel)):
                parts[op] = part

    search(kernel.body)
    return _Splitter(kernel, parts).run() if parts else kernel


def _part_of(loop: ir.For, kernel: ir.Kernel) -> _Part | None:
    (body,) = loop.blocks
    if constant(loop.args[2]) != 1 or body.results[0] != TRUE or most_trips(loop) < _FEW_TRIPS:
        return None
    if body.always_exits or not any(map(_slowness, body.walk())):
        return None
    if any(op.site is None for op in body.find(ir.Exit)):  # it returns
        return None
    part = _Part(body)
    if part.slowness < _WORTHWHILE or not part.ops.issuperset(body.find(ir.For, ir.While)):
        return None
    may_fail_midway = body.find(ir.Exit) and not checks_first(body, kernel)
    if all(joining_prims(loop)) and not may_fail_midway and trips_apart(loop, True)[1] is not False:
        return None  # all of it can have the lanes
    return part if part.handed_over else None


def _slowness(op: Op) -> int:
    if not isinstance(op, ir.Apply):
        return 0
    is_truncation = op.prim is Prim.CAST and op.args[0].type.is_float and op.result.type.is_int
    return _WORTHWHILE if op.prim.approximate or is_truncation else op.prim in (Prim.DIV, Prim.SQRT)


class _Part:
    """The `ops` of a loop's body that depend on no earlier trip, with the branches around them.

    Attributes:
        late: The values that are not known ahead.
        checks: The index checks, and the branches and loops that only test for failures. They run
            ahead, so the serial loop leaves them out.
        handed_over: The values that are known ahead and slow to compute, and that the rest needs.
    """

    def __init__(self, body: Block) -> None:
        self.ops: set[Op] = set()
        self.late, self._varying = set(body.params[1:]), {body.params[0]}
        self._slow: set[Value] = set()
        self._written, self._may_load, self.slowness = body.written(), True, 0
        self._follow(body)
        whole = [op for op in body.find(ir.If, ir.For) if self._is_whole(op)]
        self.checks = {op for op in whole if not op.results}
        self.checks |= self.ops.intersection(body.find(ir.Index))
        needed = set(body.results)
        for op in body.walk():
            if op not in self.ops or (op.blocks and op not in whole):
                needed.update(op.args, *(block.results for block in op.blocks))
        in_loops = {op for loop in body.find(ir.For) for op in loop.blocks[0].walk()}
        results = (x for op in body.walk() if op not in in_loops for x in op.results)
        self.handed_over = [x for x in results if x in needed and x in self._slow - self.late]

    def _is_whole(self, op: Op) -> bool:
        inside = [op, *(x for block in op.blocks for x in block.walk())]
        return self.ops.issuperset(inside) and self.late.isdisjoint(op.results)

    def _follow(self, block: Block) -> None:
        for op in block.ops:
            if self._is_early(op):
                self.ops.add(op)
                self._note(op)
                continue
            self._may_load &= not op.effects & ir.EXITS
            inside = [op, *(x for inner in op.blocks for x in inner.walk())]
            self.ops.difference_update(inside)
            self.late.update(x for each in inside for x in each.results)

    def _is_early(self, op: Op) -> bool:
        if isinstance(op, ir.Exit):
            return True
        if not self.late.isdisjoint(op.args):
            return False
        if isinstance(op, ir.If):
            for block in op.blocks:
                self._follow(block)
            late = (x for at, x in enumerate(op.results) if self.late.intersection(origins(op, at)))
            self.late.update([*late])
            return True
        if isinstance(op, ir.For) and self._varying.isdisjoint(op.args[:3]):
            (body,) = op.blocks
            self._varying.update(body.params)
            self._follow(body)
            is_known = self.ops.issuperset(body.walk()) and self.late.isdisjoint(body.results)
            return is_known and not body.always_exits
        if isinstance(op, ir.Load):
            return self._may_load and op.buffer not in self._written
        return isinstance(op, ir.Apply | ir.Index)

    def _note(self, op: Op) -> None:
        inputs = [*op.args, *(x for block in op.blocks for x in block.results)]
        if not self._varying.isdisjoint(inputs):
            self._varying.update(op.results)
            self.slowness += _slowness(op)
            if _slowness(op) or not self._slow.isdisjoint(inputs):
                self._slow.update(op.results)


class _Early(Rewriter):
    """Emits a `_Part`, and stores what it hands over."""

    def __init__(self, outer: _Splitter, part: _Part, buffers: dict[Value, ir.Buffer]) -> None:
        super().__init__(outer.kernel)
        self.map, self.span, self.give_up = dict(outer.map), outer.span, outer.give_up
        self.part, self.buffers = part, buffers

    def trip(self, body: Block, first: Value, counter: Value) -> list[Value]:
        self.place = self.apply(Prim.SUB, counter, first)
        self.inline(body, [counter, *placeholders(body.params[1:])])
        return [TRUE]

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if op not in self.part.ops:
            return placeholders(op.results)
        if isinstance(op, ir.Exit):
            return self.emit(ir.Exit, site=self.give_up[0])
        if isinstance(op, ir.Index) and op.site is not None:
            results = self.emit(ir.Index, args, [I64], site=self.give_up[2])
        else:
            results = tuple(super().visit(op, args))
        for old, new in zip(op.results, results, strict=True):
            if old in self.buffers:
                self.store(self.buffers[old], self.place, new)
        return results


def _failure(*operands: object) -> KernelError:
    return KernelError("a check fails")


class _Splitter(Rewriter):
    def __init__(self, kernel: ir.Kernel, parts: dict[Op, _Part]) -> None:
        super().__init__(kernel)
        self.parts = parts
        self.stored: dict[Value, tuple[ir.Buffer, Value]] = {}
        self.checked: Collection[Op] = ()
        #: The sites, by the number of operands.
        self.give_up = {n: self.site([I64] * n, _failure) for n in (0, 2)}

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        plain = partial(super().visit, op, args)
        if op in self.parts:
            are_apart = self._are_apart(self.parts[op], op.blocks[0])
            in_strips = partial(self._in_strips, op, args)
            return in_strips() if are_apart == TRUE else self.branch(are_apart, in_strips, plain)
        if op in self.checked and not op.results:
            return ()
        results = self.add(op.rebuilt(args, site=None)) if op in self.checked else plain()
        pairs = zip(op.results, results, strict=True)
        return [self.load(*self.stored[old]) if old in self.stored else new for old, new in pairs]

    def _are_apart(self, part: _Part, body: Block) -> Value:
        """Whether the loop writes nothing that is read ahead."""
        overlaps = Overlaps(Block(()), ())
        read = dict.fromkeys(op.buffer for op in body.find(ir.Load) if op in part.ops)
        written = dict.fromkeys(x for op in body.walk() for x in op.writes)
        apart = all_of(*(overlaps.disjoint(a, b) for a in read for b in written))
        return TRUE if apart is True else overlaps.emit(self, apart)

    def _in_strips(self, loop: Op, args: list[Value]) -> Sequence[Value]:
        part, (body,), (start, stop, step, *initial) = self.parts[loop], loop.blocks, args
        buffers = {
            x: ir.Buffer.dense("ahead", x.type, ir.Space.PRIVATE, [_STRIP], span=loop.span)
            for x in part.handed_over
        }

        def trip(first: Value, *params: Value) -> list[Value]:
            place = self.apply(Prim.SUB, params[0], first)
            self.stored = {value: (buffer, place) for value, buffer in buffers.items()}
            self.checked = part.checks
            results, self.stored, self.checked = self.inline(body, params), {}, ()
            return results

        def strip(first: Value, *carried: Value) -> list[Value]:
            bounds = [first, self.apply(Prim.MIN, self.apply(Prim.ADD, first, _STRIP), stop), step]
            for buffer in buffers.values():
                self.emit(ir.Declare, buffer=buffer)
            early = _Early(self, part, buffers)
            ahead = early.block(partial(early.trip, body, first), [Value(I64)])
            self.emit(ir.For, bounds, (), [ahead], independent=True)
            rest = self.block(partial(trip, first), new_values(body.params))
            return [TRUE, *self.add(loop.rebuilt([*bounds, *carried], [rest], new_values(carried)))]

        self.fail_if(self.apply(Prim.LT, MODERATE, stop), self.give_up[0])
        strips = self.block(strip, new_values(body.params))
        bounds = [start, stop, ir.Const(I64, _STRIP), *initial]
        return self.add(loop.rebuilt(bounds, [strips], new_values(initial)))
