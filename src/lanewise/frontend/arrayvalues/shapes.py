"""Shapes: what the launch says of them, whether they agree, and how they broadcast."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, TypeGuard

from lanewise.errors import KernelValueError
from lanewise.frontend.context import ONE, ZERO, Context
from lanewise.frontend.values import View
from lanewise.ir import nodes as ir
from lanewise.ir.builder import FALSE, TRUE
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64

Shape = Sequence[ir.Value]

#: A launch gets code for the exact length of an axis that is no longer than this.
SHORT = 8
_DEEPEST = 24  # ops that `_simplified` follows back


def is_array(value: Any) -> TypeGuard[View]:
    """Whether this is an array of numbers with at least one axis."""
    return isinstance(value, View) and bool(value.shape) and value.dtype.names is None


def specialised(context: Context, view: View, always: bool = False) -> View:
    """The view, as simple as this launch allows: slices unclipped, and short axes constant."""
    shape = [extent(context, length, always) for length in view.shape]
    return view.part(_simplified(context, view.offset, {}), shape, view.strides)


def extent(context: Context, length: ir.Value, always: bool = False) -> ir.Value:
    """The length of an axis, which is a constant if the launch makes it short.

    That stops once a kernel has many variants, unless it is `always` needed.
    """
    if isinstance(length, ir.Const):
        return length
    bounds, facts = context.array_values.bounds, context.array_values.facts
    form = bounds.form(length)
    if form.constant is not None:
        return ir.Const(I64, form.constant)
    params = {number: bounds.symbols[number].value for number in form.symbols}
    if bounds.is_known_at_launch(form) and (always or facts.launch.may_specialise):
        formula = bounds.highest(form)
        is_short = facts.both(facts.le(1, formula), facts.le(formula, SHORT))
        if answer := facts.ask(facts.choose(is_short, formula, 0)):
            for number, param in params.items():
                factor, rest = form.split(number)
                if factor.constant == 1 and rest.constant is not None:
                    facts.constants[param] = answer - rest.constant
            return ir.Const(I64, answer)
    if all(isinstance(param, ir.Param) for param in params.values()):
        terms = (
            product(context, [*map(params.__getitem__, monomial), ir.Const(I64, factor)])
            for monomial, factor in reversed(form.terms)
        )
        return reduce(partial(context.apply, Prim.ADD), terms)
    simpler = _simplified(context, length, {})
    bounds.originals.setdefault(simpler, length)
    return simpler


def _simplified(
    context: Context, value: ir.Value, done: dict[ir.Value, ir.Value], depth: int = 0
) -> ir.Value:
    """An int64, without the minima, maxima and selections whose outcome the launch settles."""
    op = value.op
    if not isinstance(op, ir.Apply) or depth == _DEEPEST:
        return value
    if value not in done:
        done[value] = value
        if (outcome := context.array_values.bounds.outcome(op)) is not None:
            done[value] = _simplified(context, outcome, done, depth + 1)
        elif op.prim in (Prim.ADD, Prim.SUB, Prim.MUL, Prim.MIN, Prim.MAX):
            args = tuple(_simplified(context, arg, done, depth + 1) for arg in op.args)
            done[value] = value if args == op.args else context.apply(op.prim, *args)
    return done[value]


def product(context: Context, factors: Sequence[ir.Value]) -> ir.Value:
    return reduce(partial(context.apply, Prim.MUL), factors or [ONE])


def dense_strides(context: Context, shape: Shape, width: int = 1) -> list[ir.Value]:
    strides: list[ir.Value] = [ir.Const(I64, width)]
    for length in shape[:0:-1]:
        strides.insert(0, context.apply(Prim.MUL, strides[0], length))
    return strides[: len(shape)]


def are_equal(context: Context, one: ir.Value, other: ir.Value) -> bool:
    return one == other or context.array_values.bounds.are_equal(one, other)


def equality(context: Context, one: ir.Value, other: ir.Value) -> ir.Value:
    """`one == other`, which is a constant if the launch shows that it holds."""
    return TRUE if are_equal(context, one, other) else context.apply(Prim.EQ, one, other)


def require(context: Context, holds: ir.Value, problem: str, help: str, *shapes: Shape) -> None:
    """Unless `holds`, the work-item fails. `problem` has a `{}` for each of `shapes`."""
    sent = [*dict.fromkeys(n for shape in shapes for n in shape if not isinstance(n, ir.Const))]

    def error(*numbers: Any) -> KernelValueError:
        lengths = dict(zip(sent, map(int, numbers), strict=True))
        found = tuple(
            tuple(n.value if isinstance(n, ir.Const) else lengths[n] for n in shape)
            for shape in shapes
        )
        return KernelValueError(problem.format(*found), help=help, shapes=found)

    context.fail(context.negate(holds), error, *sent)


def require_equal(context: Context, one: Shape, other: Shape, problem: str, help: str) -> None:
    same = [equality(context, *pair) for pair in zip(one, other, strict=False)]
    holds = conjunction(context, same) if len(one) == len(other) else FALSE
    require(context, holds, problem, help, one, other)


def conjunction(context: Context, tests: Sequence[ir.Value]) -> ir.Value:
    kept = [test for test in tests if test != TRUE]
    return FALSE if FALSE in kept else reduce(partial(context.apply, Prim.AND), kept or [TRUE])


def broadcast(context: Context, shapes: Sequence[Shape]) -> list[ir.Value]:
    """The shape that NumPy broadcasts these to. The work-item fails if there is none."""
    result, tests = [], []
    for axis in range(-max(map(len, shapes)), 0):
        lengths = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] != ONE]
        lengths.sort(key=lambda length: not isinstance(length, ir.Const))
        common = lengths[0] if lengths else ONE
        for length in lengths[1:]:
            if not are_equal(context, common, length):
                if not isinstance(common, ir.Const):
                    is_one = context.apply(Prim.EQ, common, 1)
                    common = context.apply(Prim.SELECT, is_one, length, common)
                tests.append(_stretches(context, length, common))
        result.append(common)
    listed = ", ".join(["{}"] * (len(shapes) - 1))
    problem = f"the shapes {listed} and {{}} do not broadcast together"
    help = "from the last axis on, the lengths must be equal or 1"
    require(context, conjunction(context, tests), problem, help, *shapes)
    return result


def broadcast_to(context: Context, shape: Shape, target: Shape) -> None:
    """The work-item fails unless an array of `shape` can be stored in one of `target`."""
    padded = [*[ONE] * (len(shape) - len(target)), *target]
    pairs = zip(reversed(shape), reversed(padded), strict=False)
    tests = [_stretches(context, *pair) for pair in pairs]
    problem = "an array of shape {} does not broadcast to the shape {}"
    help = "from the last axis on, each length must be the target's or 1"
    require(context, conjunction(context, tests), problem, help, shape, target)


def _stretches(context: Context, length: ir.Value, to: ir.Value) -> ir.Value:
    if length == ONE or (same := equality(context, length, to)) == TRUE:
        return TRUE
    return context.apply(Prim.OR, same, context.apply(Prim.EQ, length, 1))


def element_at(context: Context, view: View, indices: Shape, shape: Shape) -> View:
    """The element of `view` that broadcasting to `shape` puts at `indices`."""
    offset = view.offset
    axes = zip(view.shape[::-1], view.strides[::-1], indices[::-1], shape[::-1], strict=False)
    for length, stride, at, full in reversed([*axes]):
        if length == ONE:
            continue
        if not are_equal(context, length, full):  # then it may be 1
            at = context.apply(Prim.MIN, at, context.apply(Prim.SUB, length, 1))
        offset = context.apply(Prim.ADD, offset, context.apply(Prim.MUL, at, stride))
    return view.part(offset)


def checked(context: Context, lengths: Shape) -> list[ir.Value]:
    """The shape of a new array. The work-item fails if a length is negative."""
    shape = [extent(context, length) for length in lengths]
    doubtful = [length for length in shape if not _is_natural(context, length)]
    tests = [context.apply(Prim.LE, 0, length) for length in doubtful]
    problem, help = "the shape {} has a negative length", "test the length first"
    require(context, conjunction(context, tests), problem, help, shape)
    return [context.apply(Prim.MAX, n, 0) if n in doubtful else n for n in shape]


def _is_natural(context: Context, length: ir.Value) -> bool:
    if isinstance(length, ir.Const):
        return length.value >= 0
    bounds, within = context.array_values.bounds, context.limits.get(length)
    is_length = within is not None and within.low == ZERO
    return is_length or bounds.is_at_most(bounds.form(ZERO), bounds.exact(length))
