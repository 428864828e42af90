"""Builds openmp.c with the system's C compiler, or with $CC."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from functools import partial

import numpy as np

from benchmarks.programs.common import c_source

FLAGS = ["-O3", "-march=native", "-fopenmp", "-fno-math-errno", "-shared", "-fPIC"]


def build():
    compiler = os.environ.get("CC", "cc")
    if not shutil.which(compiler):
        raise ModuleNotFoundError(f"no C compiler named {compiler!r}")
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "openmp.so")
        command = [compiler, *FLAGS, "-x", "c", "-", "-o", path, "-lm"]
        subprocess.run(command, input=c_source("openmp.c"), text=True, check=True)
        return ctypes.CDLL(path)


library = build()
upload, download = np.array, np.asarray


def bind(step, args):
    values = [arg.ctypes if arg.ndim else ctypes.c_float(arg) for arg in args]
    return partial(library[step.kernel], *values, *step.extents)
