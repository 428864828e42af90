"""Programs of both kinds from language, energy, biology, optics, elections and insurance."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(97)


def parse_sentence(words, lexicon, rules, log_probabilities):
    n, symbols = len(words), lexicon.shape[1]
    chart = np.full((n, n + 1, symbols), -np.inf)
    splits = np.zeros((n, n + 1, symbols), dtype=np.int32)
    for i, word in enumerate(words):
        chart[i, i + 1] = lexicon[word]
    for length in range(2, n + 1):
        for start in range(n - length + 1):
            end = start + length
            for middle in range(start + 1, end):
                for r in range(len(rules)):
                    parent, left, right = rules[r]
                    score = chart[start, middle, left] + chart[middle, end, right]
                    score += log_probabilities[r]
                    if score > chart[start, end, parent] + 1e-9:
                        chart[start, end, parent] = score
                        splits[start, end, parent] = middle
    root = np.argmax(chart[0, n])
    return chart[0, n, root], splits[0, n, root]


def water_hammer(reservoir, discharge, impedance, friction, nodes, closing, steps):
    flow = np.full(nodes, discharge)
    head = reservoir - friction * discharge**2 * np.arange(nodes)
    open_valve = discharge**2 / (2 * head[-1])
    highest, at_valve = head.copy(), np.empty(steps)
    for step in range(steps):
        carried = flow * (impedance - friction * np.abs(flow))
        forward, backward = head[:-1] + carried[:-1], head[1:] - carried[1:]
        head[1:-1] = 0.5 * (forward[:-1] + backward[1:])
        flow[1:-1] = (forward[:-1] - backward[1:]) / (2 * impedance)
        flow[0] = (reservoir - backward[0]) / impedance
        valve = open_valve * max(1 - step / closing, 0.0) ** 2
        flow[-1] = math.sqrt((impedance * valve) ** 2 + 2 * valve * forward[-1]) - impedance * valve
        head[-1] = forward[-1] - impedance * flow[-1]
        highest = np.maximum(highest, head)
        at_valve[step] = head[-1]
    return highest, at_valve


def sweep_grid(u, f, sweeps):
    n = len(u) - 1
    for _ in range(sweeps):
        for i in range(1, n):
            for j in range(1, n):
                around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                u[i, j] = 0.25 * (around + f[i, j] / n**2)


def coarse_residual(u, f):
    n = len(u) - 1
    r = np.zeros_like(u)
    around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    r[1:-1, 1:-1] = f[1:-1, 1:-1] + (around - 4 * u[1:-1, 1:-1]) * n**2
    coarse = np.zeros((n // 2 + 1, n // 2 + 1))
    for i in range(2, n, 2):
        for j in range(2, n, 2):
            edges = r[i - 1, j] + r[i + 1, j] + r[i, j - 1] + r[i, j + 1]
            coarse[i // 2, j // 2] = 0.5 * r[i, j] + 0.125 * edges
    return coarse


def multigrid(source, levels, cycles):
    solution = np.zeros_like(source)
    for _ in range(cycles):
        us, fs = [solution], [source]
        for level in range(levels - 1):
            sweep_grid(us[level], fs[level], 2)
            fs.append(coarse_residual(us[level], fs[level]))
            us.append(np.zeros_like(fs[-1]))
        sweep_grid(us[-1], fs[-1], 20)
        for level in range(levels - 2, -1, -1):
            u, e = us[level], us[level + 1]
            u[::2, ::2] += e
            u[1::2, ::2] += 0.5 * (e[:-1] + e[1:])
            u[::2, 1::2] += 0.5 * (e[:, :-1] + e[:, 1:])
            u[1::2, 1::2] += 0.25 * (e[:-1, :-1] + e[1:, :-1] + e[:-1, 1:] + e[1:, 1:])
            sweep_grid(u, fs[level], 2)
    return solution


def arithmetic_code(data):
    chance_of_one = np.full((256, 256), 2048, dtype=np.int32)
    out = np.empty(2 * len(data) + 4, dtype=np.uint8)
    low, high, size, previous = 0, 0xFFFFFFFF, 0, 0
    for byte in data:
        symbol, node = np.int64(byte), 1
        for shift in range(7, -1, -1):
            bit = (symbol >> shift) & 1
            p = np.int64(chance_of_one[previous, node])
            middle = low + (high - low) * p // 4096
            if bit:
                high = middle
                chance_of_one[previous, node] += (4096 - p) >> 5
            else:
                low = middle + 1
                chance_of_one[previous, node] -= p >> 5
            node = 2 * node + bit
            while low >> 24 == high >> 24:
                out[size] = low >> 24
                size += 1
                low, high = (low << 8) & 0xFFFFFFFF, (high << 8) & 0xFFFFFFFF | 0xFF
        previous = symbol
    for shift in (24, 16, 8, 0):
        out[size] = (low >> shift) & 0xFF
        size += 1
    return out[:size]


def join_neighbours(distances):
    d = distances.copy()
    n = len(d)
    active = np.ones(n, dtype=np.bool_)
    # With four clusters left, each pair ties with the other two.
    pairs, branches = np.empty((n - 4, 2), dtype=np.int64), np.empty((n - 4, 2))
    for step in range(n - 4):
        spread = d.sum(axis=1) / (n - step - 2)
        least, a, b = np.inf, -1, -1
        for i in range(n):
            if not active[i]:
                continue
            for j in range(i):
                if active[j] and d[i, j] - spread[i] - spread[j] < least:
                    least, a, b = d[i, j] - spread[i] - spread[j], j, i
        pairs[step, 0], pairs[step, 1] = a, b
        branches[step, 0] = 0.5 * (d[a, b] + spread[a] - spread[b])
        branches[step, 1] = d[a, b] - branches[step, 0]
        active[b] = False
        merged = np.where(active, 0.5 * (d[a] + d[b] - d[a, b]), 0.0)
        merged[a] = 0.0
        d[a, :] = merged
        d[:, a] = merged
        d[b, :] = 0.0
        d[:, b] = 0.0
    return pairs, branches


def feeder_power_flow(parents, impedances, loads, profile, tolerance):
    buses = len(parents)
    voltage = np.ones(buses, dtype=np.complex128)
    losses, lowest = np.zeros(len(profile)), np.zeros(len(profile))
    for hour, factor in enumerate(profile):
        for _ in range(50):
            current = np.conj(factor * loads / voltage)
            for bus in range(buses - 1, 0, -1):
                current[parents[bus]] += current[bus]
            change = 0.0
            for bus in range(1, buses):
                updated = voltage[parents[bus]] - impedances[bus] * current[bus]
                change = max(change, abs(updated - voltage[bus]))
                voltage[bus] = updated
            if change < tolerance:
                break
        losses[hour] = np.sum(impedances[1:].real * np.abs(current[1:]) ** 2)
        lowest[hour] = np.abs(voltage).min()
    return losses, lowest


def scramble(key):
    key = ((key ^ (key >> 16)) * 0x2C1B3C6D) & 0xFFFFFFFF
    key = ((key ^ (key >> 13)) * 0x297A2D39) & 0xFFFFFFFF
    return key ^ (key >> 16)


def distinct_visitors(pages, visitors, page_count, precision):
    m = 1 << precision
    registers = np.zeros((page_count, m), dtype=np.uint8)
    for i in range(len(pages)):
        hashed = scramble(visitors[i])
        bucket, rest, rank = hashed & (m - 1), hashed >> precision, 1
        while rest & 1 == 0 and rank <= 32 - precision:
            rest >>= 1
            rank += 1
        if rank > registers[pages[i], bucket]:
            registers[pages[i], bucket] = rank
    estimates = np.empty(page_count)
    for page in range(page_count):
        estimate = 0.7213 / (1 + 1.079 / m) * m * m / np.sum(0.5 ** registers[page])
        empty = np.count_nonzero(registers[page] == 0)
        estimates[page] = m * math.log(m / empty) if estimate < 2.5 * m and empty else estimate
    return estimates


def transferable_vote(ballots, candidates, seats):
    voters, ranks = ballots.shape
    weights, holder = np.ones(voters), np.empty(voters, dtype=np.int64)
    standing = np.ones(candidates, dtype=np.bool_)
    quota = voters // (seats + 1) + 1
    elected, tallies = [], []
    while len(elected) < seats:
        totals = np.zeros(candidates)
        for v in range(voters):
            holder[v] = -1
            for rank in range(ranks):
                choice = ballots[v, rank]
                if choice < 0:
                    break
                if standing[choice]:
                    holder[v] = choice
                    totals[choice] += weights[v]
                    break
        remaining = np.flatnonzero(standing)
        leader = remaining[np.argmax(totals[remaining])]
        if totals[leader] >= quota or len(remaining) <= seats - len(elected):
            elected.append(leader)
            tallies.append(totals[leader])
            weights[holder == leader] *= max(1 - quota / totals[leader], 0.0)
            standing[leader] = False
        else:
            standing[remaining[np.argmin(totals[remaining])]] = False
    return np.array(elected), np.array(tallies)


def mie_sphere(index, x):
    terms = int(x + 4 * x ** (1 / 3) + 2)
    z = index * x
    derivative = np.zeros(max(terms, int(abs(z))) + 16, dtype=np.complex128)
    for n in range(len(derivative) - 1, 0, -1):
        derivative[n - 1] = n / z - 1 / (derivative[n] + n / z)
    before, last = complex(math.cos(x), math.sin(x)), complex(math.sin(x), -math.cos(x))
    extinction = scattering = 0.0
    for n in range(1, terms + 1):
        xi = (2 * n - 1) / x * last - before
        electric, magnetic = derivative[n] / index + n / x, derivative[n] * index + n / x
        a = (electric * xi.real - last.real) / (electric * xi - last)
        b = (magnetic * xi.real - last.real) / (magnetic * xi - last)
        extinction += (2 * n + 1) * (a + b).real
        scattering += (2 * n + 1) * (abs(a) ** 2 + abs(b) ** 2)
        before, last = last, xi
    return 2 * extinction / x**2, 2 * scattering / x**2


def aerosol_optics(wavelengths, radii, numbers, index):
    extinction, scattering = np.zeros(len(wavelengths)), np.zeros(len(wavelengths))
    for w in prange(len(wavelengths)):
        for k in range(len(radii)):
            q_extinction, q_scattering = mie_sphere(index, 2 * math.pi * radii[k] / wavelengths[w])
            area = numbers[k] * math.pi * radii[k] ** 2
            extinction[w] += q_extinction * area
            scattering[w] += q_scattering * area
    return extinction, scattering / extinction


def in_sight(terrain, row, column, eye, y, x):
    steps = max(abs(y - row), abs(x - column))
    for step in range(1, steps):
        t = step / steps
        ground = terrain[int(row + t * (y - row) + 0.5), int(column + t * (x - column) + 0.5)]
        if ground > eye + t * (terrain[y, x] - eye):
            return False
    return True


def viewshed(terrain, towers, mast, reach):
    seen = np.zeros(terrain.shape, dtype=np.int16)
    for y in prange(terrain.shape[0]):
        for x in range(terrain.shape[1]):
            for k in range(len(towers)):
                row, column = towers[k, 0], towers[k, 1]
                if math.hypot(y - row, x - column) > reach:
                    continue
                if in_sight(terrain, row, column, terrain[row, column] + mast, np.int64(y), x):
                    seen[y, x] += 1
    return seen, np.mean(seen > 0)


def core_numbers(starts, neighbours):
    degree = starts[1:] - starts[:-1]
    order = np.argsort(degree, kind="mergesort")
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    first = np.searchsorted(degree[order], np.arange(degree.max() + 1))
    for i in range(len(order)):
        v = order[i]
        for edge in range(starts[v], starts[v + 1]):
            u = neighbours[edge]
            if degree[u] > degree[v]:
                front = first[degree[u]]
                w = order[front]
                order[front], order[position[u]] = u, w
                position[w], position[u] = position[u], front
                first[degree[u]] += 1
                degree[u] -= 1
    return degree


def pack_containers(weights, volumes, most_weight, most_volume):
    order = np.argsort(-np.maximum(weights / most_weight, volumes / most_volume))
    spare_weight, spare_volume = [most_weight], [most_volume]
    container = np.empty(len(weights), dtype=np.int32)
    for parcel in order:
        best, tightest = -1, np.inf
        for c in range(len(spare_weight)):
            weight, volume = spare_weight[c] - weights[parcel], spare_volume[c] - volumes[parcel]
            if weight >= 0 and volume >= 0:
                slack = weight / most_weight + volume / most_volume
                if slack < tightest:
                    best, tightest = c, slack
        if best < 0:
            best = len(spare_weight)
            spare_weight.append(most_weight)
            spare_volume.append(most_volume)
        spare_weight[best] -= weights[parcel]
        spare_volume[best] -= volumes[parcel]
        container[parcel] = best
    return container, 1 - sum(spare_volume) / (most_volume * len(spare_volume))


def structure_factors(reflections, reciprocal_cell, sites, electrons, displacements):
    intensities, phases = np.empty(len(reflections)), np.empty(len(reflections))
    for i in prange(len(reflections)):
        hkl = reflections[i].astype(np.float64)
        resolution = np.sum((reciprocal_cell @ hkl) ** 2) / 4
        strengths = electrons * np.exp(-displacements * resolution)
        factor = np.sum(strengths * np.exp(2j * np.pi * (sites @ hkl)))
        intensities[i] = abs(factor) ** 2
        phases[i] = np.angle(factor)
    return intensities, phases


def local_kriging(wells, levels, targets, count, length, nugget):
    estimates, variances = np.empty(len(targets)), np.empty(len(targets))
    for t in prange(len(targets)):
        distances = np.hypot(wells[:, 0] - targets[t, 0], wells[:, 1] - targets[t, 1])
        nearest = np.argsort(distances)[:count]
        x, y = wells[nearest, 0], wells[nearest, 1]
        apart = np.sqrt((x.reshape(-1, 1) - x) ** 2 + (y.reshape(-1, 1) - y) ** 2)
        system = np.ones((count + 1, count + 1))
        system[:count, :count] = np.exp(-apart / length) + nugget * np.eye(count)
        system[count, count] = 0.0
        wanted = np.append(np.exp(-distances[nearest] / length), 1.0)
        weights = np.linalg.solve(system, wanted)
        estimates[t] = np.dot(weights[:count], levels[nearest])
        variances[t] = 1 + nugget - np.dot(weights, wanted)
    return estimates, variances


def chain_ladder(payments):
    portfolios, years, _ = payments.shape
    reserves = np.empty((portfolios, years))
    for p in prange(portfolios):
        paid = np.zeros((years, years))
        for origin in range(years):
            paid[origin, : years - origin] = np.cumsum(payments[p, origin, : years - origin])
        latest = np.diag(paid[:, ::-1])
        for age in range(1, years):
            known = years - age
            factor = paid[:known, age].sum() / paid[:known, age - 1].sum()
            paid[known:, age] = factor * paid[known:, age - 1]
        reserves[p] = paid[:, -1] - latest
    return reserves, np.percentile(reserves.sum(axis=1), 99.5)


def wake_losses(east, north, directions, speeds, radius, curve_speeds, curve_power):
    power = np.empty((len(directions), len(east)))
    for d in prange(len(directions)):
        along = east * np.cos(directions[d]) + north * np.sin(directions[d])
        across = north * np.cos(directions[d]) - east * np.sin(directions[d])
        wind = np.empty(len(east))
        for t in range(len(east)):
            behind = along[t] - along
            width = radius + 0.05 * behind
            shaded = (behind > 0) & (np.abs(across[t] - across) < width)
            deficits = 0.55 * (radius / width[shaded]) ** 2
            wind[t] = speeds[d] * (1 - np.sqrt(np.sum(deficits**2)))
        power[d] = np.interp(wind, curve_speeds, curve_power)
    undisturbed = np.interp(speeds, curve_speeds, curve_power).sum()
    return 1 - power.sum(axis=0) / undisturbed


def isotope_pattern(formula, abundances, peaks):
    pattern = np.ones(1)
    for element in range(len(abundances)):
        atoms, doubled = formula[element], abundances[element].copy()
        while atoms > 0:
            if atoms % 2 == 1:
                pattern = np.convolve(pattern, doubled)[:peaks]
            doubled = np.convolve(doubled, doubled)[:peaks]
            atoms //= 2
    return pattern


def isotope_patterns(formulas, abundances, peaks):
    patterns = np.zeros((len(formulas), peaks))
    for m in prange(len(formulas)):
        pattern = isotope_pattern(formulas[m], abundances, peaks)
        patterns[m, : len(pattern)] = 100 * pattern / pattern.max()
    return patterns


def ribbon_bands(momenta, onsite, flux, energies, broadening):
    width = len(onsite)
    bands, density = np.empty((len(momenta), width)), np.zeros(len(energies))
    for k in prange(len(momenta)):
        along = onsite - 2 * np.cos(momenta[k] + 2 * np.pi * flux * np.arange(width))
        hamiltonian = np.diag(along)
        for site in range(width - 1):
            hamiltonian[site, site + 1] = hamiltonian[site + 1, site] = -1.0
        levels = np.linalg.eigvalsh(hamiltonian)
        bands[k] = levels
        offsets = energies.reshape(-1, 1) - levels
        density += np.sum(broadening / (offsets**2 + broadening**2), axis=1)
    return bands, density / (np.pi * bands.size)


def enrichment_scores(statistics, members, starts):
    order = np.argsort(statistics)[::-1]
    strengths = np.abs(statistics[order])
    scores, leading = np.empty(len(starts) - 1), np.empty(len(starts) - 1, dtype=np.int64)
    for s in prange(len(starts) - 1):
        in_set = np.zeros(len(statistics), dtype=np.bool_)
        in_set[members[starts[s] : starts[s + 1]]] = True
        hits = in_set[order]
        walk = np.cumsum(np.where(hits, strengths / strengths[hits].sum(), -1 / (~hits).sum()))
        peak = np.argmax(np.abs(walk))
        scores[s] = walk[peak]
        leading[s] = hits[: peak + 1].sum() if walk[peak] > 0 else hits[peak:].sum()
    return scores, leading


def panel_yields(roofs, zenith, azimuth, direct, diffuse, air, inverter_limit):
    yields, clipped_hours = np.empty(len(roofs)), np.empty(len(roofs), dtype=np.int64)
    up, sideways = np.cos(zenith), np.sin(zenith)
    for r in prange(len(roofs)):
        tilt, facing = np.deg2rad(roofs[r, 0]), np.deg2rad(roofs[r, 1])
        incidence = up * np.cos(tilt) + sideways * np.sin(tilt) * np.cos(azimuth - facing)
        irradiance = direct * np.clip(incidence, 0.0, 1.0) + diffuse * (1 + np.cos(tilt)) / 2
        power = irradiance / 1000 * (1 - 0.004 * (air + 0.03 * irradiance - 25))
        power[zenith > np.pi / 2] = 0.0
        clipped_hours[r] = np.sum(power > inverter_limit)
        yields[r] = np.minimum(power, inverter_limit).sum()
    return yields, clipped_hours


_taxa = rng.standard_normal((300, 20))
_preferences = np.argsort(rng.gumbel(size=(40_000, 30)) + rng.normal(0, 0.7, 30))[:, :-11:-1]
_radii = np.geomspace(0.05, 10, 200)
_y, _x = np.mgrid[:200, :200]
_links = (80_000 * rng.random((300_000, 2)) ** 2).astype(np.int64)
_links = np.unique(np.r_[_links, _links[:, ::-1]], axis=0)
_links = _links[_links[:, 0] != _links[:, 1]]
_wells = rng.uniform(0, 100, (200, 2))
_turbines = 600.0 * np.mgrid[:8, :10].reshape(2, -1) + rng.normal(0, 50, (2, 80))
_set_starts = np.r_[0, np.cumsum(rng.integers(15, 200, 400))]
_hours = np.arange(8760) + 0.5
_sun = 2 * np.pi * (_hours % 24 - 12) / 24
_season = -np.cos(2 * np.pi * _hours / 8760)

LOOPS = {
    parse_sentence: (
        rng.integers(0, 500, 45),
        np.log(rng.dirichlet(np.ones(500), 24).T.copy()),
        rng.integers(0, 24, (300, 3)),
        np.log(rng.uniform(0.01, 0.15, 300)),
    ),
    water_hammer: (150.0, 0.2, 600.0, 0.5, 501, 1500, 4000),
    multigrid: (rng.normal(10, 5, (257, 257)), 7, 5),
    arithmetic_code: ((np.cumsum(rng.integers(-3, 4, 200_000)) % 256).astype(np.uint8),),
    join_neighbours: (np.linalg.norm(_taxa[:, None] - _taxa, axis=2),),
    feeder_power_flow: (
        np.maximum(np.arange(300) - rng.integers(1, 12, 300), 0),
        rng.uniform(5e-4, 2e-3, 300) * (1 + 0.8j),
        rng.uniform(1e-3, 8e-3, 300) * (1 + 0.3j),
        0.7 + 0.3 * np.sin(_sun[:336]) + rng.normal(0, 0.03, 336),
        1e-10,
    ),
    distinct_visitors: (rng.zipf(1.3, 600_000) % 200, rng.integers(1, 10**6, 600_000), 200, 10),
    transferable_vote: (
        np.where(np.arange(10) < rng.integers(3, 11, (40_000, 1)), _preferences, -1).copy(),
        30,
        6,
    ),
    aerosol_optics: (
        np.linspace(0.35, 2.5, 100),
        _radii,
        np.exp(-0.5 * np.log(_radii / 0.4) ** 2),
        1.53 + 0.008j,
    ),
    viewshed: (
        30 * np.sin(_x / 23) * np.cos(_y / 17) + 0.1 * _x + rng.normal(0, 0.3, _x.shape),
        rng.integers(0, 200, (12, 2)),
        25.0,
        90.5,
    ),
    core_numbers: (np.searchsorted(_links[:, 0], np.arange(80_001)), _links[:, 1].copy()),
    pack_containers: (rng.uniform(50, 9000, 6000), rng.uniform(0.5, 25, 6000), 26_000.0, 67.0),
}
ARRAYS = {
    structure_factors: (
        rng.integers(1, 15, (3000, 3)) * rng.choice([-1, 1], (3000, 3)),
        np.linalg.inv([[31.0, 0, 0], [0, 42, 0], [-6, 0, 37]]),
        rng.random((400, 3)),
        rng.choice([6.0, 7.0, 8.0, 16.0], 400),
        rng.uniform(8, 30, 400),
    ),
    local_kriging: (
        _wells,
        20 + 5 * np.sin(_wells[:, 0] / 15) + rng.normal(0, 0.3, 200),
        rng.uniform(0, 100, (2000, 2)),
        12,
        20.0,
        0.05,
    ),
    chain_ladder: (rng.gamma(8, 100, (5000, 15, 15)) * 0.7 ** np.arange(15),),
    wake_losses: (
        *_turbines,
        rng.vonmises(0.8, 1.0, 720),
        9 * rng.weibull(2.2, 720),
        60.0,
        np.array([3.0, 5, 7, 9, 11, 13, 25]),
        np.array([0.0, 0.4, 1.2, 2.5, 3.4, 3.6, 3.6]),
    ),
    isotope_patterns: (
        rng.integers([20, 30, 4, 5, 0], [200, 300, 50, 60, 4], (400, 5)),
        np.array(
            [
                [0.9893, 0.0107, 0, 0, 0],
                [0.99988, 0.00012, 0, 0, 0],
                [0.99636, 0.00364, 0, 0, 0],
                [0.99757, 0.00038, 0.00205, 0, 0],
                [0.9499, 0.0075, 0.0425, 0, 0.0001],
            ]
        ),
        10,
    ),
    ribbon_bands: (
        np.linspace(-np.pi, np.pi, 500),
        rng.normal(0, 0.1, 30),
        0.2,
        np.linspace(-4, 4, 200),
        0.05,
    ),
    enrichment_scores: (
        rng.standard_normal(10_000),
        rng.integers(0, 10_000, _set_starts[-1]),
        _set_starts,
    ),
    panel_yields: (
        rng.uniform([5, -90], [50, 90], (300, 2)),
        np.arccos(0.28 * _season + 0.66 * np.cos(_sun)),
        _sun,
        900 * rng.beta(1.2, 1, 8760),
        rng.uniform(40, 160, 8760),
        11 + 9 * _season + 4 * np.cos(_sun),
        0.8,
    ),
}
