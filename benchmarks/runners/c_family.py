"""What the peers in C, ISPC and CUDA share.

A kernel there takes the launch's arguments but for local arrays, and then its extents. An integer
is an `int`, a NumPy float32 a `float`, and a Python float a `double`.
"""

import ctypes
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.runners import HostRunner, Unavailable
from benchmarks.workload import Local, groups


def c_source(name, *batches):
    """A file of this folder, after the constants of these batches as macros."""
    constants = {key: value for b in batches for key, value in vars(b).items() if key.isupper()}
    macros = [
        f"#define {key} ({float(value)!r}f)"
        if isinstance(value, np.float32)
        else f"#define {key} {value}"
        for key, value in constants.items()
        if isinstance(value, int | np.float32)
    ]
    return "\n".join([*macros, Path(__file__).with_name(name).read_text()])


def c_arguments(launch, args):
    args = [arg for arg in (*args, *launch.extents) if not isinstance(arg, Local)]
    return [{int: np.int32, float: np.float64}.get(type(arg), lambda x: x)(arg) for arg in args]


def grid_and_block(launch):
    """A launch in CUDA's order, fastest dimension first, with the customary block sizes."""
    block = launch.group or ((min(256, launch.size[0]),) if len(launch.size) == 1 else (8, 32))
    grid = [groups(size, threads) for size, threads in zip(launch.size, block, strict=True)]
    return tuple(reversed(grid)), tuple(reversed(block))


class LibraryRunner(HostRunner):
    """Calls the functions of a shared library."""

    suffix = ""  # of their names

    def build(self, folder, source, *objects):
        """Compiles C with the system's compiler, or with $CC."""
        compiler, path = os.environ.get("CC", "cc"), os.path.join(folder, "library.so")
        if not shutil.which(compiler):
            raise Unavailable(f"no C compiler named {compiler!r}")
        flags = "-O3", "-march=native", "-fopenmp", "-fno-math-errno", "-shared", "-fPIC"
        command = [compiler, *flags, *objects, "-x", "c", "-", "-o", path, "-lm"]
        subprocess.run(command, input=source, text=True, check=True)
        self.library = ctypes.CDLL(path)

    def bind(self, launch, args):
        if not hasattr(self.library, name := f"run_{launch.kernel.__name__}{self.suffix}"):
            raise Unavailable(f"no version of {launch.kernel.__name__}")
        values = [
            arg.ctypes if arg.ndim else np.ctypeslib.as_ctypes_type(arg.dtype)(arg)
            for arg in c_arguments(launch, args)
        ]
        return partial(self.library[name], *values)
