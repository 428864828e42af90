"""Arrays that a kernel made, where paths meet.

A view can name one of several buffers, so a branch needs nothing more. But a loop reuses the memory
of the arrays that its body makes, so one that outlives its trip is moved to a buffer of the join.

Small arrays are copied to such a buffer at any join, wherever they come from, since that leaves
plain values in registers. If `aliases` finds that the kernel could tell a copy from the original,
the kernel is translated again, and that join goes *by reference*.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

from lanewise.frontend.arrayvalues import elementwise, shapes
from lanewise.frontend.arrayvalues.ops import Alias, Reserve, Temporary, is_small, temporaries_of
from lanewise.frontend.context import ZERO, Context
from lanewise.frontend.values import Compound, Maybe, OneShot, View, Within, leaves, retuple
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.prims import Prim

#: The way to a view inside a value: a name or a number, then an index for each level of tuples.
Slot = tuple[object, ...]


def replace_views(value: Any, change: Callable[[Slot, View], View], slot: Slot) -> Any:
    if isinstance(value, View):
        return change(slot, value)
    if isinstance(value, Maybe):
        inner = replace_views(value.value, change, slot)
        return value if inner is value.value else type(value)(inner, value.assigned)
    if isinstance(value, OneShot):
        inner = replace_views(value.sequence, change, slot)
        is_same = inner is value.sequence
        return value if is_same else OneShot(value.cls, inner, value.place, value.count)
    if not isinstance(value, tuple | Compound):
        return value
    old = value.items if isinstance(value, Compound) else value
    new = [replace_views(item, change, (*slot, at)) for at, item in enumerate(old)]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return value
    return Compound(value.tag, *new) if isinstance(value, Compound) else retuple(value, new)


def views_in(values: Mapping[Any, Any]) -> dict[Slot, View]:
    found: dict[Slot, View] = {}
    for name, value in values.items():
        replace_views(value, found.setdefault, (name,))
    return found


def _replaced(values: Mapping[Any, Any], views: Mapping[Slot, View]) -> dict[Any, Any]:
    return {name: replace_views(x, views.get, (name,)) for name, x in values.items()}


def has_temporary(value: Any) -> bool:
    return any(map(temporaries_of, views_in({0: value}).values()))


def _common_small_shape(context: Context, one: View, other: View) -> shapes.Shape | None:
    """The shape of two different views that a copy in registers can stand for."""
    if one.dtype != other.dtype or len(one.shape) != len(other.shape):
        return None
    if not (temporaries_of(one) or temporaries_of(other)) or leaves(one) == leaves(other):
        return None
    if not all(map(partial(shapes.are_equal, context), one.shape, other.shape)):
        return None
    return next((view.shape for view in (one, other) if is_small(view.shape)), None)


def _with_lengths_of(context: Context, view: View, model: View | None) -> View:
    """The view, with the model's own lengths where they are equal, so that a join keeps them."""
    if model is None or len(model.shape) != len(view.shape) or model.shape == view.shape:
        return view
    pairs = zip(model.shape, view.shape, strict=True)
    shape = [old if shapes.are_equal(context, old, new) else new for old, new in pairs]
    return view.part(view.offset, shape, view.strides)


def _join_buffer(context: Context, join: object, like: View, shape: shapes.Shape) -> View:
    buffer = elementwise.new_temporary(context, like.dtype)
    buffer.join, buffer.name = join, next((x.name for x in temporaries_of(like)), buffer.name)
    buffer.origin = getattr(like.first, "origin", None)
    strides = shapes.dense_strides(context, shape, buffer.width)
    buffer.whole = elementwise.view_of(buffer, shape, strides)
    return buffer.whole


def move(context: Context, moves: Sequence[tuple[View, View]]) -> None:
    """Copies the second view of each pair to the first, all at once."""
    if not moves:
        return
    sources = [source.part(source.offset, to.shape, source.strides) for to, source in moves]
    copies = [elementwise.copy(context, source) for source in sources]
    origins = {to.first: [*source.buffers.values()] for to, source in moves}
    context.emit(Alias, sources=origins, is_join=True)
    for (to, _), copy in zip(moves, copies, strict=True):
        context.emit(Reserve, to.shape, buffer=to.first)
        elementwise.store(context, to, lambda _, new: new, [copy], is_move=True)


def at_branch(
    context: Context, arms: Sequence[list[ir.Op]], pairs: Sequence[Sequence[Any]]
) -> Sequence[Sequence[Any]]:
    """The pairs of values that two arms give, with each pair of small arrays copied to one."""
    join = context.path, context.span
    may_copy = join not in context.array_values.lessons.by_reference
    differing = {at: pair for at, pair in enumerate(pairs) if pair[0] is not pair[1]}
    sides = [{at: pair[side] for at, pair in differing.items()} for side in (0, 1)]
    left, right = views = [*map(views_in, sides)]
    joined: dict[Slot, View] = {}
    alike: dict[Slot, View] = {}
    for slot in filter(right.__contains__, left):
        shape = _common_small_shape(context, left[slot], right[slot]) if may_copy else None
        if shape is not None:
            joined[slot] = _join_buffer(context, join, left[slot], shape)
            context.emit(ir.Declare, buffer=joined[slot].first)
        elif all(isinstance(length, ir.Leaf) for length in left[slot].shape):
            alike[slot] = _with_lengths_of(context, right[slot], left[slot])
    if not (joined or alike):
        return pairs
    for ops, own in zip(arms, views, strict=True):
        with context.into(ops):
            move(context, [(to, own[slot]) for slot, to in joined.items()])
    first, second = _replaced(sides[0], joined), _replaced(sides[1], joined | alike)
    return [(first[at], second[at]) if at in first else pair for at, pair in enumerate(pairs)]


class CarriedArrays:
    """The arrays in the variables of one loop, through all the attempts at its body."""

    def __init__(self, context: Context, entry: dict[str, Any]) -> None:
        self._context, self._entry = context, entry
        self._join = context.path, context.span
        self._first_number = len(context.buffers)
        self._buffers: dict[object, View] = {}
        #: The slots that always hold a copy in their own buffer, even before the first trip.
        self._by_value: dict[Slot, View] = {}
        self._limits: dict[tuple[Slot, int], ir.Value] = {}  # for each slot and axis

    def _is_new(self, buffer: ir.Buffer) -> bool:
        return isinstance(buffer, Temporary) and buffer.number >= self._first_number

    def at_head(self, state: dict[str, Any]) -> dict[str, Any]:
        return _replaced(state, self._by_value) if self._by_value else state

    def assume_no_rise(self, state: dict[str, Any]) -> None:
        """Limits each carried length by its first value. `at_end` checks that trips keep to it."""
        rising, entries = self._context.array_values.lessons.rising, views_in(self._entry)
        for slot, view in views_in(state).items() if rising is not None else ():
            first = entries[slot].shape if slot in entries else ()
            for axis, (length, limit) in enumerate(zip(view.shape, first, strict=False)):
                is_carried = length != limit and not isinstance(length, ir.Leaf)
                if is_carried and (self._join, slot, axis) not in (rising or ()):
                    self._context.limits[length] = Within(ZERO, limit)
                    self._limits[slot, axis] = limit

    def _check_lengths(self, views: Mapping[Slot, View]) -> None:
        state = self._context.array_values
        for (slot, axis), limit in self._limits.items():
            lengths = views[slot].shape[axis:][:1] if slot in views else ()
            if not all(state.bounds.is_no_longer(length, limit) for length in lengths):
                assert state.lessons.rising is not None
                state.lessons.rising.add((self._join, slot, axis))
                state.has_learnt = True

    def at_end(self, state: dict[str, Any], is_set: Mapping[object, ir.Value]) -> dict[str, Any]:
        """Emits the moves that end a trip, and returns the state after them.

        `is_set` has a test for each variable that may have no value yet.
        """
        context, entries = self._context, views_in(self._entry)
        may_copy = self._join not in context.array_values.lessons.by_reference
        moves, after = [], {}
        self._check_lengths(views_in(state))
        for slot, view in views_in(state).items():
            entry = self._by_value.get(slot) or entries.get(slot)
            shape = _common_small_shape(context, entry, view) if entry and may_copy else None
            if shape is not None:
                after[slot] = self._by_value[slot] = self._buffer(slot, view, shape)
                moves.append((after[slot], view))
            elif any(map(self._is_new, view.buffers.values())):
                view = _with_lengths_of(context, view, entry)
                after[slot] = self._by_reference(slot, view, is_set.get(slot[0], TRUE), moves)
            else:
                after[slot] = _with_lengths_of(context, view, entry)
        move(context, moves)
        return _replaced(state, after)

    def at_entry(self) -> dict[str, Any]:
        """Emits what comes before the loop, and returns the state after that."""
        for view in self._buffers.values():
            self._context.emit(ir.Declare, buffer=view.first)
        entries = views_in(self._entry)
        move(self._context, [(to, entries[slot]) for slot, to in self._by_value.items()])
        return self.at_head(self._entry)

    def _buffer(self, slot: Slot, like: View, shape: shapes.Shape) -> View:
        """All of the slot's own buffer, which is the same in each attempt."""
        context, key = self._context, (slot, like.dtype)
        if key not in self._buffers:
            self._buffers[key] = _join_buffer(context, self._join, like, shape)
        whole = self._buffers[key]
        if tuple(shape) == whole.shape and is_small(shape):
            return whole
        return whole.part(ZERO, shape, shapes.dense_strides(context, shape, whole.first.width))

    def _by_reference(
        self, slot: Slot, view: View, is_set: ir.Value, moves: list[tuple[View, View]]
    ) -> View:
        """Moves the array if the trip made it, or another slot's move may overwrite it."""
        context, shape = self._context, view.shape
        to = self._buffer(slot, view, shape)
        kept = {n: x for n, x in view.buffers.items() if x is to.first or not self._is_new(x)}
        if len(kept) == len(view.buffers):
            return view
        if not kept and (is_set == TRUE or is_small(shape)):
            moves.append((to, view))
            return to
        tests = (context.apply(Prim.NE, view.selector, number) for number in kept)
        is_moved = reduce(partial(context.apply, Prim.AND), [is_set, *tests])
        source = view.part(view.offset, shape, view.strides)
        source.buffers = {n: x for n, x in view.buffers.items() if self._is_new(x)}
        if shape:
            length = context.apply(Prim.SELECT, is_moved, shape[0], ZERO)
            moves.append((to.part(ZERO, [length, *shape[1:]], to.strides), source))
        else:
            moves.append((to, source))
        if not kept:
            return to
        chosen = (
            a if a == b else context.apply(Prim.SELECT, is_moved, a, b)
            for a, b in zip(leaves(to), leaves(view), strict=True)
        )
        result = to.map(lambda _: next(chosen))
        result.buffers = kept | to.buffers
        return result
