"""Copies the operands of a product in a loop one trip ahead, while the rest of the trip runs.

This is for products of one slab, which have no steps of their own to overlap. Each gets its own
buffer, which is filled before the loop and again as soon as the product is done. That means the
same if the kernel never writes the operands, and their places depend only on the loop's counter
and on values from outside the loop.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from lanewise.analysis.queries import constant, reachable
from lanewise.backends.gpu.tiles.plans import PlannedProduct
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.prims import Prim
from lanewise.ir.types import U8
from lanewise.passes.rewrite import Rewriter, new_values


class Prefetch(PlannedProduct):
    """Only starts to copy the operands. With a depth of zero it copies nothing."""

    __slots__ = ()


class PrefetchedProduct(PlannedProduct):
    """A product whose copy is under way. So many `later` ones have been started since."""

    __slots__ = ("later",)
    attributes = (*PlannedProduct.attributes, "later")
    later: int


def prefetch_operands(kernel: ir.Kernel, local_memory: int) -> ir.Kernel:
    if not (kernel.disjoint and kernel.body.find(PlannedProduct)):
        return kernel
    changed = _Prefetcher(kernel).run()
    fits = sum(buffer.padded_bytes for buffer in changed.buffers(ir.Space.LOCAL)) <= local_memory
    return changed if fits else kernel


class _Prefetcher(Rewriter):
    def __init__(self, kernel: ir.Kernel) -> None:
        super().__init__(kernel)
        self.written = kernel.written()

    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        if not isinstance(op, ir.For) or (constant(args[2]) or 0) <= 0:
            return super().visit(op, args)
        (body,), (start, stop, step) = op.blocks, args[:3]
        slices = {x: ops for x in body.ops if (ops := self.address_ops(x, body)) is not None}
        if not slices or body.results[0] != TRUE:
            return super().visit(op, args)
        buffers = {product: _own_buffer(product) for product in slices}

        def prefetch(product: ir.Op, counter: ir.Value) -> None:
            outer, self.map = self.map, dict(self.map)
            needed = ir.Block(slices[product], product.args, body.params[:1])
            depth, *places = self.inline(needed, [counter])
            self.map = outer
            depth = self.apply(Prim.SELECT, self.apply(Prim.LT, counter, stop), depth, 0)
            self.emit(Prefetch, [depth, *places], **_attributes(product, buffers[product]))

        def trip(counter: ir.Value, *carried: ir.Value) -> list[ir.Value]:
            self.map.update(zip(body.params, (counter, *carried), strict=True))
            for inner in body.ops:
                if inner not in slices:
                    self.inline(ir.Block([inner]))
                    continue
                self.span, given = inner.span, _attributes(inner, buffers[inner])
                operands = [self.value(arg) for arg in inner.args]
                self.emit(PrefetchedProduct, operands, later=len(slices) - 1, **given)
                prefetch(inner, self.apply(Prim.ADD, counter, step))
            return [self.value(result) for result in body.results]

        for product in slices:
            prefetch(product, start)
        return self.add(op.rebuilt(args, [self.block(trip, new_values(body.params))]))

    def address_ops(self, product: ir.Op, body: ir.Block) -> list[ir.Op] | None:
        """The loop's ops that a product's operands come from, if they can run a trip early."""
        if not isinstance(product, PlannedProduct) or product.plan.stages > 1:
            return None
        copied = [product.array, *([product.left] if product.plan.left else [])]
        if any(buffer.space is not ir.Space.GLOBAL or buffer in self.written for buffer in copied):
            return None
        inside = {result: op for op in body.ops for result in op.results}
        needed = set(reachable(product.args, lambda x: inside[x].args if x in inside else ()))
        ops = [op for op in body.ops if not needed.isdisjoint(op.results)]
        is_pure = not any(op.effects or op.blocks for op in ops)
        return ops if is_pure and needed.isdisjoint(body.params[1:]) else None


def _own_buffer(product: ir.Op) -> ir.Buffer:
    assert isinstance(product, PlannedProduct)
    return ir.Buffer.dense("prefetched", U8, ir.Space.LOCAL, [product.plan.nbytes])


def _attributes(product: ir.Op, scratch: ir.Buffer) -> dict[str, Any]:
    return {name: getattr(product, name) for name in product.attributes} | {"scratch": scratch}
