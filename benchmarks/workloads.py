"""The jobs that every contestant does: their data, their launches and their right answers.

Work grows about linearly with the scale: 1 suits a small CPU and 30 a large GPU. Sizes are
ragged on purpose. Large outputs are checked on a sample that includes both ends.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

F32, I32 = "float32", "int32"

GROUP = 256  # the size of a 1-D work-group
TILE = 16
BINS, PER_ITEM = GROUP, 32
SPAN = 2 * GROUP  # a reducing work-item loads two elements
DIMS, CLUSTERS = 8, 20
MAX_ITER = 256
LEFT, TOP = np.float32(-2.0), np.float32(-1.25)
CENTRE, SIDE = np.float32(0.6), np.float32(0.1)
HALF, INV_SQRT2 = np.float32(0.5), np.float32(math.sqrt(0.5))
SOFTENING = np.float32(0.01)
FAR = np.float32(3e38)


class Step(NamedTuple):
    """One launch."""

    kernel: str
    args: list[str]  # names of inputs and outputs
    size: tuple[int, ...]
    group: tuple[int, ...] | None = None
    extents: tuple[int, ...] = ()  # further arguments for C, whose arrays have no shape


class Job(NamedTuple):
    inputs: dict[str, np.ndarray | np.generic]
    outputs: dict[str, tuple[tuple[int, ...], str]]  # the shape and dtype of arrays of zeros
    steps: list[Step]


class Workload(NamedTuple):
    make: Callable[[float, np.random.Generator], Job]
    check: Callable[..., None]  # takes the inputs and outputs by name; raises if they are wrong


def groups(size, group):
    return -(-size // group)


def sample(size, count):
    return np.r_[0, np.random.default_rng(size).integers(0, size, count), size - 1]


def single_launch(kernel, inputs, outputs, size, group=None, extents=()):
    """A job of one kernel, whose parameters are the inputs and then the outputs."""
    return Job(inputs, outputs, [Step(kernel, [*inputs, *outputs], size, group, extents or size)])


def make_black_scholes(scale, rng):
    """European call and put prices. Bound by log, exp, erf and sqrt."""
    n = int(4_000_000 * scale) + 5
    inputs = {
        "spot": 10 + 40 * rng.random(n, F32),
        "strike": 10 + 40 * rng.random(n, F32),
        "years": 0.25 + 2 * rng.random(n, F32),
        "rate": np.float32(0.05),
        "vol": np.float32(0.3),
    }
    return single_launch("black_scholes", inputs, {"call": ((n,), F32), "put": ((n,), F32)}, (n,))


def check_black_scholes(spot, strike, years, rate, vol, call, put):
    pick = sample(len(spot), 20_000)
    s, k, t = (x[pick].astype(np.float64) for x in (spot, strike, years))
    r, v = float(rate), float(vol)
    cdf = np.vectorize(lambda x: math.erfc(-x / math.sqrt(2)) / 2)
    d1 = (np.log(s / k) + (r + v * v / 2) * t) / (v * np.sqrt(t))
    d2 = d1 - v * np.sqrt(t)
    np.testing.assert_allclose(call[pick], s * cdf(d1) - k * np.exp(-r * t) * cdf(d2), atol=1e-4)
    np.testing.assert_allclose(put[pick], k * np.exp(-r * t) * cdf(-d2) - s * cdf(-d1), atol=1e-4)


def make_histogram(scale, rng):
    """Atomics on local memory, then one global atomic per bin and group."""
    n = int(8_000_000 * scale) + 13
    values = rng.random(n, F32)
    values *= values  # skewed towards the low bins, still in [0, 1)
    size = groups(n, BINS * PER_ITEM) * BINS
    steps = [
        Step("clear", ["counts"], (BINS,), None, (BINS,)),
        Step("histogram", ["values", "counts"], (size,), (BINS,), (n,)),
    ]
    return Job({"values": values}, {"counts": ((BINS,), I32)}, steps)


def check_histogram(values, counts):
    chunks = np.array_split(values, groups(len(values), 1 << 16))
    expected = sum(np.bincount((chunk * BINS).astype(int), minlength=BINS) for chunk in chunks)
    np.testing.assert_array_equal(counts, expected)


def make_kmeans_assign(scale, rng):
    """The assignment step of k-means. Each point is held in a private array."""
    n = int(1_000_000 * scale) + 9
    inputs = {"points": rng.random((DIMS, n), F32), "centres": rng.random((CLUSTERS, DIMS), F32)}
    outputs = {"labels": ((n,), I32)}
    return single_launch("kmeans_assign", inputs, outputs, (n,), extents=(n, CLUSTERS))


def check_kmeans_assign(points, centres, labels):
    assert labels.min() >= 0 and labels.max() < CLUSTERS, "a label is out of range"
    pick = sample(len(labels), 20_000)
    dist = ((points.T[pick, None].astype(np.float64) - centres) ** 2).sum(axis=2)
    # Distances are compared, not labels: rounding may break a near tie either way.
    chosen = dist[np.arange(pick.size), labels[pick]]
    np.testing.assert_allclose(chosen, dist.min(axis=1), rtol=1e-5)


def make_mandelbrot(scale, rng):
    """Escape counts. Neighbouring work-items leave the loop at different times."""
    scale = max(scale, 0.02)  # a smaller image has too few pixels for the check's statistics
    size = rows, cols = int(750 * scale**0.5) + 1, int(1000 * scale**0.5) + 1
    inputs = {"dx": np.float32(3.0 / cols), "dy": np.float32(2.5 / rows)}
    step = Step("mandelbrot", ["counts", "dx", "dy"], size, None, size)
    return Job(inputs, {"counts": (size, I32)}, [step])


def check_mandelbrot(dx, dy, counts):
    row, col = np.unravel_index(sample(counts.size, 20_000), counts.shape)
    c = (float(LEFT) + col * float(dx)) + 1j * (float(TOP) + row * float(dy))
    z, expected = np.zeros_like(c), np.zeros(c.size, I32)
    for _ in range(MAX_ITER):
        inside = np.abs(z) <= 2
        z[inside] = z[inside] ** 2 + c[inside]
        expected += inside
    assert counts.min() >= 1, "some pixels were not written"
    # Rounding decides the count of a few points at the edge of the set.
    wrong = np.mean(counts[row, col] != expected)
    assert wrong < 0.005, f"{wrong:.2%} of the sampled pixels differ"


def make_matmul_tiled(scale, rng):
    """A matrix product with tiles in local memory. Two barriers inside a loop."""
    m, depth, n = (int(size * scale ** (1 / 3)) + 1 for size in (400, 450, 500))
    inputs = {"a": rng.random((m, depth), F32), "b": rng.random((depth, n), F32)}
    size = groups(m, TILE) * TILE, groups(n, TILE) * TILE
    outputs = {"c": ((m, n), F32)}
    return single_launch("matmul_tiled", inputs, outputs, size, (TILE, TILE), (m, depth, n))


def check_matmul_tiled(a, b, c):
    rows = sample(len(a), 64)
    # einsum, unlike a BLAS call, leaves no threads spinning while the next job is timed.
    expected = np.einsum("ik,kj->ij", a[rows].astype(np.float64), b)
    np.testing.assert_allclose(c[rows], expected, rtol=2e-5)


def make_nbody(scale, rng):
    """All-pairs gravitational acceleration. Every work-item runs the same long loop."""
    n = 64 * max(1, round(128 * scale**0.5))
    inputs = {axis: rng.random(n, F32) for axis in "xyz"}
    inputs["mass"] = rng.random(n, F32) / np.float32(n)
    return single_launch("nbody", inputs, {"acc": ((3, n), F32)}, (n,))


def check_nbody(x, y, z, mass, acc):
    position = np.array([x, y, z], np.float64)
    for i in sample(len(x), 200):
        d = position - position[:, [i]]
        expected = (d * mass * ((d * d).sum(axis=0) + SOFTENING) ** -1.5).sum(axis=1)
        np.testing.assert_allclose(acc[:, i], expected, rtol=1e-4, atol=1e-4)


def make_pairwise_distance(scale, rng):
    """Distances between two sets of points. A short inner loop with strided reads."""
    m, n, dims = int(2000 * scale**0.5) + 1, int(2500 * scale**0.5) + 1, 12
    inputs = {"p": rng.random((m, dims), F32), "q": rng.random((n, dims), F32)}
    outputs = {"dist": ((m, n), F32)}
    return single_launch("pairwise_distance", inputs, outputs, (m, n), extents=(m, n, dims))


def check_pairwise_distance(p, q, dist):
    i, j = np.unravel_index(sample(dist.size, 100_000), dist.shape)
    expected = np.linalg.norm(p[i].astype(np.float64) - q[j], axis=1)
    np.testing.assert_allclose(dist[i, j], expected, rtol=1e-5)


def make_reduce_tree(scale, rng):
    """A sum by tree reduction in local memory, repeated until one value is left."""
    n = int(4_000_000 * scale) + 7
    job = Job({"values": rng.random(n, F32)}, {}, [])
    source = "values"
    while n > 1:
        target, blocks = f"level{len(job.steps)}", groups(n, SPAN)
        job.outputs[target] = (blocks,), F32
        job.steps.append(Step("reduce_tree", [source, target], (blocks * GROUP,), (GROUP,), (n,)))
        source, n = target, blocks
    return job


def check_reduce_tree(values, **levels):
    first, last = levels["level0"], levels[f"level{len(levels) - 1}"]
    blocks = np.add.reduceat(values, np.arange(0, len(values), SPAN))
    np.testing.assert_allclose(first, blocks, rtol=2e-5)
    np.testing.assert_allclose(last, values.sum(dtype=np.float64), rtol=1e-5)


def make_scan_block(scale, rng):
    """The inclusive prefix sum of each block of integers (Hillis-Steele). Bound by barriers."""
    n = int(2_000_000 * scale) + 11
    inputs, size = {"values": rng.integers(-1000, 1000, n, I32)}, groups(n, GROUP) * GROUP
    return single_launch("scan_block", inputs, {"out": ((n,), I32)}, (size,), (GROUP,), (n,))


def check_scan_block(values, out):
    blocks = np.pad(values, (0, -len(values) % GROUP)).reshape(-1, GROUP)
    np.testing.assert_array_equal(out, blocks.cumsum(axis=1, dtype=I32).ravel()[: len(values)])


def make_spmv_csr(scale, rng):
    """A banded sparse matrix times a vector. Rows of uneven length and indirect reads."""
    n = int(500_000 * scale) + 1
    lengths = rng.integers(0, 25, n)
    indices = np.repeat(np.arange(n, dtype=I32), lengths)
    indices += rng.integers(-5000, 5000, indices.size, I32)
    indices %= n
    inputs = {
        "indptr": np.r_[0, lengths.cumsum()].astype(I32),
        "indices": indices,
        "data": rng.random(indices.size, F32),
        "x": rng.random(n, F32),
    }
    return single_launch("spmv_csr", inputs, {"y": ((n,), F32)}, (n,))


def check_spmv_csr(indptr, indices, data, x, y):
    pick = sample(len(y), 10_000)
    rows = (slice(indptr[row], indptr[row + 1]) for row in pick)
    expected = [data[row].astype(np.float64) @ x[indices[row]] for row in rows]
    np.testing.assert_allclose(y[pick], expected, rtol=1e-5)


def make_stencil2d(scale, rng):
    """One five-point step of heat diffusion on the interior of a grid."""
    shape = rows, cols = int(3000 * scale**0.5) + 3, int(4000 * scale**0.5) + 3
    inputs, outputs = {"src": rng.random(shape, F32)}, {"dst": (shape, F32)}
    return single_launch("stencil2d", inputs, outputs, (rows - 2, cols - 2), extents=shape)


def check_stencil2d(src, dst):
    i = 1 + sample(len(src) - 2, 100)
    around = src[i - 1, 1:-1] + src[i + 1, 1:-1] + src[i, :-2] + src[i, 2:]
    np.testing.assert_allclose(dst[i, 1:-1], 0.6 * src[i, 1:-1] + 0.1 * around, rtol=1e-5)
    assert not dst[[0, -1]].any() and not dst[:, [0, -1]].any(), "the border was written"


def triad_size(scale):
    return int(16_000_000 * scale) + 3


def make_triad(scale, rng):
    """STREAM's triad, a = b + s * c. Bound by memory bandwidth."""
    n = triad_size(scale)
    inputs = {"b": rng.random(n, F32), "c": rng.random(n, F32), "s": np.float32(1.5)}
    return Job(inputs, {"a": ((n,), F32)}, [Step("triad", ["a", "b", "c", "s"], (n,), None, (n,))])


def check_triad(a, b, c, s):
    pick = sample(len(a), 100_000)
    np.testing.assert_allclose(a[pick], b[pick] + s * c[pick], rtol=1e-6)


def make_launch(scale, rng):
    """One work-item and three arrays: nothing but the cost of a launch."""
    inputs = {"a": rng.random(1, F32), "b": rng.random(1, F32)}
    return Job(inputs, {"out": ((1,), F32)}, [Step("multiply", ["a", "b", "out"], (1,))])


def check_launch(a, b, out):
    np.testing.assert_array_equal(out, a * b)


WORKLOADS = {
    "black_scholes": Workload(make_black_scholes, check_black_scholes),
    "histogram": Workload(make_histogram, check_histogram),
    "kmeans_assign": Workload(make_kmeans_assign, check_kmeans_assign),
    "mandelbrot": Workload(make_mandelbrot, check_mandelbrot),
    "matmul_tiled": Workload(make_matmul_tiled, check_matmul_tiled),
    "nbody": Workload(make_nbody, check_nbody),
    "pairwise_distance": Workload(make_pairwise_distance, check_pairwise_distance),
    "reduce_tree": Workload(make_reduce_tree, check_reduce_tree),
    "scan_block": Workload(make_scan_block, check_scan_block),
    "spmv_csr": Workload(make_spmv_csr, check_spmv_csr),
    "stencil2d": Workload(make_stencil2d, check_stencil2d),
    "triad": Workload(make_triad, check_triad),
    "launch": Workload(make_launch, check_launch),
}
ALL = [name for name in WORKLOADS if name != "launch"]
COMPUTE_BOUND = ["black_scholes", "kmeans_assign", "mandelbrot", "nbody", "pairwise_distance"]
BARRIER_FREE = [*COMPUTE_BOUND, "spmv_csr", "stencil2d", "triad"]
