"""Memory for the arrays that a recursive function makes, and that cross one of its calls.

Each line has one buffer for the array that it makes, which a deeper call would overwrite. So at
each call and each return, the arrays that are still in use move to an *arena*. That is one long
array for each element type, in which each level of the recursion has a part, above its caller's.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from lanewise.frontend.arrayvalues import elementwise
from lanewise.frontend.arrayvalues.joining import replace_views, views_in
from lanewise.frontend.arrayvalues.ops import Reserve, Temporary, temporaries_of
from lanewise.frontend.context import ZERO, Context
from lanewise.frontend.values import INT64, View
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.parallel.hostloops.failures import not_compiled
from lanewise.parallel.hostloops.numbers import both


class Arenas:
    """The arenas of one outermost call. Places and lengths in an arena count whole elements."""

    def __init__(self, context: Context) -> None:
        self._context, place = context, (context.path, context.span)
        self._dtypes = context.array_values.lessons.arenas.setdefault(place, [])
        self._arenas: dict[np.dtype, Temporary] = {}
        self._ends: list[ir.Buffer] = []  # for each, a cell with the first free place
        for dtype in self._dtypes:
            self._arenas[dtype] = elementwise.new_temporary(context, dtype)
            context.emit(ir.Declare, buffer=self._arenas[dtype])
            self._ends.append(elementwise.allocate(context, (), INT64.dtype).first)
            context.store(self._ends[-1], ZERO, ZERO)
        self._first_number = len(context.buffers)  # of the arrays that the recursion makes

    def __len__(self) -> int:
        return len(self._arenas)

    def ends(self) -> list[ir.Value]:
        """The first free place in each, which is where a new level's part starts."""
        return [*map(self._context.load, self._ends)]

    def keep_only(self, value: Any, starts: Sequence[ir.Value]) -> Any:
        """Refills the level's parts with the arrays in `value`, and returns it with those."""
        context, made = self._context, self._made_in(value)
        for arena, cell, start in zip(self._arenas.values(), self._ends, starts, strict=True):
            value, end = _move(context, value, arena, arena, start)
            for buffer in (x for x in made if x.dtype == arena.dtype):
                value, end = _move(context, value, buffer, arena, end)
                if buffer.join:  # this store makes the front end refuse a second copy of one array
                    context.store(buffer, ZERO, ir.Const(buffer.type, 0))
            context.store(cell, ZERO, end)
        return value

    def _made_in(self, value: Any) -> list[Temporary]:
        """The buffers that need moving. If one cannot move yet, the next translation mends that."""
        found = (x for view in views_in({0: value}).values() for x in temporaries_of(view))
        made = [*dict.fromkeys(x for x in found if x.number >= self._first_number)]
        state = self._context.array_values
        copies = {x.join for x in made if x.join} - state.lessons.by_reference
        dtypes = [*dict.fromkeys(x.dtype for x in made if x.dtype not in self._arenas)]
        if copies or dtypes:
            state.lessons.by_reference |= copies
            self._dtypes += (x for x in dtypes if x not in self._dtypes)
            state.has_learnt = True
            raise not_compiled("a new array that a recursive call takes, gives or outlasts")
        return made


def _move(
    context: Context, value: Any, source: Temporary, arena: Temporary, start: ir.Value
) -> tuple[Any, ir.Value]:
    """Copies the stretch of `source` that `value` uses to `start`. Returns it anew, and the end.

    Views that overlap still do. If the source is the arena, what is below `start` stays there.
    """
    apply, width = context.apply, source.width
    views = {slot: x for slot, x in views_in({0: value}).items() if source.number in x.buffers}
    if not views:
        return value, start
    is_moved: dict[object, ir.Value] = {}
    low: ir.Value = ir.Const(I64, I64.max)
    high: ir.Value = ZERO
    for slot, view in views.items():
        first, last = (apply(Prim.FLOOR_DIV, x, width) for x in _first_and_last(context, view))
        is_moved[slot] = apply(Prim.EQ, view.selector, source.number)
        if source is arena:
            is_moved[slot] = both(context, is_moved[slot], apply(Prim.LE, start, first))
        is_copied = both(context, is_moved[slot], *(apply(Prim.LT, 0, n) for n in view.shape))
        low = apply(Prim.SELECT, is_copied, apply(Prim.MIN, low, first), low)
        high = apply(Prim.SELECT, is_copied, apply(Prim.MAX, high, apply(Prim.ADD, last, 1)), high)
    low = apply(Prim.MIN, low, high)
    length = apply(Prim.SUB, high, low)
    end = apply(Prim.ADD, start, length)
    if source is arena:
        length = apply(Prim.SELECT, apply(Prim.EQ, low, start), ZERO, length)
    else:
        context.emit(Reserve, [end], buffer=arena)
    old, new = (_stretch(context, x, at, length) for x, at in ((source, low), (arena, start)))
    elementwise.store(context, new, lambda _, x: x, [old], independent=source is not arena)
    shift = apply(Prim.SUB, new.offset, old.offset)

    def moved(slot: object, view: View) -> View:
        if slot not in is_moved:
            return view
        choose = partial(apply, Prim.SELECT, is_moved[slot])
        others = {n: x for n, x in view.buffers.items() if x is not source}
        selector = choose(new.selector, view.selector) if others else new.selector
        offset = choose(apply(Prim.ADD, view.offset, shift), view.offset)
        return View(view.dtype, others | new.buffers, selector, offset, view.shape, view.strides)

    return replace_views(value, moved, (0,)), end


def _first_and_last(context: Context, view: View) -> tuple[ir.Value, ir.Value]:
    """The lowest and the highest offset of an element, if the view has any."""
    first = last = view.offset
    for length, stride in zip(view.shape, view.strides, strict=True):
        reach = context.apply(Prim.MUL, context.apply(Prim.SUB, length, 1), stride)
        first = context.apply(Prim.ADD, first, context.apply(Prim.MIN, reach, 0))
        last = context.apply(Prim.ADD, last, context.apply(Prim.MAX, reach, 0))
    return first, last


def _stretch(context: Context, buffer: Temporary, start: ir.Value, length: ir.Value) -> View:
    width = ir.Const(I64, buffer.width)
    return elementwise.view_of(buffer, (), ()).part(
        context.apply(Prim.MUL, start, width), [length], [width]
    )
