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
from benchmarks import gradient_kernels
from benchmarks.runners.gradient_cases import IN_WARP, cases, fingerprint

f32 = np.float32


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
    launch = lw.kernel(getattr(gradient_kernels, name))[lw.Range(*case.items)]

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
    for at, (name, make) in enumerate(cases(options.scale).items()):
        if name in options.names or not options.names:
            forward, both, found = measure(name, make(), options.device)
            theirs, expected = math.nan, found
            if options.warp and at < IN_WARP:
                theirs, expected = run_warp(options.warp, name, options.scale)
            np.testing.assert_allclose(found, expected, rtol=2e-3, err_msg=name)
            rows.append((both / forward, theirs / both))
            times = f"{1e3 * forward:12.3f}{1e3 * both:10.3f}"
            print(f"{name:16}{times}{rows[-1][0]:7.1f}{rows[-1][1]:13.1f}", flush=True)
    cost, lead = np.exp(np.ma.masked_invalid(np.log(rows)).mean(axis=0).filled(np.nan))
    print(f"{'geometric mean':38}{cost:7.2f}{lead:13.1f}")


if __name__ == "__main__":
    main()
