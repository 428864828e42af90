"""Shuffles, votes and matches. A warp is a sub-group, so it is 32 wide on every device.

Our sub-group functions need every live work-item. If a kernel passes a mask that may name fewer,
`divergence.reconverge` makes each of them act among the threads that reach it.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from lanewise.compat.cuda.dialect import compilation
from lanewise.compat.cuda.divergence import NEXT_MASK
from lanewise.compat.cuda.threads import lane
from lanewise.frontend.context import Context
from lanewise.frontend.function import device_func
from lanewise.frontend.intrinsics.table import function
from lanewise.frontend.values import Scalar, kind, known_int
from lanewise.ir.nodes import SUB_GROUP_SIZE
from lanewise.language import current_item, shuffle, sub_group_barrier
from lanewise.mathlib.collectives import group_ballot, group_match, live_lanes

__all__ = [
    "activemask",
    "all_sync",
    "any_sync",
    "ballot_sync",
    "eq_sync",
    "lanemask_lt",
    "match_all_sync",
    "match_any_sync",
    "shfl_down_sync",
    "shfl_sync",
    "shfl_up_sync",
    "shfl_xor_sync",
    "syncwarp",
]

_FULL = 2**SUB_GROUP_SIZE - 1
_LAST = SUB_GROUP_SIZE - 1  # the hardware reads only these bits of a lane's number


def _members(mask: Any) -> Any:
    """The mask as a uint32."""
    return np.uint32(int(mask) & _FULL)


@function(_members)
def _note_mask(context: Context, mask: Any) -> Scalar:
    context.integer(mask, "a warp's mask")
    members = context.convert(mask, kind("uint32"))
    compilation().has_masks |= known_int(members) != _FULL
    return members


def _arrive(mask: Any) -> Any:
    """`_members`, at the start of a function that waits for them."""
    return _members(mask)


@function(_arrive)
def _mark_arrival(context: Context, mask: Any) -> Scalar:
    members = _note_mask(context, mask)
    context.store(NEXT_MASK, None, members.leaf)
    return members


@device_func
def activemask() -> Any:
    return _members(live_lanes())


@device_func
def lanemask_lt() -> Any:
    return np.uint32((1 << lane()) - 1)


@device_func
def syncwarp(mask: Any = _FULL) -> None:
    _arrive(mask)
    sub_group_barrier()


@device_func
def shfl_sync(mask: Any, value: Any, src_lane: Any) -> Any:
    _arrive(mask)
    return shuffle(value, int(src_lane) & _LAST)


@device_func
def shfl_up_sync(mask: Any, value: Any, delta: Any) -> Any:
    source = lane() - (np.int64(delta) & _LAST)
    return shfl_sync(mask, value, source if source >= 0 else lane())


@device_func
def shfl_down_sync(mask: Any, value: Any, delta: Any) -> Any:
    source = lane() + (np.int64(delta) & _LAST)
    return shfl_sync(mask, value, source if source <= _LAST else lane())


@device_func
def shfl_xor_sync(mask: Any, value: Any, lane_mask: Any) -> Any:
    return shfl_sync(mask, value, lane() ^ np.int64(lane_mask))


@device_func
def _votes(mask: Any, predicate: Any) -> Any:
    return _arrive(mask) & group_ballot(current_item().get_sub_group(), predicate)


@device_func
def ballot_sync(mask: Any, predicate: Any) -> Any:
    return np.int32(_votes(mask, predicate))


@device_func
def any_sync(mask: Any, predicate: Any) -> Any:
    return _votes(mask, predicate) != 0


@device_func
def all_sync(mask: Any, predicate: Any) -> Any:
    return _votes(mask, not predicate) == 0


@device_func
def eq_sync(mask: Any, predicate: Any) -> Any:
    votes, voters = _votes(mask, predicate), live_lanes() & _members(mask)
    return (votes == 0) | (votes == voters)


@device_func
def match_any_sync(mask: Any, value: Any) -> Any:
    return np.int32(_arrive(mask) & group_match(current_item().get_sub_group(), value))


@device_func
def match_all_sync(mask: Any, value: Any) -> Any:
    same = match_any_sync(mask, value)
    agree = same == np.int32(live_lanes() & _members(mask))
    return same if agree else np.int32(0), agree
