"""Programs of both kinds from orchards, dams, workshops, markets, networks, orbits and games."""

import math
from collections import namedtuple

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(2601)

Dam = namedtuple("Dam", "capacity dead_storage max_release efficiency")
EARTH_RADIUS_KM = 6371.0
BASE_C, BASE_G = 1, 2


def renko_bricks(close, brick_size):
    """The bar, price and direction of each brick of a Renko chart."""
    bars, prices, directions = [], [], []
    top = bottom = close[0]
    for i in range(1, len(close)):
        while close[i] >= top + brick_size:
            bottom, top = top, top + brick_size
            bars.append(i)
            prices.append(top)
            directions.append(1)
        while close[i] <= bottom - brick_size:
            top, bottom = bottom, bottom - brick_size
            bars.append(i)
            prices.append(bottom)
            directions.append(-1)
    return np.array(bars), np.array(prices), np.array(directions)


def chill_portions(hourly_celsius):
    """The winter chill that each orchard gathers, by a two-step model of bud dormancy."""
    e0, e1, a0, a1 = 4153.5, 12888.8, 1.395e5, 2.567e18
    slope, midpoint = 1.6, 277.0
    n_sites, n_hours = hourly_celsius.shape
    portions = np.zeros((n_sites, n_hours // 24))
    for site in range(n_sites):
        precursor = 0.0
        total = 0.0
        for hour in range(n_hours):
            kelvin = float(hourly_celsius[site, hour]) + 273.0
            steady = a0 / a1 * np.exp((e1 - e0) / kelvin)
            rate = a1 * np.exp(-e1 / kelvin)
            precursor = steady - (steady - precursor) * np.exp(-rate)
            if precursor >= 1.0:
                odds = np.exp(slope * midpoint * (kelvin - midpoint) / kelvin)
                banked = precursor * odds / (1.0 + odds)
                total += banked
                precursor -= banked
            if hour % 24 == 23:
                portions[site, hour // 24] = total
    return portions


def reservoir_rule_curve(inflow, month, targets, volumes, heads, dam):
    """Energy, spill and days of shortage of a dam that follows monthly storage targets."""
    n_traces, n_days = inflow.shape
    energy = np.zeros(n_traces)
    spilled = np.zeros(n_traces)
    short_days = np.zeros(n_traces, dtype=np.int32)
    for k in range(n_traces):
        storage = 0.6 * dam.capacity
        for day in range(n_days):
            storage += inflow[k, day]
            wanted = 3.0 + 0.08 * (storage - targets[month[day] - 1])
            release = min(max(wanted, 1.0), dam.max_release, storage - dam.dead_storage)
            if release < 2.0:
                short_days[k] += 1
            storage -= release
            if storage > dam.capacity:
                spilled[k] += storage - dam.capacity
                storage = dam.capacity
            j = min(np.searchsorted(volumes, storage), len(volumes) - 1)
            w = (storage - volumes[j - 1]) / (volumes[j] - volumes[j - 1])
            head = (1 - w) * heads[j - 1] + w * heads[j]
            energy[k] += 2.725 * dam.efficiency * head * release
    return energy, spilled, short_days


def mill_stock(path, radius, pitch, nx, ny):
    """The surface that a ball-nosed cutter leaves, and the volume that each move removes."""
    height = np.zeros((ny, nx))
    removed = np.zeros(len(path) - 1)
    reach = math.ceil(radius / pitch)
    for move in range(len(path) - 1):
        x0, y0, z0 = path[move]
        x1, y1, z1 = path[move + 1]
        steps = int(math.hypot(x1 - x0, y1 - y0) / pitch) + 1
        for s in range(steps):
            t = s / steps
            x, y, z = x0 + t * (x1 - x0), y0 + t * (y1 - y0), z0 + t * (z1 - z0)
            col, row = int(x / pitch), int(y / pitch)
            for j in range(max(0, row - reach), min(ny, row + reach + 1)):
                for i in range(max(0, col - reach), min(nx, col + reach + 1)):
                    d2 = (i * pitch - x) ** 2 + (j * pitch - y) ** 2
                    if d2 >= radius**2:
                        continue
                    tip = z + radius - math.sqrt(radius**2 - d2)
                    if tip < height[j, i]:
                        removed[move] += (height[j, i] - tip) * pitch**2
                        height[j, i] = tip
    return height, removed


def cpg_islands(genome, window=200, min_gc=0.55, min_ratio=0.65):
    """The start and end of each stretch of DNA that is rich in C followed by G."""
    islands = np.empty((len(genome) // window + 1, 2), dtype=np.int64)
    found = 0
    n_c = n_g = n_cg = 0
    for i in range(len(genome)):
        if genome[i] == BASE_C:
            n_c += 1
        elif genome[i] == BASE_G:
            n_g += 1
            if i > 0 and genome[i - 1] == BASE_C:
                n_cg += 1
        if i < window:
            continue
        old = i - window
        if genome[old] == BASE_C:
            n_c -= 1
            if genome[old + 1] == BASE_G:
                n_cg -= 1
        elif genome[old] == BASE_G:
            n_g -= 1
        if n_c + n_g > min_gc * window + 0.5 and n_cg * window > min_ratio * n_c * n_g:
            if found > 0 and old <= islands[found - 1, 1]:
                islands[found - 1, 1] = i + 1
            else:
                islands[found, 0] = old + 1
                islands[found, 1] = i + 1
                found += 1
    return islands[:found]


def migrate_dunes(sand, picks, draws, hop):
    """Slabs of sand that the wind lifts, carries and drops on a grid that wraps around."""
    h = sand.copy()
    rows, cols = h.shape
    used = 0
    for n in range(picks.shape[0]):
        r, c = picks[n, 0], picks[n, 1]
        if h[r, c] == 0 or h[r, (c - 1) % cols] > h[r, c] + 1:
            continue
        h[r, c] -= 1
        while True:
            c = (c + hop) % cols
            chance = 0.6 if h[r, c] > 0 else 0.4
            used += 1
            if draws[used % draws.size] < chance:
                break
        sliding = True
        while sliding:
            sliding = False
            for dr, dc in ((0, 1), (1, 0), (-1, 0), (0, -1)):
                rr, cc = (r + dr) % rows, (c + dc) % cols
                if h[r, c] - h[rr, cc] >= 2:
                    r, c = rr, cc
                    sliding = True
                    break
        h[r, c] += 1
    return h


def break_paragraph(widths, space, measure):
    """The line breaks that make the right margin of a text least ragged."""
    n = len(widths)
    cost = np.full(n + 1, np.inf)
    previous = np.zeros(n + 1, np.int32)
    cost[0] = 0.0
    for end in range(1, n + 1):
        length = -space
        for start in range(end - 1, -1, -1):
            length += widths[start] + space
            if length > measure:
                break
            badness = 0 if end == n else (measure - length) ** 2
            if cost[start] + badness < cost[end]:
                cost[end] = cost[start] + badness
                previous[end] = start
    breaks = [n]
    while breaks[-1] > 0:
        breaks.append(int(previous[breaks[-1]]))
    breaks.reverse()
    return np.array(breaks), cost[n]


def great_circle_km(lat1, lon1, lat2, lon2):
    p1, p2 = math.radians(lat1), math.radians(lat2)
    a = math.sin((p2 - p1) / 2) ** 2
    a += math.cos(p1) * math.cos(p2) * math.sin(math.radians(lon2 - lon1) / 2) ** 2
    return 2 * EARTH_RADIUS_KM * math.asin(math.sqrt(a))


def group_lightning_strokes(millis, lat, lon, max_gap=500, max_km=10.0):
    """The flash to which each lightning stroke belongs, and the strokes in each flash."""
    n = millis.shape[0]
    flash = -np.ones(n, dtype=np.int64)
    n_flashes = 0
    for i in range(n):
        nearest = max_km
        j = i - 1
        while j >= 0 and millis[i] - millis[j] <= max_gap:
            km = great_circle_km(lat[i], lon[i], lat[j], lon[j])
            if km < nearest:
                nearest = km
                flash[i] = flash[j]
            j -= 1
        if flash[i] == -1:
            flash[i] = n_flashes
            n_flashes += 1
    return flash, np.bincount(flash)


def sweep_and_prune(lower, upper, layers):
    """The pairs of boxes in a game scene that touch and share a collision layer."""
    order = np.argsort(lower[:, 0])
    pairs = []
    for a in range(len(order)):
        i = order[a]
        for b in range(a + 1, len(order)):
            j = order[b]
            if lower[j, 0] > upper[i, 0]:
                break
            if not layers[i] & layers[j]:
                continue
            for axis in range(1, 3):
                if lower[j, axis] > upper[i, axis] or lower[i, axis] > upper[j, axis]:
                    break
            else:
                pairs.append((min(i, j), max(i, j)))
    return np.array(pairs)


def laser_rates(carriers, photons, current):
    gain = 2.4 * (carriers - 1.0) / (1.0 + 0.02 * photons)
    return current - carriers - gain * photons, 150.0 * ((gain - 1.0) * photons + 1e-4 * carriers)


def laser_eye_diagram(bits, low, high, samples_per_bit, dt):
    """The light of a laser diode that a stream of bits drives, one row for each bit."""
    eye = np.empty((bits.size, samples_per_bit))
    n, s, drive = 1.4, 0.5, low
    for b, bit in enumerate(bits):
        level = high if bit else low
        for k in range(samples_per_bit):
            drive += 0.1 * (level - drive)
            dn1, ds1 = laser_rates(n, s, drive)
            dn2, ds2 = laser_rates(n + dt * dn1, s + dt * ds1, drive)
            n += 0.5 * dt * (dn1 + dn2)
            s += 0.5 * dt * (ds1 + ds2)
            eye[b, k] = s
    middle = eye[:, samples_per_bit // 2]
    return eye, middle[bits].min() - middle[~bits].max()


def apportion_seats(votes, seats, threshold, method):
    """The seats of each party in each simulated election, by highest averages."""
    n_elections, n_districts, n_parties = votes.shape
    parliament = np.zeros((n_elections, n_parties), dtype=np.int64)
    for e in range(n_elections):
        national = votes[e].sum(axis=0)
        admitted = national >= threshold * national.sum()
        for d in range(n_districts):
            won = np.zeros(n_parties, dtype=np.int64)
            for _ in range(seats[d]):
                winner, highest = -1, 0.0
                for p in range(n_parties):
                    if admitted[p]:
                        divisor = won[p] + 1 if method == "dhondt" else 2 * won[p] + 1
                        if votes[e, d, p] / divisor > highest:
                            winner, highest = p, votes[e, d, p] / divisor
                won[winner] += 1
            parliament[e] += won
    return parliament


def insured_portfolios(returns, multiplier, guarantee, rate, fee=0.001):
    """Final wealth under constant-proportion portfolio insurance, and how often it fails."""
    n_steps, n_paths = returns.shape
    wealth = np.empty(n_paths)
    breaches = 0
    for p in range(n_paths):
        risky, safe = 0.0, 100.0
        breached = False
        for t in range(n_steps):
            floor = guarantee * math.exp(-rate * (n_steps - t) / 52)
            value = risky + safe
            breached = breached or value < floor
            target = min(max(multiplier * (value - floor), 0.0), value)
            if abs(target - risky) > 0.02 * value:
                safe = value - target - fee * abs(target - risky)
                risky = target
            risky *= 1.0 + returns[t, p]
            safe *= 1.0 + rate / 52
        wealth[p] = risky + safe
        breaches += breached
    return wealth, breaches / n_paths


def dilution_of_precision(receivers, satellites, mask_degrees):
    """How much the geometry of the visible satellites magnifies each receiver's range errors."""
    n = receivers.shape[0]
    dop = np.full((n, 2), np.nan)
    for i in prange(n):
        up = receivers[i] / np.linalg.norm(receivers[i])
        sight = satellites - receivers[i]
        sight /= np.sqrt((sight**2).sum(axis=1)).reshape(-1, 1)
        visible = sight[sight @ up > np.sin(np.deg2rad(mask_degrees))]
        if len(visible) >= 5:
            design = np.ones((len(visible), 4))
            design[:, :3] = visible
            q = np.linalg.inv(design.T @ design)
            dop[i, 0] = np.sqrt(np.trace(q))
            dop[i, 1] = np.sqrt(np.diag(q)[:3].sum())
    return dop


def turn_about_z(angle):
    c, s = np.cos(angle), np.sin(angle)
    return np.array([[c, s, 0.0], [-s, c, 0.0], [0.0, 0.0, 1.0]])


def turn_about_x(angle):
    c, s = np.cos(angle), np.sin(angle)
    return np.array([[1.0, 0.0, 0.0], [0.0, c, s], [0.0, -s, c]])


def schmid_factors(euler, normals, directions, stress):
    """The slip system under the most shear in each grain of a metal, and that shear."""
    n = len(euler)
    factor = np.empty(n)
    system = np.empty(n, dtype=np.int64)
    for k in prange(n):
        g = turn_about_z(euler[k, 2]) @ turn_about_x(euler[k, 1]) @ turn_about_z(euler[k, 0])
        local = g @ stress @ g.T
        shear = np.abs(np.sum((normals @ local) * directions, axis=1))
        system[k] = np.argmax(shear)
        factor[k] = shear.max()
    return factor, system


def standard_scores(x):
    return (x - x.mean()) / x.std()


def crossdate_tree_rings(samples, lengths, master):
    """The year at which each core's ring widths best fit a master series, and the t value."""
    year = np.zeros(len(samples), dtype=np.int64)
    t_value = np.zeros(len(samples))
    reference = np.diff(np.log(master))
    for i in prange(len(samples)):
        growth = standard_scores(np.diff(np.log(samples[i, : lengths[i]])))
        m = growth.size
        r = np.empty(reference.size - m + 1)
        for lag in range(r.size):
            r[lag] = np.mean(growth * standard_scores(reference[lag : lag + m]))
        best = r.argmax()
        year[i] = best
        t_value[i] = r[best] * np.sqrt((m - 2) / (1 - r[best] ** 2))
    return year, t_value


def counterparty_exposures(values, netting_set, thresholds, default_prob, recovery):
    """Expected and peak exposure after netting and collateral, and the price of that risk."""
    n_dates, _, n_paths = values.shape
    expected = np.zeros(n_dates)
    peak = np.zeros(n_dates)
    charge = 0.0
    for t in prange(n_dates):
        exposure = np.zeros(n_paths)
        for s in range(len(thresholds)):
            net = values[t][netting_set == s].sum(axis=0)
            exposure += np.minimum(np.maximum(net, 0.0), thresholds[s])
        expected[t] = exposure.mean()
        peak[t] = np.percentile(exposure, 97.5)
        charge += (1 - recovery) * default_prob[t] * exposure.mean()
    return expected, peak, charge


def poisson_masses(mean, count):
    masses = np.ones(count)
    masses[1:] = np.cumprod(mean / np.arange(1, count))
    return masses * np.exp(-mean)


def scoreline_odds(fixtures, attack, defence, home_edge, rho):
    """The chances of a home win, a draw, an away win and three or more goals in each match."""
    odds = np.empty((fixtures.shape[0], 4))
    for m in prange(fixtures.shape[0]):
        home, away = fixtures[m, 0], fixtures[m, 1]
        lam = np.exp(attack[home] - defence[away] + home_edge)
        mu = np.exp(attack[away] - defence[home])
        grid = np.outer(poisson_masses(lam, 10), poisson_masses(mu, 10))
        grid[0, 0] *= 1 - lam * mu * rho
        grid[0, 1] *= 1 + lam * rho
        grid[1, 0] *= 1 + mu * rho
        grid[1, 1] *= 1 - rho
        grid /= grid.sum()
        odds[m, 0] = np.tril(grid, -1).sum()
        odds[m, 1] = np.trace(grid)
        odds[m, 2] = np.triu(grid, 1).sum()
        odds[m, 3] = 1 - grid[0, :3].sum() - grid[1, :2].sum() - grid[2, 0]
    return odds


def ofdm_error_vectors(received, pilots, pilot_bins):
    """The error in decibels of each radio symbol, after equalising it from its pilot tones."""
    n_symbols, n_bins = received.shape
    bins = np.arange(n_bins)
    evm = np.empty(n_symbols)
    for s in prange(n_symbols):
        seen = received[s][pilot_bins] / pilots
        real = np.interp(bins, pilot_bins, seen.real)
        imag = np.interp(bins, pilot_bins, seen.imag)
        equalised = received[s] / (real + 1j * imag)
        decided = np.sign(equalised.real) + 1j * np.sign(equalised.imag)
        evm[s] = 10 * np.log10(np.mean(np.abs(equalised - decided) ** 2) / 2)
    return evm


def polymer_shapes(beads, box):
    """The size, asphericity and end-to-end length of chains in a periodic box."""
    n_chains, n_beads, _ = beads.shape
    out = np.empty((n_chains, 3))
    for c in prange(n_chains):
        bonds = beads[c, 1:] - beads[c, :-1]
        bonds -= box * np.rint(bonds / box)
        chain = np.zeros((n_beads, 3))
        for axis in range(3):
            chain[1:, axis] = np.cumsum(bonds[:, axis])
        centred = chain - chain.sum(axis=0) / n_beads
        moments = np.linalg.eigvalsh(centred.T @ centred / n_beads)
        out[c, 0] = np.sqrt(moments.sum())
        out[c, 1] = moments[2] - 0.5 * (moments[0] + moments[1])
        out[c, 2] = np.linalg.norm(chain[-1])
    return out


def heart_rate_variability(intervals, starts):
    """Four measures of the variation between heartbeats in each stretch of a recording."""
    n = len(starts) - 1
    features = np.zeros((n, 4))
    for w in prange(n):
        rr = intervals[starts[w] : starts[w + 1]].astype(np.float64)
        typical = np.median(rr)
        rr = rr[np.abs(rr - typical) < 0.25 * typical]
        if rr.size < 30:
            continue
        change = np.diff(rr)
        features[w, 0] = 60000.0 / np.mean(rr)
        features[w, 1] = np.sqrt(np.mean(change**2))
        features[w, 2] = np.count_nonzero(np.abs(change) > 50) / change.size
        features[w, 3] = np.std(rr[1:] + rr[:-1]) / np.sqrt(2)
    return features


_days = np.arange(3650)
_winter = 7 + 5 * np.sin(np.arange(2880) * np.pi / 12)
_volumes = np.linspace(0, 500, 21)
_corners = rng.uniform(0, 100, (6000, 3))
_sky = rng.normal(size=(1540, 3))
_sky /= np.linalg.norm(_sky, axis=1, keepdims=True)
_planes = np.array([[1, 1, 1], [-1, 1, 1], [1, -1, 1], [1, 1, -1]])
_edges = np.array([[1, 1, 0], [1, -1, 0], [1, 0, 1], [1, 0, -1], [0, 1, 1], [0, 1, -1]])
_slips = np.array([(n / 3**0.5, d / 2**0.5) for n in _planes for d in _edges if n @ d == 0])
_master = rng.lognormal(0, 0.3, 500)
_symbols = rng.choice([-1, 1], (300, 257)) + 1j * rng.choice([-1, 1], (300, 257))
_symbols[:, ::8] = 1 + 1j
_echo = 1 + 0.4 * np.exp(1j * (0.05 * np.arange(257) + rng.uniform(0, 6, (300, 1))))
_noise = rng.normal(0, 0.05, (2, 300, 257))
_beats = np.r_[0, rng.integers(20, 400, 800).cumsum()]

LOOPS = {
    renko_bricks: (2000 + rng.normal(0, 0.4, 1_200_000).cumsum(), 1.5),
    chill_portions: (rng.normal(_winter, 3, (50, 2880)).astype(np.float32),),
    reservoir_rule_curve: (
        rng.gamma(2, 2 + 1.6 * np.sin(_days * 2 * np.pi / 365), (30, 3650)),
        _days % 365 // 31 + 1,
        330 + 100 * np.sin(np.arange(12) * np.pi / 6),
        _volumes,
        4 * np.sqrt(_volumes),
        Dam(500.0, 60.0, 7.0, 0.9),
    ),
    mill_stock: (rng.uniform([0, 0, -6], [80, 60, -1], (50, 3)), 3.0, 0.5, 160, 120),
    cpg_islands: (rng.choice(4, 400_000, p=[0.26, 0.24, 0.24, 0.26]).astype(np.uint8),),
    migrate_dunes: (
        rng.integers(0, 4, (96, 96)).astype(np.int32),
        rng.integers(0, 96, (100_000, 2)),
        rng.random(65_521),
        3,
    ),
    break_paragraph: (rng.integers(8, 70, 50_000), 4, 520),
    group_lightning_strokes: (
        rng.integers(0, 80, 15_000).cumsum(),
        rng.normal(35, 0.3, 15_000),
        rng.normal(-97, 0.3, 15_000),
    ),
    sweep_and_prune: (
        _corners,
        _corners + rng.uniform(0.5, 4, (6000, 3)),
        rng.integers(1, 8, 6000).astype(np.uint8),
    ),
    laser_eye_diagram: (rng.random(1500) < 0.5, 2.0, 4.5, 100, 0.004),
    apportion_seats: (
        rng.poisson([9000, 8000, 4000, 2500, 1400, 1300, 600], (120, 40, 7)),
        rng.integers(4, 20, 40),
        0.05,
        "dhondt",
    ),
    insured_portfolios: (0.0012 + 0.02 * rng.standard_t(4, (260, 800)), 5.0, 95.0, 0.02),
}
ARRAYS = {
    dilution_of_precision: (EARTH_RADIUS_KM * _sky[40:], 26560.0 * _sky[:40], 10.0),
    schmid_factors: (
        rng.uniform(0, [2 * np.pi, np.pi, 2 * np.pi], (3000, 3)),
        _slips[:, 0].copy(),
        _slips[:, 1].copy(),
        np.diag([1.0, 0.2, 0.0]),
    ),
    crossdate_tree_rings: (
        np.array([rng.lognormal(np.log(_master[k : k + 120]), 0.2) for k in range(0, 360, 12)]),
        rng.integers(60, 121, 30),
        _master,
    ),
    counterparty_exposures: (
        rng.normal(0.02, 1, (40, 30, 2000)).cumsum(axis=0),
        np.arange(30) % 4,
        np.array([15.0, 25.0, 40.0, np.inf]),
        0.005 * 0.995 ** np.arange(40),
        0.4,
    ),
    scoreline_odds: (
        np.argwhere(~np.eye(60, dtype=bool)),
        rng.normal(0.1, 0.25, 60),
        rng.normal(0, 0.2, 60),
        0.25,
        -0.08,
    ),
    ofdm_error_vectors: (
        _symbols * _echo + _noise[0] + 1j * _noise[1],
        np.full(33, 1 + 1j),
        np.arange(0, 257, 8),
    ),
    polymer_shapes: (rng.normal(0, 0.6, (1000, 80, 3)).cumsum(axis=1) % 20, np.full(3, 20.0)),
    heart_rate_variability: (rng.normal(820, 90, _beats[-1]).astype(np.int16), _beats),
}
