"""What a function's source says of its variables, before any of it runs."""

from __future__ import annotations

import ast
import builtins
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from types import FunctionType
from typing import Any

import numpy as np

from lanewise.analysis.queries import reachable
from lanewise.frontend import flow
from lanewise.frontend.function import UserFunction
from lanewise.parallel.callees import definitions_reached, is_helper, leads_to_recursion
from lanewise.parallel.loops import Loop
from lanewise.parallel.objects import has_hooks
from lanewise.parallel.resident import MAKERS
from lanewise.parallel.rules import Rules
from lanewise.parallel.syntax import cells_of
from lanewise.runtime.array import Array

#: The statements that are compiled, as a loop is, if they call a recursive function.
_RECURSIVE_SITES = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return, ast.If)
COLLECTIONS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_RUN_LATER = (ast.Yield, ast.YieldFrom, ast.GeneratorExp, ast.ClassDef)
_CONSUMERS = (all, any, list, set, sorted, sum, tuple)  # none keeps its generator
_PURE = (abs, bool, divmod, enumerate, float, int, len, max, min, range, reversed, round, zip)


class Scope:
    """A parallel function, or with no `rules` a plain one that it calls.

    Attributes:
        is_helper: Whether it is a plain function that is rewritten (see `helpers`).
        stores: How often each name is assigned.
        outer: The names that are declared `global` or `nonlocal`.
        shared: Those, and the names that a nested scope may read at any time.
        nested_reads: Those, and the names that a comprehension reads as it is evaluated.
    """

    #: Whether this copy is for compiling a `prange` loop as a serial one, with no Python fallback.
    is_for_one_prange = False
    #: The variables that may hold a `Resident`. Whoever rewrites the function for them sets it.
    resident_names = flow.Names()

    def __init__(
        self, function: UserFunction, definition: Any, rules: Rules | None, is_helper: bool = False
    ) -> None:
        self.function, self.definition = function, definition
        self.rules, self.is_helper = rules, is_helper
        self.kernel_name = function.__name__ if function.__name__.isidentifier() else "loop"
        self.body = body = [] if isinstance(definition, ast.Lambda) else definition.body
        self._nodes = list(flow.walk(*body))
        self.stores = Counter(name for name, _ in flow.assignments(definition.args, *body))
        declarations = (x.names for x in self._nodes if isinstance(x, ast.Global | ast.Nonlocal))
        self.outer = flow.Names().union(*declarations)
        self._loops: dict[ast.For, Loop] = {}
        scopes = [*self._scopes_in(*body)]
        self.nested_reads = self.outer | flow.reads(*scopes)
        self._deferred_scopes = [*self._deferred(scopes)]
        self.shared = self.outer | flow.reads(*self._deferred_scopes)

    def _scopes_in(self, *nodes: ast.AST) -> Iterator[ast.AST]:
        """The outermost scopes in this code, outside `prange` loops."""
        for node in nodes:
            if isinstance(node, flow.SCOPES):
                yield node
            elif not (isinstance(node, ast.For) and self.is_prange(node.iter)):
                yield from self._scopes_in(*ast.iter_child_nodes(node))

    def _deferred(self, scopes: Sequence[ast.AST]) -> Iterator[ast.AST]:
        """The scopes, of these and in them, that may run after their statement has ended."""
        calls = (x for x in self._nodes if scopes and isinstance(x, ast.Call) and x.args)
        consumed = {x.args[0] for x in calls if any(self.callee(x) is f for f in _CONSUMERS)}
        for node in scopes:
            if isinstance(node, COLLECTIONS) or (
                isinstance(node, ast.GeneratorExp) and node in consumed
            ):
                yield from self._deferred([*self._scopes_in(*ast.iter_child_nodes(node))])
            else:
                yield node

    @cached_property
    def _liveness(self) -> flow.Liveness:
        return flow.Liveness(self.body)

    def live_after(self, node: ast.stmt) -> flow.Names:
        return self._liveness.after[node] | self.shared | self._deleted | self._quoted

    @cached_property
    def _quoted(self) -> flow.Names:
        """The variables that a string names. A callee such as `df.query` may look them up."""
        prose = {x for node in self._nodes for x in self._messages(node)}
        texts = (x.value for x in self._nodes if isinstance(x, ast.Constant) and x not in prose)
        words = (word for x in texts if isinstance(x, str) for word in re.findall(r"\w+", x))
        return flow.Names(self.stores.keys() & words)

    def _messages(self, node: ast.AST) -> Sequence[ast.expr]:
        """The strings, or parts of f-strings, that this node only shows to people or compares."""
        shown: Sequence[ast.expr] = ()
        match node:
            case ast.Expr(ast.Constant() as text) | ast.Assert(msg=ast.expr() as text):
                shown = [text]
            case ast.Raise(ast.Call(args=arguments)):
                shown = arguments
            case ast.Call(args=arguments) if self.callee(node) is print:
                shown = arguments
            case ast.Compare(left, _, others):
                shown = [left, *others]
        return [
            x for text in shown for x in (text.values if type(text) is ast.JoinedStr else [text])
        ]

    @cached_property
    def _deleted(self) -> flow.Names:
        """The variables that `del` names. It fails unless they have been assigned."""
        return flow.writes(*(x for x in self._nodes if isinstance(x, ast.Delete)))

    @cached_property
    def reachable_by_name(self) -> flow.Names:
        """All the variables, if the function can reach them by name as it runs."""
        looks = not flow.reads(*self.body).isdisjoint(
            ("locals", "vars", "eval", "exec", "breakpoint")
        )
        return flow.Names(self.stores if looks else ())

    @cached_property
    def read_by_closures(self) -> flow.Names:
        """The variables that nested functions and classes read, if other code may call them."""
        calls = (x for x in self._nodes if isinstance(x, ast.Call))
        with_keys = (x for x in calls if any(self.callee(x) is f for f in (sorted, min, max)))
        keys = {x.value for call in with_keys for x in call.keywords if x.arg == "key"}
        nested = [x for x in self._nodes if isinstance(x, (*flow.FUNCTIONS, ast.ClassDef))]
        nested = [x for x in nested if x not in keys]
        are_private = all(isinstance(x, ast.FunctionDef) and self._is_plain(x) for x in nested)
        return flow.Names() if are_private else flow.reads(*nested)

    @cached_property
    def shares_only_by_calls(self) -> bool:
        """Whether nested scopes read variables only in a call from Python or a serial loop."""
        nested = self._deferred_scopes
        if not all(isinstance(x, ast.FunctionDef) and self._is_plain(x) for x in nested):
            return False
        pranges = (x for x in self._nodes if isinstance(x, ast.For) and self.is_prange(x.iter))
        is_lazy = any(isinstance(x, _RUN_LATER) for node in nested for x in ast.walk(node))
        return not is_lazy and self.nested_functions.isdisjoint(flow.reads(*pranges))

    @cached_property
    def literals(self) -> dict[str, ast.expr]:
        """The variables that are assigned just once, at the top, an expression of numbers."""
        found = {}
        for node in self.body:
            match node:
                case ast.Assign([ast.Name(name)], value) if _is_literal(value):
                    if self.stores[name] == 1 and name not in self.nested_reads:
                        found[name] = value
                case _ if any(
                    isinstance(x, ast.For | ast.While) or self.recurses(x) for x in flow.walk(node)
                ):
                    break
        return found

    @cached_property
    def _python_numbers(self) -> flow.Names:
        """The variables that are only ever assigned Python's own numbers."""
        in_pranges = (x for x in self._nodes if isinstance(x, ast.For) and self.is_prange(x.iter))
        clauses = (x for node in self.body for x in ast.walk(node) if type(x) is ast.comprehension)
        others = self.rebound_elsewhere | flow.writes(*in_pranges, *(x.target for x in clauses))
        values: dict[str, list[ast.expr]] = defaultdict(list)
        for node in self._nodes:
            match node:
                case ast.Assign():
                    for name, value in paired(node):
                        values[name].append(value)
                case ast.AugAssign(ast.Name(name), _, value):
                    values[name].append(value)
                case ast.For(ast.Name(name), ast.Call() as items) if self.callee(items) is range:
                    values[name].append(ast.Constant(0))
        found = flow.Names(x for x in values if len(values[x]) == self.stores[x]) - others
        while wrong := {x for x in found if not all(self.is_pythons(v, found) for v in values[x])}:
            found -= wrong
        return found

    def is_pythons(self, node: ast.expr, names: flow.Names | None = None) -> bool:
        """Whether this is sure to be one of Python's own numbers, if the variables `names` are."""
        match node:
            case ast.BinOp(left, _, right):
                return self.is_pythons(left, names) and self.is_pythons(right, names)
            case ast.UnaryOp(_, operand):
                return self.is_pythons(operand, names)
            case ast.Name(name):
                return name in (self._python_numbers if names is None else names)
            case ast.Call():
                return any(self.callee(node) is x for x in (int, float, len))
        return isinstance(node, ast.Constant) and isinstance(node.value, int | float)

    @cached_property
    def nested_functions(self) -> flow.Names:
        names = {x.name for x in self._nodes if isinstance(x, ast.FunctionDef)}
        lambdas = (x for x in self._nodes if isinstance(getattr(x, "value", None), ast.Lambda))
        return flow.writes(*lambdas) | names

    def helpers_of(self, loop: ast.stmt) -> list[ast.FunctionDef]:
        """The nested functions that a loop calls, if a copy of each `def` can stand for it."""
        plain = {
            x.name: x
            for x in self.body
            if isinstance(x, ast.FunctionDef) and x.lineno < loop.lineno and self._is_plain(x)
        }

        def called_by(node: ast.stmt) -> list[ast.FunctionDef]:
            return [plain[name] for name in flow.reads(node) & plain.keys()]

        return sorted(reachable(called_by(loop), called_by), key=lambda x: x.lineno)

    def _is_plain(self, helper: ast.FunctionDef) -> bool:
        nodes = list(ast.walk(helper))[1:]
        called = {x.func for node in self.body for x in ast.walk(node) if isinstance(x, ast.Call)}
        return (
            self.stores[helper.name] == 1
            and helper.name not in self.rebound_elsewhere
            and not (helper.decorator_list or helper.args.defaults or helper.args.kwonlyargs)
            and not any(isinstance(x, (ast.Nonlocal, ast.Global, *flow.FUNCTIONS)) for x in nodes)
            and called.issuperset(x for x in flow.uses(*self.body) if x.id == helper.name)
        )

    def recurses(self, node: ast.AST) -> bool:
        """Whether this is a simple statement, or an `if`, that may call a recursive function."""
        if not isinstance(node, _RECURSIVE_SITES):
            return False
        parts = ast.walk(node.test if isinstance(node, ast.If) else node)
        called = [x for x in parts if isinstance(x, ast.Call)]
        if any(leads_to_recursion(self.callee(x)) for x in called):
            return True
        if self.nested_functions.isdisjoint(getattr(x.func, "id", "") for x in called):
            return False
        return any(x.name in flow.reads(x) for x in self.helpers_of(node))

    def is_serial(self, node: ast.stmt) -> bool:
        return isinstance(node, ast.While) or (
            isinstance(node, ast.For) and not self.is_prange(node.iter)
        )

    @cached_property
    def rebound_elsewhere(self) -> flow.Names:
        """The names that some other code may assign while the function runs."""
        nodes = (part for node in self.body for part in ast.walk(node))
        names = (
            x.names if isinstance(x, ast.Nonlocal) else [x.target.id]
            for x in nodes
            if isinstance(x, ast.Nonlocal | ast.NamedExpr)
        )
        return self.outer.union(*names)

    @cached_property
    def helper_calls(self) -> dict[ast.Call, FunctionType]:
        """The calls of plain functions of this module, each with its function."""
        assert self.rules
        nodes = () if self.rules.dialect else (x for top in self.body for x in ast.walk(top))
        callees = {x: self.callee(x) for x in nodes if isinstance(x, ast.Call)}
        return {
            call: x for call, x in callees.items() if is_helper(x, self.function.python_function)
        }

    def is_maker(self, node: ast.AST) -> bool:
        callee = self.callee(node) if isinstance(node, ast.Call) else None
        return any(callee is maker for maker in MAKERS)

    def is_guarded(self, node: ast.stmt) -> bool:
        """Whether the function may go on after `node` has raised an exception."""
        guards = (x for x in self._nodes if isinstance(x, ast.With) or hasattr(x, "handlers"))
        return any(node in flow.walk(guard) for guard in guards)

    def is_nested(self, node: ast.AST) -> bool:
        """Whether `node` is inside a loop."""
        loops = (x for x in self._nodes if isinstance(x, ast.For | ast.While) and x is not node)
        return any(node in flow.walk(loop) for loop in loops)

    def is_variable(self, name: str) -> bool:
        return name in self.stores and name not in self.outer

    def is_array(self, name: str) -> bool:
        """Whether this is now the name of an array outside the function."""
        return isinstance(self._outside(name), Array | np.ndarray)

    def resolve(self, node: ast.expr) -> Any:
        """The value that a name such as `np.maximum` has outside the function, or None."""
        match node:
            case ast.Attribute(value=value, attr=name):
                owner = self.resolve(value)
                may_run_code = not isinstance(owner, type | type(np)) and has_hooks(type(owner))  # type: ignore[arg-type]
                return None if may_run_code else getattr(owner, name, None)
            case ast.Constant(value):  # generated code names a function in this way
                return value if callable(value) else None
            case ast.Name(id=name) if name not in self.stores:
                return self._outside(name)
        return None

    def _outside(self, name: str) -> Any:
        function = self.function.python_function
        if cell := cells_of(function).get(name):
            try:
                return cell.cell_contents
            except ValueError:
                return None
        return function.__globals__.get(name, vars(builtins).get(name))

    def callee(self, call: ast.Call) -> Any:
        """As `resolve`, but it runs no property of the user's."""

        def is_safe(node: ast.expr) -> bool:
            return not isinstance(node, ast.Attribute) or (
                is_safe(node.value) and type(self.resolve(node.value)) is type(np)
            )

        return self.resolve(call.func) if is_safe(call.func) else None

    def is_pure_call(self, call: ast.Call) -> bool:
        """Whether this calls a cheap function of numbers or lengths, which changes nothing."""
        callee = self.callee(call)
        if isinstance(callee, type) and issubclass(callee, np.generic):
            return True
        return any(callee is x for x in _PURE) or getattr(callee, "__module__", None) == "math"

    def may_have_effects(self, *nodes: ast.AST) -> bool:
        """Whether evaluating these may change something, even from inside a comprehension."""
        return any(
            isinstance(x, ast.NamedExpr) or (isinstance(x, ast.Call) and not self.is_pure_call(x))
            for node in nodes
            for x in ast.walk(node)
        )

    def is_prange(self, node: ast.expr) -> bool:
        if (
            not (isinstance(node, ast.Call) and self.rules)
            or self.is_helper
            or self.is_for_one_prange
        ):
            return False
        if (callee := self.resolve(node.func)) is None:  # imported inside the function
            return ast.unparse(node.func).rpartition(".")[2] == "prange"
        return self.rules.is_prange(callee)

    def _only_in(self, block: Sequence[ast.stmt]) -> flow.Names:
        """The variables that no code outside a block assigns or reads."""
        stores = Counter(name for name, _ in flow.assignments(*block))
        read = {x.id for x in set(flow.uses(*self.body)).difference(flow.uses(*block))}
        return flow.Names(x for x in stores if stores[x] == self.stores[x]) - read - self.outer

    def without_pranges(self) -> Scope:
        """The same scope, in which `prange` is `range`."""
        scope = copy(self)
        scope.is_for_one_prange = True
        return scope

    def may_need_host_code(self, loop: ast.For) -> bool:
        """Whether a loop, or a function that it calls, may recurse or make a collection."""
        callees = [self.callee(x) for x in ast.walk(loop) if isinstance(x, ast.Call)]
        nodes = [x for top in (loop, *definitions_reached(callees)) for x in ast.walk(top)]
        values = (x.value for x in nodes if isinstance(x, ast.Assign | ast.Return))
        parts = (x for value in values for x in (value, *getattr(value, "elts", ())))
        called = {getattr(x.func, "id", None) for x in nodes if isinstance(x, ast.Call)}
        return (
            any(map(leads_to_recursion, callees))
            or any(isinstance(x, COLLECTIONS) for x in parts)
            or not called.isdisjoint(("dict", "list", "set", "sorted"))
        )

    def prange_loop(self, node: ast.For) -> Loop:
        if node not in self._loops:
            live = self._liveness.at_else[node] | self.nested_reads
            source, private = self.function.source, self._only_in(node.body)
            self._loops[node] = Loop(node, source, live, private, self.resolve, self.is_prange)
        return self._loops[node]


def matched(node: ast.Assign) -> list[tuple[ast.expr, ast.expr]]:
    """Each target with its value, if the statement is `a = x` or `a, b[i] = x, y`."""
    match node:
        case ast.Assign([ast.Name() as target], value):
            return [(target, value)]
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            if not any(isinstance(x, ast.Starred) for x in (*targets, *values)):
                return list(zip(targets, values, strict=True))
    return []


def paired(node: ast.Assign) -> list[tuple[str, ast.expr]]:
    """The same, by name, if all the targets are variables."""
    pairs = matched(node)
    named = [(target.id, value) for target, value in pairs if isinstance(target, ast.Name)]
    return named if len(named) == len(pairs) else []


def _is_literal(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(left, _, right):
            return _is_literal(left) and _is_literal(right)
        case ast.UnaryOp(_, operand):
            return _is_literal(operand)
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float)
