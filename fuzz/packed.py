"""Kernels in the shapes that the CPU packs tightly: short integers, records, rows and windows.

    python -m fuzz.packed FIRST END [DEVICE]

Each runs with every optimisation and with none, and the two must agree.
"""

from __future__ import annotations

import random
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.config import Options, settings

ITEMS = 139
_TYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "int64", "uint64")
_NUMBERS = (0, 1, 2, 3, 7, -1, -5, 77, 127, 255, 256, 32767, 65535, 2**31 - 1, 2**32 - 1, 2**40)
_BINARY = ("{} + {}", "{} - {}", "{} * {}", "{} & {}", "{} | {}", "{} ^ {}", "min({}, {})")
_BINARY += ("max({}, {})", "({} + {}) >> 1", "{} << ({} & 7)", "{} >> ({} & 15)", "{} // ({} | 1)")
_UNARY = ("abs({})", "{} >> 8", "{} << 3", "{} // 255", "{} % 10", "{} & 255", "{} % (abs(p) + 1)")
_UNARY += ("{} & 0xFFFFFFFF", "~{}", "min(max(int({} * 0.7), -9), 300)")
_ROWS = ("rows[i]", "rows[i]", "i - 1 if i else 5", "9 - i if i < 9 else i - 9", "i % (p % 90 + 1)")
_ROWS += ("i + 70 - len(a) if i + 70 >= len(a) else i + 70", "i // (p % 90 + 1) % (p % 3 + 1)")


class _Writer:
    def __init__(self, rng: random.Random, fields: int) -> None:
        self.rng, self.fields = rng, fields

    def element(self, arrays: str, counter: str | None) -> str:
        columns = [*range(self.fields), *([counter] * 2 * self.fields if counter else ())]
        array = self.rng.choice(arrays)
        row = self.rng.choice(_ROWS) if array == "a" and self.rng.random() < 0.3 else "i"
        return f"{array}[({row}), {self.rng.choice(columns)}]"

    def value(self, depth: int, counter: str | None) -> str:
        rng, kind = self.rng, self.rng.random()
        if not depth or kind < 0.15:
            element = f"np.int64({self.element('aab', counter)})"
            return rng.choice([element] * 4 + ["u", "v", "p", f"np.int64({rng.choice(_NUMBERS)})"])
        a, b = (f"({self.value(depth - 1, counter)})" for _ in "ab")
        if kind < 0.25:
            return f"np.int64(np.{rng.choice(_TYPES)}({a}))"
        if kind < 0.35:
            return f"{a} if {b} {rng.choice(['<', '>=', '!='])} {self.value(0, counter)} else u"
        return rng.choice(_UNARY if kind < 0.55 else _BINARY).format(a, b)

    def statement(self, depth: int, counter: str | None) -> list[str]:
        rng, kind, name = self.rng, self.rng.random(), self.rng.choice("uv")

        def block(counter: str | None) -> list[str]:
            count = rng.randint(1, 3)
            return [f"    {x}" for _ in range(count) for x in self.statement(depth - 1, counter)]

        def store(target: str) -> str:
            return f"{target} = b.dtype.type({self.value(2, counter)})"

        if depth and kind < 0.3:
            stop = rng.choice(["a.shape[1]", "a.shape[1]", self.fields, "min(p, a.shape[1])"])
            bounds = rng.choice([stop, stop, f"{stop} - 1, -1, -1"])
            return [f"for k{depth} in range({bounds}):", *block(f"k{depth}")]
        if depth and kind < 0.36:
            at, middle = f"w{depth}", rng.choice(["i", "i", "2 * i", "i + 3"])
            start, stop = (f"{middle} {sign} {rng.choice(['0', '1', '70', 'p'])}" for sign in "-+")
            bounds = f"max({start}, {rng.choice('0095')}), min({rng.choice(['len(a)', 9])}, {stop})"
            steps = [f"{name} = {name} * 3 + np.int64(a[{at}, 0]) - {at}", "if v % 7 == 3: break"]
            steps = [f"    {step}" for step in steps[: rng.randint(1, 2)]]
            return [f"for {at} in range({bounds}):", *steps, *block(counter)]
        if depth and kind < 0.44:
            return [f"if {self.value(1, counter)} > v:", *block(counter), "else:", *block(counter)]
        if kind < 0.52:
            return [store(f"b[i, {x}]") for x in rng.sample(range(self.fields), self.fields)]
        if kind < 0.65:
            return [store(self.element("b", counter))]
        value = self.value(rng.choice([0, 2]), counter)  # a plain sum keeps a narrow range
        return [f"{name} {rng.choice(['=', '+=', '-='])} {value}"]


def disagreement(seed: int) -> str | None:
    """The kernel of a seed, if the results differ."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    writer = _Writer(rng, rng.choice([2, 3, 4, 2, 3, 4, 8]))
    lines = ["i = item.get_id(0)", f"u, v = {rng.choice(['0', 'p', 'np.int64(a[i, 0])'])}, 1"]
    lines += [line for _ in range(rng.randint(1, 3)) for line in writer.statement(2, None)]
    lines += [
        f"b[i, 0] += b.dtype.type({rng.choice(['u', 'u >> 8', 'max(u, v) >> 24'])})",
        "b[i, 1] ^= b.dtype.type(min(v, 200))",
    ]
    source = "\n    ".join(["def kernel(item, a, b, rows, p):", *lines])
    shape = ITEMS, rng.choice([writer.fields] * 2 + [11, 21])
    types = rng.choices(_TYPES[: rng.choice([4, 7])], k=2)
    a, b = (numbers.integers(0, 2**64, shape, np.uint64).astype(type) for type in types)
    rows, p = numbers.integers(-rng.randint(0, 1), ITEMS, ITEMS), rng.choice(_NUMBERS)
    results, usual, lanes = [], settings.options, rng.choice([None, None, 4, 8, 16])
    try:
        for settings.options in Options(opt=0), Options(lanes=lanes):
            names: dict[str, Any] = {"np": np}
            exec(source, names)
            results.append(out := b.copy())
            lw.kernel(names["kernel"], source=source)[ITEMS](a, out, np.int16(rows), p)
    finally:
        settings.options = usual
    return None if np.array_equal(*results) else f"{source}\n# {types}, {shape}, p = {p}, {lanes}"


def main(disagreement: Callable[[int], str | None]) -> None:
    """Tries the seeds that the command line names."""
    warnings.simplefilter("ignore")
    settings.device, settings.cache_dir, settings.verify_ir = [*sys.argv, "cpu"][3], None, True
    seeds = range(*map(int, sys.argv[1:3]))
    found = 0
    for seed in seeds:
        if text := disagreement(seed):
            found += 1
            print(f"seed {seed}:\n{text}", flush=True)
    print(f"{len(seeds)} kernels, {found} findings")
    sys.exit(bool(found))


if __name__ == "__main__":
    main(disagreement)
