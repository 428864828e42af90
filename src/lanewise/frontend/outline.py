"""What the syntax of a function says before any type is known: its locals, and when each is live.

It also spells `match` and long chains of `elif` with plainer statements, in a copy of the tree.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lanewise.frontend.source import Definition

Node = TypeVar("Node", bound=ast.AST)

#: A chain of `elif` nests this deep at most. A flag takes a longer one on from there.
_CHAIN = 12
_IS_SEQUENCE = 1 << 5  # the flag by which CPython lets a type match a sequence pattern
#: What such a pattern matches. Text never does, and an array only from NumPy 2.5.
_SEQUENCES = tuple(cls for cls in (tuple, list, range, np.ndarray) if cls.__flags__ & _IS_SEQUENCE)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp)


class Loop(NamedTuple):
    size: int  # in statements
    assigned: set[str]
    carried: list[str]  # those of `assigned` that the next trip, or code after the loop, may read
    breaks: bool
    returns: bool


class Outline:
    """A function's statements and variables. A set of variables is an int, with a bit for each."""

    def __init__(self, definition: Definition) -> None:
        if isinstance(definition, ast.Lambda):
            self.body: list[ast.stmt] = [placed(ast.Return(definition.body), definition.body)]
        else:
            self.body = _plain(definition.body)
        nodes = list(_own(self.body))
        names = [node.arg for node in ast.walk(definition.args) if isinstance(node, ast.arg)]
        self.bits = {name: 1 << at for at, name in enumerate({*names, *_assigned(nodes)})}
        self.has_walrus = any(isinstance(node, ast.NamedExpr) for node in nodes)
        self.has_return = any(isinstance(node, ast.Return) for node in nodes)
        self.size = _size(nodes)
        self.yields = next((n for n in nodes if isinstance(n, ast.Yield | ast.YieldFrom)), None)
        #: The variables that may be read after each statement.
        self.live_after: dict[ast.stmt, int] = {}
        self.loops: dict[ast.stmt, Loop] = {}
        self._exposed: dict[ast.stmt, int] = {}
        # A nested function may read a variable at any time.
        self._shared = self._reads(*(node for node in nodes if isinstance(node, _FUNCTIONS)))
        self._live_before(self.body, self._shared, 0, record=True)

    def _reads(self, *trees: ast.AST) -> int:
        reads = 0
        for tree in trees:
            for node in ast.walk(tree):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                    reads |= self.bits.get(node.id, 0)
        return reads

    def _writes(self, target: ast.expr) -> int:
        if isinstance(target, ast.Tuple | ast.List):
            return sum({self._writes(part) for part in target.elts if isinstance(part, ast.Name)})
        return self.bits[target.id] if isinstance(target, ast.Name) else 0

    def _live_before(self, body: Sequence[ast.stmt], live: int, head: int, record: bool) -> int:
        """The variables live before `body`, given those after it and at its loop's head."""
        for node in reversed(body):
            if record:
                self.live_after[node] = live
            match node:
                case ast.If(test, then, otherwise):
                    arms = [self._live_before(arm, live, head, record) for arm in (then, otherwise)]
                    live = self._reads(test) | arms[0] | arms[1]
                case ast.For() | ast.While():
                    live |= self._live_before(node.orelse, live, head, record) | self._trip(node)
                    if record:
                        self._record_loop(node, live)
                    live |= self._reads(node.iter) if isinstance(node, ast.For) else 0
                case ast.Break() | ast.Continue():
                    live = head
                case ast.Return():
                    live = self._reads(node)
                case ast.Assign([target, *_]):
                    live = live & ~self._writes(target) | self._reads(node)
                case ast.AugAssign(target):
                    live |= self._writes(target) | self._reads(node)
                case _:
                    live |= self._reads(node)
            live |= self._shared
        return live

    def _trip(self, loop: ast.For | ast.While) -> int:
        """The variables that one trip may read before it assigns them."""
        if loop not in self._exposed:
            live = self._live_before(loop.body, 0, 0, record=False)
            if isinstance(loop, ast.For):
                live = live & ~self._writes(loop.target) | self._reads(loop.target) | self._shared
            else:
                live |= self._reads(loop.test)
            self._exposed[loop] = live
        return self._exposed[loop]

    def _record_loop(self, loop: ast.For | ast.While, head: int) -> None:
        self._live_before(loop.body, head, head, record=True)
        nodes = list(_own([loop.target if isinstance(loop, ast.For) else loop.test, *loop.body]))
        assigned = set(_assigned(nodes))
        carried = sorted(name for name in assigned if self.bits[name] & head)
        returns = any(isinstance(node, ast.Return) for node in nodes)
        self.loops[loop] = Loop(_size(nodes), assigned, carried, _breaks(loop.body), returns)


def always_jumps(body: Sequence[ast.stmt], returns: bool) -> bool:
    """Whether `body` ends in `break` or `continue`, or in `return` if that counts."""
    match body:
        case [*_, ast.If(_, then, otherwise)]:
            return always_jumps(then, returns) and always_jumps(otherwise, returns)
        case [*_, ast.Break() | ast.Continue()]:
            return True
    return returns and bool(body) and isinstance(body[-1], ast.Return)


def placed(tree: Node, origin: ast.AST) -> Node:
    """Gives the position of `origin` to the parts of `tree` that have none."""
    return ast.fix_missing_locations(ast.copy_location(tree, origin))


def _own(trees: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """The nodes of `trees`, without the insides of nested scopes."""
    stack = list(trees)
    while stack:
        yield (node := stack.pop())
        if not isinstance(node, _FUNCTIONS + _COMPREHENSIONS):
            stack.extend(ast.iter_child_nodes(node))


def _size(nodes: Sequence[ast.AST]) -> int:
    return sum(isinstance(node, ast.stmt) for node in nodes)


def _assigned(nodes: Sequence[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.FunctionDef):
            yield node.name


def _breaks(body: Sequence[ast.stmt]) -> bool:
    return any(
        isinstance(node, ast.Break)
        or (isinstance(node, ast.If) and _breaks(node.body))
        or _breaks(getattr(node, "orelse", ()))
        for node in body
    )


def _plain(body: Sequence[ast.stmt]) -> list[ast.stmt]:
    result: list[ast.stmt] = []
    for node in body:
        match node:
            case ast.If():
                arms, rest = [], [node]
                while len(rest) == 1 and isinstance(link := rest[0], ast.If):
                    arms.append((link.test, link.body))
                    rest = link.orelse  # type: ignore[assignment]
                result += _chain(arms, rest)
            case ast.For() | ast.While():
                result.append(loop := copy(node))
                loop.body, loop.orelse = _plain(node.body), _plain(node.orelse)
            case ast.Match():
                result += _match(node)
            case ast.AnnAssign(target, value=ast.expr() as value):
                result.append(ast.copy_location(ast.Assign([target], value), node))
            case _:
                result.append(node)
    return result


def _set(name: str, value: ast.expr, origin: ast.AST) -> ast.stmt:
    return placed(ast.Assign([ast.Name(name, ast.Store())], value), origin)


def _chain(arms: list[tuple[ast.expr, list[ast.stmt]]], last: Sequence[ast.stmt]) -> list[ast.stmt]:
    """The statements that run the first arm whose test holds, or else `last`."""
    first = arms[0][0]
    flag = f"#undecided{first.lineno}"
    result: list[ast.stmt] = []
    for start in range(0, len(arms), _CHAIN):
        more = start + _CHAIN < len(arms)
        piece = [_set(flag, ast.Constant(True), first)] if more else _plain(last)
        for test, body in reversed(arms[start : start + _CHAIN]):
            piece = [ast.copy_location(ast.If(test, _plain(body), piece), test)]
        piece = [_set(flag, ast.Constant(False), first), *piece] if more else piece
        if start:
            undecided = placed(ast.Name(flag, ast.Load()), first)
            piece = [ast.copy_location(ast.If(undecided, piece, []), first)]
        result += piece
    return result


def _match(node: ast.Match) -> list[ast.stmt]:
    name = f"#subject{node.lineno}"
    subject = placed(ast.Name(name, ast.Load()), node.subject)
    arms: list[tuple[ast.expr, list[ast.stmt]]] = []
    for case in node.cases:
        tests = [_matches(case.pattern, subject), *filter(None, [case.guard])]
        arms.append((placed(ast.BoolOp(ast.And(), tests), case.pattern), case.body))
    return [_set(name, node.subject, node.subject), *_chain(arms, [])]


def _call(function: Any, subject: ast.expr, *constants: Any) -> ast.expr:
    return ast.Call(ast.Constant(function), [subject, *map(ast.Constant, constants)], [])


def _matches(pattern: ast.pattern, subject: ast.expr) -> Any:
    """A test for `pattern`. One that is not supported is kept, to be refused if it is reached."""
    always: ast.expr = ast.Constant(True)
    match pattern:
        case ast.MatchValue(value):
            return ast.Compare(subject, [ast.Eq()], [value])
        case ast.MatchSingleton(value):
            return ast.Compare(subject, [ast.Is()], [ast.Constant(value)])
        case ast.MatchOr(options):
            return ast.BoolOp(ast.Or(), [_matches(option, subject) for option in options])
        case ast.MatchAs(inner, name):
            tests = [always if inner is None else _matches(inner, subject)]
            if name:
                bind = ast.NamedExpr(ast.Name(name, ast.Store()), subject)
                tests.append(ast.Tuple([bind], ast.Load()))  # true, whatever the value
            return ast.BoolOp(ast.And(), tests)
        case ast.MatchSequence(parts) if not any(isinstance(p, ast.MatchStar) for p in parts):
            length = ast.Compare(_call(len, subject), [ast.Eq()], [ast.Constant(len(parts))])
            tests = [_call(isinstance, subject, _SEQUENCES), length]
            for at, part in enumerate(parts):
                tests.append(_matches(part, ast.Subscript(subject, ast.Constant(at), ast.Load())))
            return ast.BoolOp(ast.And(), tests)
    return pattern
