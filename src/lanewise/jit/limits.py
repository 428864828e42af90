"""Refuses a launch that needs more than its device has, before anything runs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from lanewise.errors import ResourceError

if TYPE_CHECKING:
    from lanewise.ir.nodes import Kernel
    from lanewise.runtime.backend import Device


def check_group_size(name: str, local_size: tuple[int, ...], device: Device) -> None:
    size, limit = math.prod(local_size), device.limits.max_group_size
    shape = device.limits.max_group_shape[-len(local_size) :]
    if size > limit:
        problem = f"a group of {size} work-items, and the largest that fits on {device} is {limit}"
        raise ResourceError(
            f"kernel `{name}` was launched with {problem}",
            help=f"use a local size smaller than {local_size}, with at most {limit} items in all",
            requested=size,
            limit=limit,
        )
    for dim, (size, limit) in enumerate(zip(local_size, shape, strict=True)):
        if size > limit:
            raise ResourceError(
                f"kernel `{name}` was launched with a group {size} wide in dimension {dim}, "
                f"and the largest that fits on {device} is {limit}",
                help=f"use a local size within {shape}",
                requested=size,
                limit=limit,
            )


def local_memory(kernel: Kernel) -> list[tuple[str, int]]:
    """The name and the bytes of each local array that the kernel uses."""
    return [
        (buffer.name, buffer.nbytes) for buffer in kernel.buffers() if buffer.space.value == "local"
    ]


def check_private_memory(kernel: Kernel, device: Device) -> None:
    """Refuses what even one work-item cannot have. A GPU has a lower limit of its own."""
    limit = device.limits.global_memory
    for buffer in kernel.buffers():
        if buffer.space.value == "private" and (size := buffer.nbytes) > limit:
            raise ResourceError(
                f"`{buffer.name}` needs {size} bytes of private memory, and {device} has {limit}",
                buffer.span or kernel.span,
                "make it smaller: each work-item has one of its own",
                requested=size,
                limit=limit,
            )


def check_local_memory(kernel: Kernel, device: Device) -> None:
    arrays, limit = local_memory(kernel), device.limits.local_memory
    total = sum(nbytes for _, nbytes in arrays)
    if total > limit:
        arrays.sort(key=lambda array: -array[1])
        largest = next(buffer for buffer in kernel.buffers() if buffer.name == arrays[0][0])
        raise ResourceError(
            f"kernel `{kernel.name}` needs {total} bytes of local memory, and {device} has {limit}"
            + "".join(f"\n  `{name}` takes {nbytes} bytes" for name, nbytes in arrays),
            largest.span or kernel.span,
            "make the local arrays smaller, or keep the data in an array argument",
            requested=total,
            limit=limit,
            arrays=arrays,
        )
