"""SYCL's functions over a work-group or a sub-group.

Every live work-item of the group must make the same call, as with a barrier. Those that have
returned take no part.

A note on order. Within a sub-group, values are combined as a balanced tree over the 32 lanes, from
which absent lanes are left out. The sub-groups' totals are then combined from first to last.
Operands never change sides, so an operator need only be associative, and floats give the same bits
on every device.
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
    shuffle,
)
from lanewise.language.liveness import items_may_return
from lanewise.language.running import work_item

Operator = Callable[[Any, Any], Any]

_WIDTHS = (1, 2, 4, 8, 16)
_ALL_LANES = 2**SUB_GROUP_SIZE - 1
_SUMS = (operator.add, np.add)


class _CommonType(DeviceFunction):
    """In plain Python, `a[i] if i < n else 0` has a different type in different work-items."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        group, x = args
        scope = Scope.SUB_GROUP if isinstance(group, SubGroup) else Scope.GROUP
        return np.result_type(*work_item("a collective").meet(scope, x).values()).type(x)


@_CommonType
def _typed(group: Group | SubGroup, x: Any) -> Any:
    """`x` in the type that the whole group agrees on."""
    return type(x)(x)


@device_func
def _lane() -> Any:
    return current_item().get_local_linear_id() % SUB_GROUP_SIZE


@device_func
def _live_lanes() -> Any:
    """A uint32 with a bit for each live lane of this sub-group, or None if all must be live."""
    item, lane = current_item(), _lane()
    if not items_may_return():
        if item.get_local_linear_range() % SUB_GROUP_SIZE == 0:
            return None
        return np.uint32((1 << item.get_sub_group().get_local_linear_range()) - 1)
    live = np.uint32(1 << lane)
    for width in _WIDTHS:
        live |= shuffle(live, lane ^ width)
    if live != _ALL_LANES:  # then it holds in every lane, and a missing lane may have hidden others
        for other in range(SUB_GROUP_SIZE):
            live |= shuffle(live, other)
    return live


@device_func
def _is_first(live: Any) -> Any:
    return _lane() == (0 if live is None else ctz(live))


@device_func
def _sub_group_count() -> Any:
    return (current_item().get_local_linear_range() + SUB_GROUP_SIZE - 1) // SUB_GROUP_SIZE


@device_func
def _publish_lanes(live: Any) -> Any:
    """Starts to share each sub-group's live lanes, which can be read after the next barrier.

    It also waits for the readers of the trip before. Gives None if no work-item can be missing.
    """
    barrier()
    if not items_may_return():
        return None
    lanes = local_array(_sub_group_count(), np.uint32)
    if _is_first(live):  # a sub-group that has gone cannot clear its own entry
        for other in range(len(lanes)):
            atomic_store(lanes, other, 0)
    barrier()
    if _is_first(live):
        lanes[current_item().get_sub_group().get_group_linear_id()] = live
    return lanes


@device_func
def _across_lanes(x: Any, op: Operator, live: Any) -> tuple[Any, Any, Any]:
    """The sub-group's total, the total of the lanes before this one, and whether there are any."""
    lane, total, before, follows = _lane(), x, x, False
    for width in _WIDTHS:
        # Every live lane of the neighbouring block of `width` lanes holds that block's total.
        source, present = lane ^ width, True
        if live is not None:
            start = source & -width
            neighbours = (live >> np.uint32(start)) & ((1 << width) - 1)
            source, present = start + ctz(neighbours), neighbours != 0
        other = shuffle(total, source)
        if present:
            upper = lane & width != 0
            total = type(x)(op(other if upper else total, total if upper else other))
            if upper:
                before, follows = type(x)(op(other, before)) if follows else other, True
    return total, before, follows


@device_func
def _across(group: Group | SubGroup, x: Any, op: Operator) -> tuple[Any, Any, Any]:
    """As `_across_lanes`, for either kind of group."""
    live = _live_lanes()
    total, before, follows = _across_lanes(x, op, live)
    if isinstance(group, SubGroup) or _sub_group_count() == 1:
        return total, before, follows
    mine = current_item().get_sub_group().get_group_linear_id()
    totals = local_array(_sub_group_count(), type(x))
    lanes = _publish_lanes(live)
    if _is_first(live):
        totals[mine] = total
    barrier()
    started = False
    for other in range(len(totals)):
        if lanes is None or lanes[other] != 0:
            if other == mine and started:
                before, follows = type(x)(op(total, before)) if follows else total, True
            total, started = type(x)(op(total, totals[other])) if started else totals[other], True
    return total, before, follows


@device_func
def _operand(group: Group | SubGroup, x: Any, op: Operator, init: Any) -> Any:
    """`x` in the type of the result: a sum of bools counts them, and `init` can widen it."""
    x = _typed(group, x)
    if op in _SUMS and isinstance(x, np.bool):
        x = np.int64(x)
    return x if init is None else type(np.add(x, init))(x)


@device_func
def _identity(op: Operator, like: Any) -> Any:
    kind = type(like)
    if op in (*_SUMS, operator.or_, np.bitwise_or, operator.xor, np.bitwise_xor, np.logical_or):
        return kind(0)
    if op in (operator.mul, np.multiply, np.logical_and):
        return kind(1)
    if op in (operator.and_, np.bitwise_and):
        return ~kind(0)
    if op not in (min, np.minimum, np.fmin, max, np.maximum, np.fmax):
        raise CompileError(
            "an exclusive scan with your own operator needs `init`",
            help="pass the result for the first work-item as `init=`",
        )
    least = op in (max, np.maximum, np.fmax)
    if isinstance(like, np.floating):
        return kind(-math.inf if least else math.inf)
    if isinstance(like, np.bool):
        return kind(not least)
    return kind(np.iinfo(kind).min if least else np.iinfo(kind).max)


@device_func
def reduce_over_group(
    group: Group | SubGroup, x: Any, op: Operator = operator.add, init: Any = None
) -> Any:
    """The `x` of all live work-items of `group`, combined by `op`. Each of them gets the result.

    Args:
        group: A work-group or a sub-group.
        x: A number. The result has its type, except that a sum of bools is an int64.
        op: An associative function of two numbers: `operator.add`, `min`, a lambda...
        init: A value that is combined once, before all the others.
    """
    x = _operand(group, x, op, init)
    total = _across(group, x, op)[0]
    return total if init is None else type(x)(op(init, total))


@device_func
def inclusive_scan_over_group(
    group: Group | SubGroup, x: Any, op: Operator = operator.add, init: Any = None
) -> Any:
    """As `reduce_over_group`, over the work-items up to this one in order of linear local id."""
    x = _operand(group, x, op, init)
    _, before, follows = _across(group, x, op)
    result = type(x)(op(before, x)) if follows else x
    return result if init is None else type(x)(op(init, result))


@device_func
def exclusive_scan_over_group(
    group: Group | SubGroup, x: Any, op: Operator = operator.add, init: Any = None
) -> Any:
    """As `inclusive_scan_over_group`, without this work-item's own `x`.

    The first work-item gets `init`, or else the identity of `op`. An operator of your own has no
    known identity, so it needs `init`.
    """
    x = _operand(group, x, op, init)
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
    lanes = _publish_lanes(_live_lanes())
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
