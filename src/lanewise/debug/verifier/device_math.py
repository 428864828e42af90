"""A run of the interpreter that takes the values of math functions from the device.

A last bit of `sin` can decide whether a loop ends after 4 trips or after 50, and random errors
seldom reproduce that. The device's own values do, and each is held to its documented bound.
"""

from __future__ import annotations

import struct
from functools import cache
from typing import Any

import numpy as np

from lanewise.backends.interp.invocation import Invocation
from lanewise.config import Options
from lanewise.debug.verifier.variations import MATH_ULPS, Counted, error_scale
from lanewise.ir import nodes as ir
from lanewise.ir.builder import Builder
from lanewise.ir.prims import Prim
from lanewise.ir.signature import SIZE_WORDS
from lanewise.ir.types import I64, Type
from lanewise.runtime.backend import Device
from lanewise.runtime.program import KernelSource, Program


class DeviceMath(Counted):
    def __init__(self, launch: Invocation, device: Device, options: Options) -> None:
        super().__init__(launch)
        self._device, self._options = device, options

    def apply(self, op: ir.Apply, *operands: Any) -> np.ndarray:
        expected = super().apply(op, *operands)
        if not (op.prim.approximate and expected.size):
            return expected
        got = self._evaluate(op, np.broadcast_arrays(*operands)).reshape(expected.shape)
        with np.errstate(all="ignore"):
            size = error_scale(op.prim, expected, self._options.fastmath)
            return np.where(abs(got - expected) <= MATH_ULPS * np.spacing(size), got, expected)

    def _evaluate(self, op: ir.Apply, operands: Any) -> np.ndarray:
        device, data = self._device, np.concatenate(operands, axis=None)
        count, memory = operands[0].size, device.allocate(data.nbytes)
        device.write(memory, 0, data)
        words = struct.pack("3qQ2q", count, 1, 1, memory.address, data.size, 1)
        task = _program(op.prim, op.result.type, device, self._options).task(words, memory)
        task.command.run(task)
        device.read(memory, 0, data)
        return data[:count]


@cache
def _program(prim: Prim, type: Type, device: Device, options: Options) -> Program:
    """A kernel on one array, which holds each operand in turn. The results replace the first."""
    length = ir.Param(I64, SIZE_WORDS + 1, is_size=True)
    data = ir.Buffer("data", type, ir.Space.GLOBAL, [length], [ir.Const(I64, 1)], word=SIZE_WORDS)
    build, own = Builder(), ir.Id(ir.IdKind.GLOBAL, 0)
    offsets = [own, build.apply(Prim.ADD, own, ir.global_size(0))][: prim.arity]
    build.store(data, own, build.apply(prim, *(build.load(data, at) for at in offsets)))
    kernel = ir.Kernel(prim.label, 1, None, ir.Block(build.ops), ())
    return device.compile(KernelSource(kernel), options)
