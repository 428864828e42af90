"""How each product uses the hardware: its instruction, its slabs and how many are in flight."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import Enum
from typing import ClassVar, NamedTuple

from lanewise.analysis.queries import constant
from lanewise.backends.gpu.dialects import MatrixUnits
from lanewise.ir import nodes as ir
from lanewise.ir.types import F32, U8
from lanewise.passes.rewrite import Rewriter

_PANEL = 128  # the bytes of a swizzled row, and the usual depth of a slab
_SWIZZLE_PERIOD = 8 * _PANEL
_INSTRUCTION_BYTES = 32  # the depth of one instruction, which is twice this for float64
_MOST_STAGES = 4
_REGISTERS, _SPARE_REGISTERS = 1 << 16, 32  # of a whole group, and of a thread beside its sums


class ProductMethod(Enum):
    FMA = "fma"
    MMA = "mma"
    WGMMA = "wgmma"


class SlabLayout(NamedTuple):
    """The arguments of `lw_slabs` that have these names."""

    lines: int
    k_major: bool
    pitch: int
    nbytes: int


class ProductPlan(NamedTuple):
    method: ProductMethod
    depth: int  # of a slab
    stages: int
    left: SlabLayout | None  # None for an operand in registers
    right: SlabLayout

    @property
    def nbytes(self) -> int:
        stage = self.right.nbytes + (self.left.nbytes if self.left else 0)
        return self.stages * stage + _SWIZZLE_PERIOD * (self.method is ProductMethod.WGMMA)


class PlannedProduct(ir.TileProduct):
    """A product with its plan, and the local buffer for its slabs, which all products share."""

    __slots__ = ("plan", "scratch")
    attributes: ClassVar[tuple[str, ...]] = (*ir.TileProduct.attributes, "plan", "scratch")
    plan: ProductPlan
    scratch: ir.Buffer

    @property
    def writes(self) -> tuple[ir.Buffer, ...]:
        return (self.tile, self.scratch)


def fragment_shape(fragment: ir.Buffer) -> tuple[int, ...]:
    return tuple(constant(extent) or 0 for extent in fragment.shape)


def plan_products(kernel: ir.Kernel, units: MatrixUnits) -> ir.Kernel:
    """Drops the definition of each tile op, and plans the products. This is for the emitter."""
    if not kernel.body.find(ir.TileOp):
        return kernel
    kernel = _Planner(kernel, {}).run()
    room = units.local_memory - sum(x.padded_bytes for x in kernel.buffers(ir.Space.LOCAL))
    threads = math.prod(kernel.local_size or ())
    plans = {op: _plan(op, threads, units, room) for op in kernel.body.find(ir.TileProduct)}
    return _Planner(kernel, plans).run() if plans else kernel


class _Planner(Rewriter):
    def __init__(self, kernel: ir.Kernel, plans: dict[ir.TileProduct, ProductPlan]) -> None:
        super().__init__(kernel)
        self.plans = plans
        nbytes = max((plan.nbytes for plan in plans.values()), default=0)
        span = next((op.span for op, plan in plans.items() if plan.nbytes == nbytes), None)
        self.scratch = ir.Buffer.dense("tile_operands", U8, ir.Space.LOCAL, [nbytes], span=span)

    def visit(self, op: ir.Op, args: list[ir.Value]) -> Sequence[ir.Value]:
        if isinstance(op, ir.TileProduct) and op in self.plans:
            given = {name: getattr(op, name) for name in op.attributes}
            return self.emit(
                PlannedProduct, args, plan=self.plans[op], scratch=self.scratch, **given
            )
        return self.add(op.rebuilt(args)) if isinstance(op, ir.TileOp) else super().visit(op, args)


def _plan(op: ir.TileProduct, threads: int, units: MatrixUnits, room: int) -> ProductPlan:
    """The deepest pipeline that suits the product and fits in `room`, or else the smallest."""
    size, (rows, columns) = op.element.size, fragment_shape(op.tile)
    method = ProductMethod.FMA if op.element is F32 and not op.tf32 else ProductMethod.MMA
    registers = rows * columns * max(size // 4, 1) + _SPARE_REGISTERS
    # `wgmma` is up to 256 columns wide, and cannot spill its sums.
    fits = columns <= 64 and registers <= min(255, _REGISTERS // threads)
    if units.architecture == 90 and op.element.is_half and threads % 128 == 0 and fits:
        method = ProductMethod.WGMMA
    is_held, whole = op.left.space is ir.Space.PRIVATE, constant(op.args[0])

    def plan(depth: int, stages: int) -> ProductPlan:
        right = _slab(4 * columns, depth, op.args[4], op.args[5], size, method)
        left = None
        if not is_held:
            left = _slab(rows * threads // 4, depth, op.args[10], op.args[9], size, method)
        return ProductPlan(method, depth, stages, left, right)

    least = _INSTRUCTION_BYTES // min(size, 4)
    if whole and (is_held or whole * size <= _PANEL):
        return plan(-(-whole // least) * least, 1)
    # If the registers allow a second group, leave room for it: its work hides this one's waits.
    shares = (2, 1) if 2 * threads * registers <= _REGISTERS else (1,)
    plans = [plan(_PANEL // size, stages) for stages in range(_MOST_STAGES, 1, -1)]
    fitting = [each for share in shares for each in plans if share * each.nbytes <= room]
    return fitting[0] if fitting else plan(least, 2)


def _slab(
    lines: int,
    depth: int,
    k_stride: ir.Value,
    line_stride: ir.Value,
    size: int,
    method: ProductMethod,
) -> SlabLayout:
    k_major = constant(k_stride) == 1 or constant(line_stride) != 1
    # `mma` reads the right operand 16 lines at a time, and ignores any that it does not need.
    padded = lines if method is ProductMethod.WGMMA else -(-lines // 16) * 16
    height, width = (padded, depth * size) if k_major else (depth, padded * size)
    if method is ProductMethod.WGMMA:
        return SlabLayout(lines, k_major, 0, height * -(-width // _PANEL) * _PANEL)
    # The padding puts the rows that a warp reads together in different banks.
    pitch = width + (32 if size == 8 or (size == 4 and not k_major) else 16)
    return SlabLayout(lines, k_major, pitch, height * pitch)
