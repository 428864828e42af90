"""Without an NVIDIA GPU, every kernel that a test compiles for OpenCL also goes through NVRTC."""

import functools
import os

import pytest

import lanewise as lw
from lanewise.backends.gpu import dialects, lowering, nvrtc
from lanewise.backends.gpu.emitter import emit
from lanewise.backends.gpu.target import GpuTarget
from lanewise.passes.pipeline import run_stages, stage
from lanewise.runtime.devices import probe


@functools.cache
def _stand_in():
    """NVRTC, unless the kernels run on a real GPU, or it is missing outside CI."""
    if not isinstance(probe("cuda"), lw.DeviceError):
        return None
    try:
        return nvrtc.Nvrtc()
    except lw.DeviceError:
        if os.environ.get("CI", "").lower() == "true":
            raise
        return None


@pytest.fixture(autouse=True, scope="session")
def cuda_text_compiles():
    for_opencl = GpuTarget.stages

    def for_both(target, options):
        def compile_as_cuda(kernel):
            stages = lowering.stages(options._replace(lanes=2), dialects.CUDA, 2)
            text = emit(run_stages(kernel, stages, check=True)[-1][1], dialects.CUDA, 1024)
            # For an architecture that it does not know, NVRTC stops early, at PTX.
            _stand_in().compile(text["source"], 91, options.fastmath)
            return kernel

        is_wanted = _stand_in() and not target.has_matrix_units
        return stage(compile_as_cuda, when=is_wanted) + for_opencl(target, options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(GpuTarget, "stages", for_both)
        yield
