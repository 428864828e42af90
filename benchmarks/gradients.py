"""What gradients cost: `python -m benchmarks.gradients [--device cuda] [NAME...]`.

Each kernel is timed forwards alone, and then under a tape with its gradient. That includes making
the tape and the arrays of gradients. `--warp PYTHON` runs the same kernels under Warp on the CPU,
and compares the gradients too. `--rms-norm` times a PyTorch op on a GPU.
"""

import argparse
import json
import math
import subprocess
import time
from pathlib import Path

import numpy as np

import lanewise as lw
from benchmarks.runners.gradient_cases import cases, fingerprint

f32 = np.float32


def swiglu(item, gate, up, out):
    i = item.get_id(0)
    out[i] = gate[i] / (1 + math.exp(-gate[i])) * up[i]


def call_price(item, spot, strike, years, out):
    i = item.get_id(0)
    spread = 0.3 * math.sqrt(years[i])
    d = (math.log(spot[i] / strike[i]) + 0.065 * years[i]) / spread
    high, low = 1 + math.erf(0.7071068 * d), 1 + math.erf(0.7071068 * (d - spread))
    out[i] = 0.5 * (spot[i] * high - strike[i] * math.exp(-0.02 * years[i]) * low)


def burgers(item, u, out):
    i, j = item.get_id(0), item.get_id(1)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
        out[i, j] = 0.2 * (around + u[i, j]) - 0.1 * u[i, j] * (u[i, j + 1] - u[i, j - 1])


def potential(item, x, y, out):
    i, total = item.get_id(0), f32(0)
    for j in range(len(x)):
        total += 1 / math.sqrt((x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + 0.01)
    out[i] = total


def dense_layer(item, x, w, out):
    i, j, total = item.get_id(0), item.get_id(1), f32(0)
    for k in range(len(w)):
        total += x[i, k] * w[k, j]
    out[i, j] = math.tanh(total)


def springs(item, ends, x, y, out):
    i = item.get_id(0)
    a, b = ends[i, 0], ends[i, 1]
    out[i] = (math.sqrt((x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2 + 1e-6) - 0.1) ** 2


def fir_filter(item, x, taps, out):
    i, total = item.get_id(0), f32(0)
    for k in range(len(taps)):
        total += x[i + k] * taps[k]
    out[i] = total


def mixture(item, x, means, widths, out):
    i, total = item.get_id(0), f32(0)
    for k in range(len(means)):
        total += math.exp(-(((x[i] - means[k]) / widths[k]) ** 2)) / widths[k]
    out[i] = math.log(total)


def pendulum(item, start, length, out):
    i = item.get_id(0)
    angle, speed = start[i], f32(0)
    for _ in range(16):
        speed -= 0.05 * math.sin(angle) / length[i]
        angle += 0.05 * speed
    out[i] = angle


def resample(item, table, at, out):
    i = item.get_id(0)
    place = at[i] * f32(len(table) - 2)
    cell = int(place)
    out[i] = table[cell] + (place - f32(cell)) * (table[cell + 1] - table[cell])


def splat(item, at, mass, out):
    i = item.get_id(0)
    place = at[i] * f32(len(out) - 2)
    cell = int(place)
    lw.atomic_add(out, cell, (f32(cell + 1) - place) * mass[i])
    lw.atomic_add(out, cell + 1, (place - f32(cell)) * mass[i])


def normalise_rows(item, x, gain, out):
    i, total = item.get_id(0), f32(0)
    for j in range(len(gain)):
        total += x[i, j] * x[i, j]
    scale = 1 / math.sqrt(total / f32(len(gain)) + 1e-5)
    for j in range(len(gain)):
        out[i, j] = x[i, j] * scale * gain[j]


def fall(item, x, v, out):
    i = item.get_id(0)
    drag = 1 / (1 + 0.1 * math.sqrt(v[i, 0] ** 2 + v[i, 1] ** 2 + v[i, 2] ** 2))
    for axis in range(3):
        out[i, axis] = x[i, axis] + 0.01 * drag * v[i, axis]


def cross_entropy(item, logits, labels, out):
    i, total = item.get_id(0), f32(0)
    for k in range(logits.shape[1]):
        total += math.exp(logits[i, k])
    out[i] = math.log(total) - logits[i, labels[i]]


def ray_march(item, u, v, ball, out):
    i, depth = item.get_id(0), f32(0)
    for _ in range(8):
        x, y, z = depth * u[i] - ball[0], depth * v[i] - ball[1], depth - 3 * ball[2]
        depth += 0.5 * (math.sqrt(x * x + y * y + z * z) - ball[3])
    out[i] = depth


def reproject(item, seen_by, cameras, points, out):
    i = item.get_id(0)
    angle, shift, focus = cameras[seen_by[i], 0], cameras[seen_by[i], 1], cameras[seen_by[i], 2]
    x = math.cos(angle) * points[i, 0] + math.sin(angle) * points[i, 2] + shift
    z = math.cos(angle) * points[i, 2] - math.sin(angle) * points[i, 0] + 3
    out[i] = (focus * x / z) ** 2 + (focus * points[i, 1] / z) ** 2


def best_times(*jobs, turns=7):
    best = [math.inf] * len(jobs)
    for _ in range(turns + 1):
        for at, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[at] = min(best[at], time.perf_counter() - start)
    return best


def measure(name, case, device):
    """The forward time, that with the gradient, and a fingerprint of the gradient."""
    inputs = [lw.asarray(each, device=device, copy=True) for each in case.inputs]
    out, seed = lw.zeros(case.shape, f32, device=device), lw.asarray(case.seed, device=device)
    launch = lw.kernel(globals()[name])[lw.Range(*case.items)]

    def both():
        with lw.Tape(*(each for each in inputs if each.dtype == f32)) as tape:
            launch(*inputs, out)
        return tape.gradient(out, seed)

    found = fingerprint(map(lw.asnumpy, both()))
    return *best_times(lambda: launch(*inputs, out), both), found


def run_warp(python, name, scale):
    script = Path(__file__).parent / "runners" / "warp_gradients.py"
    done = subprocess.run([python, script, name, str(scale)], capture_output=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


@lw.kernel
def rms_kernel(item: lw.NdItem, x, gain, y):
    row, lane, total = item.get_group().get_group_id(0), item.get_local_id(0), f32(0)
    for j in range(lane, len(gain), 256):
        total += f32(x[row, j]) ** 2
    scale = 1 / math.sqrt(lw.reduce_over_group(item.get_group(), total) / f32(len(gain)) + 1e-5)
    for j in range(lane, len(gain), 256):
        y[row, j] = f32(x[row, j]) * scale * gain[j]


def rms_norm(x, gain):
    y = lw.empty_like(x)
    rms_kernel[len(x) * 256, 256](x, gain, y)
    return y


def time_rms_norm(rows):
    import torch

    def eager(x, gain):
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5) * gain

    x, seed = torch.randn(2, rows, 4096, device="cuda")
    inputs = x.requires_grad_(), torch.randn(4096, device="cuda", requires_grad=True)

    def job(function):
        def run():
            for _ in range(10):
                gradients = torch.autograd.grad(function(*inputs), inputs, seed)
            torch.cuda.synchronize()
            return gradients

        return run

    jobs = [
        job(function)
        for function in (lw.torch.op(rms_norm), eager, torch.compile(eager, dynamic=False))
    ]
    torch.testing.assert_close(jobs[0](), jobs[1](), rtol=1e-3, atol=1e-2)
    ours, plain, compiled = (100 * seconds for seconds in best_times(*jobs))
    print(f"{rows} rows: {ours:.2f} ms; eager {plain:.2f}; torch.compile {compiled:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--warp", metavar="PYTHON", help="an interpreter that has warp-lang")
    parser.add_argument("--rms-norm", action="store_true")
    options = parser.parse_args()
    if options.rms_norm:
        for rows in (16384, 32768, 65536):
            time_rms_norm(rows)
        return
    print(f"{'':16}{'forward, ms':>12}{'both, ms':>10}{'ratio':>7}{'Warp / ours':>13}")
    rows = []
    for name, make in cases(options.scale).items():
        if name in options.names or not options.names:
            forward, both, found = measure(name, make(), options.device)
            theirs, expected = math.nan, found
            if options.warp:
                theirs, expected = run_warp(options.warp, name, options.scale)
            np.testing.assert_allclose(found, expected, rtol=2e-3, err_msg=name)
            rows.append((both / forward, theirs / both))
            times = f"{1e3 * forward:12.3f}{1e3 * both:10.3f}"
            print(f"{name:16}{times}{rows[-1][0]:7.1f}{rows[-1][1]:13.1f}", flush=True)
    cost, lead = np.exp(np.log(rows).mean(axis=0))
    print(f"{'geometric mean':38}{cost:7.2f}{lead:13.1f}")


if __name__ == "__main__":
    main()
