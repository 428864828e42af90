"""Launches an outlined `prange` loop, and joins the totals of its reductions."""

from __future__ import annotations

import math
import warnings
from collections.abc import Collection, Hashable, Sequence
from functools import cache, lru_cache, partial
from itertools import chain, zip_longest
from types import ModuleType
from typing import Any

import numpy as np

from lanewise.errors import CompileError, LaunchError
from lanewise.frontend.function import UserFunction
from lanewise.jit.kernel import Kernel, call_kernel
from lanewise.language import Item, Range, private_array
from lanewise.parallel.expressions import is_array, value_of
from lanewise.parallel.flattening import Flattener
from lanewise.parallel.kernel import LoopKernel
from lanewise.parallel.loops import MOST_TOTALS, SHORTEST_DIMENSION, Loop
from lanewise.parallel.placement import device_of
from lanewise.parallel.reductions import LANES, Reduction, join, joined_in
from lanewise.parallel.resident import for_launch, is_allowed
from lanewise.parallel.rules import Rules
from lanewise.parallel.syntax import sibling
from lanewise.runtime.array import Array, allocate
from lanewise.runtime.backend import Device
from lanewise.runtime.memory.strided import may_overlap
from lanewise.runtime.streams import dispatch

# How a reduction is split depends on its length alone, so that every device adds in one order.
_ENOUGH_ITEMS = MOST_TOTALS // 2  # to fill a GPU; past that, a work-item takes several iterations
_MOST_TURNS = 64
_NUMBERS = (int, float, complex, np.number, np.bool_)
_ARRAYS = (np.ndarray, Array)
_PASSED_AS_THEY_ARE = {int, float, np.ndarray, Array}
_MOST_ELEMENTS = 1 << 22  # in the totals of a reduction into an array
_MOST_COPIED = 1 << 10  # elements; a work-item accumulates a longer array where its totals are
#: A work-item that reduces into an array interleaves so many parts of its iterations, since a core
#: fetches several streams from memory faster than one.
_STREAMS = 4

_range = lru_cache(256)(Range)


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
        self._flattener = Flattener()
        #: The error from compiling its kernel, once it has run as a serial loop instead.
        self.refusal: CompileError | None = None

    def ran_in_order(self, refusal: CompileError) -> None:
        """Remembers that it ran as a serial loop, and warns the first time."""
        is_new, self.refusal = self.refusal is None, refusal.with_traceback(None)
        if is_new:
            message = f"this `prange` loop runs in order, on one thread, since {refusal.message}"
            place = self._parent.source.span(self._loop.node)
            warnings.warn_explicit(message, RuntimeWarning, place.file, place.line)

    def run(
        self, bounds: Sequence[Sequence[Any]], values: Sequence[Any], initial: Sequence[Any]
    ) -> tuple[range, Sequence[Any]]:
        """Runs the loop. Returns its range, and the final value of each reduction."""
        run = partial(self._run, bounds, values, initial)
        return self._flattener.attempt(run, (CompileError, LaunchError))

    def _run(
        self,
        bounds: Sequence[Sequence[Any]],
        values: Sequence[Any],
        initial: Sequence[Any],
        is_literal: bool,
    ) -> tuple[range, Sequence[Any]]:
        ranges = self._ranges(bounds)
        if not all(ranges):
            return ranges[0], initial
        passed, modules, count = {}, {}, len(values)
        inputs = for_launch((*values, *initial))
        values, initial = inputs[:count], inputs[count:]
        for name, value in zip(self._names, values, strict=True):
            if isinstance(value, ModuleType):
                if name in self._own:
                    modules[name] = value
            elif name in self._own or isinstance(value, Array | np.ndarray):
                is_plain = type(value) in _PASSED_AS_THEY_ARE
                passed[name] = (
                    value
                    if is_plain
                    else self._flattener.for_prange(name, value_of(value), is_literal)
                )
        initial = [*map(self._start_of, self._loop.reductions, initial)]
        arrays = {
            r.name: x for r, x in zip(self._loop.reductions, initial, strict=True) if is_array(x)
        }
        if arrays:
            del ranges[1:]
        while True:
            key = len(ranges), tuple(arrays), *passed, *modules.values()
            if key not in self._kernels:
                self._kernels[key] = self._outline(len(ranges), list(passed), modules, arrays)
            kernel = self._kernels[key]
            if arrays:
                args = [ranges[0].start, ranges[0].step, *passed.values(), len(ranges[0])]
                return ranges[0], self._reduce_arrays(kernel, args, initial)
            space, args = self._arrange(ranges, [*passed.values()])
            if kernel.needs_review(space) and (initial or device_of(args).takes_ir):
                kernel.review(space, self._with_totals(args, initial))
            if kernel.depth == len(ranges):
                break
            del ranges[kernel.depth :]
        if initial and kernel.runs_in_order:
            space, args = self._arrange(ranges, [*passed.values()], most_turns=1)
        if initial:
            return ranges[0], self._reduce(kernel, space, args, initial)
        kernel.run(space, *args)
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
        while len(ranges) > 1 and len(ranges[-1]) < min(SHORTEST_DIMENSION, len(ranges[0])):
            ranges.pop()
        return ranges

    def _start_of(self, reduction: Reduction, value: Any) -> Any:
        if is_array(value := value_of(value)) or isinstance(value, _NUMBERS):
            return value
        is_numpys = type(value) is np.ndarray
        form = f"{value.dtype}{list(value.shape)}" if is_numpys else type(value).__name__
        raise CompileError(
            f"a `prange` loop cannot reduce into `{reduction.name}`, which has the type {form}",
            self._parent.source.span(self._loop.node.iter),
            "start from a number, or from an array such as `np.zeros(n)`",
        )

    def _check_starts(self, initial: Sequence[Any], types: Sequence[np.dtype]) -> None:
        """A Python integer of over 64 bits would wrap round as it joins the totals."""
        for value, dtype in zip(initial, types, strict=True):
            is_integer = type(value) is int and dtype.kind in "iu"
            if is_integer and not -(2**63) <= value < 2 ** (63 + (dtype == np.uint64)):
                raise LaunchError(
                    f"a reduction of {dtype} cannot start from {value}",
                    self._parent.source.span(self._loop.node.iter),
                    "start from zero, and add that number after the loop",
                )

    def _outline(
        self, depth: int, arguments: list[str], modules: dict[str, Any], arrays: Collection[str]
    ) -> LoopKernel:
        parent = self._parent
        name = parent.__name__ if parent.__name__.isidentifier() else "loop"
        definition = self._loop.kernel(name, depth, arguments, arrays)
        helpers = {
            "_lw_range": range,
            "_lw_min": min,
            "_lw_type": type,
            "_lw_private_array": private_array,
        }
        function = sibling(parent, definition, helpers | modules)
        kernel = LoopKernel(function, depth, dialect=self._rules.dialect, **self._rules.options)
        kernel._function.source.definition = definition
        return kernel

    def _arrange(
        self, ranges: Sequence[range], values: list[Any], most_turns: int = _MOST_TURNS
    ) -> tuple[Range, list[Any]]:
        """The index space, and the arguments that come before those of each reduction.

        The work-items have the iterations in order only if each takes one turn.
        """
        args = [*(part for span in ranges for part in (span.start, span.step)), *values]
        *outer, length = sizes = [*map(len, ranges)]
        if not self._loop.reductions:
            return _range(*sizes), args
        rows = -(-length // LANES)
        turns = max(1, min(math.prod(sizes) // _ENOUGH_ITEMS, most_turns, rows))
        return _range(*outer, -(-rows // turns), LANES), [*args, length, turns]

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
        self._check_starts(initial, types)
        totals = [_totals(space.size(), dtype, device) for dtype in types]
        kernel.run(space, *self._with_totals(args, initial, totals))
        return [
            _join(reduction.combine, value, array)
            for reduction, value, array in zip(self._loop.reductions, initial, totals, strict=True)
        ]

    def _reduce_arrays(
        self, kernel: LoopKernel, given: list[Any], initial: list[Any], in_order: bool = False
    ) -> list[Any]:
        """As `_reduce`, if some reductions are into arrays. `given` ends with the loop's length.

        With `in_order`, one work-item runs the loop, and updates those arrays themselves. That is
        for a loop which also writes their memory by another name.
        """
        device, reductions = device_of([*given, *initial]), self._loop.reductions
        size, length = sum(x.size for x in initial if is_array(x)), given[-1]
        items = 1 if in_order else _items_for_arrays(size, length, device)
        turns, space = -(-length // items), _range(items)
        pairs: list[list[Any]] = []  # for each reduction, its start and its totals
        changed = []  # the arrays that are changed in place, after the launch
        for reduction, value in zip(reductions, initial, strict=True):
            if not is_array(value):
                pairs.append([reduction.start(value), None])
            elif reduction.name in self._loop.rebound:
                pairs.append([True, _rows(reduction, value, items, device)])
            elif in_order:
                pairs.append([None, value[None]])
            else:
                changed.append(value)
                # True has each work-item add into a private copy, and None into its row of totals.
                start = True if value.size <= _MOST_COPIED else None
                pairs.append([start, _rows(reduction, value, items, device)])
        numbers = [pair for pair in pairs if pair[1] is None]
        args = [*given, turns, -(-turns // _STREAMS)]
        if kernel.needs_review(space):
            kernel.review(space, (*args, *chain(*pairs)))
        if kernel.runs_in_order or in_order:
            args[-1] = 1
        if numbers:
            types = kernel.total_types(space, (*args, *chain(*pairs)), len(numbers), device)
            self._check_starts([x for x in initial if not is_array(x)], types)
            for pair, dtype in zip(numbers, types, strict=True):
                pair[1] = _totals(items, dtype, device)
        args += chain(*pairs)
        if _has_overlap(changed, given) and _has_overlap(changed, kernel.written(space, (*args,))):
            return self._reduce_arrays(kernel, given, initial, in_order=True)
        kernel.run(space, *args)
        results = []
        for reduction, value, (_, totals) in zip(reductions, initial, pairs, strict=True):
            if not is_array(value):
                value = _join(reduction.combine, value, totals)
            elif (is_rebound := reduction.name in self._loop.rebound) or not in_order:
                value = value.copy() if is_rebound else value
                value[...] = _join_rows(reduction.combine, totals)
            results.append(value)
        return results


def _has_overlap(arrays: list[Any], others: Sequence[Any]) -> bool:
    """Whether one of some arrays may share memory with the rest, or with an array in `others`."""
    for at, array in enumerate(arrays):
        for other in (*arrays[:at], *others):
            if isinstance(other, _ARRAYS) and may_overlap(array, other):
                return True
            if isinstance(other, tuple) and _has_overlap(
                [array], getattr(other, "originals", other)
            ):
                return True
    return False


def _items_for_arrays(size: int, length: int, device: Device) -> int:
    """How many work-items share a loop, if each has totals of so many elements."""
    most = min(LANES if device.is_host else _ENOUGH_ITEMS, max(_MOST_ELEMENTS // max(size, 1), 8))
    items = max(1, min(most, length // 4))
    return items - items % LANES * (items > LANES)


def _totals(count: int, dtype: np.dtype, device: Device) -> Any:
    """Room for totals. A NumPy array is quicker to make and to read, if only the host needs it."""
    is_for_host = device.is_host and count <= MOST_TOTALS and dispatch.tape.get() is None
    if is_for_host and dispatch.is_unwatched():
        return np.empty(count, dtype)
    return allocate((count,), dtype, device)


def _rows(reduction: Reduction, initial: Any, count: int, device: Device) -> Any:
    """What each of `count` work-items starts from, so that the loop counts `initial` once."""
    form = (count, *initial.shape), initial.dtype
    rows = (
        np.empty(*form)
        if device.is_host and not isinstance(initial, Array)
        else allocate(*form, device)
    )
    if reduction.starts_anew:
        rows[1:] = reduction.combine.identity
    rows[: 1 if reduction.starts_anew else count] = initial
    return rows


def _join_rows(combine: np.ufunc, rows: Any) -> Any:
    if not isinstance(rows, Array) or (rows.device.is_host and dispatch.tape.get() is None):
        with np.errstate(all="ignore"):
            return combine.reduce(np.asarray(rows), axis=0, dtype=rows.dtype)
    while len(rows) > 1 and rows.size:
        fewer = allocate((-(-len(rows) // LANES), *rows.shape[1:]), rows.dtype, rows.device)
        call_kernel(_folder(combine), Range(fewer.size), rows.reshape(-1), fewer.reshape(-1))
        rows = fewer
    return rows[0]


def _join(combine: np.ufunc, initial: Any, totals: Any) -> Any:
    if type(totals) is np.ndarray:
        return join(combine, initial, totals, totals.dtype)
    while len(totals) > MOST_TOTALS:
        fewer = allocate((-(-len(totals) // (16 * LANES)) * LANES,), totals.dtype, totals.device)
        call_kernel(_folder(combine), Range(len(fewer)), totals, fewer)
        totals = fewer
    dtype, device = totals.dtype, totals.device
    if (tape := dispatch.tape.get()) is None:
        if len(totals) > LANES and dtype.kind != "c" and is_allowed(device):
            columns = allocate((LANES,), joined_in(dtype), device)
            call_kernel(_folder(combine), Range(LANES), totals, columns)
            totals = columns
        return join(combine, initial, totals._to_host(), dtype)
    parts, total = (allocate((n,), totals.dtype, totals.device) for n in (len(totals) + 1, 1))
    parts[:1], parts[1:] = initial, totals
    call_kernel(_folder(combine), Range(1), parts, total)
    return tape.stands_for(join(combine, initial, totals._to_host(), dtype), total)


@cache
def _folder(combine: np.ufunc) -> Kernel:
    @Kernel
    def join_totals(item: Item, totals: Any, fewer: Any) -> None:
        first = item.get_id(0)
        total = fewer.dtype.type(totals[first])
        for at in range(first + len(fewer), len(totals), len(fewer)):
            total = combine(total, totals[at])
        fewer[first] = total

    return join_totals
