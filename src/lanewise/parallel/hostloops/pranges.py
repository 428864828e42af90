"""A `prange` loop inside a compiled host loop, which is a `For` with independent trips.

Its body is kernel code, exactly as when the loop is a launch, and its totals have the same bits.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lanewise.analysis.queries import declared
from lanewise.errors import Span
from lanewise.frontend import arrays, operators
from lanewise.frontend.context import Context
from lanewise.frontend.function import DeviceFunction
from lanewise.frontend.values import (
    INT64,
    STRONG,
    Compound,
    OrNone,
    Scalar,
    View,
    kind,
    kind_of,
    retuple,
)
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.language import private_array
from lanewise.language.ranges import independent_range
from lanewise.parallel.hostloops.failures import give_up_if, not_compiled
from lanewise.parallel.hostloops.numbers import (
    HostNumber,
    both,
    boxed,
    combinations,
    converted,
    split,
    unboxed,
)
from lanewise.parallel.hostloops.operations import position, rule
from lanewise.parallel.loops import MOST_TOTALS, SHORTEST_DIMENSION, Loop
from lanewise.parallel.reductions import LANES, Reduction, joined_in
from lanewise.passes.rewrite import Rewriter

_JOINED = ir.Const(I64, MOST_TOTALS)  # the place of the result in an array of totals
_MOST_VERSIONS = 4  # of one loop, for numbers whose class differs between trips


class InnerLoop(NamedTuple):
    """`body` takes the counter, the reductions and the inputs, and returns the reductions.

    If a launch would have two dimensions, `nested` is the same for the inner loop's body, and takes
    both counters.
    """

    loop: Loop
    body: Any
    nested: Any = None


@rule
def run(context: Context, inner: list[InnerLoop], bounds: Any, totals: Any, inputs: Any) -> Any:
    """Translates the loop, and returns the new values of `totals`."""
    totals, inputs = boxed(context, (tuple(map(context.not_none, totals)), inputs))
    values, count = (*totals, *inputs), len(totals)
    is_wide = inner[0].body.dialect is not None or all(map(_is_wide, values))
    doubtful = {
        at: x
        for at, x in enumerate(values)
        if isinstance(x, HostNumber) and len({*map(kind, x.classes)} if is_wide else x.classes) > 1
    }
    if not doubtful:
        return _run(context, inner[0], bounds, totals, inputs)
    if len(combinations([*doubtful.values()])) > _MOST_VERSIONS:
        raise not_compiled("a `prange` loop whose types differ from trip to trip")

    def version(*numbers: HostNumber) -> Any:
        settled = dict(enumerate(values)) | dict(zip(doubtful, numbers, strict=True))
        new = tuple(settled.values())
        with _separately(context, tuple(tuple(x.classes) for x in numbers)):
            return run(context, inner, bounds, new[:count], new[count:])

    return split(context, [*doubtful.values()], version)


@contextmanager
def _separately(context: Context, key: object) -> Iterator[None]:
    """The front end remembers a loop's types by the calls that lead to it, which `key` adds to."""
    outer, context.path = context.path, (*context.path, key)
    try:
        yield
    finally:
        context.path = outer


def _is_wide(value: Any) -> bool:
    """Whether it makes no difference to `value` if it meets a Python number or a NumPy one."""
    if isinstance(value, HostNumber):
        return all(np.dtype(cls).char in "?lqdD" for cls in value.classes)
    if isinstance(value, tuple):
        return all(map(_is_wide, value))
    if isinstance(value, OrNone | Compound):
        return all(map(_is_wide, value.items if isinstance(value, Compound) else [value.value]))
    return not isinstance(value, View) or value.dtype.char in "?lqdD"


def _for_kernel(context: Context, value: Any) -> Any:
    if isinstance(value, OrNone):
        return OrNone(_for_kernel(context, value.value), value.assigned)
    if not isinstance(value, HostNumber):
        is_tuple = isinstance(value, tuple)
        return retuple(value, [_for_kernel(context, x) for x in value]) if is_tuple else value
    if len({*map(kind, value.classes)}) > 1:
        raise not_compiled("a tuple whose types differ from trip to trip")
    if len(value.classes) > 1:
        return converted(context, value, kind(value.classes[0]))
    return unboxed(context, value)


def _run(context: Context, inner: InnerLoop, bounds: Any, totals: Any, inputs: Any) -> Any:
    span = context.call(range, *position(context, bounds[0]))
    given, arguments = _for_kernel(context, totals), _for_kernel(context, inputs)
    if any(isinstance(x, View) for x in given):  # whole arrays keep the lanes busy
        results = context.call(_in_turn, inner.body, *span.items, given, arguments)
        numbers = [x if isinstance(x, View) else context.scalar(x).at(STRONG) for x in results]
        return boxed(context, tuple(numbers))
    if not given:
        context.call(_each, inner.body, *span.items, arguments)
        return ()
    reductions = inner.loop.reductions
    starts = tuple(map(partial(_start, context), reductions, given))
    combines = tuple(reduction.combine for reduction in reductions)
    spans = [span, *(context.call(range, *position(context, ends)) for ends in bounds[1:])]
    counts = [arrays.count(context, *(end.leaf for end in x.items)) for x in spans]
    axes = [(x.items[0], x.items[2], Scalar(INT64, n)) for x, n in zip(spans, counts, strict=True)]

    def has_order(numbers: Sequence[Any]) -> bool:
        """Whether the bits of such totals depend on the order, which must then be a launch's."""
        pairs = zip(numbers, combines, strict=True)
        return any(f in (np.add, np.multiply) and not kind_of(x).is_exact for x, f in pairs)

    def reduced(is_nest: bool) -> Any:
        kept = _Totals(combines, given)
        with context.into() as ops:
            if is_nest:
                context.call(_reduce_nest, inner.nested, *axes, starts, arguments, kept)
            else:
                context.call(_reduce, inner.body, *axes[0], (*starts, *arguments), kept)
            results = [arrays.read(context, arrays.row(context, x, _JOINED)) for x in kept.arrays]
        if has_order(results):
            if inner.nested and not is_nest:
                return reduced(True)
            differs = context.call(_is_ordered_otherwise, *(axis[2] for axis in axes))
            give_up_if(context, operators.test(context, differs), "a `prange` loop needs a launch")
        for array in kept.arrays:
            context.emit(ir.Declare, buffer=array.first)
        context.ops += ops
        return boxed(context, tuple(results))

    runs = both(context, *(context.apply(Prim.LT, 0, count) for count in counts))
    is_nest = bool(inner.nested) and has_order(given)
    return context.choose(runs, partial(reduced, is_nest), lambda: totals)


def _start(context: Context, reduction: Reduction, initial: Any) -> Any:
    """As `Reduction.start`."""
    if not reduction.starts_anew:
        return initial
    return context.convert(reduction.combine.identity, kind_of(initial))


def _each(body: Any, start: Any, stop: Any, step: Any, arguments: Any) -> bool:
    for counter in independent_range(start, stop, step):
        body(counter, *arguments)
    return True


def _in_turn(body: Any, start: Any, stop: Any, step: Any, totals: Any, arguments: Any) -> Any:
    for counter in range(start, stop, step):
        totals = body(counter, *totals, *arguments)
    return totals


def _reduce(body: Any, start: Any, step: Any, count: Any, arguments: Any, kept: Any) -> bool:
    """Each trip stores its totals, which are then joined. A long loop does so in batches."""
    for first in range(0, count, MOST_TOTALS):
        length = min(count - first, MOST_TOTALS)
        for at in independent_range(length):
            _keep(kept, at, body(start + (first + at) * step, *arguments))
        _join_batch(kept, length, first == 0)
    return True


def _reduce_nest(body: Any, outer: Any, inner: Any, starts: Any, inputs: Any, kept: Any) -> bool:
    """As `_reduce`, with a total for each trip of the inner loop, in rows of whole `LANES`."""
    width = -(-inner[2] // LANES) * LANES
    for i in independent_range(outer[2]):
        for j in independent_range(width):
            counters = outer[0] + i * outer[1], inner[0] + j * inner[1]
            _keep(
                kept, i * width + j, body(*counters, *starts, *inputs) if j < inner[2] else starts
            )
    _join_batch(kept, outer[2] * width, True)
    return True


def _is_ordered_otherwise(rows: Any, columns: Any = None) -> Any:
    """Whether a launch would give each trip no total of its own."""
    if columns is None:
        return rows >= MOST_TOTALS
    width = -(-min(columns, MOST_TOTALS) // LANES) * LANES
    return min(rows, MOST_TOTALS) * width >= MOST_TOTALS or columns < min(SHORTEST_DIMENSION, rows)


class _Totals:
    """The arrays of a loop's totals. Their types are known only once its body is translated."""

    arrays: Sequence[View] = ()

    def __init__(self, combines: Sequence[np.ufunc], initial: Sequence[Any]) -> None:
        self.combines, self.initial = combines, initial


@rule
def _keep(context: Context, kept: _Totals, at: Scalar, totals: tuple) -> None:
    numbers, space = [*map(context.scalar, totals)], ir.Space.PRIVATE
    kept.arrays = [
        arrays.allocate(context, (_Totals, k), "totals", space, x.kind.dtype, [MOST_TOTALS + 1])
        for k, x in enumerate(numbers)
    ]
    for array, total in zip(kept.arrays, numbers, strict=True):
        arrays.write(context, arrays.row(context, array, at.leaf), total)


@rule
def _join_batch(context: Context, kept: _Totals, length: Scalar, is_first: Any) -> None:
    for array, combine, initial in zip(kept.arrays, kept.combines, kept.initial, strict=True):
        own, place = kind(array.dtype), arrays.row(context, array, _JOINED)
        with _separately(context, array.first):
            joined = context.call(_join, array, length, combine, joined_in(array.dtype).type)
        options = partial(context.convert, initial, own), partial(arrays.read, context, place)
        before = context.choose(operators.test(context, is_first), *options)
        arrays.write(context, place, context.call(combine, before, context.convert(joined, own)))


def _join(totals: Any, length: Any, combine: Any, dtype: Any) -> Any:
    """As `reductions.join`: each column of `LANES` totals in order, and then the columns."""
    columns = private_array(LANES, dtype)
    width = min(length, LANES)
    for lane in independent_range(width):
        columns[lane] = totals[lane]
    for first in range(LANES, length, LANES):
        for lane in independent_range(min(length - first, LANES)):
            columns[lane] = combine(columns[lane], dtype(totals[first + lane]))
    total = columns[0]
    for lane in range(1, width):
        total = combine(total, columns[lane])
    return total


_LOOPS = _each, _in_turn, _reduce, _reduce_nest
_each, _in_turn, _reduce, _reduce_nest, _join, _is_ordered_otherwise = (
    DeviceFunction(function, boundscheck=False)
    for function in (*_LOOPS, _join, _is_ordered_otherwise)
)


def is_in_prange(span: Span | None) -> bool:
    while span and not _is_ours(span):
        span = span.caller
    return span is not None


def _is_ours(span: Span | None) -> bool:
    return (
        span is not None
        and span.file == __file__
        and any(span.function == loop.__name__ for loop in _LOOPS)
    )


def is_prange(op: ir.Op) -> bool:
    return isinstance(op, ir.For) and bool(op.independent) and _is_ours(op.span)


class _Rebuffered(Rewriter):
    def __init__(self, kernel: ir.Kernel, buffers: dict[ir.Buffer, ir.Buffer]) -> None:
        super().__init__(kernel)
        self.buffers = buffers

    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        blocks = [self.copy_block(block) for block in op.blocks]
        return self.add(op.rebuilt(args, blocks, buffers=self.buffers))


class _Protector(Rewriter):
    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        results = super().visit(op, args)
        if is_prange(op):
            self.ops += self.protected(ir.Block([self.ops.pop()])).ops
        return results

    def protected(self, block: ir.Block) -> ir.Block:
        from lanewise.passes.updates import SharedUpdates

        # The trips share the private arrays that outlive them, as work-items do local ones.
        private = {x for x in block.written() - declared(block) if x.space is ir.Space.PRIVATE}
        shared = {buffer: buffer.copy() for buffer in private}
        for buffer in shared.values():
            buffer.space = ir.Space.LOCAL
        (loop,) = self.with_buffers(block, shared).ops
        assert isinstance(loop, ir.For)
        updates = SharedUpdates(self.kernel, loop)
        doubtful = [update for update, apart in updates.shared.items() if apart is False]
        if any(store in updates.order_dependent for x in doubtful for store in x.stores):
            raise not_compiled("a `prange` loop whose result may depend on its order", loop.span)
        if doubtful and loop.span and loop.span.function == "_reduce_nest":
            raise not_compiled("a sum over nested `prange` loops that share elements", loop.span)
        contended = {store for update in doubtful for store in update.stores}
        inner = (
            updates.simplified.body.ops[-1].blocks[0].find(ir.For, ir.While) if contended else ()
        )
        if contended and all(contended.intersection(op.blocks[-1].walk()) for op in inner):
            return _in_order(block)  # it does little but update, and atomics would cost more
        accesses = [
            x for x in updates.simplified.body.find(ir.Access) if x.buffer.space is ir.Space.LOCAL
        ]
        read = {access.buffer for access in accesses if access.reads}
        stores = [access for access in accesses if access.writes and access.buffer in read]
        pairs = [(a, b) for a in stores for b in stores if a.buffer is b.buffer]
        if not all(updates.overlaps.indices_differ(a, b) is True for a, b in pairs):
            return _in_order(block)  # private memory takes no atomics
        versions = updates.versioned(lambda body: body, _in_order)
        return self.with_buffers(versions, {new: old for old, new in shared.items()})

    def with_buffers(self, block: ir.Block, buffers: dict[ir.Buffer, ir.Buffer]) -> ir.Block:
        return (
            _Rebuffered(self.kernel._replace(body=block), buffers).run().body if buffers else block
        )


def _in_order(body: ir.Block) -> ir.Block:
    (loop,) = body.ops
    return ir.Block([loop.rebuilt(loop.args, loop.blocks, independent=None)])


def protect_updates(kernel: ir.Kernel) -> ir.Kernel:
    """Keeps the trips of each `prange` loop from losing each other's updates, as in a launch."""
    return _Protector(kernel).run() if any(map(is_prange, kernel.body.walk())) else kernel
