"""Which accesses of a launch happen before which others."""

from __future__ import annotations

from itertools import repeat
from typing import Any

import numpy as np

from lanewise.backends.interp.invocation import Invocation
from lanewise.backends.interp.observer import AccessEvent, Observer
from lanewise.debug.sanitizer.clocks import Agent, Clocks, Distance, Past, SyncScopes
from lanewise.ir import nodes as ir

_TEAMS = ir.Scope.SUB_GROUP, ir.Scope.GROUP


class Ordering(Observer):
    """Follows barriers, fences and atomics. It must come before the observers that query it.

    Time counts the launch's accesses. A *stamp* packs a time and an item into one int64, and
    zero stands for no access.
    """

    def __init__(self, launch: Invocation) -> None:
        self.launch = launch
        self._shift = launch.size.bit_length()
        self._ops: list[Any] = [None]  # by time
        ops = launch.kernel.body.walk()
        used = [SyncScopes.of(op) for op in ops if isinstance(op, ir.Atomic | ir.Fence)]
        self._clocks = None  # most kernels need none
        if any(each.acquire for each in used) and any(each.release for each in used):
            self._clocks = Clocks(sorted({scope for each in used for scope in each if scope}))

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

    def unordered_distance(self, stamps: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The `Distance` from each earlier access to each item; zero where the two are ordered."""
        others = self.item(stamps)
        ordered = (stamps == 0) | (others == items)
        if ordered.all():
            return np.zeros(len(items), np.int8)
        times, lanes = self.time(stamps), items - self._first
        size = self.launch.group_size
        group = items // size * size
        in_group = (others >= group) & (others < group + size)
        in_sub_group = in_group & ((others - group) ^ (items - group) < ir.SUB_GROUP_SIZE)
        ordered |= in_group & (times <= self._last_barrier[ir.Scope.GROUP][lanes])
        ordered |= in_sub_group & (times <= self._last_barrier[ir.Scope.SUB_GROUP][lanes])
        if self._clocks and self._clocks.acquired:
            at = np.flatnonzero(~ordered)
            questions = items[at].tolist(), self._agents(others[at]), times[at].tolist()
            ordered[at] = list(map(self._clocks.is_ordered_after, *questions))
        return (np.int8(Distance.DEVICE) - in_group - in_sub_group) * ~ordered

    def begin(self, items: range) -> None:
        self._first = items.start
        #: When each item of the batch last passed a barrier of each scope.
        self._last_barrier = {s: np.zeros(len(items), int) for s in _TEAMS}
        if self._clocks:
            self._clocks.begin()

    def barrier(self, op: ir.Barrier, items: np.ndarray) -> None:
        self._last_barrier[op.scope][items - self._first] = self.now
        if self._clocks and len(items):
            teams, starts = np.unique(self.launch.team(items, op.scope), return_index=True)
            for team, members in zip(teams.tolist(), np.split(items, starts[1:]), strict=True):
                self._clocks.barrier((Distance[op.scope.name], team), members.tolist())

    def fence(self, op: ir.Fence, items: np.ndarray) -> None:
        if self._clocks:
            scopes = SyncScopes.of(op)
            for item, past in zip(items.tolist(), self._pasts(items), strict=True):
                self._clocks.fence(item, scopes, past)

    def access(self, event: AccessEvent) -> None:
        op, items, places, _, swapped = event
        self._ops.append(op)
        if not (self._clocks and isinstance(op, ir.Atomic)):
            return
        writes = np.full(len(items), bool(op.writes))
        writes = writes if swapped is None else swapped
        groups = self.launch.team(items, ir.Scope.GROUP).tolist()
        addresses = self.launch.extent(op.buffer).address + places * op.buffer.type.size
        is_local, reads = op.buffer.space is ir.Space.LOCAL, bool(op.reads)
        scopes, pasts = SyncScopes.of(op), iter(self._pasts(items[writes]))
        for item, group, address, wrote in zip(
            items.tolist(), groups, addresses.tolist(), writes.tolist(), strict=True
        ):
            variable = (op.buffer, group, address) if is_local else address
            if reads:
                self._clocks.read(item, group, variable, scopes)
            if wrote:
                self._clocks.write(item, group, variable, scopes, next(pasts))

    def _agents(self, items: np.ndarray) -> list[tuple[Agent, Agent, Agent]]:
        sub_groups, groups = (self.launch.team(items, scope).tolist() for scope in _TEAMS)
        return list(
            zip(
                zip(repeat(Distance.ITEM), items.tolist()),
                zip(repeat(Distance.SUB_GROUP), sub_groups),
                zip(repeat(Distance.GROUP), groups),
                strict=True,
            )
        )

    def _pasts(self, items: np.ndarray) -> list[Past]:
        now = self.now
        met = (self._last_barrier[scope][items - self._first].tolist() for scope in _TEAMS)
        return [
            ((item, now), (sub_group, sub_group_met), (group, group_met))
            for (item, sub_group, group), sub_group_met, group_met in zip(
                self._agents(items), *met, strict=True
            )
        ]
