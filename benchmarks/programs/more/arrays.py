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


def nearest_centre(points, centres):
    labels = np.empty(len(points), np.int64)
    for i in prange(len(points)):
        labels[i] = np.argmin(((centres - points[i]) ** 2).sum(axis=1))
    return labels


def cosine_similarity(x, query):
    out = np.empty(len(x))
    for i in prange(len(x)):
        out[i] = np.dot(x[i], query) / (np.linalg.norm(x[i]) * np.linalg.norm(query))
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


def rolling_deviation(x, width):
    out = np.full(len(x), np.nan)
    for i in prange(width, len(x)):
        out[i] = np.std(x[i - width : i])
    return out


def median_filter(image):
    out = np.zeros_like(image)
    for i in prange(1, image.shape[0] - 1):
        for j in range(1, image.shape[1] - 1):
            out[i, j] = np.median(image[i - 1 : i + 2, j - 1 : j + 2])
    return out


def correlate(image, weights):
    h, w = weights.shape
    out = np.zeros((image.shape[0] - h + 1, image.shape[1] - w + 1))
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = (image[i : i + h, j : j + w] * weights).sum()
    return out


def nearest_neighbours(points, k):
    out = np.empty((len(points), k), np.int64)
    for i in prange(len(points)):
        distances = np.empty(len(points))
        for j in range(len(points)):
            distances[j] = np.abs(points[i] - points[j]).sum()
        out[i] = np.argsort(distances)[1 : k + 1]
    return out


def face_normals(vertices, faces):
    out = np.empty((len(faces), 3))
    for f in prange(len(faces)):
        a, b, c = vertices[faces[f, 0]], vertices[faces[f, 1]], vertices[faces[f, 2]]
        normal = np.cross(b - a, c - a)
        out[f] = normal / (np.linalg.norm(normal) + 1e-12)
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


def sample_rows(weights, draws):
    out = np.empty(len(weights), np.int64)
    for i in prange(len(weights)):
        totals = np.cumsum(weights[i])
        out[i] = np.searchsorted(totals, draws[i] * totals[-1])
    return out


def perceptron(x, first, second):
    out = np.empty((len(x), len(second)))
    for i in prange(len(x)):
        out[i] = second @ np.maximum(first @ x[i], 0.0)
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


def bootstrap(x, picks):
    out = np.empty(len(picks))
    for i in prange(len(picks)):
        sample = x[picks[i]]
        out[i] = sample.mean() / sample.std()
    return out


def dominated(scores):
    out = np.zeros(len(scores), np.bool_)
    for i in prange(len(scores)):
        for j in range(len(scores)):
            if np.all(scores[j] >= scores[i]) and np.any(scores[j] > scores[i]):
                out[i] = True
                break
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


def whole(limit, size):
    return (limit * random(size)).astype(np.int64)


LOOPS = {}
ARRAYS = {
    pairwise_distances: (random((200, 32)), random((300, 32))),
    nearest_centre: (random((5000, 10)), random((16, 10))),
    cosine_similarity: (random((5000, 128)), random(128)),
    standardise: (random((2000, 300)),),
    column_ranges: (random((2000, 200)),),
    rolling_deviation: (random(20_000), 50),
    median_filter: (random((130, 130)),),
    correlate: (random((150, 150)), random((5, 5))),
    nearest_neighbours: (random((300, 4)), 5),
    face_normals: (random((3000, 3)), whole(3000, (20_000, 3))),
    lorenz: (random((500, 3)), 50),
    least_squares: (random((2000, 20, 4)), random((2000, 20))),
    kalman: (random((200, 50)),),
    flatness: (random((2000, 16, 3)),),
    edit_distances: (whole(4, (200, 30)), whole(4, (200, 40))),
    entropies: (whole(32, (3000, 100)), 32),
    sample_rows: (random((5000, 100)), random(5000)),
    perceptron: (random((3000, 32)), random((64, 32)) - 0.5, random((10, 64))),
    forward_algorithm: (whole(6, (200, 60)), random((12, 12)), random((12, 6))),
    trimmed_means: (random((500, 500)),),
    bootstrap: (random(1000), whole(1000, (500, 1000))),
    dominated: (random((1000, 5)),),
    row_medians: (random((200, 2001)),),
    matrix_products: (random((300, 32, 32)), random((300, 32, 32))),
}
