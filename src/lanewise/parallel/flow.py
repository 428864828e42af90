"""Which variables a piece of Python reads, which it assigns, and where they are live."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

Names = frozenset[str]

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, *_COMPREHENSIONS)


def walk(*nodes: ast.AST) -> Iterator[ast.AST]:
    """Every node, in source order. A nested scope is given, and what is in it is not."""
    for node in nodes:
        yield node
        if not isinstance(node, SCOPES):
            yield from walk(*ast.iter_child_nodes(node))


def assignments(*nodes: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Each binding of a variable, and where it is."""
    for node in walk(*nodes):
        match node:
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.arg(arg=name):
                yield name, node
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                yield name, node
            case ast.alias(name=dotted, asname=alias):
                yield alias or dotted.partition(".")[0], node
            case (
                ast.ExceptHandler(name=str(name))
                | ast.MatchAs(name=str(name))
                | ast.MatchStar(name=str(name))
                | ast.MatchMapping(rest=str(name))
            ):
                yield name, node


def uses(*nodes: ast.AST) -> Iterator[ast.Name]:
    """Each read of a variable, those by nested scopes included."""
    for node in walk(*nodes):
        match node:
            case ast.Name(ctx=ast.Load()):
                yield node
            case ast.AugAssign(target=ast.Name() as target):
                yield target
            case _ if isinstance(node, SCOPES):
                own, outside = _scope(node)
                inside = uses(*ast.iter_child_nodes(node))
                yield from (name for name in inside if name.id not in own)
                yield from (name for name in uses(*outside) if name.id in own)


def _scope(node: ast.AST) -> tuple[Names, Sequence[ast.AST]]:
    """The variables that a nested scope hides, and its parts that are evaluated outside it."""
    if isinstance(node, _COMPREHENSIONS):
        targets = writes(*(loop.target for loop in node.generators))
        return targets | _set_first(node), [node.generators[0].iter]
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        parts = list(ast.iter_child_nodes(node))
        outer = [found.names for found in walk(*parts) if isinstance(found, ast.Nonlocal)]
        return writes(*parts).difference(*outer), [node.args, *getattr(node, "decorator_list", ())]
    return Names(), ()  # a class hides nothing from its methods


def _set_first(node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> Names:
    """The variables that each turn of a comprehension sets with `:=` before it reads them."""
    parts = [part for loop in node.generators for part in (loop.iter, *loop.ifs)]
    parts += [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
    found = set()
    for at, first in enumerate(parts):
        while isinstance(first, ast.BinOp | ast.BoolOp | ast.Compare):
            first = first.values[0] if isinstance(first, ast.BoolOp) else first.left
        if isinstance(first, ast.NamedExpr) and first.target.id not in reads(*parts[:at], first):
            found.add(first.target.id)
    return Names(found)


def reads(*nodes: ast.AST) -> Names:
    return frozenset(name.id for name in uses(*nodes))


def writes(*nodes: ast.AST) -> Names:
    return frozenset(name for name, _ in assignments(*nodes))


class Liveness:
    """The variables whose values may still be read.

    Attributes:
        at_entry: Before the block.
        after: For each `for` loop in it, once the loop has run out.
    """

    def __init__(self, block: Sequence[ast.stmt]) -> None:
        self.after: dict[ast.For, Names] = {}
        self.at_entry = self._block(block, Names(), Names(), Names())

    def _block(self, block: Sequence[ast.stmt], live: Names, out: Names, again: Names) -> Names:
        """`out` and `again` are what is live after a `break` and after a `continue`."""
        for statement in reversed(block):
            match statement:
                case ast.If(test=test, body=body, orelse=orelse):
                    taken = self._block(body, live, out, again)
                    live = reads(test) | taken | self._block(orelse, live, out, again)
                case ast.For(target=target, iter=values, body=body, orelse=orelse):
                    head = self.after[statement] = self._block(orelse, live, out, again)
                    live = self._loop(body, head, live, writes(target)) | reads(values, target)
                case ast.While(test=test, body=body, orelse=orelse):
                    endless = isinstance(test, ast.Constant) and test.value
                    head = Names() if endless else self._block(orelse, live, out, again)
                    live = self._loop(body, head | reads(test), live, Names())
                case ast.Break():
                    live = out
                case ast.Continue():
                    live = again
                case ast.Return():
                    live = reads(statement)
                case ast.With(items=items, body=body):
                    live = self._block(body, live, out, again) - writes(*items) | reads(*items)
                case ast.Assign() | ast.AnnAssign(value=ast.expr()) | ast.FunctionDef():
                    live = live - writes(statement) | reads(statement)
                case _:  # `try` and `match` among them: any of their parts may follow any other
                    live |= self._parts(statement, live, out, again)
        return live

    def _loop(self, body: Sequence[ast.stmt], head: Names, out: Names, targets: Names) -> Names:
        while not (entry := self._block(body, head, out, head) - targets) <= head:
            head |= entry
        return head

    def _parts(self, statement: ast.stmt, live: Names, out: Names, again: Names) -> Names:
        handlers = getattr(statement, "handlers", ())
        clauses = [statement, *handlers, *getattr(statement, "cases", ())]
        fields = ("body", "orelse", "finalbody")
        blocks = [getattr(clause, field, []) for clause in clauses for field in fields]
        inside = [inner for block in blocks for inner in block]
        caught = self._block(getattr(statement, "finalbody", ()), Names(), out, again)
        caught = caught.union(*(self._block(one.body, live, out, again) for one in handlers))
        live |= {name.id for name in set(uses(statement)) - set(uses(*inside))}
        for _ in range(2):
            live = live.union(*(self._block(block, live, out, again) for block in blocks))
        for node in walk(*inside) if caught else ():
            if isinstance(node, ast.For):  # an exception may skip all that follows the loop
                self.after[node] |= caught
        return live
