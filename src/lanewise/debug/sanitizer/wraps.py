"""Finds 8 and 16-bit arithmetic that wraps, where the program goes on to use the whole value.

Each result that may wrap is computed a second time in 64 bits. Wrapping is harmless while only the
low bits matter, as in a hash: in further sums and products, under a mask, or in a store to an array
of the same width. Any other use of a value that differs from its exact one gives a note.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from lanewise.backends.interp.invocation import Invocation
from lanewise.backends.interp.observer import Observer, RunningItems
from lanewise.backends.interp.steps import Copy
from lanewise.debug.sanitizer.findings import Findings
from lanewise.ir import nodes as ir
from lanewise.ir.prims import COMPARISONS, Prim
from lanewise.ir.types import I64, Type

_WRAPPING = {Prim.ADD, Prim.SUB, Prim.MUL}
#: The low bits of their results depend only on the low bits of their operands.
_MODULAR = _WRAPPING | {Prim.NEG, Prim.SHL, Prim.SELECT}
_BITWISE = {Prim.AND, Prim.OR, Prim.XOR, Prim.NOT}
_USES = {
    **dict.fromkeys([*COMPARISONS, Prim.MIN, Prim.MAX], "compares it"),
    **dict.fromkeys([Prim.FLOOR_DIV, Prim.MOD], "divides it"),
    Prim.SHR: "shifts it right",
}


def _is_narrow(type: Type) -> bool:
    return type.is_int and type.bits <= 16


def may_wrap(kernel: ir.Kernel) -> bool:
    ops = kernel.body.find(ir.Apply)
    return any(op.prim in _WRAPPING and _is_narrow(op.result.type) for op in ops)


class _ShadowValue(NamedTuple):
    """For each lane: a value without wrapping, and the op that wrapped, or 0 if none did."""

    exact: np.ndarray
    cause: np.ndarray  # an index into `WrapFinder._causes`


class WrapFinder(Observer):
    def __init__(self, launch: Invocation, findings: Findings) -> None:
        self.launch, self.findings = launch, findings
        self._causes: dict[ir.Op | None, int] = {None: 0}

    def begin(self, items: range) -> None:
        self._size = len(items)
        self._shadows: dict[ir.Value, _ShadowValue] = {}  # only of values that have wrapped

    def step(self, op: ir.Op, lanes: RunningItems) -> None:
        is_source = isinstance(op, ir.Apply) and op.prim in _WRAPPING and _is_narrow(op.result.type)
        targets = op.targets if isinstance(op, Copy) else op.results
        if not is_source and self._shadows.keys().isdisjoint([*op.args, *targets]):
            return
        if isinstance(op, Copy):
            shadows = [self._get(arg, lanes) if arg.type.is_int else None for arg in op.args]
            for target, shadow in zip(targets, shadows, strict=True):
                self._set(target, lanes, shadow)
        elif isinstance(op, ir.Apply):
            self._set(op.result, lanes, self._apply(op, lanes, is_source))
        elif isinstance(op, ir.Index):
            self._use(op, op.args[0], lanes, "widens it to an index", lanes.each(op.args[1]))
        else:
            for arg in op.args:
                if not _is_narrow(arg.type):
                    self._use(op, arg, lanes, f"widens it to {arg.type}")

    def _apply(self, op: ir.Apply, lanes: RunningItems, is_source: bool) -> _ShadowValue | None:
        """The shadow of the result, if the op passes a wrapped operand on."""
        prim, type, first = op.prim, op.result.type, op.args[0]
        if prim is Prim.CAST and not (type.is_int and type.bits >= first.type.bits):
            if type.is_float:
                self._use(op, first, lanes, f"widens it to {type}")
            elif type.is_int and first in self._shadows:  # narrowed again
                shadow = self._get(first, lanes)
                return self._compared(
                    op, lanes, shadow._replace(exact=shadow.exact.astype(type.dtype))
                )
            return None
        if not type.is_int or (prim in _USES and not self._is_mask(op, lanes)):
            for arg in op.args if prim in _USES else ():
                self._use(op, arg, lanes, _USES[prim])
            return None
        if prim not in _MODULAR | _BITWISE | {Prim.CAST, Prim.MOD, Prim.ABS}:
            return None
        if prim in _BITWISE and _is_narrow(type):
            return None  # bitwise ops show that only these bits are meant
        operands = [self._get(arg, lanes) for arg in op.args]
        exact = prim.evaluate(I64, *(operand.exact for operand in operands))
        if prim is Prim.SELECT:
            cause = np.where(operands[0].exact, operands[1].cause, operands[2].cause)
        else:
            cause = np.maximum.reduce([operand.cause for operand in operands])
        if is_source:
            cause[cause == 0] = self._causes.setdefault(op, len(self._causes))
        return self._compared(op, lanes, _ShadowValue(exact, cause))

    def _is_mask(self, op: ir.Apply, lanes: RunningItems) -> bool:
        """Whether the op is a remainder by a power of two."""
        return op.prim is Prim.MOD and bool((np.bitwise_count(lanes.each(op.args[1])) == 1).all())

    def _compared(self, op: ir.Apply, lanes: RunningItems, shadow: _ShadowValue) -> _ShadowValue:
        """Clears the cause in the lanes where the real result is the exact one."""
        type = op.result.type
        real = op.prim.evaluate(type, *map(lanes.each, op.args))
        exact = shadow.exact if _is_narrow(type) else shadow.exact.astype(type.dtype)
        return _ShadowValue(shadow.exact, np.where(real == exact, 0, shadow.cause))

    def _get(self, value: ir.Value, lanes: RunningItems) -> _ShadowValue:
        real = lanes.each(value).astype(np.int64)
        if value not in self._shadows:
            return _ShadowValue(real, np.zeros(len(real), np.int32))
        exact, cause = (array[lanes.lanes] for array in self._shadows[value])
        return _ShadowValue(np.where(cause, exact, real), cause)

    def _set(self, value: ir.Value, lanes: RunningItems, shadow: _ShadowValue | None) -> None:
        if shadow is not None and shadow.cause.any():
            if value not in self._shadows:
                self._shadows[value] = _ShadowValue(
                    *(np.zeros(self._size, t) for t in ("i8", "i4"))
                )
            for array, contents in zip(self._shadows[value], shadow, strict=True):
                array[lanes.lanes] = contents
        elif value in self._shadows:
            self._shadows[value].cause[lanes.lanes] = 0

    def _use(
        self, op: ir.Op, value: ir.Value, lanes: RunningItems, action: str, size: Any = None
    ) -> None:
        """An index may wrap in an axis of at most 256 or 65,536 elements, whose `size` is given."""
        if value not in self._shadows:
            return
        shadow, causes = self._get(value, lanes), list(self._causes)
        for number, at in zip(*np.unique(shadow.cause, return_index=True), strict=True):
            cause = causes[number]
            if cause and (size is None or size[at] > 1 << cause.result.type.bits):
                item, values = lanes.running()[at], (lanes.each(value)[at], shadow.exact[at])
                self.findings.wrapped(self.launch, int(item), cause, op, action, *values)
