"""k-means for many points and clusters, with the distances as a matrix product.

The nearest centre to x is the c with the least |c|^2 - 2 x.c, so a group finds it for a tile of
points with one product. Each work-item then adds its own point to that centre's totals.
"""

import argparse
import time

import numpy as np
from sklearn.cluster import KMeans

import lanewise as lw
from lanewise import tiles

POINTS, CENTRES = 128, 64  # in a tile; a group has a work-item for each point


@lw.kernel
def assign(item: lw.NdItem, points, scaled, norms, sums, counts):
    top = item.get_group().get_group_id(0) * POINTS
    least = tiles.full((POINTS, 1), np.inf, points.dtype)
    nearest = tiles.zeros((POINTS, 1), np.int32)
    column = tiles.indices((POINTS, CENTRES))[1].astype(np.int32)
    for first in range(0, len(norms), CENTRES):
        start = tiles.load(norms[None, first:], (1, CENTRES), fill=np.inf)
        start += tiles.zeros((POINTS, CENTRES), points.dtype)
        distances = tiles.matmul(points[top:], scaled[:, first:], start)
        best = tiles.reduce_rows(distances, min)
        place = tiles.reduce_rows(np.where(distances == best, column, CENTRES), min)
        nearest = np.where(best < least, place + np.int32(first), nearest)
        least = np.minimum(best, least)
    labels = lw.local_array(POINTS, np.int32)
    tiles.store(labels[:, None], nearest)

    if item.get_global_id(0) < len(points):
        lw.atomic_add(counts, labels[item.get_local_id(0)], 1)
    lanes = item.get_sub_group()  # it takes a point at a time, with a lane for each coordinate
    for at in range(lanes.get_group_id(), min(POINTS, len(points) - top), lanes.get_group_range()):
        for k in range(lanes.get_local_id(), points.shape[1], lanes.get_local_range()):
            lw.atomic_add(sums, (labels[at], k), points[top + at, k])


def step(points, centres):
    """One iteration of Lloyd's algorithm. `points` is on a device, and `centres` on the host."""
    sums = lw.zeros(centres.shape, points.dtype, device=points.device)
    counts = lw.zeros(len(centres), np.int32, device=points.device)
    scaled, norms = np.ascontiguousarray(-2 * centres.T), (centres**2).sum(axis=1)
    assign[-(-len(points) // POINTS) * POINTS, POINTS](points, scaled, norms, sums, counts)
    sums, counts = lw.asnumpy(sums), lw.asnumpy(counts)[:, None]
    return np.where(counts > 0, sums / np.maximum(counts, 1), centres).astype(centres.dtype)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="such as cpu, gpu or opencl")
    parser.add_argument("--points", type=int, default=200_000)
    options = parser.parse_args()

    points = np.random.default_rng(0).standard_normal((options.points, 32), np.float32)
    start, on_device = points[:60], lw.asarray(points, device=options.device)

    def fit(iterations):
        started = time.perf_counter()
        model = KMeans(60, init=start, n_init=1, max_iter=iterations, tol=0).fit(points)
        return model.cluster_centers_, time.perf_counter() - started

    step(on_device, start)  # compiles the kernel
    centres, started = start, time.perf_counter()
    for _ in range(10):
        centres = step(on_device, centres)
    print(f"an iteration takes {1000 * (time.perf_counter() - started) / 10:.1f} ms")
    reference = fit(10)[0]
    # The difference of two fits leaves out scikit-learn's set-up.
    print(f"scikit-learn's takes {1000 * (fit(21)[1] - fit(1)[1]) / 20:.1f} ms")
    print(f"after ten, the centres differ by {np.abs(centres - reference).mean():.1e}")


if __name__ == "__main__":
    main()
