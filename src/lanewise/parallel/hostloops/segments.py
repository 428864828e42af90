"""Cuts the respelled body of a recursive function at its calls of itself. See `recursion`.

A *segment* is a nested function. The first runs from the start of the body, and each other from
just after one of those calls, with a copy of the loops around it. All end at the next such call,
or where the function returns.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from itertools import count
from typing import Any

from lanewise.frontend import flow
from lanewise.parallel.hostloops import recursion
from lanewise.parallel.hostloops.failures import not_compiled
from lanewise.parallel.syntax import Copier, placed, rule_call, tree, tuple_of, variable

_STACK = "#stack"  # the first parameter of each segment


def _assignment(name: str, value: ast.expr) -> ast.Assign:
    return placed(ast.Assign([variable(name, value, ast.Store)], value), value)


def without_recursion(
    definition: Any, body: list[ast.stmt], is_own: Callable[[ast.AST], bool]
) -> list[ast.stmt]:
    """Statements that do what `body` does. `is_own` tells the function's calls of itself."""
    if not any(map(is_own, flow.walk(*body))):
        return body
    if definition.args.vararg or definition.args.kwarg or definition.args.posonlyargs:
        raise not_compiled("a recursive function with `*`, `**` or `/` among its parameters")
    flattener = _Flattener(body, is_own)
    flat = flattener.block([*body, _ending(definition)])
    sites = {site: _arguments(site.value, definition.args) for site in flattener.sites}
    parameters = [x.arg for x in (*definition.args.args, *definition.args.kwonlyargs)]
    # A parameter that is only ever passed on stays a variable of the outermost call.
    passed = [
        name
        for name in parameters
        if name in flow.writes(*flat)
        or any(getattr(x[name], "id", "") != name for x in sites.values())
    ]
    live, own = flow.Liveness(flat).after, flow.writes(*flat).union(passed)
    saved = {site: sorted(live[site] & own - flow.writes(site.targets[0])) for site in sites}

    class Cutter(Copier):
        def visit_Assign(self, node: Any) -> Any:
            if node not in sites:
                return self.generic_visit(node)
            # The variables go by name, since some may be unassigned. The reads in the arm that
            # never runs keep the front end from dropping the others as dead.
            reads = tuple_of([variable(name, node) for name in saved[node]], node)
            kept = placed(ast.IfExp(tree(True, node), tree(tuple(saved[node]), node), reads), node)
            given = tuple_of([self.visit(sites[node][name]) for name in passed], node)
            parts = variable(_STACK, node), [*sites].index(node), kept, node.value.args[0], given
            return placed(ast.Return(rule_call(recursion.descend, node, *parts)), node)

        def visit_Return(self, node: Any) -> Any:
            parts = variable(_STACK, node), self.visit(node.value)
            return placed(ast.Return(rule_call(recursion.ascend, node, *parts)), node)

    continuations = dict(_continuations(flat))
    segments = [(passed, flat), *(([x.targets[0].id, *saved[x]], continuations[x]) for x in sites)]
    made = [
        _function(f"#segment{at}", names, [*map(Cutter().visit, block)], definition)
        for at, (names, block) in enumerate(segments)
    ]
    groups = [x.name for x in made], passed
    call = (
        tuple_of([variable(name, definition) for name in group], definition) for group in groups
    )
    return [*made, placed(ast.Return(rule_call(recursion.run, definition, *call)), definition)]


def _function(name: str, parameters: list[str], body: list[ast.stmt], at: ast.AST) -> Any:
    names = [placed(ast.arg(x), at) for x in (_STACK, *parameters)]
    return placed(
        ast.FunctionDef(name, ast.arguments([], names, None, [], [], None, []), body, []), at
    )


def _ending(definition: Any) -> ast.stmt:
    """What follows the body. A function that has results is left to Python if it gives None."""
    returns = (x.value for x in flow.walk(*definition.body) if isinstance(x, ast.Return))
    has_results = any(x is not None and getattr(x, "value", x) is not None for x in returns)
    return placed(ast.Return(rule_call(recursion.fall_off, definition, has_results)), definition)


def _arguments(call: Any, parameters: ast.arguments) -> dict[str, ast.expr]:
    """The value of each parameter."""
    names = [x.arg for x in (*parameters.args, *parameters.kwonlyargs)]
    positional = call.args[1:]  # after the callee
    given = dict(zip(names, positional, strict=False))
    keywords = {x.arg: x.value for x in call.keywords}
    if len(positional) > len(parameters.args) or not keywords.keys() <= set(names) - given.keys():
        raise not_compiled("a call with the wrong arguments")
    missing = [x for x in names if x not in given and x not in keywords]
    if missing and not (parameters.defaults or parameters.kwonlyargs):
        raise not_compiled("a call with too few arguments")
    return given | keywords | {x: rule_call(recursion.default, call, x) for x in missing}


def _continuations(block: Sequence[Any]) -> Iterator[tuple[ast.stmt, list[ast.stmt]]]:
    """Each assignment in a block, with what is left to run of the block after it."""
    for at, node in enumerate(block):
        after = [*block[at + 1 :]]
        if isinstance(node, ast.Assign):
            yield node, after
        elif isinstance(node, ast.If | ast.While | ast.For):
            for site, rest in _continuations(node.body):
                yield (
                    site,
                    (rest if isinstance(node, ast.If) else _finish_trip_then_loop(rest, node))
                    + after,
                )
            yield from ((site, rest + after) for site, rest in _continuations(node.orelse))


def _finish_trip_then_loop(rest: list[ast.stmt], loop: ast.stmt) -> list[ast.stmt]:
    """The rest of a trip, and then the loop, unless that rest breaks."""
    if not any(isinstance(x, ast.Break | ast.Continue) for x in flow.walk(*rest)):
        return [*rest, loop]
    once = variable("#once", loop, ast.Store), tuple_of([0], loop)
    return [placed(ast.For(*once, rest, [loop]), loop)]


class _Flattener:
    """Makes each recursive call the whole value of an assignment, in statements that can be cut.

    Attributes:
        sites: Those assignments.
    """

    def __init__(self, body: list[ast.stmt], is_own: Callable[[ast.AST], bool]) -> None:
        self._is_own, self._numbers = is_own, count()
        self._unstable = flow.writes(*(x for x in flow.walk(*body) if isinstance(x, ast.NamedExpr)))
        self.sites: list[Any] = []

    def _recurses(self, *nodes: Any) -> bool:
        return any(map(self._is_own, flow.walk(*filter(None, nodes))))

    def _temporary(self) -> str:
        return f"#held{next(self._numbers)}"

    def block(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for node in block:
            new = self._statement(copy(node), result) if self._recurses(node) else node
            result.append(new)
        return result

    def _statement(self, node: Any, before: list[ast.stmt]) -> ast.stmt:
        if isinstance(node, ast.For):
            node.iter = self._value(node.iter, before)
            node = self._resumable(node, before) if self._recurses(*node.body) else node
        elif isinstance(node, ast.While) and self._recurses(node.test):
            if node.orelse:
                raise not_compiled("a recursive call in the test of a loop that has an `else`")
            leave = ast.If(node.test, [placed(ast.Pass(), node)], [placed(ast.Break(), node)])
            node.test, node.body = (
                placed(ast.Constant(True), node),
                [placed(leave, node), *node.body],
            )
        elif isinstance(node, ast.If):
            node.test = self._value(node.test, before)
        elif not isinstance(node, ast.While):
            node.value = self._value(node.value, before)
            return node
        node.body, node.orelse = self.block(node.body), self.block(node.orelse)
        return node

    def _resumable(self, loop: ast.For, before: list[ast.stmt]) -> ast.For:
        """The loop with its next place in a variable, so that a segment can go on with it."""
        where, place, start = loop.iter, self._temporary(), self._temporary()
        items = self._held(rule_call(recursion.items_of, where, where), before)
        before.append(_assignment(start, tree(0, where)))
        item = rule_call(
            recursion.item_at, where, items, *(variable(x, where) for x in (place, start))
        )
        following = placed(ast.BinOp(variable(place, where), ast.Add(), tree(1, where)), where)
        body = [placed(ast.Assign([loop.target], item), where), _assignment(start, following)]
        places = rule_call(recursion.places_from, where, items, variable(start, where))
        counter = variable(place, where, ast.Store)
        return placed(ast.For(counter, places, body + loop.body, loop.orelse), loop)

    def _held(self, node: Any, before: list[ast.stmt]) -> Any:
        """An expression for the value that `node` has now."""
        is_stable = isinstance(node, ast.Name) and node.id not in self._unstable
        if node is None or is_stable or isinstance(node, ast.Constant):
            return node
        before.append(_assignment(name := self._temporary(), node))
        return variable(name, node)

    def _value(self, node: Any, before: list[ast.stmt]) -> Any:
        """What is left of an expression, once `before` has all that runs up to its last call."""
        if not self._recurses(node):
            return node
        if isinstance(node, ast.BoolOp):  # its operands are truth values
            first, *rest = node.values
            is_or, others = isinstance(node.op, ast.Or), ast.BoolOp(node.op, rest)
            arms = [
                placed(others, node) if rest[1:] else rest[0],
                placed(ast.Constant(is_or), node),
            ]
            node = placed(ast.IfExp(first, *arms[:: -1 if is_or else 1]), node)
        if isinstance(node, ast.IfExp):
            name = self._temporary()
            blocks: Any = [[_assignment(name, arm)] for arm in (node.body, node.orelse)]
            before += self.block([placed(ast.If(node.test, *blocks), node)])
            return variable(name, node)
        new = copy(node)
        if isinstance(node, ast.Call):
            parts = [*node.args, *(x.value for x in node.keywords)]
            parts = self._in_order(parts, before, holds_all=self._is_own(node))
            new.args, values = parts[: len(node.args)], parts[len(node.args) :]
            new.keywords = [*map(ast.keyword, (x.arg for x in node.keywords), values)]
        elif isinstance(node, ast.Tuple):
            new.elts = self._in_order(node.elts, before)
        elif isinstance(node, ast.Slice):
            new.lower, new.upper, new.step = self._in_order(
                [node.lower, node.upper, node.step], before
            )
        else:
            field = "operand" if isinstance(node, ast.UnaryOp) else "value"
            setattr(new, field, self._value(getattr(node, field), before))
        if not self._is_own(node):
            return new
        result = self._held(new, before)
        self.sites.append(before[-1])
        return result

    def _in_order(self, parts: list[Any], before: list[ast.stmt], holds_all: bool = False) -> Any:
        result = []
        for at, part in enumerate(parts):
            value = self._value(part, before)
            is_early = holds_all or self._recurses(*parts[at + 1 :])
            result.append(self._held(value, before) if is_early else value)
        return result
