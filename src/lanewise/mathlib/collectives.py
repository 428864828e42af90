"""SYCL's functions over a work-group or a sub-group.

Every live work-item of the group must make the same call, as with a barrier. Those that have
returned take no part.

A note on order. Within a sub-group, values are combined as a balanced tree, or one after another
if some of it has returned. The sub-groups' totals are then combined from first to last. Operands
never change sides, so an operator need only be associative, and floats give the same bits on every
device.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend.function import DeviceFunction, device_func
from lanewise.ir.nodes import SUB_GROUP_SIZE, Scope
from lanewise.language import (
    Group,
    SubGroup,
    atomic_store,
    barrier,
    ctz,
    current_item,
    local_array,
    popcount,
    shuffle,
)
from lanewise.language.liveness import ballot, items_may_return
from lanewise.language.running import work_item
from lanewise.mathlib.bits import bits_of

Operator = Callable[[Any, Any], Any]
#: The total of all, the total of those before this work-item, and whether there are any before it.
Totals = tuple[Any, Any, Any]

_TREE_DEPTH = SUB_GROUP_SIZE.bit_length() - 1
_SUMS = (operator.add, np.add)
_NEVER_FAIL = (*_SUMS, operator.mul, operator.and_, operator.or_, min, max, np.minimum, np.maximum)


class _CommonType(DeviceFunction):
    """In plain Python, `a[i] if i < n else 0` has a different type in different work-items."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        group, x = args
        scope = Scope.SUB_GROUP if isinstance(group, SubGroup) else Scope.GROUP
        return np.result_type(*work_item("a collective").meet(scope, x).values()).type(x)


@_CommonType
def _typed(group: Group | SubGroup, x: Any) -> Any:
    """`x` in the type that the whole group agrees on."""
    if isinstance(x, tuple):
        raise CompileError("a collective takes a number, not a tuple", help="call it for each part")
    return type(x)(x)


@device_func
def live_lanes() -> Any:
    """A uint32 with a bit set for each live work-item of this sub-group. All of them must ask."""
    return ballot(True)


@device_func
def _sub_group_count() -> Any:
    return (current_item().get_local_linear_range() + SUB_GROUP_SIZE - 1) // SUB_GROUP_SIZE


@device_func
def _by_tree(x: Any, op: Operator, is_whole: Any) -> Totals:
    """For a sub-group from which nobody has returned. In any other, the result means nothing."""
    item, total, before = current_item(), x, x
    lane, size = item.get_sub_group().get_local_linear_id(), item.get_sub_group().get_local_range()
    for step in range(_TREE_DEPTH):
        # Every lane of the neighbouring block of `width` lanes holds that block's total.
        width = 1 << step
        source, present = lane ^ width, is_whole
        if item.get_local_linear_range() % SUB_GROUP_SIZE:
            source, present = min(source, size - 1), present & ((source & -width) < size)
        other = shuffle(total, source)
        if present:
            upper = lane & width != 0
            total = type(x)(op(other if upper else total, total if upper else other))
            if upper:
                before = type(x)(op(other, before)) if lane & (width - 1) else other
    return total, before, lane > 0


@device_func
def _in_turn(zero: Any, op: Operator, count: int, mine: Any, fetch: Any) -> Totals:
    """Combines the values that are there from first to last. `fetch(k)` is (is there, value)."""
    total, before, follows, started = zero, zero, False, False
    for other in range(count):
        present, value = fetch(other)
        if other == mine:
            before, follows = total, started
        if present:
            total, started = type(zero)(op(total, value)) if started else value, True
    return total, before, follows


@device_func
def _across_lanes(x: Any, op: Operator) -> Totals:
    if not items_may_return():
        return _by_tree(x, op, True)
    lanes, live = current_item().get_sub_group(), live_lanes()
    is_whole, mine = popcount(live) == lanes.get_local_range(), lanes.get_local_linear_id()
    # A user's operator must not see the zeros that stand for missing lanes, since it could fail.
    by_tree = _by_tree(x, op, _is_one_of(op, *_NEVER_FAIL) or is_whole)
    # No trips, rather than a branch, which on OpenCL would need many more barriers.
    trips = 0 if is_whole else SUB_GROUP_SIZE
    in_turn = _in_turn(type(x)(0), op, trips, mine, lambda k: (live >> k & 1 != 0, shuffle(x, k)))
    total, before = by_tree[:2] if is_whole else in_turn[:2]
    return total, before, ctz(live) < mine


@device_func
def _live_sub_groups(mark: Any) -> Any:
    """Gives an array that, after the next barrier, holds each live sub-group's `mark` or zero."""
    marks = local_array(_sub_group_count(), np.uint32)
    for other in range(len(marks)):  # a sub-group that has gone cannot clear its own entry
        atomic_store(marks, other, 0)
    barrier()
    atomic_store(marks, current_item().get_sub_group().get_group_linear_id(), mark)
    return marks


@device_func
def _across(group: Group | SubGroup, x: Any, op: Operator) -> Totals:
    total, before, follows = _across_lanes(x, op)
    if isinstance(group, SubGroup) or _sub_group_count() == 1:
        return total, before, follows
    mine = current_item().get_sub_group().get_group_linear_id()
    totals, zero = local_array(_sub_group_count(), type(x)), type(x)(0)
    barrier()  # in a loop, others may still be reading the last trip's
    marks = _live_sub_groups(1) if items_may_return() else None
    if not follows:
        totals[mine] = total
    barrier()

    def fetch(other: int) -> tuple[Any, Any]:
        return (True, totals[other]) if marks is None or marks[other] else (False, zero)

    total, earlier, are_earlier = _in_turn(zero, op, len(totals), mine, fetch)
    if are_earlier:
        before = type(x)(op(earlier, before)) if follows else earlier
    return total, before, follows | are_earlier


@device_func
def _is_one_of(op: Operator, *known: Any) -> bool:
    return any(op is other for other in known)


@device_func
def _operands(group: Group | SubGroup, x: Any, op: Any, init: Any) -> tuple[Any, Operator, Any]:
    """Puts `x` in the type of the result: a sum of bools counts them, and `init` can widen it."""
    if isinstance(op, (int, float, complex, np.generic)):  # SYCL's order
        op, init = operator.add if init is None else init, op
    x = _typed(group, x)
    if _is_one_of(op, *_SUMS) and isinstance(x, np.bool):
        x = np.int64(x)
    if _is_one_of(op, np.logical_and, np.logical_or, np.logical_xor):  # a lone `x` meets no `op`
        x = type(x)(x != 0)
    return x if init is None else type(np.add(x, init))(x), op, init


@device_func
def _identity(op: Operator, like: Any) -> Any:
    kind = type(like)
    if _is_one_of(
        op, *_SUMS, operator.or_, np.bitwise_or, operator.xor, np.bitwise_xor, np.logical_or
    ):
        return kind(0)
    if _is_one_of(op, operator.mul, np.multiply, np.logical_and):
        return kind(1)
    if _is_one_of(op, operator.and_, np.bitwise_and):
        return ~kind(0)
    if not _is_one_of(op, min, np.minimum, np.fmin, max, np.maximum, np.fmax):
        raise CompileError(
            "an exclusive scan with your own operator needs `init`",
            help="pass the result for the first work-item as `init=`",
        )
    least = _is_one_of(op, max, np.maximum, np.fmax)
    if isinstance(like, np.floating):
        return kind(-math.inf if least else math.inf)
    if isinstance(like, np.bool):
        return kind(not least)
    return kind(np.iinfo(kind).min if least else np.iinfo(kind).max)


@device_func
def reduce_over_group(
    group: Group | SubGroup, x: Any, op: Any = operator.add, init: Any = None
) -> Any:
    """The `x` of all live work-items of `group`, combined by `op`. Each of them gets the result.

    Args:
        group: A work-group or a sub-group.
        x: A number. The result has its type, except that a sum of bools is an int64.
        op: An associative function of two numbers: `operator.add`, `min`, a lambda...
        init: A value that is combined once, before all the others. As in SYCL, it may also be
            passed before `op`.
    """
    x, op, init = _operands(group, x, op, init)
    total = _across(group, x, op)[0]
    return total if init is None else type(x)(op(init, total))


@device_func
def inclusive_scan_over_group(
    group: Group | SubGroup, x: Any, op: Any = operator.add, init: Any = None
) -> Any:
    """As `reduce_over_group`, over the work-items up to this one in order of linear local id."""
    x, op, init = _operands(group, x, op, init)
    _, before, follows = _across(group, x, op)
    result = type(x)(op(before, x)) if follows else x
    return result if init is None else type(x)(op(init, result))


@device_func
def exclusive_scan_over_group(
    group: Group | SubGroup, x: Any, op: Any = operator.add, init: Any = None
) -> Any:
    """As `inclusive_scan_over_group`, without this work-item's own `x`.

    The first work-item gets `init`, or else the identity of `op`. An operator of your own has no
    known identity, so it needs `init`.
    """
    x, op, init = _operands(group, x, op, init)
    _, before, follows = _across(group, x, op)
    if init is None:
        return before if follows else _identity(op, x)
    return type(x)(op(init, before)) if follows else type(x)(init)


@device_func
def any_of_group(
    group: Group | SubGroup, x: Any, predicate: Callable[[Any], Any] | None = None
) -> Any:
    """Whether `x`, or `predicate(x)`, is true in some live work-item of `group`."""
    return reduce_over_group(group, bool(x if predicate is None else predicate(x)), operator.or_)


@device_func
def all_of_group(
    group: Group | SubGroup, x: Any, predicate: Callable[[Any], Any] | None = None
) -> Any:
    """Whether `x`, or `predicate(x)`, is true in every live work-item of `group`."""
    return reduce_over_group(group, bool(x if predicate is None else predicate(x)), operator.and_)


@device_func
def none_of_group(
    group: Group | SubGroup, x: Any, predicate: Callable[[Any], Any] | None = None
) -> Any:
    """Whether `x`, or `predicate(x)`, is false in every live work-item of `group`."""
    return not any_of_group(group, x, predicate)


@device_func
def _linear(group: Group | SubGroup, local_id: Any) -> Any:
    if not isinstance(local_id, tuple):
        return local_id
    if len(local_id) != group.dimensions:
        raise CompileError(
            "this local id does not fit the group's dimensions",
            help="pass an index for each dimension, or one linear id",
        )
    linear, inside = 0, True
    for dim, index in enumerate(local_id):
        linear = linear * group.get_local_range(dim) + index
        inside &= 0 <= index < group.get_local_range(dim)
    return linear if inside else -1


@device_func
def select_from_group(group: Group | SubGroup, x: Any, local_id: int | tuple[int, ...]) -> Any:
    """The `x` of the work-item at `local_id`, or zero if no live one is there.

    `local_id` is linear, or has an index for each dimension. Each work-item may name another.
    """
    x, source = _typed(group, x), _linear(group, local_id)
    if isinstance(group, SubGroup) or _sub_group_count() == 1:
        return shuffle(x, source)
    values = local_array(group.get_local_linear_range(), type(x))
    barrier()
    lanes = _live_sub_groups(live_lanes()) if items_may_return() else None
    values[group.get_local_linear_id()] = x
    barrier()
    present = 0 <= source < len(values)
    if lanes is not None and present:
        present = (lanes[source // SUB_GROUP_SIZE] >> source % SUB_GROUP_SIZE) & 1 != 0
    return values[source] if present else type(x)(0)


@device_func
def group_broadcast(group: Group | SubGroup, x: Any, local_id: int | tuple[int, ...] = 0) -> Any:
    """The `x` of the work-item at `local_id`, which must lie in `group`; zero if it returned."""
    source = _linear(group, local_id)
    assert 0 <= source < group.get_local_linear_range(), "a broadcast from outside the group"
    return select_from_group(group, x, source)


@device_func
def shift_group_left(group: Group | SubGroup, x: Any, delta: int = 1) -> Any:
    """The `x` of the work-item `delta` places after this one, or zero if no live one is there."""
    return select_from_group(group, x, group.get_local_linear_id() + delta)


@device_func
def shift_group_right(group: Group | SubGroup, x: Any, delta: int = 1) -> Any:
    """The `x` of the work-item `delta` places before this one, or zero if no live one is there."""
    return select_from_group(group, x, group.get_local_linear_id() - delta)


@device_func
def permute_group_by_xor(group: Group | SubGroup, x: Any, mask: int) -> Any:
    """The `x` of the work-item whose linear local id is this one's xor `mask`, or zero."""
    return select_from_group(group, x, group.get_local_linear_id() ^ mask)


@device_func
def _require_sub_group(group: Any) -> None:
    if not isinstance(group, SubGroup):
        raise CompileError(
            "a mask has a bit for each work-item of a sub-group, and this is no sub-group",
            help="pass `item.get_sub_group()`",
        )


@device_func
def group_ballot(group: SubGroup, x: Any) -> Any:
    """A uint32 with the bit of each live work-item of a sub-group set if its `x` is true."""
    _require_sub_group(group)
    return ballot(bool(x))


@device_func
def group_match(group: SubGroup, x: Any) -> Any:
    """A uint32 with a bit for each live work-item of a sub-group whose `x` has the same bits."""
    _require_sub_group(group)
    mine, same = bits_of(_typed(group, x)), np.uint32(0)
    for lane in range(SUB_GROUP_SIZE):
        same |= np.uint32(shuffle(mine, lane) == mine) << np.uint32(lane)
    return same & live_lanes()
