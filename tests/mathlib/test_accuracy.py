import importlib.util
import math
import re
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw

ROOT = Path(__file__).parents[2]
spec = importlib.util.spec_from_file_location("accuracy", ROOT / "scripts/measure_accuracy.py")
accuracy = importlib.util.module_from_spec(spec)
spec.loader.exec_module(accuracy)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_function_is_within_its_bound(device, dtype):
    worst = accuracy.measure(list(accuracy.FUNCTIONS), dtype, device, samples=300)
    over = {p: found for p, found in worst.items() if found[0] > accuracy.bound(p, device.backend)}
    assert not over


def test_the_manual_states_those_bounds():
    rows = re.findall(
        r"^\| `(\w+)` \|(.*)\|(.*)\|(.*)\|$", (ROOT / "docs/math.md").read_text("utf-8"), re.M
    )
    stated = {name: tuple(map(float, bounds)) for name, *bounds in rows}
    assert stated == {p.label: (f.cpu, f.cuda, f.opencl) for p, f in accuracy.FUNCTIONS.items()}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_powers_and_logarithms_are_exact_on_the_cpu(dtype):
    @lw.kernel
    def powers(item, x, y, out):
        i = item.get_id(0)
        out[0, i] = math.pow(x[i], y[i])
        out[1, i] = math.log10(out[0, i]) if x[i] == 10 else math.log2(np.exp2(y[i]))

    limit = 2 ** (np.finfo(dtype).nmant + 1)
    pairs = [(x, y) for x in range(-300, 300) for y in range(50) if abs(x) ** y <= limit]
    x, y = (lw.asarray(column, device="cpu") for column in np.array(pairs, dtype).T)
    out = np.zeros((2, len(pairs)), dtype)
    powers[len(pairs)](x, y, out)
    assert out.T.tolist() == [[x**y, y] for x, y in pairs]


def test_factorials_and_cube_roots_are_exact_on_the_cpu():
    @lw.kernel
    def exact(item, n, out):
        i = item.get_id(0)
        out[0, i], out[1, i] = math.gamma(n[i]), np.cbrt(-n[i] * n[i] * n[i])

    numbers, out = range(1, 24), np.zeros((2, 23))
    exact[23](lw.asarray(np.array(numbers, float), device="cpu"), out)
    assert out.tolist() == [[math.factorial(n - 1) for n in numbers], [-n for n in numbers]]


def test_sine_and_cosine_of_one_angle_share_their_work_on_the_cpu():
    def products(function):
        @lw.kernel
        def apply(item, x):
            x[item.get_id(0)] = function(x[item.get_id(0)])

        return apply.inspect(64, lw.zeros(64, device="cpu")).optimized.count("fma")

    assert products(lambda x: math.sin(x) + math.cos(x)) == products(math.sin) > 0
