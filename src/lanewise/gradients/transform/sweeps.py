"""Runs a kernel forwards again, to get back the values that its backward kernel needs.

Most values can be computed again at any time from the launch's inputs. The exceptions are loads of
what the kernel itself has written, and what other work-items hand over. A *sweep* runs the real
program once, on scratch copies, and keeps those results. Each has a *stack*: a private array with
a place for every trip of the loops around it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from enum import Enum
from itertools import count
from typing import NamedTuple

from lanewise.analysis.queries import uses
from lanewise.gradients.transform.activity import Activity
from lanewise.gradients.transform.structure import ZERO
from lanewise.ir import nodes as ir
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Block, Buffer, Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL, F32, I32, I64, Type
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.rewrite import Rewriter, new_values


class Role(Enum):
    """What a derived kernel is passed in place of one of the launch's arrays."""

    SAVED = "saved"  # its values from before the launch
    SCRATCH = "scratch"  # a copy of those, to write in
    SHADOW = "shadow"  # its gradient
    TOTALS = "totals"  # several parts of its gradient for each element: see `sums`
    COUNTS = "counts"  # no array of the launch's: the most trips that some loops make


class Stack(NamedTuple):
    buffer: Buffer  # it gets its real length when the loops' capacities are known
    loops: tuple[Op, ...]  # the outermost first


def shadow_type(type: Type) -> Type:
    return F32 if type.is_half else type


class Storage:
    """The memory that the derived kernels of one kernel use, beside the kernel's own."""

    def __init__(self, kernel: ir.Kernel) -> None:
        #: Each new buffer, with its role and the kernel's buffer that it stands for.
        self.roles: dict[Buffer, tuple[Role, Buffer]] = {}
        self._by_role: dict[tuple[Role, Buffer], Buffer] = {}
        self.stacks: list[Stack] = []
        words = count(-1, -1)  # which no launch has
        #: For each loop, a stand-in for the most trips that its stacks have room for.
        self.capacities: dict[Op, ir.Param] = {
            loop: ir.Param(I64, next(words)) for loop in kernel.body.find(ir.For)
        }
        #: For each buffer, stand-ins for whether its shadow is still unset (see `covers`), and for
        #: the zero that it starts as.
        self.starts: dict[Buffer, tuple[ir.Param, ir.Param]] = {
            own: (ir.Param(BOOL, next(words)), ir.Param(shadow_type(own.type), next(words)))
            for own in kernel.buffers(ir.Space.GLOBAL)
        }

    def buffer(self, role: Role, own: Buffer) -> Buffer:
        if (role, own) not in self._by_role:
            new = self._by_role[role, own] = own.copy(
                shadow_type(own.type) if role in (Role.SHADOW, Role.TOTALS) else None
            )
            new.name, self.roles[new] = f"{own.name}_{role.value}", (role, own)
        return self._by_role[role, own]

    def stack(self, value: Value, loops: Sequence[Op]) -> Stack:
        buffer = Buffer.dense(f"{value.name}_stack", value.type, ir.Space.PRIVATE, [1])
        self.stacks.append(Stack(buffer, tuple(loops)))
        return self.stacks[-1]

    def place(self, build: Rewriter, stack: Stack) -> Value:
        """The offset in a stack, for the trips that `build` is now in."""
        offset: Value = ZERO
        for loop in stack.loops:
            capacity, trip = self.capacities[loop], build.value(loop.blocks[0].params[0])
            (index,) = build.emit(ir.Index, [trip, capacity], [I64], site=None)
            offset = build.apply(Prim.ADD, build.apply(Prim.MUL, offset, capacity), index)
        return offset


def with_loops(block: Block, loops: tuple[Op, ...] = ()) -> Iterator[tuple[Op, tuple[Op, ...]]]:
    """Each op at any depth, with the loops around it."""
    for op in block.ops:
        yield op, loops
        for inner in op.blocks:
            yield from with_loops(inner, (*loops, op) if isinstance(op, ir.For) else loops)


def unrepeatable(kernel: ir.Kernel, activity: Activity) -> dict[Op, tuple[Op, ...]]:
    """The ops whose results only a sweep can find, each with the loops around it."""
    found, written = dict[Op, tuple[Op, ...]](), set[Hashable]()
    for op, loops in with_loops(kernel.body):
        changed = op.blocks[0].written() if isinstance(op, ir.For) and not loops else op.writes
        written.update(map(activity.memory, changed))
        if isinstance(op, ir.Load):
            is_shared = op.buffer.space in (ir.Space.GLOBAL, ir.Space.CONSTANT)
            if not is_shared or activity.memory(op.buffer) in written:
                found[op] = loops
        elif isinstance(op, ir.Atomic | ir.SubGroupOp) and op.results:
            found[op] = loops
    return found


def counted_loop(
    build: Builder, loop: Op, args: Sequence[Value], trip: Callable
) -> Sequence[Value]:
    """Emits a loop like `loop`, whose last result is the number of trips that it made."""

    def counted(counter: Value, *values: Value) -> list[Value]:
        return [*trip(counter, *values[:-1]), build.apply(Prim.ADD, counter, 1)]

    block = build.block(counted, [*new_values(loop.blocks[0].params), Value(I64)])
    return build.emit(ir.For, [*args, ZERO], [x.type for x in block.params[1:]], [block])


class Sweep(Rewriter):
    """The kernel, filling the `stacks`, and finding the most trips of each `counted` loop."""

    def __init__(
        self,
        kernel: ir.Kernel,
        storage: Storage,
        changed: Collection[Op],
        stacks: Mapping[Op, Stack],
        counted: Sequence[Op] = (),
    ) -> None:
        """`changed` holds the loads that may see what the kernel has written."""
        super().__init__(kernel)
        self._storage, self._changed, self._stacks = storage, changed, stacks
        self._counted = counted
        self._counts = Buffer.dense("trips", I32, ir.Space.GLOBAL, [len(counted)])

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if op in self._counted:
            return self._count(op, args)
        results: Sequence[Value]
        is_global = isinstance(op, ir.Access) and op.buffer.space is ir.Space.GLOBAL
        if isinstance(op, ir.Access) and is_global and (op.writes or op in self._changed):
            scratch = self._storage.buffer(Role.SCRATCH, op.buffer)
            results = self.add(op.rebuilt(args, buffer=scratch))
        else:
            results = super().visit(op, args)
        if stack := self._stacks.get(op):
            self.store(stack.buffer, self._storage.place(self, stack), results[0])
        return results

    def _count(self, loop: Op, args: list[Value]) -> Sequence[Value]:
        (body,) = loop.blocks
        *results, trips = counted_loop(self, loop, args, lambda *params: self.inline(body, params))
        most = self.cast(self.apply(Prim.MIN, trips, I32.max), I32)
        counts = self._storage.buffer(Role.COUNTS, self._counts)
        self.atomic(ir.AtomicKind.MAX, counts, [Const(I64, self._counted.index(loop)), most])
        return results


def without_idle_writes(kernel: ir.Kernel, storage: Storage, activity: Activity) -> ir.Kernel:
    """Removes dead code, and the sweep's writes to memory from which nothing is read."""

    def memory(buffer: Buffer) -> Hashable:
        role, own = storage.roles.get(buffer, (Role.SCRATCH, buffer))
        is_sweeps = role is Role.SCRATCH and (own is not buffer or own.space is ir.Space.LOCAL)
        return activity.memory(own) if is_sweeps else None

    while True:
        kernel = remove_dead_code(kernel)
        accesses, used = kernel.body.find(ir.Access), uses(kernel.body)
        read = {None, *(memory(op.buffer) for op in accesses if not used.isdisjoint(op.results))}
        idle = {op for op in accesses if memory(op.buffer) not in read}
        if not idle:
            return kernel
        kernel = _Without(kernel, idle).run()


class _Without(Rewriter):
    def __init__(self, kernel: ir.Kernel, ops: Collection[Op]) -> None:
        super().__init__(kernel)
        self._dropped = ops

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        return op.results if op in self._dropped else super().visit(op, args)
