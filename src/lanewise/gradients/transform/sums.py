"""Keeps work-items from queueing at the atomic additions to a shadow.

Where neighbouring items add to one element, as for a weight that all of them read, each lane
can get a total of its own. A whole shadow can also have copies: one for each thread of the CPU,
which then needs no locks, or so many on a GPU that its additions spread over the cache. The host
adds these parts up after the launch. See also `local_sums`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from lanewise.analysis.accesses import lane_dimension
from lanewise.analysis.lanes import UNIFORM, Lanes
from lanewise.analysis.queries import weighted
from lanewise.gradients.transform.sweeps import Role, Storage
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Buffer, Id, IdKind, Op, Value
from lanewise.ir.prims import Prim
from lanewise.passes.rewrite import Rewriter


class Sums:
    """The shadows that a kernel only adds to."""

    def __init__(self, kernel: ir.Kernel, storage: Storage) -> None:
        self._kernel, self._storage = kernel, storage
        self._dim = lane_dimension(kernel)
        lanes = Lanes(kernel, self._dim)
        #: For each of them, a guess at the additions that a work-item makes: where its neighbours
        #: add too, and elsewhere.
        self.crowded, self.scattered = Counter[Buffer](), Counter[Buffer]()
        #: Those in which the data chooses the element.
        self.indirect: set[Buffer] = set()
        self._crowded_ops: set[Op] = set()
        others: set[Buffer] = set()
        for op, count in weighted(kernel.body):
            if not (isinstance(op, ir.Atomic) and op.kind is ir.AtomicKind.ADD):
                others.update(op.reads + op.writes)
            elif lanes[op.args[0]] == UNIFORM:
                self.crowded[op.buffer] += int(count)
                self._crowded_ops.add(op)
            else:
                self.scattered[op.buffer] += int(count)
                if lanes[op.args[0]] is None:
                    self.indirect.add(op.buffer)
        self.shadows = [
            buffer
            for buffer in kernel.buffers(ir.Space.GLOBAL)
            if buffer not in others and storage.roles[buffer][0] is Role.SHADOW
        ]

    def spread(self, lanes: Mapping[Buffer, int]) -> ir.Kernel:
        """The kernel, with the crowded additions to some shadows spread over so many totals."""
        ops = {op: lanes[op.writes[0]] for op in self._crowded_ops if op.writes[0] in lanes}
        return _Spreading(self._kernel, self._storage, self._dim, ops).run()


class _Spreading(Rewriter):
    def __init__(
        self, kernel: ir.Kernel, storage: Storage, dim: int, ops: Mapping[Op, int]
    ) -> None:
        super().__init__(kernel)
        self._storage, self._ops = storage, ops
        self._item: Value = Id(IdKind.GLOBAL, dim)
        if kernel.local_size:
            before = self.apply(Prim.MUL, Id(IdKind.GROUP, dim), kernel.local_size[dim])
            self._item = self.apply(Prim.ADD, before, Id(IdKind.LOCAL, dim))

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if op not in self._ops:
            return super().visit(op, args)
        lanes, own = self._ops[op], self._storage.roles[op.writes[0]][1]
        lane = self.apply(Prim.AND, self._item, lanes - 1)
        offset = self.apply(Prim.ADD, self.apply(Prim.MUL, args[0], lanes), lane)
        return self.add(
            op.rebuilt([offset, args[1]], buffer=self._storage.buffer(Role.TOTALS, own))
        )
