"""Further programs that use NumPy inside a `prange` loop, in the styles of Numba's users.

python -m benchmarks programs --path benchmarks/programs/more/arrays.py
"""

import numpy as np

prange = range  # each contestant binds its own
random = np.random.default_rng(1).random


def pairwise_distances(a, b):
    out = np.empty((len(a), len(b)))
    for i in prange(len(a)):
        for j in range(len(b)):
            out[i, j] = np.sqrt(np.sum((a[i] - b[j]) ** 2))
    return out


def standardise(x):
    out = np.empty_like(x)
    for i in prange(x.shape[0]):
        row = x[i, :]
        out[i, :] = (row - row.mean()) / (row.std() + 1e-6)
    return out


def column_ranges(x):
    out = np.empty(x.shape[1])
    for j in prange(x.shape[1]):
        out[j] = np.max(x[:, j]) - np.min(x[:, j])
    return out


def median_filter(image):
    out = np.zeros_like(image)
    for i in prange(1, image.shape[0] - 1):
        for j in range(1, image.shape[1] - 1):
            out[i, j] = np.median(image[i - 1 : i + 2, j - 1 : j + 2])
    return out


def nearest_neighbours(points, k):
    out = np.empty((len(points), k), np.int64)
    for i in prange(len(points)):
        distances = np.empty(len(points))
        for j in range(len(points)):
            distances[j] = np.abs(points[i] - points[j]).sum()
        out[i] = np.argsort(distances)[1 : k + 1]
    return out


def lorenz(starts, steps):
    out, h = np.empty_like(starts), 0.005
    for i in prange(len(starts)):
        s = starts[i].copy()
        for _ in range(steps):
            k1 = np.array([10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 3 * s[2]])
            t = s + h / 2 * k1
            k2 = np.array([10 * (t[1] - t[0]), t[0] * (28 - t[2]) - t[1], t[0] * t[1] - 3 * t[2]])
            s = s + h * k2
        out[i] = s
    return out


def least_squares(x, y):
    out = np.empty((len(x), x.shape[2]))
    for i in prange(len(x)):
        out[i] = np.linalg.solve(x[i].T @ x[i], x[i].T @ y[i])
    return out


def kalman(readings):
    out = np.empty((len(readings), 2))
    for i in prange(len(readings)):
        f, state, p = np.array([[1.0, 1.0], [0.0, 1.0]]), np.zeros(2), np.eye(2)
        for z in readings[i]:
            state, p = f @ state, f @ p @ f.T + 0.01 * np.eye(2)
            gain = p[:, 0] / (p[0, 0] + 0.5)
            state, p = state + gain * (z - state[0]), p - np.outer(gain, p[0])
        out[i] = state
    return out


def flatness(clouds):
    out = np.empty(len(clouds))
    for i in prange(len(clouds)):
        centred = clouds[i] - clouds[i].sum(axis=0) / clouds.shape[1]
        values = np.linalg.eigh(centred.T @ centred)[0]
        out[i] = values[0] / values.sum()
    return out


def edit_distances(a, b):
    out = np.empty(len(a), np.int64)
    for p in prange(len(a)):
        previous = np.arange(b.shape[1] + 1)
        for i in range(a.shape[1]):
            current = np.empty_like(previous)
            current[0] = i + 1
            for j in range(b.shape[1]):
                change = previous[j] + (a[p, i] != b[p, j])
                current[j + 1] = min(change, previous[j + 1] + 1, current[j] + 1)
            previous = current
        out[p] = previous[-1]
    return out


def entropies(symbols, kinds):
    out = np.empty(len(symbols))
    for i in prange(len(symbols)):
        counts = np.zeros(kinds)
        for s in symbols[i]:
            counts[s] += 1
        p = counts[counts > 0] / symbols.shape[1]
        out[i] = -np.sum(p * np.log(p))
    return out


def forward_algorithm(observed, moves, emissions):
    out = np.empty(len(observed))
    for i in prange(len(observed)):
        alpha, total = np.ones(len(moves)) / len(moves), 0.0
        for t in range(observed.shape[1]):
            alpha = (alpha @ moves) * emissions[:, observed[i, t]]
            total += np.log(alpha.sum())
            alpha /= alpha.sum()
        out[i] = total
    return out


def trimmed_means(x):
    out = np.empty(len(x))
    for i in prange(len(x)):
        ordered = np.sort(x[i])
        out[i] = ordered[len(ordered) // 10 : -(len(ordered) // 10)].mean()
    return out


def row_medians(x):
    out = np.empty(len(x))
    for i in prange(len(x)):
        out[i] = np.median(x[i])
    return out


def matrix_products(a, b):
    out = np.empty_like(a)
    for i in prange(len(a)):
        out[i] = a[i] @ b[i]
    return out


def markov_entropy(states, kinds):
    out = np.empty(len(states))
    for i in prange(len(states)):
        moves = np.zeros((kinds, kinds))
        for t in range(1, states.shape[1]):
            moves[states[i, t - 1], states[i, t]] += 1
        p = moves / (moves.sum(axis=1).reshape(-1, 1) + 1e-9)
        out[i] = -np.sum(moves * np.log(p + 1e-12)) / states.shape[1]
    return out


def drawdowns(returns):
    out = np.empty(len(returns))
    for i in prange(len(returns)):
        wealth = np.cumprod(1 + returns[i])
        peak, worst = wealth[0], 0.0
        for value in wealth:
            peak = max(peak, value)
            worst = max(worst, 1 - value / peak)
        out[i] = worst
    return out


def autocorrelation(x, lags):
    out = np.empty((len(x), lags))
    for i in prange(len(x)):
        centred = x[i] - np.mean(x[i])
        for lag in range(lags):
            out[i, lag] = np.dot(centred[lag:], centred[: len(centred) - lag])
        out[i] /= out[i, 0]
    return out


def box_overlaps(boxes, others):
    out = np.empty((len(boxes), len(others)))
    for i in prange(len(boxes)):
        low = np.maximum(boxes[i, :2], others[:, :2])
        high = np.minimum(boxes[i, :2] + boxes[i, 2:], others[:, :2] + others[:, 2:])
        sides = np.clip(high - low, 0.0, 1.0)
        shared = sides[:, 0] * sides[:, 1]
        out[i] = shared / (boxes[i, 2] * boxes[i, 3] + others[:, 2] * others[:, 3] - shared)
    return out


def scatter_matrix(x):
    total = np.zeros((x.shape[1], x.shape[1]))
    for i in prange(len(x)):
        total += np.outer(x[i], x[i])
    return total


def mahalanobis(points, centre, precision):
    out = np.empty(len(points))
    for i in prange(len(points)):
        away = points[i] - centre
        out[i] = np.sqrt(away @ precision @ away)
    return out


def gini_splits(values, labels, cuts):
    out = np.empty(len(cuts))
    for c in prange(len(cuts)):
        left = values < cuts[c]
        size, hits = left.sum(), (labels * left).sum()
        p, q = hits / (size + 1), (labels.sum() - hits) / (len(values) - size + 1)
        out[c] = size * p * (1 - p) + (len(values) - size) * q * (1 - q)
    return out


def total_variation(images):
    out = np.empty(len(images))
    for i in prange(len(images)):
        image = images[i]
        down, across = image[1:, :] - image[:-1, :], image[:, 1:] - image[:, :-1]
        out[i] = np.abs(down).sum() + np.abs(across).sum()
    return out


def power_iteration(matrices):
    out = np.empty(len(matrices))
    for i in prange(len(matrices)):
        v = np.ones(matrices.shape[1])
        for _ in range(10):
            v = matrices[i] @ v
            v /= np.abs(v).max()
        out[i] = v @ (matrices[i] @ v) / (v @ v)
    return out


def whole(limit, size):
    return (limit * random(size)).astype(np.int64)


LOOPS = {}
ARRAYS = {
    pairwise_distances: (random((200, 32)), random((300, 32))),
    standardise: (random((2000, 300)),),
    column_ranges: (random((2000, 200)),),
    median_filter: (random((130, 130)),),
    nearest_neighbours: (random((300, 4)), 5),
    lorenz: (random((500, 3)), 50),
    least_squares: (random((2000, 20, 4)), random((2000, 20))),
    kalman: (random((200, 50)),),
    flatness: (random((2000, 16, 3)),),
    edit_distances: (whole(4, (200, 30)), whole(4, (200, 40))),
    entropies: (whole(32, (3000, 100)), 32),
    forward_algorithm: (whole(6, (200, 60)), random((12, 12)), random((12, 6))),
    trimmed_means: (random((500, 500)),),
    row_medians: (random((200, 2001)),),
    matrix_products: (random((300, 32, 32)), random((300, 32, 32))),
    markov_entropy: (whole(8, (2000, 200)), 8),
    drawdowns: (0.04 * random((2000, 250)) - 0.02,),
    autocorrelation: (random((300, 1000)), 20),
    box_overlaps: (random((500, 4)), random((500, 4))),
    scatter_matrix: (random((20_000, 12)),),
    mahalanobis: (random((20_000, 8)), random(8), np.eye(8) + 0.1),
    gini_splits: (random(5000), whole(2, 5000), random(200)),
    total_variation: (random((500, 40, 40)),),
    power_iteration: (random((1000, 12, 12)),),
}
