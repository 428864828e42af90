"""The base of every IR-to-IR pass: a copy of the kernel, in which a subclass replaces some ops."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from lanewise.ir import nodes as ir
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Block, Op, Value
from lanewise.ir.types import Type


class Rewriter(Builder):
    """Override `visit`. `map` takes each old value to the one that stands for it."""

    def __init__(self, kernel: ir.Kernel) -> None:
        super().__init__(kernel.sites)
        self.kernel = kernel
        self.map: dict[Value, Value] = {}

    def run(self) -> ir.Kernel:
        """The new kernel, which starts with any ops that have been emitted already."""
        body = self.kernel.body  # it has params and results only if it is a loop's, taken out
        results = self.inline(body, body.params)
        body = Block(self.ops, results, body.params)
        return self.kernel._replace(body=body, sites=tuple(self.sites), small={})

    def kept_small(self) -> dict[Value, Collection[Type]]:
        """`Kernel.small` for the new values, after a rewrite that gave each old one its own."""
        return {self.map.get(old, old): types for old, types in self.kernel.small.items()}

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        """Emits what replaces `op`, whose new operands are `args`, and returns its results."""
        return self.add(op.rebuilt(args, op.blocks and [*map(self.copy_block, op.blocks)]))

    def value(self, old: Value) -> Value:
        return self.map.get(old, old)

    @property
    def exited(self) -> bool:
        """Whether the block being built has ended, so that nothing may be added."""
        return bool(self.ops) and isinstance(self.ops[-1], ir.Exit)

    def inline(self, block: Block, args: Sequence[Value] = ()) -> list[Value]:
        """Emits a block's ops here, with `args` for its params, and returns its results."""
        self.map.update(zip(block.params, args, strict=True))
        outer, value = self.span, self.value
        for op in block.ops:
            self.span = op.span
            results = self.visit(op, [*map(value, op.args)])
            if len(results) == 1 == len(op.results):
                self.map[op.results[0]] = results[0]
            else:
                self.map.update(zip(op.results, results, strict=True))
            if self.ops and isinstance(self.ops[-1], ir.Exit):
                self.span = outer
                return placeholders(block.results)
        self.span = outer
        return [value(result) for result in block.results]

    def copy_block(self, block: Block) -> Block:
        return self.block(lambda *params: self.inline(block, params), new_values(block.params))


def new_values(values: Sequence[Value]) -> list[Value]:
    return [Value(value.type, value.name) for value in values]


def placeholders(values: Sequence[Value]) -> list[Value]:
    """Stand-ins for results that no work-item will see."""
    return [ir.Const(value.type, 0) for value in values]
