"""A kernel on a GPU: its loaded code, its reports, and its hardware launches."""

from __future__ import annotations

import math
import operator
import struct
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.backends.gpu import grid, records
from lanewise.backends.gpu.commands import GpuCommand
from lanewise.errors import InternalError, ResourceError
from lanewise.runtime.program import CompiledProgram, KernelCommand

if TYPE_CHECKING:
    from lanewise.driver.target import Artifact
    from lanewise.runtime.tasks import Command, Task

SIZES = struct.Struct("3q")


def picker(numbers: Iterable[int]) -> Callable[[bytes], tuple[bytes, ...]]:
    """A function that gives the launch words with these numbers, in pieces."""
    pieces = [slice(0, 0)] * 2  # `itemgetter` needs two, to give a tuple
    for number in numbers:
        start = pieces.pop().start if pieces[-1].stop == 8 * number else 8 * number
        pieces.append(slice(start, 8 * number + 8))
    return operator.itemgetter(*pieces)


class Report(ABC):
    """The report and the alarm of a launch (see `records`), which later launches use again."""

    def __init__(self, device: Any, layout: records.Layout) -> None:
        self.device, self.layout = device, layout
        self._spare: list[Report] = device.spare_reports[layout]
        self.memory = device.allocate(layout.nbytes)
        self.clear()

    @abstractmethod
    def is_raised(self) -> bool:
        """Whether the finished launch set the alarm."""

    def clear(self) -> None:
        self.device.write(self.memory, 0, np.zeros(8 * self.layout.head, np.uint8))

    def deliver(self, task: Any) -> None:
        """Prints and raises what the finished launch recorded."""
        if self.is_raised():
            try:
                records.deliver(task.command.program.kernel, task.words, self.layout, self.memory)
            finally:
                self.clear()

    def release(self, task: Task) -> None:
        """As `deliver`, and gives the report back."""
        try:
            if self.is_raised():
                self.deliver(task)
        finally:
            if not (self.layout.is_large and self._spare):  # keep just one large report
                self._spare.append(self)


class Code(ABC):
    """A loaded kernel, and how to call it (see `emitter`)."""

    def __init__(self, device: Any, code: dict[str, Any]) -> None:
        self.device = device
        self.mapping = grid.Mapping(*code["mapping"])
        self.layout = records.Layout(*code["layout"])
        self.fits_grid: bool = code["fits_grid"]
        self.word_bytes: int = 8 * code["word_count"]
        self.pointer_words: tuple[int, ...] = code["pointer_words"]
        self.lock = threading.Lock()  # held while the arguments are set

    @abstractmethod
    def bind(self, program: GpuProgram, words: bytes, grids: list[grid.Grid]) -> GpuLaunch: ...

    @abstractmethod
    def describe(self) -> Mapping[str, Any]:
        """The assembly and the resource use, as far as the driver tells."""


class GpuLaunch(KernelCommand, GpuCommand):
    def __init__(self, program: GpuProgram, words: bytes, code: Code) -> None:
        super().__init__(program, words)
        self._layout = layout = code.layout
        self.can_report, self.has_large_report = any(layout), layout.is_large
        self.is_async = not layout.spilled_bytes  # or each pending launch would hold that memory
        self._spare = program.device.spare_reports[layout]

    def repeat(self, task: Task, stream: Any) -> Any:
        """As `enqueue`, for a launch in a burst that needs no markers."""
        return self.enqueue(task, stream)

    def take_report(self) -> Any:
        try:
            return self._spare.pop()
        except IndexError:
            return self.device.new_report(self._layout)


class GpuProgram(CompiledProgram[Code]):
    @cached_property
    def steering(self) -> Callable[[bytes], object]:
        """Picks out a launch's words that branches and loops depend on. Others do not change how
        long it takes.
        """
        from lanewise.analysis.dependencies import steering_words

        return picker(sorted(steering_words(self.kernel)))

    def load(self, artifact: Artifact) -> Code:
        return self.device.load(artifact.code, self.options)

    def bind(self, code: Code, words: bytes) -> Command:
        device, size = self.device, SIZES.unpack_from(words)
        most = (code.mapping.most_blocks, 1, 1) if code.mapping.most_blocks else device.max_blocks
        grids = grid.plan(code.mapping, size, device.limits.compute_units, most)
        assert len(grids) == 1 or not code.fits_grid
        return code.bind(self, words, grids)

    def _bind(self, words: bytes) -> Any:
        if (count := math.prod(SIZES.unpack_from(words))) > records.MAX_ITEMS:
            raise ResourceError(
                f"a launch of {count:,} work-items is more than the {records.MAX_ITEMS:,} that a "
                "GPU can number",
                help="launch fewer work-items, and loop in each",
                requested=count,
                limit=records.MAX_ITEMS,
            )
        return super()._bind(words)

    def inspect(self, words: bytes) -> Mapping[str, Any]:
        return {**super().inspect(words), **self.code(self.assumptions(words)).describe()}


def rejection(compiler: str, log: str) -> InternalError:
    return InternalError(
        f"{compiler} rejected the C that lanewise generated for this kernel",
        help="the fault is ours, not the kernel's: please report it, with this error's `log`",
        stage=compiler,
        log=log,
    )
