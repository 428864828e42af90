"""The host CPU, and LLVM's part: from text to an object file."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from lanewise.errors import InternalError

#: On x86-64 Linux, `loader` links the code without LLVM, and needs it in this form.
_POSITION_INDEPENDENT: dict[str, Any] = {"reloc": "pic", "codemodel": "small"}


class Processor(NamedTuple):
    triple: str
    cpu: str
    features: str

    def has(self, feature: str) -> bool:
        return f"+{feature}," in self.features + ","

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def lanes(self) -> int:
        """How many 32-bit numbers a vector register holds."""
        return 16 if self.has("avx512f") else 8 if self.has("avx2") else 4

    @property
    def has_mask_registers(self) -> bool:
        return self.has("avx512bw")

    def has_masked_access(self, size: int) -> bool:
        """Whether elements of `size` bytes can be loaded and stored under a mask."""
        return self.has_mask_registers or (self.has("avx") and size >= 4)

    def gathers_well(self, size: int, is_rare: bool) -> bool:
        """Whether to leave a gather of such elements to LLVM, which is clumsy with no instruction.

        On x86 there is none for small elements, and AMD's is slower than a load for each lane. With
        AVX-512 the gap is small enough for code that seldom runs, where it saves compile time.
        """
        is_amd = self.cpu.startswith("znver")
        is_quick = (is_rare and self.has("avx512f")) if is_amd else self.has("avx2")
        return not self.is_x86 or (is_quick and size >= 4)


@cache
def host() -> Processor:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # some systems cannot tell, and the CPU's name then implies them
        features = ""
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def _new_machine(processor: Processor, level: int) -> Any:
    is_linked_by_us = processor.is_x86 and "linux" in processor.triple
    model = _POSITION_INDEPENDENT if is_linked_by_us else {"jit": True}
    kind = llvm.Target.from_triple(processor.triple)
    return kind.create_target_machine(processor.cpu, processor.features, opt=level, **model)


_machine = cache(_new_machine)


@cache  # llvmlite never frees one
def _passes(is_serial: bool) -> Any:
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_dead_code_elimination_pass()
    passes.add_simplify_cfg_pass()
    if is_serial:  # these turn the flags of `break` and `return` back into jumps
        passes.add_loop_rotate_pass()
        passes.add_jump_threading_pass()
        passes.add_simplify_cfg_pass()
    return passes


def generate(
    text: str, processor: Processor, optimize: bool, assembly: bool = False, is_serial: bool = False
) -> Any:
    """An object file, or its assembly.

    Our own passes have done the optimising. LLVM only turns stack slots into registers and tidies
    the branches before it selects instructions, which keeps compiling short and the vectors as we
    wrote them. Where work-items run one at a time (`is_serial`), it also reshapes loops.
    """
    machine = _machine(processor, 2 if optimize else 0)
    try:
        # A context of its own lets LLVM free the module's types and constants with it.
        module = llvm.parse_assembly(text, llvm.create_context())
        module.verify()
    except RuntimeError as error:
        raise InternalError(
            f"LLVM rejected the output of the CPU emitter: {error}",
            help="this is a fault in lanewise; please report it with this kernel",
        ) from None
    with module:
        module.triple, module.data_layout = processor.triple, str(machine.target_data)
        if optimize:
            builder = llvm.create_pass_builder(machine, llvm.PipelineTuningOptions())
            _passes(is_serial).run(module, builder)
        return machine.emit_assembly(module) if assembly else machine.emit_object(module)


class Engine:
    """An object file that LLVM has loaded, for the systems that `loader` cannot serve itself."""

    def __init__(self, binary: bytes, imports: Mapping[str, int]) -> None:
        for name, address in imports.items():
            llvm.add_symbol(name, address)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _new_machine(host(), 0))
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(binary))
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        return self._engine.get_function_address(name)
