"""NVIDIA's run-time compiler, which needs no GPU."""

from __future__ import annotations

from typing import Any, NamedTuple

from lanewise.backends.gpu.program import rejection
from lanewise.errors import DeviceError

INSTALL = (
    "install the extra lanewise[cuda], which is "
    "`pip install 'cuda-bindings==13.*' 'nvidia-cuda-nvrtc==13.*'`, or lanewise[cuda12] for CUDA 12"
)


class Compiled(NamedTuple):
    ptx: bytes
    cubin: bytes  # empty if the GPU is newer than the compiler, and the driver must finish


class Nvrtc:
    def __init__(self) -> None:
        try:
            from cuda.bindings import nvrtc

            self._api = nvrtc
            self.version: tuple[int, int] = self._call("nvrtcVersion")
        except (ImportError, OSError, RuntimeError) as error:
            cause = str(error).partition("\n")[0]
            raise DeviceError(f"NVRTC cannot be loaded: {cause}", help=INSTALL) from None
        #: The compute capabilities that it knows, such as 90.
        self.architectures: list[int] = self._call("nvrtcGetSupportedArchs")[0]

    def compile(self, source: str, architecture: int, fastmath: bool) -> Compiled:
        known = max(each for each in self.architectures if each <= architecture)
        # Hopper's `wgmma` is in no later GPU, so code that uses it has a target of its own.
        suffix = "a" * (architecture == 90 and "wgmma.mma_async" in source)
        options = [
            f"--gpu-architecture={'sm' if known == architecture else 'compute'}_{known}{suffix}",
            "--use_fast_math" if fastmath else "--fmad=false",
            "--disable-warnings",
            *["--minimal"] * (self.version >= (12, 4)),  # skips declarations that we never use
        ]
        (program,) = self._call("nvrtcCreateProgram", source.encode(), b"kernel.cu", 0, [], [])
        try:
            encoded = [option.encode() for option in options]
            (status,) = self._api.nvrtcCompileProgram(program, len(encoded), encoded)
            if status:
                log = self._output(program, "ProgramLog").decode(errors="replace")
                raise rejection("NVRTC", log)
            return Compiled(self._output(program, "PTX"), self._output(program, "CUBIN"))
        finally:
            self._api.nvrtcDestroyProgram(program)

    def _output(self, program: Any, name: str) -> bytes:
        (size,) = self._call(f"nvrtcGet{name}Size", program)
        output = bytearray(size)
        if size:
            self._call(f"nvrtcGet{name}", program, output)
        return bytes(output)

    def _call(self, name: str, *args: Any) -> Any:
        status, *results = getattr(self._api, name)(*args)
        if status:
            raise DeviceError(f"{name} failed with {status.name}")
        return tuple(results)
