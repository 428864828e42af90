"""A seeded run of the kernel generator, and proof that it notices what goes wrong."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import lanewise as lw

ROOT = Path(__file__).parent.parent


def fuzz(tmp_path, *arguments, fault=""):
    """Runs the command, with `fault` executed first in each of its processes."""
    (tmp_path / "sitecustomize.py").write_text(fault)
    paths = [str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])]
    return subprocess.run(
        [sys.executable, "-m", "fuzz", "--folder", tmp_path / "found", *arguments],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    ("device", "count"),
    [("cpu", 100), ("interp", 60), ("opencl", 8), ("cuda", 50)],
    indirect=["device"],
)
def test_generated_kernels_agree_with_cpython(device, count, tmp_path, pytestconfig):
    if pytestconfig.getoption("devices") != "all":
        count = max(count // 4, 4)
    devices = [str(device), "check"] if device is lw.get_device("interp") else [str(device)]
    run = fuzz(tmp_path, "--seeds", f"0:{count}", "--devices", *devices, "--max-findings", "1")

    reproducers = "".join(file.read_text() for file in tmp_path.glob("found/*"))
    assert run.returncode == 0, run.stdout + run.stderr + reproducers
    assert run.stdout.startswith(f"{count} kernels")
    assert "parallel functions" in run.stdout and "large kernels" in run.stdout


def test_wrong_result_is_found_shrunk_and_replayed(tmp_path):
    fault = (
        "from lanewise.ir.prims import Prim\n"
        "Prim.MUL.meaning = lambda a, b: a * b + (b == 31)\n"  # misleads the interpreter
    )
    run = fuzz(tmp_path, "--devices", "interp", "--max-findings", "1", fault=fault)
    (file,) = tmp_path.glob("found/*")

    assert run.returncode == 1 and "another result" in run.stdout
    assert file.read_text().split('"""')[1].count("\n") <= 8
    assert "another result" in fuzz(tmp_path, "--replay", file, fault=fault).stdout
    assert fuzz(tmp_path, "--replay", file).stdout == "It agrees.\n"


@pytest.mark.parametrize(
    ("action", "patience", "verdict"),
    [("os._exit(3)", "120", "crashes"), ("time.sleep(600)", "3", "hangs")],
)
def test_run_outlives_its_worker(tmp_path, action, patience, verdict):
    fault = f"import os, time, lanewise\nlanewise.call_kernel = lambda *_: {action}\n"
    limits = "--seeds", "1:3", "--shrink-seconds", "0", "--patience", patience
    run = fuzz(tmp_path, *limits, "--devices", "interp", fault=fault)

    seeds = {line.partition(":")[0] for line in run.stdout.splitlines() if line.endswith(verdict)}
    assert run.returncode == 1 and seeds == {"seed 1", "seed 2"}


def test_gradients_of_generated_programs():
    command = [sys.executable, "-m", "fuzz.gradients", "--seeds", "0:10"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and not done.stdout.startswith("0 right"), done.stdout + done.stderr


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
def test_generated_expressions_agree_on_extreme_values(device):
    command = [sys.executable, "-m", "fuzz.peepholes", "0", "3", str(device)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "3 kernels, 0 findings\n", done.stdout + done.stderr


def test_generated_loops_with_collections_and_recursion():
    command = [sys.executable, "-m", "fuzz.host_loops", "7", "10"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.endswith("4 were wholly compiled.\n"), done.stdout + done.stderr


def test_every_fault_can_still_be_planted(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from fuzz.faults import FAULTS

    source = Path(lw.__file__).parent
    places = {x.name: (source / x.file).read_text("utf-8").count(x.right) for x in FAULTS}
    assert places == dict.fromkeys(places, 1)
