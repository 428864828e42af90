"""Lists in a compiled host loop: short ones that it reads, and any that it appends to.

The first kind is passed as a tuple. For the second the kernel gets an array of words, to which it
adds the class and the bits of each number. Python extends the list afterwards.
"""

from __future__ import annotations

import ast
from typing import Any

import numpy as np

from lanewise.frontend import arrays, flow
from lanewise.frontend.context import Context
from lanewise.frontend.values import INT64, Scalar, View, kind
from lanewise.ir import nodes as ir
from lanewise.ir.prims import Prim
from lanewise.ir.types import I64
from lanewise.parallel.hostloops.failures import give_up_if, not_compiled
from lanewise.parallel.hostloops.numbers import SLOT, HostNumber, has_class, number, with_class
from lanewise.parallel.hostloops.operations import rule
from lanewise.parallel.hostloops.results import as_word
from lanewise.parallel.scope import Scope

LONGEST_READ = 64
FULL = "a list needs more room"
_CLASSES = [cls for cls in SLOT if not kind(cls).is_complex]
#: The words start with the list's length before the loop, and the number of items since.
_BEFORE, _COUNT, _FIRST = 0, 1, 2


class ListUses:
    """How a loop uses its variables, in case they hold lists.

    Attributes:
        appended: For those that it only appends to and takes the length of: the length of the
            tuples that it appends, or 0 for numbers.
        read: Those of which it only reads items.
    """

    def __init__(self, loop: ast.stmt, scope: Scope) -> None:
        arities: dict[str, set[int]] = {}
        appends, lengths, reads, parallel = set(), set(), set(), set[str]()
        for node in flow.walk(loop):
            match node:
                case ast.Expr(ast.Call(ast.Attribute(ast.Name() as name, "append"), [item], [])):
                    appends.add(name)
                    arity = len(item.elts) if isinstance(item, ast.Tuple) else 0
                    arities.setdefault(name.id, set()).add(arity)
                case ast.Call(function, [argument]) if scope.resolve(function) is len:
                    lengths.add(argument)
                case ast.Call(function, arguments) if scope.resolve(function) in (enumerate, zip):
                    reads.update(arguments)
                case ast.Subscript(holder, index, ast.Load()) if not isinstance(index, ast.Slice):
                    reads.add(holder)
                case ast.For(iter=items) if scope.is_prange(items):
                    parallel |= flow.reads(*node.body)
                case (
                    ast.For(iter=items)
                    | ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[items])
                ):
                    reads.add(items)
        uses, assigned = list(flow.uses(loop)), flow.writes(loop)
        self.read = flow.reads(loop) - assigned - {x.id for x in uses if x not in reads | lengths}
        others = assigned.union(parallel, (x.id for x in uses if x not in appends | lengths))
        self.appended = {
            name: min(found)
            for name, found in arities.items()
            if len(found) == 1 and name not in others and scope.is_variable(name)
        }


def room_for(items: list[Any], arity: int, count: int) -> np.ndarray:
    """The words for `count` more items."""
    words = np.empty(_FIRST + 2 * max(arity, 1) * count, np.int64)
    words[_BEFORE], words[_COUNT] = len(items), 0
    return words


def extend(items: list[Any], arity: int, words: np.ndarray) -> None:
    """Appends what the kernel has stored."""
    width = max(arity, 1)
    records = words[_FIRST : _FIRST + 2 * width * words[_COUNT]].reshape(-1, width, 2)
    if len(records):
        columns = [_numbers(*records[:, at].T) for at in range(width)]
        items.extend(zip(*columns, strict=True) if arity else columns[0])


def _numbers(codes: np.ndarray, bits: np.ndarray) -> Any:
    if (codes != codes[0]).any():
        mixed = np.empty(len(codes), object)
        for code in np.unique(codes):
            chosen = codes == code
            mixed[chosen] = np.fromiter(_numbers(codes[chosen], bits[chosen]), object)
        return mixed
    cls = _CLASSES[codes[0]]
    values = (bits.view(np.float64) if kind(cls).is_float else bits).astype(cls)
    return values if issubclass(cls, np.generic) else values.tolist()


def _word(context: Context, words: View, at: ir.Value | int) -> View:
    return arrays.row(context, words, at if isinstance(at, ir.Value) else ir.Const(I64, at))


@rule
def append(context: Context, words: View, *values: Any) -> None:
    count = arrays.read(context, _word(context, words, _COUNT)).leaf
    start = arrays.advance(context, ir.Const(I64, _FIRST), count, ir.Const(I64, 2 * len(values)))
    give_up_if(context, context.apply(Prim.LE, words.shape[0], start), FULL)
    parts = [part for value in values for part in _parts(context, number(context, value))]
    for at, part in enumerate(parts):
        place = _word(context, words, context.apply(Prim.ADD, start, at))
        arrays.write(context, place, Scalar(INT64, part))
    following = Scalar(INT64, context.apply(Prim.ADD, count, 1))
    arrays.write(context, _word(context, words, _COUNT), following)


def _parts(context: Context, x: HostNumber) -> list[ir.Value]:
    """The number of its class, and its bits."""
    parts: list[ir.Value] = []
    for cls in x.classes:
        if cls not in _CLASSES:
            raise not_compiled("a list of complex numbers")
        own = [ir.Const(I64, _CLASSES.index(cls)), as_word(context, x[SLOT[cls]].leaf).leaf]
        is_this = has_class(context, x, [cls])
        parts = [
            context.apply(Prim.SELECT, is_this, *pair)
            for pair in zip(own, parts or own, strict=True)
        ]
    return parts


@rule
def length(context: Context, words: View) -> Any:
    counts = (arrays.read(context, _word(context, words, at)).leaf for at in (_BEFORE, _COUNT))
    return with_class(context, Scalar(INT64, context.apply(Prim.ADD, *counts)), int)
