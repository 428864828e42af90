"""Launches an outlined `prange` loop, and joins the totals of its reductions."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import cache
from itertools import zip_longest
from types import ModuleType
from typing import Any

import numpy as np

from lanewise.errors import CompileError, LaunchError
from lanewise.frontend.function import UserFunction
from lanewise.jit.kernel import Kernel, call_kernel
from lanewise.language import Item, Range, private_array
from lanewise.parallel.expressions import value_of
from lanewise.parallel.kernel import LoopKernel
from lanewise.parallel.loops import MOST_TOTALS, Loop
from lanewise.parallel.placement import device_of
from lanewise.parallel.reductions import LANES, Reduction, join
from lanewise.parallel.rules import Rules
from lanewise.parallel.syntax import sibling
from lanewise.runtime.array import Array, allocate

# How a reduction is split depends on its length alone, so that every device adds in one order.
_ENOUGH_ITEMS = MOST_TOTALS // 2  # to fill a GPU; past that, a work-item takes several iterations
_MOST_TURNS = 64
#: A shorter inner loop stays a loop, since as a dimension it would leave most lanes idle.
_SHORTEST_DIMENSION = 16


class OutlinedLoop:
    """A `prange` loop, and the kernels that were made of it.

    The host passes the values of `names`. Those in `own` are its variables, and become arguments.
    The others are captured, as in any kernel, unless they are arrays.
    """

    def __init__(
        self,
        loop: Loop,
        parent: UserFunction,
        rules: Rules,
        names: Sequence[str],
        own: frozenset[str],
    ) -> None:
        self._loop, self._parent, self._rules = loop, parent, rules
        self._names, self._own = names, own
        self._kernels: dict[Hashable, LoopKernel] = {}

    def run(
        self, bounds: Sequence[Sequence[Any]], values: Sequence[Any], initial: Sequence[Any]
    ) -> tuple[range, Sequence[Any]]:
        """Runs the loop. Returns its range, and the final value of each reduction."""
        ranges = self._ranges(bounds)
        if not all(ranges):
            return ranges[0], initial
        passed, modules = {}, {}
        for name, value in zip(self._names, values, strict=True):
            if isinstance(value, ModuleType):
                if name in self._own:
                    modules[name] = value
            elif name in self._own or isinstance(value, Array | np.ndarray):
                passed[name] = value_of(value)
        initial = [*map(self._start_of, self._loop.reductions, initial)]
        while True:
            key = len(ranges), *passed, *modules.values()
            if key not in self._kernels:
                self._kernels[key] = self._outline(len(ranges), list(passed), modules)
            kernel = self._kernels[key]
            space, args = self._arrange(ranges, [*passed.values()])
            if kernel.needs_review(space) and (initial or device_of(args).takes_ir):
                kernel.review(space, self._with_totals(args, initial))
            if kernel.depth == len(ranges):
                break
            del ranges[kernel.depth :]
        if initial:
            return ranges[0], self._reduce(kernel, space, args, initial)
        call_kernel(kernel, space, *args)
        return ranges[0], ()

    def _ranges(self, bounds: Sequence[Sequence[Any]]) -> list[range]:
        ranges = []
        for node, parts in zip(self._loop.nest, bounds, strict=True):
            try:
                ranges.append(range(*parts))
            except (TypeError, ValueError) as error:
                raise LaunchError(
                    f"the bounds of a `prange` loop are {tuple(parts)}: {error}",
                    self._parent.source.span(node.iter),
                    "pass integers, and a step other than zero",
                ) from None
        while len(ranges) > 1 and len(ranges[-1]) < min(_SHORTEST_DIMENSION, len(ranges[0])):
            ranges.pop()
        return ranges

    def _start_of(self, reduction: Reduction, value: Any) -> Any:
        if isinstance(value := value_of(value), int | float | complex | np.number | np.bool_):
            return value
        raise CompileError(
            f"a `prange` loop can only reduce into a number, and `{reduction.name}` has "
            f"the type {type(value).__name__}",
            self._parent.source.span(self._loop.node.iter),
            "update the array's elements one by one, in an inner loop",
        )

    def _outline(self, depth: int, arguments: list[str], modules: dict[str, Any]) -> LoopKernel:
        parent = self._parent
        name = parent.__name__ if parent.__name__.isidentifier() else "loop"
        definition = self._loop.kernel(name, depth, arguments)
        helpers = {"_lw_range": range, "_lw_type": type, "_lw_private_array": private_array}
        function = sibling(parent, definition, helpers | modules)
        kernel = LoopKernel(function, depth, dialect=self._rules.dialect, **self._rules.options)
        kernel._function.source.definition = definition
        return kernel

    def _arrange(self, ranges: Sequence[range], values: list[Any]) -> tuple[Range, list[Any]]:
        """The index space, and the arguments that come before those of each reduction."""
        args = [*(part for span in ranges for part in (span.start, span.step)), *values]
        *outer, length = sizes = [*map(len, ranges)]
        if not self._loop.reductions:
            return Range(sizes), args
        rows = -(-length // LANES)
        turns = max(1, min(math.prod(sizes) // _ENOUGH_ITEMS, _MOST_TURNS, rows))
        return Range((*outer, -(-rows // turns), LANES)), [*args, length, turns]

    def _with_totals(
        self, args: list[Any], initial: list[Any], totals: Sequence[Array] = ()
    ) -> tuple[Any, ...]:
        starts = map(Reduction.start, self._loop.reductions, initial)
        return (*args, *(part for pair in zip_longest(starts, totals) for part in pair))

    def _reduce(
        self, kernel: LoopKernel, space: Range, args: list[Any], initial: list[Any]
    ) -> list[Any]:
        device = device_of(args)
        types = kernel.total_types(space, self._with_totals(args, initial), len(initial), device)
        totals = [allocate((space.size(),), dtype, device) for dtype in types]
        call_kernel(kernel, space, *self._with_totals(args, initial, totals))
        return [
            _join(reduction.combine, value, array)
            for reduction, value, array in zip(self._loop.reductions, initial, totals, strict=True)
        ]


def _join(combine: np.ufunc, initial: Any, totals: Array) -> Any:
    while len(totals) > MOST_TOTALS:
        fewer = allocate((-(-len(totals) // (16 * LANES)) * LANES,), totals.dtype, totals.device)
        call_kernel(_folder(combine), Range(len(fewer)), totals, fewer)
        totals = fewer
    return join(combine, initial, totals._to_host())


@cache
def _folder(combine: np.ufunc) -> Kernel:
    @Kernel
    def join_totals(item: Item, totals: Any, fewer: Any) -> None:
        first = item.get_id(0)
        total = totals[first]
        for at in range(first + len(fewer), len(totals), len(fewer)):
            total = combine(total, totals[at])
        fewer[first] = total

    return join_totals
