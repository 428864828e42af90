"""Everyday programs of both kinds from engineering, trading, genetics, statistics and robotics."""

import heapq
import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(67)


def volume_bars(prices, sizes, threshold):
    bars = np.empty((len(prices), 5))
    count, volume, turnover = 0, 0, 0.0
    first = high = low = prices[0]
    for price, size in zip(prices, sizes):  # noqa: B905 (Numba's zip has no strict)
        if volume == 0:
            first = high = low = price
        high, low = max(high, price), min(low, price)
        volume += size
        turnover += price * size
        if volume >= threshold:
            bars[count] = (first, high, low, price, turnover / volume)
            count += 1
            volume, turnover = 0, 0.0
    return bars[:count]


def response_spectrum(ground, dt, periods, damping):
    spectrum = np.zeros((len(periods), 2))
    beta, gamma = 0.25, 0.5
    for p, period in enumerate(periods):
        omega = 2 * np.pi / period
        k, c = omega**2, 2 * damping * omega
        u, v, a = 0.0, 0.0, -ground[0]
        peak = 0.0
        for n in range(1, len(ground)):
            u += dt * v + (0.5 - beta) * dt**2 * a
            v += (1 - gamma) * dt * a
            a = (-ground[n] - c * v - k * u) / (1 + gamma * dt * c + beta * dt**2 * k)
            u += beta * dt**2 * a
            v += gamma * dt * a
            if abs(u) > peak:
                peak = abs(u)
        spectrum[p, 0] = peak
        spectrum[p, 1] = peak * k
    return spectrum


def reading_frames(dna, shortest):
    starts, lengths = [], []
    for strand in range(2):
        seq = dna if strand == 0 else (3 - dna[::-1]).astype(np.int8)
        for frame in range(3):
            opened = -1
            for i in range(frame, len(seq) - 2, 3):
                codon = 16 * seq[i] + 4 * seq[i + 1] + seq[i + 2]
                if codon == 14 and opened < 0:
                    opened = i
                elif codon in (48, 50, 56) and opened >= 0:
                    if i + 3 - opened >= shortest:
                        starts.append(opened if strand == 0 else len(seq) - opened - 1)
                        lengths.append(i + 3 - opened)
                    opened = -1
    return np.array(starts), np.array(lengths)


def watershed(height, seeds):
    rows, cols = height.shape
    labels = np.zeros((rows, cols), dtype=np.int32)
    heap = [(height[seeds[k, 0], seeds[k, 1]], seeds[k, 0], seeds[k, 1]) for k in range(len(seeds))]
    heapq.heapify(heap)
    for k in range(len(seeds)):
        labels[seeds[k, 0], seeds[k, 1]] = k + 1
    while len(heap) > 0:
        _, r, c = heapq.heappop(heap)
        for dr, dc in ((-1, 0), (1, 0), (0, -1), (0, 1)):
            nr, nc = r + dr, c + dc
            if 0 <= nr < rows and 0 <= nc < cols and labels[nr, nc] == 0:
                labels[nr, nc] = labels[r, c]
                heapq.heappush(heap, (height[nr, nc], nr, nc))
    return labels


def hawkes_likelihood(times, kinds, base, excitation, decay):
    memory = np.zeros(len(base))
    total, previous = 0.0, 0.0
    for i in range(len(times)):
        memory *= np.exp(-decay * (times[i] - previous))
        k = kinds[i]
        total += np.log(base[k] + decay * np.sum(excitation[k] * memory))
        memory[k] += 1.0
        previous = times[i]
    for i in range(len(times)):
        total -= excitation[:, kinds[i]].sum() * (1 - np.exp(-decay * (previous - times[i])))
    return total - base.sum() * previous


def dispatch_battery(load, solar, tariff, capacities, power, efficiency):
    bills, cycles = np.zeros(len(capacities)), np.zeros(len(capacities))
    for b, capacity in enumerate(capacities):
        stored = capacity / 2
        for t in range(len(load)):
            net = load[t] - solar[t]
            if net < 0:
                charge = min(-net, power, (capacity - stored) / efficiency)
                stored += charge * efficiency
                bills[b] += 0.05 * (net + charge)
            elif tariff[t % 24] > 0.2:
                draw = min(net, power, stored * efficiency)
                stored -= draw / efficiency
                cycles[b] += draw / capacity
                bills[b] += tariff[t % 24] * (net - draw)
            else:
                bills[b] += tariff[t % 24] * net
    return bills, cycles


def costas_loop(samples, alpha, beta):
    out = np.zeros(len(samples), dtype=np.complex128)
    phase = frequency = 0.0
    for i in range(len(samples)):
        out[i] = samples[i] * np.exp(-1j * phase)
        error = out[i].real * out[i].imag
        frequency += beta * error
        phase += frequency + alpha * error
        while phase >= 2 * np.pi:
            phase -= 2 * np.pi
        while phase < 0:
            phase += 2 * np.pi
    return out, frequency


def concordance_index(durations, risk, observed):
    agree, comparable = 0.0, 0
    for i in range(len(durations)):
        if not observed[i]:
            continue
        for j in range(len(durations)):
            if durations[j] > durations[i] or (durations[j] == durations[i] and not observed[j]):
                comparable += 1
                if risk[i] > risk[j]:
                    agree += 1.0
                elif risk[i] == risk[j]:
                    agree += 0.5
    return agree / comparable


def self_organising_map(data, initial, steps):
    np.random.seed(31)
    weights = initial.copy()
    side = weights.shape[0]
    for step in range(steps):
        x = data[np.random.randint(len(data))]
        rate = 0.3 * math.exp(-2 * step / steps)
        sigma = 1 + side / 4 * (1 - step / steps)
        best, bi, bj = np.inf, 0, 0
        for i in range(side):
            for j in range(side):
                distance = 0.0
                for k in range(len(x)):
                    distance += (weights[i, j, k] - x[k]) ** 2
                if distance < best:
                    best, bi, bj = distance, i, j
        for i in range(max(0, bi - 3), min(side, bi + 4)):
            for j in range(max(0, bj - 3), min(side, bj + 4)):
                pull = rate * math.exp(-((i - bi) ** 2 + (j - bj) ** 2) / (2 * sigma**2))
                weights[i, j] += pull * (x - weights[i, j])
    return weights


def trace_beam(grid, x, y, x_end, y_end):
    dx, dy = abs(x_end - x), -abs(y_end - y)
    sx = 1 if x < x_end else -1
    sy = 1 if y < y_end else -1
    error = dx + dy
    while x != x_end or y != y_end:
        grid[y, x] = max(grid[y, x] - 0.4, -5.0)
        doubled = 2 * error
        if doubled >= dy:
            error += dy
            x += sx
        if doubled <= dx:
            error += dx
            y += sy
    grid[y, x] = min(grid[y, x] + 0.85, 5.0)


def occupancy_grid(poses, scans, size, resolution):
    grid = np.zeros((size, size))
    for t in range(len(poses)):
        x, y, heading = poses[t]
        for beam in range(scans.shape[1]):
            angle = heading + 2 * math.pi * beam / scans.shape[1]
            column = int((x + scans[t, beam] * math.cos(angle)) / resolution)
            row = int((y + scans[t, beam] * math.sin(angle)) / resolution)
            if 0 <= column < size and 0 <= row < size:
                trace_beam(grid, int(x / resolution), int(y / resolution), column, row)
    return 1 / (1 + np.exp(-grid))


def track_beats(onsets, period, tightness):
    n = len(onsets)
    score, before = onsets.copy(), np.full(n, -1)
    gaps = np.arange(period // 2, 2 * period + 1)
    penalty = tightness * np.log(gaps / period) ** 2
    for t in range(gaps[-1], n):
        candidates = score[t - gaps] - penalty
        k = np.argmax(candidates)
        score[t] += candidates[k]
        before[t] = t - gaps[k]
    beats = [n - period + np.argmax(score[-period:])]
    while before[beats[-1]] >= 0:
        beats.append(before[beats[-1]])
    return np.array(beats[::-1])


def relax_cloth(points, springs, pinned, steps, sweeps, dt):
    x, old = points.copy(), points.copy()
    rest = np.sqrt(((points[springs[:, 0]] - points[springs[:, 1]]) ** 2).sum(axis=1))
    for _ in range(steps):
        for i in prange(len(x)):
            if not pinned[i]:
                for k in range(3):
                    velocity = 0.98 * (x[i, k] - old[i, k])
                    old[i, k] = x[i, k]
                    x[i, k] += velocity
                x[i, 2] -= 9.81 * dt * dt
        for _sweep in range(sweeps):
            for s in range(len(springs)):
                a, b = springs[s, 0], springs[s, 1]
                d = x[b] - x[a]
                length = math.sqrt(d[0] ** 2 + d[1] ** 2 + d[2] ** 2)
                shift = 0.5 * (length - rest[s]) / length
                for k in range(3):
                    if not pinned[a]:
                        x[a, k] += shift * d[k]
                    if not pinned[b]:
                        x[b, k] -= shift * d[k]
    return x


def link_transform(theta, d, a, alpha):
    ct, st, ca, sa = np.cos(theta), np.sin(theta), np.cos(alpha), np.sin(alpha)
    return np.array(
        [
            [ct, -st * ca, st * sa, a * ct],
            [st, ct * ca, -ct * sa, a * st],
            [0.0, sa, ca, d],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def forward_kinematics(joints, links):
    tips = np.empty((len(joints), 3))
    for i in prange(len(joints)):
        pose = np.eye(4)
        for j in range(len(links)):
            pose = pose @ link_transform(joints[i, j], links[j, 0], links[j, 1], links[j, 2])
        tips[i] = pose[:3, 3]
    return tips


def fit_decays(signals, echoes, iterations):
    fits = np.empty((len(signals), 2))
    for voxel in prange(len(signals)):
        y = signals[voxel]
        params = np.array([y[0], 1.0])
        for _ in range(iterations):
            decay = np.exp(-params[1] * echoes)
            jacobian = np.column_stack((decay, -params[0] * echoes * decay))
            residual = y - params[0] * decay
            normal = jacobian.T @ jacobian + 1e-6 * np.eye(2)
            params = params + np.linalg.solve(normal, jacobian.T @ residual)
        fits[voxel] = params
    return fits


def association_scan(genotypes, is_case):
    n_variants = genotypes.shape[0]
    chi2, frequency = np.zeros(n_variants), np.zeros(n_variants)
    for v in prange(n_variants):
        calls = genotypes[v]
        known = calls >= 0
        cases, controls = calls[known & is_case], calls[known & ~is_case]
        table = np.empty((2, 2))
        table[0, 0], table[1, 0] = cases.sum(), controls.sum()
        table[0, 1] = 2 * len(cases) - table[0, 0]
        table[1, 1] = 2 * len(controls) - table[1, 0]
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        frequency[v] = table[:, 0].sum() / table.sum()
        if np.all(expected > 0):
            chi2[v] = np.sum((table - expected) ** 2 / expected)
    return chi2, frequency


def kolmogorov_distances(reference, current):
    out = np.empty(reference.shape[1])
    for feature in prange(reference.shape[1]):
        a, b = np.sort(reference[:, feature]), np.sort(current[:, feature])
        pooled = np.concatenate((a, b))
        below_a = np.searchsorted(a, pooled, side="right") / len(a)
        below_b = np.searchsorted(b, pooled, side="right") / len(b)
        out[feature] = np.max(np.abs(below_a - below_b))
    return out


def steer_flock(position, velocity, sight, personal_space):
    steering = np.zeros_like(velocity)
    for i in prange(len(position)):
        offsets = position - position[i]
        distance = np.sqrt(offsets[:, 0] ** 2 + offsets[:, 1] ** 2)
        near = np.where((distance > 0) & (distance < sight))[0]
        if len(near) == 0:
            continue
        cohesion = offsets[near].sum(axis=0) / len(near)
        alignment = velocity[near].sum(axis=0) / len(near) - velocity[i]
        separation = -offsets[distance < personal_space].sum(axis=0)
        steering[i] = 0.01 * cohesion + 0.125 * alignment + 0.05 * separation
    return velocity + steering


def planck(wavelength, temperature):
    return 1.191e8 / wavelength**5 / np.expm1(14387.8 / (wavelength * temperature))


def outgoing_radiance(temperatures, absorber, wavelengths, cross_section):
    out = np.empty((len(temperatures), len(wavelengths)))
    for column in prange(len(temperatures)):
        radiance = planck(wavelengths, temperatures[column, 0])
        for layer in range(1, temperatures.shape[1]):
            through = np.exp(-absorber[column, layer] * cross_section)
            emitted = planck(wavelengths, temperatures[column, layer])
            radiance = radiance * through + emitted * (1 - through)
        out[column] = radiance
    return out


def gradient_histograms(image, cell, bins):
    rows, cols = (image.shape[0] - 2) // cell, (image.shape[1] - 2) // cell
    features = np.zeros((rows, cols, bins))
    for r in prange(rows):
        for c in range(cols):
            block = image[r * cell : (r + 1) * cell + 2, c * cell : (c + 1) * cell + 2]
            gx = block[1:-1, 2:] - block[1:-1, :-2]
            gy = block[2:, 1:-1] - block[:-2, 1:-1]
            slot = (np.arctan2(gy, gx) % np.pi / np.pi * bins).astype(np.int64) % bins
            histogram = np.bincount(slot.ravel(), np.hypot(gx, gy).ravel(), bins)
            features[r, c] = np.minimum(histogram / (np.linalg.norm(histogram) + 1e-6), 0.4)
    return features


def internal_rates(cash_flows, guess):
    rates = np.empty(len(cash_flows))
    years = np.arange(cash_flows.shape[1]) / 4
    for project in prange(len(cash_flows)):
        rate = guess
        for _ in range(30):
            present = cash_flows[project] / (1 + rate) ** years
            step = present.sum() * (1 + rate) / np.dot(years, present)
            rate += step
            if abs(step) < 1e-10:
                break
        rates[project] = rate
    return rates


_hours = np.arange(8760)
_carrier = rng.choice([-1.0, 1.0], 200_000) * np.exp(1j * (0.01 * np.arange(200_000) + 0.4))
_lifetimes = rng.geometric(1 / 300, 2500)
_knots = np.arange(400).reshape(20, 20)
_echoes = np.linspace(0.05, 2.0, 16)

LOOPS = {
    volume_bars: (
        50 * np.exp(np.cumsum(2e-4 * rng.standard_normal(1_500_000))),
        rng.integers(1, 500, 1_500_000),
        10_000,
    ),
    response_spectrum: (
        rng.standard_normal(6000) * np.hanning(6000),
        0.005,
        np.geomspace(0.05, 5, 100),
        0.05,
    ),
    reading_frames: (rng.integers(0, 4, 1_000_000).astype(np.int8), 150),
    watershed: (rng.random((220, 220)), rng.integers(0, 220, (40, 2))),
    hawkes_likelihood: (
        np.cumsum(rng.exponential(0.2, 35_000)),
        rng.integers(0, 6, 35_000),
        0.2 + 0.3 * rng.random(6),
        0.15 * rng.random((6, 6)),
        1.5,
    ),
    dispatch_battery: (
        rng.gamma(2.0, 0.4, 8760),
        4 * np.maximum(-np.cos(_hours * np.pi / 12), 0) * rng.random(8760),
        np.where(np.arange(24) >= 16, 0.35, 0.15),
        np.linspace(2, 20, 100),
        3.0,
        0.95,
    ),
    costas_loop: (_carrier + 0.1 * rng.standard_normal(400_000).view(np.complex128), 0.1, 0.003),
    concordance_index: (
        _lifetimes,
        rng.standard_normal(2500) - np.log(_lifetimes),
        rng.random(2500) < 0.7,
    ),
    self_organising_map: (rng.random((2000, 6)), rng.random((14, 14, 6)), 1000),
    occupancy_grid: (
        np.c_[rng.uniform(5, 15, (100, 2)), rng.uniform(0, 6.28, 100)],
        rng.uniform(1, 7, (100, 180)),
        400,
        0.05,
    ),
    track_beats: (rng.exponential(1.0, 20_000) + 3.0 * (np.arange(20_000) % 43 == 0), 43, 100.0),
    relax_cloth: (
        0.05 * np.c_[_knots.ravel() // 20 + 1, _knots.ravel() % 20 + 1, np.full(400, 40)],
        np.r_[
            np.c_[_knots[:, :-1].ravel(), _knots[:, 1:].ravel()],
            np.c_[_knots[:-1].ravel(), _knots[1:].ravel()],
        ],
        (_knots.ravel() < 20) | (_knots.ravel() >= 380),
        30,
        4,
        0.01,
    ),
}
ARRAYS = {
    forward_kinematics: (rng.uniform(-3, 3, (3000, 6)), rng.random((6, 3)) * [0.4, 0.5, 3.0]),
    fit_decays: (
        rng.uniform(50, 150, (1200, 1)) * np.exp(-rng.uniform(0.6, 2, (1200, 1)) * _echoes)
        + rng.standard_normal((1200, 16)),
        _echoes,
        6,
    ),
    association_scan: (
        np.where(
            rng.random((6000, 800)) < 0.02,
            -1,
            rng.binomial(2, rng.uniform(0.05, 0.5, (6000, 1)), (6000, 800)),
        ).astype(np.int8),
        rng.random(800) < 0.4,
    ),
    kolmogorov_distances: (rng.standard_normal((600, 150)), rng.normal(0.1, 1.1, (400, 150))),
    steer_flock: (100 * rng.random((1200, 2)), rng.standard_normal((1200, 2)), 10.0, 2.0),
    outgoing_radiance: (
        np.linspace(290, 210, 30) + 3 * rng.standard_normal((150, 30)),
        0.2 * rng.random((150, 30)),
        np.linspace(5, 20, 100),
        rng.lognormal(0, 1, 100),
    ),
    gradient_histograms: (rng.random((322, 402)), 8, 9),
    internal_rates: (np.c_[-rng.uniform(500, 900, 4000), rng.uniform(10, 50, (4000, 40))], 0.05),
}
