"""`sum`, `min`, `max`, `any`, `all`, `tuple` and `np.array`, over sequences and comprehensions.

Each call becomes a nested function with the loops written out, which is then inlined.
"""

from __future__ import annotations

import ast
import math
from functools import lru_cache, partial
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend import arrays, operators, sequences
from lanewise.frontend.arrayvalues import cells, elementwise, shapes
from lanewise.frontend.context import Context, Nested
from lanewise.frontend.intrinsics import numeric
from lanewise.frontend.intrinsics.table import FUNCTIONS, Method, function
from lanewise.frontend.values import Compound, is_known, is_number
from lanewise.ir import nodes as ir
from lanewise.ir.types import I64
from lanewise.support import locks

_BEST = (
    "_best_ = _combine_(_best_, _item_) if _total_ else _item_; _total_ = True",
    "assert _total_, 'the sequence is empty'; return _best_",
)
#: For each function, its loop's body and the statement after it. `_total_` starts as `_start_`.
REDUCTIONS = {
    sum: ("_total_ = _total_ + _item_", "return _total_"),
    math.prod: ("_total_ = _total_ * _item_", "return _total_"),
    any: ("if _item_: return True", "return False"),
    all: ("if not _item_: return False", "return True"),
    min: _BEST,
    max: _BEST,
    tuple: ("_total_ = (*_total_, _item_)", "return _total_"),
    np.array: ("_combine_(_total_, _item_); _total_ += 1", "return _total_"),
}
#: Every item of a list is computed, so these do not stop early.
_OF_WHOLE_LIST = {
    any: ("if _item_: _total_ = True", "return _total_"),
    all: ("if not _item_: _total_ = False", "return _total_"),
}


def _reduce(callee: Any, context: Context, items: Any, start: Any, combine: Any = None) -> Any:
    if isinstance(items, Compound) and isinstance(items.tag, Nested) and not _is_function(items):
        (node, frame, _), items = items.tag, items.items[0]
    else:
        node, frame = context.node, context.frame
    variables = {"<items>": items, "<start>": start, "<combine>": combine or callee}
    return context.inline_nested(_loops(callee, node), frame, variables)


def _is_function(value: Compound) -> bool:
    return isinstance(value.tag.node, ast.Lambda | ast.FunctionDef)


def _hidden(name: str) -> str:
    """A name that no variable of the user's can have."""
    return f"<{name.strip('_')}>"


@lru_cache(maxsize=256)
def _loops(callee: Any, origin: ast.AST) -> ast.FunctionDef:
    step, result = REDUCTIONS[callee]
    if isinstance(origin, ast.ListComp):
        step, result = _OF_WHOLE_LIST.get(callee, (step, result))

    def parse(text: str) -> Any:
        tree = locks.parse(text)
        for node in ast.walk(tree):
            ast.copy_location(node, origin)
            if isinstance(node, ast.Name):
                node.id = _hidden(node.id)
            elif isinstance(node, ast.arg):
                node.arg = _hidden(node.arg)
        return tree.body

    header = "def reduction(_items_, _start_, _combine_)"
    (definition,) = parse(f"{header}: _total_ = _start_; {result}")
    body = parse(step)
    if not isinstance(origin, ast.GeneratorExp | ast.ListComp):
        (loop,) = parse("for _item_ in _items_: pass")
        loop.body = body
        definition.body.insert(1, loop)
        return definition
    if any(isinstance(node, ast.NamedExpr) for node in ast.walk(origin)):
        raise CompileError("kernels do not support `:=` in a generator", help="write the loop")
    body.insert(0, parse("_item_ = 0")[0])
    body[0].value = origin.elt
    for clause in reversed(origin.generators):
        for test in reversed(clause.ifs):
            body = [ast.copy_location(ast.If(test, body, []), test)]
        items = parse("_items_")[0].value if clause is origin.generators[0] else clause.iter
        if callee is tuple:  # its length must be known, so the loop is unrolled
            unroll = ast.copy_location(ast.Constant(tuple), items)  # type: ignore[arg-type]
            items = ast.copy_location(ast.Call(unroll, [items], []), items)
        body = [ast.copy_location(ast.For(clause.target, items, body, []), origin)]
    definition.body[1:1] = body
    return definition


@function(sum)
def _sum(context: Context, items: Any, /, start: Any = 0) -> Any:
    return _reduce(sum, context, items, start)


@function(math.prod)
def _prod(context: Context, items: Any, /, *, start: Any = 1) -> Any:
    return _reduce(math.prod, context, items, start)


@function(tuple)
def _tuple(context: Context, items: Any = (), /) -> Any:
    if isinstance(items, Compound) and isinstance(items.tag, Nested):
        return _reduce(tuple, context, items, ())
    return (*sequences.items(context, items),)


@function(list)
def _list(context: Context, items: Any = (), /) -> Any:
    return cells.new_list(context, _tuple(context, items))


def array_of(context: Context, node: ast.ListComp, first: Any) -> Any:
    """What `np.array` is to get for a comprehension whose first loop goes through `first`.

    That is a tuple if the loop can be unrolled, and otherwise an array that the loop fills.
    """
    sequence = sequences.as_sequence(context, first)
    items = Compound(Nested(node, context.frame), sequence)
    most = sequences.length(context, sequence)
    (clause, *others) = node.generators
    if others or isinstance(most, ir.Const):
        return _tuple(context, items)
    samples: list[Any] = []
    with context.into():  # this copy of the loop only shows the type
        _reduce(np.array, context, items, 0, Method("note", lambda _, at, x: samples.append(x)))
    if not all(map(is_number, samples)):
        raise CompileError(
            "a comprehension whose length is not a constant must give numbers",
            help="fill an array in a `for` loop",
        )
    to = elementwise.common_kind(context, samples[-1:])
    result = elementwise.allocate(context, [shapes.extent(context, most)], to.dtype)

    def store(context: Context, at: Any, x: Any) -> None:
        arrays.write(context, arrays.row(context, result, context.integer(at, "a place")), x)

    count = _reduce(np.array, context, items, 0, Method("store", store))
    return (
        sequences.subscript(context, result, Compound(slice, None, count, None), "")
        if clause.ifs
        else result
    )


def _extreme(callee: Any, context: Context, first: Any, /, *rest: Any) -> Any:
    if not rest:
        if (
            isinstance(first, (tuple, *operators.CONTAINERS))
            and len(first) > operators.ITEM_LIMIT
            and is_known(first)
        ):
            return operators.at_compile_time(context, callee, first)
        first = sequences.as_sequence(context, first)
        if not isinstance(first, tuple) or not first:
            return _reduce(callee, context, first, False)
        first, *rest = sequences.items(context, first)  # type: ignore[assignment]
    for other in rest:
        if isinstance(first, tuple) and isinstance(other, tuple):
            better = operators.compare(context, "<" if callee is min else ">", other, first)
            first = sequences.item(context, (first, other), context.cast(better, I64))
        else:
            first = numeric.extreme(context, callee, first, other)
    return first


FUNCTIONS[min], FUNCTIONS[max] = partial(_extreme, min), partial(_extreme, max)
function(any)(lambda context, items: _reduce(any, context, items, False))
function(all)(lambda context, items: _reduce(all, context, items, True))
