"""The benchmarks run, and their checks can fail. No time is asserted."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent


def benchmark(*arguments):
    command = [sys.executable, "-m", "benchmarks", *arguments, "--rounds=1", "--scale=0.02"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")


@pytest.fixture
def workload(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("benchmarks.workload")


def test_every_kernel_is_right_in_both_typings_and_an_absent_peer_is_left_out(tmp_path):
    figures = tmp_path / "figures.json"
    done = benchmark("typings", "launch", "--peers", tmp_path, "--json", figures)

    assert done.returncode == 0, done.stderr
    (comparison,) = json.loads(figures.read_text())["comparisons"]
    assert len(comparison["ratios"]["native typing"]) >= 60
    assert "left out numba-dpex" in done.stdout and "| triad " in done.stdout


def test_a_contestant_that_does_nothing_fails_every_check(workload):
    for name, _, path in workload.find(ROOT / "benchmarks/kernels")[0]:
        steps = getattr(workload.load(path), f"bench_{name}")(0.01, np.random.default_rng(0))
        next(steps)
        with pytest.raises(AssertionError):
            next(steps)


def test_a_wrong_refused_or_dying_workload_is_reported_and_stops_no_other(tmp_path):
    (tmp_path / "batch.py").write_text(
        "import os\n"
        "import numpy as np\n"
        "from benchmarks.workload import Launch\n"
        "def fill(item, x, value):\n"
        "    x[item.get_id(0)] = value\n"
        "def bench_wrong(scale, rng, value=2):\n"
        "    yield Launch(fill, 4, x := np.zeros(4), value)\n"
        "    assert (x == 1).all()\n"
        "def bench_refused(scale, rng):\n"
        "    return bench_wrong(scale, rng, None)\n"
        "def bench_dying(scale, rng):\n"
        "    os._exit(1)\n"
        "def bench_right(scale, rng):\n"
        "    return bench_wrong(scale, rng, 1)\n"
    )
    done = benchmark("typings", "--path", tmp_path)

    assert done.returncode == 1
    assert all(f"{name} failed" in done.stdout for name in ("wrong", "refused", "dying"))
    assert "geometric mean of 1 of 4" in done.stdout


def test_a_program_is_timed_beside_numba():
    pytest.importorskip("numba")
    done = benchmark("programs", "--only", "shortest_paths")

    assert done.returncode == 0, done.stderr
    assert done.stdout.count("| shortest_paths ") == 2  # its run and its first call


@pytest.mark.parametrize("device", ["opencl", "cuda"], indirect=True)
def test_a_copy_to_the_host_that_no_program_asks_for_is_counted(device, tmp_path):
    (tmp_path / "batch.py").write_text(
        "import numpy as np\n"
        "def fill(x):\n"
        "    out = np.zeros(len(x))\n"
        "    for i in prange(len(x)): out[i] = x[i]\n"
        "    return out\n"
        "def peek(x):\n"
        "    return np.fft.fft(x).real.sum()\n"
        "def flood(x):\n"
        "    return len([str(v) for v in x])\n"
        "LOOPS = {each: (np.ones(100),) for each in (fill, peek, flood)}\n"
    )
    command = [sys.executable, "-m", "benchmarks.devices", str(device), "--path", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")

    assert done.returncode == 1 and "3 are right, and 1 make no unasked copy" in done.stdout


def test_each_shape_of_kernel_is_right(workload):
    growth = importlib.import_module("benchmarks.growth")
    for shape in growth.SHAPES.values():
        seconds, _ = growth.first_call(shape.write(2))  # raises if the result is wrong
        assert seconds >= 0
