"""Programs of both kinds that sample, and that make arrays of sizes which only the data tell."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(29)


def genetic_drift(population, generations, lines):
    np.random.seed(3)
    fixed_after = np.zeros(lines)
    for line in range(lines):
        carriers, generation = population // 2, 0
        while 0 < carriers < population and generation < generations:
            carriers = np.random.binomial(population, carriers / population)
            generation += 1
        fixed_after[line] = generation
    return fixed_after


def permutation_test(a, b, rounds):
    np.random.seed(4)
    pooled, seen, as_large = np.concatenate((a, b)), abs(a.mean() - b.mean()), 0
    for _ in range(rounds):
        np.random.shuffle(pooled)
        if abs(np.mean(pooled[: len(a)]) - np.mean(pooled[len(a) :])) >= seen:
            as_large += 1
    return as_large / rounds


def yearly_losses(rate, years):
    np.random.seed(5)
    losses = np.zeros(years)
    for year in range(years):
        claims = np.random.lognormal(1.0, 0.8, np.random.poisson(rate))
        claims.sort()
        losses[year] = claims[:-2].sum()
    return np.percentile(losses, 99)


def propagate_labels(starts, neighbours, rounds):
    labels = np.arange(len(starts) - 1) % 50
    for _ in range(rounds):
        for node in range(len(labels)):
            around = labels[neighbours[starts[node] : starts[node + 1]]]
            if around.size > 0:
                labels[node] = np.argmax(np.bincount(around))
    return labels


def group_medians(keys, values):
    order = np.argsort(keys, kind="mergesort")
    out = np.zeros(keys.max() + 1)
    start = 0
    for end in range(1, len(keys) + 1):
        if end == len(keys) or keys[order[end]] != keys[order[start]]:
            group = np.empty(end - start)
            for k in range(start, end):
                group[k - start] = values[order[k]]
            out[keys[order[start]]] = np.median(group)
            start = end
    return out


def suppress_boxes(boxes, scores, most_overlap):
    areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    order, kept = scores.argsort()[::-1], []
    while order.size > 0:
        best, rest = order[0], order[1:]
        kept.append(best)
        width = np.minimum(boxes[best, 2], boxes[rest, 2]) - np.maximum(
            boxes[best, 0], boxes[rest, 0]
        )
        height = np.minimum(boxes[best, 3], boxes[rest, 3]) - np.maximum(
            boxes[best, 1], boxes[rest, 1]
        )
        shared = np.maximum(width, 0.0) * np.maximum(height, 0.0)
        order = rest[np.where(shared / (areas[best] + areas[rest] - shared) <= most_overlap)[0]]
    return np.array(kept)


def lyapunov_spectrum(steps):
    """Of a Hénon map, by repeated orthogonalisation."""
    x, y, basis, totals = 0.1, 0.1, np.eye(2), np.zeros(2)
    for _ in range(steps):
        slopes = np.array([[-2.2 * x, 1.0], [0.2, 0.0]])
        x, y = 1 - 1.1 * x * x + y, 0.2 * x
        q, r = np.linalg.qr(slopes @ basis)
        basis = np.ascontiguousarray(q)
        totals += np.log(np.abs(np.diag(r)))
    return totals / steps


def add_energies(smooth, out):
    level = 0
    while len(smooth) > 1:
        detail = (smooth[::2] - smooth[1::2]) / math.sqrt(2)
        smooth = (smooth[::2] + smooth[1::2]) / math.sqrt(2)
        out[level] = np.sum(detail**2)
        level += 1


def haar_energies(signals):
    out = np.zeros((len(signals), 12))
    for row in range(len(signals)):
        add_energies(signals[row].copy(), out[row])
    return out


def tour_from(here, distances):
    left, length = np.delete(np.arange(len(distances)), here), 0.0
    while len(left):
        at = np.argmin(distances[here][left])
        length += distances[here, left[at]]
        here = left[at]
        left = np.delete(left, at)
    return length


def nearest_tour(distances):
    shortest = np.inf
    for start in range(2):
        shortest = min(shortest, tour_from(start, distances))
    return shortest


def hampel(x, half, sigmas):
    out = x.copy()
    for i in range(half, len(x) - half):
        window = x[i - half : i + half + 1]
        middle = np.nanmedian(window)
        if np.abs(x[i] - middle) > sigmas * 1.4826 * np.nanmedian(np.abs(window - middle)):
            out[i] = middle
    return out


def spectral_centroids(frames, cosines, sines):
    out = np.empty(len(frames))
    for i in prange(len(frames)):
        shaped = frames[i] * np.hanning(frames.shape[1])
        size = np.sqrt((cosines @ shaped) ** 2 + (sines @ shaped) ** 2)
        out[i] = np.sum(np.arange(len(size)) * size) / size.sum()
    return out


def shared_neighbours(nearest):
    out = np.empty(nearest.shape)
    for i in prange(len(nearest)):
        for k in range(nearest.shape[1]):
            both = np.intersect1d(nearest[i], nearest[nearest[i, k]])
            out[i, k] = len(both) / (2 * nearest.shape[1] - len(both))
    return out


def gaussian_likelihoods(points, covariances):
    out = np.empty(len(points))
    for i in prange(len(points)):
        _, logarithm = np.linalg.slogdet(covariances[i])
        out[i] = -0.5 * (logarithm + points[i] @ np.linalg.solve(covariances[i], points[i]))
    return out


def interquartile_ranges(table):
    out = np.empty(table.shape[1])
    for column in prange(table.shape[1]):
        quartiles = np.nanpercentile(table[:, column], np.array([25.0, 75.0]))
        out[column] = quartiles[1] - quartiles[0]
    return out


def bezier_point(points, t):
    while len(points) > 1:
        points = (1 - t) * points[:-1] + t * points[1:]
    return points[0]


def trace_curves(controls, times):
    out = np.empty((len(controls), len(times), controls.shape[2]))
    for i in prange(len(controls)):
        for k in range(len(times)):
            out[i, k] = bezier_point(controls[i].copy(), times[k])
    return out


def variograms(profiles, lags):
    out = np.empty((len(profiles), lags))
    for i in prange(len(profiles)):
        z = profiles[i]
        out[i] = np.array([np.mean((z[lag:] - z[:-lag]) ** 2) / 2 for lag in range(1, lags + 1)])
    return out


_corners, _towns = rng.random((2500, 2)) * 100, rng.random((1200, 2))
_roots = rng.standard_normal((20_000, 4, 4))

LOOPS = {
    genetic_drift: (200, 2000, 300),
    permutation_test: (rng.standard_normal(60), rng.standard_normal(50) + 0.2, 5000),
    yearly_losses: (12.0, 10_000),
    propagate_labels: (np.arange(0, 80_001, 8), rng.integers(0, 10_000, 80_000), 3),
    group_medians: (rng.integers(0, 3000, 100_000), rng.random(100_000)),
    suppress_boxes: (np.c_[_corners, _corners + 5 + rng.random((2500, 2))], rng.random(2500), 0.3),
    lyapunov_spectrum: (10_000,),
    haar_energies: (rng.standard_normal((1500, 512)),),
    nearest_tour: (np.linalg.norm(_towns[:, None] - _towns, axis=2),),
    hampel: (rng.standard_t(2, 20_000), 10, 3.0),
}
ARRAYS = {
    spectral_centroids: (rng.random((3000, 128)), *rng.random((2, 64, 128))),
    shared_neighbours: (rng.integers(0, 2000, (2000, 15)),),
    gaussian_likelihoods: (rng.random((20_000, 4)), _roots @ _roots.transpose(0, 2, 1) + np.eye(4)),
    interquartile_ranges: (
        np.where(rng.random((300, 1500)) < 0.1, np.nan, rng.random((300, 1500))),
    ),
    trace_curves: (rng.random((500, 6, 3)), np.linspace(0, 1, 40)),
    variograms: (rng.random((1500, 300)), 20),
}
