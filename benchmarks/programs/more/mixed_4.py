"""Everyday programs of both kinds from finance, audio, imaging, physics, biology and graphs."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(41)


def kaufman_average(close, window, fast, slow):
    out = np.empty_like(close)
    out[:window] = close[:window]
    quick, lazy = 2 / (fast + 1), 2 / (slow + 1)
    for col in range(close.shape[1]):
        for i in range(window, close.shape[0]):
            change = abs(close[i, col] - close[i - window, col])
            noise = 0.0
            for j in range(i - window + 1, i + 1):
                noise += abs(close[j, col] - close[j - 1, col])
            efficiency = change / noise if noise > 0 else 0.0
            alpha = (efficiency * (quick - lazy) + lazy) ** 2
            out[i, col] = out[i - 1, col] + alpha * (close[i, col] - out[i - 1, col])
    return out


def yin_pitch(y, rate, frame, hop, max_lag, threshold=0.15):
    n_frames = 1 + (len(y) - frame - max_lag) // hop
    pitch = np.zeros(n_frames)
    for t in range(n_frames):
        x = y[t * hop : t * hop + frame + max_lag]
        score = np.ones(max_lag)
        running = 0.0
        for lag in range(1, max_lag):
            energy = 0.0
            for j in range(frame):
                delta = x[j] - x[j + lag]
                energy += delta * delta
            running += energy
            score[lag] = energy * lag / running
        lag = 2
        while lag < max_lag - 1 and (score[lag] > threshold or score[lag + 1] < score[lag]):
            lag += 1
        if lag < max_lag - 1:
            a, b, c = score[lag - 1], score[lag], score[lag + 1]
            pitch[t] = rate / (lag + 0.5 * (a - c) / (a - 2 * b + c))
    return pitch


def gray_scott(seeds, feed, kill, steps):
    n, m = seeds.shape
    u, v = 1.0 - 2 * seeds, seeds.copy()
    u_new, v_new = np.empty_like(u), np.empty_like(v)
    for _ in range(steps):
        for i in prange(n):
            up, down = (i + n - 1) % n, (i + 1) % n
            for j in range(m):
                left, right = (j - 1) % m, (j + 1) % m
                lap_u = u[up, j] + u[down, j] + u[i, left] + u[i, right] - 4 * u[i, j]
                lap_v = v[up, j] + v[down, j] + v[i, left] + v[i, right] - 4 * v[i, j]
                reaction = u[i, j] * v[i, j] ** 2
                u_new[i, j] = u[i, j] + 0.16 * lap_u - reaction + feed * (1 - u[i, j])
                v_new[i, j] = v[i, j] + 0.08 * lap_v + reaction - (feed + kill) * v[i, j]
        u, u_new = u_new, u
        v, v_new = v_new, v
    return u, v


def hough_lines(edges, n_angles):
    height, width = edges.shape
    offset = int(math.ceil(math.hypot(height, width)))  # noqa: RUF046
    angles = (np.arange(n_angles) + 0.5) * np.pi / n_angles
    cosines, sines = np.cos(angles), np.sin(angles)
    votes = np.zeros((2 * offset + 1, n_angles), dtype=np.int32)
    ys, xs = np.nonzero(edges)
    for k in range(len(xs)):
        x, y = xs[k], ys[k]
        for t in range(n_angles):
            rho = int(round(x * cosines[t] + y * sines[t])) + offset  # noqa: RUF046
            votes[rho, t] += 1
    return votes


def can_pair(a, b):
    return a + b == 3 or a + b == 5


def fold_rna(bases, min_loop):
    n = len(bases)
    best = np.zeros((n, n), dtype=np.int32)
    for span in range(min_loop + 1, n):
        for i in range(n - span):
            j = i + span
            score = best[i + 1, j - 1] + 1 if can_pair(bases[i], bases[j]) else 0
            for k in range(i, j):
                score = max(score, best[i, k] + best[k + 1, j])
            best[i, j] = score
    partner = np.full(n, -1)
    stack = [(0, n - 1)]
    while stack:
        i, j = stack.pop()
        if j - i <= min_loop:
            continue
        if can_pair(bases[i], bases[j]) and best[i, j] == best[i + 1, j - 1] + 1:
            partner[i], partner[j] = j, i
            stack.append((i + 1, j - 1))
            continue
        for k in range(i, j):
            if best[i, j] == best[i, k] + best[k + 1, j]:
                stack.append((i, k))
                stack.append((k + 1, j))
                break
    return best[0, n - 1], partner


def smooth_level(x, alpha):
    level = x[0]
    for value in x[1:]:
        level = alpha * value + (1 - alpha) * level
    return level


def croston_forecasts(demand, alpha):
    forecasts = np.zeros(demand.shape[0])
    for item in range(demand.shape[0]):
        sizes, gaps = [], []
        since = 1
        for sold in demand[item]:
            if sold > 0:
                sizes.append(float(sold))
                gaps.append(float(since))
                since = 1
            else:
                since += 1
        if len(sizes) > 0:
            size = smooth_level(np.array(sizes), alpha)
            forecasts[item] = size / smooth_level(np.array(gaps), alpha)
    return forecasts


def count_triangles(indptr, indices):
    n = len(indptr) - 1
    triangles = np.zeros(n, dtype=np.int64)
    for u in range(n):
        for v in indices[indptr[u] : indptr[u + 1]]:
            if v <= u:
                continue
            a, b = indptr[u], indptr[v]
            while a < indptr[u + 1] and b < indptr[v + 1]:
                if indices[a] < indices[b]:
                    a += 1
                elif indices[a] > indices[b]:
                    b += 1
                else:
                    triangles[indices[a]] += 1
                    a += 1
                    b += 1
    degree = np.diff(indptr)
    return triangles, np.mean(2 * triangles / np.maximum(degree * (degree - 1), 1))


def encode_adpcm(samples, step_sizes, index_moves):
    packed = np.zeros((len(samples) + 1) // 2, dtype=np.uint8)
    predicted, index = 0, 0
    for i, sample in enumerate(samples):
        step = step_sizes[index]
        diff = int(sample) - predicted
        code = 8 if diff < 0 else 0
        diff = abs(diff)
        change = step >> 3
        for bit in (4, 2, 1):
            if diff >= step:
                code |= bit
                diff -= step
                change += step
            step >>= 1
        predicted += -change if code & 8 else change
        predicted = max(-32768, min(32767, predicted))
        index = max(0, min(len(step_sizes) - 1, index + index_moves[code & 7]))
        packed[i >> 1] |= np.uint8(code << (4 * (i & 1)))
    return packed


def ring_road(length, cars, top_speed, dawdle, steps):
    np.random.seed(11)
    position = np.arange(cars) * (length // cars)
    speed = np.zeros(cars, dtype=np.int64)
    flow = np.empty(steps)
    for t in range(steps):
        for car in range(cars):
            gap = (position[(car + 1) % cars] - position[car] - 1) % length
            speed[car] = min(speed[car] + 1, top_speed, gap)
            if speed[car] > 0 and np.random.random() < dawdle:
                speed[car] -= 1
        position = (position + speed) % length
        flow[t] = speed.sum() / length
    return flow, position


def train_svm(X, y, C, epochs, tol):
    n, d = X.shape
    alpha, w = np.zeros(n), np.zeros(d)
    norms = (X * X).sum(axis=1)
    for _ in range(epochs):
        largest = 0.0
        for i in range(n):
            gradient = y[i] * np.dot(w, X[i]) - 1.0
            new = min(max(alpha[i] - gradient / norms[i], 0.0), C)
            delta = new - alpha[i]
            if delta != 0.0:
                w += delta * y[i] * X[i]
                alpha[i] = new
                largest = max(largest, abs(delta))
        if largest < tol:
            break
    return w


def scatter_cosine(g):
    ratio = (1 - g * g) / (1 - g + 2 * g * np.random.random())
    return (1 + g * g - ratio * ratio) / (2 * g)


def photons_through_slab(n_photons, depth, albedo, g, n_bins):
    np.random.seed(12)
    absorbed = np.zeros(n_bins)
    reflected = transmitted = 0.0
    for _ in range(n_photons):
        z, mu, weight = 0.0, 1.0, 1.0
        while True:
            z -= mu * math.log(1.0 - np.random.random())
            if z < 0:
                reflected += weight
                break
            if z >= depth:
                transmitted += weight
                break
            absorbed[int(z / depth * n_bins)] += weight * (1 - albedo)
            weight *= albedo
            if weight < 0.05:
                if np.random.random() > 0.2:
                    break
                weight *= 5
            c = scatter_cosine(g)
            phi = 2 * math.pi * np.random.random()
            mu = mu * c + math.sqrt(max(0.0, (1 - mu * mu) * (1 - c * c))) * math.cos(phi)
    return reflected / n_photons, transmitted / n_photons, absorbed


def split_sessions(users, times, timeout):
    last_seen, current = {}, {}
    session = np.empty(len(users), dtype=np.int64)
    opened = 0
    for i in range(len(users)):
        user = users[i]
        if user not in last_seen or times[i] - last_seen[user] > timeout:
            current[user] = opened
            opened += 1
        last_seen[user] = times[i]
        session[i] = current[user]
    return session, opened


def lomb_scargle(t, flux, frequencies):
    y = flux - flux.mean()
    power = np.empty(len(frequencies))
    for k in prange(len(frequencies)):
        w = 2 * np.pi * frequencies[k]
        tau = np.arctan2(np.sum(np.sin(2 * w * t)), np.sum(np.cos(2 * w * t))) / (2 * w)
        c, s = np.cos(w * (t - tau)), np.sin(w * (t - tau))
        power[k] = 0.5 * (np.dot(y, c) ** 2 / np.dot(c, c) + np.dot(y, s) ** 2 / np.dot(s, s))
    return power


def orbital_elements(positions, velocities, mu):
    out = np.empty((len(positions), 5))
    for i in prange(len(positions)):
        r, v = positions[i], velocities[i]
        h = np.cross(r, v)
        node = np.cross(np.array([0.0, 0.0, 1.0]), h)
        e = ((v @ v - mu / np.linalg.norm(r)) * r - (r @ v) * v) / mu
        ecc = np.linalg.norm(e)
        periapsis = np.arccos(node @ e / (np.linalg.norm(node) * ecc))
        if e[2] < 0:
            periapsis = 2 * np.pi - periapsis
        out[i, 0] = h @ h / mu
        out[i, 1] = ecc
        out[i, 2] = np.arccos(h[2] / np.linalg.norm(h))
        out[i, 3] = np.arctan2(node[1], node[0]) % (2 * np.pi)
        out[i, 4] = periapsis
    return out


def bilateral_filter(image, radius, sigma_space, sigma_range):
    size = 2 * radius + 1
    offsets = np.arange(-radius, radius + 1)
    bell = np.exp(-(offsets**2) / (2 * sigma_space**2))
    spatial = np.outer(bell, bell)
    out = np.empty((image.shape[0] - 2 * radius, image.shape[1] - 2 * radius))
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            patch = image[i : i + size, j : j + size]
            centre = patch[radius, radius]
            weights = spatial * np.exp(-((patch - centre) ** 2) / (2 * sigma_range**2))
            out[i, j] = np.sum(weights * patch) / np.sum(weights)
    return out


def weiszfeld(points, iterations):
    centre = points.sum(axis=0) / len(points)
    for _ in range(iterations):
        distances = np.sqrt(((points - centre) ** 2).sum(axis=1))
        weights = 1.0 / np.maximum(distances, 1e-9)
        centre = weights @ points / weights.sum()
    return centre


def geometric_medians(stacks, iterations):
    out = np.empty((stacks.shape[0], stacks.shape[2]))
    for pixel in prange(stacks.shape[0]):
        out[pixel] = weiszfeld(stacks[pixel], iterations)
    return out


def element_stiffness(nodes, elements, elasticity):
    out = np.empty((len(elements), 6, 6))
    for e in prange(len(elements)):
        corners = nodes[elements[e]]
        frame = np.ones((3, 3))
        frame[:, 1:] = corners
        area = 0.5 * abs(np.linalg.det(frame))
        gradients = np.linalg.inv(frame)[1:]
        B = np.zeros((3, 6))
        B[0, 0::2] = gradients[0]
        B[1, 1::2] = gradients[1]
        B[2, 0::2] = gradients[1]
        B[2, 1::2] = gradients[0]
        out[e] = area * (B.T @ elasticity @ B)
    return out


def downside_ratios(prices, target):
    n_assets = prices.shape[1]
    sortino, omega = np.zeros(n_assets), np.zeros(n_assets)
    for col in prange(n_assets):
        p = prices[:, col]
        excess = p[1:] / p[:-1] - 1 - target
        losses = excess[excess < 0]
        if losses.size > 0:
            downside = np.sqrt(np.sum(losses**2) / len(excess))
            sortino[col] = np.sqrt(252) * excess.mean() / downside
            omega[col] = excess[excess > 0].sum() / -losses.sum()
    return sortino, omega


def otsu_thresholds(tiles, bins):
    thresholds = np.empty(len(tiles))
    for i in prange(len(tiles)):
        counts, edges = np.histogram(tiles[i].ravel(), bins)
        centres = (edges[:-1] + edges[1:]) / 2
        below = np.cumsum(counts)[:-1]
        above = counts.sum() - below
        moment = np.cumsum(counts * centres)
        gap = moment[:-1] / below - (moment[-1] - moment[:-1]) / above
        thresholds[i] = centres[np.argmax(below * above * gap**2)]
    return thresholds


def lucas_kanade(before, after, features, half):
    flow = np.zeros((len(features), 2))
    for k in prange(len(features)):
        y0, x0 = features[k, 0] - half, features[k, 1] - half
        y1, x1 = y0 + 2 * half + 1, x0 + 2 * half + 1
        ix = (before[y0:y1, x0 + 1 : x1 + 1] - before[y0:y1, x0 - 1 : x1 - 1]) / 2
        iy = (before[y0 + 1 : y1 + 1, x0:x1] - before[y0 - 1 : y1 - 1, x0:x1]) / 2
        it = after[y0:y1, x0:x1] - before[y0:y1, x0:x1]
        cross = np.sum(ix * iy)
        tensor = np.array([[np.sum(ix * ix), cross], [cross, np.sum(iy * iy)]])
        if np.linalg.det(tensor) > 1e-6:
            flow[k] = np.linalg.solve(tensor, -np.array([np.sum(ix * it), np.sum(iy * it)]))
    return flow


_prices = 100 * np.exp(np.cumsum(0.01 * rng.standard_normal((1500, 600)), axis=0))
_clock = np.arange(400_000) / 8000
_voice = np.sin(2 * np.pi * (150 + 2 * _clock) * _clock) + 0.05 * rng.standard_normal(400_000)
_links = np.triu(rng.random((1200, 1200)) < 0.028, 1)
_links = _links | _links.T
_features = rng.standard_normal((4000, 20))
_classes = np.sign(_features @ rng.standard_normal(20) + rng.standard_normal(4000))
_nights = np.sort(rng.random(400) * 100)
_nodes = np.indices((80, 80)).reshape(2, -1).T.copy() + 0.3 * rng.random((6400, 2))
_cells = np.arange(6400).reshape(80, 80)[:-1, :-1].ravel()
_scene = rng.random((300, 300))

LOOPS = {
    kaufman_average: (_prices[:, :140].copy(), 14, 2, 30),
    yin_pitch: (_voice[:18_000], 8000.0, 256, 80, 100),
    gray_scott: (0.25 * rng.random((128, 128)), 0.035, 0.06, 65),
    hough_lines: (rng.random((300, 400)) < 0.07, 180),
    fold_rna: (rng.integers(0, 4, 320), 3),
    croston_forecasts: (rng.poisson(0.3, (2000, 365)), 0.1),
    count_triangles: (np.r_[0, np.cumsum(_links.sum(axis=1))], np.nonzero(_links)[1].copy()),
    encode_adpcm: (
        (8000 * _voice).astype(np.int16),
        (7 * 1.1 ** np.arange(89)).astype(np.int64),
        np.array([-1, -1, -1, -1, 2, 4, 6, 8]),
    ),
    ring_road: (6000, 1000, 5, 0.25, 500),
    train_svm: (_features, _classes, 0.1, 25, 1e-6),
    photons_through_slab: (15_000, 5.0, 0.9, 0.7, 50),
    split_sessions: (
        rng.integers(10**6, 10**6 + 5000, 200_000),
        np.cumsum(rng.exponential(0.3, 200_000)),
        1800.0,
    ),
}
ARRAYS = {
    lomb_scargle: (_nights, np.sin(1.7 * _nights) + rng.random(400), np.linspace(0.01, 2, 400)),
    orbital_elements: (
        5000 * rng.standard_normal((30_000, 3)),
        3 * rng.standard_normal((30_000, 3)),
        398600.4,
    ),
    bilateral_filter: (rng.random((160, 160)), 3, 2.0, 0.2),
    geometric_medians: (rng.random((800, 30, 6)), 12),
    element_stiffness: (
        _nodes,
        np.c_[_cells, _cells + 1, _cells + 80],
        np.array([[1.0, 0.3, 0.0], [0.3, 1.0, 0.0], [0.0, 0.0, 0.35]]) * 230.0,
    ),
    downside_ratios: (_prices, 0.0001),
    otsu_thresholds: (rng.beta(0.6, 0.8, (4000, 32, 32)), 64),
    lucas_kanade: (
        _scene,
        0.8 * _scene + 0.2 * np.roll(_scene, 1, axis=1),
        rng.integers(10, 290, (5000, 2)),
        5,
    ),
}
