"""Runs of the interpreter that vary what a correct device may vary: rounding and order.

How far a rounding error or the order of atomics carries depends on the kernel: a cancellation
blows an ulp up, and a threshold turns it into another integer. So no fixed tolerance will do.
Instead the reference is run again with those variations, to see how far each result moves.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from lanewise.analysis.queries import uses
from lanewise.backends.interp.invocation import Invocation
from lanewise.backends.interp.machine import Machine
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim

#: The error of a math function, in ulps. OpenCL allows this much for its loosest ones.
MATH_ULPS = 16
_FASTMATH_ULPS = 2
_TF32_ULPS = 1 << 14
_ARITHMETIC = {Prim.ADD, Prim.SUB, Prim.MUL, Prim.DIV, Prim.FMA, Prim.SQRT}
#: CUDA's fast forms of these err by an absolute amount near their zeros.
_ABSOLUTE_WHEN_FAST = {Prim.SIN, Prim.COS, Prim.TAN, Prim.LOG, Prim.LOG2, Prim.LOG10}
#: The atomics that round floats, each with the family of those that it commutes with.
_FAMILIES = {
    **dict.fromkeys([ir.AtomicKind.ADD, ir.AtomicKind.SUB], "sum"),
    **dict.fromkeys([ir.AtomicKind.MUL, ir.AtomicKind.DIV], "product"),
}
_OVERWRITING = {ir.AtomicKind.EXCHANGE, ir.AtomicKind.STORE, ir.AtomicKind.COMPARE_EXCHANGE}


def allowed_ulps(op: ir.Op, fastmath: bool) -> int:
    """The ulps by which a device's result of an op may differ from the reference's."""
    if isinstance(op, ir.Atomic):
        return op.buffer.type.is_float and op.kind in _FAMILIES
    if not (isinstance(op, ir.Apply) and op.result.type.is_float):
        return 0
    if op.prim.approximate:
        return MATH_ULPS
    return _FASTMATH_ULPS if fastmath and op.prim in _ARITHMETIC else 0


def error_scale(prim: Prim, results: np.ndarray, fastmath: bool) -> np.ndarray:
    """The sizes that errors are relative to: the results', but at least 1 for absolute errors."""
    is_absolute = prim is Prim.LGAMMA or (fastmath and prim in _ABSOLUTE_WHEN_FAST)
    return np.maximum(abs(results), 1) if is_absolute else abs(results)


def product_ulps(kernel: ir.Kernel) -> dict[ir.Op, int]:
    """The same for each step of a product on matrix units, which add in their own order."""
    return {
        step: _TF32_ULPS if product.tf32 else MATH_ULPS
        for product in kernel.body.find(ir.TileProduct)
        for step in product.blocks[0].find(ir.Apply)
        if step.prim is Prim.FMA
    }


def can_see_atomic_order(kernel: ir.Kernel) -> bool:
    """Whether the order in which atomics act can change more than a rounding."""
    used, atomics = uses(kernel.body), kernel.body.find(ir.Atomic)
    if any(op.kind in _OVERWRITING or op.result in used for op in atomics):
        return True
    # Updates of one kind commute, as do sums with differences. A sum and a minimum do not.
    updates = {(op.buffer, _FAMILIES.get(op.kind, op.kind)) for op in atomics}
    return len(updates) > len({op.buffer for op in atomics})


class OverrunError(Exception):
    """A variation ran far longer than the reference: some loop no longer converges."""


class Counted(Machine):
    """The reference itself. It counts its steps of arithmetic, and gives up past `budget`."""

    count, budget = 0, float("inf")

    def apply(self, op: ir.Apply, *operands: Any) -> np.ndarray:
        self.count += 1
        if self.count > self.budget:
            raise OverrunError
        return super().apply(op, *operands)


class Rounded(Counted):
    """Moves every result that may differ: up in trial 0, down in trial 1, and then at random."""

    def __init__(
        self, launch: Invocation, trial: int, fastmath: bool, products: dict[ir.Op, int]
    ) -> None:
        super().__init__(launch)
        self._products = products
        self._trial, self._fastmath, self._random = trial, fastmath, np.random.default_rng(trial)

    def apply(self, op: ir.Apply, *operands: Any) -> np.ndarray:
        result = super().apply(op, *operands)
        ulps = self._products.get(op) or allowed_ulps(op, self._fastmath)
        if not ulps:
            return result
        return result + self._error(error_scale(op.prim, result, self._fastmath), ulps)

    def update(
        self, op: ir.Atomic, memory: np.ndarray, places: np.ndarray, *operands: np.ndarray
    ) -> np.ndarray:
        met = super().update(op, memory, places, *operands)
        if ulps := allowed_ulps(op, self._fastmath):
            is_sum = _FAMILIES[op.kind] == "sum"
            sizes = abs(met) + abs(operands[0]) if is_sum else memory[places]
            np.add.at(memory, places, self._error(sizes, ulps))
        return met

    def _error(self, values: np.ndarray, ulps: int) -> np.ndarray:
        shares = (
            (1, -1)[self._trial] if self._trial < 2 else self._random.uniform(-1, 1, values.shape)
        )
        error = (shares * ulps * np.spacing(abs(values))).astype(values.dtype)
        return np.where(np.isfinite(error) & (values != 0), error, values.dtype.type(-0.0))


class Reordered(Counted):
    """Lets the items at an atomic act backwards in trial 0, and then in random order.

    The later trials also break the lockstep, so that one item can pass several atomics before
    another has passed any: when an atomic is first met, every second item stalls at it.
    """

    def __init__(self, launch: Invocation, trial: int) -> None:
        super().__init__(launch)
        self._trial, self._random = trial, np.random.default_rng(trial)
        self._met: set[ir.Atomic] = set()

    def stalls(self, op: ir.Atomic, count: int) -> np.ndarray | None:
        if not self._trial or op in self._met:
            return None
        self._met.add(op)
        return np.arange(count) % 2 == self._trial % 2

    def update(
        self, op: ir.Atomic, memory: np.ndarray, places: np.ndarray, *operands: np.ndarray
    ) -> np.ndarray:
        count = len(places)
        order = self._random.permutation(count) if self._trial else np.arange(count)[::-1]
        met = super().update(op, memory, places[order], *(values[order] for values in operands))
        return met[np.argsort(order)]
