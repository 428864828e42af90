"""What a user's type checker and editor make of a file of kernels."""

import subprocess
import sys

import pytest

import lanewise as lw

KERNELS = """
import math

import numpy as np
from numpy.typing import NDArray

import lanewise as lw

Floats = NDArray[np.float32]


@lw.device_func
def soften(x: float) -> float:
    return math.tanh(x)


@lw.kernel
def block_sums(item: lw.NdItem, x: Floats, sums: Floats, total: Floats) -> None:
    i, lid = item.get_global_id(0), item.get_local_id(0)
    tile = lw.local_array(256, x.dtype)
    tile[lid] = soften(x[i]) if i < len(x) else 0
    lw.group_barrier(item.get_group())
    mine = lw.reduce_over_group(item.get_group(), tile[lid])
    if item.get_group().leader:
        sums[i // 256] = mine
        lw.atomic_add(total, 0, mine)
        lw.AtomicRef(total, 1).fetch_max(mine)


@lw.autotune(each=[1, 2])
@lw.kernel(boundscheck=False)
def noise(item: lw.Item, x: lw.Array, each: int) -> None:
    x[item.get_id(0)] = lw.random.normal(7, item.get_id(0)) * x[0] + 1


x = np.ones(1000, np.float32)
sums, total = lw.empty(4, np.float32, device="cpu"), lw.zeros(2, np.float32)
with lw.profile() as profile:
    block_sums[1024, 256](x, sums, total)
    lw.call_kernel(block_sums, lw.NdRange((1024,), (256,)), x, sums, total)
    noise[lw.Range(4)](sums)
print(lw.asnumpy(sums).sum(), profile.rows[0].seconds, lw.devices()[0].name)
"""
MISTAKES = """
lw.Range(4).sise()
lw.zeroes(4)
soften("text")
"""


def test_mypy_accepts_kernels_and_finds_mistakes(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "kernels.py").write_text(KERNELS + MISTAKES)

    command = [sys.executable, "-m", "mypy", "--strict", "kernels.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    faulty = [line.split(":")[1] for line in report.splitlines() if ": error:" in line]
    source = (KERNELS + MISTAKES).splitlines()
    assert [source[int(line) - 1] for line in faulty] == MISTAKES.split(), report


@pytest.mark.parametrize(
    "text, names",
    [
        ("lw.", lw.__all__),
        ("@lw.kernel\ndef f(item: lw.Item):\n    item.", ["get_id", "get_range"]),
        ("@lw.kernel\ndef f(item: lw.NdItem):\n    item.", ["get_local_id", "get_group"]),
        ("@lw.kernel\ndef f(item: lw.NdItem):\n    item.get_group().", ["get_group_id"]),
    ],
)
def test_an_editor_completes_names(text, names, tmp_path, monkeypatch):
    jedi = pytest.importorskip("jedi")
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path))
    # In this process, pytest's import hook would hide the package's source from jedi.
    apart = jedi.create_environment(sys.executable, safe=False)
    script = jedi.Script(f"import lanewise as lw\n{text}", environment=apart)

    assert set(names) - {completion.name for completion in script.complete()} == set()
