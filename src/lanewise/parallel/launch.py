"""Launches an outlined `prange` loop, and joins the totals of its reductions."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from lanewise.errors import CompileError, LaunchError
from lanewise.frontend.function import DeviceFunction, UserFunction
from lanewise.jit.kernel import Kernel, call_kernel
from lanewise.jit.launch import Launch
from lanewise.language import Item, Range
from lanewise.parallel.expressions import value_of
from lanewise.parallel.loops import LANES, Loop
from lanewise.parallel.placement import device_of, narrowed
from lanewise.parallel.rules import Rules
from lanewise.parallel.syntax import sibling
from lanewise.runtime.array import Array, allocate

# How a reduction is split depends on its length alone, so that every device adds in one order.
_ENOUGH_ITEMS = 1 << 16  # to fill a GPU; past that, a work-item takes several iterations
_MOST_TURNS = 64
_FEW_TOTALS = 1 << 17  # the host joins so many
#: A shorter inner loop stays a loop, since as a dimension it would leave most lanes idle.
_SHORTEST_DIMENSION = 16


class _OtherTypes(Exception):
    """The kernel's reductions have these dtypes, which its arrays of totals lack."""


class _TypeCheck(DeviceFunction):
    """Only the front end knows the type of `total` after `total += x[i]`. This asks it."""

    def convert(self, args: Sequence[Any]) -> None:
        found = [getattr(arg, "dtype", None) for arg in args]
        if found[::2] != found[1::2]:
            raise _OtherTypes(*found[::2])


@_TypeCheck
def _check_types(*totals_and_arrays: Any) -> None:
    pass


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
        self._kernels: dict[Hashable, Kernel] = {}
        self._total_types: dict[tuple[Any, ...], Sequence[np.dtype]] = {}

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
        key = len(ranges), *passed, *modules.values()
        if key not in self._kernels:
            self._kernels[key] = self._outline(len(ranges), list(passed), modules)
        kernel, sizes = self._kernels[key], [*map(len, ranges)]
        args = [*(part for span in ranges for part in (span.start, span.step)), *passed.values()]
        if initial:
            return ranges[0], self._reduce(kernel, sizes, args, [*map(value_of, initial)])
        call_kernel(kernel, Range(sizes), *args)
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

    def _outline(self, depth: int, arguments: list[str], modules: dict[str, Any]) -> Kernel:
        parent = self._parent
        name = parent.__name__ if parent.__name__.isidentifier() else "loop"
        definition = self._loop.kernel(name, depth, arguments)
        extra = {"_lw_check": _check_types, "_lw_range": range, **modules}
        function = sibling(parent, definition, extra)
        kernel = self._rules.kernel(function)
        kernel._function.source.definition = definition
        return kernel

    def _reduce(
        self, kernel: Kernel, sizes: list[int], args: list[Any], initial: list[Any]
    ) -> list[Any]:
        reductions = self._loop.reductions
        for reduction, value in zip(reductions, initial, strict=True):
            if not isinstance(value, int | float | complex | np.number | np.bool_):
                raise CompileError(
                    f"a `prange` loop can only reduce into a number, and `{reduction.name}` has "
                    f"the type {type(value).__name__}",
                    self._parent.source.span(self._loop.node.iter),
                    "give each iteration its own elements, or update them with `atomic_add`",
                )
        *outer, length = sizes
        rows = -(-length // LANES)
        turns = max(1, min(math.prod(sizes) // _ENOUGH_ITEMS, _MOST_TURNS, rows))
        space = Range((*outer, -(-rows // turns), LANES))
        device = device_of(args)
        starts = [r.start(value) for r, value in zip(reductions, initial, strict=True)]
        key = device, *(getattr(x, "dtype", type(x)) for x in (*args, *initial))
        types = self._total_types.get(key) or [narrowed(np.array(x).dtype, device) for x in initial]
        while True:
            totals = [allocate((space.size(),), dtype, device) for dtype in types]
            pairs = (part for pair in zip(starts, totals, strict=True) for part in pair)
            everything = (*args, length, turns, *pairs)
            try:
                if device.backend == "python":  # it translates nothing by itself
                    kernel._translate(Launch.of(kernel, space, everything).signature)
                call_kernel(kernel, space, *everything)
                break
            except _OtherTypes as found:
                types = self._total_types[key] = found.args
        return [
            _join(reduction.combine, value, array)
            for reduction, value, array in zip(reductions, initial, totals, strict=True)
        ]


def _join(combine: np.ufunc, initial: Any, totals: Array) -> Any:
    while len(totals) > _FEW_TOTALS:
        fewer = allocate((-(-len(totals) // 16),), totals.dtype, totals.device)
        call_kernel(_folder(combine), Range(len(fewer)), totals, fewer)
        totals = fewer
    with np.errstate(all="ignore"):
        total = combine.reduce(totals._to_host(), dtype=totals.dtype)
        return combine(np.array(initial).astype(totals.dtype), total)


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
