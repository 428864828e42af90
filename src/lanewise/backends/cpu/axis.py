"""Chooses what the lanes run along: neighbouring work-items, or the trips of some loops.

Loops can only have the lanes if the work-items run one at a time. In a launch of few work-items,
the outermost loops whose trips may run at once can have the threads too.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cache, partial, reduce

from lanewise.analysis.lanes import Lanes
from lanewise.analysis.polling import polls
from lanewise.analysis.queries import computed_from, constant, declared, most_trips, reachable, size
from lanewise.analysis.trips import is_promised, may_run_at_once, trips_apart
from lanewise.backends.cpu.cost import CostModel, likely_trips
from lanewise.backends.cpu.effort import LARGE_LOOP
from lanewise.backends.native.machine import Processor
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import Type
from lanewise.passes.rewrite import Rewriter

#: Each lane has its own private arrays, and the offsets into all of them may be int32.
_MOST_PRIVATE_BYTES = 4 << 20
#: A loop gets a copy for one lane if that is the quicker one for `_FEW_TRIPS` trips, and its body
#: has at most `_SMALL_BODY` ops.
_FEW_TRIPS, _SMALL_BODY = 3, 40
_OVERLAP_TEST = 10  # cycles, each time that the loop starts
_CLOSE_CALL = 0.9  # a cost of over this share of another is too near it to trust


def suits_lanes(kernel: ir.Kernel) -> bool:
    return sum(x.nbytes for x in declared(kernel.body)) <= _MOST_PRIVATE_BYTES and not polls(kernel)


def _may_be_short(loop: ir.For) -> bool:
    """Whether a small loop's two ends both move, so that no launch tells how far apart they are."""
    start, stop, step = loop.args[:3]
    is_small = size(loop.blocks[0]) <= _SMALL_BODY and not loop.blocks[0].find(ir.For, ir.While)
    return is_small and not loop.short and constant(step) == 1 and all(map(_moves, (start, stop)))


def _moves(end: Value) -> bool:
    sources = reachable([end], computed_from)
    return any(not computed_from(x) and not isinstance(x, ir.Const | ir.Param) for x in sources)


class LoopChoice:
    """The best way to run a kernel's loops if its work-items run one at a time.

    Attributes:
        cost: The cycles that a work-item then takes.
    """

    def __init__(self, kernel: ir.Kernel, processor: Processor, forced: int | None) -> None:
        """With a `forced` width, each innermost loop that can have the lanes gets them."""
        self.kernel, self.processor, self.forced = kernel, processor, forced
        self.on_lanes: set[ir.For] = set()
        #: For those that may make very few trips, the most for which one lane is quicker.
        self.few_trips: dict[ir.For, int] = {}
        self.proof = cache(lambda loop: trips_apart(loop, kernel.disjoint))
        self.serial = CostModel(Lanes(kernel, None), 1, processor)
        self.serial.of_for = self._choose
        self.cost = self.serial.of_block(kernel.body)

    def _choose(self, loop: ir.For) -> float:
        before, serial = len(self.on_lanes), self.serial.of_loop(loop)
        kernel, width = self.kernel._replace(body=loop.blocks[0]), self.processor.lanes
        if (
            self.forced == 1
            or kernel.local_size
            or most_trips(loop) < (2 if is_promised(loop) else 4)
            or not may_run_at_once(loop, kernel)
        ):
            return serial
        lanes = Lanes.of_trips(kernel, loop, width)
        model, trips = CostModel(lanes, width, self.processor, kernel.small), likely_trips(loop)
        cost = model.of_trips(loop, trips)
        # A short loop may make fewer trips than guessed, so inner loops win a close call for lanes.
        is_guess = loop.short and most_trips(loop) > loop.short and not is_promised(loop)
        share = _CLOSE_CALL if is_guess and len(self.on_lanes) > before else 1
        is_better = len(self.on_lanes) == before if self.forced else cost < share * serial
        if not (is_better and suits_lanes(kernel) and self._may_be_apart(loop)):
            return serial
        cost += _OVERLAP_TEST * (not is_promised(loop) and self.proof(loop)[1] is not True)
        if cost >= serial and not self.forced:
            return serial
        self.on_lanes.add(loop)
        few = int(model.of_trips(loop, 1) * trips / serial)
        if few >= _FEW_TRIPS and _may_be_short(loop):
            self.few_trips[loop] = few
        return cost

    def _may_be_apart(self, loop: ir.For) -> bool:
        return is_promised(loop) or self.proof(loop)[1] is not False

    def is_threaded(self, loop: ir.For) -> bool:
        inner = loop.blocks[0].find(ir.For, ir.While)
        most_ops = size(loop.blocks[0]) * (loop.short or most_trips(loop))
        may_be_large = most_trips(loop) > 1 and (bool(inner) or most_ops >= LARGE_LOOP)
        if not (may_be_large and self.kernel.most_items) or loop.results:
            return False
        return may_run_at_once(loop, self.kernel, on_threads=True) and self._may_be_apart(loop)

    def marked(self) -> ir.Kernel:
        """The kernel with `lanes` and `threaded` set on the loops."""
        loops = self.kernel.body.find(ir.For)
        if not any(loop in self.on_lanes or self.is_threaded(loop) for loop in loops):
            return self.kernel
        marker = _Marker(self)
        kernel = marker.run()
        return kernel._replace(small=marker.kept_small() | marker.small)


class _Marker(Rewriter):
    """Where a proof or the number of trips needs a test, a second copy runs in order."""

    def __init__(self, choice: LoopChoice) -> None:
        super().__init__(choice.kernel)
        self.choice, self.small = choice, dict[Value, Collection[Type]]()
        self.has_lanes = self.has_threads = False  # whether a loop around this place has them

    def inline(self, block: Block, args: Sequence[Value] = ()) -> list[Value]:
        results = super().inline(block, args)
        defined = (*block.params, *(x for op in block.ops for x in op.results))
        small = self.kernel.small
        self.small.update((self.value(x), small[x]) for x in defined if x in small)
        return results

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        choice = self.choice
        if not isinstance(op, ir.For) or self.has_lanes:
            return super().visit(op, args)

        def version(lanes: bool, threaded: bool) -> Sequence[Value]:
            outer = self.has_lanes, self.has_threads
            self.has_lanes, self.has_threads = lanes, threaded or self.has_threads
            body = self.copy_block(op.blocks[0])
            self.has_lanes, self.has_threads = outer
            width = choice.forced or choice.processor.lanes
            marks = {"lanes": width if lanes else None, "threaded": threaded or None}
            return self.add(op.rebuilt(args, [body], None, None, **marks))

        best = op in choice.on_lanes, not self.has_threads and choice.is_threaded(op)
        tests = []
        if any(best) and not is_promised(op) and choice.proof(op)[1] is not True:
            overlaps, condition = choice.proof(op)
            with self.into():
                guard = overlaps.emit(self, condition).op
            assert guard
            tests += self.inline(guard.blocks[0])
        if op in choice.few_trips:
            length = self.apply(Prim.SUB, args[1], args[0])
            tests.append(self.apply(Prim.LT, choice.few_trips[op], length))
        if not tests:
            return version(*best)
        holds = reduce(partial(self.apply, Prim.AND), tests)
        return self.branch(holds, lambda: version(*best), lambda: version(False, False))
