"""Reads the values that a function captures, and notices when they change."""

from __future__ import annotations

import builtins
from collections.abc import Callable, MappingView
from enum import Enum, EnumMeta
from operator import is_
from types import CellType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend import arrays
from lanewise.frontend.context import Context
from lanewise.frontend.values import (
    INT64,
    Compound,
    Dynamic,
    FrozenList,
    FrozenSet,
    Scalar,
    kind,
    plain_tuple,
    retuple,
)
from lanewise.ir import nodes as ir

_MISSING = object()
# Nobody rebinds the attributes of these, so launches need not look.
_FIXED_TYPES = (Enum, EnumMeta, np.dtype, np.finfo, np.iinfo, str, MappingProxyType)
_FIXED_MODULES = ("builtins", "cmath", "lanewise", "math", "numpy", "operator")


class Watch:
    """Everything outside the kernel that a translation depends on."""

    def __init__(self) -> None:
        self.names: list[tuple[dict[str, Any], str, Any]] = []
        self.cells: list[tuple[CellType, Any]] = []
        self.tests: list[Callable[[], bool]] = []

    def is_current(self) -> bool:
        """Whether translating again would read the same values. Every launch asks."""
        for namespace, name, value in self.names:
            if namespace.get(name, _MISSING) is not value:
                return False
        try:
            for cell, value in self.cells:
                if cell.cell_contents is not value:
                    return False
        except ValueError:  # the variable was deleted
            return False
        for test in self.tests:  # noqa: SIM110 (a generator is slower)
            if not test():
                return False
        return True


class Captures:
    """Turns Python objects into constants of the kernel, and adds them to `watch`."""

    def __init__(self, context: Context) -> None:
        self.context, self.watch = context, Watch()
        self._seen: dict[tuple[int, str], object] = {}
        self._copies: dict[int, object] = {}  # one for each set or dict, so that `is` holds

    def _is_new(self, holder: object, name: str = "") -> bool:
        is_new = (id(holder), name) not in self._seen
        self._seen[id(holder), name] = holder
        return is_new

    def _watch_name(self, namespace: dict[str, Any], name: str) -> Any:
        value, package = namespace.get(name, _MISSING), str(namespace.get("__name__")).split(".")[0]
        if package not in _FIXED_MODULES and self._is_new(namespace, name):
            self.watch.names.append((namespace, name, value))
        return value

    def variable(self, function: FunctionType, name: str) -> Any:
        """The value of a name that `function` does not assign."""
        code, namespace = function.__code__, function.__globals__
        if name in code.co_freevars:
            cell = (function.__closure__ or ())[code.co_freevars.index(name)]
            try:
                value = cell.cell_contents
            except ValueError:
                value = _MISSING
            if self._is_new(cell):
                self.watch.cells.append((cell, value))
        else:
            value = self._watch_name(namespace, name)
            if value is _MISSING:
                value = getattr(builtins, name, _MISSING)
        if value is _MISSING:
            help = "define or import it before the first launch"
            if name.endswith("item"):
                help = "make the work-item the kernel's first parameter, or use `current_item()`"
            raise CompileError(f"`{name}` is not defined", help=help)
        return self.constant(value, name)

    def attribute(self, holder: Any, name: str) -> Any:
        try:
            value = getattr(holder, name)
        except Exception as error:
            raise CompileError(
                f"cannot read `.{name}`: {error}", help="check the name's spelling"
            ) from None
        self._watch_attribute(holder, name, value)
        return self.constant(value, name)

    def has(self, holder: Any, name: str) -> bool:
        try:
            value = getattr(holder, name, _MISSING)
        except Exception:
            return True  # reading it says what is wrong
        self._watch_attribute(holder, name, value)
        return value is not _MISSING

    def _watch_attribute(self, holder: Any, name: str, value: Any) -> None:
        if isinstance(holder, ModuleType) and name in vars(holder):
            self._watch_name(vars(holder), name)
        elif not isinstance(holder, _FIXED_TYPES) and self._is_new(holder, name):
            self.watch.tests.append(lambda: _same(getattr(holder, name, _MISSING), value))

    def function(self, function: FunctionType) -> None:
        """Watches a plain function's code, which IPython's autoreload replaces in place."""
        package = str(function.__module__).partition(".")[0]
        if package not in _FIXED_MODULES and self._is_new(function):
            code, defaults = function.__code__, function.__defaults__
            self.watch.tests.append(
                lambda: function.__code__ is code and function.__defaults__ is defaults
            )

    def constant(self, value: Any, name: str = "table") -> Any:
        """A Python object as a value. A container is copied, and watched for changes."""
        context = self.context
        if value is None or type(value) in (int, float, bool, str) or isinstance(value, Dynamic):
            return value
        if isinstance(value, np.void):
            return self._table(np.asarray(value), name)
        if isinstance(value, np.generic) and not isinstance(value, str):
            number = context.usable(kind(value.dtype))
            parts = np.array([value]).view(number.type.dtype)
            return Scalar(number, *(ir.Const(number.type, part) for part in parts))
        if isinstance(value, np.ndarray):
            return self._table(value, name)
        if type(value) is tuple or (isinstance(value, tuple) and hasattr(value, "_fields")):
            return retuple(plain_tuple(value), [self.constant(item, name) for item in value])
        if isinstance(value, range):
            ends = value.start, value.stop, value.step
            return Compound(range, *(context.fit(end, INT64) for end in ends))
        if isinstance(value, slice):
            return Compound(slice, *self.constant((value.start, value.stop, value.step)))
        if isinstance(value, MappingView):
            self._watch_contents(getattr(value, "mapping", ()))
            return self.constant(tuple(value), name)  # type: ignore[arg-type]
        if isinstance(value, list | set | dict):
            return self._container(value, name)
        return context.dialect.resolve(value)

    def _watch_contents(self, container: Any) -> None:
        is_mapping = isinstance(container, dict | MappingProxyType)

        def contents() -> list[Any]:
            return [*container, *(container.values() if is_mapping else ())]

        before = contents()
        if self._is_new(container):
            self.watch.tests.append(
                lambda: len(now := contents()) == len(before) and all(map(is_, now, before))
            )

    def _container(self, container: list | set | dict, name: str) -> Any:
        self._watch_contents(container)
        if isinstance(container, list):
            return FrozenList(self.constant(item, name) for item in container)
        copy = (
            FrozenSet(container)
            if isinstance(container, set)
            else MappingProxyType(dict(container))
        )
        return self._copies.setdefault(id(container), copy)

    def _table(self, array: np.ndarray, name: str) -> Any:
        if _has_masked(array):
            raise CompileError(
                f"`{name}` has masked elements, and a kernel would not see its mask",
                help="capture its `.filled(value)`, or its `.data` and `.mask` apart",
            )

        def fingerprint() -> object:
            return array.shape, array.dtype, array.nbytes <= arrays.TABLE_LIMIT and array.tobytes()

        if self._is_new(array):
            before = fingerprint()
            self.watch.tests.append(lambda: fingerprint() == before and not _has_masked(array))
        return arrays.table(self.context, array, name)


def _has_masked(array: np.ndarray) -> bool:
    return hasattr(type(array), "mask") and any(np.ma.getmask(array).tobytes())


def _same(now: Any, before: Any) -> bool:
    """A property or a method is a new object at each reading."""
    if now is before:
        return True
    if type(now) is not type(before):
        return False
    if isinstance(now, float | complex | np.generic | tuple):
        return repr(now) == repr(before) and "array(" not in repr(now)
    return isinstance(now, int | str | np.dtype | MethodType | type(len)) and now == before
