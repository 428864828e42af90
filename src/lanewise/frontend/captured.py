"""Turns the Python objects that a kernel captures into its constants.

Arrays and short lists are copied. Any other object stays as it is, and Python evaluates what the
kernel does with it at compile time. Every read goes through the `Recording`, so that a launch
notices a change.
"""

from __future__ import annotations

import builtins
import operator
from collections.abc import Collection
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend import arrays, numba_rules
from lanewise.frontend.context import Context
from lanewise.frontend.replay import PLAIN_TYPES, Recording, is_stable_namespace
from lanewise.frontend.values import (
    INT64,
    Compound,
    Dynamic,
    FrozenList,
    Scalar,
    kind,
    plain_tuple,
    retuple,
)
from lanewise.ir import nodes as ir


class Computed:
    """A captured object that stands for `function()`, which may differ between work-items."""

    def __init__(self, function: Any) -> None:
        self.function = function


class Captures(Recording):
    """The captured values of one translation."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        #: The lists and arrays whose contents have become constants, by their ids.
        self.mutables: dict[int, Any] = {}
        #: Each tuple that was converted, and the result. A long one is converted only once.
        self._tuples: dict[tuple[int, object], tuple[tuple, tuple]] = {}

    def variable(self, function: FunctionType, name: str) -> Any:
        """The value of a name that `function` does not assign."""
        try:
            value = self._look_up(function, name)
        except (KeyError, ValueError):  # an empty cell raises the latter
            help = "define or import it before the first launch"
            if name.endswith("item"):
                help = "make the work-item the kernel's first parameter, or use `current_item()`"
            raise CompileError(f"`{name}` is not defined", help=help) from None
        return self.constant(value, name)

    def _look_up(self, function: FunctionType, name: str) -> Any:
        if name in (free := function.__code__.co_freevars):
            cell = self.read_immutable(getattr, function, "__closure__")[free.index(name)]
            return self.read(getattr, cell, "cell_contents")
        namespace = self.read_immutable(getattr, function, "__globals__")
        if is_stable_namespace(namespace):
            return (namespace if name in namespace else vars(builtins))[name]
        if name not in namespace:
            self.read(operator.contains, namespace, name)  # a new global would hide the builtin
            namespace = vars(builtins)
            if callable(namespace[name]) and self._is_stable(namespace[name]):
                return namespace[name]
        return self.read(operator.getitem, namespace, name)

    def attribute(self, holder: Any, name: str) -> Any:
        """`holder.name`."""
        try:
            value = self.read(getattr, holder, name)
        except Exception as error:
            raise CompileError(
                f"cannot read `.{name}`: {error}", help="check the name's spelling"
            ) from None
        return self.constant(value, name)

    def has(self, holder: Any, name: str) -> bool:
        """`hasattr(holder, name)`."""
        try:
            return self.read(hasattr, holder, name)
        except Exception as error:
            raise CompileError(f"cannot read `.{name}`: {error}", help="fix the property") from None

    def default(self, function: FunctionType, name: str) -> Any:
        """The default of the parameter `name`. Raises `LookupError` if it has none."""
        code = function.__code__
        if name in (positional := code.co_varnames[: code.co_argcount]):
            defaults = self.read(getattr, function, "__defaults__") or ()
            return self.constant(defaults[positional.index(name) - len(positional)], name)
        defaults = self.read(getattr, function, "__kwdefaults__") or {}
        return self.constant(self.read(operator.getitem, defaults, name), name)

    def constant(self, value: Any, name: str = "table") -> Any:
        """A Python object as a value of the kernel. Messages call it `name`."""
        context = self.context
        if type(value) in PLAIN_TYPES or isinstance(value, Dynamic):
            return value
        if isinstance(value, np.ndarray | np.void):
            return self._table(value, name)
        if isinstance(value, np.generic) and not isinstance(value, str):
            number = context.usable(kind(value.dtype))
            parts = np.array([value]).view(number.type.dtype)
            return Scalar(number, *(ir.Const(number.type, part) for part in parts))
        if isinstance(value, tuple):
            if len(plain_tuple(value)) > arrays.TABLE_LIMIT:
                return value  # only an index can reach its items, and converts them then
            return self._tuple(value, name)
        if isinstance(value, list):
            self.mutables[id(value)] = value
        if type(value) is list and not exceeds(value, arrays.UNROLL_LIMIT):
            return FrozenList(self._tuple(self.read(tuple, value), name))
        if isinstance(value, range | slice):
            ends = [self.read_immutable(getattr, value, end) for end in ("start", "stop", "step")]
            if isinstance(value, slice):
                return Compound(slice, *map(self.constant, ends))
            return Compound(range, *(context.fit(end, INT64) for end in ends))
        if isinstance(value, MethodType | BuiltinMethodType) and value.__self__ is not builtins:
            # Joins compare methods, so both parts count even if this one is never called.
            for part in "__self__", "__func__" if isinstance(value, MethodType) else "__name__":
                self.read_immutable(getattr, value, part)
            return value
        value = self.read_immutable(numba_rules.resolve, context.dialect, value)
        return context.call(value.function) if isinstance(value, Computed) else value

    def _tuple(self, value: tuple, name: str) -> tuple:
        key = id(value), self.context.dialect
        if key not in self._tuples:
            items, converted = self.read_immutable(tuple, value), value
            if not PLAIN_TYPES.issuperset(map(type, items)):
                converted = retuple(value, [self.constant(item, name) for item in items])
            self._tuples[key] = value, converted
        return self._tuples[key][1]

    def _table(self, array: Any, name: str) -> Any:
        """A constant copy of a NumPy array or record."""
        if _has_masked(array):
            raise CompileError(
                f"`{name}` has masked elements, and a kernel would not see its mask",
                help="capture its `.filled(value)`, or its `.data` and `.mask` apart",
            )
        index = type(array).__getitem__
        if isinstance(index, FunctionType) and not is_stable_namespace(index.__globals__):
            raise CompileError(
                f"kernels do not support the `__getitem__` of `{type(array).__name__}`",
                help=f"capture `np.asarray({name})`, and index that",
            )
        self.mutables[id(array)] = array
        contents = array.tobytes() if array.nbytes <= arrays.TABLE_LIMIT else None
        self.read(_is_unchanged, array, array.shape, array.dtype, contents)
        return arrays.table(self.context, np.asarray(array), name)


def exceeds(container: Collection[Any], limit: int) -> bool:
    """Whether a container has over `limit` items, counting those of the lists and tuples in it."""
    pending = [container]
    while pending:
        items = pending.pop()
        if (limit := limit - len(items)) < 0:
            return True
        pending += (item for item in items if isinstance(item, list | tuple))
    return False


def _is_unchanged(array: Any, shape: tuple, dtype: np.dtype, contents: bytes | None) -> bool:
    return (
        array.shape == shape
        and array.dtype == dtype
        and (contents is None or array.tobytes() == contents)
        and (type(array) is np.ndarray or not _has_masked(array))
    )


def _has_masked(array: np.ndarray) -> bool:
    return hasattr(type(array), "mask") and any(np.ma.getmask(array).tobytes())
