"""Each tile op as a call of a template in `tiles.cuh`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

from lanewise.backends.gpu.scalars import C_TYPES, Scalars, stored
from lanewise.backends.gpu.tiles import instructions
from lanewise.backends.gpu.tiles.plans import (
    PlannedProduct,
    ProductMethod,
    SlabLayout,
    fragment_shape,
)
from lanewise.backends.gpu.tiles.prefetching import Prefetch, PrefetchedProduct
from lanewise.ir import nodes as ir
from lanewise.ir.types import BF16


@cache
def _templates() -> str:
    return Path(__file__).with_name("tiles.cuh").read_text(encoding="utf-8")


class TileCalls:
    """Spells the ops that `plans.plan_products` leaves, and adds what they need to the helpers."""

    def __init__(
        self,
        scalars: Scalars,
        buffers: Mapping[ir.Buffer, str],
        value: Callable[[ir.Value], str],
        threads: int,
    ) -> None:
        self.scalars, self.buffers, self.value, self.threads = scalars, buffers, value, threads

    def statement(self, op: ir.TileOp) -> str:
        self.scalars.helpers.setdefault("tiles", _templates())
        if isinstance(op, PlannedProduct):
            return self._product(op)
        shape, fragment = (self.threads, *fragment_shape(op.tile)), self.buffers[op.tile]
        if isinstance(op, ir.TileStore):
            function = _template("lw_tile_store", *shape, op.element is BF16)
            return f"{function}({fragment}, {self._matrix(op.array, op.args, '')});"
        fill = f"({C_TYPES[stored(op.array.type)]}){self.value(op.args[5])}"
        matrix = self._matrix(op.array, op.args[:5])
        return f"{_template('lw_tile_load', *shape)}({fragment}, {matrix}, {fill});"

    def _matrix(self, buffer: ir.Buffer, place: Sequence[ir.Value], const: str = "const ") -> str:
        type, (offset, *rest) = const + C_TYPES[stored(buffer.type)], map(self.value, place)
        return (
            f"lw_matrix<{type}>{{({type} *){self.buffers[buffer]} + {offset}, {', '.join(rest)}}}"
        )

    def _product(self, op: PlannedProduct) -> str:
        plan, (depth, offset, rows, columns, down, across, *left_place) = op.plan, op.args

        def slabs(buffer: ir.Buffer, place: Sequence[ir.Value], layout: SlabLayout) -> str:
            sizes = self.threads, layout.lines, plan.depth, *layout[1:]
            type = _template(
                "lw_slabs", C_TYPES[buffer.type], *sizes, buffer.space is ir.Space.GLOBAL
            )
            return f"{type}{{{self._matrix(buffer, place)}}}"

        if plan.left:
            left = slabs(op.left, left_place, plan.left)
        else:
            held = _template("lw_registers", *fragment_shape(op.left), op.element is BF16)
            left = f"{held}({self.buffers[op.left]})"
        right = slabs(op.array, [offset, columns, rows, across, down], plan.right)
        sizes = self.threads, *fragment_shape(op.tile), plan.depth
        method = _template(f"lw_by_{plan.method.value}", *sizes, *self._unit(op))
        function = _template("lw_tile_product", method, self.threads, plan.depth, plan.stages)
        if isinstance(op, Prefetch):
            function = _template("lw_tile_prefetch", method)
        elif isinstance(op, PrefetchedProduct):
            function = _template("lw_tile_prefetched_product", method, self.threads, op.later)
        arguments = self.buffers[op.tile], left, right, self.value(depth), self.buffers[op.scratch]
        return f"{function}({', '.join(arguments)});"

    def _unit(self, op: PlannedProduct) -> list[str]:
        """Defines the struct for the product's instruction, if it needs one, and names it."""
        plan, units = op.plan, self.scalars.dialect.matrix_units
        assert units
        name = f"lw_{plan.method.value}_{op.element}"
        if plan.method is ProductMethod.FMA:
            return []
        if plan.method is ProductMethod.MMA:
            struct = instructions.mma(name, op.element, units.architecture)
        else:
            columns = fragment_shape(op.tile)[1]
            transposed = [not layout.k_major for layout in (plan.left, plan.right) if layout]
            name += f"_{columns}_{''.join('nt'[flag] for flag in transposed)}"
            struct = instructions.wgmma(name, op.element, columns, transposed)
        self.scalars.helpers.setdefault(name, struct)
        return [name]


def _template(name: str, *arguments: object) -> str:
    words = (str(x).lower() if isinstance(x, bool) else str(x) for x in arguments)
    return f"{name}<{', '.join(words)}>"
