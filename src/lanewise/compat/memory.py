"""`dpctl.memory`: allocations, as bytes."""

from __future__ import annotations

from typing import Any

import numpy as np

from lanewise.compat.arrays import usm_ndarray
from lanewise.runtime.creation import asnumpy

__all__ = ["MemoryUSMHost", "MemoryUSMShared"]


class _Bytes:
    __slots__ = ()

    def copy_from_host(self: Any, source: Any) -> None:
        data = np.frombuffer(source, np.uint8)
        (self if isinstance(self, usm_ndarray) else memoryview(self))[: len(data)] = data.data

    def copy_to_host(self, target: Any = None) -> Any:
        if target is None:
            return asnumpy(self)
        data = asnumpy(self)
        memoryview(target).cast("B")[: len(data)] = data.data
        return target


class UsmData(_Bytes, usm_ndarray):
    """What an array's `usm_data` is."""

    __slots__ = ()


class MemoryUSMShared(_Bytes, bytearray):
    """Host memory. A launch on a GPU copies the NumPy arrays over it in and out, as it does any."""

    def __init__(self, nbytes: int, **placement: Any) -> None:
        super().__init__(nbytes)
        self.nbytes = self.size = nbytes


MemoryUSMHost = MemoryUSMShared
