"""Many short expressions on extreme values, to test the code generators below lanewise.

    python -m fuzz.peepholes FIRST END [DEVICE]

Their faults are mostly in rules that merge two or three operations. So each expression has inputs
of its own, and is compared with the reference interpreter.
"""

from __future__ import annotations

import random
from typing import Any

import numpy as np

import lanewise as lw
from fuzz.packed import main

_EXPRESSIONS, _ITEMS = 40, 4096
_INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
_TYPES = (*_INTEGERS, "int16", "int32", "int32", "int64", "float32", "float32", "float64")
_COMMON = ("abs({a})", "abs({a})", "-{a}", "{a} + {b}", "{a} - {b}", "{a} * {b}", "{a} + {n}")
_COMMON += ("{a} * {n}", "{n} - {a}", "min({a}, {b})", "max({a}, {b})", "min({a}, {n})")
_COMMON += ("max({a}, {n})", "T({a} {test} {b})", "T({a} {test} {n})", "T(np.{integer}({a}))")
_COMMON += ("{a} if {b} {test} {n} else {c}", "{a} if {b} {test} {c} else {n}")
_COMMON += (
    "{a} * {a}",
    "{a} * (T(0) - T(1))",
    "T(0) - {a} if {a} {test} T(0) else {a}",
    "np.sign({a})",
)
_COMMON += (
    "min(max({a}, T(0)), {n})",
    "T({a} {test} {n} and {b} != {c})",
    "T(not {a} or {b} > {n})",
)
_COMMON += ("max({a}, -{a})", "max({a}, {b}) - min({a}, {b})", "T(np.float64({a}))")
_FOR_INTEGERS = (*_COMMON, "~{a}", "{a} & {b}", "{a} | {b}", "{a} ^ {b}", "{a} & {n}", "{a} | {n}")
_FOR_INTEGERS += ("{a} >> T({bits})", "{a} << T({bits})", "{a} >> {b}", "{a} << {b}")
_FOR_INTEGERS += ("{a} // T({divisor})", "{a} % T({divisor})", "{a} // ({b} | T(1))")
_FOR_INTEGERS += ("{a} % ({b} | T(1))", "T(np.float32({a}))", "T(np.{integer}({a}) >> 3)")
_FOR_INTEGERS += ("T(np.bitwise_count({a}))", "T(np.int64({a}) * np.int64({b}) >> {bits})")
_FOR_FLOATS = (*_COMMON, "{a} / {b}", "{a} / T({divisor})", "np.floor({a})", "np.rint({a})")
_FOR_FLOATS += ("np.minimum({a}, {b})", "np.maximum({a}, {n})", "T(np.float32({a}))")
_FOR_FLOATS += ("np.copysign({a}, {n})", "np.sqrt({a})", "np.fmin({a}, {n})", "T(np.float16({a}))")


def _extremes(dtype: np.dtype) -> np.ndarray:
    powers = (0, 7, 8, 15, 16, 24, 31, 32, 63)
    near = [sign * 2**power + step for sign in (1, -1) for power in powers for step in (-1, 0, 1)]
    if dtype.kind == "f":
        return np.array([*near, -0.0, 0.5, -2.5, 1e-40, 3e38, np.inf, -np.inf, np.nan], dtype)
    return np.array([number % 2**64 for number in (*near, 3, 5, 77)], np.uint64).astype(dtype)


def _expression(rng: random.Random, dtype: np.dtype, depth: int, inputs: list[str]) -> str:
    if not depth:
        return rng.choice(inputs)
    depths = rng.sample([depth - 1, rng.randrange(depth), 0], 3)
    template = rng.choice(_FOR_FLOATS if dtype.kind == "f" else _FOR_INTEGERS)
    a, b, c = (f"({_expression(rng, dtype, each, inputs)})" for each in depths)
    if "{b}" not in template:
        a = f"({_expression(rng, dtype, depth - 1, inputs)})"
    n = f"T({rng.choice([0, 0, 1, rng.choice(_extremes(dtype).tolist())])})"
    test, bits = rng.choice(["<", "<=", ">", ">=", "==", "!="]), rng.choice([1, 7, 16, 31, 32, 63])
    words = {"divisor": rng.choice([2, 3, 5, 64, 100]), "integer": rng.choice(_INTEGERS)}
    return template.format(a=a, b=b, c=c, n=n, test=test, bits=bits, **words)


def disagreement(seed: int) -> str:
    """The expressions of a seed whose results differ, each with one set of inputs."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    dtype = np.dtype(rng.choice(_TYPES))
    texts = [
        _expression(rng, dtype, rng.choice([2, 2, 3]), [f"x[{k}, {j}, i]" for j in range(3)])
        for k in range(_EXPRESSIONS)
    ]
    lines = [f"out[{k}, i] = {text}" for k, text in enumerate(texts)]
    source = "\n    ".join(["def kernel(item, x, out):", "i = item.get_id(0)", *lines])
    names: dict[str, Any] = {"np": np, "T": dtype.type, "inf": np.inf, "nan": np.nan}
    exec(source, names)
    x = numbers.choice(_extremes(dtype), (_EXPRESSIONS, 3, _ITEMS))
    kernel, results = lw.kernel(names["kernel"], source=source), []
    for device in "interp", None:
        kernel[_ITEMS](x, out := lw.zeros((_EXPRESSIONS, _ITEMS), dtype, device=device))
        results.append(lw.asnumpy(out))
    expected, found = results
    differ = (expected != found) | (np.signbit(expected) != np.signbit(found))
    wrong = dict(np.argwhere(differ & ~(np.isnan(expected) & np.isnan(found))).tolist())
    return "\n".join(
        f"{dtype}: {texts[k]} of {x[k, :, i].tolist()} is {expected[k, i]}, not {found[k, i]}"
        for k, i in wrong.items()
    )


if __name__ == "__main__":
    main(disagreement)
