"""What a work-item knows about its place in the launch.

Ids and extents are int64. They are annotated as `int` so that they index and count like one. In
plain Python they are `numpy.int64`, so that integer arithmetic has the same width as on a device.
"""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from lanewise.errors import NeedsGroupError
from lanewise.ir.nodes import SUB_GROUP_SIZE

_int64: Callable[[int], int] = np.int64  # type: ignore[assignment]


def needs_group(what: str) -> NeedsGroupError:
    return NeedsGroupError(
        f"{what} needs work-groups, and this launch has none",
        help="give a group size, as in `kernel[global, local]` or with an `NdRange`",
    )


class Item:
    """A work-item of a launch over a `Range`. The launch passes it as the first argument."""

    __slots__ = ("_id", "_range")

    def __init__(self, extent: tuple[int, ...], index: tuple[int, ...]) -> None:
        self._range, self._id = extent, index

    def get_id(self, idx: int) -> int:
        """This work-item's position in dimension `idx`."""
        return _int64(self._id[idx])

    def get_range(self, idx: int) -> int:
        """The number of work-items in dimension `idx`."""
        return _int64(self._range[idx])

    def get_linear_id(self) -> int:
        """This work-item's position when all are counted with the last dimension fastest."""
        linear = 0
        for at, extent in zip(self._id, self._range, strict=True):
            linear = linear * extent + at
        return _int64(linear)

    def get_linear_range(self) -> int:
        """The number of work-items."""
        return _int64(prod(self._range))

    @property
    def dimensions(self) -> int:
        """The launch's number of dimensions."""
        return len(self._range)

    # So that one kernel serves both kinds of launch, an Item and an NdItem take each other's names.
    get_global_id, get_global_linear_id = get_id, get_linear_id
    get_global_range, get_global_linear_range = get_range, get_linear_range

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name.startswith("get_") and hasattr(NdItem, name):
                raise needs_group(f"`{name}`")
            return object.__getattribute__(self, name)

    def __repr__(self) -> str:
        return f"<Item {self._id} of {tuple(self._range)}>"


class Group:
    """A work-group, as one of its work-items sees it. `NdItem.get_group` gives it."""

    __slots__ = ("_among_groups", "_local")

    def __init__(self, among_groups: Item, local: Item) -> None:
        self._among_groups, self._local = among_groups, local

    def get_group_id(self, dim: int) -> int:
        """This group's position among the groups, in dimension `dim`."""
        return self._among_groups.get_id(dim)

    def get_group_linear_id(self) -> int:
        """This group's position when all are counted with the last dimension fastest."""
        return self._among_groups.get_linear_id()

    def get_group_range(self, dim: int) -> int:
        """The number of groups in dimension `dim`."""
        return self._among_groups.get_range(dim)

    def get_group_linear_range(self) -> int:
        """The number of groups."""
        return self._among_groups.get_linear_range()

    def get_local_id(self, dim: int) -> int:
        """The calling work-item's position within this group, in dimension `dim`."""
        return self._local.get_id(dim)

    def get_local_linear_id(self) -> int:
        """The calling work-item's position within this group, with the last dimension fastest."""
        return self._local.get_linear_id()

    def get_local_range(self, dim: int) -> int:
        """The group's extent in dimension `dim`."""
        return self._local.get_range(dim)

    def get_local_linear_range(self) -> int:
        """The number of work-items in the group."""
        return self._local.get_linear_range()

    @property
    def leader(self) -> bool:
        """Whether the calling work-item is the group's first."""
        return self._local.get_linear_id() == 0

    @property
    def dimensions(self) -> int:
        """The launch's number of dimensions."""
        return self._local.dimensions

    def __repr__(self) -> str:
        return f"<Group {self._among_groups._id} of {self._among_groups._range}>"


class SubGroup:
    """Up to 32 work-items of a group with consecutive linear local ids, on every device.

    `NdItem.get_sub_group` gives it. It has one dimension, so `dim` can only be 0. The last
    sub-group is smaller if 32 does not divide the size of the group.
    """

    __slots__ = ("_local",)

    def __init__(self, local: Item) -> None:
        self._local = local

    def get_group_id(self, dim: int = 0) -> int:
        """The same as `get_group_linear_id`."""
        return (self.get_group_linear_id(),)[dim]

    def get_group_linear_id(self) -> int:
        """This sub-group's position within its work-group."""
        return self._local.get_linear_id() // SUB_GROUP_SIZE

    def get_group_range(self, dim: int = 0) -> int:
        """The same as `get_group_linear_range`."""
        return (self.get_group_linear_range(),)[dim]

    def get_group_linear_range(self) -> int:
        """The number of sub-groups in the work-group."""
        return -(-self._local.get_linear_range() // SUB_GROUP_SIZE)

    def get_local_id(self, dim: int = 0) -> int:
        """The same as `get_local_linear_id`."""
        return (self.get_local_linear_id(),)[dim]

    def get_local_linear_id(self) -> int:
        """The calling work-item's lane: its position within this sub-group."""
        return self._local.get_linear_id() % SUB_GROUP_SIZE

    def get_local_range(self, dim: int = 0) -> int:
        """The same as `get_local_linear_range`."""
        return (self.get_local_linear_range(),)[dim]

    def get_local_linear_range(self) -> int:
        """The number of work-items in this sub-group."""
        before = self.get_group_linear_id() * SUB_GROUP_SIZE
        return min(self._local.get_linear_range() - before, self.get_max_local_range())

    def get_max_local_range(self, dim: int = 0) -> int:
        """The size of a full sub-group, which is 32."""
        return (_int64(SUB_GROUP_SIZE),)[dim]

    @property
    def leader(self) -> bool:
        """Whether the calling work-item is the sub-group's first."""
        return self.get_local_linear_id() == 0

    @property
    def dimensions(self) -> int:
        """Always 1."""
        return 1

    def __repr__(self) -> str:
        return f"<SubGroup {self.get_group_id()} of {self.get_group_range()}>"


class NdItem:
    """A work-item of a launch over an `NdRange`. The launch passes it as the first argument."""

    __slots__ = ("_global", "_group", "_local")

    def __init__(self, global_item: Item, local_item: Item, group: Group) -> None:
        self._global, self._local, self._group = global_item, local_item, group

    def get_global_id(self, idx: int) -> int:
        """This work-item's position in the whole launch, in dimension `idx`."""
        return self._global.get_id(idx)

    def get_global_linear_id(self) -> int:
        """This work-item's position in the whole launch, with the last dimension fastest."""
        return self._global.get_linear_id()

    def get_global_range(self, idx: int) -> int:
        """The number of work-items of the launch in dimension `idx`."""
        return self._global.get_range(idx)

    def get_global_linear_range(self) -> int:
        """The number of work-items of the launch."""
        return self._global.get_linear_range()

    def get_local_id(self, idx: int) -> int:
        """This work-item's position within its group, in dimension `idx`."""
        return self._local.get_id(idx)

    def get_local_linear_id(self) -> int:
        """This work-item's position within its group, with the last dimension fastest."""
        return self._local.get_linear_id()

    def get_local_range(self, idx: int) -> int:
        """The group's extent in dimension `idx`."""
        return self._local.get_range(idx)

    def get_local_linear_range(self) -> int:
        """The number of work-items in the group."""
        return self._local.get_linear_range()

    def get_group(self) -> Group:
        """This work-item's work-group."""
        return self._group

    def get_sub_group(self) -> SubGroup:
        """This work-item's sub-group."""
        return SubGroup(self._local)

    @property
    def dimensions(self) -> int:
        """The launch's number of dimensions."""
        return self._global.dimensions

    get_id, get_linear_id = get_global_id, get_global_linear_id
    get_range, get_linear_range = get_global_range, get_global_linear_range

    def __repr__(self) -> str:
        return f"<NdItem {self._global._id}: local {self._local._id} in {self._group}>"
