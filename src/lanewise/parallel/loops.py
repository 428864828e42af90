"""Checks that a `prange` loop's iterations are independent, and writes it as a kernel."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeGuard

from lanewise.errors import CompileError
from lanewise.frontend import flow
from lanewise.frontend.source import Source
from lanewise.parallel.reductions import LANES, Reduction, Resolve, find_reduction
from lanewise.parallel.syntax import expression, statements, tuple_text

#: The host joins so many totals. Each iteration of a shorter loop has one of its own.
MOST_TOTALS = 1 << 17
#: A shorter inner loop stays a loop, since as a dimension it would leave most lanes idle.
SHORTEST_DIMENSION = 16


class Loop:
    """A `prange` loop that may run in parallel.

    `private` are the variables that no code outside the loop mentions. Where an iteration may read
    one before assigning it, the kernel checks that it has a value.

    Attributes:
        nest: It, and the `prange` loops inside it that can be further dimensions of its launch.
        inputs: The variables that it only reads.
        reductions: The variables that it accumulates into.
        rebound: The variables that it assigns other than by an operator such as `+=`.

    Raises:
        CompileError: If one iteration depends on another through a variable.
    """

    def __init__(
        self,
        node: ast.For,
        source: Source,
        live_after: flow.Names,
        private: flow.Names,
        resolve: Resolve,
        is_prange: Callable[[ast.expr], bool],
    ) -> None:
        self.node, self._source = node, source
        self._check_shape()
        self.counter = ast.unparse(node.target)
        assigned = flow.writes(node.target, *node.body)
        read_first = flow.Liveness(node.body).at_entry & assigned - {self.counter}
        carried, self._may_read_unassigned = read_first - private, bool(read_first & private)
        self.reductions = [self._reduction(name, resolve) for name in sorted(carried)]
        self.inputs = sorted(flow.reads(*node.body) - assigned)
        for name, at in flow.assignments(*node.body):
            if name in live_after - carried - private:
                raise self._refusal(
                    f"`{name}` is assigned in a `prange` loop and used after it, "
                    "and the iterations have no order",
                    at,
                    "store the values in an array, reduce them with `+=`, `*=`, `min` or `max`, "
                    "or give the loop a variable of its own",
                )
        updated = {x.target for x in flow.walk(*node.body) if isinstance(x, ast.AugAssign)}
        self.rebound = {name for name, at in flow.assignments(*node.body) if at not in updated}
        self.nest = [node]
        while len(self.nest) < (2 if self.reductions else 3):
            inner, *others = self.nest[-1].body
            if others or not _is_dimension(inner, assigned, is_prange):
                break
            if flow.Liveness(inner.body).at_entry & flow.writes(*inner.body) - carried:
                break
            self.nest.append(inner)

    def _refusal(self, message: str, at: ast.AST, help: str) -> CompileError:
        return CompileError(message, self._source.span(at), help)

    def _check_shape(self) -> None:
        if not isinstance(self.node.target, ast.Name) or not _bounds(self.node):
            raise self._refusal(
                "a `prange` loop needs one counter, and one to three bounds",
                self.node.iter,
                "write `for i in prange(stop)` or `for i in prange(start, stop, step)`",
            )
        leaving = [node for node in flow.walk(*self.node.body) if isinstance(node, ast.Return)]
        for node in (*_breaks(self.node.body), *leaving):
            raise self._refusal(
                f"`{type(node).__name__.lower()}` cannot leave a `prange` loop, "
                "whose iterations run at the same time",
                node,
                "end one iteration with `continue`, or use `range`",
            )

    def _reduction(self, name: str, resolve: Resolve) -> Reduction:
        found = find_reduction(name, self.node.body, resolve)
        if isinstance(found, Reduction):
            return found
        raise self._refusal(
            f"`{name}` may carry a value from one iteration of a `prange` loop to the next",
            found,
            f"assign `{name}` at the top of each iteration, or only accumulate into it with one "
            "of `+=` and `-=`, `*=`, `min` or `max`; otherwise use `range`",
        )

    def kernel(
        self, name: str, depth: int, arguments: Sequence[str], arrays: Collection[str]
    ) -> ast.FunctionDef:
        """The kernel that runs the outermost `depth` loops of the nest.

        Its parameters are the work-item, each loop's start and step, then `arguments`. With
        reductions there follow the innermost loop's length, the number of its iterations that one
        work-item runs, and for each reduction its start and an array for the work-items' totals.
        Given None for that array, the kernel ends by declaring one of the type that it needs.

        `arrays` are the reductions into arrays. A work-item then takes neighbouring iterations,
        and starts from its row of the totals: in a copy of it, unless the start is None. It
        goes through them with a stride, which is one more parameter after their number.
        """
        loops, body = self.nest[:depth], self.nest[depth - 1].body
        at = self.node.iter
        positions = [f"_lw_item.get_id({axis})" for axis in range(depth)]
        parameters = [f"_lw_{part}{axis}" for axis in range(depth) for part in ("start", "step")]
        parameters += arguments
        if self.reductions:
            body = self._in_own_frame(name, loops) if self._may_read_unassigned else body
            template = (
                "    for _lw_turn in _lw_range(_lw_turns):\n"
                f"        _lw_at = ({positions[-1]} * _lw_turns + _lw_turn) * {LANES}"
                f" + _lw_item.get_id({depth})\n"
                "        if _lw_at < _lw_length:\n"
                "            BODY\n"
            )
            if arrays:
                template = (
                    "    _lw_low = _lw_item.get_id(0) * _lw_turns\n"
                    "    _lw_high = _lw_min(_lw_low + _lw_turns, _lw_length)\n"
                    "    for _lw_turn in _lw_range(_lw_stride):\n"
                    "        for _lw_at in _lw_range(_lw_low + _lw_turn, _lw_high, _lw_stride):\n"
                    "            BODY\n"
                )
            positions[-1] = "_lw_at"
            parameters += ["_lw_length", "_lw_turns", *["_lw_stride"] * bool(arrays)]
            for total, _ in self.reductions:
                parameters += [f"_lw_first_{total}", f"_lw_totals_{total}"]
                if total in arrays:
                    row, is_copied = (
                        f"_lw_totals_{total}[_lw_item.get_id(0)]",
                        f"_lw_first_{total} is not None",
                    )
                    template = f"    {total} = {row}.copy() if {is_copied} else {row}\n{template}"
                    template += f"    if {is_copied}: {row} = {total}\n"
                    continue
                template = f"    {total} = _lw_first_{total}\n{template}"
                template += (
                    f"    if _lw_totals_{total} is None:\n"
                    f"        _lw_private_array(1, _lw_type({total}))\n"
                    "    else:\n"
                    f"        _lw_totals_{total}[_lw_item.get_linear_id()] = {total}\n"
                )
        elif any(isinstance(node, ast.Continue) for node in flow.walk(*body)):
            template = "    for _lw_once in _lw_range(1):\n        BODY"
        else:
            template = "    BODY"
        counters = [_counter(loop, axis, positions[axis]) for axis, loop in enumerate(loops)]
        header = f"def {name}(_lw_item: 'Item', {', '.join(parameters)}):\n"
        return statements(header + template, at, BODY=[*counters, *body])[0]

    def _in_own_frame(self, name: str, loops: Sequence[ast.For]) -> list[ast.stmt]:
        """The body as a call, so that it sees nothing of a work-item's earlier iterations."""
        name = "_lw_iteration" if name in flow.reads(self.node) | flow.writes(self.node) else name
        names = [reduction.name for reduction in self.reductions]
        counters = sorted(flow.writes(*(loop.target for loop in loops)))
        totals, parameters = tuple_text(names), tuple_text(counters + names)
        template = (
            f"def {name}{parameters}:\n"
            "    for _lw_once in _lw_range(1):\n"
            "        BODY\n"
            f"    return {totals}\n"
            f"{totals} = {name}{parameters}"
        )
        return statements(template, self.node.iter, BODY=loops[-1].body)


def _bounds(loop: ast.For) -> list[ast.expr]:
    call: Any = loop.iter
    plain = not call.keywords and not any(isinstance(arg, ast.Starred) for arg in call.args)
    return call.args if plain and len(call.args) <= 3 else []


def _counter(loop: ast.For, axis: int, position: str) -> ast.stmt:
    """Assigns the loop's counter. A literal start or step stays one, for the passes to see."""
    bounds, value = _bounds(loop), expression(position, loop.iter)
    for at, part, operator in (2, "step", "*"), (0, "start", "+"):
        if len(bounds) > max(at, 1):
            literal = isinstance(bounds[at], ast.Constant)
            term = ast.unparse(bounds[at]) if literal else f"_lw_{part}{axis}"
            value = expression(f"VALUE {operator} {term}", loop.iter, VALUE=value)
    return statements("TARGET = VALUE", loop.iter, TARGET=loop.target, VALUE=value)[0]


def _breaks(block: Sequence[ast.AST]) -> Iterator[ast.Break]:
    """The `break` statements that would leave the loop whose body this is."""
    for node in block:
        if isinstance(node, ast.Break):
            yield node
        elif isinstance(node, ast.For | ast.While):
            yield from _breaks(node.orelse)
        else:
            yield from _breaks(list(ast.iter_child_nodes(node)))


def _is_dimension(
    node: ast.stmt, assigned: flow.Names, is_prange: Callable[[ast.expr], bool]
) -> TypeGuard[ast.For]:
    """Whether this inner loop's bounds are the same in every iteration, and safe to find early."""
    if not (isinstance(node, ast.For) and is_prange(node.iter) and not node.orelse):
        return False
    if not isinstance(node.target, ast.Name) or any(_breaks(node.body)):
        return False
    bounds = _bounds(node)
    return bool(bounds) and all(map(is_size, bounds)) and not flow.reads(*bounds) & assigned


def is_size(node: ast.expr) -> bool:
    """Whether this is plain arithmetic on variables and shapes."""
    match node:
        case ast.Name() | ast.Constant():
            return True
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() | ast.Mult(), right=right):
            return is_size(left) and is_size(right)
        case ast.UnaryOp(operand=part) | ast.Attribute(value=part):
            return is_size(part)
        case ast.Call(func=ast.Name(id="len"), args=[ast.Name()]):
            return True
        case ast.Subscript(value=ast.Attribute(attr="shape") as part, slice=ast.Constant()):
            return is_size(part)
    return False
