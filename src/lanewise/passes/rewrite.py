"""The base of every IR-to-IR pass: a copy of the kernel, in which a subclass replaces some ops."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.ir import nodes as ir
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Block, Op, Value


class Rewriter(Builder):
    """Override `visit`. `map` takes each old value to the one that stands for it."""

    def __init__(self, kernel: ir.Kernel) -> None:
        super().__init__(kernel.sites)
        self.kernel = kernel
        self.map: dict[Value, Value] = {}

    def run(self) -> ir.Kernel:
        body = self.copy_block(self.kernel.body)
        return self.kernel._replace(body=body, sites=tuple(self.sites))

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        """Emits what replaces `op`, whose new operands are `args`, and returns its results."""
        return self.add(op.rebuilt(args, [self.copy_block(block) for block in op.blocks]))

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
            results = self.visit(op, [value(arg) for arg in op.args])
            self.map.update(zip(op.results, results, strict=True))
            if self.exited:
                self.span = outer
                return placeholders(block.results)
        self.span = outer
        return [value(result) for result in block.results]

    def copy_block(self, block: Block) -> Block:
        return self.block(lambda *params: self.inline(block, params), fresh(block.params))


def fresh(values: Sequence[Value]) -> list[Value]:
    return [Value(value.type, value.name) for value in values]


def placeholders(values: Sequence[Value]) -> list[Value]:
    """Stand-ins for results that no work-item will see."""
    return [ir.Const(value.type, 0) for value in values]


def size(block: Block) -> int:
    return sum(1 for _ in block.walk())


def uses(block: Block) -> set[Value]:
    """The values that a block reads or yields, at any depth."""
    found = set(block.results)
    for op in block.walk():
        found.update(op.args, *(inner.results for inner in op.blocks))
    return found


def carried(loop: Op) -> list[tuple[Value, Value, Value]]:
    """For each value that a `For` or a `While` carries: its param, initial and next value."""
    first, body = loop.blocks[0], loop.blocks[-1]
    if isinstance(loop, ir.For):
        return list(zip(body.params[1:], loop.args[3:], body.results[1:], strict=True))
    return list(zip(first.params, loop.args, body.results, strict=True))


def origins(op: Op, at: int) -> list[Value]:
    """The values that can become result number `at` of an `If` or a loop."""
    if isinstance(op, ir.If):
        return [block.results[at] for block in op.blocks if not block.always_exits]
    if isinstance(op, ir.For):
        return [op.args[3 + at], op.blocks[0].results[1 + at]]
    return [op.blocks[0].results[1 + at]]
