"""Recognises the variables that a `prange` loop only accumulates into."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.frontend import flow

#: In a loop with reductions, so many neighbouring work-items take neighbouring iterations.
LANES = 64

#: The value that a name such as `np.maximum` has outside the function, or None.
Resolve = Callable[[ast.expr], Any]


class Reduction(NamedTuple):
    name: str
    combine: np.ufunc  # joins the totals of two work-items

    @property
    def starts_anew(self) -> bool:
        """Whether each work-item starts from the identity, so that the first value counts once."""
        return self.combine in (np.add, np.multiply, np.bitwise_xor)

    def start(self, initial: Any) -> Any:
        return type(initial)(self.combine.identity) if self.starts_anew else initial


def joined_in(dtype: np.dtype) -> np.dtype:
    """The type in which totals are joined. Floats take 64 bits, since it is done in order."""
    return np.result_type(dtype, np.float64) if dtype.kind in "fc" else dtype


def join(combine: np.ufunc, initial: Any, totals: np.ndarray, dtype: np.dtype) -> Any:
    """Joins rows of `LANES` totals in order, then the columns, and then `initial`, as `dtype`."""
    wide = joined_in(dtype)
    with np.errstate(all="ignore"):
        columns = combine.reduce(totals.reshape(-1, min(len(totals), LANES)), axis=0, dtype=wide)
        total = combine.accumulate(columns, dtype=wide)[-1].astype(dtype)
        return combine(np.array(initial).astype(dtype), total)


# Each work-item applies the user's own update, so the totals of `s -= x` are added.
_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.add,
    ast.Mult: np.multiply,
    ast.Div: np.multiply,
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.BitXor: np.bitwise_xor,
}
_FUNCTIONS: tuple[tuple[Any, np.ufunc], ...] = (
    (min, np.minimum),
    (max, np.maximum),
    *((ufunc, ufunc) for ufunc in (np.minimum, np.maximum, np.fmin, np.fmax)),
)


def find_reduction(name: str, body: Sequence[ast.stmt], resolve: Resolve) -> Reduction | ast.AST:
    """The reduction into `name`, or else the first use of it that is no part of one."""
    combine: np.ufunc | None = None
    covered: set[ast.AST] = set()
    for node in flow.walk(*body):
        if node not in covered and (update := _update(name, node, resolve)):
            if combine not in (None, update[0]):
                return node
            combine = update[0]
            covered.update(update[1:])
    stores = (node for stored, node in flow.assignments(*body) if stored == name)
    for use in (*(use for use in flow.uses(*body) if use.id == name), *stores):
        if use not in covered:
            return use
    assert combine is not None
    return Reduction(name, combine)


def _update(name: str, node: ast.AST, resolve: Resolve) -> tuple[Any, ...] | None:
    """If `node` updates `name`: how totals combine, then the mentions of it that this explains."""
    match node:
        case ast.AugAssign(target=ast.Name(id=stored) as target, op=op) if stored == name:
            return (_OPERATORS[type(op)], target) if type(op) in _OPERATORS else None
        case ast.Assign(targets=[ast.Name(id=stored) as target], value=value) if stored == name:
            for combine in (*_OPERATORS.values(), np.minimum, np.maximum, np.fmin, np.fmax):
                if (use := _operand(name, value, combine, resolve)) and use is not value:
                    return combine, target, use
        case ast.If(
            test=ast.Compare(
                left=left, ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() as order]
            ) as test,
            body=[ast.Assign(targets=[ast.Name(id=stored) as target], value=value)],
            orelse=[],
        ) if stored == name:  # if x > largest: largest = x
            below = isinstance(order, ast.Lt | ast.LtE)
            small, large = (left, *test.comparators) if below else (*test.comparators, left)
            for combine, old, new in ((np.maximum, small, large), (np.minimum, large, small)):
                if _is(name, old) and ast.dump(new) == ast.dump(value):
                    return combine, target, old
    return None


def _operand(name: str, value: ast.expr, combine: np.ufunc, resolve: Resolve) -> ast.expr | None:
    """A mention of `name` that only operations of one kind lead to, as in `a + s - b`."""
    operands: Sequence[ast.expr] = ()
    match value:
        case ast.Name() if _is(name, value):
            return value
        case ast.BinOp(left=left, op=op, right=right) if _OPERATORS.get(type(op)) is combine:
            operands = (left,) if isinstance(op, ast.Sub | ast.Div) else (left, right)
        case ast.Call(func=func, args=args, keywords=[]) if len(args) > 1:
            callee = resolve(func)
            if any(callee is function and combine is kind for function, kind in _FUNCTIONS):
                operands = args
    return next(filter(None, (_operand(name, part, combine, resolve) for part in operands)), None)


def _is(name: str, node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and node.id == name
