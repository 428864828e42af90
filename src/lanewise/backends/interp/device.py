"""Device `interp`."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.backends.interp.invocation import Invocation
from lanewise.backends.interp.machine import Machine
from lanewise.config import Options
from lanewise.ir.nodes import Kernel
from lanewise.runtime.backend import Device, Memory, Program
from lanewise.runtime.host import HostDevice


class Interpreter(HostDevice):
    """Runs the front end's IR as it stands, whatever the options."""

    backend = "interp"
    name = "reference interpreter"

    def compile(self, kernel: Kernel, options: Options) -> Program:
        return InterpretedProgram(kernel)


class InterpretedProgram(Program):
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    def run(self, words: bytes, memories: Sequence[Memory | None]) -> None:
        Machine(Invocation(self.kernel, words)).run()


def find_devices() -> list[Device]:
    return [Interpreter()]
