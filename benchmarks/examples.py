"""Times the examples `snow` and `path_tracer` on the CPU, in turns with the same in Taichi.

    python -m benchmarks.examples [--one-core] [--peers FOLDER]

The two must agree on where the particles go, and on the picture. Taichi runs in
FOLDER/taichi/bin/python if that exists, and otherwise in this environment.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.workload import load

ROOT = Path(__file__).parent.parent
PARTICLES, STEPS = 12_000, 60  # by then the snowballs have met
SHAPE, SAMPLES, FRAMES = (160, 400), 4, 6
TITLES = (
    f"Snow: a step of {PARTICLES:,} particles",
    f"Path tracer: {SHAPE[1]} x {SHAPE[0]} pixels, {SAMPLES} paths each",
)


def inputs(snow, tracer, clock):
    parts = (x.astype(np.float32) for x in snow.snowballs(PARTICLES))
    given = dict(zip(snow.Snow.__dataclass_fields__, parts, strict=True))
    given |= {name: getattr(snow, name) for name in ("CELLS", "DT", "MU", "LAMBDA")}
    given |= {x: getattr(tracer, x) for x in ("BOUNCES", "DEEPEST", "EYE", "HORIZON", "ZENITH")}
    given |= {"spheres": tracer.scene(), "tree": tracer.build_tree(tracer.scene())}
    sizes = {"steps": STEPS, "shape": SHAPE, "samples": SAMPLES, "frames": FRAMES}
    return given | sizes | {"clock": clock}


def in_lanewise(snow, tracer, given):
    import lanewise as lw

    def least_time(call, repeats):
        clock, times = getattr(time, given["clock"]), []
        for _ in range(repeats):
            start = clock()
            call()
            times.append(clock() - start)
        return min(times)

    def step():
        snow.to_grid[PARTICLES](state, momentum, mass)
        snow.on_grid[lw.Range(grid)](momentum, mass, flow)
        snow.to_particles[PARTICLES](state, flow)

    def render():
        tracer.render[lw.Range(SHAPE)](*world, SAMPLES, image)

    state = snow.Snow(*(lw.asarray(given[x], copy=True) for x in snow.Snow.__dataclass_fields__))
    grid, world = (snow.CELLS + 1,) * 3, [lw.asarray(given[x]) for x in ("spheres", "tree")]
    momentum, flow = (lw.zeros((*grid, 3), np.float32) for _ in range(2))
    mass, image = lw.zeros(grid, np.float32), lw.empty((*SHAPE, 3), np.float32)
    seconds = [least_time(step, STEPS), least_time(render, FRAMES)]
    return {"seconds": seconds, "position": lw.asnumpy(state.position), "image": lw.asnumpy(image)}


def in_taichi(python, given):
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "inputs.npz"), Path(folder, "results.npz")
        np.savez(files[0], **given)
        command = [python, "-m", "benchmarks.runners.taichi_examples", *files]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"Taichi failed:\n{done.stderr[-3000:]}")
        return dict(np.load(files[1]))


def check(ours, theirs):
    """The pictures have different random numbers, so it compares blocks of pixels."""
    np.testing.assert_allclose(ours["position"], theirs["position"], atol=1e-4)
    blocks = [x["image"].reshape(4, 40, 10, 40, 3).mean(axis=(1, 3)) for x in (ours, theirs)]
    np.testing.assert_allclose(*blocks, atol=0.01)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", type=Path, default=os.environ.get("BENCHMARK_PEERS", "peers"))
    parser.add_argument("--rounds", type=int, default=3, help="the turns that each side gets")
    parser.add_argument("--one-core", action="store_true", help="count CPU time on one core")
    options = parser.parse_args()
    if options.one_core:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ["LANEWISE_DEVICE"] = "cpu"
    python = options.peers.absolute() / "taichi/bin/python"
    examples = [load(str(ROOT / f"examples/{name}.py")) for name in ("snow", "path_tracer")]
    given, times = inputs(*examples, "process_time" if options.one_core else "perf_counter"), []
    for _ in range(options.rounds):
        theirs = in_taichi(python if python.exists() else sys.executable, given)
        check(ours := in_lanewise(*examples, given), theirs)
        times.append([ours["seconds"], theirs["seconds"]])
    print("| | lanewise | Taichi | Ratio |\n|---|--:|--:|--:|")
    for title, ours, theirs in zip(TITLES, *1e3 * np.min(times, axis=0), strict=True):
        print(f"| {title} | {ours:.1f} ms | {theirs:.1f} ms | {theirs / ours:.2f} |")


if __name__ == "__main__":
    main()
