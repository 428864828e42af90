"""Local and private arrays, and SYCL's names for orders, scopes and kinds of memory."""

from __future__ import annotations

from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.errors import LaunchError
from lanewise.language.ranges import LaunchTypeError, Sizes, extents
from lanewise.language.running import work_item

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray


class MemoryOrder(IntEnum):
    """How an atomic or a fence orders the work-item's other accesses, as in C++ and SYCL."""

    RELAXED = 0
    ACQUIRE = 1
    CONSUME_UNSUPPORTED = 2
    RELEASE = 3
    ACQ_REL = 4
    SEQ_CST = 5


class MemoryScope(IntEnum):
    """The work-items for which an atomic or a fence takes effect."""

    WORK_ITEM = 0
    SUB_GROUP = 1
    WORK_GROUP = 2
    DEVICE = 3
    SYSTEM = 4


class AddressSpace(IntEnum):
    """The kinds of memory. lanewise always knows which kind an array is in."""

    PRIVATE = 0
    GLOBAL = 1
    CONSTANT = 2
    LOCAL = 3
    GENERIC = 4


class HostAccessError(LaunchError, NotImplementedError):
    """The host tried to use memory that exists only while a kernel runs."""


class LocalAccessor:
    """A request for local memory, made on the host and passed to a launch over an `NdRange`.

    In the kernel the argument is an array, of which each work-group has its own. Its contents are
    unspecified until written. The kernel is compiled once for each shape.

    Args:
        shape: An extent or a sequence of them, each at least 1.
        dtype: The type of the elements.
    """

    __slots__ = ("dtype", "shape")

    def __init__(self, shape: Sizes, dtype: DTypeLike) -> None:
        self.shape: tuple[int, ...] = extents(shape, "the shape of a LocalAccessor", 1)
        self.dtype: np.dtype[Any] = _element_type(dtype)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return int(np.prod(self.shape))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        raise _not_on_the_host()

    def __setitem__(self, index: Any, value: Any) -> None:
        raise _not_on_the_host()

    def __repr__(self) -> str:
        return f"LocalAccessor({self.shape}, {self.dtype})"


def _element_type(dtype: Any) -> np.dtype[Any]:
    try:
        element = np.dtype(dtype)
    except (TypeError, ValueError):
        element = None
    if element is None or element.kind not in "biufcV" or element.hasobject or not element.itemsize:
        raise LaunchTypeError(
            f"local memory cannot hold {dtype!r}", help="pass a numeric dtype, such as np.float32"
        )
    return element.newbyteorder("=") if not element.isnative else element


def _not_on_the_host() -> HostAccessError:
    return HostAccessError(
        "a LocalAccessor has no elements outside a kernel",
        help="pass it to a launch over an NdRange, and index the kernel's parameter",
    )


def unwritten(shape: Any, dtype: DTypeLike) -> NDArray[Any]:
    """An array with every bit set, so that reading it too early gives a telling NaN or -1."""
    array = np.ones(shape, dtype)
    if array.dtype != bool:
        array.reshape(-1).view(np.uint8).fill(0xFF)
    return array


def local_array(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An array that the work-items of a group share. Its contents are unspecified until written.

    Each call in the kernel's text names one array, however often it runs; a device function has
    its own for each place that calls it.

    Args:
        shape: An extent or a tuple of them, known when the kernel is compiled.
        dtype: The type of the elements. It may be another array's `dtype`.
    """
    return work_item("local_array").shared(lambda: unwritten(shape, dtype))


def private_array(
    shape: int | tuple[int, ...], dtype: DTypeLike, fill_zeros: bool = False
) -> NDArray[Any]:
    """A new array that only this work-item sees.

    Args:
        shape: An extent or a tuple of them, known when the kernel is compiled.
        dtype: The type of the elements. It may be another array's `dtype`.
        fill_zeros: Whether it starts as zeros. If not, it is unspecified until written.
    """
    return np.zeros(shape, dtype) if fill_zeros else unwritten(shape, dtype)


class PrivateArray(np.ndarray):
    """The same as `private_array`, under SYCL's name."""

    def __new__(
        cls, shape: int | tuple[int, ...], dtype: DTypeLike, fill_zeros: bool = False
    ) -> PrivateArray:
        return private_array(shape, dtype, fill_zeros).view(cls)
