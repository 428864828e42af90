"""How the jobs in `kernels` and `programs` are written, and how they are found.

A file of `kernels` is a batch. Its kernels and their helpers are plain functions, which each
contestant decorates in its own way. A generator named `bench_NAME` is the workload `NAME`:

    def double(item, x, out):
        i = item.get_id(0)
        out[i] = x[i] + x[i]

    def bench_double(scale, rng):
        x = rng.random(int(1e6 * scale))
        out = np.zeros_like(x)
        yield Launch(double, len(x), x, out)  # or a list of launches
        assert_array_equal(out, 2 * x)  # the arrays now hold the results of one run

Work grows about linearly with the scale: 1 suits a small CPU and 30 a large GPU. The launches are
timed many times over, so what they update in place must stay in range.

A file of `programs` has the tables `LOOPS` and `ARRAYS`, from functions to their arguments.
"""

import importlib.util
import sys
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import NamedTuple

import numpy as np

#: Stands for the contestant's kernel interface, which has the names of numba-dpex's `kernel_api`.
kapi = None


class Local(NamedTuple):
    """An argument that is an array in local memory."""

    shape: int | tuple[int, ...]
    dtype: type


class Launch:
    def __init__(self, kernel, size, *args, group=None, extents=None):
        """`extents` are further arguments for C, whose arrays have no shape; by default `size`."""
        self.kernel, self.args = kernel, args
        self.size = tuple(np.atleast_1d(size).tolist())
        self.group = group and tuple(np.atleast_1d(group).tolist())
        self.extents = extents or self.size


class Workload(NamedTuple):
    name: str
    batch: str  # for a program, the name of its table
    path: str


def groups(size, group):
    return -(-size // group)


def padded(size, group):
    return groups(size, group) * group


def sample(size, count):
    """Indices at which to check a large result, both ends among them."""
    return np.r_[0, np.random.default_rng(size).integers(0, size, count), size - 1]


@cache
def load(path):
    spec = importlib.util.spec_from_file_location(f"benchmark_{Path(path).stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def find(path):
    """The kernels and the programs in a file, or in each file of a folder."""
    path, kernels, programs = Path(path).absolute(), [], []
    for file in sorted(path.glob("*.py")) if path.is_dir() else [path]:
        names = vars(load(str(file)))
        kernels += [
            Workload(name.removeprefix("bench_"), file.stem, str(file))
            for name in names
            if name.startswith("bench_")
        ]
        programs += [
            Workload(function.__name__, table, str(file))
            for table in ("LOOPS", "ARRAYS")
            for function in names.get(table, ())
        ]
    return kernels, programs


def rebind(function, decorate_helper, **names):
    """A copy of a function in which these global names differ, and its helpers are decorated."""
    scope = function.__globals__ | names
    for name, value in function.__globals__.items():
        if isinstance(value, FunctionType) and value.__globals__ is function.__globals__:
            copy = FunctionType(value.__code__, scope, name, value.__defaults__)
            scope[name] = decorate_helper(copy) if value is not function else copy
    return scope[function.__name__]


def check_program(result, expected):
    """Each is a number, an array, or a tuple of them."""
    parts = [x if type(x) is tuple else (x,) for x in (result, expected)]
    for ours, theirs in zip(*parts, strict=True):
        np.testing.assert_allclose(np.asarray(ours), theirs, rtol=1e-6, atol=1e-9)
