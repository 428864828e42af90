"""Builds IR, one op after another."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

from lanewise.errors import BarrierError, KernelError, Span
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Const, Op, Value
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL, I64, U32, Type

TRUE, FALSE = Const(BOOL, True), Const(BOOL, False)


class Builder:
    """Appends ops to `ops`, at the source position `span`."""

    def __init__(self, sites: Sequence[ir.Site] = ()) -> None:
        self.ops: list[Op] = []
        self.sites = list(sites)
        self.span: Span | None = None

    def add(self, op: Op) -> tuple[Value, ...]:
        self.ops.append(op)
        return op.results

    def emit(
        self,
        op: type[Op],
        args: Sequence[Value] = (),
        types: Sequence[Type] = (),
        blocks: Sequence[Block] = (),
        **attributes: Any,
    ) -> tuple[Value, ...]:
        """Appends an op whose results have `types`, and returns them."""
        return self.add(op(args, [Value(t) for t in types], blocks, self.span, **attributes))

    @contextmanager
    def into(self, ops: list[Op] | None = None) -> Iterator[list[Op]]:
        """Collects ops in another list, to make a block of them."""
        outer, self.ops = self.ops, [] if ops is None else ops
        try:
            yield self.ops
        finally:
            self.ops = outer

    def block(self, fill: Callable[..., Sequence[Value]], params: Sequence[Value] = ()) -> Block:
        """The block of what `fill(*params)` emits and returns."""
        with self.into() as ops:
            results = fill(*params)
        return Block(ops, results, params)

    def apply(self, prim: Prim, *args: Value | int | float, type: Type | None = None) -> Value:
        """A primitive. Python numbers take the type of the last operand that is a value."""
        like = next(arg.type for arg in reversed(args) if isinstance(arg, Value))
        values = [arg if isinstance(arg, Value) else Const(like, arg) for arg in args]
        type = type or prim.result_type([value.type for value in values])
        return self.emit(ir.Apply, values, [type], prim=prim)[0]

    def reduce(self, prim: Prim, values: Iterable[Value]) -> Value:
        return reduce(partial(self.apply, prim), values)

    def cast(self, value: Value, type: Type) -> Value:
        return value if value.type is type else self.apply(Prim.CAST, value, type=type)

    def bitcast(self, value: Value, type: Type) -> Value:
        return value if value.type is type else self.apply(Prim.BITCAST, value, type=type)

    def load(self, buffer: ir.Buffer, offset: Value | None = None) -> Value:
        return self.emit(ir.Load, [offset or Const(I64, 0)], [buffer.type], buffer=buffer)[0]

    def store(self, buffer: ir.Buffer, offset: Value | None, value: Value) -> None:
        self.emit(ir.Store, [offset or Const(I64, 0), value], buffer=buffer)

    def atomic(
        self,
        kind: ir.AtomicKind,
        buffer: ir.Buffer,
        args: Sequence[Value],
        order: ir.Order = ir.Order.RELAXED,
        scope: ir.Scope = ir.Scope.DEVICE,
    ) -> tuple[Value, ...]:
        types = [] if kind is ir.AtomicKind.STORE else [buffer.type]
        return self.emit(ir.Atomic, args, types, buffer=buffer, kind=kind, order=order, scope=scope)

    def branch(
        self,
        condition: Value,
        then: Callable[[], Sequence[Value]],
        otherwise: Callable[[], Sequence[Value]] = tuple,
    ) -> tuple[Value, ...]:
        blocks = [self.block(then), self.block(otherwise)]
        return self.emit(ir.If, [condition], [value.type for value in blocks[0].results], blocks)

    def for_range(self, start: Value, stop: Value, step: int, body: Callable) -> Sequence[Value]:
        """A `For` that carries nothing. `body` takes the counter."""
        with self.into() as ops:
            body(counter := Value(I64))
        block = Block(ops, [TRUE], [counter])
        return self.emit(ir.For, [start, stop, Const(I64, step)], (), [block])

    def site(self, types: Sequence[Type], render: Callable[..., str | KernelError]) -> int:
        self.sites.append(ir.Site(self.span, tuple(types), render))
        return len(self.sites) - 1

    def fail_if(self, condition: Value, site: int, *values: Value) -> None:
        self.branch(condition, lambda: self.emit(ir.Exit, values, site=site))

    def barrier(self, scope: ir.Scope) -> None:
        self.emit(ir.Barrier, scope=scope, site=self._divergence_site("barrier", scope), when=None)

    def shuffle(self, value: Value, lane: Value) -> Value:
        site = self._divergence_site("collective", ir.Scope.SUB_GROUP)
        return self.emit(ir.Shuffle, [value, lane], [value.type], site=site)[0]

    def ballot(self, flag: Value) -> Value:
        site = self._divergence_site("collective", ir.Scope.SUB_GROUP)
        return self.emit(ir.Ballot, [flag], [U32], site=site)[0]

    def _divergence_site(self, what: str, scope: ir.Scope) -> int:
        span, group = self.span, "work-group" if scope is ir.Scope.GROUP else "sub-group"
        return self.site(
            (),
            lambda: BarrierError(
                f"only some of the live work-items of a {group} reached this {what}",
                span,
                f"move the {what} out of the condition or loop that differs between work-items, "
                "or `return` from the others before it",
            ),
        )
