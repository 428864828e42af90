"""Data-parallel kernels in Python, at native speed on CPUs and GPUs."""

# Each public name is imported on first use. They are listed in `__init__.pyi`, where type checkers
# and editors see them too.

import re
import sys
from importlib import import_module
from types import ModuleType

with open(f"{__path__[0]}/__init__.pyi", encoding="utf-8") as _stub:
    _HOMES = {
        name: module
        for module, name in re.findall(
            r"^from (\S+) import [(\s]*(\w+) as \2\b", _stub.read(), re.M
        )
    }

__all__ = [name for name in _HOMES if not name.startswith("_") and name not in ("jax", "torch")]


class _Package(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'lanewise' has no attribute {name!r}")
        if _HOMES[name] == __name__:
            value = import_module(f"{__name__}.{name}")
        else:
            value = getattr(import_module(_HOMES[name]), name)
        vars(self)[name] = value
        return value

    def __setattr__(self, name: str, value: object) -> None:
        # Importing the package `lanewise.parallel` must not hide the decorator of that name.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return list(_HOMES)

    def __reduce__(self) -> tuple[object, ...]:  # cloudpickle knows only plain modules
        return import_module, (__name__,)


sys.modules[__name__].__class__ = _Package
