"""Rewrites host code for the front end, with a call of a rule in place of each operation.

Only what is listed here is compiled. Anything else raises `CompileError`, and stays in Python.
"""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Callable, Sequence
from copy import copy
from functools import lru_cache, partial
from itertools import count
from types import FunctionType
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend import flow
from lanewise.frontend.context import Context
from lanewise.frontend.function import DeviceFunction
from lanewise.language import prange, private_array
from lanewise.parallel.callees import function_of
from lanewise.parallel.hostloops import calls, operations, pranges
from lanewise.parallel.hostloops.failures import not_compiled
from lanewise.parallel.hostloops.keys import without_key
from lanewise.parallel.hostloops.rotation import unrotated
from lanewise.parallel.hostloops.segments import without_recursion
from lanewise.parallel.operators import OPERATORS
from lanewise.parallel.rules import Rules
from lanewise.parallel.scope import Scope
from lanewise.parallel.syntax import (
    expression,
    loops_of,
    placed,
    rule_call,
    rule_statement,
    sibling,
    statements,
    tree,
    tuple_of,
    tuple_text,
    variable,
)

#: The low bits of the results of these depend only on the low bits of their operands.
_MODULAR = (ast.Add, ast.Sub, ast.Mult, ast.BitXor, ast.BitOr)
_ITERATORS = (range, enumerate, zip, reversed)
_CONSUMERS = (sum, min, max, list, set, sorted, math.prod)  # which go through all of an iterator
#: For each method that adds many items, the method that adds one.
_ADDERS = {"extend": "append", "update": "add"}
#: The methods that may keep or give back their argument, so that a display must be a real list.
_KEEPERS = ("append", "insert", "get", "pop", "setdefault")
_NAMES = {"JoinedStr": "an f-string", "GeneratorExp": "this generator", "Delete": "this `del`"}
_NAMES |= dict.fromkeys(("ListComp", "DictComp", "SetComp"), "this comprehension")
_NAMES |= {"FunctionDef": "`def`", "Starred": "`*`", "Attribute": "assigning to an attribute"}


@lru_cache(256)
def respelled(function: FunctionType, code: object, rules: Rules | None) -> DeviceFunction:
    """A function that host code calls. It has `rules` if it is a parallel function."""
    original: DeviceFunction = DeviceFunction(function)
    definition: Any = original.source.definition
    speller = Respeller(Scope(original, definition, rules))
    body = definition.body
    if isinstance(definition, ast.Lambda):
        body = [placed(ast.Return(body), body)]
    elif not isinstance(definition, ast.FunctionDef):
        raise speller.refusal(definition)
    prologue = rule_statement(operations.box_parameters, definition)
    name = getattr(definition, "name", "lambda")
    new = ast.FunctionDef(name, definition.args, body, [])
    is_own = partial(_calls, lambda x: function_of(speller.scope.resolve(x)) is function)
    new.body = [prologue, *without_recursion(placed(new, definition), speller.block(body), is_own)]
    dialect = operations.HostDialect(rules or operations.PLAIN_PYTHON, respelled)
    made: DeviceFunction = DeviceFunction(original, boundscheck=True, fma=False, dialect=dialect)
    made.source.definition = new
    return made


def _calls(is_wanted: Callable[[ast.Name], bool], node: ast.AST) -> bool:
    """Whether this is a respelled call of some variable."""
    match node:
        case ast.Call(ast.Constant(value=calls.call), [ast.Name() as callee, *_]):
            return is_wanted(callee)
    return False


def _with_tests_inside(loop: ast.While) -> list[ast.stmt] | None:
    """`while a and b` as a loop that breaks unless `b`, so its body knows what `b` checked."""
    match loop:
        case ast.While(ast.BoolOp(ast.And(), [first, *rest]), body, []):
            exits = [statements("if not TEST: break", test, TEST=test)[0] for test in rest]
            return statements("while TEST: BODY", loop, TEST=first, BODY=[*exits, *body])
    return None


def _shape_in(call: ast.Call) -> ast.expr:
    """The argument of `np.ndindex`, which may be given as several."""
    if call.args[1:]:
        return tuple_of(call.args, call)
    return call.args[0].value if isinstance(call.args[0], ast.Starred) else call.args[0]


def _is_small_integer(node: ast.expr) -> bool:
    """Whether this is a constant that every type of float holds exactly."""
    return isinstance(node, ast.Constant) and type(node.value) is int and node.value < 1 << 24


def nested(outer: Scope, definition: ast.FunctionDef) -> ast.stmt:
    """A function that is defined inside another, and follows its rules."""
    scope = Scope(outer.function, definition, outer.rules)
    scope.stores.update(dict.fromkeys(outer.stores.keys() - scope.stores.keys(), 2))
    if any(isinstance(x, ast.For) and scope.is_prange(x.iter) for x in flow.walk(*scope.body)):
        raise Respeller(scope).refusal(definition, "a `prange` loop in a nested function")
    new = copy(definition)
    is_own = partial(
        _calls, lambda x: x.id == new.name and x.id not in flow.writes(new.args, *new.body)
    )
    body = without_recursion(new, Respeller(scope).block(new.body), is_own)
    new.body = [rule_statement(operations.box_parameters, new), *body]
    return new


@operations.rule
def _call_nested(context: Context, definition: list[ast.FunctionDef], reads: Any) -> Any:
    return context.inline_nested(definition[0], context.frame, {})


class Respeller:
    """Rewrites the statements of one function."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self._numbers = scope, count()

    def refusal(self, node: ast.AST, what: str = "") -> CompileError:
        kind = type(node).__name__
        word = re.sub("(?<=.)(?=[A-Z])", " ", kind).lower()
        plain = f"`{word}`" if isinstance(node, ast.stmt) else f"a {word}"
        return not_compiled(what or _NAMES.get(kind, plain), self.scope.function.source.span(node))

    def _temporary(self) -> str:
        return f"#host{next(self._numbers)}"

    # Statements

    def block(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        return [new for node in block for new in self._statement(node)]

    def returning(self, value: ast.expr, at: ast.stmt) -> list[ast.stmt]:
        return [placed(ast.Return(value), at)]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        loop: Any = self.scope.is_serial(node) and node
        if loop and (plainer := unrotated(loop, f"_lw_order{next(self._numbers)}")):
            return self.block(plainer)
        if isinstance(node, ast.While) and (plainer := _with_tests_inside(node)):
            return self.block(plainer)
        if isinstance(node, ast.For) and (nest := self._over_indices(node)):
            return nest
        match node:
            case ast.Assign([ast.Tuple() as target], ast.Tuple() as value) if self._pairs_up(
                target, value
            ):
                return [placed(ast.Assign([target], self._boxed(value)), node)]
            case ast.Assign([ast.Subscript() as target], ast.List() as value):
                given = self._argument(value), *self._place(target)
                return [rule_statement(operations.store_display, target, *given)]
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                return self._assign(target, self._boxed(value))
            case ast.Assign(targets, value):
                name = self._temporary()
                first = self._assign(variable(name, node, ast.Store), self._boxed(value))
                return first + [
                    new for to in targets for new in self._assign(to, variable(name, to))
                ]
            case ast.AugAssign(ast.Name(name) as target, op, value):
                operands = type(op).__name__, variable(name, target), self._value(value)
                return self._assign(target, rule_call(operations.update, node, *operands))
            case ast.AugAssign(ast.Subscript() as target, op, value):
                old = rule_call(operations.read_item, target, *self._place(target))
                operands = type(op).__name__, old, self._value(value)  # type: ignore[assignment]
                return [rule_statement(operations.update_item, node, *operands)]
            case ast.AugAssign(target):
                raise self.refusal(target)
            case ast.Delete([ast.Subscript() as target]):
                return [rule_statement(operations.delete, target, *self._place(target))]
            case ast.If(test, body, orelse) | ast.While(test, body, orelse):
                parts = self._test(test), self.block(body), self.block(orelse)
                return [placed(type(node)(*parts), node)]
            case ast.For() if self.scope.is_prange(node.iter):
                return self._prange(node)
            case ast.For(target, sequence, body, orelse):
                before: list[ast.stmt] = []
                checks: list[ast.stmt] = []
                name, (items, counts) = self._temporary(), self._items(sequence, before, checks)
                item = rule_call(operations.loop_item, target, variable(name, target), counts)
                body = [*self._assign(target, item), *self.block(body)]
                rest = checks + self.block(orelse)  # after a `break`, any change is harmless
                loop = ast.For(variable(name, target, ast.Store), items, body, rest)
                return [*before, placed(loop, node)]
            case ast.Return(value):
                return self.returning(self._boxed(value or tree(None, node)), node)
            case ast.Expr(value) if not isinstance(value, ast.Constant):
                return [placed(ast.Expr(self._value(value)), node)]
            case ast.Assert(test) if __debug__:
                failure = [rule_statement(operations.give_up, node)]
                return [placed(ast.If(self._test(test), [placed(ast.Pass(), node)], failure), node)]
            case ast.Raise():
                return [rule_statement(operations.give_up, node)]
            case ast.Break() | ast.Continue():
                return [node]
            case ast.Pass() | ast.Expr() | ast.AnnAssign() | ast.Assert():
                return [placed(ast.Pass(), node)]
        raise self.refusal(node)

    def _over_indices(self, loop: ast.For) -> list[ast.stmt] | None:
        """Respells a loop over `np.ndindex` or `np.ndenumerate`, or returns None.

        It becomes a loop for each axis, if its target names them and it has no `break` or `else`.
        Otherwise `np.ndenumerate` becomes `np.ndindex`, which `_items` deals with.
        """
        call, target = loop.iter, loop.target
        if not (isinstance(call, ast.Call) and call.args) or call.keywords:
            return None
        own, callee = f"_lw_nest{next(self._numbers)}", self.scope.resolve(call.func)
        if callee is np.ndindex:
            given, index, head, item = _shape_in(call), target, f"{own}_shape = GIVEN", "{0}"
        elif callee is np.ndenumerate and len(call.args) == 1:
            given, index = call.args[0], getattr(target, "elts", [None])[0]
            head, item = f"{own} = GIVEN; {own}_shape = {own}.shape", f"{{0}}, {own}[{{0}}]"
        else:
            return None
        parts = {"BODY": loop.body, "TARGET": target, "GIVEN": given, "range": tree(range, call)}
        may_break = loop.orelse or any(isinstance(x, ast.Break) for x in flow.walk(loop))
        if may_break or not isinstance(index, ast.Tuple):
            if callee is np.ndindex or loop.orelse:
                return None
            at, parts["INDICES"] = f"{own}_at", tree(np.ndindex, call)
            each = f"for {at} in INDICES({own}_shape): TARGET = {item.format(at)}; BODY"
            return self.block(statements(f"{head}\n{each}", call, **parts))
        counters = [f"{own}_{axis}" for axis in range(len(index.elts))]
        ends = [f"{x}_end" for x in counters]
        setup = self.block(statements(f"{head}\n{tuple_text(ends)} = {own}_shape", call, **parts))
        if callee is np.ndindex:
            shape = variable(f"{own}_shape", call)
            setup.append(rule_statement(operations.ndindex_shape, call, shape, False))
        lines = [f"{' ' * at}for {x} in range({x}_end):" for at, x in enumerate(counters)]
        lines.append(f"{' ' * len(counters)}TARGET = {item.format(tuple_text(counters))}; BODY")
        return setup + self.block(statements("\n".join(lines), call, **parts))

    def _pairs_up(self, target: ast.Tuple, value: ast.Tuple) -> bool:
        """Whether each value goes to a variable, so that the front end may unpack them."""
        are_own = (isinstance(x, ast.Name) and x.id not in self.scope.outer for x in target.elts)
        return len(target.elts) == len(value.elts) and all(are_own)

    def _assign(self, target: ast.expr, value: ast.expr) -> list[ast.stmt]:
        match target:
            case ast.Name(name) if name in self.scope.outer:
                raise self.refusal(target, "assigning to an outer variable")
            case ast.Name():
                return [placed(ast.Assign([target], value), target)]
            case ast.Subscript():
                return [rule_statement(operations.store, target, value, *self._place(target))]
            case ast.Tuple(parts) | ast.List(parts):
                names = [self._temporary() for _ in parts]
                places = tuple_of(
                    [variable(name, target, ast.Store) for name in names], target, ast.Store
                )
                items = rule_call(operations.unpack, target, value, len(parts))
                result = [placed(ast.Assign([places], items), target)]
                for part, name in zip(parts, names, strict=True):
                    result += self._assign(part, variable(name, part))
                return result
        raise self.refusal(target)

    def _place(self, node: ast.Subscript) -> tuple[ast.expr, ast.expr, str]:
        if isinstance(node.value, ast.Attribute) and node.value.attr == "flat":
            holder = rule_call(calls.flat, node, self._value(node.value.value))
            index = rule_call(calls.flat_index, node, self._argument(node.slice))
            return holder, index, ast.unparse(node.value)
        return self._value(node.value), self._argument(node.slice), ast.unparse(node.value)

    def _items(
        self, node: ast.expr, before: list[ast.stmt], after: list[ast.stmt]
    ) -> tuple[ast.expr, Any]:
        """What a `for` loop goes through, and which parts of each item are counters.

        If it is a list or a dict, `before` gets the statements that start the loop, and `after`
        those for when it has run out.
        """

        def held(value: ast.expr) -> ast.expr:
            before.extend(self._assign(variable(name := self._temporary(), node, ast.Store), value))
            return variable(name, node)

        if isinstance(node, ast.Call) and node.args and not node.keywords:
            callee, (first, *rest) = self.scope.resolve(node.func), node.args
            if callee is range or callee is prange or operations.PLAIN_PYTHON.is_prange(callee):
                ends = (rule_call(operations.position, x, self._value(x)) for x in node.args)
                return rule_call(range, node, *ends), True
            if callee is np.ndindex:
                given = self._value(_shape_in(node)), not isinstance(first, ast.Starred)
                shape = rule_call(operations.ndindex_shape, node, *given)
                return rule_call(np.ndindex, node, shape), True
            if callee is enumerate:
                items, counts = self._items(first, before, after)
                start = (rule_call(operations.position, x, self._value(x)) for x in rest)
                return rule_call(enumerate, node, items, *start), (True, counts)
            if callee is reversed and not rest and getattr(first, "attr", None) != "flat":
                items, counts = self._items(first, before, after)
                items = rule_call(operations.reversible, node, items)
                return rule_call(reversed, node, items), counts
            if callee is zip:  # its arguments are held, so that they are evaluated in order
                pairs = (self._items(x, before, after) for x in node.args)
                parts, counts = zip(*((held(x), counts) for x, counts in pairs), strict=True)
                return rule_call(zip, node, *parts), counts
        if isinstance(node, ast.Attribute) and node.attr == "flat":
            return rule_call(calls.flat, node, self._value(node.value)), False
        if isinstance(node, ast.Tuple | ast.List):
            return rule_call(operations.iterable, node, self._argument(node)), False
        value = self._value(node) if isinstance(node, ast.Name) else held(self._value(node))
        watched = held(rule_call(operations.watch, node, value))
        after.append(rule_statement(operations.check_watched, node, copy(watched)))
        return rule_call(operations.iterable, node, copy(value), watched), False

    def _prange(self, node: ast.For) -> list[ast.stmt]:
        scope, loop = self.scope, self.scope.prange_loop(node)
        if node.orelse or loop.counter in scope.live_after(node):
            raise self.refusal(node.iter, "a `prange` loop whose counter is used after it")
        totals = [reduction.name for reduction in loop.reductions]
        inputs = [name for name in loop.inputs if scope.is_variable(name) or scope.is_array(name)]
        nest = loop.nest if totals else loop.nest[:1]
        bodies = [self._body(nest[: depth + 1], totals, inputs) for depth in range(len(nest))]
        bounds = [tuple_of([*map(self._value, x.iter.args)], x.iter) for x in nest]  # type: ignore[attr-defined]
        groups = [[self._value(variable(name, node.iter)) for name in x] for x in (totals, inputs)]
        arguments = (tuple_of(group, node.iter) for group in (bounds, *groups))
        call = rule_call(pranges.run, node.iter, [pranges.InnerLoop(loop, *bodies)], *arguments)
        targets = tuple_of(
            [variable(name, node.iter, ast.Store) for name in totals], node.iter, ast.Store
        )
        return [placed(ast.Assign([targets], call), node.iter)]

    def _body(self, nest: Sequence[ast.For], totals: Sequence[str], inputs: Sequence[str]) -> Any:
        """What the innermost of these loops does in a trip, as a function: see `InnerLoop`."""
        scope, block = self.scope, nest[-1].body
        parameters = [*(ast.unparse(loop.target) for loop in nest), *totals, *inputs]
        has_continue = any(isinstance(x, ast.Continue) for x in flow.walk(*block))
        template = f"def {scope.kernel_name}({', '.join(parameters)}):\n"
        template += "    for _lw_once in _lw_range(1): BODY\n" if has_continue else "    BODY\n"
        template += f"    return ({''.join(name + ', ' for name in totals)})"
        definition = statements(template, nest[0].iter, BODY=block)[0]
        assert scope.rules
        body = scope.rules.device_function(
            sibling(scope.function, definition, {"_lw_range": range})
        )
        body.source.definition = definition
        return body

    # Expressions

    def _boxed(self, node: ast.expr) -> ast.expr:
        """The value in the form that it must have where paths meet."""
        if isinstance(node, ast.BinOp | ast.Subscript | ast.Call | ast.IfExp | ast.BoolOp):
            return self._value(node)
        return rule_call(operations.box, node, self._value(node))

    def _argument(self, node: ast.expr) -> ast.expr:
        """A value that is used at once, so that it may be a list."""
        if isinstance(node, ast.List):
            return rule_call(operations.frozen_list, node, *map(self._argument, node.elts))
        return self._value(node)

    def _test(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.BoolOp(op, values):
                return placed(ast.BoolOp(op, [*map(self._test, values)]), node)
            case ast.UnaryOp(ast.Not(), operand):
                return placed(ast.UnaryOp(ast.Not(), self._test(operand)), node)
            case ast.Compare(ops=[_, _, *_]):
                return self._test(self._links(node))
            case ast.Constant(value):
                return tree(bool(value), node)
        return rule_call(operations.test, node, self._value(node))

    def _links(self, node: ast.Compare) -> ast.BoolOp:
        """A chain of comparisons, as an `and`."""
        left, links = node.left, []
        for op, right in zip(node.ops, node.comparators, strict=True):
            again = right
            if not (isinstance(right, ast.Name | ast.Constant) or right is node.comparators[-1]):
                again = variable(name := self._temporary(), right)
                right = placed(ast.NamedExpr(variable(name, right, ast.Store), right), right)
            links.append(placed(ast.Compare(left, [op], [right]), node))
            left = again
        return placed(ast.BoolOp(ast.And(), links), node)

    def _value(self, node: Any) -> Any:
        match node:
            case None | ast.Constant():
                return node
            case ast.Name(name):
                literal = self.scope.literals.get(name)
                return node if literal is None else self._value(literal)
            case ast.Tuple(items):
                return tuple_of([*map(self._value, items)], node)
            case ast.List(items):
                return rule_call(operations.new_list, node, *map(self._value, items))
            case ast.Set(items):
                return rule_call(operations.new_set, node, *map(self._value, items))
            case ast.Dict(keys, items) if None not in keys:
                pairs = (
                    tuple_of([*map(self._value, x)], node) for x in zip(keys, items, strict=True)
                )
                return rule_call(operations.new_dict, node, *pairs)
            case ast.ListComp() | ast.SetComp() | ast.DictComp():
                return self._comprehension(node)
            case ast.Slice(lower, upper, step):
                return placed(ast.Slice(*map(self._value, (lower, upper, step))), node)
            case ast.Subscript():
                return rule_call(operations.item, node, *self._place(node))
            case ast.Attribute(holder, name):
                return rule_call(operations.attribute, node, self._value(holder), name)
            case ast.BinOp(ast.BinOp(op=inner) as left, ast.BitAnd() | ast.Mod() as op, right) if (
                isinstance(inner, _MODULAR) and not self.scope.may_have_effects(node)
            ):
                parts = type(op).__name__, self._formula(left), self._value(right)
                return rule_call(operations.masked, node, *parts)
            case ast.UnaryOp(ast.Not()):
                return self._test(node)
            case ast.UnaryOp(op, operand):
                return rule_call(operations.operate, node, type(op).__name__, self._value(operand))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op).__name__ in OPERATORS
            ):
                operands = self._value(left), self._value(right)
                return rule_call(operations.operate, node, type(op).__name__, *operands)
            case ast.Compare(left, [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
                holds = rule_call(operations.is_none, node, self._value(left))
                return (
                    holds if isinstance(op, ast.Is) else placed(ast.UnaryOp(ast.Not(), holds), node)
                )
            case ast.Compare(left, [ast.In() | ast.NotIn() as op], [right]):
                if isinstance(right, ast.Set) and all(map(_is_small_integer, right.elts)):
                    right = tuple_of(right.elts, right)
                operands = self._value(left), self._argument(right)
                holds = rule_call(calls.contains, node, *operands)
                return (
                    holds if isinstance(op, ast.In) else placed(ast.UnaryOp(ast.Not(), holds), node)
                )
            case ast.Compare(ops=[_, _, *_]):
                return self._value(self._links(node))
            case ast.BoolOp(op, [first, *rest]):
                name = self._temporary()
                saved = placed(ast.NamedExpr(variable(name, first, ast.Store), first), first)
                others = placed(ast.BoolOp(op, rest), node) if rest[1:] else rest[0]
                arms = [others, variable(name, first)][:: 1 if isinstance(op, ast.And) else -1]
                return self._value(placed(ast.IfExp(saved, *arms), node))
            case ast.IfExp(test, then, otherwise):
                arms = [self._boxed(then), self._boxed(otherwise)]
                return placed(ast.IfExp(self._test(test), *arms), node)
            case ast.NamedExpr(target, value) if target.id not in self.scope.outer:
                return placed(ast.NamedExpr(target, self._boxed(value)), node)
            case ast.Call(function, args, keywords) if all(keyword.arg for keyword in keywords):
                if (callee := self.scope.resolve(function)) in (print, private_array):
                    raise self.refusal(node, f"`{ast.unparse(function)}`")
                if plainer := without_key(self.scope, node):
                    return self._value(plainer)
                if (
                    callee in (any, all)
                    and [*map(type, args)] == [ast.GeneratorExp]
                    and not keywords
                ):
                    return self._search(args[0], callee is any)
                method = getattr(function, "attr", None) if callee is None else None
                if method in _ADDERS and len(args) == 1 and (loop := self._adding(node)):
                    return loop
                is_consumer = args and callee in _CONSUMERS
                if is_consumer and not self.scope.may_have_effects(*args[1:], *keywords):
                    args = [self._as_list(args[0]), *args[1:]]
                spell = self._value if method in _KEEPERS else self._argument
                values = self._value(function), *map(spell, args)
                call = rule_call(calls.call, node, *values)
                call.keywords = [ast.keyword(x.arg, self._argument(x.value)) for x in keywords]
                return call
        raise self.refusal(node)

    def _adding(self, call: Any) -> ast.expr | None:
        """`extend` or `update` with an iterator as a loop, since it may see what has been added."""
        holder, items = call.func.value, self._as_list(call.args[0])
        if items is call.args[0] or not isinstance(holder, ast.Name):
            return None
        assert isinstance(items, ast.ListComp)
        if holder.id in flow.writes(*(x.target for x in items.generators)):
            return None
        body = statements(f"{holder.id}.{_ADDERS[call.func.attr]}(X)", call, X=items.elt)
        return self._through_clauses(items, body, "def _(): LOOPS")

    def _as_list(self, node: ast.expr) -> ast.expr:
        """A comprehension, if `node` is a generator or an iterator that only a loop can take."""
        match node:
            case ast.GeneratorExp(item, clauses):
                return placed(ast.ListComp(item, clauses), node)
            case ast.Call(function) if self.scope.resolve(function) in _ITERATORS:
                return expression("[_lw_each for _lw_each in ITEMS]", node, ITEMS=node)
        return node

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.DictComp) -> ast.expr:
        """A call of a function that adds each item to a new list, set or dict."""
        empty: ast.expr
        if isinstance(node, ast.DictComp):
            template = "_lw_key = KEY; _lw_made[_lw_key] = VALUE"
            empty, body = (
                ast.Dict([], []),
                statements(template, node, KEY=node.key, VALUE=node.value),
            )
        else:
            is_set = isinstance(node, ast.SetComp)
            empty = ast.Set([]) if is_set else ast.List([], ast.Load())
            body = statements(f"_lw_made.{'add' if is_set else 'append'}(X)", node, X=node.elt)
        template = "def _(): _lw_made = EMPTY; LOOPS; return _lw_made"
        return self._through_clauses(node, body, template, EMPTY=placed(empty, node))

    def _search(self, node: Any, wanted: bool) -> ast.expr:
        """`any` or `all` of a generator, which ends at the first item whose truth is `wanted`."""
        body = statements(
            f"if {'' if wanted else 'not'} ITEM: return {wanted}", node, ITEM=node.elt
        )
        return self._through_clauses(node, body, f"def _(): LOOPS; return {not wanted}")

    def _through_clauses(self, node: Any, body: list[ast.stmt], template: str, **parts: Any) -> Any:
        """A call of the function `template`, whose LOOPS run `body` for each item of `node`."""
        hidden = flow.writes(*(clause.target for clause in node.generators))
        has_walrus = any(isinstance(x, ast.NamedExpr) for x in ast.walk(node))
        if has_walrus or hidden & flow.reads(node.generators[0].iter):
            raise self.refusal(node)
        loops = loops_of(node, body)
        made = statements(template, node, LOOPS=loops, **parts)[0]
        names = [variable(name, node) for name in sorted(flow.reads(*loops) - hidden)]
        # This lambda is never called. It shows that the variables are still read here.
        reads = placed(ast.Lambda(made.args, tuple_of(names, node)), node)
        return rule_call(_call_nested, node, [nested(self.scope, made)], reads)

    def _formula(self, node: ast.expr) -> ast.expr:
        """See `operations.masked`."""
        if isinstance(node, ast.BinOp) and isinstance(node.op, _MODULAR):
            parts = type(node.op).__name__, self._formula(node.left), self._formula(node.right)
            return tuple_of(parts, node)
        return tuple_of([self._value(node)], node)
