"""Times `lanewise.algorithms` beside NumPy on the CPU, or beside CuPy on a CUDA device.

    python benchmarks/algorithms.py [--device cuda] [--size 16777216] [sum sort ...]

Both sides get the same data, already on the device, and take turns. Each time is the best of
several calls, and includes allocating the result and waiting for it. Every result is checked.
"""

import argparse
import functools
import math
import time

import numpy as np

import lanewise as lw
from lanewise import algorithms


def peer_top_k(xp, x, k):
    indices = xp.argpartition(x, -k)[-k:]
    return xp.sort(x[indices])[::-1]


def sort_by_key(xp, keys, values):
    if xp is algorithms:
        return xp.sort_by_key(keys, values)[1]
    order = xp.argsort(keys, kind="stable")
    return (keys[order], values[order])[1]


def reduce_segments(xp, x, offsets):
    return xp.reduce_segments(x, offsets) if xp is algorithms else xp.add.reduceat(x, offsets[:-1])


#: Each job's inputs, and what to do with them. `xp` is NumPy, CuPy or `lanewise.algorithms`.
JOBS = {
    "sum": ("floats", lambda xp, x: xp.sum(x)),
    "sum int32": ("integers", lambda xp, x: xp.sum(x)),
    "sum of rows": ("table", lambda xp, x: xp.sum(x, 1)),
    "sum of columns": ("table", lambda xp, x: xp.sum(x, 0)),
    "sum of short rows": ("narrow", lambda xp, x: xp.sum(x, 1)),
    "max": ("floats", lambda xp, x: xp.max(x)),
    "argmin": ("floats", lambda xp, x: xp.argmin(x)),
    "cumsum": ("floats", lambda xp, x: xp.cumsum(x)),
    "cumsum int32": ("integers", lambda xp, x: xp.cumsum(x)),
    "cumsum of rows": ("table", lambda xp, x: xp.cumsum(x, 1)),
    "cumsum of columns": ("table", lambda xp, x: xp.cumsum(x, 0)),
    "histogram": ("floats", lambda xp, x: xp.histogram(x, 256, (-4, 4))[0]),
    "bincount": ("integers", lambda xp, x: xp.bincount(x)),
    "sort": ("floats", lambda xp, x: xp.sort(x)),
    "argsort": (
        "floats",
        lambda xp, x: xp.argsort(x) if xp is algorithms else xp.argsort(x, kind="stable"),
    ),
    "top_k 100": (
        "floats",
        lambda xp, x: xp.top_k(x, 100)[0] if xp is algorithms else peer_top_k(xp, x, 100),
    ),
    "matmul": ("square", lambda xp, x: xp.matmul(x, x)),
    "matmul transposed": ("square", lambda xp, x: xp.matmul(x.T, x[::-1].T)),
    "matmul float64": ("doubles", lambda xp, x: xp.matmul(x, x)),
    "dot": ("floats", lambda xp, x: xp.dot(x, x)),
    "mean": ("floats", lambda xp, x: xp.mean(x)),
    "nonzero": ("mask", lambda xp, mask: xp.nonzero(mask)[0]),
    "compress": ("mask floats", lambda xp, mask, x: xp.compress(mask, x)),
    "take": ("floats indices", lambda xp, x, indices: xp.take(x, indices)),
    "unique": ("integers", lambda xp, x: xp.unique(x)),
    "searchsorted": ("rising floats", lambda xp, table, x: xp.searchsorted(table, x)),
    "sort_by_key": ("floats integers", sort_by_key),
    "reduce_segments": ("floats offsets", reduce_segments),
}


def input_maker(size):
    """A function from the name of an input to its array."""
    rng, side = np.random.default_rng(0), math.isqrt(size)
    makers = {
        "floats": lambda: rng.standard_normal(size, np.float32),
        "integers": lambda: rng.integers(0, 1000, size, np.int32),
        "table": lambda: get("floats")[: side * side].reshape(side, side),
        "narrow": lambda: get("floats")[: size - size % 16].reshape(-1, 16),
        "square": lambda: get("floats")[: (side // 4) ** 2].reshape(side // 4, side // 4),
        "doubles": lambda: get("square").astype(np.float64),
        "mask": lambda: get("floats") > 0,
        "indices": lambda: rng.integers(0, size, size),
        "rising": lambda: np.sort(get("floats")[: size // 256]),
        "offsets": lambda: np.unique(np.r_[0, rng.integers(0, size, size // 50), size]),
    }
    get = functools.cache(lambda name: makers[name]())
    return get


def check(ours, theirs):
    """Both are the peer's arrays."""
    assert ours.shape == theirs.shape
    if ours.dtype.kind == "f":  # the peers' long float32 sums drift
        assert abs(ours - theirs).max() <= 1e-3 * abs(theirs).max()
    else:
        assert (ours == theirs).all()


def best_times(calls, seconds, clock):
    """Each gets two long turns, since OpenBLAS's threads spin for a while after a call."""
    best = [math.inf] * len(calls)
    for which, call in 2 * [*enumerate(calls)]:
        end = time.perf_counter() + seconds / 4
        while True:
            start = clock()
            call()
            best[which] = min(best[which], clock() - start)
            if time.perf_counter() > end:
                break
    return best


def compare(job, data, device, xp, seconds, clock):
    """Our best time and the peer's."""
    mine, theirs = [lw.asarray(x, device=device) for x in data], [*map(xp.asarray, data)]

    def peer():
        result = job(xp, *theirs)
        if xp is not np:
            xp.cuda.get_current_stream().synchronize()
        return result

    ours = job(algorithms, *mine)
    check(lw.asnumpy(ours) if xp is np else xp.asarray(ours), peer())
    del ours
    return best_times([lambda: job(algorithms, *mine), peer], seconds, clock)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", help="the starts of the names to run; all by default")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--size", type=int, help="elements; 2**24 on a CPU and 2**28 on a GPU")
    parser.add_argument("--seconds", type=float, default=1.2, help="to spend timing each job")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    device, xp = lw.get_device(options.device), np
    if device.backend == "cuda":
        try:
            import cupy as xp
        except ImportError:
            print("CuPy is not installed, so the peer is NumPy")
    size = options.size or 2 ** (28 if device.kind == "gpu" else 24)
    get_input = input_maker(size)
    print(f"{device.name}, {size} elements, {xp.__name__} {xp.__version__}\n")
    print(f"| Job | lanewise, ms | {xp.__name__}, ms | Times as fast |\n|---|---|---|---|")
    for name, (kinds, job) in JOBS.items():
        if name.startswith(tuple(options.jobs or [""])):
            data = [*map(get_input, kinds.split())]
            ours, theirs = compare(job, data, device, xp, options.seconds, clock)
            print(
                f"| {name} | {1e3 * ours:.3g} | {1e3 * theirs:.3g} | {theirs / ours:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
