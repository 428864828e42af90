"""NumPy arrays that a parallel function makes, which stay on its GPU while only kernels use them.

If a function has Arrays on a GPU, `out = np.zeros(n)` gives a `Resident` there. Only the function's
own variables hold one. When anything else is to see it, such as a call or the caller, it is *moved*
to the host with all its views, for good. From then on it stands for the NumPy array.

A tuple or a list that the function makes of such arrays is a `Bundle`, under the same rule.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any
from weakref import WeakSet, ref

import numpy as np
from numpy._core import umath

from lanewise.runtime import layout
from lanewise.runtime.array import Array, allocate, copy_of
from lanewise.runtime.backend import Device
from lanewise.runtime.memory import copying
from lanewise.runtime.streams import dispatch

#: The element types that kernels compute with.
TYPES = {np.dtype(code) for code in "?bhilqBHILQfdFD"}
_LIKES = (np.empty_like, np.zeros_like, np.ones_like, np.full_like)
#: Makers that take the arguments of `np.empty` or `np.empty_like`, and what they fill in.
_FILLS: dict[Any, int | None] = {np.empty: None, np.zeros: 0, np.ones: 1}
_FILLS.update([(np.empty_like, None), (np.zeros_like, 0), (np.ones_like, 1)])
MAKERS = (*_FILLS, np.full_like, np.full, np.arange, np.linspace, np.eye, np.identity, np.array)
_NO_ARRAYS = frozenset((np.ndarray, int, float, bool))
_MOST_ELEMENTS = 32  # that Python reads or writes between two launches, before the array moves


class _Allocation:
    def __init__(self, base: Resident) -> None:
        self.whole = base._as(Array)
        self.base = ref(base)  # the array that owns the memory; all the others are views of it
        self.views: WeakSet[Resident] = WeakSet()
        self.elements = 0


class Resident(Array):
    """Once it has moved, it can still be indexed. Any use of it as an Array then fails."""

    __slots__ = ("_allocation", "moved")
    _allocation: _Allocation
    moved: np.ndarray | None

    def _derived(self, array: Any) -> Resident:
        return adopt(array, self._allocation if array._memory is self._memory else None)

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key) if self.moved is None else self.moved[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.moved is None:
            super().__setitem__(key, value)
        else:
            self.moved[key] = value

    def __len__(self) -> int:
        return super().__len__() if self.moved is None else len(self.moved)

    def __iter__(self) -> Iterator[Any]:
        return iter(on_host(self))

    def __bool__(self) -> bool:
        return bool(on_host(self))

    def is_worth_keeping(self, index: Any) -> bool:
        """Counts a use of `self[index]`. Single elements are quicker to reach on the host."""
        if is_element(self.ndim, index):
            has_ellipsis = type(index) is tuple and any(part is ... for part in index)
            # `a[0, ...]` is an array with no dimensions, which only NumPy can give.
            self._allocation.elements += _MOST_ELEMENTS * has_ellipsis + 1
        return self._allocation.elements <= _MOST_ELEMENTS


class Bundle:
    """Stands for a tuple or a list whose items may be `Resident`s, though never `Bundle`s.

    Attributes:
        is_private: Whether no other code has seen `items`. Once some has, they hold no `Resident`.
    """

    __slots__ = ("is_private", "items")

    def __init__(self, items: Any) -> None:
        self.items, self.is_private = items, True

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, key: Any) -> Any:
        """For code that runs as it is written, and so takes no `Resident`."""
        return on_host(self.items[key]) if type(key) is int else on_host(self)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items[key] = value

    def updated(self, function: Callable[[Any], Any]) -> Any:
        """`items`, once each has been replaced by `function` of it."""
        if type(self.items) is list:
            self.items[:] = map(function, self.items)
        elif self.is_private:
            self.items = tuple.__new__(type(self.items), map(function, self.items))
        return self.items


STAND_INS = frozenset((Resident, Bundle))


def bundled(items: Any) -> Any:
    """What stands for a new tuple or list. A list beside a GPU's array may get `Resident`s yet."""
    is_list = type(items) is list
    needs_one = (type(x) is Resident or (is_list and is_plain_on_gpu(x)) for x in items)
    return Bundle(items) if any(needs_one) else items


def is_element(ndim: int, index: Any) -> bool:
    """Whether a basic index has an integer for every axis, and adds none."""
    parts = index if type(index) is tuple else (index,)
    integers = sum(isinstance(part, int | np.integer) for part in parts)
    return integers >= ndim and not any(part is None for part in parts)


def adopt(array: Array, allocation: _Allocation | None = None) -> Resident:
    """A view of an allocation, or else a new gapless array that nothing else holds."""
    new = array._as(Resident)
    new._allocation, new.moved = allocation or _Allocation(new), None
    new._allocation.views.add(new)
    return new


def current(value: Any) -> Any:
    """What a `Resident` or a `Bundle` that has moved stands for. Anything else is itself."""
    if type(value) is Bundle and not value.is_private:
        return value.items
    return value.moved if type(value) is Resident and value.moved is not None else value


def on_host(value: Any) -> Any:
    """`value`, with NumPy's array for each `Resident` that it is or holds in tuples."""
    if type(value) is Bundle and value.is_private:
        value.updated(on_host)
        value.is_private = False
    if isinstance(value, tuple):
        items = [*map(on_host, value)]
        is_same = all(new is old for new, old in zip(items, value, strict=True))
        return value if is_same else tuple.__new__(type(value), items)
    if type(value) is Resident and value.moved is None:
        whole, views = value._allocation.whole, [*value._allocation.views]
        host, base = outline(whole), value._allocation.base()
        copying.assign(host, whole)
        memory = host if host.base is None else host.base
        for view in views:
            offset, form = view._address - whole._address, (view.dtype, view.shape, view.strides)
            is_base = view is base and form == (host.dtype, host.shape, whole.strides)
            place = (offset, view.strides) if view.size else ()
            view.moved = host if is_base else np.ndarray(view.shape, view.dtype, memory, *place)
            view.moved.flags.writeable = view._writable
            del view._allocation, view._memory, view._words
    return current(value)


def outline(array: Array) -> np.ndarray:
    """An unwritten NumPy array with the shape and type of `array`, and its order of axes."""
    axes = layout.axes_by_stride(array._strides)
    if axes == tuple(range(len(axes))):
        return np.empty(array.shape, array.dtype)
    if axes == tuple(reversed(range(len(axes)))):
        return np.empty(array.shape, array.dtype, "F")
    return np.empty([array.shape[axis] for axis in axes], array.dtype).transpose(np.argsort(axes))


def is_plain_on_gpu(value: Any) -> bool:
    return type(value) in (Array, Resident) and not value._memory.device.is_host


def arrays_in(values: Iterable[Any]) -> Iterator[Array]:
    for value in values:
        if type(value) in _NO_ARRAYS:
            continue
        if isinstance(value, Array):
            yield value
        elif isinstance(value, tuple):
            yield from arrays_in(value)
        elif type(value) is Bundle:
            yield from arrays_in(map(current, value.items))


def traps_errors() -> bool:
    """Whether NumPy is set to raise or to call back for a floating-point error."""
    return _traps(_error_state())


#: Gives an object that NumPy replaces whenever its error state changes, or else a new one.
_error_state = getattr(getattr(umath, "_extobj_contextvar", None), "get", object)


@lru_cache(8)
def _traps(state: object) -> bool:
    return not {"raise", "call", "log"}.isdisjoint(np.geterr().values())


def is_allowed(device: Device) -> bool:
    """Whether work that the program leaves to NumPy may go to this device. No tool must see it."""
    if device.is_host or not device.limits.float64 or device.is_captured() or traps_errors():
        return False
    return not (dispatch.hooks or dispatch.watchers) and dispatch.recorder.get() is None


def home(arguments: Sequence[Any]) -> Device | None:
    """The GPU for the arrays that a call with these arguments makes, if there is one."""
    if _NO_ARRAYS.issuperset(map(type, arguments)):
        return None
    devices = {array._memory.device for array in arrays_in(arguments)}
    return device if len(devices) == 1 and is_allowed(device := devices.pop()) else None


def make(device: Device, maker: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
    """`maker(*args, **options)`, on the device if kernels can use such an array."""
    if maker in _LIKES and args and is_plain_on_gpu(args[0]):
        args = [outline(args[0]), *args[1:]]
    args = on_host(tuple(args))
    is_packed = maker is np.array and len(args) == 1 and hasattr(type(args[0]), "_as_array")
    if is_packed and not options and args[0].gpu is device:  # a list that a loop has left there
        array = args[0]._as_array()
        return maker(*args) if array is None else adopt(array)
    if maker is np.array and not (args and type(args[0]) in (list, tuple)):
        return maker(*args, **options)  # it may be a view, or a copy that the program asks for
    blank = (np.empty_like if maker in _LIKES else np.empty) if maker in _FILLS else maker
    made = blank(*args, **options)
    if not (type(made) is np.ndarray and made.ndim and made.size and made.dtype in TYPES):
        return made if blank is maker else maker(*args, **options)
    if maker not in _FILLS:
        return adopt(copy_of(made, made.dtype, device, "K"))
    array = allocate(made.shape, made.dtype, device, layout.axes_by_stride(made.strides))
    if _FILLS[maker] is not None:
        array.fill(_FILLS[maker])
    return adopt(array)


def for_launch(values: Sequence[Any]) -> Sequence[Any]:
    """The inputs of a loop, with no `Bundle`. Those that cannot stay where they are have moved."""
    if STAND_INS.isdisjoint(map(type, values)):
        return values
    values = [*map(current, values)]
    arrays = [*arrays_in(values)]
    if len({array._memory.device for array in arrays}) > 1:
        return [*map(on_host, values)]
    for array in arrays:
        if type(array) is Resident:
            array._allocation.elements = 0
    return [x.updated(current) if type(x) is Bundle else x for x in values]
