"""Turns a kernel without groups into loops in one work-item, with a trip for each item it had.

The items did not race, so the trips are independent. Some loops promise that, and for the others
the compiler has to find it out.
"""

from __future__ import annotations

import random
import re

import numpy as np

from fuzz.kernels import Case, Sample

PROMISE = "lw.language.ranges.independent_range"
_LONGEST_PLAIN = 140  # trips; the reference refuses a long `range`


class PromisedLoops(Case):
    loop = PROMISE

    def sample(self) -> Sample:
        plain, dims = super().sample(), range(len(self.launches[0].size))
        sizes = [f"size{dim}" for dim in dims]
        linear = "np.int64(at0)"
        for dim in dims[1:]:
            linear = f"({linear}) * size{dim} + at{dim}"
        item = [linear, " * ".join(sizes), *(f"np.int64(at{dim}), size{dim}" for dim in dims)]
        lines = [
            f"@lw.kernel(fma={self.fma})",
            f"def kernel({', '.join(['_', *sizes, *plain.parameters])}):",
            *("    " * (dim + 1) + f"for at{dim} in {self.loop}(size{dim}):" for dim in dims),
            "    " * (len(dims) + 1) + f"trip(({', '.join(item)}), {', '.join(plain.parameters)})",
        ]
        source = re.sub(r"item\.get_(linear_)?(id|range)\((\d?)\)", _field, plain.source)
        source = source.replace("lw.kernel(", "lw.device_func(")
        source = source.replace("def kernel(item: lw.Item", "def trip(item")
        launches = tuple(
            x._replace(size=(1,), args=x.args | dict(zip(sizes, np.int64(x.size), strict=True)))
            for x in plain.launches
        )
        return Sample("\n".join([source, *lines]), (*sizes, *plain.parameters), self.fma, launches)


class PlainLoops(PromisedLoops):
    loop = "range"


def _field(call: re.Match[str]) -> str:
    """An item is now a tuple: its linear id and range, then its id and range in each dimension."""
    return f"item[{(0 if call[1] else 2 + 2 * int(call[3])) + (call[2] == 'range')}]"


def sometimes_as_loops(case: Case, rng: random.Random) -> Case:
    if case.launches[0].local_size or rng.random() > 0.3:
        return case
    is_short = all(max(launch.size) <= _LONGEST_PLAIN for launch in case.launches)
    return (PlainLoops if is_short and rng.random() < 0.3 else PromisedLoops)(*case)
