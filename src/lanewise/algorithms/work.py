"""How work is shared out, and the small kernels that several algorithms need.

Most kernels here see an array as lines: `x[outer, :, inner]` is one line. Each line is cut into
runs, and a work-item takes one run.

A GPU needs very many short runs, with neighbouring work-items on neighbouring elements. On the CPU
that layout gives vector loads, so it is used where the data allows it. Elsewhere the CPU gets
a few long runs in groups of one work-item, which compile to plain scalar loops. PoCL and
the interpreter get the GPU's shapes. Runs of floats are cut by the array's shape alone, never by
the number of cores, so that sums repeat to the bit. The one exception is `is_debugging`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.support import debugging

#: The work-items in a group on a GPU.
GROUP = 256
#: About as many work-items as keep a large GPU busy.
GPU_ITEMS = 1 << 18
#: The shortest run that is worth giving a CPU thread.
THREAD_RUN = 1 << 14
#: The length of a run under `check` and `verify`.
SHORT_RUN = 16
#: The local memory that a kernel's collectives and the driver may add to its own arrays.
_LOCAL_RESERVE = 4 << 10

Grid = tuple[int | None, int | None]

# The algorithms' indices are right by construction. Kernels that call a user's operator keep their
# checks for its sake, and reach their arrays through `get` and `put`.
unchecked_kernel = lw.kernel(boundscheck=False)
unchecked_func = lw.device_func(boundscheck=False)


def is_gpu_like(device: lw.Device) -> bool:
    return device.backend not in ("cpu", "python")


def groups_fit(device: lw.Device, local_bytes: int = 0) -> bool:
    """Whether to use a method made for groups of `GROUP` work-items, with these local arrays.

    Every such method has a fallback that needs neither groups nor local memory.
    """
    has_groups = is_gpu_like(device) and device.limits.max_group_size >= GROUP
    return has_groups and local_bytes <= local_room(device)


def local_room(device: lw.Device) -> int:
    """The bytes that a kernel's own local arrays may take."""
    return device.limits.local_memory - _LOCAL_RESERVE


def is_debugging() -> bool:
    """Whether `check` or `verify` is on.

    They interpret each launch, at a cost that depends on the length of a work-item's loops and
    hardly on the number of work-items. So the algorithms then cut their work into short runs.
    """
    return bool(debugging.sessions)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def thread_run(size: int, most_runs: int) -> int:
    """The length of the runs in which CPU threads share `size` elements."""
    return max(THREAD_RUN, ceil_div(size, most_runs))


@unchecked_func
def get(x: Any, outer: int, at: int, inner: int) -> Any:
    return x[outer, at, inner]


@unchecked_func
def put(x: Any, outer: int, at: int, inner: int, value: Any) -> None:
    x[outer, at, inner] = value


@lru_cache(256)
def launcher(
    kernel: lw.Kernel, shape: tuple[int, ...], length: int, device: lw.Device
) -> Callable[..., None]:
    """Launches `kernel(item, grid, ...)` over (outer, run, inner), for runs of `length` elements.

    In `grid` an extent of one is None, so that the kernel is compiled without it.
    """
    outer, runs, inner = shape
    space: lw.Range | lw.NdRange = lw.Range(outer * runs * inner)
    if not is_gpu_like(device):
        if inner >= 16:
            space = lw.Range(outer, runs, inner)
        elif length >= 32:
            space = lw.NdRange(outer * runs * inner, 1)
    grid = runs if runs > 1 else None, inner if inner > 1 else None
    return partial(lw.call_kernel, kernel, space, grid)


@lru_cache(256)
def group_per_block(outer: int, blocks: int, lanes: int) -> lw.NdRange:
    return lw.NdRange((outer, blocks * lanes), (1, lanes))


@unchecked_func
def place(item: Any, grid: Grid) -> tuple[int, int, int]:
    """A work-item's (outer, run, inner) under `launcher`."""
    if item.dimensions == 3:
        return item.get_id(0), item.get_id(1), item.get_id(2)
    linear = item.get_global_id(0) if isinstance(item, lw.NdItem) else item.get_id(0)
    line, inner = (linear, 0) if grid[1] is None else divmod(linear, grid[1])
    outer, run = (line, 0) if grid[0] is None else divmod(line, grid[0])
    return outer, run, inner


@unchecked_kernel
def _convert(item: lw.Item, x: Any, out: Any) -> None:
    out[item.get_id(0)] = out.dtype.type(x[item.get_id(0)])


def converted(x: lw.Array, dtype: np.dtype) -> lw.Array:
    """`x` itself if it has this type, and otherwise a copy that was made on its device."""
    if x.dtype == dtype:
        return x
    out = lw.empty(x.size, dtype, device=x.device)
    _convert[x.size](x.reshape(-1), out)
    return out.reshape(x.shape)
