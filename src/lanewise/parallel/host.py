"""What the operators, calls and stores of a rewritten parallel function do."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import BuiltinFunctionType
from typing import Any, cast
from weakref import ref

import numpy as np

from lanewise.errors import Span
from lanewise.parallel import conversions, on_device, resident
from lanewise.parallel.expressions import (
    Expression,
    apply,
    assign,
    is_array,
    is_basic,
    is_elementwise,
    may_raise,
    value_of,
)
from lanewise.parallel.foreign import call_with_views, is_jitted, is_numpys_writer, written_by
from lanewise.parallel.objects import as_argument, has_hooks, is_plain_record
from lanewise.parallel.operators import OPERATORS, Operator
from lanewise.parallel.resident import (
    STAND_INS,
    TYPES,
    Bundle,
    Resident,
    current,
    is_element,
    traps_errors,
)
from lanewise.parallel.rules import Rules
from lanewise.parallel.steps import StepTable
from lanewise.runtime.array import Array, wrap
from lanewise.runtime.creation import asarray
from lanewise.runtime.devices import get_device
from lanewise.runtime.streams import chaining, dispatch, events

#: On the CPU, NumPy is quicker than a launch for an operator or a function on fewer elements.
_FEW_FOR_OPERATOR, _FEW_FOR_FUNCTION = 1 << 15, 1 << 13
_LAZY, _INTEGERS, _NUMBERS = (Array, Expression), (int, np.integer), Rules.plain_numbers
_SPECIAL = (*_LAZY, np.generic, Bundle)
_STORED = (*_LAZY, int, float, np.number, np.bool_)  # an Array takes these as NumPy does
_ADVANCED = (np.ndarray, Array, list, tuple, range, bool, np.bool_)  # as parts of an index
_MEASURED = (np.ndarray, Resident, Bundle, list, tuple)  # `len` of these needs nothing else done
_REALS = {int, float, *(x.type for x in TYPES if x.kind in "iuf")}
_OPERANDS = {np.ndarray, *_NUMBERS}
_DIVISIONS = ("FloorDiv", "Mod")
_FUNCTIONS = {name: found.function for name, found in OPERATORS.items()}
_COMPARISONS = {name for name, found in OPERATORS.items() if found.compares}


class Host:
    """One call of a parallel function.

    An `Expression` reads its arrays only when it is computed. So the pending ones are computed
    before any of the user's code that might write to an array: a call, a generator or a property.

    Attributes:
        slow: For each of the function's `steps`, whether it must go through this object.
        checked_steps: For each of the others, whether its operators must.
        pinned: The steps that stay slow.
        plain: For each group of steps, whether all of them run as the user wrote them.
    """

    index = np.s_
    is_unwatched = staticmethod(dispatch.is_unwatched)
    queued: Any = False  # once a view is in use, the streams that have work
    # A step compares these counters before and after it runs, to choose its next version.
    _array_events = 0  # operations on arrays that plain Python would do differently
    _number_events = 0  # operations on numbers for which the rules differ from Python's
    _resident_events = 0  # uses of a stand-in that plain Python can do once it has moved

    def __init__(self, rules: Rules, steps: StepTable, arguments: Sequence[Any]) -> None:
        """`arguments` are the call's, if it may make a `Resident`."""
        readers, self._groups, self._groups_of = steps
        self.plain = [False] * len(self._groups)
        self._home = resident.home(arguments) if arguments else None
        self._rules, self._plain, self._readers = rules, rules.plain_numbers, readers
        self._pending: list[ref[Expression]] = []
        self.slow, self.checked_steps = [True] * len(readers), [False] * len(readers)
        self._marks: dict[int, tuple[int, int, int]] = {}
        self.pinned: set[int] = set()
        self._finished: set[int] = set()  # the pinned steps whose readers all do too

    as_argument = staticmethod(as_argument)

    @staticmethod
    def lacks_operator(error: TypeError) -> bool:
        """Whether the code that caught `error` has itself applied an operator to an `Array`."""
        is_own = error.__traceback__ is not None and error.__traceback__.tb_next is None
        return is_own and bool(re.search(r"(operand type|between instances).*'Array'", str(error)))

    def begin(self, step: int) -> int:
        self._marks[step] = self._array_events, self._number_events, self._resident_events
        return step

    def settle(self, step: int, *assigned: Any) -> None:
        """Ends a step, given the values of the variables that it assigns."""
        if step in self.pinned and (
            step in self._finished or not assigned or (assigned[0] is None and not assigned[1:])
        ):
            return
        arrays, numbers, residents = self._marks.get(step, (0, 0, 0))  # a pinned step needs none
        if arrays != self._array_events:
            self.pinned.add(step)
        self.checked_steps[step] |= numbers != self._number_events
        for value, readers in zip(assigned, self._readers[step], strict=True):
            items = value if type(value) is tuple else (value,)
            if not self._are_ordinary(items):
                has_arrays = not self._are_ordinary([x for x in items if type(x) not in _NUMBERS])
                # Each reader is inspected again when it next runs, and then marks its own readers.
                for reader in readers:
                    self.slow[reader] |= has_arrays or not self.checked_steps[reader]
                    self.checked_steps[reader] = True
                    for group in self._groups_of[reader]:
                        self.plain[group] = False
                self.pinned.update(readers if has_arrays else ())
        self.slow[step] = step in self.pinned or residents != self._resident_events
        for group in () if self.slow[step] else self._groups_of[step]:
            self.plain[group] = not any(
                self.slow[x] or self.checked_steps[x] for x in self._groups[group]
            )
        if step in self.pinned and all(map(self.pinned.issuperset, self._readers[step])):
            self._finished.add(step)

    def settled(self, step: int, value: Any) -> Any:
        """Ends a step that is an expression, whose value may go to the variables of a statement."""
        self.settle(step, *[value] * len(self._readers[step]))
        return value

    def elements(self, value: Any) -> Any:
        """What has the same elements as `value`, and is quicker to index if it can be."""
        if type(value) in STAND_INS:
            return current(value)
        if not (isinstance(value, Array) and _has_view(value)):
            return value
        self.queued = events.active
        return value._shared_with_numpy()

    def short_views(self, count: int, *values: Any) -> list[Any] | None:
        """The values with NumPy's views of the Arrays, if plain Python had best compute with them.

        That needs an Array among the first `count`, and no value that is long. Last comes whether
        some value has other rules, so that the operators must be checked.
        """
        views, is_plain = [*map(self.elements, values)], True
        if Resident in map(type, values) or not any(map(operator.is_not, views[:count], values)):
            return None
        for view in views:
            if type(view) is np.ndarray:
                if not view.shape or view.size >= _FEW_FOR_OPERATOR or view.dtype not in TYPES:
                    return None
                is_plain &= view.dtype.type in self._plain
            elif type(view) in _NUMBERS:
                is_plain &= type(view) in self._plain
            else:
                return None
        self._array_events += 1
        return [*views, not is_plain]

    @staticmethod
    def are_floats_on_gpu(arrays: Sequence[tuple[Any, int]], numbers: Sequence[Any]) -> bool:
        """Whether the arrays, each with its number of indices, have floats on one GPU.

        The other values must be real numbers.
        """
        first = arrays[0][0]
        for array, ndim in arrays:
            if type(array) is np.ndarray or not resident.is_plain_on_gpu(current(array)):
                return False
            if not (array.ndim == ndim and array.dtype.char in "fd"):
                return False
            if array.device is not first.device:
                return False
        return _REALS.issuperset(map(type, numbers)) and resident.is_allowed(first.device)

    @staticmethod
    def guards(*values: Any) -> list[Any]:
        """For each value, a class and an object. Its variable must keep having one of the two.

        A number must keep its class, and an array its identity. The other matches nothing.
        """
        return [
            y for x in values for y in ((type(x), object()) if type(x) in _NUMBERS else (None, x))
        ]

    def as_array_like(self, result: Any, *operands: Any) -> Any:
        """A result of NumPy's, as the first Array among the operands would have given it."""
        if type(result) is not np.ndarray:
            return result
        first = next(x for x in operands if isinstance(x, Array))
        array = first._derived(wrap(result, first._memory.device))
        array._in_numpy = result
        return array

    def _are_ordinary(
        self, values: Sequence[Any], few: int = _FEW_FOR_OPERATOR, numbers: Any = None
    ) -> bool:
        """Whether plain Python is the right and the quick way to compute with these."""
        numbers = numbers or self._plain
        for value in values:
            cls = type(value)
            if cls is np.ndarray:
                is_small = value.size < few and value.dtype.type in self._plain
                if not (is_small and _is_for_numpy()):
                    return False
            elif cls not in numbers and isinstance(value, _SPECIAL):
                return False
        return True

    def computed(self, value: Any) -> Any:
        """`value`, which is then no `Expression`."""
        if not isinstance(value, _LAZY):
            return value
        self._array_events += 1
        return value_of(value)

    def moved_to_host(self, value: Any) -> Any:
        """`value`, or if it is a `Resident` or a `Bundle`, what that becomes on the host."""
        if type(value) not in STAND_INS:
            return value
        self._array_events += 1
        if current(value) is value:
            self._compute_pending()
        return resident.on_host(value)

    def unbundled(self, value: Any) -> Any:
        """`value`, which is then no `Bundle`."""
        return self.moved_to_host(value) if type(value) is Bundle else value

    def bundled(self, items: Any, awaits_arrays: bool = False) -> Any:
        """What stands for a tuple or a list that was written out."""
        value = Bundle(items) if awaits_arrays and self._home else resident.bundled(items)
        self._array_events += value is not items
        return value

    def record(self, callee: Any, /, *args: Any, **options: Any) -> Any:
        """A call of what may be the class of a named tuple. The result may be a `Bundle`."""
        if is_plain_record(callee):
            return self.bundled(callee(*args, **options))
        options = {name: self.moved_to_host(x) for name, x in options.items()}
        return self.before_call(callee)(*map(self.moved_to_host, args), **options)

    def parts(self, value: Any) -> Any:
        """What to unpack for `value`, into variables that can hold `Resident`s."""
        if type(value) is not Bundle:
            return self.moved_to_host(value)
        self._array_events += 1
        return value.items

    def each(self, step: int, bundle: Bundle) -> Any:
        """The items for a `for` loop. `step` stands for the assignment of its variable."""
        if bundle.is_private:  # any trip may then bring a `Resident`
            self.settle(self.begin(step), bundle)
        return bundle.items

    def appender(self, holder: Any) -> Callable[[Any], Any]:
        """`holder.append`, which may be given an `Expression` or a `Resident`."""
        if type(holder) is Bundle and type(holder.items) is list:
            self._array_events += 1
            return lambda value: holder.items.append(self._item_for(holder, value))
        return partial(self.call, None, self.moved_to_host(holder).append)

    def _item_for(self, bundle: Bundle, value: Any) -> Any:
        return self.computed(value) if bundle.is_private else self.force(value)

    def force(self, value: Any) -> Any:
        return self.moved_to_host(self.computed(value)) if isinstance(value, _LAZY) else value

    def _colocated(self, operands: Sequence[Any]) -> Sequence[Any]:
        """The operands, without a `Resident` that has moved or that only NumPy can compute with."""
        placed = [x.like if isinstance(x, Expression) else x for x in operands]
        if Resident not in map(type, placed):
            return operands
        self._array_events += 1
        devices = {x._memory.device for x in map(current, placed) if isinstance(x, Array)}
        must_move = len(devices) > 1 or traps_errors()
        return [
            self.force(x) if type(like) is Resident and (must_move or like.moved is not None) else x
            for x, like in zip(operands, placed, strict=True)
        ]

    def uses_gpu(self) -> bool:
        """Whether what the function makes is to stay on a GPU."""
        self._array_events += self._home is not None
        return self._home is not None

    def make(self, maker: Any, /, *args: Any, **options: Any) -> Any:
        """A call that may give a new NumPy array, for a variable that can hold a `Resident`."""
        if not (self._home and any(maker is known for known in resident.MAKERS)):
            return self.before_call(maker)(*map(self.moved_to_host, args), **options)
        self._array_events += 1
        self._compute_pending()
        return resident.make(self._home, maker, [*map(current, args)], options)

    def attribute_holder(self, value: Any, name: str) -> Any:
        """The object from which to read an attribute of `value`."""
        if type(value) is Bundle and name in getattr(value.items, "_fields", ()):
            return self.parts(value)
        if type(value) is Resident and name in on_device.ATTRIBUTES:
            self._array_events += 1
            return current(value)
        return self.moved_to_host(value)

    def method(self, holder: Any, name: str) -> Any:
        """One of `on_device.METHODS`, which is called at once."""
        if type(holder) is Resident or (type(holder) is Array and not hasattr(holder, name)):
            self._array_events += 1
            return partial(self._call_method, holder, name)
        return getattr(holder, name)

    def _call_method(self, holder: Array, name: str, /, *args: Any, **options: Any) -> Any:
        is_sort = name == "sort"
        result = on_device.apply("sorted" if is_sort else name, [current(holder), *args], options)
        if is_sort and result is not NotImplemented:
            return holder.__setitem__(..., result)
        if is_sort and type(holder) is Array:
            return _change_in_numpy(holder, operator.methodcaller(name, *args, **options))
        if result is NotImplemented:
            method = getattr(np.asarray(self.moved_to_host(holder)), name)
            return (self.before_call(method, True) if "out" in options else method)(
                *args, **options
            )
        return result

    def reduce(self, callee: Any, /, *args: Any, **options: Any) -> Any:
        """A call of what may be a function that `on_device` has."""
        name = on_device.function_name(callee, args)
        if name in on_device.SKIP_NANS and _are_floats_for_a_kernel(first := current(args[0])):
            self._array_events += 1
            function, number = on_device.SKIP_NANS[name]
            filled = on_device.without_nans(first, number)
            return self.reduce(function, filled, *args[1:], **options)
        if name and any(isinstance(x, Array) for x in args[:2]):
            self._array_events += 1
            named = {key: current(x) for key, x in options.items()}
            result = on_device.apply(name, [*map(current, args)], named)
            if result is not NotImplemented:
                return result
        options = {key: self.moved_to_host(x) for key, x in options.items()}
        values: Iterator[Any] = map(self.moved_to_host if options else self._argument, args)
        if callee is np.bincount:  # NumPy truncates the floats of anything but its own array
            values = (np.asarray(x) if type(x) is Array else x for x in values)
        return self.before_call(callee, "out" in options)(*values, **options)

    def join(self, callee: Any, parts: Any, /, *args: Any, **options: Any) -> Any:
        """A call of what may be `np.stack` or the like. `parts` may be a `Bundle`."""
        result, items = NotImplemented, parts.items if type(parts) is Bundle else parts
        if on_device.is_join(callee) and type(items) in (tuple, list):
            result = on_device.join(callee, [*map(current, items)], args, options)
        if result is NotImplemented:
            parts = self.moved_to_host(parts)
            return self.computed(
                self.before_call(callee, "out" in options)(parts, *args, **options)
            )
        self._array_events += 1
        return result

    def item(self, container: Any, index: Any) -> Any:
        """`container[index]`. Each of the three may be a `Resident`, and the first a `Bundle`."""
        if type(container) in (Array, Resident) and is_array(index):
            self._array_events += 1
            result = on_device.select(current(container), current(index))
            if result is not NotImplemented:
                return result
        index = self.moved_to_host(index)
        container = self._indexed(container, index)
        if not _needs_numpy_to_index(container, index):
            result = container[index]
            self._resident_events += type(result) is Resident and result.moved is None
            return result
        self._array_events += 1
        return np.asarray(container)[index]

    def target(self, container: Any) -> Any:
        """Stands for `container` in a target, such as one of several, that cannot be a call."""
        return _Target(self, container)

    def _write(self, container: Any, index: Any, value: Any) -> None:
        if not _needs_numpy_to_index(container, index):
            container[index] = value
            return
        self._array_events += 1
        _change_in_numpy(container, operator.methodcaller("__setitem__", index, value))

    def _indexed(self, container: Any, index: Any) -> Any:
        """What to index in place of `container`."""
        if type(container) is Resident and container.moved is None:
            if not (is_basic(index) and container.is_worth_keeping(index)):
                self._compute_pending()
                return resident.on_host(container)
            self._resident_events += 1
        elif type(container) is Bundle:
            if not isinstance(index, _INTEGERS):
                return self.moved_to_host(container)
            return container.items
        elif type(container) is Array:  # a later index may be one that only NumPy takes
            self._array_events += not _has_view(container)
        return current(container)

    def operate(self, span: Span | None, name: str, *operands: Any) -> Any:
        numbers = self._rules.plainly_compared if name in _COMPARISONS else None
        if self._are_ordinary(operands, _FEW_FOR_OPERATOR, numbers) and not _fails(
            name, operands[-1]
        ):
            return _FUNCTIONS[name](*operands)
        found = OPERATORS[name]
        if _NUMBERS.issuperset(map(type, operands)):
            self._number_events += 1
            return self._in_python(found, operands)
        placed = self._colocated(operands if name == "MatMult" else _lists_as_arrays(operands))
        if any(map(operator.is_not, placed, operands)):
            return self.operate(span, name, *placed)
        return self._fuse(span, found.ufunc, operands) or self._in_python(found, operands)

    def repeat(self, span: Span | None, items: list[Any], times: Any) -> Any:
        """`items * times`, for a variable that may hold a `Packed`."""
        from lanewise.parallel.hostloops.packed import repeated

        return repeated(items, times) or self.force(self.operate(span, "Mult", items, times))

    def checked(self, name: str, in_place: bool) -> conversions.ClassTable:
        """An operator on any values, which is quick for numbers and short NumPy arrays."""
        return conversions.by_classes(
            type(self._rules), name, partial(self._on_any, name, in_place)
        )

    def constants(self, name: str, constant: Any, at: int) -> dict[type, Any]:
        return conversions.constants(cast(Any, type(self._rules)), name, constant, at)

    def apply(self, table: conversions.ClassTable, name: str, left: Any, right: Any) -> Any:
        """An operator that `checked` has given. This counts the conversions of numbers too."""
        function = table[type(left)][type(right)]
        self._number_events += function is not None and type(function) is not partial
        return (function or _FUNCTIONS[name])(left, right)

    def events(self) -> int:
        """How many operations there have been that plain Python would do differently."""
        return self._array_events + self._number_events

    def _on_any(self, name: str, in_place: bool, left: Any, right: Any) -> Any:
        a, b, rules = _short_type(left), _short_type(right), cast(Any, type(self._rules))
        if a is not None and b is not None and _is_for_numpy():
            try:
                if with_numpy := conversions.on_arrays(rules, name, in_place, a, b):
                    self._number_events += type(with_numpy) is not BuiltinFunctionType
                    return with_numpy(left, right)
            except OverflowError:
                pass  # a Python integer does not fit
        return self.force((self.update if in_place else self.operate)(None, name, left, right))

    def call(self, span: Span | None, callee: Any, *args: Any) -> Any:
        if callee is len and type(args[0]) in _MEASURED:
            return callee(*args)
        function = np.absolute if callee is abs else getattr(callee, "_in_kernel", callee)
        if is_elementwise(function):
            args = tuple(self._colocated(args))
            is_ordinary = self._are_ordinary(args, _FEW_FOR_FUNCTION, _NUMBERS)
            if not is_ordinary and (fused := self._fuse(span, function, args)):
                return fused
        values = [*map(self._argument, args)]
        if callee is abs and _has_plain_array_operand(values):
            self._array_events += 1
            return _operate_in_numpy(abs, values)
        has_out = isinstance(callee, np.ufunc) and len(args) > callee.nin
        return self.computed(self.before_call(callee, has_out)(*values))

    def call_helper(self, helper: Any, callee: Any, /, *args: Any, **options: Any) -> Any:
        """A call of what may be the function of a `Helper`. The result may be a stand-in."""
        self._array_events += not STAND_INS.isdisjoint(map(type, args))
        values = [*map(current, args if options else map(self.computed, args))]
        arrays = resident.arrays_in((*values, *options.values()))
        if any(type(x) in (Array, Resident) for x in arrays) and (own := helper.for_arrays(callee)):
            self._array_events += 1
            return self.before_call(own)(*values, **options)
        values = [*map(self.moved_to_host, values)]
        return self.before_call(helper.instead_of(callee))(*values, **options)

    def _call_jitted(self, callee: Any, /, *args: Any, **options: Any) -> Any:
        if not any(True for _ in resident.arrays_in((*args, *options.values()))):
            return callee(*args, **options)
        self._array_events += 1
        return call_with_views(callee, *args, **options)

    def _call_writer(self, callee: Any, /, *args: Any, **options: Any) -> Any:
        if Array not in map(type, resident.arrays_in(written_by(callee, args, options))):
            return callee(*args, **options)
        self._array_events += 1
        return call_with_views(callee, *args, **options)

    def _argument(self, value: Any) -> Any:
        if not isinstance(value, _LAZY):
            return self.unbundled(value)
        has_axes = isinstance(value, Array) and value._shape
        return self.moved_to_host(value) if has_axes else self.force(value)

    def before_call(self, callee: Any, has_out: bool = False) -> Any:
        """Returns `callee`, once it is safe to call. `has_out` is whether it will get an `out`."""
        if self._pending and not _leaves_arrays_alone(callee):
            self._compute_pending()
        if chaining.waits.get() and not (_leaves_arrays_alone(callee) or _is_ours(callee)):
            self._array_events += chaining.catch_up()  # it may be a clock, or another library
        if is_numpys_writer(callee, has_out):
            return partial(self._call_writer, callee)
        return partial(self._call_jitted, callee) if is_jitted(callee) else callee

    def before_use(self, value: Any) -> Any:
        """Returns the value of a variable, an attribute or an item, once it is safe to use."""
        if self._pending and _may_run_code(value):
            self._compute_pending()
        return value

    def store(self, value: Any, container: Any, index: Any) -> None:
        if type(container) in (Array, Resident) and is_array(index):
            self._array_events += 1
            value = self.computed(value)
            if on_device.scatter(current(container), current(index), current(value)):
                return
        index = self.moved_to_host(index)
        if type(container) is Bundle:
            items = self._indexed(container, index)
            items[index] = self._item_for(container, value)
            return
        if type(container) is Resident and (
            not (isinstance(value, _STORED) or is_array(value)) or traps_errors()
        ):
            container = self.moved_to_host(container)
        container = self._indexed(container, index)
        if isinstance(value, _LAZY) and is_array(container) and is_basic(index):
            container, value = self._colocated((container, value))
            if not is_element(container.ndim, index):
                view = container[index]
                if (
                    isinstance(value, Expression)
                    and is_array(view)
                    and assign(view, value, "unsafe")
                ):
                    return
                container[index] = self.computed(value)
                return
            container = self.moved_to_host(container)
        self._write(container, index, self.force(value))

    def update(self, span: Span | None, name: str, target: Any, value: Any) -> Any:
        """`target += value`, or another operator."""
        found = OPERATORS[name]
        if type(target) in _NUMBERS and type(value) in _NUMBERS:
            return self.operate(span, name, target, value)
        if type(target) in _NUMBERS and isinstance(value, _LAZY):  # a number is never updated
            return self.force(self.operate(span, name, target, value))
        if is_array(target) or type(target) is Array:
            target, value = _lists_as_arrays((target, value))
        target, value = self._colocated((target, value))
        if self._are_ordinary((target, value)):
            return found.in_place(target, value)
        self._array_events += 1
        if is_array(target) and not self._needs_numpy((target, value)):
            result = apply(found.ufunc, (target, value), self._rules, span)
            if result and assign(target, result, "same_kind"):
                return target
        return self._in_python(found, (target, value), "i")

    def read_item(self, container: Any, index: Any) -> tuple[Any, Any, Any]:
        """The first half of `container[index] += value`, which comes before `value`."""
        return container, index, self.computed(self.item(container, index))

    def update_item(self, span: Span, name: str, item: tuple[Any, Any, Any], value: Any) -> None:
        container, index, old = item
        new = self.update(span, name, old, value)
        container = container if type(container) is Bundle else current(container)
        if is_array(index) or type(container) is Bundle:
            self.store(new, container, index)
        elif not (new is old and is_array(container) and is_array(old) and is_basic(index)):
            self._write(container, index, current(new))

    def _fuse(
        self, span: Span | None, function: Any, operands: tuple[Any, ...]
    ) -> Expression | None:
        self._array_events += 1
        if self._needs_numpy(operands):
            return None
        if fused := apply(function, operands, self._rules, span):
            if may_raise(fused):
                value_of(fused)  # so that the error comes from this line, and only once
            else:
                self._pending = [*(alive for alive in self._pending if alive()), ref(fused)]
        return fused

    def _needs_numpy(self, operands: Sequence[Any]) -> bool:
        """Whether the program has no Array here, and is to hear of floating-point errors."""
        likes = (x.like if isinstance(x, Expression) else x for x in operands)
        has_array = any(isinstance(x, Array) for x in likes)
        return not (has_array or self._rules.has_own_types) and traps_errors()

    def _compute_pending(self) -> None:
        while self._pending:  # newest first: the older ones that are fused into it are then freed
            value_of(self._pending.pop()())

    def _in_python(self, found: Operator, operands: tuple[Any, ...], form: str = "") -> Any:
        function: Callable[..., Any] = getattr(operator, found.special(form))
        values = [*map(value_of, operands)]
        if function is operator.matmul and _is_beyond_numpy(values):
            self._array_events += 1
            return on_device.matmul(*values)
        values = self._rules.scalars(found, [*map(self.moved_to_host, values)])
        if function is not operator.matmul and _has_plain_array_operand(values):
            self._array_events += 1
            return _operate_in_numpy(function, values, in_place=form == "i")
        return function(*values)


class _Target:
    """Turns `target[index] = value` into a call of `Host.store`."""

    def __init__(self, host: Host, container: Any) -> None:
        self._host, self._container = host, container

    def __setitem__(self, index: Any, value: Any) -> None:
        self._host.store(value, self._container, index)


def _is_beyond_numpy(operands: Sequence[Any]) -> bool:
    """Whether they are all plain Arrays, or one is in memory that NumPy cannot reach.

    An operand of any other class, such as a sparse matrix, has its own meaning for `@`.
    """
    arrays = [x for x in operands if type(x) in (Array, Resident)]
    displays = (list, tuple) if Array in map(type, arrays) else ()
    if not all(isinstance(x, Array) or is_array(x) or type(x) in displays for x in operands):
        return False
    return len(arrays) == len(operands) or not all(x.device.is_host for x in arrays)


def _lists_as_arrays(operands: Sequence[Any]) -> Sequence[Any]:
    """As in NumPy, a list, a tuple or a range that meets an `Array` stands for an array."""
    likes = (x.like if isinstance(x, Expression) else x for x in operands)
    if not any(type(x) is Array and x.shape for x in likes):
        return operands
    return [np.asarray(x) if type(x) in (list, tuple, range) and x else x for x in operands]


def _has_view(array: Array) -> bool:
    """Whether plain code may reach its elements through NumPy."""
    is_plain = not (array._key.is_lent or array._dtype.names)
    return is_plain and array._memory.device.is_host and dispatch.is_unwatched()


def _needs_numpy_to_index(container: Any, index: Any) -> bool:
    """Whether this is a plain `Array` with a mask or a list of indices, which it does not take."""
    parts = index if type(index) is tuple else (index,)
    return type(container) is Array and any(isinstance(x, _ADVANCED) for x in parts)


def _change_in_numpy(array: Array, change: Callable[[np.ndarray], None]) -> None:
    """Lets NumPy change an Array in place. One on a GPU is copied to the host and back."""
    if array.device.is_host:
        change(np.asarray(array))
    else:
        change(elements := np.array(array))
        array[...] = elements


def _has_plain_array_operand(operands: Sequence[Any]) -> bool:
    """Whether they are arrays and numbers, and one is a plain `Array`."""
    are_numeric = all(isinstance(x, Array) or type(x) in _OPERANDS for x in operands)
    return are_numeric and Array in map(type, operands)


def _operate_in_numpy(
    function: Callable[..., Any], operands: Sequence[Any], in_place: bool = False
) -> Any:
    """An operator that no kernel does, such as one on float16, or that NumPy is to refuse."""
    first, *rest = operands
    rest = [np.asarray(x) if isinstance(x, Array) else x for x in rest]
    if in_place and isinstance(first, Array):
        _change_in_numpy(first, lambda x: function(x, *rest))
        return first
    result = function(np.asarray(first) if isinstance(first, Array) else first, *rest)
    device = next(x.device for x in operands if type(x) is Array)
    return result if result is first else asarray(result, device=device)


def _fails(name: str, right: Any) -> bool:
    """Whether an operator may raise an error, which must then be ours and name the user's line."""
    if name == "Pow" and type(right) is np.ndarray:
        return right.dtype.kind == "i" and bool((right < 0).any())
    return name in _DIVISIONS and isinstance(right, _INTEGERS) and not right


def _short_type(value: Any) -> Any:
    """The class of a number, the dtype of a short NumPy array, or else None."""
    if type(value) is np.ndarray:
        return value.dtype if value.ndim and value.size < _FEW_FOR_OPERATOR else None
    return type(value) if type(value) in _NUMBERS else None


def _are_floats_for_a_kernel(value: Any) -> bool:
    """Whether this is an array of floats on a GPU, or a long one of NumPy's in C order."""
    if not (is_array(value) and value.size and value.dtype.kind == "f"):
        return False
    if type(value) is np.ndarray:
        return value.size >= _FEW_FOR_OPERATOR and value.flags.c_contiguous and _is_for_numpy()
    return resident.is_plain_on_gpu(value) and resident.is_allowed(value.device)


def _is_for_numpy() -> bool:
    """Whether NumPy may compute at once: on the CPU, with no queue or graph that must know."""
    return not events.active and dispatch.recorder.get() is None and get_device().backend == "cpu"


def _is_ours(callee: Any) -> bool:
    """Whether this is lanewise's own function or a launch, which waits for what it must."""
    module = getattr(getattr(callee, "func", callee), "__module__", None)
    return callee is range or str(module).startswith("lanewise.")


def _leaves_arrays_alone(callee: Any) -> bool:
    if isinstance(callee, BuiltinFunctionType):
        return callee is len or callee.__module__ == "math"
    return isinstance(callee, type) and issubclass(callee, int | float | complex | np.generic)


def _may_run_code(value: Any) -> bool:
    """Whether using `value` other than by calling it may run the user's code."""
    if type(value) is tuple:  # a nested pattern may unpack its items
        return any(map(_may_run_code, value))
    return has_hooks(type(value))  # type: ignore[arg-type]
