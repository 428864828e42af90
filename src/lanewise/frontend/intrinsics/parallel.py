"""Work-items and groups, local and private arrays, barriers and atomics."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from lanewise import language
from lanewise.errors import CompileError
from lanewise.frontend import arrays, operators, sequences
from lanewise.frontend.context import Context, tested
from lanewise.frontend.intrinsics.numeric import element_type
from lanewise.frontend.intrinsics.table import (
    FUNCTIONS,
    METHODS,
    Rule,
    constant,
    function,
    getter,
    method,
)
from lanewise.frontend.values import (
    INT64,
    STRONG,
    Compound,
    Scalar,
    View,
    describe,
    has_tag,
    kind,
    known_int,
    retuple,
)
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import SUB_GROUP_SIZE, AtomicKind, IdKind, Order, Scope
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.language import (
    AddressSpace,
    AtomicRef,
    Group,
    Item,
    MemoryOrder,
    MemoryScope,
    NdItem,
    SubGroup,
    liveness,
)

#: The names of local and private arrays until they are assigned to a variable.
UNNAMED = {"local_array": ir.Space.LOCAL, "private_array": ir.Space.PRIVATE}

_RELAXED, _DEVICE = MemoryOrder.RELAXED, MemoryScope.DEVICE
_ORDERS = {order: Order.__members__.get(order.name, Order.ACQUIRE) for order in MemoryOrder}
_SCOPES = {
    **dict.fromkeys([MemoryScope.WORK_ITEM, MemoryScope.SUB_GROUP], Scope.SUB_GROUP),
    MemoryScope.WORK_GROUP: Scope.GROUP,
    **dict.fromkeys([MemoryScope.DEVICE, MemoryScope.SYSTEM], Scope.DEVICE),
}

#: What arithmetic on bools is in NumPy.
_ON_BOOLS = {
    AtomicKind.ADD: AtomicKind.OR,
    AtomicKind.MAX: AtomicKind.OR,
    AtomicKind.MIN: AtomicKind.AND,
}

#: Gives an id or an extent for each dimension.
Axes = Callable[[Context], Sequence[ir.Value]]


@function(language.current_item)
def current_item(context: Context) -> Compound:
    return Compound(Item if context.signature.local_size is None else NdItem)


function(liveness.items_may_return)(lambda context: context.kernel_returns)


@function(liveness.ballot)
def _ballot(context: Context, flag: Any) -> Scalar:
    context.need_groups("a sub-group")
    return Scalar(kind("uint32"), context.ballot(context.convert(flag, kind("bool")).leaf))


def _global_range(context: Context) -> list[ir.Value]:
    return [ir.global_size(dim) for dim in range(context.signature.ndim)]


def _local_range(context: Context) -> list[ir.Value]:
    return [ir.Const(I64, extent) for extent in context.need_groups("a group's size")]


def _group_range(context: Context) -> list[ir.Value]:
    return list(
        map(partial(context.apply, Prim.FLOOR_DIV), _global_range(context), _local_range(context))
    )


def _ids(which: IdKind, context: Context) -> list[ir.Value]:
    if which is not IdKind.GLOBAL:
        context.need_groups(f"a {which.name.lower()} id")
    return [ir.Id(which, dim) for dim in range(context.signature.ndim)]


_local_id, _group_id = partial(_ids, IdKind.LOCAL), partial(_ids, IdKind.GROUP)


def _global_id(context: Context) -> list[ir.Value]:
    if context.signature.local_size is None:
        return _ids(IdKind.GLOBAL, context)
    parts = _local_id(context), _group_id(context), _local_range(context)
    return list(map(partial(arrays.advance, context), *parts))


def _linear(context: Context, ids: Axes, extents: Axes) -> ir.Value:
    linear, *rest = ids(context)
    for at, extent in zip(rest, extents(context)[1:], strict=True):
        linear = arrays.advance(context, at, linear, extent)
    return linear


def _item_number(context: Context) -> ir.Value:
    return _linear(context, _local_id, _local_range)


def _lane(context: Context) -> list[ir.Value]:
    return [context.apply(Prim.MOD, _item_number(context), SUB_GROUP_SIZE)]


def _lanes(context: Context) -> list[ir.Value]:
    size = math.prod(context.need_groups("a sub-group"))
    if size % SUB_GROUP_SIZE == 0:
        return [ir.Const(I64, SUB_GROUP_SIZE)]
    before = context.apply(Prim.MUL, _sub_group_id(context)[0], SUB_GROUP_SIZE)
    return [context.apply(Prim.MIN, context.apply(Prim.SUB, size, before), SUB_GROUP_SIZE)]


def _sub_group_id(context: Context) -> list[ir.Value]:
    return [context.apply(Prim.FLOOR_DIV, _item_number(context), SUB_GROUP_SIZE)]


def _sub_group_range(context: Context) -> list[ir.Value]:
    return [ir.Const(I64, -(-math.prod(context.need_groups("a sub-group")) // SUB_GROUP_SIZE))]


def _along(
    axes: Axes, context: Context, owner: Compound, dim: Any = None, *, idx: Any = None
) -> Any:
    values, dim = axes(context), idx if dim is None else dim
    if dim is None and owner.tag is not SubGroup:
        raise CompileError("this method needs a dimension", help="pass one: 0 is the first")
    dim = 0 if dim is None else dim
    if not 0 <= (known_int(dim) or 0) < len(values):
        raise CompileError(
            f"there is no dimension {known_int(dim)}: this {owner.tag.__name__} has {len(values)}",
            help="launch over a range with more dimensions, such as Range(rows, columns)",
        )
    return sequences.subscript(context, tuple(Scalar(INT64, v) for v in values), dim, "dimensions")


def _add_methods(owners: Sequence[type], stem: str, ids: Axes, extents: Axes) -> None:
    """Adds `get_<stem>id`, `get_<stem>range` and their linear forms."""
    for owner in owners:
        method(owner, f"get_{stem}id")(partial(_along, ids))
        method(owner, f"get_{stem}range")(partial(_along, extents))
        method(owner, f"get_{stem}linear_id")(
            lambda context, _: Scalar(INT64, _linear(context, ids, extents))
        )
        method(owner, f"get_{stem}linear_range")(
            lambda context, _: Scalar(
                INT64, reduce(partial(context.apply, Prim.MUL), extents(context))
            )
        )


def _item_along(
    axes: Axes, context: Context, item: Compound, dim: Any = None, *, idx: Any = None
) -> Any:
    context.looks_past_dimension_0 |= known_int(idx if dim is None else dim) != 0
    return _along(axes, context, item, dim, idx=idx)


def _item_linear(rule: Rule, context: Context, item: Compound) -> Scalar:
    context.looks_past_dimension_0 = True
    return rule(context, item)


# An Item's own methods note what they are asked, since that decides what `kernel[a, b]` means.
_add_methods([Item, NdItem], "", _global_id, _global_range)
for _name, _axes in ("id", _global_id), ("range", _global_range):
    method(Item, f"get_{_name}")(partial(_item_along, _axes))
    method(Item, f"get_linear_{_name}")(partial(_item_linear, METHODS[Item, f"get_linear_{_name}"]))
# An Item has an NdItem's methods too, so that one that needs groups can say so.
_add_methods([Item, NdItem], "global_", _global_id, _global_range)
_add_methods([Item, NdItem, Group], "local_", _local_id, _local_range)
_add_methods([Group], "group_", _group_id, _group_range)
_add_methods([SubGroup], "local_", _lane, _lanes)
_add_methods([SubGroup], "group_", _sub_group_id, _sub_group_range)
method(SubGroup, "get_max_local_range")(partial(_along, lambda _: [ir.Const(I64, SUB_GROUP_SIZE)]))
getter(SubGroup, "dimensions")(lambda context, _: 1)
getter(SubGroup, "leader")(lambda context, _: tested(context.apply(Prim.EQ, *_lane(context), 0)))
getter(Group, "leader")(lambda context, _: tested(context.apply(Prim.EQ, _item_number(context), 0)))


def _group(cls: type, context: Context, item: Compound) -> Compound:
    context.need_groups(f"a {cls.__name__}")
    return Compound(cls)


for _owner in Item, NdItem:
    method(_owner, "get_group")(partial(_group, Group))
    method(_owner, "get_sub_group")(partial(_group, SubGroup))
for _cls in Item, NdItem, Group:
    getter(_cls, "dimensions")(lambda context, _: context.signature.ndim)


def _allocate(name: str, context: Context, shape: Any, dtype: Any) -> View:
    shape = constant(shape, "the shape")
    extents = [*shape] if isinstance(shape, tuple) else [shape]
    if not all(isinstance(extent, int | np.integer) and 0 < extent < 2**40 for extent in extents):
        raise CompileError(f"{shape} is not a valid shape", help="use integers from 1 to 2**40 - 1")
    element = element_type(context, dtype)
    space = UNNAMED[name]
    # The trips of an unrolled loop share a local array, as those of any other loop do.
    key = tuple(step for step in context.path if space is ir.Space.PRIVATE or type(step) is not int)
    return arrays.allocate(context, key, name, space, element, [*map(int, extents)])


@function(language.local_array)
def _local_array(context: Context, shape: Any, dtype: Any) -> View:
    context.need_groups("local memory")
    return _allocate("local_array", context, shape, dtype)


@function(language.private_array, language.PrivateArray)
def _private_array(context: Context, shape: Any, dtype: Any, fill_zeros: Any = False) -> View:
    view = _allocate("private_array", context, shape, dtype)
    context.emit(ir.Declare, buffer=view.first)
    fill = operators.test(context, fill_zeros)
    context.choose(fill, lambda: arrays.write(context, view, 0), lambda: None)
    return view


def _choice(value: Any, table: dict[Any, Any], role: str) -> Any:
    if (member := constant(value, role)) not in list(table):
        cls = type(next(iter(table))).__name__
        raise CompileError(f"{describe(value)} is not valid as {role}", help=f"pass a `{cls}`")
    return table[member]


def _barrier(scope: Scope, context: Context) -> None:
    context.need_groups("a barrier")
    context.barrier(scope)


FUNCTIONS[language.barrier] = partial(_barrier, Scope.GROUP)
FUNCTIONS[language.sub_group_barrier] = partial(_barrier, Scope.SUB_GROUP)


@function(language.group_barrier)
def _group_barrier(context: Context, group: Any, fence_scope: Any = MemoryScope.WORK_GROUP) -> None:
    if not has_tag(group, Group, SubGroup):
        raise CompileError(
            f"a barrier needs a group, and got {describe(group)}", help="pass `item.get_group()`"
        )
    wider = _choice(fence_scope, _SCOPES, "a memory scope") is Scope.DEVICE
    if wider:
        context.emit(ir.Fence, order=Order.RELEASE, scope=Scope.DEVICE)
    _barrier(Scope.GROUP if group.tag is Group else Scope.SUB_GROUP, context)
    if wider:
        context.emit(ir.Fence, order=Order.ACQUIRE, scope=Scope.DEVICE)


@function(language.shuffle)
def _shuffle(context: Context, value: Any, lane: Any) -> Any:
    context.need_groups("a shuffle")
    if isinstance(value := arrays.snapshot(context, value), tuple):
        return retuple(value, [_shuffle(context, item, lane) for item in value])
    source = context.integer(lane, "a lane")
    number = context.scalar(operators.number(context, value, "a shuffle"))
    return number.map(lambda part: context.shuffle(part, source))


def _ordering(order: Any, scope: Any) -> dict[str, Any]:
    return {
        "order": _choice(order, _ORDERS, "a memory order"),
        "scope": _choice(scope, _SCOPES, "a memory scope"),
    }


@function(language.atomic_fence)
def _fence(context: Context, memory_order: Any, memory_scope: Any) -> None:
    context.emit(ir.Fence, **_ordering(memory_order, memory_scope))


@function(AtomicRef)
def _atomic_ref(
    context: Context,
    ref: Any,
    index: Any,
    memory_order: Any = _RELAXED,
    memory_scope: Any = _DEVICE,
    address_space: Any = None,
) -> Compound:
    if not isinstance(ref, View):
        raise CompileError(
            f"an atomic needs an array, and got {describe(ref)}",
            help="pass the array and the index apart, as in `atomic_add(counts, i, 1)`",
        )
    element = arrays.locate(context, ref, index, ref.first.name)
    if element.shape or element.is_record:
        raise CompileError("an atomic works on one number", help="give an index for each axis")
    own = context.usable(kind(element.dtype))
    if own.is_complex or own.type is not element.first.type:
        raise CompileError(
            f"there are no atomics on {own}"
            + " in this record" * (own.type is not element.first.type),
            help="use a plain array of bools, integers or floats",
        )
    declared = "GENERIC"
    if address_space is not None:
        declared = _choice(address_space, {s: s.name for s in AddressSpace}, "an address space")
    for buffer in element.buffers.values():
        where = f"`{buffer.name}` is in {buffer.space.value} memory"
        if buffer.space not in (ir.Space.GLOBAL, ir.Space.LOCAL):
            raise CompileError(f"{where}, which has no atomics", help="use a global or local array")
        if declared not in ("GENERIC", buffer.space.name):
            raise CompileError(f"{where}, not {declared}", help="leave `address_space` out")
    _ordering(memory_order, memory_scope)
    return Compound(AtomicRef, element, memory_order, memory_scope)


def _atomic(context: Context, what: AtomicKind, ref: Compound, *values: Any) -> Any:
    element, order, scope = ref.items
    own = kind(element.dtype)
    what = _ON_BOOLS.get(what, what) if own.is_bool else what
    if not what.accepts(own.type):
        needed = "numbers" if own.is_bool else "integers"
        raise CompileError(
            f"atomic `{what.value}` needs {needed}, not {own}", help="use an integer array"
        )
    if what is not AtomicKind.LOAD:
        arrays.check_writable(context, element)
    numbers = [operators.number(context, value, "an atomic") for value in values]
    args = [element.offset, *(arrays.stored(context, number, element).leaf for number in numbers)]

    def access(buffer: ir.Buffer) -> Sequence[ir.Value]:
        return context.atomic(what, buffer, args, **_ordering(order, scope))

    results = arrays.in_buffer(context, element, access)
    return Scalar(own, *results) if results else None


def _ref_update(what: AtomicKind, context: Context, ref: Compound, val: Any) -> Any:
    element = kind(ref.items[0].dtype)
    typed = isinstance(val, Scalar) and val.kind.strength is STRONG
    if context.dialect.strict_atomics and typed and val.kind.is_float != element.is_float:
        raise CompileError(
            f"this AtomicRef holds {element}, and got {describe(val)}", help="cast the value"
        )
    return _atomic(context, what, ref, val)


def _update(
    what: AtomicKind,
    context: Context,
    array: Any,
    index: Any,
    value: Any,
    *,
    memory_order: Any = _RELAXED,
    memory_scope: Any = _DEVICE,
) -> Any:
    return _atomic(
        context, what, _atomic_ref(context, array, index, memory_order, memory_scope), value
    )


for _what in map(AtomicKind, ("add", "sub", "min", "max", "and", "or", "xor", "exchange", "store")):
    FUNCTIONS[getattr(language, f"atomic_{_what.value}")] = partial(_update, _what)
    _prefix = "" if _what in (AtomicKind.STORE, AtomicKind.EXCHANGE) else "fetch_"
    method(AtomicRef, _prefix + _what.value)(partial(_ref_update, _what))
method(AtomicRef, "load")(lambda context, ref: _atomic(context, AtomicKind.LOAD, ref))


@function(language.atomic_load)
def _load(
    context: Context,
    array: Any,
    index: Any,
    *,
    memory_order: Any = _RELAXED,
    memory_scope: Any = _DEVICE,
) -> Any:
    ref = _atomic_ref(context, array, index, memory_order, memory_scope)
    return _atomic(context, AtomicKind.LOAD, ref)


@function(language.atomic_compare_exchange)
def _compare_exchange(
    context: Context,
    array: Any,
    index: Any,
    expected: Any,
    desired: Any,
    *,
    memory_order: Any = _RELAXED,
    memory_scope: Any = _DEVICE,
) -> Any:
    ref = _atomic_ref(context, array, index, memory_order, memory_scope)
    return _atomic(context, AtomicKind.COMPARE_EXCHANGE, ref, expected, desired)


@method(AtomicRef, "compare_exchange")
def _ref_compare_exchange(
    context: Context, ref: Compound, expected_ref: Any, desired: Any, expected_idx: Any = 0
) -> Any:
    if not isinstance(expected_ref, View):
        raise CompileError(
            f"`expected_ref` must be an array, and is {describe(expected_ref)}",
            help="use `atomic_compare_exchange(array, index, expected, desired)` for a number",
        )
    place = arrays.locate(context, expected_ref, expected_idx, expected_ref.first.name)
    wanted = arrays.stored(context, operators.number(context, place, "an atomic"), ref.items[0])
    met = _atomic(context, AtomicKind.COMPARE_EXCHANGE, ref, wanted, desired)
    bits = [arrays.reinterpret(context, n.leaf, n.leaf.type.unsigned) for n in (met, wanted)]
    same = context.apply(Prim.EQ, *bits)
    context.choose(same, lambda: None, lambda: arrays.write(context, place, met))
    return tested(same)
