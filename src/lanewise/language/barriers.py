"""Where work-items wait for each other."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np

from lanewise.ir.nodes import Scope
from lanewise.language.items import Group, SubGroup
from lanewise.language.memory import MemoryScope
from lanewise.language.running import work_item

_Value = TypeVar("_Value")


def group_barrier(
    group: Group | SubGroup, fence_scope: MemoryScope = MemoryScope.WORK_GROUP
) -> None:
    """Waits until every live work-item of `group` is here, and shows each what the others wrote.

    A work-item that has returned is not waited for. All the others must reach this same barrier,
    in the same trip of any loop around it.

    Args:
        group: The work-group or sub-group.
        fence_scope: A wider scope than the group's also orders memory for work-items outside it,
            as `atomic_fence` does.

    Raises:
        BarrierError: If only some of the live work-items arrive. GPUs need not notice.
    """
    work_item("group_barrier").meet(Scope.SUB_GROUP if isinstance(group, SubGroup) else Scope.GROUP)


def barrier() -> None:
    """`group_barrier` for the running work-item's work-group."""
    work_item("barrier").meet(Scope.GROUP)


def sub_group_barrier() -> None:
    """`group_barrier` for the running work-item's sub-group."""
    work_item("sub_group_barrier").meet(Scope.SUB_GROUP)


def shuffle(value: _Value, lane: int) -> _Value:
    """The `value` that the work-item at position `lane` of this sub-group passed.

    The result is zero if no live work-item is there. The sub-group must arrive as it would at a
    barrier, but memory is not ordered.
    """
    values = work_item("shuffle").meet(Scope.SUB_GROUP, value)
    return values[lane] if lane in values else _zero(value)


def _zero(like: Any) -> Any:
    if isinstance(like, tuple):
        return getattr(like, "_make", tuple)(map(_zero, like))
    return np.zeros((), like.dtype)[()] if isinstance(like, np.generic) else type(like)()
