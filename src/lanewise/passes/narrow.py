"""Computes in int32 the int64 values that fit, which halves their cost in vectors and on GPUs.

The low half of a sum, product or bitwise op depends only on the operands' low halves, whatever
their size. So every int64 gets an int32 twin, and a value that is known to be small is its twin
widened. Whichever of the two goes unused is removed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lanewise.analysis.queries import carried, constant, operands, widens
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Const, Op, Value
from lanewise.ir.prims import COMPARISONS, Prim
from lanewise.ir.types import I32, I64
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.simplify import Simplifier

_BITWISE = {Prim.AND, Prim.OR, Prim.XOR, Prim.NOT}
_MODULAR = {Prim.ADD, Prim.SUB, Prim.MUL, Prim.NEG, Prim.SELECT, *_BITWISE}
#: These agree with their int32 form only if the operands and the result are small.
_IF_SMALL = {Prim.MIN, Prim.MAX, Prim.ABS, Prim.SHR, Prim.QUOT, Prim.REM, Prim.FLOOR_DIV, Prim.MOD}


def narrow(kernel: ir.Kernel, worth: Callable[[Value], bool]) -> ir.Kernel:
    """`worth` picks the values that gain by it, among those in `kernel.small`.

    The others keep their int64 form wherever an int64 is needed.
    """
    return remove_dead_code(_Narrow(kernel, worth).run())


class _Narrow(Simplifier):
    def __init__(self, kernel: ir.Kernel, worth: Callable[[Value], bool]) -> None:
        super().__init__(kernel)
        self.small, self.worth = kernel.small, worth

    def is_small(self, old: Value) -> bool:
        if old.type is not I64:
            return False
        if isinstance(old, Const):
            return bool(I32.min <= old.value <= I32.max)
        inner = operands(old, Prim.CAST)
        return old in self.small or (bool(inner) and widens(inner[0].type, I32))

    def chosen(self, old: Value) -> bool:
        return self.is_small(old) and self.worth(old)

    def low(self, new: Value) -> Value:
        """The low half of an int64."""
        return self.known.get(("twin", new)) or self.cast(new, I32)

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if isinstance(op, ir.Apply) and args[-1].type is I64:
            return [self.visit_apply(op, args)]
        if isinstance(op, ir.Access) and self.chosen(op.args[0]):
            args[0] = self.low(args[0])
        if isinstance(op, ir.Index) and self.chosen(op.args[0]) and self.is_small(op.args[1]):
            narrowed = self.emit(ir.Index, [self.low(arg) for arg in args], [I32], site=op.site)
            return [self.cast(narrowed[0], I64)]
        if isinstance(op, ir.If | ir.For | ir.While):
            return self.visit_control(op, args)
        return super().visit(op, args)

    def visit_apply(self, op: ir.Apply, args: list[Value]) -> Value:
        prim, result = op.prim, op.result
        lows = [self.low(arg) if arg.type is I64 else arg for arg in args]
        fits = all(map(self.is_small, op.args))
        if prim in COMPARISONS or prim is Prim.CAST:
            exact = fits or (prim is Prim.CAST and result.type.is_int and result.type.size <= 4)
            # Comparing two values that stay scalars gains nothing.
            return self.add(op.rebuilt(lows if exact and self.worth(result) else args))[0]
        (wide,) = self.add(op.rebuilt(args))
        is_modular = prim in _MODULAR or (prim is Prim.SHL and constant(args[1]) in range(32))
        if is_modular or (prim in _IF_SMALL and fits and self.is_small(result)):
            twin = self.apply(prim, *lows)
            twin.name = twin.name or result.name
            if self.chosen(result):
                return self.cast(twin, I64)
            self.known.setdefault(("twin", wide), twin)
        return wide

    def visit_control(self, op: Op, args: list[Value]) -> Sequence[Value]:
        """Yields and carries the chosen values as int32."""
        results = [self.chosen(result) for result in op.results]
        if isinstance(op, ir.If):
            if isinstance(args[0], Const):
                return super().visit(op, args)
            blocks = [self.narrowed(block, [], results) for block in op.blocks]
        else:
            self.epoch += 1
            params = [self.chosen(param) for param, _, _ in carried(op)]
            if isinstance(op, ir.For):
                counter, results = self.chosen(op.blocks[0].params[0]), params
                args = self.lowered(args, [counter] * 3 + params)
                blocks = [self.narrowed(op.blocks[0], [counter, *params], [False, *params])]
            else:
                args = self.lowered(args, params)
                head = self.narrowed(op.blocks[0], params, [False, *results])
                if head.always_exits:
                    blocks = [head, Block((), head.params)]
                else:
                    blocks = [head, self.narrowed(op.blocks[1], [], params)]
        new = self.add(op.rebuilt(args, blocks, self.typed(op.results, results)))
        return self.widened(new, results)

    def narrowed(self, block: Block, params: Sequence[bool], results: Sequence[bool]) -> Block:
        def fill(*values: Value) -> list[Value]:
            return self.lowered(self.inline(block, self.widened(values, params)), results)

        return self.block(fill, self.typed(block.params, params))

    def typed(self, values: Sequence[Value], which: Sequence[bool]) -> list[Value]:
        return [
            Value(I32 if pick else x.type, x.name) for x, pick in zip(values, which, strict=True)
        ]

    def lowered(self, values: Sequence[Value], which: Sequence[bool]) -> list[Value]:
        return [self.low(x) if pick else x for x, pick in zip(values, which, strict=True)]

    def widened(self, values: Sequence[Value], which: Sequence[bool]) -> list[Value]:
        return [self.cast(x, I64) if pick else x for x, pick in zip(values, which, strict=True)]
