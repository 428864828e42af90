"""Launches a kernel that was made from a user's, with the memory that it needs beside theirs."""

from __future__ import annotations

import struct
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from lanewise.analysis.lanes import RECORD_STRIDES
from lanewise.config import Options, settings
from lanewise.gradients.moves import add_rows, filled
from lanewise.gradients.transform.local_sums import GROUP_SIZE, LocalSums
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
#: The totals for an element that neighbouring items add to, and the most of them in a cache.
_LANES_ON_HOST, _MOST_ON_HOST = 64, 1 << 17
_LANES_ON_GPU, _MOST_ON_GPU = 32, 1 << 22
#: On a GPU: the numbers of copies of a shadow that are tried, and the most elements in all.
_ROWS, _MOST_IN_ROWS = (1024, 128, 16), 1 << 20
#: On a GPU: the most bytes of totals in local memory, and the groups for each compute unit.
_LOCAL_BYTES, _GROUPS_PER_UNIT = 24 << 10, 8


class Flat(NamedTuple):
    """What a derived kernel is passed for a global buffer: see `transform.passing`."""

    memory: Memory
    address: int
    length: int
    start: int = 0
    #: If it is not set yet, what the kernel's first load from it is to find in each element.
    blank: float | None = None

    @classmethod
    def of(cls, array: Array, start: int = 0) -> Flat:
        return cls(array._memory, array._address, array.size, start)

    def array(self, buffer: Buffer) -> Array:
        type = buffer.type
        return Array(self.memory, self.address, type.dtype, (self.length,), (type.size,))


#: Finds the memory for one of the launch's buffers, in some role.
Supply = Callable[[Role, Buffer], Flat]


class _Split(NamedTuple):
    """How the sums in some shadows are split into parts."""

    lanes: dict[Buffer, int]  # see `Sums.spread`
    copies: dict[Buffer, int | None]  # see `Passing`
    local: dict[Buffer, int]  # see `LocalSums`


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
        rows = (x for buffer in self._passed if buffer.shape[1:] for x in buffer.strides[-2:-1])
        self._row_strides = [x for x in dict.fromkeys(rows) if isinstance(x, ir.Param)]
        self._programs: dict[Hashable, tuple[Any, Passing]] = {}

    def role(self, buffer: Buffer) -> tuple[Role, Buffer]:
        return self._storage.roles.get(buffer, (Role.SAVED, buffer))

    def run(self, words: bytes, trips: Mapping[Op, int], supply: Supply) -> None:
        numbers = memoryview(words).cast("q")
        size, width = numbers[0], numbers[1] * numbers[2]
        flats = {x: supply(*self.role(x)) for x in self._passed}
        capacities = {loop: 1 << max(trips[loop] - 1, 0).bit_length() for loop in self.loops}
        lanes, copies, local = split = self._split_sums(flats, size * width)
        known: dict[Buffer | Value, float] = {
            x: flat.blank for x, flat in flats.items() if flat.blank is not None
        }
        for stride in self._row_strides if size * width >= _MANY_ADDITIONS else ():
            if numbers[stride.word] in RECORD_STRIDES:  # the back end sees only flat arrays
                known[stride] = numbers[stride.word]
        program, passing = self._program(capacities, split, known, len(numbers))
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
        window = self._add_stacks(flats, passing.spilled, size, width)
        rest = b"".join(
            struct.pack("Q3qQ", flats[x].address, flats[x].length, 1, flats[x].start, spares[x])
            for x in passing.passed
        )
        for first in range(0, size, window):
            count = self._resident_items if local else min(window, size - first)
            own = struct.pack("q", count) + words[8:]
            where = struct.pack("2q", first // (self.kernel.local_size or (1,))[0], size)
            task = program.task(own + where + rest, (flats, parts))
            task.label = Label("launch", self.kernel.name, {"device": str(self._device)})
            dispatch.run(task)
        for target, part in parts:
            add_rows(target, part)

    def _unused(self, shape: tuple[int, int], like: Buffer) -> Array:
        return filled(allocate(shape, like.type.dtype, self._device), -0.0)

    def _split_sums(self, flats: Mapping[Buffer, Flat], items: int) -> _Split:
        split = _Split({}, {}, {})
        choose = self._split_on_host if self._device.backend == "cpu" else self._split_on_gpu
        for shadow in self._summed:
            assert self._sums is not None
            crowded, scattered = self._sums.crowded[shadow], self._sums.scattered[shadow]
            if items * (crowded + scattered) >= _MANY_ADDITIONS and flats[shadow].length:
                choose(split, shadow, flats[shadow].length, items, crowded, scattered)
        return split

    def _split_on_host(
        self, split: _Split, shadow: Buffer, length: int, items: int, crowded: int, scattered: int
    ) -> None:
        spares = (settings.num_threads or self._device.limits.compute_units) - 1
        if _LANES_ON_HOST * length <= min(_MOST_ON_HOST, items * crowded // 4):
            split.lanes[shadow], crowded = _LANES_ON_HOST, 0
            split.copies[self._storage.buffer(Role.TOTALS, self.role(shadow)[1])] = None
        if items * (crowded + scattered) >= max(1, spares * length // 4):
            split.copies[shadow] = None

    def _split_on_gpu(
        self, split: _Split, shadow: Buffer, length: int, items: int, crowded: int, scattered: int
    ) -> None:
        """Totals for each lane pay only in a launch too small to hide the delay of atomics."""
        assert self._sums is not None
        additions, room = items * (crowded + scattered), 1 << (length - 1).bit_length()
        taken = sum(x.type.size * n for x, n in split.local.items())
        fits = taken + shadow.type.size * room <= _LOCAL_BYTES and self._can_have_groups
        repays = additions >= 16 * room * self._resident_items // GROUP_SIZE
        if fits and repays and shadow in self._sums.indirect:
            split.local[shadow] = room
        elif items < self._resident_items and _LANES_ON_GPU * length <= min(
            _MOST_ON_GPU, items * crowded // 4
        ):
            split.lanes[shadow] = _LANES_ON_GPU
        elif rows := [n for n in _ROWS if n * length <= min(_MOST_IN_ROWS, additions // 4)]:
            split.copies[shadow] = rows[0]

    @property
    def _resident_items(self) -> int:
        return GROUP_SIZE * _GROUPS_PER_UNIT * self._device.limits.compute_units

    @property
    def _can_have_groups(self) -> bool:
        """Stacks may need windows, which are for the original launch."""
        is_plain = self.kernel.ndim == 1 and not (self.kernel.local_size or self.loops)
        return is_plain and self._device.limits.max_group_size >= GROUP_SIZE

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
        split: _Split,
        known: Mapping[Buffer | Value, float],
        word_count: int,
    ) -> tuple[Any, Passing]:
        constants = [(x, repr(number)) for x, number in known.items()]  # the two zeros differ
        key = *capacities.values(), *[tuple(x.items()) for x in split], *constants
        if key not in self._programs:
            room = _PRIVATE_ON_HOST if self._device.is_host else _PRIVATE_ON_GPU
            with locks.compiler:
                kernel = self.kernel
                if self._sums and split.lanes:
                    kernel = self._sums.spread(split.lanes)
                kernel = _WithConstants(kernel, known).run() if known else kernel
                passing = Passing(kernel, self._storage, capacities, split.copies, word_count, room)
                kernel = passing.run()
                if lengths := {passing.flat(x): length for x, length in split.local.items()}:
                    kernel = LocalSums(kernel, lengths, passing.whole_size).run()
                program = self._device.compile(KernelSource(kernel), self._options)
            self._programs[key] = program, passing
        return self._programs[key]


class _WithConstants(Rewriter):
    """`known` has the values of some parameters, and of the first load from some buffers."""

    def __init__(self, kernel: ir.Kernel, known: Mapping[Buffer | Value, float]) -> None:
        super().__init__(kernel)
        self._constants = {x: Const(x.type, number) for x, number in known.items()}
        self.map.update({x: its for x, its in self._constants.items() if isinstance(x, Value)})

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if isinstance(op, ir.Load) and op.buffer in self._constants:
            return [self._constants.pop(op.buffer)]
        return super().visit(op, args)
