"""The types of IR values.

There are only scalars. The front end takes complex numbers, tuples, records, 16-bit floats and
array views apart, so no pass or back end meets them.
"""

from __future__ import annotations

from enum import Enum

import numpy as np


class Type(Enum):
    """A scalar type. Its value is NumPy's name for it."""

    BOOL = "bool"  # one byte in memory; any non-zero byte reads as True
    I8 = "int8"
    I16 = "int16"
    I32 = "int32"
    I64 = "int64"
    U8 = "uint8"
    U16 = "uint16"
    U32 = "uint32"
    U64 = "uint64"
    F32 = "float32"
    F64 = "float64"

    def __init__(self, name: str) -> None:
        self.dtype = np.dtype(name)
        self.size: int = self.dtype.itemsize
        self.bits = 8 * self.size
        self.is_float = self.dtype.kind == "f"
        self.is_int = self.dtype.kind in "iu"
        self.is_signed = self.dtype.kind == "i"
        #: The limits of an integer type or of bool.
        self.min: int = -(1 << self.bits - 1) if self.is_signed else 0
        self.max: int = self.min + (1 << self.bits) - 1 if self.is_int else 1

    __hash__ = object.__hash__  # Enum's own is written in Python, and passes hash types a lot

    def __str__(self) -> str:
        return self.value

    def wrap(self, number: int) -> int:
        """`number` modulo 2**bits, within this integer type's limits."""
        return ((number - self.min) & ((1 << self.bits) - 1)) + self.min

    @property
    def unsigned(self) -> Type:
        """The unsigned integer type of the same size."""
        return Type(f"uint{self.bits}")


BOOL, I8, I16, I32, I64 = Type.BOOL, Type.I8, Type.I16, Type.I32, Type.I64
U8, U16, U32, U64, F32, F64 = Type.U8, Type.U16, Type.U32, Type.U64, Type.F32, Type.F64
