"""What a launch, a copy and a small algorithm cost: `python -m benchmarks.launches cpu|cuda`."""

import argparse
import itertools
import time

import numpy as np

import lanewise as lw

TURNS, LAUNCHES, SIDE = 7, 2000, 512
KERNELS_IN_C = """
extern "C" __global__ void step(const float *u, float *v, int n) {
    int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y;
    if (0 < i && i < n - 1 && 0 < j && j < n - 1)
        v[i * n + j] = 0.25f * (u[(i - 1) * n + j] + u[(i + 1) * n + j]
                                + u[i * n + j - 1] + u[i * n + j + 1]);
}

extern "C" __global__ void shift(const float *x, float *out, float by) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = x[i] + by;
}
"""


@lw.kernel
def shift(item, x, out, by):
    i = item.get_id(0)
    out[i] = x[i] + by


@lw.kernel
def step(item, u, v):
    i, j = item.get_id(0), item.get_id(1)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        v[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


@lw.kernel
def checked_step(item, u, v):
    """As `step`, with a check that no launch can prove needless."""
    i, j = item.get_id(0), item.get_id(1)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        assert u[i, j] >= 0
        v[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


def compare(title, ours, peer, count=1, turns=TURNS):
    """Times two functions in turns. Each does `count` jobs, and returns when they are done."""
    best = [np.inf, np.inf]
    for _ in range(turns + 1):
        for at, function in enumerate((ours, peer)):
            start = time.perf_counter()
            function()
            best[at] = min(best[at], (time.perf_counter() - start) / count)
    print(f"{title:58}{1e6 * best[0]:11.2f}{1e6 * best[1]:11.2f}{best[0] / best[1]:8.2f}")


def repeated(job, finish=lambda: None, count=LAUNCHES):
    def run():
        for _ in range(count):
            job()
        finish()

    return run


def on_cpu():
    """The peer is a plain launch of eight work-items with the same arguments each time."""
    x, out, space = (
        lw.ones(8, np.int64, device="cpu"),
        lw.ones(8, np.int64, device="cpu"),
        lw.Range(8),
    )
    queue = lw.Queue("cpu")

    def launches(scalars):
        def run():
            for by in scalars():
                lw.call_kernel(shift, space, x, out, by)

        return run

    def queued():
        for by in itertools.repeat(1, LAUNCHES):
            queue.submit(shift, space, x, out, by)
        queue.wait()

    plain = launches(lambda: itertools.repeat(1, LAUNCHES))
    compare("a scalar that changes", launches(lambda: range(LAUNCHES)), plain, LAUNCHES)
    compare("on a queue", queued, plain, LAUNCHES)
    with lw.Graph() as graph:
        shift[space](x, out, 1)
        shift[space](out, x, 1)
    compare("in a graph", lambda: graph.run(times=LAUNCHES // 2), plain, LAUNCHES)
    elsewhere = lw.zeros(8, np.int64, device="cpu")

    def beside_a_queue():
        flag = np.zeros(1, np.int32)
        queue.submit(_wait_for, 1, flag)
        queue.submit(shift, space, elsewhere, elsewhere, 1)
        plain()
        flag[0] = 1
        queue.wait()

    compare("while a queue is busy with other arrays", beside_a_queue, plain, LAUNCHES)


@lw.kernel
def _wait_for(item, flag):
    while not lw.atomic_load(flag, 0):
        pass


def on_cuda():
    import cupy
    import torch

    wait = cupy.cuda.Device().synchronize
    start = np.random.default_rng(0).random((SIDE, SIDE), np.float32)
    ours = [lw.asarray(start, device="cuda") for _ in range(2)]
    theirs = [cupy.asarray(start) for _ in range(2)]
    tensors = [torch.tensor(start, device="cuda") for _ in range(2)]
    raw, grid, side = cupy.RawKernel(KERNELS_IN_C, "step"), (SIDE // 64, SIDE // 4), np.int32(SIDE)
    queue, space, pairs = lw.Queue("cuda"), lw.Range(SIDE, SIDE), LAUNCHES // 2

    def submits(kernel, u, v):
        def both():
            queue.submit(kernel, space, u, v)
            queue.submit(kernel, space, v, u)

        return repeated(both, queue.wait, pairs)

    def raw_steps(u=theirs[0], v=theirs[1]):
        raw(grid, (64, 4), (u, v, side))
        raw(grid, (64, 4), (v, u, side))

    def raw_tensor_steps(u=tensors[0], v=tensors[1]):
        raw(grid, (64, 4), (u.data_ptr(), v.data_ptr(), side))
        raw(grid, (64, 4), (v.data_ptr(), u.data_ptr(), side))

    peer = repeated(raw_steps, wait, pairs)
    compare("stencil on a queue, Arrays; RawKernel", submits(step, *ours), peer, LAUNCHES)
    np.testing.assert_allclose(lw.asnumpy(ours[0]), theirs[0].get(), rtol=1e-4)
    compare("  with a check left in", submits(checked_step, *ours), peer, LAUNCHES)
    peer = repeated(raw_tensor_steps, wait, pairs)
    compare("stencil on a queue, tensors; RawKernel", submits(step, *tensors), peer, LAUNCHES)
    raw_shift, line = cupy.RawKernel(KERNELS_IN_C, "shift"), lw.Range(SIDE * SIDE)
    flat, scalars = [array.reshape(-1) for array in ours], [*np.arange(LAUNCHES, dtype=np.float32)]

    def shifts():
        for by in scalars:
            queue.submit(shift, line, *flat, by)
        queue.wait()

    def raw_shifts():
        for by in scalars:
            raw_shift((SIDE * SIDE // 256,), (256,), (*theirs, by))
        wait()

    compare("a scalar that changes, on a queue; RawKernel", shifts, raw_shifts, LAUNCHES)
    np.testing.assert_allclose(lw.asnumpy(ours[1]), lw.asnumpy(ours[0]) + scalars[-1])
    compare(
        "launch and wait; RawKernel",
        repeated(lambda: lw.call_kernel(step, space, *ours)),
        repeated(lambda: (raw(grid, (64, 4), (*theirs, side)), wait())),
        LAUNCHES,
    )

    with lw.Graph() as graph:
        step[space](*ours)
        step[space](*ours[::-1])
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        repeated(raw_steps, count=pairs)()
        captured = stream.end_capture()
    peer = lambda: (captured.launch(stream), wait())  # noqa: E731
    compare("stencil in a graph; a CUDA graph of C", lambda: graph.run(pairs), peer, LAUNCHES)

    for size, count in (8192, LAUNCHES), (1 << 28, 5):
        x, y = lw.ones(size, np.float32, device="cuda"), cupy.ones(size, np.float32)
        jobs = {"astype": (lambda x=x: x.astype(np.float16), lambda y=y: y.astype(np.float16))}
        jobs["sum"] = lambda x=x: lw.algorithms.sum(x), lambda y=y: y.sum()
        for name, (job, its_job) in jobs.items():
            peer = repeated(lambda its_job=its_job: (its_job(), wait()), count=count)
            compare(f"{name} of {size:,} floats; CuPy", repeated(job, count=count), peer, count)

    pageable, pinned = np.ones(1 << 28, np.float32), lw.empty_pinned(1 << 28, np.float32)
    held, tensor = torch.ones(1 << 28, pin_memory=True), torch.ones(1 << 28, device="cuda")
    copies = {
        "pageable, to the GPU; CuPy": (
            lambda: lw.asarray(pageable, device="cuda"),
            lambda: (cupy.asarray(pageable), wait()),
        ),
        "pageable, back; CuPy": (lambda: lw.asnumpy(x), y.get),
        "pinned, to the GPU; PyTorch": (
            lambda: queue.copy(x, pinned).wait(),
            lambda: tensor.copy_(held),
        ),
        "pinned, back; PyTorch": (lambda: queue.copy(pinned, x).wait(), lambda: held.copy_(tensor)),
    }
    for title, pair in copies.items():
        compare(f"1 GiB {title}", *pair, turns=2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    job = on_cpu if parser.parse_args().device == "cpu" else on_cuda
    print(f"{'':58}{'ours, µs':>11}{'peer, µs':>11}{'ratio':>8}")
    job()
