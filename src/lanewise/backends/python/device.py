"""The device. It takes a Python function where the others take IR."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from lanewise.backends.python.launch import Launch
from lanewise.errors import LaunchError
from lanewise.language import NdRange, Range
from lanewise.runtime.backend import Device, Program
from lanewise.runtime.host import HostDevice

if TYPE_CHECKING:
    from lanewise.config import Options
    from lanewise.ir.nodes import Kernel


class PythonDevice(HostDevice):
    backend = "python"
    name = "Plain Python, for debuggers"

    def compile(self, kernel: Kernel, options: Options) -> Program:
        raise LaunchError(
            "device `python` runs the kernel's Python function and compiles nothing",
            help='choose another device, such as "cpu", to see or time compiled code',
        )

    def run_python(
        self, function: Callable[..., Any], space: Range | NdRange, args: Sequence[Any]
    ) -> None:
        """Runs `function` once for each work-item. Arrays in `args` are NumPy's."""
        Launch(function, space, args).run()


def find_devices() -> list[Device]:
    return [PythonDevice()]
