"""Programs of both kinds from charts, genomes, studios, card tables, road maps and petri dishes."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(3301)

RISING, FALLING = 1, -1
UNKNOWN_BASE = ord("N")
ABSOLUTE_GATE = -70.0
# A shelf and a high-pass for 48 kHz, close to the ear's weighting, as b0, b1, b2, a1, a2.
EAR_WEIGHTING = np.array(
    [[1.53512, -2.69170, 1.19839, -1.69066, 0.73248], [1.0, -2.0, 1.0, -1.990047, 0.990072]]
)
LUMA = np.array([0.299, 0.587, 0.114])


def shared_cuboid(a, b):
    x0, x1 = max(a[0], b[0]), min(a[1], b[1])
    y0, y1 = max(a[2], b[2]), min(a[3], b[3])
    z0, z1 = max(a[4], b[4]), min(a[5], b[5])
    if x0 > x1 or y0 > y1 or z0 > z1:
        return None
    return x0, x1, y0, y1, z0, z1


def switch_cuboids(steps):
    """The cubes left on after overlapping blocks are switched on and off in turn."""
    signed = [((0, 0, 0, 0, 0, 0), 0) for _ in range(0)]
    for on, x0, x1, y0, y1, z0, z1 in steps:
        box = (x0, x1, y0, y1, z0, z1)
        corrections = []
        for other, sign in signed:
            common = shared_cuboid(box, other)
            if common is not None:
                a, b, c, d, e, f = common
                corrections.append(((a, b, c, d, e, f), -sign))
        signed.extend(corrections)
        if on:
            signed.append((box, 1))
    lit = 0
    for (x0, x1, y0, y1, z0, z1), sign in signed:
        lit += sign * (x1 - x0 + 1) * (y1 - y0 + 1) * (z1 - z0 + 1)
    return lit, len(signed)


def point_and_figure_chart(close, box_pct=0.5, reversal=3):
    """The columns of a point and figure chart, and the bars where one passes its last peak."""
    step = math.log1p(box_pct / 100)
    signal = np.zeros(len(close), dtype=np.int8)
    extremes = [math.floor(math.log(close[0]) / step)]
    direction = RISING
    fired = False
    for bar in range(1, len(close)):
        level = math.log(close[bar]) / step
        below, above = math.floor(level), math.ceil(level)
        onward, back = (below, above) if direction == RISING else (above, below)
        if (onward - extremes[-1]) * direction > 0:
            extremes[-1] = onward
        elif (extremes[-1] - back) * direction >= reversal:
            direction = FALLING if direction == RISING else RISING
            extremes.append(back)
            fired = False
        if not fired and len(extremes) >= 3 and (extremes[-1] - extremes[-3]) * direction > 0:
            signal[bar] = direction
            fired = True
    return np.exp(step * np.array(extremes)), signal


def repeats_itself(motif):
    size = len(motif)
    for part in range(1, size // 2 + 1):
        if size % part == 0 and np.array_equal(motif[part:], motif[:-part]):
            return True
    return False


def find_microsatellites(seq, min_copies):
    """The start, motif length and number of copies of each short tandem repeat in DNA."""
    hits = np.empty((16, 3), dtype=np.uint32)
    n_hits = 0
    pos = 0
    while pos < len(seq):
        advance = 1
        if seq[pos] != UNKNOWN_BASE:
            for size, needed in enumerate(min_copies, 1):
                end = pos + size
                while end < len(seq) and seq[end] == seq[end - size]:
                    end += 1
                copies = (end - pos) // size
                if copies < needed or repeats_itself(seq[pos : pos + size]):
                    continue
                if n_hits == hits.shape[0]:
                    hits = np.vstack((hits, np.empty_like(hits)))
                hits[n_hits, 0] = pos
                hits[n_hits, 1] = size
                hits[n_hits, 2] = copies
                n_hits += 1
                advance = copies * size
                break
        pos += advance
    return hits[:n_hits]


def to_lufs(power):
    return -0.691 + 10.0 * np.log10(power + 1e-20)


def gated_loudness(pcm, fs=48000):
    """The loudness of a recording with its quiet parts left out, and that of each block."""
    n_frames, n_channels = pcm.shape
    hop = fs // 10
    energy = np.zeros(n_frames // hop)
    for ch in range(n_channels):
        x = pcm[: len(energy) * hop, ch] / 32768.0
        for b0, b1, b2, a1, a2 in EAR_WEIGHTING:
            z1 = z2 = 0.0
            for n, sample in enumerate(x):
                y = b0 * sample + z1
                z1 = b1 * sample - a1 * y + z2
                z2 = b2 * sample - a2 * y
                x[n] = y
        energy += (x * x).reshape(-1, hop).sum(axis=1)
    blocks = np.array([energy[k : k + 4].sum() / (4 * hop) for k in range(len(energy) - 3)])
    momentary = to_lufs(blocks)
    audible = momentary > ABSOLUTE_GATE
    if not audible.any():
        return -np.inf, momentary
    relative_gate = to_lufs(blocks[audible].mean()) - 10.0
    return to_lufs(blocks[audible & (momentary > relative_gate)].mean()), momentary


def splits_into_melds(hand):
    for suit in range(3):
        open_once = open_twice = 0
        for rank in range(9):
            left = hand[9 * suit + rank] - open_once - open_twice
            if left < 0:
                return False
            open_twice, open_once = open_once, left % 3
        if open_once or open_twice:
            return False
    return not np.any(hand[27:] % 3)


def is_mahjong(hand):
    pairs = 0
    for tile in range(34):
        if hand[tile] < 2:
            continue
        pairs += hand[tile] == 2
        hand[tile] -= 2
        complete = splits_into_melds(hand)
        hand[tile] += 2
        if complete:
            return True
    return pairs == 7


def mahjong_waits(hands):
    """The tiles that complete each mahjong hand, as bits, and how many of them remain."""
    waits = np.zeros(len(hands), dtype=np.int64)
    outs = np.zeros(len(hands), dtype=np.uint8)
    for h, tiles in enumerate(hands):
        hand = np.zeros(34, dtype=np.int8)
        for tile in tiles:
            hand[tile] += 1
        for draw in range(34):
            if hand[draw] >= 4:
                continue
            hand[draw] += 1
            if is_mahjong(hand):
                waits[h] |= 1 << draw
                outs[h] += 5 - int(hand[draw])
            hand[draw] -= 1
    return waits, outs


def blue_noise_points(width, height, radius, seed, tries=12):
    """Points that fill a rectangle at random with no two closer than a given radius."""
    cell = radius / math.sqrt(2)
    owner = np.full((int(height / cell) + 1, int(width / cell) + 1), -1)
    points = [(width / 2, height / 2)]
    owner[int(height / 2 / cell), int(width / 2 / cell)] = 0

    def crowded(x, y):
        gy, gx = int(y / cell), int(x / cell)
        for j in range(max(gy - 2, 0), min(gy + 3, owner.shape[0])):
            for i in range(max(gx - 2, 0), min(gx + 3, owner.shape[1])):
                if owner[j, i] >= 0:
                    px, py = points[owner[j, i]]
                    if (px - x) ** 2 + (py - y) ** 2 < radius**2:
                        return True
        return False

    active = [0]
    while active:
        seed = seed * 48271 % 2147483647
        slot = seed % len(active)
        cx, cy = points[active[slot]]
        for _ in range(tries):
            seed = seed * 48271 % 2147483647
            angle = 2 * math.pi * (seed % 4096) / 4096
            reach = radius * (1.01 + (seed >> 12) / 2**19)
            x, y = cx + reach * math.cos(angle), cy + reach * math.sin(angle)
            if 0 <= x < width and 0 <= y < height and not crowded(x, y):
                owner[int(y / cell), int(x / cell)] = len(points)
                active.append(len(points))
                points.append((x, y))
                break
        else:
            active.pop(slot)
    return np.array(points)


def chemotactic_flux(rho, c, chi, flux):
    for i in range(rho.shape[0] - 1):
        for j in range(rho.shape[1]):
            drift = chi * (c[i + 1, j] - c[i, j])
            carried = rho[i, j] if drift > 0.0 else rho[i + 1, j]
            flux[i + 1, j] = drift * carried - (rho[i + 1, j] - rho[i, j])


def spread_attractant(c, rho, diffusivity, decay, dt):
    c[0], c[-1] = c[1], c[-2]
    c[:, 0], c[:, -1] = c[:, 1], c[:, -2]
    inner = c[1:-1, 1:-1]
    lap = c[2:, 1:-1] + c[:-2, 1:-1] + c[1:-1, 2:] + c[1:-1, :-2] - 4.0 * inner
    inner += dt * (diffusivity * lap + rho - decay * inner)


def move_cells(rho, c, chi, dt, fx, fy):
    chemotactic_flux(rho, c, chi, fx)
    chemotactic_flux(rho.T, c.T, chi, fy.T)
    rho -= dt * (fx[1:] - fx[:-1] + fy[:, 1:] - fy[:, :-1])


def gather_slime_mould(rho0, params, n_steps):
    """Cells that climb the gradient of their own attractant, by the Keller-Segel equations."""
    chi, diffusivity, decay, dt = params
    nx, ny = rho0.shape
    rho = rho0.copy()
    c = np.zeros((nx + 2, ny + 2))
    fx = np.zeros((nx + 1, ny))
    fy = np.zeros((nx, ny + 1))
    peak = np.empty(n_steps)
    for step in range(n_steps):
        spread_attractant(c, rho, diffusivity, decay, dt)
        move_cells(rho, c[1:-1, 1:-1], chi, dt, fx, fy)
        peak[step] = rho.max()
    return rho, peak


def decode_pruefer(code, degree):
    degree[:] = 1
    for v in code:
        degree[v] += 1
    cursor = 0
    while degree[cursor] != 1:
        cursor += 1
    leaf = cursor
    for k in range(len(code)):
        v = int(code[k])
        yield leaf, v
        degree[v] -= 1
        if degree[v] == 1 and v < cursor:
            leaf = v
        else:
            cursor += 1
            while degree[cursor] != 1:
                cursor += 1
            leaf = cursor
    yield leaf, len(code) + 1


def pruefer_tree_shapes(codes):
    """The diameter and the sum of all distances in the tree that each Pruefer code stands for."""
    n = codes.shape[1] + 2
    scratch = np.empty(n, np.int32)
    diameters, wiener = [], []
    for code in codes:
        size = np.ones(n, np.int64)
        depth = np.zeros(n, np.int64)
        longest = total = 0
        for child, parent in decode_pruefer(code, scratch):
            total += size[child] * (n - size[child])
            size[parent] += size[child]
            longest = max(longest, depth[parent] + depth[child] + 1)
            depth[parent] = max(depth[parent], depth[child] + 1)
        diameters.append(longest)
        wiener.append(total)
    return np.asarray(diameters), np.asarray(wiener)


def pixel_or(sprite, y, x, fallback):
    if y < 0 or x < 0 or y >= sprite.shape[0] or x >= sprite.shape[1]:
        return fallback
    return sprite[y, x]


def double_pixel_art(sprite, palette, dst):
    """A sprite at twice its size with its diagonal edges kept sharp, written as RGB."""
    for (y, x), centre in np.ndenumerate(sprite):
        north = pixel_or(sprite, y - 1, x, centre)
        south = pixel_or(sprite, y + 1, x, centre)
        west = pixel_or(sprite, y, x - 1, centre)
        east = pixel_or(sprite, y, x + 1, centre)
        on_edge = north != south and west != east
        for dy, vertical in enumerate((north, south)):
            for dx, sideways in enumerate((west, east)):
                colour = palette[vertical if on_edge and vertical == sideways else centre]
                dst[2 * y + dy, 2 * x + dx, 0] = (colour >> 16) & 0xFF
                dst[2 * y + dy, 2 * x + dx, 1] = (colour >> 8) & 0xFF
                dst[2 * y + dy, 2 * x + dx, 2] = colour & 0xFF
    return dst


def hoeffding_dependence(x: np.ndarray, y: np.ndarray) -> float:
    """Hoeffding's measure of any kind of dependence between two samples that may hold ties."""
    if x.shape != y.shape:
        raise ValueError("the samples differ in length")
    keep = ~(np.isnan(x) | np.isnan(y))
    x, y = x[keep], y[keep]
    n = float(x.size)
    assert n >= 5, "too few pairs"
    d1 = d2 = d3 = 0.0
    for i in range(x.size):
        r, s, q = 0.5, 0.5, 0.75
        for j in range(x.size):
            lower_x = (x[j] < x[i]) + 0.5 * (x[j] == x[i])
            lower_y = (y[j] < y[i]) + 0.5 * (y[j] == y[i])
            r += lower_x
            s += lower_y
            q += lower_x * lower_y
        d1 += (q - 1) * (q - 2)
        d2 += (r - 1) * (r - 2) * (s - 1) * (s - 2)
        d3 += (r - 2) * (s - 2) * (q - 1)
    top = (n - 2) * (n - 3) * d1 + d2 - 2 * (n - 2) * d3
    return 30 * top / (n * (n - 1) * (n - 2) * (n - 3) * (n - 4))


def firing_chance(z):
    return 0.5 * (1.0 + np.tanh(0.5 * z))


def train_boltzmann_machine(data, weights, noise, lr=0.05, batch_size=20, momentum=0.5):
    """The weights of a restricted Boltzmann machine after contrastive divergence, with errors."""
    W = weights.copy()
    visible_bias = np.zeros(W.shape[0])
    hidden_bias = np.zeros(W.shape[1])
    velocity = np.zeros_like(W)
    errors = np.zeros(noise.shape[0])
    for epoch in range(noise.shape[0]):
        for start in range(0, len(data), batch_size):
            batch = slice(start, start + batch_size)
            v0 = data[batch].astype(np.float64)
            h0 = firing_chance(np.dot(v0, W) + hidden_bias)
            states = np.where(noise[epoch][batch] < h0, 1.0, 0.0)
            v1 = firing_chance(np.dot(states, W.T) + visible_bias)
            h1 = firing_chance(np.dot(v1, W) + hidden_bias)
            velocity *= momentum
            velocity += lr / len(v0) * (np.dot(v0.T, h0) - np.dot(v1.T, h1))
            W += velocity
            visible_bias += lr * (v0 - v1).sum(0) / len(v0)
            hidden_bias += lr * (h0 - h1).sum(0) / len(v0)
            errors[epoch] += np.sum((v0 - v1) ** 2)
    return W, errors / data.size


def next_secret(s):
    s = (s ^ (s << 6)) & 0xFFFFFF
    s ^= s >> 5
    return (s ^ (s << 11)) & 0xFFFFFF


def best_selling_pattern(secrets, n_prices):
    """The run of four price changes that earns most if each buyer is sold to at its first sight."""
    earned = {}
    for secret in secrets:
        seen = set()
        price = secret % 10
        changes = (0, 0, 0, 0)
        for t in range(n_prices):
            secret = next_secret(secret)
            changes = (changes[1], changes[2], changes[3], secret % 10 - price)
            price = secret % 10
            if t >= 3 and changes not in seen:
                seen.add(changes)
                if changes not in earned:
                    earned[changes] = 0
                earned[changes] += price
    most, pattern = max([(total, key) for key, total in earned.items()])
    return most, np.array(pattern)


def vlad_encodings(descriptors, offsets, codebook, power=0.5):
    """One vector for each image, from how its descriptors differ from their nearest words."""
    n_images = len(offsets) - 1
    encoded = np.zeros((n_images, codebook.size))
    half_norms = 0.5 * np.sum(codebook**2, axis=1)
    for i in prange(n_images):
        local = descriptors[offsets[i] : offsets[i + 1]]
        words = np.argmax(local @ codebook.T - half_norms, axis=1)
        residuals = np.zeros_like(codebook)
        for descriptor, word in zip(local, words):  # noqa: B905
            residuals[word] += descriptor - codebook[word]
        v = residuals.flatten()
        v = np.sign(v) * np.abs(v) ** power
        encoded[i] = v / max(np.linalg.norm(v), 1e-12)
    return encoded


def matting_affinities(image, unknown, eps=1e-4):
    """The block of the matting Laplacian that belongs to each unknown pixel's window."""
    ys, xs = np.where(unknown[1:-1, 1:-1])
    blocks = np.empty((ys.size, 9, 9), dtype=np.float32)
    for k in prange(ys.size):
        window = image[ys[k] : ys[k] + 3, xs[k] : xs[k] + 3] / 255.0
        colours = window.reshape(9, 3)
        centred = colours - colours.sum(axis=0) / 9
        precision = np.linalg.inv((centred.T @ centred + eps * np.eye(3)) / 9)
        blocks[k] = np.eye(9) - (1 + centred @ precision @ centred.T) / 9
    return blocks


def halfspace_depths(queries, cloud):
    """The smallest share of a cloud of points that lies on one side of a line through a query."""
    n = cloud.shape[0]
    depth = np.empty(queries.shape[0])
    for q in prange(queries.shape[0]):
        offset = cloud - queries[q]
        angles = np.sort(np.arctan2(offset[:, 1], offset[:, 0]))
        twice_round = np.append(angles, angles + 2 * np.pi)
        ahead = np.searchsorted(twice_round, angles + np.pi) - np.arange(1, n + 1)
        depth[q] = min(ahead.min(), n - 1 - ahead.max()) / n
    return depth


def preferred_bearings(headings, n_sectors=12):
    """The mean heading of each tagged bird, the chance that it has none, and its widest gap."""
    n_birds = len(headings)
    stats = np.full((n_birds, 3), np.nan)
    rose = np.zeros((n_birds, n_sectors), dtype=np.int64)
    for b in prange(n_birds):
        degrees = headings[b][~np.isnan(headings[b])]
        n = degrees.size
        if n >= 8:
            resultant = np.exp(1j * np.deg2rad(degrees)).sum()
            log_p = np.sqrt(1 + 4 * n + 4 * (n * n - abs(resultant) ** 2)) - (1 + 2 * n)
            degrees.sort()
            gap = max(np.diff(degrees).max(), 360 - np.ptp(degrees))
            stats[b, 0] = np.rad2deg(np.angle(resultant)) % 360
            stats[b, 1] = np.exp(log_p)
            stats[b, 2] = gap
            rose[b] = np.histogram(degrees, n_sectors, (0.0, 360.0))[0]
    return stats, rose


def plackett_luce_scores(features, finish, n_runners, coef):
    """The log-likelihood of the finishing order of many races, and its gradient."""
    log_likelihood = 0.0
    gradient = np.zeros(coef.shape[0])
    for race in prange(features.shape[0]):
        ranked = features[race][finish[race, : n_runners[race]]]
        utility = ranked @ coef
        utility -= utility.max()
        strength = np.exp(utility)
        still_running = np.cumsum(strength[::-1])[::-1]
        log_likelihood += np.sum(utility - np.log(still_running))
        gradient += (1.0 - strength * np.cumsum(1.0 / still_running)) @ ranked
    return log_likelihood, gradient


def taylor_exponential(A, terms=10):
    halvings = max(0, int(np.ceil(np.log2(np.linalg.norm(A, 1)))) + 2)
    small = A / 2.0**halvings
    term = np.eye(A.shape[0])
    total = term.copy()
    for k in range(1, terms):
        term = term @ small / k
        total += term
    return np.linalg.matrix_power(total, 2**halvings)


def soil_carbon_pools(turnover, routing, litter, climate):
    """The carbon in each pool of each soil after years of litter, and what is breathed out."""
    n_sites, n_pools = turnover.shape
    stocks = np.empty((n_sites, n_pools))
    respired = np.empty(climate.shape)
    for s in prange(n_sites):
        rates = (routing - np.eye(n_pools)) @ np.diag(turnover[s])
        state = np.ones(n_pools + 1)
        state[:-1] = np.linalg.solve(-rates, litter[s])
        system = np.zeros((n_pools + 1, n_pools + 1))
        system[:-1, -1] = litter[s]
        for year in range(climate.shape[1]):
            system[:-1, :-1] = climate[s, year] * rates
            before = state[:-1].sum()
            state = taylor_exponential(system, terms=8) @ state
            respired[s, year] = before + litter[s].sum() - state[:-1].sum()
        stocks[s] = state[:-1]
    return stocks, respired


def balance_photo_colours(photos, clip_percent=1.0):
    """Each photo with its channels stretched between two percentiles, and its new brightness."""
    balanced = np.empty_like(photos)
    brightness = np.zeros(photos.shape[0])
    for p in prange(photos.shape[0]):
        means = np.empty(3)
        for ch in range(3):
            plane = photos[p, :, :, ch].astype(np.float64)
            lo, hi = np.percentile(plane, (clip_percent, 100 - clip_percent))
            lo, hi = np.floor(lo + 0.25), np.floor(hi + 0.25)
            stretched = np.clip((plane - lo) * 255 // max(hi - lo, 1.0), 0, 255)
            balanced[p, ..., ch] = stretched.astype(np.uint8)
            means[ch] = stretched.mean()
        brightness[p] = means @ LUMA
    return balanced, brightness


def fit_trip_tables(origins, destinations, minutes, decay_rates, tol=1e-6, max_iter=50):
    """The mean length of trips between zones, and the share within a zone, at each decay rate."""
    n = len(decay_rates)
    mean_minutes, within_zone = np.zeros(n), np.zeros(n)
    rounds = np.zeros(n, dtype=np.int32)
    for k in prange(n):
        trips = np.exp(-decay_rates[k] * minutes)
        miss = 1.0
        while miss > tol and rounds[k] < max_iter:
            trips *= (origins / trips.sum(axis=1)).reshape(-1, 1)
            factor = destinations / trips.sum(axis=0)
            trips *= factor
            miss = np.max(np.abs(factor - 1))
            rounds[k] += 1
        mean_minutes[k] = np.average(minutes, weights=trips)
        within_zone[k] = np.diag(trips).sum() / trips.sum()
    return mean_minutes, within_zone, rounds


def _genome(length):
    bases = np.frombuffer(b"ACGT", dtype=np.uint8)
    seq = rng.choice(bases, length)
    for start in rng.integers(0, length - 100, length // 400):
        run = np.tile(rng.choice(bases, rng.integers(1, 7)), rng.integers(4, 15))
        seq[start : start + len(run)] = run
    seq[5000:5600] = UNKNOWN_BASE
    return seq


_corner = rng.integers(-60_000, 40_000, (400, 3))
_extent = np.stack([_corner, _corner + rng.integers(5000, 34_000, (400, 3))], axis=2)
_swell = np.abs(np.sin(np.arange(144_000) / 20_000))[:, None] ** 4
_runs = 9 * rng.integers(0, 3, (600, 4, 1)) + rng.integers(0, 7, (600, 4, 1)) + np.arange(3)
_y, _x = np.mgrid[:240, :320]
_pairs = rng.normal(size=(2, 700))
_pairs[1] += _pairs[0] ** 2
_pairs[rng.random(_pairs.shape) < 0.02] = np.nan
_glyphs = (rng.random((8, 64)) < 0.4)[rng.integers(0, 8, 500)] ^ (rng.random((500, 64)) < 0.05)
_bounds = np.r_[0, rng.integers(60, 200, 150).cumsum()]
_ring = np.hypot(_y[:90, :90] - 45, _x[:90, :90] - 45)
_cut_out = np.clip((_ring - 25) / 10, 0, 1)[..., None] * [140, -90, 60] + [50, 170, 90]
_bearings = np.degrees(rng.vonmises(rng.uniform(-3, 3, (600, 1)), 0.4, (600, 150))) % 360
_bearings[rng.random((600, 150)) < rng.random((600, 1))] = np.nan
_fields = rng.integers(5, 15, 4000)
_zones = rng.uniform(0, 40, (70, 2))
_homes = rng.uniform(200, 3000, 70)

LOOPS = {
    switch_cuboids: (np.c_[rng.random(400) < 0.7, _extent.reshape(400, 6)],),
    point_and_figure_chart: (80 * np.exp(rng.normal(0, 0.002, 250_000).cumsum()),),
    find_microsatellites: (_genome(120_000), (10, 6, 5, 4, 4, 4)),
    gated_loudness: ((rng.normal(0, 4000, (144_000, 2)) * _swell).astype(np.int16),),
    mahjong_waits: (np.c_[_runs.reshape(600, 12), rng.integers(0, 34, 600)].astype(np.uint8),),
    blue_noise_points: (120.0, 90.0, 1.5, 2027),
    gather_slime_mould: (rng.uniform(0.8, 1.2, (40, 48)), (1.6, 1.0, 0.8, 0.05), 150),
    pruefer_tree_shapes: (rng.integers(0, 500, (300, 498)).astype(np.int16),),
    double_pixel_art: (
        (4 + 2 * np.sin(_y / 7) + 2 * np.cos(_x / 5 + _y / 13)).astype(np.uint8),
        rng.integers(0, 2**24, 9).astype(np.uint32),
        np.zeros((480, 640, 3), dtype=np.uint8),
    ),
    hoeffding_dependence: (_pairs[0].round(2), _pairs[1].round(2)),
    train_boltzmann_machine: (_glyphs, rng.normal(0, 0.05, (64, 16)), rng.random((4, 500, 16))),
    best_selling_pattern: (rng.integers(1, 2**24, 40), 1000),
}
ARRAYS = {
    vlad_encodings: (rng.normal(size=(_bounds[-1], 32)), _bounds, rng.normal(0, 0.7, (16, 32))),
    matting_affinities: (rng.normal(_cut_out, 6).astype(np.uint8), np.abs(_ring - 30) < 7),
    halfspace_depths: (rng.normal(size=(200, 2)), rng.standard_t(4, (500, 2))),
    preferred_bearings: (_bearings,),
    plackett_luce_scores: (
        rng.normal(size=(4000, 14, 6)),
        np.argsort(rng.random((4000, 14)) + (np.arange(14) >= _fields[:, None]), axis=1),
        _fields,
        rng.normal(0, 0.4, 6),
    ),
    soil_carbon_pools: (
        rng.lognormal(np.log([6.0, 0.3, 0.66, 0.02]), 0.2, (60, 4)),
        np.outer([0.0, 0.0, 0.1, 0.12], np.ones(4)),
        rng.uniform(1, 4, (60, 1)) * [0.59, 0.41, 0.0, 0.0],
        rng.normal(np.linspace(1.0, 1.3, 20), 0.08, (60, 20)),
    ),
    balance_photo_colours: (
        rng.normal(rng.uniform(90, 160, (20, 1, 1, 3)), 15, (20, 60, 80, 3)).astype(np.uint8),
    ),
    fit_trip_tables: (
        _homes,
        rng.permutation(_homes),
        3 + 1.5 * np.linalg.norm(_zones[:, None] - _zones, axis=2),
        np.linspace(0.02, 0.12, 30),
    ),
}
