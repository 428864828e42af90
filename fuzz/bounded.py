"""Kernels whose integers stay near the limits of 16 and 32 bits, to test ranges and narrowing.

    python -m fuzz.bounded FIRST END [DEVICE]

Each runs with every optimisation, and must agree with the reference interpreter.
"""

from __future__ import annotations

import random
from typing import Any

import numpy as np

import lanewise as lw
from fuzz.packed import ITEMS, main

_LIMITS = (0, 0, 2**15, -(2**15), 2**16, 2**31, 2**31, -(2**31), 2**32)
_STEPS = ("{v} += {x}", "{v} += {x}", "{v} -= {x}", "{v} += 1", "{v} = {x}", "{v} = {w}")
_STEPS += ("{v} = max({v}, {x})", "{v} = min({w}, {v} + {x})", "{v} = {w} - {v}", "{v} >>= 1")
_STEPS += ("{v} = ({v} + {w}) // 2", "{v} = {v} * 2 + {x} & {mask}", "{v} ^= {x}", "{v} |= {x}")
_STEPS += ("{v} = ({v} + {x}) % (abs(p) + 1)", "{v} = {w} if {test} else {x}", "{v} = abs({w})")
_TESTS = ("{v} < {w}", "{v} >= {x}", "{v} > p", "{v} != q", "{x} > 3", "{x} & 1", "i > 40")
_USES = ("{v}", "{v} >> 9", "max({v}, {x})", "min({v}, {w})", "{v} // 7", "{v} < {w}", "{v} / 4")


class _Writer:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng

    def fill(self, templates: tuple[str, ...], columns: list[str]) -> str:
        rng, template = self.rng, self.rng.choice(templates)
        v, w = rng.sample("uvw", 2)
        x = rng.choice([f"np.int64(a[i, {rng.choice(columns)}])"] * 4 + [rng.choice(columns), "i"])
        test = self.fill(_TESTS, columns) if "{test}" in template else ""
        return template.format(v=v, w=w, x=x, test=test, mask=rng.choice([2**16 - 1, 2**32 - 1]))

    def statement(self, depth: int, columns: list[str]) -> list[str]:
        rng, kind, k = self.rng, self.rng.random(), f"k{depth}"

        def block(*more: str) -> list[str]:
            lines = (self.statement(depth - 1, [*columns, *more]) for _ in range(rng.randint(1, 3)))
            return [f"    {line}" for each in lines for line in each]

        if depth and kind < 0.35:
            stop = rng.choice(["a.shape[1]", "a.shape[1]", "3", "i % 4", "a.shape[1] - 1, -1, -1"])
            leave = [f"    if {self.fill(_TESTS, [k])}: break"] * (rng.random() < 0.2)
            return [f"for {k} in range({stop}):", *block(k, k), *leave]
        if depth and kind < 0.45:
            head = f"while {k} < a.shape[1] and {self.fill(_TESTS, [k, *columns])}:"
            return [f"{k} = 0", head, *block(k), f"    {k} += 1"]
        if depth and kind < 0.6:
            return [f"if {self.fill(_TESTS, columns)}:", *block(), "else:", *block()]
        if kind > 0.85:
            return [self.store(columns)]
        return [self.fill(_STEPS, columns)]

    def store(self, columns: list[str]) -> str:
        value = f"np.int64({self.fill(_USES, columns)})"
        return f"b[{self.rng.randrange(4)}, i] += b.dtype.type({value})"


def disagreement(seed: int) -> str | None:
    """The kernel of a seed, if the results differ."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    writer, starts = _Writer(rng), rng.choices(["p", "p", "q", "0", "p + i"], k=3)
    lines = ["i = item.get_id(0)", f"u, v, w = {', '.join(starts)}"]
    lines += [line for _ in range(rng.randint(1, 2)) for line in writer.statement(3, ["0", "1"])]
    lines += [writer.store(["0"]) for _ in range(rng.randint(1, 3))]
    source = "\n    ".join(["def kernel(item, a, b, p, q):", *lines])
    given, wanted = rng.choice(["u1", "i1", "u1", "i2", "u2", "i4"]), rng.choice(["i8", "i8", "i2"])
    a = numbers.integers(0, 2**32, (ITEMS, rng.choice([3, 5, 9]))).astype(given)
    a[:2] = [[np.iinfo(given).min], [np.iinfo(given).max]]
    p, q = (rng.choice(_LIMITS) + rng.choice([0, -1, -1, 1, -300, 300, -70000]) for _ in "pq")
    names: dict[str, Any] = {"np": np}
    exec(source, names)
    kernel, results = lw.kernel(names["kernel"], source=source), []
    for device in "interp", None:
        b = lw.zeros((4, ITEMS), wanted, device=device)
        kernel[ITEMS](a, b, p, q)
        results.append(lw.asnumpy(b))
    facts = f"{given}{a.shape}, {wanted}, p = {p}, q = {q}"
    return None if np.array_equal(*results) else f"{source}\n# {facts}"


if __name__ == "__main__":
    main(disagreement)
