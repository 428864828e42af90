"""Finds reads of local, private and `empty` memory that nothing has written."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from lanewise.backends.interp.invocation import Invocation
from lanewise.backends.interp.observer import AccessEvent, Observer
from lanewise.debug.sanitizer.findings import ElementUse, Findings
from lanewise.ir import nodes as ir


class UnwrittenFinder(Observer):
    """`flags` are non-zero for each unwritten element of some global buffers, and are updated."""

    def __init__(
        self, launch: Invocation, flags: Mapping[ir.Buffer, np.ndarray], findings: Findings
    ) -> None:
        self.launch, self.findings = launch, findings
        self._flags = dict(flags)
        self._buffers = launch.kernel.buffers()

    def begin(self, items: range) -> None:
        self._first = items.start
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

    def access(self, event: AccessEvent) -> None:
        op, items, places, _, _ = event
        flags = self._flags.get(op.buffer)
        if flags is None:
            return
        if op.reads and not (isinstance(op, ir.Atomic) and op.kind is ir.AtomicKind.EXCHANGE):
            for at in np.flatnonzero(flags[places])[:1]:
                self.findings.unwritten(
                    ElementUse(self.launch, op, int(items[at]), int(places[at]))
                )
        if op.writes:
            flags[places] = 0
