"""Programs of both kinds from coasts, hospitals, factories, telescopes, lenders and board games."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(2701)

RUNNING, STARVED, BLOCKED, BROKEN = 0, 1, 2, 3
# For each blood group from O- to AB+, a bit for each group of donor that it accepts.
ACCEPTS = np.array([0x01, 0x03, 0x05, 0x0F, 0x11, 0x33, 0x55, 0xFF], dtype=np.uint8)


def bilinear(field, x, y):
    i, j = int(x), int(y)
    fx, fy = x - i, y - j
    south = field[j, i] * (1 - fx) + field[j, i + 1] * fx
    north = field[j + 1, i] * (1 - fx) + field[j + 1, i + 1] * fx
    return south * (1 - fy) + north * fy


def beach_oil_spill(start, u, v, land, wind, dt):
    """Where parcels of oil drift with current and wind, and when each reaches the shore."""
    ny, nx = land.shape
    position = start.copy()
    beached_at = np.full(len(start), -1, dtype=np.int32)
    for step in range(len(wind)):
        for p in range(len(position)):
            if beached_at[p] >= 0:
                continue
            x, y = position[p, 0], position[p, 1]
            new_x = x + dt * (bilinear(u, x, y) + 0.03 * wind[step, 0])
            new_y = y + dt * (bilinear(v, x, y) + 0.03 * wind[step, 1])
            if not (0 <= new_x < nx - 1 and 0 <= new_y < ny - 1):
                continue
            position[p, 0], position[p, 1] = new_x, new_y
            if land[round(new_y), round(new_x)]:
                beached_at[p] = step
    return position, beached_at


def blood_bank_stock(donations, requests, shelf_life):
    """Units of blood that expire or are lacking when the oldest suitable unit goes first."""
    stock = np.zeros((8, shelf_life), dtype=np.int64)
    expired = np.zeros(8, dtype=np.int64)
    lacking = np.zeros(8, dtype=np.int64)
    for day in range(donations.shape[0]):
        expired += stock[:, -1]
        stock[:, 1:] = stock[:, :-1].copy()
        stock[:, 0] = donations[day]
        for group in range(8):
            need = requests[day, group]
            for donor in range(group, -1, -1):
                if not (ACCEPTS[group] >> donor) & 1:
                    continue
                age = shelf_life - 1
                while need > 0 and age >= 0:
                    taken = min(need, stock[donor, age])
                    stock[donor, age] -= taken
                    need -= taken
                    age -= 1
            lacking[group] += need
    return expired, lacking


def transfer_line_output(draws, p_fail, p_repair, capacity):
    """The parts that a line of unreliable machines makes, and how each spends its time."""
    n_ticks, n_machines = draws.shape
    up = np.ones(n_machines, dtype=np.bool_)
    level = np.zeros(n_machines - 1, dtype=np.int64)
    ticks = np.zeros((n_machines, 4), dtype=np.int64)
    last = n_machines - 1
    for t in range(n_ticks):
        for m in range(last, -1, -1):
            if not up[m]:
                state = BROKEN
                up[m] = draws[t, m] < p_repair[m]
            elif m > 0 and level[m - 1] == 0:
                state = STARVED
            elif m < last and level[m] == capacity[m]:
                state = BLOCKED
            else:
                state = RUNNING
                if m > 0:
                    level[m - 1] -= 1
                if m < last:
                    level[m] += 1
                up[m] = draws[t, m] >= p_fail[m]
            ticks[m, state] += 1
    return ticks[last, RUNNING], ticks / n_ticks


def crossmatch_stars(ra, dec, catalogue_ra, catalogue_dec, radius):
    """The nearest star of a catalogue sorted by declination, and its distance in arcseconds."""
    match = np.full(ra.size, -1)
    separation = np.full(ra.size, np.nan)
    for i in range(ra.size):
        first = np.searchsorted(catalogue_dec, dec[i] - radius)
        stop = np.searchsorted(catalogue_dec, dec[i] + radius, side="right")
        shrink = np.cos(np.radians(dec[i]))
        best = radius
        for j in range(first, stop):
            d_ra = (catalogue_ra[j] - ra[i] + 180.0) % 360.0 - 180.0
            distance = np.hypot(d_ra * shrink, catalogue_dec[j] - dec[i])
            if distance < best:
                best = distance
                match[i] = j
        if match[i] >= 0:
            separation[i] = 3600.0 * best
    return match, separation


def sigma_delta_converter(signal, ratio):
    """A signal turned into single bits by a second-order modulator, then filtered back."""
    bits = np.empty(len(signal), dtype=np.int8)
    first = second = 0
    feedback = 0
    for n in range(len(signal)):
        first += int(signal[n]) - feedback
        second += first - feedback
        bits[n] = 1 if second >= 0 else -1
        feedback = 32768 if second >= 0 else -32768
    out = np.zeros(len(signal) // ratio)
    sums = np.zeros(3, dtype=np.int64)
    delays = np.zeros(3, dtype=np.int64)
    for n in range(len(out) * ratio):
        sums[0] += bits[n]
        sums[1] += sums[0]
        sums[2] += sums[1]
        if (n + 1) % ratio == 0:
            value = sums[2]
            for stage in range(3):
                value, delays[stage] = value - delays[stage], value
            out[n // ratio] = value / ratio**3
    return bits, out


def yahtzee_upper_values(rolls, chances, bonus, needed):
    """The expected score from each state of the upper section, with one throw in a turn."""
    value = np.zeros((64, needed + 1))
    value[63, needed] = bonus
    for used in range(62, -1, -1):
        for total in range(needed + 1):
            expectation = 0.0
            for r in range(rolls.shape[0]):
                best = -1.0
                for face in range(6):
                    if used & (1 << face) == 0:
                        points = rolls[r, face] * (face + 1)
                        later = value[used | (1 << face), min(total + points, needed)]
                        best = max(best, points + later)
                expectation += chances[r] * best
            value[used, total] = expectation
    return value


def monod(concentration, half):
    return concentration / (half + concentration)


def aerate_sewage(flow, load, volume, setpoint, dt):
    """Pollutant, oxygen and blower effort in a chain of tanks of activated sludge."""
    n_tanks = len(volume)
    food = np.full(n_tanks, 20.0)
    oxygen = np.full(n_tanks, 2.0)
    integral = np.zeros(n_tanks)
    effluent = np.empty_like(flow)
    air = 0.0
    for t, (q, incoming) in enumerate(zip(flow, load)):  # noqa: B905
        food_in, oxygen_in = incoming, 0.5
        for k in range(n_tanks):
            uptake = 2500.0 * monod(food[k], 20.0) * monod(oxygen[k], 0.4)
            error = setpoint - oxygen[k]
            transfer = 60.0 * error + integral[k]
            if 0.0 < transfer < 240.0:
                integral[k] += 900.0 * error * dt
            transfer = min(max(transfer, 0.0), 240.0)
            turnover = q / volume[k]
            food[k] += dt * (turnover * (food_in - food[k]) - uptake)
            supply = turnover * (oxygen_in - oxygen[k]) + transfer * (9.0 - oxygen[k])
            oxygen[k] = max(oxygen[k] + dt * (supply - 0.4 * uptake), 0.0)
            food_in, oxygen_in = food[k], oxygen[k]
            air += transfer * volume[k] * dt
        effluent[t] = food_in
    return effluent, oxygen, air


def delinquency_roll_rates(account, month, days_late, balance):
    """The share of loan balances that moves between stages of arrears from month to month."""
    latest = {}
    moved = np.zeros((5, 5))
    for row in range(len(account)):
        key = account[row]
        stage = min((days_late[row] + 29) // 30, 4)
        if key in latest:
            before, when, owed = latest[key]
            if month[row] == when + 1:
                moved[before, stage] += owed
        latest[key] = (stage, month[row], balance[row])
    for i in range(5):
        total = moved[i].sum()
        if total > 0:
            moved[i] /= total
    return moved, len(latest)


def weld_mesh_vertices(vertices, faces, tolerance):
    """A mesh with its coincident vertices merged and its collapsed triangles dropped."""
    seen = {}
    n_kept = 0
    remap = np.empty(len(vertices), dtype=np.int32)
    kept = np.empty_like(vertices)
    for i, point in enumerate(vertices):
        key = (
            int(np.floor(point[0] / tolerance + 0.5)),
            int(np.floor(point[1] / tolerance + 0.5)),
            int(np.floor(point[2] / tolerance + 0.5)),
        )
        if key not in seen:
            seen[key] = n_kept
            kept[n_kept] = point
            n_kept += 1
        remap[i] = seen[key]
    triangles = np.empty_like(faces)
    count = 0
    for face in faces:
        a, b, c = remap[face[0]], remap[face[1]], remap[face[2]]
        if a != b and b != c and a != c:
            triangles[count] = (a, b, c)
            count += 1
    return kept[:n_kept], triangles[:count]


def drag_coefficient(mach):
    if mach < 0.8:
        return 0.12
    if mach < 1.1:
        return 0.12 + (mach - 0.8)
    return 0.42 / math.sqrt(mach / 1.1)


def sounding_rocket_apogees(pitches, thrust, burn_time, dry_mass, fuel, area, dt=0.02):
    """The height, range and peak dynamic pressure of a rocket at each launch angle."""
    results = np.zeros((len(pitches), 3))
    for k, pitch in enumerate(pitches):
        x = z = t = max_q = 0.0
        vx, vz = 30.0 * math.cos(pitch), 30.0 * math.sin(pitch)
        while vz > 0.0:
            speed = math.sqrt(vx * vx + vz * vz)
            q = 0.5 * 1.225 * math.exp(-z / 8500.0) * speed**2
            force = -q * area * drag_coefficient(speed / max(340.0 - 0.004 * z, 295.0))
            mass = dry_mass
            if t < burn_time:
                force += thrust
                mass += fuel * (1.0 - t / burn_time)
            vx += force / mass * vx / speed * dt
            vz += (force / mass * vz / speed - 9.81) * dt
            x += vx * dt
            z += vz * dt
            t += dt
            max_q = max(max_q, q)
        results[k, 0], results[k, 1], results[k, 2] = z, x, max_q
    return results


def vessel_calibres(mask, centres, n_angles, max_steps):
    """The narrowest width across a blood vessel at each point of its centre line."""
    height, width = mask.shape
    calibre = np.empty(len(centres), dtype=np.float32)
    for n in range(len(centres)):
        row, col = centres[n]
        narrowest = 2 * max_steps
        for a in range(n_angles):
            theta = (a + 0.37) * np.pi / n_angles
            dy, dx = np.sin(theta), np.cos(theta)
            across = 1
            for sign in (-1, 1):
                for step in range(1, max_steps):
                    y = int(row + 0.5 + sign * step * dy)
                    x = int(col + 0.5 + sign * step * dx)
                    if y < 0 or y >= height or x < 0 or x >= width or mask[y, x] == 0:
                        break
                    across += 1
            if across < narrowest:
                narrowest = across
        calibre[n] = narrowest
    return calibre


def electroplate_trench(metal, sweeps, omega):
    """The potential in a plating bath, and the current that reaches each column of a part."""
    ny, nx = metal.shape
    phi = np.zeros((ny, nx))
    phi[0, :] = 1.0
    for _ in range(sweeps):
        for j in range(1, ny - 1):
            for i in range(1, nx - 1):
                if not metal[j, i]:
                    around = phi[j - 1, i] + phi[j + 1, i] + phi[j, i - 1] + phi[j, i + 1]
                    phi[j, i] += omega * (0.25 * around - phi[j, i])
        phi[:, 0] = phi[:, 1]
        phi[:, -1] = phi[:, -2]
    current = np.zeros(nx)
    for j, i in np.ndindex(ny - 1, nx):
        if metal[j + 1, i] and not metal[j, i]:
            current[i] += phi[j, i]
    return phi, current / current.mean()


def magnet_matrix(strength, length):
    if strength == 0.0:
        return np.array([[1.0, length], [0.0, 1.0]])
    root = np.sqrt(abs(strength))
    if strength > 0:
        c, s = np.cos(root * length), np.sin(root * length)
        return np.array([[c, s / root], [-root * s, c]])
    c, s = np.cosh(root * length), np.sinh(root * length)
    return np.array([[c, s / root], [root * s, c]])


def storage_ring_tunes(strengths, lengths):
    """The tune and beta function in both planes for each setting of a ring's magnets."""
    n = strengths.shape[0]
    tune = np.full((n, 2), np.nan)
    beta = np.full((n, 2), np.nan)
    for i in prange(n):
        for plane in range(2):
            focusing = strengths[i] * (1 - 2 * plane)
            turn = np.eye(2)
            for k in range(len(lengths)):
                turn = magnet_matrix(focusing[k], lengths[k]) @ turn
            half_trace = np.trace(turn) / 2
            if abs(half_trace) < 1:
                phase = np.arccos(half_trace)
                tune[i, plane] = phase / (2 * np.pi)
                beta[i, plane] = abs(turn[0, 1]) / np.sin(phase)
    return tune, beta


def patlak_uptake(activity, plasma, minutes, first_frame):
    """The rate at which each voxel of a PET scan traps tracer, and the quality of that fit."""
    area = np.cumsum(0.5 * (plasma[1:] + plasma[:-1]) * np.diff(minutes))
    x = area[first_frame - 1 :] / plasma[first_frame:]
    dx = x - x.mean()
    n_rows, n_cols, _ = activity.shape
    rate = np.zeros((n_rows, n_cols))
    r_squared = np.zeros((n_rows, n_cols))
    for r in prange(n_rows):
        for c in range(n_cols):
            curve = activity[r, c, first_frame:]
            if np.all(curve < 1.0):
                continue
            y = curve / plasma[first_frame:]
            slope = np.dot(dx, y) / np.dot(dx, dx)
            residual = y - y.mean() - slope * dx
            rate[r, c] = slope
            r_squared[r, c] = 1 - residual.var() / y.var()
    return rate, r_squared


def flicker_frequencies(trials, references):
    """The flickering target that each EEG trial follows, by canonical correlation."""
    n_trials, n_samples, _ = trials.shape
    scores = np.empty((n_trials, len(references)))
    choice = np.empty(n_trials, dtype=np.int64)
    for t in prange(n_trials):
        x = trials[t] - np.sum(trials[t], axis=0) / n_samples
        q, _r = np.linalg.qr(x)
        basis = np.ascontiguousarray(q.T)
        for f in range(len(references)):
            scores[t, f] = np.linalg.svd(basis @ references[f])[1][0]
        choice[t] = np.argmax(scores[t])
    return choice, scores


def lamp_colours(mixes, emitters, observer):
    """The chromaticity, colour temperature and efficacy of each mix of LEDs."""
    out = np.empty((len(mixes), 4))
    for i in prange(len(mixes)):
        spectrum = np.dot(mixes[i], emitters)
        xyz = observer @ spectrum
        xy = xyz[:2] / np.sum(xyz)
        n = (xy[0] - 0.332) / (0.1858 - xy[1])
        out[i, :2] = xy
        out[i, 2] = ((449.0 * n + 3525.0) * n + 6823.3) * n + 5520.33
        out[i, 3] = 683.0 * xyz[1] / spectrum.sum()
    return out


def community_differences(distance, shuffles, n_groups):
    """The pseudo-F of a distance matrix between plots, for each labelling of their groups."""
    n = distance.shape[0]
    squared = distance**2
    total = squared.sum() / (2 * n)
    f = np.empty(shuffles.shape[0])
    for p in prange(shuffles.shape[0]):
        within = 0.0
        for g in range(n_groups):
            members = np.where(shuffles[p] == g)[0]
            within += squared[members][:, members].sum() / (2 * len(members))
        f[p] = (total - within) / (n_groups - 1) / (within / (n - n_groups))
    return f, np.mean(f[1:] > f[0])


def cull_to_frustum(cameras, centres, radii, triangles):
    """The objects that each camera sees, and the triangles drawn after lowering far detail."""
    seen = np.zeros((len(cameras), len(centres)), dtype=np.bool_)
    drawn = np.zeros(len(cameras), dtype=np.int64)
    for c in prange(len(cameras)):
        m = cameras[c]
        inside = np.ones(len(centres), dtype=np.bool_)
        for k in range(6):
            plane = m[3] + m[k // 2] if k % 2 == 0 else m[3] - m[k // 2]
            plane = plane / np.linalg.norm(plane[:3])
            inside &= centres @ plane[:3] + plane[3] > -radii
        depth = centres @ m[3, :3] + m[3, 3]
        seen[c] = inside
        drawn[c] = np.where(depth > 40.0, triangles // 4, triangles)[inside].sum()
    return seen, drawn


def momentum_spreads(prices, lookback, skip, n_held):
    """The next return of past winners less that of past losers, weighted against volatility."""
    n_dates = prices.shape[0]
    spread = np.zeros(n_dates)
    for t in prange(lookback, n_dates - 1):
        signal = prices[t - skip] / prices[t - lookback] - 1.0
        ahead = prices[t + 1] / prices[t] - 1.0
        listed = np.flatnonzero(np.isfinite(signal) & np.isfinite(ahead))
        ranked = listed[np.argsort(signal[listed])]
        held = np.concatenate((ranked[:n_held], ranked[-n_held:]))
        weight = np.empty(2 * n_held)
        for k in range(2 * n_held):
            weight[k] = 1.0 / np.std(np.log(prices[t - lookback : t + 1, held[k]]))
        weight[:n_held] /= -weight[:n_held].sum()
        weight[n_held:] /= weight[n_held:].sum()
        spread[t] = np.sum(weight * ahead[held])
    return spread


def hull_righting_arms(offsets, levels, spacing, heels, draught, centre_height):
    """The displaced volume and righting arm of a ship's hull at each angle of heel."""
    volume = np.empty(len(heels))
    arm = np.empty(len(heels))
    across = np.linspace(-0.975, 0.975, 40)
    dz = levels[1] - levels[0]
    for h in prange(len(heels)):
        c, s = np.cos(heels[h]), np.sin(heels[h])
        sums = np.zeros(3)
        for k in range(len(levels)):
            half_beam = np.outer(offsets[k], np.ones(len(across)))
            y = np.outer(offsets[k], across)
            depth = (draught - levels[k]) * c + y * s
            wet = np.clip(depth / dz + 0.5, 0.0, 1.0) * half_beam * 0.05 * dz * spacing
            sums += np.array([wet.sum(), (wet * y).sum(), wet.sum() * levels[k]])
        volume[h] = sums[0]
        arm[h] = sums[1] / sums[0] * c + (sums[2] / sums[0] - centre_height) * s
    return volume, arm


_y, _x = np.mgrid[:120, :160]
_groups = np.array([7, 37, 6, 33, 2, 10, 1, 4]) * 0.4
_stars = np.c_[rng.uniform(0, 8, 60_000), np.sort(rng.uniform(20, 28, 60_000))]
_sightings = rng.normal(_stars[rng.integers(0, 60_000, 6000)], 0.001)
_throws = np.indices((6,) * 5).reshape(5, -1)
_rolls, _ways = np.unique(np.eye(6, dtype=int)[_throws].sum(axis=0), axis=0, return_counts=True)
_daily = np.sin(np.arange(80_000) * 2 * np.pi / 2000)
_soup = rng.uniform(-1, 1, (9000, 3)).astype(np.float32).astype(float)
_vessels = np.abs(np.sin(_y / 9 + np.sin(_x / 14))) < 0.3 + _x / 500
_minutes = np.linspace(0, 60, 25)
_plasma = 20 + 200 * np.exp(-_minutes / 5)
_trapped = rng.uniform(0.005, 0.05, (160, 160, 1)) * 2.5 * _plasma.cumsum() + 0.3 * _plasma
_phases = 2 * np.pi * np.arange(8.0, 14.0)[:, None] * np.arange(250) / 250
_waves = np.stack([f(k * _phases) for k in (1, 2) for f in (np.sin, np.cos)], axis=2)
_nm = np.arange(380.0, 781.0)
_plots = rng.poisson(rng.uniform(1, 12, 25), (60, 25))
_lens = np.array([[1.2, 0, 0, 0], [0, 1.8, 0, 0], [0, 0, -1.002, -0.2], [0, 0, -1, 0]])
_views = np.tile(np.eye(4), (50, 1, 1))
_views[:, :3, :3] = np.linalg.qr(rng.normal(size=(50, 3, 3)))[0]
_views[:, :3, 3] = rng.uniform(-20, 20, (50, 3))
_prices = 50 * np.exp(rng.normal(0, 0.02, (400, 300)).cumsum(axis=0))
_prices[np.arange(400)[:, None] < rng.integers(-600, 200, 300)] = np.nan
_levels = np.linspace(0.2, 9.8, 25)

LOOPS = {
    beach_oil_spill: (
        rng.normal([60, 60], 6, (800, 2)),
        0.3 + 0.2 * np.sin(_y / 15),
        0.2 * np.cos(_x / 20),
        _x > 130 + 10 * np.sin(_y / 8),
        rng.normal([4, 0], 3, (200, 2)),
        1.0,
    ),
    blood_bank_stock: (rng.poisson(_groups, (3650, 8)), rng.poisson(_groups, (3650, 8)), 35),
    transfer_line_output: (
        rng.random((80_000, 10)),
        rng.uniform(0.005, 0.02, 10),
        rng.uniform(0.05, 0.2, 10),
        rng.integers(3, 15, 9),
    ),
    crossmatch_stars: (*_sightings.T.copy(), *_stars.T.copy(), 0.002),
    sigma_delta_converter: ((16000 * np.sin(np.arange(320_000) / 900)).astype(np.int16), 64),
    yahtzee_upper_values: (_rolls, _ways / 6**5, 35.0, 30),
    aerate_sewage: (
        rng.normal(18000 + 5000 * _daily, 500),
        rng.normal(250 + 60 * _daily, 10),
        np.array([1000.0, 1000.0, 1300.0, 1300.0]),
        2.0,
        0.0005,
    ),
    delinquency_roll_rates: (
        np.concatenate([rng.choice(5000, 4000, replace=False) * 37 + 10**7 for _ in range(24)]),
        np.repeat(np.arange(24), 4000),
        rng.exponential(40, 96_000).astype(int) * (rng.random(96_000) < 0.3),
        rng.lognormal(8, 1, 96_000),
    ),
    weld_mesh_vertices: (
        _soup[rng.integers(0, 9000, 54_000)],
        np.arange(54_000, dtype=np.int32).reshape(-1, 3),
        1e-4,
    ),
    sounding_rocket_apogees: (np.radians(np.linspace(70, 89, 50)), 6000.0, 7.01, 35.0, 22.0, 0.02),
    vessel_calibres: (_vessels.astype(np.uint8), np.argwhere(_vessels)[::3], 12, 20),
    electroplate_trench: (
        (_y[:48, :80] > 20) & (_x[:48, :80] % 20 < 12) | (_y[:48, :80] > 40),
        200,
        1.7,
    ),
}
ARRAYS = {
    storage_ring_tunes: (
        np.tile([0.9, 0.0, -0.9, 0.0], 6) * rng.normal(1, 0.05, (300, 24)),
        np.tile([0.4, 2.0], 12),
    ),
    patlak_uptake: (
        (rng.normal(_trapped, 2) * (rng.random((160, 160, 1)) < 0.7)).astype(np.float32),
        _plasma,
        _minutes,
        8,
    ),
    flicker_frequencies: (
        rng.normal(0.3 * _waves[rng.integers(0, 6, 80), :, :1], 1, (80, 250, 8)),
        _waves / np.sqrt(125),
    ),
    lamp_colours: (
        rng.dirichlet(np.full(6, 4.0), 5000),
        np.exp(-(((_nm - np.c_[[450, 495, 530, 565, 595, 630]]) / 22) ** 2)),
        np.exp(-(((_nm - np.c_[[595, 555, 450]]) / np.c_[[50, 60, 30]]) ** 2))
        * np.c_[[1.2, 1, 1.8]],
    ),
    community_differences: (
        np.abs(_plots[:, None] - _plots).sum(axis=2) / (_plots[:, None] + _plots).sum(axis=2),
        rng.permuted(np.tile(np.arange(60) % 4, (1000, 1)), axis=1),
        4,
    ),
    cull_to_frustum: (
        _lens @ _views,
        rng.uniform(-80, 80, (3000, 3)),
        rng.uniform(0.5, 4, 3000),
        rng.integers(50, 5000, 3000),
    ),
    momentum_spreads: (_prices, 60, 5, 15),
    hull_righting_arms: (
        7 * np.outer((_levels / 10) ** 0.3, 1 - np.linspace(-0.95, 0.95, 31) ** 4),
        _levels,
        3.0,
        np.radians(np.arange(0.0, 61.0)),
        5.0,
        4.5,
    ),
}
