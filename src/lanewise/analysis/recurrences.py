"""Recognises how a loop changes a value that it carries: `n += k`, `step //= 2`, `best = i`."""

from __future__ import annotations

from collections.abc import Container
from functools import partial
from typing import NamedTuple

from lanewise.analysis.queries import carried, origins
from lanewise.ir import nodes as ir
from lanewise.ir.nodes import Value
from lanewise.ir.prims import Prim

_STEPS = (Prim.ADD, Prim.SUB, Prim.MUL, Prim.SHL, Prim.SHR, Prim.FLOOR_DIV)
_MOST_MEMBERS = 100


class Recurrence(NamedTuple):
    """On each trip the value takes each step at most once, or is set to one of `others`."""

    members: list[Value]  # the param first, then every value on the way to the next trip's
    steps: list[tuple[Prim, Value]]
    others: list[Value]
    loops: list[ir.Op]  # the inner loops that it goes through, which may repeat its steps

    @property
    def is_sum(self) -> bool:
        prims = {prim for prim, _ in self.steps}
        return bool(prims) and prims <= {Prim.ADD, Prim.SUB} and not self.others


def recurrence(param: Value, following: Value, earlier: Container[Value]) -> Recurrence | None:
    """`earlier` holds the values that are defined before the loop."""
    found = Recurrence([param], [], [], [])
    inner_params: dict[Value, list[Value]] = {}
    pending, seen = [following], {param}
    follows = partial(_follows, param=param, inner_params=inner_params)
    while pending:
        value = pending.pop()
        if value in seen:
            continue
        seen.add(value)
        if len(seen) > _MOST_MEMBERS:
            return None
        op = None if value in earlier else value.op
        if value in inner_params:
            pending += inner_params[value]
        elif isinstance(op, ir.If | ir.For | ir.While):
            if not isinstance(op, ir.If):
                found.loops.append(op)
                inner_params.update((inner, sources) for inner, *sources in carried(op))
            pending += origins(op, op.results.index(value))
        elif isinstance(op, ir.Apply) and op.prim is Prim.SELECT:
            pending += op.args[1:]
        elif isinstance(op, ir.Apply) and op.prim in (Prim.MIN, Prim.MAX) and param in op.args:
            pending += op.args
        elif isinstance(op, ir.Apply) and op.prim in _STEPS and follows(op.args[0]):
            found.steps.append((op.prim, op.args[1]))
            pending.append(op.args[0])
        else:
            found.others.append(value)
            continue
        found.members.append(value)
    return found


def _follows(value: Value, param: Value, inner_params: Container[Value]) -> bool:
    """Whether `value` looks like an update of `param`. A wrong guess only loses precision."""
    for _ in range(8):
        op = value.op
        if isinstance(op, ir.If) and (sources := origins(op, op.results.index(value))):
            value = sources[-1]
        elif isinstance(op, ir.Apply) and op.prim in (Prim.SELECT, *_STEPS):
            value = op.args[2 if op.prim is Prim.SELECT else 0]
    return value is param or value in inner_params
