"""Turns what a device recorded at a site into printed text or an error."""

from __future__ import annotations

import struct
import sys
from collections.abc import Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from lanewise.errors import KernelError

if TYPE_CHECKING:
    from lanewise.ir.nodes import Kernel

#: Where the kernels that this thread runs print, if not to standard output.
output: ContextVar[TextIO | None] = ContextVar("output", default=None)


def decode(kernel: Kernel, site: int, record: bytes) -> list[Any]:
    """The values of a record, which holds each at the start of an 8-byte word."""
    types = kernel.sites[site].types
    return [np.frombuffer(record, type.dtype, 1, 8 * at)[0] for at, type in enumerate(types)]


def print_record(kernel: Kernel, site: int, values: Sequence[Any]) -> None:
    (output.get() or sys.stdout).write(str(kernel.sites[site].render(*values)))


def failure(
    kernel: Kernel, words: bytes, site: int, item: int, values: Sequence[Any]
) -> KernelError:
    """The error of the work-item whose linear global id is `item`."""
    error = kernel.sites[site].render(*values)
    assert isinstance(error, KernelError)
    shape = struct.unpack_from(f"{kernel.ndim}q", words)
    error.work_item = tuple(int(at) for at in np.unravel_index(item, shape))
    return error
