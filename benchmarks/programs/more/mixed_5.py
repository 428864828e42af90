"""Everyday programs of both kinds from economics, earth science, learning, chemistry and text."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(53)

GRAVITY = 9.81
EARTH_RADIUS = 6371.0


def stationary_distribution(transitions):
    A = transitions.copy()
    n = A.shape[0]
    for k in range(n - 1):
        scale = np.sum(A[k, k + 1 :])
        A[k + 1 :, k] /= scale
        for i in range(k + 1, n):
            for j in range(k + 1, n):
                A[i, j] += A[i, k] * A[k, j]
    out = np.zeros(n)
    out[-1] = 1.0
    for k in range(n - 2, -1, -1):
        for i in range(k + 1, n):
            out[k] += out[i] * A[i, k]
    return out / out.sum()


def face_flux(h_left, q_left, h_right, q_right):
    u_left, u_right = q_left / h_left, q_right / h_right
    fastest = max(
        abs(u_left) + math.sqrt(GRAVITY * h_left), abs(u_right) + math.sqrt(GRAVITY * h_right)
    )
    mass = 0.5 * (q_left + q_right - fastest * (h_right - h_left))
    push = q_left * u_left + q_right * u_right + 0.5 * GRAVITY * (h_left**2 + h_right**2)
    return mass, 0.5 * (push - fastest * (q_right - q_left))


def dam_break(depth, dx, end):
    h, q = depth.copy(), np.zeros_like(depth)
    mass, momentum = np.empty(len(h) - 1), np.empty(len(h) - 1)
    t = 0.0
    while t < end:
        dt = 0.45 * dx / np.max(np.abs(q / h) + np.sqrt(GRAVITY * h))
        for i in range(len(h) - 1):
            mass[i], momentum[i] = face_flux(h[i], q[i], h[i + 1], q[i + 1])
        h[1:-1] -= dt / dx * (mass[1:] - mass[:-1])
        q[1:-1] -= dt / dx * (momentum[1:] - momentum[:-1])
        h[0], h[-1] = h[1], h[-2]
        q[0], q[-1] = q[1], q[-2]
        t += dt
    return h, t


def factor_recommender(users, items, stars, P0, Q0, epochs, rate, penalty):
    np.random.seed(21)
    P, Q = P0.copy(), Q0.copy()
    rank = P.shape[1]
    mean = stars.mean()
    history = np.zeros(epochs)
    for epoch in range(epochs):
        for k in np.random.permutation(len(stars)):
            u, i = users[k], items[k]
            error = stars[k] - mean
            for f in range(rank):
                error -= P[u, f] * Q[i, f]
            for f in range(rank):
                p, q = P[u, f], Q[i, f]
                P[u, f] += rate * (error * q - penalty * p)
                Q[i, f] += rate * (error * p - penalty * q)
            history[epoch] += error**2
    return np.sqrt(history / len(stars)), P


def haversine(lat1, lon1, lat2, lon2):
    phi1, phi2 = math.radians(lat1), math.radians(lat2)
    a = math.sin((phi2 - phi1) / 2) ** 2
    a += math.cos(phi1) * math.cos(phi2) * math.sin(math.radians(lon2 - lon1) / 2) ** 2
    return 2 * EARTH_RADIUS * math.asin(math.sqrt(a))


def stay_points(lat, lon, seconds, radius, least_time):
    stays = []
    i, n = 0, len(lat)
    while i < n - 1:
        j = i + 1
        while j < n and haversine(lat[i], lon[i], lat[j], lon[j]) < radius:
            j += 1
        duration = seconds[j - 1] - seconds[i]
        if duration >= least_time:
            stays.append((lat[i:j].mean(), lon[i:j].mean(), duration))
            i = j
        else:
            i += 1
    out = np.empty((len(stays), 3))
    for k, (y, x, duration) in enumerate(stays):
        out[k, 0], out[k, 1], out[k, 2] = y, x, duration
    return out


def radial_distribution(frames, box, n_bins):
    n_frames, n_atoms, _ = frames.shape
    counts = np.zeros(n_bins)
    width = box / 2 / n_bins
    for frame in frames:
        for i in range(n_atoms - 1):
            for j in range(i + 1, n_atoms):
                r2 = 0.0
                for k in range(3):
                    d = frame[i, k] - frame[j, k]
                    d -= box * np.rint(d / box)
                    r2 += d * d
                b = int(math.sqrt(r2) / width)
                if b < n_bins:
                    counts[b] += 2
    edges = np.arange(n_bins + 1) * width
    shells = 4 / 3 * np.pi * (edges[1:] ** 3 - edges[:-1] ** 3)
    return counts / (shells * n_frames * n_atoms**2 / box**3)


def merge_byte_pairs(text, merges):
    tokens = text.astype(np.int64)
    n = len(tokens)
    for new_token in range(256, 256 + merges):
        counts = {}
        for i in range(n - 1):
            pair = (tokens[i], tokens[i + 1])
            if pair in counts:
                counts[pair] += 1
            else:
                counts[pair] = 1
        first, second, most = 0, 0, 0
        for pair, count in counts.items():
            if count > most:
                first, second = pair
                most = count
        read = write = 0
        while read < n:
            if read + 1 < n and tokens[read] == first and tokens[read + 1] == second:
                tokens[write] = new_token
                read += 2
            else:
                tokens[write] = tokens[read]
                read += 1
            write += 1
        n = write
    return tokens[:n]


def rolling_skew(values, window, min_periods):
    out = np.full(len(values), np.nan)
    count = 0
    s1 = s2 = s3 = 0.0
    for i in range(len(values)):
        x = values[i]
        if not np.isnan(x):
            count += 1
            s1 += x
            s2 += x * x
            s3 += x * x * x
        if i >= window:
            old = values[i - window]
            if not np.isnan(old):
                count -= 1
                s1 -= old
                s2 -= old * old
                s3 -= old * old * old
        if count >= min_periods:
            mean = s1 / count
            variance = s2 / count - mean**2
            third = s3 / count - mean**3 - 3 * mean * variance
            if variance > 1e-14:
                out[i] = math.sqrt(count * (count - 1)) * third / ((count - 2) * variance**1.5)
    return out


def eikonal_times(slowness, source_row, source_col, h, rounds):
    ny, nx = slowness.shape
    times = np.full((ny + 2, nx + 2), 1e9)
    times[source_row + 1, source_col + 1] = 0.0
    for _ in range(rounds):
        for di, dj in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
            i0, i1 = (1, ny + 1) if di > 0 else (ny, 0)
            j0, j1 = (1, nx + 1) if dj > 0 else (nx, 0)
            for i in range(i0, i1, di):
                for j in range(j0, j1, dj):
                    a = min(times[i - 1, j], times[i + 1, j])
                    b = min(times[i, j - 1], times[i, j + 1])
                    f = slowness[i - 1, j - 1] * h
                    if abs(a - b) >= f:
                        arrival = min(a, b) + f
                    else:
                        arrival = (a + b + math.sqrt(2 * f * f - (a - b) ** 2)) / 2
                    if arrival < times[i, j]:
                        times[i, j] = arrival
    return times[1:-1, 1:-1]


def normal_cdf(x):
    return 0.5 * (1.0 + math.erf(x / math.sqrt(2.0)))


def call_and_vega(spot, strike, years, rate, sigma):
    root = math.sqrt(years)
    d1 = (math.log(spot / strike) + (rate + sigma**2 / 2) * years) / (sigma * root)
    price = spot * normal_cdf(d1) - strike * math.exp(-rate * years) * normal_cdf(d1 - sigma * root)
    return price, spot * root * math.exp(-d1 * d1 / 2) / math.sqrt(2 * math.pi)


def implied_volatilities(quotes, strikes, years, spot, rate):
    out = np.empty(len(quotes))
    for i in range(len(quotes)):
        low, high, sigma = 1e-3, 5.0, 0.3
        for _ in range(60):
            price, vega = call_and_vega(spot, strikes[i], years[i], rate, sigma)
            miss = price - quotes[i]
            if abs(miss) < 1e-9:
                break
            if miss > 0:
                high = sigma
            else:
                low = sigma
            sigma -= miss / max(vega, 1e-12)
            if not low < sigma < high:
                sigma = (low + high) / 2
        out[i] = sigma
    return out


def sinkhorn(a, b, cost, epsilon, iterations):
    kernel = np.exp(-cost / epsilon)
    u, v = np.ones(len(a)), np.ones(len(b))
    for step in range(iterations):
        u = a / (kernel @ v)
        v = b / (kernel.T @ u)
        if step % 10 == 0 and np.abs(u * (kernel @ v) - a).sum() < 1e-10:
            break
    plan = u.reshape(-1, 1) * kernel * v.reshape(1, -1)
    return np.sum(plan * cost)


def call_centre(arrival_rate, mean_service, patience, agents, calls):
    np.random.seed(22)
    free_at = np.zeros(agents)
    waits = []
    now, abandoned = 0.0, 0
    for _ in range(calls):
        now += np.random.exponential(1 / arrival_rate)
        agent = np.argmin(free_at)
        wait = max(free_at[agent] - now, 0.0)
        if wait > np.random.exponential(patience):
            abandoned += 1
            continue
        free_at[agent] = now + wait + np.random.exponential(mean_service)
        waits.append(wait)
    served = np.array(waits)
    return served.mean(), np.mean(served < 0.33), abandoned


def back_project(sinogram, angles, size):
    image = np.zeros((size, size), dtype=np.float64)
    n_detectors = sinogram.shape[1]
    middle = (size - 1) / 2
    for view, angle in enumerate(angles):
        c, s = math.cos(angle), math.sin(angle)
        for y in range(size):
            for x in range(size):
                t = (x - middle) * c + (y - middle) * s + n_detectors / 2
                k = int(math.floor(t))  # noqa: RUF046
                if 0 <= k < n_detectors - 1:
                    w = t - k
                    image[y, x] += (1 - w) * sinogram[view, k] + w * sinogram[view, k + 1]
    return image * np.pi / len(angles)


def logit_shares(tastes, products, quality):
    markets, n_products, _ = products.shape
    shares = np.zeros((markets, n_products))
    for m in prange(markets):
        for person in range(len(tastes)):
            utility = quality[m] + products[m] @ tastes[person]
            top = max(utility.max(), 0.0)
            odds = np.exp(utility - top)
            shares[m] += odds / (np.exp(-top) + odds.sum())
    return shares / len(tastes)


def lowess(x, y, neighbours):
    fitted = np.empty(len(x))
    for i in prange(len(x)):
        distance = np.abs(x - x[i])
        reach = np.partition(distance, neighbours)[neighbours]
        w = (1 - np.clip(distance / reach, 0.0, 1.0) ** 3) ** 3
        x_mean, y_mean = np.sum(w * x) / w.sum(), np.sum(w * y) / w.sum()
        slope = np.sum(w * (x - x_mean) * (y - y_mean)) / np.sum(w * (x - x_mean) ** 2)
        fitted[i] = y_mean + slope * (x[i] - x_mean)
    return fitted


def unit(v):
    return v / np.sqrt(np.sum(v**2))


def dihedral_angles(trajectory, quartets):
    out = np.empty((len(trajectory), len(quartets)))
    for f in prange(len(trajectory)):
        xyz = trajectory[f]
        for k in range(len(quartets)):
            a, b, c, d = quartets[k]
            axis = unit(xyz[c] - xyz[b])
            first = np.cross(xyz[b] - xyz[a], axis)
            second = np.cross(axis, xyz[d] - xyz[c])
            sine = np.dot(np.cross(first, second), axis)
            out[f, k] = np.degrees(np.arctan2(sine, np.dot(first, second)))
    return out


def sen_slopes(cube):
    n, ny, nx = cube.shape
    slopes, trend = np.empty((ny, nx)), np.empty((ny, nx))
    for y in prange(ny):
        for x in range(nx):
            series = cube[:, y, x]
            pairs = np.empty(n * (n - 1) // 2)
            filled = 0
            for lag in range(1, n):
                pairs[filled : filled + n - lag] = (series[lag:] - series[:-lag]) / lag
                filled += n - lag
            slopes[y, x] = np.median(pairs)
            trend[y, x] = np.sign(pairs).sum() / len(pairs)
    return slopes, trend


def calibrate_affinities(distances, perplexity):
    out = np.empty_like(distances)
    target = np.log(perplexity)
    for i in prange(distances.shape[0]):
        d = distances[i] - distances[i].min()
        beta, low, high = 1.0, 0.0, np.inf
        for _ in range(50):
            p = np.exp(-beta * d)
            total = p.sum()
            entropy = np.log(total) + beta * np.sum(d * p) / total
            out[i, :] = p / total
            if abs(entropy - target) < 1e-5:
                break
            if entropy > target:
                low = beta
                beta = beta * 2 if high == np.inf else (beta + high) / 2
            else:
                high = beta
                beta = (beta + low) / 2
    return out


def surface_normals(cloud, neighbours):
    normals, curvature = np.empty_like(cloud), np.empty(len(cloud))
    for i in prange(len(cloud)):
        patch = cloud[neighbours[i]]
        centred = patch - patch.sum(axis=0) / len(patch)
        values, vectors = np.linalg.eigh(centred.T @ centred)
        normal = vectors[:, 0]
        normals[i] = normal if normal[2] > 0 else -normal
        curvature[i] = values[0] / values.sum()
    return normals, curvature


def ranking_quality(scores, relevance, k):
    discounts = 1 / np.log2(np.arange(2, k + 2))
    total, answered = 0.0, 0
    for query in prange(len(scores)):
        top = np.argsort(-scores[query])[:k]
        gains = 2.0 ** relevance[query] - 1
        ideal = np.sum(np.sort(gains)[::-1][:k] * discounts)
        if ideal > 0:
            total += np.sum(gains[top] * discounts) / ideal
            answered += 1
    return total / answered


def phase_locking(phases):
    channels = phases.shape[0]
    locking = np.eye(channels)
    for a in prange(channels):
        for b in range(a + 1, channels):
            value = np.abs(np.mean(np.exp(1j * (phases[a] - phases[b]))))
            locking[a, b] = value
            locking[b, a] = value
    return locking


_chain = rng.random((260, 260))
_moving = np.repeat(rng.random(1200) < 0.5, 50)
_track = 48 + np.cumsum(rng.standard_normal((2, 60_000)) * np.where(_moving, 5e-4, 2e-5), axis=1)
_words = [bytes(rng.integers(97, 123, size).tolist()) for size in rng.integers(2, 9, 300)]
_strikes, _years = rng.uniform(80, 125, 25_000), rng.uniform(0.2, 2, 25_000)
_quotes = [
    call_and_vega(100.0, k, t, 0.03, s)[0]
    for k, t, s in zip(_strikes, _years, rng.uniform(0.15, 0.7, 25_000), strict=True)
]
_depots, _shops = rng.random((2, 300, 2))
_x = np.sort(rng.random(1000) * 10)
_ground = np.indices((70, 70)).reshape(2, -1).T + 0.3 * rng.random((4900, 2))
_around = (np.arange(-1, 2)[:, None] * 70 + np.arange(-2, 3)).ravel()

LOOPS = {
    stationary_distribution: (_chain / _chain.sum(axis=1, keepdims=True),),
    dam_break: (np.where(np.arange(1000) < 500, 2.0, 0.5), 0.1, 5.0),
    factor_recommender: (
        rng.integers(0, 900, 30_000),
        rng.integers(0, 1500, 30_000),
        rng.integers(1, 6, 30_000).astype(np.float64),
        rng.normal(0, 0.1, (900, 12)),
        rng.normal(0, 0.1, (1500, 12)),
        4,
        0.01,
        0.05,
    ),
    stay_points: (_track[0], _track[1], np.cumsum(rng.uniform(5, 15, 60_000)), 0.2, 300.0),
    radial_distribution: (12 * rng.random((8, 300, 3)), 12.0, 60),
    merge_byte_pairs: (
        np.array(list(b" ".join(_words[k] for k in rng.integers(0, 300, 2000))), dtype=np.uint8),
        20,
    ),
    rolling_skew: (
        np.where(rng.random(400_000) < 0.03, np.nan, rng.exponential(1.0, 400_000)),
        60,
        20,
    ),
    eikonal_times: (1 / rng.uniform(1.5, 4.0, (200, 250)), 20, 120, 0.05, 3),
    implied_volatilities: (np.array(_quotes), _strikes, _years, 100.0, 0.03),
    sinkhorn: (
        np.full(300, 1 / 300),
        rng.dirichlet(np.full(300, 5.0)),
        ((_depots[:, None] - _shops) ** 2).sum(axis=2),
        0.01,
        200,
    ),
    call_centre: (3.8, 3.0, 5.0, 12, 100_000),
    back_project: (rng.random((120, 160)), np.linspace(0, np.pi, 120, endpoint=False), 128),
}
ARRAYS = {
    logit_shares: (
        rng.standard_normal((200, 4)),
        rng.random((150, 25, 4)),
        rng.standard_normal((150, 25)) - 2,
    ),
    lowess: (_x, np.sin(_x) + 0.3 * rng.standard_normal(1000), 150),
    dihedral_angles: (
        np.cumsum(rng.standard_normal((300, 103, 3)), axis=1),
        np.arange(100)[:, None] + np.arange(4),
    ),
    sen_slopes: (rng.standard_normal((30, 40, 50)) + 0.03 * np.arange(30)[:, None, None],),
    calibrate_affinities: (rng.chisquare(10, (1200, 60)), 20.0),
    surface_normals: (
        np.c_[_ground, np.sin(_ground[:, 0] / 5) + 0.1 * rng.random(4900)],
        (np.arange(4900)[:, None] + _around) % 4900,
    ),
    ranking_quality: (rng.random((1500, 80)), rng.poisson(0.3, (1500, 80)), 10),
    phase_locking: (np.cumsum(0.3 + 0.1 * rng.standard_normal((32, 1500)), axis=1),),
}
