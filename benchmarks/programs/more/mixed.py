"""Programs of both kinds, in the styles of Numba's users."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(17)


def simplex(table):
    """Maximises over a tableau, with Dantzig's rule."""
    table = table.copy()
    while True:
        column = np.argmin(table[-1, :-1])
        if table[-1, column] > -1e-9:
            break
        row, least = -1, np.inf
        for i in range(table.shape[0] - 1):
            if table[i, column] > 1e-9 and table[i, -1] / table[i, column] < least:
                row, least = i, table[i, -1] / table[i, column]
        table[row] /= table[row, column]
        for i in range(table.shape[0]):
            if i != row:
                table[i] -= table[i, column] * table[row]
    return table[-1, -1]


def jacobi_eigenvalues(matrix, sweeps):
    a = matrix.copy()
    n = a.shape[0]
    for _ in range(sweeps):
        for p in range(n - 1):
            for q in range(p + 1, n):
                if abs(a[p, q]) < 1e-14:
                    continue
                theta = 0.5 * math.atan2(2 * a[p, q], a[q, q] - a[p, p])
                c, s = math.cos(theta), math.sin(theta)
                old = a[p, :].copy()
                a[p, :] = c * old - s * a[q, :]
                a[q, :] = s * old + c * a[q, :]
                old = a[:, p].copy()
                a[:, p] = c * old - s * a[:, q]
                a[:, q] = s * old + c * a[:, q]
    return np.sort(np.diag(a))


def fenwick_ranks(values, size):
    """How many earlier values are smaller than each."""
    tree = np.zeros(size + 1, np.int64)
    ranks = np.empty(len(values), np.int64)
    for n, value in enumerate(values):
        i, count = value, 0
        while i > 0:
            count += tree[i]
            i -= i & -i
        ranks[n] = count
        i = value + 1
        while i <= size:
            tree[i] += 1
            i += i & -i
    return ranks


def decode_varints(data):
    out = np.empty(len(data), np.int64)
    at = count = 0
    while at < len(data):
        value = shift = 0
        while True:
            byte = int(data[at])
            at += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
            shift += 7
        out[count] = value
        count += 1
    return out[:count]


def butterflies(signal):
    """An iterative FFT."""
    x = signal.astype(np.complex128)
    n = len(x)
    j = 0
    for i in range(1, n):
        bit = n >> 1
        while j & bit:
            j ^= bit
            bit >>= 1
        j ^= bit
        if i < j:
            x[i], x[j] = x[j], x[i]
    length = 2
    while length <= n:
        step = np.exp(-2j * np.pi / length)
        for start in range(0, n, length):
            w = 1 + 0j
            for k in range(start, start + length // 2):
                u, v = x[k], x[k + length // 2] * w
                x[k], x[k + length // 2] = u + v, u - v
                w *= step
        length *= 2
    return np.abs(x)


def sandpile(size, grains):
    grid = np.zeros((size, size), np.int32)
    grid[size // 2, size // 2] = grains
    changed = True
    while changed:
        changed = False
        for i in range(1, size - 1):
            for j in range(1, size - 1):
                if grid[i, j] >= 4:
                    share = grid[i, j] // 4
                    grid[i, j] %= 4
                    for di, dj in ((-1, 0), (1, 0), (0, -1), (0, 1)):
                        grid[i + di, j + dj] += share
                    changed = True
    return grid


def as_of_join(left_times, right_times, right_values, tolerance):
    out = np.full(len(left_times), np.nan)
    j = -1
    for i in range(len(left_times)):
        while j + 1 < len(right_times) and right_times[j + 1] <= left_times[i]:
            j += 1
        if j >= 0 and left_times[i] - right_times[j] <= tolerance:
            out[i] = right_values[j]
    return out


def adaptive_filter(x, wanted, taps, rate):
    """Normalised least mean squares."""
    weights, errors = np.zeros(taps), np.zeros(len(x))
    for n in range(taps, len(x)):
        window = x[n - taps : n][::-1]
        errors[n] = wanted[n] - np.sum(weights * window)
        weights += rate * errors[n] * window / (1e-6 + np.sum(window**2))
    return errors


def stable_matching(wishes, ranks):
    n = len(wishes)
    partner, tried = np.full(n, -1), np.zeros(n, np.int64)
    free = list(range(n))
    while len(free) > 0:
        one = free.pop()
        other = wishes[one, tried[one]]
        tried[one] += 1
        if partner[other] == -1:
            partner[other] = one
        elif ranks[other, one] < ranks[other, partner[other]]:
            free.append(partner[other])
            partner[other] = one
        else:
            free.append(one)
    return partner


def fit_mixture(x, means, rounds):
    """Expectation maximisation, in one dimension."""
    means, k = means.copy(), len(means)
    variances, shares = np.ones(k), np.full(k, 1 / k)
    belief = np.empty((len(x), k))
    for _ in range(rounds):
        for i in range(len(x)):
            p = shares * np.exp(-0.5 * (x[i] - means) ** 2 / variances) / np.sqrt(variances)
            belief[i] = p / p.sum()
        for j in range(k):
            total = belief[:, j].sum()
            means[j] = (belief[:, j] * x).sum() / total
            variances[j] = (belief[:, j] * (x - means[j]) ** 2).sum() / total
            shares[j] = total / len(x)
    return means


def distance_transform(mask):
    """Two passes of a chamfer."""
    d = np.where(mask, 0.0, 1e9)
    rows, cols = d.shape
    for i in range(1, rows):
        for j in range(1, cols - 1):
            d[i, j] = min(d[i, j], d[i - 1, j] + 1, d[i, j - 1] + 1, d[i - 1, j + 1] + 1.4)
    for i in range(rows - 2, -1, -1):
        for j in range(cols - 2, 0, -1):
            d[i, j] = min(d[i, j], d[i + 1, j] + 1, d[i, j + 1] + 1, d[i + 1, j - 1] + 1.4)
    return d


def survival_curve(times, died):
    """Kaplan and Meier's estimate."""
    order = np.argsort(times)
    at_risk, alive, curve = len(times), 1.0, []
    for i in order:
        if died[i]:
            alive *= 1 - 1 / at_risk
            curve.append(alive)
        at_risk -= 1
    return np.array(curve)


def silhouettes(points, labels, k):
    out = np.empty(len(points))
    for i in prange(len(points)):
        distances = np.sqrt(((points - points[i]) ** 2).sum(axis=1))
        means = np.zeros(k)
        for c in range(k):
            means[c] = distances[labels == c].mean()
        own = means[labels[i]]
        means[labels[i]] = np.inf
        out[i] = (means.min() - own) / max(means.min(), own)
    return out


def rank_correlations(x, y):
    out = np.empty(len(x))
    for i in prange(len(x)):
        a, b = np.argsort(np.argsort(x[i])), np.argsort(np.argsort(y[i]))
        n = len(a)
        out[i] = 1 - 6 * np.sum((a - b) ** 2) / (n * (n * n - 1))
    return out


def skin_vertices(vertices, bones, weights, matrices):
    out = np.zeros_like(vertices)
    for i in prange(len(vertices)):
        for k in range(bones.shape[1]):
            m = matrices[bones[i, k]]
            out[i] += weights[i, k] * ((m[:, :3] * vertices[i]).sum(axis=1) + m[:, 3])
    return out


def detrended_fluctuation(series, size):
    out = np.empty(len(series))
    t = np.arange(size) - (size - 1) / 2
    for i in prange(len(series)):
        walk = np.cumsum(series[i] - series[i].mean())
        total = 0.0
        for start in range(0, len(walk) - size + 1, size):
            piece = walk[start : start + size]
            slope = (t * piece).sum() / (t * t).sum()
            total += np.mean((piece - piece.mean() - slope * t) ** 2)
        out[i] = np.sqrt(total)
    return out


def local_contrast(image, radius):
    out = np.zeros_like(image)
    for i in prange(radius, image.shape[0] - radius):
        for j in range(radius, image.shape[1] - radius):
            patch = image[i - radius : i + radius + 1, j - radius : j + radius + 1]
            out[i, j] = (image[i, j] - patch.mean()) / (patch.std() + 1e-6)
    return out


def ensemble_scores(members, observed):
    """The continuous ranked probability score of each forecast."""
    out = np.empty(len(observed))
    for i in prange(len(observed)):
        x = np.sort(members[i])
        weights = 2 * np.arange(len(x)) - len(x) + 1
        out[i] = np.abs(x - observed[i]).mean() - (weights * x).sum() / len(x) ** 2
    return out


def fill_missing(table):
    out = table.copy()
    for i in prange(len(table)):
        row = out[i]
        row[np.isnan(row)] = np.nanmean(row)
    return out


def inverse_distance(known, values, wanted):
    out = np.empty(len(wanted))
    for i in prange(len(wanted)):
        weights = 1 / (np.hypot(known[:, 0] - wanted[i, 0], known[:, 1] - wanted[i, 1]) + 1e-9)
        out[i] = np.dot(weights, values) / weights.sum()
    return out


def _tableau(rows, columns):
    body = np.c_[rng.random((rows, columns)), np.eye(rows), 1 + rng.random(rows)]
    return np.r_[body, [np.r_[-rng.random(columns), np.zeros(rows + 1)]]]


_square, _noise = rng.random((40, 40)), rng.standard_normal(30_000)
_bytes = rng.integers(0, 256, (150_000, 4), np.uint8) & np.uint8([255, 255, 255, 127])

LOOPS = {
    simplex: (_tableau(150, 300),),
    jacobi_eigenvalues: (_square + _square.T, 8),
    fenwick_ranks: (rng.integers(0, 5000, 60_000), 5000),
    decode_varints: (_bytes.ravel(),),
    butterflies: (rng.random(1 << 15),),
    sandpile: (61, 5000),
    as_of_join: (*np.sort(rng.integers(0, 10**7, (2, 300_000))), rng.random(300_000), 50),
    adaptive_filter: (_noise, np.convolve(_noise, [0, 1, 0.5])[:-2] + np.sin(_noise), 32, 0.1),
    stable_matching: (
        np.argsort(rng.random((600, 600)) + np.arange(600) / 20),
        rng.random((600, 600)),
    ),
    fit_mixture: (_noise[:5000] + 3 * rng.integers(0, 3, 5000), np.array([0.5, 2.0, 5.0]), 10),
    distance_transform: (rng.random((500, 500)) < 0.01,),
    survival_curve: (rng.random(100_000), rng.random(100_000) < 0.6),
}
ARRAYS = {
    silhouettes: (rng.random((800, 6)), rng.integers(0, 5, 800), 5),
    rank_correlations: (*rng.random((2, 2000, 50)),),
    skin_vertices: (
        rng.random((20_000, 3)),
        rng.integers(0, 30, (20_000, 4)),
        rng.random((20_000, 4)),
        rng.random((30, 3, 4)),
    ),
    detrended_fluctuation: (rng.standard_normal((500, 1000)), 20),
    local_contrast: (rng.random((200, 300)), 3),
    ensemble_scores: (rng.random((8000, 51)), rng.random(8000)),
    fill_missing: (np.where(rng.random((5000, 100)) < 0.1, np.nan, rng.random((5000, 100))),),
    inverse_distance: (rng.random((500, 2)), rng.random(500), rng.random((2000, 2))),
}
