"""Removes what no effect depends on: ops, results, carried values and unread private buffers."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.analysis.dependencies import dependencies
from lanewise.analysis.queries import reachable
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Op, Value
from lanewise.passes.rewrite import Rewriter, new_values


def remove_dead_code(kernel: ir.Kernel) -> ir.Kernel:
    needs, roots = dependencies(kernel.body)
    remover = _DeadCodeRemover(kernel, set(reachable(roots, needs.__getitem__)))
    return remover.run()._replace(small=remover.kept_small())


class _DeadCodeRemover(Rewriter):
    def __init__(self, kernel: ir.Kernel, live: set[object]) -> None:
        super().__init__(kernel)
        self.live = live

    def kept(self, values: Sequence[Value], by: Sequence[Value]) -> list[Value]:
        """The values whose partner in `by` is live."""
        return [value for value, key in zip(values, by, strict=True) if key in self.live]

    def trimmed(self, block: Block, params: Sequence[Value], results: Sequence[Value]) -> Block:
        return self.copy_block(Block(block.ops, results, params))

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if op not in self.live:
            return op.results
        if not (op.blocks and (op.results or op.blocks[0].params)):
            return super().visit(op, args)
        kept, first, last = self.kept, op.blocks[0], op.blocks[-1]
        params, keys = kept(first.params, first.params), op.results
        if isinstance(op, ir.If | ir.Guard):
            blocks = [self.trimmed(block, (), kept(block.results, keys)) for block in op.blocks]
        elif isinstance(op, ir.For):
            keys = first.params[1:]
            args = args[:3] + kept(args[3:], keys)
            blocks = [self.trimmed(first, params, kept(first.results, first.params))]
        else:
            args = kept(args, first.params)
            head = self.trimmed(first, params, [first.results[0], *kept(first.results[1:], keys)])
            blocks = [head, self.trimmed(last, (), kept(last.results, first.params))]
        old = kept(op.results, keys)
        new = iter(self.add(op.rebuilt(args, blocks, new_values(old))))
        return [next(new) if result in old else result for result in op.results]
