"""Replaces the memory of small arrays by values, which branches yield and loops carry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from lanewise.frontend.arrayvalues.copier import Copier, fresh
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim

_MOST_SELECTED = 4  # elements of an array whose index may be known only at run time

#: The value of each element of each buffer that is alive, or None where it may be unwritten.
Contents = dict[ir.Buffer, tuple[ir.Value | None, ...]]
Cell = tuple[ir.Buffer, int]


def promote(body: ir.Block, buffers: Mapping[ir.Buffer, bool]) -> ir.Block:
    """`buffers` are the candidates, each with whether it counts as written from the start.

    One that may be read before it is written stays in memory, where the sanitizer sees that.
    """
    buffers = dict(buffers)
    for op in body.find(ir.Access):
        if op.buffer in buffers:
            offset, length = op.args[0], op.buffer.length
            is_constant = isinstance(offset, ir.Const)
            if not (0 <= offset.value < length if is_constant else length <= _MOST_SELECTED):  # type: ignore[attr-defined]
                del buffers[op.buffer]
    while buffers:
        promotion = _Promotion(body, buffers)
        promoted = promotion.copy_block(body)
        if not promotion.unwritten:
            return promoted
        buffers = {x: flag for x, flag in buffers.items() if x not in promotion.unwritten}
    return body


class _Promotion(Copier):
    def __init__(self, body: ir.Block, buffers: Mapping[ir.Buffer, bool]) -> None:
        super().__init__()
        self.buffers = buffers
        self.contents: Contents = {}
        self.unwritten: set[ir.Buffer] = set()
        self.place = {op: at for at, op in enumerate(body.walk())}
        self.last_use = {
            op.buffer: at for op, at in self.place.items() if isinstance(op, ir.Access)
        }

    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        if isinstance(op, ir.Access | ir.Declare) and op.buffer in self.buffers:
            return self.access(op, op.buffer, args)
        if isinstance(op, ir.If):
            return self.visit_if(op, args)
        if isinstance(op, ir.For | ir.While):
            return self.visit_loop(op, args)
        return super().visit(op, args)

    def access(self, op: ir.Op, buffer: ir.Buffer, args: list[ir.Value]) -> Sequence[ir.Value]:
        zero = ir.Const(buffer.type, 0)
        if isinstance(op, ir.Declare):
            self.contents[buffer] = (zero if self.buffers[buffer] else None,) * buffer.length
            return ()
        cells, offset = [*self.contents.get(buffer, [None] * buffer.length)], args[0]
        places = [offset.value] if isinstance(offset, ir.Const) else range(buffer.length)
        needs_old = isinstance(op, ir.Load) or len(places) > 1
        if needs_old and any(cells[at] is None for at in places):
            self.unwritten.add(buffer)
            return [zero] * len(op.results)

        def at_offset(at: int, then: ir.Value | None, otherwise: ir.Value | None) -> ir.Value:
            assert then and otherwise
            return self.apply(Prim.SELECT, self.apply(Prim.EQ, offset, at), then, otherwise)

        if isinstance(op, ir.Load):
            result = cells[places[0]] or zero
            for at in places[1:]:
                result = at_offset(at, cells[at], result)
            return [result]
        for at in places:
            cells[at] = at_offset(at, args[1], cells[at]) if needs_old else args[1]
        self.contents[buffer] = tuple(cells)
        return ()

    def visit_if(self, op: ir.If, args: list[ir.Value]) -> Sequence[ir.Value]:
        written = self.written(op)
        before = {buffer: self.contents[buffer] for buffer in written if buffer in self.contents}
        blocks, ends = [], []
        for block in op.blocks:
            blocks.append(self.copy_block(block))
            end = {x: self.contents.pop(x) for x in written if x in self.contents}
            ends.append({} if block.always_exits else end)
            self.contents.update(before)
        last = self.place[[*ir.Block([op]).walk()][-1]] if written else 0
        cells: list[Cell] = []
        for buffer in written:
            sides = [end[buffer] for end in ends if buffer in end]
            if sides and (buffer in before or self.last_use.get(buffer, 0) > last):
                old = before.get(buffer, [None] * buffer.length)
                columns = [*zip(*sides, strict=True)]
                self.contents[buffer] = tuple(
                    None if None in column else value
                    for column, value in zip(columns, old, strict=True)
                )
                cells += (
                    (buffer, at)
                    for at, column in enumerate(columns)
                    if None not in column and any(value is not old[at] for value in column)
                )
        blocks = [
            _yielding(x, self.values(cells, end)) for x, end in zip(blocks, ends, strict=True)
        ]
        return self.finish(op, args, blocks, cells)

    def visit_loop(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        written = self.written(op)
        before = {buffer: self.contents[buffer] for buffer in written if buffer in self.contents}
        cells = [(x, at) for x, old in before.items() for at, value in enumerate(old) if value]
        initial = self.values(cells, before)
        self.set(cells, params := fresh(initial))
        blocks: list[ir.Block] = []
        for block in op.blocks:
            new = _yielding(self.copy_block(block), self.values(cells, self.contents))
            blocks.append(new if blocks else ir.Block(new.ops, new.results, [*new.params, *params]))
        for buffer in written:
            self.contents.pop(buffer, None)
        self.contents.update(before)
        return self.finish(op, [*args, *initial], blocks, cells)

    def written(self, op: ir.Op) -> list[ir.Buffer]:
        inside = (inner for block in op.blocks if block.effects for inner in block.walk())
        return [*{x: None for inner in inside for x in inner.writes if x in self.buffers}]

    @staticmethod
    def values(cells: Sequence[Cell], contents: Contents) -> list[ir.Value]:
        return [(x in contents and contents[x][at]) or ir.Const(x.type, 0) for x, at in cells]

    def set(self, cells: Sequence[Cell], values: Sequence[ir.Value]) -> None:
        for (buffer, at), value in zip(cells, values, strict=True):
            old = self.contents[buffer]
            self.contents[buffer] = (*old[:at], value, *old[at + 1 :])

    def finish(
        self, op: ir.Op, args: list[ir.Value], blocks: list[ir.Block], cells: Sequence[Cell]
    ) -> Sequence[ir.Value]:
        results, added = fresh(op.results), [ir.Value(x.type, x.name) for x, _ in cells]
        self.add(op.rebuilt(args, blocks, [*results, *added]))
        self.set(cells, added)
        return results


def _yielding(block: ir.Block, values: Sequence[ir.Value]) -> ir.Block:
    return ir.Block(block.ops, [*block.results, *values], block.params) if values else block
