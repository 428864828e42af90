"""Rewrites a parallel function into the Python that runs on the host.

Each `prange` loop becomes a launch, and each other loop tries to. Each operator and call goes
through a `Host`, which builds an `Expression` if it meets arrays; the expression is forced where a
real value is needed.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Sequence
from copy import copy
from functools import partial
from itertools import groupby
from operator import length_hint
from types import FunctionType
from typing import Any

import numpy as np

from lanewise.errors import CompileError, Span
from lanewise.frontend import flow
from lanewise.frontend.function import UserFunction
from lanewise.frontend.values import UNASSIGNED
from lanewise.parallel import comprehensions, on_device
from lanewise.parallel.callees import has_loops, reaches_itself
from lanewise.parallel.groups import Groups
from lanewise.parallel.helpers import Helper, HelperHost
from lanewise.parallel.host import Host
from lanewise.parallel.launch import OutlinedLoop
from lanewise.parallel.objects import attributes_used
from lanewise.parallel.operators import OPERATORS
from lanewise.parallel.rules import Rules
from lanewise.parallel.scope import Scope, matched
from lanewise.parallel.short import or_in_numpy
from lanewise.parallel.steps import Steps
from lanewise.parallel.syntax import (
    Copier,
    cells_of,
    expression,
    placed,
    rule_call,
    sibling,
    statements,
    tree,
    tuple_of,
    variable,
)

_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call)
_SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr)
_LOOPS = (ast.For, ast.While)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp)
_METHODS = (*on_device.METHODS, *on_device.METHODS_OF_NUMPY)
#: A loop that calls nothing and holds no other is quicker in Python up to so many trips.
_FEW_TRIPS = 31

#: Those of one parallel function, and the helpers that they call in turn.
_Helpers = dict[FunctionType, Helper]


def host_function(function: UserFunction, rules: Rules) -> FunctionType:
    """What runs for a call of a parallel function."""
    return _rewritten(_Rewriter(_scope_of(function, rules, is_helper=False), {}))


def _helper_function(
    rules: Rules, helpers: _Helpers, function: FunctionType, has_arrays: bool
) -> FunctionType | None:
    """A version of a `Helper`. None if it could see the variables that rewriting adds."""
    scope = _scope_of(UserFunction(function), rules, is_helper=True)
    if scope.reachable_by_name:
        return None
    return _rewritten((_HelperRewriter if has_arrays else _LoopRewriter)(scope, helpers))


def _scope_of(function: UserFunction, rules: Rules, is_helper: bool) -> Scope:
    definition: Any = function.source.definition
    if isinstance(definition, ast.Lambda):
        template = statements("def _(): return VALUE", definition, VALUE=definition.body)[0]
        template.args, definition = definition.args, template
    parts = flow.walk(*definition.body)
    pause = next((x for x in parts if isinstance(x, ast.Yield | ast.YieldFrom | ast.Await)), None)
    if pause:
        raise CompileError(
            "a parallel function cannot be a generator or a coroutine",
            function.source.span(pause),
            "move its loops and array expressions into a function of their own",
        )
    scope = Scope(function, definition, rules, is_helper)
    spelled = comprehensions.as_loops(scope)
    return scope if spelled is definition else Scope(function, spelled, rules, is_helper)


def _rewritten(rewriter: _Rewriter) -> FunctionType:
    scope = rewriter.scope
    function, definition = scope.function, copy(scope.definition)
    body = rewriter.block(scope.body)
    declarations = (x for x in flow.walk(*scope.body) if isinstance(x, ast.Global | ast.Nonlocal))
    definition.body = [*declarations, *statements(rewriter.setup(), scope.body[0]), *body]
    extra: dict[str, Any] = {
        "_lw_Host": HelperHost if scope.is_helper else Host,
        "_lw_rules": scope.rules,
        "_lw_loops": rewriter.loops,
        "_lw_helpers": [*rewriter.helpers.values()],
        "_lw_steps": rewriter.steps.table(rewriter.groups),
        "_lw_unassigned": UNASSIGNED,
        "_lw_NameError": NameError,
        "_lw_length_hint": length_hint,
        "_lw_type": type,
        "_lw_CompileError": CompileError,
        "_lw_TypeError": TypeError,
        "_lw_spans": rewriter.spans,
    }
    if rewriter.has_packed:
        from lanewise.parallel.hostloops.packed import packed, unpacked

        extra |= {"_lw_packed": packed, "_lw_unpacked": unpacked}
    host = sibling(function, definition, extra)
    host.__defaults__ = function.python_function.__defaults__
    host.__kwdefaults__ = function.python_function.__kwdefaults__
    return host


class _Rewriter(Copier):
    def __init__(self, scope: Scope, helpers: _Helpers) -> None:
        assert scope.rules
        self.loops: list[Any] = []
        self.helpers = helpers
        self.spans: list[Span] = []  # of the operations, for the errors of array expressions
        self.scope, self._function, self._rules = scope, scope.function, scope.rules
        self._stores, self._shared = self.scope.stores, self.scope.nested_reads
        self._loads = Counter(name.id for name in flow.uses(*scope.body))
        self._temporaries: set[str] = set()
        self.resident_names = self.scope.resident_names
        self._may_assign_resident = False  # whether the value being rewritten goes to one of those
        self.steps, self.groups = Steps(self.scope, self.visit, self._plain_callee), Groups()
        self._is_in_loop = False
        self._packed = flow.Names()  # the variables that may hold a `Packed` by now
        self.has_packed, self.may_use_gpu = False, bool(self.resident_names)

    def setup(self) -> str:
        """The code with which the function starts, once its body has been rewritten."""
        parameters = sorted(flow.writes(self.scope.definition.args)) if self.may_use_gpu else []
        lines = [
            f"_lw_host = _lw_Host(_lw_rules, _lw_steps, {_tuple(parameters)})",
            "_lw_slow, _lw_checked = _lw_host.slow, _lw_host.checked_steps",
            "_lw_plain, _lw_pinned = _lw_host.plain, _lw_host.pinned",
            *(f"{name} = {value}" for name, value in self.steps.variables.items()),
        ]
        return "\n".join(lines + [f"_lw_rest{number} = 0" for number in range(len(self.loops))])

    # Statements

    def block(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        last_used: dict[int, list[str]] = {}  # the temporaries to delete after each statement
        ends: dict[int, int] = {}  # for each statement that assigns one, its last use
        for at in range(len(block)):
            if found := self._temporary(block, at):
                self._temporaries.add(found[0])
                ends[at] = found[1]
                last_used.setdefault(found[1], []).append(found[0])
        result: list[ast.stmt] = []
        packable, outer = self.scope.packable(block, self._is_in_loop), self._packed
        for is_simple, run in groupby(enumerate(block), lambda x: isinstance(x[1], _SIMPLE)):
            parts: list[ast.stmt] = []
            written: list[ast.stmt] = []
            new: list[ast.stmt] = []
            is_step, last = is_simple and self._is_in_loop, -1
            for at, statement in run:
                rewritten = self._statement(statement)
                for name in packable.get(statement, ()):
                    rewritten += self._pack(name, statement)
                new += (
                    or_in_numpy(self.steps, self._rules, statement, rewritten)
                    if is_step
                    else rewritten
                )
                if at in last_used:
                    new += statements(f"del {', '.join(last_used[at])}", statement)
                written.append(statement)
                last = max(last, ends.get(at, at))
                if is_step and at == last:  # no temporary is left
                    parts += self.steps.of_statements(written, new, self._temporaries)
                    written, new = [], []
            if is_step and written:
                parts += self.steps.of_statements(written, new, self._temporaries)
            result += self.groups.grouped(parts) if is_step else new
        self._packed = outer
        return result

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        if self.scope.is_serial(node):
            return self._serial(node)
        if not self._is_in_loop and self.scope.recurses(node):
            return self._recursive(node)
        if isinstance(node, ast.For):
            return self._unpack(flow.reads(node), node) + self._in_python(node)
        head = node.test if isinstance(node, ast.If) else node
        return self._unpack(self.scope.unpacked_by(head), node) + self._in_python(node)

    def _pack(self, name: str, at: ast.stmt) -> list[ast.stmt]:
        """In a loop, that only pays for its time if it saves a copy from a GPU."""
        self._packed, self.has_packed = self._packed | {name}, True
        self.may_use_gpu |= self._is_in_loop
        test = "if _lw_host.uses_gpu(): " * self._is_in_loop
        return statements(f"{test}{name} = _lw_packed({name})", at)

    def _unpack(self, names: flow.Names, at: ast.stmt) -> list[ast.stmt]:
        lines = (f"{name} = _lw_unpacked({name})" for name in sorted(names & self._packed))
        return statements("\n".join(lines), at)

    def _in_python(self, node: ast.stmt) -> list[ast.stmt]:
        is_loop = not self._is_in_loop and _is_comprehending(node)
        if is_loop:
            self.steps.enter(node)
        rewritten = self.visit(node)
        before = self.steps.leave(node) if is_loop else []
        return before + (rewritten if isinstance(rewritten, list) else [rewritten])

    def _temporary(self, block: Sequence[ast.stmt], at: int) -> tuple[str, int] | None:
        """The variable that `block[at]` assigns, and the index of its last use.

        None unless the variable can hold an `Expression`, which needs only plain assignments to
        lie between the two.
        """
        match block[at]:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if (
                isinstance(value, _OPERATIONS) and self._stores[name] == 1
            ):
                left = (
                    0
                    if name in self._shared or self.scope.recurses(block[at])
                    else self._loads[name]
                )
            case _:
                return None
        for last, statement in enumerate(block[at + 1 :] if left else (), at + 1):
            if not isinstance(statement, ast.Assign | ast.AugAssign | ast.Return | ast.Expr):
                break
            if self.scope.recurses(statement):
                break
            # A use in a target does not count, since another target may be stored before it.
            left -= sum(use.id == name for use in flow.uses(statement.value or ast.Pass()))
            if not left:
                return name, last
            if not all(isinstance(to, ast.Name) for to in getattr(statement, "targets", [None])):
                break
        return None

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.pattern):
            return node  # a nested function is plain Python, or the source of a kernel
        blocks = {
            field: self.block(value)
            for field, value in ast.iter_fields(node)
            if value and isinstance(value, list) and isinstance(value[0], ast.stmt)
        }
        new = copy(node)
        vars(new).update({field: [] for field in blocks})
        new = super().generic_visit(new)
        vars(new).update(blocks)
        return new

    def visit_Global(self, node: ast.stmt) -> ast.stmt:
        """Declarations move to the start, since a loop's variables are read before the loop."""
        return placed(ast.Pass(), node)

    visit_Nonlocal = visit_Global

    def visit_Lambda(self, node: ast.Lambda) -> ast.Lambda:
        return node

    def visit_If(self, node: ast.If) -> Any:
        test = self.steps.of_expression(node.test) if self._is_in_loop else self.visit(node.test)
        return placed(ast.If(test, self.block(node.body), self.block(node.orelse)), node)

    def visit_ListComp(self, node: ast.expr) -> Any:
        return self.steps.visit(node)

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def _serial(self, node: Any) -> Any:
        """A serial loop, which Python runs if its `HostLoop` declines."""
        number, new, was_in_loop = self._offer(node), copy(node), self._is_in_loop
        if not was_in_loop:
            if isinstance(new, ast.For):
                new.iter = self.visit(new.iter)  # it may run before what `leave` gives
            self.steps.enter(node)
        packed, self._packed, self._is_in_loop = self._packed, flow.Names(), True
        if isinstance(new, ast.While):
            new.test = self.steps.of_expression(new.test)
        elif was_in_loop:
            new.iter = self.steps.of_expression(new.iter)
        new.body, new.orelse = self.block(node.body), self.block(node.orelse)
        is_outer = any(isinstance(x, _LOOPS) for x in flow.walk(*node.body))
        in_python = [new] if is_outer else [*self.groups.innermost(new), new]
        self._packed, self._is_in_loop = packed, was_in_loop
        in_python = in_python if was_in_loop else self.steps.leave(node) + in_python
        return self._attempted_if_long(number, node, new, in_python)

    def _attempted_if_long(
        self, number: int, node: Any, new: Any, in_python: list[ast.stmt]
    ) -> list[ast.stmt]:
        """As `_attempted`, for a loop. `new` is its rewritten form, which is in `in_python`."""
        tests, setup = [], []
        if isinstance(new, ast.For) and self._is_light(node):
            setup = statements(f"{(span := f'_lw_range{number}')} = RANGE", node, RANGE=new.iter)
            new.iter = expression(span, node)
            has_step = len(node.iter.args) > 2
            tests.append(
                f"{span}[{_FEW_TRIPS}:]"
                if has_step
                else f"{span}.stop - {span}.start > {_FEW_TRIPS}"
            )
            setup = self._unpack(self.scope.unpacked_by(node.iter), node) + setup
        if self._is_in_loop:
            tests.append(f"(_lw_rest{number} := _lw_rest{number} - 1) < 0")
        return setup + self._attempted(number, node, " and ".join(tests) or "True", in_python)

    def _recursive(self, node: ast.stmt) -> list[ast.stmt]:
        """A statement with a recursive call, which Python runs if its `HostLoop` declines."""
        number = self._offer(node)
        calls = f"_lw_loops[{number}].in_python"
        template = f"{calls} += 1\ntry: PYTHON\nfinally: {calls} -= 1"
        in_python = statements(template, node, PYTHON=self._in_python(node))
        return self._attempted(number, node, f"not {calls}", in_python)

    def _offer(self, node: ast.stmt, scope: Scope | None = None) -> int:
        """The number of a new `HostLoop`."""
        from lanewise.parallel.hostloops.loop import HostLoop

        self.loops.append(HostLoop(node, scope or self.scope))
        return len(self.loops) - 1

    def _attempted(
        self, number: int, node: ast.stmt, worthwhile: str, in_python: list[ast.stmt]
    ) -> list[ast.stmt]:
        """Code that tries a `HostLoop` if the test `worthwhile` holds, or else runs `in_python`."""
        loop = self.loops[number]
        lines = [
            f"try: _lw_in_{name} = {name}\nexcept _lw_NameError: _lw_in_{name} = _lw_unassigned"
            for name in loop.inputs
        ]
        lines.append(f"_lw_left = _lw_loops[{number}].run({_tuple(loop.inputs, '_lw_in_')})")
        lines += [f"del {_tuple(loop.inputs, '_lw_in_')}"] * bool(loop.inputs)
        lines += [f"_lw_rest{number} = _lw_loops[{number}].rest"] * self._is_in_loop
        template = (
            f"_lw_left = None\nif {worthwhile}: ATTEMPT\n"
            "if _lw_left is None: PYTHON\n"
            "elif _lw_left[0]: return _lw_left[1]\n"
            f"else: {_tuple(loop.outputs)} = _lw_left[1]; _lw_left = None; SETTLE"
        )
        attempt = statements("\n".join(lines), node)
        in_python = self._unpack(flow.reads(node), node) + in_python
        settle = self._settle(loop.outputs, node)
        return statements(template, node, ATTEMPT=attempt, PYTHON=in_python, SETTLE=settle)

    def _settle(self, assigned: Sequence[str], loop: ast.stmt) -> list[ast.stmt]:
        """Tells the steps of the enclosing loop what a compiled one has assigned."""
        return self.steps.after(assigned, loop) if self._is_in_loop else []

    def _is_light(self, loop: Any) -> bool:
        """Whether this is a loop over a `range`, each of whose trips does little."""
        is_range = isinstance(loop.iter, ast.Call) and self.scope.resolve(loop.iter.func) is range
        return is_range and self._does_little(loop)

    def _does_little(self, loop: Any) -> bool:
        """Whether a loop has no other in it, and only cheap calls. Its head may run twice."""
        head = loop.iter if isinstance(loop, ast.For) else loop.test
        return not flow.writes(head) and all(
            self.scope.is_pure_call(x) if isinstance(x, ast.Call) else not isinstance(x, _LOOPS)
            for x in flow.walk(head, *loop.body)
        )

    def visit_For(self, node: ast.For) -> Any:
        """A `prange` loop."""
        loop = self.scope.prange_loop(node)
        function = self._function.python_function
        scopes = self._stores, function.__globals__, cells_of(function)
        names = [name for name in loop.inputs if any(name in scope for scope in scopes)]
        own = frozenset(self._stores)
        self.loops.append(OutlinedLoop(loop, self._function, self._rules, names, own))
        bounds = {
            f"BOUND{axis}_{at}": self.visit(bound)
            for axis, nested in enumerate(loop.nest)
            for at, bound in enumerate(nested.iter.args)  # type: ignore[attr-defined]
        }
        ranges = [
            _tuple([name for name in bounds if name.startswith(f"BOUND{axis}")])
            for axis in range(len(loop.nest))
        ]
        values = [
            f"_lw_host.as_argument({name}, {used})"
            if name in own and (used := attributes_used(name, node.body))
            else name
            for name in names
        ]
        totals = _tuple([reduction.name for reduction in loop.reductions])
        template = (
            f"_lw_counts, {totals} = _lw_loops[{len(self.loops) - 1}]"
            f".run({_tuple(ranges)}, {_tuple(values)}, {totals})\n"
            f"for {loop.counter} in _lw_counts[-1:]: pass"
        )
        names = [reduction.name for reduction in loop.reductions]
        launch = [*statements(template, node.iter, **bounds), *self._settle(names, node)]
        if not node.orelse and self.scope.may_recurse_or_grow_lists(node):
            return self._or_in_order(node, launch)
        return [*launch, *self.block(node.orelse)]

    def _or_in_order(self, node: ast.For, launch: list[ast.stmt]) -> list[ast.stmt]:
        """The launch of the latest `prange` loop. If that is refused, it is tried as a serial loop."""
        own = f"_lw_loops[{len(self.loops) - 1}]"
        number = self._offer(node, self.scope.without_pranges())
        refuse = statements(f"{own}.refusal = None; raise", node.iter)
        template = (
            f"try:\n if {own}.refusal: raise {own}.refusal\n LAUNCH\n"
            f"except _lw_CompileError as _lw_refusal:\n SERIAL\n {own}.note_ran_in_order(_lw_refusal)"
        )
        serial = self._attempted(number, node, "True", refuse)
        return statements(template, node.iter, LAUNCH=launch, SERIAL=serial)

    def visit_Assign(self, node: ast.Assign) -> Any:
        match node.targets:
            case [ast.Subscript() as target]:
                call = self._host("store", node, self._lazy(node.value), *self._place(target))
                return placed(ast.Expr(call), node)
            case [target] if pairs := matched(node):
                values = [self._assigned(to, value) for to, value in pairs]
                whole = values[0] if isinstance(target, ast.Name) else tuple_of(values, node.value)
                return placed(ast.Assign([self.visit(target)], whole), node)
        return self.generic_visit(node)

    def _assigned(self, target: ast.expr, value: ast.expr) -> ast.expr:
        if isinstance(target, ast.Subscript):
            return self._maybe_resident(value)
        name = getattr(target, "id", None)
        self._may_assign_resident = name in self.resident_names
        if name in self._temporaries:
            new = self._lazy(value)
        else:
            new = self._maybe_resident(value) if self._may_assign_resident else self.visit(value)
        self._may_assign_resident = False
        return new

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        operator, target = type(node.op).__name__, node.target
        if operator not in OPERATORS or isinstance(target, ast.Attribute):
            return self.generic_visit(node)
        value = self._lazy(node.value)
        if isinstance(target, ast.Subscript):
            item = self._host("read_item", target, *self._place(target))
            call = self._operation("update_item", node, operator, item, value)
            return placed(ast.Expr(call), node)
        call = self._operation("update", node, operator, expression(target.id, target), value)
        return placed(ast.Assign([target], call), node)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        """An item that is deleted, or assigned as one of several targets."""
        if not isinstance(node.ctx, ast.Store):
            return self.generic_visit(node)
        holder = self._host("target", node, self._maybe_resident(node.value))
        return placed(ast.Subscript(holder, self.visit(node.slice), node.ctx), node)

    def _place(self, target: ast.Subscript, is_read: bool = False) -> tuple[ast.expr, ast.expr]:
        """The container and the index. Only a read takes a `Resident` as its index."""
        given = self._maybe_resident(target.slice) if is_read else self.visit(target.slice)
        index = expression("_lw_host.index[INDEX]", target, INDEX=given)
        return self._maybe_resident(target.value), index

    # Expressions

    def visit(self, node: ast.AST) -> Any:
        """`node`, rewritten so that its value is never an `Expression` or a `Resident`."""
        if not (isinstance(node, _OPERATIONS) or _is_load(node)):
            return super().visit(node)
        if self._may_be_lazy(node):
            return self._host("force", node, self._lazy(node))
        is_ordinary = isinstance(node, ast.Name) and node.id not in self.resident_names
        return (
            self._lazy(node) if is_ordinary else self._host("moved_to_host", node, self._lazy(node))
        )

    def _maybe_resident(self, node: ast.expr) -> Any:
        """`node`, rewritten so that its value may be a `Resident`."""
        lazy = self._lazy(node)
        return self._host("computed", node, lazy) if self._may_be_lazy(node) else lazy

    def _may_be_lazy(self, node: ast.AST) -> bool:
        is_temporary = isinstance(node, ast.Name) and node.id in self._temporaries
        return is_temporary or isinstance(node, _OPERATIONS)

    def _lazy(self, node: ast.AST) -> Any:
        """`node`, rewritten so that its value may be an `Expression` or a `Resident`."""
        operands: Sequence[ast.expr]
        match node:
            case ast.Attribute(holder, attribute) if attribute in on_device.ATTRIBUTES:
                owner = self._host("attribute_holder", node, self._maybe_resident(holder))
                return self._host("before_use", node, expression(f"X.{attribute}", node, X=owner))
            case ast.Name() | ast.Attribute():
                return self._host("before_use", node, self.generic_visit(node))
            case ast.BinOp(left=left, op=op, right=right):
                name, operands = type(op).__name__, (left, right)
            case ast.UnaryOp(op=unary, operand=operand):
                name, operands = type(unary).__name__, (operand,)
            case ast.Compare(left=left, ops=[order], comparators=[right]):
                name, operands = type(order).__name__, (left, right)
            case ast.Call():
                return self._call(node)
            case ast.Subscript():
                item = self._host("item", node, *self._place(node, is_read=True))
                return self._host("computed", node, self._host("before_use", node, item))
            case _:
                return super().visit(node)
        if name not in OPERATORS:
            return self.generic_visit(node)
        return self._operation("operate", node, name, *map(self._lazy, operands))

    def _call(self, node: ast.Call) -> ast.expr:
        func, args = node.func, node.args
        is_plain = not any(isinstance(arg, ast.Starred) for arg in args)
        if isinstance(func, ast.Attribute) and func.attr in _METHODS:
            callee = self._host("method", func, self._maybe_resident(func.value), func.attr)
        else:
            callee = self.visit(func)
        call: Any
        if node in self.scope.helper_calls:
            given = map(self._maybe_resident, args)
            call = self._host("call_helper", node, self._helper(node), callee, *given)
        elif is_plain and self._may_assign_resident and self.scope.is_maker(node):
            call = self._host("make", node, callee, *map(self._maybe_resident, args))
        elif is_plain and args and on_device.function_name(self.scope.callee(node), args):
            call = self._host("reduce", node, callee, *map(self._maybe_resident, args))
        elif self.scope.callee(node) is np.concatenate and _takes_one_display(node):
            parts: Any = copy(args[0])
            parts.elts = [*map(self._maybe_resident, parts.elts)]
            call = self._host("concatenate", node, callee, parts)
        elif is_plain and args and not node.keywords:
            call = self._operation("call", node, callee, *map(self._lazy, args))
        else:
            call = copy(node)
            call.func, call.args = self._host("before_call", func, callee), [*map(self.visit, args)]
        call.keywords = [*map(self.visit, node.keywords)]
        return self._host("whole", node, call) if self.scope.keeps_tuple_whole(node) else call

    def _helper(self, call: ast.Call) -> ast.expr:
        """An expression for the `Helper` of one of the scope's `helper_calls`."""
        if (function := self.scope.helper_calls[call]) not in self.helpers:
            self.helpers[function] = Helper(
                function, partial(_helper_function, self._rules, self.helpers)
            )
        return expression(f"_lw_helpers[{[*self.helpers].index(function)}]", call.func)

    def _plain_callee(self, call: ast.Call, callee: ast.expr) -> ast.expr:
        """What code that runs as it is written calls for `callee`."""
        function = self.scope.helper_calls.get(call)
        if not (function and has_loops(function)):
            return callee
        return expression("HELPER.instead_of(F)", call.func, HELPER=self._helper(call), F=callee)

    def _operation(self, method: str, node: ast.AST, *args: Any) -> ast.expr:
        """A call of a method of `Host` that takes the span of `node` first."""
        self.spans.append(self._function.source.span(node))
        number = tree(len(self.spans) - 1, node)
        span = placed(ast.Subscript(variable("_lw_spans", node), number, ast.Load()), node)
        return self._host(method, node, span, *args)

    def _host(self, method: str, at: ast.AST, *args: Any) -> ast.expr:
        """A call of a method of `Host`. There are so many that a template would be slow."""
        function = placed(ast.Attribute(variable("_lw_host", at), method, ast.Load()), at)
        return rule_call(function, at, *args)


class _HelperRewriter(_Rewriter):
    """For a plain helper that gets Arrays. `Resident`s may come in, and be returned."""

    def setup(self) -> str:
        given = self.scope.definition.args
        names = sorted({x.arg for x in given.posonlyargs + given.args} - self.resident_names)
        lines = [f"{name} = _lw_host.moved_to_host({name})" for name in names]
        lines += [f"{x.arg} = _lw_host.whole({x.arg})" for x in [given.vararg] if x]
        return "\n".join([super().setup(), *lines])

    def visit_Return(self, node: ast.Return) -> ast.Return:
        if isinstance(node.value, ast.Tuple):
            parts = map(self._maybe_resident, node.value.elts)
            return placed(ast.Return(tuple_of(parts, node.value)), node)
        return placed(ast.Return(node.value and self._maybe_resident(node.value)), node)


class _LoopRewriter(_Rewriter):
    """For any other call of a helper. It offers the loops to be compiled, and changes no more."""

    def __init__(self, scope: Scope, helpers: _Helpers) -> None:
        scope.resident_names = flow.Names()
        super().__init__(scope, helpers)

    def setup(self) -> str:
        return "".join(f"_lw_rest{number} = 0\n" for number in range(len(self.loops)))

    def block(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        return [new for statement in block for new in self._statement(statement)]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        if self.scope.is_serial(node):
            return self._serial(node)
        is_inside = self._is_in_loop or reaches_itself(self._function.python_function)
        return (
            self._recursive(node)
            if self.scope.recurses(node) and not is_inside
            else [self.visit(node)]
        )

    def _in_python(self, node: ast.stmt) -> list[ast.stmt]:
        return [self.visit(node)]

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Lambda | ast.Global | ast.Nonlocal):
            return super().visit(node)
        new: Any = self.generic_visit(node)
        if isinstance(node, ast.Call):
            new.func = self._plain_callee(node, new.func)
        return new

    def _serial(self, node: Any) -> Any:
        number, was_in_loop, self._is_in_loop = self._offer(node), self._is_in_loop, True
        new, self._is_in_loop = self.visit(node), was_in_loop
        # Python may call a helper very often, so a loop that turns out short must cost no launch.
        if isinstance(node, ast.While) and not node.orelse and self._does_little(node):
            trips = f"_lw_trips{number}"
            go_on = statements("_lw_is_done = False", node)
            attempt = self._attempted(number, node, "True", go_on)
            template = (
                f"{trips} = 0\nwhile TEST:\n {trips} += 1\n if {trips} == {_FEW_TRIPS + 1}:\n"
            )
            template += "  _lw_is_done = True; ATTEMPT\n  if _lw_is_done: break\n BODY"
            return statements(template, node, TEST=new.test, ATTEMPT=attempt, BODY=new.body)
        if isinstance(getattr(node, "iter", None), ast.Name) and self._does_little(node):
            is_long = f"_lw_length_hint({node.iter.id}) > {_FEW_TRIPS}"
            return self._attempted(number, node, is_long, [new])
        return self._attempted_if_long(number, node, new, [new])

    def _settle(self, assigned: Sequence[str], loop: ast.stmt) -> list[ast.stmt]:
        return []


def _is_comprehending(node: ast.stmt) -> bool:
    is_simple = isinstance(node, (*_SIMPLE, ast.Return))
    return is_simple and any(isinstance(part, _COMPREHENSIONS) for part in flow.walk(node))


def _takes_one_display(call: ast.Call) -> bool:
    match call:
        case ast.Call(_, [ast.Tuple([_, *_] as items) | ast.List([_, *_] as items)], []):
            return not any(isinstance(x, ast.Starred) for x in items)
    return False


def _is_load(node: ast.AST) -> bool:
    return isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and isinstance(
        node.ctx, ast.Load
    )


def _tuple(items: Sequence[str], prefix: str = "") -> str:
    return f"({''.join(f'{prefix}{item}, ' for item in items)})"
