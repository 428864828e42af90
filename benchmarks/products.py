"""Times matrix products beside cuBLAS, and the attention example beside PyTorch's, on a CUDA GPU.

    python -m benchmarks.products [bfloat16 attention ...]

Both sides get the same random data, already on the device, and take turns. "GPU" is the time of a
call within a graph of ten. "Call" is that of a single call, with allocating its result and waiting
for it. Each is the best of several, and every result is checked against float64.
"""

import argparse
import math
import statistics
import time

import torch

import lanewise as lw
from examples.attention import attention

_REPEATS = 10
#: Each product's stack, rows, depth and columns.
SQUARE = (1, 4096, 4096, 4096)
ODD_SHAPES = {
    "ragged": (1, 3001, 2999, 3003),
    "small": (1, 1000, 1000, 1000),
    "few rows": (1, 16, 8192, 8192),
    "tall": (1, 262144, 128, 128),
    "deep": (1, 128, 262144, 128),
    "batch of 512s": (64, 512, 512, 512),
    "batch of 64s": (4096, 64, 64, 64),
}
#: The relative error that each dtype may have.
ERRORS = {"bfloat16": 5e-3, "float16": 1e-3, "float32": 1e-5, "float64": 1e-13}


def best(function):
    times = []
    for _ in range(5):
        started = time.perf_counter()
        function()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return min(times)


def compare(name, ours, theirs, inputs, exact, operations):
    """Prints a row of the table, and returns our speed over the peer's on the GPU."""
    arrays = [lw.asarray(x) for x in inputs]
    error = torch.dist(torch.from_dlpack(ours(*arrays)).double(), exact) / exact.norm()
    assert error < ERRORS[str(inputs[0].dtype).removeprefix("torch.")], f"{name}: error {error}"
    theirs(*inputs)
    with lw.Graph() as our_graph:
        ours(*arrays)
    with torch.cuda.graph(their_graph := torch.cuda.CUDAGraph()):
        for _ in range(_REPEATS):
            theirs(*inputs)
    own = best(lambda: our_graph.run(times=_REPEATS)) / _REPEATS
    peer = best(their_graph.replay) / _REPEATS
    call = best(lambda: theirs(*inputs)) / best(lambda: ours(*arrays))
    figures = f"{own * 1e6:9.0f} {operations / own / 1e12:8.1f} {peer / own:6.2f} {call:6.2f}"
    print(f"{name:26} {figures}", flush=True)
    return peer / own


def product(name, dtype, stack, rows, depth, columns):
    a, b = (
        torch.randn(stack, *shape, dtype=getattr(torch, dtype), device="cuda").squeeze(0)
        for shape in ((rows, depth), (depth, columns))
    )
    exact, operations = a.double() @ b.double(), 2 * stack * rows * depth * columns
    return compare(f"{dtype} {name}", lw.algorithms.matmul, torch.matmul, (a, b), exact, operations)


def attend(batch=4, heads=16, tokens=4096, width=64):
    def peer(*qkv):
        split = (x.unflatten(0, (batch, heads)) for x in qkv)
        return torch.nn.functional.scaled_dot_product_attention(*split)

    inputs = torch.randn(3, batch * heads, tokens, width, dtype=torch.bfloat16, device="cuda")
    exact = torch.stack(
        [torch.softmax(q @ k.T / math.sqrt(width), 1) @ v for q, k, v in inputs.double().unbind(1)]
    )
    operations = 4 * batch * heads * tokens**2 * width
    compare("attention", attention, peer, list(inputs), exact, operations)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=[*ERRORS, "attention"])
    jobs = parser.parse_args().jobs
    print(f"{torch.cuda.get_device_name()}; the last two columns are our speed over the peer's")
    print(f"{'':26} {'µs':>9} {'TFLOP/s':>8} {'GPU':>6} {'Call':>6}")
    for dtype in filter(ERRORS.__contains__, jobs):
        product("4096³", dtype, *SQUARE)
        ratios = [product(name, dtype, *shape) for name, shape in ODD_SHAPES.items()]
        print(
            f"{dtype}, geometric mean of the other shapes: {statistics.geometric_mean(ratios):.2f}"
        )
    if "attention" in jobs:
        attend()


if __name__ == "__main__":
    main()
