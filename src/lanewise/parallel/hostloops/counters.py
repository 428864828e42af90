"""Drops the overflow checks of counters, which would take months to come near the end of int64.

An int64 is *moderate* if it starts below `MODERATE` and changes only in small steps. The scalar
arguments start so, since `HostLoop` makes a constant of any that is larger.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from lanewise.analysis.queries import carried, constant, origins, reachable
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.passes.rewrite import Rewriter

MODERATE = 1 << 61
_SMALL_STEP = 64
_OUT_OF_REACH = (1 << 62) - _SMALL_STEP  # it takes 2⁵⁵ steps to get there


def drop_counter_checks(kernel: ir.Kernel) -> ir.Kernel:
    feeds: dict[object, list[object]] = defaultdict(list)
    for value, sources in _definitions(kernel.body):
        for source in sources if value.type is I64 else [None]:
            is_large = isinstance(source, ir.Const) and abs(source.value) > MODERATE
            feeds[None if is_large else source].append(value)
    return _Dropper(kernel, set(reachable([None], feeds.__getitem__))).run()


def _definitions(body: ir.Block) -> Iterator[tuple[ir.Value, Sequence[ir.Value | None]]]:
    """Each value, with those that must be moderate if it is to be. None is never moderate."""
    for op in body.walk():
        for param, *sources in carried(op):
            yield param, sources
        if isinstance(op, ir.For):
            yield op.blocks[0].params[0], op.args[:2]
            yield from zip(op.results, ([x] for x in op.blocks[0].params[1:]), strict=True)
        elif op.blocks:
            yield from ((result, origins(op, at)) for at, result in enumerate(op.results))
        elif op.results:
            yield op.result, _operands(op) if op.result.type is I64 else ()


def _operands(op: ir.Op) -> Sequence[ir.Value | None]:
    last = constant(op.args[-1]) if op.args else None
    match op.prim if isinstance(op, ir.Apply) else type(op):
        case Prim.ADD | Prim.SUB if last is not None and abs(last) <= _SMALL_STEP:
            return op.args[:1]
        case Prim.MIN | Prim.MAX | Prim.SELECT:
            return op.args[-2:]
        case Prim.NEG | Prim.ABS | Prim.FLOOR_DIV | Prim.SHR:
            return op.args[:1]
        case Prim.MOD | ir.Index:
            return op.args[1:]
        case Prim.CAST if op.args[0].type.size < 8 and not op.args[0].type.is_float:
            return ()
    return [None]


class _Dropper(Rewriter):
    def __init__(self, kernel: ir.Kernel, immoderate: set[object]) -> None:
        super().__init__(kernel)
        self.immoderate = immoderate

    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        prim = op.prim if isinstance(op, ir.Apply) else None
        if prim is Prim.LT and args[0].type is I64:
            low, high = op.args
            for limit, value, sign in (low, high, 1), (high, low, -1):
                is_far = sign * (constant(limit) or 0) >= _OUT_OF_REACH
                if is_far and value not in self.immoderate and not isinstance(value, ir.Const):
                    return [FALSE]
        if prim is Prim.AND and FALSE in args:
            return [FALSE]
        if isinstance(op, ir.If) and args[0] == FALSE and not op.blocks[1].always_exits:
            return self.inline(op.blocks[1])
        return super().visit(op, args)
