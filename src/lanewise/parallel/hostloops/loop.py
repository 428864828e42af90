"""Runs a serial loop of a parallel function as a kernel, or leaves it to Python."""

from __future__ import annotations

import ast
import threading
from collections.abc import Collection, Hashable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from enum import Enum
from functools import cache, cached_property, lru_cache, partial
from itertools import count, repeat
from time import perf_counter
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from lanewise.errors import (
    CompileError,
    InternalError,
    KernelError,
    LanewiseError,
    ResourceError,
    Span,
)
from lanewise.frontend import flow
from lanewise.frontend.arrayvalues.state import Room
from lanewise.frontend.flattened import ShortList
from lanewise.ir.signature import StaticArg
from lanewise.jit.arguments import pack
from lanewise.jit.kernel import prepare
from lanewise.jit.launch import Launch
from lanewise.jit.variants import Variant
from lanewise.language import Range
from lanewise.parallel import flattening
from lanewise.parallel.expressions import is_array
from lanewise.parallel.flattening import SHORT_LIST, Flattener, WriteBack, joined
from lanewise.parallel.hostloops import classes, failures, pacing, pranges, sizes
from lanewise.parallel.hostloops.counters import MODERATE
from lanewise.parallel.hostloops.heap import NUMPY_GENERATOR, PYTHON_GENERATOR, Heap
from lanewise.parallel.hostloops.kernel import HostLoopKernel
from lanewise.parallel.hostloops.list_uses import ListUses
from lanewise.parallel.hostloops.numbers import SLOT
from lanewise.parallel.hostloops.packed import (
    DictLayout,
    Packed,
    PackedDict,
    PackedList,
    is_slow_to_unpack,
    packed,
    unpacked,
)
from lanewise.parallel.hostloops.plan import LoopPlan
from lanewise.parallel.hostloops.records import HEADER, Layout
from lanewise.parallel.hostloops.results import have_one_layout
from lanewise.parallel.hostloops.vectors import layout_of_vectors
from lanewise.parallel.objects import as_argument, attributes_used
from lanewise.parallel.resident import (
    STAND_INS,
    Bundle,
    Resident,
    arrays_in,
    current,
    for_launch,
    on_host,
    traps_errors,
)
from lanewise.parallel.scope import Scope
from lanewise.runtime.array import Array, allocate
from lanewise.runtime.backend import Device
from lanewise.runtime.devices import get_device
from lanewise.runtime.streams import dispatch

_BRIEF = 3e-6  # seconds; Python runs a loop that takes less in the time that a launch takes
#: Copying takes longer than Python would if a second of compiled code needs so many bytes saved.
_BYTES_PER_SECOND = 1e12
_MANY_BYTES = 1 << 20  # copying fewer never keeps a loop in Python
_BYTES_PER_ITEM = 400  # that could be copied in the time that an item of a list takes
_LONG_TEXT = 1 << 14  # characters
_FIRST_WORDS, _MOST_WORDS = 1 << 20, 1 << 30  # in a row that has never been full, and in the heap
_MOST_FOR_VECTORS = 1 << 21  # words in a row; each element takes one, and none is ever freed
_FIRST_ROOM = 1 << 16  # elements of an array whose size depends on the data
_LONGEST_REST = 1023
_ONE_ITEM = Range(1)
_INT64 = np.dtype(np.int64)
_COLLECTIONS = frozenset((list, dict, set, PackedList, PackedDict))
#: Methods of lists, dicts and sets. They round nothing, so compiled code gives Python's bits.
_EXACT_METHODS = {"append", "pop", "add", "discard", "remove", "get", "items", "keys", "values"}
_JOINED = (np.ndarray, str, bytes)
_WIDE = (int, np.int64)
_STATIC = (type(None), str, Enum, np.dtype, type)
_as_static = lru_cache(256)(StaticArg)  # a launch tells such arguments apart by identity
_APPENDED = StaticArg(Layout())

_InHeap = dict[str, Packed]

#: While `explain` runs a function: what became of each loop, and why.
verdicts: ContextVar[dict[tuple[Span, str, str], None] | None] = ContextVar(
    "verdicts", default=None
)


class _Declined(Exception):
    """The loop stays in Python for these values."""


class _Refused(_Declined):
    """The loop cannot take its inputs in these forms, so `Flattener` may try others."""


class _NeedsRoom(Exception):
    """The loop must start again. The argument is the room for arrays that it needs.

    With no argument, it is the heap that is too narrow.
    """


class HostLoop:
    """A `for` or `while` loop in host code, a statement that calls a recursive function, or a
    summary of a list, such as its sum.

    Attributes:
        inputs: The variables whose values `run` takes.
        outputs: Those that the loop assigns, and that are read after it.
        packable: The outputs that may be left a `Packed`.
        rest: How often a loop around it in Python should now do without `run`, since that declined
            or took longer than Python would.
        in_python: How many calls are running the statement in Python. Deeper ones do so too.
    """

    def __init__(self, node: ast.stmt, scope: Scope) -> None:
        self.span = scope.function.source.span(node)
        self._node, self._scope = node, scope
        assigned = flow.writes(node)
        live = assigned and scope.live_after(node) | scope.reachable_by_name
        self.outputs = sorted(assigned & live)
        self.packable = flow.Names()
        self._lists = ListUses(node, scope)
        self._helpers = scope.helpers_of(node)
        needed = flow.Liveness([*self._helpers, node]).at_entry - {x.name for x in self._helpers}
        needed = needed.union(self.outputs) - scope.literals.keys()
        self.inputs = sorted(x for x in needed if scope.is_variable(x) or scope.is_array(x))
        self._used = cache(lambda at: attributes_used(self.inputs[at], [*self._helpers, node]))
        self._classes_left = cache(
            lambda forms, is_on_gpu: classes.classes_left(
                node, scope, dict(zip(self.inputs, forms, strict=True)), is_on_gpu
            )
        )
        #: Whether a handler or a nested function may see the variables after an exception.
        #: `_kernel` also sets it if the loop is compiled without some branch or handler.
        self._is_watched = scope.is_guarded(node) or not assigned.isdisjoint(scope.shared)
        self._rows, self._columns = 0, 1 << 12  # of the heap
        self._room = _FIRST_ROOM
        self._words = 32  # the most that its results have needed
        self._flattener = Flattener()
        self._refusals: dict[Hashable, LanewiseError] = {}
        self._plans: WeakKeyDictionary[Variant, LoopPlan] = WeakKeyDictionary()
        self.rest = self._skips = self.in_python = 0
        self._why_skipped: tuple[Any, ...] = ()

    @cached_property
    def _pranges(self) -> list[sizes.LoopSize]:
        return sizes.of_pranges(self._node, self._scope)

    @cached_property
    def _is_nested(self) -> bool:
        return self._scope.is_nested(self._node)

    @cached_property
    def _is_simple(self) -> bool:
        """Whether Python and compiled code can only differ in ways that the IR shows."""
        parts = [*flow.walk(self._node)]
        calls = (x for x in parts if isinstance(x, ast.Call))
        return not any(isinstance(x, ast.Pow | ast.MatMult) for x in parts) and all(
            self._scope.is_pure_call(x) or getattr(x.func, "attr", None) in _EXACT_METHODS
            for x in calls
        )

    @cached_property
    def _kernel(self) -> HostLoopKernel | _Declined:
        try:
            own, nodes = {x.name for x in self._helpers}, (*self._helpers, self._node)
            if nested := (self._scope.nested_functions - own) & flow.reads(*nodes):
                raise failures.not_compiled(f"a call of the nested function `{min(nested)}`")
            calls = (x for node in nodes for x in ast.walk(node) if isinstance(x, ast.Call))
            seen = self._scope.read_by_closures & flow.writes(self._node)
            if seen and not all(map(self._scope.is_pure_call, calls)):
                raise failures.not_compiled(f"a call that may read `{min(seen)}` from a closure")
            parts = self._scope, self._node, self.inputs, self.outputs, self._helpers
            kernel = HostLoopKernel(*parts, self._room)
            self._is_watched |= kernel.omits_code
            return kernel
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
                self.note("python", *self._why_skipped)
                return None
            if not STAND_INS.isdisjoint(kinds := {*map(type, values)}):
                values = self._placed(values)
                kinds = {*map(type, values)}
            if has_collections := not kinds.isdisjoint(_COLLECTIONS):
                values = self._packed(values)
            run = partial(self._run, kernel, values, has_collections)
            device, outcome = self._flattener.attempt(run, _Refused)
        except _Declined as reason:
            self.note("python", *reason.args)
            self.rest = min(2 * self.rest + 1, _LONGEST_REST)
            return None
        if verdicts.get() is not None:
            self.note("compiled", f"as one launch on {device}")
        if self._rows and not outcome[0]:
            outcome = False, self._with_collections(values, outcome[1])
        return outcome if device.is_host else self._handed_over(*outcome)

    def _run(
        self, kernel: HostLoopKernel, values: Sequence[Any], has_collections: bool, is_literal: bool
    ) -> tuple[Device, tuple[bool, Any]]:
        arrays: list[Any] = []
        given = [*map(self._argument, values, count(), repeat(arrays), repeat(is_literal))]
        in_heap = self._in_heap(values, given) if has_collections else {}
        device = self._device(values, arrays, in_heap)
        return device, self._launch(kernel, given, device, in_heap)

    def run_if_packed(self, items: Any) -> tuple[bool, Any] | None:
        """As `run`, for a statement whose one input may be a `Packed` that is slow to unpack."""
        return self.run((items,)) if is_slow_to_unpack(items) else None

    def _placed(self, values: Sequence[Any]) -> tuple[Any, ...]:
        """The inputs. A serial loop goes to the host if the program has no Array in it."""
        bundles = {k: x for k, x in zip(self.inputs, values, strict=True) if type(x) is Bundle}
        for name in bundles.keys() - self._lists.read - self._lists.appended:
            if bundles[name].is_private and type(bundles[name].items) is list:
                raise _Declined(f"`{name}` is a list of arrays")  # the loop could hand it on
        opened = tuple(for_launch(values))
        if self._pranges or any(type(x) is not Resident for x in arrays_in(opened)):
            return opened
        items = (x for own in values for x in (own.items if type(own) is Bundle else [own]))
        is_for_host = any(type(current(x)) in (list, np.ndarray) for x in items)
        return on_host(tuple(values)) if is_for_host else opened

    def _with_collections(self, given: Sequence[Any], left: Sequence[Any]) -> list[Any]:
        """The outputs. One stays a `Packed` if its variable allows that, and no other has it."""
        after = dict(zip((*self.inputs, *self.outputs), (*given, *left), strict=True))
        held = [*map(id, after.values())]
        return [
            x if name in self.packable and held.count(id(x)) == 1 else unpacked(x)
            for name, x in zip(self.outputs, left, strict=True)
        ]

    def _handed_over(self, returns: bool, left: Any) -> tuple[bool, Any]:
        """An outcome in which only the variables that may hold a `Resident` get one."""
        if returns:
            return returns, on_host(left)
        return returns, [
            x if type(x) is Resident and name in self._scope.resident_names else on_host(x)
            for name, x in zip(self.outputs, left, strict=True)
        ]

    def _packed(self, values: Sequence[Any]) -> tuple[Any, ...]:
        """The inputs, with a `Packed` for each list, dict and set.

        To copy a long one in each outer trip takes longer than Python would, unless that must
        fetch elements from a GPU.
        """
        for name, value in zip(self.inputs, values, strict=True) if self._is_nested else ():
            is_long = type(value) in _COLLECTIONS and _is_long(value)
            is_copied = is_long and name not in self._lists.appended
            if is_copied and all(x._memory.device.is_host for x in arrays_in(values)):
                raise _Declined(f"`{name}` has many items, which each outer trip would copy")
        return tuple(map(packed, values, repeat(False)))

    def _argument(
        self, value: Any, at: int | None, arrays: list[Any], is_literal: bool = False
    ) -> Any:
        """An input as the kernel takes it. Its arrays are added to `arrays`."""
        cls = type(value)
        if cls in SLOT:
            if cls in _WIDE and not -MODERATE <= value <= MODERATE:
                if at is None or not -(2**63) <= value < 2**63:
                    raise _Declined("an integer has outgrown 64 bits, or nearly")
                return StaticArg(value)
        elif cls is np.ndarray or isinstance(value, Array):
            if not value.ndim or not (value.dtype.type in SLOT or value.dtype.names):
                raise _Declined(f"an array has no dimensions, or the type {value.dtype}")
            arrays.append(value)
        elif cls is PackedList and at is not None:
            return self._list(value, self.inputs[at], arrays, is_literal)
        elif cls in (str, bytes) and at is not None:
            if self._is_nested and len(value) > _LONG_TEXT:
                raise _Declined(f"`{self.inputs[at]}` is long, and each outer trip would copy it")
            return self._flattener.text(self.inputs[at], value, is_literal)
        elif cls is PackedDict and at is not None:
            return self._dict(value, self.inputs[at])
        elif cls is tuple or (isinstance(value, tuple) and hasattr(cls, "_make")):
            for item in value:
                self._argument(item, None, arrays)
        elif cls is ModuleType and at is not None:
            return StaticArg(value)
        elif at is not None and flattening.is_python_or_numba_list(value) and not self._is_nested:
            return joined(self.inputs[at], [*value]) or self._object(value, at, arrays)
        elif not (isinstance(value, _STATIC) or callable(value)):
            return self._object(value, at, arrays)
        return value

    def _object(self, value: Any, at: int | None, arrays: list[Any]) -> Any:
        """Any other input, as a named tuple of the attributes that the loop uses."""
        used = at is not None and not isinstance(value, list | dict | set) and self._used(at)
        if not used or (taken := as_argument(value, used, runs_code=False)) is value:
            name = "a variable holds" if at is None else f"`{self.inputs[at]}` is"
            raise _Declined(f"{name} a {type(value).__name__}")
        return self._argument(taken, None, arrays)

    def _list(self, items: PackedList, name: str, arrays: list[Any], is_literal: bool) -> Any:
        """A list as the kernel takes it: item by item, joined, or as a layout in the heap."""
        if name in self._lists.appended:
            return _APPENDED
        if (
            name in self._lists.changed
            and not items.parts
            and (own := layout_of_vectors(items.real))
        ):
            return _as_static(own)
        items.tighten()
        is_short = not items.parts and len(items) <= SHORT_LIST
        is_itemised = is_short and name in self._lists.read and not items.inner_lists()
        may_join = not items.parts and type(next(iter(items.real), None)) in _JOINED
        may_join = may_join and (not is_itemised or self._flattener.joins(items.real, is_literal))
        if may_join and (whole := joined(name, items.real)):
            return self._argument(whole, None, arrays)
        if is_itemised:
            return ShortList(self._argument(tuple(items.real), None, arrays))
        if (layout := items.layout()) is None:
            raise _Declined(f"`{name}` is a list of other things than numbers, tuples or lists")
        return _as_static(layout)

    def _dict(self, items: PackedDict, name: str) -> Any:
        """A dict or a set as the kernel takes it."""
        flags = 0
        if type(items.real) is set:
            matters = not items.is_private or name in self._lists.ordered
            flags = items.order_flags(matters, name in self._lists.iterated)
        layouts: list[Any] = items.layouts()
        if None in layouts:
            raise _Declined(f"`{name}` holds other things than numbers, tuples or lists")
        return _as_static(DictLayout(tuple(layouts), flags))

    def _in_heap(self, values: Sequence[Any], given: Sequence[Any]) -> dict[str, Packed]:
        """The inputs that are copied to the heap, by name."""
        held = [id(x.real) for x in values if isinstance(x, Packed)]
        found = {
            name: x
            for name, x, taken in zip(self.inputs, values, given, strict=True)
            if isinstance(x, Packed) and type(taken) is StaticArg
        }
        inner = [*map(id, self._expose_inner_lists(found))]
        is_shared = len({*inner, *held}) < len(inner) + len({*held})
        if is_shared or any(held.count(id(x.real)) > 1 for x in found.values()):
            raise _Declined("a list, dict or set has two names")
        longest = max((len(x) for x in values if is_array(x)), default=0)
        self._rows = max(self._rows, len(found))
        self._columns = max(self._columns, min(HEADER + longest, _FIRST_WORDS))
        return found

    def _expose_inner_lists(self, in_heap: _InHeap) -> list[list[Any]]:
        """Unpacks the inputs that hold Python's own lists, which others may see; returns those."""
        found = []
        for name, items in in_heap.items():
            if name not in self._lists.appended and items.inner_lists():
                items.unpacked()
                found += items.inner_lists()  # unpacking may have made more
        return found

    def _python_objects(self, in_heap: _InHeap) -> list[Any]:
        """The lists, dicts and sets that these inputs stand for, and the lists inside them."""
        return [x.real for x in in_heap.values()] + self._expose_inner_lists(in_heap)

    def _device(self, values: Sequence[Any], arrays: Sequence[Any], in_heap: _InHeap) -> Device:
        if dispatch.hooks or dispatch.recorder.get():
            raise _Declined("a graph or a tool is to see each launch")
        if traps_errors():
            raise _Declined("NumPy is set to raise for floating-point errors")
        for array in arrays:
            if type(array) is not np.ndarray:
                device = array._memory.device
                break
        else:
            device = get_device()
            if not self._pranges:
                gpus = in_heap and not arrays and [x.gpu for x in in_heap.values() if x.gpu]
                device = gpus[0] if gpus else device if device.is_host else get_device("cpu")
        if device.backend != "cpu" and (device.is_host or not device.limits.float64):
            raise _Declined(f"{device} does not run host loops")
        if self._pranges:
            if not device.is_host:
                raise _Declined(f"each `prange` loop is a launch on {device}")
            variables = dict(zip(self.inputs, values, strict=True))
            if any(loop.is_large(variables, arrays) for loop in self._pranges):
                raise _Declined("its `prange` loops are large enough to be launches")
        return device

    def _launch(
        self,
        kernel: HostLoopKernel,
        given: Sequence[Any],
        device: Device,
        in_heap: _InHeap,
    ) -> tuple[bool, Any]:
        """Launches the kernel until it has had enough room."""
        while True:
            if self._rows * self._columns > _MOST_WORDS:
                self._columns = 1 << 12
                raise _Declined("its lists are too long")
            new = np.empty if device.is_host else partial(allocate, device=device)
            results = new((self._words,), _INT64)
            words = new((self._rows, self._columns), _INT64) if self._rows else None
            try:
                if outcome := self._attempt(kernel, (results, words, *given), device, in_heap):
                    return outcome
            except _NeedsRoom as need:
                if need.args:
                    kernel = self._with_room(*need.args)
                else:
                    self._columns *= 8

    def _with_room(self, elements: int) -> HostLoopKernel:
        self._room = elements
        vars(self).pop("_kernel", None)
        assert isinstance(self._kernel, HostLoopKernel)
        return self._kernel

    def _attempt(
        self, kernel: HostLoopKernel, args: Any, device: Device, in_heap: _InHeap
    ) -> tuple[bool, Any] | None:
        """None if the kernel needs more room for its results, or more rows."""
        key = (device, pack(args)[0]) if self._refusals else None
        try:
            if key in self._refusals:
                raise self._refusals[key].with_traceback(None)
            task = prepare(kernel, _ONE_ITEM, args, {}, device)
        except InternalError:
            raise
        except LanewiseError as error:
            if vars(error).get("needs_heap"):
                self._rows = 2
                return None
            if not isinstance(error, ResourceError):  # smaller arrays may fit
                self._refusals[device, pack(args)[0]] = error
            if flattening.cost(args) > _MANY_BYTES and not self._scope.is_for_one_prange:
                # Each run would copy them only to be refused.
                self._skips, self._why_skipped = self.rest, (error.message, error.span)
            raise _Refused(error.message, error.span) from None
        launch: Any = task if isinstance(task, Launch) else task.keep
        if (plan := self._plans.get(launch.variant)) is None:
            plan = self._plans[launch.variant] = LoopPlan(launch)
        if plan.long_statements and plan.long_statements.are_in(launch.words):
            raise _Declined(pacing.REASON)
        if plan.words > len(args[0]) or plan.lists.rows > (0 if args[1] is None else len(args[1])):
            self._words, self._rows = max(self._words, plan.words), max(self._rows, plan.lists.rows)
            return None
        if any(x.makes_matrices for x in plan.readers) and not self._scope.is_serial(self._node):
            raise _Declined("only NumPy gives its new arrays their order in memory")
        if task is not launch:  # then it works on copies of some arrays
            given, viewed = plan.arrays(args), (at for x in plan.readers for at in x.viewed)
            if not all(have_one_layout(given[at], launch.arrays[at]) for at in viewed):
                raise _Declined("it leaves a view of an array that is copied to another layout")
        may_capture = in_heap or plan.has_captured_data
        if may_capture and plan.changes_a_capture(args, self._python_objects(in_heap)):
            raise _Declined("it also reaches one of its inputs as a global or captured variable")
        if plan.lists.passes_vectors and self._columns > _MOST_FOR_VECTORS:
            raise _Declined("its lists of arrays are too long")
        if plan.lists.passes_vectors and (reason := plan.why_not_vectors(args, in_heap)):
            raise _Declined(reason)
        if plan.copied_lists and (reason := plan.why_not_copies(args)):
            raise _Refused(reason)
        if NUMPY_GENERATOR not in plan.lists.sources:
            return self._execute(task, launch, plan, args, in_heap)
        with _generator_lock():
            return self._execute(task, launch, plan, args, in_heap)

    def _execute(
        self, task: Any, launch: Launch, plan: LoopPlan, args: Any, in_heap: _InHeap
    ) -> tuple[bool, Any]:
        """Hands the lists and the generator's state to the kernel, runs it, and takes them back."""
        as_arrays = self._as_arrays(plan, args, launch.device) if plan.makes else ()
        heap: Any = self._filled(args[1], plan, in_heap) if plan.lists.sources else None
        write_backs = plan.write_backs(args) if plan.copied_lists else ()
        saved, copied = [], flattening.cost(args) if plan.has_flattened else 0
        may_lose_stream = PYTHON_GENERATOR in plan.lists.sources and threading.active_count() > 1
        for array in plan.at_risk(launch, args, self._is_watched or may_lose_stream):
            saved.append((array, array.copy()))
            copied += array.nbytes
        copied_items = sum(
            len(x.real) * (1 + (type(x) is PackedDict))
            for name, x in in_heap.items()
            if name not in self._lists.appended and not (x.is_private and x.parts)
        )
        try:
            start = perf_counter()
            dispatch.run(task)
            self._weigh(plan, launch, perf_counter() - start, copied, copied_items)
        except KernelError as error:
            exception = failures.python_exception(error)
            is_kernels = pranges.is_in_prange(error.span)
            if (exception or is_kernels) and error.span and not self._is_watched:
                _take_back(heap, in_heap, write_backs)
                if is_kernels or not exception:
                    error.work_item = None
                    raise
                raise failures.raised_at(exception, error.span.chain()[0]) from None
            _restore(saved)
            if vars(error).get("needs_room"):
                raise _NeedsRoom from None
            if elements := Room.to_fit(error):
                raise _NeedsRoom(elements) from None
            reason = f"started again, since {error.message}", error.span
            if self._kernel.omits_code:  # type: ignore[union-attr]
                self._skips, self._why_skipped = self.rest, reason  # each run may get that far
            raise _Declined(*reason) from None
        if may_lose_stream and heap.has_lost_its_stream():
            _restore(saved)
            raise _Declined("started again, since another thread has drawn from `random`")
        if plan.has_captured_data:
            lists = {k: x for k, x in in_heap.items() if type(x.real) is list and not x.is_private}
            saved += [(x, x[:]) for x in self._python_objects(lists)]
            for name, items in lists.items():
                items.update(heap, name)
            if not launch.variant.is_current():
                _restore(saved)
                raise _Declined("started again, since it changes what a function in it captures")
            in_heap = {name: x for name, x in in_heap.items() if name not in lists}
        _take_back(heap, in_heap, write_backs)
        return plan.outcome(args, heap, as_arrays)

    def _as_arrays(self, plan: LoopPlan, args: Any, device: Device) -> Collection[str]:
        """The variables whose new arrays are `Array`s when Python runs the loop."""
        forms = tuple(map(classes.form_of, args[2:]))
        if all(form.is_array is False for form in forms):
            return ()
        # In a helper, a subclass of `Array` may bring operators of its own.
        are_plain = all(type(x) in (Array, Resident) for x in arrays_in(args))
        is_predictable = are_plain or not self._scope.is_helper
        found = self._classes_left(forms, not device.is_host) if is_predictable else {}
        if unknown := [name for name in plan.makes if found.get(name) is None]:
            what = "its result" if classes.RETURNED in unknown else f"`{min(unknown)}`"
            raise _Declined(f"only Python can tell whether {what} is an `Array` or a NumPy array")
        return [name for name in plan.makes if found[name]]

    def _filled(self, words: Any, plan: LoopPlan, in_heap: _InHeap) -> Any:
        if NUMPY_GENERATOR in plan.lists.sources and not _has_mersenne_twister():
            raise _Declined("`np.random` has another bit generator")
        for name, items in in_heap.items():
            is_moved = name in plan.lists.sources and plan.lists.sources[name].is_moved
            if is_moved and not (items.is_private and name in flow.writes(self._node)):
                raise _Declined(f"`{name}` is put in another list, and other code may hold it")
        heap = Heap(words, plan.lists, self._lists.appended)
        try:
            for name, items in in_heap.items():
                if not items.fill(heap, name):
                    raise _NeedsRoom
        except OverflowError:
            raise _Declined("an integer in a list, dict or set has outgrown 64 bits") from None
        return heap

    def _weigh(
        self, plan: LoopPlan, launch: Launch, running: float, copied: int, items: int
    ) -> None:
        """Leaves the next runs to Python if that would have been quicker, with the same bits.

        This run has copied so many bytes of arrays, and so many items of lists, dicts and sets.
        """
        copied += _BYTES_PER_ITEM * items
        is_brief = running < _BRIEF and self._is_simple
        copies_many_bytes = copied > _MANY_BYTES and copied > _BYTES_PER_SECOND * running
        copies_many_items = is_brief and items > SHORT_LIST
        may_skip = not (launch.variant.suits or self._scope.is_for_one_prange)
        is_wasteful = may_skip and (copies_many_bytes or copies_many_items)
        if (is_brief or is_wasteful) and plan.is_exact and launch.device.is_host:
            self.rest = min(2 * self.rest + 1, _LONGEST_REST)
            self._skips = self.rest * is_wasteful
            self._why_skipped = ("copying its inputs takes longer",)
        else:
            self.rest = 0


def _is_long(items: Any) -> bool:
    """Whether a collection has many items, or its inner lists together have."""
    if len(items) > SHORT_LIST:
        return True
    return sum(len(x) for x in packed(items).inner_lists() if type(x) is list) > SHORT_LIST


def _take_back(heap: Heap | None, in_heap: _InHeap, write_backs: Sequence[WriteBack]) -> None:
    for write_back in write_backs:
        write_back.run()
    if heap:
        for name, items in in_heap.items():
            items.update(heap, name)
        heap.update_generators()


def _generator_lock() -> AbstractContextManager[Any]:
    """The lock that each draw from `np.random` takes. It keeps other threads off the stream."""
    return np.random.get_bit_generator().lock  # type: ignore[attr-defined]


def _has_mersenne_twister() -> bool:
    return type(np.random.get_bit_generator()) is np.random.MT19937  # type: ignore[attr-defined]


def _restore(saved: Sequence[tuple[Any, Any]]) -> None:
    for original, copy in saved:
        original[:] = copy
