"""The names that a kernel may use.

The front end recognises these objects and never runs them. Their bodies are what they mean in
plain Python, which is how device `python` runs a kernel.
"""

from lanewise.language.atomics import (
    AtomicRef,
    atomic_add,
    atomic_and,
    atomic_compare_exchange,
    atomic_exchange,
    atomic_fence,
    atomic_load,
    atomic_max,
    atomic_min,
    atomic_or,
    atomic_store,
    atomic_sub,
    atomic_xor,
)
from lanewise.language.barriers import barrier, group_barrier, shuffle, sub_group_barrier
from lanewise.language.gradients import detach, with_slope
from lanewise.language.items import Group, Item, NdItem, SubGroup
from lanewise.language.memory import (
    AddressSpace,
    LocalAccessor,
    MemoryOrder,
    MemoryScope,
    PrivateArray,
    local_array,
    private_array,
)
from lanewise.language.ranges import NdRange, Range, prange
from lanewise.language.running import current_item
from lanewise.language.scalars import bitcast, clz, ctz, fma, popcount

__all__ = [
    "AddressSpace",
    "AtomicRef",
    "Group",
    "Item",
    "LocalAccessor",
    "MemoryOrder",
    "MemoryScope",
    "NdItem",
    "NdRange",
    "PrivateArray",
    "Range",
    "SubGroup",
    "atomic_add",
    "atomic_and",
    "atomic_compare_exchange",
    "atomic_exchange",
    "atomic_fence",
    "atomic_load",
    "atomic_max",
    "atomic_min",
    "atomic_or",
    "atomic_store",
    "atomic_sub",
    "atomic_xor",
    "barrier",
    "bitcast",
    "clz",
    "ctz",
    "current_item",
    "detach",
    "fma",
    "group_barrier",
    "local_array",
    "popcount",
    "prange",
    "private_array",
    "shuffle",
    "sub_group_barrier",
    "with_slope",
]
