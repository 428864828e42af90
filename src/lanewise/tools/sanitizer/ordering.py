"""Which accesses of a launch happen before which others."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

import numpy as np

from lanewise.backends.interp.invocation import Invocation
from lanewise.backends.interp.observer import Observer, Touch
from lanewise.ir import nodes as ir
from lanewise.tools.sanitizer.clocks import ACQUIRES, RELEASES, Clocks, Party


class Distance(IntEnum):
    """The smallest thing that holds two work-items."""

    ITEM = 0
    SUB_GROUP = 1
    GROUP = 2
    DEVICE = 3


class Ordering(Observer):
    """Follows barriers, fences and atomics. It must hear of an access before those who ask it.

    Time counts the launch's accesses. A *stamp* packs a time and an item into one int64, and
    zero stands for no access.
    """

    def __init__(self, launch: Invocation) -> None:
        self.launch = launch
        self._shift = launch.size.bit_length()
        self._ops: list[Any] = [None]  # by time
        ops = [op for op in launch.kernel.body.walk() if isinstance(op, ir.Atomic | ir.Fence)]
        orders = {op.order for op in ops}
        scopes = {op.scope for op in ops if op.order is not ir.Order.RELAXED}
        levels = [ir.Scope.DEVICE] + [ir.Scope.GROUP] * (scopes != {ir.Scope.DEVICE})
        self._clocks = Clocks(levels) if orders & ACQUIRES and orders & RELEASES else None

    @property
    def now(self) -> int:
        return len(self._ops) - 1

    def stamp(self, items: np.ndarray) -> np.ndarray:
        return items | (self.now << self._shift)

    def item(self, stamps: Any) -> Any:
        return stamps & ((1 << self._shift) - 1)

    def time(self, stamps: Any) -> Any:
        return stamps >> self._shift

    def op(self, stamp: int) -> ir.Access:
        return self._ops[self.time(stamp)]

    def gap(self, stamps: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The `Distance` from each earlier access to each item; zero where the two are ordered."""
        if not stamps.any():
            return np.zeros(len(items), np.int8)
        others, times, lanes = self.item(stamps), self.time(stamps), items - self._first
        size = self.launch.group_size
        group = items // size * size
        in_group = (others >= group) & (others < group + size)
        in_sub_group = in_group & ((others - group) ^ (items - group) < ir.SUB_GROUP_SIZE)
        ordered = (stamps == 0) | (others == items)
        ordered |= in_group & (times <= self._met[ir.Scope.GROUP][lanes])
        ordered |= in_sub_group & (times <= self._met[ir.Scope.SUB_GROUP][lanes])
        if self._clocks and self._clocks.heard:
            for at in np.flatnonzero(~ordered & np.isin(items, list(self._clocks.heard))):
                parties = self._parties(int(others[at]))
                ordered[at] = self._clocks.knows(int(items[at]), parties, int(times[at]))
        return (np.int8(Distance.DEVICE) - in_group - in_sub_group) * ~ordered

    def begin(self, items: range) -> None:
        self._first = items.start
        #: When each item of the batch last passed a barrier of each scope.
        self._met = {s: np.zeros(len(items), int) for s in (ir.Scope.SUB_GROUP, ir.Scope.GROUP)}
        if self._clocks:
            self._clocks.begin()

    def barrier(self, op: ir.Barrier, items: np.ndarray) -> None:
        self._met[op.scope][items - self._first] = self.now
        if self._clocks and len(items):
            teams, starts = np.unique(self.launch.team(items, op.scope), return_index=True)
            for team, members in zip(teams.tolist(), np.split(items, starts[1:]), strict=True):
                self._clocks.barrier((op.scope, team), members.tolist())

    def fence(self, op: ir.Fence, items: np.ndarray) -> None:
        if self._clocks:
            for item in items.tolist():
                self._clocks.fence(item, op.order, op.scope, self._past(item))

    def touch(self, touch: Touch) -> None:
        op, items, places, _, swapped = touch
        self._ops.append(op)
        if not (self._clocks and isinstance(op, ir.Atomic)):
            return
        writes = np.full(len(items), op.kind is not ir.AtomicKind.LOAD)
        writes = writes if swapped is None else swapped
        groups = self.launch.team(items, ir.Scope.GROUP).tolist()
        addresses = self.launch.extent(op.buffer).address + places * op.buffer.type.size
        is_local, reads = op.buffer.space is ir.Space.LOCAL, op.kind is not ir.AtomicKind.STORE
        for item, group, address, wrote in zip(
            items.tolist(), groups, addresses.tolist(), writes.tolist(), strict=True
        ):
            variable = (op.buffer, group, address) if is_local else address
            if reads:
                self._clocks.read(item, group, variable, op.order, op.scope)
            if wrote:
                self._clocks.write(item, group, variable, op.order, op.scope, self._past(item))

    def _parties(self, item: int) -> list[Party]:
        return [(None, item), *((scope, self.launch.team(item, scope)) for scope in self._met)]

    def _past(self, item: int) -> dict[Party, int]:
        """The time up to which the item has seen all that each of its parties did."""
        times = [self.now, *(int(met[item - self._first]) for met in self._met.values())]
        return {p: time for p, time in zip(self._parties(item), times, strict=True) if time}
