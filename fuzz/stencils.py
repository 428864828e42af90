"""Two-dimensional kernels whose indices are clamped, wrapped, mirrored or divided at the edges.

    python -m fuzz.stencils FIRST END [DEVICE]

Each runs with every optimisation, and must give the reference interpreter's results or its error.
"""

from __future__ import annotations

import random
from typing import Any

import numpy as np

import lanewise as lw
from fuzz.packed import main

_PLACES = ("{at}", "{at}", "{at} + {by}", "{at} - {by}", "2 * {at} + {by}", "{by} - {at}", "{by}")
_PLACES += ("{at} // q + {by}", "np.int32({at}) + np.int32({by})", "({at} + {by}) // q // 2")
_EDGES = (
    "min(max({}, 0), {n} - 1)",
    "({}) % {n}",
    "({0}) if 0 <= {0} < {n} else 0",
    "abs({}) % {n}",
)
_EDGES += ("(({0}) - {n} if {0} >= {n} else {0}) % {n}", "min(-({0}) if {0} < 0 else {0}, {n} - 1)")
_EDGES += ("max({n} - 1 if {0} >= {n} else {0}, 0)",)


class _Writer:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng

    def index(self, axis: int, counters: list[str]) -> str:
        rng, by = self.rng, self.rng.choice(["1", "p", *counters, *counters])
        at = rng.choice(["yx"[axis]] * 5 + ["x", "y", *counters])
        place = rng.choice(_PLACES).format(at=at, by=by)
        may_fail = rng.random() < 0.04
        return place if may_fail else rng.choice(_EDGES).format(place, n=f"a.shape[{axis}]")

    def statement(self, depth: int, counters: list[str]) -> list[str]:
        rng, kind, k = self.rng, self.rng.random(), f"k{depth}"
        element = f"a[{self.index(0, counters)}, {self.index(1, counters)}]"

        def block(*more: str) -> list[str]:
            lines = (
                self.statement(depth - 1, [*counters, *more]) for _ in range(rng.randint(1, 2))
            )
            return [f"    {line}" for each in lines for line in each]

        if depth and kind < 0.45:
            at, reach = rng.choice(["x", "x", "y", "2 * x"]), rng.choice(["1", "p", "q"])
            start = rng.choice(["{}", "max({}, 0)", "max(3, {})"]).format(f"{at} - {reach}")
            stop = rng.choice(["{}", "min({}, a.shape[1])"]).format(f"{at} + {rng.choice('12p')}")
            bounds = rng.choice([f"{start}, {stop}"] * 3 + ["-1, 2", "q", "a.shape[1]"])
            leave = [f"    if {element} == 3: break"] * (rng.random() < 0.15)
            return [f"for {k} in range({bounds}):", *block(k), *leave]
        if depth and kind < 0.6:
            test = rng.choice(["x > p", "0 < x < a.shape[1] - 1", "x % q == 0", f"{element} > 4"])
            return [f"if {test}:", *block(), *(["    return"] * (rng.random() < 0.15))]
        step = rng.choice(["t += {}", "t += {}", "t = max(t, {})", "t = {} - t", "b[y, x] += {}"])
        return [step.format(element)]


def disagreement(seed: int) -> str | None:
    """The kernel of a seed, if the results differ."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    lines = ["y, x, t = item.get_global_id(0), item.get_global_id(1), a.dtype.type(0)"]
    lines += [line for _ in range(rng.randint(1, 2)) for line in _Writer(rng).statement(2, [])]
    source = "\n    ".join(["def kernel(item, a, b, p, q):", *lines, "b[y, x] += t"])
    shape, group = rng.choice([((1, 3), (1, 3)), ((6, 150), (2, 75)), ((9, 128), (3, 32))])
    space = rng.choice([lw.Range(*shape)] * 2 + [lw.NdRange(shape, group)])
    dtype, p, q = (
        rng.choice(["u1", "i4", "f4", "f8"]),
        rng.choice([-1, 0, 2, 9]),
        rng.choice([1, 3, 70]),
    )
    a = numbers.integers(0, 9, (rng.choice([4, 9]), rng.choice([3, 40, 150]))).astype(dtype)
    names: dict[str, Any] = {"np": np}
    exec(source, names)
    kernel, results = lw.kernel(names["kernel"], source=source), []
    for device in "interp", None:
        b, failed = lw.zeros(shape, dtype, device=device), None
        try:
            kernel[space](a, b, p, q)
        except lw.KernelError as error:
            failed = error.work_item
        results.append((b.tolist(), failed))
    facts = f"{space}, {dtype}{a.shape}, p = {p}, q = {q}"
    return None if results[0] == results[1] else f"{source}\n# {facts}"


if __name__ == "__main__":
    main(disagreement)
