"""One launch: its work-items in order, and the barriers at which they wait for each other."""

from __future__ import annotations

import ast
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from lanewise.backends.python import failures
from lanewise.backends.python.arrays import for_kernel
from lanewise.backends.python.debugger import DebuggerFocus
from lanewise.backends.python.interruption import stop_polling
from lanewise.backends.python.workitem import Body, GroupWorkItem, ItemThreads, Place, RangeWorkItem
from lanewise.errors import CompileError, KernelError
from lanewise.frontend.function import UserFunction
from lanewise.ir.nodes import SUB_GROUP_SIZE, Scope
from lanewise.language import Group, Item, LocalAccessor, NdItem, NdRange, Range
from lanewise.language.memory import unwritten


class PythonRun:
    """Runs one work-item at a time, each up to its next barrier, so a run is repeatable.

    As on the other devices, a work-item that fails lets the rest run on, and the launch then
    raises the error of the first by global id.
    """

    def __init__(
        self, function: Callable[..., Any], space: Range | NdRange, args: Sequence[Any]
    ) -> None:
        self.function, self.space, self.args = UserFunction(function), space, tuple(args)
        self.failure: KernelError | None = None
        self.focus = DebuggerFocus(space.global_range if isinstance(space, NdRange) else space)

    def run(self) -> None:
        with self.focus:
            if isinstance(self.space, NdRange):
                self._run_groups(self.space.global_range, self.space.local_range)
            else:
                self._run_items(self.space)
        if self.failure:
            raise self.failure

    def _run_items(self, size: Range) -> None:
        body = Body(self.function, _for_group(self.args))
        try:
            for at in _ids(size):
                item = RangeWorkItem(Item(size, at), at, body, self.focus)
                item.run()
                self._record(item.id, item.error)
        finally:
            stop_polling()

    def _run_groups(self, size: Range, local: Range) -> None:
        groups = tuple(n // part for n, part in zip(size, local, strict=True))
        with ItemThreads() as threads:
            for group in _ids(groups):
                body, items = Body(self.function, _for_group(self.args)), []
                arrays: dict[Place, np.ndarray] = {}
                for within in _ids(local):
                    at = tuple(g * n + i for g, n, i in zip(group, local, within, strict=True))
                    inner = Item(local, within)
                    item = NdItem(Item(size, at), inner, Group(Item(groups, group), inner))
                    items.append(GroupWorkItem(item, at, body, self.focus, threads, arrays))
                self._run_group(items)

    def _run_group(self, items: list[GroupWorkItem]) -> None:
        sub_groups = [items[i : i + SUB_GROUP_SIZE] for i in range(0, len(items), SUB_GROUP_SIZE)]
        ready = items
        while ready:
            for item in ready:
                item.resume()
                self._record(item.id, item.error)
            ready = [item for team in sub_groups for item in self._release(team, Scope.SUB_GROUP)]
            ready = ready or self._release(items, Scope.GROUP)

    def _release(self, team: list[GroupWorkItem], scope: Scope) -> list[GroupWorkItem]:
        """The members of `team` that may go on from a barrier of this scope, or must fail at it."""
        places = [item.place for item in team if item.waits_for is scope]
        if not places:
            return []
        first = min(places)
        arrived = {at: item for at, item in enumerate(team) if item.waits_at(scope, first)}
        absent = [
            item
            for item in team
            if not item.waits_at(scope, first) and (item.waits_for or self._ran_to_end(item))
        ]
        values = {at: item.offer for at, item in arrived.items()}
        for item in arrived.values():
            item.answer = (
                failures.divergence(scope, len(arrived), len(absent), absent[0].id)
                if absent
                else values
            )
        return list(arrived.values())

    def _ran_to_end(self, item: GroupWorkItem) -> bool:
        """Whether a finished work-item ran to the kernel's end, and so skipped later barriers."""
        return item.error is None and item.last_line in self._last_lines

    @cached_property
    def _last_lines(self) -> Container[int]:
        """The lines that can end the kernel, but for each `return` in a branch or a loop."""
        try:
            definition = self.function.source.definition
        except CompileError:
            return ()  # without the source, treat every return as an early one
        top = definition.body if isinstance(definition.body, list) else []
        early = {
            n.lineno for n in ast.walk(definition) if isinstance(n, ast.Return) and n not in top
        }
        return set(range(definition.lineno, (definition.end_lineno or 0) + 1)) - early

    def _record(self, at: tuple[int, ...], error: BaseException | None) -> None:
        if error is None:
            return
        failure = failures.as_kernel_error(error, at)
        if self.failure is None or at < (self.failure.work_item or ()):
            self.failure = failure


def _ids(size: Sequence[int]) -> Iterator[tuple[int, ...]]:
    return product(*map(range, size)) if all(size) else iter(())


def _for_group(value: Any) -> Any:
    """One group's version of an argument: each LocalAccessor in it becomes a new array."""
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_for_group, value))
    if isinstance(value, LocalAccessor):
        value = unwritten(value.shape, value.dtype)
    return for_kernel(value)
