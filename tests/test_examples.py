"""Each example runs as a user would run it, and what it prints is right."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
cpu_and_cuda = pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)


def run(name, *args):
    command = [sys.executable, EXAMPLES / f"{name}.py", *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def numbers(pattern, text):
    return [float(number) for number in re.findall(pattern, text)]


@pytest.fixture
def picture(tmp_path):
    image = pytest.importorskip("matplotlib.image")
    path = tmp_path / "picture.png"
    yield path
    assert np.std(image.imread(path)[..., :3]) > 0.03


@cpu_and_cuda
def test_heat(device, picture):
    assert "agree with NumPy" in run(
        "heat", "--steps=300", "--device", device, "--picture", picture
    )


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
def test_image_filter(device, picture):
    before, after = numbers(
        r"([\d.]+) dB", run("image_filter", "--device", device, "--picture", picture)
    )
    assert after > before + 10


@cpu_and_cuda
def test_nbody(device, picture):
    text = run("nbody", "--stars=100", "--steps=100", "--device", device, "--picture", picture)
    assert numbers(r"energy: (\S+)", text)[0] < 1e-3


@cpu_and_cuda
def test_snow(device, picture):
    """The collision must not move the centre of mass."""
    text = run("snow", "--particles=1000", "--steps=60", "--device", device, "--picture", picture)
    fall, free_fall = numbers(r"(0\.\d{5})", text)
    assert fall == pytest.approx(free_fall, rel=0.02)


@pytest.mark.parametrize("device", ["cpu", "opencl", "cuda"], indirect=True)
def test_path_tracer(device, picture):
    """The same scene in Taichi has a brightness of 0.6876."""
    options = "--width=400", "--samples=4", "--device", device, "--picture", picture
    (brightness,) = numbers(r"brightness (\S+)", run("path_tracer", *options))
    assert brightness == pytest.approx(0.6876, abs=0.001)


def needs(module):
    return pytest.mark.skipif(not find_spec(module), reason=f"{module} is not installed")


@needs("sklearn")
@pytest.mark.parametrize(
    "device, options",
    [
        *((name, []) for name in ("cpu", "opencl", "cuda")),
        pytest.param("cpu", ["--dask"], marks=needs("distributed")),
    ],
    indirect=["device"],
)
def test_kmeans(device, options, picture):
    ours, theirs = numbers(
        r": (\d+)", run("kmeans", "--device", device, "--picture", picture, *options)
    )
    assert ours == pytest.approx(theirs, rel=1e-4)


@needs("sklearn")
@cpu_and_cuda
def test_kmeans_tiles(device):
    text = run("kmeans_tiles", "--points=3000", "--device", device)
    assert numbers(r"differ by (\S+)", text)[0] < 1e-4


@cpu_and_cuda
def test_attention(device):
    assert numbers(r"error: (\S+)", run("attention", "--device", device))[0] < 1e-3


@cpu_and_cuda
def test_fit_wave(device, picture):
    text = run("fit_wave", "--steps=150", "--rounds=12", "--device", device, "--picture", picture)
    losses = numbers(r"loss (\S+)", text)
    assert losses[-1] < losses[0] / 3


@cpu_and_cuda
@pytest.mark.parametrize("library", ["torch", "jax"])
def test_torch_op(device, library, picture):
    pytest.importorskip(library)
    options = ["--device", device.backend, "--picture", picture, *["--jax"] * (library == "jax")]
    losses = numbers(r"loss (\S+)", run("torch_op", *options))
    assert losses[-1] < losses[0] / 100
