"""Runs a recursive function as a loop over its `segments`, with a stack in a row of the heap.

Each segment gives a *step*: whether the function calls itself, the arguments, and else its result.
A frame on the stack has the number of the call, the start of its part of each of the `arenas`, and
the leaves of the variables that are read after the call. Where Python might raise `RecursionError`,
the loop gives up.
"""

from __future__ import annotations

from contextvars import ContextVar
from functools import partial
from itertools import count
from typing import Any

from lanewise.frontend import sequences
from lanewise.frontend.context import Context, Nested
from lanewise.frontend.expressions import UnassignedRead
from lanewise.frontend.joins import Join, substitution
from lanewise.frontend.values import (
    INT64,
    UNASSIGNED,
    UNREACHED,
    Compound,
    Scalar,
    Unusable,
    map_leaves,
)
from lanewise.ir import nodes as ir
from lanewise.ir.builder import TRUE
from lanewise.ir.prims import Prim
from lanewise.ir.types import BOOL, F64, I64
from lanewise.parallel.callees import function_of, own_rules
from lanewise.parallel.hostloops import lists
from lanewise.parallel.hostloops.arenas import Arenas
from lanewise.parallel.hostloops.failures import give_up_if, not_compiled
from lanewise.parallel.hostloops.heap import DEPTH
from lanewise.parallel.hostloops.helpers import helper
from lanewise.parallel.hostloops.numbers import as_word, boxed
from lanewise.parallel.hostloops.operations import PLAIN_PYTHON, as_python, rule, rules_of
from lanewise.parallel.hostloops.records import END, HEADER

_versions = map(str, count())
#: The stack of the recursive function that is being translated, which another one may call.
_innermost: ContextVar[_Stack | None] = ContextVar("innermost", default=None)


class _Stack:
    """The stack of one outermost call. Its loop is translated again while `version` changes."""

    depth: ir.Value  # the number of frames below the present one
    returns_python_numbers = False

    def __init__(self, context: Context, segments: tuple[Compound, ...]) -> None:
        self.segments, self.join = segments, Join(context)
        self.row = lists.own_row(context, lists.name_here(context, ".stack"))
        self.arenas = Arenas(context)
        self.header = 1 + len(self.arenas)  # the words of a frame before its variables
        outer = _innermost.get()
        self.depth_limit: ir.Value = (
            context.apply(Prim.SUB, outer.depth_limit, outer.depth)
            if outer
            else lists.own_row(context, DEPTH)[END]
        )
        #: For each call that has been reached, the template of its variables.
        self.templates: dict[int, Any] = {}
        self.width, self.version = max(8, self.header), next(_versions)

    def word(self, context: Context, at: int) -> ir.Value:
        start = context.apply(Prim.MUL, self.depth, self.width)
        return context.apply(Prim.ADD, start, HEADER + at)

    def keep_only(self, context: Context, value: Any) -> Any:
        """`value`, with its new arrays where no deeper call overwrites them. The rest are freed."""
        starts = [self.row[self.word(context, at)] for at in range(1, self.header)]
        return self.arenas.keep_only(value, starts)

    def template(self, site: int, variables: tuple) -> Any:
        old = self.templates.get(site, UNREACHED)
        new = self.join.one_sided(self.join.value(old, variables))
        if isinstance(new, Unusable):
            raise not_compiled(f"a recursive call after which a variable {new.problem},")
        if old is UNREACHED or self.join.structure(new) != self.join.structure(old):
            self.templates[site], self.version = new, next(_versions)
            self.width = max(self.width, self.header + len(self.join.holes(new)))
        return self.templates[site]

    def enter(self, context: Context, number: int, depth: Scalar, *args: Any) -> Any:
        self.depth, token = depth.leaf, _innermost.set(self)
        try:
            return context.call(self.segments[number], self, *args)
        finally:
            _innermost.reset(token)


def _loop(stack: Any, arguments: Any, result: Any, first_segment: Any) -> Any:
    """Runs segments until the stack is empty.

    `first_segment` is unused. It differs between functions, so that the front end does not take
    one such loop inside another for recursion.
    """
    depth, calls, version = -1, True, _version(stack)
    while calls or depth > 0:
        if calls:
            depth += 1
            calls, arguments, result = _start(stack, depth, arguments)
        else:
            depth -= 1
            calls, arguments, result = _resume(stack, depth, result)
        version = _version(stack)
    return result, version


_LOOP = helper(_loop)


@rule
def run(context: Context, segments: tuple[Compound, ...], arguments: tuple) -> Any:
    result = context.call(_LOOP, _Stack(context, segments), arguments, UNREACHED, segments[0])[0]
    return _require_reached(context, result)


@rule
def _version(context: Context, stack: _Stack) -> str:
    return stack.version


@rule
def _start(context: Context, stack: _Stack, depth: Scalar, arguments: Any) -> Any:
    stack.depth = depth.leaf
    for at, start in enumerate(stack.arenas.ends(), 1):
        stack.row.need(stack.word(context, at + 1))
        stack.row[stack.word(context, at)] = start
    return stack.enter(context, 0, depth, *_require_reached(context, arguments))


@rule
def _resume(context: Context, stack: _Stack, depth: Scalar, result: Any) -> Any:
    _require_reached(context, result)
    if stack.returns_python_numbers:
        result = as_python(context, result)

    def after(site: int) -> Any:
        template = stack.templates[site]
        holes = stack.join.holes(template)
        words = [stack.row[stack.word(context, stack.header + at)] for at in range(len(holes))]
        values = [_from_word(context, word, x.type) for word, x in zip(words, holes, strict=True)]
        variables = map_leaves(template, substitution(holes, values))
        return stack.enter(context, site + 1, depth, result, *variables)

    def from_site(first: int) -> Any:
        """Dispatches on the frame's call. Translating one segment may add later templates."""
        if (site := min((x for x in stack.templates if x >= first), default=None)) is None:
            return False, UNREACHED, result
        if site == len(stack.segments) - 2:
            return after(site)
        is_this = context.apply(Prim.EQ, stack.row[stack.word(context, 0)], site)
        return context.choose(is_this, partial(after, site), partial(from_site, site + 1))

    stack.depth = depth.leaf
    return from_site(0)


@rule
def descend(
    context: Context, stack: _Stack, site: int, kept: tuple, callee: Any, arguments: tuple
) -> Any:
    """The step for a call, after which the function goes on with the variables in `kept`."""
    if not (isinstance(callee, Compound) and isinstance(callee.tag, Nested)):
        rules = own_rules(callee)
        is_same = function_of(callee) is context.frame.function.python_function
        if not is_same or (rules or PLAIN_PYTHON) is not rules_of(context):
            raise not_compiled("a function that calls another of its name")
        stack.returns_python_numbers = rules_of(context).returns_python_numbers
    variables = tuple(context.frame.variables.get(name, UNASSIGNED) for name in kept)
    variables, arguments = stack.keep_only(context, (variables, arguments))
    template = stack.template(site, variables)
    is_deep = context.apply(Prim.LE, stack.depth_limit, stack.depth)
    give_up_if(context, is_deep, "the calls come close to Python's recursion limit")
    stack.row.need(stack.word(context, stack.width))
    if stack.segments[2:]:
        stack.row[stack.word(context, 0)] = ir.Const(I64, site)
    for at, leaf in enumerate(stack.join.operands(template, variables), stack.header):
        stack.row[stack.word(context, at)] = as_word(context, leaf).leaf
    return True, boxed(context, arguments), UNREACHED


@rule
def ascend(context: Context, stack: _Stack, result: Any) -> Any:
    """The step for a `return`."""
    return False, UNREACHED, stack.keep_only(context, result)


@rule
def fall_off(context: Context, has_results: bool) -> Any:
    if has_results:
        give_up_if(context, TRUE, "a recursive function gives None on only some paths")
    return UNREACHED if has_results else None


@rule
def default(context: Context, name: str) -> Any:
    try:
        return context.captures.default(context.frame.function.python_function, name)
    except LookupError:
        raise not_compiled("a call with the wrong arguments") from None


def _require_reached(context: Context, value: Any) -> Any:
    if value is UNREACHED:
        raise UnassignedRead("a recursive function never returns", context.span)
    return value


def _from_word(context: Context, word: ir.Value, type: Any) -> ir.Value:
    if type is BOOL:
        return context.apply(Prim.NE, word, 0)
    return context.cast(context.bitcast(word, F64) if type.is_float else word, type)


# The parts of a `for` loop with a recursive call in it.

items_of = rule(sequences.as_sequence)


@rule
def places_from(context: Context, items: Any, start: Any) -> Any:
    length = Scalar(INT64, sequences.length(context, items))
    return () if items == () else context.call(range, start, length)


@rule
def item_at(context: Context, items: Any, at: Any, start: Any) -> Any:
    """Reading `start` keeps it alive across the calls in the loop."""
    return sequences.item(context, items, context.integer(at, "a place"))
