"""What the emitter is given: a lowered kernel, its lanes and their number."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import NamedTuple, cast

from lanewise.backends.cpu.target import Target
from lanewise.config import Options
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Op
from lanewise.ir.prims import Prim
from lanewise.ir.types import I32, I64
from lanewise.passes.fold import implied, operands
from lanewise.passes.lanes import Lanes, weighted
from lanewise.passes.rewrite import size, uses
from lanewise.passes.simplify import trip_range

ACCUMULATING = {ir.AtomicKind[name] for name in ("ADD", "SUB", "MIN", "MAX", "AND", "OR", "XOR")}
LARGE = 1000  # ops, beyond which compile time counts for more than the last of the speed
_BRIEF = 100_000  # ops
_UNKNOWN_TRIPS = 256


class Plan(NamedTuple):
    kernel: ir.Kernel
    lanes: Lanes
    dim: int
    width: int
    truth: str  # the LLVM type of one lane of a mask
    copies: bool  # whether small blocks get a second copy, without masks
    fastmath: bool
    target: Target
    #: The buffers that a thread may total up in private, each with the op that applies a total.
    accumulators: dict[ir.Buffer, ir.Atomic]
    #: The stores that may bypass the caches.
    outputs: set[Op]

    @property
    def task_shape(self) -> tuple[int, ...]:
        """The work-items that a thread runs as one piece, along each of three dimensions."""
        assert self.kernel.tiling
        return (*(self.kernel.local_size or self.kernel.tiling.items), 1, 1)[:3]

    @property
    def waits(self) -> bool:
        """Whether an item may wait for another to act. A lock's holder is running already."""
        locks = {ir.AtomicKind.EXCHANGE, ir.AtomicKind.COMPARE_EXCHANGE}
        return any(locks.isdisjoint(kinds) for kinds in polls(self.kernel))

    @property
    def task_work(self) -> int:
        """The ops in a task, apart from its long loops."""
        return min(work(self.kernel.body) * self.vectors_per_group, 1 << 30)

    @property
    def vectors_per_group(self) -> int:
        shape = self.kernel.local_size or ()
        return math.prod(
            -(-n // self.width) if dim == self.dim else n for dim, n in enumerate(shape)
        )

    @property
    def task_cost(self) -> int:
        """A guess at the ops in a task, which tells the pool whether threads will pay."""
        per_vector = work(self.kernel.body, _UNKNOWN_TRIPS) * max(
            1, self.width // self.target.lanes
        )
        return min(per_vector * self.vectors_per_group, 1 << 30)


def make_plan(kernel: ir.Kernel, options: Options, target: Target) -> Plan:
    assert kernel.tiling
    dim, width = kernel.tiling.dim, kernel.tiling.width
    lanes = Lanes(kernel, dim if width > 1 else None, width)
    truth = "i1"
    if width > 1 and not target.has_mask_registers:  # masks are as wide as the data they steer
        truth = f"i{8 * lane_bytes(kernel, lanes)}"
    thorough = options.opt >= 2
    return Plan(
        kernel,
        lanes,
        dim,
        width,
        truth,
        copies=thorough and size(kernel.body) <= LARGE,
        fastmath=options.fastmath,
        target=target,
        accumulators=_accumulators(kernel) if thorough else {},
        outputs=_outputs(kernel) if thorough and target.is_x86 and width >= 16 else set(),
    )


def last_ids(region: Block) -> dict[int, tuple[ir.Value, bool]]:
    """For a region all under `if lid < n`: by dimension, `n` and whether `lid` may equal it."""
    acting = [op for op in region.ops if op.effects & ~ir.READS]
    if len(acting) != 1 or not isinstance(acting[0], ir.If):
        return {}
    busy = [bool(block.effects & ~ir.READS) for block in acting[0].blocks]
    found = {}
    for prim, a, b in () if all(busy) else implied(acting[0].args[0], busy[0]):
        source = (operands(a, Prim.CAST) or [a])[0]
        is_local = [isinstance(x, ir.Id) and x.kind is ir.IdKind.LOCAL for x in (source, b)]
        fixed = is_local == [True, False] and b.op not in region.ops
        if fixed and isinstance(source, ir.Id) and prim is not Prim.NE and a.type in (I32, I64):
            found[source.dim] = b, prim is not Prim.LT
    return found


def polls(kernel: ir.Kernel) -> list[set[ir.AtomicKind]]:
    """For each `While` that looks at the outcome of atomics, their kinds."""
    found = []
    for loop in kernel.body.walk():
        if isinstance(loop, ir.While) and loop.effects & ir.WRITES:
            alone = Block([loop])
            used = uses(alone)
            found.append(
                {
                    op.kind
                    for op in alone.walk()
                    if isinstance(op, ir.Atomic) and not used.isdisjoint(op.results)
                }
            )
    return [kinds for kinds in found if kinds]


def _outputs(kernel: ir.Kernel) -> set[Op]:
    """The stores that are all the use of their array, in a kernel that does not synchronise."""
    ops = list(kernel.body.walk())
    if (
        not kernel.disjoint
        or kernel.local_size
        or any(isinstance(op, ir.Atomic | ir.Fence | ir.For | ir.While) for op in ops)
    ):
        return set()
    counts = Counter(op.buffer for op in ops if isinstance(op, ir.Access))
    return {op for op in ops if isinstance(op, ir.Store) and counts[op.buffer] == 1}


def _accumulators(kernel: ir.Kernel) -> dict[ir.Buffer, ir.Atomic]:
    """No work-item can tell when these are updated: nothing reads them, or orders the updates."""
    ops = list(kernel.body.walk())
    orders = {op.order for op in ops if isinstance(op, ir.Atomic | ir.Fence)}
    if orders != {ir.Order.RELAXED} or not kernel.disjoint:
        return {}
    used, kinds, found = uses(kernel.body), defaultdict(set), {}
    for op in ops:
        if isinstance(op, ir.Access) and op.buffer.space is ir.Space.GLOBAL:
            if isinstance(op, ir.Atomic) and op.kind in ACCUMULATING and op.result not in used:
                kind = ir.AtomicKind.ADD if op.kind is ir.AtomicKind.SUB else op.kind
                found[op.buffer] = cast(ir.Atomic, op.rebuilt(op.args, kind=kind))
                kinds[op.buffer].add(kind.name)
            else:
                kinds[op.buffer].add("other")
    return {buffer: op for buffer, op in found.items() if len(kinds[buffer]) == 1}


def lane_bytes(kernel: ir.Kernel, lanes: Lanes) -> int:
    """8 if most of the kernel's varying floats are float64, else 4."""
    balance = sum(
        weight * (result.type.size - 6)
        for op, weight in weighted(kernel.body)
        for result in op.results
        if result.type.is_float and lanes[result] is None
    )
    return 8 if balance > 0 else 4


def is_brief(loop: Op) -> bool:
    """Whether a loop is sure to end soon, apart from the loops in it that are not."""
    return _trips(loop) * work(loop.blocks[0]) <= _BRIEF


def _trips(loop: Op) -> float:
    values = trip_range(loop.args) if isinstance(loop, ir.For) else None
    return math.inf if values is None else len(values[: _BRIEF + 1])


def work(block: Block, unknown_trips: int = 0) -> int:
    """The ops in one run of a block, with `unknown_trips` for each loop that is not brief."""
    total = 1
    for op in block.ops:
        inner = sum(work(child, unknown_trips) for child in op.blocks)
        if isinstance(op, ir.For | ir.While):
            trips = _trips(op)
            brief = trips * inner <= _BRIEF
            inner *= int(trips) if brief or (unknown_trips and trips < math.inf) else unknown_trips
        total += 1 + inner
    return total
