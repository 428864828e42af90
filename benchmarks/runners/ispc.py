"""Runs kernels.ispc on all cores, built for one of ISPC's targets with its default math library."""

import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from benchmarks.contestants import CORES, cpu_has
from benchmarks.kernels import further, tuned
from benchmarks.runners import Unavailable
from benchmarks.runners.c_family import LibraryRunner, c_source

TASKS = 16 * CORES  # enough to even out the load
#: ISPC leaves the running of its tasks to the program.
TASK_SYSTEM = """
typedef void Task(void *, int, int, int, int, int, int, int, int, int, int);
void *ISPCAlloc(void **handle, long size, int alignment) {
  static _Alignas(256) char arguments[4096];
  return *handle = arguments;
}
void ISPCLaunch(void **handle, Task *task, void *data, int count, int rows, int layers) {
#pragma omp parallel for schedule(dynamic)
  for (int k = 0; k < count; k++) task(data, 0, 1, k, count, k, 0, 0, count, 1, 1);
}
void ISPCSync(void *handle) {}
"""


def is_supported(target):
    family = target.partition("-")[0]
    if family == "neon":
        return platform.machine() in ("aarch64", "arm64")
    return cpu_has({"avx2": "avx2", "avx512skx": "avx512bw"}[family])


def with_launchers(source):
    """Adds an exported function `run_NAME` for each task."""
    for name, parameters in re.findall(r"^task void (\w+)\(([^{]*)\) {", source, re.MULTILINE):
        names = ", ".join(re.findall(r"(\w+)(?:,|$)", parameters))
        source += f"export void run_{name}({parameters}) {{ launch[{TASKS}] {name}({names}); }}\n"
    return source


class Runner(LibraryRunner):
    def __init__(self, target, text=None, suffix=""):
        """`suffix` chooses the versions whose names end in it."""
        self.suffix = suffix
        if not shutil.which("ispc"):
            raise Unavailable("no program named 'ispc'")
        if not is_supported(target):
            raise Unavailable("this CPU lacks their instructions")
        with tempfile.TemporaryDirectory() as folder:
            source, code = Path(folder, "kernels.ispc"), Path(folder, "kernels.o")
            source.write_text(text or with_launchers(c_source("kernels.ispc", tuned, further)))
            command = ["ispc", "-O2", "--pic", "--woff", f"--target={target}", source, "-o", code]
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                raise RuntimeError(done.stderr)
            self.build(folder, TASK_SYSTEM, code)
