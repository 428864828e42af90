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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("y", [1.5, -1.5])
def test_powers_of_three_halves_are_within_an_ulp_on_the_cpu(dtype, y):
    @lw.kernel
    def powers(item, x, out):
        out[item.get_id(0)] = x[item.get_id(0)] ** y

    info = np.finfo(dtype)
    x = np.exp2(np.linspace(info.minexp - info.nmant, info.maxexp - 0.01, 3001)).astype(dtype)
    edges = np.array([0, -0.0, np.inf, -np.inf, np.nan, -2, 1, 4, 0.25, 2**22], dtype)
    out = np.empty(len(x) + len(edges), dtype)
    powers[len(out)](lw.asarray(np.r_[x, edges], device="cpu"), out)
    with accuracy.mp.workprec(100), np.errstate(all="ignore"):
        expected = np.array([float(accuracy.mp.power(float(each), y)) for each in x], dtype)
        np.testing.assert_array_max_ulp(out[: len(x)], expected, 1)
        np.testing.assert_array_equal(out[len(x) :], np.power(edges, dtype(y)))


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
