"""Runs a launch, a batch of whole groups at a time, with one NumPy array per IR value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise.backends.interp import atomics
from lanewise.backends.interp.invocation import Invocation
from lanewise.backends.interp.observer import AccessEvent, Observer
from lanewise.backends.interp.schedule import Schedule
from lanewise.backends.interp.steps import Branch, Copy, Repeat, lay_out
from lanewise.errors import BoundsError, KernelError
from lanewise.ir import nodes as ir
from lanewise.runtime import reports

_BATCH_ITEMS = 1 << 14
_BATCH_BYTES = 1 << 27
#: In a retry loop one item succeeds on each trip and all others repeat, so its batches are small.
_CONTENDED_ITEMS = 1 << 10
#: The help text of the errors that only the interpreter raises.
UNCHECKED_HELP = "correct the index: with boundscheck=False other devices touch foreign memory"


class Machine:
    """One run of a launch whose arrays are in host memory.

    An unchecked `Index` that is out of range is an error here. `optimized` waives that, since
    passes may compute one ahead of the test that guards its use.
    """

    def __init__(
        self, launch: Invocation, observers: Sequence[Observer] = (), *, optimized: bool = False
    ) -> None:
        self.launch, self.observers, self.optimized = launch, observers, optimized
        self.steps = lay_out(launch.kernel)
        self.buffers = launch.kernel.buffers()
        self.extents = {buffer: launch.extent(buffer) for buffer in self.buffers}
        self._failure: tuple[int, KernelError] | None = None

    def run(self) -> None:
        size, group_size = self.launch.size, self.launch.group_size
        batch_size = max(1, self._batch_items() // group_size) * group_size
        for first in range(0, size, batch_size):
            _GroupBatch(self, range(first, min(size, first + batch_size))).run()
        if self._failure:
            raise self._failure[1]

    def apply(self, op: ir.Apply, *operands: Any) -> np.ndarray:
        return op.prim.evaluate(op.result.type, *operands)

    def update(
        self, op: ir.Atomic, memory: np.ndarray, places: np.ndarray, *operands: np.ndarray
    ) -> np.ndarray:
        return atomics.update(op.kind, memory, places, *operands)

    def stalls(self, op: ir.Atomic, count: int) -> np.ndarray | None:
        """Which of the `count` items at an atomic are delayed until the others have run, if any."""
        return None

    def _batch_items(self) -> int:
        if any(isinstance(step, Repeat) and step.has_atomics for step in self.steps):
            return _CONTENDED_ITEMS
        private = sum(b.length for b in self.buffers if b.space is ir.Space.PRIVATE)
        local = sum(b.length for b in self.buffers if b.space is ir.Space.LOCAL)
        words = 1 + len(self.steps) + private + local // self.launch.group_size
        return min(_BATCH_ITEMS, _BATCH_BYTES // (8 * words))

    def fail(self, items: np.ndarray, error_of: Callable[[int], Any]) -> None:
        """Keeps the error of the lowest linear global id. `error_of` takes a place in `items`."""
        linear = np.ravel_multi_index(self.launch.ids(ir.IdKind.GLOBAL, items), self.launch.shape)
        at = int(linear.argmin())
        if self._failure is None or linear[at] < self._failure[0]:
            error = error_of(at)
            error.work_item = self.launch.position(items[at])
            self._failure = linear[at], error


class _GroupBatch:
    """Each op runs for the `lanes` that are at it, and leaves the others' values alone."""

    def __init__(self, machine: Machine, items: range) -> None:
        self.machine, self.launch, self.observers = machine, machine.launch, machine.observers
        self.items, self.size = items, len(items)
        self.schedule = Schedule(self.size, self.launch.group_size)
        self.registers: dict[ir.Value, Any] = {}
        self.memory = {buffer: self.allocate(buffer) for buffer in machine.buffers}
        self.select(np.arange(self.size))

    def run(self) -> None:
        schedule, steps = self.schedule, self.machine.steps
        for observer in self.observers:
            observer.begin(self.items)
        while schedule.ready or self.resume():
            at = min(schedule.ready)
            self.select(schedule.ready.pop(at))
            if at < len(steps):
                for observer in self.observers:
                    observer.step(steps[at], self)
                self.step(at, steps[at])

    def resume(self) -> bool:
        """Finds something to run when nothing is ready. False if the batch is done."""
        schedule = self.schedule
        for at in list(schedule.held):  # the items that they wait for may have exited
            self.select(schedule.held.pop(at))
            self.step(at, self.machine.steps[at])
        if not schedule.ready:
            schedule.wake()
        if schedule.held and not schedule.ready:
            at = min(schedule.held)
            self.select(schedule.held.pop(at))
            self.diverge(self.machine.steps[at], np.ones(len(self.lanes), bool))
            return self.resume()
        return bool(schedule.ready)

    # Values

    def select(self, lanes: np.ndarray) -> None:
        self.lanes = lanes
        is_run = len(lanes) and lanes[-1] - lanes[0] == len(lanes) - 1
        self.selection = slice(lanes[0], lanes[-1] + 1) if is_run else lanes

    def get(self, value: ir.Value) -> Any:
        """The value in each running lane; a scalar for a constant or a parameter."""
        register = self.registers.get(value)
        if register is None:
            if isinstance(value, ir.Id):
                items = np.arange(self.items.start, self.items.stop)
                register = self.launch.ids(value.kind, items)[value.dim].astype(np.int64)
            else:
                register = self.launch.scalar(value)
            self.registers[value] = register
        return register[self.selection] if register.ndim else register

    def each(self, value: ir.Value) -> np.ndarray:
        """The value as a new array, with one entry per running lane."""
        return np.full(len(self.lanes), self.get(value))

    def set(self, value: ir.Value, contents: Any) -> None:
        if value not in self.registers:
            self.registers[value] = np.zeros(self.size, value.type.dtype)
        self.registers[value][self.selection] = contents

    def running(self) -> np.ndarray:
        return self.lanes + self.items.start

    # Ops

    def step(self, at: int, op: ir.Op) -> None:
        match op:
            case ir.Apply():
                self.set(op.result, self.machine.apply(op, *map(self.get, op.args)))
            case Copy():
                for target, contents in zip(op.targets, [*map(self.each, op.args)], strict=True):
                    self.set(target, contents)
            case Branch():
                holds = self.each(op.args[0])
                self.schedule.ready.put(op.otherwise, self.lanes[~holds])
                self.select(self.lanes[holds])
            case Repeat():
                self.schedule.repeat(op, self.lanes)
                return
            case ir.Index():
                self.index(op)
            case ir.Atomic() if (late := self.machine.stalls(op, len(self.lanes))) is not None:
                self.schedule.suspend(at, self.lanes[late])
                self.schedule.ready.put(at, self.lanes[~late])
                return
            case ir.Access():
                self.access(op)
            case ir.Declare():
                for observer in self.observers:
                    observer.declare(op.buffer, self.running())
            case ir.Fence():
                for observer in self.observers:
                    observer.fence(op, self.running())
            case ir.Barrier() | ir.SubGroupOp() | ir.AnyItem():
                self.meet(at, op)
            case ir.Print():
                columns = [self.each(arg) for arg in op.args]
                for lane in range(len(self.lanes)):
                    reports.print_record(self.launch.kernel, op.site, [c[lane] for c in columns])
            case ir.Exit():
                self.exit(np.ones(len(self.lanes), bool), self.reporter(op.site), op.args)
            case _:
                raise NotImplementedError(f"the interpreter lacks {type(op).__name__}")
        self.schedule.ready.put(at + 1, self.lanes)

    def reporter(self, site: int | None) -> Callable[..., Any] | None:
        return None if site is None else self.launch.kernel.sites[site].render

    def exit(
        self, leaving: np.ndarray, error: Callable[..., Any] | None, args: Sequence[ir.Value] = ()
    ) -> None:
        """Ends some of the running lanes. With `error`, they fail with `error(*args)`."""
        if not leaving.any():
            return
        if error:
            columns = [self.each(arg)[leaving] for arg in args]
            self.machine.fail(self.running()[leaving], lambda at: error(*(c[at] for c in columns)))
        self.schedule.live[self.lanes[leaving]] = False
        self.select(self.lanes[~leaving])

    def index(self, op: ir.Index) -> None:
        def unchecked(index: int, size: int) -> KernelError:
            message = f"index {index} is out of bounds for an axis of size {size}"
            return BoundsError(message, op.span, UNCHECKED_HELP, index=int(index), size=int(size))

        index, size = self.each(op.args[0]), self.get(op.args[1])
        self.set(op.result, np.where(index < 0, index + size, index))
        if op.site is not None or not self.machine.optimized:
            outside = (index < -size) | (index >= size)
            self.exit(outside, self.reporter(op.site) or unchecked, op.args)

    # Memory

    def allocate(self, buffer: ir.Buffer) -> np.ndarray:
        if buffer.space is ir.Space.GLOBAL:
            return self.launch.elements(buffer)
        if buffer.data is not None:
            return buffer.data
        owners = self.size // (self.launch.group_size if buffer.space is ir.Space.LOCAL else 1)
        return np.zeros(owners * buffer.length, buffer.type.dtype)

    def locate(self, op: ir.Access) -> np.ndarray:
        """Each lane's place in the buffer's memory. Those that point outside it fail."""

        def out_of_range(offset: int) -> KernelError:
            message = f"offset {offset} is outside the memory of `{op.buffer.name}`"
            return BoundsError(message, op.span, UNCHECKED_HELP, array=op.buffer.name)

        _, first, length = self.machine.extents[op.buffer]
        places = self.each(op.args[0]).astype(np.int64, copy=False) - first
        outside = (places < 0) | (places >= length)
        if outside.any():
            self.exit(outside, out_of_range, op.args[:1])
            places = places[~outside]
        if op.buffer.space is ir.Space.LOCAL:
            return places + self.lanes // self.launch.group_size * length
        return places + self.lanes * length if op.buffer.space is ir.Space.PRIVATE else places

    def access(self, op: ir.Access) -> None:
        memory, places = self.memory[op.buffer], self.locate(op)
        operands = [self.each(arg) for arg in op.args[1:]]
        stored = swapped = None
        if isinstance(op, ir.Store):
            memory[places] = stored = operands[0]
        elif isinstance(op, ir.Atomic):
            old = self.machine.update(op, memory, places, *operands)
            if op.results:
                self.set(op.result, old)
            if op.kind is ir.AtomicKind.COMPARE_EXCHANGE:
                swapped = atomics.bits(old) == atomics.bits(operands[0])
        else:
            self.set(op.result, atomics.load(memory, places))
        if len(places):
            for observer in self.observers:
                observer.access(AccessEvent(op, self.running(), places, stored, swapped))

    # Barriers and sub-group operations

    def teams(self, op: ir.Op, lanes: np.ndarray) -> np.ndarray:
        """The first lane of each lane's *team*: the group or sub-group that `op` synchronises."""
        if isinstance(op, ir.Barrier):
            return self.launch.team(lanes, op.scope)
        is_narrow = isinstance(op, ir.SubGroupOp)
        return self.launch.team(lanes, ir.Scope.SUB_GROUP if is_narrow else ir.Scope.GROUP)

    def count(self, op: ir.Op, lanes: np.ndarray) -> np.ndarray:
        """How many of `lanes` are in the team of each running lane."""
        return np.bincount(self.teams(op, lanes), minlength=self.size)[self.teams(op, self.lanes)]

    def is_partial(self, op: ir.Op, lanes: np.ndarray) -> np.ndarray:
        """For each running lane, whether its team has a live member that is not among `lanes`."""
        live = np.flatnonzero(self.schedule.live)
        if len(lanes) == len(live):
            return np.zeros(len(self.lanes), bool)
        return self.count(op, lanes) < self.count(op, live)

    def flagged(self, when: ir.Buffer | None) -> np.ndarray:
        return self.memory[when][self.lanes] if when else np.ones(len(self.lanes), bool)

    def meet(self, at: int, op: ir.Barrier | ir.SubGroupOp | ir.AnyItem) -> None:
        """Does the op for the lanes whose whole group or sub-group has arrived. Others wait."""
        schedule = self.schedule
        schedule.held.put(at, self.lanes)
        self.select(schedule.held.pop(at))
        partial = self.is_partial(op, self.lanes)
        waits = partial & schedule.is_split(self.lanes)
        schedule.held.put(at, self.lanes[waits])
        self.select(self.lanes[~waits])
        self.diverge(op, partial[~waits])
        if isinstance(op, ir.Shuffle):
            self.shuffle(op)
        elif isinstance(op, ir.AnyItem):
            self.set(op.result, self.count(op, self.lanes[self.flagged(op.when)]) > 0)
        elif isinstance(op, ir.SubGroupOp):
            teams = self.teams(op, self.lanes)
            bits = self.each(op.args[0]) * (1 << self.lanes - teams)
            self.set(op.result, np.bincount(teams, bits)[teams])
        else:
            if op.when:
                flagged = self.flagged(op.when)
                self.diverge(op, flagged & self.is_partial(op, self.lanes[flagged]))
            for observer in self.observers:
                observer.barrier(op, self.running())

    def diverge(self, op: ir.Op, alone: np.ndarray) -> None:
        """Fails the running lanes that have come to `op` without the rest of their team."""
        if not alone.any():
            return
        assert isinstance(op, ir.Barrier | ir.SubGroupOp)
        lane = self.lanes[alone][0]
        others = np.setdiff1d(np.flatnonzero(self.schedule.live), self.lanes[alone])
        absent = others[self.teams(op, others) == self.teams(op, lane)]
        if len(absent):
            at = self.schedule.step_of(absent[0])
            ahead = [] if at is None else self.machine.steps[at:]
            place = next((step.span for step in ahead if step.effects), None)
            for observer in self.observers:
                observer.diverge(op, self.items[lane], self.items[absent[0]], place)
        self.exit(alone, self.reporter(op.site))

    def shuffle(self, op: ir.Shuffle) -> None:
        offered = np.zeros(self.size, op.result.type.dtype)
        offered[self.lanes] = self.get(op.args[0])
        wanted, teams = self.each(op.args[1]), self.teams(op, self.lanes)
        rest_of_group = self.launch.group_size - teams % self.launch.group_size
        sizes = np.minimum(ir.SUB_GROUP_SIZE, rest_of_group)
        exists, zero = (wanted >= 0) & (wanted < sizes), offered.dtype.type(0)
        self.set(op.result, np.where(exists, offered[teams + np.where(exists, wanted, 0)], zero))
