"""Lets a loop that stays in Python run at Python's own speed.

Each *step* of it, a statement or an expression, has up to three versions:

- The first time, the one runs that goes through the `Host`. It stays if it meets arrays to fuse.
- Otherwise the step runs as the user wrote it, for the rest of the call.
- But if it meets numbers for which the rules differ from Python's, each operator is *checked*.

A step that assigns such an array or number moves the steps that read the variable to that version.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

from lanewise.frontend import flow
from lanewise.parallel.operators import OPERATORS
from lanewise.parallel.scope import Scope
from lanewise.parallel.syntax import Copier, expression, placed, statements

_DIVISIONS = (ast.FloorDiv, ast.Mod)
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.AugAssign)
_VIEW = "_lw_of_{0} = {0}; _lw_view_{0} = _lw_host.elements({0})"


def is_sliced(node: ast.Subscript) -> bool:
    return any(isinstance(x, ast.Slice) for x in getattr(node.slice, "elts", [node.slice]))


class StepTable(NamedTuple):
    readers: list[list[list[int]]]  # for each step and each variable that it assigns
    groups: list[list[int]]
    groups_of: list[list[int]]  # for each step


class Steps(Copier):
    """Makes the steps of one function. Visiting a tree gives its plain version.

    Attributes:
        viewed: The variables whose elements plain code takes from `_lw_view_{name}`.
        variables: Those that the steps need, each with the text of its value. They are set before
            the outermost loop, or else as the function starts.
    """

    def __init__(
        self, scope: Scope, through_host: Callable[[ast.expr], ast.expr], helpers: Any
    ) -> None:
        self._scope, self._through_host, self._helpers = scope, through_host, helpers
        self._assigned: list[Sequence[str]] = []
        self.numbers = count()  # numbers the variables that generated code adds
        self._calls_host = False  # whether each checked operator is a call of `Host.apply`
        self.variables: dict[str, str] = {}
        self._outer_variables = self.variables
        self._reading: dict[str, list[int]] = defaultdict(list)
        self._targets: Sequence[str] = ()  # what the statements that are being visited assign
        self._checks = False  # whether it is the checked version that is being made
        self._viewable = flow.Names()
        self._updated = flow.Names()  # those of them that `+=` or the like may rebind
        self._may_queue = False  # whether the loop may call code that queues a launch
        self.viewed: set[str] = set()

    def table(self, groups: list[list[int]]) -> StepTable:
        readers = [[self._reading[name] for name in names] for names in self._assigned]
        groups_of: list[list[int]] = [[] for _ in readers]
        for number, group in enumerate(groups):
            for step in group:
                groups_of[step].append(number)
        return StepTable(readers, groups, groups_of)

    def enter(self, loop: ast.stmt) -> None:
        """Starts an outermost loop."""
        scope, nodes = self._scope, list(ast.walk(loop))
        updates = {x.target for x in nodes if isinstance(x, ast.AugAssign)}
        rebound = {name for name, node in flow.assignments(loop) if node not in updates}
        fixed = scope.stores.keys() - rebound - scope.rebound_elsewhere
        if any(isinstance(x, ast.With) for x in nodes):
            fixed = set()
        indexed = {getattr(x.value, "id", "") for x in nodes if isinstance(x, ast.Subscript)}
        self._viewable = flow.Names(fixed & indexed)
        self._updated = self._viewable & flow.writes(loop)
        self.viewed, self.variables = set(self._updated), {}
        self._may_queue = not all(scope.is_pure_call(x) for x in nodes if isinstance(x, ast.Call))

    def leave(self, loop: ast.stmt) -> list[ast.stmt]:
        """Ends it, and returns the statements that must come before it."""
        template = f"try: {_VIEW}\nexcept _lw_NameError: _lw_of_{{0}} = None"
        names, self.viewed = sorted(self.viewed), set()
        self._viewable = self._updated = flow.Names()
        lines = [*map(template.format, names), "_lw_queued = _lw_host.queued"]
        lines += (f"{name} = {value}" for name, value in self.variables.items())
        self.variables = self._outer_variables
        return statements("\n".join(lines), loop)

    def of_statements(
        self, block: Sequence[ast.stmt], rewritten: list[ast.stmt], temporaries: set[str]
    ) -> list[ast.stmt]:
        targets = [to for x in block for to in getattr(x, "targets", ())]
        targets += [x.target for x in block if isinstance(x, ast.AugAssign)]
        names = sorted(flow.writes(*targets) - temporaries)
        step, test = self._new(block, names)
        new_values = (
            f"None if {x} is _lw_of_{x} else {x}" if x in self._updated else x for x in names
        )
        is_open = f"{step} not in _lw_pinned"
        changes = (f"{x} is not _lw_of_{x}" if x in self._updated else "True" for x in names)
        template = (
            f"if {test}:\n if {is_open}: _lw_host.begin({step})\n HOST\n"
            f" if {' or '.join([is_open, *changes])}:\n"
            f"  _lw_host.settle({', '.join([str(step), *new_values])})\n"
            f"elif {self._is_checked(step, block)}: CHECKED\nelse: PLAIN"
        )
        self._targets = names
        versions = self.versions(block)
        if len(versions.get("PLAIN", ())) == len(block):  # else the rules see a division
            versions["PLAIN"] = [*map(self._or_checked, block, versions["PLAIN"])]
        self._targets = ()
        (new,) = statements(template, block[0], HOST=rewritten, **versions)
        new.step_number = step
        return [new, *self._new_views(names, block[0])]

    def _or_checked(self, node: ast.stmt, plain: ast.stmt) -> ast.stmt:
        """`plain`, which starts again in its checked version if an operator meets an `Array`.

        An item of a list, say, may be one although it was a number when the step first ran. That
        needs a statement that has changed nothing by the time that its last operator runs.
        """
        parts = list(flow.walk(node))
        last = node.value if isinstance(node, ast.Expr | ast.Assign) else None
        before_last = [x for x in ast.iter_child_nodes(node) if x is not last]
        if last:
            before_last += ast.iter_child_nodes(last) if isinstance(last, ast.Call) else [last]
        is_repeatable = not self._scope.may_have_effects(*before_last)
        targets = getattr(node, "targets", [])
        early = [x for to in targets for x in flow.walk(to) if isinstance(x, _OPERATIONS)]
        if early and (targets[1:] or hasattr(targets[0], "elts") or isinstance(last, ast.Call)):
            return plain
        if not (is_repeatable and any(isinstance(x, _OPERATIONS) for x in parts)):
            return plain
        outer, self._checks = self._checks, True
        checked, self._checks = self.visit(node), outer
        template = "try: PLAIN\nexcept _lw_TypeError as _lw_error:\n"
        template += " if not _lw_host.lacks_operator(_lw_error): raise\n CHECKED"
        checked = checked if type(checked) is list else [checked]
        return statements(template, node, PLAIN=[plain], CHECKED=checked)[0]

    def _new_views(self, assigned: Sequence[str], at: ast.stmt) -> list[ast.stmt]:
        template = f"if {{0}} is not _lw_of_{{0}}: {_VIEW}"
        return statements("\n".join(template.format(x) for x in assigned if x in self._updated), at)

    def _is_checked(self, step: int, nodes: Sequence[ast.AST]) -> str:
        """The test for running the checked version. Python compiles a constant one away."""
        if any(map(self._needs_check, flow.walk(*nodes))):
            return "True"
        assert self._scope.rules
        return f"_lw_checked[{step}]" if self._scope.rules.has_own_types else "False"

    def versions(self, nodes: Sequence[Any]) -> dict[str, Any]:
        is_checked, outer = self._is_checked(0, nodes), self._checks
        versions: dict[str, Any] = {}
        for name, self._checks in ("PLAIN", False), ("CHECKED", True):
            if is_checked != str(not self._checks):
                made = [*map(self.visit, nodes)]
                versions[name] = [x for new in made for x in (new if type(new) is list else [new])]
                versions[name] = made[0] if isinstance(nodes[0], ast.expr) else versions[name]
        self._checks = outer
        return versions

    def counted(self, node: ast.stmt) -> list[ast.stmt]:
        """The checked version of a statement, in which the `Host` counts each conversion."""
        self._calls_host = True
        checked, self._calls_host = self.versions([node])["CHECKED"], False
        return checked

    def assigning(self, names: Sequence[str]) -> int:
        """The number of a new step, which stands for other code that assigns these variables."""
        return self._new((), names)[0]

    def after(self, names: Sequence[str], at: ast.stmt) -> list[ast.stmt]:
        """The statements that must follow compiled code which has assigned these variables."""
        step = f"_lw_host.begin({self.assigning(names)})"
        settle = statements(f"_lw_host.settle({', '.join([step, *names])})" * bool(names), at)
        return settle + self._new_views(names, at)

    def of_expression(self, node: ast.expr) -> ast.expr:
        is_name = isinstance(node, ast.Name) and node.id not in self._scope.resident_names
        if isinstance(node, ast.Constant) or (is_name and not self._targets):
            return node
        if self._checks and self._scope.resident_names.isdisjoint(flow.reads(node)):
            return self.visit(node)  # that version suits any other value
        step, test = self._new([node], self._targets)
        template = f"_lw_host.settled(_lw_host.begin({step}), HOST) if {test}"
        template += f" else CHECKED if {self._is_checked(step, [node])} else PLAIN"
        new: Any = expression(
            template, node, HOST=self._through_host(node), **self.versions([node])
        )
        new.step_number = step
        return new

    def _new(self, nodes: Sequence[ast.AST], assigned: Sequence[str]) -> tuple[int, str]:
        """The number of a new step, and the test for running it through the `Host`."""
        step, parts = len(self._assigned), list(flow.walk(*nodes))
        self._assigned.append(assigned)
        converted = {
            x.args[0]
            for x in parts
            if isinstance(x, ast.Call)
            and x.args
            and self._scope.resolve(x.func) in (int, float, len)
        }
        for name in {use.id for use in flow.uses(*nodes) if use not in converted}:
            self._reading[name].append(step)
        waits = self._may_queue and any(map(self._is_element, parts))
        return step, f"_lw_slow[{step}]" + " or _lw_queued" * waits

    def _is_element(self, node: ast.AST) -> bool:
        match node:
            case ast.Subscript(ast.Name(name)) if name in self._viewable:
                return not is_sliced(node)
        return False

    def _needs_check(self, node: ast.AST) -> bool:
        """Whether this is an operation that no earlier run can show to be plain."""
        is_operator = isinstance(node, _OPERATIONS)
        if not is_operator or isinstance(getattr(node, "op", None), ast.Not):
            return False
        arms = [
            arm
            for x in ast.iter_child_nodes(node)
            if isinstance(x, ast.IfExp | ast.BoolOp)
            for arm in ((x.body, x.orelse) if isinstance(x, ast.IfExp) else x.values)
        ]
        return not all(isinstance(getattr(arm, "operand", arm), ast.Constant) for arm in arms)

    def divides(self, op: ast.operator, divisor: ast.expr) -> bool:
        """Whether the rules must see this operation, in case its divisor is zero."""
        is_safe = isinstance(divisor, ast.Constant) and divisor.value
        assert self._scope.rules
        return self._scope.rules.has_own_types and isinstance(op, _DIVISIONS) and not is_safe

    def visit_Subscript(self, node: Any) -> Any:
        new: Any = self.generic_visit(node)
        if self._is_element(node):
            self.viewed.add(node.value.id)
            new.value = expression(f"_lw_view_{node.value.id}", node.value)
        return new

    def visit_Call(self, node: ast.Call) -> Any:
        new: Any = self.generic_visit(node)
        new.func = self._helpers.plain_callee(self._scope, node, new.func)
        return new

    def visit_BinOp(self, node: ast.BinOp | ast.UnaryOp | ast.Compare) -> Any:
        new = self.generic_visit(node)
        divides = isinstance(node, ast.BinOp) and self.divides(node.op, node.right)
        match new if self._checks or divides else None:
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op).__name__ in OPERATORS
            ):
                return self._checked(node, op, (left, right), divides)
            case ast.UnaryOp(unary, operand) if not isinstance(unary, ast.Not) and not isinstance(
                operand, ast.Constant
            ):
                template = f"_lw_host.force(_lw_host.operate(None, {type(unary).__name__!r}, X))"
                return expression(template, node, X=operand)
        return new

    visit_UnaryOp = visit_Compare = visit_BinOp

    def _checked(self, node: Any, op: ast.AST, operands: Sequence[ast.expr], divides: bool) -> Any:
        """An operator that is Python's own if its operands turn out to be plain numbers."""
        name, parts = type(op).__name__, dict(zip(("LEFT", "RIGHT"), operands, strict=True))
        symbol, table = OPERATORS[name].symbol, self._table(name, False)
        right = node.comparators[0] if isinstance(node, ast.Compare) else node.right
        if self._scope.is_pythons(node.left) and self._scope.is_pythons(right):
            return expression(f"LEFT {symbol} RIGHT", node, **parts)
        if self._calls_host:
            return expression(f"_lw_host.apply({table}, {name!r}, LEFT, RIGHT)", node, **parts)
        a, b, found = (f"_lw_x{next(self.numbers)}" for _ in range(3))
        for at, constant in enumerate(() if divides else operands):
            if isinstance(constant, ast.Constant) and type(constant.value) in (int, float):
                value = ast.unparse(constant)
                self.variables[b] = f"_lw_host.constants({name!r}, {value}, {at}).get"
                # NumPy is quicker if the wider number, which is the constant, comes first.
                own = (a, found) if at and name not in ("Add", "Mult") else (found, a)
                given = ", ".join((a, value) if at else (value, a))
                template = (
                    f"{own[0]} {symbol} {own[1]}"
                    f" if ({found} := {b}(_lw_type({a} := X))) is not None"
                    f" else _lw_host.apply({table}, {name!r}, {given})"
                )
                return expression(template, node, X=operands[1 - at])
        lookup = f"{table}[_lw_type({a} := LEFT)][_lw_type({b} := RIGHT)]"
        template = f"{found}({a}, {b}) if ({found} := {lookup}) else {a} {symbol} {b}"
        return expression(template, node, **parts)

    def _table(self, name: str, in_place: bool) -> str:
        """The variable that holds `Host.checked` for an operator."""
        variable = f"_lw_{name}{'_in_place' * in_place}"
        self.variables[variable] = f"_lw_host.checked({name!r}, {in_place})"
        return variable

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        new: Any = self.generic_visit(node)
        is_checked = self._checks or self.divides(node.op, node.value)
        is_plain = isinstance(node.target, ast.Attribute) or self._scope.is_pythons(node.target)
        if is_plain or not is_checked:
            return new
        place, first, parts = getattr(new.target, "id", "_lw_holder[_lw_key]"), "", {}
        if isinstance(new.target, ast.Subscript):
            first = "_lw_holder = HOLDER; _lw_key = _lw_host.index[KEY]; "
            parts = {"HOLDER": new.target.value, "KEY": new.target.slice}
        name = type(node.op).__name__
        table, symbol = self._table(name, True), OPERATORS[name].symbol
        template = f"{first}_lw_old = {place}; _lw_new = VALUE; "
        template += f"_lw_own = {table}[_lw_type(_lw_old)][_lw_type(_lw_new)]; {place} = "
        template += f"_lw_own(_lw_old, _lw_new) if _lw_own else _lw_old {symbol} _lw_new"
        return statements(template, node, VALUE=new.value, **parts)

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        return node

    # What may not have run when a step did is a step of its own.

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        arms = map(self.of_expression, (node.body, node.orelse))
        return placed(ast.IfExp(self.visit(node.test), *arms), node)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        values = [self.visit(node.values[0]), *map(self.of_expression, node.values[1:])]
        return placed(ast.BoolOp(node.op, values), node)

    def visit_ListComp(self, node: Any) -> Any:
        hidden = flow.writes(*(clause.target for clause in node.generators))
        outer, was_inside = self._viewable, self._calls_host
        self._calls_host = True  # since `:=` is limited here
        self._viewable -= outer if isinstance(node, ast.GeneratorExp) else hidden  # it runs later
        fields = ("key", "value") if isinstance(node, ast.DictComp) else ("elt",)
        parts = [self.of_expression(getattr(node, field)) for field in fields]
        clauses = [
            ast.comprehension(
                x.target, self.of_expression(x.iter), [*map(self.of_expression, x.ifs)], 0
            )
            for x in node.generators
        ]
        self._viewable, self._calls_host = outer, was_inside
        return placed(type(node)(*parts, clauses), node)

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp
