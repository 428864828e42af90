"""Makes one store of those that end both arms of an `If`, when they go to the same element.

Whichever arm runs, its last act is to write that element. So the arms can yield the value, and the
store can follow the `If`. Neighbouring work-items then store together, even if they branch apart.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.ir import nodes as ir
from lanewise.passes.rewrite import Rewriter, new_values


def merge_stores(kernel: ir.Kernel) -> ir.Kernel:
    return _Merger(kernel).run() if kernel.body.find(ir.If) else kernel


class _Merger(Rewriter):
    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        if not isinstance(op, ir.If):
            return super().visit(op, args)
        arms = [self.copy_block(block) for block in op.blocks]
        stores = [arm.ops[-1] for arm in arms if arm.ops and isinstance(arm.ops[-1], ir.Store)]
        # An offset that both arms use was defined before the `If`.
        if len(stores) < 2 or len({(store.writes, store.args[0]) for store in stores}) > 1:
            return self.add(op.rebuilt(args, arms))
        arms = [ir.Block(arm.ops[:-1], (*arm.results, arm.ops[-1].args[1])) for arm in arms]
        offset, value = stores[0].args
        *results, value = self.add(op.rebuilt(args, arms, new_values([*op.results, value])))
        self.add(stores[0].rebuilt([offset, value]))
        return results
