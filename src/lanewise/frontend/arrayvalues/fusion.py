"""Chooses the arrays whose elements are computed where they are read, so that they need no memory.

That leaves the meaning as it is if:

- nothing stores to the array, and each load of it gives away its indices;
- what its elements are computed from is unchanged at each of those loads; and
- where computing an element can fail, every element is still computed.

Later arrays are decided first, since a load inside a fused one moves to wherever that is read.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import mul
from typing import NamedTuple

from lanewise.analysis.polynomials import Polynomial, polynomial
from lanewise.analysis.queries import reachable
from lanewise.frontend.arrayvalues.ops import Allocate, Compute, ForEachIndex, Temporary, is_small
from lanewise.frontend.arrayvalues.state import ArrayValues
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim

_CHEAP = 8  # ops in an element that may be computed more than once
_COSTLY = {Prim.DIV, Prim.SQRT, Prim.FLOOR_DIV, Prim.MOD, Prim.FMOD}
_MOST_READS = 64  # places where one element's code may be repeated
_DEEPEST = 32  # ops between an offset and a stride

#: A sum of products.
Terms = list[tuple[ir.Value, ...]]


class Position(NamedTuple):
    """The element that a load reads: an index for each axis, and which part of a complex number."""

    indices: list[Terms]
    part: int


class _Read(NamedTuple):
    """A load that stays where it is, and at which some fused array's element is computed."""

    load: ir.Op
    chain: tuple[tuple[Compute, ir.Op], ...]  # each fused array on the way, with the load of it


class Fusion:
    """The choices for one kernel. An array that `is_bulky` is worth computing twice.

    Attributes:
        fused: The op that computes each fused temporary.
        positions: The element that each load of one reads.
    """

    def __init__(
        self, body: ir.Block, state: ArrayValues, is_bulky: Callable[[Allocate], bool]
    ) -> None:
        self.state, self.is_bulky = state, is_bulky
        self.fused: dict[ir.Buffer, Compute] = {}
        self.positions: dict[ir.Op, Position] = {}
        self.start: dict[ir.Op, int] = {}
        self.end: dict[ir.Op, int] = {}
        self.holders: dict[ir.Op, tuple[ir.Op, ...]] = {}
        self.block_of: dict[ir.Op, ir.Block] = {}
        self.loads: dict[ir.Buffer, list[ir.Op]] = defaultdict(list)
        self.writers: list[ir.Op] = []
        self.computes: list[Compute] = []
        self.reads: dict[Compute, list[_Read]] = {}
        self.is_read_whole: dict[ir.Op, bool] = {}
        self.is_repeated: dict[ir.Op, bool] = {}
        self._scan(body, ())
        self._writer_starts = [self.start[op] for op in self.writers]
        stored = {op.buffer for op in self.writers if isinstance(op, ir.Store)}
        for op in sorted(self.computes, key=self.end.__getitem__, reverse=True):
            if not (op.buffer in stored or op.buffer.is_kept or is_small(op.args)):
                self._decide(op)

    def _scan(self, block: ir.Block, holders: tuple[ir.Op, ...]) -> None:
        for op in block.ops:
            self.start[op], self.holders[op], self.block_of[op] = len(self.start), holders, block
            if isinstance(op, ir.Load):
                self.loads[op.buffer].append(op)
            elif isinstance(op, Compute):
                self.computes.append(op)
            elif op.own_effects & ir.WRITES:
                self.writers.append(op)
            for inner in op.blocks:
                self._scan(inner, (*holders, op))
            self.end[op] = len(self.start) - 1

    def _decide(self, op: Compute) -> None:
        last, loads = self.end[self.block_of[op].ops[-1]], self.loads[op.buffer]
        reads: list[_Read] = []
        counted = 0
        is_whole = is_repeated = False
        for load in loads:
            position = _position(op, load.args[0])
            if position is None or not self.end[op] < self.start[load] <= last:
                return
            self.positions[load] = position
            counted += position.part == 0
            around = self._around(load, op)
            user = next((x for x in around if x in self.reads), None)
            is_repeated |= _is_repeated(load, around) or self.is_repeated.get(user, False)  # type: ignore[arg-type]
            found = self.reads[user] if isinstance(user, Compute) else [_Read(load, ())]
            reads += (read._replace(chain=(*read.chain, (op, load))) for read in found)
            if around and op.buffer in getattr(around[0], "covers", ()):
                is_beside = self.block_of[around[0]] is self.block_of[op]
                is_whole |= is_beside and self.is_read_whole.get(around[0], True)
        is_repeated |= counted > 1
        if op.buffer.is_streamed:
            is_whole, is_repeated = True, False
        may_fail = op.effects & ir.EXITS
        if len(reads) > _MOST_READS or (may_fail and not is_whole):
            return
        if is_repeated and self._cost(op) > _CHEAP and not self.is_bulky(op):
            return
        if all(self._is_unchanged(op, read) for read in reads):
            self.fused[op.buffer], self.reads[op] = op, reads
            self.is_read_whole[op], self.is_repeated[op] = is_whole, is_repeated

    def _around(self, load: ir.Op, op: Compute) -> Sequence[ir.Op]:
        """The ops that hold a load and do not hold `op`, outermost first."""
        return self.holders[load][len(self.holders[op]) :]

    def _cost(self, op: Compute) -> int:
        def cost(inner: ir.Op) -> int:
            if isinstance(inner, ir.Apply) and (inner.prim.approximate or inner.prim in _COSTLY):
                return _CHEAP + 1
            if isinstance(inner, ir.Apply):
                return int(inner.result.type.is_float)
            return _CHEAP + 1 if inner.blocks or inner.effects & ir.EXITS else 1

        return sum(map(cost, op.blocks[0].walk()))

    def _is_unchanged(self, op: Compute, read: _Read) -> bool:
        """Whether the element has the same value at `read` as where the array is written."""
        loops = [x for x in self._around(read.load, op) if not isinstance(x, ir.If)]
        outermost = loops[0] if loops else read.load
        span = (bisect_right(self._writer_starts, self.end[x]) for x in (op, outermost))
        own = op.blocks[0].find(ir.Load)
        for writer in self.writers[slice(*span)]:
            is_own = isinstance(outermost, ForEachIndex) and outermost in self.holders[writer]
            is_seen = [buffer.space for buffer in writer.writes] != [ir.Space.PRIVATE]
            if op.effects & ir.EXITS and is_seen and not is_own:
                return False
            for load in own:
                if self._may_change(writer, load.buffer):
                    is_direct = is_own and writer.writes == load.reads
                    if not (is_direct and self._only_meets_in_trip(load, read, writer, outermost)):
                        return False
        return True

    def _may_change(self, writer: ir.Op, buffer: ir.Buffer) -> bool:
        is_shared = buffer.space in (ir.Space.GLOBAL, ir.Space.LOCAL)
        orders = isinstance(writer, ir.Barrier | ir.Fence) or (
            isinstance(writer, ir.Atomic) and writer.order is not ir.Order.RELAXED
        )
        are_apart = self.state.facts.are_apart
        return (is_shared and orders) or any(
            x is buffer or not are_apart(x, buffer) for x in writer.writes
        )

    def _only_meets_in_trip(self, load: ir.Op, read: _Read, store: ir.Op, loop: ir.Op) -> bool:
        """Whether no other trip of an elementwise loop stores to the element that `load` reads."""
        assert isinstance(loop, ForEachIndex) and isinstance(store, ir.Store)
        bounds = self.state.bounds
        if not loop.independent:
            return False
        offset = bounds.form(load.args[0])
        for compute, use in reversed(read.chain):
            params, indices = compute.blocks[0].params, self.positions[use].indices
            for param, terms in zip(params, indices, strict=True):
                products = (reduce(mul, map(bounds.form, term), polynomial(1)) for term in terms)
                offset = _substitute(offset, bounds.form(param), sum(products, polynomial(0)))
        written = bounds.form(store.args[0])
        gap = offset - written
        if not gap.terms:
            return True
        # Else they must differ along an axis of the buffer that the stores do not move along.
        counters = {n for param in loop.blocks[0].params for n in bounds.form(param).symbols}
        is_in_other_row = False
        for stride in self._strides(store.buffer):
            for number in bounds.form(stride).symbols:
                if counters.isdisjoint(written.split(number)[0].symbols):
                    steps, gap = gap.split(number)
                    is_in_other_row |= bool(steps.constant)
        others = (bounds.symbols[number].value for number in gap.symbols - counters)
        return not gap.terms or (is_in_other_row and all(isinstance(x, ir.Param) for x in others))

    @staticmethod
    def _strides(buffer: ir.Buffer) -> Sequence[ir.Value]:
        if not isinstance(buffer, Temporary):
            return buffer.strides
        strides = buffer.whole.strides if buffer.whole else ()
        return [stride for stride in strides if isinstance(stride.op, Allocate)]


def _substitute(form: Polynomial, symbol: Polynomial, value: Polynomial) -> Polynomial:
    (number,) = symbol.symbols
    factor, rest = form.split(number)
    return factor * value + rest


def sources(value: ir.Value) -> Iterator[ir.Value]:
    """The value, and all that it is computed from outside other blocks."""
    return reachable([value], lambda x: x.op.args if x.op else ())


def _is_repeated(load: ir.Op, around: Sequence[ir.Op]) -> bool:
    """Whether some loop around the load may come back to the same element."""
    loops = [op for op in around if not isinstance(op, ir.If)]
    used = set(sources(load.args[0])) if loops else set()
    for loop in loops:
        params = loop.blocks[0].params
        counters = params[:1] if isinstance(loop, ir.For) else params
        if isinstance(loop, ir.While) or not used.issuperset(counters):
            return True
    return False


def _position(op: Compute, offset: ir.Value) -> Position | None:
    if not op.results:
        return Position([[(offset,)]], 0)
    indices: list[Terms] = [[] for _ in op.results]
    part = 0
    for term in _terms(offset, {x: [(x,)] for x in op.results}, _DEEPEST) or [(offset,)]:
        if strides := [factor for factor in term if factor in op.results]:
            rest = tuple(factor for factor in term if factor is not strides[0])
            indices[op.results.index(strides[0])].append(rest)
        elif len(term) == 1 and isinstance(term[0], ir.Const):
            part += term[0].value
        else:
            return None
    return Position(indices, part) if 0 <= part < op.buffer.width else None


def _terms(value: ir.Value, done: dict[ir.Value, Terms | None], depth: int) -> Terms | None:
    """A sum of products that lays bare the strides, with which `done` starts. None for none."""
    op = value.op
    if value in done:
        return done[value]
    if not (depth and isinstance(op, ir.Apply) and op.prim in (Prim.ADD, Prim.MUL)):
        return None
    left, right = (_terms(arg, done, depth - 1) for arg in op.args)
    done[value] = None
    if left or right:
        left, right = left or [op.args[:1]], right or [op.args[1:]]
        done[value] = left + right if op.prim is Prim.ADD else [a + b for a in left for b in right]
    return done[value]
