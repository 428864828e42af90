"""Writes the code that offers a loop to be compiled, and runs it in Python if that is declined."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

from lanewise.frontend import flow
from lanewise.parallel.scope import Scope
from lanewise.parallel.syntax import BlockCopier, expression, placed, statements, tuple_text

#: A loop that calls nothing and holds no other is quicker in Python up to so many trips.
_FEW_TRIPS = 31

Block = list[ast.stmt]


class Offers:
    """The loops of one function. Each method takes the statement as the user wrote it.

    Attributes:
        loops: What the code finds in `_lw_loops`: each is a `HostLoop` or an `OutlinedLoop`.
        is_in_loop: Whether the code that is being written is inside a loop in Python.
    """

    def __init__(self, scope: Scope, settle: Callable[[Sequence[str], ast.stmt], Block]) -> None:
        """`settle` gives what must follow a compiled loop that has assigned some variables."""
        self.loops: list[Any] = []
        self.is_in_loop = False
        self._scope, self._settle = scope, settle

    def setup(self) -> list[str]:
        """The lines with which the function must start."""
        return [f"_lw_rest{number} = 0" for number in range(len(self.loops))]

    def loop(
        self, node: Any, new: Any, in_python: Block, before_range: Sequence[ast.stmt] = ()
    ) -> Block:
        """A serial loop. `new` is its rewritten form, which is in `in_python`."""
        number, tests, setup = self._add(node), [], []
        if self._is_over_range(node) and self._does_little(node):
            span, has_step = f"_lw_range{number}", len(node.iter.args) > 2
            setup = [*before_range, *statements(f"{span} = RANGE", node, RANGE=new.iter)]
            new.iter = expression(span, node)
            length = f"{span}.stop - {span}.start"
            tests.append(f"{span}[{_FEW_TRIPS}:]" if has_step else f"{length} > {_FEW_TRIPS}")
        if self.is_in_loop:
            tests.append(f"(_lw_rest{number} := _lw_rest{number} - 1) < 0")
        return setup + self._attempt(number, node, " and ".join(tests) or "True", in_python)

    def loop_of_helper(self, node: Any, new: Any) -> Block:
        """Python may call a helper very often, so a loop that turns out short costs no launch."""
        if isinstance(node, ast.While) and not node.orelse and self._does_little(node):
            number = self._add(node)
            trips, go_on = f"_lw_trips{number}", statements("_lw_is_done = False", node)
            template = (
                f"{trips} = 0\nwhile TEST:\n {trips} += 1\n if {trips} == {_FEW_TRIPS + 1}:\n"
                "  _lw_is_done = True; ATTEMPT\n  if _lw_is_done: break\n BODY"
            )
            attempt = self._attempt(number, node, "True", go_on)
            return statements(template, node, TEST=new.test, ATTEMPT=attempt, BODY=new.body)
        items = getattr(node, "iter", None)
        if isinstance(items, ast.Tuple | ast.List) and self._does_little(node):
            return [new]
        if isinstance(items, ast.Name) and self._does_little(node):
            is_long = f"_lw_length_hint({items.id}) > {_FEW_TRIPS}"
            return self._attempt(self._add(node), node, is_long, [new])
        return self.loop(node, new, [new])

    def recursion(self, node: ast.stmt, in_python: Block) -> Block:
        """A statement with a recursive call."""
        number = self._add(node)
        calls = f"_lw_loops[{number}].in_python"
        counted = statements(
            f"{calls} += 1\ntry: PYTHON\nfinally: {calls} -= 1", node, PYTHON=in_python
        )
        return self._attempt(number, node, f"not {calls}", counted)

    def statement(self, node: ast.stmt, worthwhile: str, in_python: Block) -> Block:
        """A simple statement that is compiled if the test `worthwhile` holds."""
        return self._attempt(self._add(node), node, worthwhile, in_python)

    def summary(self, call: Any, in_python: ast.expr) -> ast.expr:
        """A call such as `sum(items)`. It is compiled if that spares unpacking the items."""
        number = self._add(placed(ast.Return(call), call))
        template = f"(_lw_loops[{number}].run_if_packed(ITEMS) or (True, PYTHON))[1]"
        return expression(template, call, ITEMS=call.args[0], PYTHON=in_python)

    def launch_or_in_order(self, node: ast.For, launch: Block) -> Block:
        """Code that launches a `prange` loop, or runs it as a serial loop if no kernel compiles.

        Its `OutlinedLoop` must be the last of `loops`.
        """
        own = f"_lw_loops[{len(self.loops) - 1}]"
        number = self._add(node, self._scope.without_pranges())
        refuse = statements(f"{own}.refusal = None; raise", node.iter)
        template = (
            f"try:\n if {own}.refusal: raise {own}.refusal\n LAUNCH\n"
            f"except _lw_CompileError as _lw_refusal:\n SERIAL\n {own}.ran_in_order(_lw_refusal)"
        )
        serial = self._attempt(number, node, "True", refuse)
        return statements(template, node.iter, LAUNCH=launch, SERIAL=serial)

    def _add(self, node: ast.stmt, scope: Scope | None = None) -> int:
        """The number of a new `HostLoop`."""
        from lanewise.parallel.hostloops.loop import HostLoop

        self.loops.append(HostLoop(node, scope or self._scope))
        return len(self.loops) - 1

    def _attempt(self, number: int, node: ast.stmt, worthwhile: str, in_python: Block) -> Block:
        """Code that tries a `HostLoop` if the test `worthwhile` holds, or else runs `in_python`."""
        loop = self.loops[number]
        inputs = tuple_text([f"_lw_in_{name}" for name in loop.inputs])
        lines = [
            f"try: _lw_in_{name} = {name}\nexcept _lw_NameError: _lw_in_{name} = _lw_unassigned"
            for name in loop.inputs
        ]
        lines.append(f"_lw_left = _lw_loops[{number}].run({inputs})")
        lines += [f"del {inputs}"] * bool(loop.inputs)
        lines += [f"_lw_rest{number} = _lw_loops[{number}].rest"] * self.is_in_loop
        template = (
            f"_lw_left = None\nif {worthwhile}: ATTEMPT\n"
            "if _lw_left is None: PYTHON\n"
            "elif _lw_left[0]: return _lw_left[1]\n"
            f"else: {tuple_text(loop.outputs)} = _lw_left[1]; _lw_left = None; SETTLE"
        )
        attempt, settle = statements("\n".join(lines), node), self._settle(loop.outputs, node)
        return statements(template, node, ATTEMPT=attempt, PYTHON=in_python, SETTLE=settle)

    def _is_over_range(self, loop: Any) -> bool:
        items = getattr(loop, "iter", None)
        return isinstance(items, ast.Call) and self._scope.resolve(items.func) is range

    def _does_little(self, loop: Any) -> bool:
        """Whether a loop has no other in it, and only cheap calls. Its head may run twice."""
        head = loop.iter if isinstance(loop, ast.For) else loop.test
        return not self._scope.may_have_effects(head) and not any(
            isinstance(x, ast.For | ast.While)
            or (isinstance(x, ast.Call) and not self._scope.is_pure_call(x))
            for x in flow.walk(*loop.body)
        )


def hoist_bounds(scope: Scope) -> ast.FunctionDef:
    """The function's definition, or a new one in which variables hold some `prange` bounds.

    `Offers.launch_or_in_order` may evaluate a loop's bounds twice, so they must have no effects.
    """
    loops = [
        node
        for node in flow.walk(*scope.body)
        if isinstance(node, ast.For)
        and isinstance(node.iter, ast.Call)
        and scope.is_prange(node.iter)
        and scope.may_have_effects(*node.iter.args)
        and scope.may_need_host_code(node)
    ]
    if not loops:
        return scope.definition
    new = copy(scope.definition)
    new.body = _BoundHoister(scope, loops).block(scope.body)
    return new


class _BoundHoister(BlockCopier):
    def __init__(self, scope: Scope, loops: Sequence[ast.For]) -> None:
        self._scope, self._loops = scope, loops

    def block(self, block: Sequence[ast.stmt]) -> Block:
        return [new for node in block for new in self._statement(node)]

    def _statement(self, node: Any) -> Block:
        if node not in self._loops:
            is_prange = isinstance(node, ast.For) and self._scope.is_prange(node.iter)
            is_declaration = isinstance(node, ast.Global | ast.Nonlocal)  # `visit` would drop it
            return [node if is_prange or is_declaration else self.visit(node)]
        new, before = copy(node), []
        new.iter = copy(node.iter)
        new.iter.args = [*node.iter.args]
        for at, bound in enumerate(node.iter.args):
            if not isinstance(bound, ast.Constant | ast.Starred):
                name = f"_lw_bound{self._loops.index(node)}_{at}"
                before += statements(f"{name} = BOUND", bound, BOUND=bound)
                new.iter.args[at] = expression(name, bound)
        return [*before, new]
