"""Chooses arguments that lie right on the edge of what a compiler can prove.

A range that is wrong by one does harm only if something depends on that last value. A trial run
finds the true extremes, and the arguments are then put at them or one step beyond.
"""

from __future__ import annotations

import contextlib
import io
import random
from typing import Any

import numpy as np

from fuzz.inputs import Array, Launch, Pivot, Tight
from fuzz.kernels import Case, Sample, generate
from fuzz.running import FIXED_WIDTH, loaded
from fuzz.trips import sometimes_as_loops
from lanewise.backends.python.device import PythonDevice
from lanewise.errors import KernelError
from lanewise.ir.types import I64

_MAX_EXTENT = {1: 5000, 2: 150}  # by the number of axes


class _Elastic:
    """Stands in for an array of any size, and notes how large it has to be."""

    def __init__(self, array: Array) -> None:
        self.array, self.needed = array, list(array.shape)
        self.value = np.ones((), array.dtype)[()]

    def __getitem__(self, index: Any) -> Any:
        for axis, at in enumerate(map(int, index if isinstance(index, tuple) else (index,))):
            self.needed[axis] = max(self.needed[axis], at + 1, -at)
        return self.value

    def fitted(self, rng: random.Random, short: bool) -> Array:
        shape = [min(extent, _MAX_EXTENT[len(self.needed)]) for extent in self.needed]
        shape[rng.randrange(len(shape))] -= short
        return self.array._replace(shape=tuple(max(1, extent) for extent in shape))


class _Gauge:
    """Stands in for the `e` of `e - value` or `value - e`, and notes the values."""

    __array_ufunc__ = None  # so that NumPy leaves `value - e` to us

    def __init__(self) -> None:
        self.values: list[int] = []
        self.sign = 1  # of `e` in the difference

    def __sub__(self, value: Any, sign: int = 1) -> np.int64:
        self.values.append(int(value))
        self.sign = sign
        return np.int64(0)

    def __rsub__(self, value: Any) -> np.int64:
        return self.__sub__(value, -1)

    def fitted(self, rng: random.Random) -> np.int64:
        """The `e` that makes the difference just (not) negative, or just (not) fit an int32."""
        rest = [-self.sign * value for value in self.values or [0]]
        beyond = rng.choice((0, 1, 1, 1))
        term = -beyond - min(rest) if rng.random() < 0.8 else 2**31 - 1 + beyond - max(rest)
        return np.int64(I64.wrap(self.sign * term))


def _fit(sample: Sample, launch: Launch, rng: random.Random) -> Launch:
    """Settles the launch's `Tight` and `Pivot` arguments. One array may be left too short."""
    arrays = {name: _Elastic(a.array) for name, a in launch.args.items() if isinstance(a, Tight)}
    gauges = {name: _Gauge() for name, a in launch.args.items() if isinstance(a, Pivot)}
    if (arrays | gauges).keys() & sample.parameters:
        args = launch.only(sample.parameters).build(lambda array: array)[0] | arrays | gauges
        with (
            loaded(sample.source, **FIXED_WIDTH) as kernel,
            contextlib.suppress(KernelError),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            values = [args[name] for name in sample.parameters]
            PythonDevice().run_python(kernel._function.python_function, launch.space, values)
    used = [array for array in arrays.values() if max(array.needed) > 1]
    short = rng.choice(used) if used and rng.random() < 0.3 else None
    fitted = {name: array.fitted(rng, array is short) for name, array in arrays.items()}
    fitted |= {name: gauge.fitted(rng) for name, gauge in gauges.items()}
    return launch._replace(args=launch.args | fitted)


def prepare(seed: int) -> Case:
    """The case of a seed, ready to run."""
    case, rng = generate(seed), random.Random(seed)
    sample = case.sample()
    case = case._replace(launches=tuple(_fit(sample, launch, rng) for launch in case.launches))
    return sometimes_as_loops(case, rng)
