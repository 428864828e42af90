"""Data-parallel kernels in Python, at native speed on CPUs and GPUs."""

# Each public name is imported on first use. They are listed in `__init__.pyi`, where type checkers
# and editors see them too.

import os as _os
import sys as _sys


def _read_exports():
    with open(_os.path.join(_os.path.dirname(__file__), "__init__.pyi"), encoding="utf-8") as stub:
        lines = [line.partition("#")[0] for line in stub]
    text = "".join(lines).replace("(", " ").replace(")", " ").replace(",", " ")
    statements = [statement.split() for statement in f" {text}".replace("\n", " ").split(" from ")]
    return {name: (module, original) for module, _, original, _, name in statements[1:]}


_EXPORTS = _read_exports()
__all__ = [name for name in _EXPORTS if not name.startswith("_")]


class _Package(type(_sys)):
    def __getattr__(self, name):
        if name not in _EXPORTS:
            raise AttributeError(
                f"module 'lanewise' has no attribute {name!r}", name=name, obj=self
            )
        from importlib import import_module

        module, original = _EXPORTS[name]
        if module == __name__:
            value = import_module(f"{module}.{original}")
        else:
            value = getattr(import_module(module), original)
        vars(self)[name] = value
        return value

    def __setattr__(self, name, value):
        # Importing the package `lanewise.parallel` must not hide the decorator of that name.
        if not (name in _EXPORTS and isinstance(value, type(_sys))):
            super().__setattr__(name, value)

    def __dir__(self):
        return list(_EXPORTS)


_sys.modules[__name__].__class__ = _Package
