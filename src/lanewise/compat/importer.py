"""The import hook that serves our modules under the names that programs ask for."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from lanewise.config import settings

#: The release that each package stands in for.
_VERSIONS = {"numba_dpex": "0.23.0", "dpctl": "0.17.0", "dpnp": "0.15.0", "numba": "0.59.1"}

#: Where each module's names come from: the `__all__` of these modules of ours, or one of their
#: namespaces after a colon. Either may also define `find(name)`, for names made on demand.
_MODULES = {
    "numba_dpex": "dpex older types",
    "numba_dpex.config": "environment:config",
    "numba_dpex.core": "",
    "numba_dpex.core.config": "environment:config",
    "numba_dpex.core.exceptions": "exceptions",
    "numba_dpex.core.types": "types",
    "numba_dpex.core.types.kernel_api": "",
    "numba_dpex.core.types.kernel_api.index_space_ids": "types",
    "numba_dpex.experimental": "dpex",
    "numba_dpex.kernel_api": "kernel_api",
    "numba_dpex.types": "types",
    "dpctl": "sycl",
    "dpctl._sycl_queue_manager": "sycl",
    "dpctl.memory": "memory",
    "dpctl.tensor": "tensor",
    "dpctl.utils": "sycl:utils",
    "dpnp": "dpnp",
    "dpnp.fft": "dpnp:fft",
    "dpnp.linalg": "dpnp:linalg",
    "dpnp.random": "dpnp:random",
    "numba": "numba types:scalars",
    "numba.core": "",
    "numba.core.errors": "numba:errors",
    "numba.core.types": "types:scalars",
    "numba.errors": "numba:errors",
    "numba.types": "types:scalars",
}
_MODULES |= {
    f"numba.cuda{name}": " ".join(f"cuda.{source}" for source in sources.split())
    for name, sources in {
        "": "kernels threads memory atomics warps numeric arrays arguments streams devices ufuncs "
        "refusals names",
        ".api": "arrays streams devices",
        ".args": "arguments",
        ".bf16": "bf16",
        ".cg": "refusals:cg",
        ".config": "names:config",
        ".core": "",
        ".core.config": "names:config",
        ".core.errors": "names:errors",
        ".cudadrv": "",
        ".cudadrv.devicearray": "arrays:devicearray",
        ".cudadrv.devices": "names:contexts",
        ".cudadrv.driver": "names:driver",
        ".cudadrv.error": "names:driver_errors",
        ".dispatcher": "names:dispatcher",
        ".extending": "names:extending",
        ".libdevice": "libdevice",
        ".np": "",
        ".np.numpy_support": "names:numpy_support",
        ".random": "random",
        ".types": "names:numba_types",
        ".vectorizers": "ufuncs:vectorizers",
    }.items()
}

_ADVICE = {
    "numba_dpex": "kernels, device functions and `dpjit` are supported, and the compiler's own "
    "machinery is not; write helpers as `device_func`s, and see generated code with "
    "`kernel.inspect(...)`",
    "dpctl": "use lanewise's own devices, queues and arrays, or NumPy on `asnumpy(x)`",
    "dpnp": "use NumPy on `dpnp.asnumpy(x)`, or write a kernel",
    "numba": "Numba is not installed, and only its scalar types, `prange` and "
    "`errors.TypingError` have stand-ins; install Numba for the rest",
    "numba.cuda": "the documented functions for kernels, arrays, streams and devices are there, "
    "and Numba's compiler and driver are not; write helpers as device functions, and see "
    "generated code with `kernel.inspect(...)`",
}


class _Unchosen(str):
    """The name of the default device, while nobody has chosen one."""


UNCHOSEN = _Unchosen("cpu")


def _package(name: str) -> str:
    """The package of a dotted name. `numba.cuda` counts as one of its own."""
    return "numba.cuda" if f"{name}.".startswith("numba.cuda.") else name.partition(".")[0]


def no_stand_in(name: str) -> str:
    """The message for a dotted name that has no stand-in."""
    return f"lanewise has no stand-in for `{name}`\nhelp: {_ADVICE[_package(name)]}"


class _Finder:
    """Finds and loads the stand-ins for some packages."""

    def __init__(self, *packages: str) -> None:
        self._packages = packages

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: Any = None
    ) -> ModuleSpec | None:
        package = _package(name)
        if package not in self._packages or not _is_ours_or_absent(sys.modules.get(package)):
            return None
        if name in _MODULES:
            return ModuleSpec(name, self, origin="lanewise.compat", is_package=True)  # type: ignore[arg-type]
        if path:  # the program added a folder of its own to the package
            return None
        # `from package import name` ends up here too, and passes on an error that has no `name`.
        raise ModuleNotFoundError(no_stand_in(name))

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sources = [_source(text) for text in _MODULES[module.__name__].split()]
        if module.__name__ == "numba" and is_installed(_CUDA):
            sources.append(_source("cuda.without_numba"))
        names = {name: getattr(source, name) for source in sources for name in _exports(source)}
        finders = [source.find for source in sources if hasattr(source, "find")]

        def find(name: str) -> Any:
            dotted = f"{module.__name__}.{name}"
            if dotted in _MODULES and (dotted != "numba.cuda" or is_installed(_CUDA)):
                return import_module(dotted)
            for finder in () if name.startswith("_") else finders:
                if (found := finder(name)) is not NotImplemented:
                    setattr(module, name, found)
                    return found
            raise AttributeError(no_stand_in(dotted))

        vars(module).update(names, __all__=list(names), __getattr__=find)
        if version := _VERSIONS.get(module.__name__.removesuffix(".tensor")):
            module.__version__ = version + "+lanewise"  # type: ignore[attr-defined]


def _source(text: str) -> Any:
    name, _, part = text.partition(":")
    module = import_module(f"lanewise.compat.{name}")
    return getattr(module, part) if part else module


def _exports(source: Any) -> Sequence[str]:
    return source.__all__ if hasattr(source, "__all__") else list(vars(source))


def _is_ours_or_absent(module: ModuleType | None) -> bool:
    if module is None:
        return True
    return isinstance(getattr(module.__spec__, "loader", None), _Finder)


_SHADOWED = ("numba_dpex", "dpctl", "dpnp")
_FIRST, _LAST = _Finder(*_SHADOWED), _Finder("numba")  # the real Numba is found before the last
_CUDA = _Finder("numba.cuda")


def is_installed(which: _Finder = _FIRST) -> bool:
    return any(finder is which for finder in sys.meta_path)


def refuse_real_packages(names: Sequence[str] = _SHADOWED) -> None:
    for name in names:
        if not _is_ours_or_absent(sys.modules.get(name)):
            raise ImportError(
                f"the real `{name}` is imported already, and cannot be mixed with lanewise's\n"
                "help: call `lanewise.compat.install()` before importing it"
            )


def install() -> None:
    sys.meta_path.insert(0, _FIRST)
    sys.meta_path.append(_LAST)


def install_numba_cuda() -> None:
    if is_installed(_CUDA):
        return
    refuse_real_packages(["numba.cuda"])
    sys.meta_path.insert(0, _CUDA)
    import_module("lanewise.compat.cuda.generated").start_listening()
    if settings.device == UNCHOSEN and not os.environ.get("LANEWISE_DEVICE", "").strip():
        settings.device = UNCHOSEN  # looking for a GPU now would spoil a later fork
