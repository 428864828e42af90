"""Removes what no effect depends on: ops, results, carried values and unread private buffers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Op, Value
from lanewise.passes.queries import carried
from lanewise.passes.rewrite import Rewriter, fresh

#: For each op, value and private buffer, the others that it cannot do without.
Needs = defaultdict[object, list[object]]


def prune(kernel: ir.Kernel) -> ir.Kernel:
    return _Pruner(kernel, reachable(*dependencies(kernel.body))).run()


def dependencies(body: Block) -> tuple[Needs, list[Op]]:
    """What everything in a block needs, and the ops that are needed for their effects."""
    needs: Needs = defaultdict(list)
    roots: list[Op] = []

    def scan(block: Block, parent: Op | None) -> None:
        for op in block.ops:
            needs[op] += (parent, getattr(op, "when", None), *_own_operands(op))
            for result in op.results:
                needs[result].append(op)
            if isinstance(op, ir.Access | ir.Declare) and op.buffer.space is ir.Space.PRIVATE:
                needer, needed = (op, op.buffer) if isinstance(op, ir.Load) else (op.buffer, op)
                needs[needer].append(needed)
            elif op.blocks:
                link(op)
            elif op.effects & ~ir.READS:
                roots.append(op)

    def link(op: Op) -> None:
        if isinstance(op, ir.If):
            for at, result in enumerate(op.results):
                needs[result] += (block.results[at] for block in op.blocks)
        elif isinstance(op, ir.For | ir.While):
            for param, initial, following in carried(op):
                needs[param] += (initial, following)
            if isinstance(op, ir.While):
                roots.append(op)
                for result, outcome in zip(op.results, op.blocks[0].results[1:], strict=True):
                    needs[result].append(outcome)
            else:
                for result, param in zip(op.results, op.blocks[0].params[1:], strict=True):
                    needs[result].append(param)
        for block in op.blocks:
            scan(block, op)

    scan(body, None)
    return needs, roots


def reachable(needs: Needs, roots: Iterable[object]) -> set[object]:
    """The roots, and all that they need."""
    pending, live = list(roots), set()
    while pending:
        item = pending.pop()
        if item not in live:
            live.add(item)
            pending += needs.get(item, ())
    return live


def _own_operands(op: Op) -> Sequence[Value]:
    """What an op needs even if none of its results is used."""
    if isinstance(op, ir.For):
        return (*op.args[:3], op.blocks[0].params[0], op.blocks[0].results[0])
    return op.blocks[0].results[:1] if isinstance(op, ir.While) else op.args


class _Pruner(Rewriter):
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
        if isinstance(op, ir.If):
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
        new = dict(zip(old, self.add(type(op)(args, fresh(old), blocks, op.span)), strict=True))
        return [new.get(result, result) for result in op.results]
