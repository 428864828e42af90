"""A GPU as a target of the compiler. The passes and the emitter load only on a cache miss."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lanewise.backends.gpu.spills import MOST_SPILLED, Spills, find_spills
from lanewise.driver.target import Target
from lanewise.errors import ResourceError
from lanewise.ir import nodes as ir

if TYPE_CHECKING:
    from lanewise.backends.gpu.dialects import CDialect
    from lanewise.config import Options
    from lanewise.passes.pipeline import Stage
    from lanewise.runtime.backend import Limits

_COARSENING = 4  # work-items to a thread
_THREADS_PER_UNIT = 2048


@dataclass
class GpuTarget(Target):
    name: str
    device_name: str
    dialect: CDialect
    limits: Limits
    is_gpu: bool  # an OpenCL device may be a CPU
    #: The bytes of private arrays that a work-item has without `spills`, and of all constant ones.
    private_memory: int
    constant_memory: int
    #: The bytes of private arrays that a whole group may have, where they share one stack.
    group_private_memory: int | None
    #: Compiles C, as far as that is done before a device loads it. The result goes in the cache.
    build: Callable[[str, Options], Any]
    #: The most blocks along each axis of one hardware launch.
    max_blocks: Sequence[int] = (65535,) * 3

    def __post_init__(self) -> None:
        self.uses_alignment, self.converts_float16 = True, bool(self.dialect.float16)
        self.has_matrix_units = bool(self.dialect.matrix_units)

    def is_large(self, size: Sequence[int]) -> bool:
        """Coarsening is for launches that still fill the device afterwards."""
        fills = math.prod(size) >= _COARSENING * _THREADS_PER_UNIT * self.limits.compute_units
        return self.is_gpu and (fills or max(size) > min(self.max_blocks[: len(size)]))

    def stages(self, options: Options) -> list[Stage]:
        from lanewise.backends.gpu.lowering import stages

        return stages(options, self.dialect, _COARSENING)

    def generate(self, kernel: ir.Kernel, options: Options) -> dict[str, Any]:
        code = self._emit(kernel)
        return code | {"built": self.build(code["source"], options)}

    def describe(self, kernel: ir.Kernel, options: Options) -> Mapping[str, Any]:
        nbytes = sum(buffer.nbytes for buffer in kernel.buffers(ir.Space.LOCAL))
        return {"source": self._emit(kernel)["source"], "local_memory": nbytes}

    def _emit(self, kernel: ir.Kernel) -> dict[str, Any]:
        from lanewise.backends.gpu.emitter import emit
        from lanewise.backends.gpu.tiles.plans import plan_products
        from lanewise.backends.gpu.tiles.prefetching import prefetch_operands

        if units := self.dialect.matrix_units:
            kernel = prefetch_operands(plan_products(kernel, units), units.local_memory)
        room = min(MOST_SPILLED, self.limits.global_memory // 16)
        spills = find_spills(kernel, self.private_memory, room)
        threads = self._most_threads(kernel, spills)
        self._check_memory(kernel, threads, room)
        fits_grid = self.is_gpu and not (kernel.is_large or kernel.local_size or spills.offsets)
        return emit(kernel, self.dialect, threads, fits_grid, spills)

    def _most_threads(self, kernel: ir.Kernel, spills: Spills) -> int:
        """The largest block for which the device has room."""
        most = self.limits.max_group_size
        if spills.offsets:  # small blocks spread the few threads over the device
            most = min(most if kernel.local_size else ir.SUB_GROUP_SIZE, spills.slots)
        nbytes = sum(x.nbytes for x in kernel.buffers(ir.Space.PRIVATE) if x not in spills.offsets)
        if self.group_private_memory is None or not nbytes:
            return most
        return min(most, self.group_private_memory // nbytes)

    def _check_memory(self, kernel: ir.Kernel, most_threads: int, room: int) -> None:
        """Refuses a lowered kernel whose arrays, ours among them, are too large for the device."""
        limits = {
            ir.Space.LOCAL: self.limits.local_memory,
            ir.Space.PRIVATE: room,
            ir.Space.CONSTANT: self.constant_memory,
        }
        for space, limit in limits.items():
            sizes = {buffer: buffer.padded_bytes for buffer in kernel.buffers(space)}
            needed = sum(sizes.values())
            if needed > limit:
                arrays = ", ".join(f"`{buffer.name}` {size:,}" for buffer, size in sizes.items())
                raise ResourceError(
                    f"kernel `{kernel.name}` needs {needed:,} bytes of {space.value} memory "
                    f"({arrays}), and {self.device_name} has {limit:,}",
                    max(sizes, key=sizes.__getitem__).span or kernel.span,
                    "make these arrays smaller, or pass the data as an array argument",
                    requested=needed,
                    limit=limit,
                )
        if (threads := math.prod(kernel.local_size or ())) > most_threads:
            raise ResourceError(
                f"the private arrays of kernel `{kernel.name}` leave room for groups of "
                f"{most_threads} work-items on {self.device_name}, and it was launched with "
                f"{threads}",
                kernel.span,
                "use smaller groups or smaller private arrays",
                requested=threads,
                limit=most_threads,
            )
