"""The benchmark runs, and its checks can fail. No time is asserted."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent


def test_every_workload_is_right_and_an_absent_peer_is_left_out(tmp_path):
    figures, tables = tmp_path / "figures.json", tmp_path / "tables.md"
    command = [sys.executable, "-m", "benchmarks", "checks", "launch", "import", "--scale=0.02"]
    command += ["--rounds=1", "--json", figures, "--markdown", tables]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")

    assert done.returncode == 0, done.stderr
    comparisons = json.loads(figures.read_text())["comparisons"]
    assert [len(comparison["rows"]) for comparison in comparisons] == [12, 1]
    assert "left out numba-dpex" in done.stdout
    assert "| triad |" in tables.read_text(encoding="utf-8")


def test_a_contestant_that_does_nothing_fails_every_check(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.workloads import WORKLOADS

    for workload in WORKLOADS.values():
        job = workload.make(0.01, np.random.default_rng(0))
        with pytest.raises(AssertionError):
            workload.check(**job.inputs, **{k: np.zeros(*v) for k, v in job.outputs.items()})


@pytest.mark.skipif(not shutil.which("false"), reason="needs a program that fails")
def test_a_peer_that_dies_fails_the_run_and_stops_no_other_measure():
    command = [sys.executable, "-m", "benchmarks", "launch", "import", "--rounds=1", "--dpex=false"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")

    assert done.returncode == 1
    assert "FAILED numba-dpex" in done.stdout and "Import, against" in done.stdout
