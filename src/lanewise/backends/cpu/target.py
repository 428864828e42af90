"""The CPU as a target of the compiler. The emitter and LLVM are imported only on a cache miss."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lanewise.backends.native import loader
from lanewise.driver.target import Target

if TYPE_CHECKING:
    from lanewise.config import Options
    from lanewise.ir.nodes import Kernel
    from lanewise.passes.pipeline import Stage


class CpuTarget(Target):
    has_vectors = True

    def __init__(self) -> None:
        self.name = loader.identity()

    def stages(self, options: Options) -> list[Stage]:
        from lanewise.backends.cpu.lower import stages
        from lanewise.backends.native.machine import host

        return stages(options, host())

    def generate(self, kernel: Kernel, options: Options) -> dict[str, Any]:
        from lanewise.backends.cpu.plan import make_plan
        from lanewise.backends.cpu.tasks import emit_module
        from lanewise.backends.cpu.traffic import waits
        from lanewise.backends.native.machine import generate, host

        module = emit_module(plan := make_plan(kernel, options, host()))
        return {
            "object": generate(module.text, host(), options.opt > 0, is_serial=plan.width == 1),
            "libm": module.libm,
            "scratch": module.scratch,
            "cost": module.cost,
            "task_shape": plan.task_shape,
            "slowest_dim": (*plan.outer_dims, plan.dim)[0],
            "waits": waits(kernel),
        }

    def describe(self, kernel: Kernel, options: Options) -> Mapping[str, Any]:
        from lanewise.backends.cpu.plan import make_plan
        from lanewise.backends.cpu.tasks import emit_module
        from lanewise.backends.native.machine import generate, host

        text = emit_module(plan := make_plan(kernel, options, host())).text
        return {
            "source": text,
            "assembly": generate(text, host(), options.opt > 0, True, is_serial=plan.width == 1),
            "lanes": kernel.tiling.width,
        }
