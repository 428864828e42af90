"""Launches a kernel that was made from a user's, with the memory that it needs beside theirs."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from lanewise.config import Options, settings
from lanewise.gradients.moves import add_rows, filled
from lanewise.gradients.transform.passing import Passing
from lanewise.gradients.transform.sums import Sums
from lanewise.gradients.transform.sweeps import Role, Storage
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Buffer, Const, Op, Value
from lanewise.passes.rewrite import Rewriter
from lanewise.runtime.array import Array, allocate
from lanewise.runtime.backend import Device, Memory
from lanewise.runtime.program import KernelSource
from lanewise.runtime.streams import dispatch
from lanewise.runtime.tasks import Label
from lanewise.support import locks

#: The most bytes of stacks that a work-item keeps in private memory.
_PRIVATE_ON_HOST, _PRIVATE_ON_GPU = 32 << 10, 2 << 10
#: Larger stacks take about so many bytes in all, for as many work-items as that allows at a time.
_WINDOW_BYTES = 256 << 20
#: With fewer atomic additions than this, parts of a sum cost more than they save.
_MANY_ADDITIONS = 1 << 15
#: On the CPU: the totals for an element that neighbouring items add to, and the most in a cache.
_LANES, _MOST_TOTALS = 32, 1 << 17
#: On a GPU: the numbers of copies of a shadow that are tried, and the most elements in all.
_ROWS, _MOST_IN_ROWS = (1024, 128, 16), 1 << 20


class Flat(NamedTuple):
    """What a derived kernel is passed for a global buffer: see `transform.passing`."""

    memory: Memory
    address: int
    length: int
    start: int = 0
    #: If it is not set yet, the value that the kernel's one load of each element is to find.
    blank: float | None = None

    @classmethod
    def of(cls, array: Array, start: int = 0) -> Flat:
        return cls(array._memory, array._address, array.size, start)

    def array(self, buffer: Buffer) -> Array:
        type = buffer.type
        return Array(self.memory, self.address, type.dtype, (self.length,), (type.size,))


#: Finds the memory for one of the launch's buffers, in some role.
Supply = Callable[[Role, Buffer], Flat]


class Derived:
    """It is compiled for each size of its stacks, and each way of splitting its sums."""

    def __init__(
        self,
        kernel: ir.Kernel,
        storage: Storage,
        device: Device,
        options: Options,
        unshared: Collection[Buffer] = (),
    ) -> None:
        """No other buffer overlaps those of the launch's that are `unshared`."""
        self.kernel, self._storage, self._device, self._options = kernel, storage, device, options
        used, self._passed = set(kernel.buffers()), kernel.buffers(ir.Space.GLOBAL)
        #: The loops of the user's kernel that have stacks here.
        self.loops = [*{x: 0 for each in storage.stacks if each.buffer in used for x in each.loops}]
        self._sums = Sums(kernel, storage) if unshared else None
        shadows = self._sums.shadows if self._sums else ()
        self._summed = [shadow for shadow in shadows if self.role(shadow)[1] in unshared]
        self._programs: dict[Hashable, tuple[Any, Passing]] = {}

    def role(self, buffer: Buffer) -> tuple[Role, Buffer]:
        return self._storage.roles.get(buffer, (Role.SAVED, buffer))

    def run(self, words: bytes, trips: Mapping[Op, int], supply: Supply) -> None:
        size, *others = struct.unpack_from("3q", words)
        flats = {x: supply(*self.role(x)) for x in self._passed}
        capacities = {loop: 1 << max(trips[loop] - 1, 0).bit_length() for loop in self.loops}
        lanes, copies = self._split_sums(flats, size * math.prod(others))
        blank = {
            x: Const(x.type, flat.blank) for x, flat in flats.items() if flat.blank is not None
        }
        program, passing = self._program(capacities, lanes, copies, blank, len(words) // 8)
        parts = []  # each is a shadow, and rows to add to it
        for shadow, count in lanes.items():
            flat, buffer = flats[shadow], self._storage.buffer(Role.TOTALS, self.role(shadow)[1])
            totals = self._unused((flat.length, count), buffer)
            flats[buffer] = Flat.of(totals, flat.start * count)
            parts.append((flat.array(shadow), totals.T))
        spares = dict.fromkeys(passing.passed, 0)
        for buffer, rows in copies.items():
            if (flat := flats[buffer]).length and (rows or program.threads > 1):
                made = self._unused((rows or program.threads - 1, flat.length), buffer)
                parts.insert(0, (flat.array(buffer), made))
                spares[buffer] = made._address
                flats[buffer] = Flat.of(made, flat.start) if rows else flat
        window = self._add_stacks(flats, passing.spilled, size, math.prod(others))
        rest = b"".join(
            struct.pack("Q3qQ", flats[x].address, flats[x].length, 1, flats[x].start, spares[x])
            for x in passing.passed
        )
        for first in range(0, size, window):
            own = struct.pack("q", min(window, size - first)) + words[8:]
            where = struct.pack("2q", first // (self.kernel.local_size or (1,))[0], size)
            task = program.task(own + where + rest, (flats, parts))
            task.label = Label("launch", self.kernel.name, {"device": str(self._device)})
            dispatch.run(task)
        for target, part in parts:
            add_rows(target, part)

    def _unused(self, shape: tuple[int, int], like: Buffer) -> Array:
        return filled(allocate(shape, like.type.dtype, self._device), -0.0)

    def _split_sums(
        self, flats: Mapping[Buffer, Flat], items: int
    ) -> tuple[dict[Buffer, int], dict[Buffer, int | None]]:
        """The totals for each element of some shadows, and the copies of others: see `Passing`."""
        lanes, copies, device = {}, dict[Buffer, int | None](), self._device
        spares = (settings.num_threads or device.limits.compute_units) - 1
        for shadow in self._summed:
            assert self._sums is not None
            length, crowded = flats[shadow].length, items * self._sums.crowded[shadow]
            additions = crowded + items * self._sums.scattered[shadow]
            if additions < _MANY_ADDITIONS or not length:
                continue
            if device.backend != "cpu":
                fitting = [n for n in _ROWS if n * length <= min(_MOST_IN_ROWS, additions // 4)]
                if fitting:
                    copies[shadow] = fitting[0]
                continue
            if _LANES * length <= min(_MOST_TOTALS, crowded // 4):
                lanes[shadow], additions = _LANES, additions - crowded
                copies[self._storage.buffer(Role.TOTALS, self.role(shadow)[1])] = None
            if additions and additions >= spares * length // 4:
                copies[shadow] = None
        return lanes, copies

    def _add_stacks(
        self, flats: dict[Buffer, Flat], lengths: Mapping[Buffer, int], size: int, width: int
    ) -> int:
        """Makes the stacks that are in global memory. Gives the size of a window."""
        if not lengths:
            return size
        unit = (self.kernel.local_size or (1,))[0]
        each = sum(buffer.type.size * length for buffer, length in lengths.items())
        window = min(size, unit * max(1, _WINDOW_BYTES // (each * unit * width)))
        for buffer, length in lengths.items():
            shape = (length * window * width,)
            flats[buffer] = Flat.of(allocate(shape, buffer.type.dtype, self._device))
        return window

    def _program(
        self,
        capacities: Mapping[Op, int],
        lanes: Mapping[Buffer, int],
        copies: Mapping[Buffer, int | None],
        blank: Mapping[Buffer, Const],
        word_count: int,
    ) -> tuple[Any, Passing]:
        key = *capacities.values(), *lanes.items(), *copies.items(), *blank.items()
        if key not in self._programs:
            room = _PRIVATE_ON_HOST if self._device.is_host else _PRIVATE_ON_GPU
            with locks.compiler:
                kernel = self.kernel
                if self._sums and lanes:
                    kernel = self._sums.spread(lanes)
                if blank:
                    kernel = _Blank(kernel, blank).run()
                passing = Passing(kernel, self._storage, capacities, copies, word_count, room)
                program = self._device.compile(KernelSource(passing.run()), self._options)
            self._programs[key] = program, passing
        return self._programs[key]


class _Blank(Rewriter):
    def __init__(self, kernel: ir.Kernel, values: Mapping[Buffer, Const]) -> None:
        super().__init__(kernel)
        self._values = values

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if isinstance(op, ir.Load) and op.buffer in self._values:
            return [self._values[op.buffer]]
        return super().visit(op, args)
