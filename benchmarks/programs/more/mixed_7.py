"""Programs of both kinds from trading, geophysics, imaging, genetics, graphs and statistics."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(71)


def average_true_range(high, low, close, period):
    ranges = np.empty_like(close)
    ranges[0] = high[0] - low[0]
    for i in range(1, len(close)):
        ranges[i] = max(high[i] - low[i], abs(high[i] - close[i - 1]), abs(low[i] - close[i - 1]))
    atr = np.full(len(close), np.nan)
    atr[period - 1] = ranges[:period].mean()
    for i in range(period, len(close)):
        atr[i] = (atr[i - 1] * (period - 1) + ranges[i]) / period
    return atr


def supertrend(high, low, close, period, multiplier):
    middle = (high + low) / 2
    band = multiplier * average_true_range(high, low, close, period)
    upper, lower = middle + band, middle - band
    direction = np.ones(len(close), dtype=np.int8)
    for i in range(period, len(close)):
        if close[i] > upper[i - 1]:
            direction[i] = 1
        elif close[i] < lower[i - 1]:
            direction[i] = -1
        else:
            direction[i] = direction[i - 1]
            if direction[i] > 0 and lower[i] < lower[i - 1]:
                lower[i] = lower[i - 1]
            if direction[i] < 0 and upper[i] > upper[i - 1]:
                upper[i] = upper[i - 1]
    return np.where(direction > 0, lower, upper)[period:], direction


def seismic_shot(velocity, dt, dx, steps, frequency):
    nz, nx = velocity.shape
    courant = (velocity * dt / dx) ** 2
    phase = (np.pi * frequency * (np.arange(steps) * dt - 1 / frequency)) ** 2
    wavelet = (1 - 2 * phase) * np.exp(-phase)
    before, now, after = np.zeros((nz, nx)), np.zeros((nz, nx)), np.zeros((nz, nx))
    traces = np.zeros((steps, nx))
    for step in range(steps):
        for i in prange(2, nz - 2):
            for j in range(2, nx - 2):
                near = now[i - 1, j] + now[i + 1, j] + now[i, j - 1] + now[i, j + 1]
                far = now[i - 2, j] + now[i + 2, j] + now[i, j - 2] + now[i, j + 2]
                laplacian = 4 / 3 * near - far / 12 - 5 * now[i, j]
                after[i, j] = 2 * now[i, j] - before[i, j] + courant[i, j] * laplacian
        after[6, nx // 2] += wavelet[step]
        traces[step] = after[4]
        before, now, after = now, after, before
    return np.sqrt(np.sum(traces**2, axis=0))


def richardson_lucy(spectrum, width, iterations):
    x = np.arange(-15, 16)
    kernel = np.exp(-0.5 * (x / width) ** 2)
    kernel /= kernel.sum()
    estimate = np.full(spectrum.size, spectrum.mean())
    for _ in range(iterations):
        blurred = np.convolve(estimate, kernel)[15:-15]
        ratio = spectrum / np.maximum(blurred, 1e-12)
        updated = estimate * np.convolve(ratio, kernel[::-1])[15:-15]
        change = np.abs(updated - estimate).max()
        estimate = updated
        if change < 1e-6:
            break
    return estimate


def crossing_fraction(a, b, level):
    return 0.5 if a == b else (level - a) / (b - a)


def contour_lengths(field, levels):
    lengths = np.zeros(len(levels))
    for k, level in enumerate(levels):
        points = []
        for r in range(field.shape[0] - 1):
            for c in range(field.shape[1] - 1):
                ul, ur = field[r, c], field[r, c + 1]
                ll, lr = field[r + 1, c], field[r + 1, c + 1]
                if (ul > level) != (ur > level):
                    points.append((float(r), c + crossing_fraction(ul, ur, level)))
                if (ur > level) != (lr > level):
                    points.append((r + crossing_fraction(ur, lr, level), c + 1.0))
                if (ll > level) != (lr > level):
                    points.append((r + 1.0, c + crossing_fraction(ll, lr, level)))
                if (ul > level) != (ll > level):
                    points.append((r + crossing_fraction(ul, ll, level), float(c)))
        for i in range(0, len(points), 2):
            (r0, c0), (r1, c1) = points[i], points[i + 1]
            lengths[k] += math.hypot(r1 - r0, c1 - c0)
    return lengths


def ward_linkage(distances):
    n = distances.shape[0]
    d = distances**2
    size, label = np.ones(n, dtype=np.int64), np.arange(n)
    merges = np.empty((n - 1, 4))
    for step in range(n - 1):
        best, a, b = np.inf, -1, -1
        for i in range(n):
            if size[i] == 0:
                continue
            for j in range(i + 1, n):
                if size[j] > 0 and d[i, j] < best:
                    best, a, b = d[i, j], i, j
        merges[step, 0] = min(label[a], label[b])
        merges[step, 1] = max(label[a], label[b])
        merges[step, 2] = np.sqrt(best)
        merges[step, 3] = size[a] + size[b]
        joined = (size[a] + size) * d[a] + (size[b] + size) * d[b] - size * best
        joined /= size[a] + size[b] + size
        d[a, :] = joined
        d[:, a] = joined
        size[a] += size[b]
        size[b] = 0
        label[a] = n + step
    return merges


def fire_weather(temperature, humidity, wind, rain):
    days, stations = temperature.shape
    code = np.empty((days, stations))
    for s in range(stations):
        previous = 85.0
        for day in range(days):
            t, h, w = temperature[day, s], humidity[day, s], wind[day, s]
            moisture = 147.2 * (101 - previous) / (59.5 + previous)
            if rain[day, s] > 0.5:
                net = rain[day, s] - 0.5
                gain = 42.5 * net * np.exp(-100 / (251 - moisture)) * (1 - np.exp(-6.93 / net))
                moisture = min(moisture + gain, 250.0)
            cooling = 0.18 * (21.1 - t) * (1 - np.exp(-0.115 * h))
            drying = 0.942 * h**0.679 + 11 * np.exp((h - 100) / 10) + cooling
            wetting = 0.618 * h**0.753 + 10 * np.exp((h - 100) / 10) + cooling
            if moisture > drying:
                target, share = drying, h / 100
            elif moisture < wetting:
                target, share = wetting, 1 - h / 100
            else:
                target, share = moisture, 0.0
            rate = 0.424 * (1 - share**1.7) + 0.0694 * np.sqrt(w) * (1 - share**8)
            moisture = target + (moisture - target) / 10 ** (rate * 0.581 * np.exp(0.0365 * t))
            previous = 59.5 * (250 - moisture) / (147.2 + moisture)
            code[day, s] = previous
    return code, (code > 88).sum(axis=0)


def peak_misfit(p, x, y):
    return np.sum((p[0] / (1 + ((x - p[1]) / p[2]) ** 2) + p[3] - y) ** 2)


def nelder_mead(x, spectra, start, tolerance):
    n = len(start)
    fitted = np.empty((len(spectra), n))
    for s in range(len(spectra)):
        y = spectra[s]
        vertices = np.empty((n + 1, n))
        vertices[:] = start
        for i in range(n):
            vertices[i + 1, i] *= 1.2
        values = np.array([peak_misfit(v, x, y) for v in vertices])
        for _ in range(500):
            order = np.argsort(values)
            vertices, values = vertices[order], values[order]
            if values[-1] - values[0] < tolerance:
                break
            centre = vertices[:-1].sum(axis=0) / n
            trial = 2 * centre - vertices[-1]
            value = peak_misfit(trial, x, y)
            if value < values[0]:
                further = 2 * trial - centre
                further_value = peak_misfit(further, x, y)
                if further_value < value:
                    trial, value = further, further_value
            elif value >= values[-2]:
                trial = (centre + vertices[-1]) / 2
                value = peak_misfit(trial, x, y)
            if value < values[-1]:
                vertices[-1] = trial
                values[-1] = value
            else:
                for i in range(1, n + 1):
                    vertices[i] = (vertices[0] + vertices[i]) / 2
                    values[i] = peak_misfit(vertices[i], x, y)
        fitted[s] = vertices[np.argmin(values)]
    return fitted


def suffix_array(text):
    n = len(text)
    rank, span = text.astype(np.int64), 1
    order = np.arange(n)
    while span < n:
        keys = rank * (n + 1)
        keys[: n - span] += rank[span:] + 1
        order = np.argsort(keys)
        rank[order[0]] = 0
        for i in range(1, n):
            rank[order[i]] = rank[order[i - 1]] + (keys[order[i]] != keys[order[i - 1]])
        if rank[order[-1]] == n - 1:
            break
        span *= 2
    common, h = np.zeros(n, dtype=np.int32), 0
    for i in range(n):
        if rank[i] == 0:
            h = 0
            continue
        j = order[rank[i] - 1]
        while i + h < n and j + h < n and text[i + h] == text[j + h]:
            h += 1
        common[rank[i]] = h
        if h:
            h -= 1
    return order, common


def augmenting_path(residual, source, sink, parent):
    parent[:] = -1
    parent[source] = source
    queue = [source]
    while queue:
        u = queue.pop(0)
        for v in range(len(residual)):
            if parent[v] < 0 and residual[u, v] > 0:
                parent[v] = u
                if v == sink:
                    return True
                queue.append(v)
    return False


def maximum_flow(capacity, source, sink):
    residual = capacity.copy()
    parent = np.empty(len(capacity), dtype=np.int64)
    total = 0
    while augmenting_path(residual, source, sink, parent):
        bottleneck, v = residual[parent[sink], sink], sink
        while v != source:
            bottleneck = min(bottleneck, residual[parent[v], v])
            v = parent[v]
        v = sink
        while v != source:
            u = parent[v]
            residual[u, v] -= bottleneck
            residual[v, u] += bottleneck
            v = u
        total += bottleneck
    return total, np.nonzero(parent >= 0)[0]


def cox_regression(covariates, durations, observed, iterations):
    order = np.argsort(-durations)
    x, events = covariates[order], observed[order]
    n, p = x.shape
    beta = np.zeros(p)
    for _ in range(iterations):
        risk = np.exp(x @ beta)
        s0, s1, s2 = 0.0, np.zeros(p), np.zeros((p, p))
        gradient, information = np.zeros(p), np.zeros((p, p))
        for i in range(n):
            s0 += risk[i]
            s1 += risk[i] * x[i]
            s2 += risk[i] * np.outer(x[i], x[i])
            if events[i]:
                mean = s1 / s0
                gradient += x[i] - mean
                information += s2 / s0 - np.outer(mean, mean)
        beta = beta + np.linalg.solve(information, gradient)
    return beta


def draw_gamma(shape, scale):
    d = shape - 1 / 3
    while True:
        z = np.random.normal(0.0, 1.0)
        v = (1 + z / math.sqrt(9 * d)) ** 3
        if v > 0 and math.log(np.random.random()) < z * z / 2 + d * (1 - v + math.log(v)):
            return d * v * scale


def gibbs_schools(scores, school, draws, burn_in):
    np.random.seed(7)
    counts = np.bincount(school)
    totals = np.bincount(school, scores)
    groups = len(counts)
    effects = totals / counts
    mu, between, within = scores.mean(), 1.0, 1.0
    chain = np.empty((draws, 3))
    for it in range(draws):
        for g in range(groups):
            precision = counts[g] * within + between
            centre = (totals[g] * within + mu * between) / precision
            effects[g] = np.random.normal(centre, 1 / math.sqrt(precision))
        mu = np.random.normal(np.mean(effects), 1 / math.sqrt(groups * between))
        between = draw_gamma(1 + groups / 2, 1 / (1 + np.sum((effects - mu) ** 2) / 2))
        squares = 0.0
        for i in range(len(scores)):
            squares += (scores[i] - effects[school[i]]) ** 2
        within = draw_gamma(1 + len(scores) / 2, 1 / (1 + squares / 2))
        chain[it] = mu, between**-0.5, within**-0.5
    return chain[burn_in:].sum(axis=0) / (draws - burn_in)


def frechet_distance(p, q):
    reach = np.empty((len(p), len(q)))
    for i in range(len(p)):
        for j in range(len(q)):
            gap = math.sqrt((p[i, 0] - q[j, 0]) ** 2 + (p[i, 1] - q[j, 1]) ** 2)
            if i == 0 and j == 0:
                reach[i, j] = gap
            elif i == 0:
                reach[i, j] = max(reach[i, j - 1], gap)
            elif j == 0:
                reach[i, j] = max(reach[i - 1, j], gap)
            else:
                reach[i, j] = max(min(reach[i - 1, j], reach[i - 1, j - 1], reach[i, j - 1]), gap)
    return reach[-1, -1]


def compare_routes(routes):
    n = len(routes)
    distances = np.zeros((n, n))
    for a in range(n):
        for b in range(a + 1, n):
            distances[a, b] = distances[b, a] = frechet_distance(routes[a], routes[b])
    return distances, np.argmin(distances.sum(axis=1))


def farthest_points(clouds, samples):
    chosen = np.zeros((clouds.shape[0], samples), dtype=np.int64)
    for b in prange(clouds.shape[0]):
        points = clouds[b]
        nearest = np.full(len(points), np.inf)
        for k in range(1, samples):
            squared = ((points - points[chosen[b, k - 1]]) ** 2).sum(axis=1)
            nearest = np.minimum(nearest, squared)
            chosen[b, k] = np.argmax(nearest)
    return chosen


def embedding_weights(data, neighbours, regularisation):
    n, k = neighbours.shape
    weights = np.empty((n, k))
    for i in prange(n):
        local = data[neighbours[i]] - data[i]
        gram = local @ local.T
        gram = gram + regularisation * np.trace(gram) * np.eye(k)
        w = np.linalg.solve(gram, np.ones(k))
        weights[i] = w / w.sum()
    return weights


def classify_spectra(cube, library, widest):
    rows, columns, _ = cube.shape
    norms = np.sqrt((library**2).sum(axis=1))
    classes = np.full((rows, columns), -1, dtype=np.int32)
    smallest = np.empty((rows, columns))
    for r in prange(rows):
        for c in range(columns):
            pixel = cube[r, c, :]
            cosines = np.dot(library, pixel) / (norms * np.linalg.norm(pixel))
            angles = np.arccos(np.clip(cosines, -1.0, 1.0))
            best = angles.argmin()
            smallest[r, c] = angles[best]
            if angles[best] < widest:
                classes[r, c] = best
    return classes, smallest


def slerp(p, q, t):
    cosine = np.dot(p, q)
    if cosine < 0:
        q, cosine = -q, -cosine
    if cosine > 0.9995:
        blend = p + t * (q - p)
        return blend / np.linalg.norm(blend)
    angle = math.acos(cosine)
    return (math.sin((1 - t) * angle) * p + math.sin(t * angle) * q) / math.sin(angle)


def deskew_scan(points, stamps, pose_times, attitudes):
    out = np.empty_like(points)
    for i in prange(len(points)):
        k = np.searchsorted(pose_times, stamps[i]) - 1
        t = (stamps[i] - pose_times[k]) / (pose_times[k + 1] - pose_times[k])
        q = slerp(attitudes[k], attitudes[k + 1], t)
        twist = 2 * np.cross(q[1:], points[i])
        out[i] = points[i] + q[0] * twist + np.cross(q[1:], twist)
    return out


def risk_parity(returns, window, iterations):
    days, assets = returns.shape
    weights = np.zeros((days - window, assets))
    for day in prange(days - window):
        covariance = np.cov(returns[day : day + window].T)
        w = 1 / np.sqrt(np.diag(covariance))
        for _ in range(iterations):
            w = np.sqrt(w / (covariance @ w))
            w = w / np.sum(w)
        weights[day, :] = w
    return weights


def peri_stimulus_rates(spikes, starts, stimuli, bins):
    neurons = len(starts) - 1
    rates, fano = np.zeros((neurons, bins)), np.zeros(neurons)
    for n in prange(neurons):
        times = spikes[starts[n] : starts[n + 1]]
        counts = np.zeros(len(stimuli))
        for trial in range(len(stimuli)):
            relative = times - stimuli[trial]
            near = relative[(relative >= -0.5) & (relative < 1.5)]
            rates[n] += np.histogram(near, bins, (-0.5, 1.5))[0]
            counts[trial] = near.size
        fano[n] = counts.var() / counts.mean()
    return rates * bins / (2.0 * len(stimuli)), fano


def parcel_shapes(vertices, offsets):
    out = np.empty((len(offsets) - 1, 4))
    for p in prange(len(offsets) - 1):
        x = vertices[offsets[p] : offsets[p + 1], 0]
        y = vertices[offsets[p] : offsets[p + 1], 1]
        x_next, y_next = np.roll(x, -1), np.roll(y, -1)
        cross = x * y_next - x_next * y
        area = cross.sum() / 2
        perimeter = np.hypot(x_next - x, y_next - y).sum()
        out[p, 0] = abs(area)
        out[p, 1] = np.sum((x + x_next) * cross) / (6 * area)
        out[p, 2] = np.sum((y + y_next) * cross) / (6 * area)
        out[p, 3] = 4 * np.pi * abs(area) / perimeter**2
    return out


def tajimas_d(haplotypes, window, step):
    sites, n = haplotypes.shape
    k = np.arange(1, n)
    a1, a2 = np.sum(1 / k), np.sum(1 / k**2)
    e1 = ((n + 1) / (3 * (n - 1)) - 1 / a1) / a1
    e2 = (2 * (n * n + n + 3) / (9 * n * (n - 1)) - (n + 2) / (a1 * n) + a2 / a1**2) / (a1**2 + a2)
    out = np.full((sites - window) // step + 1, np.nan)
    for w in prange(len(out)):
        derived = (haplotypes[w * step : w * step + window] > 0).sum(axis=1)
        segregating = np.count_nonzero((derived > 0) & (derived < n))
        if segregating < 3:
            continue
        diversity = np.sum(2 * derived * (n - derived)) / (n * (n - 1))
        variance = e1 * segregating + e2 * segregating * (segregating - 1)
        out[w] = (diversity - segregating / a1) / np.sqrt(variance)
    return out


_close = 100 * np.exp(np.cumsum(rng.normal(0, 0.001, 400_000)))
_high, _low = _close * (1 + 0.001 * rng.random((2, 400_000)) * [[1], [-1]])
_layers = np.repeat([1500.0, 2200.0, 3000.0], 30)[:, None] + 50 * rng.random((90, 120))
_lines = np.convolve(rng.random(4000) ** 40 * 100, np.hanning(13), "same") + 1
_y, _x = np.mgrid[0:12:300j, 0:12:300j]
_terrain = np.sin(_x) * np.cos(1.3 * _y) + 0.03 * rng.standard_normal((300, 300))
_samples = rng.standard_normal((330, 5))
_axis = np.linspace(-5, 5, 120)
_peaks = 3 / (1 + (_axis - rng.uniform(0.3, 1, (60, 1))) ** 2) + rng.normal(0.5, 0.05, (60, 120))
_pipes = rng.integers(1, 30, (280, 280)) * (rng.random((280, 280)) < 0.05)
_pipes[0, 1:40] = _pipes[-40:-1, -1] = 60
_patients = rng.standard_normal((900, 6))
_school = np.repeat(np.arange(40), 20)
_attitudes = np.cumsum(rng.normal(0, 0.03, (200, 4)), axis=0) + np.array([1.0, 0, 0, 0])
_attitudes /= np.linalg.norm(_attitudes, axis=1, keepdims=True)
_trains = [np.sort(rng.uniform(0, 200, size)) for size in rng.integers(500, 2000, 60)]
_sides = rng.integers(5, 40, 10_000)
_turns = np.concatenate([np.arange(sides) * 2 * np.pi / sides for sides in _sides])
_parcels = np.c_[np.cos(_turns), np.sin(_turns)] * rng.uniform(1, 2, (len(_turns), 1))
_parcels += np.repeat(rng.uniform(10, 100, (10_000, 2)), _sides, axis=0)

LOOPS = {
    supertrend: (_high, _low, _close, 14, 3.0),
    seismic_shot: (_layers, 0.0015, 10.0, 80, 20.0),
    richardson_lucy: (_lines, 2.5, 15),
    contour_lengths: (_terrain, np.linspace(-0.8, 0.8, 6)),
    ward_linkage: (np.linalg.norm(_samples[:, None] - _samples, axis=2),),
    fire_weather: (
        rng.uniform(10, 35, (365, 150)),
        rng.uniform(15, 95, (365, 150)),
        rng.uniform(0, 40, (365, 150)),
        rng.exponential(5, (365, 150)) * (rng.random((365, 150)) < 0.25),
    ),
    nelder_mead: (_axis, _peaks, np.array([2.0, 0.5, 1.5, 0.3]), 1e-6),
    suffix_array: (rng.integers(0, 4, 20_000).astype(np.uint8),),
    maximum_flow: (_pipes, 0, 279),
    cox_regression: (
        _patients,
        rng.exponential(np.exp(-_patients @ np.linspace(-0.5, 0.6, 6))),
        rng.random(900) < 0.7,
        4,
    ),
    gibbs_schools: (rng.normal(5, 2, 40)[_school] + rng.standard_normal(800), _school, 3000, 500),
    compare_routes: (np.cumsum(rng.standard_normal((25, 60, 2)), axis=1),),
}
ARRAYS = {
    farthest_points: (rng.random((16, 1024, 3)), 48),
    embedding_weights: (rng.random((3000, 20)), rng.integers(0, 3000, (3000, 10)), 1e-3),
    classify_spectra: (rng.random((120, 120, 60)), rng.random((12, 60)), 0.65),
    deskew_scan: (
        rng.normal(0, 20, (30_000, 3)),
        np.sort(rng.uniform(0.01, 0.99, 30_000)),
        np.linspace(0, 1, 200),
        _attitudes,
    ),
    risk_parity: (rng.normal(0, 0.01, (1120, 12)) + rng.normal(0, 0.01, (1120, 1)), 120, 15),
    peri_stimulus_rates: (
        np.concatenate(_trains),
        np.cumsum([0] + [len(train) for train in _trains]),
        np.arange(2.0, 198.0, 2.5),
        40,
    ),
    parcel_shapes: (_parcels, np.r_[0, np.cumsum(_sides)]),
    tajimas_d: ((rng.random((30_000, 60)) < rng.random((30_000, 1)) ** 4).astype(np.int8), 200, 50),
}
