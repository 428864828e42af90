"""Rewrites a parallel function into the Python that runs on the host.

Each `prange` loop becomes a launch, and each other loop tries to. Each operator and call goes
through a `Host`, which builds an `Expression` if it meets arrays; the expression is forced where a
real value is needed.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import copy
from itertools import groupby
from typing import Any

from lanewise.errors import Span
from lanewise.frontend import flow
from lanewise.parallel import elements, holders, on_device
from lanewise.parallel.groups import Groups
from lanewise.parallel.helpers import HelperHost, Helpers
from lanewise.parallel.host import Host
from lanewise.parallel.launch import OutlinedLoop
from lanewise.parallel.objects import attributes_used, is_plain_record
from lanewise.parallel.offers import Offers
from lanewise.parallel.operators import OPERATORS
from lanewise.parallel.resident import STAND_INS, Bundle
from lanewise.parallel.scope import Scope, matched
from lanewise.parallel.short import or_in_numpy
from lanewise.parallel.steps import Steps
from lanewise.parallel.syntax import (
    BlockCopier,
    cells_of,
    expression,
    placed,
    rule_call,
    statements,
    tree,
    tuple_of,
    tuple_text,
    variable,
)

_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call)
_SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr)
_LOOPS = (ast.For, ast.While)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp)
_PACKING_FUNCTIONS = ("indexed_twice", "is_slow_to_unpack", "packed", "unpacked")
_METHODS = (*on_device.METHODS, *on_device.METHODS_OF_NUMPY)


class Rewriter(BlockCopier):
    """`block` of the function's body gives the new body, which must follow the lines of `setup`."""

    def __init__(self, scope: Scope, helpers: Helpers) -> None:
        assert scope.rules
        self.offers, self._helpers = Offers(scope, self._settle), helpers
        self.spans: list[Span] = []  # of the operations, for the errors of array expressions
        self.scope, self._function, self._rules = scope, scope.function, scope.rules
        self._stores, self._shared = self.scope.stores, self.scope.nested_reads
        self._loads = Counter(name.id for name in flow.uses(*scope.body))
        self._temporaries: set[str] = set()
        self._holders = holders.ResidentHolders(scope)
        self.resident_names = scope.resident_names = self._holders.names
        self._may_assign_resident = False  # whether the value being rewritten goes to one of those
        self.steps, self.groups = Steps(scope, self.visit, helpers), Groups()
        self._packed = flow.Names()  # the variables that may hold a `Packed` by now
        self._packing: Sequence[str] = ()  # those that get one from the present statement
        self._indexed_again: set[ast.expr] = set()  # such as the `a[i]` in a load of `a[i][j]`
        self.has_packed, self.may_use_gpu = False, bool(self.resident_names)

    def setup(self) -> list[str]:
        parameters = sorted(flow.writes(self.scope.definition.args)) if self.may_use_gpu else []
        return [
            f"_lw_host = _lw_Host(_lw_rules, _lw_steps, {tuple_text(parameters)})",
            "_lw_slow, _lw_checked = _lw_host.slow, _lw_host.checked_steps",
            "_lw_plain, _lw_pinned = _lw_host.plain, _lw_host.pinned",
            *(f"{name} = {value}" for name, value in self.steps.variables.items()),
            *self.offers.setup(),
        ]

    def variables(self) -> dict[str, Any]:
        """The values of the names that the new code uses, beside those that `Offers` needs."""
        found = {
            "_lw_Host": HelperHost if self.scope.is_helper else Host,
            "_lw_rules": self._rules,
            "_lw_steps": self.steps.table(self.groups),
            "_lw_spans": self.spans,
            "_lw_type": type,
            "_lw_Bundle": Bundle,
            "_lw_STAND_INS": STAND_INS,
            "_lw_TypeError": TypeError,
        }
        if not self.has_packed:
            return found
        from lanewise.parallel.hostloops import packed

        return found | {f"_lw_{name}": getattr(packed, name) for name in _PACKING_FUNCTIONS}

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
        packable, outer = holders.packable(self.scope, block, self.offers.is_in_loop), self._packed
        is_among_launches = not self._rules.has_own_types and elements.has_launches(block)
        for is_simple, run in groupby(enumerate(block), lambda x: isinstance(x[1], _SIMPLE)):
            parts: list[ast.stmt] = []
            written: list[ast.stmt] = []
            new: list[ast.stmt] = []
            is_step, last = is_simple and self.offers.is_in_loop, -1
            for at, statement in run:
                self._packing = () if self.offers.is_in_loop else packable.get(statement, ())
                if is_step and is_among_launches:
                    rewritten = elements.or_on_gpu(statement, self._statement)
                else:
                    rewritten = self._statement(statement)
                if not self.offers.is_in_loop:
                    rewritten = self._or_on_packed(statement, rewritten, statement in packable)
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
        if not self.offers.is_in_loop and self.scope.recurses(node):
            in_python = self._unpack(flow.reads(node), node) + self._in_python(node)
            return self.offers.recursion(node, in_python)
        if isinstance(node, ast.For):
            return self._unpack(flow.reads(node), node) + self._in_python(node)
        if isinstance(node, ast.FunctionDef):  # its body unpacks what it reads when it is called
            signature = flow.reads(node.args, *filter(None, [node.returns]))
            return self._unpack(signature, node) + self._in_python(node)
        head = node.test if isinstance(node, ast.If) else node
        unpacked = holders.unpacked_by(self.scope, head, is_in_loop=self.offers.is_in_loop)
        return self._unpack(unpacked, node) + self._in_python(node)

    def _or_on_packed(
        self, node: ast.stmt, in_python: list[ast.stmt], may_pack: bool
    ) -> list[ast.stmt]:
        """A statement such as `items.sort()` is compiled, where that spares unpacking the items."""
        if not (found := holders.as_change(self.scope, node, may_pack)):
            return in_python
        names = sorted(self._packed & holders.unpacked_by(self.scope, node))
        if not names:
            return in_python
        setup, change = found
        test = " or ".join(f"_lw_is_slow_to_unpack({name})" for name in names)
        return setup + self.offers.statement(change, test, in_python)

    def _pack(self, name: str, at: ast.stmt) -> list[ast.stmt]:
        """In a loop, that only pays for its time if it saves a copy from a GPU."""
        self._packed, self.has_packed = self._packed | {name}, True
        self.may_use_gpu |= self.offers.is_in_loop
        test = "if _lw_host.uses_gpu(): " * self.offers.is_in_loop
        return statements(f"{test}{name} = _lw_packed({name})", at)

    def _unpack(self, names: flow.Names, at: ast.stmt) -> list[ast.stmt]:
        lines = (f"{name} = _lw_unpacked({name})" for name in sorted(names & self._packed))
        return statements("\n".join(lines), at)

    def _in_python(self, node: ast.stmt) -> list[ast.stmt]:
        is_loop = not self.offers.is_in_loop and _is_comprehending(node)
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

    def visit_If(self, node: ast.If) -> Any:
        test = (
            self.steps.of_expression(node.test) if self.offers.is_in_loop else self.visit(node.test)
        )
        return placed(ast.If(test, self.block(node.body), self.block(node.orelse)), node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        """A nested function is plain Python, so it first moves or unpacks what it reads."""
        new: Any = copy(node)
        template = (
            "try:\n if _lw_type({0}) in _lw_STAND_INS:\n"
            "  {0} = _lw_host.moved_to_host({0})\nexcept _lw_NameError: pass"
        )
        free = flow.reads(*node.body) & flow.reads(node)
        lines = [f"nonlocal {name}" for name in sorted(free & (self.resident_names | self._packed))]
        lines += map(template.format, sorted(free & self.resident_names))
        new.body = [*statements("\n".join(lines), node), *self._unpack(free, node), *node.body]
        return new

    def visit_ListComp(self, node: ast.expr) -> Any:
        return self.steps.visit(node)

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def _serial(self, node: Any) -> Any:
        """A serial loop, which Python runs if its `HostLoop` declines."""
        new, was_in_loop = copy(node), self.offers.is_in_loop
        if not was_in_loop:
            if isinstance(new, ast.For):
                new.iter = self.visit(new.iter)  # it may run before what `leave` gives
            self.steps.enter(node)
        packed, self._packed, self.offers.is_in_loop = self._packed, flow.Names(), True
        if isinstance(new, ast.While):
            new.test = self.steps.of_expression(new.test)
        elif was_in_loop:
            new.iter = self.steps.of_expression(new.iter)
        if isinstance(new, ast.For) and self._holds(node.iter) and self._holds(node.target):
            name, step = node.iter.id, self.steps.assigning([node.target.id])
            template = f"_lw_host.each({step}, {name}) if _lw_type({name}) is _lw_Bundle else ITEMS"
            new.iter = expression(template, node.iter, ITEMS=new.iter)
        new.body, new.orelse = self.block(node.body), self.block(node.orelse)
        inner = [x for x in flow.walk(*node.body) if isinstance(x, _LOOPS)]
        in_python = [new] if inner else [*self.groups.innermost(new), new]
        self._packed, self.offers.is_in_loop = packed, was_in_loop
        in_python = in_python if was_in_loop else self.steps.leave(node) + in_python
        # On a GPU, a list that Python only appends to stays packed for the serial loops inside.
        kept = flow.Names()
        if inner and all(map(self.scope.is_serial, inner)):
            kept = flow.reads(node) - holders.unpacked_by(self.scope, node)
        if on_cpu := self._unpack(kept, node):
            self.may_use_gpu = True
            in_python[:0] = statements("if not _lw_host.uses_gpu(): UNPACK", node, UNPACK=on_cpu)
        in_python = self._unpack(flow.reads(node) - kept, node) + in_python
        head = node.iter if isinstance(node, ast.For) else node.test
        before_range = self._unpack(holders.unpacked_by(self.scope, head), node)
        whole = self.offers.loop(node, new, in_python, before_range)
        self.offers.loops[-1].packable = flow.Names() if was_in_loop else packed
        return whole

    def _settle(self, assigned: Sequence[str], loop: ast.stmt) -> list[ast.stmt]:
        """Tells the steps of the enclosing loop what a compiled one has assigned."""
        return self.steps.after(assigned, loop) if self.offers.is_in_loop else []

    def visit_For(self, node: ast.For) -> Any:
        """A `prange` loop."""
        loop = self.scope.prange_loop(node)
        function = self._function.python_function
        scopes = self._stores, function.__globals__, cells_of(function)
        names = [name for name in loop.inputs if any(name in scope for scope in scopes)]
        own = frozenset(self._stores)
        self.offers.loops.append(OutlinedLoop(loop, self._function, self._rules, names, own))
        bounds = {
            f"BOUND{axis}_{at}": self.visit(bound)
            for axis, nested in enumerate(loop.nest)
            for at, bound in enumerate(nested.iter.args)  # type: ignore[attr-defined]
        }
        ranges = [
            tuple_text([name for name in bounds if name.startswith(f"BOUND{axis}")])
            for axis in range(len(loop.nest))
        ]
        values = [
            f"_lw_host.as_argument({name}, {used})"
            if name in own and (used := attributes_used(name, node.body))
            else name
            for name in names
        ]
        totals = tuple_text([reduction.name for reduction in loop.reductions])
        template = (
            f"_lw_counts, {totals} = _lw_loops[{len(self.offers.loops) - 1}]"
            f".run({tuple_text(ranges)}, {tuple_text(values)}, {totals})\n"
            f"for {loop.counter} in _lw_counts[-1:]: pass"
        )
        names = [reduction.name for reduction in loop.reductions]
        launch = [*statements(template, node.iter, **bounds), *self._settle(names, node)]
        if not node.orelse and self.scope.may_need_host_code(node):
            return self.offers.launch_or_in_order(node, launch)
        return [*launch, *self.block(node.orelse)]

    def visit_Assign(self, node: ast.Assign) -> Any:
        match node.targets:
            case [ast.Subscript() as target]:
                call = self._host("store", node, self._lazy(node.value), *self._place(target))
                return placed(ast.Expr(call), node)
            case [target] if pairs := matched(node):
                values = [self._assigned(to, value) for to, value in pairs]
                whole = values[0] if isinstance(target, ast.Name) else tuple_of(values, node.value)
                return placed(ast.Assign([self.visit(target)], whole), node)
            case [ast.Tuple(names) as target] if all(map(self._holds, names)):
                parts = self._host("parts", node.value, self._maybe_bundle(node.value))
                return placed(ast.Assign([target], parts), node)
        return self.generic_visit(node)

    def _assigned(self, target: ast.expr, value: ast.expr) -> ast.expr:
        if isinstance(target, ast.Subscript):
            return self._maybe_resident(value)
        name = getattr(target, "id", None)
        self._may_assign_resident = name in self.resident_names
        if name in self._packing and holders.is_repetition(value):
            parts = map(self.visit, (value.left, value.right))  # type: ignore[attr-defined]
            new: ast.expr = self._operation("repeat", value, *parts)
        elif name in self._holders.lists_of_arrays and isinstance(value, ast.List):
            new = self._display(value, awaits_arrays=True)
        elif name in self._temporaries:
            new = self._lazy(value, keeps_bundle=self._may_assign_resident)
        else:
            new = self._maybe_bundle(value) if self._may_assign_resident else self.visit(value)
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
        old = self._unbundled(expression(target.id, target), target.id in self.resident_names)
        call = self._operation("update", node, operator, old, value)
        return placed(ast.Assign([target], call), node)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        """An item that is deleted, or assigned as one of several targets."""
        if not isinstance(node.ctx, ast.Store):
            return self.generic_visit(node)
        holder = self._host("target", node, self._maybe_bundle(node.value))
        return placed(ast.Subscript(holder, self.visit(node.slice), node.ctx), node)

    def _place(self, target: ast.Subscript) -> tuple[ast.expr, ast.expr]:
        """The container and the index. Either may be a `Resident`, and the first a `Bundle`."""
        given = self._maybe_resident(target.slice)
        index = expression("_lw_host.index[INDEX]", target, INDEX=given)
        holder = self._maybe_bundle(target.value)
        if target in self._indexed_again and getattr(target.value, "id", None) in self._packed:
            holder = rule_call(variable("_lw_indexed_twice", target), target, holder)
        return holder, index

    # Expressions

    def visit(self, node: ast.AST) -> Any:
        """`node`, rewritten so that its value is never an `Expression` or a stand-in."""
        if not (isinstance(node, _OPERATIONS) or _is_load(node)):
            return super().visit(node)
        if self._may_be_lazy(node):
            return self._host("force", node, self._lazy(node))
        is_ordinary = isinstance(node, ast.Name) and node.id not in self.resident_names
        return (
            self._lazy(node) if is_ordinary else self._host("moved_to_host", node, self._lazy(node))
        )

    def visit_Return(self, node: ast.Return) -> Any:
        """No array of a tuple leaves its GPU before the later items have used it there."""
        match node.value:
            case ast.Tuple(items) as value if flow.reads(value) & self.resident_names:
                if not any(isinstance(x, ast.Starred) for x in items):
                    return placed(ast.Return(self._unbundled(self._display(value), True)), node)
        return self.generic_visit(node)

    def _maybe_resident(self, node: ast.expr, keeps_bundle: bool = False) -> Any:
        """`node`, rewritten so that its value may be a `Resident`."""
        lazy = self._lazy(node, keeps_bundle)
        return self._host("computed", node, lazy) if self._may_be_lazy(node) else lazy

    def _maybe_bundle(self, node: ast.expr) -> Any:
        """`node`, rewritten so that its value may be a `Resident` or a `Bundle`."""
        return self._maybe_resident(node, keeps_bundle=True)

    def _unbundled(self, new: Any, is_needed: bool) -> ast.expr:
        return self._host("unbundled", new, new) if is_needed else new

    def _display(self, node: ast.Tuple | ast.List, awaits_arrays: bool = False) -> ast.expr:
        new = copy(node)
        new.elts = [*map(self._maybe_resident, node.elts)]
        return self._host("bundled", node, new, awaits_arrays)

    def _may_be_lazy(self, node: ast.AST) -> bool:
        is_temporary = isinstance(node, ast.Name) and node.id in self._temporaries
        return is_temporary or isinstance(node, _OPERATIONS)

    def _lazy(self, node: ast.AST, keeps_bundle: bool = False) -> Any:
        """`node`, rewritten so that its value may be an `Expression` or a `Resident`.

        With `keeps_bundle` it may be a `Bundle` too. Any other use of one moves it to the host.
        """
        operands: Sequence[ast.expr]
        match node:
            case ast.Attribute(holder, name) if name in on_device.ATTRIBUTES or self._holds(holder):
                owner = self._host("attribute_holder", node, self._maybe_bundle(holder), name)
                return self._host("before_use", node, expression(f"X.{name}", node, X=owner))
            case ast.Name() | ast.Attribute():
                may_leak = self._holds(node) and not keeps_bundle
                new = self._unbundled(self.generic_visit(node), may_leak)
                return self._host("before_use", node, new)
            case ast.Tuple() | ast.List() if keeps_bundle:
                return self._display(node)
            case ast.Call() if keeps_bundle and is_plain_record(self.scope.callee(node)):
                return self._record(node)
            case ast.IfExp(test, body, orelse):
                with self._for_the_host():
                    test = self.visit(test)
                arms = [self._maybe_resident(arm, keeps_bundle) for arm in (body, orelse)]
                return placed(ast.IfExp(test, *arms), node)
            case ast.BinOp(left=left, op=op, right=right):
                name, operands = type(op).__name__, (left, right)
            case ast.UnaryOp(op=unary, operand=operand):
                name, operands = type(unary).__name__, (operand,)
            case ast.Compare(left=left, ops=[order], comparators=[right]):
                name, operands = type(order).__name__, (left, right)
            case ast.Call():
                may_leak = self._holders.may_give_bundle(node) and not keeps_bundle
                return self._unbundled(self._call(node), may_leak)
            case ast.Subscript():
                if self._packed and not self.scope.may_have_effects(node.slice):
                    self._indexed_again.add(node.value)
                item = self._host("item", node, *self._place(node))
                return self._host("computed", node, self._host("before_use", node, item))
            case _:
                with self._for_the_host():
                    return super().visit(node)
        if name not in OPERATORS:
            return self.generic_visit(node)
        return self._operation("operate", node, name, *map(self._lazy, operands))

    def _holds(self, node: ast.AST) -> bool:
        """Whether this is a variable that may hold a stand-in."""
        return isinstance(node, ast.Name) and node.id in self.resident_names

    def _record(self, node: ast.Call) -> ast.expr:
        given = map(self._maybe_resident, node.args)
        call: Any = self._host("record", node, self.visit(node.func), *given)
        call.keywords = self._resident_keywords(node)
        return call

    def _resident_keywords(self, node: ast.Call) -> list[ast.keyword]:
        """A call's keyword arguments, rewritten so that the named ones may be `Resident`s."""
        return [
            placed(ast.keyword(x.arg, self._maybe_resident(x.value)), x) if x.arg else self.visit(x)
            for x in node.keywords
        ]

    def _append(self, node: ast.Call, holder: ast.Name) -> ast.expr:
        appender = self._host("appender", node.func, self._maybe_bundle(holder))
        outer = self._may_assign_resident
        self._may_assign_resident = holder.id in self._holders.lists_of_arrays
        item, self._may_assign_resident = self._lazy(node.args[0]), outer
        return rule_call(appender, node, item)

    def _call(self, node: ast.Call) -> ast.expr:
        func, args = node.func, node.args
        is_plain = not any(isinstance(arg, ast.Starred) for arg in args)
        match node:
            case ast.Call(ast.Attribute(ast.Name() as holder, "append"), [_], []):
                if is_plain and self._holds(holder):
                    return self._append(node, holder)
        name = holders.summarised_by(self.scope, node)
        if name in self._packed and not self.offers.is_in_loop:
            items = expression("_lw_unpacked(ITEMS)", node, ITEMS=self.visit(args[0]))
            in_python = self._operation("call", node, self.visit(func), items)
            return self.offers.summary(node, in_python)
        if isinstance(func, ast.Attribute) and func.attr in _METHODS:
            callee = self._host("method", func, self._maybe_resident(func.value), func.attr)
        else:
            callee = self.visit(func)
        call: Any
        if node in self.scope.helper_calls:
            given = map(self._maybe_bundle, args)
            call = self._host(
                "call_helper", node, self._helpers.of(self.scope, node), callee, *given
            )
        elif is_plain and self._may_assign_resident and self.scope.is_maker(node):
            call = self._host("make", node, callee, *map(self._maybe_resident, args))
        elif is_plain and args and on_device.function_name(self.scope.callee(node), args):
            call = self._host("reduce", node, callee, *map(self._maybe_resident, args))
            call.keywords = self._resident_keywords(node)
            return call
        elif is_plain and args and on_device.is_join(self.scope.callee(node)):
            parts = self._maybe_bundle(args[0])
            call = self._host("join", node, callee, parts, *map(self.visit, args[1:]))
        elif is_plain and args and not node.keywords:
            is_on_device = on_device.has_function(self.scope.callee(node))
            with nullcontext() if is_on_device else self._for_the_host():
                operands = (self._lazy(x, self.scope.callee(node) is len) for x in args)
                call = self._operation("call", node, callee, *operands)
        else:
            call = copy(node)
            with self._for_the_host():
                call.args = [*map(self.visit, args)]
            has_out = any(keyword.arg == "out" for keyword in node.keywords)
            call.func = self._host("before_call", func, callee, has_out)
        call.keywords = [*map(self.visit, node.keywords)]
        return call

    @contextmanager
    def _for_the_host(self) -> Iterator[None]:
        """An array that is made inside would only be moved from the GPU, so NumPy makes it."""
        outer, self._may_assign_resident = self._may_assign_resident, False
        yield
        self._may_assign_resident = outer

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


def _is_comprehending(node: ast.stmt) -> bool:
    is_simple = isinstance(node, (*_SIMPLE, ast.Return))
    return is_simple and any(isinstance(part, _COMPREHENSIONS) for part in flow.walk(node))


def _is_load(node: ast.AST) -> bool:
    return isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and isinstance(
        node.ctx, ast.Load
    )
