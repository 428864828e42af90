"""Finds reads of local, private and `empty` memory that nothing has written.

Where paths meet, the front end copies whole private arrays, unwritten elements included. So such an
element is followed through variables, selects and private arrays, and is reported when it is used.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from lanewise.backends.interp.invocation import Invocation
from lanewise.backends.interp.observer import AccessEvent, Observer, RunningItems
from lanewise.backends.interp.steps import Copy
from lanewise.debug.sanitizer.findings import ElementUse, Findings
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim

_PLACES = 1 << 40  # more than a batch has private elements


class UnwrittenFinder(Observer):
    """`flags` are non-zero for each unwritten element of some global buffers, and are updated."""

    def __init__(
        self, launch: Invocation, flags: Mapping[ir.Buffer, np.ndarray], findings: Findings
    ) -> None:
        self.launch, self.findings = launch, findings
        self._flags = dict(flags)
        self._buffers = launch.kernel.buffers()
        self._loads: dict[ir.Access, int] = {}  # those that met an unwritten element, from 1

    def begin(self, items: range) -> None:
        self._first, self._size = items.start, len(items)
        #: For each lane in which a value is unwritten, `load * _PLACES + place`. Else zero.
        self._origins: dict[ir.Value, np.ndarray] = {}
        owners = {
            ir.Space.LOCAL: len(items) // self.launch.group_size,
            ir.Space.PRIVATE: len(items),
        }
        for buffer in self._buffers:
            if buffer.space in owners:
                self._flags[buffer] = np.ones(owners[buffer.space] * buffer.length, bool)

    def declare(self, buffer: ir.Buffer, items: np.ndarray) -> None:
        if buffer in self._flags and buffer.length:
            self._flags[buffer].reshape(-1, buffer.length)[items - self._first] = True

    def step(self, op: ir.Op, lanes: RunningItems) -> None:
        if not self._origins:
            return
        at, used = lanes.lanes, op.args
        if isinstance(op, Copy):
            for target, origins in zip(op.targets, [self._get(x, at) for x in used], strict=True):
                self._set(target, at, origins)
            return
        if isinstance(op, ir.Apply) and op.prim is Prim.SELECT:
            arms, used = (self._get(x, at) for x in used[1:]), used[:1]
            self._set(op.result, at, np.where(lanes.each(used[0]), *arms))
        elif isinstance(op, ir.Store) and op.buffer.space is ir.Space.PRIVATE:
            used = used[:1]
        for origins in (self._origins[x][at] for x in used if x in self._origins):
            for first in np.flatnonzero(origins)[:1]:
                number, place = divmod(int(origins[first]), _PLACES)
                load, item = [*self._loads][number - 1], self._first + int(at[first])
                self.findings.unwritten(ElementUse(self.launch, load, item, place))

    def _get(self, value: ir.Value, lanes: np.ndarray) -> np.ndarray:
        known = self._origins.get(value)
        return np.zeros(len(lanes), np.int64) if known is None else known[lanes]

    def _set(self, value: ir.Value, lanes: np.ndarray, origins: np.ndarray) -> None:
        if value in self._origins or origins.any():
            self._origins.setdefault(value, np.zeros(self._size, np.int64))[lanes] = origins

    def access(self, event: AccessEvent) -> None:
        op, items, places, _, _ = event
        flags = self._flags.get(op.buffer)
        if flags is None:
            return
        if op.buffer.space is ir.Space.PRIVATE:
            return self._access_private(op, items - self._first, places)
        if op.reads and not (isinstance(op, ir.Atomic) and op.kind is ir.AtomicKind.EXCHANGE):
            for at in np.flatnonzero(flags[places])[:1]:
                self.findings.unwritten(
                    ElementUse(self.launch, op, int(items[at]), int(places[at]))
                )
        if op.writes:
            flags[places] = 0

    def _access_private(self, op: ir.Access, lanes: np.ndarray, places: np.ndarray) -> None:
        flags = self._flags[op.buffer]
        if op.writes:
            flags[places] = self._get(op.args[1], lanes) != 0
        elif (is_unwritten := flags[places]).any() or op.result in self._origins:
            number = self._loads.setdefault(op, len(self._loads) + 1)
            self._set(op.result, lanes, is_unwritten * (number * _PLACES + places))
