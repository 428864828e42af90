"""Makes the lanes go through a sliding window together.

In `range(max(i - r, 0), min(i + r + 1, n))` each lane has its own counter and its own end, so the
loads are gathers. This counts places in the window instead, which all lanes share, and skips those
that lie outside the limits. The places of `range(cell - 1, cell + 2)` are shared too, wherever each
lane's `cell` is. Each work-item makes the same trips as before, in the same order.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.analysis.lanes import UNIFORM, Lanes, Linear
from lanewise.analysis.queries import constant, operands, split_offset
from lanewise.backends.cpu.width import MOST_LANES
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.nodes import Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import I32, I64
from lanewise.passes.rewrite import Rewriter, new_values


class _End(NamedTuple):
    """One end of a window, and the limit that may cut it."""

    moving: Value
    limit: Value | None


class _Window(NamedTuple):
    start: _End
    stop: _End
    stride: int  # how far it moves from one lane to the next


def share_windows(kernel: ir.Kernel, dim: int) -> ir.Kernel:
    """`dim` is the dimension of the lanes."""
    loops = [x for x in kernel.body.find(ir.For) if constant(x.args[2]) == 1]
    loops = [loop for loop in loops if not loop.effects & ir.SYNCS]
    lanes = Lanes(kernel, dim if loops else None)
    windows = {loop: found for loop in loops if (found := _window(loop, kernel, lanes))}
    lengths = {x: n for x in loops if lanes[x.args[0]] != UNIFORM and (n := _constant_length(x))}
    if not (windows or lengths):
        return kernel
    rewriter = _ShareWindows(kernel, windows, lengths, dim)
    return rewriter.run()._replace(small=rewriter.kept_small())


def _window(loop: ir.For, kernel: ir.Kernel, lanes: Lanes) -> _Window | None:
    def end(value: Value, cut: Prim) -> _End:
        sides = sorted(operands(value, cut), key=lambda side: lanes[side] == UNIFORM)
        return _End(*sides) if sides and lanes[sides[1]] == UNIFORM else _End(value, None)

    def is_small(value: Value) -> bool:
        """If so, no difference of two overflows."""
        number = constant(value)
        return I32 in kernel.small.get(value, ()) if number is None else abs(number) <= I32.max

    start, stop = end(loop.args[0], Prim.MAX), end(loop.args[1], Prim.MIN)
    form = lanes[start.moving]
    stride = (form and form.stride) or 0
    moves_whole = stride > 0 and form == lanes[stop.moving] == Linear(stride)
    if not moves_whole:
        return None
    return _Window(start, stop, stride) if all(map(is_small, filter(None, start + stop))) else None


def _constant_length(loop: ir.For) -> int:
    """The positive constant by which a loop's stop exceeds its start unless it wraps, or else 0."""
    (terms, first), (others, last) = map(split_offset, loop.args[:2])
    return last - first if terms == others and 0 < last - first <= I32.max else 0


class _ShareWindows(Rewriter):
    def __init__(
        self,
        kernel: ir.Kernel,
        windows: dict[ir.For, _Window],
        lengths: dict[ir.For, int],
        dim: int,
    ) -> None:
        super().__init__(kernel)
        self.windows, self.lengths = windows, lengths
        self.id = ir.Id(ir.IdKind.LOCAL if kernel.local_size else ir.IdKind.GLOBAL, dim)

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if isinstance(op, ir.For) and op in self.windows:
            return self.sliding(op, args)
        if isinstance(op, ir.For) and op in self.lengths:
            return self.of_constant_length(op, args)
        return super().visit(op, args)

    def of_constant_length(self, op: ir.For, args: list[Value]) -> Sequence[Value]:
        (body,), (start, stop, step, *initial) = op.blocks, args

        def trip(place: Value, *values: Value) -> Sequence[Value]:
            return self.inline(body, [self.apply(Prim.ADD, start, place), *values])

        def loop() -> Sequence[Value]:
            ends = ir.Const(I64, 0), ir.Const(I64, self.lengths[op])
            block = self.block(trip, new_values(body.params))
            return self.add(op.rebuilt([*ends, step, *initial], [block], trips=None))

        # If the stop has wrapped, there are no trips.
        return self.branch(self.apply(Prim.LT, start, stop), loop, lambda: initial)

    def sliding(self, op: ir.For, args: list[Value]) -> Sequence[Value]:
        (start, stop, stride), (body,), apply = self.windows[op], op.blocks, self.apply
        origin = self.value(start.moving)
        begin: Value = ir.Const(I64, 0)
        end = apply(Prim.SUB, self.value(stop.moving), origin)
        # A window may be far longer than what its limits leave. So the loop has only the places
        # that one of the `MOST_LANES` work-items around this one needs.
        ahead = apply(Prim.MUL, apply(Prim.AND, self.id, MOST_LANES - 1), stride)
        first = last = None
        if start.limit:
            first = apply(Prim.SUB, self.value(start.limit), origin)
            least = apply(Prim.SUB, apply(Prim.ADD, first, ahead), (MOST_LANES - 1) * stride)
            begin = apply(Prim.MAX, least, begin)
        if stop.limit:
            last = apply(Prim.SUB, self.value(stop.limit), origin)
            end = apply(Prim.MIN, apply(Prim.ADD, last, ahead), end)

        def trip(place: Value, *values: Value) -> Sequence[Value]:
            def inside() -> list[Value]:
                return self.inline(body, [apply(Prim.ADD, origin, place), *values])

            tests = [apply(Prim.LE, first, place)] if first else []
            tests += [apply(Prim.LT, place, last)] if last else []
            if not tests:
                return inside()
            is_inside = self.reduce(Prim.AND, tests)
            again, *following = self.branch(is_inside, inside, lambda: [TRUE, *values])
            return [TRUE if body.results[0] == TRUE else again, *following]

        block = self.block(trip, new_values(body.params))
        return self.add(op.rebuilt([begin, end, *args[2:]], [block], trips=None))
