"""Finds two accesses to one element, at least one of them a write, that nothing orders."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lanewise.backends.interp.invocation import Invocation
from lanewise.backends.interp.observer import AccessEvent, Observer
from lanewise.debug.sanitizer.clocks import Distance
from lanewise.debug.sanitizer.extents import shared_extents
from lanewise.debug.sanitizer.findings import ElementUse, Findings
from lanewise.debug.sanitizer.ordering import Ordering
from lanewise.ir import nodes as ir


class _AccessKind(NamedTuple):
    """A read or a write, plain or atomic."""

    writes: bool
    #: An atomic's scope, within which it does not race with other atomics. `ITEM` if it is plain.
    scope: Distance

    @classmethod
    def of(cls, op: ir.Access) -> _AccessKind:
        scope = Distance[op.scope.name] if isinstance(op, ir.Atomic) else Distance.ITEM
        return cls(bool(op.writes), scope)

    def safe_distance(self, other: _AccessKind) -> Distance:
        return min(self.scope, other.scope) if self.writes or other.writes else Distance.DEVICE


class _Records(NamedTuple):
    """Some accesses: their stamps and, for plain stores, the bits that they stored."""

    stamps: np.ndarray
    values: np.ndarray | None

    def take(self, at: np.ndarray) -> _Records:
        return _Records(self.stamps[at], None if self.values is None else self.values[at])

    def put(self, at: np.ndarray, records: _Records) -> None:
        self.stamps[at] = records.stamps
        if self.values is not None:
            self.values[at] = records.values


class _ShadowMemory:
    """The recent accesses to one range of memory, in cells that no element straddles.

    For each kind of access a cell keeps two: the latest, and the most distant one that is
    concurrent with it. If barriers order both before a new access, they order all the others too.
    """

    def __init__(self, address: int, cell: int, length: int, kinds: set[_AccessKind]) -> None:
        self.address, self.cell = address, cell
        self.histories = {
            kind: [self._blank(kind, length), self._blank(kind, length)]  # concurrent, latest
            for kind in sorted(kinds)
            if any(kind.safe_distance(other) < Distance.DEVICE for other in kinds)
        }

    def _blank(self, kind: _AccessKind, length: int) -> _Records:
        is_store = kind == (True, Distance.ITEM)
        values = np.zeros(length, f"u{self.cell}") if is_store else None
        return _Records(np.zeros(length, np.int64), values)


class RaceFinder(Observer):
    def __init__(self, launch: Invocation, ordering: Ordering, findings: Findings) -> None:
        self.launch, self.ordering, self.findings = launch, ordering, findings
        #: For each pair of ops, two unordered stores that wrote the same value.
        self.same_values: dict[tuple[ir.Op, ir.Op], tuple[ElementUse, ElementUse]] = {}
        self._kinds: dict[ir.Buffer, set[_AccessKind]] = {}
        for op in launch.kernel.body.find(ir.Access):
            self._kinds.setdefault(op.buffer, set()).add(_AccessKind.of(op))
        self._addresses = {buffer: launch.extent(buffer).address for buffer in self._kinds}
        self._shadows: dict[ir.Buffer, _ShadowMemory] = {}
        for address, size, buffers in shared_extents(launch):
            self._add_shadow(buffers, address, size)

    def _add_shadow(self, buffers: Sequence[ir.Buffer], address: int, size: int) -> None:
        starts = (self._addresses[buffer] - address for buffer in buffers)
        cell = math.gcd(*starts, *(buffer.type.size for buffer in buffers))
        kinds = set().union(*(self._kinds[buffer] for buffer in buffers))
        self._shadows |= dict.fromkeys(buffers, _ShadowMemory(address, cell, size // cell, kinds))

    def begin(self, items: range) -> None:
        groups = len(items) // self.launch.group_size
        for buffer in self._kinds:
            if buffer.space is ir.Space.LOCAL:
                self._add_shadow([buffer], 0, groups * buffer.nbytes)

    def access(self, event: AccessEvent) -> None:
        op, items, cells, stored, _ = event
        shadow, kind = self._shadows.get(op.buffer), _AccessKind.of(op)
        if shadow is None or kind not in shadow.histories:
            return
        width = op.buffer.type.size // shadow.cell
        if width > 1:
            items, cells = items.repeat(width), (cells[:, None] * width + np.arange(width)).ravel()
        cells = cells + (self._addresses[op.buffer] - shadow.address) // shadow.cell
        values = None if stored is None else stored.view(f"u{shadow.cell}")
        new = _Records(self.ordering.stamp(items), values)

        earlier = [
            (other, records.take(cells))
            for other, history in shadow.histories.items()
            if other == kind or kind.safe_distance(other) < Distance.DEVICE
            for records in history
        ]
        concurrents, latest = shadow.histories[kind]
        first = _first_at_each_cell(cells, scratch=latest.stamps)
        if first is not None:
            earlier.append((kind, new.take(first)))

        concurrent = _Records(np.zeros_like(new.stamps), None if values is None else values.copy())
        furthest = np.ones(len(items), np.int8)
        for other, records in earlier:
            distance = self.ordering.unordered_distance(records.stamps, items)
            if not distance.any():
                continue
            conflicts = np.flatnonzero(distance > kind.safe_distance(other))
            if len(conflicts):
                pairs = records.take(conflicts), new.take(conflicts)
                self._report(shadow, cells[conflicts], *pairs, is_contended=first is not None)
            if other == kind:
                further = np.flatnonzero(distance >= furthest)
                concurrent.put(further, records.take(further))
                furthest[further] = distance[further]
        concurrents.put(cells, concurrent)
        latest.put(cells, new)

    def _report(
        self,
        shadow: _ShadowMemory,
        cells: np.ndarray,
        old: _Records,
        new: _Records,
        is_contended: bool,
    ) -> None:
        """Reports one conflict for each earlier op, and one more if the two stored equal values."""

        def use(stamp: int, cell: int) -> ElementUse:
            op, item = self.ordering.op(stamp), self.ordering.item(stamp)
            start = shadow.address + cell * shadow.cell - self._addresses[op.buffer]
            return ElementUse(self.launch, op, int(item), int(start) // op.buffer.type.size)

        is_same = np.zeros(len(cells), bool)
        if old.values is not None and new.values is not None:
            is_same = old.values == new.values
        for at in np.unique(2 * self.ordering.time(old.stamps) + is_same, return_index=True)[1]:
            first, second = use(old.stamps[at], cells[at]), use(new.stamps[at], cells[at])
            if is_same[at]:
                self.same_values.setdefault((first.op, second.op), (first, second))
            else:
                self.findings.race(first, second, is_contended)


def _first_at_each_cell(cells: np.ndarray, scratch: np.ndarray) -> np.ndarray | None:
    """For each entry, the first one that has its cell. None if all the cells differ."""
    entries = np.arange(len(cells))
    scratch[cells] = entries
    if (scratch[cells] == entries).all():
        return None
    np.minimum.at(scratch, cells, entries)
    return scratch[cells]
