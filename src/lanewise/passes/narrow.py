"""Computes in a narrower type the integers that fit it, or of which only the low bits matter.

That halves their cost in vectors and on GPUs. The low half of a sum, product or bitwise op depends
only on the operands' low halves, whatever their size. So every wide integer gets a narrow twin, and
a value that is known to be small is its twin widened. Whichever of the two goes unused is removed.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from lanewise.analysis.dependencies import dependencies
from lanewise.analysis.queries import carried, operands, reachable, widens
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Block, Const, Op, Value
from lanewise.ir.prims import COMPARISONS, DIVISIONS, MODULAR, Prim
from lanewise.ir.types import I32, Type
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.simplify import Simplifier

#: These agree with their narrow form only if one type holds the operands and the result.
_IF_SMALL = {Prim.MIN, Prim.MAX, Prim.ABS, Prim.SHR, *DIVISIONS}


def narrow(kernel: ir.Kernel, worth: Callable[[Value], bool], target: Type = I32) -> ir.Kernel:
    """`target` is signed, and its unsigned type serves too. `worth` picks the values that gain.

    The others keep their wide form wherever that is needed.
    """
    rewriter = _Narrow(kernel, worth, target)
    return remove_dead_code(rewriter.run()._replace(small=rewriter.small))


class _Narrow(Simplifier):
    def __init__(self, kernel: ir.Kernel, worth: Callable[[Value], bool], target: Type) -> None:
        super().__init__(kernel)
        self.worth, self.target, self.types = worth, target, (target, target.unsigned)
        #: `Kernel.small` for the result, which may be narrowed again.
        self.small: dict[Value, Collection[Type]] = {
            x: types for x, types in kernel.small.items() if isinstance(x, ir.Leaf)
        }
        self.whole = self.used_whole()

    # Questions about old values

    def is_wide(self, value: Value) -> bool:
        return value.type.is_int and value.type.size > self.target.size

    def fits(self, old: Value, type: Type) -> bool:
        if isinstance(old, Const):
            return bool(type.min <= old.value <= type.max)
        inner = operands(old, Prim.CAST)
        is_widened = bool(inner) and widens(inner[0].type, type) and widens(inner[0].type, old.type)
        return is_widened or type in self.kernel.small.get(old, ())

    def common_type(self, *olds: Value) -> Type | None:
        """The narrow type that holds all these wide integers."""
        types = self.types if all(map(self.is_wide, olds)) else ()
        return next((type for type in types if all(self.fits(x, type) for x in olds)), None)

    def is_small_index(self, old: Value) -> bool:
        return self.target is I32 and self.common_type(old) is I32 and self.worth(old)

    def is_modular(self, op: Op) -> bool:
        """Whether the twin of its result needs no more than the twins of its operands."""
        if not (isinstance(op, ir.Apply) and op.result.type.is_int and op.args[-1].type.is_int):
            return False
        is_shift = op.prim is Prim.SHL and self.common_type(op.args[1]) is not None
        return is_shift or op.prim in MODULAR or op.prim is Prim.CAST

    def used_whole(self) -> Collection[object]:
        """The values whose high bits may matter, if some loop or branch yields others."""
        ops = list(self.kernel.body.walk())
        yielded = (x for op in ops if op.blocks for x in (*op.results, *op.blocks[0].params))
        if all(self.common_type(x) for x in yielded if self.is_wide(x) and self.worth(x)):
            return {x for op in ops if op.blocks for x in (*op.results, *op.blocks[0].params)}
        needs, _ = dependencies(self.kernel.body)

        def sources(value: Value) -> Sequence[Value]:
            if not self.is_wide(value) or (self.worth(value) and self.common_type(value)):
                return ()
            if isinstance(value.op, ir.Apply):
                return value.op.args
            return [x for x in needs[value] if isinstance(x, Value)]

        roots = list(self.kernel.body.results)
        for op in ops:
            if not (self.is_modular(op) or isinstance(op, ir.While)):
                roots += op.args[:3] if isinstance(op, ir.For) else op.args
        return set(reachable(roots, sources))

    def carrier(self, old: Value) -> Type | None:
        """The narrow type in which a loop or a branch can pass a value on."""
        if not (self.is_wide(old) and self.worth(old)):
            return None
        return self.common_type(old) or (None if old in self.whole else self.target)

    # New values

    def low(self, new: Value, type: Type | None = None) -> Value:
        """The low bits of a wide integer."""
        twin = self.known.get(("twin", new)) or self.cast(new, self.target)
        return self.cast(twin, type or self.target)

    def note(self, old: Value, new: Value, before: int) -> None:
        """Passes on what is known of a value, unless it is an earlier one that is reused."""
        if old in self.kernel.small and len(self.ops) > before and new.op is self.ops[-1]:
            self.small[new] = self.kernel.small[old]

    def visit(self, op: Op, args: list[Value]) -> Sequence[Value]:
        if isinstance(op, ir.Apply):
            return [self.visit_apply(op, args)]
        if isinstance(op, ir.Access) and self.is_small_index(op.args[0]):
            args[0] = self.low(args[0])
        if (
            isinstance(op, ir.Index)
            and self.target is I32
            and (index := self.narrow_index(op, args))
        ):
            return [self.cast(index, op.result.type)]
        if isinstance(op, ir.If | ir.For | ir.While):
            return self.visit_control(op, args)
        return super().visit(op, args)

    def narrow_index(self, op: ir.Index, args: list[Value]) -> Value | None:
        type = self.common_type(op.args[0])
        if not (type and self.worth(op.args[0]) and self.fits(op.args[1], I32)):
            return None
        index, size = (self.low(arg, type) for arg in args)
        if type is I32:
            return self.emit(ir.Index, [index, size], [I32], site=op.site)[0]
        if op.site is not None:  # it is not negative, so there is nothing to wrap
            self.fail_if(self.apply(Prim.LE, size, index), op.site, *args)
        return self.cast(index, I32)

    def visit_apply(self, op: ir.Apply, args: list[Value]) -> Value:
        prim, result, before = op.prim, op.result, len(self.ops)
        if not self.is_wide(op.args[-1]):
            self.note(result, new := self.add(op.rebuilt(args))[0], before)
            return new

        def lows(type: Type) -> list[Value]:
            return [self.low(arg, type) if self.is_wide(arg) else arg for arg in args]

        is_cut = self.is_modular(op) and not self.is_wide(result)
        if is_cut or prim in COMPARISONS or (prim is Prim.CAST and not result.type.is_int):
            type = self.target if is_cut else self.common_type(*op.args)
            # Comparing two values that stay scalars gains nothing.
            return self.add(op.rebuilt(lows(type) if type and self.worth(result) else args))[0]
        (wide,) = self.add(op.rebuilt(args))
        type = self.common_type(*op.args, result) if prim in _IF_SMALL else None
        if not (type := self.target if self.is_modular(op) else type):
            return self.clamped(op) or wide
        halves, before = lows(type), len(self.ops)
        twin = halves[0] if prim is Prim.CAST else self.apply(prim, *halves)
        twin.name = twin.name or result.name
        self.note(result, twin, before)
        if self.worth(result) and (type := self.common_type(result)):
            return self.cast(self.cast(twin, type), result.type)
        self.known.setdefault(("twin", wide), twin)
        return wide

    def clamped(self, op: ir.Apply) -> Value | None:
        """`min(max(int(x), a), b)` gives the same if the cast saturates at the target's limits."""
        result = op.result
        if op.prim not in (Prim.MIN, Prim.MAX) or self.common_type(result) is not self.target:
            return None

        def saturated(old: Value, depth: int) -> Value | None:
            if self.fits(old, self.target):
                return self.low(self.value(old))
            inner = old.op
            if not (isinstance(inner, ir.Apply) and depth):
                return None
            if inner.prim is Prim.CAST and inner.args[0].type.is_float:
                return self.cast(self.value(inner.args[0]), self.target)
            return limited(inner, depth - 1) if inner.prim in (Prim.MIN, Prim.MAX) else None

        def limited(inner: ir.Apply, depth: int) -> Value | None:
            a, b = (saturated(arg, depth) for arg in inner.args)
            return a and b and self.apply(inner.prim, a, b)

        twin = limited(op, 3) if result.type.is_signed and self.worth(result) else None
        return twin and self.cast(twin, result.type)

    def visit_control(self, op: Op, args: list[Value]) -> Sequence[Value]:
        """Yields and carries values in their narrow types."""
        results = [self.carrier(result) for result in op.results]
        if isinstance(op, ir.If):
            if isinstance(args[0], Const):
                return super().visit(op, args)
            blocks = [self.narrowed(block, [], results) for block in op.blocks]
        else:
            self.epoch += 1
            params = [self.carrier(param) for param, _, _ in carried(op)]
            if isinstance(op, ir.For):
                counter = I32 if self.is_small_index(op.blocks[0].params[0]) else None
                args, results = self.lowered(args, [counter] * 3 + params), params
                blocks = [self.narrowed(op.blocks[0], [counter, *params], [None, *params])]
            else:
                args = self.lowered(args, params)
                head = self.narrowed(op.blocks[0], params, [None, *results])
                if head.always_exits:
                    blocks = [head, Block((), head.params)]
                else:
                    blocks = [head, self.narrowed(op.blocks[1], [], params)]
        new = self.add(op.rebuilt(args, blocks, self.typed(op.results, results)))
        return self.widened(new, op.results)

    def narrowed(
        self, block: Block, params: Sequence[Type | None], results: Sequence[Type | None]
    ) -> Block:
        def fill(*values: Value) -> list[Value]:
            return self.lowered(self.inline(block, self.widened(values, block.params)), results)

        return self.block(fill, self.typed(block.params, params))

    def typed(self, olds: Sequence[Value], types: Sequence[Type | None]) -> list[Value]:
        news = [Value(type or x.type, x.name) for x, type in zip(olds, types, strict=True)]
        small = self.kernel.small
        self.small.update((new, small[x]) for x, new in zip(olds, news, strict=True) if x in small)
        return news

    def lowered(self, values: Sequence[Value], types: Sequence[Type | None]) -> list[Value]:
        return [self.low(x, type) if type else x for x, type in zip(values, types, strict=True)]

    def widened(self, values: Sequence[Value], olds: Sequence[Value]) -> list[Value]:
        """Casts through each old value's own narrow type, which decides how the sign extends.

        A `For` gives a result in its param's type, so a uint32 may arrive as an int32.
        """

        def widen(x: Value, old: Value) -> Value:
            own = self.common_type(old) if x.type is not old.type else None
            return self.cast(self.cast(x, own or x.type), old.type)

        return [*map(widen, values, olds)]
