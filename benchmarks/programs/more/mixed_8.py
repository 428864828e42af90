"""Programs of both kinds from physics, audio, vision, economics, epidemics and operations."""

import heapq
import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(83)


def epidemic_by_age(contacts, population, transmission, days, dt):
    infectious = np.full(len(population), 10.0)
    susceptible = population - infectious
    exposed, recovered = np.zeros_like(population), np.zeros_like(population)
    steps = round(days / dt)
    incidence = np.zeros((days, len(population)))
    locked_down = False
    for step in range(steps):
        prevalence = infectious.sum() / population.sum()
        if prevalence > 0.01:
            locked_down = True
        elif prevalence < 0.002:
            locked_down = False
        beta = transmission * (0.3 if locked_down else 1.0)
        force = beta * (contacts @ (infectious / population))
        infections = susceptible * (1 - np.exp(-force * dt))
        onsets, recoveries = exposed * dt / 4, infectious * dt / 6
        susceptible -= infections
        exposed += infections - onsets
        infectious += onsets - recoveries
        recovered += recoveries
        incidence[step * days // steps] += onsets
    return incidence, recovered / population


def numerov(potential, energy, h, psi):
    f = 1 + h * h * (energy - potential) / 6
    psi[0], psi[1] = 0.0, 1e-6
    nodes = 0
    for i in range(1, len(psi) - 1):
        psi[i + 1] = ((12 - 10 * f[i]) * psi[i] - f[i - 1] * psi[i - 1]) / f[i + 1]
        if psi[i + 1] * psi[i] < 0:
            nodes += 1
    return nodes


def bound_states(anharmonicity, points, states):
    x = np.linspace(-7.0, 7.0, points)
    potential = 0.5 * x**2 + anharmonicity * x**4
    psi, energies = np.empty(points), np.empty(states)
    for n in range(states):
        low, high = potential.min(), potential.max()
        while high - low > 1e-8:
            middle = 0.5 * (low + high)
            if numerov(potential, middle, x[1] - x[0], psi) > n:
                high = middle
            else:
                low = middle
        energies[n] = 0.5 * (low + high)
    return energies


def reverberate(audio, delays, feedback, damping, mix):
    lines = np.zeros((len(delays), delays.max()))
    cursor = np.zeros(len(delays), dtype=np.int64)
    filtered = np.zeros(len(delays))
    wet = np.zeros(len(audio))
    for n, sample in enumerate(audio):
        for k in range(len(delays)):
            echo = lines[k, cursor[k]]
            filtered[k] = echo * (1 - damping) + filtered[k] * damping
            lines[k, cursor[k]] = sample + filtered[k] * feedback
            cursor[k] = (cursor[k] + 1) % delays[k]
            wet[n] += echo
    for delay in (556, 441, 225):
        buffer = np.zeros(delay)
        for n in range(len(wet)):
            stored = buffer[n % delay]
            buffer[n % delay] = wet[n] + 0.5 * stored
            wet[n] = stored - wet[n]
    out = (1 - mix) * audio + mix * wet
    return out / np.max(np.abs(out))


def clock_cache(requests, capacities):
    hit_rates = []
    for capacity in capacities:
        slot_of = {}
        pages = np.full(capacity, -1)
        referenced = np.zeros(capacity, dtype=np.bool_)
        hand = hits = 0
        for page in requests:
            if page in slot_of:
                referenced[slot_of[page]] = True
                hits += 1
                continue
            while referenced[hand]:
                referenced[hand] = False
                hand = (hand + 1) % capacity
            if pages[hand] >= 0:
                del slot_of[pages[hand]]
            pages[hand] = page
            slot_of[page] = hand
            hand = (hand + 1) % capacity
        hit_rates.append(hits / len(requests))
    return np.array(hit_rates)


def triple_barrier(prices, lookback, horizon, width):
    returns = np.diff(np.log(prices))
    labels = np.zeros(len(prices), dtype=np.int8)
    held = np.zeros(len(prices), dtype=np.int32)
    for i in range(lookback, len(prices) - horizon):
        target = width * np.std(returns[i - lookback : i])
        held[i] = horizon
        for j in range(i + 1, i + horizon + 1):
            gain = prices[j] / prices[i] - 1
            if abs(gain) >= target:
                labels[i] = 1 if gain > 0 else -1
                held[i] = j - i
                break
    return labels, held[labels != 0].mean()


def superpixels(image, step, compactness, iterations):
    height, width, channels = image.shape
    centres = np.zeros(((height // step) * (width // step), 2 + channels))
    k = 0
    for y in range(step // 2, height, step):
        for x in range(step // 2, width, step):
            centres[k, 0], centres[k, 1] = y, x
            centres[k, 2:] = image[y, x]
            k += 1
    labels = np.zeros((height, width), dtype=np.int32)
    distance = np.empty((height, width))
    weight = (compactness / step) ** 2
    for _ in range(iterations):
        distance.fill(np.inf)
        for k in range(len(centres)):
            cy, cx = centres[k, 0], centres[k, 1]
            for y in range(max(int(cy) - step, 0), min(int(cy) + step + 1, height)):
                for x in range(max(int(cx) - step, 0), min(int(cx) + step + 1, width)):
                    d = weight * ((y - cy) ** 2 + (x - cx) ** 2)
                    for c in range(channels):
                        d += (image[y, x, c] - centres[k, 2 + c]) ** 2
                    if d < distance[y, x]:
                        distance[y, x] = d
                        labels[y, x] = k
        sums, counts = np.zeros_like(centres), np.zeros(len(centres))
        for y in range(height):
            for x in range(width):
                k = labels[y, x]
                counts[k] += 1
                sums[k, 0] += y
                sums[k, 1] += x
                sums[k, 2:] += image[y, x]
        centres = sums / np.maximum(counts, 1).reshape(-1, 1)
    return labels, centres


def heston_barrier(spot, strike, barrier, rate, model, paths, steps):
    np.random.seed(11)
    kappa, theta, xi, rho = model
    dt = 1.0 / steps
    payoffs = np.zeros(paths)
    for p in range(paths):
        s, v = spot, theta
        for _ in range(steps):
            z1 = np.random.standard_normal()
            z2 = rho * z1 + math.sqrt(1 - rho**2) * np.random.standard_normal()
            positive = max(v, 0.0)
            s *= math.exp((rate - positive / 2) * dt + math.sqrt(positive * dt) * z1)
            v += kappa * (theta - positive) * dt + xi * math.sqrt(positive * dt) * z2
            if s <= barrier:
                break
        else:
            payoffs[p] = max(s - strike, 0.0)
    discounted = math.exp(-rate) * payoffs
    return discounted.mean(), discounted.std() / math.sqrt(paths)


def schedule_tasks(durations, edges, workers):
    n = len(durations)
    waiting = np.bincount(edges[:, 1], minlength=n)
    successors = edges[:, 1][np.argsort(edges[:, 0], kind="mergesort")]
    starts = np.zeros(n + 1, dtype=np.int64)
    starts[1:] = np.cumsum(np.bincount(edges[:, 0], minlength=n))
    ready = [(0.0, task) for task in range(n) if waiting[task] == 0]
    heapq.heapify(ready)
    free_at, earliest, finish = np.zeros(workers), np.zeros(n), np.zeros(n)
    while len(ready) > 0:
        time, task = heapq.heappop(ready)
        worker = free_at.argmin()
        finish[task] = max(time, free_at[worker]) + durations[task]
        free_at[worker] = finish[task]
        for later in successors[starts[task] : starts[task + 1]]:
            earliest[later] = max(earliest[later], finish[task])
            waiting[later] -= 1
            if waiting[later] == 0:
                heapq.heappush(ready, (earliest[later], later))
    return finish, durations.sum() / (workers * finish.max())


def census_transform(image):
    height, width = image.shape
    codes = np.zeros((height, width), dtype=np.uint32)
    for y in range(2, height - 2):
        for x in range(2, width - 2):
            code = 0
            for dy in range(-2, 3):
                for dx in range(-2, 3):
                    code = (code << 1) | int(image[y + dy, x + dx] < image[y, x])
            codes[y, x] = code
    return codes


def count_bits(value):
    count = 0
    while value:
        value &= value - 1
        count += 1
    return count


def stereo_disparity(left, right, disparities, small_penalty, large_penalty):
    a, b = census_transform(left), census_transform(right)
    height, width = left.shape
    cost = np.full((height, width, disparities), 25, dtype=np.int32)
    for y in range(height):
        for x in range(width):
            for d in range(min(disparities, x + 1)):
                cost[y, x, d] = count_bits(np.int64(a[y, x] ^ b[y, x - d]))
        for x in range(1, width):
            previous = cost[y, x - 1]
            lowest = previous.min()
            for d in range(disparities):
                best = min(previous[d], lowest + large_penalty)
                if d > 0:
                    best = min(best, previous[d - 1] + small_penalty)
                if d < disparities - 1:
                    best = min(best, previous[d + 1] + small_penalty)
                cost[y, x, d] += best - lowest
    return np.argmin(cost, axis=2)


def coating_reflectance(wavelengths, indices, thicknesses, substrate, angle):
    reflectance = np.empty(wavelengths.size)
    cosines = (1 - (np.sin(angle) / indices) ** 2) ** 0.5
    admittance = indices * cosines
    outer, inner = np.cos(angle), np.sqrt(substrate**2 - np.sin(angle) ** 2)
    for w in range(wavelengths.size):
        total = np.eye(2, dtype=np.complex128)
        for k in range(len(indices)):
            delta = 2 * np.pi * admittance[k] * thicknesses[k] / wavelengths[w]
            c, s = np.cos(delta), np.sin(delta)
            layer = np.array([[c, -1j * s / admittance[k]], [-1j * s * admittance[k], c]])
            total = total @ layer
        electric = total[0, 0] + total[0, 1] * inner
        magnetic = total[1, 0] + total[1, 1] * inner
        reflectance[w] = abs((outer * electric - magnetic) / (outer * electric + magnetic)) ** 2
    return reflectance


def job_search(wages, offers, benefits, discount, separation):
    utility = np.log(wages)
    reservation = np.empty(len(benefits))
    for b, benefit in enumerate(benefits):
        employed, unemployed = utility / (1 - discount), 0.0
        error, iteration = 1.0, 0
        while error > 1e-7 and iteration < 2000:
            refuse = np.log(benefit) + discount * unemployed
            new_unemployed = np.sum(np.maximum(employed, refuse) * offers)
            new = utility + discount * ((1 - separation) * employed + separation * unemployed)
            error = max(np.max(np.abs(new - employed)), abs(new_unemployed - unemployed))
            employed, unemployed = new, new_unemployed
            iteration += 1
        reservation[b] = np.interp(np.log(benefit) + discount * unemployed, employed, wages)
    return reservation


def project_particles(positions, masses, smoothing, pixels):
    image = np.zeros((pixels, pixels), dtype=np.float64)
    low = np.array([positions[:, 0].min(), positions[:, 1].min()])
    size = max(np.ptp(positions[:, 0]), np.ptp(positions[:, 1])) / pixels
    for p in range(len(masses)):
        x, y = (positions[p, 0] - low[0]) / size, (positions[p, 1] - low[1]) / size
        h = smoothing[p] / size
        scale = masses[p] * 10 / (7 * math.pi * smoothing[p] ** 2)
        for i in range(max(0, math.floor(x - 2 * h)), min(pixels, math.ceil(x + 2 * h))):
            for j in range(max(0, math.floor(y - 2 * h)), min(pixels, math.ceil(y + 2 * h))):
                q = math.sqrt((i + 0.5 - x) ** 2 + (j + 0.5 - y) ** 2) / h
                if q < 1:
                    image[i, j] += scale * (1 - 1.5 * q**2 + 0.75 * q**3)
                elif q < 2:
                    image[i, j] += scale * 0.25 * (2 - q) ** 3
    return np.log10(image + 1e-3)


def capon_beam(covariance, sensors, slownesses, frequency):
    inverse = np.linalg.inv(covariance)
    power = np.empty((len(slownesses), len(slownesses)))
    for i in prange(len(slownesses)):
        for j in range(len(slownesses)):
            delays = sensors[:, 0] * slownesses[i] + sensors[:, 1] * slownesses[j]
            steering = np.exp(-2j * np.pi * frequency * delays)
            power[i, j] = 1 / np.sum(np.conj(steering) * (inverse @ steering)).real
    return power / power.max()


def coil_field(wire, probes, current):
    segments = wire[1:] - wire[:-1]
    middles = 0.5 * (wire[1:] + wire[:-1])
    field = np.zeros((len(probes), 3))
    for i in prange(len(probes)):
        r = probes[i] - middles
        cubes = np.sum(r * r, axis=1) ** 1.5
        field[i] = np.sum(np.cross(segments, r) / cubes.reshape(-1, 1), axis=0)
    return 1e-7 * current * field


def triangulate(first, second, pixels_1, pixels_2):
    n = len(pixels_1)
    points, errors = np.empty((n, 3)), np.empty(n)
    for i in prange(n):
        system = np.empty((4, 4))
        system[0] = pixels_1[i, 0] * first[2] - first[0]
        system[1] = pixels_1[i, 1] * first[2] - first[1]
        system[2] = pixels_2[i, 0] * second[2] - second[0]
        system[3] = pixels_2[i, 1] * second[2] - second[1]
        _, _, vt = np.linalg.svd(system)
        point = vt[-1] / vt[-1, 3]
        seen = first @ point
        points[i] = point[:3]
        errors[i] = np.linalg.norm(seen[:2] / seen[2] - pixels_1[i])
    return points, errors.mean()


def project_on_simplex(v):
    descending = np.sort(v)[::-1]
    excess = np.cumsum(descending) - 1
    support = np.nonzero(descending * np.arange(1, len(v) + 1) > excess)[0][-1]
    return np.maximum(v - excess[support] / (support + 1), 0.0)


def sparsemax_loss(logits, targets):
    gradient = np.empty_like(logits)
    loss = 0.0
    for i in prange(len(logits)):
        z = logits[i]
        p = project_on_simplex(z)
        loss += np.dot(p, z) - 0.5 * np.dot(p, p) + 0.5 - z[targets[i]]
        gradient[i] = p
        gradient[i, targets[i]] -= 1
    return loss / len(logits), gradient


def equalise_tiles(image, tile, limit):
    out = np.empty_like(image)
    across = image.shape[1] // tile
    for t in prange((image.shape[0] // tile) * across):
        top, left = (t // across) * tile, (t % across) * tile
        values = image[top : top + tile, left : left + tile].flatten()
        counts = np.bincount(values, minlength=256)
        clipped = np.minimum(counts, limit)
        cumulative = np.cumsum(clipped + (counts - clipped).sum() // 256)
        table = (255 * cumulative // cumulative[-1]).astype(np.uint8)
        out[top : top + tile, left : left + tile] = table[values].reshape(tile, tile)
    return out


def locate_receivers(satellites, pseudoranges, iterations):
    fixes = np.zeros((len(pseudoranges), 4))
    dilution = np.zeros(len(pseudoranges))
    for epoch in prange(len(pseudoranges)):
        state = np.zeros(4)
        design = np.ones((len(satellites), 4))
        for _ in range(iterations):
            offsets = state[:3] - satellites
            ranges = np.sqrt((offsets**2).sum(axis=1))
            design[:, :3] = offsets / ranges.reshape(-1, 1)
            residual = pseudoranges[epoch] - ranges - state[3]
            state = state + np.linalg.solve(design.T @ design, design.T @ residual)
        fixes[epoch] = state
        dilution[epoch] = np.sqrt(np.trace(np.linalg.inv(design.T @ design)))
    return fixes, dilution


def correct_bias(observed, historical, projected, levels):
    corrected = np.empty_like(projected)
    for cell in prange(observed.shape[1]):
        record = observed[:, cell]
        wanted = np.quantile(record[~np.isnan(record)], levels)
        modelled = np.quantile(historical[:, cell], levels)
        future = projected[:, cell]
        corrected[:, cell] = future + np.interp(future, modelled, wanted - modelled)
    return corrected


def aperture_photometry(image, stars, radius, inner, outer):
    fluxes, noise = np.empty(len(stars)), np.empty(len(stars))
    offsets = np.arange(-outer, outer + 1)
    for s in prange(len(stars)):
        row, column = int(stars[s, 0] + 0.5), int(stars[s, 1] + 0.5)
        stamp = image[row - outer : row + outer + 1, column - outer : column + outer + 1].ravel()
        dy, dx = offsets + row - stars[s, 0], offsets + column - stars[s, 1]
        r = np.sqrt(dy.reshape(-1, 1) ** 2 + dx.reshape(1, -1) ** 2).ravel()
        sky = stamp[(r >= inner) & (r <= outer)]
        aperture = r <= radius
        fluxes[s] = np.sum(stamp[aperture] - np.median(sky))
        noise[s] = np.sqrt(max(fluxes[s], 0.0) + aperture.sum() * np.var(sky))
    return fluxes, fluxes / noise


_patches = np.kron(rng.random((9, 12, 3)), np.ones((14, 14, 1)))[:72, :96]
_before = rng.integers(0, 9000, 30_000)
_view = rng.integers(0, 256, (100, 166)).astype(np.uint8)
_offers = np.exp(-0.5 * np.linspace(-3, 3, 200) ** 2)
_snapshots = rng.standard_normal((16, 100)) + 1j * rng.standard_normal((16, 100))
_winding = np.linspace(0, 20 * np.pi, 400)
_lens = np.array([[800.0, 0, 320], [0, 800, 240], [0, 0, 1]])
_cameras = [_lens @ np.c_[np.eye(3), [shift, 0.0, 0.0]] for shift in (0.0, -0.5)]
_scene = np.c_[rng.uniform(-2, 2, (2500, 2)), rng.uniform(4, 10, 2500), np.ones(2500)]
_pixels = [(_scene @ c[:2].T) / _scene[:, 2:3] + rng.normal(0, 0.5, (2500, 2)) for c in _cameras]
_satellites = rng.standard_normal((9, 3)) + 0.7
_satellites *= 26_600 / np.linalg.norm(_satellites, axis=1, keepdims=True)
_receivers = rng.normal(3680, 20, (1000, 1, 3))
_gauges = np.where(rng.random((1000, 120)) < 0.05, np.nan, rng.normal(288, 6, (1000, 120)))
_sky, _stars = rng.normal(100, 5, (1024, 1024)), rng.uniform(20, 1000, (1200, 2))
_sky[_stars[:, 0].astype(int), _stars[:, 1].astype(int)] += rng.uniform(500, 5000, 1200)

LOOPS = {
    epidemic_by_age: (rng.random((16, 16)), rng.uniform(1e5, 5e5, 16), 0.05, 365, 0.1),
    bound_states: (0.02, 2000, 12),
    reverberate: (
        rng.standard_normal(110_000) * np.exp(-np.arange(110_000) / 30_000),
        np.array([1116, 1188, 1277, 1356, 1422, 1491, 1557, 1617]),
        0.84,
        0.2,
        0.3,
    ),
    clock_cache: (rng.zipf(1.2, 60_000) % 50_000, np.array([64, 256, 1024, 4096])),
    triple_barrier: (50 * np.exp(np.cumsum(rng.normal(0, 0.002, 8000))), 50, 60, 5.0),
    superpixels: (_patches + rng.normal(0, 0.05, _patches.shape), 12, 0.4, 2),
    heston_barrier: (100.0, 100.0, 80.0, 0.03, (2.0, 0.06, 0.2, -0.7), 2000, 100),
    schedule_tasks: (
        rng.exponential(3.0, 10_000),
        np.c_[_before, _before + rng.integers(1, 1000, 30_000)],
        16,
    ),
    stereo_disparity: (_view[:, :160].copy(), _view[:, 6:].copy(), 16, 3, 12),
    coating_reflectance: (
        np.linspace(400, 900, 800),
        np.tile([2.35 + 0.002j, 1.46 + 0j], 12),
        np.tile([64.0, 103.0], 12),
        1.52,
        0.3,
    ),
    job_search: (np.linspace(10, 60, 200), _offers / _offers.sum(), np.arange(8.0, 22), 0.96, 0.05),
    project_particles: (
        rng.standard_normal((10_000, 3)),
        rng.uniform(0.5, 1.5, 10_000),
        rng.uniform(0.03, 0.1, 10_000),
        256,
    ),
}
ARRAYS = {
    capon_beam: (
        _snapshots @ _snapshots.conj().T / 100,
        rng.uniform(-2, 2, (16, 2)),
        np.linspace(-0.4, 0.4, 100),
        1.5,
    ),
    coil_field: (
        np.c_[np.cos(_winding), np.sin(_winding), _winding / 30],
        rng.uniform(-0.6, 0.6, (1200, 3)),
        2.0,
    ),
    triangulate: (*_cameras, *_pixels),
    sparsemax_loss: (rng.standard_normal((3000, 64)), rng.integers(0, 64, 3000)),
    equalise_tiles: ((255 * rng.beta(2, 5, (1024, 1280))).astype(np.uint8), 32, 10),
    locate_receivers: (
        _satellites,
        np.linalg.norm(_receivers - _satellites, axis=2) + rng.normal(30, 0.005, (1000, 9)),
        5,
    ),
    correct_bias: (
        _gauges,
        rng.normal(287, 5, (1000, 120)),
        rng.normal(289, 5, (1000, 120)),
        np.linspace(0.02, 0.98, 15),
    ),
    aperture_photometry: (_sky, _stars, 4.0, 7.0, 11),
}
