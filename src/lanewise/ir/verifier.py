"""Checks that a kernel obeys the rules that `nodes` states."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.errors import InternalError
from lanewise.ir import nodes as ir
from lanewise.ir.prims import CASTS, Prim
from lanewise.ir.types import BOOL, I32, I64, U32, Type

_ATOMIC_OPERANDS = {ir.AtomicKind.LOAD: 0, ir.AtomicKind.COMPARE_EXCHANGE: 2}


def verify(kernel: ir.Kernel, stage: str) -> None:
    """Raises InternalError, naming `stage`, if the kernel is malformed."""
    _Verifier(kernel, stage).block(kernel.body)


def _types(values: Sequence[ir.Value]) -> list[Type]:
    return [value.type for value in values]


class _Verifier:
    def __init__(self, kernel: ir.Kernel, stage: str) -> None:
        self.kernel, self.stage = kernel, stage
        self.visible: set[ir.Value] = set()
        self.defined: set[ir.Value] = set()
        self.op: ir.Op | None = None

    def require(self, condition: object, rule: str) -> None:
        if not condition:
            what = self.op.prim.label if isinstance(self.op, ir.Apply) else type(self.op).__name__
            raise InternalError(
                f"{self.stage} made invalid IR: {what} {rule}",
                self.op.span if self.op else None,
                "this is a fault in lanewise; please report it with this kernel",
            )

    def define(self, values: Sequence[ir.Value]) -> None:
        for value in values:
            self.require(value not in self.defined, "defines a value twice")
            self.defined.add(value)
            self.visible.add(value)

    def use(self, values: Sequence[ir.Value]) -> None:
        for value in values:
            if isinstance(value, ir.Id):
                grouped = self.kernel.local_size is not None
                fits = value.dim < self.kernel.ndim and grouped != (value.kind is ir.IdKind.GLOBAL)
                self.require(fits, f"uses {value.name}, which this launch lacks")
            elif not isinstance(value, ir.Leaf):
                self.require(value in self.visible, "uses a value outside its scope")

    def block(self, block: ir.Block, nested: ir.Block | None = None) -> None:
        self.define(block.params)
        for op in block.ops:
            self.op = op
            self.use(op.args)
            self.check(op, _types(op.args), _types(op.results))
            self.require(not isinstance(op, ir.Exit) or op is block.ops[-1], "must end its block")
            if isinstance(op, ir.While):
                self.block(*op.blocks)
            else:
                for inner in op.blocks:
                    self.block(inner)
            self.define(op.results)
        self.use(block.results)
        if nested:
            self.block(nested)
        self.visible.difference_update(block.params, *(op.results for op in block.ops))

    def check(self, op: ir.Op, args: list[Type], results: list[Type]) -> None:
        require = self.require
        blocks = [(_types(block.params), _types(block.results)) for block in op.blocks]
        if op.own_effects & ir.SYNCS:
            require(self.kernel.local_size, "needs work-groups")
        match op:
            case ir.Apply(prim=prim):
                require(len(args) == prim.arity, "has the wrong number of operands")
                if prim is Prim.SELECT:
                    require(args.pop(0) is BOOL, "needs a bool condition")
                require(len(set(args)) == 1 and prim.accepts(args[0]), f"does not take {args}")
                require(prim in CASTS or results == [prim.result_type(args)], "has a wrong type")
                require(prim is not Prim.BITCAST or args[0].size == results[0].size, "resizes")
            case ir.Access(buffer=buffer):
                self.check_access(op, buffer, args, results)
            case ir.Index():
                require(results in ([I64], [I32]) and args == results * 2, "works on int64")
            case ir.Shuffle():
                require(args == [*results, I64], "takes a value and an int64 lane")
            case ir.Ballot():
                require((args, results) == ([BOOL], [U32]), "takes a bool and yields a uint32")
            case ir.Print(site=site) | ir.Exit(site=site):
                expected = () if site is None else self.kernel.sites[site].types
                require(tuple(args) == expected, "does not match its site")
            case ir.If():
                require(args == [BOOL] and blocks == [([], results)] * 2, "has mismatched arms")
            case ir.Lockstep():
                require(blocks == [([I64] * len(blocks[0][0]), []), ([], [])], "has bad blocks")
                require(self.kernel.body.ops == (op,), "must be the whole kernel")
            case ir.TileOp():
                require((blocks, results) == ([([], [])], []), "must hold one plain block")
                require(op.tile.space is ir.Space.PRIVATE, "needs a private fragment")
            case ir.Guard():
                require(blocks == [([], results)] == [([], [BOOL])], "must yield one bool")
                require(not op.effects, "must have no effects")
            case ir.For():
                counter = args[0]
                require(counter in (I32, I64) and args == [counter] * 3 + results, "has bad bounds")
                require(blocks == [([counter, *results], [BOOL, *results])], "has a bad body")
            case ir.While():
                require(blocks == [(args, [BOOL, *results]), ([], args)], "has mismatched blocks")

    def check_access(
        self, op: ir.Access, buffer: ir.Buffer, args: list[Type], results: list[Type]
    ) -> None:
        operands, yields = (0, 1) if isinstance(op, ir.Load) else (1, 0)
        if isinstance(op, ir.Atomic):
            operands, yields = _ATOMIC_OPERANDS.get(op.kind, 1), op.kind is not ir.AtomicKind.STORE
            self.require(buffer.space in (ir.Space.GLOBAL, ir.Space.LOCAL), "needs shared memory")
            self.require(op.kind.accepts(buffer.type), f"does not take {buffer.type}")
        self.require(args[0] in (I32, I64), "needs an int32 or int64 offset")
        self.require(args[1:] == [buffer.type] * operands, "has operands of the wrong type")
        self.require(results == [buffer.type] * yields, "must yield the element type")
        self.require(buffer.space is not ir.Space.CONSTANT or not operands, "writes to a constant")
        self.require(buffer.space is not ir.Space.LOCAL or self.kernel.local_size, "needs groups")
