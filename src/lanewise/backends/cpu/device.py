"""Device `cpu`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lanewise.runtime.backend import Device, Program
from lanewise.runtime.host import HostDevice

if TYPE_CHECKING:
    from lanewise.config import Options
    from lanewise.ir.nodes import Kernel


class CpuDevice(HostDevice):
    backend = "cpu"

    def compile(self, kernel: Kernel, options: Options) -> Program:
        from lanewise.backends.cpu.program import CpuProgram

        return CpuProgram(kernel, options, self.limits)


def find_devices() -> list[Device]:
    return [CpuDevice()]
