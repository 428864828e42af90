"""A kernel's module: the function that runs a chunk of its tasks, and a guess at their cost."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from lanewise.backends.cpu.code import (
    BEGIN,
    END,
    WORDS,
    LlvmFunction,
    Operand,
    i64,
    literal,
    module_text,
)
from lanewise.backends.cpu.effort import Effort
from lanewise.backends.cpu.emitter import Emitter
from lanewise.backends.cpu.fuel import work
from lanewise.backends.cpu.masks import EntryMask
from lanewise.backends.cpu.plan import Plan
from lanewise.backends.cpu.routine import Routine
from lanewise.backends.cpu.sweep import sweep
from lanewise.backends.cpu.values import Values
from lanewise.backends.native.loader import LIBM
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Id, IdKind


class LlvmModule(NamedTuple):
    text: str
    libm: list[str]  # the functions of C's math library that it calls
    scratch: int  # the bytes that each thread needs
    cost: int  # the ops in a task, or 0 if its function `estimate` gives them


def emit_module(plan: Plan) -> LlvmModule:
    names: dict[str, str] = {}
    has_avx512 = plan.processor.has("avx512f")
    routine, estimate = (Routine(LlvmFunction(names, has_avx512, plan.copies)) for _ in "12")
    _emit_kernel(Emitter(routine, plan))
    cost = _emit_estimate(Values(estimate, plan), plan)
    libm = [name for name in names if name.startswith(LIBM)]
    return LlvmModule(module_text(names), libm, routine.scratch_size, cost)


def _emit_kernel(emitter: Emitter) -> None:
    code, plan = emitter.code, emitter.plan
    shape = plan.kernel.local_size or plan.kernel.tiling.items
    items = code.binary("mul", _vectors_in_a_task(emitter.values, plan), math.prod(shape))
    items = code.binary("mul", code.binary("sub", END, BEGIN), items)
    if plan.outputs:
        emitter.memory.streams.measure()
    with emitter.atomics.accumulating(items), _each_row(emitter) as (place, stop):
        if plan.kernel.local_size:
            _run_groups(emitter, place, stop)
        else:
            (_run_rows if plan.takes_whole_rows else _run_items)(emitter, place, stop)
    if plan.outputs:  # nothing else orders the stores that bypass the caches
        code.do("fence seq_cst")
    code.place(emitter.fuel.finish)
    emitter.routine.define("kernel")


def _vectors_in_a_task(values: Values, plan: Plan) -> Operand:
    """For a launch without groups."""
    if not plan.takes_whole_rows:
        return i64(1)
    length = values.code.binary("add", values.scalar(ir.global_size(plan.dim)), plan.width - 1)
    return values.code.binary("udiv", length, plan.width)


@contextmanager
def _each_row(emitter: Emitter) -> Iterator[tuple[dict[int, Operand], Operand]]:
    """Loops over the parts of the chunk that lie in one row of tasks.

    It gives the first task's number along each dimension, and the number at which the part stops.
    """
    code, plan = emitter.code, emitter.plan
    *inner, outermost = order = [plan.dim] * (not plan.takes_whole_rows) + plan.outer_dims[::-1]
    dim = order[0]
    if not inner:
        yield {dim: BEGIN}, END
        return
    sizes = (emitter.values.scalar(ir.global_size(axis)) for axis in range(plan.kernel.ndim))
    counts = [
        code.binary("add", code.binary("udiv", code.binary("sub", extent, 1), per), 1)
        for extent, per in zip(sizes, plan.task_shape, strict=False)
    ]
    slots, rest = {}, BEGIN
    for axis in inner:
        slots[axis] = code.variable(code.binary("urem", rest, counts[axis]))
        rest = code.binary("udiv", rest, counts[axis])
    slots[outermost], left = code.variable(rest), code.variable(code.binary("sub", END, BEGIN))
    with code.loop() as done:
        place = {axis: code.get(slot) for axis, slot in slots.items()}
        length = code.intrinsic("umin", code.get(left), code.binary("sub", counts[dim], place[dim]))
        yield place, code.binary("add nuw nsw", place[dim], length)
        code.set(left, remaining := code.binary("sub", code.get(left), length))
        code.jump_if(code.compare("eq", remaining, 0), done)
        step = length
        for axis, slot in slots.items():  # counts on, as an odometer does
            following = code.binary("add", place[axis], step)
            wraps = code.compare("eq", following, counts[axis])
            code.set(slot, code.select(wraps, i64(0), following))
            step = code.convert("zext", wraps, "i64")


def _run_items(emitter: Emitter, place: dict[int, Operand], stop: Operand) -> None:
    code, dim, width = emitter.code, emitter.plan.dim, emitter.plan.width
    begin, end = (code.binary("mul nuw", x, width) for x in (place[dim], stop))
    end = code.intrinsic("umin", end, emitter.values.scalar(ir.global_size(dim)))
    sweep(emitter.versions(), begin, end, partial(_run_vector, place))


def _run_rows(emitter: Emitter, place: dict[int, Operand], stop: Operand) -> None:
    code, plan, across = emitter.code, emitter.plan, emitter.plan.outer_dims[-1]
    length = emitter.values.scalar(ir.global_size(plan.dim))
    cost = code.binary("mul", _vectors_in_a_task(emitter.values, plan), work(plan.kernel.body))
    with code.count(place[across], stop) as row:
        emitter.fuel.spend(cost)
        run = partial(_run_vector, place | {across: row})
        sweep(emitter.versions(), i64(0), length, run, is_brief=True)


def _run_vector(
    place: dict[int, Operand], version: Emitter, first: Operand, entry: EntryMask
) -> None:
    ids = place | {version.plan.dim: first}
    version.values.bases.update((Id(IdKind.GLOBAL, axis), x) for axis, x in ids.items())
    version.control.emit_vector(version.kernel.body, entry, diverged=False)


def _run_groups(emitter: Emitter, place: dict[int, Operand], stop: Operand) -> None:
    plan, body = emitter.plan, emitter.kernel.body
    with emitter.code.count(place[plan.dim], stop) as along:
        emitter.fuel.spend(min(work(body) * plan.vectors_per_group, 1 << 30))
        ids = place | {plan.dim: along}
        emitter.values.bases.update((Id(IdKind.GROUP, axis), x) for axis, x in ids.items())
        emitter.group.start(body)
        emitter.control.emit_ops(body.ops)


def _emit_estimate(values: Values, plan: Plan) -> int:
    """If the launch is small, the loops that do not tell their length are taken to be long."""
    code, kernel = values.code, plan.kernel
    effort = Effort(values, kernel.body, 1 << 14 if kernel.most_items else 256)
    registers = max(1, plan.width // plan.processor.lanes) * plan.vectors_per_group
    cost = code.binary("mul", effort.of_block(kernel.body), min(registers, 64))
    cost = code.binary("mul", cost, _vectors_in_a_task(values, plan))
    if (known := literal(cost)) is None:
        code.do(f"ret {cost}")
        code.define("estimate", f"i64 @estimate({WORDS})")
    return known or 0
