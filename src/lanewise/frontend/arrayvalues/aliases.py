"""Checks that a kernel cannot tell copies, such as `joining` makes, from the arrays they stand for.

It could if it changes one of the two and then reads the other. The host and other work-items count
as reading any array that is not private.
"""

from __future__ import annotations

from typing import NamedTuple

from lanewise.errors import CompileError
from lanewise.frontend.arrayvalues.ops import Alias, Allocate, ForEachIndex
from lanewise.frontend.arrayvalues.state import ArrayValues
from lanewise.ir import nodes as ir

Pair = tuple[ir.Buffer, ir.Buffer]


class _Copies(NamedTuple):
    """What may hold at one place in the kernel."""

    same: frozenset[Pair] = frozenset()  # in NumPy they share memory; each pair is in both orders
    stale: frozenset[Pair] = frozenset()  # the first has missed a change to the second
    joined: frozenset[Pair] = frozenset()  # as `same`, by joins alone: they may be one field

    def union(self, other: _Copies) -> _Copies:
        return _Copies(*map(frozenset.union, self, other))

    def without(self, buffers: set[ir.Buffer]) -> _Copies:
        return _Copies(
            frozenset(filter(buffers.isdisjoint, self.same)),
            frozenset(pair for pair in self.stale if pair[0] not in buffers),
            frozenset(filter(buffers.isdisjoint, self.joined)),
        )


def _new_pairs(op: Alias, old: frozenset[Pair]) -> set[Pair]:
    """Pairs each copy with its sources and their partners, and with copies that share any."""
    reach = {
        copy: {*sources, *(b for a, b in old if a in sources)}
        for copy, sources in op.sources.items()
    }
    pairs = {(copy, x) for copy, found in reach.items() for x in found if x not in reach}
    pairs |= {(a, b) for a in reach for b in reach if a is not b and reach[a] & reach[b]}
    return pairs | {(b, a) for a, b in pairs}


def check_aliases(body: ir.Block, state: ArrayValues) -> None:
    """Refuses a kernel that could tell. That only ends this translation if a lesson may help."""
    if aliases := body.find(Alias):
        _AliasChecker(aliases, state).block(body, _Copies())


class _AliasChecker:
    def __init__(self, aliases: list[Alias], state: ArrayValues) -> None:
        self.state = state
        self.copies = {copy for op in aliases for copy in op.sources}
        self.involved = self.copies.union(*(x for op in aliases for x in op.sources.values()))
        self.at_heads: dict[ir.Op, _Copies] = {}

    def block(self, block: ir.Block, now: _Copies) -> _Copies:
        for op in block.ops:
            if isinstance(op, ir.If):
                now = self.block(op.blocks[0], now).union(self.block(op.blocks[1], now))
            elif isinstance(op, ir.For | ir.While):
                now = self.loop(op, now)
            elif isinstance(op, Alias):
                now = self.alias(op, now)
            elif op.blocks and not (isinstance(op, ForEachIndex) and op.is_move):
                now = self.block(op.blocks[0], now)
            if isinstance(op, Allocate | ir.Declare):
                now = now.without({op.buffer}) if op.buffer in self.involved else now
            elif now != _NONE and op.own_effects:
                now = self.access(op, now)
        return _NONE if block.always_exits else now

    def loop(self, op: ir.Op, now: _Copies) -> _Copies:
        head = now.union(self.at_heads.get(op, _NONE))
        made = ir.Block([op]).find(Allocate, ir.Declare)
        of_a_trip = {buffer for inner in made for buffer in inner.writes}
        while True:
            tested = self.block(op.blocks[0], head) if isinstance(op, ir.While) else head
            every = head.union(tested).union(self.block(op.blocks[-1], tested).without(of_a_trip))
            if every == head:
                self.at_heads[op] = head
                return head
            head = every

    def alias(self, op: Alias, now: _Copies) -> _Copies:
        rest = now.without(set(op.sources))
        same, escaping = rest.same | _new_pairs(op, now.same), self.state.escaping
        for copy, other in (pair for pair in same if pair[0] in op.sources and pair[0] in escaping):
            is_restored = escaping[copy] and other in op.sources[copy]
            if other.space is not ir.Space.PRIVATE and not is_restored:
                self.refuse(op, other, copy)
        if op.is_join:
            return _Copies(same, rest.stale, rest.joined | _new_pairs(op, now.joined))
        missed = {pair for pair in now.joined if pair[1] in op.sources}
        return _Copies(same, now.stale | missed, now.joined)

    def access(self, op: ir.Op, now: _Copies) -> _Copies:
        for pair in now.stale:
            if pair[0] in op.reads:
                self.refuse(op, *pair)
        changed = set()
        for one, other in now.same:
            is_shared = one.space in (ir.Space.GLOBAL, ir.Space.LOCAL)
            if one.space is not ir.Space.PRIVATE and any(self.overlap(other, x) for x in op.writes):
                self.refuse(op, one, other)
            may_see_others = is_shared and isinstance(op, ir.Barrier | ir.Fence)
            if may_see_others or any(self.overlap(one, x) for x in op.writes):
                changed.add((other, one))
        return now._replace(stale=now.stale | changed) if changed else now

    def overlap(self, one: ir.Buffer, other: ir.Buffer) -> bool:
        return one is other or not self.state.facts.are_apart(one, other)

    def refuse(self, op: ir.Op, stale: ir.Buffer, changed: ir.Buffer) -> None:
        by_reference = self.state.lessons.by_reference
        for suspects in (stale, changed), self.copies:
            if joins := {getattr(x, "join", None) for x in suspects} - {None} - by_reference:
                by_reference |= joins
                self.state.has_learnt = True
                break
        raise CompileError(
            f"`{stale.name}` and `{changed.name}` may be one array, which is changed in place, "
            "and a kernel cannot follow that through a loop or a field",
            op.span,
            "give each its own array with `.copy()`, or write `x = x + y` for `x += y`",
        )


_NONE = _Copies()
