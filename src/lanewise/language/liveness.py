"""What library code may know about the work-items around it."""

from typing import Any

import numpy as np

from lanewise.ir.nodes import Scope
from lanewise.language.running import work_item


def items_may_return() -> bool:
    """Whether a work-item may have left the kernel. Compiled code knows this as a constant."""
    return True


def ballot(flag: bool) -> Any:
    """A uint32 with a bit set for each live work-item of this sub-group whose `flag` is true."""
    flags = work_item("a collective").meet(Scope.SUB_GROUP, flag)
    return np.uint32(sum(1 << lane for lane, is_set in flags.items() if is_set))
