"""Compiles a kernel that was made from a user's, and lays out the memory that it needs."""

from __future__ import annotations

import struct
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from lanewise.analysis.accesses import lane_dimension
from lanewise.analysis.lanes import RECORD_STRIDES
from lanewise.config import Options, settings
from lanewise.driver.compiler import columns, short_dims
from lanewise.gradients.bands import Banding, Bands
from lanewise.gradients.launcher import Flat, Launcher
from lanewise.gradients.transform.local_sums import GROUP_SIZE, LocalSums
from lanewise.gradients.transform.passing import Passing
from lanewise.gradients.transform.sums import Sums
from lanewise.gradients.transform.sweeps import Role, Storage
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Buffer, Const, Op, Value
from lanewise.passes.simplify import Simplifier
from lanewise.runtime.backend import Device
from lanewise.runtime.program import KernelSource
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


class Start(NamedTuple):
    """How a kernel finds a shadow that it changes."""

    is_unset: bool  # see `covers`
    is_marked: bool  # whether -0.0 means "not used" in it: see `Shadows.first_value`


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
        unshared: Collection[Buffer],
        bands: Callable[[int], Bands],
    ) -> None:
        """No other buffer overlaps those of the launch's that are `unshared`."""
        self.kernel, self.storage, self._device, self._options = kernel, storage, device, options
        used, self._buffers = set(kernel.buffers()), kernel.buffers(ir.Space.GLOBAL)
        #: The role of each global buffer, and the launch's buffer that it stands for.
        self.passed = [*map(self.role, self._buffers)]
        #: The loops of the user's kernel that have stacks here.
        self.loops = [*{x: 0 for each in storage.stacks if each.buffer in used for x in each.loops}]
        self._sums = Sums(kernel, storage) if unshared else None
        shadows = self._sums.shadows if self._sums else ()
        self._summed = [shadow for shadow in shadows if self.role(shadow)[1] in unshared]
        rows = (x for buffer in self._buffers if buffer.shape[1:] for x in buffer.strides[-2:-1])
        self._row_strides = [x for x in dict.fromkeys(rows) if isinstance(x, ir.Param)]
        self._bands = bands
        self._programs: dict[Hashable, tuple[Any, Passing]] = {}

    def role(self, buffer: Buffer) -> tuple[Role, Buffer]:
        return self.storage.roles.get(buffer, (Role.SAVED, buffer))

    def capacities(self, trips: Mapping[Op, int]) -> dict[Op, int]:
        """The trips that the stacks get room for."""
        return {loop: 1 << max(trips[loop] - 1, 0).bit_length() for loop in self.loops}

    def launcher(
        self,
        words: bytes,
        capacities: Mapping[Op, int],
        given: Sequence[Flat],
        starts: Mapping[Buffer, Start],
    ) -> Launcher:
        """`given` goes with `passed`."""
        numbers, flats = memoryview(words).cast("q"), dict(zip(self._buffers, given, strict=True))
        size, width = numbers[0], numbers[1] * numbers[2]
        split = self._split_sums(flats, size * width)
        banding = self._banding(numbers, flats, split)
        split.copies.update((x, None) for x in self._summed if self._is_banded(x, banding))
        known: dict[Value, float] = {}
        for buffer, (is_unset, zero) in self.storage.starts.items():
            start = starts.get(buffer, Start(is_unset=False, is_marked=True))
            known |= {is_unset: start.is_unset, zero: -0.0 if start.is_marked else 0.0}
        for stride in self._row_strides if size * width >= _MANY_ADDITIONS else ():
            if numbers[stride.word] in RECORD_STRIDES:  # the back end sees only flat arrays
                known[stride] = numbers[stride.word]
        program, passing = self._program(capacities, split, known, len(numbers))
        launcher = Launcher(program, self.kernel.name, len(given))
        launcher.banding = None if passing.spilled else banding  # stacks may need windows
        spares = self._add_parts(launcher, flats, split, getattr(program, "threads", 1))
        window = self._add_stacks(launcher, flats, passing.spilled, size, width)
        for buffer in passing.passed:
            launcher.pass_buffer(flats[buffer], spares.get(buffer))
        for first in range(0, size, window):
            count = self._resident_items if split.local else min(window, size - first)
            where = struct.pack("2q", first // (self.kernel.local_size or (1,))[0], size)
            launcher.windows.append((struct.pack("q", count), where))
        return launcher

    def _add_parts(
        self, launcher: Launcher, flats: dict[Buffer, Flat], split: _Split, threads: int
    ) -> dict[Buffer, Flat]:
        """Makes the parts of the sums. Gives the copies for all threads but the first."""
        spares = {}
        for shadow in self._summed:
            flat, type = flats[shadow], shadow.type
            if lanes := split.lanes.get(shadow):
                totals = self.storage.buffer(Role.TOTALS, self.role(shadow)[1])
                parts, length = launcher.parts(type, flat, threads, lanes), flat.length * lanes
                flats[totals] = parts._replace(length=length)
                if threads > 1:
                    spares[totals] = parts._replace(offset=parts.offset + length * type.size)
            if rows := split.copies.get(shadow):
                flats[shadow] = launcher.parts(type, flat, rows)
            elif (
                shadow in split.copies
                and threads > 1
                and not self._is_banded(shadow, launcher.banding)
            ):
                spares[shadow] = launcher.parts(type, flat, threads - 1)
        return spares

    def _banding(
        self, numbers: Sequence[int], flats: Mapping[Buffer, Flat], split: _Split
    ) -> Banding | None:
        """On the CPU, bands take the place of the threads' copies of large shadows."""
        large = [x for x in self._summed if flats[x].length >= _MANY_ADDITIONS]
        buffers = [self.role(shadow)[1] for shadow in large if shadow not in split.lanes]
        if self._device.backend != "cpu" or self._threads == 1 or not buffers:
            return None
        kernel = self.kernel._replace(short_dims=short_dims(self.kernel, numbers))
        kernel = kernel._replace(columns=columns(kernel, numbers))
        slowest = 0 if lane_dimension(kernel) else kernel.ndim - 1  # as the back end will choose
        return self._bands(slowest).find(numbers, buffers, self._threads)

    def _is_banded(self, shadow: Buffer, banding: Banding | None) -> bool:
        return banding is not None and self.role(shadow)[1] in banding.buffers

    @property
    def _threads(self) -> int:
        return settings.num_threads or self._device.limits.compute_units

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
        spares = self._threads - 1
        if _LANES_ON_HOST * length <= min(_MOST_ON_HOST, items * crowded // 4):
            split.lanes[shadow], crowded = _LANES_ON_HOST, 0
            split.copies[self.storage.buffer(Role.TOTALS, self.role(shadow)[1])] = None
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
        self,
        launcher: Launcher,
        flats: dict[Buffer, Flat],
        lengths: Mapping[Buffer, int],
        size: int,
        width: int,
    ) -> int:
        """Makes the stacks that are in global memory. Gives the size of a window."""
        if not lengths:
            return size
        unit = (self.kernel.local_size or (1,))[0]
        each = sum(buffer.type.size * length for buffer, length in lengths.items())
        window = min(size, unit * max(1, _WINDOW_BYTES // (each * unit * width)))
        for buffer, length in lengths.items():
            flats[buffer] = launcher.stack(buffer.type, length * window * width)
        return window

    def _program(
        self,
        capacities: Mapping[Op, int],
        split: _Split,
        known: Mapping[Value, float],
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
                kernel = _with_constants(kernel, known)
                passing = Passing(kernel, self.storage, capacities, split.copies, word_count, room)
                kernel = passing.run()
                if lengths := {passing.flat(x): length for x, length in split.local.items()}:
                    kernel = LocalSums(kernel, lengths, passing.whole_size).run()
                program = self._device.compile(KernelSource(kernel), self._options)
            self._programs[key] = program, passing
        return self._programs[key]


def _with_constants(kernel: ir.Kernel, known: Mapping[Value, float]) -> ir.Kernel:
    rewriter = Simplifier(kernel)
    rewriter.map.update({param: Const(param.type, number) for param, number in known.items()})
    return rewriter.run()
