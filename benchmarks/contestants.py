"""Who can take part in a race, and the interpreter and environment that each needs."""

import os
import sys
from pathlib import Path

from benchmarks.arena import Contestant

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
#: Each is a contestant of its own, which is left out on a CPU that lacks its instructions.
ISPC_TARGETS = (
    *(f"avx2-{shape}" for shape in ("i64x4", "i32x8", "i32x16", "i16x16", "i8x32")),
    *(f"avx512skx-{shape}" for shape in ("i32x8", "i32x16", "i16x32", "i8x64")),
    "neon-i32x4",
    "neon-i32x8",
)


def cpu_has(flag):
    info = Path("/proc/cpuinfo")
    return info.exists() and flag in info.read_text().split()


#: Left to itself, Intel's OpenCL compiler gives slow and even wrong code on a CPU that it does not
#: know, such as a Zen 5. So it is told the instructions, and each set is a contestant.
_ARCHITECTURES = [x for x, flag in (("skx", "avx512bw"), ("core-avx2", "avx2")) if cpu_has(flag)]
DPEX_TARGETS = dict(zip(("numba-dpex", "numba-dpex, AVX2"), _ARCHITECTURES or [""], strict=False))


def contestants(options):
    def ours(name, typing, device="cpu", threads="", **kernel_options):
        environment = {"LANEWISE_DEVICE": device}
        environment |= {"LANEWISE_NUM_THREADS": threads} if threads else {}
        chosen = {"typing": typing, **kernel_options}
        return Contestant(name, "lanewise_kernels", chosen, sys.executable, environment)

    def peer(name, module, installed="", chosen=None, **environment):
        """`installed` names the peer's own environment, which need not exist."""
        python = options.peers / installed / "bin/python"
        python = str(python) if installed and python.exists() else sys.executable
        return Contestant(name, module, chosen or {}, python, environment)

    # Intel's wheels put their OpenCL runtime where the loader does not look.
    intel = options.peers / "dpex/lib/libintelocl.so"
    loader = {"LD_LIBRARY_PATH": str(intel.parent), "OCL_ICD_FILENAMES": str(intel)}
    loader = loader if intel.exists() else {}
    path = os.pathsep.join([str(options.peers / "ispc/bin"), os.environ.get("PATH", "")])
    field = [
        ours("dpex typing", "dpex"),
        ours("native typing", "native"),
        ours("lanewise", "native"),
        ours("unchecked", "dpex", boundscheck=False),
        ours("1 core", "dpex", threads="1"),
        ours("PoCL", "dpex", "opencl:cpu"),
        ours("GPU, dpex typing", "dpex", options.gpu),
        ours("GPU, native typing", "native", options.gpu),
        *(
            peer(name, "dpex_kernels", "dpex", CL_CONFIG_CPU_TARGET_ARCH=target, **loader)
            for name, target in DPEX_TARGETS.items()
        ),
        peer("Numba", "numba_loops", "numba"),
        peer("Taichi", "taichi_cpu", "taichi"),
        *(peer(t, "ispc", chosen={"target": t}, PATH=path) for t in ISPC_TARGETS),
        *(
            peer(f"{t}, alike", "ispc", chosen={"target": t, "suffix": "_alike"}, PATH=path)
            for t in ISPC_TARGETS
        ),
        peer("OpenMP", "openmp", OMP_NUM_THREADS=str(CORES)),
        peer("OpenMP, 1 core", "openmp", OMP_NUM_THREADS="1"),
        peer("Triton", "triton_gpu", "triton"),
        peer("CUDA C", "cuda_c", "cupy"),
        peer("numba-cuda", "numba_cuda", "numba-cuda"),
    ]
    return {contestant.name: contestant for contestant in field}
