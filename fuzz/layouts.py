"""Kernels that take a flat id apart, or run over a few columns, on arrays of various layouts.

    python -m fuzz.layouts FIRST END [DEVICE]

Each runs with every optimisation, and must give the reference interpreter's results or its error.
"""

from __future__ import annotations

import random
from typing import Any

import numpy as np

import lanewise as lw
from fuzz.packed import main

_FLAT = (
    "y, x = i // {n}, i % {n}",
    "y = i // {n}; x = i - y * {n}",
    "y, x = divmod(np.int32(i), np.int32({n}))",
)
_ELEMENTS = ("a[y, x]",) * 3 + (
    "a[y, 0]",
    "a[0, x]",
    "a[y // 2, x // 2]",
    "a[y - 1, x]",
    "a[y, x - 1]",
)
_ELEMENTS += ("a[y, (x + 1) % n]", "v[x]", "v[y]", "v[i // 4 + p]", "v[i >> 1]", "v[v[y] + 1]")
_ELEMENTS += ("v[p - i // 2]", "b[y, x]")
_TESTS = ("x > 0", "0 < x < n - 1 and y > 0", "i % 3 != p", "{} > 4", "{} > t", "y < p")
_STEPS = (
    ["t += a.dtype.type({})"],
    ["t = max(t, a.dtype.type({}))"],
    ["b[y, x] = {}"],
    ["b[y, x] += {}"],
    ["c[x, y] = {}"],
    ["t += a.dtype.type({} % 2.5)"],
    ["if t < best[0]:", "    best[0], t = t, best[0]"],
    ["if {} > best[1]:", "    best[1] = t + best[0]"],
    ["w = 0", "for k in range(5):", "    w = w << 7 | (int({}) - k)", "t += a.dtype.type(w % 7)"],
    ["w, m = int({}) - 1, 0", "while w > 0:", "    w &= w - 1", "    m += 2", "b[y, x] += m"],
    ["w, m = np.int8({}) - 2, 0", "while w:", "    m += 1", "    w &= w - 1", "b[y, x] = m"],
)


def _statement(rng: random.Random) -> list[str]:
    lines = rng.choice(_STEPS)
    if rng.random() < 0.35:
        lines = [f"if {rng.choice(_TESTS)}:", *(f"    {line}" for line in lines)]
    if rng.random() < 0.04:
        lines = [*lines, "t += a[y, x + p]"]  # which may fail
    return [line.format(rng.choice(_ELEMENTS)) for line in lines]


def _laid_out(values: np.ndarray, layout: str, device: str | None) -> lw.Array:
    padded = np.pad(values, ((0, 0), (0, layout == "gaps")))
    if layout == "transposed":
        return lw.asarray(values.T.copy(), device=device).T
    if layout == "reversed":
        return lw.asarray(values[::-1].copy(), device=device)[::-1]
    return lw.asarray(padded, device=device)[:, : values.shape[1]]


def disagreement(seed: int) -> str | None:
    """The kernel of a seed, if the results differ."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    rows, n = rng.choice([8, 37, 260]), rng.choice([1, 2, 3, 4, 5, 7, 10, 16, 24, 40, 70])
    lines = ["n, t = a.shape[1], a.dtype.type(1)"]
    if rng.random() < 0.55:
        space: Any = lw.Range(rows * n - rng.choice([0, 0, 3]))
        lines += ["i = item.get_id(0)", rng.choice(_FLAT).format(n=rng.choice(["n", n]))]
    else:
        space = lw.Range(rows, n)
        lines += ["y, x = item.get_id(0), item.get_id(1)", rng.choice(["i = y * n + x", "i = x"])]
    steps = [line for _ in range(rng.randint(1, 3)) for line in _statement(rng)]
    if "best" in "".join(steps):
        lines += ["best = lw.PrivateArray(2, a.dtype)", "best[0], best[1] = a[y, 0], 3"]
        steps.append("t += best[0] + best[1]")
    source = "\n    ".join(["def kernel(item, a, b, c, v, p):", *lines, *steps, "b[y, x] += t"])
    dtype, p = rng.choice(["u1", "i2", "i4", "f4", "f4", "f8"]), rng.choice([0, 1, 2])
    layouts = [rng.choice(["dense"] * 4 + ["gaps", "transposed", "reversed"]) for _ in "abc"]
    starts = [numbers.integers(0, 9, x).astype(dtype) for x in [(rows, n)] * 2 + [(n, rows)]]
    v = numbers.integers(0, 9, rows * n + 10, np.int16)
    names: dict[str, Any] = {"np": np, "lw": lw}
    exec(source, names)
    kernel, results = lw.kernel(names["kernel"], source=source), []
    for device in "interp", None:
        a, b, c = (_laid_out(*pair, device) for pair in zip(starts, layouts, strict=True))
        try:
            kernel[space](a, b, c, v, p)
            results.append([b.tolist(), c.tolist()])
        except lw.KernelError as error:
            results.append([error.work_item])
    facts = f"{space}, {dtype}{rows, n}, {layouts}, p = {p}"
    return None if results[0] == results[1] else f"{source}\n# {facts}"


if __name__ == "__main__":
    main(disagreement)
