"""What each op, value and private buffer of a kernel depends on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from lanewise.analysis.queries import carried, controls, is_check, reachable
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Op, Value

#: For each op, value and private buffer, the others that it depends on.
Needs = defaultdict[object, list[object]]


def dependencies(body: Block) -> tuple[Needs, list[object]]:
    """What everything in a block needs, and the roots: its results, and the ops with effects."""
    needs: Needs = defaultdict(list)
    roots: list[object] = []

    def scan(block: Block, parent: Op | None) -> None:
        for op in block.ops:
            if type(op) is ir.Apply:  # most are, so they take the short way
                needs[op], needs[op.results[0]] = [parent, *op.args], [op]
                continue
            needs[op] += (parent, *_own_operands(op), *filter(_is_private, op.reads))
            for result in op.results:
                needs[result].append(op)
            if (written := op.writes) and all(map(_is_private, written)):
                for buffer in written:
                    needs[buffer].append(op)
            elif op.blocks:
                link(op)
            elif op.effects & ~ir.READS:
                roots.append(op)

    def link(op: Op) -> None:
        if isinstance(op, ir.If | ir.Guard):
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
    roots += body.results
    return needs, roots


def steering_words(kernel: ir.Kernel) -> set[int]:
    """The launch words on which some branch or loop depends, other than a check."""
    needs, _ = dependencies(kernel.body)
    branches = [op for op in kernel.body.find(ir.If) if not is_check(op)]
    loops = [*kernel.body.find(ir.For), *kernel.body.find(ir.While)]
    conditions: list[object] = [value for op in (*branches, *loops) for value in controls(op)]
    return {x.word for x in reachable(conditions, needs.__getitem__) if isinstance(x, ir.Param)}


def _is_private(buffer: ir.Buffer) -> bool:
    return buffer.space is ir.Space.PRIVATE


def _own_operands(op: Op) -> Sequence[Value]:
    """What an op needs even if none of its results is used."""
    if isinstance(op, ir.For):
        return (*op.args[:3], op.blocks[0].params[0], op.blocks[0].results[0])
    return op.blocks[0].results[:1] if isinstance(op, ir.While) else op.args
