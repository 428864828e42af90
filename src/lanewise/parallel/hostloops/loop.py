"""Runs a serial loop of a parallel function as a kernel, or leaves it to Python."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Sequence
from contextvars import ContextVar
from enum import Enum
from functools import cache, cached_property
from itertools import count, repeat
from time import perf_counter
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from lanewise.errors import CompileError, InternalError, KernelError, LanewiseError, Span
from lanewise.frontend import flow
from lanewise.ir.signature import StaticArg
from lanewise.jit.arguments import pack
from lanewise.jit.kernel import prepare
from lanewise.jit.launch import Launch
from lanewise.jit.variants import Variant
from lanewise.language import Range
from lanewise.parallel.hostloops import failures, lists, pranges, sizes
from lanewise.parallel.hostloops.counters import MODERATE
from lanewise.parallel.hostloops.kernel import HostLoopKernel
from lanewise.parallel.hostloops.numbers import SLOT
from lanewise.parallel.hostloops.plan import LoopPlan
from lanewise.parallel.objects import as_argument, attributes_used
from lanewise.parallel.scope import Scope
from lanewise.runtime.array import Array, allocate
from lanewise.runtime.backend import Device
from lanewise.runtime.devices import get_device
from lanewise.runtime.streams import dispatch

_BRIEF = 3e-6  # seconds; Python runs a loop that takes less in the time that a launch takes
#: Copying takes longer than Python would if a second of compiled code needs so many bytes saved.
_BYTES_PER_SECOND = 1e12
_MOST_ITEMS = 1 << 26  # that it makes room for in a list
_LONGEST_REST = 1023
_ONE_ITEM = Range(1)
_INT64 = np.dtype(np.int64)
_STATIC = (type(None), str, Enum, np.dtype, type)

#: While `explain` runs a function: what became of each loop, and why.
verdicts: ContextVar[dict[tuple[Span, str, str], None] | None] = ContextVar(
    "verdicts", default=None
)


class _Declined(Exception):
    """The loop stays in Python for these values."""


class HostLoop:
    """A `for` or `while` loop in host code.

    Attributes:
        inputs: The variables whose values `run` takes.
        outputs: Those that the loop assigns, and that are read after it.
        rest: How often a loop around it in Python should now do without `run`, since that declined
            or took longer than Python would.
    """

    def __init__(self, node: ast.For | ast.While, scope: Scope) -> None:
        self.span = scope.function.source.span(node)
        self._node, self._scope = node, scope
        assigned = flow.writes(node)
        self.outputs = sorted(assigned & (scope.live_after(node) | scope.inspected))
        needed = flow.Liveness([node]).at_entry.union(self.outputs) - scope.literals.keys()
        self.inputs = sorted(x for x in needed if scope.is_variable(x) or scope.is_array(x))
        self._used = cache(lambda at: attributes_used(self.inputs[at], [node]))
        #: Whether a handler or a nested function may see the variables after an exception.
        self._is_watched = scope.is_guarded(node) or not assigned.isdisjoint(scope.shared)
        self._items = 1 << 12  # that there is room to append to each list
        self._words = 32  # the most that its results have needed
        self._refusals: dict[Hashable, LanewiseError] = {}
        self._plans: WeakKeyDictionary[Variant, LoopPlan] = WeakKeyDictionary()
        self.rest = self._skips = 0

    @cached_property
    def _pranges(self) -> list[sizes.LoopSize]:
        return sizes.of_pranges(self._node, self._scope)

    @cached_property
    def _lists(self) -> lists.ListUses:
        return lists.ListUses(self._node, self._scope)

    @cached_property
    def _appended(self) -> dict[int, int]:
        """`ListUses.appended`, by the place among the inputs."""
        return {self.inputs.index(name): arity for name, arity in self._lists.appended.items()}

    @cached_property
    def _is_simple(self) -> bool:
        """Whether Python and compiled code can only differ in ways that the IR shows."""
        return not any(
            isinstance(x, ast.Pow | ast.MatMult)
            or (isinstance(x, ast.Call) and not self._scope.is_pure_call(x))
            for x in flow.walk(self._node)
        )

    @cached_property
    def _kernel(self) -> HostLoopKernel | _Declined:
        try:
            if nested := self._scope.nested_functions & flow.reads(self._node):
                raise failures.not_compiled(f"a call of the nested function `{min(nested)}`")
            calls = (x for x in flow.walk(self._node) if isinstance(x, ast.Call))
            seen = self._scope.enclosed & flow.writes(self._node)
            if seen and not all(map(self._scope.is_pure_call, calls)):
                raise failures.not_compiled(f"a call that may read `{min(seen)}` from a closure")
            return HostLoopKernel(
                self._scope, self._node, self.inputs, self.outputs, self._lists.appended
            )
        except CompileError as error:
            return _Declined(error.message, error.span)
        except SyntaxError:
            return _Declined("its `else` leaves an outer loop")

    def note(self, kind: str, text: str, span: Span | None = None) -> None:
        if (found := verdicts.get()) is not None:
            place = span.chain()[0] if span else self.span
            where = f" (line {place.line})" if place[:2] != self.span[:2] else ""
            found[self.span, kind, text + where] = None

    def run(self, values: tuple[Any, ...]) -> tuple[bool, Any] | None:
        """Whether the function returns, and its result or else the values of `outputs`.

        The result is None if Python must run the loop. Nothing has changed in that case.
        """
        try:
            if isinstance(kernel := self._kernel, _Declined):
                raise _Declined(*kernel.args)
            if self._skips > 0:
                self._skips -= 1
                self.note("python", "copying its arrays, to start again from, takes longer")
                return None
            arrays: list[Any] = []
            given = [*map(self._argument, values, count(), repeat(arrays))]
            device = self._device(values, arrays)
            if self._appended:
                outcome = self._launch_with_lists(kernel, values, given, device)
            else:
                outcome = self._launch(kernel, given, device)
        except _Declined as reason:
            self.note("python", *reason.args)
            self.rest = min(2 * self.rest + 1, _LONGEST_REST)
            return None
        if verdicts.get() is not None:
            self.note("compiled", f"as one launch on {device}")
        return outcome

    def _argument(self, value: Any, at: int | None, arrays: list[Any]) -> Any:
        """An input as the kernel takes it. Its arrays are added to `arrays`."""
        cls = type(value)
        if at in self._appended:
            if cls is not list:
                raise _Declined(f"`{self.inputs[at]}` is a {cls.__name__}")
        elif cls is list and at is not None and self.inputs[at] in self._lists.read:
            if len(value) > lists.LONGEST_READ:
                raise _Declined(f"`{self.inputs[at]}` is a list of over {lists.LONGEST_READ} items")
            return self._argument(tuple(value), None, arrays)
        elif cls in SLOT:
            if cls in (int, np.int64) and not -MODERATE <= value <= MODERATE:
                if at is None or not -(2**63) <= value < 2**63:
                    raise _Declined("an integer has outgrown 64 bits, or nearly")
                return StaticArg(value)
        elif cls is np.ndarray or isinstance(value, Array):
            if not value.shape or not (value.dtype.type in SLOT or value.dtype.names):
                raise _Declined(f"an array has no dimensions, or the type {value.dtype}")
            arrays.append(value)
        elif cls is tuple or (isinstance(value, tuple) and hasattr(cls, "_make")):
            for item in value:
                self._argument(item, None, arrays)
        elif cls is ModuleType and at is not None:
            return StaticArg(value)
        elif not (isinstance(value, _STATIC) or callable(value)):
            used = at is not None and not isinstance(value, list | dict | set) and self._used(at)
            if not used or (taken := as_argument(value, used, runs_code=False)) is value:
                name = "a variable holds" if at is None else f"`{self.inputs[at]}` is"
                raise _Declined(f"{name} a {cls.__name__}")
            return self._argument(taken, None, arrays)
        return value

    def _device(self, values: Sequence[Any], arrays: Sequence[Any]) -> Device:
        if dispatch.hooks or dispatch.recorder.get():
            raise _Declined("a graph or a tool is to see each launch")
        if "raise" in np.geterr().values():
            raise _Declined("NumPy is set to raise for floating-point errors")
        device = default = get_device()
        placed = [array._memory.device for array in arrays if type(array) is not np.ndarray]
        if placed:
            device = placed[0]
        elif not default.is_host and not self._pranges:
            device = get_device("cpu")
        if device.backend != "cpu" and (device.is_host or not device.limits.float64):
            raise _Declined(f"{device} does not run host loops")
        if self._pranges:
            if not device.is_host:
                raise _Declined(f"each `prange` loop is a launch on {device}")
            variables = dict(zip(self.inputs, values, strict=True))
            if any(loop.is_large(variables, arrays) for loop in self._pranges):
                raise _Declined("its `prange` loops are large enough to be launches")
        return device

    def _launch_with_lists(
        self, kernel: HostLoopKernel, values: Sequence[Any], given: list[Any], device: Device
    ) -> tuple[bool, Any]:
        appended = [values[at] for at in self._appended]
        if not device.is_host or sum(x is y for x in appended for y in values) > len(appended):
            raise _Declined("it appends to a list on a GPU, or to one that has two names")
        self._items = max([self._items, *(len(x) for x in values if type(x) is np.ndarray)])
        while True:
            for at, arity in self._appended.items():
                given[at] = lists.room_for(values[at], arity, self._items)
            rooms = [given[at] for at in self._appended]
            try:
                return self._launch(kernel, given, device, rooms)
            except _Declined as reason:
                rooms.clear()  # nothing has happened
                if not reason.args[0].endswith(lists.FULL) or self._items > _MOST_ITEMS:
                    raise
                self._items *= 8
            finally:
                for (at, arity), words in zip(self._appended.items(), rooms, strict=False):
                    lists.extend(values[at], arity, words)

    def _launch(
        self,
        kernel: HostLoopKernel,
        given: Sequence[Any],
        device: Device,
        scratch: Sequence[Any] = (),
    ) -> tuple[bool, Any]:
        room = (self._words,), _INT64
        args: Any = np.empty(*room) if device.is_host else allocate(*room, device), *given
        key = (device, pack(args)[0]) if self._refusals else None
        try:
            if key in self._refusals:
                raise self._refusals[key].with_traceback(None)
            task = prepare(kernel, _ONE_ITEM, args, {}, device)
        except InternalError:
            raise
        except LanewiseError as error:
            self._refusals[device, pack(args)[0]] = error
            raise _Declined(error.message, error.span) from None
        launch: Any = task if isinstance(task, Launch) else task.keep
        if (plan := self._plans.get(launch.variant)) is None:
            plan = self._plans[launch.variant] = LoopPlan(launch)
        if plan.words > len(args[0]):
            self._words = plan.words
            return self._launch(kernel, given, device, scratch)
        if plan.has_parallel_work and not device.is_host:
            raise _Declined(f"its array statements are launches on {device}")
        at_risk = plan.at_risk(launch, args, self._is_watched)
        saved = [(x, x.copy()) for x in at_risk if not any(x is words for words in scratch)]
        try:
            start = perf_counter()
            dispatch.run(task)
            self._weigh(plan, launch, perf_counter() - start, sum(x.nbytes for x, _ in saved))
            if plan.has_tables and not launch.variant.is_current():
                raise KernelError("the loop changes an array that a function in it captures")
        except KernelError as error:
            if not self._is_watched:
                if pranges.is_in_prange(error.span):
                    error.work_item = None
                    raise
                if (exception := failures.python_exception(error)) and error.span:
                    raise failures.raised_at(exception, error.span.chain()[0]) from None
            for array, copy in saved:
                array[...] = copy
            raise _Declined(f"started again, since {error.message}", error.span) from None
        return plan.outcome(launch, args)

    def _weigh(self, plan: LoopPlan, launch: Launch, running: float, copied: int) -> None:
        """Leaves the next runs to Python if that would have been quicker, with the same bits."""
        is_brief = running < _BRIEF and self._is_simple
        is_wasteful = (
            copied > max(_BYTES_PER_SECOND * running, 1 << 20) and not launch.variant.suits
        )
        if (is_brief or is_wasteful) and plan.is_exact and launch.device.is_host:
            self.rest = min(2 * self.rest + 1, _LONGEST_REST)
            self._skips = self.rest * is_wasteful
        else:
            self.rest = 0
