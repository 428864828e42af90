"""The link from the kernel language to the work-item that device `python` is running."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Protocol

import numpy as np

from lanewise.errors import LaunchError
from lanewise.ir.nodes import Scope
from lanewise.language.items import Item, NdItem


class WorkItem(Protocol):
    """What the language needs of a running work-item."""

    item: Item | NdItem

    def meet(self, scope: Scope, value: Any = None) -> dict[int, Any]:
        """Waits for the scope's live work-items. Returns their values by position in it."""

    def shared(self, make: Callable[[], np.ndarray]) -> np.ndarray:
        """The group's array for the calling line, which the first to ask for it makes."""


running: ContextVar[WorkItem | None] = ContextVar("work_item", default=None)


def work_item(caller: str) -> WorkItem:
    """The running work-item, on behalf of the function named `caller`."""
    found = running.get()
    if found is None:
        raise LaunchError(
            f"`{caller}` was called outside a kernel",
            help="call it from a kernel or a device function, and launch the kernel with "
            "`kernel[global_size, local_size](...)` or `call_kernel`",
        )
    return found


def current_item() -> Any:
    """The running work-item: an `Item` under a `Range`, an `NdItem` under an `NdRange`.

    It is the kernel's first argument, for device functions that are not passed it.
    """
    return work_item("current_item").item
